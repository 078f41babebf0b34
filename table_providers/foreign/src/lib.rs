//! Foreign table formats, read into cohorts and written from Arrow batches.

mod spss;
mod table_format;

pub use spss::{MissingMode, SpssReader, SpssSidecar, ValueLabel};
pub use table_format::Format;
