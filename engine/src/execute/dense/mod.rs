//! The dense aggregate: both halves of a grouping, and the filters and projections under it, in
//! one pass.
//!
//! A row's group is found by arithmetic on its keys' codes ([`index`]), a filter is taken as a
//! mask rather than a copy ([`rows`]), and partitions are merged in order, so that a run repeats
//! to the last bit.

mod buckets;
mod fan_out;
mod index;
mod rows;
mod sparse;
mod table;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use futures::{StreamExt, TryStreamExt, stream};
use pulse_operators::summary::{Reading, Summaries, Summary};
use pulse_table_providers::CohortScanExec;

use super::operator::{
    Batches, Operator, OperatorExec, Plan, each_partition, joined, partition_count,
};
use buckets::Buckets;
pub(super) use index::{Extent, GroupIndex, Room};
use rows::Evaluator;
use table::{GroupTable, Saved};

#[derive(Debug)]
pub(super) struct DenseAggregate {
    evaluator: Evaluator,
    key_types: Vec<DataType>,
    states: Vec<SharedState>,
    schema: SchemaRef,
}

/// The aggregates that read one state.
#[derive(Debug)]
struct SharedState {
    /// Positions among the evaluator's values.
    inputs: Vec<usize>,
    filter: Option<usize>,
    types: Vec<DataType>,
    readings: Vec<Reading>,
    /// The output column of each reading.
    outputs: Vec<usize>,
}

impl SharedState {
    fn empty(&self) -> Result<Summaries> {
        Summaries::new(self.readings.clone(), self.types.clone())
    }
}

impl DenseAggregate {
    /// The replacement for `plan`, if that is the final half of a plain grouping by our functions.
    pub fn replace(plan: &Plan) -> Result<Option<Plan>> {
        let is_final = |last: &&AggregateExec| {
            matches!(
                last.mode(),
                AggregateMode::Final | AggregateMode::FinalPartitioned
            )
        };
        let partial = plan
            .downcast_ref::<AggregateExec>()
            .filter(is_final)
            .and_then(|last| last.input().downcast_ref::<AggregateExec>());
        let Some(partial) = partial.filter(|partial| !partial.group_expr().has_grouping_set())
        else {
            return Ok(None);
        };
        let schema = partial.input().schema();
        let (mut evaluator, input) = Evaluator::absorbing(partial.input());
        let mut key_types = Vec::new();
        for (key, _) in partial.group_expr().expr() {
            key_types.push(key.data_type(&schema)?);
            evaluator.add_key(key, &schema)?;
        }
        let mut states: Vec<SharedState> = Vec::new();
        for ((call, filter), output) in partial
            .aggr_expr()
            .iter()
            .zip(partial.filter_expr())
            .zip(key_types.len()..)
        {
            let summary = Summary::behind(call.fun())
                .filter(|_| !call.is_distinct() && call.order_bys().is_empty());
            let Some(summary) = summary else {
                return Ok(None);
            };
            let arguments = call.expressions();
            let (reading, arguments) = summary.reading(&arguments)?;
            let inputs = arguments
                .iter()
                .map(|argument| evaluator.add_value(argument, &schema))
                .collect::<Result<Vec<_>>>()?;
            let filter = filter
                .as_ref()
                .map(|filter| evaluator.add_value(filter, &schema))
                .transpose()?;
            let is_shared = |state: &&mut SharedState| {
                state.inputs == inputs
                    && state.filter == filter
                    && state.readings[0].shares_state(reading)
            };
            if let Some(state) = states.iter_mut().find(is_shared) {
                state.readings.push(reading);
                state.outputs.push(output);
            } else {
                let types = arguments
                    .iter()
                    .map(|argument| argument.data_type(&schema))
                    .collect::<Result<_>>()?;
                states.push(SharedState {
                    inputs,
                    filter,
                    types,
                    readings: vec![reading],
                    outputs: vec![output],
                });
            }
        }
        let aggregate = Self {
            evaluator,
            key_types,
            states,
            schema: plan.schema(),
        };
        Ok(Some(OperatorExec::plan(
            aggregate,
            input,
            EquivalenceProperties::new(plan.schema()),
        )))
    }

    async fn aggregate(self: Arc<Self>, input: Plan, context: Arc<TaskContext>) -> Result<Batches> {
        let (pool, partitions) = (context.memory_pool(), partition_count(&input));
        let bytes = match pool.memory_limit() {
            MemoryLimit::Finite(bytes) => bytes / (4 * partitions),
            _ => usize::MAX,
        };
        let room = Room {
            bytes,
            rows: most_rows(&input),
        };
        let memory = MemoryConsumer::new(Self::NAME).register(pool);
        let read = |partition, batches| {
            self.clone()
                .read_partition(batches, room, memory.new_empty(), partition == 0)
        };
        let (mut tables, mut saved, mut buckets) =
            (Vec::new(), Vec::new(), Buckets::new(memory.new_empty()));
        for (table, groups, rows) in each_partition(&input, &context, read).await? {
            tables.push(table);
            saved.extend(groups);
            if !rows.is_empty() {
                buckets.append(rows)?;
            }
        }
        let mut table = tables.swap_remove(0);
        if buckets.is_empty() {
            saved
                .into_iter()
                .try_for_each(|groups| table.merge(groups))?;
            return Ok(stream::iter([self.batch(table)]).boxed());
        }
        [table.save()?]
            .into_iter()
            .chain(saved)
            .try_for_each(|groups| buckets.add_saved(groups))?;
        let (buckets, memory) = buckets.into_parts();
        let tasks = stream::iter(buckets).map(move |bucket| {
            let (this, memory) = (self.clone(), memory.new_empty());
            joined(SpawnedTask::spawn(async move {
                let mut table = GroupTable::new(this.clone(), Room { rows: 0, ..room }, memory)?;
                bucket.fill(&mut table, this.key_types.len())?;
                this.batch(table)
            }))
        });
        Ok(tasks.buffered(4 * partitions).boxed())
    }

    /// The partition's table, its groups unless it is the first, and the rows that were
    /// put aside in buckets.
    async fn read_partition(
        self: Arc<Self>,
        mut batches: SendableRecordBatchStream,
        room: Room,
        memory: MemoryReservation,
        is_first: bool,
    ) -> Result<(GroupTable, Option<Saved>, Buckets)> {
        let mut buckets = Buckets::new(memory.new_empty());
        let mut table = GroupTable::new(self.clone(), room, memory)?;
        let can_deal = self.key_types.iter().any(buckets::is_hashed);
        let run_rows = self.evaluator.run_rows();
        while let Some(batch) = batches.try_next().await? {
            for start in (0..batch.num_rows()).step_by(run_rows) {
                let run = batch.slice(start, run_rows.min(batch.num_rows() - start));
                match self.evaluator.evaluate(&run)? {
                    Some(rows)
                        if can_deal
                            && table.is_large_hash()
                            && buckets.memory.size() < room.bytes =>
                    {
                        buckets.add_rows(rows)?
                    }
                    Some(rows) => table.update(rows)?,
                    None => {}
                }
            }
        }
        let saved = if is_first { None } else { Some(table.save()?) };
        Ok((table, saved, buckets))
    }

    fn batch(&self, table: GroupTable) -> Result<RecordBatch> {
        let (keys, figures) = table.finish()?;
        let positions = self.states.iter().flat_map(|state| &state.outputs);
        let mut figures: Vec<_> = positions.zip(figures.into_iter().flatten()).collect();
        figures.sort_by_key(|(position, _)| **position);
        let options =
            RecordBatchOptions::new().with_row_count(Some(keys.first().map_or(1, |key| key.len())));
        let columns = keys
            .into_iter()
            .chain(figures.into_iter().map(|(_, figure)| figure))
            .collect();
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &options,
        )?)
    }
}

/// The records that the scans under `plan` hold; 0 if it reads none.
fn most_rows(plan: &Plan) -> usize {
    match plan.downcast_ref::<CohortScanExec>() {
        Some(scan) => scan.rows() as usize,
        None => plan.children().into_iter().map(most_rows).sum(),
    }
}

impl fmt::Display for DenseAggregate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}, states={}",
            self.evaluator,
            self.states.len()
        )
    }
}

impl Operator for DenseAggregate {
    const NAME: &str = "DenseAggregateExec";

    fn run(self: Arc<Self>, input: Plan, context: Arc<TaskContext>) -> Batches {
        stream::once(self.aggregate(input, context))
            .try_flatten()
            .boxed()
    }
}
