//! Buckets of equal size.

use datafusion_expr::lit;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::numbers::edges;
use super::{Grouper, Grouping};
use crate::Intent::*;
use crate::function::label_list;
use crate::function::labels::LABEL_AT;
use crate::function::numbers::as_float;
use crate::ordered::Over;
use crate::ordered::quantiles::EVEN_BUCKET;
use crate::ordered::ranks::WEIGHTED_BUCKET;
use crate::summary::Summary;
use crate::{Info, Kind, Kinds, WeightKind, Weights, misconfigured};

const MOST_BUCKETS: f64 = 10_000.0;

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Fit {
    #[default]
    Global,
    Within,
}

#[derive(Deserialize, JsonSchema)]
struct Quantiles {
    /// `global` (the default) cuts all records at once; `within` cuts each group of the groupers before it.
    #[serde(default)]
    fit: Fit,
}

pub(super) fn quantile() -> Grouper {
    Info::new(
        "GROUP_QUANTILE",
        "`interval` buckets (default 4) of equal size, keyed Q1, D1, P1 or B1 up. Ties are cut in record order.",
    )
    .accepts(Kinds::NUMERIC_OR_DECIMAL)
    .keys(&["interval"])
    .weights(Weights::Both)
    .intents(&[DistributionShape, CompareGroups])
    .holds_records()
    .lowers(|input, Quantiles { fit }| {
        let count = input.slot.interval.unwrap_or(4.0);
        if !((1.0..=MOST_BUCKETS).contains(&count) && count.fract() == 0.0) {
            return Err(misconfigured(format!(
                "`interval` is the number of buckets, a whole number from 1 to {MOST_BUCKETS}, not {count}"
            )));
        }
        let (count, column) = (count as u32, input.field());
        let (value, record) = (column.comparable_number(), input.scope.record_number());
        let key = match &input.weight {
            None => Over::ascending([record]).call(EVEN_BUCKET, [value, lit(count)]),
            Some(weight) => {
                let rescales = lit(weight.kind == WeightKind::Probability);
                Over::ascending([value.clone(), record]).call(WEIGHTED_BUCKET, [value, lit(count), weight.float(), rescales])
            }
        };
        let letter = match count {
            4 => 'Q',
            10 => 'D',
            100 => 'P',
            _ => 'B',
        };
        let labels: Vec<String> = (1..=count).map(|number| format!("{letter}{number}")).collect();
        let labels = label_list(labels.iter().map(String::as_str));
        let can_be_null = column.nullable || column.kind() == Kind::Float || input.weight.is_some();
        let grouping = Grouping {
            fits_within: fit == Fit::Within,
            ..Grouping::new(key, can_be_null, move |bucket| LABEL_AT.of([bucket, labels.clone()]))
        };
        let extremes = [("low", Summary::Minimum), ("high", Summary::Maximum)]
            .map(|(name, extreme)| (name, as_float(extreme.of([column.number()]))));
        Ok(grouping.bucket(move |_| extremes.to_vec()).components(move |buckets| {
            json!({"n_quantiles": count, "method": "linear", "edges": edges(&buckets), "buckets": buckets})
        }))
    })
}
