//! Makes a category or a set of a column of text.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, DictionaryArray, ListArray, StringArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Field as ArrowField;
use indexmap::{IndexMap, IndexSet};
use pulse_diagnostics::{Code, Diagnostic, Result, codes};
use pulse_format::{Dictionary, Field, FieldType, label_type};
use serde_json::value::RawValue;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::column::Column;
use super::labels::Uses;
use super::notes;
use crate::import::plan::Plan;
use crate::import::table::{Example, Table};

const SETS: [FieldType; 6] = {
    use FieldType::*;
    [Set8, Set16, Set32, Set64, Set128, Set256]
};
const MOST_CHOICES: usize = 256;
/// The share of cells, in per cent, that must hold a `|` for a column to be a set.
const LEAST_PIPES: u64 = 30;

/// A column's distinct texts.
pub struct Texts<'a> {
    pub column: &'a str,
    labels: StringArray,
    uses: Uses,
    /// The ids of the texts that mean null.
    null_ids: Vec<usize>,
    pub has_lists: bool,
}

/// Gives `field` its type and dictionary. Returns what each label id stands for, unless that is
/// the same id.
pub fn text_field(
    column: Column,
    field: &mut Field,
    markers: &HashSet<String>,
    table: &Table,
    plan: &Plan,
    notes: &mut Vec<Diagnostic>,
) -> Result<Option<ArrayRef>> {
    let (labels, uses) = column.labels.finish()?;
    let mut texts = Texts {
        column: &column.name,
        labels,
        uses,
        null_ids: Vec::new(),
        has_lists: column.evidence.has_lists,
    };
    if !markers.is_empty() && (field.nullable || plan.schema.is_none()) {
        let found = texts
            .iter()
            .filter(|(_, text)| text.len() < 16 && markers.contains(*text));
        texts.null_ids = found.map(|(id, _)| id).collect();
    }
    for &id in &texts.null_ids {
        field.nullable = true;
        notes.push(notes::on_marker(&texts, id, plan.unit));
    }
    // The strings of Arrow and Parquet are kept to the byte.
    let is_verbatim = column.evidence.data_type.is_some();

    if let Some(declared) = &column.declared {
        let capacity = field.field_type.label_capacity().unwrap_or_default();
        let overflow = |code: Code, id: usize| {
            let code = if plan.schema.is_some() {
                code
            } else {
                declared.code
            };
            let fault = format!(
                "does not fit {}, which holds {capacity} plain labels; declare a wider type",
                field.field_type
            );
            plan.unit
                .cell_fault(code, texts.column, &texts.example(id), fault)
        };
        let (dictionary, lookup) = if field.field_type.is_set() {
            let sets = texts.sets(capacity, true, is_verbatim);
            sets.map_err(|id| overflow(codes::PULSE_IMPORT_SET_OVERFLOW, id))?
                .finish()
        } else {
            let (dictionary, ids) = texts.categories(is_verbatim);
            if dictionary.len() > capacity {
                let is_first_beyond = |id| id == Some(capacity as u32);
                let id = ids
                    .as_ref()
                    .map_or(Some(capacity), |ids| ids.iter().position(is_first_beyond));
                return Err(overflow(
                    codes::PULSE_IMPORT_CATEGORICAL_OVERFLOW,
                    id.unwrap_or_default(),
                ));
            }
            (dictionary, ids.map(|ids| Arc::new(ids) as ArrayRef))
        };
        field.dictionary = dictionary;
        return Ok(lookup);
    }

    if texts.has_lists || !is_verbatim && texts.has_pipes() {
        match texts.sets(MOST_CHOICES, false, is_verbatim) {
            Ok(sets) if texts.has_lists || sets.choices_repeat() => {
                let (dictionary, lookup) = sets.finish();
                let holds = |set: &FieldType| set.label_capacity() >= Some(dictionary.len());
                field.field_type = SETS.into_iter().find(holds).unwrap_or(FieldType::Set256);
                field.dictionary = dictionary;
                return Ok(lookup);
            }
            Err(id) if texts.has_lists => notes.push(notes::on_lists(&texts, id, plan.unit)),
            _ => {}
        }
    }
    if !is_verbatim {
        notes.extend(notes::on_text(&texts, table));
    }
    let (dictionary, ids) = texts.categories(is_verbatim);
    // The widths leave room for the labels that a later shard adds.
    field.field_type = match dictionary.len() {
        ..=200 => FieldType::Category8,
        201..=60_000 => FieldType::Category16,
        _ => FieldType::Category32,
    };
    field.dictionary = dictionary;
    Ok(ids.map(|ids| Arc::new(ids) as ArrayRef))
}

/// An accent typed as a separate character must not make another label.
fn composed(text: &str, is_verbatim: bool) -> std::borrow::Cow<'_, str> {
    match is_verbatim || text.is_ascii() || is_nfc(text) {
        true => text.into(),
        false => text.nfc().collect::<String>().into(),
    }
}

impl Texts<'_> {
    /// The texts that are not null, with their ids.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        let ids = (0..self.labels.len()).filter(|id| !self.null_ids.contains(id));
        ids.map(|id| (id, self.labels.value(id)))
    }

    pub fn len(&self) -> usize {
        self.labels.len() - self.null_ids.len()
    }

    pub fn count(&self, id: usize) -> u64 {
        self.uses.counts[id].into()
    }

    pub fn example(&self, id: usize) -> Example {
        Example::new(self.uses.first_lines[id], self.labels.value(id).as_bytes())
    }

    fn has_pipes(&self) -> bool {
        let cells = |is_counted: fn(&str) -> bool| -> u64 {
            self.iter()
                .filter(|(_, text)| is_counted(text))
                .map(|(id, _)| self.count(id))
                .sum()
        };
        memchr::memchr(b'|', self.labels.value_data()).is_some()
            && cells(|text| text.contains('|')) * 100 >= cells(|_| true) * LEAST_PIPES
    }

    fn categories(&self, is_verbatim: bool) -> (Dictionary, Option<UInt32Array>) {
        let is_composed = is_verbatim
            || self.labels.value_data().is_ascii()
            || self.iter().all(|(_, text)| is_nfc(text));
        if self.null_ids.is_empty() && is_composed {
            return (Dictionary::new(self.labels.clone()), None);
        }
        let mut labels = IndexSet::with_hasher(foldhash::fast::RandomState::default());
        let mut ids = vec![None; self.labels.len()];
        for (id, text) in self.iter() {
            ids[id] = Some(labels.insert_full(composed(text, is_verbatim)).0 as u32);
        }
        (labels.into_iter().collect(), Some(ids.into()))
    }

    /// Fails with the id of a text that is no set of at most `capacity` choices. Unless the set
    /// is declared, that includes one that names a choice twice, which a set would forget.
    fn sets(&self, capacity: usize, is_declared: bool, is_verbatim: bool) -> Result<Sets, usize> {
        let mut sets = Sets::default();
        for id in 0..self.labels.len() {
            let (start, is_valid) = (sets.ids.len(), !self.null_ids.contains(&id));
            let choices = if is_valid {
                self.choices(id).ok_or(id)?
            } else {
                Vec::new()
            };
            for choice in choices {
                let entry = sets.counts.entry(composed(&choice, is_verbatim).into());
                let choice = entry.index() as u32;
                *entry.or_default() += self.count(id);
                if sets.counts.len() > capacity
                    || !is_declared && sets.ids[start..].contains(&choice)
                {
                    return Err(id);
                }
                sets.ids.push(choice);
            }
            sets.lengths.push(sets.ids.len() - start);
            sets.is_valid.push(is_valid);
        }
        Ok(sets)
    }

    fn choices(&self, id: usize) -> Option<Vec<String>> {
        let text = self.labels.value(id);
        if !(self.has_lists && text.starts_with('[')) {
            let choices = text
                .split('|')
                .map(str::trim)
                .filter(|choice| !choice.is_empty());
            return Some(choices.map(String::from).collect());
        }
        let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
        let choice = |item: &RawValue| match item.get().as_bytes() {
            [b'"', ..] => serde_json::from_str(item.get()).ok(),
            [b'[' | b'{', ..] | b"null" => None,
            // Fractions are measurements, whose order matters.
            number if number.contains(&b'.') => None,
            _ => Some(item.get().into()),
        };
        items.into_iter().map(choice).collect()
    }
}

/// The choices of each distinct text.
#[derive(Default)]
struct Sets {
    /// How many cells hold each choice.
    counts: IndexMap<String, u64>,
    ids: Vec<u32>,
    lengths: Vec<usize>,
    is_valid: Vec<bool>,
}

impl Sets {
    /// Names and addresses with a `|` in them are mostly unique, and choices are not.
    fn choices_repeat(&self) -> bool {
        let repeated = self.counts.values().filter(|&&count| count > 1).count();
        repeated > 0 && repeated * 2 >= self.counts.len()
    }

    fn finish(self) -> (Dictionary, Option<ArrayRef>) {
        let dictionary: Dictionary = self.counts.into_keys().collect();
        let lists = ListArray::new(
            Arc::new(ArrowField::new_list_field(label_type(), true)),
            OffsetBuffer::from_lengths(self.lengths),
            Arc::new(DictionaryArray::new(
                UInt32Array::from(self.ids),
                dictionary.values().clone(),
            )),
            Some(NullBuffer::from(self.is_valid)),
        );
        (dictionary, Some(Arc::new(lists)))
    }
}
