//! What a cohort holds, from its schema alone.

use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::{Cohort, Field, FieldType, ParentGroup, RecordLayout};
use pulse_table_providers::OpenCohort;
use serde_json::{Value, json};

use super::fit;
use crate::{Envelope, InspectArguments, Limit, Limits};

const LABELS_LISTED: usize = 100;

pub(crate) fn inspect(
    open: &OpenCohort,
    arguments: &InspectArguments,
    notes: Vec<Diagnostic>,
    limits: &Limits,
) -> Result<Envelope> {
    let cohort = &open.cohort;
    let fields = &cohort.schema().fields;
    let layout = RecordLayout::new(fields);
    let labels = if arguments.full_dict {
        usize::MAX
    } else {
        LABELS_LISTED
    };
    // One field of long texts must not take the whole answer.
    let label_bytes = limits
        .get(Limit::ResponseBytes)
        .map_or(usize::MAX, |bytes| {
            bytes as usize / if arguments.full_dict { 2 } else { 10 }
        });
    let first = arguments.offset.min(fields.len());
    fit(
        limits,
        "fields",
        first as u64..fields.len() as u64,
        fields.len() - first,
        |count, cut| {
            let listed = (first..first + count).map(|position| {
                let mut entry = describe(
                    &fields[position],
                    layout.cells[position].offset,
                    labels,
                    label_bytes,
                );
                if let Some(membership) = membership(cohort, position) {
                    entry["group"] = membership;
                }
                entry
            });
            let mut data = json!({
                "field_count": fields.len(),
                "fields": listed.collect::<Value>(),
                "shards": shards(cohort),
                "record_count": cohort.record_count(),
            });
            if cohort.version() > 1 {
                data["layout"] = json!({
                    "pulse_format_version": cohort.version(),
                    "physical_record_stride": cohort.stride(),
                    "logical_record_stride": layout.stride,
                });
            }
            if !cohort.groups().is_empty() {
                let groups = cohort.groups().iter().enumerate();
                data["groups"] = groups
                    .map(|(index, group)| describe_group(cohort, index, group))
                    .collect();
            }
            if let Some(field) = &cohort.schema().zone_field {
                data["zone_field"] = field.as_str().into();
            }
            if let Some(field) = &open.suggested_weight {
                data["suggested_weight"] =
                    json!({"field": field, "source": "spss_sidecar", "kind": "probability"});
            }
            Envelope::new(&data, notes.iter().cloned().chain(cut).collect())
        },
    )
}

pub(super) fn shards(cohort: &Cohort) -> Value {
    let named = cohort
        .shards()
        .iter()
        .filter_map(|shard| Some((shard.name()?, shard.rows.end - shard.rows.start)));
    named
        .map(|(name, records)| json!({"filename": name, "record_count": records}))
        .collect()
}

fn describe(field: &Field, offset: usize, most_labels: usize, most_bytes: usize) -> Value {
    let is_category = field.field_type.is_category();
    let (description, source) = match field.description.as_str() {
        "" => (
            format!(
                "{} field: {}",
                if is_category {
                    "Categorical"
                } else {
                    "Numeric"
                },
                field.name
            ),
            "synthesized",
        ),
        stored => (stored.to_owned(), "schema"),
    };
    let mut entry = json!({
        "name": field.name,
        "type": field.field_type,
        "nullable": field.nullable,
        "byte_offset": offset,
        "bit_position": field.bit_position,
        "description": description,
        "description_source": source,
        "categorical": is_category,
    });
    if field.field_type.label_capacity().is_some() {
        let mut bytes = 0;
        let fits = |label: &&str| {
            bytes += label.len() + 3;
            bytes <= most_bytes
        };
        let values: Vec<&str> = field
            .dictionary
            .iter()
            .take(most_labels)
            .take_while(fits)
            .collect();
        let total = field.dictionary.len();
        entry["dictionary"] =
            json!({"total_entries": total, "truncated": values.len() < total, "values": values});
    }
    if field.field_type == FieldType::Decimal {
        (entry["precision"], entry["scale"]) =
            (field.decimal.precision.into(), field.decimal.scale.into());
    }
    if field.field_type.is_vector() {
        let shape = &field.vector;
        entry["vector"] = without_absent(json!({
            "dim": shape.dim,
            "kind": shape.kind,
            "scale_min": shape.scale_range.map(|(min, _)| min),
            "scale_max": shape.scale_range.map(|(_, max)| max),
            "labels": Some(&shape.labels).filter(|labels| !labels.is_empty()),
        }));
    }
    entry
}

fn without_absent(mut entry: Value) -> Value {
    if let Some(entry) = entry.as_object_mut() {
        entry.retain(|_, value| !value.is_null());
    }
    entry
}

fn kind(group: &ParentGroup) -> &'static str {
    if group.is_constant {
        "constant"
    } else {
        "indexed"
    }
}

fn membership(cohort: &Cohort, position: usize) -> Option<Value> {
    let mut groups = cohort.groups().iter().enumerate();
    let (index, group) = groups.find(|(_, group)| group.members.contains(&position))?;
    Some(json!({"group": index, "key": group.key.contains(&position), "kind": kind(group)}))
}

/// What a parent group holds, and whether storing it once pays.
fn describe_group(cohort: &Cohort, index: usize, group: &ParentGroup) -> Value {
    const RATIO_FLOOR: f64 = 2.0;
    let field = |&position: &usize| &cohort.schema().fields[position];
    let name = |position| field(position).name.as_str();
    let key: Vec<&str> = group.key.iter().map(name).collect();
    let fields: Vec<&str> = group.members.iter().map(name).collect();
    let members: Vec<&str> = fields
        .iter()
        .copied()
        .filter(|name| !key.contains(name))
        .collect();
    let label = match key.is_empty() {
        true => format!("group {}", index + 1),
        false => format!("group {} [key: {}]", index + 1, key.join(", ")),
    };
    let records = cohort.record_count() as i64;
    let index_width: i64 = if group.is_constant { 0 } else { 4 };
    let row_bytes = group
        .members
        .iter()
        .map(|position| field(position).width() as i64)
        .sum::<i64>();
    let dictionary_bytes = (group.entry_count * group.entry_width) as i64;
    let descriptor_bytes = 13 + 3 * fields.len() as i64;
    let saved = row_bytes - index_width;
    let byte_delta = dictionary_bytes + descriptor_bytes - records * saved;
    let ratio = records as f64 / group.entry_count as f64;
    let verdict = if row_bytes <= index_width {
        "dropped_too_narrow"
    } else if ratio < RATIO_FLOOR || byte_delta >= 0 {
        "low_ratio"
    } else {
        "admitted"
    };
    without_absent(json!({
        "group": index,
        "label": label,
        "kind": kind(group),
        "key": Some(key).filter(|key| !key.is_empty()),
        "members": members,
        "fields": fields,
        "entry_count": group.entry_count,
        "entry_width": group.entry_width,
        "dictionary_bytes": dictionary_bytes,
        "member_row_bytes": row_bytes,
        "index_width": index_width,
        "ratio": ratio,
        "break_even_ratio": (saved > 0).then(|| group.entry_width as f64 / saved as f64),
        "ratio_floor": RATIO_FLOOR,
        "byte_delta": byte_delta,
        "grows_file": byte_delta >= 0,
        "verdict": verdict,
    }))
}
