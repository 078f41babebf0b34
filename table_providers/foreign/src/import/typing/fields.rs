//! Turns what the columns showed into the cohort's fields.

use std::collections::HashSet;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Decimal, Field, FieldType, Schema};

use super::arrays::item_type;
use super::column::{Column, null_in_required};
use super::notes;
use super::passes::Scanned;
use super::reading::{Precision, Reading, Resolution, largest_unsigned};
use super::text_field::text_field;
use crate::import::cells::number::EXACT_IN_FLOAT;
use crate::import::field_spec::check_field;
use crate::import::formats::unused_name;
use crate::import::options::{FloatWidth, option};
use crate::import::plan::{Plan, nanos_name};
use crate::import::table::Table;
use crate::import::vectors::{apply_kind, invalid_vector};
use crate::import::zones::apply_zone_options;

pub struct Fields {
    pub schema: Schema,
    /// One for each field.
    pub origins: Vec<Origin>,
    /// For each column, the pass whose values count.
    pub passes: Vec<usize>,
    pub notes: Vec<Diagnostic>,
}

/// Where a field's values come from, by the positions of columns.
pub enum Origin {
    Values(usize),
    /// The column's label ids pick rows of the array.
    Lookup(usize, ArrayRef),
    Nanos(usize),
    /// The elements of a vector.
    Elements(Vec<usize>),
}

pub fn decide_fields(scanned: Scanned, table: &Table, plan: &Plan) -> Result<Fields> {
    let mut notes = table.notes.clone();
    notes.extend(notes::on_rows(&scanned.oddities, plan.unit));
    let mut columns: Vec<Column> = scanned.columns.into_values().collect();
    if scanned.rows == 0 && columns.is_empty() {
        let declared = plan.schema.iter().flat_map(|schema| schema.keys());
        columns.extend(declared.map(|name| Column::new(name, plan)));
    }
    let is_untyped =
        |column: &Column| column.declared.is_none() && column.evidence.data_type.is_none();
    if scanned.rows == 0 && plan.schema.is_none() && columns.iter().any(is_untyped)
        || columns.is_empty()
    {
        let message = format!(
            "the source has no data to take types from; check it, or give {}",
            option("schema")
        );
        return Err(Diagnostic::new(
            codes::PULSE_IMPORT_SCHEMA_AMBIGUOUS,
            message,
        ));
    }
    let is_blank = |column: &Column| {
        column.evidence.values == 0
            && column.declared.is_none()
            && table.unnamed.contains(&column.name)
    };
    let names: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    plan.check_names(&names)?;
    for column in columns.iter_mut().filter(|column| !is_blank(column)) {
        let is_late =
            table.names.is_empty() && column.evidence.first_null_line == scanned.first_line;
        plan.check_mapped(
            &column.name,
            match is_late {
                true => codes::PULSE_IMPORT_SCHEMA_KEY_LATE,
                false => codes::PULSE_IMPORT_SCHEMA_COLUMN_UNMAPPED,
            },
        )?;
        column.check(plan)?;
    }
    let kept = columns
        .iter()
        .filter(|column| !is_blank(column) && !column.is_extra);
    notes.extend(notes::on_columns(kept, table, plan));

    let is_read_as_values = |column: &&Column| !table.is_typed && column.reading().is_some();
    let markers: HashSet<String> = (columns.iter().filter(is_read_as_values))
        .flat_map(|column| column.evidence.markers.clone())
        .collect();
    let mut fields = fold_vectors(&columns, &names, plan)?;
    let passes = columns.iter().map(|column| column.pass).collect();
    let mut taken: HashSet<String> = names.iter().map(|&name| name.into()).collect();
    for (position, column) in columns.into_iter().enumerate() {
        let is_folded = plan.vectors.iter().any(|vector| vector.folds(&column.name));
        if is_blank(&column) || column.is_extra || is_folded {
            continue;
        }
        let mut field = match &column.declared {
            Some(declared) => declared.field.clone(),
            None => inferred_field(&column, table, plan),
        };
        field.source_column = position as u16;
        if plan.schema.is_none() {
            field.nullable = column.evidence.first_null_line.is_some();
        }
        if field.field_type.is_vector() && field.vector.dim == 0 {
            let no_list =
                || invalid_vector(&field.name, "dim", "has no list to take its length from");
            field.vector.dim = column.evidence.dim.as_ref().ok_or_else(no_list)?.0 as u16;
        }
        let nanos = nanos_field(&column, &field, &mut taken, plan, &mut notes);
        let origin = match column.reading() {
            Some(Reading::Text) => {
                text_field(column, &mut field, &markers, table, plan, &mut notes)?
                    .map_or(Origin::Values(position), |lookup| {
                        Origin::Lookup(position, lookup)
                    })
            }
            _ => Origin::Values(position),
        };
        fields.push((field, origin));
        fields.extend(nanos.map(|field| (field, Origin::Nanos(position))));
    }

    match &plan.schema {
        // A companion that is not declared follows its datetime.
        Some(schema) => fields.sort_by_key(|(field, _)| {
            let datetime = || schema.get_index_of(names[usize::from(field.source_column)]);
            schema.get_index_of(&field.name).or_else(datetime)
        }),
        None => fields.sort_by_key(|(field, _)| field.source_column),
    }
    let (mut fields, origins): (Vec<Field>, Vec<Origin>) = fields.into_iter().unzip();
    for declaration in &plan.options.vector_kinds {
        apply_kind(declaration, &mut fields)?;
    }
    for vector in fields.iter().filter(|field| field.field_type.is_vector()) {
        check_field(vector, codes::PULSE_IMPORT_VECTOR_INVALID)?;
    }
    let mut schema = Schema::new(fields);
    apply_zone_options(&mut schema, plan.options)?;
    Ok(Fields {
        schema,
        origins,
        passes,
        notes: notes::abridged(notes),
    })
}

fn inferred_field(column: &Column, table: &Table, plan: &Plan) -> Field {
    use FieldType::*;
    let evidence = &column.evidence;
    let is_narrow = plan.options.float == Some(FloatWidth::F32) && !evidence.is_beyond_f32;
    let mut field = Field::new(&column.name, F64, false);
    let mut decimal = |precision, scale| {
        field.decimal = self::Decimal { precision, scale };
        Decimal
    };
    let field_type = match (column.reading(), evidence.range) {
        (Some(Reading::Digits | Reading::Number(_, Precision::Exact)), Some((min, max))) => {
            let holds =
                |&unsigned: &FieldType| min >= 0 && max <= largest_unsigned(unsigned).into();
            match [U4, U8, U16, U32, U64].into_iter().find(holds) {
                Some(_) if max <= 1 && !table.is_typed => Bool,
                Some(unsigned) => unsigned,
                None if -EXACT_IN_FLOAT <= min && max <= EXACT_IN_FLOAT => F64,
                None => decimal(38, 0),
            }
        }
        (Some(Reading::Digits | Reading::Number(..)), _) if is_narrow => F32,
        (Some(Reading::Digits | Reading::Number(..)), _) => F64,
        (Some(Reading::Boolean), _) => Bool,
        (Some(Reading::Moment(_, Resolution::Day)), _) => Date,
        (Some(Reading::Moment(_, Resolution::Second)), _) => DateTime,
        (Some(Reading::Text), _) => Category32,
        (reading @ (Some(Reading::Vector | Reading::Unchanged) | None), _) => {
            match evidence.data_type.as_ref().unwrap_or(&DataType::Null) {
                list if evidence.dim.is_some() && item_type(list) == Some(&DataType::Float32) => {
                    VectorF32
                }
                _ if evidence.dim.is_some() || reading == Some(Reading::Vector) => VectorF64,
                DataType::Boolean => Bool,
                DataType::UInt8 => U8,
                DataType::UInt16 => U16,
                DataType::UInt32 => U32,
                DataType::UInt64 => U64,
                DataType::Float32 => F32,
                DataType::Date32 => Date,
                DataType::Timestamp(..) => DateTime,
                &DataType::Decimal128(precision, scale) => decimal(precision, scale as u8),
                list if item_type(list).is_some() => Set8,
                other if other.is_numeric() || other.is_null() => F64,
                _ => Category8,
            }
        }
    };
    Field {
        field_type,
        ..field
    }
}

/// The companion of a datetime that has fractions, or whose companion is declared.
fn nanos_field(
    column: &Column,
    datetime: &Field,
    taken: &mut HashSet<String>,
    plan: &Plan,
    notes: &mut Vec<Diagnostic>,
) -> Option<Field> {
    let mut name = nanos_name(&column.name);
    let mut field = match &plan.schema {
        Some(schema) if plan.datetime_of(&name).is_some() && taken.insert(name.clone()) => {
            schema.get(&name)?.clone()
        }
        _ if !column.evidence.has_nanos => return None,
        _ => {
            name = unused_name(&name, 1, taken);
            notes.push(notes::on_fractions(&column.name, &name));
            Field::new(name, FieldType::U32, false)
        }
    };
    field.nullable |= datetime.nullable;
    field.source_column = datetime.source_column;
    Some(field)
}

fn fold_vectors(columns: &[Column], names: &[&str], plan: &Plan) -> Result<Vec<(Field, Origin)>> {
    let mut fields = Vec::new();
    for vector in &plan.vectors {
        let (positions, labels): (Vec<usize>, Vec<String>) =
            vector.find_elements(names)?.into_iter().unzip();
        let Some(&first) = positions.iter().min() else {
            continue;
        };
        let first_nulls = positions
            .iter()
            .map(|&position| columns[position].evidence.first_null_line);
        // A vector can be null only if each of its columns has a gap.
        let last_gap = first_nulls
            .collect::<Option<Vec<u64>>>()
            .and_then(|lines| lines.into_iter().max());
        let mut field = Field::new(&vector.name, vector.field_type, last_gap.is_some());
        (field.vector.dim, field.vector.labels) = (positions.len() as u16, labels);
        if let Some(declared) = plan
            .schema
            .as_ref()
            .and_then(|schema| schema.get(&vector.name))
        {
            if (declared.field_type, declared.vector.dim) != (field.field_type, field.vector.dim) {
                let fault = format!(
                    "is a {} of {} columns, unlike its field in the schema",
                    field.field_type, field.vector.dim
                );
                return Err(invalid_vector(&vector.name, "dim", fault));
            }
            if let Some(line) = last_gap.filter(|_| !declared.nullable) {
                return Err(null_in_required(&vector.name, line, plan));
            }
            field = declared.clone();
        }
        field.source_column = first as u16;
        fields.push((field, Origin::Elements(positions)));
    }
    Ok(fields)
}
