//! The distinct texts of a column, numbered in the order that they first occur.
//!
//! Chunks look their cells up in parallel while the labels stand still. The cells that they do
//! not find are then added chunk by chunk, in order.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, UInt8Array, UInt16Array, UInt32Array};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use foldhash::fast::RandomState;
use hashbrown::hash_table::{Entry, HashTable};
use pulse_diagnostics::{Diagnostic, Result};

use super::reading::Nulls;
use crate::import::import_limits::{MAX_LABEL_BYTES, exceeded};
use crate::import::table::{Cell, Cells, Lines};

#[derive(Default)]
pub struct Labels {
    hasher: RandomState,
    table: HashTable<Known>,
    text: Vec<u8>,
    ends: Vec<i32>,
    uses: Uses,
}

/// For each label, how many cells hold it and where the first is.
#[derive(Default)]
pub struct Uses {
    pub counts: Vec<u32>,
    pub first_lines: Vec<u64>,
}

struct Known {
    label: Cell,
    id: u32,
}

/// The ids of one chunk's cells, but for those that are new.
pub struct Lookup {
    ids: Vec<u32>,
    pub nulls: Option<NullBuffer>,
    text: Buffer,
    new: Vec<(u32, Cell)>,
}

impl Labels {
    #[inline]
    fn find(&self, label: &[u8]) -> Option<u32> {
        let is_same = |known: &Known| known.label.of(&self.text) == label;
        let known = self.table.find(self.hasher.hash_one(label), is_same);
        known.map(|known| known.id)
    }

    pub fn look_up(&self, cells: &Cells) -> Lookup {
        let text = cells.text.as_slice();
        Lookup::new(cells, cells.cells.iter().copied(), |_, cell| {
            self.find(cell.of(text))
        })
    }

    /// Looks up the cells that `keys` pick from `entries`, each entry once.
    pub fn look_up_keys(&self, entries: &Cells, keys: &[usize]) -> Lookup {
        let mut found: Vec<Option<u32>> = vec![None; entries.cells.len()];
        let cells = keys
            .iter()
            .map(|&key| entries.cells.get(key).copied().unwrap_or_default());
        Lookup::new(entries, cells, |row, cell| {
            let id = &mut found[keys[row]];
            *id = id.or_else(|| self.find(cell.of(&entries.text)));
            *id
        })
    }

    /// Adds the new cells, and gives the ids of all, as narrow as they can be.
    pub fn absorb(&mut self, lookup: Lookup, column: &str, lines: &Lines) -> Result<ArrayRef> {
        let Lookup {
            mut ids,
            nulls,
            text,
            new,
        } = lookup;
        for (row, cell) in new {
            let id = self.insert(cell.of(&text), cell, lines.get(row as usize));
            ids[row as usize] = id.ok_or_else(|| {
                let message =
                    format!("column {column:?} has over 2 GiB of distinct text; split the source");
                exceeded("label_bytes", MAX_LABEL_BYTES, message)
            })?;
        }
        let counts = &mut self.uses.counts;
        let mut count = |id: u32| counts[id as usize] = counts[id as usize].saturating_add(1);
        match &nulls {
            Some(nulls) => nulls.valid_indices().for_each(|row| count(ids[row])),
            None => ids.iter().copied().for_each(count),
        }
        Ok(match self.ends.len() {
            ..=0x100 => Arc::new(UInt8Array::new(
                ids.iter().map(|&id| id as u8).collect(),
                nulls,
            )),
            0x101..=0x1_0000 => Arc::new(UInt16Array::new(
                ids.iter().map(|&id| id as u16).collect(),
                nulls,
            )),
            _ => Arc::new(UInt32Array::new(ids.into(), nulls)),
        })
    }

    fn insert(&mut self, label: &[u8], cell: Cell, line: u64) -> Option<u32> {
        let entry = self.table.entry(
            self.hasher.hash_one(label),
            |known| known.label.of(&self.text) == label,
            |known| self.hasher.hash_one(known.label.of(&self.text)),
        );
        match entry {
            Entry::Occupied(known) => Some(known.get().id),
            Entry::Vacant(vacant) => {
                let id = self.ends.len() as u32;
                let label = Cell::append(&mut self.text, label, cell.kind)?;
                self.ends.push(i32::try_from(self.text.len()).ok()?);
                self.uses.counts.push(0);
                self.uses.first_lines.push(line);
                vacant.insert(Known { label, id });
                Some(id)
            }
        }
    }

    pub fn finish(mut self) -> Result<(StringArray, Uses)> {
        self.ends.insert(0, 0);
        let labels =
            StringArray::try_new(OffsetBuffer::new(self.ends.into()), self.text.into(), None);
        Ok((labels.map_err(Diagnostic::internal)?, self.uses))
    }
}

impl Lookup {
    #[inline]
    fn new(
        source: &Cells,
        cells: impl ExactSizeIterator<Item = Cell>,
        mut find: impl FnMut(usize, Cell) -> Option<u32>,
    ) -> Self {
        let (mut nulls, mut new) = (Nulls::new(cells.len()), Vec::new());
        let ids = cells.enumerate().map(|(row, cell)| {
            if cell.is_null() {
                nulls.set(row);
                return 0;
            }
            find(row, cell).unwrap_or_else(|| {
                new.push((row as u32, cell));
                0
            })
        });
        let ids = ids.collect();
        Self {
            ids,
            nulls: nulls.finish(),
            // Letting go of the text early keeps it in the processor's cache for the next chunk.
            text: if new.is_empty() {
                Buffer::default()
            } else {
                source.text.clone()
            },
            new,
        }
    }
}
