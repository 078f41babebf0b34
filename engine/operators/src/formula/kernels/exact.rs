//! Exact arithmetic. An operand is a decimal, an integer of any width, or a float that holds a
//! whole number. A last argument that is a null decimal gives the type of the result.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Int8Array, downcast_integer_array};
use arrow::buffer::NullBuffer;
use arrow::compute::binary;
use arrow::datatypes::*;
use datafusion_common::Result;
use datafusion_expr::Operator;
use pulse_diagnostics::{Diagnostic, codes};

use super::floats::to_float;
use crate::decimal::{checked_digits, divide_half_even, power_of_ten};
use crate::function::{Arguments, Function, keep_where, raise};

const CHECKED: &str = "checked_";

pub fn can_overflow(function: &str) -> bool {
    function.starts_with(CHECKED)
}

/// The digits of an operand, and its places.
fn operand(arguments: &Arguments, index: usize) -> Result<(Decimal128Array, i8)> {
    let values = arguments.array(index)?;
    let values = values.as_ref();
    Ok(downcast_integer_array!(
        values => (values.unary(i128::from), 0),
        DataType::Decimal128(_, places) => (values.as_primitive().clone(), *places),
        _ => (to_float(values)?.unary(|whole| (whole as i64).into()), 0),
    ))
}

fn result_type(arguments: &Arguments) -> (DataType, i8) {
    match arguments.values[arguments.values.len() - 1].data_type() {
        data_type @ DataType::Decimal128(_, places) => (data_type, places),
        other => (other, 0),
    }
}

/// `digits` gives none for a result that overflows, which is an error unless the row is null.
#[inline]
fn results(
    arguments: &Arguments,
    nulls: Option<NullBuffer>,
    digits: impl Fn(usize) -> Option<i128>,
) -> Result<ArrayRef> {
    let results: Vec<i128> = (0..arguments.rows)
        .map(|row| digits(row).unwrap_or(i128::MAX))
        .collect();
    let results = Decimal128Array::new(results.into(), nulls);
    let fits = |digits: &i128| digits.unsigned_abs() < const { 10u128.pow(38) };
    if !results.values().iter().all(fits) {
        results
            .iter()
            .flatten()
            .try_for_each(|digits| checked_digits(Some(digits)).map(drop))?;
    }
    Ok(Arc::new(results.with_data_type(result_type(arguments).0)))
}

/// Nearly all digits fit 64 bits, whose product needs no check.
#[inline(always)]
fn multiply(left: i128, right: i128) -> Option<i128> {
    match (i64::try_from(left), i64::try_from(right)) {
        (Ok(left), Ok(right)) => Some(i128::from(left) * i128::from(right)),
        _ => left.checked_mul(right),
    }
}

fn wide(digits: i128) -> i256 {
    i256::from_i128(digits)
}

/// `dividend × factor ÷ divisor` with halves to even, if it fits. The divisor is not zero.
#[inline]
fn scale(dividend: i128, factor: i256, divisor: i128) -> Option<i128> {
    let Some(product) = factor
        .to_i128()
        .and_then(|factor| multiply(dividend, factor))
    else {
        return divide_half_even(wide(dividend).checked_mul(factor)?, wide(divisor)).to_i128();
    };
    let (size, unit) = (product.unsigned_abs(), divisor.unsigned_abs());
    let quotient = size / unit;
    let twice_rest = (size - quotient * unit) * 2;
    let rounded = i128::try_from(quotient + u128::from(twice_rest + (quotient & 1) > unit)).ok()?;
    Some(if (product < 0) == (divisor < 0) {
        rounded
    } else {
        -rounded
    })
}

fn unit(places: i8) -> i128 {
    10i128.pow(places.unsigned_abs().into())
}

fn calculate(arguments: &Arguments, operator: Operator) -> Result<ArrayRef> {
    let ((left, left_places), (mut right, right_places)) =
        (operand(arguments, 0)?, operand(arguments, 1)?);
    if matches!(operator, Operator::Divide | Operator::Modulo) {
        right = keep_where(right, |divisor| divisor != 0);
    }
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    let (left, right, places) = (left.values(), right.values(), result_type(arguments).1);
    let (left_unit, right_unit) = (unit(places - left_places), unit(places - right_places));
    let aligned = |row: usize| multiply(left[row], left_unit).zip(multiply(right[row], right_unit));
    let widely = |row: usize| {
        (
            wide(left[row]).wrapping_mul(wide(left_unit)),
            wide(right[row]).wrapping_mul(wide(right_unit)),
        )
    };
    match operator {
        Operator::Plus | Operator::Minus => {
            let sign = if operator == Operator::Plus { 1 } else { -1 };
            results(arguments, nulls, |row| match aligned(row) {
                Some((left, right)) => left.checked_add(right.wrapping_mul(sign)),
                None => {
                    let (left, right) = widely(row);
                    left.checked_add(right.wrapping_mul(wide(sign)))?.to_i128()
                }
            })
        }
        Operator::Multiply => match unit(left_places + right_places - places) {
            1 => results(arguments, nulls, |row| multiply(left[row], right[row])),
            excess => results(arguments, nulls, |row| {
                scale(left[row], wide(right[row]), excess)
            }),
        },
        Operator::Divide => {
            let factor = power_of_ten(places + right_places - left_places);
            results(arguments, nulls, |row| {
                (right[row] != 0).then(|| scale(left[row], factor, right[row]))?
            })
        }
        _ => results(arguments, nulls, |row| match aligned(row) {
            Some((left, right)) => left.checked_rem(right),
            None => {
                let (left, right) = widely(row);
                left.checked_rem(right)?.to_i128()
            }
        }),
    }
}

const fn typed_by_last(name: &'static str, run: fn(&Arguments) -> Result<ArrayRef>) -> Function {
    Function {
        name,
        returns: |types| types[types.len() - 1].clone(),
        run,
    }
}

/// The result has no fewer places than either operand. A zero divisor gives null.
pub fn arithmetic(operator: Operator) -> Function {
    match operator {
        Operator::Plus => typed_by_last("checked_add", |arguments| {
            calculate(arguments, Operator::Plus)
        }),
        Operator::Minus => typed_by_last("checked_subtract", |arguments| {
            calculate(arguments, Operator::Minus)
        }),
        Operator::Multiply => typed_by_last("checked_multiply", |arguments| {
            calculate(arguments, Operator::Multiply)
        }),
        Operator::Divide => typed_by_last("checked_divide", |arguments| {
            calculate(arguments, Operator::Divide)
        }),
        _ => typed_by_last("exact_remainder", |arguments| {
            calculate(arguments, Operator::Modulo)
        }),
    }
}

/// `shorten` gets digits, and the unit that the result counts them in.
#[inline]
fn rescale(
    arguments: &Arguments,
    shorten: impl Fn(i128, i128) -> Option<i128>,
) -> Result<ArrayRef> {
    let (values, places) = operand(arguments, 0)?;
    let (digits, nulls, gained) = (
        values.values(),
        values.nulls().cloned(),
        result_type(arguments).1 - places,
    );
    let unit = unit(gained);
    if gained > 0 {
        results(arguments, nulls, |row| multiply(digits[row], unit))
    } else {
        results(arguments, nulls, |row| shorten(digits[row], unit))
    }
}

/// To the same places, which cannot fail.
pub const WIDEN: Function = typed_by_last("exact_widen", |arguments| {
    Ok(Arc::new(
        operand(arguments, 0)?
            .0
            .with_data_type(result_type(arguments).0),
    ))
});
pub const ABSOLUTE: Function = typed_by_last("exact_abs", |arguments| {
    rescale(arguments, |digits, _| digits.checked_abs())
});
pub const ROUND: Function = typed_by_last("checked_round", |arguments| {
    rescale(arguments, |digits, unit| scale(digits, i256::ONE, unit))
});
pub const FLOOR: Function = typed_by_last("exact_floor", |arguments| {
    rescale(arguments, i128::checked_div_euclid)
});
pub const TRUNCATE: Function = typed_by_last("exact_trunc", |arguments| {
    rescale(arguments, i128::checked_div)
});
pub const CEILING: Function = typed_by_last("exact_ceil", |arguments| {
    rescale(arguments, |digits, unit| {
        digits.checked_neg()?.div_euclid(unit).checked_neg()
    })
});

/// -1, 0 or 1 as the first operand is below, at or above the second.
pub const ORDER: Function = Function {
    name: "exact_order",
    returns: |_| DataType::Int8,
    run: |arguments| {
        let ((left, left_places), (right, right_places)) =
            (operand(arguments, 0)?, operand(arguments, 1)?);
        let places = left_places.max(right_places);
        let (left_unit, right_unit) = (unit(places - left_places), unit(places - right_places));
        // Only one side is scaled, and if that overflows it is beyond the other.
        let scaled =
            |digits: i128, unit| multiply(digits, unit).unwrap_or(digits.signum() * i128::MAX);
        let signs: Int8Array = binary(&left, &right, |left, right| {
            scaled(left, left_unit).cmp(&scaled(right, right_unit)) as i8
        })?;
        Ok(Arc::new(signs))
    },
};

/// The same against a finite `Float64`. A fraction equals the float that it is nearest to, but
/// an integer equals only itself.
pub const FLOAT_ORDER: Function = Function {
    name: "exact_float_order",
    returns: |_| DataType::Int8,
    run: |arguments| {
        let ((exact, places), floats) = (operand(arguments, 0)?, arguments.floats(1)?);
        let nearest = nearest_float(places as u32);
        let signs: Int8Array = binary(&exact, &floats, |digits, float| {
            match nearest(digits).partial_cmp(&float) {
                Some(Ordering::Equal) if places == 0 => digits.cmp(&(float as i128)) as i8,
                order => order.map_or(0, |order| order as i8),
            }
        })?;
        Ok(Arc::new(signs))
    },
};

/// An integer as a `Float64`, which must hold it exactly.
pub const LOSSLESS_FLOAT: Function = Function {
    name: "lossless_float",
    returns: |_| DataType::Float64,
    run: |arguments| {
        let (integers, _) = operand(arguments, 0)?;
        let is_rounded =
            |whole: &i128| whole.unsigned_abs() > 1 << 53 && *whole as f64 as i128 != *whole;
        if let Some(whole) = integers.iter().flatten().find(is_rounded) {
            let message = format!(
                "a formula gives {whole}, which a float cannot hold; put decimal() around it to keep every digit, or float() to round it"
            );
            return Err(raise(Diagnostic::new(codes::PROCESSING_RUNTIME, message)));
        }
        Ok(Arc::new(integers.unary::<_, Float64Type>(nearest_float(0))))
    },
};

/// Rounds once, where converting the digits and then dividing would round twice.
pub(super) fn nearest_float(places: u32) -> impl Fn(i128) -> f64 {
    let (unit, fives) = (10u128.pow(places) as f64, 5u128.pow(places));
    move |digits| {
        let size = digits.unsigned_abs();
        if size <= 1 << 53 && places <= 22 {
            return digits as i64 as f64 / unit;
        }
        if size == 0 || fives >> 64 != 0 {
            return format!("{digits}e-{places}").parse().unwrap_or(f64::NAN);
        }
        // The quotient has at least 64 bits, and its last one stands for any remainder.
        let shift = size.leading_zeros();
        let quotient = (size << shift) / fives;
        let sticky = u128::from(quotient * fives != size << shift);
        let float =
            (quotient | sticky) as f64 * f64::from_bits(u64::from(1023 - shift - places) << 52);
        if digits < 0 { -float } else { float }
    }
}
