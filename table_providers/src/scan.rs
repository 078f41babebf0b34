use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt64Array};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet,
};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    SendableRecordBatchStream,
};
use futures::{StreamExt, TryStreamExt, stream};
use pulse_format::widened;

use crate::block::{Block, block_rows};
use crate::cache::Turn;
use crate::pruning::Bound;
use crate::{ColumnCache, OpenCohort};

/// Blocks in flight from an object store, for each partition.
const REMOTE_READ_AHEAD: usize = 4;

/// What a scan was asked for.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub schema: SchemaRef,
    /// Field positions. The one after the last field is the record number.
    pub projection: Vec<usize>,
    pub bounds: Vec<Bound>,
    /// How many records, from the first.
    pub rows: u64,
}

/// Reads a cohort block by block. Partitions are fixed, consecutive ranges of records, so that
/// merging them in order gives the same floats on every run.
#[derive(Debug)]
pub struct CohortScanExec {
    reader: Arc<BlockReader>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

#[derive(Debug)]
struct BlockReader {
    open: Arc<OpenCohort>,
    cache: Arc<ColumnCache>,
    selection: Selection,
    /// The projection without the record number.
    stored: Vec<usize>,
    block_rows: u64,
    turn: Turn,
    cache_hits: Count,
    blocks_skipped: Count,
    bytes_read: Count,
}

impl CohortScanExec {
    pub(crate) fn new(
        open: Arc<OpenCohort>,
        cache: Arc<ColumnCache>,
        selection: Selection,
        partitions: usize,
    ) -> Self {
        let field_count = open.schema.fields().len();
        let block_rows = block_rows(open.cohort.schema());
        let mut equivalences = EquivalenceProperties::new(selection.schema.clone());
        if let Some(index) = selection
            .projection
            .iter()
            .position(|&position| position == field_count)
        {
            let number = Arc::new(Column::new(selection.schema.field(index).name(), index));
            equivalences.add_ordering([PhysicalSortExpr::new_default(number).asc().nulls_last()]);
        }
        let partitions = partitions
            .min(selection.rows.div_ceil(block_rows) as usize)
            .max(1);
        let partitioning = Partitioning::UnknownPartitioning(partitions);
        let properties = PlanProperties::new(
            equivalences,
            partitioning,
            EmissionType::Incremental,
            Boundedness::Bounded,
        )
        .with_scheduling_type(SchedulingType::Cooperative);

        let stored: Vec<usize> = selection
            .projection
            .iter()
            .copied()
            .filter(|&position| position < field_count)
            .collect();
        let metrics = ExecutionPlanMetricsSet::new();
        let counter = |name| MetricBuilder::new(&metrics).global_counter(name);
        let reader = BlockReader {
            turn: cache.begin_scan(&open, &stored),
            cache_hits: counter("cache_hits"),
            blocks_skipped: counter("blocks_skipped"),
            bytes_read: counter("bytes_read"),
            open,
            cache,
            selection,
            stored,
            block_rows,
        };
        Self {
            reader: Arc::new(reader),
            properties: Arc::new(properties),
            metrics,
        }
    }

    /// The most records that the scan yields.
    pub fn rows(&self) -> u64 {
        self.reader.selection.rows
    }

    /// The same scan, of the first records only.
    pub fn first(&self, rows: u64) -> Self {
        let BlockReader {
            open,
            cache,
            selection,
            ..
        } = &*self.reader;
        let selection = Selection {
            rows: rows.min(selection.rows),
            ..selection.clone()
        };
        Self::new(
            open.clone(),
            cache.clone(),
            selection,
            self.properties.partitioning.partition_count(),
        )
    }

    fn blocks(&self, partition: usize) -> Range<u64> {
        let blocks = self.rows().div_ceil(self.reader.block_rows);
        let start = |partition: usize| {
            blocks * partition as u64 / self.properties.partitioning.partition_count() as u64
        };
        start(partition)..start(partition + 1)
    }
}

impl BlockReader {
    /// The block numbered `index`, unless a filter rules it out.
    fn read(&self, index: u64) -> Result<Option<RecordBatch>> {
        let start = index * self.block_rows;
        let rows = start..self.selection.rows.min(start + self.block_rows);
        let mut blocks = self.cache.blocks(&self.open, &self.stored, index);
        if self.is_ruled_out(&blocks) {
            self.blocks_skipped.add(1);
            return Ok(None);
        }
        self.cache_hits.add(blocks.iter().flatten().count());
        self.fill(&mut blocks, index, rows.clone())
            .map_err(|fault| DataFusionError::External(Box::new(fault)))?;

        let count = (rows.end - rows.start) as usize;
        let mut blocks = blocks.into_iter().flatten();
        let column = |&position: &usize| -> Option<ArrayRef> {
            if position == self.open.schema.fields().len() {
                return Some(Arc::new(UInt64Array::from_iter_values(rows.clone())));
            }
            let values = &blocks.next()?.values;
            // Slicing counts the nulls again.
            Some(if values.len() == count {
                widened(values)
            } else {
                widened(&values.slice(0, count))
            })
        };
        let columns = self
            .selection
            .projection
            .iter()
            .filter_map(column)
            .collect();
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        Ok(Some(RecordBatch::try_new_with_options(
            self.selection.schema.clone(),
            columns,
            &options,
        )?))
    }

    fn is_ruled_out(&self, blocks: &[Option<Arc<Block>>]) -> bool {
        self.selection.bounds.iter().any(|bound| {
            let block = self
                .stored
                .iter()
                .position(|&position| position == bound.position);
            block
                .and_then(|index| blocks[index].as_ref())
                .is_some_and(|block| bound.rules_out(block))
        })
    }

    /// Reads the blocks that the cache lacks, in one pass over the records.
    fn fill(
        &self,
        blocks: &mut [Option<Arc<Block>>],
        index: u64,
        rows: Range<u64>,
    ) -> pulse_diagnostics::Result<()> {
        let (positions, missing): (Vec<usize>, Vec<_>) = self
            .stored
            .iter()
            .zip(blocks)
            .filter(|(_, block)| block.is_none())
            .unzip();
        if missing.is_empty() {
            return Ok(());
        }
        let cohort = &self.open.cohort;
        let is_whole = rows.end == cohort.record_count().min(rows.start + self.block_rows);
        self.bytes_read
            .add((rows.end - rows.start) as usize * cohort.stride());
        for ((values, &position), slot) in cohort
            .read_narrow(&positions, rows)?
            .into_iter()
            .zip(&positions)
            .zip(missing)
        {
            let block = slot.insert(Arc::new(Block::new(values)));
            if is_whole {
                self.cache
                    .keep(&self.open, position, index, block, self.turn);
            }
        }
        Ok(())
    }
}

impl DisplayAs for CohortScanExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Selection {
            schema,
            bounds,
            rows,
            ..
        } = &self.reader.selection;
        let fields: Vec<&str> = schema
            .fields()
            .iter()
            .map(|field| field.name().as_str())
            .collect();
        let bounds: Vec<String> = bounds.iter().map(Bound::to_string).collect();
        write!(
            formatter,
            "CohortScanExec: records={rows}, fields=[{}], bounds=[{}]",
            fields.join(", "),
            bounds.join(", ")
        )
    }
}

impl ExecutionPlan for CohortScanExec {
    fn name(&self) -> &str {
        "CohortScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let reader = self.reader.clone();
        let read_ahead = if reader.open.is_remote {
            REMOTE_READ_AHEAD
        } else {
            1
        };
        let batches = stream::iter(self.blocks(partition)).map(move |index| {
            let reader = reader.clone();
            async move {
                if reader.open.is_remote {
                    let read = SpawnedTask::spawn_blocking(move || reader.read(index));
                    return read
                        .await
                        .map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?;
                }
                // A local block is read in place, while it is still in this core's cache. Yielding
                // first is what lets a timeout or a cancellation stop the scan.
                tokio::task::yield_now().await;
                reader.read(index)
            }
        });
        let batches = batches
            .buffered(read_ahead)
            .try_filter_map(futures::future::ok);
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let record = |block: u64| self.rows().min(block * self.reader.block_rows);
        let blocks = args.partition().map(|partition| self.blocks(partition));
        let rows = blocks.map_or(self.rows(), |blocks| {
            record(blocks.end) - record(blocks.start)
        }) as usize;
        let rows = if self.reader.selection.bounds.is_empty() {
            Precision::Exact(rows)
        } else {
            Precision::Inexact(rows)
        };
        Ok(Arc::new(
            Statistics::new_unknown(&self.schema()).with_num_rows(rows),
        ))
    }
}
