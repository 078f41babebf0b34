use std::fmt;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

use crate::ColumnCache;

/// A memory pool that empties the column cache before it refuses a query anything.
#[derive(Debug)]
pub struct CacheFirstPool {
    pool: Arc<dyn MemoryPool>,
    cache: Arc<ColumnCache>,
}

impl CacheFirstPool {
    /// The pool is a fair one: a greedy pool lets one partition of a large sort starve the rest.
    pub fn new(size: usize, cache_budget: usize) -> Self {
        let pool: Arc<dyn MemoryPool> = Arc::new(FairSpillPool::new(size));
        Self {
            cache: Arc::new(ColumnCache::new(cache_budget, &pool)),
            pool,
        }
    }

    pub fn cache(&self) -> &Arc<ColumnCache> {
        &self.cache
    }
}

impl fmt::Display for CacheFirstPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.pool, formatter)
    }
}

impl MemoryPool for CacheFirstPool {
    fn name(&self) -> &str {
        "cache-first"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.pool.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.pool.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        if self.try_grow(reservation, additional).is_err() {
            self.pool.grow(reservation, additional);
        }
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.pool.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        loop {
            match self.pool.try_grow(reservation, additional) {
                Err(_) if self.cache.give_way() => {}
                outcome => return outcome,
            }
        }
    }

    fn reserved(&self) -> usize {
        self.pool.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.pool.memory_limit()
    }
}
