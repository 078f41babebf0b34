//! The scalar functions that operators lower to. Each works on whole arrays, and takes its
//! settings as constant arguments, so that a plan reads as SQL.

mod bits;
pub mod calendar;
pub mod labels;
pub mod numbers;
pub mod sets;
pub mod vectors;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, PrimitiveArray, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type};
use datafusion_common::utils::SingleRowListArrayBuilder;
use datafusion_common::{DataFusionError, Result, ScalarValue, internal_datafusion_err};
use datafusion_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use pulse_diagnostics::Diagnostic;

pub use bits::{bounds, for_each_set, map_values, pack_bits, passing};
pub use pulse_stats::vectorised;
pub use sets::owning_rows;

/// Arguments are never coerced: whoever lowers to a function gives it the types it documents.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub name: &'static str,
    pub returns: fn(&[DataType]) -> DataType,
    pub run: fn(&Arguments) -> Result<ArrayRef>,
}

impl Function {
    pub fn of(self, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        let declared = Declared {
            function: self,
            signature: Signature::variadic_any(Volatility::Immutable),
        };
        ScalarUDF::new_from_impl(declared).call(arguments.into_iter().collect())
    }
}

pub struct Arguments {
    pub values: Vec<ColumnarValue>,
    pub rows: usize,
}

impl Arguments {
    pub fn array(&self, index: usize) -> Result<ArrayRef> {
        self.values[index].to_array(self.rows)
    }

    pub fn primitives<T: ArrowPrimitiveType>(&self, index: usize) -> Result<PrimitiveArray<T>> {
        self.array(index)?
            .as_primitive_opt()
            .cloned()
            .ok_or_else(|| wrong_argument(index))
    }

    pub fn floats(&self, index: usize) -> Result<Float64Array> {
        self.primitives::<Float64Type>(index)
    }

    pub fn constant(&self, index: usize) -> Result<&ScalarValue> {
        match &self.values[index] {
            ColumnarValue::Scalar(value) => Ok(value),
            ColumnarValue::Array(_) => Err(wrong_argument(index)),
        }
    }

    /// A constant number or boolean.
    pub fn setting<T: TryFrom<ScalarValue>>(&self, index: usize) -> Result<T> {
        self.constant(index)?
            .clone()
            .try_into()
            .map_err(|_| wrong_argument(index))
    }

    pub fn text(&self, index: usize) -> Result<&str> {
        self.constant(index)?
            .try_as_str()
            .flatten()
            .ok_or_else(|| wrong_argument(index))
    }

    /// The items of a constant list.
    pub fn list(&self, index: usize) -> Result<&ArrayRef> {
        match self.constant(index)? {
            ScalarValue::List(list) => Ok(list.values()),
            _ => Err(wrong_argument(index)),
        }
    }
}

fn wrong_argument(index: usize) -> DataFusionError {
    internal_datafusion_err!("argument {index} of a function has the wrong type")
}

/// Carries a coded error out through DataFusion.
pub fn raise(fault: Diagnostic) -> DataFusionError {
    DataFusionError::External(Box::new(fault))
}

fn constant_list(items: ArrayRef) -> Expr {
    lit(SingleRowListArrayBuilder::new(items).build_list_scalar())
}

pub fn label_list<'a>(labels: impl IntoIterator<Item = &'a str>) -> Expr {
    constant_list(Arc::new(
        labels.into_iter().map(Some).collect::<StringArray>(),
    ))
}

pub fn float_list(numbers: Vec<f64>) -> Expr {
    constant_list(Arc::new(Float64Array::from(numbers)))
}

/// Nothing undefined is passed on as a number: NaN and the infinities become null.
pub fn finite_floats(values: Vec<f64>, nulls: Option<&NullBuffer>) -> ArrayRef {
    Arc::new(keep_where(
        Float64Array::new(values.into(), nulls.cloned()),
        f64::is_finite,
    ))
}

/// Nulls the values that fail `keep`, without copying any.
#[inline]
pub(crate) fn keep_where<T: ArrowPrimitiveType>(
    values: PrimitiveArray<T>,
    keep: impl Fn(T::Native) -> bool,
) -> PrimitiveArray<T> {
    let kept = NullBuffer::new(pack_bits(values.values(), keep));
    if kept.null_count() == 0 {
        return values;
    }
    let (data_type, natives, nulls) = values.into_parts();
    PrimitiveArray::new(natives, NullBuffer::union(nulls.as_ref(), Some(&kept)))
        .with_data_type(data_type)
}

#[derive(Debug)]
struct Declared {
    function: Function,
    signature: Signature,
}

impl PartialEq for Declared {
    fn eq(&self, other: &Self) -> bool {
        self.function.name == other.function.name
    }
}

impl Eq for Declared {}

impl Hash for Declared {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.function.name.hash(state);
    }
}

impl ScalarUDFImpl for Declared {
    fn name(&self) -> &str {
        self.function.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok((self.function.returns)(types))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let is_constant = call
            .args
            .iter()
            .all(|value| matches!(value, ColumnarValue::Scalar(_)));
        let rows = if is_constant { 1 } else { call.number_rows };
        let result = (self.function.run)(&Arguments {
            values: call.args,
            rows,
        })?;
        debug_assert_eq!(result.len(), rows, "{}", self.function.name);
        Ok(if is_constant {
            ScalarValue::try_from_array(&result, 0)?.into()
        } else {
            result.into()
        })
    }
}
