//! One row for each item of a list column, several times faster than the stock unnest.

use datafusion::arrow::array::{Array, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::NullHandling;
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::unnest::{ListUnnest, UnnestExec};
use pulse_operators::function::owning_rows;

/// An empty list gives no row, and a null one gives a row with a null.
#[derive(Debug)]
pub(super) struct FanOut {
    pub column: usize,
    schema: SchemaRef,
}

impl FanOut {
    pub fn like(unnest: &UnnestExec) -> Option<Self> {
        let &[
            ListUnnest {
                index_in_input_schema: column,
                depth: 1,
            },
        ] = unnest.list_column_indices()
        else {
            return None;
        };
        let is_plain = unnest.struct_column_indices().is_empty()
            && unnest.options().null_handling == NullHandling::Preserve
            && matches!(
                unnest.input().schema().field(column).data_type(),
                DataType::List(_)
            );
        is_plain.then(|| Self {
            column,
            schema: unnest.schema(),
        })
    }

    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let lists = batch.column(self.column).as_list::<i32>();
        let offsets = lists.value_offsets();
        let (owners, items) = if lists.null_count() == 0 {
            let owners = owning_rows(offsets);
            let items = lists.values().slice(offsets[0] as usize, owners.len());
            (owners, items)
        } else {
            let lengths = lists
                .offsets()
                .lengths()
                .enumerate()
                .map(|(row, length)| if lists.is_null(row) { 1 } else { length });
            let starts = OffsetBuffer::<i32>::from_lengths(lengths);
            let owners = owning_rows(&starts);
            let item = |(index, &row): (i32, &u32)| {
                lists
                    .is_valid(row as usize)
                    .then(|| (index - starts[row as usize] + offsets[row as usize]) as u32)
            };
            let items = take(
                lists.values(),
                &(0..).zip(&owners).map(item).collect::<UInt32Array>(),
                None,
            )?;
            (owners, items)
        };
        let owners = UInt32Array::from(owners);
        let columns = batch
            .columns()
            .iter()
            .enumerate()
            .map(|(position, column)| {
                if position == self.column {
                    Ok(items.clone())
                } else {
                    take(column, &owners, None)
                }
            });
        Ok(RecordBatch::try_new(
            self.schema.clone(),
            columns.collect::<Result<_, _>>()?,
        )?)
    }
}
