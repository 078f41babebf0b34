//! What a formula may give at each site.

use arrow::datatypes::DataType;
use datafusion_expr::{BinaryExpr, Expr, Operator, binary_expr};
use pulse_diagnostics::Result;

use super::calls::holds_total;
use super::kernels::exact::LOSSLESS_FLOAT;
use super::kernels::texts::TO_LABEL;
use super::value::{Type, Value};
use super::{Formula, Site};
use crate::function::label_list;
use crate::function::labels::{LABEL_AT, LEVEL_OF};
use crate::misconfigured;

pub(super) fn finish(value: Value, site: Option<Site>) -> Result<Formula> {
    let mut labels = None;
    let (expr, data_type) = match (site, &value.kind) {
        (Some(Site::Filter), _) => (passing(value.condition()?), DataType::Boolean),
        (_, Type::Vector(_) | Type::List(_)) => {
            return Err(misconfigured(format!(
                "the formula gives {}; reduce it to one value, as with vmean(x) or x[0]",
                value.describe()
            )));
        }
        (Some(Site::Attribute { .. }), Type::Text(_)) => {
            labels = value.labels.clone();
            (label(value), pulse_format::label_type())
        }
        (Some(Site::Attribute { .. }), Type::Decimal(_)) => (value.expr, value.data_type),
        (Some(Site::Window), Type::Boolean) => {
            return Err(value.mismatch("a number; write condition ? 1 : 0"));
        }
        (Some(_), Type::Long) => (LOSSLESS_FLOAT.of([value.expr]), DataType::Float64),
        _ => (value.finite()?, DataType::Float64),
    };
    let uses_total = holds_total(&expr);
    Ok(Formula {
        expr,
        data_type,
        labels,
        uses_total,
    })
}

/// Known labels are given one dictionary, with each label once and the same in every batch.
fn label(value: Value) -> Expr {
    match (&value.labels, &value.data_type) {
        (_, DataType::Dictionary(..)) if value.column.is_some() => value.expr,
        (Some(labels), _) => {
            let labels = label_list(labels.iter());
            LABEL_AT.of([LEVEL_OF.of([value.expr, labels.clone()]), labels])
        }
        (None, DataType::Dictionary(..)) => value.expr,
        (None, _) => TO_LABEL.of([value.expr]),
    }
}

/// A filter drops null as it drops false, so it needs no pass that turns one into the other.
fn passing(condition: Expr) -> Expr {
    match condition {
        Expr::IsTrue(inner) => passing(*inner),
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: operator @ (Operator::And | Operator::Or),
            right,
        }) => binary_expr(passing(*left), operator, passing(*right)),
        other => other,
    }
}
