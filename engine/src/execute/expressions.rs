use datafusion::arrow::datatypes::Schema;
use datafusion::error::Result;

use super::on_dictionary::on_dictionaries;
use super::operator::Expression;
use super::within::as_ranges;

/// `expression` with our kernels in the place of DataFusion's.
pub(super) fn tuned(expression: &Expression, schema: &Schema) -> Result<Expression> {
    as_ranges(on_dictionaries(expression, schema)?, schema)
}
