//! Aggregators that depend on the order of values.

use arrow::datatypes::DataType;
use datafusion_expr::{Expr, cast, lit, when};
use pulse_diagnostics::{Diagnostic, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::measure::{Measure, count_where};
use super::{Aggregator, Figure};
use crate::Intent::*;
use crate::Weights::*;
use crate::catalogue::NoParams;
use crate::function::label_list;
use crate::function::labels::{LABEL_AT, LEVEL_OF};
use crate::function::numbers::{FINITE, RANK_ABOVE, RANK_BELOW, as_float};
use crate::summary::{QuantilePart, Rank, Scaling, Summary};
use crate::{Info, Input, Kind, Kinds, misconfigured};

/// How the labels of a category are ordered.
#[derive(Deserialize, JsonSchema)]
struct Order {
    /// For a category: its labels are in order as stored.
    ordered: Option<bool>,
    /// For a category: its labels, lowest first. Records with another label are left out.
    levels: Option<Vec<String>>,
}

/// A category as ranks in a list of its labels.
struct Levels {
    labels: Expr,
    rank: Expr,
    unlisted: Expr,
}

impl Order {
    fn levels(self, input: &Input) -> Result<Option<Levels>> {
        let column = input.field();
        let fault = |reason: &str, message: &str| {
            Err(misconfigured(message)
                .with("reason", reason)
                .with("field", &column.name))
        };
        let labels = match (
            column.kind() == Kind::Category,
            self.ordered,
            &self.levels,
            &column.labels,
        ) {
            (false, None | Some(false), None, _) => return Ok(None),
            (false, ..) => {
                return fault(
                    "ordered_needs_categorical",
                    "`ordered` and `levels` are for a category; leave them out",
                );
            }
            (true, Some(false), Some(_), _) => {
                return fault(
                    "ordered_false_with_levels",
                    "`levels` gives an order; leave `ordered` out",
                );
            }
            (true, _, Some(levels), _) if levels.is_empty() => {
                return fault("empty_levels", "`levels` needs at least one label");
            }
            (true, _, Some(levels), _)
                if levels.iter().collect::<hashbrown::HashSet<_>>().len() < levels.len() =>
            {
                return fault(
                    "duplicate_level",
                    "`levels` lists a label twice; list each once",
                );
            }
            (true, _, Some(levels), _) => {
                let levels = levels.iter().map(String::as_str);
                column
                    .check_labels(levels.clone())
                    .map_err(|fault| fault.with("reason", "unknown_level"))?;
                label_list(levels)
            }
            (true, Some(true), None, Some(stored)) => label_list(stored.iter()),
            (true, ..) => {
                let mut fault = column
                    .clone()
                    .expect(Kinds::NUMERIC, input.operator)
                    .expect_err("a category is not numeric");
                fault.message += "; to order its labels, list them lowest first in `params.levels`";
                return Err(fault);
            }
        };
        let rank = LEVEL_OF.of([column.expr(), labels.clone()]);
        let unlisted = count_where(Some(
            column.expr().is_not_null().and(rank.clone().is_null()),
        ));
        Ok(Some(Levels {
            labels,
            rank,
            unlisted,
        }))
    }
}

impl Levels {
    fn figure(self, rank: Expr) -> Figure {
        Figure::new(LABEL_AT.of([rank, self.labels])).with("n_unlisted", self.unlisted)
    }

    fn quantile(&self, input: &Input, probability: f64) -> Result<Expr> {
        Ok(Measure {
            value: self.rank.clone(),
            ..Measure::of(input)?
        }
        .rank(Rank::DiscreteQuantile, Some(probability)))
    }
}

fn extreme(
    name: &'static str,
    summary: &'static str,
    function: Summary,
    component: &'static str,
) -> Aggregator {
    Info::new(name, summary)
        .accepts(Kinds::SCALAR)
        .weights(Meaningless)
        .intents(&[Describe])
        .lowers(move |input, order: Order| {
            let column = input.field();
            Ok(match order.levels(input)? {
                Some(levels) => {
                    let rank = function.of([levels.rank.clone()]);
                    levels.figure(rank).named(component)
                }
                None if column.kind() == Kind::Decimal => {
                    Figure::decimal(function.of([column.value()]))
                }
                None => Figure::new(function.of([column.value()])).named(component),
            })
        })
}

pub(super) fn minimum() -> Aggregator {
    extreme("AGG_MIN", "The least value.", Summary::Minimum, "min")
}

pub(super) fn maximum() -> Aggregator {
    extreme("AGG_MAX", "The greatest value.", Summary::Maximum, "max")
}

pub(super) fn range() -> Aggregator {
    Info::new(
        "AGG_RANGE",
        "The greatest value less the least: days for a date, seconds for a datetime.",
    )
    .accepts(Kinds::NUMERIC)
    .weights(Meaningless)
    .intents(&[Describe, DistributionShape])
    .lowers(|input, NoParams {}| {
        let column = input.field();
        let [least, greatest] =
            [Summary::Minimum, Summary::Maximum].map(|function| function.of([column.value()]));
        let exact = |extreme: &Expr| match column.kind() {
            Kind::Date | Kind::DateTime => cast(
                cast(extreme.clone(), DataType::Int64),
                DataType::Decimal128(20, 0),
            ),
            _ => cast(extreme.clone(), DataType::Decimal128(20, 0)),
        };
        let range = match column.kind() {
            Kind::Float => FINITE.of([as_float(greatest.clone()) - as_float(least.clone())]),
            _ => exact(&greatest) - exact(&least),
        };
        Ok(Figure::new(range).with("min", least).with("max", greatest))
    })
}

/// One part of a quantile, and the quantile's fractional rank from 0.
fn quantile(input: &Input, probability: f64) -> Result<(impl Fn(QuantilePart) -> Expr, Expr)> {
    let measure = Measure::of(input)?;
    let (scaling, size) = match measure.weight.as_ref().filter(|_| measure.is_survey()) {
        Some(weight) => {
            let counts = measure
                .presence
                .clone()
                .into_iter()
                .fold(weight.float().gt(lit(0.0)), Expr::and);
            (Scaling::ToRows, count_where(Some(counts)))
        }
        None => (Scaling::None, measure.size()),
    };
    let size = as_float(size);
    let rank = when(
        size.clone().gt_eq(lit(1.0)),
        lit(probability) * (size - lit(1.0)),
    )
    .end()
    .map_err(Diagnostic::recover)?;
    Ok((
        move |part| measure.rank(Rank::Quantile(part, scaling), Some(probability)),
        rank,
    ))
}

const fn quantile_info(name: &'static str, summary: &'static str) -> Info {
    Info::new(name, summary)
        .accepts(Kinds::NUMERIC.and(Kind::Category))
        .weights(Both)
        .intents(&[Describe, DistributionShape])
        .holds_records()
}

pub(super) fn median() -> Aggregator {
    quantile_info(
        "AGG_MEDIAN",
        "The exact middle value; halfway between the middle two of an even count.",
    )
    .lowers(|input, order: Order| {
        let (figure, low, high) = match order.levels(input)? {
            Some(levels) => {
                let rank = levels.quantile(input, 0.5)?;
                (levels.figure(rank.clone()), rank.clone(), rank)
            }
            None => {
                let (part, rank) = quantile(input, 0.5)?;
                (
                    Figure::new(part(QuantilePart::Value)),
                    RANK_BELOW.of([rank.clone()]),
                    RANK_ABOVE.of([rank]),
                )
            }
        };
        Ok(figure
            .named("median")
            .with("position_low", low)
            .with("position_high", high))
    })
}

#[derive(Deserialize, JsonSchema)]
struct Percentile {
    /// From 0 to 100.
    percentile: f64,
    #[serde(flatten)]
    order: Order,
}

pub(super) fn percentile() -> Aggregator {
    let summary = "The exact percentile, interpolated as R's type 7 does; for a category, type 1.";
    quantile_info("AGG_PERCENTILE", summary).lowers(|input, Percentile { percentile, order }| {
        if !(0.0..=100.0).contains(&percentile) {
            return Err(misconfigured(format!(
                "`params.percentile` must be from 0 to 100, not {percentile}"
            )));
        }
        let probability = percentile / 100.0;
        let figure = match order.levels(input)? {
            Some(levels) => {
                let rank = levels.quantile(input, probability)?;
                levels
                    .figure(rank.clone())
                    .named("lower")
                    .named("upper")
                    .with("position", rank)
                    .with("method", lit("type1"))
            }
            None => {
                let (part, rank) = quantile(input, probability)?;
                Figure::new(part(QuantilePart::Value))
                    .with("lower", part(QuantilePart::Lower))
                    .with("upper", part(QuantilePart::Upper))
                    .with("position", RANK_BELOW.of([rank]))
                    .with("method", lit("linear"))
            }
        };
        Ok(figure.named("value").with("p", lit(percentile)))
    })
}
