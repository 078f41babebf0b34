//! The working behind each figure.

use serde_json::{Map, Value, json};

use super::cell::Cell;
use super::rows::Rows;
use super::totals::Totals;
use crate::plan::{Role, Stage};

type Object = Map<String, Value>;

fn object(value: Value) -> Object {
    if let Value::Object(object) = value {
        object
    } else {
        Object::new()
    }
}

/// The blocks that are wanted and not empty. Those of groups describe `rows`.
pub(super) fn components(totals: &Totals, rows: &Rows) -> Value {
    let blocks: [(&str, &dyn Fn() -> Value); 5] = [
        ("aggregations", &|| aggregations(totals, rows)),
        ("groupers", &|| {
            totals
                .program
                .buckets
                .iter()
                .enumerate()
                .map(|(index, buckets)| grouper(totals, index, buckets))
                .collect()
        }),
        ("filterers", &|| filters(totals)),
        ("run", &|| run(totals)),
        ("attributes", &|| attributes(totals)),
    ];
    let wanted = blocks
        .into_iter()
        .filter(|(name, _)| totals.analysis.shape.wants_component(name));
    wanted
        .map(|(name, block)| (name, block()))
        .filter(|(_, block)| block.as_array().is_none_or(|entries| !entries.is_empty()))
        .collect()
}

fn aggregations(totals: &Totals, rows: &Rows) -> Value {
    let keys: Vec<Vec<Value>> = (0..totals.analysis.groups.len())
        .filter_map(|group| rows.hidden(Role::Key { group }))
        .collect();
    let entries = totals
        .analysis
        .aggregations
        .iter()
        .enumerate()
        .map(|(index, aggregation)| {
            let role = Role::Components { aggregation: index };
            let mut entry = Object::from_iter(
                aggregation
                    .label
                    .clone()
                    .map(|label| ("label".into(), label.into())),
            );
            entry.extend(totals.get(role).map(object).unwrap_or_default());
            if let Some(groups) = rows.hidden(role).filter(|groups| !groups.is_empty()) {
                let groups = groups.into_iter().enumerate().map(|(row, components)| {
                    let key = keys.iter().map(|texts| texts[row].clone()).collect();
                    [("group_key".to_owned(), key)]
                        .into_iter()
                        .chain(object(components))
                        .collect::<Value>()
                });
                entry.insert("groups".into(), groups.collect());
            }
            entry
        });
    entries.collect()
}

fn grouper(totals: &Totals, index: usize, buckets: &Stage) -> Value {
    let group = &totals.analysis.groups[index];
    let buckets = buckets
        .batches()
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(|row| Cell::value(batch.column(0), row)));
    let buckets: Vec<Object> = buckets.map(object).collect();
    let placed = match group.grouping.fans_out {
        true => totals.filtered_records() - totals.count(Role::NullKeys { group: index }),
        false => buckets
            .iter()
            .filter_map(|bucket| bucket["count"].as_u64())
            .sum(),
    };
    let mut entry = json!({"field": group.field});
    for (key, count) in [
        ("total_n", placed),
        ("n_null", totals.filtered_records() - placed),
    ] {
        if count > 0 {
            entry[key] = count.into();
        }
    }
    entry["operator"] = (group.grouping.components)(buckets);
    entry["operator"].sort_all_objects();
    entry
}

fn filters(totals: &Totals) -> Value {
    let passed = |filter| totals.count(Role::FilterPassed { filter });
    let entry = |filter: usize| {
        let reached = filter.checked_sub(1).map_or(totals.records(), passed);
        json!({"n_in": reached, "n_out": passed(filter), "n_null_input": totals.count(Role::FilterNulls { filter })})
    };
    (0..totals.analysis.filters.len()).map(entry).collect()
}

fn attributes(totals: &Totals) -> Value {
    let audits = totals.analysis.audits.iter().enumerate();
    let entries = audits.map(|(audit, audited)| {
        let mut entry = object(json!({"label": audited.label, "type": audited.operator}));
        entry.extend(
            totals
                .get(Role::Audit { audit })
                .map(object)
                .unwrap_or_default(),
        );
        entry
    });
    entries.collect()
}

fn run(totals: &Totals) -> Value {
    let mut run = json!({
        "total_records": totals.records(),
        "filtered_records": totals.filtered_records(),
        "null_records": totals.count(Role::NullRecords),
    });
    let shards = totals
        .analysis
        .cohort
        .cohort
        .shards()
        .iter()
        .filter(|shard| shard.name().is_some())
        .count();
    if shards > 0 {
        run["shard_count"] = shards.into();
    }
    run
}
