use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::push_down_limit::PushDownLimit;
use datafusion::physical_optimizer::ensure_coop::EnsureCooperative;
use datafusion::physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion::physical_optimizer::limit_pushdown::LimitPushdown;
use datafusion::physical_optimizer::output_requirements::OutputRequirements;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_table_providers::own_bytes;

use super::rules::PulseOperators;
use crate::limits::{Limit, Limits};
use crate::plan::Stage;

/// Runs logical plans under the memory pool.
pub(crate) struct Runner {
    fast: SessionState,
    spilling: SessionState,
    limits: Limits,
}

impl Runner {
    pub fn new(pool: Arc<dyn MemoryPool>, partitions: usize, limits: Limits) -> Result<Self> {
        // A sort sets this aside first, which must leave a small pool some room.
        let merge_bytes = limits
            .get(Limit::Memory)
            .map_or(usize::MAX, |bytes| bytes as usize / 4)
            .min(10 << 20);
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(pool)
            .build_arc()
            .map_err(Diagnostic::recover)?;
        let session = |in_memory: bool, batch_size: usize, partitions: usize| {
            let mut config = SessionConfig::new()
                .with_target_partitions(partitions)
                .with_batch_size(batch_size)
                .with_sort_spill_reservation_bytes(merge_bytes)
                .with_round_robin_repartition(false)
                .with_repartition_file_scans(false);
            config.options_mut().optimizer.max_passes = 1;
            // DataFusion's two planners disagree on whether `IS NOT TRUE` can be null.
            config
                .options_mut()
                .execution
                .skip_physical_aggregate_schema_check = true;
            // Our builders read only the columns they need and have nothing to simplify, so the
            // other stock rules would only add to the time of a small request.
            SessionStateBuilder::new()
                .with_config(config)
                .with_runtime_env(runtime.clone())
                .with_optimizer_rules(vec![
                    Arc::new(PushDownLimit::new()),
                    Arc::new(PushDownFilter::new()),
                ])
                .with_physical_optimizer_rules(vec![
                    Arc::new(PulseOperators { in_memory }),
                    Arc::new(OutputRequirements::new_add_mode()),
                    Arc::new(EnsureRequirements::new()),
                    Arc::new(OutputRequirements::new_remove_mode()),
                    Arc::new(LimitPushdown::new()),
                    Arc::new(EnsureCooperative::new()),
                    Arc::new(SanityCheckPlan::new()),
                ])
                .build()
        };
        Ok(Self {
            fast: session(true, 1 << 16, partitions),
            // Partitions that share a small pool finish or fail by their timing.
            spilling: session(false, 1 << 13, 1),
            limits,
        })
    }

    pub fn reserve(&self, consumer: &str) -> MemoryReservation {
        MemoryConsumer::new(consumer).register(&self.fast.runtime_env().memory_pool)
    }

    /// Runs a stage, and leaves its rows in it for later stages and for the response.
    pub async fn run(&self, stage: &Stage) -> Result<()> {
        let outcome = match self.collect(&self.fast, stage).await {
            Err(error) if is_out_of_memory(&error) => self.collect(&self.spilling, stage).await,
            outcome => outcome,
        };
        outcome.map_err(|error| self.explain(error))
    }

    /// The rows of a stage as they come, none of them kept.
    pub async fn stream(&self, stage: &Stage) -> Result<BoxStream<'_, Result<RecordBatch>>> {
        // What needs memory, such as a sort, has needed it before its first batch.
        let begin = async |session| {
            let mut rest = start(session, &stage.plan).await?;
            let first = rest.try_next().await?;
            Ok(stream::iter(first.map(Ok)).chain(rest))
        };
        let batches = match begin(&self.fast).await {
            Err(error) if is_out_of_memory(&error) => begin(&self.spilling).await,
            batches => batches,
        };
        let batches = batches.map_err(|error| self.explain(error))?;
        Ok(batches.map_err(|error| self.explain(error)).boxed())
    }

    async fn collect(
        &self,
        session: &SessionState,
        stage: &Stage,
    ) -> datafusion::error::Result<()> {
        let memory = self.reserve("results");
        let (mut batches, mut rows) = (Vec::new(), 0);
        let mut stream = start(session, &stage.plan).await?;
        while let Some(batch) = stream.try_next().await? {
            rows += batch.num_rows();
            if stage.holds_groups {
                self.limits
                    .check(Limit::Groups, rows as u64)
                    .map_err(pulse_operators::function::raise)?;
            }
            memory.try_grow(batch.columns().iter().map(|column| own_bytes(column)).sum())?;
            batches.push(batch);
        }
        stage.result.fill(batches, memory);
        Ok(())
    }

    pub fn explain(&self, error: DataFusionError) -> Diagnostic {
        match error.find_root() {
            _ if is_out_of_memory(&error) => self.limits.exceeded(Limit::Memory, None),
            // A scan's own failures come as diagnostics.
            DataFusionError::IoError(cause) => {
                let message = format!(
                    "cannot spill to the temporary directory: {cause}; set TMPDIR to a folder with room, or raise max_estimated_memory"
                );
                Diagnostic::new(codes::DATA_FILE, message)
            }
            _ => Diagnostic::recover(error),
        }
    }
}

async fn start(
    session: &SessionState,
    plan: &LogicalPlan,
) -> datafusion::error::Result<SendableRecordBatchStream> {
    execute_stream(
        session.create_physical_plan(plan).await?,
        session.task_ctx(),
    )
}

fn is_out_of_memory(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::ResourcesExhausted(_))
}

#[cfg(test)]
mod tests;
