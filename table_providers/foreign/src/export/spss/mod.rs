//! An SPSS system file: little-endian, with or without bytecode.
//!
//! The widths of strings and the members of sets come before the data and are known only after
//! it, so the values wait in an anonymous temporary file.

mod cases;
mod names;
mod plan;
mod records;
mod spool;

use std::fs::File;
use std::io::{BufWriter, Write};

use arrow::array::RecordBatch;
use pulse_diagnostics::{Diagnostic, Result};

use super::{Losses, Sink, unwritable};
pub(super) use plan::SpssPlan;
use spool::Spool;

pub(super) struct SpssFile {
    plan: SpssPlan,
    spool: Spool,
    out: File,
}

impl SpssFile {
    pub fn new(plan: SpssPlan, out: File) -> Result<Self> {
        let spool = Spool::new()?;
        Ok(Self { plan, spool, out })
    }
}

impl Sink for SpssFile {
    fn write(&mut self, batch: &RecordBatch, losses: &mut Losses) -> Result<()> {
        self.spool.add(&mut self.plan, batch, losses)
    }

    fn finish(mut self: Box<Self>, losses: &mut Losses) -> Result<Vec<Diagnostic>> {
        let slots = self.plan.complete(self.spool.records, losses)?;
        let SpssPlan {
            metadata,
            charset,
            notes,
            ..
        } = &mut self.plan;
        let mut out = BufWriter::new(self.out);
        let dictionary = records::encode(metadata, charset, notes)?;
        out.write_all(&dictionary).map_err(unwritable)?;
        cases::write(self.spool, &slots, metadata.source.compression, &mut out)
            .and_then(|()| out.flush())
            .map_err(unwritable)?;
        Ok(self.plan.notes)
    }
}
