//! The files that are named after a cohort.

use std::io::{Read, Write};
use std::time::SystemTime;

use pulse_diagnostics::{Diagnostic, Result};
use pulse_foreign::SpssSidecar;
use pulse_table_providers::{DataRoot, Existing, LocalFile, StagedFile};

/// Marks a managed import.
pub(super) const META: &str = ".meta.json";
pub(super) const SPSS: &str = SpssSidecar::SUFFIX;
const INDEX_MANIFEST: &str = ".indexes.json";

/// The name of the cohort that `name` is a sidecar of.
pub(super) fn owner(name: &str) -> Option<&str> {
    // `<cohort>[#<shard>].<hash of the keys>.idx`, and its filter.
    let of_index = || {
        let index = name
            .strip_suffix(".bloom")
            .map(|index| index.trim_end_matches(".idx"));
        let (indexed, keys) = index.or(name.strip_suffix(".idx"))?.rsplit_once('.')?;
        let is_hash = keys.len() == 16 && keys.bytes().all(|digit| digit.is_ascii_hexdigit());
        indexed.split('#').next().filter(|_| is_hash)
    };
    [META, SPSS, INDEX_MANIFEST]
        .into_iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .or_else(of_index)
}

pub(super) fn read(sidecar: &LocalFile) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = (&sidecar.file).read_to_end(&mut bytes);
    read.map_err(|error| Diagnostic::io("read", "the cohort's sidecar", error))?;
    Ok(bytes)
}

/// `name` with its content, ready to publish.
pub(super) fn stage(root: &DataRoot, name: &str, content: &[u8]) -> Result<StagedFile> {
    let staged = root.stage(name, Existing::Replace)?;
    staged
        .file()
        .write_all(content)
        .map_err(|error| staged.unwritable(error))?;
    Ok(staged)
}

/// The SPSS sidecar of the finished `cohort`, which is to be called `name`.
pub(super) fn stage_spss(
    root: &DataRoot,
    name: &str,
    cohort: &StagedFile,
    spss: &SpssSidecar,
) -> Result<StagedFile> {
    let modified = cohort
        .metadata()?
        .modified()
        .unwrap_or(SystemTime::UNIX_EPOCH);
    stage(
        root,
        &format!("{name}{SPSS}"),
        &spss.to_json(cohort.file(), modified)?,
    )
}

/// Fails unless `sidecar` was written for this `cohort`.
pub(super) fn fresh_spss(sidecar: &LocalFile, cohort: &LocalFile) -> Result<SpssSidecar> {
    let spss = SpssSidecar::parse(&read(sidecar)?)?;
    spss.check_fresh(
        &cohort.file,
        cohort.metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
    )?;
    Ok(spss)
}
