//! A text source, unpacked, decoded and cut into blocks of whole rows.

use std::io::{self, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use pulse_diagnostics::{Diagnostic, Result, codes};

use super::damaged;
use super::positioned::Positioned;
use crate::import::import_limits::{
    MAX_ROW_BYTES, MAX_UNPACKED_BYTES, MAX_UNPACKED_RATIO, check_unpacked, exceeded,
};
use crate::import::options::{invalid_option, option};
use crate::import::table::Unit;
use crate::import::{ImportOptions, Source};

/// A block and its cells fit in a core's cache.
pub const BLOCK_BYTES: usize = 512 << 10;

pub struct TextReader<'a> {
    source: &'a Source,
    reader: Box<dyn Read + Send>,
    encoding: Option<&'static Encoding>,
    file_size: u64,
    share_read: Box<dyn Fn() -> f64 + Send>,
    unpacked: u64,
    is_probed: bool,
    /// Read, and not yet in a block.
    pending: Vec<u8>,
    is_exhausted: bool,
    is_finished: bool,
    line: u64,
}

pub struct TextBlock {
    pub bytes: Vec<u8>,
    pub first_line: u64,
    pub line_count: usize,
    pub is_last: bool,
    pub share: f64,
    encoding: Option<&'static Encoding>,
}

impl<'a> TextReader<'a> {
    pub fn new(source: &'a Source, options: &ImportOptions) -> Result<Self> {
        let encoding = options.charset.as_ref().map(|name| {
            Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
                let fault = format!(
                    "{name:?} is unknown; use a name such as windows-1252, shift_jis or utf-16le"
                );
                invalid_option("charset", fault)
            })
        });
        let encoding = encoding.transpose()?.filter(|&encoding| encoding != UTF_8);
        let file = Positioned::new(source)?;
        let (file_size, share_read) = (file.size, Box::new(file.share_read()));
        let unpacked = unpack(source, file)?;
        // UTF-8 passes through unchecked here, so that a bad byte is refused and not replaced.
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(true)
            .bom_override(true)
            .strip_bom(true)
            .build(unpacked);
        Ok(Self {
            source,
            reader: Box::new(reader),
            encoding,
            file_size,
            share_read,
            unpacked: 0,
            is_probed: false,
            pending: Vec::new(),
            is_exhausted: false,
            is_finished: false,
            line: 1,
        })
    }

    /// The next block, of about `size` bytes. `last_row_end` finds where whole rows end in text
    /// that starts with a row. There is always a last block, though it may be empty.
    pub fn next_block(
        &mut self,
        mut size: usize,
        last_row_end: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<TextBlock>> {
        if self.is_finished {
            return Ok(None);
        }
        let end = loop {
            self.fill(size)?;
            if self.is_exhausted {
                self.is_finished = true;
                break self.pending.len();
            }
            if let Some(end) = last_row_end(&self.pending) {
                break end;
            }
            if self.pending.len() >= MAX_ROW_BYTES {
                let message = format!(
                    "line {}: the row is over {} MiB; check for a quote or bracket that is never closed",
                    self.line,
                    MAX_ROW_BYTES >> 20
                );
                return Err(exceeded("row_bytes", MAX_ROW_BYTES, message).with("line", self.line));
            }
            size = MAX_ROW_BYTES.min(self.pending.len() * 2);
        };
        let rest = self.pending.split_off(end);
        let line_ends = count_lines(&self.pending);
        let block = TextBlock {
            line_count: line_ends as usize + 1,
            bytes: std::mem::replace(&mut self.pending, rest),
            first_line: self.line,
            is_last: self.is_finished,
            share: (self.share_read)(),
            encoding: self.encoding,
        };
        self.line += line_ends;
        Ok(Some(block))
    }

    fn fill(&mut self, size: usize) -> Result<()> {
        let mut filled = self.pending.len();
        self.pending.resize(size.max(filled), 0);
        while filled < size && !self.is_exhausted {
            let length =
                self.reader
                    .read(&mut self.pending[filled..])
                    .map_err(|error| match error.raw_os_error() {
                        Some(_) => self.source.unreadable(error),
                        None => damaged(self.source, error),
                    })?;
            self.is_exhausted = length == 0;
            self.unpacked += length as u64;
            filled += length;
        }
        self.pending.truncate(filled);
        let packed = self.packed((self.share_read)());
        if !self.is_probed && self.unpacked > packed.saturating_mul(MAX_UNPACKED_RATIO) {
            self.is_probed = true;
            self.probe()?;
        }
        check_unpacked(self.unpacked, packed)
    }

    fn packed(&self, share: f64) -> u64 {
        (share * self.file_size as f64).round() as u64
    }

    /// Unpacks as much as any source may, and applies the limit there. That is far quicker than
    /// parsing, so a source that is heading for the limit is refused without that work.
    fn probe(&self) -> Result<()> {
        let file = Positioned::new(self.source)?;
        let share_read = file.share_read();
        let start = unpack(self.source, file)?.take(MAX_UNPACKED_BYTES + 1);
        let unpacked = io::copy(
            &mut BufReader::with_capacity(BLOCK_BYTES, start),
            &mut io::sink(),
        );
        // Damage is reported when the reading proper comes to it.
        check_unpacked(unpacked.unwrap_or(0), self.packed(share_read()))
    }
}

fn unpack(source: &Source, file: Positioned) -> Result<Box<dyn Read + Send>> {
    const BINARY: [&[u8]; 5] = [
        b"PK\x03\x04",
        b"\xd0\xcf\x11\xe0",
        b"PULSE\0",
        b"PAR1\x15",
        b"ARROW1\0",
    ];
    if file.starts_with(b"\x1f\x8b") {
        Ok(Box::new(MultiGzDecoder::new(file)))
    } else if file.starts_with(b"\x28\xb5\x2f\xfd") {
        let decoder = zstd::Decoder::with_buffer(BufReader::with_capacity(1 << 17, file));
        Ok(Box::new(decoder.map_err(|error| source.unreadable(error))?))
    } else if BINARY.iter().any(|magic| file.starts_with(magic)) {
        Err(damaged(
            source,
            "it is a workbook, an archive or another binary file",
        ))
    } else {
        Ok(Box::new(file))
    }
}

impl TextBlock {
    pub fn check_encoding(&self) -> Result<()> {
        let fault = match (simdutf8::compat::from_utf8(&self.bytes), self.encoding) {
            (Err(error), _) => Some(error.valid_up_to()),
            // The decoder puts this character in place of bytes that it cannot read.
            (Ok(text), Some(_)) => text.find(char::REPLACEMENT_CHARACTER),
            (Ok(_), None) => None,
        };
        fault.map_or(Ok(()), |position| Err(self.not_text(position)))
    }

    pub fn line_at(&self, position: usize) -> u64 {
        self.first_line + count_lines(&self.bytes[..position])
    }

    pub fn not_text(&self, position: usize) -> Diagnostic {
        let fault = format!(
            "the bytes are not {} text; name the file's encoding with {}, such as windows-1252 or utf-16le",
            self.encoding.unwrap_or(UTF_8).name(),
            option("charset")
        );
        Unit::Line.fault(
            codes::PULSE_IMPORT_CHARSET_INVALID,
            self.line_at(position),
            fault,
        )
    }
}

/// A line ends with LF, CR LF or CR.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', text).filter(|&position| text.get(position + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}
