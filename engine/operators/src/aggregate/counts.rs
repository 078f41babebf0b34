//! Aggregators that count.

use arrow::datatypes::DataType;
use datafusion_expr::cast;
use schemars::JsonSchema;
use serde::Deserialize;

use super::measure::{Measure, count_where, size_where};
use super::{Aggregator, Figure};
use crate::Intent::*;
use crate::Weights::*;
use crate::catalogue::NoParams;
use crate::function::numbers::ratio;
use crate::literal::equals_any;
use crate::summary::{ModePart, Rank, Summary};
use crate::{Info, Kind, Kinds};

const TALLIED: Kinds = Kinds::NUMERIC.and(Kind::Category);

pub(super) fn count() -> Aggregator {
    Info::new(
        "AGG_COUNT",
        "The number of values that are not null, or of records if there is no `field`.",
    )
    .may_accept(Kinds::ANY.and(Kind::Vector))
    .weights(Both)
    .intents(&[Describe, Composition])
    .lowers(|input, NoParams {}| {
        let presence = super::measure::all_present(&input.column);
        Ok(Figure::count(size_where(input.weight.as_ref(), presence)))
    })
}

pub(super) fn null_count() -> Aggregator {
    Info::new(
        "AGG_NULL_COUNT",
        "The number of records where the field is null.",
    )
    .accepts(Kinds::ANY.and(Kind::Vector))
    .weights(Meaningless)
    .intents(&[Describe])
    .lowers(|input, NoParams {}| {
        Ok(Figure::count(count_where(Some(
            input.field().expr().is_null(),
        ))))
    })
}

pub(super) fn distinct_count() -> Aggregator {
    Info::new(
        "AGG_DISTINCT_COUNT",
        "The exact number of distinct values, nulls aside.",
    )
    .accepts(Kinds::SCALAR)
    .weights(Meaningless)
    .intents(&[Describe])
    .holds_records()
    .lowers(|input, NoParams {}| {
        let column = input.field();
        let value = match column.kind() {
            // Too wide for a sort key, and its digits tell values apart as well.
            Kind::Decimal => cast(
                cast(column.expr(), DataType::Utf8),
                pulse_format::label_type(),
            ),
            _ => column.value(),
        };
        Ok(Figure::count(Summary::Rank(Rank::DistinctCount).of([value])).named("cardinality"))
    })
}

#[derive(Deserialize, JsonSchema)]
struct Frequency {
    /// The label, number or date to count.
    value: String,
}

pub(super) fn frequency() -> Aggregator {
    Info::new(
        "AGG_FREQUENCY",
        "The number of records with one given value.",
    )
    .accepts(TALLIED)
    .weights(Both)
    .intents(&[Composition])
    .lowers(|input, Frequency { value }| {
        let matches = size_where(
            input.weight.as_ref(),
            Some(equals_any(input.field(), &[value], input.scope)?),
        );
        let share = ratio(matches.clone(), Measure::of(input)?.size());
        Ok(Figure::count(matches)
            .named("match_count")
            .with("share", share))
    })
}

pub(super) fn mode() -> Aggregator {
    Info::new(
        "AGG_MODE",
        "The commonest value; the least of them on a tie.",
    )
    .accepts(TALLIED)
    .weights(Both)
    .intents(&[Describe])
    .holds_records()
    .lowers(|input, NoParams {}| {
        let measure = Measure::of(input)?;
        let part = |part| measure.rank(Rank::Mode(part), None);
        Ok(Figure::new(part(ModePart::Value))
            .named("value")
            .with("count", part(ModePart::Count))
            .with("distinct_count", measure.rank(Rank::DistinctCount, None))
            .with("tie_count", part(ModePart::Ties)))
    })
}

pub(super) fn mode_count() -> Aggregator {
    Info::new(
        "AGG_MODE_COUNT",
        "The number of records with the commonest value.",
    )
    .accepts(TALLIED)
    .weights(Both)
    .intents(&[Describe])
    .holds_records()
    .lowers(|input, NoParams {}| {
        let measure = Measure::of(input)?;
        Ok(
            Figure::count(measure.rank(Rank::Mode(ModePart::Count), None))
                .named("mode_count")
                .with(
                    "mode_value",
                    measure.rank(Rank::Mode(ModePart::Value), None),
                )
                .with("distinct_count", measure.rank(Rank::DistinctCount, None)),
        )
    })
}
