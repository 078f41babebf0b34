//! The integers and strings that a header is made of.

use std::io::{BufReader, Read};
use std::ops::Range;

use pulse_diagnostics::{Diagnostic, Result, codes};

use crate::read_at::Stream;
use crate::{ReadAt, damaged};

/// Reads a header, checking each length against the bytes that exist before trusting it.
pub(crate) struct Cursor<'a> {
    reader: BufReader<Stream<'a>>,
    unread: Range<u64>,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a dyn ReadAt, range: Range<u64>) -> Self {
        let stream = Stream {
            source,
            unread: range.clone(),
        };
        Self {
            reader: BufReader::with_capacity(source.read_size() / 16, stream),
            unread: range,
        }
    }

    pub fn unread(&self) -> Range<u64> {
        self.unread.clone()
    }

    pub fn append(&mut self, length: u64, out: &mut Vec<u8>) -> Result<()> {
        self.expect(length)?;
        let start = out.len();
        out.resize(start + length as usize, 0);
        self.fill(&mut out[start..])
    }

    pub fn expect(&self, length: u64) -> Result<()> {
        if length > self.unread.end - self.unread.start {
            return Err(damaged("the file ends inside its schema"));
        }
        Ok(())
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.expect(buffer.len() as u64)?;
        self.unread.start += buffer.len() as u64;
        self.reader
            .read_exact(buffer)
            .map_err(|error| Diagnostic::io("read", "the cohort", error))
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn text(&mut self) -> Result<String> {
        let mut bytes = Vec::new();
        let length = self.u16()?;
        self.append(length.into(), &mut bytes)?;
        String::from_utf8(bytes).map_err(|_| damaged("the schema holds text that is not UTF-8"))
    }
}

pub(crate) fn put_text(out: &mut Vec<u8>, text: &str) -> Result<()> {
    let length = u16::try_from(text.len()).map_err(|_| {
        let start: String = text.chars().take(30).collect();
        let message = format!(
            "the text starting {start:?} has {} bytes; shorten it to 65,535",
            text.len()
        );
        Diagnostic::new(codes::ENCODING_INVALID, message)
    })?;
    out.extend(length.to_le_bytes());
    out.extend(text.as_bytes());
    Ok(())
}
