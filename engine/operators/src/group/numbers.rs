//! Groupers that put numbers into buckets.

use datafusion_expr::{Expr, lit};
use pulse_diagnostics::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Grouper, Grouping, Object, with_labels};
use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::function::Function;
use crate::function::labels::{BUCKET_BOUND, BUCKET_RANGE, LABEL_AT};
use crate::function::numbers::{BUCKET_OF, as_float};
use crate::ranges::{RangeKind, RangeSource};
use crate::summary::Summary;
use crate::{Exact, Info, Input, Kind, Kinds, misconfigured};

/// Buckets of the slot's `interval`, whose keys `text` spells.
fn even_buckets(
    input: &Input,
    text: Function,
) -> Result<(Grouping, f64, impl Fn(Expr) -> Expr + Send + Sync + use<>)> {
    let interval = input.slot.interval.unwrap_or(1.0);
    let width = Exact::from_float(interval)
        .filter(|width| (1..1 << 63).contains(&width.digits) && width.scale <= 18);
    let width = lit(width
        .ok_or_else(|| {
            misconfigured(format!(
                "`interval` must be from 1e-18 to 1e18, not {interval}"
            ))
        })?
        .to_string());
    let column = input.field();
    let key = BUCKET_OF.of([column.number(), width.clone()]);
    let of_bucket = move |function: Function| {
        let width = width.clone();
        move |bucket| function.of([bucket, width.clone()])
    };
    let low = of_bucket(BUCKET_BOUND);
    let grouping = Grouping::new(
        key,
        column.nullable || column.kind() == Kind::Float,
        of_bucket(text),
    );
    Ok((grouping, interval, move |bucket| as_float(low(bucket))))
}

/// Without the last bucket, if that is the one of null keys.
fn bounded(buckets: &[Object]) -> &[Object] {
    &buckets[..buckets.partition_point(|bucket| !bucket["key"].is_null())]
}

/// Each bucket's low bound, then the last one's high bound.
pub(super) fn edges(buckets: &[Object]) -> Vec<Value> {
    let buckets = bounded(buckets);
    buckets
        .iter()
        .map(|bucket| &bucket["low"])
        .chain(buckets.last().map(|bucket| &bucket["high"]))
        .cloned()
        .collect()
}

pub(super) fn range() -> Grouper {
    Info::new(
        "GROUP_RANGE",
        "Buckets `interval` wide (default 1), keyed `low-high`, with low included and high not.",
    )
    .accepts(Kinds::NUMERIC_OR_DECIMAL)
    .keys(&["interval"])
    .intents(&[DistributionShape, Describe])
    .lowers(|input, NoParams {}| {
        let (grouping, interval, low) = even_buckets(input, BUCKET_RANGE)?;
        let value = input.field().number();
        let bucket = move |key: Expr| {
            let extreme = |summary: Summary| as_float(summary.of([value.clone()]));
            vec![
                ("low", low(key.clone())),
                ("high", low(key + lit(1i64))),
                ("least", extreme(Summary::Minimum)),
                ("greatest", extreme(Summary::Maximum)),
            ]
        };
        Ok(grouping.bucket(bucket).components(move |mut buckets| {
            let mut extremes: Vec<_> = buckets
                .iter_mut()
                .map(|bucket| (bucket.remove("least"), bucket.remove("greatest")))
                .collect();
            extremes.truncate(bounded(&buckets).len());
            json!({
                "interval": interval,
                "range_min": extremes.first().map(|(least, _)| least),
                "range_max": extremes.last().map(|(_, greatest)| greatest),
                "n_buckets": buckets.len(),
                "edges": edges(&buckets),
                "buckets": buckets,
                "underflow_count": 0,
                "overflow_count": 0,
            })
        }))
    })
}

pub(super) fn rounded() -> Grouper {
    Info::new(
        "GROUP_ROUNDED",
        "Rounds down to a multiple of `interval` (default 1).",
    )
    .accepts(Kinds::NUMERIC_OR_DECIMAL)
    .keys(&["interval"])
    .intents(&[DistributionShape])
    .lowers(|input, NoParams {}| {
        let (grouping, interval, low) = even_buckets(input, BUCKET_BOUND)?;
        Ok(grouping
            .bucket(move |key| vec![("low", low(key.clone())), ("high", low(key))])
            .components(move |buckets| {
                let edges: Vec<&Value> = bounded(&buckets)
                    .iter()
                    .map(|bucket| &bucket["low"])
                    .collect();
                json!({"precision": interval, "edges": edges, "buckets": buckets})
            }))
    })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct LabelledBuckets {
    #[serde(flatten)]
    source: RangeSource,
    /// The key of values in no range. The default is `unmatched`.
    unmatched_label: Option<String>,
}

impl LabelledBuckets {
    pub fn grouping(
        self,
        input: &Input,
        kind: RangeKind,
        value: Expr,
        can_be_null: bool,
    ) -> Result<Grouping> {
        let ranges = self.source.resolve(kind, input.scope)?;
        let unmatched = self.unmatched_label.unwrap_or_else(|| "unmatched".into());
        if ranges.labels().any(|label| label == unmatched) {
            return Err(misconfigured(format!(
                "a range is labelled {unmatched:?}; set another `unmatched_label`"
            )));
        }
        let keys: Vec<&str> = ranges.labels().chain([unmatched.as_str()]).collect();
        if let Some(key) = input
            .slot
            .include
            .iter()
            .flatten()
            .find(|key| !keys.contains(&key.as_str()))
        {
            return Err(
                misconfigured(format!("`include` lists {key:?}, which no range has"))
                    .suggest(key, keys),
            );
        }
        let labels = ranges.label_list(Some(&unmatched));
        let grouping = Grouping::new(ranges.index(value), can_be_null, move |index| {
            LABEL_AT.of([index, labels.clone()])
        });
        let lists_empty = kind == RangeKind::Date && input.slot.include.is_none();
        Ok(Grouping { include: input.slot.include.clone(), ..grouping }.components(move |mut buckets| {
            for (position, label) in ranges.labels().enumerate().filter(|_| lists_empty) {
                if buckets.get(position).is_none_or(|bucket| bucket["key"] != label) {
                    buckets.insert(position, Object::from_iter([("key".into(), label.into()), ("count".into(), 0.into())]));
                }
            }
            json!({"n_ranges": ranges.ranges.len(), "unmatched_label": unmatched, "buckets": with_labels(buckets)})
        }))
    }
}

pub(super) fn numeric_ranges() -> Grouper {
    Info::new(
        "GROUP_NUMERIC_RANGES",
        "One group for each labelled range, with its start included and its end not.",
    )
    .accepts(Kinds::PLAIN)
    .intents(&[CompareGroups, DistributionShape])
    .lowers(|input, buckets: LabelledBuckets| {
        let column = input.field();
        buckets.grouping(
            input,
            RangeKind::Numeric,
            column.expr(),
            column.nullable || column.kind() == Kind::Float,
        )
    })
}
