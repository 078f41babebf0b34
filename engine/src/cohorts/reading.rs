//! One reading of a table by the importer.

use std::fs::File;
use std::path::Path;

use pulse_diagnostics::{Diagnostic, Result};
use pulse_foreign::{Format, ImportOptions, Imported, Source};
use pulse_table_providers::{LocalFile, StagedFile};

use crate::call::Watch;

pub(super) struct Table {
    /// What messages call it.
    pub name: String,
    pub file: LocalFile,
    pub format: Format,
}

impl Table {
    pub fn import_to(
        &self,
        cohort: &StagedFile,
        options: &ImportOptions,
        watch: &Watch,
    ) -> Result<Imported> {
        let folder = cohort.path().parent().unwrap_or(Path::new("."));
        self.read(options, Some((folder, cohort.file())), watch)
    }

    /// `target` is a folder for scratch files, and the cohort. Without it, nothing is written.
    pub fn read(
        &self,
        options: &ImportOptions,
        target: Option<(&Path, &File)>,
        watch: &Watch,
    ) -> Result<Imported> {
        let unreadable = |error| Diagnostic::io("read", &self.name, error);
        let source = Source {
            name: self.name.clone(),
            file: self.file.file.try_clone().map_err(unreadable)?,
            format: self.format,
        };
        let verb = if target.is_some() {
            "Importing"
        } else {
            "Checking"
        };
        let progress = |done, total| watch.report(verb, &self.name, done, total);
        let imported = match target {
            Some((scratch, cohort)) => {
                pulse_foreign::import(&source, options, scratch, cohort, &progress)
            }
            None => pulse_foreign::predict(&source, options, &progress),
        };
        // Whatever was made of a changing file, a result or a fault, is not to be believed.
        self.file.check_unchanged().map_err(unreadable)?;
        imported
    }
}
