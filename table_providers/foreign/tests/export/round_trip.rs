//! Export then import gives the same values, or else the export said which field would change.

use proptest::prelude::*;
use pulse_diagnostics::codes;
use pulse_foreign::{Format, ImportOptions, schema_template};
use pulse_format::{Field, FieldType, Schema, VectorKind};

use crate::tables::{Table, Value, seeded, tables};
use crate::{Exported, export, import};

fn target(format: Format) -> String {
    format!("out.{}", format.extensions()[0])
}

/// The table as a format with no lists holds it: a field for each element of a vector.
fn flattened(table: &Table) -> Table {
    let columns = table.schema.fields.iter().zip(&table.columns);
    Table::new(columns.flat_map(|(field, column)| {
        let element_type = match field.field_type {
            FieldType::VectorF32 => FieldType::F32,
            FieldType::VectorF64 => FieldType::F64,
            _ => return vec![(field.clone(), column.clone())],
        };
        let element = |nth: usize| {
            let cells = column.iter().map(|cell| match cell {
                Value::Vector(elements) if elements[nth] != Value::NaN => elements[nth].clone(),
                _ => Value::Null,
            });
            (
                Field::new(format!("{}_{}", field.name, nth + 1), element_type, true),
                cells.collect(),
            )
        };
        (0..field.vector.dim.into()).map(element).collect()
    }))
}

/// What should come back: the fields that the export did not warn of.
fn promised(table: &Table, format: Format, exported: &Exported, is_declared: bool) -> Table {
    let changes = exported.changes();
    let is_changed = |field: &Field| {
        let mut changes = changes.iter();
        changes.any(|(name, reason)| *name == field.name && !(is_declared && *reason == "retyped"))
    };
    let is_cut = exported
        .warnings
        .iter()
        .any(|warning| warning.code == codes::PULSE_SPSS_TEXT_CUT);
    let columns = table
        .schema
        .fields
        .iter()
        .cloned()
        .zip(table.columns.clone());
    let table = Table::new(
        columns.filter(|(field, _)| !(is_changed(field) || is_cut && field.field_type.is_set())),
    );
    match format {
        Format::Csv | Format::Tsv | Format::Excel | Format::Spss => flattened(&table),
        _ => table,
    }
}

fn declaring(schema: &Schema, format: Format) -> ImportOptions {
    if matches!(format, Format::Parquet | Format::Arrow | Format::Spss) {
        return ImportOptions::default();
    }
    ImportOptions {
        schema: Some(schema_template(schema)),
        ignore_extra: true,
        ..ImportOptions::default()
    }
}

fn column<'a>(table: &'a Table, name: &str) -> &'a [Value] {
    &table.columns[table.schema.position(name).expect(name)]
}

/// Formats that keep no types are given them, and the rest must bring their own.
fn check_exact(table: &Table, format: Format, is_tame: bool) -> Result<(), TestCaseError> {
    let exported = export(table, &target(format));
    if is_tame || matches!(format, Format::Parquet | Format::Arrow) {
        prop_assert!(
            exported
                .changes()
                .iter()
                .all(|(_, reason)| *reason == "retyped"),
            "{:?}",
            exported.warnings
        );
    }
    let expected = promised(table, format, &exported, true);
    let (found, _) = import(
        &exported.bytes,
        format,
        &declaring(&expected.schema, format),
    )
    .map_err(|fault| TestCaseError::fail(format!("{format}: {fault}")))?;
    for (field, cells) in expected.schema.fields.iter().zip(&expected.columns) {
        prop_assert_eq!(
            column(&found, &field.name),
            cells,
            "{} of {}",
            field.name,
            format
        );
    }
    Ok(())
}

/// With no schema, a column of labels must come back as the same text, if not always the same type.
fn check_inferred(table: &Table, format: Format) -> Result<(), TestCaseError> {
    let columns = table
        .schema
        .fields
        .iter()
        .cloned()
        .zip(table.columns.clone());
    let table = Table::new(columns.filter(|(field, _)| field.field_type.is_category()));
    let exported = export(&table, &target(format));
    let expected = promised(&table, format, &exported, false);
    let loses_rows = exported
        .changes()
        .iter()
        .any(|(_, reason)| *reason == "empty_record");
    if loses_rows || table.columns[0].is_empty() {
        return Ok(());
    }
    let (found, _) = import(&exported.bytes, format, &ImportOptions::default())
        .map_err(|fault| TestCaseError::fail(format!("{format}: {fault}")))?;
    for (field, cells) in expected.schema.fields.iter().zip(&expected.columns) {
        let found = column(&found, &field.name).iter().map(|cell| match cell {
            Value::Whole(number) => Value::Label(number.to_string()),
            Value::Bool(flag) => Value::Label(u8::from(*flag).to_string()),
            other => other.clone(),
        });
        prop_assert_eq!(
            &found.collect::<Vec<_>>(),
            cells,
            "{} of {}",
            field.name,
            format
        );
    }
    Ok(())
}

#[test]
fn parquet_and_arrow_keep_descriptions_and_the_shapes_of_vectors() {
    let mut table = crate::text::sample();
    let vector = &mut table.schema.fields[6].vector;
    (vector.kind, vector.scale_range) = (Some(VectorKind::Scale), Some((0.0, 0.5)));
    for format in [Format::Parquet, Format::Arrow] {
        let bytes = export(&table, &target(format)).bytes;
        let (found, _) = import(&bytes, format, &ImportOptions::default()).unwrap();
        assert_eq!(found.schema.fields[2].description, "Net of tax");
        assert_eq!(found.schema.fields[6].vector, table.schema.fields[6].vector);
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn everyday_values_all_come_back(table in tables(true)) {
        Format::ALL.into_iter().try_for_each(|format| check_exact(&table, format, true))?;
    }

    #[test]
    fn any_value_comes_back_or_is_warned_of(table in tables(false)) {
        Format::ALL.into_iter().try_for_each(|format| check_exact(&table, format, false))?;
        Format::ALL.into_iter().try_for_each(|format| check_inferred(&table, format))?;
    }
}
