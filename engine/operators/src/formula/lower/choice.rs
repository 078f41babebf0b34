//! `c ? a : b`, `??`, `and` and `or`.
//!
//! Both branches are computed for every row and then picked from, which is far quicker than
//! splitting a batch. Only exact arithmetic can fail, so only that is put under a CASE.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::{Case, Expr, Operator, binary_expr, lit};
use pulse_diagnostics::Result;
use pulse_format::label_type;

use super::arithmetic::{check_units, decimal_constant, decimal_type, digits, exact_call};
use super::lists::as_set;
use crate::Exact;
use crate::formula::fault::invalid;
use crate::formula::kernels::{choice, exact, sets, texts};
use crate::formula::value::{Type, Value, all_labels, fits_decimal};
use crate::literal::parse_date;

pub(super) fn can_fail(expr: &Expr) -> bool {
    expr.exists(|part| {
        Ok(matches!(part, Expr::ScalarFunction(call) if exact::can_overflow(call.name())))
    })
    .unwrap_or(true)
}

/// `branch`, which is null on the rows that do not need it if it could fail there.
pub(super) fn guarded(branch: Expr, is_needed: impl FnOnce() -> Expr) -> Expr {
    if !can_fail(&branch) {
        return branch;
    }
    Expr::Case(Case::new(
        None,
        vec![(is_needed().into(), branch.into())],
        None,
    ))
}

pub(in crate::formula) fn logic(operator: Operator, left: Value, right: Value) -> Result<Value> {
    let left = left.condition()?;
    let right = guarded(right.condition()?, || match operator {
        Operator::And => left.clone().is_not_false(),
        _ => left.clone().is_not_true(),
    });
    Ok(Value::boolean(binary_expr(left, operator, right)))
}

/// A null condition gives null: the record is not known to belong to either branch.
pub(in crate::formula) fn choose(condition: Value, then: Value, otherwise: Value) -> Result<Value> {
    let condition = condition.condition()?;
    if let Some(&ScalarValue::Boolean(Some(truth))) = condition.as_literal()
        && then.describe() == otherwise.describe()
        && matches!(then.kind, Type::List(_) | Type::Map(_))
    {
        return Ok(if truth { then } else { otherwise });
    }
    let (mut branches, shared) = unify(vec![then, otherwise])?;
    let expr = if branches.iter().any(can_fail) {
        let arm = |(truth, mut branch): (bool, Expr)| {
            if shared.is_text() {
                branch = texts::TO_LABEL.of([branch]);
            }
            (lit(truth).into(), branch.into())
        };
        let arms = [true, false].into_iter().zip(branches).map(arm).collect();
        Expr::Case(Case::new(Some(condition.into()), arms, None))
    } else {
        branches.insert(0, condition);
        // A chain becomes one call: the time to plan grows steeply with depth.
        match branches.remove(2) {
            Expr::ScalarFunction(rest) if rest.name() == choice::CHOOSE.name => {
                branches.extend(rest.args)
            }
            otherwise => branches.push(otherwise),
        }
        choice::CHOOSE.of(branches)
    };
    Ok(Value { expr, ..shared })
}

pub(in crate::formula) fn fallback(mut first: Value, second: Value) -> Result<Value> {
    if matches!(first.kind, Type::Nil) {
        return Ok(second);
    }
    if matches!(first.kind, Type::List(_) | Type::Map(_)) {
        return Ok(first);
    }
    if matches!(first.kind, Type::Float) {
        first = Value::computed(first.finite()?, Type::Float);
    }
    let (mut both, shared) = unify(vec![first, second])?;
    let (second, first) = (both.remove(1), both.remove(0));
    let second = guarded(second, || first.clone().is_null());
    Ok(Value {
        expr: choice::FALLBACK.of([first, second]),
        ..shared
    })
}

/// Brings values to one type. It returns them, and a value of that type with no expression.
pub(in crate::formula) fn unify(mut values: Vec<Value>) -> Result<(Vec<Expr>, Value)> {
    let blank = |data_type, kind| Value::new(Expr::default(), data_type, kind);
    let has =
        |values: &[Value], test: fn(&Type) -> bool| values.iter().any(|value| test(&value.kind));
    if has(&values, |kind| matches!(kind, Type::Date)) {
        for value in &mut values {
            if let Some(day) = value.constant_text().and_then(parse_date) {
                *value = Value::integer(day.into());
            }
        }
    }
    let present = || {
        values
            .iter()
            .filter(|value| !matches!(value.kind, Type::Nil))
    };
    if has(&values, |kind| matches!(kind, Type::Set)) {
        let values = values.into_iter().map(as_set).collect::<Result<Vec<_>>>()?;
        let shared = Value {
            labels: all_labels(&values),
            ..blank(sets::set_type(), Type::Set)
        };
        return Ok((values.into_iter().map(|set| set.expr).collect(), shared));
    }
    if present().all(|value| matches!(value.kind, Type::Boolean)) && present().count() > 0 {
        let conditions = values.into_iter().map(Value::condition);
        return Ok((
            conditions.collect::<Result<_>>()?,
            Value::boolean(Expr::default()),
        ));
    }
    if values.iter().all(Value::is_number) {
        let kind = shared_number(&values)?;
        let (is_exact, places) = match kind {
            Type::Decimal(places) => (true, places),
            _ => (matches!(kind, Type::Long), 0),
        };
        if is_exact {
            let exact = values.into_iter().map(|value| at_places(value, places));
            return Ok((exact.collect(), blank(decimal_type(places), kind)));
        }
        let floats = values.into_iter().map(Value::float);
        return Ok((
            floats.collect::<Result<_>>()?,
            blank(DataType::Float64, kind),
        ));
    }
    if !present().all(Value::is_text) {
        let mut found: Vec<String> = present().map(Value::describe).collect();
        found.dedup();
        found.truncate(3);
        return Err(invalid(format!(
            "found {}; make the alternatives all numbers, all text, all booleans or all sets",
            found.join(" and ")
        )));
    }
    let labels = all_labels(&values);
    let (strings, lengths): (Vec<_>, Vec<_>) = values
        .into_iter()
        .map(Value::string)
        .collect::<Result<_>>()?;
    let longest = lengths.into_iter().max().unwrap_or(0);
    Ok((
        strings,
        Value {
            labels,
            ..blank(label_type(), Type::Text(longest))
        },
    ))
}

fn shared_number(values: &[Value]) -> Result<Type> {
    let moment = values
        .iter()
        .find(|value| matches!(value.kind, Type::Date | Type::Time));
    if let Some(moment) = moment {
        values
            .iter()
            .try_for_each(|value| check_units(moment, value))?;
    }
    let places: Option<Vec<u32>> = values.iter().map(Value::places).collect();
    let bounds: Option<Vec<u128>> = values.iter().map(Value::bound).collect();
    Ok(match places.and_then(|places| places.into_iter().max()) {
        Some(places)
            if values
                .iter()
                .any(|value| matches!(value.kind, Type::Decimal(_))) =>
        {
            Type::Decimal(places)
        }
        Some(0) if values.iter().any(Value::needs_exactness) => Type::Long,
        _ => match (bounds.and_then(|bounds| bounds.into_iter().max()), moment) {
            (Some(_), Some(moment)) => moment.kind.clone(),
            (Some(bound), None) => Type::Whole(bound),
            (None, _) => Type::Float,
        },
    })
}

/// An exact number as a decimal of 38 digits, with no fewer places than it has.
pub(in crate::formula) fn at_places(value: Value, places: u32) -> Expr {
    match value.kind {
        _ if value.data_type == decimal_type(places) => return value.expr,
        Type::Nil => return decimal_constant(None, places),
        Type::Written(exact) => {
            let digits = exact.bracket(places).0;
            if fits_decimal(&Exact {
                digits,
                scale: places,
            }) {
                return decimal_constant(Some(digits), places);
            }
        }
        _ => {}
    }
    let function = if value.places() == Some(places) {
        exact::WIDEN
    } else {
        exact::ROUND
    };
    exact_call(function, vec![digits(value)], Type::Decimal(places)).expr
}
