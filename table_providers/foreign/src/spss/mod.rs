//! SPSS system files (`.sav`, `.zsav`), and the sidecar that keeps what a cohort cannot.
//!
//! The `ambers` crate reads these files too, but it is tied to an older Arrow, which would
//! have to be built beside ours and its arrays converted. It also could not share its picture
//! of the file with our writer, as [`metadata`] does.

mod cases;
pub(crate) mod charset;
mod columns;
mod dictionary;
mod entries;
pub(crate) mod extensions;
mod fields;
mod input;
pub(crate) mod metadata;
mod number_type;
mod reader;
mod records;
mod sidecar;
mod survey;

pub(crate) use reader::SpssReader;
pub use sidecar::{SpssSidecar, ValueLabel};

/// Bytes of one element. A number takes one, and a string as many as it needs.
pub(crate) const ELEMENT: usize = 8;
/// The system-missing value, unless a file names another.
pub(crate) const SYSTEM_MISSING: f64 = f64::MIN;
/// Seconds from 1582-10-14, where SPSS counts from, to 1970-01-01.
pub(crate) const UNIX_EPOCH: i64 = 12_219_379_200;
/// The widest string that one variable record describes; a wider one is cut into segments.
pub(crate) const SEGMENT: usize = 255;
/// The variable attribute that names the type a field had before it was exported.
pub(crate) const TYPE_ATTRIBUTE: &str = "@PulseType";

/// The bytes of compressed data that are not a small number.
pub(crate) mod bytecode {
    pub const PADDING: u8 = 0;
    pub const END: u8 = 252;
    pub const LITERAL: u8 = 253;
    pub const BLANKS: u8 = 254;
    pub const MISSING: u8 = 255;
}

/// The declared width of each segment of a string. A segment holds 255 bytes, but SPSS
/// counts them as if it held 252.
pub(crate) fn segment_widths(width: usize) -> Vec<usize> {
    let full = if width > SEGMENT {
        width.div_ceil(252) - 1
    } else {
        0
    };
    let mut widths = vec![SEGMENT; full];
    widths.push(width - full * 252);
    widths
}

/// Text is padded with spaces, and by some programs with zero bytes.
pub(crate) fn unpadded(text: &[u8]) -> &[u8] {
    let mut end = text.len();
    while end >= ELEMENT && text[end - ELEMENT..end] == [b' '; ELEMENT] {
        end -= ELEMENT;
    }
    while end > 0 && matches!(text[end - 1], b' ' | 0) {
        end -= 1;
    }
    &text[..end]
}
