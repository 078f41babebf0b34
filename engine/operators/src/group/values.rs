//! Groupers whose keys are the values themselves.

use arrow::array::AsArray;
use pulse_diagnostics::{Diagnostic, Result};
use serde_json::{Value, json};

use super::{Grouper, Grouping, with_labels};
use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::function::labels::{KEY_TEXT, key_text};
use crate::function::sets::{SET_KEY, mask_words, set_key, split_set_key};
use crate::{Info, Input, Kind, Kinds, literal};

/// The slot's `include`, with each key as the grouper spells it.
fn included(input: &Input, spell: impl Fn(&str) -> Result<String>) -> Result<Option<Vec<String>>> {
    input
        .slot
        .include
        .as_ref()
        .map(|keys| keys.iter().map(|key| spell(key)).collect())
        .transpose()
}

fn included_labels(input: &Input) -> Result<Option<Vec<String>>> {
    let named = input.slot.include.as_deref();
    named
        .map(|texts| input.field().named_labels(texts))
        .transpose()
}

pub(super) fn category() -> Grouper {
    Info::new(
        "GROUP_CATEGORY",
        "One group for each value, in label or value order.",
    )
    .accepts(Kinds::SCALAR)
    .keys(&["include"])
    .intents(&[Describe, CompareGroups, Composition])
    .lowers(|input, NoParams {}| {
        let column = input.field();
        let spell = |key: &str| match literal::single(column, key, input.scope)? {
            None => Ok(key.to_owned()),
            Some(value) => {
                let text = value
                    .to_array()
                    .and_then(|value| key_text(&value))
                    .map_err(Diagnostic::recover)?;
                Ok(text.as_string::<i32>().value(0).to_owned())
            }
        };
        let can_be_null = column.nullable || column.kind() == Kind::Float;
        let grouping = match column.kind() {
            Kind::Category => Grouping {
                include: included_labels(input)?,
                ..Grouping::new(column.expr(), can_be_null, |label| label)
            },
            _ => Grouping {
                include: included(input, spell)?,
                ..Grouping::new(column.comparable(), can_be_null, |key| KEY_TEXT.of([key]))
            },
        };
        let dictionary_size = column.labels.as_ref().map_or(0, |labels| labels.len());
        Ok(grouping.components(
            move |buckets| json!({"buckets": with_labels(buckets), "dict_size": dictionary_size}),
        ))
    })
}

pub(super) fn set_value() -> Grouper {
    Info::new(
        "GROUP_SET_VALUE",
        "One group for each combination of members, keyed by their labels joined with `|`.",
    )
    .accepts(Kinds::SET)
    .keys(&["include"])
    .intents(&[Composition])
    .lowers(|input, NoParams {}| {
        let column = input.field();
        let include = included(input, |key| {
            let labels = split_set_key(key);
            column.check_labels(labels.iter().map(String::as_str))?;
            Ok(set_key(labels.iter().map(String::as_str)))
        })?;
        let dictionary = column.labels.clone().unwrap_or_default();
        let grouping = Grouping {
            include,
            ..Grouping::new(SET_KEY.of([column.expr()]), column.nullable, |key| key)
        };
        Ok(grouping.components(move |mut buckets| {
            for bucket in &mut buckets {
                let labels = split_set_key(bucket["key"].as_str().unwrap_or_default());
                match mask_words(
                    labels
                        .iter()
                        .filter_map(|label| dictionary.iter().position(|known| known == label)),
                ) {
                    [mask, 0, 0, 0] => bucket.insert("mask".into(), mask.into()),
                    words => bucket.insert("mask_words".into(), json!(words)),
                };
                bucket.insert("labels".into(), labels.into());
            }
            let empty = buckets
                .iter()
                .find(|bucket| bucket["key"] == "")
                .map_or(Value::from(0), |bucket| bucket["count"].clone());
            json!({"buckets": buckets, "n_empty_mask": empty})
        }))
    })
}

pub(super) fn set_per_element() -> Grouper {
    Info::new("GROUP_SET_PER_ELEMENT", "One group for each member label. A record is in one for each member, and an empty set in none.")
        .accepts(Kinds::SET)
        .keys(&["include"])
        .intents(&[Composition, CompareGroups])
        .lowers(|input, NoParams {}| {
            let column = input.field();
            let dictionary = column.labels.clone().unwrap_or_default();
            let grouping = Grouping { fans_out: true, include: included_labels(input)?, ..Grouping::new(column.expr(), column.nullable, |label| label) };
            Ok(grouping.components(move |mut buckets| {
                for bucket in &mut buckets {
                    let index = dictionary.iter().position(|label| bucket["key"] == label);
                    bucket.insert("dict_index".into(), index.into());
                }
                let observations: u64 = buckets.iter().filter_map(|bucket| bucket["count"].as_u64()).sum();
                json!({"buckets": with_labels(buckets), "total_label_observations": observations})
            }))
        })
}
