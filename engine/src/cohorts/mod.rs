//! Whatever writes a cohort.

mod import;

pub(crate) use import::import;
