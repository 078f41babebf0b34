//! What our physical operators have in common: one input, and no part in DataFusion's rewrites.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    SendableRecordBatchStream,
};
use futures::stream::BoxStream;

pub(super) type Plan = Arc<dyn ExecutionPlan>;
pub(super) type Expression = Arc<dyn PhysicalExpr>;
pub(super) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Reads every partition of its input, and gives one.
pub(super) trait Operator: fmt::Debug + fmt::Display + Send + Sync + 'static {
    const NAME: &str;

    fn run(self: Arc<Self>, input: Plan, context: Arc<TaskContext>) -> Batches;
}

#[derive(Debug)]
pub(super) struct OperatorExec<O> {
    operator: Arc<O>,
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl<O: Operator> OperatorExec<O> {
    /// `output` has the schema and the ordering of what it gives.
    pub fn plan(operator: O, input: Plan, output: EquivalenceProperties) -> Plan {
        let properties = PlanProperties::new(
            output,
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        Arc::new(Self {
            operator: Arc::new(operator),
            input,
            properties: Arc::new(properties),
        })
    }
}

impl<O: Operator> DisplayAs for OperatorExec<O> {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", O::NAME, self.operator)
    }
}

impl<O: Operator> ExecutionPlan for OperatorExec<O> {
    fn name(&self) -> &str {
        O::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    /// Dealing batches out afresh would make results depend on timing.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let (operator, properties) = (self.operator.clone(), self.properties.clone());
        Ok(Arc::new(Self {
            operator,
            input: children.swap_remove(0),
            properties,
        }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = self.operator.clone().run(self.input.clone(), context);
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}

pub(super) fn partition_count(plan: &Plan) -> usize {
    plan.properties().partitioning.partition_count()
}

/// Works on all partitions at once, and gives the results in partition order. Dropping the
/// future stops the work.
pub(super) async fn each_partition<T, Work>(
    input: &Plan,
    context: &Arc<TaskContext>,
    work: impl Fn(usize, SendableRecordBatchStream) -> Work,
) -> Result<Vec<T>>
where
    T: Send + 'static,
    Work: Future<Output = Result<T>> + Send + 'static,
{
    let start = |partition| {
        Ok::<_, DataFusionError>(work(partition, input.execute(partition, context.clone())?))
    };
    let others =
        (1..partition_count(input)).map(|partition| Ok(SpawnedTask::spawn(start(partition)?)));
    let others = others.collect::<Result<Vec<_>>>()?;
    // The first runs here, where a thread is already awake.
    let mut results = vec![start(0)?.await];
    // Even after a failure, so that a retry finds their memory free.
    for task in others {
        results.push(joined(task).await);
    }
    results.into_iter().collect()
}

pub(super) async fn joined<T: 'static>(task: SpawnedTask<Result<T>>) -> Result<T> {
    task.join_unwind()
        .await
        .map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
}
