//! Grouping by a key that is nearly unique.
//!
//! One hash table of millions of groups misses the cache on every row, and merging two is serial.
//! Rows are instead dealt into buckets by their key, and each bucket is then grouped on its own.

use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::{concat, take_arrays};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use pulse_table_providers::own_bytes;

use super::rows::Rows;
use super::table::{GroupTable, Saved};

const BUCKET_BITS: u32 = 8;
const BUCKETS: usize = 1 << BUCKET_BITS;

pub(super) struct Buckets {
    buckets: Vec<Bucket>,
    pub memory: MemoryReservation,
}

/// Everything that belongs to some share of the keys.
#[derive(Default)]
pub(super) struct Bucket {
    saved: Vec<Saved>,
    /// Runs of rows, as keys and then values.
    runs: Vec<Vec<ArrayRef>>,
}

/// Labels are left out of the hash, since hashing them means hashing their whole dictionary.
pub(super) fn is_hashed(key: &DataType) -> bool {
    !matches!(key, DataType::Dictionary(..))
}

/// `columns`, which start with `keys`, as one run for each bucket.
fn deal(keys: &[ArrayRef], columns: &[ArrayRef]) -> Result<Vec<Vec<ArrayRef>>> {
    let mut hashes = vec![0; keys[0].len()];
    create_hashes(
        keys.iter().filter(|key| is_hashed(key.data_type())),
        &RandomState::with_seed(1),
        &mut hashes,
    )?;
    let bucket = |hash: u64| (hash >> (u64::BITS - BUCKET_BITS)) as usize;
    let mut starts = [0u32; BUCKETS + 1];
    hashes
        .iter()
        .for_each(|&hash| starts[bucket(hash) + 1] += 1);
    (1..=BUCKETS).for_each(|index| starts[index] += starts[index - 1]);
    let (mut next, mut order) = (starts, vec![0; hashes.len()]);
    for (&hash, row) in hashes.iter().zip(0..) {
        order[next[bucket(hash)] as usize] = row;
        next[bucket(hash)] += 1;
    }
    let columns = take_arrays(columns, &UInt32Array::from(order), None)?;
    let run = |ends: &[u32]| {
        columns
            .iter()
            .map(|column| column.slice(ends[0] as usize, (ends[1] - ends[0]) as usize))
            .collect()
    };
    Ok(starts.windows(2).map(run).collect())
}

impl Buckets {
    pub fn new(memory: MemoryReservation) -> Self {
        Self {
            buckets: Vec::new(),
            memory,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    fn all(&mut self) -> &mut [Bucket] {
        self.buckets.resize_with(BUCKETS, Bucket::default);
        &mut self.buckets
    }

    pub fn add_rows(&mut self, mut rows: Rows) -> Result<()> {
        rows.compact()?;
        let columns = [rows.keys.as_slice(), &rows.values].concat();
        self.memory
            .try_grow(columns.iter().map(|column| own_bytes(column)).sum())?;
        for (run, bucket) in deal(&rows.keys, &columns)?.into_iter().zip(self.all()) {
            bucket.runs.push(run);
        }
        Ok(())
    }

    pub fn add_saved(&mut self, saved: Saved) -> Result<()> {
        if saved.groups == 0 {
            return Ok(());
        }
        self.memory.try_grow(saved.memory.free())?;
        let columns: Vec<ArrayRef> = saved
            .keys
            .iter()
            .chain(saved.states.iter().flatten())
            .cloned()
            .collect();
        for (run, bucket) in deal(&saved.keys, &columns)?.into_iter().zip(self.all()) {
            let groups = run[0].len();
            let mut run = run.into_iter();
            let keys = run.by_ref().take(saved.keys.len()).collect();
            let states = saved
                .states
                .iter()
                .map(|state| run.by_ref().take(state.len()).collect())
                .collect();
            bucket.saved.push(Saved {
                keys,
                states,
                groups,
                memory: saved.memory.new_empty(),
            });
        }
        Ok(())
    }

    /// Takes over the rows of a later partition.
    pub fn append(&mut self, later: Self) -> Result<()> {
        self.memory.try_grow(later.memory.free())?;
        for (bucket, later) in self.all().iter_mut().zip(later.buckets) {
            bucket.runs.extend(later.runs);
        }
        Ok(())
    }

    pub fn into_parts(self) -> (Vec<Bucket>, MemoryReservation) {
        (self.buckets, self.memory)
    }
}

impl Bucket {
    pub fn fill(self, table: &mut GroupTable, keys: usize) -> Result<()> {
        self.saved
            .into_iter()
            .try_for_each(|saved| table.merge(saved))?;
        let Some(first) = self.runs.first() else {
            return Ok(());
        };
        let column = |position: usize| {
            concat(
                &self
                    .runs
                    .iter()
                    .map(|run| run[position].as_ref())
                    .collect::<Vec<_>>(),
            )
        };
        let mut columns = (0..first.len())
            .map(column)
            .collect::<Result<Vec<_>, _>>()?;
        let (count, values) = (columns[0].len(), columns.split_off(keys));
        if count == 0 {
            Ok(())
        } else {
            table.update(Rows {
                keys: columns,
                values,
                count,
                mask: None,
            })
        }
    }
}
