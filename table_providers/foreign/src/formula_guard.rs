//! Keeps a spreadsheet from running a cell of CSV as a formula, in a way that import undoes.
//!
//! The guard is an apostrophe before the text. Text that already looks guarded gets one more,
//! so taking one away always gives the original back.

pub(crate) const GUARD: u8 = b'\'';

#[inline]
pub(crate) fn needs_guard(text: &[u8]) -> bool {
    let start = text.iter().take_while(|byte| **byte == GUARD).count();
    match &text[start..] {
        [b'-', rest @ ..] => !is_number(rest),
        [first, ..] => matches!(first, b'=' | b'+' | b'@' | b'\t' | b'\r'),
        [] => false,
    }
}

/// A negative number is no formula, and other programs should be able to read it.
fn is_number(text: &[u8]) -> bool {
    let mut parts = text.splitn(2, |byte| *byte == b'.');
    parts.all(|digits| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit))
}

/// The text as it was before it was guarded.
#[inline]
pub(crate) fn unguarded(text: &[u8]) -> &[u8] {
    match text {
        [GUARD, rest @ ..] if needs_guard(rest) => rest,
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_be_a_formula_is_guarded_and_the_guard_comes_off() {
        for text in [
            "=1+1", "+47 22", "-", "-1+2", "@SUM(A1)", "\t=1", "\r=1", "'=1", "''@",
        ] {
            assert!(needs_guard(text.as_bytes()), "{text:?}");
            assert_eq!(unguarded(format!("'{text}").as_bytes()), text.as_bytes());
        }
        for text in ["", "'", "a=b", "-5", "-0.25", "'tis", "'-5"] {
            assert!(!needs_guard(text.as_bytes()), "{text:?}");
            assert_eq!(unguarded(text.as_bytes()), text.as_bytes());
        }
    }
}
