//! Reads the source until every column has one reading.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use pulse_diagnostics::{Diagnostic, Result, codes};
use rayon::prelude::*;

use super::arrays;
use super::column::{Column, blank_out};
use super::reading::Piece;
use crate::import::import_limits::check_columns;
use crate::import::options::{DecimalMark, option};
use crate::import::plan::Plan;
use crate::import::spool::{Frame, Slot, Spool};
use crate::import::table::{Block, Cell, Cells, Chunk, Lines, Oddities, Table, Values};
use crate::import::waves::in_waves;

#[derive(Default)]
pub struct Scanned {
    pub rows: u64,
    pub columns: IndexMap<String, Column, foldhash::fast::RandomState>,
    pub oddities: Oddities,
    /// One for each pass, if values are kept.
    pub spools: Vec<Spool>,
    pub first_line: Option<u64>,
}

struct ParsedChunk {
    names: Arc<[String]>,
    pieces: Vec<Option<Piece>>,
    lines: Lines,
    oddities: Oddities,
}

/// `report` is told the share of the source that has been read.
pub fn scan(
    table: &Table,
    plan: &Plan,
    scratch_dir: Option<&Path>,
    report: &(dyn Fn(f64) -> Result<()> + Sync),
) -> Result<Scanned> {
    let mut scanned = Scanned::default();
    for name in table.names.iter() {
        scanned.position(name, plan)?;
    }
    for pass in 0.. {
        let mut spool = scratch_dir.map(Spool::new).transpose()?;
        let blocks = (table.blocks)()?.map(|block| {
            let block = block?;
            report(if pass == 0 { block.share } else { 1.0 })?;
            Ok(block)
        });
        let mut rows = 0;
        in_waves(
            blocks,
            |wave| scanned.take_in(wave, pass, plan),
            |frames| {
                frames.into_iter().try_for_each(|frame| {
                    rows += frame.rows as u64;
                    spool.as_mut().map_or(Ok(()), |spool| spool.push(frame))
                })
            },
        )?;
        if pass > 0 && rows != scanned.rows {
            let message = "the source changed while it was being read; import it again";
            return Err(Diagnostic::new(codes::DATA_FILE, message));
        }
        scanned.rows = rows;
        scanned.spools.extend(spool);

        for column in scanned.columns.values_mut() {
            column.reconcile(pass + 1, plan)?;
        }
        if !scanned.wants(pass + 1) && plan.options.decimal_mark.is_none() {
            scanned.settle_marks(pass + 1, table, plan)?;
        }
        if !scanned.wants(pass + 1) {
            break;
        }
    }
    Ok(scanned)
}

impl Scanned {
    fn wants(&self, pass: usize) -> bool {
        self.columns.values().any(|column| column.pass == pass)
    }

    /// Adds the column if it is new.
    fn position(&mut self, name: &str, plan: &Plan) -> Result<usize> {
        if let Some(position) = self.columns.get_index_of(name) {
            return Ok(position);
        }
        check_columns(self.columns.len() + 1)?;
        let mut column = Column::new(name, plan);
        column.evidence.first_null_line = self.first_line;
        Ok(self.columns.insert_full(name.into(), column).0)
    }

    fn take_in(&mut self, wave: Vec<Block>, pass: usize, plan: &Plan) -> Result<Vec<Frame>> {
        let parsed: Vec<Result<ParsedChunk>> = (wave.into_par_iter().with_max_len(1))
            .map(|block| self.parse((block.split)()?, pass, plan))
            .collect();

        let chunks = parsed.len();
        let mut lines = Vec::new();
        let mut by_column: Vec<Vec<Option<Piece>>> = Vec::new();
        for (index, chunk) in parsed.into_iter().enumerate() {
            let chunk = chunk?;
            let positions = chunk.names.iter().map(|name| self.position(name, plan));
            let positions = positions.collect::<Result<Vec<_>>>()?;
            by_column.resize_with(self.columns.len(), || (0..chunks).map(|_| None).collect());
            for (position, piece) in positions.into_iter().zip(chunk.pieces) {
                by_column[position][index] = piece;
            }
            if pass == 0 {
                self.oddities.merge(chunk.oddities);
            }
            if chunk.lines.len() > 0 {
                self.first_line.get_or_insert(chunk.lines.get(0));
            }
            lines.push(chunk.lines);
        }

        let columns: Vec<&mut Column> = self.columns.values_mut().collect();
        let absorbed: Vec<Result<Vec<_>>> = (columns.into_par_iter().zip(by_column))
            .map(|(column, pieces)| {
                let is_wanted = column.pass == pass;
                let pieces = pieces.into_iter().zip(&lines).filter(|_| is_wanted);
                pieces
                    .map(|(piece, lines)| column.absorb(piece, lines))
                    .collect()
            })
            .collect();

        let empty_frame = |lines: &Lines| Frame {
            rows: lines.len(),
            arrays: Vec::new(),
        };
        let mut frames: Vec<Frame> = lines.iter().map(empty_frame).collect();
        for (position, arrays) in absorbed.into_iter().enumerate() {
            for (frame, [values, nanos]) in frames.iter_mut().zip(arrays?) {
                frame
                    .arrays
                    .extend(values.map(|values| (Slot::values(position), values)));
                frame
                    .arrays
                    .extend(nanos.map(|nanos| (Slot::nanos(position), nanos)));
            }
        }
        Ok(frames)
    }

    fn parse(&self, chunk: Chunk, pass: usize, plan: &Plan) -> Result<ParsedChunk> {
        let row_zones = plan.options.source_tz_field.as_ref();
        let row_zones = row_zones
            .map(|name| zone_cells(&chunk, name, plan))
            .transpose()?;
        let Chunk {
            names,
            columns,
            lines,
            oddities,
        } = chunk;
        let pieces = names.iter().zip(columns).map(|(name, values)| {
            let new;
            let column = match self.columns.get(name) {
                Some(column) => column,
                None => {
                    new = Column::new(name, plan);
                    &new
                }
            };
            let is_wanted = column.pass == pass && !(column.is_extra && plan.options.ignore_extra);
            is_wanted
                .then(|| column.read(values, &lines, row_zones.as_ref(), plan))
                .transpose()
        });
        Ok(ParsedChunk {
            pieces: pieces.collect::<Result<_>>()?,
            names,
            lines,
            oddities,
        })
    }

    /// Settles a column of numbers like `1,234` by the file's other columns, or refuses it.
    fn settle_marks(&mut self, next_pass: usize, table: &Table, plan: &Plan) -> Result<()> {
        use DecimalMark::*;
        let [has_points, has_commas] = [Point, Comma].map(|mark| {
            let proves = |column: &Column| column.evidence.is_proved && column.mark() == Some(mark);
            self.columns.values().any(proves)
        });
        for column in self.columns.values_mut() {
            let (Some(mark), Some(cell)) = (column.mark(), column.evidence.open_doubt()) else {
                continue;
            };
            let shows_point = cell.text.contains('.');
            let settled = match (has_points, has_commas) {
                (true, false) => Point,
                (false, true) if !shows_point || table.has_semicolons => Comma,
                (true, true) if shows_point => Point,
                (false, false) if shows_point && !table.has_semicolons => Point,
                _ => {
                    let fault = format!(
                        "may have decimals or thousands, and no number in the column settles it; set {} to point or comma",
                        option("decimal_mark")
                    );
                    let code = codes::PULSE_IMPORT_DECIMAL_MARK_AMBIGUOUS;
                    return Err(plan.unit.cell_fault(code, &column.name, cell, fault));
                }
            };
            if settled != mark {
                column.read_again_with(settled, next_pass, plan);
            }
        }
        Ok(())
    }
}

fn zone_cells(chunk: &Chunk, name: &String, plan: &Plan) -> Result<Cells> {
    let position = chunk.names.iter().position(|column| column == name);
    let mut cells = match position.map(|position| &chunk.columns[position]) {
        Some(Values::Cells(cells)) => cells.clone(),
        Some(Values::Array(array)) => arrays::to_cells(array, name, &chunk.lines)?,
        None => Cells {
            text: Default::default(),
            cells: vec![Cell::default(); chunk.lines.len()],
        },
    };
    blank_out(&mut cells, &plan.options.null_values);
    Ok(cells)
}
