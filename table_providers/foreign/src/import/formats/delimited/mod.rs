//! CSV and TSV.

mod rows;

use pulse_diagnostics::{Diagnostic, Result};

use super::grid::{Grid, Shape};
use super::header::{Header, SAMPLED_ROWS, SampleRow, find_header};
use super::text::{BLOCK_BYTES, TextBlock, TextReader, count_lines};
use crate::Format;
use crate::import::options::invalid_option;
use crate::import::table::{Block, Cell, Chunk, Table, Unit};
use crate::import::{ImportOptions, Source};
use rows::{Rows, last_row_end};

const DELIMITERS: [u8; 4] = *b",\t;|";
/// A block holds enough rows of a wide table to be worth the cost of each column.
const BLOCK_BYTES_PER_COLUMN: usize = 512;

pub fn open<'a>(source: &'a Source, options: &'a ImportOptions) -> Result<Table<'a>> {
    let head = read_head(source, options)?;
    let announced = match head.bytes[..] {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some(delimiter),
        _ => None,
    };
    let first_line = options
        .header_row
        .unwrap_or(0)
        .max(1 + u64::from(announced.is_some()));
    let delimiter = match options.delimiter.as_deref().map(str::as_bytes) {
        Some(b"tab" | b"\\t") => b'\t',
        Some(&[delimiter]) if !b"\"\r\n".contains(&delimiter) => delimiter,
        Some(_) => {
            return Err(invalid_option(
                "delimiter",
                "must be `tab` or one ASCII character, not a quote",
            ));
        }
        None => {
            announced.unwrap_or_else(|| find_delimiter(&head, first_line, source.format, options))
        }
    };
    let (sample, fault) = sample_rows(&head, first_line, delimiter);
    if sample.is_empty() {
        fault?;
    }
    let mut header = Header::new(&sample, options, Unit::Line, |position| position + 1)?;
    if announced.is_some() {
        header.line = header.line.max(1);
    }
    let shape = Shape::new(&header, options, Unit::Line);
    let block_bytes = BLOCK_BYTES.max(header.names.len() * BLOCK_BYTES_PER_COLUMN);
    Ok(Table {
        names: header.names,
        unnamed: header.unnamed,
        unit: Unit::Line,
        is_typed: false,
        has_semicolons: delimiter == b';',
        columns: Default::default(),
        notes: header.notes,
        blocks: Box::new(move || {
            let (mut reader, shape) = (TextReader::new(source, options)?, shape.clone());
            Ok(Box::new(std::iter::from_fn(move || {
                let block = reader.next_block(block_bytes, |text| last_row_end(text, delimiter));
                let shape = shape.clone();
                Some(block.transpose()?.map(|block| Block {
                    share: block.share,
                    split: Box::new(move || split(block, delimiter, shape)),
                }))
            })))
        }),
    })
}

/// The lines that hold the header, and some rows below it.
fn read_head(source: &Source, options: &ImportOptions) -> Result<TextBlock> {
    let wanted = options.header_row.unwrap_or(0).saturating_sub(1);
    let enough = |text: &[u8]| {
        memchr::memrchr2(b'\n', b'\r', text).filter(|&end| count_lines(&text[..end]) >= wanted)
    };
    let head = TextReader::new(source, options)?.next_block(BLOCK_BYTES, enough)?;
    let head = head.ok_or_else(|| Diagnostic::internal("a text has no block"))?;
    head.check_encoding()?;
    // UTF-16 without a byte-order mark can pass for UTF-8, but has a zero byte in its first line.
    let mut first_line = head
        .bytes
        .iter()
        .take_while(|&&byte| byte != b'\n' && byte != b'\r');
    match first_line.position(|&byte| byte == 0) {
        Some(position) => Err(head.not_text(position)),
        None => Ok(head),
    }
}

/// The rows from `first_line` up to any fault, and that fault.
fn sample_rows(head: &TextBlock, first_line: u64, delimiter: u8) -> (Vec<SampleRow>, Result<()>) {
    let mut rows = Rows::new(head.bytes.clone(), 1, delimiter);
    let mut sample = Vec::new();
    while sample.len() < SAMPLED_ROWS {
        match rows.advance() {
            Ok(Some(line)) if line < first_line || rows.is_blank() => {}
            Ok(Some(line)) => {
                let text = |cell: &Cell| {
                    String::from_utf8_lossy(cell.of(&rows.text))
                        .trim()
                        .to_string()
                };
                sample.push(SampleRow {
                    line,
                    cells: rows.cells.iter().map(text).collect(),
                });
            }
            Ok(None) => break,
            Err(fault) => return (sample, Err(fault)),
        }
    }
    (sample, Ok(()))
}

/// The delimiter that parts the header, and parts the most rows alike.
fn find_delimiter(
    head: &TextBlock,
    first_line: u64,
    format: Format,
    options: &ImportOptions,
) -> u8 {
    let usual = if format == Format::Tsv { b'\t' } else { b',' };
    let score = |delimiter: u8| {
        let (rows, _) = sample_rows(head, first_line, delimiter);
        let header = if options.header_row.is_some() {
            0
        } else {
            find_header(&rows)
        };
        let width = rows
            .get(header)
            .map(|row| row.cells.len())
            .filter(|&width| width > 1)?;
        let alike = rows.iter().filter(|row| row.cells.len() == width).count();
        if header > 0 && alike * 2 <= rows.len() - header + 1 {
            return None;
        }
        // A tie goes to the tab, which cells seldom hold, and not to the `|` of sets.
        Some((
            alike == rows.len(),
            alike,
            delimiter == b'\t',
            width,
            delimiter != b'|',
            delimiter,
        ))
    };
    DELIMITERS
        .into_iter()
        .filter_map(score)
        .max()
        .map_or(usual, |(.., delimiter)| delimiter)
}

fn split(block: TextBlock, delimiter: u8, shape: Shape) -> Result<Chunk> {
    block.check_encoding()?;
    let mut grid = Grid::new(shape, block.line_count);
    let mut rows = Rows::new(block.bytes, block.first_line, delimiter);
    while let Some(line) = rows.advance()? {
        if rows.is_blank() {
            grid.skip_empty(line..=line);
        } else {
            grid.push(&rows.cells, line)?;
        }
    }
    Ok(grid.finish(rows.text.into()))
}
