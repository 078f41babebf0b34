//! Functions of numbers.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, PrimitiveArray, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::*;
use datafusion_common::Result;
use datafusion_expr::Expr;
use hashbrown::HashMap;
use pulse_diagnostics::{Diagnostic, codes};

use super::{Arguments, Function, finite_floats, keep_where, map_values, pack_bits, raise};
use crate::Exact;

pub fn as_float(value: Expr) -> Expr {
    datafusion_expr::cast(value, DataType::Float64)
}

/// Of any two numbers; null where the quotient is undefined.
pub fn ratio(dividend: Expr, divisor: Expr) -> Expr {
    FINITE.of([as_float(dividend) / as_float(divisor)])
}

/// A float, or null if it is not finite.
pub const FINITE: Function = Function {
    name: "finite",
    returns: |_| DataType::Float64,
    run: |arguments| Ok(Arc::new(keep_where(arguments.floats(0)?, f64::is_finite))),
};

#[inline]
pub(crate) fn map_floats(arguments: &Arguments, map: impl Fn(f64) -> f64) -> Result<ArrayRef> {
    let values = arguments.floats(0)?;
    Ok(finite_floats(
        map_values(values.values(), map),
        values.nulls(),
    ))
}

/// Null below zero, where the stock function fails the query.
pub const SQUARE_ROOT: Function = Function {
    name: "square_root",
    returns: |_| DataType::Float64,
    run: |arguments| map_floats(arguments, f64::sqrt),
};

/// The whole ranks below and above a fractional one.
pub const RANK_BELOW: Function = Function {
    name: "rank_below",
    returns: |_| DataType::Float64,
    run: |arguments| map_floats(arguments, |rank| pulse_stats::snap_to_whole(rank).floor()),
};
pub const RANK_ABOVE: Function = Function {
    name: "rank_above",
    returns: |_| DataType::Float64,
    run: |arguments| map_floats(arguments, |rank| pulse_stats::snap_to_whole(rank).ceil()),
};

/// A float of either width with NaN as null and -0 as 0.
pub const COMPARABLE: Function = Function {
    name: "comparable",
    returns: |types| types[0].clone(),
    run: |arguments| {
        let values = arguments.array(0)?;
        Ok(match values.as_primitive_opt::<Float32Type>() {
            Some(narrow) => Arc::new(keep_where(
                narrow.unary::<_, Float32Type>(|value| value + 0.0),
                |value| !value.is_nan(),
            )),
            None => Arc::new(keep_where(
                arguments
                    .floats(0)?
                    .unary::<_, Float64Type>(|value| value + 0.0),
                |value| !value.is_nan(),
            )),
        })
    },
};

/// Of degrees of freedom, and then a constant probability.
pub const STUDENT_QUANTILE: Function = Function {
    name: "student_quantile",
    returns: |_| DataType::Float64,
    run: |arguments| {
        let (freedoms, probability) = (arguments.floats(0)?, arguments.setting(1)?);
        // Each is a root search, and many groups are of one size.
        let mut known = HashMap::new();
        let quantile = |freedom: &f64| {
            *known
                .entry(freedom.to_bits())
                .or_insert_with(|| pulse_stats::student_quantile(probability, *freedom))
        };
        Ok(finite_floats(
            freedoms.values().iter().map(quantile).collect(),
            freedoms.nulls(),
        ))
    },
};

/// The reasons, after being null, that a weight is invalid.
pub const WEIGHT_FAULTS: [&str; 3] = ["negative", "nan_inf", "non_integer_frequency"];

#[inline(always)]
fn is_whole(value: f64) -> bool {
    // Without a rounding instruction in the baseline CPU, this is the form that vectorises.
    const NO_FRACTIONS: f64 = (1u64 << 52) as f64;
    (value >= NO_FRACTIONS) | (value + NO_FRACTIONS - NO_FRACTIONS == value)
}

fn valid_weights(weights: &[f64], must_be_whole: bool) -> BooleanBuffer {
    // Finite and not negative, in one comparison that vectorises.
    let is_valid = |weight: f64| (weight + 0.0).to_bits() < f64::INFINITY.to_bits();
    match must_be_whole {
        true => pack_bits(weights, |weight| is_valid(weight) & is_whole(weight)),
        false => pack_bits(weights, is_valid),
    }
}

/// A weight, or null if it is invalid. The second argument says whether it must be whole.
pub const VALID_WEIGHT: Function = Function {
    name: "valid_weight",
    returns: |_| DataType::Float64,
    run: |arguments| {
        let (_, weights, nulls) = arguments.floats(0)?.into_parts();
        let valid = NullBuffer::new(valid_weights(&weights, arguments.setting(1)?));
        Ok(Arc::new(Float64Array::new(
            weights,
            NullBuffer::union(nulls.as_ref(), Some(&valid)),
        )))
    },
};

/// Whether a weight is invalid for the reason at the third argument's place in [`WEIGHT_FAULTS`].
pub const WEIGHT_FAULT: Function = Function {
    name: "weight_fault",
    returns: |_| DataType::Boolean,
    run: |arguments| {
        let (weights, must_be_whole, reason) = (
            arguments.floats(0)?,
            arguments.setting(1)?,
            arguments.setting::<u8>(2)?,
        );
        let reason_of = |weight: f64| {
            if !weight.is_finite() {
                1
            } else if weight < 0.0 {
                0
            } else {
                2
            }
        };
        let invalid = !&valid_weights(weights.values(), must_be_whole);
        let is_reason = || pack_bits(weights.values(), |weight| reason_of(weight) == reason);
        Ok(Arc::new(BooleanArray::new(
            if invalid.count_set_bits() == 0 {
                invalid
            } else {
                &invalid & &is_reason()
            },
            weights.nulls().cloned(),
        )))
    },
};

/// Rounds down, so that a long integer stays on its own side of any float.
fn float_below(whole: u64) -> f64 {
    let lost = (u64::BITS - f64::MANTISSA_DIGITS).saturating_sub(whole.leading_zeros());
    (whole >> lost << lost) as f64
}

/// Which of the ranges `[starts[i], ends[i])` holds a number or a date; their count if none does.
pub const RANGE_INDEX: Function = Function {
    name: "range_index",
    returns: |_| DataType::UInt32,
    run: |arguments| {
        let values = arguments.array(0)?;
        let is_narrow = values.data_type() == &DataType::Float32;
        let values = match values.data_type() {
            DataType::Date32 => cast(&values, &DataType::Int32)?,
            DataType::UInt64 => Arc::new(
                values
                    .as_primitive::<UInt64Type>()
                    .unary::<_, Float64Type>(float_below),
            ),
            _ => values,
        };
        let values = cast(&values, &DataType::Float64)?;
        let bounds = |index| -> Result<Vec<f64>> {
            let bounds = arguments
                .list(index)?
                .as_primitive::<Float64Type>()
                .values()
                .iter();
            Ok(bounds
                .map(|&bound| {
                    if is_narrow {
                        f64::from(bound as f32)
                    } else {
                        bound
                    }
                })
                .collect())
        };
        let mut ranges: Vec<((f64, f64), u32)> =
            bounds(1)?.into_iter().zip(bounds(2)?).zip(0..).collect();
        ranges.sort_by(|one, other| one.0.0.total_cmp(&other.0.0));
        let unmatched = ranges.len() as u32;
        let index = |value: f64| {
            let last_started = ranges
                .partition_point(|((start, _), _)| *start <= value)
                .checked_sub(1);
            let holder = last_started.map(|position| ranges[position]);
            holder
                .filter(|((_, end), _)| value < *end || *end == f64::INFINITY)
                .map_or(unmatched, |(_, index)| index)
        };
        let values = keep_where(values.as_primitive::<Float64Type>().clone(), |value| {
            !value.is_nan()
        });
        Ok(Arc::new(values.unary::<_, UInt32Type>(index) as UInt32Array))
    },
};

/// The `k` for which a number lies in `[k × width, (k + 1) × width)`. The width is decimal text,
/// and is taken exactly: 0.3 is in bucket 3 of width 0.1. Null for a float that is not finite.
pub const BUCKET_OF: Function = Function {
    name: "bucket_of",
    returns: |_| DataType::Int64,
    run: bucket_of,
};

pub(super) fn width(arguments: &Arguments, index: usize) -> Result<Exact> {
    arguments
        .text(index)?
        .parse()
        .map_err(|_| super::wrong_argument(index))
}

fn bucket_of(arguments: &Arguments) -> Result<ArrayRef> {
    let (values, width) = (arguments.array(0)?, width(arguments, 1)?);
    let buckets = match values.data_type() {
        DataType::Float32 => float_buckets(
            cast(&values, &DataType::Float64)?.as_primitive(),
            width,
            |bound| f64::from(bound as f32),
        ),
        DataType::Float64 => float_buckets(values.as_primitive(), width, |bound| bound),
        DataType::UInt8 | DataType::UInt16 | DataType::UInt32 | DataType::Int32
            if width.digits < 1 << 52 && width.scale <= 6 =>
        {
            float_buckets(
                cast(&values, &DataType::Float64)?.as_primitive(),
                width,
                |bound| bound,
            )
        }
        &DataType::Decimal128(_, scale) => {
            exact_buckets(values.as_primitive(), scale as u32, width)
        }
        _ => exact_buckets(
            cast(&values, &DataType::Decimal128(38, 0))?.as_primitive(),
            0,
            width,
        ),
    };
    let buckets = buckets.ok_or_else(|| {
        let message = format!("a value is too large to put in buckets of {width}; use a wider `interval`, or filter it out");
        raise(Diagnostic::new(codes::PROCESSING_RUNTIME, message))
    })?;
    Ok(Arc::new(buckets))
}

fn exact_buckets(
    values: &PrimitiveArray<Decimal128Type>,
    scale: u32,
    width: Exact,
) -> Option<Int64Array> {
    let common = scale.max(width.scale);
    let (widening, divisor) = (10i128.checked_pow(common - scale)?, width.bracket(common).0);
    let bucket = |value: i128| {
        i64::try_from(value.checked_mul(widening).ok_or(())?.div_euclid(divisor)).map_err(drop)
    };
    values.try_unary(bucket).ok()
}

/// A value is compared with the floats nearest to the exact bounds, as `narrow` stores them.
#[inline]
fn float_buckets(
    values: &Float64Array,
    width: Exact,
    narrow: impl Fn(f64) -> f64,
) -> Option<Int64Array> {
    // Adding this rounds to a whole number, and leaves that number in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let (digits, unit) = (width.digits as f64, 10f64.powi(width.scale as i32));
    let per_unit = unit / digits;
    let fitting = keep_where(values.clone(), |value| {
        (value * per_unit).abs() < (1u64 << 50) as f64
    });
    let lost = |kept: &Float64Array| kept.null_count() - values.null_count();
    if lost(&fitting) > 0 && lost(&fitting) > lost(&keep_where(values.clone(), f64::is_finite)) {
        return None;
    }
    let bucket = |value: f64, unit: f64| {
        let nearest = value * per_unit + ROUNDER;
        let is_below = value < narrow((nearest - ROUNDER) * digits / unit);
        (nearest.to_bits() as i64)
            .wrapping_sub(ROUNDER.to_bits() as i64)
            .wrapping_sub(i64::from(is_below))
    };
    // A whole width, the usual case, compiles to no division.
    let buckets = match width.scale {
        0 => map_values(values.values(), |value| bucket(value, 1.0)),
        _ => map_values(values.values(), |value| bucket(value, unit)),
    };
    Some(Int64Array::new(buckets.into(), fitting.nulls().cloned()))
}
