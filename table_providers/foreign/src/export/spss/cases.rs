//! Turns the spooled columns into cases.

use std::io::{self, Write};

use super::spool::{MASK_BYTES, Spool};
use crate::spss::metadata::Compression;
use crate::spss::{ELEMENT, SEGMENT, SYSTEM_MISSING, bytecode, segment_widths};

/// A code from 1 to 251 stands for itself less this.
pub(super) const BIAS: f64 = 100.0;
const BLANKS: [u8; ELEMENT] = [b' '; ELEMENT];

/// What a spooled column becomes in a case.
pub(super) enum Slot {
    Number,
    /// A string of this width.
    Text(usize),
    /// This many indicators.
    Set(usize),
}

/// Compressed data is runs of eight codes, each followed by the elements that have no code.
struct Elements {
    bytes: Vec<u8>,
    is_compressed: bool,
    /// Where the codes of the last run start, and how many of them are used.
    run: usize,
    used: usize,
}

pub(super) fn write(
    spool: Spool,
    slots: &[Slot],
    compression: Compression,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut elements = Elements {
        bytes: Vec::new(),
        is_compressed: compression != Compression::None,
        run: 0,
        used: ELEMENT,
    };
    let segments = slots.iter().map(|slot| match slot {
        Slot::Text(width) => segment_widths(*width),
        _ => Vec::new(),
    });
    let segments: Vec<Vec<usize>> = segments.collect();
    spool.replay(slots.len(), |rows, columns| {
        let mut columns: Vec<&[u8]> = columns.iter().map(Vec::as_slice).collect();
        for _ in 0..rows {
            for ((slot, widths), rest) in slots.iter().zip(&segments).zip(&mut columns) {
                let cut_short = io::ErrorKind::UnexpectedEof;
                elements.add(slot, widths, rest).ok_or(cut_short)?;
            }
            if elements.bytes.len() >= 1 << 18 {
                elements.drain(out)?;
            }
        }
        Ok(())
    })?;
    out.write_all(&elements.bytes)
}

fn chunk<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

impl Elements {
    /// Moves one value from the start of `rest`.
    #[inline]
    fn add(&mut self, slot: &Slot, widths: &[usize], rest: &mut &[u8]) -> Option<()> {
        match slot {
            Slot::Number => self.number(f64::from_le_bytes(chunk(rest)?)),
            Slot::Text(_) => {
                let length = u16::from_le_bytes(chunk(rest)?);
                let mut parts = rest.split_off(..length.into())?.chunks(SEGMENT);
                for width in widths {
                    self.text(parts.next().unwrap_or_default(), *width);
                }
            }
            Slot::Set(members) => {
                let ([is_null], mask) = (chunk(rest)?, chunk::<MASK_BYTES>(rest)?);
                for id in 0..*members {
                    let bit = (mask[id / 8] >> (id % 8)) & 1;
                    self.number(if is_null == 1 {
                        SYSTEM_MISSING
                    } else {
                        bit.into()
                    });
                }
            }
        }
        Some(())
    }

    #[inline]
    fn number(&mut self, number: f64) {
        let code = (number + BIAS) as u8;
        let is_small = (f64::from(code) - BIAS).to_bits() == number.to_bits();
        let code = match code {
            1..bytecode::END if is_small => code,
            _ if number == SYSTEM_MISSING => bytecode::MISSING,
            _ => bytecode::LITERAL,
        };
        self.push(code, number.to_le_bytes());
    }

    fn text(&mut self, text: &[u8], width: usize) {
        let mut parts = text.chunks(ELEMENT);
        for _ in 0..width.div_ceil(ELEMENT) {
            let (mut element, part) = (BLANKS, parts.next().unwrap_or_default());
            element[..part.len()].copy_from_slice(part);
            let is_blank = element == BLANKS;
            self.push(
                if is_blank {
                    bytecode::BLANKS
                } else {
                    bytecode::LITERAL
                },
                element,
            );
        }
    }

    #[inline]
    fn push(&mut self, code: u8, element: [u8; ELEMENT]) {
        if self.is_compressed {
            if self.used == ELEMENT {
                (self.run, self.used) = (self.bytes.len(), 0);
                self.bytes.extend([bytecode::PADDING; ELEMENT]);
            }
            self.bytes[self.run + self.used] = code;
            self.used += 1;
        }
        if !self.is_compressed || code == bytecode::LITERAL {
            self.bytes.extend(element);
        }
    }

    /// Writes all but the last run, which may still take codes.
    fn drain(&mut self, out: &mut impl Write) -> io::Result<()> {
        let end = if self.is_compressed {
            self.run
        } else {
            self.bytes.len()
        };
        out.write_all(&self.bytes[..end])?;
        self.bytes.drain(..end);
        self.run = 0;
        Ok(())
    }
}
