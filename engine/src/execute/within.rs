//! Comparisons with constants as one range test.
//!
//! The stock kernel makes a pass for each end of a range, and another to clear floats of -0.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Literal};
use pulse_operators::function::pack_bits;
use pulse_operators::summary::natives;

use super::operator::Expression;

/// True where a number, date or time lies from `low` to `high`, both included. Floats are
/// compared by [`float_rank`], which orders them as DataFusion does.
#[derive(Debug, Eq)]
struct Within {
    value: Expression,
    low: i128,
    high: i128,
}

pub(super) fn as_ranges(expression: Expression, schema: &Schema) -> Result<Expression> {
    let replace = |part: Expression| {
        let replacement = part
            .downcast_ref::<BinaryExpr>()
            .and_then(|binary| match binary.op() {
                Operator::And => join(binary.left(), binary.right()),
                _ => Some(Arc::new(Within::new(binary, schema)?) as _),
            });
        Ok(replacement.map_or(Transformed::no(part), Transformed::yes))
    };
    Ok(expression.transform_up(replace)?.data)
}

/// `earlier AND last`, if `earlier` ends in a test of the same value.
fn join(earlier: &Expression, last: &Expression) -> Option<Expression> {
    if let Some(both) = earlier
        .downcast_ref::<BinaryExpr>()
        .filter(|both| *both.op() == Operator::And)
    {
        return Some(Arc::new(BinaryExpr::new(
            both.left().clone(),
            Operator::And,
            join(both.right(), last)?,
        )));
    }
    let (one, other) = (
        earlier.downcast_ref::<Within>()?,
        last.downcast_ref::<Within>()?,
    );
    let both = Within {
        value: one.value.clone(),
        low: one.low.max(other.low),
        high: one.high.min(other.high),
    };
    one.value.eq(&other.value).then(|| Arc::new(both) as _)
}

#[inline(always)]
fn float_rank(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Within {
    fn new(comparison: &BinaryExpr, schema: &Schema) -> Option<Self> {
        use ScalarValue::*;
        let constant = comparison.right().downcast_ref::<Literal>()?.value();
        let only = |value: i128| (value, value);
        let (least, greatest) = match *constant {
            UInt8(value) => only(value?.into()),
            UInt16(value) => only(value?.into()),
            UInt32(value) => only(value?.into()),
            UInt64(value) => only(value?.into()),
            Int32(value) | Date32(value) => only(value?.into()),
            Int64(value) | TimestampSecond(value, _) => only(value?.into()),
            Float64(Some(0.0)) => (float_rank(-0.0).into(), float_rank(0.0).into()),
            Float64(value) => only(float_rank(value?).into()),
            _ => return None,
        };
        let (low, high) = match comparison.op() {
            Operator::Eq => (least, greatest),
            Operator::Lt => (i128::MIN, least - 1),
            Operator::LtEq => (i128::MIN, greatest),
            Operator::Gt => (greatest + 1, i128::MAX),
            Operator::GtEq => (least, i128::MAX),
            _ => return None,
        };
        let value = comparison.left().clone();
        (value.data_type(schema).ok()? == constant.data_type()).then_some(Self { value, low, high })
    }

    #[inline]
    fn test<Native: Copy, Rank: Copy + Ord + Into<i128> + TryFrom<i128>>(
        &self,
        values: &[Native],
        ends: (Rank, Rank),
        rank: impl Fn(Native) -> Rank,
    ) -> BooleanBuffer {
        match (
            Rank::try_from(self.low.max(ends.0.into())),
            Rank::try_from(self.high.min(ends.1.into())),
        ) {
            (Ok(low), Ok(high)) => pack_bits(values, move |value| {
                (rank(value) >= low) & (rank(value) <= high)
            }),
            _ => BooleanBuffer::new_unset(values.len()),
        }
    }
}

impl PhysicalExpr for Within {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, schema: &Schema) -> Result<bool> {
        self.value.nullable(schema)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let values = self.value.evaluate(batch)?.into_array(batch.num_rows())?;
        macro_rules! integers {
            ($integer:ty) => {
                self.test(
                    &natives::<$integer>(&values),
                    (<$integer>::MIN, <$integer>::MAX),
                    |value| value,
                )
            };
        }
        let passes = match values.data_type() {
            DataType::UInt8 => integers!(u8),
            DataType::UInt16 => integers!(u16),
            DataType::UInt32 => integers!(u32),
            DataType::UInt64 => integers!(u64),
            DataType::Int32 | DataType::Date32 => integers!(i32),
            DataType::Float64 => {
                self.test(&natives::<f64>(&values), (i64::MIN, i64::MAX), float_rank)
            }
            _ => integers!(i64),
        };
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(
            passes,
            values.nulls().cloned(),
        ))))
    }

    fn children(&self) -> Vec<&Expression> {
        vec![&self.value]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Expression>) -> Result<Expression> {
        Ok(Arc::new(Self {
            value: children.swap_remove(0),
            ..*self
        }))
    }

    fn fmt_sql(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for Within {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "within({})", self.value)
    }
}

impl PartialEq for Within {
    fn eq(&self, other: &Self) -> bool {
        (&self.value, self.low, self.high) == (&other.value, other.low, other.high)
    }
}

impl std::hash::Hash for Within {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.value, self.low, self.high).hash(state);
    }
}
