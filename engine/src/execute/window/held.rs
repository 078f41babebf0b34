//! What window functions read, and what they give back.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;

use crate::execute::expressions::tuned;
pub(super) use crate::execute::operator::Expression;

/// One array for each batch of the input.
pub(super) type Pieces = Vec<ArrayRef>;
/// Gives each function's results for the batch with this number.
pub(super) type Results = Box<dyn Fn(usize) -> Result<Vec<ArrayRef>> + Send + Sync>;

/// Keys and arguments, each once.
#[derive(Debug)]
pub(super) struct Values {
    pub expressions: Vec<Expression>,
    pub input: SchemaRef,
}

impl Values {
    /// Returns its position.
    pub fn add(&mut self, value: &Expression) -> Result<usize> {
        let value = tuned(value, &self.input)?;
        let known = self.expressions.iter().position(|known| known.eq(&value));
        Ok(known.unwrap_or_else(|| {
            self.expressions.push(value);
            self.expressions.len() - 1
        }))
    }
}

/// The [`Values`] of at least one batch, none of them empty.
pub(super) struct Held {
    pub values: Vec<Pieces>,
    /// Of each batch.
    pub lengths: Vec<usize>,
}

pub(super) fn join(pieces: impl Iterator<Item = ArrayRef>) -> Result<ArrayRef> {
    let pieces: Vec<ArrayRef> = pieces.collect();
    let pieces: Vec<&dyn Array> = pieces.iter().map(AsRef::as_ref).collect();
    Ok(concat(&pieces)?)
}

/// About what one row of `array` takes.
pub(super) fn row_bytes(array: &ArrayRef) -> usize {
    array
        .data_type()
        .primitive_width()
        .unwrap_or(size_of::<u32>())
}
