//! Puts our operators in the place of DataFusion's, wherever they give the same rows.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::projection::ProjectionExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::WindowAggExec;
use pulse_table_providers::CohortScanExec;

use super::dense::DenseAggregate;
use super::expressions::tuned;
use super::in_order::InOrder;
use super::operator::{OperatorExec, Plan};
use super::top_rows::{self, TopRows};
use super::window::{SortedRows, Windows};

/// Runs before DataFusion adds exchanges, while a scan's partitions still reach each operator
/// as they are.
#[derive(Debug)]
pub(super) struct PulseOperators {
    /// Our aggregate and sort cannot spill, so a plan that ran out of memory is retried without them.
    pub in_memory: bool,
}

impl PhysicalOptimizerRule for PulseOperators {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let replace = |plan: Plan| {
            let replacement = if let Some(filter) = plan.downcast_ref::<FilterExec>() {
                let predicate = tuned(filter.predicate(), &filter.input().schema())?;
                Some(Arc::new(
                    FilterExecBuilder::from(filter)
                        .with_predicate(predicate)
                        .build()?,
                ) as Plan)
            } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
                tune_projection(projection)?
            } else if let Some(sort) = plan.downcast_ref::<SortExec>() {
                replace_sort(sort, &plan, self.in_memory)?
            } else if let Some(windows) = plan.downcast_ref::<WindowAggExec>() {
                Windows::replace(windows, plan.schema(), keeps_record_order(windows.input()))?
            } else if self.in_memory {
                DenseAggregate::replace(&plan)?
            } else {
                None
            };
            Ok(replacement.map_or(Transformed::no(plan), Transformed::yes))
        };
        Ok(plan.transform_up(replace)?.data)
    }

    fn name(&self) -> &str {
        "pulse_operators"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn tune_projection(projection: &ProjectionExec) -> Result<Option<Plan>> {
    let schema = projection.input().schema();
    let rewrite = |column: &ProjectionExpr| {
        Ok(ProjectionExpr::new(
            tuned(&column.expr, &schema)?,
            &column.alias,
        ))
    };
    let columns = projection
        .expr()
        .iter()
        .map(rewrite)
        .collect::<Result<Vec<_>>>()?;
    if columns
        .iter()
        .zip(projection.expr())
        .all(|(new, old)| Arc::ptr_eq(&new.expr, &old.expr))
    {
        return Ok(None);
    }
    Ok(Some(Arc::new(ProjectionExec::try_new(
        columns,
        projection.input().clone(),
    )?)))
}

fn replace_sort(sort: &SortExec, plan: &Plan, in_memory: bool) -> Result<Option<Plan>> {
    let (input, output) = (sort.input(), plan.equivalence_properties().clone());
    if keeps_record_order(input)
        && input
            .equivalence_properties()
            .ordering_satisfy(sort.expr().clone())?
    {
        let shortened = sort
            .fetch()
            .map(|fetch| first_records(input, fetch))
            .transpose()?
            .flatten();
        return Ok(Some(OperatorExec::plan(
            InOrder {
                fetch: sort.fetch(),
            },
            shortened.unwrap_or(input.clone()),
            output,
        )));
    }
    if let Some(fetch) = sort.fetch().filter(|&fetch| fetch <= top_rows::MOST_ROWS) {
        let top = TopRows {
            ordering: sort.expr().clone(),
            fetch,
        };
        return Ok(Some(OperatorExec::plan(top, input.clone(), output)));
    }
    let sorted = SortedRows::new(sort.expr(), sort.fetch(), &input.schema()).filter(|_| in_memory);
    Ok(sorted.map(|sorted| OperatorExec::plan(sorted, input.clone(), output)))
}

/// Whether the partitions of `plan` are still the consecutive ranges that a scan made, or the one
/// that windows made of them.
fn keeps_record_order(plan: &Plan) -> bool {
    plan.is::<CohortScanExec>()
        || plan.is::<OperatorExec<Windows>>()
        || ((plan.is::<FilterExec>() || plan.is::<ProjectionExec>())
            && keeps_record_order(plan.children()[0]))
}

/// `plan` over only the first records of its scan, if it drops none on the way.
fn first_records(plan: &Plan, count: usize) -> Result<Option<Plan>> {
    if let Some(scan) = plan.downcast_ref::<CohortScanExec>() {
        return Ok(Some(Arc::new(scan.first(count as u64))));
    }
    let Some(projection) = plan.downcast_ref::<ProjectionExec>() else {
        return Ok(None);
    };
    let project =
        |input| Ok(Arc::new(ProjectionExec::try_new(projection.expr().to_vec(), input)?) as Plan);
    first_records(projection.input(), count)?
        .map(project)
        .transpose()
}
