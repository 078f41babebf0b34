//! Windows over several scan blocks, against a naive implementation.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use pulse_tests::{difference, seeded};
use serde_json::{Value, json};

use super::column;
use crate::cohort;

const RECORDS: usize = 70_000;

/// Its owner, its time, and its amount in eighths.
type Record = (Option<u16>, Option<u8>, Option<i16>);

fn csv(records: &[Record]) -> String {
    let mut text = "id,owner,time,amount\n".to_owned();
    for (id, (owner, time, eighths)) in records.iter().enumerate() {
        let owner = owner.map(|owner| format!("owner{owner}"));
        // Times that differ only in their last bits, beside ones that differ in their first.
        let time = time.map(|time| {
            (f64::from(time / 8) * 1e3 - 3e3 + f64::from(time % 8) * 1e-11).to_string()
        });
        let amount = eighths.map(|eighths| (f64::from(eighths) / 8.0).to_string());
        text += &format!(
            "{id},{}\n",
            [owner, time, amount]
                .map(Option::unwrap_or_default)
                .join(",")
        );
    }
    text
}

fn naive(records: &[Record]) -> BTreeMap<&'static str, Vec<Value>> {
    let mut columns: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    let mut set = |name, row: usize, value| {
        columns
            .entry(name)
            .or_insert_with(|| vec![Value::Null; RECORDS])[row] = value
    };
    let amount = |row: &usize| records[*row].2.map(|eighths| f64::from(eighths) / 8.0);
    let mut rows: Vec<usize> = (0..RECORDS).collect();
    rows.sort_by_key(|&row| (records[row].1.is_none(), records[row].1));
    for (place, &row) in rows.iter().enumerate() {
        set("place", row, json!(place + 1));
    }
    let timed = rows.iter().filter(|&&row| records[row].1.is_some()).count();
    for &row in &rows[..timed] {
        let below = rows[..timed].partition_point(|&other| records[other].1 < records[row].1);
        set("bucket", row, json!(below * 100 / timed));
    }
    rows.sort_by_key(|&row| (records[row].0, Reverse(records[row].1), row));
    for partition in rows.chunk_by(|&one, &other| records[one].0 == records[other].0) {
        let total: f64 = partition.iter().filter_map(amount).sum();
        for (place, &row) in partition.iter().enumerate() {
            let frame = &partition[place.saturating_sub(3)..partition.len().min(place + 2)];
            let earlier = partition[..place].last().and_then(amount);
            let rank = partition.partition_point(|&other| records[other].1 > records[row].1);
            set(
                "sum",
                row,
                json!(
                    frame
                        .iter()
                        .filter_map(amount)
                        .reduce(|sum, next| sum + next)
                ),
            );
            set(
                "delta",
                row,
                json!(amount(&row).zip(earlier).map(|(now, before)| now - before)),
            );
            set("rank", row, json!(rank + 1));
            set(
                "share",
                row,
                json!(amount(&row).map(|amount| amount / total)),
            );
        }
    }
    columns
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(1) })]

    #[test]
    fn windows_agree_with_a_naive_implementation_on_any_number_of_threads(
        records in vec((weighted(0.9, 0..900u16), weighted(0.95, 0..64u8), weighted(0.8, any::<i16>())), RECORDS),
    ) {
        let workspace = cohort(&csv(&records));
        let (by_owner, latest) = (["owner"], json!([{"field": "time", "desc": true}]));
        let expected = naive(&records);
        let request = json!({
            "features": [{"type": "FEAT_BUCKETIZE", "label": "bucket", "field": "time", "params": {"quantiles": 100}}],
            "windows": [
                {"type": "WIN_ROW_NUMBER", "label": "place", "order_by": [{"field": "time"}]},
                {"type": "WIN_RUNNING_SUM", "label": "sum", "field": "amount", "partition_by": by_owner, "order_by": latest,
                 "frame": {"preceding": 3, "following": 1}},
                {"type": "WIN_DELTA", "label": "delta", "field": "amount", "partition_by": by_owner, "order_by": latest},
                {"type": "WIN_RANK", "label": "rank", "partition_by": by_owner, "order_by": latest},
                {"type": "WIN_SHARE", "label": "share", "field": "amount", "partition_by": by_owner},
            ],
            "return": {"include": expected.keys().map(|name| format!("data[*].{name}")).collect::<Value>()},
        });
        let [alone, shared] = ["1", "3"].map(|threads| workspace.api("process", request.clone(), &["--threads", threads]));
        assert!(alone == shared, "the answer depends on the number of threads");
        for (name, expected) in expected {
            let found = column(&alone["data"]["data"], name);
            assert_eq!(difference(&found, &json!(expected), 1e-12), None, "{name}");
        }

        // The stock operators would take what they need from outside the pool.
        let score = json!({
            "attributes": [{"type": "ATTR_ZSCORE", "field": "amount", "label": "z"}],
            "aggregations": [{"type": "AGG_MAX", "field": "z"}],
        });
        for request in [request, score] {
            let cramped = workspace.api("process", request, &["--limit", "max_estimated_memory=400000"]);
            assert_eq!(cramped["errors"][0]["details"]["limit"], "max_estimated_memory");
        }
    }
}
