//! Foreign table formats, read into cohorts and written from Arrow batches.

mod table_format;

pub use table_format::Format;
