//! Attributes that read a whole number off one value.

use arrow::datatypes::DataType;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::derivation::{Deriver, flag};
use crate::function::label_list;
use crate::function::sets::{HAS_ANY, SET_SIZE};
use crate::zone::ZONE_KEYS;
use crate::{Clock, Derivation, Info, Kind, Kinds, literal, misconfigured};

const PARTS: [&str; 9] = [
    "year",
    "quarter",
    "month",
    "day",
    "year_month",
    "year_month_day",
    "month_day",
    "iso_weekday",
    "hour",
];

#[derive(Deserialize, JsonSchema)]
struct DatePart {
    /// `year_month` is such as 202511, and `iso_weekday` is 1 on Monday.
    #[schemars(extend("enum" = PARTS))]
    part: String,
}

pub(super) fn date_part() -> Deriver {
    Info::new(
        "ATTR_DATE_PART",
        "One part of a date or a local time, as a number.",
    )
    .accepts(Kinds::TEMPORAL)
    .keys(ZONE_KEYS)
    .intents(&[Prepare, ChangeOverTime])
    .lowers(|input, DatePart { part }| {
        let column = input.field();
        if !PARTS.contains(&part.as_str()) {
            return Err(misconfigured(format!("there is no `part` {part:?}")).suggest(&part, PARTS));
        }
        if part == "hour" && column.kind() == Kind::Date {
            return Err(misconfigured(format!(
                "{:?} is a date and has no hour; choose another `part`",
                column.name
            )));
        }
        let value = Clock::of(input)?.part(column, &part);
        Ok(Derivation::one(
            input.slot.output_name(),
            DataType::Int32,
            value,
        ))
    })
}

#[derive(Deserialize, JsonSchema)]
struct Codes {
    /// The labels or whole numbers that count.
    codes: Vec<String>,
}

pub(super) fn code_in() -> Deriver {
    Info::new(
        "ATTR_CODE_IN",
        "1 if the value is one of `codes`, else 0. A null is 0, so the mean is a share of all records.",
    )
    .accepts(Kinds::NONE.and(Kind::Integer).and(Kind::Category))
    .intents(&[Prepare, Composition])
    .lowers(|input, Codes { codes }| {
        let column = input.field();
        if codes.is_empty() {
            return Err(misconfigured("`params.codes` is empty; list the values that count"));
        }
        for code in codes.iter().filter(|_| column.kind() == Kind::Integer) {
            if literal::single(column, code, input.scope)?.is_none() {
                return Err(misconfigured(format!(
                    "{:?} ({}) cannot hold the code {code}; list whole numbers in its range",
                    column.name,
                    column.type_name()
                )));
            }
        }
        let is_listed = literal::equals_any(column, &codes, input.scope)?.is_true();
        Ok(Derivation::from_iter([flag(input.slot.output_name(), is_listed)]))
    })
}

#[derive(Deserialize, JsonSchema)]
struct Member {
    /// The member to look for.
    label: String,
}

pub(super) fn set_has() -> Deriver {
    Info::new("ATTR_SET_HAS", "1 if the set holds `params.label`, else 0.")
        .accepts(Kinds::SET)
        .intents(&[Prepare, Composition])
        .lowers(|input, Member { label }| {
            input.field().check_labels([label.as_str()])?;
            let holds = HAS_ANY.of([input.field().expr(), label_list([label.as_str()])]);
            Ok(Derivation::from_iter([flag(
                input.slot.output_name(),
                holds,
            )]))
        })
}

pub(super) fn set_size() -> Deriver {
    Info::new("ATTR_SET_POPCOUNT", "How many members the set has.")
        .accepts(Kinds::SET)
        .intents(&[Prepare])
        .lowers(|input, NoParams {}| {
            let size = SET_SIZE.of([input.field().expr()]);
            Ok(Derivation::one(
                input.slot.output_name(),
                DataType::Int32,
                size,
            ))
        })
}
