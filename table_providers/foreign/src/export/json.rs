//! One JSON object for each record: a line each, with or without an array around them.

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use pulse_diagnostics::Result;
use pulse_format::Schema;

use super::Losses;
use super::cell::{Cell, Column, Items};
use super::cell_text::spell;
use super::text_file::Rows;
use crate::Format;

pub(super) struct Json {
    /// What comes before each field's value, such as `,"age":`.
    keys: Vec<Vec<u8>>,
    is_array: bool,
    zone: Tz,
}

impl Json {
    pub fn new(format: Format, schema: &Schema, zone: Tz) -> Self {
        let keys = schema.fields.iter().enumerate().map(|(position, field)| {
            let mut key = vec![if position == 0 { b'{' } else { b',' }];
            string(&field.name, &mut key);
            key.push(b':');
            key
        });
        Self {
            keys: keys.collect(),
            is_array: format == Format::JsonArray,
            zone,
        }
    }

    #[inline(always)]
    fn value(&self, cell: Cell, out: &mut Vec<u8>) {
        match cell {
            Cell::Null => out.extend(b"null"),
            _ if cell.float().is_some_and(|number| !number.is_finite()) => out.extend(b"null"),
            Cell::Label(label) => string(label, out),
            Cell::Date(_) | Cell::Instant(_) => {
                out.push(b'"');
                spell(cell, self.zone, out);
                out.push(b'"');
            }
            Cell::Set(items) | Cell::Vector(items) => self.list(items, out),
            _ => spell(cell, self.zone, out),
        }
    }

    fn list(&self, items: Items, out: &mut Vec<u8>) {
        out.push(b'[');
        for (nth, item) in items.iter().enumerate() {
            if nth > 0 {
                out.push(b',');
            }
            self.value(item, out);
        }
        out.push(b']');
    }
}

#[inline]
fn string(text: &str, out: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    drop(serde_json::to_writer(out, text));
}

impl Rows for Json {
    fn opening(&self) -> Vec<u8> {
        if self.is_array {
            b"[".into()
        } else {
            Vec::new()
        }
    }

    fn spell(
        &self,
        batch: &RecordBatch,
        is_first: bool,
        out: &mut Vec<u8>,
        losses: &mut Losses,
    ) -> Result<()> {
        let columns = Column::all(batch)?;
        for row in 0..batch.num_rows() {
            if self.is_array {
                out.extend(if is_first && row == 0 { "\n" } else { ",\n" }.as_bytes());
            }
            for (field, (key, column)) in self.keys.iter().zip(&columns).enumerate() {
                let cell = column.cell(row);
                losses.check(field, cell);
                out.extend(key);
                self.value(cell, out);
            }
            out.push(b'}');
            if !self.is_array {
                out.push(b'\n');
            }
        }
        Ok(())
    }

    fn closing(&self) -> &'static [u8] {
        if self.is_array { b"\n]\n" } else { b"" }
    }
}
