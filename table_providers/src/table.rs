use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::pruning::Bound;
use crate::scan::Selection;
use crate::{CohortScanExec, ColumnCache, OpenCohort};

/// A cohort as a DataFusion table.
#[derive(Debug)]
pub struct CohortTable {
    open: Arc<OpenCohort>,
    cache: Arc<ColumnCache>,
    schema: SchemaRef,
}

impl CohortTable {
    pub fn new(open: Arc<OpenCohort>, cache: Arc<ColumnCache>) -> Self {
        Self {
            schema: open.schema.clone(),
            open,
            cache,
        }
    }

    /// Adds a last column that numbers the records from 0. Parallel plans keep no order, so this
    /// is how a sort restores it. It costs nothing unless it is read.
    pub fn with_record_number(mut self, name: &str) -> Self {
        let number = Arc::new(Field::new(name, DataType::UInt64, false));
        let fields: Vec<_> = self
            .open
            .schema
            .fields()
            .iter()
            .cloned()
            .chain([number])
            .collect();
        self.schema = Arc::new(Schema::new(fields));
        self
    }
}

#[async_trait]
impl TableProvider for CohortTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = Precision::Exact(self.open.cohort.record_count() as usize);
        Some(Statistics::new_unknown(&self.schema).with_num_rows(rows))
    }

    /// The scan skips whole blocks and leaves the rest to the filter above it, which an
    /// aggregate can then take as a mask instead of a copy.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match Bound::from_filter(filter, &self.open.schema) {
            Some(_) => TableProviderFilterPushDown::Inexact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection = projection
            .cloned()
            .unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let selection = Selection {
            schema: Arc::new(self.schema.project(&projection)?),
            projection,
            bounds: filters
                .iter()
                .filter_map(|filter| Bound::from_filter(filter, &self.open.schema))
                .collect(),
            rows: self
                .open
                .cohort
                .record_count()
                .min(limit.map_or(u64::MAX, |limit| limit as u64)),
        };
        let partitions = state.config().target_partitions();
        Ok(Arc::new(CohortScanExec::new(
            self.open.clone(),
            self.cache.clone(),
            selection,
            partitions,
        )))
    }
}
