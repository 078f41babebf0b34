//! The integers, floats and byte strings that a file's dictionary is made of.

use std::fmt::Display;
use std::io::{self, Read};

use pulse_diagnostics::{Code, Diagnostic, Result, codes};

use super::metadata::ByteOrder;

/// Checks each length against the bytes that exist before trusting it.
pub(super) struct Input<Source> {
    pub source: Source,
    pub remaining: u64,
    pub order: ByteOrder,
}

pub(super) fn damaged(code: Code, fault: impl Display) -> Diagnostic {
    let fix = "copy the file again, or save it again from SPSS";
    Diagnostic::new(code, format!("{fault}; {fix}"))
}

pub(super) fn invalid(fault: impl Display) -> Diagnostic {
    damaged(codes::PULSE_SPSS_DICT_INVALID, fault)
}

pub(super) fn unreadable(error: io::Error) -> Diagnostic {
    Diagnostic::io("read", "the SPSS file", error)
}

impl<'a> Input<&'a [u8]> {
    pub fn over(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self {
            source: bytes,
            remaining: bytes.len() as u64,
            order,
        }
    }
}

impl<Source: Read> Input<Source> {
    fn claim(&mut self, length: usize) -> Result<()> {
        self.remaining = self.remaining.checked_sub(length as u64).ok_or_else(|| {
            damaged(
                codes::PULSE_SPSS_DICT_TRUNCATED,
                "the list of variables is cut short",
            )
        })?;
        Ok(())
    }

    pub fn bytes(&mut self, length: usize) -> Result<Vec<u8>> {
        self.claim(length)?;
        let mut bytes = vec![0; length];
        self.source.read_exact(&mut bytes).map_err(unreadable)?;
        Ok(bytes)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.claim(N)?;
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes).map_err(unreadable)?;
        Ok(bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        Ok(match self.order {
            ByteOrder::Little => i32::from_le_bytes(self.array()?),
            ByteOrder::Big => i32::from_be_bytes(self.array()?),
        })
    }

    pub fn f64(&mut self) -> Result<f64> {
        let bytes = self.array()?;
        Ok(self.order.number(bytes))
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.f64().map(f64::to_bits)
    }

    pub fn count(&mut self) -> Result<usize> {
        usize::try_from(self.i32()?).map_err(|_| invalid("a count in the dictionary is negative"))
    }

    /// Bytes that follow their own length.
    pub fn counted(&mut self) -> Result<Vec<u8>> {
        let length = self.count()?;
        self.bytes(length)
    }
}
