//! A table to a cohort that the caller names.

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_foreign::{Format, ImportOptions, Imported};
use pulse_format::{Field, FieldType, RecordLayout, Schema};
use pulse_table_providers::{Existing, StagedFile};
use serde_json::{Map, Value, json};

use super::reading::Table;
use super::recognise::{table_format, unknown_format};
use super::{Cohorts, sidecars};
use crate::Envelope;
use crate::call::Watch;

/// A table, and how to read it.
#[derive(Clone, Debug)]
pub struct Import {
    pub source: String,
    /// The default is by the source's name, or else by its content.
    pub format: Option<Format>,
    pub options: ImportOptions,
}

impl Cohorts {
    pub fn import(&self, import: &Import, target: &str, watch: &Watch) -> Result<Envelope> {
        let Imported {
            rows,
            schema,
            notes,
            ..
        } = self.import_to(import, target, watch)?;
        let mut data = listed_notes(&notes);
        data.shift_insert(0, "schema".into(), describe_schema(&schema));
        data.shift_insert(0, "rows_imported".into(), rows.into());
        Envelope::new(&data, notes)
    }

    pub fn predict_import(&self, import: &Import, watch: &Watch) -> Result<Imported> {
        self.table(import, watch)?
            .read(&import.options, None, watch)
    }

    pub(super) fn import_to(
        &self,
        import: &Import,
        target: &str,
        watch: &Watch,
    ) -> Result<Imported> {
        let table = self.table(import, watch)?;
        let cohort = self.stage(target, Existing::Replace, watch)?;
        let imported = table.import_to(&cohort, &import.options, watch)?;
        let spss = imported
            .spss
            .as_ref()
            .map(|spss| sidecars::stage_spss(&self.root, target, &cohort, spss));
        self.publish(target, cohort, spss.transpose()?, watch)?;
        Ok(imported)
    }

    /// Publishes a cohort. What described the one that it replaces goes.
    pub(super) fn publish(
        &self,
        name: &str,
        cohort: StagedFile,
        spss: Option<StagedFile>,
        watch: &Watch,
    ) -> Result<()> {
        watch.check()?;
        cohort.publish()?;
        let remove = |suffix| {
            let sidecar = format!("{name}{suffix}");
            self.root
                .find(&sidecar)
                .map_or(Ok(()), |_| self.root.remove(&sidecar))
        };
        remove(sidecars::META)?;
        spss.map_or_else(|| remove(sidecars::SPSS), StagedFile::publish)
    }

    pub(super) fn table(&self, import: &Import, watch: &Watch) -> Result<Table> {
        let name = import.source.clone();
        let file = self.root.open(&name)?;
        watch.call.reads(&file.path);
        let format = import.format.or_else(|| table_format(&name, &file));
        let format = format.ok_or_else(|| unknown_format(&name, Some("its format")))?;
        Ok(Table { name, file, format })
    }
}

/// The notes that a result repeats under keys of their own.
pub(super) fn listed_notes(notes: &[Diagnostic]) -> Map<String, Value> {
    let mut lists = indexmap::IndexMap::<_, Vec<_>>::new();
    for note in notes {
        let key = match note.code {
            codes::PULSE_IMPORT_NULL_MARKER => "null_warnings",
            codes::PULSE_IMPORT_DST_RESOLVED => "zone_warnings",
            code if code.name().starts_with("PULSE_SPSS_") => "source_warnings",
            _ => continue,
        };
        lists.entry(key).or_default().push(note);
    }
    lists
        .into_iter()
        .map(|(key, notes)| (key.into(), json!(notes)))
        .collect()
}

/// What an import, an export or a conversion would write.
pub(crate) fn prediction(
    rows: u64,
    schema: &Schema,
    warnings: Vec<Diagnostic>,
) -> Result<Envelope> {
    let data = json!({"estimated_rows": rows, "schema": describe_schema(schema)});
    Envelope::new(&data, warnings)
}

pub(crate) fn describe_schema(schema: &Schema) -> Value {
    let describe = |field: &Field, offset: usize| {
        let mut entry = json!({
            "name": field.name,
            "type": field.field_type,
            "nullable": field.nullable,
            "byte_offset": offset,
            "bit_position": field.bit_position,
            "csv_column_idx": field.source_column,
            "description": field.description,
        });
        if field.field_type == FieldType::Decimal {
            (entry["precision"], entry["scale"]) =
                (field.decimal.precision.into(), field.decimal.scale.into());
        }
        if field.field_type.label_capacity().is_some() {
            entry["dictionary_size"] = field.dictionary.len().into();
        }
        entry
    };
    let fields = schema
        .fields
        .iter()
        .zip(RecordLayout::new(&schema.fields).cells);
    let mut described = json!({"fields": fields.map(|(field, cell)| describe(field, cell.offset)).collect::<Value>()});
    let vectors = schema
        .fields
        .iter()
        .filter(|field| field.field_type.is_vector());
    let vectors: Vec<Value> = vectors
        .map(|field| json!({"name": field.name, "dim": field.vector.dim, "labels": field.vector.labels}))
        .collect();
    if !vectors.is_empty() {
        described["vectors"] = vectors.into();
    }
    if let Some(field) = &schema.zone_field {
        described["zone_field"] = field.as_str().into();
    }
    described
}
