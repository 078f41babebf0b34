//! Windows: columns read off the ordered rows of the result, or off the records if nothing is
//! aggregated. They never reorder the rows.

mod changes;
mod lags;
mod positions;
mod sums;

use std::sync::LazyLock;

use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Intent::*;
use crate::derivation::Deriver;
use crate::formula::{self, Site};
use crate::ordered::Over;
use crate::{Derivation, Family, Info, Input, Kinds, Weights, misconfigured};

pub static WINDOWS: LazyLock<Family<Derivation>> = LazyLock::new(|| Family {
    list: "windows",
    keys: &["label", "for_each"],
    operators: vec![
        positions::row_number(),
        positions::rank(),
        positions::dense_rank(),
        changes::lag(),
        changes::lead(),
        changes::delta(),
        changes::percent_change(),
        sums::running_sum(),
        sums::running_average(),
        sums::moving_average(),
        lags::exponential_average(),
        lags::distributed_lag(),
        sums::share(),
        sums::lift(),
        formula(),
    ],
    unsupported: &[],
});

/// Gives a wrong key or param of a window the code that windows have for it.
pub fn recode(mut fault: Diagnostic) -> Diagnostic {
    let mut details = ["slot", "expression", "suggestions"].iter();
    let is_about_more = details.any(|key| fault.details.contains_key(*key));
    if fault.code == codes::PROCESSING_CONFIG && !is_about_more {
        fault.code = codes::PULSE_WINDOW_INVALID;
    }
    fault
}

/// A window over ordered rows.
const fn ordered(name: &'static str, summary: &'static str) -> Info {
    Info::new(name, summary)
        .keys(&["partition_by", "order_by"])
        .weights(Weights::Meaningless)
        .intents(&[ChangeOverTime])
        .holds_records()
}

/// The same, of a number.
const fn of_numbers(name: &'static str, summary: &'static str) -> Info {
    ordered(name, summary).accepts(Kinds::NUMERIC_OR_DECIMAL)
}

const FRAME_KEYS: &[&str] = &["partition_by", "order_by", "frame"];

fn partitions(input: &Input) -> Result<Over> {
    let names = input.slot.partition_by.iter().flatten();
    let keys = names.map(|name| {
        Ok(input
            .other("partition_by", name, Kinds::SCALAR)?
            .comparable())
    });
    Ok(Over::default().within(keys.collect::<Result<Vec<_>>>()?))
}

/// The slot's own order, in which rows can tie.
fn tied_order(input: &Input) -> Result<Over> {
    let keys = input.slot.order_by.as_deref().unwrap_or_default();
    if keys.is_empty() {
        return Err(misconfigured(format!(
            r#"{} needs an `order_by`, such as [{{"field": "date"}}]"#,
            input.operator
        )));
    }
    let keys = keys
        .iter()
        .map(|key| input.scope.column(&key.field)?.sort(key.desc));
    Ok(Over {
        order_by: keys.collect::<Result<_>>()?,
        ..partitions(input)?
    })
}

/// The slot's order, with ties left in the order that the rows came in.
fn order(input: &Input) -> Result<Over> {
    let mut over = tied_order(input)?;
    over.order_by.extend(input.scope.row_order());
    Ok(over)
}

#[derive(Deserialize, JsonSchema)]
struct Formula {
    /// A formula of this row's columns and earlier windows.
    expression: String,
}

fn formula() -> Deriver {
    Info::new(
        "WIN_FORMULA",
        "A number from the row's own columns, aggregations and earlier windows among them.",
    )
    .intents(&[Prepare, CompareGroups])
    .lowers(|input, Formula { expression }| {
        let formula = formula::compile(&expression, input.scope, Site::Window)?;
        Ok(Derivation::float(input.slot.output_name(), formula.expr))
    })
}
