//! What happens to rows, one step at a time.

use datafusion::logical_expr::Expr;

#[derive(Clone, Debug)]
pub(super) enum Step {
    /// Adds a column. The expression may hold window functions.
    Derive(String, Expr),
    Filter(Expr),
    /// Repeats each row for each item of a list column, which then holds that item.
    FanOut(String),
}

/// Names for a plan's own columns, which no column of the user's can have.
#[derive(Clone, Debug)]
pub(super) struct OwnNames {
    prefix: String,
}

impl OwnNames {
    pub fn avoiding<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let underscores = names
            .map(|name| name.len() - name.trim_start_matches('_').len())
            .max();
        Self {
            prefix: "_".repeat(underscores.unwrap_or(0) + 1),
        }
    }

    pub fn get(&self, stem: &str) -> String {
        format!("{}{stem}", self.prefix)
    }

    pub fn nth(&self, stem: &str, index: usize) -> String {
        format!("{}{stem}_{}", self.prefix, index + 1)
    }
}
