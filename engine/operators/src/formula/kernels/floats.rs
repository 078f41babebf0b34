//! Functions of floats. An input that is not finite stands for null, so it gives no number.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, downcast_integer_array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::*;
use datafusion_common::Result;
use datafusion_expr::ColumnarValue;

use super::exact::nearest_float;
use crate::function::calendar::{FARTHEST_DAY, SECONDS_PER_DAY};
use crate::function::{Arguments, Function, keep_where};

/// Any number, boolean, date or time as the nearest `Float64`.
pub const TO_FLOAT: Function = Function {
    name: "to_float",
    returns: |_| DataType::Float64,
    run: |arguments| Ok(Arc::new(to_float(&arguments.array(0)?)?)),
};

pub(super) fn to_float(values: &dyn Array) -> Result<Float64Array> {
    Ok(downcast_integer_array!(
        values => values.unary(|whole| whole as f64),
        DataType::Float32 => values.as_primitive::<Float32Type>().unary(f64::from),
        DataType::Date32 => values.as_primitive::<Date32Type>().unary(f64::from),
        DataType::Timestamp(..) => to_float(&cast(values, &DataType::Int64)?)?,
        DataType::Boolean => {
            let truths = values.as_boolean().values();
            let mut floats = vec![0.0; truths.len()];
            for (chunk, bits) in floats.chunks_mut(64).zip(truths.bit_chunks().iter_padded()) {
                for (bit, float) in chunk.iter_mut().enumerate() {
                    *float = f64::from((bits >> bit & 1) as i32);
                }
            }
            Float64Array::new(floats.into(), values.nulls().cloned())
        }
        DataType::Decimal128(_, scale) => values
            .as_primitive::<Decimal128Type>()
            .unary(nearest_float(*scale as u32)),
        _ => cast(values, &DataType::Float64)?.as_primitive().clone(),
    ))
}

/// A `Float32`, or null if it is not finite.
pub const FINITE_NARROW: Function = Function {
    name: "finite_narrow",
    returns: |_| DataType::Float32,
    run: |arguments| {
        Ok(Arc::new(keep_where(
            arguments.primitives::<Float32Type>(0)?,
            f32::is_finite,
        )))
    },
};

/// Declares a function of one or two `Float64`s.
macro_rules! float_function {
    ($constant:ident, $name:literal, $apply:ident, $map:expr) => {
        pub const $constant: Function = Function {
            name: concat!("float_", $name),
            returns: |_| DataType::Float64,
            run: |arguments| Ok(Arc::new($apply(arguments, $map)?)),
        };
    };
}

#[inline]
fn of_one(arguments: &Arguments, map: impl Fn(f64) -> f64) -> Result<Float64Array> {
    // Zero times a float that is not finite is NaN, so this needs no branch.
    Ok(arguments.floats(0)?.unary(|value| map(value) + value * 0.0))
}

#[inline]
fn of_two(arguments: &Arguments, map: impl Fn(f64, f64) -> f64) -> Result<Float64Array> {
    let (left, right) = (arguments.floats(0)?, arguments.floats(1)?);
    let pairs = left.values().iter().zip(right.values());
    let results: Vec<f64> = pairs
        .map(|(&left, &right)| map(left, right) + (left * 0.0 + right * 0.0))
        .collect();
    Ok(Float64Array::new(
        results.into(),
        NullBuffer::union(left.nulls(), right.nulls()),
    ))
}

/// The baseline CPU has no rounding instruction, and this form vectorises without one.
#[inline(always)]
fn floor(value: f64) -> f64 {
    const NO_FRACTIONS: f64 = (1u64 << 52) as f64;
    let nearest = (value.abs() + NO_FRACTIONS - NO_FRACTIONS).copysign(value);
    let below = if nearest > value {
        nearest - 1.0
    } else {
        nearest
    };
    if value.abs() < NO_FRACTIONS {
        below
    } else {
        value
    }
}

#[inline(always)]
fn truncate(value: f64) -> f64 {
    floor(value.abs()).copysign(value) + 0.0
}

/// Halves go away from zero.
#[inline(always)]
fn round(value: f64) -> f64 {
    truncate(value + 0.5f64.next_down().copysign(value))
}

float_function!(ABSOLUTE, "abs", of_one, f64::abs);
float_function!(FLOOR, "floor", of_one, floor);
float_function!(CEILING, "ceil", of_one, |value| 0.0 - floor(-value));
float_function!(TRUNCATE, "trunc", of_one, truncate);
float_function!(ROUND, "round", of_one, round);
float_function!(ROOT, "sqrt", of_one, f64::sqrt);
float_function!(LOGARITHM, "ln", of_one, f64::ln);
float_function!(LOGARITHM_OF_NEXT, "ln_1p", of_one, f64::ln_1p);
float_function!(EXPONENTIAL, "exp", of_one, f64::exp);
float_function!(SINE, "sin", of_one, f64::sin);
float_function!(COSINE, "cos", of_one, f64::cos);
float_function!(TANGENT, "tan", of_one, f64::tan);
float_function!(SQUARE, "square", of_one, |value| value * value);
float_function!(POWER, "power", of_two, f64::powf);
float_function!(ANGLE, "atan2", of_two, f64::atan2);
float_function!(DIVIDE, "divide", of_two, |dividend, divisor| dividend
    / divisor);
float_function!(REMAINDER, "remainder", of_two, |dividend, divisor| dividend
    % divisor);
// The second argument is ten to the number of places.
float_function!(ROUND_TO, "round_to", of_two, |value, unit| {
    if (value * unit).abs() < 1e15 {
        round(value * unit) / unit
    } else {
        value
    }
});

/// Of integers up to 2^53, whose quotient cannot round to a whole number. Null for a zero divisor.
pub const WHOLE_REMAINDER: Function = Function {
    name: "whole_remainder",
    returns: |_| DataType::Float64,
    run: |arguments| {
        let remainders = of_two(arguments, |dividend, divisor| {
            dividend - truncate(dividend / divisor) * divisor
        })?;
        Ok(Arc::new(keep_where(remainders, f64::is_finite)))
    },
};

/// The saturation curve of a dose, the dose that gives one half, and a steepness.
pub const HILL: Function = Function {
    name: "hill",
    returns: |_| DataType::Float64,
    run: |arguments| {
        let (doses, halves, slopes) = (
            arguments.floats(0)?,
            arguments.floats(1)?,
            arguments.floats(2)?,
        );
        let response = |((dose, half), slope): ((Option<f64>, Option<f64>), Option<f64>)| {
            let (dose, half, slope) = (dose?, half?, slope?);
            (dose >= 0.0 && half > 0.0 && slope > 0.0)
                .then(|| 1.0 / (1.0 + (half / dose.abs()).powf(slope)))
        };
        Ok(Arc::new(
            doses
                .iter()
                .zip(&halves)
                .zip(&slopes)
                .map(response)
                .collect::<Float64Array>(),
        ))
    },
};

/// A week inside the calendar's ends, so that no time zone or start of a week leaves it.
const LAST_DAY: i64 = FARTHEST_DAY - 7;

/// The date that a number of days falls in; null beyond the calendar.
pub const TO_DATE: Function = Function {
    name: "days_to_date",
    returns: |_| DataType::Date32,
    run: |arguments| {
        let days = arguments.array(0)?;
        Ok(Arc::new(match days.as_primitive_opt::<Date32Type>() {
            Some(days) => keep_where(days.clone(), |day| day.unsigned_abs() <= LAST_DAY as u32),
            None => keep_where(to_float(&days)?, |day| day.abs() <= LAST_DAY as f64)
                .unary(|day| floor(day) as i32),
        }))
    },
};

/// The whole second that a number of seconds falls in; null beyond the calendar.
pub const TO_SECONDS: Function = Function {
    name: "whole_seconds",
    returns: |_| DataType::Int64,
    run: |arguments| {
        const LAST: i64 = LAST_DAY * SECONDS_PER_DAY;
        let seconds = arguments.array(0)?;
        Ok(Arc::new(match seconds.data_type() {
            DataType::Timestamp(..) => keep_where(
                cast(&seconds, &DataType::Int64)?
                    .as_primitive::<Int64Type>()
                    .clone(),
                |second| second.unsigned_abs() <= LAST as u64,
            ),
            _ => keep_where(to_float(&seconds)?, |second| second.abs() <= LAST as f64)
                .unary(|second| floor(second) as i64),
        }))
    },
};

/// Of a constant rank from 0, then finite `Float64`s or decimals of one type: the value that has
/// that rank among them in each row. Null if any is null.
pub const RANKED: Function = Function {
    name: "ranked",
    returns: |types| types[1].clone(),
    run: |arguments| match arguments.values.get(1).map(ColumnarValue::data_type) {
        Some(DataType::Float64) => ranked::<Float64Type>(arguments),
        _ => ranked::<Decimal128Type>(arguments),
    },
};

fn ranked<T: ArrowPrimitiveType>(arguments: &Arguments) -> Result<ArrayRef> {
    let rank = arguments.setting::<u32>(0)? as usize;
    let columns = (1..arguments.values.len()).map(|index| arguments.primitives::<T>(index));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let mut results = columns[0].values().to_vec();
    if rank == 0 || rank == columns.len() - 1 {
        for column in &columns[1..] {
            for (best, &value) in results.iter_mut().zip(column.values()) {
                *best = if (value < *best) == (rank == 0) {
                    value
                } else {
                    *best
                };
            }
        }
    } else {
        let mut values = Vec::new();
        for (row, result) in results.iter_mut().enumerate() {
            values.clear();
            values.extend(columns.iter().map(|column| column.values()[row]));
            *result = *values
                .select_nth_unstable_by(rank, |one, other| one.compare(*other))
                .1;
        }
    }
    let nulls = columns.iter().fold(None, |nulls, column| {
        NullBuffer::union(nulls.as_ref(), column.nulls())
    });
    let results = arrow::array::PrimitiveArray::<T>::new(results.into(), nulls);
    Ok(Arc::new(
        results.with_data_type(columns[0].data_type().clone()),
    ))
}
