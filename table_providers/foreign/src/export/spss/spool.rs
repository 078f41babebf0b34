//! Values as SPSS stores them, kept in a temporary file a few rows at a time and column by column.
//!
//! A number is its eight bytes, a string a `u16` length and its bytes, and a set a flag for null
//! and a mask.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use pulse_diagnostics::{Diagnostic, Result, codes};
use rayon::prelude::*;

use super::plan::{Output, SpssPlan};
use crate::export::cell::{Cell, Column};
use crate::export::cell_text::text;
use crate::export::losses::Loss;
use crate::export::{Losses, unwritable};
use crate::spss::charset::Charset;
use crate::spss::metadata::Stored;
use crate::spss::{SYSTEM_MISSING, UNIX_EPOCH, unpadded};
use crate::{DAY, EXACT};

pub(super) const LONGEST_TEXT: usize = 32_767;
pub(super) const MASK_BYTES: usize = 32;
const PIECE_CELLS: usize = 1 << 18;

pub(super) struct Spool {
    file: BufWriter<File>,
    pub records: u64,
}

impl Spool {
    pub fn new() -> Result<Self> {
        Ok(Self {
            file: BufWriter::new(tempfile::tempfile().map_err(unwritable)?),
            records: 0,
        })
    }

    pub fn add(
        &mut self,
        plan: &mut SpssPlan,
        batch: &RecordBatch,
        losses: &mut Losses,
    ) -> Result<()> {
        let (columns, schema) = (Column::all(batch)?, batch.schema());
        let step = PIECE_CELLS.div_ceil(plan.outputs.len());
        for start in (0..batch.num_rows()).step_by(step) {
            let rows = start..batch.num_rows().min(start + step);
            let store = |output: &mut Output| {
                let (mut bytes, mut losses) = (Vec::with_capacity(rows.len() * 8), losses.fork());
                for row in rows.clone() {
                    let stored =
                        output.store(&columns, row, &plan.charset, &mut bytes, &mut losses);
                    stored
                        .map_err(|fault| fault.with("field", schema.field(output.field).name()))?;
                }
                Ok((bytes, losses))
            };
            let stored: Result<Vec<_>> = plan.outputs.par_iter_mut().map(store).collect();
            self.put_length(rows.len())?;
            for (bytes, found) in stored? {
                losses.merge(found);
                self.put_length(bytes.len())?;
                self.file.write_all(&bytes).map_err(unwritable)?;
            }
        }
        self.records += batch.num_rows() as u64;
        Ok(())
    }

    fn put_length(&mut self, length: usize) -> Result<()> {
        self.file
            .write_all(&length.to_ne_bytes())
            .map_err(unwritable)
    }

    /// Visits each piece, as its count of rows and the bytes of each of its `columns`.
    pub fn replay(
        self,
        columns: usize,
        mut visit: impl FnMut(usize, &[Vec<u8>]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        let mut file = BufReader::new(file);
        let length = |file: &mut BufReader<File>| {
            let mut bytes = [0; size_of::<usize>()];
            file.read_exact(&mut bytes)
                .map(|()| usize::from_ne_bytes(bytes))
        };
        let (mut piece, mut done) = (vec![Vec::new(); columns], 0);
        while done < self.records {
            let rows = length(&mut file)?;
            for bytes in &mut piece {
                bytes.resize(length(&mut file)?, 0);
                file.read_exact(bytes)?;
            }
            visit(rows, &piece)?;
            done += rows as u64;
        }
        Ok(())
    }
}

impl Output {
    #[inline]
    fn store(
        &mut self,
        columns: &[Column],
        row: usize,
        charset: &Charset,
        out: &mut Vec<u8>,
        losses: &mut Losses,
    ) -> Result<()> {
        let cell = columns[self.field].cell(row);
        if self.members.is_some() {
            losses.check(self.field, cell);
            return self.store_set(cell, out);
        }
        let cell = match (cell, self.code(cell, columns, row)) {
            (
                _,
                Some(Stored {
                    code: Some(code), ..
                }),
            ) => Cell::F64(code.0),
            (
                _,
                Some(Stored {
                    text: Some(text), ..
                }),
            ) => Cell::Label(text),
            _ => {
                if self.element == 0 {
                    losses.check(self.field, cell);
                }
                cell.flat(self.element)
            }
        };
        if !self.variable.is_text() {
            let mut number = self.number(cell, losses)?;
            if let Some(Cell::Whole(nanoseconds @ 1..)) =
                self.nanoseconds.map(|field| columns[field].cell(row))
            {
                number += nanoseconds as f64 / 1e9;
            }
            out.extend(
                if number.is_nan() {
                    SYSTEM_MISSING
                } else {
                    number
                }
                .to_le_bytes(),
            );
            return Ok(());
        }
        let Cell::Label(label) = cell else {
            self.null_texts += 1;
            out.extend([0, 0]);
            return Ok(());
        };
        let bytes = charset.encode(label)?;
        let length = unpadded(&bytes).len();
        if length > LONGEST_TEXT {
            let message = format!(
                "{:?} holds text longer than the 32,767 bytes of an SPSS string; leave the field out, or export to CSV or Parquet",
                self.variable.name
            );
            return Err(Diagnostic::new(codes::PULSE_EXPORT_LIMIT_EXCEEDED, message));
        }
        out.extend((length as u16).to_le_bytes());
        out.extend(&bytes[..length]);
        self.empty_texts += u64::from(length == 0);
        self.variable.declared_width = self.variable.declared_width.max(length);
        Ok(())
    }

    /// The code behind a label, or behind the reason for a null.
    #[inline]
    fn code(&self, cell: Cell, columns: &[Column], row: usize) -> Option<&Stored> {
        match (cell, &self.reasons) {
            (Cell::Label(label), _) => self.codes.get(label),
            (Cell::Null, Some((field, codes))) => match columns[*field].cell(row) {
                Cell::Label(reason) => codes.get(reason),
                _ => None,
            },
            _ => None,
        }
    }

    /// NaN for a null.
    #[inline]
    fn number(&self, cell: Cell, losses: &mut Losses) -> Result<f64> {
        let mut rounded = |is_exact: bool, number: f64| {
            if !is_exact {
                losses.add(self.field, Loss::Inexact, 1);
            }
            number
        };
        Ok(match cell {
            Cell::Bool(value) => u8::from(value).into(),
            Cell::Whole(number) => number as f64,
            Cell::Date(days) => (i64::from(days) * DAY + UNIX_EPOCH) as f64,
            Cell::Instant(seconds) => {
                let seconds = i128::from(seconds) + i128::from(UNIX_EPOCH);
                rounded(seconds.unsigned_abs() <= EXACT.into(), seconds as f64)
            }
            Cell::Decimal(digits, scale @ ..=15) if digits.unsigned_abs() < 10u128.pow(15) => {
                digits as f64 / 10f64.powi(scale.into())
            }
            Cell::Decimal(_, scale) => {
                let digits = text(cell, Tz::UTC);
                let number: f64 = digits.parse().map_err(Diagnostic::internal)?;
                let shortest = match scale {
                    0 => &digits,
                    _ => digits.trim_end_matches('0').trim_end_matches('.'),
                };
                rounded(number.to_string() == shortest, number)
            }
            Cell::Label(label) => label.parse().map_err(|_| {
                let message = format!(
                    "the SPSS sidecar has no code for {label:?} of {:?}; set `ignore_sidecar` to write labels as strings",
                    self.variable.name
                );
                Diagnostic::new(codes::PULSE_SPSS_COLUMN_UNMAPPED, message)
            })?,
            _ => cell.float().unwrap_or(f64::NAN),
        })
    }

    fn store_set(&mut self, cell: Cell, out: &mut Vec<u8>) -> Result<()> {
        let mut mask = [0u8; MASK_BYTES];
        if let (Cell::Set(chosen), Some(members)) = (cell, &mut self.members) {
            for label in chosen.labels() {
                let known = members.get_index_of(label);
                let id = known.unwrap_or_else(|| members.insert_full(label.into()).0);
                let byte = mask.get_mut(id / 8);
                *byte.ok_or_else(|| Diagnostic::internal("a set has over 256 members"))? |=
                    1 << (id % 8);
            }
        }
        out.push(matches!(cell, Cell::Null).into());
        out.extend(mask);
        Ok(())
    }
}
