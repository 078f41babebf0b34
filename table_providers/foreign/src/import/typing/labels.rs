//! The distinct texts of a column, numbered in the order that they first occur.
//!
//! Chunks look their cells up in parallel while the labels stand still. The cells that they do
//! not find are then added chunk by chunk, in order.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, UInt8Array, UInt16Array, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use foldhash::fast::RandomState;
use hashbrown::hash_table::{Entry, HashTable};
use pulse_diagnostics::{Diagnostic, Result};

use super::reading::{Misfit, Nulls};
use crate::import::import_limits::{MAX_LABEL_BYTES, exceeded};
use crate::import::table::{Cell, Kind, Lines};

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
    new_text: Vec<u8>,
    new: Vec<(u32, Cell)>,
}

impl Labels {
    #[inline]
    fn find(&self, label: &[u8]) -> Option<u32> {
        let is_same = |known: &Known| known.label.of(&self.text) == label;
        let known = self.table.find(self.hasher.hash_one(label), is_same);
        known.map(|known| known.id)
    }

    /// Fails at a text that is too long for a label.
    #[inline]
    pub fn look_up<'a>(
        &self,
        texts: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
    ) -> Result<Lookup, Misfit> {
        let (mut ids, mut nulls) = (vec![0; texts.len()], Nulls::new(texts.len()));
        let (mut new_text, mut new) = (Vec::new(), Vec::new());
        for (row, (id, text)) in ids.iter_mut().zip(texts).enumerate() {
            let Some(text) = text else {
                nulls.set(row);
                continue;
            };
            match self.find(text) {
                Some(known) => *id = known,
                None => {
                    let cell =
                        Cell::append(&mut new_text, text, Kind::String).ok_or(Misfit(row))?;
                    new.push((row as u32, cell));
                }
            }
        }
        Ok(Lookup {
            ids,
            nulls: nulls.finish(),
            new_text,
            new,
        })
    }

    /// Adds the new cells, and gives the ids of all, as narrow as they can be.
    pub fn absorb(&mut self, lookup: Lookup, column: &str, lines: &Lines) -> Result<ArrayRef> {
        let Lookup {
            mut ids,
            nulls,
            new_text,
            new,
        } = lookup;
        for (row, cell) in new {
            let id = self.insert(cell.of(&new_text), lines.get(row as usize));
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

    fn insert(&mut self, label: &[u8], line: u64) -> Option<u32> {
        let entry = self.table.entry(
            self.hasher.hash_one(label),
            |known| known.label.of(&self.text) == label,
            |known| self.hasher.hash_one(known.label.of(&self.text)),
        );
        match entry {
            Entry::Occupied(known) => Some(known.get().id),
            Entry::Vacant(vacant) => {
                let id = self.ends.len() as u32;
                let label = Cell::append(&mut self.text, label, Kind::String)?;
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
