//! Records in stored order, without sorting them.

use std::fmt;
use std::sync::Arc;

use datafusion::execution::TaskContext;
use futures::{StreamExt, TryStreamExt, stream};

use super::operator::{Batches, Operator, Plan, partition_count};

/// Reads the partitions one after another. A scan's are consecutive ranges of records.
#[derive(Debug)]
pub(super) struct InOrder {
    pub fetch: Option<usize>,
}

impl fmt::Display for InOrder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "fetch={:?}", self.fetch)
    }
}

impl Operator for InOrder {
    const NAME: &str = "InOrderExec";

    fn run(self: Arc<Self>, input: Plan, context: Arc<TaskContext>) -> Batches {
        let partitions = stream::iter(0..partition_count(&input));
        let batches = partitions
            .map(move |partition| input.execute(partition, context.clone()))
            .try_flatten()
            .boxed();
        let wanted = self.fetch.unwrap_or(usize::MAX);
        let until_fetched =
            stream::try_unfold((batches, wanted), |(mut batches, wanted)| async move {
                let batch = if wanted == 0 {
                    None
                } else {
                    batches.try_next().await?
                };
                Ok(batch.map(|batch| {
                    let rows = batch.num_rows().min(wanted);
                    (batch.slice(0, rows), (batches, wanted - rows))
                }))
            });
        until_fetched.boxed()
    }
}
