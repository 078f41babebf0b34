//! `+ - * / %`: in floats wherever that loses nothing that the operands hold exactly.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::Operator::{self, *};
use datafusion_expr::{BinaryExpr, Expr, binary_expr, lit};
use pulse_diagnostics::Result;

use crate::Exact;
use crate::formula::fault::invalid;
use crate::formula::kernels::{exact, floats, texts};
use crate::formula::value::{FLOAT_EXACT, MOST_DIGITS, Type, Value, fits_decimal};

/// Enough for a share of a large total to keep its digits.
const QUOTIENT_PLACES: u32 = 16;
/// More would leave a product of quotients no room before the point.
const PRODUCT_PLACES: u32 = 24;

pub(in crate::formula) fn apply(operator: Operator, left: Value, right: Value) -> Result<Value> {
    if operator == Plus && (left.is_text() || right.is_text()) {
        let ((left, first), (right, second)) = (left.string()?, right.string()?);
        return Value::grown(texts::CONCATENATE.of([left, right]), first + second);
    }
    let (left, right) = (left.expect_number()?, right.expect_number()?);
    if matches!(operator, Plus | Minus) {
        check_units(&left, &right)?;
    }
    if let (Type::Written(one), Type::Written(other)) = (&left.kind, &right.kind)
        && let Some(exact) = fold(operator, *one, *other)
    {
        return Ok(Value::written(exact));
    }
    let has_decimal = [&left, &right]
        .iter()
        .any(|side| matches!(side.kind, Type::Decimal(_)));
    let is_long =
        |side: &Value| side.needs_exactness() && (operator == Modulo || side.bound().is_none());
    match left.places().zip(right.places()) {
        Some((one, other)) if has_decimal => {
            let most = one.max(other);
            let places = match operator {
                Multiply => (one + other).min(most.max(PRODUCT_PLACES)),
                Divide => most.max(QUOTIENT_PLACES),
                _ => most,
            };
            Ok(exactly(operator, left, right, Type::Decimal(places)))
        }
        Some((0, 0)) if operator != Divide && (is_long(&left) || is_long(&right)) => {
            Ok(exactly(operator, left, right, Type::Long))
        }
        _ => in_floats(operator, left, right),
    }
}

/// Days and seconds are both plain numbers underneath, so mixing them would pass unseen.
pub(in crate::formula) fn check_units(left: &Value, right: &Value) -> Result<()> {
    match (&left.kind, &right.kind) {
        (Type::Date, Type::Time) | (Type::Time, Type::Date) => Err(invalid(
            "a date counts days and a datetime counts seconds; put to_day() around the datetime",
        )),
        _ => Ok(()),
    }
}

fn fold(operator: Operator, left: Exact, right: Exact) -> Option<Exact> {
    let common = left.scale.max(right.scale);
    let aligned = |side: Exact| side.digits.checked_mul(10i128.pow(common - side.scale));
    let (digits, scale) = match operator {
        Plus => (aligned(left)?.checked_add(aligned(right)?)?, common),
        Minus => (aligned(left)?.checked_sub(aligned(right)?)?, common),
        Multiply => (
            left.digits.checked_mul(right.digits)?,
            left.scale + right.scale,
        ),
        Modulo => (aligned(left)?.checked_rem(aligned(right)?)?, common),
        // A quotient stays exact only if it ends.
        _ => (0..=QUOTIENT_PLACES).find_map(|scale| {
            let (dividend, divisor) = (
                aligned(left)?.checked_mul(10i128.pow(scale))?,
                aligned(right)?,
            );
            (dividend.checked_rem(divisor)? == 0).then(|| (dividend / divisor, scale))
        })?,
    };
    // Reading it back drops the zeros at its end.
    Exact { digits, scale }
        .to_string()
        .parse()
        .ok()
        .filter(fits_decimal)
}

fn in_floats(operator: Operator, left: Value, right: Value) -> Result<Value> {
    let is_moment = |side: &Value| matches!(side.kind, Type::Date | Type::Time);
    let is_step = |side: &Value| !is_moment(side) && !side.needs_exactness();
    let kind = match (operator, left.bound().zip(right.bound())) {
        (Divide, _) | (_, None) => Type::Float,
        (Plus | Minus, _) if is_moment(&left) && is_step(&right) => left.kind.clone(),
        (Plus, _) if is_moment(&right) && is_step(&left) => right.kind.clone(),
        (_, Some((one, other))) => match operator {
            Multiply => one.checked_mul(other),
            Modulo => Some(one.min(other)),
            _ => one.checked_add(other),
        }
        .filter(|&bound| bound < 10u128.pow(MOST_DIGITS.into()))
        .map_or(Type::Float, Type::Whole),
    };
    let has_fixed_divisor = right.scalar().is_some();
    let (left, right) = (left.float()?, right.float()?);
    let expr = match (operator, &kind) {
        (Divide, _) if !has_fixed_divisor => floats::DIVIDE.of([left, right]),
        (Modulo, Type::Float) => floats::REMAINDER.of([left, right]),
        (Modulo, _) => floats::WHOLE_REMAINDER.of([left, right]),
        _ => binary_expr(left, operator, right),
    };
    Ok(Value::computed(expr, kind))
}

pub(in crate::formula) fn decimal_type(places: u32) -> DataType {
    DataType::Decimal128(MOST_DIGITS, places as i8)
}

pub(in crate::formula) fn decimal_constant(digits: Option<i128>, places: u32) -> Expr {
    lit(ScalarValue::Decimal128(digits, MOST_DIGITS, places as i8))
}

/// The value of a kernel that is told the type of its result by a last, null argument.
pub(in crate::formula) fn exact_call(
    function: crate::function::Function,
    mut arguments: Vec<Expr>,
    kind: Type,
) -> Value {
    let places = if let Type::Decimal(places) = kind {
        places
    } else {
        0
    };
    arguments.push(decimal_constant(None, places));
    Value::new(function.of(arguments), decimal_type(places), kind)
}

fn exactly(operator: Operator, left: Value, right: Value, kind: Type) -> Value {
    exact_call(
        exact::arithmetic(operator),
        vec![digits(left), digits(right)],
        kind,
    )
}

/// An exact number as the exact kernels take it.
pub(in crate::formula) fn digits(value: Value) -> Expr {
    match value.kind {
        Type::Nil => decimal_constant(None, 0),
        Type::Written(Exact { digits, scale }) => decimal_constant(Some(digits), scale),
        _ => lengthened(value).expr,
    }
}

/// Sums and products of narrow integers are quickest in floats, which round them only past 2^53.
/// Where that last digit could decide something, they are redone exactly.
pub(in crate::formula) fn lengthened(value: Value) -> Value {
    fn redo(expr: Expr) -> Expr {
        match expr {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: operator @ (Plus | Minus | Multiply),
                right,
            }) => {
                exact_call(
                    exact::arithmetic(operator),
                    vec![redo(*left), redo(*right)],
                    Type::Long,
                )
                .expr
            }
            other => other,
        }
    }
    match value.kind {
        Type::Whole(bound) if bound > FLOAT_EXACT => {
            Value::new(redo(value.expr), decimal_type(0), Type::Long)
        }
        _ => value,
    }
}

/// Combines values in a tree of the least depth. No values give nil.
pub(in crate::formula) fn reduce(
    mut values: Vec<Value>,
    join: &dyn Fn(Value, Value) -> Result<Value>,
) -> Result<Value> {
    if values.len() <= 1 {
        return Ok(values.pop().unwrap_or_else(Value::nil));
    }
    let second = values.split_off(values.len().div_ceil(2));
    join(reduce(values, join)?, reduce(second, join)?)
}
