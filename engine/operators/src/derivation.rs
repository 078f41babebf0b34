//! What a feature, an attribute or a window lowers to.

use arrow::datatypes::DataType;
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::{Expr, cast};
use pulse_diagnostics::Diagnostic;
use serde_json::Value;

use crate::{Column, Operator, Weight};

pub(crate) type Deriver = Operator<Derivation>;

#[derive(Default)]
pub struct Derivation {
    /// Each new column, with its value.
    pub columns: Vec<(Column, Expr)>,
    /// Columns that were not even lowered, as there are more than a request may derive.
    pub excess_columns: usize,
    pub warnings: Vec<Diagnostic>,
    /// A weight that it applies although its operator mostly has no use for one.
    pub weight: Option<Weight>,
    pub audit: Option<Audit>,
}

/// An account of how each record of the cohort came by its value.
#[derive(Clone)]
pub struct Audit {
    /// What happened to a record.
    pub outcome: Expr,
    /// The slot's components, as an aggregate of the column that holds the outcomes.
    pub components: fn(Expr) -> Expr,
    /// What to tell the caller, given the slot's label and those components.
    pub warning: fn(&str, &Value) -> Option<Diagnostic>,
}

impl Derivation {
    pub(crate) fn one(name: String, data_type: DataType, value: Expr) -> Self {
        Self::from_iter([(Column::derived(name, data_type), value)])
    }

    pub(crate) fn float(name: String, value: Expr) -> Self {
        Self::one(name, DataType::Float64, value)
    }

    /// Whether a row's value depends on other rows.
    pub fn reads_other_rows(&self) -> bool {
        let is_window = |part: &Expr| Ok(matches!(part, Expr::WindowFunction(_)));
        let mut values = self.columns.iter().map(|(_, value)| value);
        values.any(|value| value.exists(is_window).unwrap_or(true))
    }
}

impl FromIterator<(Column, Expr)> for Derivation {
    fn from_iter<Columns: IntoIterator<Item = (Column, Expr)>>(columns: Columns) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            ..Self::default()
        }
    }
}

/// A column of 1 where `test` is true and 0 where it is false.
pub(crate) fn flag(name: String, test: Expr) -> (Column, Expr) {
    (
        Column::derived(name, DataType::UInt8),
        cast(test, DataType::UInt8),
    )
}
