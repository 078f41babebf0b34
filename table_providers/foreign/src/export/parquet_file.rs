//! A Parquet file, its columns encoded in parallel.

use std::fs::File;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use chrono_tz::Tz;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::Schema;
use rayon::prelude::*;

use super::{Losses, Sink, plain_arrow, unwritable};
use crate::Format;

/// A row group is held in memory until it reaches one of these sizes.
const GROUP_ROWS: usize = 1 << 19;
const GROUP_BYTES: usize = 128 << 20;
/// Numbers with more distinct values than fit this gain too little to be worth looking up.
const NUMBER_DICTIONARY_BYTES: usize = 64 << 10;

pub(super) struct ParquetFile {
    schema: SchemaRef,
    file: SerializedFileWriter<File>,
    factory: ArrowRowGroupWriterFactory,
    /// Of the open row group. Every type has one leaf, so there is one for each field.
    writers: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl ParquetFile {
    pub fn new(schema: &Schema, zone: Tz, out: File) -> Result<Self> {
        let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        for field in schema
            .fields
            .iter()
            .filter(|field| !field.field_type.is_category())
        {
            let column = field.name.as_str().into();
            properties =
                properties.set_column_dictionary_page_size_limit(column, NUMBER_DICTIONARY_BYTES);
        }
        let schema = plain_arrow::schema(schema, Format::Parquet, zone);
        let (file, factory) = ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))
            .and_then(ArrowWriter::into_serialized_writer)
            .map_err(unwritable)?;
        Ok(Self {
            schema,
            file,
            factory,
            writers: Vec::new(),
            rows: 0,
        })
    }

    fn close_group(&mut self) -> parquet::errors::Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let chunks: Vec<_> = (self.writers.par_drain(..).map(ArrowColumnWriter::close)).collect();
        let mut group = self.file.next_row_group()?;
        for chunk in chunks {
            chunk?.append_to_row_group(&mut group)?;
        }
        group.close().map(drop)
    }
}

impl Sink for ParquetFile {
    fn write(&mut self, batch: &RecordBatch, _: &mut Losses) -> Result<()> {
        for slice in plain_arrow::slices(batch) {
            if self.rows == 0 {
                let group = self.file.flushed_row_groups().len();
                let writers = self.factory.create_column_writers(group);
                self.writers = writers.map_err(Diagnostic::internal)?;
            }
            let columns = (
                &mut self.writers,
                slice.columns(),
                &self.schema.fields()[..],
            );
            columns
                .into_par_iter()
                .try_for_each(|(writer, column, field)| {
                    compute_leaves(field, &plain_arrow::column(column, field)?)
                        .and_then(|leaves| leaves.iter().try_for_each(|leaf| writer.write(leaf)))
                        .map_err(Diagnostic::internal)
                })?;
            self.rows += slice.num_rows();
            let sizes = self
                .writers
                .iter()
                .map(ArrowColumnWriter::get_estimated_total_bytes);
            if self.rows >= GROUP_ROWS || sizes.sum::<usize>() >= GROUP_BYTES {
                self.close_group().map_err(unwritable)?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _: &mut Losses) -> Result<Vec<Diagnostic>> {
        self.close_group().map_err(unwritable)?;
        self.file.close().map_err(unwritable)?;
        Ok(Vec::new())
    }
}
