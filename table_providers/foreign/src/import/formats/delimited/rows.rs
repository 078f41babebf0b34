//! Splits delimited text into cells.
//!
//! The CSV crates do not serve here: they accept a quote that is never closed, or take one in the
//! middle of a cell (`5" pipe`) as opening, and either silently joins rows.

use memchr::{memchr, memchr3, memrchr2};
use pulse_diagnostics::{Diagnostic, Result, codes};

use crate::formula_guard::{GUARD, unguarded};
use crate::import::formats::text::count_lines;
use crate::import::table::{Cell, Kind, Unit};

const WINDOW: usize = 64;

pub struct Rows {
    /// Doubled quotes are undone in place.
    pub text: Vec<u8>,
    /// Of the current row.
    pub cells: Vec<Cell>,
    has_quotes: bool,
    delimiter: u8,
    position: usize,
    line: u64,
    breaks: Breaks,
}

/// The delimiters and line ends still ahead in one window of the text, a bit for each byte.
#[derive(Clone, Copy)]
struct Breaks {
    window: usize,
    mask: u64,
}

/// A bit for each byte of the window that matches. Beyond its end the text is line ends.
#[inline(always)]
fn matches_in(text: &[u8], window: usize, is_match: impl Fn(u8) -> bool) -> u64 {
    let rest = text.get(window..).unwrap_or_default();
    let mut padded = [b'\n'; WINDOW];
    let bytes = rest.first_chunk().unwrap_or_else(|| {
        padded[..rest.len()].copy_from_slice(rest);
        &padded
    });
    // Written so that the compiler compares many bytes at once.
    let mut flags = [0u8; WINDOW];
    for (flag, &byte) in flags.iter_mut().zip(bytes) {
        *flag = u8::from(is_match(byte));
    }
    let mut mask = 0;
    for (index, flags) in flags.as_chunks::<8>().0.iter().enumerate() {
        // The product gathers the low bits of eight bytes into its top byte.
        let bits = u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        mask |= bits << (8 * index);
    }
    mask
}

impl Breaks {
    fn from(text: &[u8], window: usize, delimiter: u8) -> Self {
        let mask = matches_in(text, window, |byte| {
            (byte == delimiter) | (byte == b'\n') | (byte == b'\r')
        });
        Self { window, mask }
    }

    #[inline]
    fn next(&mut self, text: &[u8], delimiter: u8) -> usize {
        while self.mask == 0 {
            *self = Self::from(text, self.window + WINDOW, delimiter);
        }
        let position = self.window + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        position
    }
}

impl Rows {
    pub fn new(text: Vec<u8>, first_line: u64, delimiter: u8) -> Self {
        Self {
            breaks: Breaks::from(&text, 0, delimiter),
            text,
            cells: Vec::new(),
            has_quotes: false,
            delimiter,
            position: 0,
            line: first_line,
        }
    }

    /// Whether the row has no value. Quotes mark a row of nulls that is meant.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(|cell| cell.is_null()) && !self.has_quotes
    }

    /// Moves to the next row, and gives the line that it starts on.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<u64>> {
        if self.position >= self.text.len() {
            return Ok(None);
        }
        self.cells.clear();
        self.has_quotes = false;
        let (line, delimiter) = (self.line, self.delimiter);
        let (mut start, mut breaks) = (self.position, self.breaks);
        loop {
            let mut end = breaks.next(&self.text, delimiter);
            let is_plain = match self.text[start..end] {
                [first, .., last] | [first @ last] => first > GUARD && last > b' ',
                [] => false,
            };
            let cell = if is_plain {
                Cell::new(start, end, Kind::Untyped)
            } else if start == end {
                Some(Cell::default())
            } else {
                let (cell, real_end) = self.padded_or_quoted(start, end)?;
                while end < real_end {
                    end = breaks.next(&self.text, delimiter);
                }
                if end != real_end {
                    (end, breaks) = (real_end, Breaks::from(&self.text, real_end + 1, delimiter));
                }
                cell
            };
            let cell = cell.ok_or_else(|| Unit::Line.long_cell(line, self.cells.len() + 1))?;
            self.cells.push(cell);
            start = end + 1;
            match self.text.get(end) {
                Some(&byte) if byte == delimiter => continue,
                Some(b'\r') if self.text.get(start) == Some(&b'\n') => {
                    start = breaks.next(&self.text, delimiter) + 1;
                }
                _ => {}
            }
            (self.position, self.breaks, self.line) = (start, breaks, self.line + 1);
            return Ok(Some(line));
        }
    }

    /// The cell that starts at `start`, and its end, which quotes may put beyond `first_break`.
    fn padded_or_quoted(
        &mut self,
        start: usize,
        first_break: usize,
    ) -> Result<(Option<Cell>, usize)> {
        let text = &self.text;
        let open = start
            + text[start..first_break]
                .iter()
                .take_while(|&&byte| byte == b' ')
                .count();
        if open == first_break || text[open] != b'"' {
            return Ok((trimmed(text, start, first_break), first_break));
        }
        let (close, has_doubled) = closing_quote(text, open)
            .ok_or_else(|| self.bad_quote("opens a quote that is never closed"))?;
        let end = if close < first_break {
            first_break
        } else {
            let rest = &text[close..];
            close + memchr3(self.delimiter, b'\n', b'\r', rest).unwrap_or(rest.len())
        };
        if !text[close + 1..end].trim_ascii().is_empty() {
            if close > first_break || text[close - 1] == b'\\' {
                return Err(self.bad_quote("goes on after its closing quote"));
            }
            // The quotes are part of the text, as in `"Tiny" Tim`.
            return Ok((trimmed(text, start, end), end));
        }
        if close > first_break {
            self.line += count_lines(&text[open..close]);
        }
        self.has_quotes = true;
        let length = match has_doubled {
            true => undouble(&mut self.text[open + 1..close]),
            false => close - open - 1,
        };
        let cell = match self.text[open + 1..][..length].trim_ascii().is_empty() {
            true => Some(Cell::default()),
            false => filled(&self.text, open + 1, open + 1 + length),
        };
        Ok((cell, end))
    }

    fn bad_quote(&self, fault: &str) -> Diagnostic {
        let column = self.cells.len() + 1;
        let fault = format!("cell {column} {fault}; write a quote inside quotes twice, as \"\"");
        (Unit::Line.fault(codes::PULSE_IMPORT_ROW_ERROR, self.line, fault)).with("column", column)
    }
}

/// Leaves out the apostrophe with which an export keeps text from being a formula.
#[inline]
fn filled(text: &[u8], start: usize, end: usize) -> Option<Cell> {
    Cell::new(end - unguarded(&text[start..end]).len(), end, Kind::Untyped)
}

/// Fixed-width exports pad with NUL as well as with spaces.
fn trimmed(text: &[u8], start: usize, end: usize) -> Option<Cell> {
    let is_filled = |byte: &u8| !byte.is_ascii_whitespace() && *byte != 0;
    let cell = &text[start..end];
    match cell
        .iter()
        .position(is_filled)
        .zip(cell.iter().rposition(is_filled))
    {
        Some((first, last)) => filled(text, start + first, start + last + 1),
        None => Some(Cell::default()),
    }
}

/// The quote that closes the one at `open`, and whether doubled quotes lie between.
#[inline]
fn closing_quote(text: &[u8], open: usize) -> Option<(usize, bool)> {
    let (mut from, mut has_doubled) = (open + 1, false);
    loop {
        let quote = next_quote(text, from)?;
        if text.get(quote + 1) != Some(&b'"') {
            return Some((quote, has_doubled));
        }
        (from, has_doubled) = (quote + 2, true);
    }
}

/// Where cells are quoted the next quote is near, and a call to search for it costs more.
#[inline]
fn next_quote(text: &[u8], from: usize) -> Option<usize> {
    let rest = &text[from..];
    let near = rest.iter().take(16).position(|&byte| byte == b'"');
    Some(from + near.or_else(|| memchr(b'"', rest))?)
}

/// Halves each pair of quotes, and gives the new length.
fn undouble(text: &mut [u8]) -> usize {
    let (mut from, mut length) = (0, 0);
    while let Some(&byte) = text.get(from) {
        text[length] = byte;
        length += 1;
        from += 1 + usize::from(byte == b'"');
    }
    length
}

/// Just past the last line end that is outside quotes.
pub fn last_row_end(text: &[u8], delimiter: u8) -> Option<usize> {
    // A last CR may be the first half of CR LF.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let mut end = memrchr2(b'\n', b'\r', text)?;
    let Some(first_quote) = memchr(b'"', text) else {
        return Some(end + 1);
    };
    let (mut quoted, mut open, mut doubled) = (Vec::new(), None, None);
    for window in (first_quote..text.len()).step_by(WINDOW) {
        let mut quotes = matches_in(text, window, |byte| byte == b'"');
        while quotes != 0 {
            let quote = window + quotes.trailing_zeros() as usize;
            quotes &= quotes - 1;
            match open {
                None => open = starts_cell(&text[..quote], delimiter).then_some(quote),
                Some(_) if doubled == Some(quote) => {}
                Some(_) if text.get(quote + 1) == Some(&b'"') => doubled = Some(quote + 1),
                Some(start) => {
                    quoted.push(start..quote);
                    open = None;
                }
            }
        }
    }
    quoted.extend(open.map(|start| start..text.len()));
    for span in quoted.iter().rev() {
        if span.contains(&end) {
            end = memrchr2(b'\n', b'\r', &text[..span.start])?;
        } else if span.end < end {
            break;
        }
    }
    Some(end + 1)
}

#[inline]
fn starts_cell(before: &[u8], delimiter: u8) -> bool {
    let last = before
        .iter()
        .rfind(|&&byte| byte != b' ' || byte == delimiter);
    last.is_none_or(|&byte| byte == delimiter || byte == b'\n' || byte == b'\r')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn rows(text: &[u8]) -> Result<Vec<Vec<Vec<u8>>>> {
        let (mut reader, mut rows) = (Rows::new(text.into(), 1, b','), Vec::new());
        while reader.advance()?.is_some() {
            rows.push(
                reader
                    .cells
                    .iter()
                    .map(|cell| cell.of(&reader.text).into())
                    .collect(),
            );
        }
        Ok(rows)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn cutting_into_blocks_changes_no_row(
            text in r#"(a|,|\n|\r| |a"|,"a,\r\n""",){0,40}"#,
            read in 0..100usize,
        ) {
            let text = text.as_bytes();
            if let Some(end) = last_row_end(&text[..read.min(text.len())], b',') {
                let parts = [&text[..end], &text[end..]].map(rows).into_iter();
                let joined = parts.collect::<Result<Vec<_>>>().map(|parts| parts.concat());
                prop_assert_eq!(joined, rows(text));
            }
        }
    }
}
