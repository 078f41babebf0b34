use std::collections::HashMap;
use std::sync::Arc;

use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryPool, MemoryReservation, UnboundedMemoryPool,
};
use parking_lot::Mutex;
use pulse_diagnostics::Result;

use crate::OpenCohort;
use crate::block::Block;
use crate::source::Identity;

/// Each open cohort holds a file descriptor.
const MOST_COHORTS: usize = 64;

/// Keeps the schemas and transposed columns of recently used cohorts, and never an answer.
#[derive(Debug)]
pub struct ColumnCache {
    budget: usize,
    contents: Mutex<Contents>,
}

/// When something was last used, counted in scans and opens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn(u64);

#[derive(Debug)]
struct Contents {
    now: Turn,
    memory: MemoryReservation,
    cohorts: HashMap<String, CachedCohort>,
}

#[derive(Debug)]
struct CachedCohort {
    open: Arc<OpenCohort>,
    used: Turn,
    schema_bytes: usize,
    columns: HashMap<usize, CachedColumn>,
}

#[derive(Debug, Default)]
struct CachedColumn {
    used: Turn,
    bytes: usize,
    blocks: HashMap<u64, Arc<Block>>,
}

impl ColumnCache {
    /// A cache of at most `budget` bytes, reserved from `pool`.
    pub fn new(budget: usize, pool: &Arc<dyn MemoryPool>) -> Self {
        let memory = MemoryConsumer::new("column cache").register(pool);
        let contents = Contents {
            now: Turn::default(),
            memory,
            cohorts: HashMap::new(),
        };
        Self {
            budget,
            contents: Mutex::new(contents),
        }
    }

    /// For a process that answers once, where keeping columns would only cost time.
    pub fn disabled() -> Self {
        Self::new(0, &(Arc::new(UnboundedMemoryPool::default()) as _))
    }

    pub fn bytes(&self) -> usize {
        self.contents.lock().memory.size()
    }

    /// Drops the least recently used column or schema. Returns whether there was one.
    pub(crate) fn give_way(&self) -> bool {
        self.contents.lock().evict_older_than(Turn(u64::MAX))
    }

    pub(crate) fn cohort(
        &self,
        identity: &Identity,
        open: impl FnOnce() -> Result<OpenCohort>,
    ) -> Result<Arc<OpenCohort>> {
        if let Some(open) = self.contents.lock().current(identity) {
            return Ok(open);
        }
        let open = Arc::new(open()?);
        let fields = &open.cohort.schema().fields;
        let labels: usize = fields
            .iter()
            .map(|field| field.dictionary.values().get_array_memory_size())
            .sum();
        let entries: usize = open
            .cohort
            .groups()
            .iter()
            .map(|group| group.entry_count * group.entry_width)
            .sum();
        let schema_bytes = size_of_val(fields.as_slice()) + labels + entries;

        let mut contents = self.contents.lock();
        // Another request may have opened it meanwhile.
        if let Some(open) = contents.current(identity) {
            return Ok(open);
        }
        let used = contents.now;
        while contents.cohorts.len() >= MOST_COHORTS && contents.evict_older_than(used) {}
        if contents.make_room(schema_bytes, self.budget, used) {
            let cached = CachedCohort {
                open: open.clone(),
                used,
                schema_bytes,
                columns: HashMap::new(),
            };
            contents.cohorts.insert(identity.location.clone(), cached);
        }
        Ok(open)
    }

    /// Marks the columns that a scan is about to read, so that it does not evict its own blocks:
    /// a scan larger than the cache then keeps its first part instead of nothing.
    pub(crate) fn begin_scan(&self, open: &Arc<OpenCohort>, positions: &[usize]) -> Turn {
        let mut contents = self.contents.lock();
        contents.now.0 += 1;
        let now = contents.now;
        if let Some(cohort) = contents.holding(open) {
            cohort.used = now;
            positions
                .iter()
                .for_each(|&position| cohort.columns.entry(position).or_default().used = now);
        }
        now
    }

    pub(crate) fn blocks(
        &self,
        open: &Arc<OpenCohort>,
        positions: &[usize],
        index: u64,
    ) -> Vec<Option<Arc<Block>>> {
        let mut contents = self.contents.lock();
        let columns = contents.holding(open).map(|cohort| &cohort.columns);
        positions
            .iter()
            .map(|position| columns?.get(position)?.blocks.get(&index).cloned())
            .collect()
    }

    pub(crate) fn keep(
        &self,
        open: &Arc<OpenCohort>,
        position: usize,
        index: u64,
        block: &Arc<Block>,
        scan: Turn,
    ) {
        let bytes = block.bytes();
        let mut contents = self.contents.lock();
        let is_wanted = contents
            .column(open, position)
            .is_some_and(|column| !column.blocks.contains_key(&index));
        if !is_wanted || !contents.make_room(bytes, self.budget, scan) {
            return;
        }
        match contents.column(open, position) {
            Some(column) => {
                column.bytes += bytes;
                column.blocks.insert(index, block.clone());
            }
            None => contents.memory.shrink(bytes),
        }
    }
}

impl Contents {
    /// The cached cohort if it is this version. An older version is dropped.
    fn current(&mut self, identity: &Identity) -> Option<Arc<OpenCohort>> {
        self.now.0 += 1;
        let cohort = self.cohorts.get_mut(&identity.location)?;
        if cohort.open.identity != *identity {
            self.remove(&identity.location);
            return None;
        }
        cohort.used = self.now;
        Some(cohort.open.clone())
    }

    /// Blocks share their labels with one opening of the cohort, so only that one may use them.
    fn holding(&mut self, open: &Arc<OpenCohort>) -> Option<&mut CachedCohort> {
        self.cohorts
            .get_mut(&open.identity.location)
            .filter(|cohort| Arc::ptr_eq(&cohort.open, open))
    }

    fn column(&mut self, open: &Arc<OpenCohort>, position: usize) -> Option<&mut CachedColumn> {
        self.holding(open)?.columns.get_mut(&position)
    }

    fn make_room(&mut self, bytes: usize, budget: usize, turn: Turn) -> bool {
        while self.memory.size() + bytes > budget || self.memory.try_grow(bytes).is_err() {
            if bytes > budget || !self.evict_older_than(turn) {
                return false;
            }
        }
        true
    }

    fn evict_older_than(&mut self, turn: Turn) -> bool {
        // A schema goes only after its columns.
        let candidates = self.cohorts.iter().map(|(location, cohort)| {
            let oldest = cohort.columns.iter().min_by_key(|(_, column)| column.used);
            let (used, position) =
                oldest.map_or((cohort.used, None), |(&at, column)| (column.used, Some(at)));
            (used, location, position)
        });
        let Some((_, location, position)) = candidates.min().filter(|(used, ..)| *used < turn)
        else {
            return false;
        };
        let location = location.clone();
        match position
            .and_then(|position| self.cohorts.get_mut(&location)?.columns.remove(&position))
        {
            Some(column) => self.memory.shrink(column.bytes),
            None => self.remove(&location),
        }
        true
    }

    fn remove(&mut self, location: &str) {
        if let Some(cohort) = self.cohorts.remove(location) {
            let columns: usize = cohort.columns.values().map(|column| column.bytes).sum();
            self.memory.shrink(cohort.schema_bytes + columns);
        }
    }
}
