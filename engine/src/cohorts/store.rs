use std::sync::Arc;

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_table_providers::{ColumnCache, DataRoot, Existing, StagedFile};

use super::ImportSettings;
use super::import_cache::ImportCache;
use crate::Limits;
use crate::call::{Watch, blocking};

/// The cohorts under one data root.
pub(crate) struct Cohorts {
    pub(super) root: DataRoot,
    pub(super) settings: ImportSettings,
    pub(super) limits: Limits,
    pub(super) columns: Arc<ColumnCache>,
    pub(super) import_cache: ImportCache,
}

impl Cohorts {
    pub fn new(
        root: DataRoot,
        settings: ImportSettings,
        limits: Limits,
        columns: Arc<ColumnCache>,
    ) -> Self {
        Self {
            import_cache: ImportCache::new(settings.clone()),
            root,
            settings,
            limits,
            columns,
        }
    }

    /// Does work on files, off the query threads.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Watch) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cohorts = self.clone();
        blocking(move |watch| work(&cohorts, watch)).await
    }

    /// Begins an output, which may not be a file that the call reads.
    pub(super) fn stage(
        &self,
        name: &str,
        existing: Existing,
        watch: &Watch,
    ) -> Result<StagedFile> {
        let staged = self.root.stage(name, existing)?;
        if watch.call.has_read(staged.path()) {
            let message =
                format!("{name:?} is both an input and the output; choose another output");
            return Err(Diagnostic::new(codes::SERVICE_VALIDATION, message).with("path", name));
        }
        Ok(staged)
    }
}
