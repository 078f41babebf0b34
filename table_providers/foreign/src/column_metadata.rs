//! What a Parquet or Arrow column says of its field beyond its type: written by an export,
//! and read by an import.

use std::collections::HashMap;

use arrow::datatypes::Fields;
use pulse_format::{Field, Schema};

const DESCRIPTION: &str = "pulse.description";
/// A JSON array with a label for each element of a vector.
const LABELS: &str = "pulse.labels";
const KIND: &str = "pulse.kind";
const SCALE_RANGE: &str = "pulse.scale_range";

pub(crate) fn of_field(field: &Field) -> HashMap<String, String> {
    let vector = &field.vector;
    let description = Some(field.description.clone()).filter(|text| !text.is_empty());
    let labels = Some(&vector.labels).filter(|labels| !labels.is_empty());
    let entries = [
        (DESCRIPTION, description),
        (LABELS, labels.and_then(json)),
        (KIND, vector.kind.and_then(json)),
        (SCALE_RANGE, vector.scale_range.and_then(json)),
    ];
    let entries = entries.into_iter();
    entries
        .filter_map(|(key, value)| Some((key.into(), value?)))
        .collect()
}

fn json(value: impl serde::Serialize) -> Option<String> {
    serde_json::to_string(&value).ok()
}

/// Fills in what the import left unsaid. Another program may have changed a column and kept
/// its metadata, so whatever no longer suits the field is passed over.
pub(crate) fn restore(schema: &mut Schema, columns: &Fields) {
    let described = columns
        .iter()
        .filter(|column| !column.metadata().is_empty());
    let metadata: HashMap<_, _> = described
        .map(|column| (column.name(), column.metadata()))
        .collect();
    for field in &mut schema.fields {
        let Some(metadata) = metadata.get(&field.name) else {
            continue;
        };
        let text = |key| metadata.get(key).map_or("", String::as_str);
        let mut restored = Field::new(&field.name, field.field_type, true);
        (restored.decimal, restored.description) = (field.decimal, text(DESCRIPTION).into());
        if field.field_type.is_vector() {
            restored.vector.dim = field.vector.dim;
            restored.vector.labels = serde_json::from_str(text(LABELS)).unwrap_or_default();
            restored.vector.kind = serde_json::from_str(text(KIND)).ok();
            restored.vector.scale_range = serde_json::from_str(text(SCALE_RANGE)).ok();
        }
        if pulse_format::encode_header(&Schema::new(vec![restored.clone()])).is_err() {
            continue;
        }
        if field.description.is_empty() {
            field.description = restored.description;
        }
        if field.vector.labels.is_empty() {
            field.vector.labels = restored.vector.labels;
        }
        if field.vector.kind.is_none() && field.vector.scale_range.is_none() {
            field.vector.kind = restored.vector.kind;
            field.vector.scale_range = restored.vector.scale_range;
        }
    }
}
