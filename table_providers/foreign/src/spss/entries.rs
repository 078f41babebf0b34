//! The dictionary entries that stand for a variable's codes.

use std::collections::{HashMap, HashSet};

use arrow::array::StringBuilder;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::Dictionary;

use super::charset::Charset;
use super::columns::NULL;
use super::metadata::{Category, Reason, Stored, Variable};
use super::survey::{Codes, Texts};

/// Keeps one label for each code, the first, and flags those of missing codes.
pub(super) fn tidy_labels(variable: &mut Variable) {
    let mut labels = std::mem::take(&mut variable.categories);
    let mut seen = HashSet::new();
    labels.retain(|label| {
        let is_nan = label.stored.code.is_some_and(|code| code.0.is_nan());
        !is_nan && seen.insert(label.stored.spelling())
    });
    for label in &mut labels {
        label.missing = variable.is_missing(&label.stored);
        label.value = label.stored.spelling();
    }
    variable.categories = labels;
}

/// A distinct entry for each code: its label, or `Label (code)` where that would be ambiguous,
/// or else the code itself. `is_taken` tells of entries that are not among these.
fn distinct_entries(
    codes: &[(String, Option<&str>)],
    is_taken: impl Fn(&str) -> bool,
) -> Vec<String> {
    let plain = codes.iter().map(|(code, label)| {
        let label = label.filter(|label| !label.is_empty());
        (code, label, label.unwrap_or(code))
    });
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for (_, _, entry) in plain.clone() {
        *uses.entry(entry).or_default() += 1;
    }
    let mut made = HashSet::new();
    let entries = plain.map(|(code, label, entry)| {
        if !is_taken(entry) && (uses[entry] == 1 || label.is_none()) {
            return entry.to_string();
        }
        let mut entry = format!("{entry} ({code})");
        while is_taken(&entry) || uses.contains_key(entry.as_str()) || !made.insert(entry.clone()) {
            entry += &format!(" ({code})");
        }
        entry
    });
    entries.collect()
}

/// Gives each valid category its entry, and an id in their present order.
fn number_entries(variable: &mut Variable, is_taken: impl Fn(&str) -> bool) -> Vec<String> {
    let valid = variable.categories.iter().filter(|code| !code.missing);
    let codes: Vec<_> = valid
        .map(|code| (code.stored.spelling(), code.label.as_deref()))
        .collect();
    let entries = distinct_entries(&codes, is_taken);
    let valid = variable.categories.iter_mut().filter(|code| !code.missing);
    for (id, (category, entry)) in (0..).zip(valid.zip(&entries)) {
        (category.id, category.value) = (Some(id), entry.clone());
    }
    entries
}

/// The dictionary of a numeric category, in code order, and the id of each slot.
pub(super) fn of_codes(variable: &mut Variable, codes: &Codes) -> (Dictionary, Vec<u32>) {
    let code = |category: &Category| category.stored.code.unwrap_or_default().0;
    let categories = &mut variable.categories;
    let labelled = categories.iter().filter(|label| !label.missing).count();
    categories.extend(codes.iter().skip(labelled).map(|code| Category {
        stored: Stored::number(code),
        ..Category::default()
    }));
    categories.sort_by(|left, right| code(left).total_cmp(&code(right)));
    let entries = number_entries(variable, |_| false);
    let mut ids = vec![NULL; entries.len()];
    for category in &variable.categories {
        if let (Some(id), Some(slot)) = (category.id, codes.slot(code(category))) {
            ids[slot] = id;
        }
    }
    (entries.into_iter().collect(), ids)
}

pub(super) struct TextEntries {
    pub dictionary: Dictionary,
    pub ids: Vec<u32>,
    /// The slots of the missing codes that occur, each with its place among those declared.
    pub missing_slots: Vec<(usize, usize)>,
}

/// The dictionary of a string: labelled values in the file's order, then the rest as first seen.
pub(super) fn of_texts(
    variable: &mut Variable,
    texts: &Texts,
    charset: &Charset,
) -> Result<TextEntries> {
    let valid = variable.categories.iter().filter(|label| !label.missing);
    let labelled: HashMap<String, u32> = valid.map(|label| label.value.clone()).zip(0..).collect();
    let missing = variable.missing.clone().unwrap_or_default().discrete_text;
    let is_unlabelled_value = |entry: &str| {
        let stored = charset.encode(entry).ok();
        stored.is_some_and(|stored| texts.slot(&stored).is_some())
            && !labelled.contains_key(entry)
            && !missing.iter().any(|code| code == entry)
    };
    let mut entries = StringBuilder::new();
    entries.extend(
        number_entries(variable, is_unlabelled_value)
            .iter()
            .map(Some),
    );
    let (mut ids, mut missing_slots) = (Vec::new(), Vec::new());
    let mut next_id = labelled.len() as u32;
    for (slot, stored) in texts.iter().enumerate() {
        let text = charset.decode(stored, variable.declared_width)?;
        if let Some(place) = missing.iter().position(|code| *code == text) {
            missing_slots.push((slot, place));
            ids.push(NULL);
        } else if let Some(&id) = labelled.get(&*text) {
            ids.push(id);
        } else if entries.values_slice().len() + text.len() > i32::MAX as usize {
            let message = "the variable has over 2 GiB of distinct text; split the file, or leave the variable out";
            let code = codes::PULSE_SPSS_CATEGORICAL_OVERFLOW;
            return Err(Diagnostic::new(code, message));
        } else {
            entries.append_value(text);
            ids.push(next_id);
            next_id += 1;
        }
    }
    Ok(TextEntries {
        dictionary: Dictionary::new(entries.finish()),
        ids,
        missing_slots,
    })
}

/// Why a variable may be null: `sysmis`, and then each of its missing `codes`.
pub(super) fn reasons(variable: &Variable, codes: Vec<Stored>) -> Vec<Reason> {
    const SYSTEM_MISSING: &str = "sysmis";
    let labels = variable.categories.iter().filter(|label| label.missing);
    let labels: HashMap<&str, Option<&str>> = labels
        .map(|label| (label.value.as_str(), label.label.as_deref()))
        .collect();
    let labelled = codes.iter().map(|stored| {
        let code = stored.spelling();
        let label = labels.get(code.as_str()).copied().flatten();
        (code, label)
    });
    let labelled: Vec<_> = labelled.collect();
    let entries = distinct_entries(&labelled, |entry| entry == SYSTEM_MISSING);
    let mut reasons = vec![Reason {
        reason: SYSTEM_MISSING.into(),
        sysmis: true,
        ..Reason::default()
    }];
    for ((stored, reason), (_, label)) in codes.into_iter().zip(entries).zip(labelled) {
        reasons.push(Reason {
            id: reasons.len() as u32,
            reason,
            sysmis: false,
            stored,
            label: label.map(String::from),
        });
    }
    reasons
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_codes_share_an_entry() {
        let codes = [
            ("1", Some("Other")),
            ("2", Some("Other")),
            ("3", Some("Other (1)")),
            ("4", Some("5")),
            ("5", None),
            ("6", Some("")),
            ("7", Some("taken")),
        ];
        let codes = codes.map(|(code, label)| (code.to_string(), label));
        assert_eq!(
            distinct_entries(&codes, |entry| entry == "taken"),
            [
                "Other (1) (1)",
                "Other (2)",
                "Other (1)",
                "5 (4)",
                "5",
                "6",
                "taken (7)"
            ]
        );
    }
}
