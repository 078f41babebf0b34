//! Finds the column names among the first rows of a sheet or a delimited file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pulse_diagnostics::{Diagnostic, Result, codes};
use unicode_normalization::UnicodeNormalization;

use super::unused_name;
use crate::import::ImportOptions;
use crate::import::cells::{is_marker, is_moment, is_number};
use crate::import::import_limits::check_columns;
use crate::import::options::{invalid_option, option};
use crate::import::table::Unit;

/// The rows that are looked at, not counting empty ones.
pub const SAMPLED_ROWS: usize = 100;

/// A row with at least one filled cell.
pub struct SampleRow {
    pub line: u64,
    pub cells: Vec<String>,
}

pub struct Header {
    pub names: Arc<[String]>,
    pub unnamed: HashSet<String>,
    /// The rows up to this line are not data.
    pub line: u64,
    pub notes: Vec<Diagnostic>,
}

impl SampleRow {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

fn is_value(cell: &str) -> bool {
    is_number(cell.as_bytes()) || is_moment(cell.as_bytes(), false)
}

/// Whether some column holds numbers or dates in most of `rows`, and passes `test` in `top`.
fn has_values_under(top: &SampleRow, rows: &[SampleRow], test: impl Fn(&str) -> bool) -> bool {
    top.cells.iter().enumerate().any(|(column, cell)| {
        let values = rows
            .iter()
            .filter(|row| row.cells.get(column).is_some_and(|cell| is_value(cell)));
        !cell.is_empty() && test(cell) && values.count() * 2 > rows.len()
    })
}

/// The position of the header. It is the first row, unless a later one is plainly a header and
/// those above it are plainly not the table.
pub fn find_header(rows: &[SampleRow]) -> usize {
    let most = rows.iter().map(SampleRow::filled).max().unwrap_or(0);
    let fullest = rows
        .iter()
        .position(|row| row.filled() == most)
        .unwrap_or(0);
    let first_full = rows
        .iter()
        .position(|row| row.filled() * 2 > most)
        .unwrap_or(0);
    let names_values = |position: usize| {
        let row = &rows[position];
        !row.cells
            .iter()
            .any(|cell| is_value(cell) || is_marker(cell.as_bytes()))
            && has_values_under(row, &rows[position + 1..], |_| true)
    };
    let follows_titles = |position: usize| {
        let (titles, row) = (&rows[..position], &rows[position]);
        let is_set_apart = titles.last().is_some_and(|title| title.line + 1 < row.line);
        // A spreadsheet pads its titles. Without that, they may be the cells of a lone column.
        let is_title = |title: &SampleRow| {
            title.filled() == 1
                && !title.cells[0].is_empty()
                && title.cells.len() == row.cells.len()
        };
        is_set_apart || most > 2 && titles.iter().all(is_title)
    };
    let starts_wider_table = |position: usize| {
        let above = rows[..position].iter().map(SampleRow::filled).max();
        let wider = rows[position..]
            .iter()
            .filter(|row| Some(row.filled()) > above);
        wider.count() * 2 > rows.len() - position + 1
    };
    if fullest > 0
        && names_values(fullest)
        && (!names_values(0) || starts_wider_table(fullest) || follows_titles(fullest))
    {
        fullest
    } else if first_full > 0 && (names_values(first_full) || follows_titles(first_full)) {
        first_full
    } else {
        0
    }
}

impl Header {
    /// `rows` start at `header_row`, if that is set. `number` gives the place from 1 that the
    /// source has for a column.
    pub fn new(
        rows: &[SampleRow],
        options: &ImportOptions,
        unit: Unit,
        number: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let position = if options.header_row.is_some() {
            0
        } else {
            find_header(rows)
        };
        let mut notes = Vec::new();
        let (line, cells) = match (options.header_row, rows.get(position)) {
            (Some(0), first) => (
                0,
                vec![String::new(); first.map_or(0, |row| row.cells.len())],
            ),
            (Some(line), row) if row.is_none_or(|row| row.line != line) => {
                let fault = format!("names {unit} {line}, where no row of names starts");
                return Err(invalid_option("header_row", fault));
            }
            (_, Some(row)) => (row.line, row.cells.clone()),
            (_, None) => (0, Vec::new()),
        };
        check_columns(cells.len())?;
        for (key, row) in [
            ("first_row", options.first_row),
            ("last_row", options.last_row),
        ] {
            if row.is_some_and(|row| row <= line) {
                return Err(invalid_option(
                    key,
                    format!("must be below the header, which is {unit} {line}"),
                ));
            }
        }
        if position > 0 {
            let message = format!(
                "the header is {unit} {line}; skipped above it: {position} title rows, from {:?}; {} names another",
                rows[0]
                    .cells
                    .iter()
                    .find(|cell| !cell.is_empty())
                    .map_or("", String::as_str),
                option("header_row")
            );
            let note = Diagnostic::new(codes::PULSE_IMPORT_ROWS_SKIPPED, message);
            notes.push(note.with("rows", position).with("header_row", line));
        }
        if let [header, below @ ..] = &rows[position..]
            && options.header_row.is_none()
            && has_values_under(header, below, is_value)
            && !has_values_under(header, below, |cell| !is_value(cell))
        {
            let fault = format!(
                "the column names look like data; if the table has no header, set {} to 0",
                option("header_row")
            );
            notes.push(unit.fault(codes::PULSE_IMPORT_ROW_SUSPECT, line, fault));
        }
        let mut cells: Vec<String> = cells.iter().map(|cell| cell.nfc().collect()).collect();
        let mut unnamed = HashSet::new();
        let mut taken: HashSet<String> = cells.iter().cloned().collect();
        for (position, cell) in cells
            .iter_mut()
            .enumerate()
            .filter(|(_, cell)| cell.is_empty())
        {
            *cell = unused_name(&format!("column_{}", number(position)), 1, &mut taken);
            unnamed.insert(cell.clone());
        }
        Ok(Self {
            names: distinct_names(cells, &mut notes),
            unnamed,
            line,
            notes,
        })
    }
}

/// Gives each repeat of a name a suffix that no column has.
pub fn distinct_names(mut names: Vec<String>, notes: &mut Vec<Diagnostic>) -> Arc<[String]> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut occurrences: HashMap<String, usize> = HashMap::new();
    for name in &mut names {
        let occurrence = occurrences.entry(name.clone()).or_default();
        *occurrence += 1;
        if *occurrence == 1 {
            continue;
        }
        let renamed = unused_name(name, *occurrence, &mut taken);
        let message = format!("a repeat of the column name {name:?} is named {renamed:?}");
        notes.push(
            Diagnostic::new(codes::PULSE_IMPORT_COLUMN_RENAMED, message).with("column", &renamed),
        );
        *name = renamed;
    }
    names.into()
}
