//! Turns the spooled values into records.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use arrow::array::new_null_array;
use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, Float64Array, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::{Field, encode_records};
use rayon::prelude::*;

use super::spool::{Frame, Slot, Spool};
use super::typing::{Fields, Origin};
use super::waves::in_waves;

pub fn write_bytes(mut out: &File, bytes: &[u8]) -> Result<()> {
    (out.write_all(bytes)).map_err(|error| Diagnostic::io("write", "the cohort", error))
}

/// `report` is told how many records are written.
pub fn write_records(
    fields: &Fields,
    spools: Vec<Spool>,
    out: &File,
    report: &(dyn Fn(u64) -> Result<()> + Sync),
) -> Result<()> {
    let passes = spools.into_iter().map(Spool::into_frames);
    let mut passes = passes.collect::<Result<Vec<_>>>()?;
    let chunks = std::iter::from_fn(|| {
        let frames: Option<Vec<_>> = passes.iter_mut().map(Iterator::next).collect();
        Some(frames?.into_iter().collect::<Result<Vec<Frame>>>())
    });
    let mut written = 0;
    in_waves(
        chunks,
        |wave| {
            let encoded = wave.into_par_iter().map(|frames| encode(frames, fields));
            encoded.collect::<Result<Vec<_>>>()
        },
        |wave| {
            wave.into_iter().try_for_each(|(rows, records)| {
                write_bytes(out, &records)?;
                written += rows as u64;
                report(written)
            })
        },
    )
}

/// `frames` holds one chunk as each pass read it.
fn encode(frames: Vec<Frame>, fields: &Fields) -> Result<(usize, Vec<u8>)> {
    let rows = frames.first().map_or(0, |frame| frame.rows);
    let mut arrays = vec![None; fields.passes.len() * Slot::PER_COLUMN];
    for (pass, frame) in frames.into_iter().enumerate() {
        for (Slot(slot), array) in frame.arrays {
            if fields.passes[slot / Slot::PER_COLUMN] == pass {
                arrays[slot] = Some(array);
            }
        }
    }
    let chunk = Spooled { rows, arrays };
    let columns = (fields.schema.fields.iter().zip(&fields.origins))
        .map(|(field, origin)| chunk.column(field, origin))
        .collect::<Result<Vec<_>, _>>()
        .map_err(Diagnostic::internal)?;
    let mut records = Vec::new();
    encode_records(&fields.schema, &columns, &mut records)?;
    Ok((rows, records))
}

struct Spooled {
    rows: usize,
    arrays: Vec<Option<ArrayRef>>,
}

impl Spooled {
    fn get(&self, Slot(slot): Slot) -> Option<&ArrayRef> {
        self.arrays[slot].as_ref()
    }

    fn column(&self, field: &Field, origin: &Origin) -> Result<ArrayRef, ArrowError> {
        let data_type = match field.field_type.is_category() {
            true => DataType::UInt32,
            false => field.data_type(),
        };
        match origin {
            Origin::Values(column) => self.values(*column, &data_type),
            Origin::Lookup(column, table) => match self.get(Slot::values(*column)) {
                Some(ids) => take(table, ids, None),
                None => Ok(new_null_array(&data_type, self.rows)),
            },
            Origin::Nanos(column) => {
                let nulls = match self.get(Slot::values(*column)) {
                    Some(seconds) => seconds.nulls().cloned(),
                    None => Some(NullBuffer::new_null(self.rows)),
                };
                let whole = || UInt32Array::new(vec![0; self.rows].into(), nulls);
                let nanos = self.get(Slot::nanos(*column)).cloned();
                Ok(nanos.unwrap_or_else(|| Arc::new(whole())))
            }
            Origin::Elements(columns) => convert(&self.fold(columns)?, &data_type),
        }
    }

    fn values(&self, column: usize, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        match self.get(Slot::values(column)) {
            Some(values) => convert(values, data_type),
            None => Ok(new_null_array(data_type, self.rows)),
        }
    }

    /// A missing element is NaN, and a vector with no element is null.
    fn fold(&self, columns: &[usize]) -> Result<ArrayRef, ArrowError> {
        let dim = columns.len();
        let mut elements = vec![f64::NAN; self.rows * dim];
        let mut is_present = vec![false; self.rows];
        for (position, &column) in columns.iter().enumerate() {
            let values = self.values(column, &DataType::Float64)?;
            for (row, value) in values.as_primitive::<Float64Type>().iter().enumerate() {
                if let Some(value) = value {
                    elements[row * dim + position] = value;
                    is_present[row] = true;
                }
            }
        }
        Ok(vector_array(elements, dim, Some(is_present.into())))
    }
}

/// `elements` holds `dim` values for each row.
pub fn vector_array(elements: Vec<f64>, dim: usize, nulls: Option<NullBuffer>) -> ArrayRef {
    let item = arrow::datatypes::Field::new_list_field(DataType::Float64, true);
    let elements = Arc::new(Float64Array::from(elements));
    Arc::new(FixedSizeListArray::new(
        item.into(),
        dim as i32,
        elements,
        nulls,
    ))
}

/// A cast that fails where Arrow's default would give null.
pub fn convert(values: &dyn Array, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    let checked = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(values, data_type, &checked)
}
