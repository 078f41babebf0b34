//! Tells the user what an import interpreted, and what looks wrong.

use std::collections::HashMap;

use indexmap::IndexMap;
use pulse_diagnostics::{Diagnostic, codes};
use unicode_normalization::UnicodeNormalization;

use super::column::Column;
use super::reading::Reading;
use super::text_field::Texts;
use crate::import::cells::{boolean, is_moment, is_number};
use crate::import::options::option;
use crate::import::plan::Plan;
use crate::import::table::{Oddities, Table, Tally, Unit};
use crate::import::zones::Placed;

/// Beyond this many labels a column holds names or ids, among which near twins are expected.
const MOST_COMPARED: usize = 1000;
/// The labels that are enough to show whether a column is mostly values.
const SAMPLED: usize = 10_000;
const TOTALS: [&str; 8] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
];

type Test<'a> = &'a dyn Fn(&str) -> bool;

pub fn on_rows(oddities: &Oddities, unit: Unit) -> Vec<Diagnostic> {
    let tally = |code, Tally { count, first_line }, what: &str| {
        let message = format!("{what}: {count}, the first at {unit} {first_line}");
        (count > 0).then(|| {
            Diagnostic::new(code, message)
                .with("rows", count)
                .with("line", first_line)
        })
    };
    let total = oddities
        .last_row
        .as_ref()
        .filter(|row| TOTALS.contains(&row.text.trim_end_matches(':').to_lowercase().as_str()));
    let total = total.map(|row| {
        let fault = format!(
            "the last row starts with {:?} and was imported as data; if it holds totals, set {} to {}",
            row.text, option("last_row"), row.line - 1
        );
        unit.fault(codes::PULSE_IMPORT_ROW_SUSPECT, row.line, fault)
    });
    let short = "rows with fewer cells than the header, filled with nulls";
    let notes = [
        tally(
            codes::PULSE_IMPORT_ROWS_SKIPPED,
            oddities.empty,
            "empty rows skipped",
        ),
        tally(codes::PULSE_IMPORT_ROWS_PADDED, oddities.short, short),
        total,
    ];
    notes.into_iter().flatten().collect()
}

pub fn on_columns<'a>(
    columns: impl Iterator<Item = &'a Column>,
    table: &Table,
    plan: &Plan,
) -> Vec<Diagnostic> {
    let (mut notes, mut placed) = (Vec::new(), Placed::default());
    for column in columns {
        let Column {
            name,
            evidence,
            declared,
            ..
        } = column;
        notes.extend(serial_dates(column));
        if table.unnamed.contains(name) && plan.options.header_row != Some(0) {
            let message = format!("a column with a blank header is named {name:?}");
            notes.push(
                Diagnostic::new(codes::PULSE_IMPORT_COLUMN_RENAMED, message).with("column", name),
            );
        }
        let code = codes::PULSE_IMPORT_NUMBER_NOTATION;
        if let Some((cell, value)) = &evidence.notation {
            let reading = format!("was read as the number {value}, and others like it");
            notes.push(plan.unit.cell_fault(code, name, cell, reading));
        }
        if let Some(cell) = evidence.rounded.as_ref().filter(|_| declared.is_none()) {
            let fix = format!(
                "has more digits than a float keeps; for all of them, set {} to decimal128(PRECISION,SCALE)",
                option("column_type_overrides")
            );
            notes.push(plan.unit.cell_fault(code, name, cell, fix));
        }
        placed.merge(evidence.placed.clone());
    }
    notes.extend(plan.zones.note(&placed));
    notes
}

pub fn on_fractions(column: &str, companion: &str) -> Diagnostic {
    let message = format!("column {column:?} has fractions of a second, kept in {companion:?}");
    Diagnostic::new(codes::PULSE_IMPORT_FRACTIONS_KEPT, message)
        .with("column", column)
        .with("field", companion)
}

pub fn on_marker(texts: &Texts, id: usize, unit: Unit) -> Diagnostic {
    let reading = format!(
        "was read as null in {} cells, as it is in columns that are not text; {} replaces the list",
        texts.count(id),
        option("null_values")
    );
    (unit.cell_fault(
        codes::PULSE_IMPORT_NULL_MARKER,
        texts.column,
        &texts.example(id),
        reading,
    ))
    .with("cells", texts.count(id))
}

pub fn on_lists(texts: &Texts, id: usize, unit: Unit) -> Diagnostic {
    let reason =
        "does not fit a set of up to 256 plain, distinct choices, so the column is JSON text";
    unit.cell_fault(
        codes::PULSE_IMPORT_KEPT_AS_TEXT,
        texts.column,
        &texts.example(id),
        reason,
    )
}

pub fn on_text(texts: &Texts, table: &Table) -> Option<Diagnostic> {
    let kept = why_text(texts, table).map(|(id, reason)| {
        let code = codes::PULSE_IMPORT_KEPT_AS_TEXT;
        table
            .unit
            .cell_fault(code, texts.column, &texts.example(id), reason)
    });
    if kept.is_some() || texts.len() > MOST_COMPARED {
        return kept;
    }
    similar_labels(texts, table.unit).or_else(|| hidden_character(texts, table.unit))
}

/// The label that keeps a column of what look like values as text, and the reason.
fn why_text(texts: &Texts, table: &Table) -> Option<(usize, String)> {
    let force = option("column_type_overrides");
    let sample = texts.iter().take(SAMPLED);
    let (first, _) = sample.clone().next()?;
    let cells: u64 = sample.clone().map(|(id, _)| texts.count(id)).sum();
    let is_mostly = |fits: Test| {
        let fitting = sample.clone().filter(|(_, text)| fits(text));
        fitting.map(|(id, _)| texts.count(id)).sum::<u64>() * 2 > cells
    };
    let kinds: [(&str, Test); 3] = [
        ("a number", &|text| is_number(text.as_bytes())),
        ("a date", &|text| is_moment(text.as_bytes(), false)),
        ("a boolean", &|text| {
            boolean(text.as_bytes(), false).is_some()
        }),
    ];
    if let Some((kind, fits)) = kinds.into_iter().find(|(_, fits)| is_mostly(fits)) {
        let Some((id, text)) = texts.iter().find(|(_, text)| !fits(text)) else {
            let cause = match table.is_typed {
                true => "holds strings, or mixes ways of writing",
                false => "mixes ways of writing",
            };
            return Some((
                first,
                format!(
                    "looks like {kind}, but the column {cause}, so it is text; {force} forces a type"
                ),
            ));
        };
        // Codes with leading zeros, and answers beside yes and no, are rightly text.
        if text.bytes().all(|byte| byte.is_ascii_digit()) && text.starts_with('0')
            || kind == "a boolean"
        {
            return None;
        }
        let mut fix = format!("correct it, or list it in {}", option("null_values"));
        if id == first && !table.is_typed {
            fix += &format!("; {} leaves out a row of units", option("first_row"));
        }
        return Some((
            id,
            format!("is not {kind} like most of the column, so the column is text; {fix}"),
        ));
    }
    if sample
        .clone()
        .all(|(_, text)| !text.contains('.') && is_moment(text.as_bytes(), true))
    {
        let fix = format!(
            "set {} to read such years as 1969 to 2068",
            option("date_order")
        );
        return Some((
            first,
            format!("has a year of two digits, so the column is text; {fix}"),
        ));
    }
    let unit = unit_of(sample.clone().next()?.1)?;
    is_mostly(&|text| unit_of(text) == Some(unit)).then(|| {
        (
            first,
            format!("has the unit {unit:?}, so the column is text; remove it to get numbers"),
        )
    })
}

/// The currency sign before a number, or the sign or word after it.
fn unit_of(text: &str) -> Option<&str> {
    const SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '%'];
    let text = text.trim_start_matches('-');
    let (number, unit) = match (text.strip_prefix(SIGNS), text.strip_suffix(SIGNS)) {
        (Some(number), _) => (number, &text[..text.len() - number.len()]),
        (_, Some(number)) => (number, &text[number.len()..]),
        _ => text.rsplit_once(char::is_whitespace)?,
    };
    is_number(number.as_bytes()).then_some(unit)
}

fn similar_labels(texts: &Texts, unit: Unit) -> Option<Diagnostic> {
    let mut seen = HashMap::new();
    texts.iter().find_map(|(id, text)| {
        let folded = text.nfkc().collect::<String>().to_lowercase();
        let words: Vec<&str> = folded
            .trim_end()
            .trim_end_matches('.')
            .split_whitespace()
            .collect();
        let twin = seen
            .insert(words.join(" "), text)
            .filter(|twin| !twin.nfc().eq(text.nfc()))?;
        let fault =
            format!("and {twin:?} differ only in case, spacing or form, and are separate labels");
        Some(unit.cell_fault(
            codes::PULSE_IMPORT_SIMILAR_LABELS,
            texts.column,
            &texts.example(id),
            fault,
        ))
    })
}

fn hidden_character(texts: &Texts, unit: Unit) -> Option<Diagnostic> {
    let is_hidden = |character: char| {
        matches!(character, '\u{a0}' | '\u{200b}' | '\u{feff}')
            || character.is_control() && !character.is_whitespace()
    };
    let (id, _) = texts.iter().find(|(_, text)| text.contains(is_hidden))?;
    let fault =
        "has a no-break space or another hidden character, so the label as typed will not match it";
    Some(unit.cell_fault(
        codes::PULSE_IMPORT_HIDDEN_CHARACTER,
        texts.column,
        &texts.example(id),
        fault,
    ))
}

/// Numbers in the range of a spreadsheet's recent dates, under a name that speaks of time.
fn serial_dates(column: &Column) -> Option<Diagnostic> {
    const WORDS: [&str; 8] = [
        "date",
        "datetime",
        "timestamp",
        "time",
        "day",
        "at",
        "on",
        "dob",
    ];
    let name = &column.name;
    let is_time = |word: &str| WORDS.contains(&word) || word.starts_with("date");
    let is_serial = matches!(
        column.reading(),
        Some(Reading::Digits | Reading::Number(..))
    ) && column.declared.is_none()
        && !column.evidence.is_beyond_serials
        && name
            .to_lowercase()
            .split(|character: char| !character.is_alphabetic())
            .any(is_time);
    is_serial.then(|| {
        let message = format!(
            "column {name:?} looks like a spreadsheet's serial dates, and was read as numbers; format the cells as dates and save again"
        );
        Diagnostic::new(codes::PULSE_IMPORT_SERIAL_DATES, message).with("column", name)
    })
}

/// Keeps the first few notes of each code, so that a wide table's do not bury the answer.
pub fn abridged(mut notes: Vec<Diagnostic>) -> Vec<Diagnostic> {
    const MOST_ALIKE: usize = 20;
    let mut counts = IndexMap::new();
    notes.retain(|note| {
        let (_, count) = counts.entry(note.code.name()).or_insert((note.code, 0));
        *count += 1;
        *count <= MOST_ALIKE
    });
    for (code, count) in counts
        .into_values()
        .filter(|&(_, count)| count > MOST_ALIKE)
    {
        let more = count - MOST_ALIKE;
        notes.push(
            Diagnostic::new(
                code,
                format!("{more} more columns have a note of this kind"),
            )
            .with("more", more),
        );
    }
    notes
}
