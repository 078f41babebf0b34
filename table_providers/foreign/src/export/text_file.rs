//! What the text formats share: rows are spelled and compressed in parallel, a piece at a time,
//! and the pieces are written in order.

use std::fs::File;
use std::io::{self, Write};
use std::mem::take;

use arrow::array::RecordBatch;
use flate2::write::GzEncoder;
use pulse_diagnostics::{Diagnostic, Result};
use rayon::prelude::*;

use super::{Losses, Sink, unwritable};

/// Cells in a piece, which comes to about a megabyte.
const PIECE_CELLS: usize = 1 << 17;

pub(super) trait Rows: Send + Sync {
    fn opening(&self) -> Vec<u8>;

    /// `is_first` tells that no row comes before this batch.
    fn spell(
        &self,
        batch: &RecordBatch,
        is_first: bool,
        out: &mut Vec<u8>,
        losses: &mut Losses,
    ) -> Result<()>;

    fn closing(&self) -> &'static [u8] {
        b""
    }
}

/// Both gzip and zstd define a run of compressed pieces to be one stream.
#[derive(Clone, Copy)]
enum Packing {
    None,
    Gzip,
    Zstd,
}

pub(super) struct TextFile<Spelling> {
    rows: Spelling,
    packing: Packing,
    out: File,
    /// Pieces still to be spelled. The last has `last_cells` cells so far.
    waiting: Vec<Vec<RecordBatch>>,
    last_cells: usize,
    /// Pieces to be written while the next are spelled.
    spelled: Vec<Vec<u8>>,
    has_rows: bool,
}

impl Packing {
    fn pack(self, text: Vec<u8>) -> Result<Vec<u8>> {
        let packed = || -> io::Result<Vec<u8>> {
            match self {
                Self::None => Ok(text),
                Self::Gzip => {
                    // Higher levels take several times as long to save a few per cent.
                    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(3));
                    encoder.write_all(&text)?;
                    encoder.finish()
                }
                Self::Zstd => {
                    let mut compressor = zstd::bulk::Compressor::new(0)?;
                    compressor.include_checksum(true)?;
                    compressor.compress(&text)
                }
            }
        };
        packed().map_err(Diagnostic::internal)
    }
}

impl<Spelling: Rows> TextFile<Spelling> {
    pub fn new(rows: Spelling, target: &str, out: File) -> Result<Self> {
        let packing = match target.to_ascii_lowercase().rsplit_once('.') {
            Some((_, "gz")) => Packing::Gzip,
            Some((_, "zst")) => Packing::Zstd,
            _ => Packing::None,
        };
        Ok(Self {
            spelled: vec![packing.pack(rows.opening())?],
            rows,
            packing,
            out,
            waiting: Vec::new(),
            last_cells: 0,
            has_rows: false,
        })
    }

    fn advance(&mut self, losses: &mut Losses) -> Result<()> {
        let (waiting, spelled) = (take(&mut self.waiting), take(&mut self.spelled));
        let capacity = spelled.first().map_or(0, |piece| piece.len() * 9 / 8);
        let spell = |(nth, batches): (usize, &Vec<RecordBatch>)| {
            let (mut text, mut losses) = (Vec::with_capacity(capacity), losses.fork());
            for (within, batch) in batches.iter().enumerate() {
                let is_first = !self.has_rows && nth + within == 0;
                self.rows.spell(batch, is_first, &mut text, &mut losses)?;
            }
            Ok((self.packing.pack(text)?, losses))
        };
        let (written, pieces) = rayon::join(
            || (spelled.iter()).try_for_each(|piece| (&self.out).write_all(piece)),
            || (waiting.par_iter().enumerate().map(spell)).collect::<Result<Vec<_>>>(),
        );
        written.map_err(unwritable)?;
        for (piece, found) in pieces? {
            self.spelled.push(piece);
            losses.merge(found);
            self.has_rows = true;
        }
        Ok(())
    }
}

impl<Spelling: Rows> Sink for TextFile<Spelling> {
    fn write(&mut self, batch: &RecordBatch, losses: &mut Losses) -> Result<()> {
        let columns = batch.columns().iter();
        let width: usize = columns
            .map(|column| match column.data_type() {
                arrow::datatypes::DataType::FixedSizeList(_, dim) => *dim as usize,
                _ => 1,
            })
            .sum();
        let mut start = 0;
        while start < batch.num_rows() {
            if self.waiting.is_empty() || self.last_cells >= PIECE_CELLS {
                if self.waiting.len() >= 4 * rayon::current_num_threads() {
                    self.advance(losses)?;
                }
                self.waiting.push(Vec::new());
                self.last_cells = 0;
            }
            let room = (PIECE_CELLS - self.last_cells).div_ceil(width);
            let rows = room.min(batch.num_rows() - start);
            let last = self.waiting.len() - 1;
            self.waiting[last].push(batch.slice(start, rows));
            self.last_cells += rows * width;
            start += rows;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, losses: &mut Losses) -> Result<Vec<Diagnostic>> {
        self.advance(losses)?;
        let closing = self.rows.closing();
        if !closing.is_empty() {
            self.spelled.push(self.packing.pack(closing.into())?);
        }
        self.advance(losses)?;
        Ok(Vec::new())
    }
}
