//! Rows to a file in another format.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_foreign::{ExportOptions, Format, Imported, SpssSidecar, TableWriter};
use pulse_format::Schema;
use pulse_table_providers::{CohortFile, Existing, LocalFile, OpenCohort, StagedFile};

use super::{Cohorts, Import, sidecars};
use crate::LabelBinding;
use crate::call::Watch;

/// A table to write.
#[derive(Clone, Debug)]
pub struct Export {
    /// May be empty in a prediction.
    pub out: String,
    pub format: Format,
    pub options: ExportOptions,
    /// For the records of a cohort. A request has its own.
    pub labels: Vec<LabelBinding>,
}

/// One table to another.
#[derive(Clone, Debug)]
pub struct Conversion {
    pub from: Import,
    pub to: Export,
    /// Where to keep the cohort that is made on the way.
    pub keep: Option<String>,
}

/// An export under way. Nothing is left of it unless it is finished.
pub(crate) struct TableFile {
    name: String,
    writer: TableWriter,
    staged: StagedFile,
    pub rows: u64,
}

impl TableFile {
    pub fn write(&mut self, batch: &RecordBatch, total: u64, watch: &Watch) -> Result<()> {
        self.writer.write(batch)?;
        self.rows += batch.num_rows() as u64;
        watch.report("Writing", &self.name, self.rows, total)
    }

    /// Gives the file's size, and the warnings.
    pub fn finish(self, watch: &Watch) -> Result<(u64, Vec<Diagnostic>)> {
        let warnings = self.writer.finish()?;
        let bytes = self.staged.metadata()?.len();
        watch.check()?;
        self.staged.publish()?;
        Ok((bytes, warnings))
    }
}

/// The faults and warnings that do not depend on the values.
pub(crate) fn check_export(export: &Export, schema: &Schema, rows: u64) -> Result<Vec<Diagnostic>> {
    if sidecars::owner(&export.out).is_some() {
        let message = format!(
            "{:?} is the name of a cohort's sidecar; choose another",
            export.out
        );
        return Err(
            Diagnostic::new(codes::PULSE_EXPORT_TARGET_UNSUPPORTED, message)
                .with("path", &export.out),
        );
    }
    TableWriter::check(export.format, &export.out, schema, &export.options, rows)
}

impl Cohorts {
    pub fn begin_export(
        &self,
        export: &Export,
        schema: &Schema,
        existing: Existing,
        watch: &Watch,
    ) -> Result<TableFile> {
        let Export {
            out,
            format,
            options,
            ..
        } = export;
        self.root.create_folder_of(out)?;
        let staged = self.stage(out, existing, watch)?;
        let file = staged
            .file()
            .try_clone()
            .map_err(|error| staged.unwritable(error))?;
        let writer = TableWriter::new(*format, out, schema, options, file)?;
        Ok(TableFile {
            name: out.clone(),
            writer,
            staged,
            rows: 0,
        })
    }

    /// The cohort that a conversion goes through. Unless it is kept, it never has a name.
    pub fn convertible(
        &self,
        conversion: &Conversion,
        watch: &Watch,
    ) -> Result<(Arc<OpenCohort>, Imported)> {
        let Conversion { from, to, keep } = conversion;
        // A fault of the output is found before the long wait.
        TableWriter::check_target(to.format, &to.out, &to.options)?;
        let table = self.table(from, watch)?;
        self.root.create_folder_of(&to.out)?;
        let beside = self.stage(&to.out, Existing::Replace, watch)?;
        let (file, imported) = match keep {
            Some(name) => {
                if self.stage(name, Existing::Replace, watch)?.path() == beside.path() {
                    let message =
                        format!("{name:?} is both the output and the cohort to keep; rename one");
                    return Err(Diagnostic::new(codes::SERVICE_VALIDATION, message));
                }
                let imported = self.import_to(from, name, watch)?;
                (self.root.open(name)?, imported)
            }
            None => {
                let folder = beside.path().parent().unwrap_or(beside.path());
                let unwritable = |error| beside.unwritable(error);
                let file = tempfile::tempfile_in(folder).map_err(unwritable)?;
                let imported = table.read(&from.options, Some((folder, &file)), watch)?;
                let metadata = file.metadata().map_err(unwritable)?;
                (
                    LocalFile {
                        file,
                        metadata,
                        path: beside.path().into(),
                    },
                    imported,
                )
            }
        };
        let file = CohortFile {
            name: table.name,
            file,
            anchor: None,
        };
        Ok((
            OpenCohort::local(file, None, &self.columns, |_, _| {})?,
            imported,
        ))
    }

    /// The sidecar of the cohort `name`, which must be fresh if it is there.
    pub fn spss_sidecar(&self, name: &str, watch: &Watch) -> Result<Option<SpssSidecar>> {
        let found = self.locate(name, watch)?;
        let sidecar = found
            .spss
            .as_ref()
            .map(|sidecar| sidecars::fresh_spss(sidecar, &found.cohort.file));
        sidecar.transpose()
    }
}
