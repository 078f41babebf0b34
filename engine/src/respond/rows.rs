use datafusion::arrow::array::RecordBatch;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::cell::{Cell, Spelling};
use crate::plan::{Output, Program, Role};

/// The first rows of an answer, written straight from their batches.
pub(super) struct Rows<'a> {
    program: &'a Program,
    pub count: usize,
    /// The visible columns by position, in the byte order of their names.
    columns: Vec<(usize, &'a Output)>,
    precision: Option<usize>,
}

impl<'a> Rows<'a> {
    pub fn new(program: &'a Program, count: usize, precision: Option<usize>) -> Self {
        let mut columns: Vec<_> = program
            .outputs
            .iter()
            .enumerate()
            .filter(|(_, output)| output.role.is_none())
            .collect();
        columns.sort_by_key(|(_, output)| &output.name);
        Self {
            program,
            count,
            columns,
            precision,
        }
    }

    fn places(&self) -> impl Iterator<Item = (&'a RecordBatch, usize)> + use<'a> {
        let batches = self.program.rows.batches().iter();
        batches
            .flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)))
            .take(self.count)
    }

    /// The values of a column that the caller does not see.
    pub fn hidden(&self, role: Role) -> Option<Vec<Value>> {
        let position = self
            .program
            .outputs
            .iter()
            .position(|output| output.role == Some(role))?;
        Some(
            self.places()
                .map(|(batch, row)| Cell::value(batch.column(position), row))
                .collect(),
        )
    }
}

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.places().map(|(batch, row)| Row {
            rows: self,
            batch,
            row,
        }))
    }
}

struct Row<'a> {
    rows: &'a Rows<'a>,
    batch: &'a RecordBatch,
    row: usize,
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.rows.columns.iter().filter_map(
            |&(position, Output { name, style, .. })| {
                let spelling = Spelling {
                    precision: self.rows.precision.filter(|_| !style.is_count),
                    is_decimal: style.is_decimal,
                };
                let cell = Cell {
                    array: self.batch.column(position),
                    row: self.row,
                    spelling,
                };
                (!style.omits_null || cell.array.is_valid(self.row)).then_some((name, cell))
            },
        ))
    }
}
