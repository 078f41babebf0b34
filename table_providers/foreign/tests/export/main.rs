//! Every writer, the SPSS reader, and the way out and back in.

mod columnar;
mod round_trip;
mod sav;
mod spss_read;
mod spss_write;
#[path = "../../../format/tests/format/tables.rs"]
mod tables;
mod text;
mod workbook;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use pulse_diagnostics::{Diagnostic, Result};
use pulse_foreign::{ExportOptions, Format, ImportOptions, Imported, Source, TableWriter};
use pulse_format::Cohort;
use tables::Table;

struct Exported {
    bytes: Vec<u8>,
    warnings: Vec<Diagnostic>,
}

fn batch(table: &Table) -> RecordBatch {
    RecordBatch::try_new(table.schema.to_arrow().into(), table.arrays()).unwrap()
}

/// Writes the table as two batches, so that every test also covers slices.
fn export_with(table: &Table, target: &str, options: &ExportOptions) -> Result<Exported> {
    let (mut file, batch) = (tempfile::tempfile().unwrap(), batch(table));
    let format = Format::from_path(target).unwrap();
    let mut writer = TableWriter::new(
        format,
        target,
        &table.schema,
        options,
        file.try_clone().unwrap(),
    )?;
    let half = batch.num_rows() / 2;
    writer.write(&batch.slice(0, half))?;
    writer.write(&batch.slice(half, batch.num_rows() - half))?;
    let warnings = writer.finish()?;
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    Ok(Exported { bytes, warnings })
}

fn export(table: &Table, target: &str) -> Exported {
    export_with(table, target, &ExportOptions::default()).unwrap()
}

fn import(bytes: &[u8], format: Format, options: &ImportOptions) -> Result<(Table, Imported)> {
    let (name, file) = ("in".into(), file_of(bytes));
    let (source, out) = (Source { name, file, format }, tempfile::tempfile().unwrap());
    let imported = pulse_foreign::import(
        &source,
        options,
        &std::env::temp_dir(),
        &out,
        &|_, _| Ok(()),
    )?;
    let cohort = Cohort::open(Arc::new(out), None).unwrap();
    let schema = cohort.schema().clone();
    let positions: Vec<usize> = (0..schema.fields.len()).collect();
    let arrays = cohort.read(&positions, 0..cohort.record_count()).unwrap();
    let columns = arrays.iter().map(tables::values).collect();
    Ok((Table { schema, columns }, imported))
}

fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    file
}

impl Exported {
    fn text(&self) -> &str {
        str::from_utf8(&self.bytes).unwrap()
    }

    /// The field and reason of each warning about changed values.
    fn changes(&self) -> Vec<(&str, &str)> {
        let details = self.warnings.iter().map(|warning| &warning.details);
        details
            .filter_map(|details| {
                Some((
                    details.get("field")?.as_str()?,
                    details.get("reason")?.as_str()?,
                ))
            })
            .collect()
    }
}
