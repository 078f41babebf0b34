//! Runs the pieces of a window's work side by side.

use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::execute::operator::joined;

/// Fewer rows than this are done sooner than another thread wakes.
const SHARED_ROWS: usize = 1 << 14;

/// Work runs on blocking threads, which leaves the query's own free to notice a cancellation.
#[derive(Clone)]
pub(super) struct Workers {
    threads: usize,
    is_inline: bool,
    memory: Arc<MemoryReservation>,
    abandoned: CancellationToken,
}

impl Workers {
    /// Dropping the guard tells long loops to stop.
    pub fn new(name: &str, context: &TaskContext) -> (Self, DropGuard) {
        let abandoned = CancellationToken::new();
        let workers = Self {
            threads: context.session_config().target_partitions(),
            is_inline: false,
            memory: Arc::new(MemoryConsumer::new(name).register(context.memory_pool())),
            abandoned: abandoned.clone(),
        };
        (workers, abandoned.drop_guard())
    }

    pub fn expect_rows(&mut self, rows: usize) {
        self.is_inline = rows < SHARED_ROWS;
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Held until the last result has been read.
    pub fn memory(&self) -> &MemoryReservation {
        &self.memory
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.is_cancelled()
    }

    pub fn check_wanted(&self) -> Result<()> {
        match self.is_abandoned() {
            true => datafusion::common::exec_err!("the window is no longer wanted"),
            false => Ok(()),
        }
    }

    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.is_inline {
            return work(&self);
        }
        joined(SpawnedTask::spawn_blocking(move || work(&self))).await
    }

    /// The results in order, of work that is taken up as threads come free.
    pub async fn map<Item: Send + 'static, T: Send + 'static>(
        &self,
        items: Vec<Item>,
        work: impl Fn(&Self, Item) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let (this, work) = (self.clone(), Arc::new(work));
        let tasks = stream::iter(items.into_iter().enumerate()).map(move |(index, item)| {
            let work = work.clone();
            this.clone().run(move |this| Ok((index, work(this, item)?)))
        });
        let mut results: Vec<(usize, T)> = tasks
            .buffer_unordered(self.threads)
            .boxed()
            .try_collect()
            .await?;
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// The results in order, made a little ahead of their reader.
    pub fn stream<Item: Send + 'static, T: Send + 'static>(
        self,
        items: Vec<Item>,
        work: impl Fn(Item) -> Result<T> + Send + Sync + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let (threads, work) = (self.threads, Arc::new(work));
        let tasks = stream::iter(items).map(move |item| {
            let work = work.clone();
            self.clone().run(move |_| work(item))
        });
        tasks.buffered(threads).boxed()
    }
}
