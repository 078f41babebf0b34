//! Splits JSON objects into columns of cells.
//!
//! The objects are walked here, and `serde_json` is left the escapes and arrays: it would refuse
//! the `NaN` and `Infinity` that Python writes, and cells need only point at their text.

use indexmap::IndexMap;
use pulse_diagnostics::{Diagnostic, Result, codes};
use serde::de::IgnoredAny;

use super::string_end;
use crate::import::formats::text::{TextBlock, count_lines};
use crate::import::import_limits::{MAX_JSON_DEPTH, check_columns, exceeded};
use crate::import::table::{Cell, Cells, Chunk, Kind, Lines, Oddities, Unit, Values};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Lines,
    /// Lines where an array was expected. A lone object is then no table.
    LinesForArray,
    Array,
}

struct Walker<'a> {
    block: &'a TextBlock,
    text: &'a [u8],
    position: usize,
    /// Strings with their escapes undone, which will follow the block's own text.
    unescaped: Vec<u8>,
    /// The keys of the objects that are open, as `outer.inner`.
    path: Vec<u8>,
    columns: IndexMap<Vec<u8>, Vec<Cell>, foldhash::fast::RandomState>,
    /// Keys mostly come in the same order in every row.
    expected: usize,
    lines: Vec<u64>,
}

pub fn read_objects(block: TextBlock, framing: Framing, is_first: bool) -> Result<Chunk> {
    block.check_encoding()?;
    let mut walker = Walker {
        block: &block,
        text: &block.bytes,
        position: 0,
        unescaped: Vec::new(),
        path: Vec::new(),
        columns: IndexMap::default(),
        expected: 0,
        lines: Vec::new(),
    };
    walker.rows(framing, is_first)?;
    let Walker {
        unescaped,
        columns,
        lines,
        ..
    } = walker;
    let mut text = block.bytes;
    text.extend(unescaped);
    let text = arrow::buffer::Buffer::from(text);
    let names = columns
        .keys()
        .map(|name| String::from_utf8_lossy(name).into())
        .collect();
    let columns = columns.into_values().map(|mut cells| {
        cells.resize(lines.len(), Cell::default());
        Values::Cells(Cells {
            text: text.clone(),
            cells,
        })
    });
    Ok(Chunk {
        names,
        columns: columns.collect(),
        lines: Lines::Listed(lines),
        oddities: Oddities::default(),
    })
}

impl Walker<'_> {
    fn rows(&mut self, framing: Framing, is_first: bool) -> Result<()> {
        let mut is_open = framing == Framing::Array;
        if is_open && is_first {
            self.expect(b'[', "`[`")?;
        }
        let (mut line, mut counted) = (self.block.first_line, 0);
        while let Some(byte) = self.peek() {
            match byte {
                b',' => self.position += 1,
                b']' if is_open => (is_open, self.position) = (false, self.position + 1),
                b'{' if is_open || framing != Framing::Array => {
                    line += match self.block.line_count {
                        1 => 0,
                        _ => count_lines(&self.text[counted..self.position]),
                    };
                    (counted, self.expected) = (self.position, 0);
                    self.lines.push(line);
                    self.object(1)?;
                }
                _ => return Err(self.unexpected("an object, one for each row")),
            }
        }
        if framing == Framing::Array && is_open == self.block.is_last {
            return Err(self.unexpected("one array, closed by `]` at the end of the file"));
        }
        if framing == Framing::LinesForArray
            && is_first
            && self.block.is_last
            && self.lines.len() == 1
        {
            return Err(self.fault(
                "the file holds one object; save it as an array of objects, one for each row",
            ));
        }
        Ok(())
    }

    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.position)?;
            if !byte.is_ascii_whitespace() {
                return Some(byte);
            }
            self.position += 1;
        }
    }

    #[inline]
    fn expect(&mut self, byte: u8, wanted: &str) -> Result<()> {
        if self.peek() != Some(byte) {
            return Err(self.unexpected(wanted));
        }
        self.position += 1;
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<()> {
        self.check_depth(depth)?;
        self.position += 1;
        let (text, prefix) = (self.text, self.path.len());
        while self.peek() != Some(b'}') {
            self.expect(b'"', "a key in double quotes")?;
            let (start, end, unescaped) = self.string()?;
            let key = unescaped
                .as_ref()
                .map_or(&text[start..end], String::as_bytes);
            self.expect(b':', "`:`")?;
            if self.peek() == Some(b'{') {
                self.path.extend(key.iter().chain(b"."));
                self.object(depth + 1)?;
                self.path.truncate(prefix);
            } else {
                let cell = self.value(depth)?;
                match prefix {
                    0 => self.put(key, cell)?,
                    _ => self.put(&[&self.path, key].concat(), cell)?,
                }
            }
            if self.peek() != Some(b'}') {
                self.expect(b',', "`,` or `}`")?;
            }
        }
        self.position += 1;
        Ok(())
    }

    /// After the opening quote: the string's bounds, and its text if it has escapes.
    #[inline]
    fn string(&mut self) -> Result<(usize, usize, Option<String>)> {
        let start = self.position;
        let (end, has_escapes) = string_end(self.text, start)
            .ok_or_else(|| self.fault("a string is never closed; check that the file is whole"))?;
        let unescaped = has_escapes.then(|| serde_json::from_slice(&self.text[start - 1..=end]));
        let unescaped = unescaped
            .transpose()
            .map_err(|_| self.unexpected("a string with valid escapes"))?;
        self.position = end + 1;
        Ok((start, end, unescaped))
    }

    /// `None` if the value is too long for a cell.
    #[inline]
    fn value(&mut self, depth: usize) -> Result<Option<Cell>> {
        let (start, rest) = (self.position, &self.text[self.position..]);
        let (length, kind) = match rest.first() {
            Some(b'"') => {
                self.position += 1;
                return Ok(match self.string()? {
                    (start, end, None) => Cell::new(start, end, Kind::String),
                    (.., Some(unescaped)) => {
                        let start = self.text.len() + self.unescaped.len();
                        self.unescaped.extend(unescaped.as_bytes());
                        Cell::new(start, start + unescaped.len(), Kind::String)
                    }
                });
            }
            Some(b'[') => (self.array_length(depth)?, Kind::List),
            _ => {
                let is_in_word = |byte: &&u8| !matches!(byte, b',' | b'}' | ..=b' ');
                let word = &rest[..rest.iter().take_while(is_in_word).count()];
                let kind = match word {
                    [b'-', digits @ ..] | digits if is_number(digits) => Kind::Number,
                    b"Infinity" | b"-Infinity" => Kind::Number,
                    b"true" | b"false" => Kind::Untyped,
                    b"null" | b"NaN" => {
                        self.position += word.len();
                        return Ok(Some(Cell::default()));
                    }
                    _ => return Err(self.unexpected("a value")),
                };
                (word.len(), kind)
            }
        };
        self.position += length;
        Ok(Cell::new(start, self.position, kind))
    }

    fn array_length(&self, depth: usize) -> Result<usize> {
        let rest = &self.text[self.position..];
        let (mut inner, mut length, mut has_words) = (0, 0, false);
        while inner > 0 || length == 0 {
            match rest.get(length) {
                Some(b'[' | b'{') => inner += 1,
                Some(b']' | b'}') => inner -= 1,
                Some(b'"') => {
                    length = string_end(rest, length + 1).map_or(rest.len(), |(end, _)| end)
                }
                Some(b'N' | b'I') => has_words = true,
                Some(_) => {}
                None => return Err(self.unexpected("an array that is closed")),
            }
            self.check_depth(depth + inner)?;
            length += 1;
        }
        if !has_words && serde_json::from_slice::<IgnoredAny>(&rest[..length]).is_err() {
            return Err(self.unexpected("a valid array"));
        }
        Ok(length)
    }

    #[inline]
    fn put(&mut self, name: &[u8], cell: Option<Cell>) -> Result<()> {
        let (row, shown) = (self.lines.len() - 1, || String::from_utf8_lossy(name));
        let cell = cell.ok_or_else(|| Unit::Line.long_cell(self.lines[row], shown()))?;
        if self
            .columns
            .get_index(self.expected)
            .is_none_or(|(expected, _)| expected != name)
        {
            self.expected = match self.columns.get_index_of(name) {
                Some(position) => position,
                None => self.columns.insert_full(name.into(), Vec::new()).0,
            };
            check_columns(self.columns.len())?;
        }
        let cells = &mut self.columns[self.expected];
        if cells.len() > row {
            return Err(self.fault(format!(
                "the key {:?} occurs twice in one row; remove one",
                shown()
            )));
        }
        if cells.len() < row {
            cells.resize(row, Cell::default());
        }
        cells.push(cell);
        self.expected += 1;
        Ok(())
    }

    #[inline]
    fn check_depth(&self, depth: usize) -> Result<()> {
        if depth <= MAX_JSON_DEPTH {
            return Ok(());
        }
        let line = self.block.line_at(self.position);
        let message =
            format!("line {line}: the JSON is nested over {MAX_JSON_DEPTH} deep; flatten it");
        Err(exceeded("json_depth", MAX_JSON_DEPTH, message).with("line", line))
    }

    #[cold]
    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let rest = &self.text[self.position..];
        if rest.first() == Some(&0) {
            return self.block.not_text(self.position);
        }
        let start = String::from_utf8_lossy(&rest[..rest.len().min(24)]);
        let found = start
            .lines()
            .next()
            .map_or("the end of the text".into(), |text| format!("{text:?}"));
        self.fault(format!(
            "the JSON has {found} where it needs {wanted}; correct or remove that"
        ))
    }

    #[cold]
    fn fault(&self, fault: impl std::fmt::Display) -> Diagnostic {
        Unit::Line.fault(
            codes::PULSE_IMPORT_ROW_ERROR,
            self.block.line_at(self.position),
            fault,
        )
    }
}

#[inline]
fn is_number(unsigned: &[u8]) -> bool {
    unsigned.first().is_some_and(u8::is_ascii_digit)
        && (unsigned.iter())
            .all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'))
}
