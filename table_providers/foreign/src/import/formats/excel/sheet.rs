//! The filled cells of one sheet, by value and not as displayed.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::Write;

use arrow::buffer::Buffer;
use calamine::{Data, DataRef, ExcelDateTime, Reader, Sheets};
use chrono::{Datelike, NaiveDateTime, NaiveTime, TimeDelta};
use pulse_diagnostics::{Diagnostic, Result, codes};

use super::Workbook;
use crate::import::Source;
use crate::import::cells::number::EXACT_IN_FLOAT;
use crate::import::formats::{damaged, guarded};
use crate::import::table::{Cell, Kind, Tally, Unit};

const BATCH_CELLS: usize = 1 << 14;

pub struct Sheet {
    pub text: Buffer,
    /// The columns that have a filled cell, from 0.
    pub columns: Vec<u32>,
    /// For each row that has one, where its cells start.
    pub rows: Vec<usize>,
    cells: Vec<Placed>,
}

struct Placed {
    /// The row and the column, from 0.
    position: (u32, u32),
    cell: Cell,
}

#[derive(Default)]
struct Gathered {
    text: Vec<u8>,
    cells: Vec<Placed>,
    columns: BTreeSet<u32>,
}

impl Sheet {
    pub fn read(
        workbook: &mut Workbook,
        name: &str,
        source: &Source,
        keep_going: &dyn Fn() -> Result<()>,
    ) -> Result<(Self, Vec<Diagnostic>)> {
        let (mut gathered, mut uncomputed) = (Gathered::default(), Tally::default());
        if let Sheets::Xlsx(workbook) = workbook {
            // Cell by cell, so that a stray cell far from the table costs nothing.
            let mut reader = guarded(source, || workbook.worksheet_cells_reader(name))?;
            let mut read_batch = || -> Result<bool> {
                for _ in 0..BATCH_CELLS {
                    // Matched in place: the record is large, and moving it shows in the time.
                    match &reader.next_cell_with_formula_metadata() {
                        Ok(Some(cell)) => match &cell.value {
                            DataRef::Empty if cell.formula.is_some() => {
                                uncomputed.add(1, u64::from(cell.pos.0) + 1)
                            }
                            DataRef::SharedString(text) => gathered.add_text(cell.pos, text)?,
                            &DataRef::Float(value) => {
                                gathered.add(cell.pos, &Data::Float(value))?
                            }
                            value => gathered.add(cell.pos, &value.clone().into())?,
                        },
                        Ok(None) => return Ok(false),
                        Err(error) => return Err(damaged(source, error)),
                    }
                }
                Ok(true)
            };
            while guarded(source, || Ok::<_, Infallible>(read_batch()))?? {
                keep_going()?;
            }
        } else {
            let range = guarded(source, || workbook.worksheet_range(name))?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells() {
                gathered.add((top + row as u32, left + column as u32), value)?;
            }
        }
        let Gathered {
            text,
            mut cells,
            columns,
        } = gathered;
        if !cells.is_sorted_by(|one, next| one.position < next.position) {
            cells.sort_by_key(|cell| cell.position);
            if cells
                .windows(2)
                .any(|pair| pair[0].position == pair[1].position)
            {
                return Err(damaged(source, "a cell is stored twice"));
            }
        }
        let starts_row =
            |&index: &usize| index == 0 || cells[index - 1].position.0 != cells[index].position.0;
        let sheet = Self {
            text: text.into(),
            columns: columns.into_iter().collect(),
            rows: (0..cells.len()).filter(starts_row).collect(),
            cells,
        };
        let note = (uncomputed.count > 0).then(|| {
            let fault = format!(
                "a formula has no stored result, and is null ({} in all); open and save the workbook in a spreadsheet program",
                uncomputed.count
            );
            Unit::Row.fault(codes::PULSE_IMPORT_FORMULA_UNCOMPUTED, uncomputed.first_line, fault)
        });
        Ok((sheet, note.into_iter().collect()))
    }

    /// The number that the sheet shows for a row.
    pub fn line(&self, row: usize) -> u64 {
        u64::from(self.cells[self.rows[row]].position.0) + 1
    }

    /// One cell for each of `columns`.
    pub fn cells(&self, row: usize) -> Vec<Cell> {
        let end = self.rows.get(row + 1).copied().unwrap_or(self.cells.len());
        let mut filled = self.cells[self.rows[row]..end].iter().peekable();
        let cells = (self.columns.iter())
            .map(|&column| filled.next_if(|placed| placed.position.1 == column));
        cells
            .map(|placed| placed.map_or_else(Cell::default, |placed| placed.cell))
            .collect()
    }
}

impl Gathered {
    fn add(&mut self, position: (u32, u32), value: &Data) -> Result<()> {
        let (start, text) = (self.text.len(), &mut self.text);
        let (written, kind) = match value {
            Data::Empty => return Ok(()),
            Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
                return self.add_text(position, text);
            }
            Data::Float(value) if value.fract() == 0.0 && value.abs() < EXACT_IN_FLOAT as f64 => (
                text.write_all(itoa::Buffer::new().format(*value as i64).as_bytes()),
                Kind::Number,
            ),
            // Digits beyond the float's own would pass for an exact whole number.
            Data::Float(value) if value.abs() >= EXACT_IN_FLOAT as f64 => {
                (write!(text, "{value:e}"), Kind::Number)
            }
            Data::Float(_) | Data::Int(_) => (write!(text, "{value}"), Kind::Number),
            Data::Bool(_) | Data::Error(_) => (write!(text, "{value}"), Kind::Untyped),
            Data::DateTime(serial) => (write_moment(serial, text), Kind::Untyped),
        };
        written.map_err(Diagnostic::internal)?;
        self.place(position, Cell::new(start, self.text.len(), kind))
    }

    fn add_text(&mut self, position: (u32, u32), text: &str) -> Result<()> {
        if text.trim().is_empty() {
            return Ok(());
        }
        let cell = Cell::append(&mut self.text, text.trim().as_bytes(), Kind::Untyped);
        self.place(position, cell)
    }

    fn place(&mut self, position: (u32, u32), cell: Option<Cell>) -> Result<()> {
        let [row, column] = [position.0, position.1].map(|index| u64::from(index) + 1);
        let cell = cell.ok_or_else(|| Unit::Row.long_cell(row, column))?;
        self.columns.insert(position.1);
        self.cells.push(Placed { position, cell });
        Ok(())
    }
}

/// ISO text; a time of day or a duration, which no field type holds, as `HH:MM:SS`.
fn write_moment(serial: &ExcelDateTime, text: &mut Vec<u8>) -> std::io::Result<()> {
    let days = serial.as_f64();
    if serial.is_duration() || (0.0..1.0).contains(&days) {
        let millis = (days.abs() * 86_400_000.0).round() as u64;
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, millis / 1000);
        write!(
            text,
            "{sign}{:02}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )?;
        return match millis % 1000 {
            0 => Ok(()),
            fraction => write!(text, ".{fraction:03}"),
        };
    }
    // Beyond the years 1 to 9999 the number is no date, whatever its format.
    let moment = (-693_593.0..2_958_466.0)
        .contains(&days)
        .then(|| serial.as_datetime())
        .flatten();
    // Calamine allows for Excel's 29 February 1900 even in negative serials, which only programs
    // without that day write.
    let surplus =
        |moment: NaiveDateTime| TimeDelta::days((days < 0.0 && moment.year() < 1900).into());
    match moment.map(|moment| moment - surplus(moment)) {
        Some(moment) if moment.time() == NaiveTime::MIN => write!(text, "{:?}", moment.date()),
        Some(moment) => write!(text, "{moment:?}"),
        None => write!(text, "{days}"),
    }
}
