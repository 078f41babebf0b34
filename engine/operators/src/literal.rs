//! Values written as text, compared with a column at the column's own type. Nothing passes
//! through a float, so long integers and decimals match exactly.

use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeZone};
use chrono_tz::Tz;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, lit};
use pulse_diagnostics::{Diagnostic, Result};

use crate::function::float_list;
use crate::function::numbers::RANGE_INDEX;
use crate::{Column, Exact, Kind, Scope, misconfigured};

pub(crate) fn parse_date(text: &str) -> Option<i32> {
    text.parse::<NaiveDate>()
        .ok()
        .map(|date| date.to_epoch_days())
}

/// The first and last whole second that ISO text covers: a whole day for a date, and none for a
/// fraction. Text without an offset is read in `zone`.
pub(crate) fn parse_time(text: &str, zone: Tz) -> Option<(i64, i64)> {
    // Clocks can skip midnight, and the day then starts when they resume.
    let local = |time: NaiveDateTime| {
        (0..=24 * 4).find_map(|quarters| {
            zone.from_local_datetime(&(time + chrono::Duration::minutes(15 * quarters)))
                .earliest()
        })
    };
    if let Ok(date) = text.parse::<NaiveDate>() {
        let start = |date: NaiveDate| Some(local(date.and_time(NaiveTime::MIN))?.timestamp());
        return Some((start(date)?, start(date.succ_opt()?)? - 1));
    }
    let text = text.replacen(' ', "T", 1);
    let naive = || {
        text.parse()
            .or_else(|_| NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M"))
            .ok()
    };
    let instant = text
        .parse::<DateTime<chrono::FixedOffset>>()
        .ok()
        .or_else(|| Some(local(naive()?)?.fixed_offset()))?;
    Some((
        instant.timestamp() + i64::from(instant.timestamp_subsec_nanos() > 0),
        instant.timestamp(),
    ))
}

/// The least and greatest stored integers that equal the text. If none does, the first is the
/// next one up and the second the next one down.
pub(crate) fn span(column: &Column, text: &str, scope: &Scope) -> Result<(i128, i128)> {
    let text = text.trim();
    let scale = if let DataType::Decimal128(_, scale) = column.data_type {
        scale as u32
    } else {
        0
    };
    let special = match column.kind() {
        Kind::Boolean => text
            .to_lowercase()
            .parse::<bool>()
            .ok()
            .map(|truth| (truth.into(), truth.into())),
        Kind::Date => parse_date(text).map(|day| (day.into(), day.into())),
        Kind::DateTime => time_span(text, scope)?.map(|(first, last)| (first.into(), last.into())),
        _ => None,
    };
    let exact = || {
        text.parse::<Exact>()
            .ok()
            .map(|number| number.bracket(scale))
            .map(|(below, above)| (above, below))
    };
    // Beyond 38 digits, or infinite: outside the range of every exact type.
    let huge = || {
        text.parse::<f64>()
            .ok()
            .filter(|number| number.abs() >= 1e37)
            .map(|number| {
                (
                    number.signum() as i128 * i128::MAX,
                    number.signum() as i128 * i128::MAX,
                )
            })
    };
    special
        .or_else(exact)
        .or_else(huge)
        .ok_or_else(|| unreadable(column, text))
}

/// Local text is no single span of time when each record has its own zone.
fn time_span(text: &str, scope: &Scope) -> Result<Option<(i64, i64)>> {
    let settings = &scope.settings;
    let span = parse_time(text, settings.time_zone.unwrap_or(Tz::UTC));
    let own_zones = scope
        .schema()
        .zone_field
        .as_ref()
        .filter(|_| settings.time_zone.is_none());
    match settings.time_zone_field.as_ref().or(own_zones) {
        Some(zones) if parse_time(text, Tz::UTC) != parse_time(text, Tz::Etc__GMTMinus1) => {
            let fix = "add an offset, as in 2025-03-09T00:00:00Z, or use FILTER_DATE_RANGES for local days";
            Err(misconfigured(format!(
                "{text:?} is a different time in each zone of {zones:?}; {fix}"
            ))
            .with("value", text))
        }
        _ => Ok(span),
    }
}

fn unreadable(column: &Column, text: &str) -> Diagnostic {
    let wanted = match column.kind() {
        Kind::Boolean => "true, false, 1 or 0",
        Kind::Date => "a date such as 2025-03-09",
        Kind::DateTime => "a time such as 2025-03-09T14:00:00Z, or a date",
        _ => "a number such as 12.5",
    };
    misconfigured(format!(
        "{text:?} cannot be compared with {:?} ({}); write {wanted}",
        column.name,
        column.type_name()
    ))
    .with("field", &column.name)
    .with("value", text)
}

fn limits(data_type: &DataType) -> (i128, i128) {
    match data_type {
        DataType::Boolean => (0, 1),
        DataType::UInt8 => (0, u8::MAX.into()),
        DataType::UInt16 => (0, u16::MAX.into()),
        DataType::UInt32 => (0, u32::MAX.into()),
        DataType::UInt64 => (0, u64::MAX.into()),
        DataType::Int32 | DataType::Date32 => (i32::MIN.into(), i32::MAX.into()),
        DataType::Decimal128(precision, _) => (
            1 - 10i128.pow((*precision).into()),
            10i128.pow((*precision).into()) - 1,
        ),
        _ => (i64::MIN.into(), i64::MAX.into()),
    }
}

/// `value` must be within the type's [`limits`].
fn stored(data_type: &DataType, value: i128) -> ScalarValue {
    match data_type {
        DataType::Boolean => (value != 0).into(),
        DataType::UInt8 => (value as u8).into(),
        DataType::UInt16 => (value as u16).into(),
        DataType::UInt32 => (value as u32).into(),
        DataType::UInt64 => (value as u64).into(),
        DataType::Int32 => (value as i32).into(),
        DataType::Date32 => ScalarValue::Date32(Some(value as i32)),
        DataType::Timestamp(_, zone) => {
            ScalarValue::TimestampSecond(Some(value as i64), zone.clone())
        }
        DataType::Decimal128(precision, scale) => {
            ScalarValue::Decimal128(Some(value), *precision, *scale)
        }
        _ => (value as i64).into(),
    }
}

/// Read at the column's own precision, so that "0.1" equals a stored `f32` 0.1.
fn float(column: &Column, text: &str) -> Result<ScalarValue> {
    let number = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| !number.is_nan())
        .ok_or_else(|| unreadable(column, text))?;
    Ok(if column.data_type == DataType::Float32 {
        (number as f32 + 0.0).into()
    } else {
        (number + 0.0).into()
    })
}

/// False for a value, and null for a null.
fn never(column: &Column) -> Expr {
    column.expr().not_eq(column.expr())
}

pub(crate) fn within(column: &Column, (low, high): (i128, i128)) -> Expr {
    let (least, greatest) = limits(&column.data_type);
    let (low, high) = (low.max(least), high.min(greatest));
    let constant = |value| lit(stored(&column.data_type, value));
    match (low == least, high == greatest) {
        _ if low > high => never(column),
        (true, _) => column.expr().lt_eq(constant(high)),
        (_, true) => column.expr().gt_eq(constant(low)),
        _ => column
            .expr()
            .gt_eq(constant(low))
            .and(column.expr().lt_eq(constant(high))),
    }
}

/// The one value of the column's type that the text stands for, if there is just one.
pub(crate) fn single(column: &Column, text: &str, scope: &Scope) -> Result<Option<ScalarValue>> {
    if column.kind() == Kind::Float {
        return float(column, text).map(Some);
    }
    let ((first, last), (least, greatest)) =
        (span(column, text, scope)?, limits(&column.data_type));
    Ok((first == last && (least..=greatest).contains(&first))
        .then(|| stored(&column.data_type, first)))
}

/// True where the column equals one of `texts`, and null where it is null.
pub(crate) fn equals_any(column: &Column, texts: &[String], scope: &Scope) -> Result<Expr> {
    let (mut values, mut spans) = (Vec::new(), Vec::new());
    if column.kind() == Kind::Category {
        values.extend(
            column
                .named_labels(texts)?
                .into_iter()
                .map(ScalarValue::from),
        );
    } else {
        for text in texts {
            match single(column, text, scope)? {
                Some(value) => values.push(value),
                None if column.kind() == Kind::DateTime => spans.push(span(column, text, scope)?),
                None => {}
            }
        }
    }
    // A stored -0 has other bits than 0.
    if column.kind() == Kind::Float && values.contains(&float(column, "0")?) {
        values.extend(float(column, "0")?.arithmetic_negate());
    }
    let listed = match values.as_slice() {
        [] => None,
        [only] => Some(column.expr().eq(lit(only.clone()))),
        _ => Some(
            column
                .expr()
                .in_list(values.into_iter().map(lit).collect(), false),
        ),
    };
    spans.retain(|(first, last)| first <= last);
    let spanned = match *spans {
        [] => None,
        [only] => Some(within(column, only)),
        _ => {
            let bounds = spans
                .iter()
                .map(|&(first, last)| (first as f64, last as f64 + 1.0));
            let (starts, ends) = bounds.unzip();
            let index = RANGE_INDEX.of([column.number(), float_list(starts), float_list(ends)]);
            Some(index.lt(lit(spans.len() as u32)))
        }
    };
    let tests = listed.into_iter().chain(spanned);
    Ok(tests.reduce(Expr::or).unwrap_or_else(|| never(column)))
}

/// Both ends are included, and a date as the high end of a time includes that whole day.
pub(crate) fn between(column: &Column, low: &str, high: &str, scope: &Scope) -> Result<Expr> {
    let reversed = || {
        misconfigured(format!(
            "the range from {low:?} to {high:?} is reversed; put the low end first"
        ))
    };
    if column.kind() != Kind::Float {
        let (low, high) = (span(column, low, scope)?, span(column, high, scope)?);
        return if low.0.min(low.1) > high.0.max(high.1) {
            Err(reversed())
        } else {
            Ok(within(column, (low.0, high.1)))
        };
    }
    let (mut low, high) = (float(column, low)?, float(column, high)?);
    if low > high {
        return Err(reversed());
    }
    if low == float(column, "0")? {
        low = low.arithmetic_negate().map_err(Diagnostic::internal)?;
    }
    Ok(column
        .expr()
        .gt_eq(lit(low))
        .and(column.expr().lt_eq(lit(high))))
}

/// Joins terms in a tree of the least depth: a chain of thousands would overflow the stack.
pub fn balanced(mut terms: Vec<Expr>, join: fn(Expr, Expr) -> Expr) -> Option<Expr> {
    if terms.len() <= 1 {
        return terms.pop();
    }
    let second = terms.split_off(terms.len() / 2);
    Some(join(balanced(terms, join)?, balanced(second, join)?))
}
