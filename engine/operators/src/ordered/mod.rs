//! Window functions over the rows of a partition in order. Each takes many whole partitions at
//! once, laid end to end, and takes its settings as constant arguments.

pub(crate) mod frames;
pub(crate) mod neighbours;
pub(crate) mod quantiles;
pub(crate) mod ranks;

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{Result, ScalarValue, exec_err};
use datafusion_expr::expr::WindowFunction;
use datafusion_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion_expr::{
    ColumnarValue, Expr, PartitionEvaluator, Signature, SortExpr, Volatility, WindowUDF,
    WindowUDFImpl,
};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::expressions::Literal;

use crate::function::Arguments;
use crate::summary::Summary;

/// Arguments are never coerced, and the window's own frame is not read.
#[derive(Clone, Copy, Debug)]
pub struct OrderedFunction {
    pub name: &'static str,
    pub returns: fn(&[DataType]) -> DataType,
    pub run: fn(&Arguments, &Partitions) -> Result<ArrayRef>,
}

impl OrderedFunction {
    /// Which of these `function` is, if any.
    pub fn behind(function: &WindowUDF) -> Option<Self> {
        let declared = function.inner().downcast_ref::<Declared>()?;
        Some(declared.function)
    }
}

pub struct Partitions<'a> {
    /// The first row of each partition, and then the number of rows, which is under 2^31.
    pub bounds: &'a [u32],
    pub is_abandoned: &'a dyn Fn() -> bool,
}

impl Partitions<'_> {
    fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.bounds
            .windows(2)
            .map(|ends| ends[0] as usize..ends[1] as usize)
    }

    /// For a function that takes more than one pass.
    fn check_wanted(&self) -> Result<()> {
        if (self.is_abandoned)() {
            return exec_err!("the window is no longer wanted");
        }
        Ok(())
    }
}

/// How rows are split and ordered.
#[derive(Clone, Default)]
pub(crate) struct Over {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortExpr>,
}

impl Over {
    /// One partition, from the least of `keys` up, with nulls last.
    pub fn ascending(keys: impl IntoIterator<Item = Expr>) -> Self {
        Self {
            partition_by: Vec::new(),
            order_by: keys.into_iter().map(|key| key.sort(true, false)).collect(),
        }
    }

    pub fn within(self, keys: impl IntoIterator<Item = Expr>) -> Self {
        Self {
            partition_by: keys.into_iter().collect(),
            ..self
        }
    }

    pub fn call(
        &self,
        function: OrderedFunction,
        arguments: impl IntoIterator<Item = Expr>,
    ) -> Expr {
        let declared = WindowUDF::new_from_impl(Declared {
            function,
            signature: Signature::variadic_any(Volatility::Immutable),
        });
        let mut call = WindowFunction::new(Arc::new(declared), arguments.into_iter().collect());
        call.params.partition_by = self.partition_by.clone();
        call.params.order_by = self.order_by.clone();
        call.into()
    }

    /// The same figure on every row of a partition, which needs no order.
    pub fn summary(&self, summary: Summary, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        let Expr::AggregateFunction(aggregate) = summary.of(arguments) else {
            unreachable!("a summary is an aggregate call")
        };
        let mut call = WindowFunction::new(aggregate.func, aggregate.params.args);
        call.params.partition_by = self.partition_by.clone();
        call.into()
    }
}

/// The value of an argument that is a constant.
pub fn constant_of(argument: &Arc<dyn PhysicalExpr>) -> Option<ScalarValue> {
    Some(argument.downcast_ref::<Literal>()?.value().clone())
}

#[derive(Debug)]
struct Declared {
    function: OrderedFunction,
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

impl WindowUDFImpl for Declared {
    fn name(&self) -> &str {
        self.function.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        let inputs = call.input_fields().iter();
        let types: Vec<DataType> = inputs.map(|field| field.data_type().clone()).collect();
        let data_type = (self.function.returns)(&types);
        Ok(Arc::new(Field::new(call.name(), data_type, true)))
    }

    fn partition_evaluator(
        &self,
        call: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(OnePartition {
            function: self.function,
            constants: call.input_exprs().iter().map(constant_of).collect(),
        }))
    }
}

/// Fits a function to DataFusion's own window operator.
#[derive(Debug)]
struct OnePartition {
    function: OrderedFunction,
    constants: Vec<Option<ScalarValue>>,
}

impl PartitionEvaluator for OnePartition {
    fn evaluate_all(&mut self, values: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let value = |(constant, array): (&Option<ScalarValue>, &ArrayRef)| {
            let constant = constant.clone().map(ColumnarValue::Scalar);
            constant.unwrap_or_else(|| array.clone().into())
        };
        let values = self.constants.iter().zip(values).map(value).collect();
        let partitions = Partitions {
            bounds: &[0, rows as u32],
            is_abandoned: &|| false,
        };
        (self.function.run)(&Arguments { values, rows }, &partitions)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{UInt8Array, UInt64Array};
    use datafusion_expr::WindowFunctionDefinition;
    use datafusion_physical_expr::expressions::{Column, lit};

    use super::*;

    #[test]
    fn a_function_runs_under_the_stock_operator_too() {
        let Expr::WindowFunction(call) = Over::default().call(frames::FRAME_SUM, []) else {
            panic!("not a window function")
        };
        let WindowFunctionDefinition::WindowUDF(function) = call.fun else {
            panic!("an aggregate")
        };
        let arguments = [Arc::new(Column::new("x", 0)), lit(1u32), lit(0u32)];
        let call = PartitionEvaluatorArgs::new(&arguments, &[], false, false);
        let values: ArrayRef = Arc::new(UInt8Array::from(vec![200, 100, 1]));
        let mut evaluator = function.partition_evaluator_factory(call).unwrap();
        // The arrays of constants are not read.
        let sums = evaluator.evaluate_all(&vec![values; 3], 3).unwrap();
        assert_eq!(sums.as_ref(), &UInt64Array::from(vec![200, 300, 101]));
    }
}
