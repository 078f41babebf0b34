use std::path::Path;

use pulse_diagnostics::{Diagnostic, Result};
use pulse_foreign::{Format, ImportOptions, Source};
use pulse_table_providers::DataRoot;
use serde_json::json;

use crate::Envelope;

/// Imports `source` to `target`, which appears whole or not at all.
pub(crate) fn import(
    root: &DataRoot,
    source: &str,
    format: Format,
    target: &Path,
    options: &ImportOptions,
) -> Result<Envelope> {
    let source = Source {
        name: source.to_owned(),
        file: root.open(source)?.file,
        format,
    };
    let unwritable = |error| Diagnostic::io("write", target.display(), error);
    let folder = target
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let staged = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;
    let imported =
        pulse_foreign::import(&source, options, folder, staged.as_file(), &|_, _| Ok(()))?;
    staged
        .persist(target)
        .map_err(|error| unwritable(error.error))?;
    Envelope::new(&json!({"rows_imported": imported.rows}), imported.notes)
}
