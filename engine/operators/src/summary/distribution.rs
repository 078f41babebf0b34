//! The values of each group, held for the figures that need them all: quantiles, modes and
//! distinct counts. Narrow values are counted in a table instead of kept.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, LargeListArray, UInt32Array, UInt64Array,
};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Field, Float64Type, UInt64Type};
use datafusion_common::Result;
use rayon::prelude::*;

use super::Reading;
use super::accumulator::{Rows, State};
use super::ranks::{self, Figure, Sample};
use super::sort_keys::{self, KeyKind};
use crate::LabelCoder;

/// Values are sorted into their groups this many at a time, which a core's cache holds.
const PENDING_VALUES: usize = 1 << 18;
const MOST_TABLE_CELLS: usize = 1 << 20;
/// Below this many values, sharing the groups out among threads costs more than it saves.
const PARALLEL_VALUES: usize = 1 << 16;

/// Takes a scalar or a set, whose members are then the values, and perhaps a weight.
pub(super) fn distribution(types: &[DataType], adds_weights: bool) -> Option<Box<dyn State>> {
    let (input, is_weighted) = match types {
        [input] => (input, false),
        [input, DataType::Float64] => (input, true),
        _ => return None,
    };
    let value_type = if let DataType::List(member) = input {
        member.data_type()
    } else {
        input
    };
    Some(Box::new(Distribution {
        kind: KeyKind::of(value_type)?,
        value_type: value_type.clone(),
        is_weighted,
        adds_weights,
        groups: 0,
        coder: LabelCoder::default(),
        table: Table::default(),
        pending: Pending::default(),
        pieces: Vec::new(),
        piece_bytes: 0,
        keys: Vec::new(),
    }))
}

struct Distribution {
    value_type: DataType,
    kind: KeyKind,
    is_weighted: bool,
    adds_weights: bool,
    groups: usize,
    coder: LabelCoder,
    table: Table,
    pending: Pending,
    pieces: Vec<Piece>,
    piece_bytes: usize,
    /// Scratch for one batch.
    keys: Vec<u64>,
}

/// The weight of each key below `width` in each group.
#[derive(Default)]
struct Table {
    width: usize,
    weights: Vec<f64>,
}

/// Values in the order they came.
#[derive(Default)]
struct Pending {
    groups: Vec<u32>,
    keys: Vec<u64>,
    weights: Vec<f64>,
}

/// Values in runs of one group each.
struct Piece {
    /// The group of each run, unless runs are groups.
    groups: Option<Vec<u32>>,
    offsets: OffsetBuffer<i64>,
    keys: ScalarBuffer<u64>,
    /// Absent when each is 1.
    weights: Option<ScalarBuffer<f64>>,
}

impl Distribution {
    /// How wide a table of these values would be, if they may be counted in one.
    fn table_width(&self) -> Option<usize> {
        let width = match self.value_type {
            DataType::Dictionary(..) if self.adds_weights => self.coder.len(),
            // Weighted numbers stay apart, as rescaling their weights needs the number of rows.
            DataType::UInt8 if !self.is_weighted => 1 << 8,
            DataType::UInt16 if !self.is_weighted => 1 << 16,
            _ => return None,
        };
        (width > 0 && width * self.groups <= MOST_TABLE_CELLS).then_some(width)
    }

    fn add(&mut self, values: &dyn Array, weights: Option<&[f64]>, rows: Rows) {
        sort_keys::encode(values, &mut self.coder, &mut self.keys);
        if let Some(width) = self.table_width() {
            if width != self.table.width {
                self.seal_table();
                self.table.width = width;
            }
            self.table.weights.resize(width * self.groups, 0.0);
            let cells = self.table.weights.as_mut_slice();
            return match weights {
                None => rows.for_each(&self.keys, |group, key| {
                    cells[group * width + key as usize] += 1.0
                }),
                Some(weights) => rows.for_each_pair(&self.keys, weights, |group, (key, weight)| {
                    cells[group * width + key as usize] += weight;
                }),
            };
        }
        let pending = &mut self.pending;
        if rows.selected.is_none() {
            pending.groups.extend(rows.groups);
            pending.keys.extend(&self.keys);
        } else {
            rows.for_each(&self.keys, |group, key| {
                pending.groups.push(group as u32);
                pending.keys.push(key);
            });
        }
        if let Some(weights) = weights {
            rows.for_each(weights, |_, weight| pending.weights.push(weight));
        }
        if pending.keys.len() >= PENDING_VALUES.max(32 * self.groups) {
            self.seal_pending();
        }
    }

    fn add_members(&mut self, sets: &dyn Array, weights: Option<&[f64]>, rows: Rows) {
        let sets = sets.as_list::<i32>();
        let offsets = sets.value_offsets();
        let (first, count) = (
            offsets[0] as usize,
            (offsets[sets.len()] - offsets[0]) as usize,
        );
        let owners = crate::function::owning_rows(offsets);
        let groups: Vec<u32> = owners
            .iter()
            .map(|&row| rows.groups[row as usize])
            .collect();
        let weights = weights.map(|weights| {
            owners
                .iter()
                .map(|&row| weights[row as usize])
                .collect::<Vec<_>>()
        });
        let selected = rows.selected.map(|selected| {
            owners
                .iter()
                .map(|&row| selected.value(row as usize))
                .collect()
        });
        let members = Rows {
            groups: &groups,
            selected: selected.as_ref(),
        };
        self.add(
            &sets.values().slice(first, count),
            weights.as_deref(),
            members,
        );
    }

    fn push(&mut self, piece: Piece) {
        let per_value = if piece.weights.is_some() { 16 } else { 8 };
        self.piece_bytes += piece.offsets.len() * 12 + piece.keys.len() * per_value;
        self.pieces.push(piece);
    }

    fn seal_table(&mut self) {
        let Table {
            width,
            weights: cells,
        } = std::mem::take(&mut self.table);
        if cells.is_empty() {
            return;
        }
        let (mut keys, mut weights) = (Vec::new(), Vec::new());
        let offsets = OffsetBuffer::from_lengths(cells.chunks(width).map(|group| {
            let before = keys.len();
            for (key, &weight) in group
                .iter()
                .enumerate()
                .filter(|(_, weight)| **weight != 0.0)
            {
                keys.push(key as u64);
                weights.push(weight);
            }
            keys.len() - before
        }));
        self.push(Piece {
            groups: None,
            offsets,
            keys: keys.into(),
            weights: Some(weights.into()),
        });
    }

    /// A counting sort by group.
    fn seal_pending(&mut self) {
        let Pending {
            groups,
            keys,
            weights,
        } = &mut self.pending;
        if keys.is_empty() {
            return;
        }
        let mut counts = vec![0usize; self.groups];
        groups.iter().for_each(|&group| counts[group as usize] += 1);
        let offsets = OffsetBuffer::<i64>::from_lengths(counts);
        let sorted_weights = self
            .is_weighted
            .then(|| scatter(weights, groups, &offsets).into());
        let piece = Piece {
            groups: None,
            keys: scatter(keys, groups, &offsets).into(),
            weights: sorted_weights,
            offsets,
        };
        groups.clear();
        keys.clear();
        weights.clear();
        self.push(piece);
    }

    fn sealed(&mut self) -> Runs<'_> {
        self.seal_table();
        self.seal_pending();
        self.pending = Pending::default();
        Runs::new(&self.pieces, self.groups)
    }
}

fn scatter<T: Copy + Default>(values: &[T], groups: &[u32], offsets: &[i64]) -> Vec<T> {
    let mut next: Vec<u32> = offsets.iter().map(|&offset| offset as u32).collect();
    let mut sorted = vec![T::default(); values.len()];
    for (&value, &group) in values.iter().zip(groups) {
        let next = &mut next[group as usize];
        sorted[*next as usize] = value;
        *next += 1;
    }
    sorted
}

/// Finds the runs of each group across all pieces.
struct Runs<'a> {
    /// Pieces whose runs are groups.
    aligned: Vec<&'a Piece>,
    /// The other runs by group: those of group `g` are `listed[starts[g]..starts[g + 1]]`.
    listed: Vec<(u32, u32)>,
    starts: OffsetBuffer<i64>,
    pieces: &'a [Piece],
    has_weights: bool,
}

impl<'a> Runs<'a> {
    fn new(pieces: &'a [Piece], groups: usize) -> Self {
        let (mut owners, mut runs, mut counts) = (Vec::new(), Vec::new(), vec![0; groups]);
        for (index, piece) in pieces.iter().enumerate() {
            for (run, &group) in piece.groups.iter().flatten().enumerate() {
                owners.push(group);
                runs.push((index as u32, run as u32));
                counts[group as usize] += 1;
            }
        }
        let starts = OffsetBuffer::from_lengths(counts);
        Self {
            aligned: pieces
                .iter()
                .filter(|piece| piece.groups.is_none())
                .collect(),
            listed: scatter(&runs, &owners, &starts),
            has_weights: pieces.iter().any(|piece| piece.weights.is_some()),
            starts,
            pieces,
        }
    }

    fn values(&self) -> usize {
        self.pieces.iter().map(|piece| piece.keys.len()).sum()
    }

    fn append(&self, group: usize, keys: &mut Vec<u64>, weights: &mut Vec<f64>) {
        let aligned = self
            .aligned
            .iter()
            .filter(|piece| group + 1 < piece.offsets.len())
            .map(|piece| (*piece, group));
        let listed = self.listed[run(&self.starts, group)].iter();
        for (piece, index) in aligned
            .chain(listed.map(|&(piece, index)| (&self.pieces[piece as usize], index as usize)))
        {
            let range = run(&piece.offsets, index);
            keys.extend_from_slice(&piece.keys[range.clone()]);
            match &piece.weights {
                Some(own) => weights.extend_from_slice(&own[range]),
                None if self.has_weights => weights.resize(keys.len(), 1.0),
                None => {}
            }
        }
    }
}

fn run(offsets: &[i64], index: usize) -> Range<usize> {
    offsets[index] as usize..offsets[index + 1] as usize
}

fn lists(offsets: OffsetBuffer<i64>, values: ArrayRef) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Arc::new(LargeListArray::new(item, offsets, values, None))
}

impl State for Distribution {
    fn resize(&mut self, groups: usize) {
        self.groups = groups;
    }

    fn update(&mut self, inputs: &[ArrayRef], rows: Rows) -> Result<()> {
        let weights = inputs
            .get(1)
            .map(|weights| &weights.as_primitive::<Float64Type>().values()[..]);
        match inputs[0].data_type() {
            DataType::List(_) => self.add_members(&inputs[0], weights, rows),
            _ => self.add(&inputs[0], weights, rows),
        }
        Ok(())
    }

    fn merge(&mut self, saved: &[ArrayRef], groups: &[u32]) -> Result<()> {
        let [values, weights] = [0, 1].map(|part| saved[part].as_list::<i64>());
        let span = |lists: &LargeListArray| {
            let offsets = lists.value_offsets();
            lists.values().slice(
                offsets[0] as usize,
                (offsets[lists.len()] - offsets[0]) as usize,
            )
        };
        let keys = match span(values).as_primitive_opt::<UInt64Type>() {
            Some(keys) => keys.values().clone(),
            None => self
                .coder
                .encode(&span(values))
                .values()
                .iter()
                .map(|&code| u64::from(code))
                .collect(),
        };
        let own = span(weights).as_primitive::<Float64Type>().values().clone();
        let weights = match own.len() {
            0 => None,
            length if length == keys.len() => Some(own),
            // Rows from states with and without weights were put side by side.
            _ => {
                let mut filled = Vec::with_capacity(keys.len());
                for (row, length) in values.offsets().lengths().enumerate() {
                    let end = filled.len() + length;
                    filled.extend(weights.value(row).as_primitive::<Float64Type>().values());
                    filled.resize(end, 1.0);
                }
                Some(filled.into())
            }
        };
        let offsets = OffsetBuffer::from_lengths(values.offsets().lengths());
        self.push(Piece {
            groups: Some(groups.to_vec()),
            offsets,
            keys,
            weights,
        });
        Ok(())
    }

    /// Two lists for each group: its values, and their weights or none.
    fn save(mut self: Box<Self>) -> Result<Vec<ArrayRef>> {
        let groups = self.groups;
        let runs = self.sealed();
        let (mut keys, mut weights) = (Vec::with_capacity(runs.values()), Vec::new());
        let offsets = OffsetBuffer::from_lengths((0..groups).map(|group| {
            let before = keys.len();
            runs.append(group, &mut keys, &mut weights);
            keys.len() - before
        }));
        let weight_offsets = if runs.has_weights {
            offsets.clone()
        } else {
            OffsetBuffer::new_zeroed(groups)
        };
        let values = match self.kind {
            KeyKind::Label => self.coder.decode(UInt32Array::from_iter_values(
                keys.iter().map(|&code| code as u32),
            ))?,
            _ => Arc::new(UInt64Array::from(keys)),
        };
        Ok(vec![
            lists(offsets, values),
            lists(weight_offsets, Arc::new(Float64Array::from(weights))),
        ])
    }

    fn read(mut self: Box<Self>, readings: &[Reading]) -> Result<Vec<ArrayRef>> {
        let (groups, kind, labels) = (self.groups, self.kind, self.coder.labels());
        let runs = self.sealed();
        let read_groups = |groups: Range<usize>| -> Result<Vec<Figure>> {
            let mut sample = Sample::new(kind, labels.as_string());
            let mut figures = Vec::with_capacity(groups.len() * readings.len());
            for group in groups {
                sample.refill(|keys, weights| runs.append(group, keys, weights));
                for &reading in readings {
                    figures.push(sample.read(reading)?);
                }
            }
            Ok(figures)
        };
        let figures = if runs.values() < PARALLEL_VALUES {
            vec![read_groups(0..groups)?]
        } else {
            let step = groups.div_ceil(64 * rayon::current_num_threads());
            let shares = (0..groups).into_par_iter().step_by(step);
            shares
                .map(|first| read_groups(first..groups.min(first + step)))
                .collect::<Result<_>>()?
        };
        let column = |(index, &reading): (usize, &Reading)| {
            let figures = figures.iter().flatten().skip(index).step_by(readings.len());
            ranks::array(figures, reading, &self.value_type, &self.coder)
        };
        readings.iter().enumerate().map(column).collect()
    }

    /// Saving or reading copies the values once.
    fn size(&self) -> usize {
        let Pending {
            groups,
            keys,
            weights,
        } = &self.pending;
        let pending =
            groups.capacity() * 4 + (keys.capacity() + keys.len() + weights.capacity()) * 8;
        2 * self.piece_bytes
            + pending
            + self.table.weights.capacity() * 8
            + self.groups * 48
            + self.coder.size()
    }
}
