//! The first few rows of a sort.
//!
//! The stock operator encodes every row for comparison, and every label of a dictionary with it.
//! Here nearly every row is dropped after one comparison with the last row that is still in.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, DynComparator, RecordBatch, UInt32Array, make_comparator,
};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::LexOrdering;
use futures::{StreamExt, TryStreamExt, stream};

use super::operator::{Batches, Operator, Plan, each_partition};

/// More rows than this are left to a whole sort, which accounts for its memory.
pub(super) const MOST_ROWS: usize = 20_000;

#[derive(Debug)]
pub(super) struct TopRows {
    pub ordering: LexOrdering,
    pub fetch: usize,
}

impl fmt::Display for TopRows {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "fetch={}, order=[{}]", self.fetch, self.ordering)
    }
}

impl Operator for TopRows {
    const NAME: &str = "TopRowsExec";

    fn run(self: Arc<Self>, input: Plan, context: Arc<TaskContext>) -> Batches {
        let top = async move {
            let empty = RecordBatch::new_empty(input.schema());
            let tops = each_partition(&input, &context, |_, batches| {
                let this = self.clone();
                batches.try_fold(empty.clone(), move |top, batch| {
                    std::future::ready(this.admit(top, &batch))
                })
            });
            tops.await?
                .iter()
                .try_fold(empty.clone(), |top, other| self.admit(top, other))
        };
        stream::once(top).boxed()
    }
}

impl TopRows {
    /// The first rows of `top`, which is sorted, and `batch` together.
    fn admit(&self, mut top: RecordBatch, batch: &RecordBatch) -> Result<RecordBatch> {
        let keys = self.keys(batch)?;
        let mut rows = 0..0;
        while rows.end < batch.num_rows() && self.fetch > 0 {
            // Short runs first, to have a bar that the long ones can be held against.
            let length = if top.num_rows() < self.fetch {
                1024.max(2 * self.fetch)
            } else {
                8192.max(4 * rows.len())
            };
            rows = rows.end..batch.num_rows().min(rows.end + length);
            let mut candidates: Vec<u32> = (rows.start as u32..rows.end as u32).collect();
            if top.num_rows() == self.fetch {
                let bar = self.comparator(&keys, &self.keys(&top.slice(self.fetch - 1, 1))?)?;
                candidates.retain(|&row| bar(row as usize, 0).is_lt());
            }
            if candidates.is_empty() {
                continue;
            }
            let best = self.first_rows(batch, &keys, candidates)?;
            top = if top.num_rows() == 0 {
                best
            } else {
                let both = concat_batches(top.schema_ref(), [&top, &best])?;
                self.first_rows(
                    &both,
                    &self.keys(&both)?,
                    (0..both.num_rows() as u32).collect(),
                )?
            };
        }
        Ok(top)
    }

    fn first_rows(
        &self,
        batch: &RecordBatch,
        keys: &[ArrayRef],
        mut rows: Vec<u32>,
    ) -> Result<RecordBatch> {
        let compare = self.comparator(keys, keys)?;
        let order =
            |one: &u32, other: &u32| compare(*one as usize, *other as usize).then(one.cmp(other));
        if rows.len() > self.fetch {
            rows.select_nth_unstable_by(self.fetch, order);
            rows.truncate(self.fetch);
        }
        rows.sort_by(order);
        Ok(take_record_batch(batch, &UInt32Array::from(rows))?)
    }

    fn keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.ordering
            .iter()
            .map(|key| key.expr.evaluate(batch)?.into_array(batch.num_rows()))
            .collect()
    }

    fn comparator(
        &self,
        left: &[ArrayRef],
        right: &[ArrayRef],
    ) -> Result<impl Fn(usize, usize) -> Ordering + use<>> {
        let keys = left.iter().zip(right).zip(self.ordering.iter());
        let keys = keys.map(|((left, right), key)| make_comparator(left, right, key.options));
        let keys: Vec<DynComparator> = keys.collect::<Result<_, _>>()?;
        Ok(move |one, other| {
            keys.iter()
                .map(|key| key(one, other))
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        })
    }
}
