//! Functions of dates and times, and labelled ranges.

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use datafusion_expr::{Expr, lit};
use pulse_diagnostics::{Diagnostic, Result, codes};

use super::{Call, Declaration};
use crate::formula::fault::invalid;
use crate::formula::kernels::floats::{TO_DATE, TO_SECONDS};
use crate::formula::value::{Type, Value};
use crate::function::calendar::{CALENDAR_PART, DAY_OF, PERIOD_OF, PERIOD_START};
use crate::function::labels::LABEL_AT;
use crate::literal::{parse_date, parse_time};
use crate::ranges::RangeKind;
use crate::{Clock, Column, RangeTable, Slot};

pub(super) const ALL: &[Declaration] = &[
    ("weekday(day)", |call| part(call, "iso_weekday")),
    ("month_index(day)", |call| part(call, "month_index")),
    ("year(day)", |call| part(call, "year")),
    ("quarter(day)", |call| part(call, "quarter")),
    ("month(day)", |call| part(call, "month")),
    ("day(day)", |call| part(call, "day")),
    ("date_trunc(unit, day)", truncate),
    ("to_day(time)", to_day),
    ("range_label(table, x, other?)", range_label),
];

fn date(value: Value) -> Result<Expr> {
    let days = match (&value.kind, value.constant_text()) {
        (_, Some(text)) => {
            let day = parse_date(text)
                .ok_or_else(|| invalid(format!("{text:?} is not a date such as 2025-03-09")))?;
            lit(f64::from(day))
        }
        (Type::Date, _) => value.expr,
        (Type::Time, _) => return Err(value.mismatch("a date; put to_day() around it")),
        (Type::Decimal(_) | Type::Boolean, _) => {
            return Err(value.mismatch("a date, or days since 1970"));
        }
        _ => value.float()?,
    };
    Ok(TO_DATE.of([days]))
}

fn part(call: &mut Call, name: &str) -> Result<Value> {
    Ok(Value::small(
        CALENDAR_PART.of([date(call.argument())?, lit(name)]),
    ))
}

fn truncate(call: &mut Call) -> Result<Value> {
    const UNITS: [&str; 4] = ["week", "month", "quarter", "year"];
    let unit = call.argument();
    let unit = unit.setting("the unit")?;
    if !UNITS.contains(&unit) {
        return Err(invalid(format!("there is no unit {unit:?}")).suggest(unit, UNITS));
    }
    let period = PERIOD_OF.of([date(call.argument())?, lit(unit), lit(0)]);
    Ok(Value::new(
        PERIOD_START.of([period, lit(unit), lit(0)]),
        DataType::Date32,
        Type::Date,
    ))
}

fn to_day(call: &mut Call) -> Result<Value> {
    let (time, scope) = (call.argument(), call.compiler.scope);
    let seconds = match (&time.kind, time.constant_text()) {
        (_, Some(text)) => {
            let span = parse_time(text, scope.settings.time_zone.unwrap_or(Tz::UTC));
            let (first, last) = span.ok_or_else(|| {
                invalid(format!(
                    "{text:?} is not a time such as 2025-03-09T14:00:00Z"
                ))
            })?;
            lit(first.min(last) as f64)
        }
        (Type::Date, _) => return Err(time.mismatch("a datetime; leave out to_day()")),
        (Type::Time, _) => time.expr,
        _ => time.float()?,
    };
    let any_time = Column::derived(
        "",
        DataType::Timestamp(arrow::datatypes::TimeUnit::Second, None),
    );
    let local =
        Clock::for_slot(&Slot::default(), &any_time, scope)?.local(TO_SECONDS.of([seconds]));
    Ok(Value::new(DAY_OF.of([local]), DataType::Date32, Type::Date))
}

fn range_label(call: &mut Call) -> Result<Value> {
    let (name, value, other) = (call.argument(), call.argument(), call.argument());
    let name = name.setting("the name of a range table")?;
    let table = RangeTable::named(name, call.compiler.scope)?;
    let other = if other.is_nil() {
        None
    } else {
        Some(other.setting("the label for other values")?)
    };
    let mismatch = |bounds: &str, fix: &str| {
        let message = format!(
            "the table {name:?} is bounded by {bounds}, but this is {}; {fix}",
            value.describe()
        );
        Err(Diagnostic::new(codes::PULSE_RANGE_TABLE_KIND_MISMATCH, message).with("table", name))
    };
    let position = table.index(match (table.kind, &value.kind) {
        (Some(RangeKind::Date), Type::Time) => return mismatch("dates", "put to_day() around it"),
        (Some(RangeKind::Numeric), Type::Date | Type::Time) => {
            return mismatch("numbers", "choose a table of dates");
        }
        (Some(RangeKind::Date), _) => date(value)?,
        (_, Type::Float) => value.defined(),
        _ => value.finite()?,
    });
    let is_new = |other: &&str| table.labels().all(|label| label != *other);
    let longest = table.labels().chain(other).map(str::len).max().unwrap_or(0);
    Ok(Value {
        labels: Some(table.labels().chain(other.filter(is_new)).collect()),
        ..Value::label(LABEL_AT.of([position, table.label_list(other)]), longest)
    })
}
