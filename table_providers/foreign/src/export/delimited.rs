//! CSV and TSV, quoted as RFC 4180 says.

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use pulse_diagnostics::Result;
use pulse_format::Schema;

use super::Losses;
use super::cell::{Cell, Column, flat_names};
use super::cell_text::spell;
use super::text_file::Rows;
use crate::Format;
use crate::formula_guard::{GUARD, needs_guard};

pub(super) struct Delimited {
    names: Vec<String>,
    separator: u8,
    zone: Tz,
    /// For each byte, whether text that holds it is quoted.
    is_special: [bool; 256],
}

impl Delimited {
    pub fn new(format: Format, schema: &Schema, zone: Tz) -> Result<Self> {
        let names = flat_names(schema)?;
        // Spreadsheets in much of the world split a CSV at semicolons, and a reader that looks
        // for the separator of a lone column would settle for any of them.
        let separators: &[u8] = match format {
            _ if names.len() == 1 => b",;\t|",
            Format::Tsv => b"\t",
            _ => b",;\t",
        };
        let mut is_special = [false; 256];
        for &byte in separators.iter().chain(b"\"\r\n") {
            is_special[usize::from(byte)] = true;
        }
        Ok(Self {
            names,
            separator: if format == Format::Tsv { b'\t' } else { b',' },
            zone,
            is_special,
        })
    }

    #[inline]
    fn text(&self, text: &[u8], out: &mut Vec<u8>) {
        let is_special = |found, byte: &u8| found | self.is_special[usize::from(*byte)];
        let is_quoted = matches!(text, [] | [..=b' ', ..] | [.., ..=b' '])
            || text.iter().fold(false, is_special);
        if is_quoted {
            out.push(b'"');
        }
        if needs_guard(text) {
            out.push(GUARD);
        }
        if !is_quoted {
            out.extend(text);
            return;
        }
        for part in text.split_inclusive(|byte| *byte == b'"') {
            out.extend(part);
            if part.ends_with(b"\"") {
                out.push(b'"');
            }
        }
        out.push(b'"');
    }

    /// Turns the last separator into the end of the line.
    fn end_line(&self, start: usize, out: &mut Vec<u8>) {
        out.pop();
        // Readers skip a row with nothing in it, so one of its nulls is written in quotes.
        if out.len() - start < self.names.len() {
            out.splice(start..start, *b"\"\"");
        }
        out.push(b'\n');
    }
}

impl Rows for Delimited {
    fn opening(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for name in &self.names {
            self.text(name.as_bytes(), &mut out);
            out.push(self.separator);
        }
        self.end_line(0, &mut out);
        out
    }

    fn spell(
        &self,
        batch: &RecordBatch,
        _: bool,
        out: &mut Vec<u8>,
        losses: &mut Losses,
    ) -> Result<()> {
        let columns = Column::all(batch)?;
        let mut joined = Vec::new();
        for row in 0..batch.num_rows() {
            let start = out.len();
            for (field, column) in columns.iter().enumerate() {
                let cell = column.cell(row);
                losses.check(field, cell);
                match cell {
                    Cell::Label(label) => self.text(label.as_bytes(), out),
                    Cell::Set(_) => {
                        joined.clear();
                        spell(cell, self.zone, &mut joined);
                        self.text(&joined, out);
                    }
                    Cell::Vector(_) | Cell::Null => {
                        for element in 0..column.flat_width() {
                            spell(cell.flat(element), self.zone, out);
                            out.push(self.separator);
                        }
                        continue;
                    }
                    _ => spell(cell, self.zone, out),
                }
                out.push(self.separator);
            }
            self.end_line(start, out);
        }
        Ok(())
    }
}
