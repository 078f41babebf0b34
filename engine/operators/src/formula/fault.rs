//! Errors that point into the text of a formula.

use pulse_diagnostics::{Diagnostic, codes};

use super::MAX_LENGTH;

/// The detail that holds a fault's byte offset until [`explain`] words it.
const OFFSET: &str = "offset";
const CHARACTERS_QUOTED: usize = 24;

pub(super) fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(codes::PULSE_FORMULA_COMPILE_ERROR, message)
}

/// A fault that a check shared with the operators found, as a fault of the formula.
pub(super) fn recoded(fault: Diagnostic) -> Diagnostic {
    Diagnostic {
        code: codes::PULSE_FORMULA_COMPILE_ERROR,
        ..fault
    }
}

pub(super) fn unsupported(what: &str, instead: &str) -> Diagnostic {
    Diagnostic::new(
        codes::PULSE_NOT_SUPPORTED,
        format!("{what} is not supported; {instead}"),
    )
}

/// The innermost place wins.
pub(super) fn located(mut fault: Diagnostic, offset: usize) -> Diagnostic {
    fault.details.entry(OFFSET.into()).or_insert(offset.into());
    fault
}

pub(super) fn explain(mut fault: Diagnostic, text: &str) -> Diagnostic {
    let offset = fault.details.remove(OFFSET);
    let offset = offset.and_then(|offset| offset.as_u64()).unwrap_or(0);
    let (before, after) = text.split_at_checked(offset as usize).unwrap_or(("", text));
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    let quoted = after.lines().next().unwrap_or_default();
    let place = match quoted.chars().take(CHARACTERS_QUOTED).collect::<String>() {
        quoted if quoted.is_empty() => "its end".to_owned(),
        quoted => format!("`{quoted}`"),
    };
    let compile_error = format!("{line}:{column}: {}", fault.message);
    fault.message = format!(
        "line {line}, column {column} of the formula, at {place}: {}",
        fault.message
    );
    fault
        .with("expression", &text[..text.floor_char_boundary(MAX_LENGTH)])
        .with("compile_error", compile_error)
}
