//! What tables there are, and what they hold.

use pulse_diagnostics::Result;
use pulse_operators::{LabelledRange, RangeTable};
use serde_json::{Value, json};

use super::fit;
use crate::named_tables::{Tables, search};
use crate::request::{LabelResolveArguments, LabelTablesArguments, RangeTablesArguments};
use crate::{Envelope, Limit, Limits};

/// As many of `items`, from `offset` on, as fit in one answer.
fn page<Item>(
    limits: &Limits,
    noun: &str,
    items: &[Item],
    offset: usize,
    write: impl Fn(&[Item]) -> Value,
) -> Result<Envelope> {
    let rest = items.get(offset..).unwrap_or_default();
    let wanted = offset as u64..items.len() as u64;
    fit(limits, noun, wanted, rest.len(), |count, cut| {
        Envelope::new(&write(&rest[..count]), cut.into_iter().collect())
    })
}

fn without_nulls(mut entry: Value) -> Value {
    if let Some(entry) = entry.as_object_mut() {
        entry.retain(|_, value| !value.is_null());
    }
    entry
}

pub(crate) fn label_tables(
    tables: &Tables,
    LabelTablesArguments { offset }: LabelTablesArguments,
    limits: &Limits,
) -> Result<Envelope> {
    let entries = tables.labels.iter().map(|(name, table)| {
        without_nulls(json!({
            "name": name,
            "description": table.description,
            "row_count": table.rows.len(),
            "enumerable": true,
        }))
    });
    let write = |entries: &[Value]| json!({"tables": entries});
    page(limits, "tables", &Vec::from_iter(entries), offset, write)
}

pub(crate) fn label_matches(
    tables: &Tables,
    arguments: LabelResolveArguments,
    limits: &Limits,
) -> Result<Envelope> {
    const DEFAULT_LIMIT: usize = 10;
    let table = tables.label_table(&arguments.table);
    let table = table.map_err(|fault| fault.at("table"))?;
    let mut matches = search(table, &arguments.query.unwrap_or_default());
    let total = matches.len();
    let limit = arguments.limit.filter(|limit| *limit > 0);
    let limit = limit.map_or(DEFAULT_LIMIT, |limit| limit as usize);
    matches.truncate(arguments.offset.saturating_add(limit));
    page(
        limits,
        "matches",
        &matches,
        arguments.offset,
        |matches| json!({"matches": matches, "total": total}),
    )
}

pub(crate) fn range_tables(
    tables: &Tables,
    RangeTablesArguments { table, offset }: RangeTablesArguments,
    limits: &Limits,
) -> Result<Envelope> {
    let entry = |name: &str, table: &RangeTable, ranges: Option<&[LabelledRange]>| {
        without_nulls(json!({
            "name": name,
            "description": table.description,
            "kind": table.kind,
            "count": table.ranges.len(),
            "ranges": ranges,
            "ranges_omitted": ranges.is_none().then_some(true),
        }))
    };
    if let Some(name) = table {
        let table = RangeTable::among(&name, &tables.ranges).map_err(|fault| fault.at("table"))?;
        let write = |ranges: &[_]| json!({"tables": [entry(&name, table, Some(ranges))]});
        return page(limits, "ranges", &table.ranges, offset, write);
    }
    // One long table must not keep the others from being listed.
    let share = limits.get(Limit::ResponseBytes).unwrap_or(u64::MAX) / 2;
    let entries = tables.ranges.iter().map(|(name, table)| {
        Some(entry(name, table, Some(&table.ranges)))
            .filter(|whole| whole.to_string().len() as u64 <= share)
            .unwrap_or_else(|| entry(name, table, None))
    });
    let write = |entries: &[Value]| json!({"tables": entries});
    page(limits, "tables", &Vec::from_iter(entries), offset, write)
}
