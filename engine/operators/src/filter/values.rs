//! Filters on the value of one scalar field.

use datafusion_expr::{Expr, lit};
use pulse_diagnostics::{Diagnostic, Result};

use super::Filter;
use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::function::sets::SET_SIZE;
use crate::literal::{between, equals_any};
use crate::ranges::{RangeKind, RangeSource};
use crate::zone::ZONE_KEYS;
use crate::{Clock, Info, Input, Kind, Kinds, misconfigured};

pub(super) const fn of_values(name: &'static str, summary: &'static str, kinds: Kinds) -> Info {
    Info::new(name, summary)
        .accepts(kinds)
        .keys(&["values"])
        .intents(&[Prepare])
}

fn wrong_values(input: &Input, wanted: &str) -> Diagnostic {
    misconfigured(format!("{} needs \"values\": {wanted}", input.operator))
}

pub(super) fn listed<'a>(input: &'a Input) -> Result<&'a [String]> {
    input
        .slot
        .values
        .as_deref()
        .ok_or_else(|| wrong_values(input, "a list of the values to match"))
}

pub(super) fn include() -> Filter {
    of_values(
        "FILTER_INCLUDE",
        "Keeps records whose value is one of `values`.",
        Kinds::SCALAR,
    )
    .lowers(|input, NoParams {}| equals_any(input.field(), listed(input)?, input.scope))
}

pub(super) fn exclude() -> Filter {
    of_values(
        "FILTER_EXCLUDE",
        "Drops records whose value is one of `values`. Nulls are kept.",
        Kinds::SCALAR,
    )
    .lowers(|input, NoParams {}| {
        Ok(equals_any(input.field(), listed(input)?, input.scope)?.is_not_true())
    })
}

pub(super) fn range() -> Filter {
    of_values(
        "FILTER_RANGE",
        "Keeps values from `values[0]` to `values[1]`, both included.",
        Kinds::NUMERIC_OR_DECIMAL,
    )
    .lowers(|input, NoParams {}| match input.slot.values() {
        [low, high] => between(input.field(), low, high, input.scope),
        _ => Err(wrong_values(
            input,
            r#"[low, high], with "-inf" or "inf" for an open end"#,
        )),
    })
}

pub(super) fn null() -> Filter {
    of_values(
        "FILTER_NULL",
        "Keeps nulls for `values` `[\"is_null\"]`, and the rest for `[\"is_not_null\"]`.",
        Kinds::ANY.and(Kind::Vector),
    )
    .lowers(|input, NoParams {}| match input.slot.values() {
        [mode] if mode == "is_null" => Ok(input.field().expr().is_null()),
        [mode] if mode == "is_not_null" => Ok(input.field().expr().is_not_null()),
        _ => Err(wrong_values(input, r#"["is_null"] or ["is_not_null"]"#)),
    })
}

pub(super) fn is_true() -> Filter {
    let summary =
        "Keeps a true boolean; with `values` `[\"truthy\"]`, anything but 0, NaN, empty and null.";
    of_values("FILTER_TRUE", summary, Kinds::ANY).lowers(|input, NoParams {}| Ok(truth(input)?.0))
}

pub(super) fn is_false() -> Filter {
    let summary = "Keeps a false boolean; with `values` `[\"truthy\"]`, 0, NaN, empty and null.";
    of_values("FILTER_FALSE", summary, Kinds::ANY).lowers(|input, NoParams {}| {
        let (truth, is_strict) = truth(input)?;
        Ok(if is_strict {
            truth.is_false()
        } else {
            truth.is_not_true()
        })
    })
}

/// The field as a boolean, and whether it is one strictly.
fn truth(input: &Input) -> Result<(Expr, bool)> {
    let column = input.field();
    let is_strict = match input.slot.values() {
        [] => true,
        [mode] if mode == "strict" || mode == "truthy" => mode == "strict",
        _ => return Err(wrong_values(input, r#"["strict"] or ["truthy"]"#)),
    };
    let truth = match column.kind() {
        Kind::Boolean => column.expr(),
        _ if is_strict => {
            return Err(wrong_values(
                input,
                &format!(r#"["truthy"], since {:?} is not a boolean"#, column.name),
            ));
        }
        Kind::Category => column.expr().not_eq(lit("")),
        Kind::Set => SET_SIZE.of([column.expr()]).gt(lit(0)),
        Kind::Float => crate::function::numbers::as_float(column.comparable()).not_eq(lit(0.0)),
        _ => !equals_any(column, &["0".to_owned()], input.scope)?,
    };
    Ok((truth, is_strict))
}

pub(super) fn date_ranges() -> Filter {
    Info::new(
        "FILTER_DATE_RANGES",
        "Keeps records whose local day is in any of the ranges, both ends included.",
    )
    .accepts(Kinds::TEMPORAL)
    .keys(ZONE_KEYS)
    .intents(&[Prepare, ChangeOverTime])
    .lowers(|input, source: RangeSource| {
        let ranges = source.resolve(RangeKind::Date, input.scope)?;
        Ok(ranges
            .index(Clock::of(input)?.date(input.field()))
            .lt(lit(ranges.ranges.len() as u32)))
    })
}
