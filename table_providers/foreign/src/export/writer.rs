use std::fs::File;

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::Schema;

use super::arrow_file::ArrowFile;
use super::delimited::Delimited;
use super::excel::{self, Workbook};
use super::json::Json;
use super::parquet_file::ParquetFile;
use super::spss::{SpssFile, SpssPlan};
use super::text_file::TextFile;
use super::{ExportOptions, Losses, Sink, cell};
use crate::Format;

/// Writes one table. The file is whole only once [`TableWriter::finish`] has succeeded.
pub struct TableWriter {
    sink: Box<dyn Sink>,
    target: String,
    schema: Schema,
    losses: Losses,
    strict: bool,
}

impl TableWriter {
    /// `target` is the name that `out` will have. It is used in messages, and text is
    /// compressed if it ends in `.gz` or `.zst`.
    pub fn new(
        format: Format,
        target: &str,
        schema: &Schema,
        options: &ExportOptions,
        out: File,
    ) -> Result<Self> {
        let zone = check_request(format, target, schema, options)?;
        Ok(Self {
            sink: open(format, target, schema, options, zone, out).map_err(placed(target))?,
            target: target.into(),
            schema: schema.clone(),
            losses: Losses::new(format, schema.fields.len()),
            strict: options.strict,
        })
    }

    /// Finds, without writing, the errors and warnings that do not depend on the values.
    /// `target` may be empty.
    pub fn check(
        format: Format,
        target: &str,
        schema: &Schema,
        options: &ExportOptions,
        records: u64,
    ) -> Result<Vec<Diagnostic>> {
        check_request(format, target, schema, options)?;
        match format {
            Format::Csv | Format::Tsv => drop(cell::flat_names(schema)?),
            Format::Excel => excel::check_size(cell::flat_names(schema)?.len(), records)?,
            Format::Spss => return Ok(SpssPlan::new(schema, options)?.notes),
            Format::Ndjson | Format::JsonArray | Format::Parquet | Format::Arrow => {}
        }
        Ok(Vec::new())
    }

    /// The part of [`Self::check`] that needs no schema.
    pub fn check_target(format: Format, target: &str, options: &ExportOptions) -> Result<()> {
        check_target(format, target, options).map(drop)
    }

    /// Columns have the types of `Field::data_type`. Labels may come with any dictionary.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut columns = self.schema.fields.iter().zip(batch.columns());
        let matches = batch.num_columns() == self.schema.fields.len()
            && columns.all(|(field, column)| {
                column.data_type().equals_datatype(&field.data_type())
                    && (field.nullable || column.logical_null_count() == 0)
            });
        if !matches {
            let fault = "the columns to export do not match the schema";
            return Err(Diagnostic::internal(fault));
        }
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let written = self.sink.write(batch, &mut self.losses);
        written.map_err(placed(&self.target))
    }

    /// Returns the warnings.
    pub fn finish(mut self) -> Result<Vec<Diagnostic>> {
        let finished = self.sink.finish(&mut self.losses);
        let mut warnings = finished.map_err(placed(&self.target))?;
        let mut losses = self.losses.into_warnings(&self.schema);
        if self.strict && !losses.is_empty() {
            return Err(losses.swap_remove(0));
        }
        warnings.extend(losses);
        Ok(warnings)
    }
}

/// Names the file in a failure to write it.
fn placed(target: &str) -> impl Fn(Diagnostic) -> Diagnostic {
    move |fault| match fault.code {
        codes::DATA_FILE => fault.at(target),
        _ => fault,
    }
}

fn open(
    format: Format,
    target: &str,
    schema: &Schema,
    options: &ExportOptions,
    zone: Tz,
    out: File,
) -> Result<Box<dyn Sink>> {
    Ok(match format {
        Format::Csv | Format::Tsv => {
            let rows = Delimited::new(format, schema, zone)?;
            Box::new(TextFile::new(rows, target, out)?)
        }
        Format::Ndjson | Format::JsonArray => {
            Box::new(TextFile::new(Json::new(format, schema, zone), target, out)?)
        }
        Format::Parquet => Box::new(ParquetFile::new(schema, zone, out)?),
        Format::Arrow => Box::new(ArrowFile::new(schema, zone, out)?),
        Format::Excel => Box::new(Workbook::new(schema, zone, out)?),
        Format::Spss => Box::new(SpssFile::new(SpssPlan::new(schema, options)?, out)?),
    })
}

fn check_request(
    format: Format,
    target: &str,
    schema: &Schema,
    options: &ExportOptions,
) -> Result<Tz> {
    if schema.fields.is_empty() {
        let message = "there are no fields to export; choose at least one";
        return Err(Diagnostic::new(codes::PULSE_EXPORT_FIELD_UNKNOWN, message));
    }
    check_target(format, target, options)
}

fn check_target(format: Format, target: &str, options: &ExportOptions) -> Result<Tz> {
    let name = target.to_ascii_lowercase();
    let advice = match name.rsplit_once('.').unwrap_or_default().1 {
        "xls" | "xlsm" | "xlsb" | "ods" => Some("workbooks are written as .xlsx"),
        "zsav" => Some("SPSS files are written as .sav"),
        "gz" | "zst" if !format.is_text() => Some("only text is written compressed"),
        _ => None,
    };
    if let Some(advice) = advice {
        let message = format!("{target:?} cannot be written, as {advice}; change its extension");
        let code = codes::PULSE_EXPORT_TARGET_UNSUPPORTED;
        return Err(Diagnostic::new(code, message).with("path", target));
    }
    options.check(format)
}
