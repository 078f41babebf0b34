//! Functions of dates and times.

use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array, PrimitiveArray, StringArray};
use arrow::buffer::NullBuffer;
use arrow::compute::{max, min};
use arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type, UInt32Type};
use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};
use chrono_tz::Tz;
use datafusion_common::Result;
use datafusion_expr::ColumnarValue;
use pulse_diagnostics::{Diagnostic, codes};
use pulse_format::parse_zone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arguments, Function, raise, wrong_argument};

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
/// About 260,000 years either way, which is as far as the calendar library goes.
pub(crate) const FARTHEST_DAY: i64 = 95_000_000;

pub const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

fn check_days(first: i64, last: i64) -> Result<()> {
    if first < -FARTHEST_DAY || last > FARTHEST_DAY {
        let message = "a date is over 260,000 years from now, beyond the calendar; filter it out";
        return Err(raise(Diagnostic::new(codes::PROCESSING_RUNTIME, message)));
    }
    Ok(())
}

fn ends<T: arrow::datatypes::ArrowPrimitiveType<Native: Ord>>(
    values: &PrimitiveArray<T>,
) -> (T::Native, T::Native) {
    let ends = if values.null_count() == 0 {
        super::bounds(values.values())
    } else {
        min(values).zip(max(values))
    };
    ends.unwrap_or_default()
}

/// The least and greatest seconds, checked to lie within the calendar.
fn span_of(seconds: &Int64Array) -> Result<(i64, i64)> {
    let (first, last) = ends(seconds);
    check_days(first / SECONDS_PER_DAY, last / SECONDS_PER_DAY)?;
    Ok((first, last))
}

fn date(day: i32) -> NaiveDate {
    NaiveDate::from_epoch_days(day).unwrap_or_default()
}

/// Seconds since 1970 as a clock in a zone shows them. The zone is constant text or a category.
pub const LOCAL_SECONDS: Function = Function {
    name: "local_seconds",
    returns: |_| DataType::Int64,
    run: local_seconds,
};

fn local_seconds(arguments: &Arguments) -> Result<ArrayRef> {
    let seconds = arguments.primitives::<Int64Type>(0)?;
    let span = span_of(&seconds)?;
    let ColumnarValue::Array(zones) = &arguments.values[1] else {
        let offsets = Offsets::new(
            parse_zone(arguments.text(1)?).map_err(raise)?,
            span,
            seconds.len(),
        );
        return Ok(Arc::new(
            seconds.unary::<_, Int64Type>(|instant| offsets.local(instant)),
        ));
    };
    let zones = zones
        .as_dictionary_opt::<UInt32Type>()
        .ok_or_else(|| wrong_argument(1))?;
    let share = seconds.len() / zones.values().len().max(1);
    let offsets = zones.values().as_string::<i32>().iter().map(|name| {
        Ok(Offsets::new(
            parse_zone(name.unwrap_or("UTC"))?,
            span,
            share,
        ))
    });
    let offsets: Vec<Offsets> = offsets
        .collect::<pulse_diagnostics::Result<_>>()
        .map_err(raise)?;
    let local = |(&instant, &zone): (&i64, &u32)| {
        offsets
            .get(zone as usize)
            .map_or(0, |offsets| offsets.local(instant))
    };
    let locals = seconds
        .values()
        .iter()
        .zip(zones.keys().values())
        .map(local)
        .collect();
    Ok(Arc::new(Int64Array::new(
        locals,
        NullBuffer::union(seconds.nulls(), zones.nulls()),
    )))
}

/// A zone's offsets over a span of time. Searching its rules for each row is slow, so they are
/// looked up once for every three days; no zone has changed its clocks twice within that.
struct Offsets {
    zone: Tz,
    start: i64,
    /// Absent for a stretch in which the clocks change.
    stretches: Vec<Option<i32>>,
}

const STRETCH_BITS: u32 = 18;

impl Offsets {
    fn new(zone: Tz, (start, last): (i64, i64), rows: usize) -> Self {
        let count = ((last - start) >> STRETCH_BITS) + 1;
        let count = if count as usize <= rows { count } else { 0 };
        let edges: Vec<i32> = (0..=count)
            .map(|edge| offset(zone, start + (edge << STRETCH_BITS)))
            .collect();
        Self {
            zone,
            start,
            stretches: edges
                .windows(2)
                .map(|ends| (ends[0] == ends[1]).then_some(ends[0]))
                .collect(),
        }
    }

    #[inline]
    fn local(&self, instant: i64) -> i64 {
        let known = self
            .stretches
            .get((instant.wrapping_sub(self.start) >> STRETCH_BITS) as usize)
            .copied()
            .flatten();
        instant.wrapping_add(known.unwrap_or_else(|| offset(self.zone, instant)).into())
    }
}

fn offset(zone: Tz, instant: i64) -> i32 {
    let instant = DateTime::from_timestamp(instant, 0).unwrap_or_default();
    zone.offset_from_utc_datetime(&instant.naive_utc())
        .fix()
        .local_minus_utc()
}

#[inline]
fn map_seconds<T: arrow::datatypes::ArrowPrimitiveType>(
    arguments: &Arguments,
    map: impl Fn(i64) -> T::Native,
) -> Result<ArrayRef> {
    let seconds = arguments.primitives::<Int64Type>(0)?;
    // One pass that vectorises clears all but absurd values, which get the exact check.
    if seconds.values().iter().fold(0, |bits, &instant| {
        bits | (instant.wrapping_add(1 << 42) as u64)
    }) >> 43
        != 0
    {
        span_of(&seconds)?;
    }
    Ok(Arc::new(seconds.unary::<_, T>(map)))
}

/// The date that seconds since 1970 fall on.
pub const DAY_OF: Function = Function {
    name: "day_of",
    returns: |_| DataType::Date32,
    run: |arguments| {
        map_seconds::<Date32Type>(arguments, |seconds| {
            seconds.div_euclid(SECONDS_PER_DAY) as i32
        })
    },
};

/// From 0 to 23, of seconds since 1970.
pub const HOUR_OF_DAY: Function = Function {
    name: "hour_of_day",
    returns: |_| DataType::Int32,
    run: |arguments| {
        map_seconds::<Int32Type>(arguments, |seconds| {
            seconds.rem_euclid(SECONDS_PER_DAY) as i32 / 3600
        })
    },
};

/// Whole hours since 1970, of seconds since then.
pub const HOUR_INDEX: Function = Function {
    name: "hour_index",
    returns: |_| DataType::Int64,
    run: |arguments| map_seconds::<Int64Type>(arguments, |seconds| seconds.div_euclid(3600)),
};

/// A batch spans far fewer days than it has rows, so `map` runs once for each day.
pub(crate) fn map_days(
    days: &PrimitiveArray<Date32Type>,
    map: impl Fn(NaiveDate) -> i32,
) -> Result<Int32Array> {
    let (first, last) = ends(days);
    check_days(first.into(), last.into())?;
    if (last - first) as usize >= days.len() {
        return Ok(days.unary(|day| map(date(day.clamp(first, last)))));
    }
    let table: Vec<i32> = (first..=last).map(|day| map(date(day))).collect();
    Ok(days.unary(|day| {
        table
            .get(day.wrapping_sub(first) as usize)
            .copied()
            .unwrap_or(0)
    }))
}

/// A number that can be read off a date.
pub(crate) fn date_part(name: &str) -> Option<fn(NaiveDate) -> i32> {
    Some(match name {
        "year" => |date| date.year(),
        "quarter" => |date| date.quarter() as i32,
        "month" => |date| date.month() as i32,
        "day" => |date| date.day() as i32,
        "year_month" => |date| date.year() * 100 + date.month() as i32,
        "year_month_day" => |date| {
            date.year()
                .saturating_mul(10_000)
                .saturating_add((date.month() * 100 + date.day()) as i32)
        },
        "month_day" => |date| (date.month() * 100 + date.day()) as i32,
        "iso_weekday" => |date| date.weekday().number_from_monday() as i32,
        "month_index" => month_index,
        _ => return None,
    })
}

fn month_index(date: NaiveDate) -> i32 {
    date.year() * 12 + date.month0() as i32
}

/// Of a date, and the constant name of a [`date_part`].
pub const CALENDAR_PART: Function = Function {
    name: "calendar_part",
    returns: |_| DataType::Int32,
    run: |arguments| {
        let part = date_part(arguments.text(1)?).ok_or_else(|| wrong_argument(1))?;
        Ok(Arc::new(map_days(&arguments.primitives(0)?, part)?))
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    DayOfWeek,
    Hour,
    HourOfDay,
}

impl Unit {
    pub fn name(self) -> String {
        serde_json::to_value(self)
            .ok()
            .and_then(|name| name.as_str().map(str::to_owned))
            .unwrap_or_default()
    }
}

impl FromStr for Unit {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(name.into())
    }
}

/// A unit of time and where it starts: months after January for a fiscal year or quarter, days
/// after Monday for a week. Its periods are numbered in order.
#[derive(Clone, Copy)]
struct Period {
    unit: Unit,
    offset: i32,
}

/// The first day of 1970 was a Thursday.
const FIRST_WEEKDAY: i32 = 3;

impl Period {
    fn from_arguments(arguments: &Arguments) -> Result<Self> {
        Ok(Self {
            unit: arguments.text(1)?.parse().map_err(|_| wrong_argument(1))?,
            offset: arguments.setting(2)?,
        })
    }

    fn months(self) -> Option<i32> {
        [(Unit::Year, 12), (Unit::Quarter, 3), (Unit::Month, 1)]
            .into_iter()
            .find(|(unit, _)| *unit == self.unit)
            .map(|(_, months)| months)
    }

    fn index(self, date: NaiveDate) -> i32 {
        match (self.months(), self.unit) {
            (Some(months), _) => (month_index(date) - self.offset).div_euclid(months),
            (_, Unit::Week) => (date.to_epoch_days() + FIRST_WEEKDAY - self.offset).div_euclid(7),
            (_, Unit::DayOfWeek) => date.weekday().num_days_from_monday() as i32,
            _ => date.to_epoch_days(),
        }
    }

    fn first_day(self, index: i32) -> NaiveDate {
        match (self.months(), self.unit) {
            (Some(months), _) => {
                let month = index * months + self.offset;
                NaiveDate::from_ymd_opt(month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1)
                    .unwrap_or_default()
            }
            (_, Unit::Week) => date(index * 7 - FIRST_WEEKDAY + self.offset),
            _ => date(index),
        }
    }

    fn key(self, index: i64) -> String {
        let start = || self.first_day(index as i32);
        // A fiscal year is named for the calendar year that it ends in.
        let year = |first: i64| {
            if self.offset == 0 {
                format!("{first:04}")
            } else {
                format!("FY{:04}", first + 1)
            }
        };
        match self.unit {
            Unit::Year => year(index),
            Unit::Quarter => format!("{}-Q{}", year(index.div_euclid(4)), index.rem_euclid(4) + 1),
            Unit::Month => start().format("%Y-%m").to_string(),
            Unit::Week if self.offset == 0 => start().format("%G-W%V").to_string(),
            Unit::Week | Unit::Day => start().to_string(),
            Unit::DayOfWeek => WEEKDAYS[index.rem_euclid(7) as usize].to_owned(),
            Unit::Hour => format!(
                "{}T{:02}",
                date(index.div_euclid(24) as i32),
                index.rem_euclid(24)
            ),
            Unit::HourOfDay => format!("{index:02}"),
        }
    }
}

/// The number of the period that a date is in. It takes a [`Unit`] of whole days and an offset.
pub const PERIOD_OF: Function = Function {
    name: "period_of",
    returns: |_| DataType::Int32,
    run: |arguments| {
        let period = Period::from_arguments(arguments)?;
        Ok(Arc::new(map_days(&arguments.primitives(0)?, |date| {
            period.index(date)
        })?))
    },
};

/// The first day of the period with this `Int32` number.
pub const PERIOD_START: Function = Function {
    name: "period_start",
    returns: |_| DataType::Date32,
    run: |arguments| {
        let (period, indexes) = (
            Period::from_arguments(arguments)?,
            arguments.primitives::<Int32Type>(0)?,
        );
        Ok(Arc::new(indexes.unary_opt::<_, Date32Type>(|index| {
            Some(period.first_day(index).to_epoch_days())
        })))
    },
};

/// The group key of the period with this `Int64` number.
pub const PERIOD_KEY: Function = Function {
    name: "period_key",
    returns: |_| DataType::Utf8,
    run: |arguments| {
        let (period, indexes) = (
            Period::from_arguments(arguments)?,
            arguments.primitives::<Int64Type>(0)?,
        );
        Ok(Arc::new(
            indexes
                .iter()
                .map(|index| index.map(|index| period.key(index)))
                .collect::<StringArray>(),
        ))
    },
};

/// What the keys of a unit look like.
pub(crate) fn example_key(unit: Unit, offset: i32) -> String {
    let period = Period { unit, offset };
    let day = NaiveDate::from_ymd_opt(2025, 11, 9).unwrap_or_default();
    period.key(match unit {
        Unit::Hour => i64::from(day.to_epoch_days()) * 24 + 7,
        Unit::HourOfDay => 7,
        _ => period.index(day).into(),
    })
}
