//! Any table to a cohort.
//!
//! A format cuts its source into blocks, which become chunks of columns in parallel ([`table`]).
//! [`typing`] parses each chunk once, spools the values, and decides the fields from every row.
//! [`write`] turns the spool into records.

pub(crate) mod cells;
mod field_spec;
mod formats;
pub mod import_limits;
mod options;
mod plan;
mod spool;
mod table;
#[cfg(test)]
mod tests;
mod typing;
mod vectors;
mod waves;
mod write;
mod zones;

use std::fs::File;
use std::path::Path;

use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::{Schema, encode_header};

pub use field_spec::{FieldSpec, schema_template};
pub use options::{DateOrder, DecimalMark, DstPolicy, FloatWidth, ImportOptions, SpssMissing};

use crate::{Format, SpssSidecar};
use plan::Plan;

/// A regular file that holds a table.
#[derive(Debug)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    pub file: File,
    pub format: Format,
}

/// Called often with `(done, total)`, where `total` is the source's size in bytes and `done`
/// never falls. An error ends the import with that error.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) -> Result<()> + Sync);

#[derive(Clone, Debug)]
pub struct Imported {
    pub rows: u64,
    pub schema: Schema,
    /// Whatever was skipped, renamed or interpreted.
    pub notes: Vec<Diagnostic>,
    /// Of an SPSS source: what the cohort cannot hold, to be stored beside it.
    pub spss: Option<SpssSidecar>,
}

/// Writes the whole cohort to `out`, from its current position. Scratch files have no name.
pub fn import(
    source: &Source,
    options: &ImportOptions,
    scratch_dir: &Path,
    out: &File,
    progress: Progress,
) -> Result<Imported> {
    run(source, options, Some((scratch_dir, out)), progress)
}

/// Makes every check of [`import`] on every value, and writes nothing.
pub fn predict(source: &Source, options: &ImportOptions, progress: Progress) -> Result<Imported> {
    run(source, options, None, progress)
}

fn run(
    source: &Source,
    options: &ImportOptions,
    target: Option<(&Path, &File)>,
    progress: Progress,
) -> Result<Imported> {
    options.check(source.format)?;
    let size = source.size()?;
    let report = |share: f64| progress((share.min(1.0) * size as f64) as u64, size);
    report(0.0)?;
    let imported = match source.format {
        Format::Spss => {
            formats::spss_file::import(source, options, target.map(|(_, out)| out), &report)
        }
        _ => type_and_write(source, options, target, &report),
    }?;
    report(1.0)?;
    Ok(imported)
}

/// `report` is told the share of the work that is done.
fn type_and_write(
    source: &Source,
    options: &ImportOptions,
    target: Option<(&Path, &File)>,
    report: &(dyn Fn(f64) -> Result<()> + Sync),
) -> Result<Imported> {
    let reading_share = if target.is_some() { 0.75 } else { 1.0 };
    let table = formats::open(source, options, &|| report(0.0))?;
    let plan = Plan::new(options, &table)?;
    let scratch_dir = target.map(|(scratch_dir, _)| scratch_dir);
    let mut scanned = typing::scan(&table, &plan, scratch_dir, &|share| {
        report(share.min(1.0) * reading_share)
    })?;
    let spools = std::mem::take(&mut scanned.spools);
    let rows = scanned.rows;
    let mut fields = typing::decide_fields(scanned, &table, &plan)?;
    crate::column_metadata::restore(&mut fields.schema, &table.columns);
    let header = encode_header(&fields.schema)?;
    if let Some((_, out)) = target {
        write::write_bytes(out, &header)?;
        drop(header);
        write::write_records(&fields, spools, out, &|written| {
            report(reading_share + (1.0 - reading_share) * written as f64 / rows.max(1) as f64)
        })?;
    }
    Ok(Imported {
        rows,
        schema: fields.schema,
        notes: fields.notes,
        spss: None,
    })
}

impl Source {
    fn size(&self) -> Result<u64> {
        let metadata = self.file.metadata();
        Ok(metadata.map_err(|error| self.unreadable(error))?.len())
    }

    fn unreadable(&self, error: std::io::Error) -> Diagnostic {
        Diagnostic::io("read", &self.name, error)
    }
}
