//! An Arrow IPC file, uncompressed so that readers can map it.

use std::fs::File;
use std::io::BufWriter;

use arrow::array::RecordBatch;
use arrow::ipc::writer::FileWriter;
use chrono_tz::Tz;
use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::Schema;
use rayon::prelude::*;

use super::{Losses, Sink, plain_arrow, unwritable};
use crate::Format;

pub(super) struct ArrowFile(FileWriter<BufWriter<File>>);

impl ArrowFile {
    pub fn new(schema: &Schema, zone: Tz, out: File) -> Result<Self> {
        let schema = plain_arrow::schema(schema, Format::Arrow, zone);
        let writer = FileWriter::try_new_buffered(out, &schema);
        writer.map(Self).map_err(unwritable)
    }
}

impl Sink for ArrowFile {
    fn write(&mut self, batch: &RecordBatch, _: &mut Losses) -> Result<()> {
        let schema = self.0.schema().clone();
        for slice in plain_arrow::slices(batch) {
            let columns = slice.columns().par_iter().zip(&schema.fields()[..]);
            let columns = columns.map(|(column, field)| plain_arrow::column(column, field));
            let plain = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?);
            let plain = plain.map_err(Diagnostic::internal)?;
            self.0.write(&plain).map_err(unwritable)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _: &mut Losses) -> Result<Vec<Diagnostic>> {
        self.0.finish().map_err(unwritable)?;
        Ok(Vec::new())
    }
}
