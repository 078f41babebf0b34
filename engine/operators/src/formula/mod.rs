//! The formula language.

use pulse_diagnostics::{Diagnostic, Result, codes};

use crate::Scope;

/// The value of a formula that reads no column.
pub(crate) fn evaluate_constant(_text: &str, _scope: &Scope) -> Result<f64> {
    Err(Diagnostic::new(
        codes::PULSE_NOT_SUPPORTED,
        "formulas are not supported yet; give a plain value",
    ))
}
