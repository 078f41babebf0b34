//! A whole sort in memory, on the packed keys that windows use.
//!
//! The stock sort encodes a category's whole dictionary again for each batch that it merges.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::datatypes::Schema;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::LexOrdering;
use futures::{StreamExt, TryStreamExt, stream};
use pulse_table_providers::own_bytes;

use super::held::join;
use super::workers::Workers;
use super::{BATCH_ROWS, keys, sort};
use crate::execute::operator::{Batches, Operator, Plan, each_partition};

#[derive(Debug)]
pub(in crate::execute) struct SortedRows {
    ordering: LexOrdering,
    fetch: Option<usize>,
}

impl SortedRows {
    /// Nothing if a key is of a type that cannot be packed.
    pub fn new(ordering: &LexOrdering, fetch: Option<usize>, input: &Schema) -> Option<Self> {
        let is_plain = ordering.iter().all(|key| {
            key.expr
                .data_type(input)
                .is_ok_and(|key| keys::is_plain(&key))
        });
        is_plain.then(|| Self {
            ordering: ordering.clone(),
            fetch,
        })
    }

    async fn sort(self: Arc<Self>, input: Plan, context: Arc<TaskContext>) -> Result<Batches> {
        let (mut workers, guard) = Workers::new(Self::NAME, &context);
        // Each key is held as codes and as words, beside two copies of the packed rows.
        let row_bytes = 16 * (self.ordering.len() + 1);
        let hold = |_, batches: SendableRecordBatchStream| {
            let workers = workers.clone();
            batches
                .try_filter_map(move |batch| {
                    let bytes = batch
                        .columns()
                        .iter()
                        .map(|column| own_bytes(column))
                        .sum::<usize>();
                    let held = workers
                        .memory()
                        .try_grow(2 * bytes + row_bytes * batch.num_rows());
                    std::future::ready(held.map(|()| (batch.num_rows() > 0).then_some(batch)))
                })
                .try_collect::<Vec<_>>()
        };
        let batches = each_partition(&input, &context, hold).await?.concat();
        if batches.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let count = batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        let wanted = self.fetch.unwrap_or(count).min(count);
        let starts = (0..wanted).step_by(BATCH_ROWS);
        workers.expect_rows(count);
        let sorted = move |workers: &Workers| {
            Ok((
                self.order(&batches, workers)?,
                concat_batches(&input.schema(), &batches)?,
            ))
        };
        let (order, rows) = workers.clone().run(sorted).await?;
        Ok(workers.stream(starts.collect(), move |start| {
            let _until_the_last_batch = &guard;
            let length = BATCH_ROWS.min(wanted - start);
            Ok(match &order {
                Some(order) => take_record_batch(&rows, &order.slice(start, length))?,
                None => rows.slice(start, length),
            })
        }))
    }

    /// Nothing if the rows are in order already.
    fn order(&self, batches: &[RecordBatch], workers: &Workers) -> Result<Option<UInt32Array>> {
        let mut words = Vec::new();
        for (position, key) in self.ordering.iter().enumerate() {
            let values = batches
                .iter()
                .map(|batch| key.expr.evaluate(batch)?.into_array(batch.num_rows()));
            let parts = keys::plain(&values.collect::<Result<_>>()?, Some(key.options))?;
            // The sort is stable, so a last key that is in order, as the record number is, adds nothing.
            if position + 1 < self.ordering.len() || !parts.iter().all(keys::Key::is_in_order) {
                for part in parts {
                    workers.check_wanted()?;
                    words.extend(sort::words(&join(part.pieces.into_iter())?, part.options));
                }
            }
        }
        Ok(sort::order(&words, workers)?.map(UInt32Array::from))
    }
}

impl fmt::Display for SortedRows {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "fetch={:?}, order=[{}]",
            self.fetch, self.ordering
        )
    }
}

impl Operator for SortedRows {
    const NAME: &str = "SortedRowsExec";

    fn run(self: Arc<Self>, input: Plan, context: Arc<TaskContext>) -> Batches {
        stream::once(self.sort(input, context))
            .try_flatten()
            .boxed()
    }
}
