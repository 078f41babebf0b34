//! The second pass: each field's column from a block of cases.

use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, ListArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Field, label_type};

use super::cases::Block;
use super::metadata::Variable;
use super::number_type;
use super::survey::{Codes, Texts};

/// In a table of ids: the field is null for this value.
pub(super) const NULL: u32 = u32::MAX;

/// Where a field's values come from. A `usize` is the position of a variable.
pub(super) enum Rule {
    Number(usize),
    Nanoseconds(usize),
    /// `ids` has one entry for each slot of the codes. System-missing takes `system_missing`,
    /// and any other number is null.
    Codes {
        variable: usize,
        codes: Codes,
        ids: Vec<u32>,
        system_missing: u32,
    },
    Texts {
        variable: usize,
        texts: Arc<Texts>,
        ids: Vec<u32>,
    },
    /// One member for each entry of the dictionary, then any that only show it was answered.
    Set(Vec<Member>),
}

pub(super) struct Member {
    pub variable: usize,
    pub counted: Counted,
}

pub(super) enum Counted {
    Number(f64),
    /// With the stored forms of the member's missing codes.
    Text(Vec<u8>, Vec<Vec<u8>>),
}

impl Rule {
    pub fn column(&self, field: &Field, variables: &[Variable], block: &Block) -> Result<ArrayRef> {
        match self {
            Self::Number(variable) => {
                let numbers = valid_numbers(&variables[*variable], block);
                Ok(number_type::column(field, numbers))
            }
            Self::Nanoseconds(variable) => {
                let mut numbers = valid_numbers(&variables[*variable], block);
                for number in numbers.iter_mut().filter(|number| !number.is_nan()) {
                    *number = number_type::nanoseconds(*number).into();
                }
                Ok(number_type::column(field, numbers))
            }
            Self::Codes {
                variable,
                codes,
                ids,
                system_missing,
            } => {
                let id = |code: f64| match code.is_nan() {
                    true => *system_missing,
                    false => codes.slot(code).map_or(NULL, |slot| ids[slot]),
                };
                labels(
                    field,
                    block.numbers(&variables[*variable]).map(id).collect(),
                )
            }
            Self::Texts {
                variable,
                texts,
                ids,
            } => {
                let mut keys = Vec::with_capacity(block.len());
                block.for_each_text(&variables[*variable], |text| {
                    keys.extend(texts.slot(text).map(|slot| ids[slot]));
                });
                if keys.len() < block.len() {
                    return Err(changed());
                }
                labels(field, keys)
            }
            Self::Set(members) => sets(field, members, variables, block),
        }
    }
}

pub(super) fn changed() -> Diagnostic {
    let message = "the file changed while it was being read; import it again";
    Diagnostic::new(codes::DATA_FILE, message)
}

/// NaN where the value is missing in either way.
fn valid_numbers(variable: &Variable, block: &Block) -> Vec<f64> {
    let mut numbers: Vec<f64> = block.numbers(variable).collect();
    if let Some(missing) = &variable.missing {
        for number in numbers.iter_mut().filter(|code| missing.contains(**code)) {
            *number = f64::NAN;
        }
    }
    numbers
}

fn labels(field: &Field, ids: Vec<u32>) -> Result<ArrayRef> {
    let is_valid = BooleanBuffer::collect_bool(ids.len(), |row| ids[row] != NULL);
    let nulls = Some(NullBuffer::new(is_valid)).filter(|nulls| nulls.null_count() > 0);
    let keys = ids.into_iter().map(|id| if id == NULL { 0 } else { id });
    let keys = UInt32Array::new(keys.collect::<Vec<u32>>().into(), nulls);
    let labels = DictionaryArray::try_new(keys, field.dictionary.values().clone());
    Ok(Arc::new(labels.map_err(Diagnostic::internal)?))
}

fn sets(
    field: &Field,
    members: &[Member],
    variables: &[Variable],
    block: &Block,
) -> Result<ArrayRef> {
    let rows = block.len();
    // For each member in turn and each case: whether it is chosen, or none if it is missing.
    let mut answers: Vec<Option<bool>> = Vec::with_capacity(members.len() * rows);
    let answer =
        |is_counted: bool, is_missing: bool| (is_counted || !is_missing).then_some(is_counted);
    for member in members {
        let variable = &variables[member.variable];
        match &member.counted {
            Counted::Number(counted) => answers.extend(block.numbers(variable).map(|code| {
                let missing = variable.missing.as_ref();
                let is_missing = code.is_nan() || missing.is_some_and(|all| all.contains(code));
                answer(code == *counted, is_missing)
            })),
            Counted::Text(counted, missing) => block.for_each_text(variable, |text| {
                let is_missing = missing.iter().any(|code| code == text);
                answers.push(answer(text == counted, is_missing));
            }),
        }
    }
    let (mut ids, mut lengths, mut is_valid) = (Vec::new(), Vec::new(), Vec::new());
    for row in 0..rows {
        let mut case = answers[row..].iter().step_by(rows);
        let entries = (0..field.dictionary.len() as u32).zip(case.clone());
        let start = ids.len();
        ids.extend(entries.filter_map(|(id, answer)| (*answer == Some(true)).then_some(id)));
        lengths.push(ids.len() - start);
        is_valid.push(case.any(Option::is_some));
    }
    Ok(Arc::new(ListArray::new(
        Arc::new(datatypes::Field::new_list_field(label_type(), true)),
        OffsetBuffer::from_lengths(lengths),
        labels(field, ids)?,
        Some(is_valid.into()),
    )))
}
