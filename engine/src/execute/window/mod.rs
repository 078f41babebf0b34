//! Window functions, without moving the rows.
//!
//! The input is held in its own order, only the columns that the functions read are brought
//! into theirs, and each batch is given back with the results beside it.

mod buckets;
mod held;
mod keys;
mod ordered;
mod sort;
mod sorted_rows;
mod summaries;
mod workers;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::windows::WindowAggExec;
use futures::{StreamExt, TryStreamExt, stream};
use pulse_table_providers::own_bytes;

use super::operator::{Batches, Operator, OperatorExec, Plan, each_partition};
use held::{Expression, Held, Values};
use ordered::OrderedCall;
pub(super) use sorted_rows::SortedRows;
use summaries::SummaryCall;
use workers::Workers;

/// Larger batches are cut, so that each stays in a core's cache while it is worked on.
const BATCH_ROWS: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Windows {
    /// The keys and arguments, each once. The other fields hold positions among these.
    values: Values,
    partition_by: Vec<usize>,
    order_by: Vec<(usize, SortOptions)>,
    calls: Calls,
    description: String,
    schema: SchemaRef,
}

#[derive(Debug)]
enum Calls {
    Summaries(Arc<[SummaryCall]>),
    Ordered(Arc<[OrderedCall]>),
}

impl Windows {
    /// The replacement for `stock`, if all its functions are ours. `is_in_order` says that the
    /// input's partitions, one after another, have the order that each has.
    pub fn replace(
        stock: &WindowAggExec,
        schema: SchemaRef,
        is_in_order: bool,
    ) -> Result<Option<Plan>> {
        let (input, calls) = (stock.input(), stock.window_expr());
        let mut values = Values {
            expressions: Vec::new(),
            input: input.schema(),
        };
        let first = &calls[0];
        let is_alike = |call: &Arc<dyn WindowExpr>| {
            call.partition_by() == first.partition_by() && call.order_by() == first.order_by()
        };
        if !calls.iter().all(is_alike) || !has_plain_keys(first.as_ref(), &values.input)? {
            return Ok(None);
        }
        let own = if let Some(ordered) = OrderedCall::of_all(calls, &mut values)? {
            Calls::Ordered(ordered.into())
        } else if let Some(summaries) = SummaryCall::of_all(calls, &mut values)? {
            Calls::Summaries(summaries.into())
        } else {
            return Ok(None);
        };
        let partition_by = first.partition_by().iter().map(|key| values.add(key));
        let partition_by = partition_by.collect::<Result<_>>()?;
        let order_by = first
            .order_by()
            .iter()
            .map(|key| Ok((values.add(&key.expr)?, key.options)));
        let order_by = order_by.collect::<Result<_>>()?;
        let mut output = EquivalenceProperties::new(schema.clone());
        if is_in_order {
            output.add_orderings(input.output_ordering().cloned());
        }
        let description = describe(calls);
        let windows = Self {
            values,
            partition_by,
            order_by,
            calls: own,
            description,
            schema,
        };
        Ok(Some(OperatorExec::plan(windows, input.clone(), output)))
    }

    /// Each batch, with the values that the functions read of it.
    async fn read(
        self: &Arc<Self>,
        input: &Plan,
        context: &Arc<TaskContext>,
        workers: &Workers,
    ) -> Result<Vec<(RecordBatch, Vec<ArrayRef>)>> {
        let partitions = each_partition(input, context, |_, mut batches| {
            let (this, workers) = (self.clone(), workers.clone());
            async move {
                let mut held = Vec::new();
                while let Some(whole) = batches.try_next().await? {
                    workers
                        .memory()
                        .try_grow(whole.columns().iter().map(|column| own_bytes(column)).sum())?;
                    for start in (0..whole.num_rows()).step_by(BATCH_ROWS) {
                        let batch = whole.slice(start, BATCH_ROWS.min(whole.num_rows() - start));
                        let values = this.evaluate(&batch, &workers)?;
                        held.push((batch, values));
                    }
                }
                Ok(held)
            }
        });
        Ok(partitions.await?.concat())
    }

    fn evaluate(&self, batch: &RecordBatch, workers: &Workers) -> Result<Vec<ArrayRef>> {
        let evaluate = |expression: &Expression| {
            let value = expression.evaluate(batch)?.into_array(batch.num_rows())?;
            if !batch
                .columns()
                .iter()
                .any(|column| Arc::ptr_eq(column, &value))
            {
                workers.memory().try_grow(own_bytes(&value))?;
            }
            Ok(value)
        };
        self.values.expressions.iter().map(evaluate).collect()
    }

    async fn compute(self: Arc<Self>, input: Plan, context: Arc<TaskContext>) -> Result<Batches> {
        let (mut workers, _stops_work) = Workers::new(Self::NAME, &context);
        let (batches, values): (Vec<_>, Vec<_>) = self
            .read(&input, &context, &workers)
            .await?
            .into_iter()
            .unzip();
        if batches.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let pieces = |position: usize| {
            values
                .iter()
                .map(|of_batch| of_batch[position].clone())
                .collect()
        };
        let held = Held {
            values: (0..self.values.expressions.len()).map(pieces).collect(),
            lengths: batches.iter().map(RecordBatch::num_rows).collect(),
        };
        drop(values);
        workers.expect_rows(held.lengths.iter().sum());
        let results = match &self.calls {
            Calls::Summaries(calls) => {
                summaries::compute(calls.clone(), &self.partition_by, held, &workers).await?
            }
            Calls::Ordered(calls) => {
                ordered::compute(
                    calls.clone(),
                    &self.partition_by,
                    &self.order_by,
                    held,
                    &workers,
                )
                .await?
            }
        };
        let with_results = move |(index, batch): (usize, RecordBatch)| {
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let columns = [batch.columns(), &results(index)?].concat();
            Ok(RecordBatch::try_new_with_options(
                self.schema.clone(),
                columns,
                &options,
            )?)
        };
        Ok(workers.stream(batches.into_iter().enumerate().collect(), with_results))
    }
}

fn has_plain_keys(call: &dyn WindowExpr, schema: &Schema) -> Result<bool> {
    let mut keys = call
        .partition_by()
        .iter()
        .chain(call.order_by().iter().map(|key| &key.expr));
    keys.try_fold(true, |all, key| {
        Ok(all && keys::is_plain(&key.data_type(schema)?))
    })
}

fn describe(calls: &[Arc<dyn WindowExpr>]) -> String {
    fn list(items: impl IntoIterator<Item: ToString>) -> String {
        Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
    }
    format!(
        "columns=[{}], partitions=[{}], order=[{}]",
        list(calls.iter().map(|call| call.name())),
        list(calls[0].partition_by()),
        list(calls[0].order_by()),
    )
}

impl fmt::Display for Windows {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.description)
    }
}

impl Operator for Windows {
    const NAME: &str = "WindowsExec";

    fn run(self: Arc<Self>, input: Plan, context: Arc<TaskContext>) -> Batches {
        stream::once(self.compute(input, context))
            .try_flatten()
            .boxed()
    }
}
