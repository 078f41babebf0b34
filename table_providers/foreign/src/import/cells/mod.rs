//! What the text of one cell means.

pub mod moment;
pub mod number;

use super::options::{DateOrder, DecimalMark};

/// Spellings of a missing value, in any case, and the errors that spreadsheets show.
const MARKERS: [&str; 14] = [
    "NA",
    "N/A",
    "null",
    "NaN",
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#CALC!",
    "#GETTING_DATA",
];

pub fn is_marker(text: &[u8]) -> bool {
    (MARKERS.iter()).any(|marker| text.eq_ignore_ascii_case(marker.as_bytes()))
}

/// Single letters count only in a column declared boolean: `F` and `T` are often labels.
pub fn boolean(text: &[u8], is_declared: bool) -> Option<bool> {
    let text = text.trim_ascii();
    let is_any = |words: [&[u8]; 5]| {
        let words = &words[..if is_declared { 5 } else { 3 }];
        words.iter().any(|word| text.eq_ignore_ascii_case(word))
    };
    if is_any([b"true", b"yes", b"1", b"t", b"y"]) {
        return Some(true);
    }
    is_any([b"false", b"no", b"0", b"f", b"n"]).then_some(false)
}

pub fn is_number(text: &[u8]) -> bool {
    [DecimalMark::Point, DecimalMark::Comma]
        .into_iter()
        .any(|mark| number::Numbers::new(mark, false).float(text).is_some())
}

pub fn is_moment(text: &[u8], short_years: bool) -> bool {
    [DateOrder::DayFirst, DateOrder::MonthFirst]
        .into_iter()
        .any(|order| moment::parse(text, order, short_years).is_some())
}
