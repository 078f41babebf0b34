//! Attributes that place a value among all the others.

use arrow::datatypes::DataType;
use datafusion_expr::{Expr, lit};

use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::derivation::Deriver;
use crate::function::numbers::{SQUARE_ROOT, as_float, ratio};
use crate::ordered::Over;
use crate::ordered::ranks::PERCENT_AT_MOST;
use crate::summary::{Moment, Summary};
use crate::{Derivation, Info, Input, Kinds, Weight, Weights};

const fn score(name: &'static str, summary: &'static str, weights: Weights) -> Info {
    Info::new(name, summary)
        .accepts(Kinds::NUMERIC_OR_DECIMAL)
        .weights(weights)
        .intents(&[Prepare, DistributionShape])
        .holds_records()
}

/// The field as a float, on a scale whose origin does not matter. Long integers are counted from
/// their minimum, since a float would lose the digits in which they differ.
fn measured(input: &Input) -> Expr {
    let column = input.field();
    match column.data_type {
        DataType::UInt64 => {
            as_float(column.expr() - Over::default().summary(Summary::Minimum, [column.expr()]))
        }
        _ => column.float(),
    }
}

fn standardised(input: &Input) -> Expr {
    let value = measured(input);
    let moment = |moment| {
        let weight = input.weight.as_ref().map(Weight::float);
        Over::default().summary(
            Summary::Moment(moment),
            [value.clone()].into_iter().chain(weight),
        )
    };
    let deviation = SQUARE_ROOT.of([moment(Moment::PopulationVariance)]);
    ratio(value.clone() - moment(Moment::Mean), deviation)
}

pub(super) fn z_score() -> Deriver {
    let summary = "Population standard deviations from the mean; null if all values are equal.";
    score("ATTR_ZSCORE", summary, Weights::Both).lowers(|input, NoParams {}| {
        Ok(Derivation::float(
            input.slot.output_name(),
            standardised(input),
        ))
    })
}

pub(super) fn t_score() -> Deriver {
    score(
        "ATTR_TSCORE",
        "50 plus 10 times the z-score.",
        Weights::Both,
    )
    .lowers(|input, NoParams {}| {
        let score = lit(50.0) + lit(10.0) * standardised(input);
        Ok(Derivation::float(input.slot.output_name(), score))
    })
}

pub(super) fn normalized() -> Deriver {
    let summary = "From 0 at the minimum to 1 at the maximum; null if all values are equal.";
    score("ATTR_NORMALIZED", summary, Weights::Meaningless).lowers(|input, NoParams {}| {
        let value = measured(input);
        let [least, greatest] = [Summary::Minimum, Summary::Maximum]
            .map(|extreme| Over::default().summary(extreme, [value.clone()]));
        let place = ratio(value - least.clone(), greatest - least);
        Ok(Derivation::float(input.slot.output_name(), place))
    })
}

pub(super) fn percentile() -> Deriver {
    let summary =
        "The percentage of values that are no greater, so that equal values get the same.";
    score("ATTR_PERCENTILE", summary, Weights::Unsupported).lowers(|input, NoParams {}| {
        let value = input.field().comparable();
        let percent = Over::ascending([value.clone()]).call(PERCENT_AT_MOST, [value]);
        Ok(Derivation::float(input.slot.output_name(), percent))
    })
}
