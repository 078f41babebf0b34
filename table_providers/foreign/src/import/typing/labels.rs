//! The distinct texts of a column, numbered in the order that they first occur.
//!
//! Chunks look their cells up in parallel while the labels stand still. The cells that they do
//! not find are then added chunk by chunk, in order.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, UInt8Array, UInt16Array, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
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

/// With a label's length, these are the whole of a short label, and the hash of a long one. Most
/// look-ups then touch nothing but the table.
type Words = [u64; 2];
const SHORT: usize = size_of::<Words>();

struct Known {
    words: Words,
    length: u32,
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
    #[inline(always)]
    fn words(&self, label: &[u8]) -> Words {
        if label.len() > SHORT {
            [self.hasher.hash_one(label), 0]
        } else if let (Some(&first), Some(&last)) = (label.first_chunk(), label.last_chunk()) {
            [first, last].map(u64::from_le_bytes)
        } else if let (Some(&first), Some(&last)) = (label.first_chunk(), label.last_chunk()) {
            [first, last].map(|word| u32::from_le_bytes(word).into())
        } else {
            [
                label
                    .iter()
                    .fold(0, |word, &byte| word << 8 | u64::from(byte)),
                0,
            ]
        }
    }

    #[inline(always)]
    fn find(&self, label: &[u8], words: Words) -> Option<u32> {
        let (hash, length) = (hash(&self.hasher, words), label.len());
        let is_alike = move |known: &Known| {
            (known.words[0], known.words[1], known.length as usize) == (words[0], words[1], length)
        };
        let known = match length {
            ..=SHORT => self.table.find(hash, is_alike),
            _ => self.table.find(hash, |known| {
                is_alike(known)
                    && self.text[..self.ends[known.id as usize] as usize].ends_with(label)
            }),
        };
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
            match self.find(text, self.words(text)) {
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
        let words = self.words(label);
        if let Some(id) = self.find(label, words) {
            return Some(id);
        }
        let (id, length) = (self.ends.len() as u32, label.len() as u32);
        self.text.extend_from_slice(label);
        self.ends.push(i32::try_from(self.text.len()).ok()?);
        self.uses.counts.push(0);
        self.uses.first_lines.push(line);
        let hash = |known: &Known| hash(&self.hasher, known.words);
        let known = Known { words, length, id };
        self.table.insert_unique(hash(&known), known, hash);
        Some(id)
    }

    pub fn finish(mut self) -> Result<(StringArray, Uses)> {
        self.ends.insert(0, 0);
        let labels =
            StringArray::try_new(OffsetBuffer::new(self.ends.into()), self.text.into(), None);
        Ok((labels.map_err(Diagnostic::internal)?, self.uses))
    }
}

#[inline(always)]
fn hash(hasher: &RandomState, [first, last]: Words) -> u64 {
    hasher.hash_one((first, last))
}
