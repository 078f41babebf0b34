//! Functions to and from labels and the text of group keys.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, StringArray, UInt32Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, is_not_null, nullif, take};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int64Type, UInt32Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion_common::Result;
use hashbrown::HashMap;
use pulse_format::label_type;

use super::numbers::width;
use super::{Function, keep_where};
use crate::Exact;

/// Dates and times as ISO text in UTC; any other scalar as Arrow prints it.
pub const ISO: FormatOptions =
    FormatOptions::new().with_timestamp_tz_format(Some("%Y-%m-%dT%H:%M:%SZ"));

/// A scalar as a group key: a float in its shortest digits with no exponent, a boolean as 0 or 1.
pub const KEY_TEXT: Function = Function {
    name: "key_text",
    returns: |_| DataType::Utf8,
    run: |arguments| key_text(&arguments.array(0)?),
};

pub(crate) fn key_text(values: &ArrayRef) -> Result<ArrayRef> {
    fn each<T: ToString>(values: impl Iterator<Item = Option<T>>) -> ArrayRef {
        Arc::new(
            values
                .map(|value| value.map(|value| value.to_string()))
                .collect::<StringArray>(),
        )
    }
    Ok(match values.data_type() {
        DataType::Float32 => each(values.as_primitive::<Float32Type>().iter()),
        DataType::Float64 => each(values.as_primitive::<Float64Type>().iter()),
        DataType::Boolean => each(values.as_boolean().iter().map(|truth| truth.map(u8::from))),
        &DataType::Decimal128(_, scale) => {
            let decimals = values
                .as_primitive::<arrow::datatypes::Decimal128Type>()
                .iter();
            each(decimals.map(|digits| {
                digits.map(|digits| Exact {
                    digits,
                    scale: scale as u32,
                })
            }))
        }
        temporal if temporal.is_temporal() => {
            let text = ArrayFormatter::try_new(values, &ISO)?;
            let rows = (0..values.len()).map(|row| {
                values
                    .is_valid(row)
                    .then(|| text.value(row).try_to_string())
                    .transpose()
            });
            Arc::new(rows.collect::<Result<StringArray, _>>()?)
        }
        _ => cast(values, &DataType::Utf8)?,
    })
}

/// The low bound of a bucket from `bucket_of`, in exact decimal digits.
pub const BUCKET_BOUND: Function = Function {
    name: "bucket_bound",
    returns: |_| DataType::Utf8,
    run: |arguments| bucket_text(arguments, |bound| bound(0).to_string()),
};

/// The same as `low-high`.
pub const BUCKET_RANGE: Function = Function {
    name: "bucket_range",
    returns: |_| DataType::Utf8,
    run: |arguments| bucket_text(arguments, |bound| format!("{}-{}", bound(0), bound(1))),
};

fn bucket_text(
    arguments: &super::Arguments,
    write: fn(&dyn Fn(i128) -> Exact) -> String,
) -> Result<ArrayRef> {
    let Exact { digits, scale } = width(arguments, 1)?;
    let text = |bucket: i64| {
        write(&|above| Exact {
            digits: digits.saturating_mul(i128::from(bucket) + above),
            scale,
        })
    };
    Ok(Arc::new(
        arguments
            .primitives::<Int64Type>(0)?
            .iter()
            .map(|bucket| bucket.map(text))
            .collect::<StringArray>(),
    ))
}

/// The position of each of `values`, which are text or labels, among `labels`.
pub(crate) fn positions(values: &dyn Array, labels: &dyn Array) -> Result<UInt32Array> {
    if let Some(coded) = values.as_dictionary_opt::<UInt32Type>() {
        let positions = take(&positions(coded.values(), labels)?, coded.keys(), None)?;
        return Ok(positions.as_primitive().clone());
    }
    let mut known = HashMap::with_capacity(labels.len());
    for (label, position) in labels.as_string::<i32>().iter().zip(0u32..) {
        known.entry(label).or_insert(position);
    }
    Ok(values
        .as_string::<i32>()
        .iter()
        .map(|label| known.get(&label).copied())
        .collect())
}

/// Where a label stands in a constant list, from 0; null if it is not listed.
pub const LEVEL_OF: Function = Function {
    name: "level_of",
    returns: |_| DataType::UInt32,
    run: |arguments| {
        Ok(Arc::new(positions(
            &arguments.array(0)?,
            arguments.list(1)?,
        )?))
    },
};

/// The label at a `UInt32` position of a constant list; null past its end.
pub const LABEL_AT: Function = Function {
    name: "label_at",
    returns: |_| label_type(),
    run: |arguments| {
        let labels = arguments.list(1)?.clone();
        let count = labels.len() as u32;
        let positions = keep_where(arguments.primitives::<UInt32Type>(0)?, |position| {
            position < count
        });
        Ok(Arc::new(DictionaryArray::try_new(positions, labels)?))
    },
};

/// Swaps each label that is in one constant list for its fellow in a second. Any other stays if
/// the last argument is true, and is null if it is not.
pub const RELABEL: Function = Function {
    name: "relabel",
    returns: |_| label_type(),
    run: |arguments| {
        let values = arguments.array(0)?;
        let places = positions(&values, arguments.list(1)?)?;
        let mut labels = take(arguments.list(2)?, &places, None)?;
        if arguments.setting(3)? {
            let stored = cast(&values, &DataType::Utf8)?;
            labels = zip(&is_not_null(&places)?, &labels, &stored)?;
        }
        Ok(cast(&labels, &label_type())?)
    },
};

/// The label if it is not in a constant list, and else null.
pub const UNLISTED: Function = Function {
    name: "unlisted",
    returns: |_| DataType::Utf8,
    run: |arguments| {
        let values = arguments.array(0)?;
        let is_listed = is_not_null(&positions(&values, arguments.list(1)?)?)?;
        Ok(nullif(&cast(&values, &DataType::Utf8)?, &is_listed)?)
    },
};
