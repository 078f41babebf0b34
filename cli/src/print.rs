//! An answer as JSON for programs, or as text for people.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use comfy_table::{CellAlignment, Table, TableComponent, presets};
use pulse_engine::{Diagnostic, Envelope};
use serde_json::Value;

/// Writes an envelope's `data`, given its columns.
type Describe = fn(&Value, &[String]) -> String;

pub struct Answer {
    envelope: Envelope,
    describe: Describe,
}

impl Answer {
    pub fn new(envelope: Envelope, describe: Describe) -> Self {
        Self { envelope, describe }
    }

    pub fn failure(fault: Diagnostic) -> Self {
        Self::new(fault.into(), |_, _| String::new())
    }

    pub fn print(&self, is_json: bool) -> ExitCode {
        match self.write(is_json) {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                eprintln!("error: {}", Diagnostic::io("write", "the answer", error));
                ExitCode::FAILURE
            }
            _ if self.envelope.errors.is_empty() => ExitCode::SUCCESS,
            _ => ExitCode::FAILURE,
        }
    }

    fn write(&self, is_json: bool) -> io::Result<()> {
        let Envelope {
            data,
            columns,
            errors,
            warnings,
            ..
        } = &self.envelope;
        let mut out = BufWriter::new(io::stdout().lock());
        if is_json {
            serde_json::to_writer(&mut out, &self.envelope)?;
            writeln!(out)?;
            return out.flush();
        }
        let written = data.iter().try_for_each(|data| {
            writeln!(
                out,
                "{}",
                (self.describe)(&serde_json::from_str(data.get())?, columns)
            )
        });
        let written = written.and_then(|()| out.flush());
        for (kind, entries) in [("warning", warnings), ("error", errors)] {
            entries
                .iter()
                .for_each(|entry| eprintln!("{kind}: {}", printable(&entry.to_string())));
        }
        written
    }
}

/// Data must not be able to move the cursor or recolour the terminal.
pub fn printable(text: &str) -> String {
    let spell = |character: char| {
        if character.is_control() {
            character.escape_debug().to_string()
        } else {
            character.to_string()
        }
    };
    if text.contains(char::is_control) {
        text.chars().map(spell).collect()
    } else {
        text.to_owned()
    }
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

pub fn table(columns: &[String], rows: &Value) -> String {
    let Some(rows) = rows.as_array().filter(|rows| !rows.is_empty()) else {
        return "No rows.".to_owned();
    };
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_style(TableComponent::HeaderLines, '─')
        .set_style(TableComponent::MiddleHeaderIntersections, '─');
    table.set_header(columns.iter().map(|name| printable(name)));
    table.add_rows(
        rows.iter()
            .map(|row| columns.iter().map(|name| cell(&row[name]))),
    );
    for (column, name) in table.column_iter_mut().zip(columns) {
        if rows.iter().any(|row| row[name].is_number()) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
