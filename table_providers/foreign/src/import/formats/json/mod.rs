//! JSON Lines, and one JSON array of objects. Either is accepted under either name.

mod objects;

use memchr::{memchr2, memrchr_iter};
use pulse_diagnostics::Result;

use super::text::{BLOCK_BYTES, TextReader};
use crate::Format;
use crate::import::table::{Block, Table, Unit};
use crate::import::{ImportOptions, Source};
use objects::{Framing, read_objects};

pub fn open<'a>(source: &'a Source, options: &'a ImportOptions) -> Result<Table<'a>> {
    let is_begun = |text: &[u8]| (!text.trim_ascii().is_empty()).then_some(text.len());
    let head = TextReader::new(source, options)?.next_block(64, is_begun)?;
    let is_array = head.is_some_and(|head| head.bytes.trim_ascii().starts_with(b"["));
    let framing = match (is_array, source.format) {
        (true, _) => Framing::Array,
        (false, Format::JsonArray) => Framing::LinesForArray,
        (false, _) => Framing::Lines,
    };
    Ok(Table {
        names: [].into(),
        unnamed: Default::default(),
        unit: Unit::Line,
        is_typed: true,
        has_semicolons: false,
        columns: Default::default(),
        notes: Vec::new(),
        blocks: Box::new(move || {
            let (mut reader, mut is_next_first) = (TextReader::new(source, options)?, true);
            Ok(Box::new(std::iter::from_fn(move || {
                let is_first = std::mem::take(&mut is_next_first);
                let block = reader.next_block(BLOCK_BYTES, |text| match is_array {
                    true => last_object_end(text),
                    false => last_line_between_objects(text).or_else(|| last_object_end(text)),
                });
                Some(block.transpose()?.map(|block| Block {
                    share: block.share,
                    split: Box::new(move || read_objects(block, framing, is_first)),
                }))
            })))
        }),
    })
}

/// A line end is never inside a string, and only rows follow one another without a comma.
fn last_line_between_objects(text: &[u8]) -> Option<usize> {
    let is_between = |&end: &usize| {
        text.get(end + 1) == Some(&b'{') && text[..end].trim_ascii_end().ends_with(b"}")
    };
    memrchr_iter(b'\n', text)
        .find(is_between)
        .map(|end| end + 1)
}

/// Just past the last brace that closes a row.
fn last_object_end(text: &[u8]) -> Option<usize> {
    // Without an escape, a brace is in a string exactly if an odd number of quotes precede it.
    let (mut depth, mut last, mut from, mut in_string) = (0usize, None, 0, false);
    for position in memchr::memchr3_iter(b'{', b'}', b'\\', text) {
        if position < from {
            continue;
        }
        let quotes = text[from..position]
            .iter()
            .fold(0, |odd, &byte| odd ^ u8::from(byte == b'"'));
        in_string ^= quotes == 1;
        from = position + 1;
        match text[position] {
            b'\\' => from += 1,
            _ if in_string => {}
            b'{' => depth += 1,
            _ => {
                depth = depth.saturating_sub(1);
                if depth == 0 {
                    last = Some(from);
                }
            }
        }
    }
    last
}

/// The closing quote of the string whose text starts at `from`, and whether it has escapes.
#[inline]
fn string_end(text: &[u8], mut from: usize) -> Option<(usize, bool)> {
    let mut has_escapes = false;
    loop {
        let rest = text.get(from..)?;
        let near = rest
            .iter()
            .take(16)
            .position(|&byte| byte == b'"' || byte == b'\\');
        from += near.or_else(|| memchr2(b'"', b'\\', rest))?;
        if text[from] == b'"' {
            return Some((from, has_escapes));
        }
        (from, has_escapes) = (from + 2, true);
    }
}
