//! The Arrow types that other programs expect in a Parquet or Arrow file.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, ListArray, RecordBatch};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{self, *};
use chrono_tz::Tz;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Field, Schema};

use crate::{Format, column_metadata};

/// Few enough rows that their labels, spelled out, fit one array.
const SLICE_ROWS: usize = 1 << 15;

/// Labels become plain strings, since a dictionary may change between batches and be far
/// larger than the table.
pub(super) fn schema(schema: &Schema, format: Format, zone: Tz) -> SchemaRef {
    let fields = schema.fields.iter().map(|field| {
        datatypes::Field::new(&field.name, data_type(field, format, zone), field.nullable)
            .with_metadata(column_metadata::of_field(field))
    });
    Arc::new(datatypes::Schema::new(fields.collect::<Vec<_>>()))
}

fn data_type(field: &Field, format: Format, zone: Tz) -> DataType {
    let is_parquet = format == Format::Parquet;
    match field.data_type() {
        DataType::Dictionary(..) => DataType::Utf8,
        DataType::List(_) => DataType::new_list(DataType::Utf8, true),
        // Parquet has no unit of seconds.
        DataType::Timestamp(unit, _) => {
            let unit = if is_parquet {
                TimeUnit::Millisecond
            } else {
                unit
            };
            DataType::Timestamp(unit, Some(zone.name().into()))
        }
        // Arrow's C++ reader fails on a null in a Parquet list of fixed size.
        DataType::FixedSizeList(item, _) if is_parquet && field.nullable => DataType::List(item),
        other => other,
    }
}

pub(super) fn slices(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let starts = (0..batch.num_rows()).step_by(SLICE_ROWS);
    starts.map(|start| batch.slice(start, SLICE_ROWS.min(batch.num_rows() - start)))
}

/// Converts a column to the type of a field of [`schema`].
pub(super) fn column(column: &ArrayRef, field: &datatypes::Field) -> Result<ArrayRef> {
    let nulls = column.nulls().cloned();
    Ok(match (column.data_type(), field.data_type()) {
        (DataType::Dictionary(..), _) => {
            let labels = column.as_dictionary::<UInt32Type>();
            take(labels.values(), labels.keys(), None).map_err(Diagnostic::internal)?
        }
        (DataType::List(_), DataType::List(item)) => {
            // A slice of a list still holds the members of the whole.
            let sets = column.as_list::<i32>();
            let (start, end) = (sets.offsets()[0], sets.offsets()[sets.len()]);
            let members = sets.values().slice(start as usize, (end - start) as usize);
            let offsets = OffsetBuffer::from_lengths(sets.offsets().lengths());
            let members = self::column(&members, item)?;
            Arc::new(ListArray::new(item.clone(), offsets, members, nulls))
        }
        (&DataType::FixedSizeList(_, dim), wanted) => {
            let elements = column.as_fixed_size_list().values().clone();
            let item = Arc::new(datatypes::Field::new_list_field(
                elements.data_type().clone(),
                true,
            ));
            if matches!(wanted, DataType::List(_)) {
                let offsets = OffsetBuffer::from_repeated_length(dim as usize, column.len());
                Arc::new(ListArray::new(item, offsets, elements, nulls))
            } else {
                Arc::new(FixedSizeListArray::new(item, dim, elements, nulls))
            }
        }
        (_, DataType::Timestamp(unit, zone)) => {
            let seconds = column.as_primitive::<TimestampSecondType>();
            if *unit == TimeUnit::Second {
                return Ok(Arc::new(seconds.clone().with_timezone_opt(zone.clone())));
            }
            let milliseconds = seconds.try_unary::<_, TimestampMillisecondType, _>(|seconds| {
                seconds
                    .checked_mul(1000)
                    .ok_or_else(|| too_far(field.name()))
            });
            Arc::new(milliseconds?.with_timezone_opt(zone.clone()))
        }
        _ => column.clone(),
    })
}

fn too_far(field: &str) -> Diagnostic {
    let message =
        format!("a datetime in {field:?} is too far from the present for Parquet; export to Arrow");
    Diagnostic::new(codes::PULSE_EXPORT_LIMIT_EXCEEDED, message).with("field", field)
}
