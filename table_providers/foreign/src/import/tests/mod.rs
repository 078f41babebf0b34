//! Imports small files, and reads the cohorts back as text.

mod declared;
mod delimited;
mod large;
mod sources;
mod values;

use std::io::Write;
use std::sync::Arc;

use arrow::util::display::{ArrayFormatter, FormatOptions};
use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::Cohort;
use serde_json::{Value, json};

use super::*;

struct Outcome {
    cohort: Cohort,
    imported: Imported,
    bytes: Vec<u8>,
}

fn source(format: Format, bytes: &[u8]) -> Source {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    Source {
        name: "source".into(),
        file,
        format,
    }
}

/// Every import is also predicted, and the two must agree.
fn read(format: Format, bytes: impl AsRef<[u8]>, options: Value) -> Result<Outcome> {
    let source = source(format, bytes.as_ref());
    let options = serde_json::from_value(options).unwrap();
    let out = tempfile::NamedTempFile::new().unwrap();
    let imported = import(
        &source,
        &options,
        &std::env::temp_dir(),
        out.as_file(),
        &|_, _| Ok(()),
    );
    let summary = |imported: Imported| (imported.rows, imported.schema, imported.notes);
    assert_eq!(
        predict(&source, &options, &|_, _| Ok(())).map(summary),
        imported.clone().map(summary)
    );
    let (imported, bytes) = (imported?, std::fs::read(out.path()).unwrap());
    let cohort = Cohort::open(Arc::new(bytes.clone()), None).unwrap();
    assert_eq!(cohort.record_count(), imported.rows);
    Ok(Outcome {
        cohort,
        imported,
        bytes,
    })
}

fn csv(text: &str) -> Outcome {
    csv_with(text, json!({}))
}

fn csv_with(text: &str, options: Value) -> Outcome {
    read(Format::Csv, text, options).unwrap()
}

#[track_caller]
fn assert_refused(outcome: Result<Outcome>, code: &str, parts: &[&str]) {
    let fault: Diagnostic = outcome.map(|outcome| outcome.table()).unwrap_err();
    assert_eq!(fault.code.name(), code, "{fault}");
    for part in parts {
        assert!(fault.message.contains(part), "{part:?} is not in: {fault}");
    }
}

impl Outcome {
    fn values(&self, position: usize) -> Vec<String> {
        let array = self
            .cohort
            .read(&[position], 0..self.imported.rows)
            .unwrap()
            .remove(0);
        let options = FormatOptions::new().with_null("_");
        let formatter = ArrayFormatter::try_new(&array, &options).unwrap();
        (0..array.len())
            .map(|row| formatter.value(row).to_string())
            .collect()
    }

    /// Each field as `name type: value; value`, with `_` for null.
    fn table(&self) -> Vec<String> {
        let fields = self.cohort.schema().fields.iter().enumerate();
        let describe = |(position, field): (usize, &pulse_format::Field)| {
            format!(
                "{} {}: {}",
                field.name,
                field.field_type,
                self.values(position).join("; ")
            )
        };
        fields.map(describe).collect()
    }

    /// The codes of the notes, without their common start.
    fn notes(&self) -> Vec<&str> {
        let codes = self.imported.notes.iter().map(|note| note.code.name());
        codes
            .map(|code| code.trim_start_matches("PULSE_IMPORT_"))
            .collect()
    }
}
