//! Gathers the rows under a header into a chunk of columns.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::buffer::Buffer;
use pulse_diagnostics::{Result, codes};

use super::header::Header;
use crate::import::ImportOptions;
use crate::import::options::option;
use crate::import::table::{Cell, Cells, Chunk, Example, Lines, Oddities, Unit, Values};

/// What is the same for every chunk of a table.
#[derive(Clone)]
pub struct Shape {
    names: Arc<[String]>,
    data_lines: RangeInclusive<u64>,
    unit: Unit,
}

pub struct Grid {
    shape: Shape,
    columns: Vec<Vec<Cell>>,
    lines: Vec<u64>,
    oddities: Oddities,
}

impl Shape {
    pub fn new(header: &Header, options: &ImportOptions, unit: Unit) -> Self {
        let first = options.first_row.unwrap_or(header.line + 1);
        Self {
            names: header.names.clone(),
            data_lines: first..=options.last_row.unwrap_or(u64::MAX),
            unit,
        }
    }
}

impl Grid {
    pub fn new(shape: Shape, expected_rows: usize) -> Self {
        // Many empty lines under a wide header must not reserve a cell for each.
        let expected_rows = expected_rows.min((1 << 22) / shape.names.len().max(1));
        Self {
            columns: (shape
                .names
                .iter()
                .map(|_| Vec::with_capacity(expected_rows)))
            .collect(),
            lines: Vec::with_capacity(expected_rows),
            oddities: Oddities::default(),
            shape,
        }
    }

    pub fn skip_empty(&mut self, lines: RangeInclusive<u64>) {
        let first = *lines.start().max(self.shape.data_lines.start());
        let last = *lines.end().min(self.shape.data_lines.end());
        self.oddities
            .empty
            .add((last + 1).saturating_sub(first), first);
    }

    #[inline]
    pub fn push(&mut self, row: &[Cell], line: u64) -> Result<()> {
        if !self.shape.data_lines.contains(&line) {
            return Ok(());
        }
        if row.len() != self.columns.len() {
            self.even_out(row, line)?;
        }
        for (column, &cell) in self.columns.iter_mut().zip(row) {
            column.push(cell);
        }
        self.lines.push(line);
        Ok(())
    }

    #[cold]
    fn even_out(&mut self, row: &[Cell], line: u64) -> Result<()> {
        let width = self.columns.len();
        if row.len() < width {
            self.oddities.short.add(1, line);
            self.columns[row.len()..]
                .iter_mut()
                .for_each(|column| column.push(Cell::default()));
        } else if let Some(last) = row
            .iter()
            .rposition(|cell| !cell.is_null())
            .filter(|&last| last >= width)
        {
            let fault = format!(
                "the row has {} cells and the header {width}; quote a cell that holds the separator, or set {} or {}",
                last + 1,
                option("delimiter"),
                option("header_row")
            );
            let fault = self
                .shape
                .unit
                .fault(codes::PULSE_IMPORT_ROW_ERROR, line, fault);
            return Err(fault.with("column", last + 1));
        }
        Ok(())
    }

    /// `text` is what the cells point into.
    pub fn finish(mut self, text: Buffer) -> Chunk {
        let mut last_row = self.columns.iter().filter_map(|column| column.last());
        let first_filled = last_row.find(|cell| !cell.is_null()).zip(self.lines.last());
        self.oddities.last_row =
            first_filled.map(|(cell, &line)| Example::new(line, cell.of(&text)));
        let column = |cells| {
            Values::Cells(Cells {
                text: text.clone(),
                cells,
            })
        };
        Chunk {
            names: self.shape.names,
            columns: self.columns.into_iter().map(column).collect(),
            lines: Lines::Listed(self.lines),
            oddities: self.oddities,
        }
    }
}
