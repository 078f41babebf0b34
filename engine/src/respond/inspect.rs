//! What a cohort holds, from its schema alone.

use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::{Cohort, Field, FieldType, RecordLayout};
use serde_json::{Value, json};

use super::fit;
use crate::{Envelope, InspectArguments, Limit, Limits};

const LABELS_LISTED: usize = 100;

pub(crate) fn inspect(
    cohort: &Cohort,
    arguments: &InspectArguments,
    notes: Vec<Diagnostic>,
    limits: &Limits,
) -> Result<Envelope> {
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
            let listed = fields.iter().zip(&layout.cells).skip(first).take(count);
            let data = json!({
                "field_count": fields.len(),
                "fields": listed.map(|(field, cell)| describe(field, cell.offset, labels, label_bytes)).collect::<Value>(),
                "shards": shards(cohort),
                "record_count": cohort.record_count(),
            });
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
    entry
}
