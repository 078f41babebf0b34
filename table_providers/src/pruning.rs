//! Skips blocks whose least and greatest values rule out a filter.

use std::fmt;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use crate::block::Block;

/// A comparison of a field with a constant.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub position: usize,
    operator: Operator,
    value: ScalarValue,
}

impl Bound {
    pub fn from_filter(filter: &Expr, schema: &Schema) -> Option<Self> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter else {
            return None;
        };
        let (Expr::Column(column), Expr::Literal(value, _)) = (&**left, &**right) else {
            return None;
        };
        let (position, field) = schema.column_with_name(&column.name)?;
        let is_comparison = matches!(
            op,
            Operator::Eq | Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq
        );
        // Floats order -0 below 0, and a comparison may not.
        let is_float_zero = value.data_type().is_floating()
            && [value.clone(), value.arithmetic_negate().ok()?]
                .contains(&ScalarValue::new_zero(field.data_type()).ok()?);
        (is_comparison
            && field.data_type().is_primitive()
            && value.data_type() == *field.data_type()
            && !is_float_zero)
            .then(|| Self {
                position,
                operator: *op,
                value: value.clone(),
            })
    }

    pub fn rules_out(&self, block: &Block) -> bool {
        let Some((least, greatest)) = block.bounds() else {
            return false;
        };
        match self.operator {
            Operator::Lt | Operator::LtEq => *least > self.value,
            Operator::Gt | Operator::GtEq => *greatest < self.value,
            _ => *least > self.value || *greatest < self.value,
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "@{} {} {}",
            self.position, self.operator, self.value
        )
    }
}
