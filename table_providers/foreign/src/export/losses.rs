//! The values that a format cannot carry, counted so that none is changed in silence.

use std::collections::BTreeMap;

use pulse_diagnostics::{Diagnostic, codes};
use pulse_format::Schema;
use unicode_normalization::is_nfc;

use super::cell::Cell;
use crate::import::cells::{boolean, is_marker, is_moment, is_number};
use crate::{DAY, EXACT, Format};

/// The days of the years 0 to 9999, which is all that ISO 8601 spells without agreement.
const FOUR_DIGIT_YEARS: std::ops::Range<i64> = -719_528..2_932_897;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loss {
    EmptyLabel,
    PaddedLabel,
    Untextual,
    Barred,
    Uncomposed,
    SetMember,
    NotFinite,
    EmptyVector,
    FarDate,
    Inexact,
    NullText,
    /// Of a whole record, counted under its first field.
    EmptyRecord,
}

pub(super) struct Losses {
    format: Format,
    /// Records, by the position of the field.
    counts: BTreeMap<(usize, Loss), u64>,
    /// For each field, whether one of its labels makes an import take the column for text.
    is_text: Vec<bool>,
}

/// A quick test for a bar, or for a character from U+0300 on, where those that compose begin.
#[inline(always)]
fn may_change(label: &str) -> bool {
    label
        .bytes()
        .fold(false, |found, byte| found | (byte == b'|') | (byte >= 0xCC))
}

impl Loss {
    #[inline(always)]
    fn of(cell: Cell, format: Format) -> Option<Self> {
        use Format::*;
        let is_json = matches!(format, Ndjson | JsonArray);
        let is_sheet = matches!(format, Csv | Tsv | Excel);
        let is_padded = |label: &str| match format {
            Spss => label.ends_with([' ', '\0']),
            Excel => label.trim() != label,
            _ => false,
        };
        let is_far = |days: i64| format != Spss && !FOUR_DIGIT_YEARS.contains(&days);
        let is_lost = |number: f64| match format {
            Ndjson | JsonArray => !number.is_finite(),
            Spss => number.is_nan() || number == crate::spss::SYSTEM_MISSING,
            _ => number.is_nan(),
        };
        match cell {
            Cell::Label(label) if is_sheet && label.trim_ascii().is_empty() => {
                Some(Self::EmptyLabel)
            }
            Cell::Label(label) if is_padded(label) => Some(Self::PaddedLabel),
            Cell::Label(label) if format != Spss && may_change(label) => match is_nfc(label) {
                true => label.contains('|').then_some(Self::Barred),
                false => Some(Self::Uncomposed),
            },
            Cell::Set(members) if format == Spss => {
                members.labels().any(is_padded).then_some(Self::PaddedLabel)
            }
            Cell::F32(number) if is_lost(number.into()) => Some(Self::NotFinite),
            Cell::F64(number) if is_lost(number) => Some(Self::NotFinite),
            Cell::Date(days) if is_far(days.into()) => Some(Self::FarDate),
            Cell::Instant(seconds) if is_far(seconds.div_euclid(DAY)) => Some(Self::FarDate),
            Cell::Whole(number) if format == Spss && number > EXACT => Some(Self::Inexact),
            Cell::Set(members)
                if members
                    .labels()
                    .any(|label| may_change(label) && !is_nfc(label)) =>
            {
                Some(Self::Uncomposed)
            }
            Cell::Set(members) if is_sheet => {
                let is_unclear =
                    |label: &str| label.is_empty() || label.contains('|') || label.trim() != label;
                members.labels().any(is_unclear).then_some(Self::SetMember)
            }
            Cell::Vector(elements) => {
                let numbers = || elements.iter().filter_map(Cell::float);
                if numbers().any(|number| !number.is_nan() && is_lost(number)) {
                    return Some(Self::NotFinite);
                }
                (!is_json && numbers().all(f64::is_nan)).then_some(Self::EmptyVector)
            }
            _ => None,
        }
    }

    /// The name in a warning's details, and what happens to the values.
    fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::EmptyLabel => ("empty_label", "a blank label, which reads back as null"),
            Self::PaddedLabel => (
                "padded_label",
                "a label that reads back without its outer spaces",
            ),
            Self::Untextual => (
                "retyped",
                "a label that reads back as a number, date, boolean or null unless the import declares its type",
            ),
            Self::Barred => (
                "retyped",
                "a label with a bar, which may read back as a set unless the import declares its type",
            ),
            Self::Uncomposed => (
                "uncomposed",
                "a label that reads back in Unicode's composed form (NFC)",
            ),
            Self::EmptyRecord => (
                "empty_record",
                "nothing, nor does any other field, and an import skips an empty row",
            ),
            Self::SetMember => (
                "set_member",
                "a member that is empty, has a bar in it or has spaces around it, which reads back as other members",
            ),
            Self::NotFinite => ("not_finite", "a NaN or an extreme that reads back as null"),
            Self::EmptyVector => (
                "empty_vector",
                "a vector with every element missing, which reads back as null",
            ),
            Self::FarDate => (
                "far_date",
                "a year outside 0 to 9999, which reads back as text",
            ),
            Self::Inexact => (
                "inexact",
                "more digits than a float keeps, and were rounded",
            ),
            Self::NullText => ("null_text", "a null, which reads back as an empty label"),
        }
    }
}

impl Losses {
    pub fn new(format: Format, fields: usize) -> Self {
        Self {
            format,
            counts: BTreeMap::new(),
            is_text: vec![format == Format::Spss; fields],
        }
    }

    /// A tally for another thread, to be merged later.
    pub fn fork(&self) -> Self {
        Self {
            format: self.format,
            counts: BTreeMap::new(),
            is_text: self.is_text.clone(),
        }
    }

    #[inline(always)]
    pub fn check(&mut self, field: usize, cell: Cell) {
        if let Some(loss) = Loss::of(cell, self.format) {
            self.add(field, loss, 1);
        } else if let Cell::Label(label) = cell
            && !self.is_text[field]
        {
            self.check_text(field, label.as_bytes());
        }
    }

    /// A whole number is no loss, since it is spelled as it was; a leading zero makes it text.
    fn check_text(&mut self, field: usize, label: &[u8]) {
        // JSON marks numbers, booleans and nulls, but its dates are strings too.
        if matches!(self.format, Format::Ndjson | Format::JsonArray) && !is_moment(label, false) {
            self.is_text[field] = !label.trim_ascii().is_empty() && !is_marker(label);
        } else if label.iter().all(u8::is_ascii_digit) {
            self.is_text[field] = matches!(label, [b'0', _, ..]);
        } else if is_marker(label)
            || is_number(label)
            || is_moment(label, false)
            || boolean(label, false).is_some()
        {
            self.add(field, Loss::Untextual, 1);
        } else {
            self.is_text[field] = true;
        }
    }

    #[cold]
    pub fn add(&mut self, field: usize, loss: Loss, records: u64) {
        if records > 0 {
            *self.counts.entry((field, loss)).or_default() += records;
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (is_text, other) in self.is_text.iter_mut().zip(other.is_text) {
            *is_text |= other;
        }
        for ((field, loss), records) in other.counts {
            self.add(field, loss, records);
        }
    }

    pub fn into_warnings(mut self, schema: &Schema) -> Vec<Diagnostic> {
        self.counts
            .retain(|&(field, loss), _| loss != Loss::Untextual || !self.is_text[field]);
        let warning = |((field, loss), records): ((usize, Loss), u64)| {
            let (field, (reason, outcome)) = (&schema.fields[field].name, loss.describe());
            let code = match loss {
                Loss::Inexact => codes::PULSE_SPSS_INTEGER_INEXACT,
                _ => codes::PULSE_EXPORT_VALUE_CHANGED,
            };
            let message = format!(
                "{records} records of {field:?} hold {outcome}; Parquet and Arrow keep what {} cannot",
                self.format
            );
            Diagnostic::new(code, message)
                .with("field", field)
                .with("reason", reason)
                .with("records", records)
        };
        self.counts.into_iter().map(warning).collect()
    }
}
