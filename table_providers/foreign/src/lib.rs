//! Foreign table formats, read into cohorts and written from Arrow batches.

mod column_metadata;
mod export;
mod formula_guard;
mod import;
mod spss;
mod table_format;

pub use export::{CellText, ExportOptions, TableWriter};
pub use import::{
    DateOrder, DecimalMark, DstPolicy, FieldSpec, FloatWidth, ImportOptions, Imported, Progress,
    Source, SpssMissing, import, import_limits, predict, schema_template,
};
pub use spss::{SpssSidecar, ValueLabel};
pub use table_format::Format;

/// In seconds.
const DAY: i64 = 86_400;
/// Whole numbers up to this are exact in an `f64`.
const EXACT: u64 = 1 << 53;
