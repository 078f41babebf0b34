use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::pipeline::Source;

/// One named plan of a program. Its rows are kept, and a later stage can read them as a table.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub name: String,
    pub plan: LogicalPlan,
    /// Its rows count against `max_groups`.
    pub holds_groups: bool,
    pub result: Arc<StageResult>,
}

#[derive(Debug)]
pub(crate) struct StageResult {
    schema: SchemaRef,
    rows: OnceLock<(Vec<RecordBatch>, MemoryReservation)>,
}

impl Stage {
    pub fn new(name: impl Into<String>, plan: LogicalPlan) -> Self {
        let result = StageResult {
            schema: plan.schema().inner().clone(),
            rows: OnceLock::new(),
        };
        Self {
            name: name.into(),
            plan,
            holds_groups: false,
            result: Arc::new(result),
        }
    }

    pub(super) fn as_source(&self) -> Source {
        Source {
            name: self.name.clone(),
            table: self.result.clone(),
        }
    }

    /// Empty until the stage has run.
    pub fn batches(&self) -> &[RecordBatch] {
        self.result.batches()
    }
}

impl StageResult {
    pub fn fill(&self, batches: Vec<RecordBatch>, memory: MemoryReservation) {
        self.rows.get_or_init(|| (batches, memory));
    }

    fn batches(&self) -> &[RecordBatch] {
        self.rows.get().map_or(&[], |(batches, _)| batches)
    }
}

#[async_trait]
impl TableProvider for StageResult {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        const FEWEST_BATCHES: usize = 8;
        let share = self
            .batches()
            .len()
            .div_ceil(session.config().target_partitions())
            .max(FEWEST_BATCHES);
        let mut partitions: Vec<Vec<RecordBatch>> =
            self.batches().chunks(share).map(<[_]>::to_vec).collect();
        partitions.resize(partitions.len().max(1), Vec::new());
        Ok(MemorySourceConfig::try_new_exec(
            &partitions,
            self.schema(),
            projection.cloned(),
        )?)
    }
}
