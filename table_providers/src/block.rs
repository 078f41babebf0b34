use std::sync::OnceLock;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::array::{PrimitiveArray, downcast_primitive_array};
use datafusion::arrow::compute::{max, min};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType};
use datafusion::common::ScalarValue;
use pulse_format::{RecordLayout, Schema};

/// Records in a block: enough to hide per-batch costs, but few enough that a block of every
/// field of a very wide cohort stays small.
pub(crate) fn block_rows(schema: &Schema) -> u64 {
    const MOST_BYTES: usize = 32 << 20;
    let fitting = MOST_BYTES / RecordLayout::new(&schema.fields).stride;
    1 << fitting.clamp(1, 1 << 16).ilog2()
}

/// One field of one run of records.
#[derive(Debug)]
pub(crate) struct Block {
    pub values: ArrayRef,
    bounds: OnceLock<Option<(ScalarValue, ScalarValue)>>,
}

impl Block {
    pub fn new(values: ArrayRef) -> Self {
        Self {
            values,
            bounds: OnceLock::new(),
        }
    }

    /// The least and greatest value of a number, date or time, worked out on first use.
    pub fn bounds(&self) -> Option<&(ScalarValue, ScalarValue)> {
        let values = &self.values;
        self.bounds
            .get_or_init(|| downcast_primitive_array!(values => bounds(values), _ => None))
            .as_ref()
    }

    pub fn bytes(&self) -> usize {
        own_bytes(&self.values)
    }
}

fn bounds<T: ArrowPrimitiveType>(values: &PrimitiveArray<T>) -> Option<(ScalarValue, ScalarValue)> {
    let scalar = |value| ScalarValue::new_primitive::<T>(Some(value), values.data_type()).ok();
    Some((scalar(min(values)?)?, scalar(max(values)?)?))
}

/// Memory that an array holds apart from its labels, which belong to the cohort's schema.
pub fn own_bytes(array: &dyn Array) -> usize {
    match array.data_type() {
        DataType::Dictionary(..) => array.as_any_dictionary().keys().get_array_memory_size(),
        DataType::List(_) => {
            array.len() * size_of::<i32>() + own_bytes(array.as_list::<i32>().values())
        }
        _ => array.get_array_memory_size(),
    }
}
