//! Functions of numbers.

use std::f64::consts::{E, PI};

use datafusion_expr::{Operator, lit};
use pulse_diagnostics::Result;

use super::{Call, Declaration};
use crate::formula::fault::invalid;
use crate::formula::kernels::{exact, floats, texts};
use crate::formula::lower::arithmetic::{apply, decimal_type, digits, exact_call, reduce};
use crate::formula::lower::choice::unify;
use crate::formula::value::{Type, Value};
use crate::function::Function;

pub(super) const ALL: &[Declaration] = &[
    ("abs(x)", absolute),
    ("ceil(x)", |call| {
        whole(call.argument(), floats::CEILING, exact::CEILING)
    }),
    ("floor(x)", |call| {
        whole(call.argument(), floats::FLOOR, exact::FLOOR)
    }),
    ("round(x, places?)", round),
    ("int(x)", integer),
    ("float(x)", float),
    ("decimal(x)", decimal),
    ("min(x, ...)", |call| ranked(some(call)?, |_| 0)),
    ("max(x, ...)", |call| ranked(some(call)?, |count| count - 1)),
    ("sum(x, ...)", |call| sum(call.flattened()?)),
    ("mean(x, ...)", |call| mean(some(call)?)),
    ("median(x, ...)", median),
    ("sqrt(x)", |call| of_floats(call, floats::ROOT)),
    ("log(x)", |call| of_floats(call, floats::LOGARITHM)),
    ("log1p(x)", |call| {
        of_floats(call, floats::LOGARITHM_OF_NEXT)
    }),
    ("exp(x)", |call| of_floats(call, floats::EXPONENTIAL)),
    ("pow(x, y)", power),
    ("sin(x)", |call| of_floats(call, floats::SINE)),
    ("cos(x)", |call| of_floats(call, floats::COSINE)),
    ("tan(x)", |call| of_floats(call, floats::TANGENT)),
    ("atan2(y, x)", |call| of_floats(call, floats::ANGLE)),
    ("pi()", |_| Ok(Value::computed(lit(PI), Type::Float))),
    ("e()", |_| Ok(Value::computed(lit(E), Type::Float))),
    ("hill(x, half, slope)", |call| {
        let arguments = call
            .arguments
            .by_ref()
            .map(Value::finite)
            .collect::<Result<Vec<_>>>()?;
        Ok(Value::computed(floats::HILL.of(arguments), Type::Float))
    }),
];

fn of_floats(call: &mut Call, function: Function) -> Result<Value> {
    let arguments = call
        .arguments
        .by_ref()
        .map(Value::float)
        .collect::<Result<Vec<_>>>()?;
    Ok(Value::computed(function.of(arguments), Type::Float))
}

fn power(call: &mut Call) -> Result<Value> {
    let (base, exponent) = (call.argument(), call.argument());
    // So that 2 ** 53 + 1 is the integer that it looks like.
    let constants = base.constant_integer().zip(exponent.constant_integer());
    if let Some(power) =
        constants.and_then(|(base, exponent)| base.checked_pow(exponent.try_into().ok()?))
    {
        return Value::number(&power.to_string());
    }
    let expr = match exponent.constant_integer() {
        Some(2) => floats::SQUARE.of([base.float()?]),
        _ => floats::POWER.of([base.float()?, exponent.float()?]),
    };
    Ok(Value::computed(expr, Type::Float))
}

fn absolute(call: &mut Call) -> Result<Value> {
    let value = call.argument();
    let kind = match value.kind {
        Type::Written(exact) => {
            return Ok(Value::written(crate::Exact {
                digits: exact.digits.abs(),
                ..exact
            }));
        }
        Type::Decimal(_) => value.kind.clone(),
        _ if value.needs_exactness() => Type::Long,
        _ => {
            let kind = value.bound().map_or(Type::Float, Type::Whole);
            return Ok(Value::computed(floats::ABSOLUTE.of([value.float()?]), kind));
        }
    };
    Ok(exact_call(exact::ABSOLUTE, vec![digits(value)], kind))
}

fn whole(value: Value, of_float: Function, of_decimal: Function) -> Result<Value> {
    Ok(match value.kind {
        Type::Boolean => Value::computed(value.float()?, Type::Whole(1)),
        _ if value.places() == Some(0) => value,
        Type::Decimal(_) => exact_call(of_decimal, vec![value.expr], Type::Decimal(0)),
        _ => Value::computed(of_float.of([value.float()?]), Type::Float),
    })
}

fn round(call: &mut Call) -> Result<Value> {
    const MOST_PLACES: i128 = 15;
    let value = call.argument().expect_number()?;
    let places = match call
        .arguments
        .next()
        .map(|places| places.constant_integer())
    {
        None | Some(Some(0)) => return whole(value, floats::ROUND, exact::ROUND),
        Some(Some(places @ 1..=MOST_PLACES)) => places as u32,
        _ => {
            return Err(invalid(format!(
                "give the places as a constant from 0 to {MOST_PLACES}"
            )));
        }
    };
    Ok(match value.kind {
        Type::Decimal(_) => exact_call(exact::ROUND, vec![value.expr], Type::Decimal(places)),
        _ if value.places() == Some(0) => value,
        _ => Value::computed(
            floats::ROUND_TO.of([value.float()?, lit(10u64.pow(places) as f64)]),
            Type::Float,
        ),
    })
}

fn integer(call: &mut Call) -> Result<Value> {
    let value = call.argument();
    Ok(match value.kind {
        Type::Text(_) => Value::new(
            texts::READ_INTEGER.of([value.expr]),
            decimal_type(0),
            Type::Long,
        ),
        Type::Decimal(_) => exact_call(exact::TRUNCATE, vec![value.expr], Type::Long),
        Type::Date | Type::Time => {
            let kind = value.bound().map_or(Type::Float, Type::Whole);
            Value::computed(value.float()?, kind)
        }
        _ => whole(value, floats::TRUNCATE, exact::TRUNCATE)?,
    })
}

fn float(call: &mut Call) -> Result<Value> {
    let value = call.argument();
    let expr = if value.is_text() {
        texts::READ_FLOAT.of([value.expr])
    } else {
        value.float()?
    };
    Ok(Value::computed(expr, Type::Float))
}

fn decimal(call: &mut Call) -> Result<Value> {
    let value = call.argument();
    let places = value.places().ok_or_else(|| {
        value.mismatch("an integer or a decimal, since a float has no exact digits")
    })?;
    Ok(exact_call(
        exact::WIDEN,
        vec![digits(value)],
        Type::Decimal(places),
    ))
}

fn some(call: &mut Call) -> Result<Vec<Value>> {
    let values = call.flattened()?;
    if values.is_empty() {
        return Err(invalid(format!(
            "the list is empty; give {} at least one number",
            call.name
        )));
    }
    Ok(values)
}

fn sum(values: Vec<Value>) -> Result<Value> {
    let mut values = values
        .into_iter()
        .map(Value::expect_number)
        .collect::<Result<Vec<_>>>()?;
    if values.len() < 2 {
        values.push(Value::integer(0));
    }
    reduce(values, &|left, right| apply(Operator::Plus, left, right))
}

fn mean(values: Vec<Value>) -> Result<Value> {
    let count = Value::integer(values.len() as i128);
    apply(Operator::Divide, sum(values)?, count)
}

fn ranked(values: Vec<Value>, rank: fn(usize) -> usize) -> Result<Value> {
    let rank = lit(rank(values.len()) as u32);
    let plain = |value: Value| match value.kind {
        Type::Float => Ok(Value::computed(value.finite()?, Type::Float)),
        Type::Boolean => Ok(Value::computed(value.float()?, Type::Whole(1))),
        _ => value.expect_number(),
    };
    let (mut arguments, shared) = unify(values.into_iter().map(plain).collect::<Result<_>>()?)?;
    arguments.insert(0, rank);
    Ok(Value {
        expr: floats::RANKED.of(arguments),
        ..shared
    })
}

fn median(call: &mut Call) -> Result<Value> {
    let values = some(call)?;
    if values.len() % 2 == 1 {
        return ranked(values, |count| count / 2);
    }
    mean(vec![
        ranked(values.clone(), |count| count / 2 - 1)?,
        ranked(values, |count| count / 2)?,
    ])
}
