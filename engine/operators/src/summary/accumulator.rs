//! Fits any kind of state to DataFusion's accumulator traits.

use std::fmt;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::{Accumulator, EmitTo, GroupsAccumulator};

use super::{Reading, new_state};
use crate::function::{map_values, passing};

/// One kind of state, for every group.
pub(super) trait State: Send + Sync {
    /// Makes room for at least this many groups.
    fn resize(&mut self, groups: usize);
    fn update(&mut self, inputs: &[ArrayRef], rows: Rows) -> Result<()>;
    /// Takes in what `save` gave, one row for each of `groups`.
    fn merge(&mut self, saved: &[ArrayRef], groups: &[u32]) -> Result<()>;
    fn save(self: Box<Self>) -> Result<Vec<ArrayRef>>;
    fn read(self: Box<Self>, readings: &[Reading]) -> Result<Vec<ArrayRef>>;
    /// Which groups differ from an empty one, if the state can tell.
    fn touched(&self) -> Option<BooleanBuffer> {
        None
    }
    /// Bytes held now, and needed to finish.
    fn size(&self) -> usize;
}

/// The group of each row of a batch, and the rows that count.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub groups: &'a [u32],
    pub selected: Option<&'a BooleanBuffer>,
}

impl Rows<'_> {
    /// Calls `visit` with the group and the value of each selected row.
    #[inline(always)]
    pub fn for_each<T: Copy>(self, values: &[T], mut visit: impl FnMut(usize, T)) {
        self.for_each_pair(
            values,
            &vec![(); values.len()],
            #[inline(always)]
            |group, (value, ())| visit(group, value),
        );
    }

    /// The same for a pair of columns. Runs of 64 rows need no bounds checks, and unroll.
    #[inline(always)]
    pub fn for_each_pair<A: Copy, B: Copy>(
        self,
        first: &[A],
        second: &[B],
        mut visit: impl FnMut(usize, (A, B)),
    ) {
        let (groups, rest) = self.groups.as_chunks::<64>();
        let runs = groups
            .iter()
            .zip(first.as_chunks::<64>().0)
            .zip(second.as_chunks::<64>().0);
        match self.selected {
            None => {
                for ((groups, first), second) in runs {
                    for eighth in 0..8 {
                        for row in (0..8).map(|row| eighth * 8 + row) {
                            visit(groups[row] as usize, (first[row], second[row]));
                        }
                    }
                }
            }
            Some(selected) => {
                for (((groups, first), second), mut word) in runs.zip(selected.bit_chunks()) {
                    while word != 0 {
                        let row = word.trailing_zeros() as usize % 64;
                        visit(groups[row] as usize, (first[row], second[row]));
                        word &= word - 1;
                    }
                }
            }
        }
        for row in self.groups.len() - rest.len()..self.groups.len() {
            if self.selected.is_none_or(|selected| selected.value(row)) {
                visit(self.groups[row] as usize, (first[row], second[row]));
            }
        }
    }
}

/// Several readings of one state.
pub struct Summaries {
    readings: Vec<Reading>,
    types: Vec<DataType>,
    state: Box<dyn State>,
    groups: usize,
}

impl Summaries {
    /// The readings must share their state, and `types` are those of its inputs.
    pub fn new(readings: Vec<Reading>, types: Vec<DataType>) -> Result<Self> {
        Ok(Self {
            state: new_state(&readings, &types)?,
            readings,
            types,
            groups: 0,
        })
    }

    pub fn resize(&mut self, groups: usize) {
        if groups > self.groups {
            self.groups = groups;
            self.state.resize(groups);
        }
    }

    /// Adds the rows that `mask` selects and whose inputs are present, each to its group.
    pub fn update(
        &mut self,
        inputs: &[ArrayRef],
        groups: &[u32],
        mask: Option<&BooleanBuffer>,
        total: usize,
    ) -> Result<()> {
        self.resize(total);
        let nulls = inputs
            .iter()
            .filter_map(|input| present(input))
            .filter(|nulls| nulls.null_count() > 0);
        let selected = nulls
            .map(NullBuffer::into_inner)
            .chain(mask.cloned())
            .reduce(|all, mask| &all & &mask);
        self.state.update(
            inputs,
            Rows {
                groups,
                selected: selected.as_ref(),
            },
        )
    }

    /// Takes in what [`GroupsAccumulator::state`] gave, one row for each of `groups`.
    pub fn merge(&mut self, saved: &[ArrayRef], groups: &[u32], total: usize) -> Result<()> {
        self.resize(total);
        self.state.merge(saved, groups)
    }

    /// Of a count: the groups that have had a row.
    pub fn touched(&self) -> Option<BooleanBuffer> {
        self.state.touched()
    }

    /// One array for each reading.
    pub fn finish(self) -> Result<Vec<ArrayRef>> {
        self.state.read(&self.readings)
    }

    fn empty(&self) -> Result<Self> {
        Self::new(self.readings.clone(), self.types.clone())
    }

    fn restored(&self, saved: &[ArrayRef], first: usize, count: usize) -> Result<Self> {
        let part: Vec<ArrayRef> = saved
            .iter()
            .map(|array| array.slice(first, count))
            .collect();
        let mut part_state = self.empty()?;
        part_state.merge_batch(&part, &Vec::from_iter(0..count), count)?;
        Ok(part_state)
    }

    fn split_off(&mut self, emit: EmitTo) -> Result<Self> {
        let whole = std::mem::replace(self, self.empty()?);
        let EmitTo::First(count) = emit else {
            return Ok(whole);
        };
        let saved = whole.state.save()?;
        *self = self.restored(&saved, count, whole.groups - count)?;
        self.restored(&saved, 0, count)
    }
}

impl GroupsAccumulator for Summaries {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        let mask = filter.map(passing);
        self.update(
            &values[..self.types.len()],
            &narrowed(groups),
            mask.as_ref(),
            total,
        )
    }

    fn merge_batch(&mut self, saved: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.merge(saved, &narrowed(groups), total)
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        Ok(self.split_off(emit)?.finish()?.swap_remove(0))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        self.split_off(emit)?.state.save()
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let rows = values[0].len();
        let mut each = self.empty()?;
        each.update_batch(values, &Vec::from_iter(0..rows), filter, rows)?;
        each.state.save()
    }

    fn size(&self) -> usize {
        self.state.size()
    }
}

fn narrowed(groups: &[usize]) -> Vec<u32> {
    map_values(groups, |group| group as u32)
}

fn present(input: &dyn Array) -> Option<NullBuffer> {
    if input.is_nullable() {
        input.logical_nulls()
    } else {
        None
    }
}

/// The single group of an aggregate without keys.
pub(super) struct Ungrouped(Summaries);

impl Ungrouped {
    pub fn new(mut summaries: Summaries) -> Self {
        summaries.resize(1);
        Self(summaries)
    }
}

impl fmt::Debug for Ungrouped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.readings.fmt(formatter)
    }
}

impl Accumulator for Ungrouped {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.0
            .update_batch(values, &vec![0; values[0].len()], None, 1)
    }

    fn merge_batch(&mut self, saved: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(saved, &vec![0; saved[0].len()], 1)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        // A window reads its accumulator and then goes on adding to it.
        let saved = self.0.state(EmitTo::All)?;
        self.merge_batch(&saved)?;
        ScalarValue::try_from_array(&self.0.restored(&saved, 0, 1)?.finish()?[0], 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.0
            .state(EmitTo::All)?
            .iter()
            .map(|part| ScalarValue::try_from_array(part, 0))
            .collect()
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.0.size()
    }
}
