//! Sums, and the ratios of sums.

use std::sync::Arc;

use arrow::datatypes::{DataType, Float64Type, UInt64Type};
use datafusion_expr::cast;
use schemars::JsonSchema;
use serde::Deserialize;

use super::measure::{Measure, all_present, only_where};
use super::{Aggregator, Figure};
use crate::Intent::*;
use crate::Weights::*;
use crate::catalogue::NoParams;
use crate::function::{Function, numbers};
use crate::summary::{DecimalFigure, Moment, Rank, Summary};
use crate::{Info, Kind, Kinds, Weight, WeightKind, WeightSpec, misconfigured};

pub(super) fn sum() -> Aggregator {
    Info::new(
        "AGG_SUM",
        "The sum, exact for integers and decimals; 0 over no values.",
    )
    .accepts(Kinds::NUMERIC_OR_DECIMAL)
    .weights(Both)
    .intents(&[Describe, Composition])
    .lowers(|input, NoParams {}| {
        let measure = Measure::of(input)?;
        Ok(if measure.is_decimal() {
            Figure::decimal(measure.sum())
        } else {
            Figure::new(measure.sum()).named("sum")
        })
    })
}

fn with_weighted_components(figure: Figure, measure: &Measure) -> Figure {
    figure
        .named("weighted_mean")
        .with("sum_weighted", measure.sum())
        .with("m2_weighted", measure.moment(Moment::M2))
        .with("sum_weights_sq", measure.squared_weights())
        .with("weighted_variance", measure.sample_variance())
}

pub(super) fn average() -> Aggregator {
    Info::new("AGG_AVERAGE", "The mean.")
        .accepts(Kinds::NUMERIC_OR_DECIMAL)
        .weights(Both)
        .intents(&[Describe, CompareGroups])
        .lowers(|input, NoParams {}| {
            let measure = Measure::of(input)?;
            if measure.is_decimal() {
                return Ok(Figure::decimal(
                    Summary::Decimal(DecimalFigure::Mean).of([measure.value]),
                ));
            }
            let figure = Figure::new(measure.mean()).with("sum", measure.sum());
            Ok(if measure.weight.is_some() {
                with_weighted_components(figure, &measure)
            } else {
                figure
            })
        })
}

#[derive(Deserialize, JsonSchema)]
struct WeightedMean {
    /// A probability weight for this slot alone.
    weight_field: Option<String>,
}

pub(super) fn weighted_mean() -> Aggregator {
    Info::new(
        "AGG_WEIGHTED_MEAN",
        "The mean under a weight, which it requires.",
    )
    .accepts(Kinds::NUMERIC)
    .weights(Both)
    .intents(&[Describe])
    .lowers(|input, WeightedMean { weight_field }| {
        let weight = match (weight_field, &input.slot.weight) {
            (Some(field), None) => Some(Weight::new(
                &WeightSpec {
                    field,
                    kind: Some(WeightKind::Probability),
                },
                input.scope,
            )?),
            (Some(field), Some(own)) if own.as_ref().is_none_or(|own| own.field != field) => {
                return Err(misconfigured(
                    "`weight_field` disagrees with the slot's `weight`; give only one",
                ));
            }
            _ => input.weight.clone(),
        };
        if weight.is_none() {
            return Err(misconfigured(
                "give a `weight` or `params.weight_field`, or use AGG_AVERAGE",
            ));
        }
        let measure = Measure::of_column(input.field(), weight.clone())?;
        Ok(Figure {
            weight,
            ..with_weighted_components(Figure::new(measure.mean()), &measure)
        })
    })
}

#[derive(Deserialize, JsonSchema)]
struct Ratio {
    /// The column whose sum is divided.
    numerator_field: String,
    /// The column whose sum divides it.
    denominator_field: String,
}

pub(super) fn ratio() -> Aggregator {
    Info::new("AGG_RATIO", "One sum over another, across the records that have both values. `field` only names the output.")
        .may_accept(Kinds::ANY)
        .weights(Both)
        .intents(&[Describe, CompareGroups])
        .lowers(|input, fields: Ratio| {
            let above = input.other("numerator_field", &fields.numerator_field, Kinds::NUMERIC_OR_DECIMAL)?;
            let below = input.other("denominator_field", &fields.denominator_field, Kinds::NUMERIC_OR_DECIMAL)?;
            let both = all_present([&above, &below]);
            let sum = |column| Ok(only_where(Measure::of_column(column, input.weight.clone())?.sum(), both.clone()));
            let (numerator, denominator) = (sum(&above)?, sum(&below)?);
            let figure = Figure::new(numbers::ratio(numerator.clone(), denominator.clone()));
            Ok(Figure { presence: both, ..figure }.named("ratio").with("numerator", numerator).with("denominator", denominator))
        })
}

/// The float with the bits of a `u64`, which carries it unrounded in a weight's place.
const SAME_BITS: Function = Function {
    name: "same_bits",
    returns: |_| DataType::Float64,
    run: |arguments| {
        let wholes = arguments.primitives::<UInt64Type>(0)?;
        Ok(Arc::new(wholes.unary::<_, Float64Type>(f64::from_bits)))
    },
};

#[derive(Deserialize, JsonSchema)]
struct DistinctSum {
    /// The key that each value belongs to.
    distinct_by: String,
}

pub(super) fn distinct_sum() -> Aggregator {
    Info::new(
        "AGG_DISTINCT_SUM",
        "The sum with each key counted once. A key with two different values is an error.",
    )
    .accepts(Kinds::NUMERIC)
    .weights(Meaningless)
    .intents(&[Describe])
    .holds_records()
    .lowers(|input, DistinctSum { distinct_by }| {
        let key = input.other(
            "distinct_by",
            &distinct_by,
            Kinds::NUMERIC.and(Kind::Category),
        )?;
        let column = input.field();
        let (total, value) = match column.data_type {
            DataType::UInt32 | DataType::UInt64 => (
                Rank::DistinctWholeTotal,
                SAME_BITS.of([cast(column.expr(), DataType::UInt64)]),
            ),
            _ => (Rank::DistinctTotal, column.float()),
        };
        let read = |rank| Summary::Rank(rank).of([key.value(), value.clone()]);
        Ok(Figure::new(read(total))
            .named("sum")
            .with("distinct_count", read(Rank::DistinctKeys)))
    })
}
