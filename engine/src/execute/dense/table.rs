//! The groups of one partition, and their states.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, filter};
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use pulse_format::label_type;
use pulse_operators::LabelCoder;
use pulse_operators::function::{for_each_set, pack_bits, passing};
use pulse_operators::summary::Summaries;

use super::DenseAggregate;
use super::index::{Extent, GroupIndex, Room, cells};
use super::rows::{Rows, is_sparse};

pub(super) struct GroupTable {
    aggregate: Arc<DenseAggregate>,
    coders: Vec<LabelCoder>,
    /// The type that each key is indexed as.
    code_types: Vec<DataType>,
    index: GroupIndex,
    /// The values that each key has taken.
    extents: Vec<Extent>,
    states: Vec<Summaries>,
    /// Which cells of a direct index have had a row, and how many those are.
    is_occupied: Vec<bool>,
    occupied: usize,
    /// The state that counts every row, if any: it then says which cells are occupied.
    counter: Option<usize>,
    group_bytes: usize,
    room: Room,
    memory: MemoryReservation,
}

/// Keys and saved states, one row for each group.
pub(super) struct Saved {
    pub keys: Vec<ArrayRef>,
    pub states: Vec<Vec<ArrayRef>>,
    pub groups: usize,
    pub memory: MemoryReservation,
}

impl GroupTable {
    pub fn new(
        aggregate: Arc<DenseAggregate>,
        room: Room,
        memory: MemoryReservation,
    ) -> Result<Self> {
        let code_type = |key: &DataType| match key {
            DataType::Boolean => DataType::UInt8,
            label if *label == label_type() => DataType::UInt32,
            other => other.clone(),
        };
        let mut group_bytes = 1;
        for state in &aggregate.states {
            const SAMPLE: usize = 8;
            let mut state = state.empty()?;
            state.resize(SAMPLE);
            group_bytes += state.size() / SAMPLE;
        }
        let keys = aggregate.key_types.len();
        Ok(Self {
            coders: (0..keys).map(|_| LabelCoder::default()).collect(),
            code_types: aggregate.key_types.iter().map(code_type).collect(),
            index: GroupIndex::empty(keys),
            extents: vec![Extent::default(); keys],
            states: aggregate
                .states
                .iter()
                .map(|state| state.empty())
                .collect::<Result<_>>()?,
            is_occupied: Vec::new(),
            occupied: 0,
            counter: aggregate
                .states
                .iter()
                .position(|state| state.inputs.is_empty() && state.filter.is_none()),
            group_bytes,
            room,
            memory,
            aggregate,
        })
    }

    /// Whether it has outgrown a core's cache.
    pub fn is_large_hash(&self) -> bool {
        self.index.is_hashed() && self.index.groups() > 100_000
    }

    pub fn update(&mut self, mut rows: Rows) -> Result<()> {
        if rows.mask.as_ref().is_some_and(is_sparse) {
            rows.compact()?;
        }
        rows.keys = self.encode(&rows.keys)?;
        self.fit(&rows.keys)?;
        // Only a direct index has a group ready for a row that is then left out.
        if !matches!(self.index, GroupIndex::Direct(_)) {
            rows.compact()?;
        }
        let found = self.index.find(&rows.keys, rows.count)?;
        self.occupy(&found, rows.mask.as_ref());
        for (state, shared) in self.states.iter_mut().zip(&self.aggregate.states) {
            let inputs: Vec<ArrayRef> = shared
                .inputs
                .iter()
                .map(|&input| rows.values[input].clone())
                .collect();
            let own = shared
                .filter
                .map(|position| passing(rows.values[position].as_boolean()));
            let mask = own
                .into_iter()
                .chain(rows.mask.clone())
                .reduce(|own, shared| &own & &shared);
            state.update(&inputs, &found, mask.as_ref(), self.index.groups())?;
        }
        self.account()
    }

    fn occupy(&mut self, found: &[u32], mask: Option<&BooleanBuffer>) {
        // Once every possible group has had a row, no row can change which are occupied.
        let is_known = self.counter.is_some() || self.occupied >= cells(&self.extents);
        if is_known || !matches!(self.index, GroupIndex::Direct(_)) {
            return;
        }
        self.is_occupied.resize(self.index.groups(), false);
        let cells = self.is_occupied.as_mut_slice();
        match mask {
            None => found.iter().for_each(|&cell| cells[cell as usize] = true),
            Some(mask) => for_each_set(mask, |row| cells[found[row] as usize] = true),
        }
        self.occupied = pack_bits(cells, |cell| cell).count_set_bits();
    }

    fn account(&self) -> Result<()> {
        let states: usize = self.states.iter().map(Summaries::size).sum();
        let labels: usize = self.coders.iter().map(LabelCoder::size).sum();
        self.memory
            .try_resize(states + labels + self.index.size() + self.is_occupied.len())
    }

    fn encode(&mut self, keys: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let encode =
            |((key, coder), code_type): ((&ArrayRef, &mut LabelCoder), &DataType)| match key
                .data_type()
            {
                same if same == code_type => Ok(key.clone()),
                DataType::Dictionary(..) => Ok(Arc::new(coder.encode(key)) as ArrayRef),
                _ => Ok(cast(key, code_type)?),
            };
        keys.iter()
            .zip(&mut self.coders)
            .zip(&self.code_types)
            .map(encode)
            .collect()
    }

    fn decode(&self, codes: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let decode =
            |((codes, coder), key_type): ((ArrayRef, &LabelCoder), &DataType)| match key_type {
                same if same == codes.data_type() => Ok(codes),
                DataType::Dictionary(..) => coder.decode(codes.as_primitive().clone()),
                _ => Ok(cast(&codes, key_type)?),
            };
        codes
            .into_iter()
            .zip(&self.coders)
            .zip(&self.aggregate.key_types)
            .map(decode)
            .collect()
    }

    /// Moves the groups into a larger index if these codes need one.
    fn fit(&mut self, codes: &[ArrayRef]) -> Result<()> {
        if self.index.is_hashed() {
            return Ok(());
        }
        let extent = |((codes, coder), known): ((&ArrayRef, &LabelCoder), &Extent)| {
            let own = if coder.is_empty() {
                Extent::of(codes, *known)?
            } else {
                Extent::of_codes(codes, coder.len())
            };
            Some(known.union(own))
        };
        let needed: Option<Vec<Extent>> = codes
            .iter()
            .zip(&self.coders)
            .zip(&self.extents)
            .map(extent)
            .collect();
        let larger = self
            .index
            .outgrown(needed.as_deref(), codes, self.room, self.group_bytes)?;
        self.extents = needed.unwrap_or_default();
        if let Some(larger) = larger {
            let saved = self.take_groups(larger)?;
            self.add_saved(saved)?;
        }
        Ok(())
    }

    /// The codes of the groups that had rows, and which of all the groups those are, if not all.
    fn take_codes(&mut self, next: GroupIndex) -> Result<(Vec<ArrayRef>, Option<BooleanArray>)> {
        let index = std::mem::replace(&mut self.index, next);
        let groups = index.groups();
        self.states
            .iter_mut()
            .for_each(|state| state.resize(groups));
        let mut is_occupied = std::mem::take(&mut self.is_occupied);
        self.occupied = 0;
        is_occupied.resize(groups, false);
        let occupied = match self
            .counter
            .and_then(|counter| self.states[counter].touched())
        {
            // Without keys there is one group, even of no rows.
            _ if self.code_types.is_empty() || !matches!(index, GroupIndex::Direct(_)) => {
                BooleanBuffer::new_set(0)
            }
            Some(counted) => counted,
            None => pack_bits(&is_occupied, |cell| cell),
        };
        let codes = index.into_keys(&self.code_types, occupied.set_indices())?;
        Ok((
            codes,
            (occupied.count_set_bits() < occupied.len()).then(|| BooleanArray::new(occupied, None)),
        ))
    }

    fn take_groups(&mut self, next: GroupIndex) -> Result<Saved> {
        let (keys, occupied) = self.take_codes(next)?;
        let states = self
            .states
            .iter_mut()
            .map(|state| select(state.state(EmitTo::All)?, occupied.as_ref()));
        let states = states.collect::<Result<_>>()?;
        Ok(Saved {
            groups: keys.first().map_or(1, |key| key.len()),
            keys,
            states,
            memory: self.memory.take(),
        })
    }

    fn add_saved(&mut self, saved: Saved) -> Result<()> {
        if saved.groups > 0 {
            let found = self.index.find(&saved.keys, saved.groups)?;
            self.occupy(&found, None);
            for (state, saved) in self.states.iter_mut().zip(&saved.states) {
                state.merge(saved, &found, self.index.groups())?;
            }
        }
        drop(saved.memory);
        self.account()
    }

    /// Empties the table, for another to [`Self::merge`].
    pub fn save(&mut self) -> Result<Saved> {
        let saved = self.take_groups(GroupIndex::empty(self.code_types.len()))?;
        self.extents = vec![Extent::default(); self.code_types.len()];
        Ok(Saved {
            keys: self.decode(saved.keys)?,
            ..saved
        })
    }

    pub fn merge(&mut self, saved: Saved) -> Result<()> {
        if saved.groups == 0 {
            return Ok(());
        }
        let keys = self.encode(&saved.keys)?;
        self.fit(&keys)?;
        self.add_saved(Saved { keys, ..saved })
    }

    /// The keys, and the readings of each state.
    pub fn finish(mut self) -> Result<(Vec<ArrayRef>, Vec<Vec<ArrayRef>>)> {
        let (codes, occupied) = self.take_codes(GroupIndex::empty(0))?;
        let keys = self.decode(codes)?;
        let figures = self
            .states
            .into_iter()
            .map(|state| select(state.finish()?, occupied.as_ref()));
        Ok((keys, figures.collect::<Result<_>>()?))
    }
}

fn select(columns: Vec<ArrayRef>, occupied: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
    match occupied {
        None => Ok(columns),
        Some(occupied) => columns
            .iter()
            .map(|column| Ok(filter(column, occupied)?))
            .collect(),
    }
}
