//! Turns one field of row-major records into an Arrow array.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, FixedSizeListArray, ListArray, PrimitiveArray, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::*;
use pulse_diagnostics::{Diagnostic, Result};

use crate::labels::checked_labels;
use crate::{Cell, Field, FieldType, damaged};

/// Collects one cell of each record, from as many runs of records as it is given.
pub(crate) struct CellReader {
    cell: Cell,
    /// The cells side by side, which for most types is already Arrow's layout.
    values: MutableBuffer,
    null_flags: Vec<u8>,
}

impl CellReader {
    pub fn new(cell: Cell, rows: usize) -> Self {
        let null_flags = Vec::with_capacity(cell.null_flag.map_or(0, |_| rows));
        Self {
            cell,
            values: MutableBuffer::with_capacity(rows * cell.width),
            null_flags,
        }
    }

    pub fn append(&mut self, records: &[u8], stride: usize) {
        let Cell {
            offset,
            width,
            null_flag,
        } = self.cell;
        let start = self.values.len();
        self.values.extend_zeros(records.len() / stride * width);
        let out = &mut self.values[start..];
        // A constant width turns each copy into one move.
        match width {
            1 => gather(records, stride, offset, 1, out),
            2 => gather(records, stride, offset, 2, out),
            4 => gather(records, stride, offset, 4, out),
            8 => gather(records, stride, offset, 8, out),
            _ => gather(records, stride, offset, width, out),
        }
        if let Some((byte, mask)) = null_flag {
            self.null_flags.extend(
                records
                    .chunks_exact(stride)
                    .map(|record| record[byte] & mask),
            );
        }
    }

    pub fn finish(mut self, field: &Field) -> Result<ArrayRef> {
        let nulls = self.take_nulls();
        let values = Buffer::from(self.values);
        use FieldType::*;
        Ok(match field.field_type {
            U4 => {
                let shift = if field.bit_position == 0 { 0 } else { 4 };
                let bytes = PrimitiveArray::<UInt8Type>::new(values.into(), nulls);
                Arc::new(bytes.unary::<_, UInt8Type>(|byte| (byte >> shift) & 0x0F))
            }
            Bool => {
                let is_true = |row: usize| (values[row] >> field.bit_position) & 1 == 1;
                Arc::new(BooleanArray::new(
                    BooleanBuffer::collect_bool(values.len(), is_true),
                    nulls,
                ))
            }
            U8 => primitive::<UInt8Type>(field, values, nulls),
            U16 => primitive::<UInt16Type>(field, values, nulls),
            U32 => primitive::<UInt32Type>(field, values, nulls),
            U64 => primitive::<UInt64Type>(field, values, nulls),
            F32 => primitive::<Float32Type>(field, values, nulls),
            F64 => primitive::<Float64Type>(field, values, nulls),
            Date => primitive::<Date32Type>(field, values, nulls),
            DateTime => primitive::<TimestampSecondType>(field, values, nulls),
            Decimal => {
                let bound = 10u128.pow(field.decimal.precision.into());
                if values
                    .typed_data::<i128>()
                    .iter()
                    .any(|value| value.unsigned_abs() >= bound)
                {
                    return Err(bad_cell(field, "more digits than its precision"));
                }
                primitive::<Decimal128Type>(field, values, nulls)
            }
            Category8 => labels::<UInt8Type>(field, values.into(), nulls)?,
            Category16 => labels::<UInt16Type>(field, values.into(), nulls)?,
            Category32 => labels::<UInt32Type>(field, values.into(), nulls)?,
            Set8 | Set16 | Set32 | Set64 | Set128 | Set256 => sets(field, &values, nulls)?,
            VectorF32 => vectors::<Float32Type>(field, values, nulls),
            VectorF64 => vectors::<Float64Type>(field, values, nulls),
        })
    }

    pub fn finish_indexes(self) -> UInt32Array {
        UInt32Array::new(Buffer::from(self.values).into(), None)
    }

    /// Also zeroes null cells, so that whatever a writer left there is never interpreted.
    fn take_nulls(&mut self) -> Option<NullBuffer> {
        let is_null =
            BooleanBuffer::collect_bool(self.null_flags.len(), |row| self.null_flags[row] != 0);
        let width = self.cell.width;
        for row in is_null.set_indices() {
            self.values[row * width..][..width].fill(0);
        }
        Some(NullBuffer::new(!&is_null)).filter(|nulls| nulls.null_count() > 0)
    }
}

#[inline(always)]
fn gather(records: &[u8], stride: usize, offset: usize, width: usize, out: &mut [u8]) {
    assert!(
        offset <= stride && width <= stride - offset,
        "a cell lies within its record"
    );
    let copy = |cells: &mut [u8], records: &[u8]| {
        for (cell, record) in cells
            .chunks_exact_mut(width)
            .zip(records.chunks_exact(stride))
        {
            cell.copy_from_slice(&record[offset..][..width]);
        }
    };
    // Eight at a time, since one copy costs less than a turn of the loop around it.
    let (mut runs, mut cells) = (
        records.chunks_exact(8 * stride),
        out.chunks_exact_mut(8 * width),
    );
    for (cells, run) in cells.by_ref().zip(runs.by_ref()) {
        for index in 0..8 {
            cells[index * width..][..width]
                .copy_from_slice(&run[index * stride + offset..][..width]);
        }
    }
    copy(cells.into_remainder(), runs.remainder());
}

fn bad_cell(field: &Field, fault: &str) -> Diagnostic {
    damaged(format!("a record of field {:?} holds {fault}", field.name)).with("field", &field.name)
}

fn primitive<T: ArrowPrimitiveType>(
    field: &Field,
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(field.data_type()))
}

fn vectors<T: ArrowPrimitiveType>(
    field: &Field,
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let elements = Arc::new(PrimitiveArray::<T>::new(values.into(), None));
    Arc::new(FixedSizeListArray::new(
        field.item(),
        field.vector.dim.into(),
        elements,
        nulls,
    ))
}

fn labels<K: ArrowDictionaryKeyType<Native: Ord>>(
    field: &Field,
    mut ids: ScalarBuffer<K::Native>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    if let Some(first_ids) = field.dictionary.first_ids() {
        let first = |&id: &K::Native| {
            first_ids
                .get(id.as_usize())
                .map_or(id, |&first| K::Native::usize_as(first as usize))
        };
        ids = ids.iter().map(first).collect();
    }
    checked_labels(
        PrimitiveArray::<K>::new(ids, nulls),
        field.dictionary.values(),
    )
    .ok_or_else(|| bad_cell(field, "an id beyond its dictionary"))
}

fn sets(field: &Field, masks: &[u8], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let first_ids = field.dictionary.first_ids();
    let mut ids = Vec::with_capacity(masks.iter().map(|byte| byte.count_ones() as usize).sum());
    let mut offsets = Vec::with_capacity(masks.len() / field.width() + 1);
    offsets.push(0);
    for mask in masks.chunks_exact(field.width()) {
        let start = ids.len();
        for (index, mut byte) in mask.iter().copied().enumerate() {
            while byte != 0 {
                ids.push(index as u32 * 8 + byte.trailing_zeros());
                byte &= byte - 1;
            }
        }
        if let Some(first_ids) = first_ids {
            let first = |id: u32| first_ids.get(id as usize).copied().unwrap_or(id);
            let members: std::collections::BTreeSet<u32> = ids.drain(start..).map(first).collect();
            ids.extend(members);
        }
        offsets.push(ids.len() as i32);
    }
    let members = labels::<UInt32Type>(field, ids.into(), None)?;
    Ok(Arc::new(ListArray::new(
        field.item(),
        OffsetBuffer::new(offsets.into()),
        members,
        nulls,
    )))
}
