//! Groupers by the calendar.

use arrow::datatypes::DataType;
use datafusion_expr::{Expr, cast, lit};
use pulse_diagnostics::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::numbers::LabelledBuckets;
use super::{Grouper, Grouping};
use crate::Intent::*;
use crate::function::calendar::{
    HOUR_INDEX, HOUR_OF_DAY, PERIOD_KEY, PERIOD_OF, PERIOD_START, Unit, WEEKDAYS, example_key,
};
use crate::ranges::RangeKind;
use crate::{Clock, Info, Kind, Kinds, misconfigured};

const KEYS: &[&str] = &["include", "tz", "tz_field"];

#[derive(Deserialize, JsonSchema)]
struct Periods {
    /// The default is `month`.
    component: Option<Unit>,
    /// With `week`: `monday` (the default, keyed by ISO week) to `sunday` (keyed by first day).
    week_start: Option<String>,
    /// With `year` or `quarter`: months from January to the fiscal year's start, -11 to 11.
    fiscal_offset: Option<i32>,
    /// Names the period for year-on-year comparisons. It does not change the groups.
    frequency: Option<String>,
}

impl Periods {
    fn offset(&self, unit: Unit) -> Result<i32> {
        match (unit, &self.week_start, self.fiscal_offset) {
            (_, None, None | Some(0)) => Ok(0),
            (Unit::Year | Unit::Quarter, None, Some(months @ -11..=11)) => {
                Ok(months.rem_euclid(12))
            }
            (Unit::Week, Some(name), None | Some(0)) => {
                let day = WEEKDAYS
                    .iter()
                    .position(|day| day.eq_ignore_ascii_case(name));
                day.map(|day| day as i32).ok_or_else(|| {
                    misconfigured(format!("{name:?} is not a weekday")).suggest(name, WEEKDAYS)
                })
            }
            _ => Err(misconfigured(
                "`week_start` goes with `week`, and `fiscal_offset`, from -11 to 11, with `year` or `quarter`",
            )),
        }
    }
}

/// A key of another shape could never match, which would look like an empty period.
fn check_key(key: &str, unit: Unit, offset: i32) -> Result<()> {
    let example = example_key(unit, offset);
    let shape = |text: &str| text.replace(|character: char| character.is_ascii_digit(), "0");
    let is_possible = if unit == Unit::DayOfWeek {
        WEEKDAYS.contains(&key)
    } else {
        shape(key) == shape(&example)
    };
    if is_possible {
        Ok(())
    } else {
        Err(misconfigured(format!(
            "`include` lists {key:?}; write these keys like {example:?}"
        )))
    }
}

pub(super) fn date() -> Grouper {
    Info::new(
        "GROUP_DATE",
        "One group for each local calendar period, in time order.",
    )
    .accepts(Kinds::TEMPORAL)
    .keys(KEYS)
    .intents(&[ChangeOverTime])
    .lowers(|input, periods: Periods| {
        let (column, clock) = (input.field(), Clock::of(input)?);
        let unit = periods.component.unwrap_or(Unit::Month);
        let offset = periods.offset(unit)?;
        input
            .slot
            .include
            .iter()
            .flatten()
            .try_for_each(|key| check_key(key, unit, offset))?;
        let with_period = move |value: Expr| [value, lit(unit.name()), lit(offset)];
        let key = match unit {
            Unit::Hour | Unit::HourOfDay if column.kind() == Kind::Date => {
                return Err(misconfigured(format!(
                    "{:?} is a date and has no hours; use `day` or longer",
                    column.name
                )));
            }
            Unit::Hour => HOUR_INDEX.of([clock.seconds(column)]),
            Unit::HourOfDay => HOUR_OF_DAY.of([clock.seconds(column)]),
            _ => PERIOD_OF.of(with_period(clock.date(column))),
        };
        let text = move |index| PERIOD_KEY.of(with_period(cast(index, DataType::Int64)));
        let bucket = move |index: Expr| {
            let start = |index| PERIOD_START.of(with_period(index));
            let day_before = |date| cast(cast(date, DataType::Int32) - lit(1), DataType::Date32);
            let (first, last) = match unit {
                Unit::Hour => (text(index.clone()), text(index)),
                Unit::DayOfWeek | Unit::HourOfDay => (lit(""), lit("")),
                _ => (start(index.clone()), day_before(start(index + lit(1)))),
            };
            vec![("period_start", first), ("period_end", last)]
        };
        let grouping = Grouping::new(key, column.nullable || clock.can_be_null(), text);
        Ok(Grouping {
            include: input.slot.include.clone(),
            ..grouping
        }
        .bucket(bucket)
        .components(move |buckets| {
            let ends = |key: &'static str| {
                buckets
                    .iter()
                    .filter_map(move |bucket| bucket[key].as_str())
            };
            let mut components = json!({
                "granularity": unit,
                "range_start": ends("period_start").min(),
                "range_end": ends("period_end").max(),
                "n_buckets": buckets.len(),
                "buckets": buckets,
            });
            if let Some(frequency) = &periods.frequency {
                components["frequency"] = frequency.as_str().into();
            }
            components
        }))
    })
}

pub(super) fn date_ranges() -> Grouper {
    Info::new(
        "GROUP_DATE_RANGES",
        "One group for each labelled range of local days, both ends included.",
    )
    .accepts(Kinds::TEMPORAL)
    .keys(KEYS)
    .intents(&[ChangeOverTime, CompareGroups])
    .lowers(|input, buckets: LabelledBuckets| {
        let (column, clock) = (input.field(), Clock::of(input)?);
        buckets.grouping(
            input,
            RangeKind::Date,
            clock.date(column),
            column.nullable || clock.can_be_null(),
        )
    })
}
