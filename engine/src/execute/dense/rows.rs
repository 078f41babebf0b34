//! From a batch to the keys and values that are aggregated, with filters kept as a mask.

use std::fmt;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{FilterBuilder, filter_record_batch};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use pulse_operators::function::passing;

use super::fan_out::FanOut;
use crate::execute::expressions::tuned;
use crate::execute::operator::{Expression, Plan};

/// When fewer than one row in this many passes, copying those out is cheaper than masking.
const SPARSE: usize = 12;

#[derive(Debug, Default)]
pub(super) struct Evaluator {
    steps: Vec<Step>,
    keys: Vec<Expression>,
    /// Arguments and filters of the aggregates, each once.
    values: Vec<Expression>,
}

#[derive(Debug)]
enum Step {
    Filter(Expression),
    Project(Vec<Expression>, SchemaRef),
    FanOut(FanOut),
}

pub(super) struct Rows {
    pub keys: Vec<ArrayRef>,
    pub values: Vec<ArrayRef>,
    pub count: usize,
    /// The rows that passed, if not all did.
    pub mask: Option<BooleanBuffer>,
}

impl Evaluator {
    /// Takes over the row-by-row steps at the top of `plan`, and returns what is left.
    pub fn absorbing(mut plan: &Plan) -> (Self, Plan) {
        let mut steps = Vec::new();
        loop {
            let filter = plan.downcast_ref::<FilterExec>();
            if let Some(filter) =
                filter.filter(|filter| filter.projection().is_none() && filter.fetch().is_none())
            {
                steps.extend(
                    split_conjunction(filter.predicate())
                        .into_iter()
                        .rev()
                        .cloned()
                        .map(Step::Filter),
                );
            } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
                steps.push(Step::Project(
                    projection
                        .expr()
                        .iter()
                        .map(|column| column.expr.clone())
                        .collect(),
                    plan.schema(),
                ));
            } else if let Some(fan_out) = plan.downcast_ref::<UnnestExec>().and_then(FanOut::like) {
                steps.push(Step::FanOut(fan_out));
            } else {
                steps.reverse();
                return (
                    Self {
                        steps,
                        ..Self::default()
                    },
                    plan.clone(),
                );
            }
            plan = plan.children()[0];
        }
    }

    pub fn add_key(&mut self, key: &Expression, schema: &Schema) -> Result<()> {
        self.keys.push(tuned(key, schema)?);
        Ok(())
    }

    /// Returns its position among [`Rows::values`].
    pub fn add_value(&mut self, value: &Expression, schema: &Schema) -> Result<usize> {
        let value = tuned(value, schema)?;
        Ok(self
            .values
            .iter()
            .position(|known| known.eq(&value))
            .unwrap_or_else(|| {
                self.values.push(value);
                self.values.len() - 1
            }))
    }

    /// How many rows to evaluate at a time. Arithmetic makes an array for each operation, and
    /// those should stay in a core's cache.
    pub fn run_rows(&self) -> usize {
        let is_arithmetic = |part: &Expression| {
            Ok(part
                .downcast_ref::<BinaryExpr>()
                .is_some_and(|binary| binary.op().is_numerical_operators()))
        };
        let mut expressions = self.steps.iter().flat_map(|step| match step {
            Step::Filter(predicate) => std::slice::from_ref(predicate),
            Step::Project(columns, _) => columns,
            Step::FanOut(_) => &[],
        });
        if expressions.any(|expression| expression.exists(is_arithmetic).unwrap_or(false)) {
            1 << 13
        } else {
            usize::MAX
        }
    }

    /// Nothing if no row passes.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<Option<Rows>> {
        // A row that was filtered out may be one that a later expression fails on.
        self.evaluate_with(batch.clone(), false)
            .or_else(|_| self.evaluate_with(batch.clone(), true))
    }

    fn evaluate_with(&self, mut batch: RecordBatch, always_copies: bool) -> Result<Option<Rows>> {
        let mut mask: Option<BooleanBuffer> = None;
        let settle = |batch: &mut RecordBatch,
                      mask: &mut Option<BooleanBuffer>,
                      next: &[Expression]|
         -> Result<()> {
            let computes = next.iter().any(|expression| !expression.is::<Column>());
            if let Some(mask) = mask.take_if(|mask| always_copies || (computes && is_sparse(mask)))
            {
                *batch = filter_record_batch(batch, &BooleanArray::new(mask, None))?;
            }
            Ok(())
        };
        for step in &self.steps {
            match step {
                Step::Filter(predicate) => {
                    settle(&mut batch, &mut mask, std::slice::from_ref(predicate))?;
                    let passing = passing(
                        predicate
                            .evaluate(&batch)?
                            .into_array(batch.num_rows())?
                            .as_boolean(),
                    );
                    let passing = mask.map_or(passing.clone(), |mask| &mask & &passing);
                    mask = match passing.count_set_bits() {
                        0 => return Ok(None),
                        passed => (passed < passing.len()).then_some(passing),
                    };
                }
                Step::FanOut(fan_out) => {
                    if let Some(mask) = mask.take() {
                        batch = filter_record_batch(&batch, &BooleanArray::new(mask, None))?;
                    }
                    batch = fan_out.apply(&batch)?;
                }
                Step::Project(columns, schema) => {
                    settle(&mut batch, &mut mask, columns)?;
                    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                    batch = RecordBatch::try_new_with_options(
                        schema.clone(),
                        evaluate_all(columns, &batch)?,
                        &options,
                    )?;
                }
            }
        }
        settle(&mut batch, &mut mask, &self.values)?;
        let (keys, values) = (
            evaluate_all(&self.keys, &batch)?,
            evaluate_all(&self.values, &batch)?,
        );
        Ok((batch.num_rows() > 0).then(|| Rows {
            keys,
            values,
            count: batch.num_rows(),
            mask,
        }))
    }
}

fn evaluate_all(expressions: &[Expression], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    expressions
        .iter()
        .map(|expression| expression.evaluate(batch)?.into_array(batch.num_rows()))
        .collect()
}

pub(super) fn is_sparse(mask: &BooleanBuffer) -> bool {
    mask.count_set_bits() * SPARSE < mask.len()
}

impl Rows {
    /// Copies out the rows that passed.
    pub fn compact(&mut self) -> Result<()> {
        let Some(mask) = self.mask.take() else {
            return Ok(());
        };
        let filter = FilterBuilder::new(&BooleanArray::new(mask, None))
            .optimize()
            .build();
        self.count = filter.count();
        for column in self.keys.iter_mut().chain(&mut self.values) {
            *column = filter.filter(column)?;
        }
        Ok(())
    }
}

impl fmt::Display for Evaluator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |expressions: &[Expression]| {
            expressions
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        for step in &self.steps {
            match step {
                Step::Filter(predicate) => write!(formatter, "mask=[{predicate}], ")?,
                Step::FanOut(fan_out) => write!(formatter, "fan_out=@{}, ", fan_out.column)?,
                Step::Project(columns, _) => write!(formatter, "project=[{}], ", list(columns))?,
            }
        }
        write!(
            formatter,
            "keys=[{}], values=[{}]",
            list(&self.keys),
            list(&self.values)
        )
    }
}
