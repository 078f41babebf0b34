//! The formula language. Text is parsed (`syntax`), then type-checked and lowered in one walk
//! (`lower`, `calls`) to DataFusion expressions over functions of whole arrays (`kernels`).

mod calls;
mod fault;
mod kernels;
mod lower;
mod params;
mod result;
mod syntax;
mod value;

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::Expr;
use pulse_diagnostics::Result;
use pulse_format::Dictionary;

pub use params::check_params;

use crate::{Column, Scope, Weight, misconfigured};

/// Bytes of text.
pub const MAX_LENGTH: usize = 65_536;
/// Levels of nesting. Each operator of a chain such as `a + b + c` is a level.
pub const MAX_DEPTH: usize = 128;
/// Levels of the lowered expression, which DataFusion walks recursively.
pub const MAX_LOWERED_DEPTH: usize = 300;
/// Nodes of the lowered expression, where each use of a `let` name counts in full.
pub const MAX_LOWERED_SIZE: usize = 50_000;
/// Numbers in a range that is used as a list. A range after `in` may have any length.
pub const MAX_RANGE: usize = 10_000;
/// Bytes of a compiled regular expression.
pub const MAX_PATTERN_SIZE: usize = 1 << 20;
/// Bytes that `+`, `replace` and `join` could build, if each label read had [`USUAL_LABEL`].
pub const MAX_TEXT: usize = 8_192;
pub const USUAL_LABEL: usize = 32;

/// Where a formula stands, which decides what it may give.
#[derive(Clone, Copy, Debug)]
pub enum Site<'a> {
    /// A boolean.
    Filter,
    /// A `Float64`, a label or an exact decimal. It may use `total()`, which refuses any but a
    /// frequency weight.
    Attribute { weight: Option<&'a Weight> },
    /// A `Float64`.
    Window,
}

#[derive(Clone, Debug)]
pub struct Formula {
    pub expr: Expr,
    pub data_type: DataType,
    /// Every label that it can give, where that is known before the run.
    pub labels: Option<Dictionary>,
    /// Whether `expr` holds window functions over all rows.
    pub uses_total: bool,
}

impl Formula {
    /// The column that holds its results.
    pub fn column(&self, name: impl Into<String>) -> Column {
        Column {
            labels: self.labels.clone(),
            ..Column::derived(name, self.data_type.clone())
        }
    }
}

pub fn compile(text: &str, scope: &Scope, site: Site) -> Result<Formula> {
    compile_for(text, scope, Some(site))
}

/// With no site there is no row, and the result is a number.
fn compile_for(text: &str, scope: &Scope, site: Option<Site>) -> Result<Formula> {
    if text.trim().is_empty() {
        return Err(misconfigured(
            "the formula is empty; write one such as \"price * units\"",
        ));
    }
    syntax::parse(text)
        .and_then(|tree| lower::Compiler::new(scope, site).lower(&tree))
        .and_then(|value| result::finish(value, site))
        .map_err(|found| fault::explain(found, text))
}

/// The value of a formula that reads no column. True is 1 and false 0.
pub fn evaluate_constant(text: &str, scope: &Scope) -> Result<f64> {
    match lower::evaluate(&compile_for(text, scope, None)?.expr)? {
        ScalarValue::Float64(Some(number)) => Ok(number),
        _ => Err(misconfigured(format!(
            "the formula {text:?} has no finite value; write one that gives a number"
        ))
        .with("expression", text)),
    }
}

/// The columns that a formula mentions, each once, in order. There are none if it does not
/// parse, which [`compile`] reports.
pub fn columns_named(text: &str) -> Vec<String> {
    syntax::parse(text).map_or_else(|_| Vec::new(), |tree| tree.columns())
}
