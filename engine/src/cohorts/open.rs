//! From a name to an open cohort, whatever kind of table the name leads to.

use std::sync::Arc;

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_table_providers::{CohortFile, LocalFile, OpenCohort};

use super::import_cache::Entry;
use super::reading::Table;
use super::recognise::table_format;
use super::{Cohorts, sidecars};
use crate::call::{Call, Watch};
use crate::respond::abridge;

/// When a caller is told how a table was read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Notes {
    OnFirstUse,
    Always,
}

/// A `.pulse` file and its sidecar.
pub(super) struct Located {
    pub cohort: CohortFile,
    pub spss: Option<LocalFile>,
}

enum Named {
    Cohort(CohortFile),
    Table(Table),
}

impl Cohorts {
    pub async fn open(
        self: &Arc<Self>,
        name: &str,
        told: Notes,
    ) -> Result<(Arc<OpenCohort>, Vec<Diagnostic>)> {
        let call = Call::current();
        let table = match self.named(name, &call)? {
            Named::Table(table) => table,
            Named::Cohort(cohort) => {
                if let Some(renewal) = self.renewal(&cohort.name) {
                    // A data root that cannot be written to still answers requests.
                    drop(self.work(move |cohorts, _| cohorts.renew(renewal)).await);
                }
                return Ok((self.read(self.with_sidecar(cohort))?, Vec::new()));
            }
        };
        if let Some(entry) = self.import_cache.find(&table) {
            let notes = match told {
                Notes::Always => entry.notes(),
                Notes::OnFirstUse => Some(Vec::new()),
            };
            if let Some((open, notes)) = self.read(entry.into()).ok().zip(notes) {
                return Ok((open, abridge(&self.limits, notes)));
            }
            self.import_cache.discard(&table);
        }
        let entry = self
            .work(move |cohorts, watch| cohorts.cached(&table, watch))
            .await?;
        let notes = abridge(&self.limits, entry.notes().unwrap_or_default());
        call.keep_notes(&notes);
        Ok((self.read(entry.into())?, notes))
    }

    pub(super) fn locate(&self, name: &str, watch: &Watch) -> Result<Located> {
        match self.named(name, &watch.call)? {
            Named::Cohort(cohort) => Ok(self.with_sidecar(cohort)),
            Named::Table(table) => self.cached(&table, watch).map(Located::from),
        }
    }

    fn named(&self, name: &str, call: &Call) -> Result<Named> {
        let cohort = CohortFile::open(&self.root, name)?;
        call.reads(&cohort.file.path);
        match (table_format(&cohort.name, &cohort.file), &cohort.anchor) {
            (None, _) => Ok(Named::Cohort(cohort)),
            (Some(format), None) => Ok(Named::Table(Table {
                name: cohort.name,
                file: cohort.file,
                format,
            })),
            (Some(_), Some(_)) => {
                let message = "only a shard archive has parts; leave out the `#`, or import a workbook with its `sheet`";
                Err(Diagnostic::new(codes::PULSE_ARCHIVE_MAGIC_INVALID, message).at(name))
            }
        }
    }

    pub(super) fn with_sidecar(&self, cohort: CohortFile) -> Located {
        let spss = self
            .root
            .find(&format!("{}{}", cohort.name, sidecars::SPSS));
        Located { cohort, spss }
    }

    fn cached(&self, table: &Table, watch: &Watch) -> Result<Entry> {
        self.import_cache.import(table, watch).map_err(|mut fault| {
            // A message gives an option's flag after its key.
            if fault.message.contains("` (--") {
                fault.message += ". Only an import takes options: call pulse_import (or run `pulse import`), then name the cohort that it makes";
            }
            fault.at(&table.name)
        })
    }

    /// A sidecar that is damaged or stale is passed over.
    pub(super) fn read(&self, Located { cohort, spss }: Located) -> Result<Arc<OpenCohort>> {
        OpenCohort::local(cohort, spss.as_ref(), &self.columns, |open, file| {
            if let Some(Ok(spss)) = spss
                .as_ref()
                .map(|sidecar| sidecars::fresh_spss(sidecar, file))
            {
                open.relabel(|field| spss.shown_labels(field));
                let weight = spss
                    .weight_variable()
                    .filter(|name| open.fields.position(name).is_some());
                open.suggested_weight = weight.map(Into::into);
            }
        })
    }
}

impl From<Entry> for Located {
    fn from(Entry { cohort, spss, .. }: Entry) -> Self {
        Self { cohort, spss }
    }
}
