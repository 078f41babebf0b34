//! Aggregators of sets.

use datafusion_expr::{Expr, lit};

use super::measure::{Measure, all_present, count_where, total_where};
use super::{Aggregator, Figure};
use crate::Intent::*;
use crate::Weights::{self, *};
use crate::catalogue::NoParams;
use crate::function::label_list;
use crate::function::numbers::{as_float, ratio};
use crate::function::sets::{LABEL_COUNT, LABEL_MASK, LABELS_REACHING, SET_KEY, SET_SIZE};
use crate::summary::{Rank, Summary};
use crate::{Column, Info, Input, Kinds};

const fn info(name: &'static str, summary: &'static str, weights: Weights) -> Info {
    Info::new(name, summary)
        .accepts(Kinds::SET)
        .weights(weights)
        .intents(&[Composition])
}

fn dictionary(column: &Column) -> Expr {
    label_list(column.labels.iter().flat_map(|labels| labels.iter()))
}

/// The labels that at least `least` sets hold.
fn held_by(column: &Column, least: Expr) -> Expr {
    LABELS_REACHING.of([
        Summary::Rank(Rank::Frequencies).of([column.expr()]),
        as_float(least),
        dictionary(column),
    ])
}

fn with_labels(figure: Figure, mask_name: &'static str, labels: Expr, column: &Column) -> Figure {
    figure
        .with(
            mask_name,
            LABEL_MASK.of([labels.clone(), dictionary(column)]),
        )
        .with("popcount", LABEL_COUNT.of([labels.clone()]))
        .with("labels", labels)
}

fn total_size(input: &Input) -> Expr {
    total_where(
        as_float(SET_SIZE.of([input.field().expr()])),
        input.weight.as_ref(),
        None,
    )
}

pub(super) fn frequency() -> Aggregator {
    info(
        "AGG_SET_FREQUENCY",
        "For each label, the number of sets that hold it.",
        Both,
    )
    .lowers(|input, NoParams {}| {
        let counts = Measure::of(input)?.rank(Rank::Frequencies, None);
        let met = LABELS_REACHING.of([counts.clone(), lit(0.0), dictionary(input.field())]);
        Ok(Figure::count(counts)
            .named("per_label_count")
            .with("distinct_labels", LABEL_COUNT.of([met]))
            .with("total_label_observations", total_size(input)))
    })
}

pub(super) fn union() -> Aggregator {
    info(
        "AGG_SET_UNION",
        "The labels that any set holds.",
        Meaningless,
    )
    .lowers(|input, NoParams {}| {
        let labels = held_by(input.field(), lit(1));
        Ok(with_labels(
            Figure::new(labels.clone()),
            "mask_union",
            labels,
            input.field(),
        ))
    })
}

pub(super) fn intersection() -> Aggregator {
    info(
        "AGG_SET_INTERSECTION",
        "The labels that every set holds, nulls aside.",
        Meaningless,
    )
    .lowers(|input, NoParams {}| {
        let labels = held_by(input.field(), count_where(all_present([input.field()])));
        Ok(with_labels(
            Figure::new(labels.clone()),
            "mask_intersection",
            labels,
            input.field(),
        ))
    })
}

pub(super) fn cardinality_sum() -> Aggregator {
    info(
        "AGG_SET_CARDINALITY_SUM",
        "The number of members of all sets together.",
        Both,
    )
    .lowers(|input, NoParams {}| Ok(Figure::count(total_size(input)).named("sum_cardinality")))
}

pub(super) fn cardinality_average() -> Aggregator {
    info(
        "AGG_SET_CARDINALITY_AVG",
        "The mean number of members. An empty set counts as 0.",
        Both,
    )
    .lowers(|input, NoParams {}| {
        let mean = ratio(total_size(input), Measure::of(input)?.size());
        Ok(Figure::new(mean)
            .named("avg_cardinality")
            .with("sum_cardinality", total_size(input)))
    })
}

pub(super) fn distinct_values() -> Aggregator {
    info(
        "AGG_SET_DISTINCT_VALUES",
        "The number of distinct combinations, the empty one included.",
        Meaningless,
    )
    .lowers(|input, NoParams {}| {
        let column = input.field();
        let figure =
            Figure::count(Summary::Rank(Rank::DistinctCount).of([SET_KEY.of([column.expr()])]));
        Ok(with_labels(
            figure,
            "mask_union",
            held_by(column, lit(1)),
            column,
        ))
    })
}
