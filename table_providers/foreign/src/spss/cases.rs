//! The data of a file as blocks of whole, uncompressed cases.

use std::fs::File;
use std::hint::select_unpredictable;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take, Write};

use flate2::{Decompress, FlushDecompress, Status};
use pulse_diagnostics::{Diagnostic, Result, codes};

use super::input::{Input, damaged, unreadable};
use super::metadata::{ByteOrder, Compression, Source, Variable};
use super::records::Element;
use super::{ELEMENT, SEGMENT, bytecode, unpadded};

/// Large enough that a wide file has a few hundred cases in a block.
const BLOCK_BYTES: usize = 2 << 20;
const READ_BYTES: usize = 256 << 10;
/// Eight codes, and the eight elements that may follow them.
const LONGEST_RUN: usize = 9 * ELEMENT;

pub(super) struct Block {
    elements: Vec<Element>,
    /// Elements in a case.
    stride: usize,
    order: ByteOrder,
    system_missing: f64,
}

pub(super) struct Cases {
    data: Data,
    source: Source,
    /// What each code of compressed data stands for.
    meanings: Vec<Element>,
    /// Bytes read but not yet expanded, from `start` on.
    pending: Vec<u8>,
    start: usize,
    is_drained: bool,
    /// Elements expanded beyond the last block.
    surplus: Vec<Element>,
    pub count: u64,
    /// Whether a whole case follows the number that the header declares.
    pub has_undeclared: bool,
}

/// The bytes after the dictionary, inflated if they are a run of zlib streams.
struct Data {
    file: Take<BufReader<File>>,
    inflater: Option<Decompress>,
    /// What has been inflated, in a temporary file for as long as there is room for one.
    inflated: Option<File>,
}

impl Block {
    pub fn new(source: &Source) -> Self {
        Self {
            elements: Vec::new(),
            stride: source.element_count,
            order: source.byte_order,
            system_missing: source.sysmis.0,
        }
    }

    pub fn len(&self) -> usize {
        self.elements.len() / self.stride
    }

    /// A variable's values, with NaN for system-missing.
    pub fn numbers(&self, variable: &Variable) -> impl Iterator<Item = f64> {
        let (index, order, missing) = (variable.index - 1, self.order, self.system_missing);
        self.elements.chunks_exact(self.stride).map(move |case| {
            let number = order.number(case[index]);
            if number == missing { f64::NAN } else { number }
        })
    }

    /// Visits a variable's strings, without their padding.
    pub fn for_each_text(&self, variable: &Variable, mut visit: impl FnMut(&[u8])) {
        let width = variable.declared_width;
        let mut joined = Vec::new();
        for case in self.elements.chunks_exact(self.stride) {
            let bytes = case[variable.index - 1..].as_flattened();
            if width <= SEGMENT {
                visit(unpadded(&bytes[..width]));
                continue;
            }
            joined.clear();
            for segment in bytes.chunks(SEGMENT + 1).take(width.div_ceil(SEGMENT)) {
                joined.extend(&segment[..SEGMENT.min(width - joined.len())]);
            }
            visit(unpadded(&joined));
        }
    }
}

impl Cases {
    /// `start` is the first byte after the dictionary.
    pub fn new(mut file: File, start: u64, source: &Source) -> Result<Self> {
        let size = file.metadata().map_err(unreadable)?.len();
        file.seek(SeekFrom::Start(start)).map_err(unreadable)?;
        let mut input = Input {
            source: BufReader::with_capacity(READ_BYTES, file),
            remaining: size.saturating_sub(start),
            order: source.byte_order,
        };
        let is_zlib = source.compression == Compression::Zsav;
        if is_zlib {
            input.remaining = zlib_length(&mut input, start, size).ok_or_else(|| {
                let fault = "the compressed data is cut short, or its header is wrong";
                damaged(codes::PULSE_SPSS_ZSAV_INVALID, fault)
            })?;
        }
        let meaning = |code| match code {
            bytecode::BLANKS => [b' '; ELEMENT],
            bytecode::MISSING => source.byte_order.bytes(source.sysmis.0),
            _ => (source.byte_order).bytes(f64::from(code) - source.compression_bias.0),
        };
        Ok(Self {
            data: Data {
                file: input.source.take(input.remaining),
                inflater: is_zlib.then(|| Decompress::new(true)),
                inflated: is_zlib.then(|| tempfile::tempfile().ok()).flatten(),
            },
            source: source.clone(),
            meanings: (0..=u8::MAX).map(meaning).collect(),
            pending: Vec::new(),
            start: 0,
            is_drained: false,
            surplus: Vec::new(),
            count: 0,
            has_undeclared: false,
        })
    }

    /// The same cases from the first, without inflating them again if they were kept.
    pub fn restart(mut self, start: u64) -> Result<Self> {
        let Some(inflated) = self.data.inflated else {
            let mut cases = Self::new(
                self.data.file.into_inner().into_inner(),
                start,
                &self.source,
            )?;
            cases.data.inflated = None;
            return Ok(cases);
        };
        self.source.compression = Compression::Bytecode;
        Self::new(inflated, 0, &self.source)
    }

    /// Bytes of the file still to be read.
    pub fn unread(&self) -> u64 {
        self.data.file.limit()
    }

    /// Fills `block` with the next cases, or with none at the end.
    pub fn read(&mut self, block: &mut Block) -> Result<()> {
        let stride = block.stride;
        let wanted = (BLOCK_BYTES / ELEMENT / stride).clamp(1, 1 << 16) * stride;
        let elements = &mut block.elements;
        elements.clear();
        elements.append(&mut self.surplus);
        while elements.len() < wanted && self.refill()? {
            match self.source.compression {
                Compression::None => self.copy(elements, wanted),
                _ => self.expand(elements, wanted)?,
            }
        }
        self.surplus
            .extend(elements.drain(wanted.min(elements.len())..));

        let found = self.count + (elements.len() / stride) as u64;
        let declared = u64::try_from(self.source.declared_case_count).unwrap_or(0);
        if declared > 0 && found >= declared {
            self.has_undeclared |= found > declared;
            elements.truncate((declared - self.count) as usize * stride);
        } else if elements.len() < wanted {
            let has_part =
                !elements.len().is_multiple_of(stride) || self.start < self.pending.len();
            if declared > 0 || has_part {
                return Err(cut_short(found));
            }
        }
        self.count += block.len() as u64;
        Ok(())
    }

    /// Whether another element's worth of bytes is there.
    fn refill(&mut self) -> Result<bool> {
        if self.pending.len() - self.start < LONGEST_RUN && !self.is_drained {
            self.pending.drain(..self.start);
            self.start = 0;
            let mut more = self.data.by_ref().take(READ_BYTES as u64);
            let length = more.read_to_end(&mut self.pending).map_err(unreadable)?;
            self.is_drained = length < READ_BYTES;
        }
        Ok(self.pending.len() - self.start >= ELEMENT)
    }

    fn copy(&mut self, elements: &mut Vec<Element>, wanted: usize) {
        let (available, _) = self.pending[self.start..].as_chunks();
        let count = available.len().min(wanted - elements.len());
        elements.extend_from_slice(&available[..count]);
        self.start += count * ELEMENT;
    }

    fn expand(&mut self, elements: &mut Vec<Element>, wanted: usize) -> Result<()> {
        let (available, _) = self.pending[self.start..].as_chunks::<ELEMENT>();
        let meanings = &self.meanings[..256];
        let mut next = 0;
        // Whole runs, with no branch on a code: whether a value is literal cannot be predicted.
        while let Some(run) = available[next..].first_chunk::<9>()
            && elements.len() < wanted
            && !(run[0].iter()).any(|&code| matches!(code, bytecode::PADDING | bytecode::END))
        {
            let (mut expanded, mut used) = ([[0; ELEMENT]; 8], 1);
            for (element, code) in expanded.iter_mut().zip(run[0]) {
                let is_literal = code == bytecode::LITERAL;
                *element = *select_unpredictable(
                    is_literal,
                    &run[used.min(8)],
                    &meanings[usize::from(code)],
                );
                used += usize::from(is_literal);
            }
            elements.extend_from_slice(&expanded);
            next += used;
        }
        if next == 0 {
            next = 1;
            for code in available[0] {
                match code {
                    bytecode::PADDING => {}
                    bytecode::END => {
                        (self.start, self.is_drained) = (self.pending.len(), true);
                        return Ok(());
                    }
                    bytecode::LITERAL => {
                        let cases = (elements.len() / self.source.element_count) as u64;
                        let literal = available.get(next);
                        elements.push(*literal.ok_or_else(|| cut_short(self.count + cases))?);
                        next += 1;
                    }
                    _ => elements.push(meanings[usize::from(code)]),
                }
            }
        }
        self.start += next * ELEMENT;
        Ok(())
    }
}

fn cut_short(cases: u64) -> Diagnostic {
    let fault = format!("the data is cut short after {cases} cases");
    damaged(codes::PULSE_SPSS_DATA_TRUNCATED, fault).with("cases_read", cases)
}

/// Reads the header of zlib data, which says where the streams end and their index starts.
fn zlib_length(input: &mut Input<impl Read>, start: u64, size: u64) -> Option<u64> {
    let (own, index, index_length) = (input.u64().ok()?, input.u64().ok()?, input.u64().ok()?);
    let is_sound = own == start && index.checked_add(index_length)? <= size;
    index.checked_sub(start + 24).filter(|_| is_sound)
}

impl Read for Data {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Some(inflater) = &mut self.inflater else {
            return self.file.read(out);
        };
        let corrupt = || {
            let fault = "a block of compressed data is damaged";
            io::Error::other(damaged(codes::PULSE_SPSS_ZSAV_BLOCK_CORRUPT, fault))
        };
        loop {
            let input = self.file.fill_buf()?;
            let (read, written) = (inflater.total_in(), inflater.total_out());
            if out.is_empty() || (input.is_empty() && read == 0) {
                return Ok(0);
            }
            let status = inflater.decompress(input, out, FlushDecompress::None);
            let (read, written) = (inflater.total_in() - read, inflater.total_out() - written);
            self.file.consume(read as usize);
            match status.map_err(|_| corrupt())? {
                Status::StreamEnd => inflater.reset(true),
                _ if read == 0 && written == 0 => return Err(corrupt()),
                _ => {}
            }
            if written > 0 {
                self.inflated
                    .take_if(|kept| kept.write_all(&out[..written as usize]).is_err());
                return Ok(written as usize);
            }
        }
    }
}
