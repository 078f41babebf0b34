//! Functions of sets.

use std::collections::BTreeSet;

use datafusion_expr::{Expr, lit};
use pulse_diagnostics::Result;

use super::{Call, Declaration};
use crate::balanced;
use crate::formula::kernels::sets::{self, set_type};
use crate::formula::lower::comparison::sets_of;
use crate::formula::lower::lists::as_set;
use crate::formula::value::{Type, Value, all_labels};
use crate::function::sets::{HAS_ALL, HAS_ANY, SET_SIZE};
use crate::function::{Function, label_list};

pub(super) const ALL: &[Declaration] = &[
    ("has_any(set, label, ...)", |call| {
        has(call, false).map(Value::boolean)
    }),
    ("has_all(set, label, ...)", |call| {
        has(call, true).map(Value::boolean)
    }),
    ("has_none(set, label, ...)", |call| {
        Ok(Value::boolean(!has(call, false)?))
    }),
    ("popcount(set)", |call| {
        Ok(Value::small(SET_SIZE.of([as_set(call.argument())?.expr])))
    }),
    ("set_union(a, b)", |call| {
        combine(
            as_set(call.argument())?,
            as_set(call.argument())?,
            sets::UNION,
        )
    }),
    ("set_xor(a, b)", |call| {
        combine(
            as_set(call.argument())?,
            as_set(call.argument())?,
            sets::EXCLUSIVE,
        )
    }),
    ("set_intersect(a, b)", |call| {
        narrow(call, sets::INTERSECTION)
    }),
    ("set_diff(a, b)", |call| narrow(call, sets::DIFFERENCE)),
    ("jaccard(a, b)", |call| measure(call, sets::JACCARD)),
    ("dice(a, b)", |call| measure(call, sets::DICE)),
    ("overlap(a, b)", |call| measure(call, sets::OVERLAP)),
    ("hamming(a, b)", |call| measure(call, sets::HAMMING)),
];

/// True or false: a null set holds nothing.
fn has(call: &mut Call, needs_all: bool) -> Result<Expr> {
    let (set, wanted) = (as_set(call.argument())?, call.flattened()?);
    let labels: BTreeSet<&str> = wanted.iter().filter_map(Value::constant_text).collect();
    set.check_labels(labels.iter().copied())?;
    let mut tests = Vec::new();
    if !labels.is_empty() {
        let function = if needs_all { HAS_ALL } else { HAS_ANY };
        tests.push(
            function
                .of([set.expr.clone(), label_list(labels)])
                .is_true(),
        );
    }
    for other in wanted
        .into_iter()
        .filter(|label| label.constant_text().is_none())
    {
        let set = call.compiler.copy(&set)?;
        tests.push(match other.kind {
            Type::Set | Type::Pieces(_) if needs_all => SET_SIZE
                .of([sets::DIFFERENCE.of([other.expr, set.expr])])
                .gt(lit(0))
                .is_not_true(),
            Type::Set | Type::Pieces(_) => SET_SIZE
                .of([sets::INTERSECTION.of([other.expr, set.expr])])
                .gt(lit(0))
                .is_true(),
            _ => call.compiler.membership(other, set)?.expr,
        });
    }
    Ok(balanced(tests, if needs_all { Expr::and } else { Expr::or }).unwrap_or(lit(needs_all)))
}

fn combine(left: Value, right: Value, function: Function) -> Result<Value> {
    Ok(Value {
        labels: all_labels([&left, &right]),
        ..Value::new(function.of([left.expr, right.expr]), set_type(), Type::Set)
    })
}

/// A label that the other set cannot hold would do nothing here, so it is taken as misspelt.
fn narrow(call: &mut Call, function: Function) -> Result<Value> {
    let (left, right) = sets_of(call.argument(), call.argument())?;
    combine(left, right, function)
}

fn measure(call: &mut Call, function: Function) -> Result<Value> {
    let (left, right) = sets_of(call.argument(), call.argument())?;
    Ok(Value::computed(
        function.of([left.expr, right.expr]),
        Type::Float,
    ))
}
