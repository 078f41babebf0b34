//! What every format hands to the typing.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::Buffer;
use pulse_diagnostics::{Code, Diagnostic, Result};

use super::import_limits::{MAX_CELL_BYTES, exceeded};

pub struct Table<'a> {
    /// The columns known before any row is read; JSON has none.
    pub names: Arc<[String]>,
    /// The names that stand in for blank ones. Such a column is left out if it is empty.
    pub unnamed: HashSet<String>,
    pub unit: Unit,
    /// Whether the source tells numbers from booleans and strings, and marks its own nulls.
    pub is_typed: bool,
    /// Semicolons part the cells where the comma is taken for decimals.
    pub has_semicolons: bool,
    /// As Arrow and Parquet describe them; other formats have none.
    pub columns: arrow::datatypes::Fields,
    pub notes: Vec<Diagnostic>,
    /// Starts a pass over the source. Every pass gives the same blocks.
    pub blocks: Box<dyn Fn() -> Result<Blocks<'a>> + Sync + 'a>,
}

pub type Blocks<'a> = Box<dyn Iterator<Item = Result<Block<'a>>> + Send + 'a>;

/// Whole rows, not yet split into cells: that work is done in parallel.
pub struct Block<'a> {
    /// How much of the source ends with this block, from 0 to 1.
    pub share: f64,
    pub split: Box<dyn FnOnce() -> Result<Chunk> + Send + 'a>,
}

pub struct Chunk {
    pub names: Arc<[String]>,
    pub columns: Vec<Values>,
    pub lines: Lines,
    pub oddities: Oddities,
}

pub enum Values {
    Cells(Cells),
    Array(ArrayRef),
}

/// Where each row of a chunk stands in the source, from 1.
pub enum Lines {
    Listed(Vec<u64>),
    Consecutive { first: u64, count: usize },
}

/// What a source's positions are called.
#[derive(Clone, Copy)]
pub enum Unit {
    Line,
    Row,
}

/// Rows that are not plain data.
#[derive(Default)]
pub struct Oddities {
    pub empty: Tally,
    pub short: Tally,
    /// The last row's line and first filled cell.
    pub last_row: Option<Example>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: u64,
    pub first_line: u64,
}

#[derive(Clone, Debug)]
pub struct Example {
    pub line: u64,
    pub text: String,
}

/// One column of a chunk, as pieces of UTF-8 text.
#[derive(Clone)]
pub struct Cells {
    pub text: Buffer,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Default)]
pub struct Cell {
    start: u32,
    length: u16,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Null,
    /// Text that may be anything.
    Untyped,
    /// What the source calls a string.
    String,
    /// What the source calls a number, in plain notation.
    Number,
    /// A JSON array.
    List,
}

impl Cell {
    /// `None` if the cell is too long.
    #[inline]
    pub fn new(start: usize, end: usize, kind: Kind) -> Option<Self> {
        Some(Self {
            start: u32::try_from(start).ok()?,
            length: u16::try_from(end - start).ok()?,
            kind,
        })
    }

    /// A cell for `value`, which is added to `text`.
    pub fn append(text: &mut Vec<u8>, value: &[u8], kind: Kind) -> Option<Self> {
        text.extend_from_slice(value);
        Self::new(text.len() - value.len(), text.len(), kind)
    }

    #[inline]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.start as usize + usize::from(self.length)]
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.kind == Kind::Null
    }
}

impl Cells {
    pub fn get(&self, row: usize) -> &[u8] {
        self.cells[row].of(&self.text)
    }
}

impl Lines {
    pub fn len(&self) -> usize {
        match self {
            Self::Listed(lines) => lines.len(),
            Self::Consecutive { count, .. } => *count,
        }
    }

    pub fn get(&self, row: usize) -> u64 {
        match self {
            Self::Listed(lines) => lines[row],
            Self::Consecutive { first, .. } => first + row as u64,
        }
    }
}

impl Unit {
    /// A fault that starts with its place.
    pub fn fault(self, code: Code, line: u64, fault: impl fmt::Display) -> Diagnostic {
        Diagnostic::new(code, format!("{self} {line}: {fault}")).with("line", line)
    }

    /// A fault that starts with its place and goes on from the cell's text.
    pub fn cell_fault(
        self,
        code: Code,
        column: &str,
        cell: &Example,
        fault: impl fmt::Display,
    ) -> Diagnostic {
        let Example { line, text } = cell;
        let message = format!("{self} {line}, column {column:?}: {text:?} {fault}");
        Diagnostic::new(code, message)
            .with("line", line)
            .with("column", column)
            .with("value", text)
    }

    pub fn long_cell(self, line: u64, column: impl fmt::Debug) -> Diagnostic {
        let message = format!(
            "{self} {line}, column {column:?}: the cell is over {MAX_CELL_BYTES} bytes; shorten it, or remove the column"
        );
        exceeded("cell_bytes", MAX_CELL_BYTES, message).with("line", line)
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Line => "line",
            Self::Row => "row",
        })
    }
}

impl Oddities {
    pub fn merge(&mut self, later: Self) {
        self.empty.add(later.empty.count, later.empty.first_line);
        self.short.add(later.short.count, later.short.first_line);
        self.last_row = later.last_row.or(self.last_row.take());
    }
}

impl Tally {
    pub fn add(&mut self, count: u64, line: u64) {
        if self.count == 0 {
            self.first_line = line;
        }
        self.count += count;
    }
}

impl Example {
    /// Cuts the text to a length that a message can show.
    pub fn new(line: u64, text: &[u8]) -> Self {
        const SHOWN: usize = 80;
        let whole = String::from_utf8_lossy(text);
        let mut text: String = whole.chars().take(SHOWN).collect();
        if text.len() < whole.len() {
            text.push('…');
        }
        Self { line, text }
    }
}
