//! Turns Arrow arrays into row-major records.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, Decimal128Type, UInt8Type, UInt32Type};
use pulse_diagnostics::{Diagnostic, Result, codes};

use crate::{Cell, Field, FieldType, RecordLayout, Schema};

/// Appends one record for each row of `columns`, which have the types of [`Field::data_type`].
///
/// A label is written as its key, which must be an id in the *field's* dictionary; a category
/// may also be given as those ids alone, as `UInt32`.
pub fn encode_records(schema: &Schema, columns: &[ArrayRef], out: &mut Vec<u8>) -> Result<()> {
    let rows = columns.first().map_or(0, |column| column.len());
    if columns.len() != schema.fields.len() || columns.iter().any(|column| column.len() != rows) {
        return Err(Diagnostic::internal(
            "the columns to write do not match the schema",
        ));
    }
    let RecordLayout { cells, stride } = RecordLayout::new(&schema.fields);
    let start = out.len();
    out.resize(start + rows * stride, 0);
    for ((field, cell), column) in schema.fields.iter().zip(cells).zip(columns) {
        let records = &mut out[start..];
        let values = cell_bytes(field, column)?;
        // A constant width turns each copy into one move.
        match cell.width {
            1 => scatter(&values, 1, cell.offset, stride, records),
            2 => scatter(&values, 2, cell.offset, stride, records),
            4 => scatter(&values, 4, cell.offset, stride, records),
            8 => scatter(&values, 8, cell.offset, stride, records),
            width => scatter(&values, width, cell.offset, stride, records),
        }
        mark_nulls(field, cell, column, stride, records)?;
    }
    Ok(())
}

#[inline(always)]
fn scatter(values: &[u8], width: usize, offset: usize, stride: usize, records: &mut [u8]) {
    assert!(
        offset <= stride && width <= stride - offset,
        "a cell lies within its record"
    );
    for (value, record) in values
        .chunks_exact(width)
        .zip(records.chunks_exact_mut(stride))
    {
        record[offset..][..width].copy_from_slice(value);
    }
}

fn mark_nulls(
    field: &Field,
    cell: Cell,
    column: &ArrayRef,
    stride: usize,
    records: &mut [u8],
) -> Result<()> {
    let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Ok(());
    };
    let (byte, mask) = cell.null_flag.ok_or_else(|| misfit(field, "a null"))?;
    for row in (!nulls.inner()).set_indices() {
        let record = &mut records[row * stride..][..stride];
        record[cell.offset..][..cell.width].fill(0);
        record[byte] |= mask;
    }
    Ok(())
}

fn misfit(field: &Field, value: &str) -> Diagnostic {
    let message = format!(
        "field {:?} ({}) cannot hold {value}",
        field.name, field.field_type
    );
    Diagnostic::new(codes::ENCODING_INVALID, message).with("field", &field.name)
}

/// The column's cells side by side, as they are stored.
fn cell_bytes(field: &Field, column: &ArrayRef) -> Result<Buffer> {
    let is_ids = field.field_type.is_category() && column.data_type() == &DataType::UInt32;
    if !is_ids && !column.data_type().equals_datatype(&field.data_type()) {
        return Err(misfit(
            field,
            &format!("values of type {}", column.data_type()),
        ));
    }
    use FieldType::*;
    Ok(match field.field_type {
        U4 if arrow::compute::max(column.as_primitive::<UInt8Type>()) > Some(15) => {
            return Err(misfit(field, "a value above 15"));
        }
        Decimal => {
            let decimals = column.as_primitive::<Decimal128Type>();
            decimals
                .validate_decimal_precision(field.decimal.precision)
                .map_err(|_| misfit(field, "more digits than its precision"))?;
            plain_bytes(column)
        }
        Bool => Buffer::from_vec(column.as_boolean().values().iter().map(u8::from).collect()),
        Category8 => Buffer::from_vec(
            ids(field, column)?
                .values()
                .iter()
                .map(|&id| id as u8)
                .collect(),
        ),
        Category16 => Buffer::from_vec(
            ids(field, column)?
                .values()
                .iter()
                .map(|&id| id as u16)
                .collect(),
        ),
        Category32 => plain_bytes(ids(field, column)?),
        Set8 | Set16 | Set32 | Set64 | Set128 | Set256 => {
            let (sets, width) = (column.as_list::<i32>(), field.width());
            let ids = ids(field, sets.values())?.values();
            let mut masks = vec![0u8; sets.len() * width];
            for (mask, bounds) in masks.chunks_exact_mut(width).zip(sets.offsets().windows(2)) {
                for &id in &ids[bounds[0] as usize..bounds[1] as usize] {
                    mask[id as usize / 8] |= 1 << (id % 8);
                }
            }
            Buffer::from_vec(masks)
        }
        VectorF32 | VectorF64 => plain_bytes(column.as_fixed_size_list().values()),
        U4 | U8 | U16 | U32 | U64 | F32 | F64 | Date | DateTime => plain_bytes(column),
    })
}

fn plain_bytes(primitives: &dyn Array) -> Buffer {
    let data = primitives.to_data();
    let width = data.data_type().primitive_width().unwrap_or_default();
    data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width)
}

fn ids<'a>(field: &Field, labels: &'a ArrayRef) -> Result<&'a UInt32Array> {
    let ids = match labels.as_dictionary_opt::<UInt32Type>() {
        Some(labels) => labels.keys(),
        None => labels.as_primitive(),
    };
    if arrow::compute::max(ids).is_some_and(|id| id as usize >= field.dictionary.len()) {
        return Err(misfit(field, "an id beyond its dictionary"));
    }
    Ok(ids)
}
