//! `total(x)`: a sum over all rows, as a window function with no partition and no order.

use arrow::datatypes::DataType;
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::expr::WindowFunction;
use datafusion_expr::{Expr, Operator, lit};
use pulse_diagnostics::{Diagnostic, Result, codes};

use super::{Call, Declaration};
use crate::Weights;
use crate::formula::Site;
use crate::formula::kernels::choice::CHOOSE;
use crate::formula::lower::arithmetic::{apply, decimal_constant, decimal_type};
use crate::formula::lower::choice::at_places;
use crate::formula::value::{Type, Value};
use crate::summary::Summary;

pub(super) const ALL: &[Declaration] = &[("total(x)", total)];

pub(in crate::formula) fn holds_total(expr: &Expr) -> bool {
    expr.exists(|part| Ok(matches!(part, Expr::WindowFunction(_))))
        .unwrap_or(true)
}

fn over_all_rows(summary: Summary, arguments: Vec<Expr>) -> Expr {
    match summary.of(arguments) {
        Expr::AggregateFunction(call) => WindowFunction::new(call.func, call.params.args).into(),
        other => other,
    }
}

fn total(call: &mut Call) -> Result<Value> {
    let Some(Site::Attribute { weight }) = call.compiler.site else {
        let message = "total() is allowed only in ATTR_FORMULA; compute it there";
        return Err(Diagnostic::new(codes::PULSE_FORMULA_TOTAL_SITE, message));
    };
    let mut value = call.argument().expect_number()?;
    if holds_total(&value.expr) {
        let message = "total() cannot hold another; give the inner one an attribute of its own";
        return Err(Diagnostic::new(codes::PULSE_FORMULA_TOTAL_NESTED, message));
    }
    if let Some(weight) = weight {
        weight.check("total()", Weights::FrequencyOnly)?;
    }
    let (arguments, nothing, data_type, kind) = match (value.kind.clone(), value.places()) {
        (kind @ (Type::Long | Type::Decimal(_)), Some(places)) => {
            if let Some(weight) = weight {
                let (repeats, data_type) = match weight.column.data_type.is_floating() {
                    true => (weight.float(), DataType::Float64),
                    false => (weight.valid(), weight.column.data_type.clone()),
                };
                value = apply(
                    Operator::Multiply,
                    value,
                    Value::new(repeats, data_type, Type::Long),
                )?;
            }
            (
                vec![at_places(value, places)],
                decimal_constant(None, places),
                decimal_type(places),
                kind,
            )
        }
        _ => {
            let arguments = [value.finite()?]
                .into_iter()
                .chain(weight.map(|weight| weight.float()));
            (
                arguments.collect(),
                Value::nil().float()?,
                DataType::Float64,
                Type::Float,
            )
        }
    };
    let has_values = over_all_rows(Summary::Count, arguments.clone()).gt(lit(0i64));
    let sum = over_all_rows(Summary::Total, arguments);
    Ok(Value::new(
        CHOOSE.of([has_values, sum, nothing]),
        data_type,
        kind,
    ))
}
