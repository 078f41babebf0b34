//! A workbook of one sheet. A string cell is never a formula, so text needs no guard here.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;

use arrow::array::RecordBatch;
use chrono::{DateTime, TimeZone};
use chrono_tz::Tz;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Field, FieldType, Schema};
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format as Style, Worksheet, XlsxError};

use super::cell::{Cell, Column, flat_names};
use super::cell_text::{offset, text};
use super::losses::Loss;
use super::{Losses, Sink, unwritable};
use crate::{DAY, EXACT};

/// A sheet's rows, less the header.
const MOST_RECORDS: u64 = (1 << 20) - 1;
const MOST_COLUMNS: usize = 1 << 14;
/// From 1900-03-01, since Excel takes 1900 for a leap year, to the end of 9999.
const CALENDAR: Range<i64> = -25_508..2_932_897;
const SERIAL_OF_1970: i64 = 25_569;

pub(super) struct Workbook {
    workbook: rust_xlsxwriter::Workbook,
    sheet: Worksheet,
    /// For each field: its name, and how its numbers are shown.
    fields: Vec<(String, Option<Style>)>,
    zone: Tz,
    records: u64,
    /// An upper estimate of the sheet's XML.
    bytes: u64,
    out: File,
}

pub(super) fn check_size(columns: usize, records: u64) -> Result<()> {
    let excess = if columns > MOST_COLUMNS {
        "16,384 columns"
    } else if records > MOST_RECORDS {
        "1,048,575 records"
    } else {
        return Ok(());
    };
    let message = format!("a sheet holds at most {excess}; export fewer, or to CSV or Parquet");
    Err(Diagnostic::new(codes::PULSE_EXPORT_LIMIT_EXCEEDED, message))
}

/// The number format of a field, and the width it needs so as not to show as `####`.
fn number_format(field: &Field) -> Option<(String, u8)> {
    // Excel refuses a format with more than 30 decimals.
    let decimals = "0".repeat(field.decimal.scale.min(30).into());
    match field.field_type {
        FieldType::Date => Some(("yyyy-mm-dd".into(), 11)),
        FieldType::DateTime => Some(("yyyy-mm-dd hh:mm:ss".into(), 20)),
        FieldType::U64 => Some(("0".into(), 18)),
        FieldType::Decimal if decimals.is_empty() => Some(("0".into(), 18)),
        FieldType::Decimal => Some((format!("0.{decimals}"), field.decimal.precision.max(8) + 3)),
        _ => None,
    }
}

impl Workbook {
    pub fn new(schema: &Schema, zone: Tz, out: File) -> Result<Self> {
        let names = flat_names(schema)?;
        check_size(names.len(), 0)?;
        let mut workbook = rust_xlsxwriter::Workbook::new();
        // A fixed date, so that the same table gives the same bytes.
        let created = ExcelDateTime::from_ymd(2000, 1, 1).map_err(Diagnostic::internal)?;
        workbook.set_properties(&DocProperties::new().set_creation_datetime(&created));
        let sheet = workbook.new_worksheet_with_constant_memory();
        let mut sheet = sheet.map_err(unwritable)?;
        let bold = Style::new().set_bold();
        for (column, name) in (0..).zip(&names) {
            let written = sheet.write_string_with_format(0, column, name, &bold);
            written.map_err(|error| refusal(name, error))?;
        }
        sheet.set_freeze_panes(1, 0).map_err(unwritable)?;
        let (mut fields, mut column) = (Vec::new(), 0);
        for field in &schema.fields {
            let format = number_format(field);
            if let Some((_, width)) = format {
                sheet.set_column_width(column, width).map_err(unwritable)?;
            }
            column += field.vector.dim.max(1);
            let style = format.map(|(format, _)| Style::new().set_num_format(format));
            fields.push((field.name.clone(), style));
        }
        Ok(Self {
            workbook,
            sheet,
            fields,
            zone,
            records: 0,
            bytes: 0,
            out,
        })
    }

    /// The cell as a spreadsheet's number, if that holds it exactly.
    fn number(&self, cell: Cell) -> Option<f64> {
        let serial = |seconds: i64| {
            let serial = || (seconds + SERIAL_OF_1970 * DAY) as f64 / DAY as f64;
            CALENDAR.contains(&seconds.div_euclid(DAY)).then(serial)
        };
        match cell {
            Cell::Whole(number) if number <= EXACT => Some(number as f64),
            Cell::F64(number) if number.is_finite() => Some(number),
            // By its digits: 0.1 would widen to 0.10000000149.
            Cell::F32(number) if number.is_finite() => text(cell, self.zone).parse().ok(),
            Cell::Decimal(digits, _) if digits.unsigned_abs() < 10u128.pow(15) => {
                text(cell, self.zone).parse().ok()
            }
            Cell::Date(days) => serial(i64::from(days) * DAY),
            Cell::Instant(seconds) if self.zone == Tz::UTC => serial(seconds),
            Cell::Instant(seconds) => {
                // A clock time that occurs twice needs its offset, which only text can show.
                let local = seconds + offset(seconds, self.zone)?;
                let clock = DateTime::from_timestamp(local, 0)?.naive_utc();
                self.zone.from_local_datetime(&clock).single()?;
                serial(local)
            }
            _ => None,
        }
    }

    fn put(&mut self, field: usize, column: u16, cell: Cell) -> Result<()> {
        let (row, (name, style)) = (self.records as u32, &self.fields[field]);
        let (number, sheet) = (self.number(cell), &mut self.sheet);
        self.bytes += 90;
        let written = match (cell, number, style) {
            (Cell::Null, ..) => return Ok(()),
            (Cell::Bool(value), ..) => sheet.write_boolean(row, column, value),
            (_, Some(number), None) => sheet.write_number(row, column, number),
            (_, Some(number), Some(style)) => {
                sheet.write_number_with_format(row, column, number, style)
            }
            (_, None, _) => {
                let text = text(cell, self.zone);
                self.bytes += 2 * text.len() as u64;
                sheet.write_string(row, column, text)
            }
        };
        written.map(drop).map_err(|error| refusal(name, error))
    }
}

fn refusal(field: &str, error: XlsxError) -> Diagnostic {
    if !matches!(error, XlsxError::MaxStringLengthExceeded) {
        return unwritable(error);
    }
    let message = format!(
        "{field:?} holds text longer than the 32,767 characters of a cell; leave the field out, or export to CSV or Parquet"
    );
    Diagnostic::new(codes::PULSE_EXPORT_LIMIT_EXCEEDED, message).with("field", field)
}

impl Sink for Workbook {
    fn write(&mut self, batch: &RecordBatch, losses: &mut Losses) -> Result<()> {
        check_size(0, self.records + batch.num_rows() as u64)?;
        let columns = Column::all(batch)?;
        for row in 0..batch.num_rows() {
            self.records += 1;
            let (mut place, mut is_empty) = (0, true);
            for (field, column) in columns.iter().enumerate() {
                let cell = column.cell(row);
                losses.check(field, cell);
                for element in 0..column.flat_width() {
                    let cell = cell.flat(element);
                    self.put(field, place, cell)?;
                    place += 1;
                    is_empty = is_empty
                        && match cell {
                            Cell::Label(label) => label.trim().is_empty(),
                            other => matches!(other, Cell::Null),
                        };
                }
            }
            if is_empty {
                losses.add(0, Loss::EmptyRecord, 1);
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _: &mut Losses) -> Result<Vec<Diagnostic>> {
        self.workbook.push_worksheet(self.sheet);
        // Some spreadsheets cannot open Zip64, so it is used only when it may be needed.
        self.workbook
            .use_zip_large_file(self.bytes > u32::MAX.into());
        let mut out = BufWriter::new(self.out);
        self.workbook.save_to_writer(&mut out).map_err(unwritable)?;
        out.flush().map_err(unwritable)?;
        Ok(Vec::new())
    }
}
