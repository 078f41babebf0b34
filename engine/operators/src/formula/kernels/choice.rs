//! Functions that take each row from one of several arrays of one type. Text may come as labels
//! or as strings, and goes out as labels.

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, DictionaryArray, PrimitiveArray, new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{concat, interleave, take};
use arrow::datatypes::*;
use datafusion_common::Result;
use datafusion_expr::ColumnarValue;
use pulse_format::label_type;

use super::floats::to_float;
use super::texts::Labels;
use crate::Kind;
use crate::function::{Arguments, Function, keep_where};

fn chosen_type(types: &[DataType]) -> DataType {
    match &types[1] {
        DataType::Utf8 => label_type(),
        other => other.clone(),
    }
}

/// Of conditions, each followed by its value, and then the value for when all are false. The
/// first condition that is not false decides, and gives null if it is null.
pub const CHOOSE: Function = Function {
    name: "choose",
    returns: chosen_type,
    run: |arguments| {
        let (rows, last) = (arguments.rows, arguments.values.len() - 1);
        let mut chosen = arguments.values[last].clone();
        for arm in arguments.values[..last].chunks_exact(2).rev() {
            let (condition, values) = (arm[0].to_array(rows)?, vec![arm[1].clone(), chosen]);
            let mask = condition.as_boolean().values();
            chosen = select(mask, condition.nulls(), &Arguments { values, rows })?.into();
        }
        chosen.into_array(rows)
    },
};

/// The first value, or the second where that is null.
pub const FALLBACK: Function = Function {
    name: "fallback",
    returns: chosen_type,
    run: |arguments| {
        let first = arguments.array(0)?;
        match first.logical_nulls() {
            None if first.data_type() != &DataType::Utf8 => Ok(first),
            nulls => select(&validity(nulls.as_ref(), first.len()), None, arguments),
        }
    },
};

fn validity(nulls: Option<&NullBuffer>, rows: usize) -> BooleanBuffer {
    nulls.map_or_else(
        || BooleanBuffer::new_set(rows),
        |nulls| nulls.inner().clone(),
    )
}

fn select_bits(
    mask: &BooleanBuffer,
    then: &BooleanBuffer,
    otherwise: &BooleanBuffer,
) -> BooleanBuffer {
    &(mask & then) | &(&!mask & otherwise)
}

/// From the first argument where `mask` is set, and from the second elsewhere.
fn select(
    mask: &BooleanBuffer,
    unknown: Option<&NullBuffer>,
    arguments: &Arguments,
) -> Result<ArrayRef> {
    let nulls = |then: &dyn Array, otherwise: &dyn Array| {
        let valid = |side: &dyn Array| validity(side.nulls(), mask.len());
        let own = (then.null_count() + otherwise.null_count() > 0)
            .then(|| NullBuffer::new(select_bits(mask, &valid(then), &valid(otherwise))));
        NullBuffer::union(own.as_ref(), unknown).filter(|nulls| nulls.null_count() > 0)
    };
    if Kind::of(&arguments.values[0].data_type()) == Kind::Category {
        let (then, otherwise) = (
            Labels::from_argument(arguments, 0)?,
            Labels::from_argument(arguments, 1)?,
        );
        let skipped = then.texts.len() as u32;
        let shifted = otherwise
            .codes
            .unary::<_, UInt32Type>(|code| code.wrapping_add(skipped));
        let codes = select_values(mask, &then.codes, &shifted, nulls(&then.codes, &shifted));
        return Ok(Arc::new(DictionaryArray::try_new(
            codes,
            concat(&[&then.texts, &otherwise.texts])?,
        )?));
    }
    let (then, otherwise) = (arguments.array(0)?, arguments.array(1)?);
    let nulls = nulls(&then, &otherwise);
    Ok(match then.data_type() {
        DataType::Float64 => Arc::new(select_values::<Float64Type>(
            mask,
            then.as_primitive(),
            otherwise.as_primitive(),
            nulls,
        )),
        DataType::Decimal128(..) => Arc::new(select_values::<Decimal128Type>(
            mask,
            then.as_primitive(),
            otherwise.as_primitive(),
            nulls,
        )),
        DataType::Boolean => Arc::new(BooleanArray::new(
            select_bits(
                mask,
                then.as_boolean().values(),
                otherwise.as_boolean().values(),
            ),
            nulls,
        )),
        _ => {
            let is_known = |row| unknown.is_none_or(|unknown| unknown.is_valid(row));
            let sides =
                (0..mask.len()).map(|row| is_known(row).then(|| usize::from(!mask.value(row))));
            gather(vec![then, otherwise], sides)?
        }
    })
}

fn select_values<T: ArrowPrimitiveType>(
    mask: &BooleanBuffer,
    then: &PrimitiveArray<T>,
    otherwise: &PrimitiveArray<T>,
    nulls: Option<NullBuffer>,
) -> PrimitiveArray<T> {
    let mut values = Vec::with_capacity(mask.len());
    let chunks = then.values().chunks(64).zip(otherwise.values().chunks(64));
    for ((then, otherwise), bits) in chunks.zip(mask.bit_chunks().iter_padded()) {
        // Choosing between addresses has no branch, which choosing between floats would.
        let pick = |(bit, (then, otherwise))| {
            *select_unpredictable::<&T::Native>(bits >> bit & 1u64 == 1, then, otherwise)
        };
        values.extend((0u32..64).zip(then.iter().zip(otherwise)).map(pick));
    }
    PrimitiveArray::new(values.into(), nulls).with_data_type(then.data_type().clone())
}

/// Each row from the array that `sources` names for it.
fn gather(
    mut arrays: Vec<ArrayRef>,
    sources: impl Iterator<Item = Option<usize>>,
) -> Result<ArrayRef> {
    let null = (arrays.len(), 0);
    arrays.push(new_null_array(arrays[0].data_type(), 1));
    let place = |(row, source): (usize, Option<usize>)| match source {
        Some(source) => (source, row.min(arrays[source].len() - 1)),
        None => null,
    };
    let places: Vec<(usize, usize)> = sources.enumerate().map(place).collect();
    Ok(interleave(
        &arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
        &places,
    )?)
}

/// The position that an index means among a constant number of items, where -1 is the last; null
/// if there is none.
pub const PLACE: Function = Function {
    name: "place_among",
    returns: |_| DataType::Int32,
    run: |arguments| {
        let count = f64::from(arguments.setting::<i32>(1)?);
        let places = to_float(&arguments.array(0)?)?
            .unary::<_, Float64Type>(|index| if index < 0.0 { index + count } else { index });
        let places = keep_where(places, |place| {
            (place >= 0.0) & (place < count) & (f64::from(place as i32) == place)
        });
        Ok(Arc::new(places.unary::<_, Int32Type>(|place| place as i32)))
    },
};

/// Of a [`PLACE`], and the values that it chooses from.
pub const PICK: Function = Function {
    name: "pick",
    returns: chosen_type,
    run: |arguments| {
        let places = arguments.primitives::<Int32Type>(0)?;
        let (mut items, mut is_table) = (Vec::new(), true);
        for value in &arguments.values[1..] {
            is_table &= matches!(value, ColumnarValue::Scalar(_));
            let item = match value {
                ColumnarValue::Scalar(constant) => constant.to_array()?,
                ColumnarValue::Array(array) => array.clone(),
            };
            items.push(match item.data_type() {
                DataType::Utf8 => Labels::new(&item)?.into_array()?,
                _ => item,
            });
        }
        if is_table {
            let table = concat(&items.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            return Ok(take(&table, &places, None)?);
        }
        gather(items, places.iter().map(|place| Some(place? as usize)))
    },
};
