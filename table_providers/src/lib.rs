//! Cohorts as DataFusion tables: where their files are, how they are scanned, and what is cached.

mod block;
mod cache;
mod pool;
mod pruning;
mod root;
mod scan;
mod source;
mod staged;
mod table;
#[cfg(test)]
mod tests;

pub use block::own_bytes;
pub use cache::ColumnCache;
pub use pool::CacheFirstPool;
pub use root::{DataRoot, LocalFile};
pub use scan::CohortScanExec;
pub use source::{CohortFile, OpenCohort};
pub use staged::{Existing, StagedFile};
pub use table::CohortTable;
