//! A label table as an expression over one column of the rows.

use std::collections::BTreeSet;

use datafusion::logical_expr::{Expr, lit};
use pulse_diagnostics::{Diagnostic, codes};
use pulse_operators::function::labels::RELABEL;

use crate::request::LabelMode;

/// How many values a warning names.
pub(super) const LISTED: usize = 10;

/// A binding that applies to a column of the rows.
#[derive(Clone)]
pub(crate) struct Labelling {
    pub(super) field: String,
    /// The column that shows the labels.
    pub(super) column: String,
    pub(super) table: String,
    pub(super) mode: LabelMode,
    /// The stored values that have a label, and their labels, as constant lists.
    pub(super) keys: Expr,
    pub(super) labels: Expr,
    /// A row's stored value if it has no label; absent if no returned row can lack one.
    pub(super) miss: Option<Expr>,
}

impl Labelling {
    pub(super) fn label(&self, stored: Expr) -> Expr {
        let keeps_unlisted = lit(self.mode == LabelMode::Replace);
        RELABEL.of([
            stored,
            self.keys.clone(),
            self.labels.clone(),
            keeps_unlisted,
        ])
    }

    /// The warning for these values without a label, if there is any.
    pub fn missed(&self, values: &BTreeSet<String>) -> Option<Diagnostic> {
        let Self { field, table, .. } = self;
        let effect = match self.mode {
            LabelMode::Replace => "are shown as stored",
            LabelMode::Augment => "have a null label",
        };
        let message = format!(
            "{} values of {field:?}, such as {:?}, are not in the table {table:?} and {effect}",
            values.len(),
            values.first()?
        );
        Some(
            Diagnostic::new(codes::PULSE_LABEL_LOOKUP_MISS, message)
                .with("field", field)
                .with("table", table)
                .with("count", values.len())
                .with("values", Vec::from_iter(values.iter().take(LISTED))),
        )
    }
}

pub(super) fn not_applied(field: &str) -> Diagnostic {
    let message = format!(
        "the rows do not hold the values of {field:?}, so its labels are not shown; add it to them, or leave the binding out"
    );
    Diagnostic::new(codes::PULSE_LABEL_NOT_APPLIED, message)
        .with("field", field)
        .with("reason", "field_not_in_output")
}
