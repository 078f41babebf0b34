//! Writes Arrow batches as a table in another format, a batch at a time.

mod arrow_file;
mod cell;
mod cell_text;
mod delimited;
mod excel;
mod json;
mod losses;
mod options;
mod parquet_file;
mod plain_arrow;
mod spss;
mod text_file;
mod writer;

use std::fmt::Display;

use arrow::array::RecordBatch;
use pulse_diagnostics::{Diagnostic, Result, codes};

pub use cell_text::CellText;
use losses::Losses;
pub use options::ExportOptions;
pub use writer::TableWriter;

/// The writer of one format. Its batches are not empty, and match the schema.
trait Sink: Send {
    fn write(&mut self, batch: &RecordBatch, losses: &mut Losses) -> Result<()>;

    fn finish(self: Box<Self>, losses: &mut Losses) -> Result<Vec<Diagnostic>>;
}

fn unwritable(cause: impl Display) -> Diagnostic {
    Diagnostic::new(codes::DATA_FILE, format!("cannot be written: {cause}"))
}
