//! The cohorts made from tables that requests name.
//!
//! An entry is `<source>-<version>.pulse` and its sidecars, each published whole. Nothing else is
//! shared, so any number of processes may use one cache; a lock only spares them repeated work.

use std::collections::HashMap;
use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_foreign::{Format, ImportOptions};
use pulse_table_providers::{CohortFile, DataRoot, Existing, LocalFile};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::reading::Table;
use super::{ImportSettings, sidecars};
use crate::call::Watch;

/// The import's notes. This file's time is when the entry was last used.
const NOTES: &str = ".notes.json";
/// How long another import of the same source is waited for, in case its process has stalled.
const PATIENCE: Duration = Duration::from_secs(20);

pub(super) struct ImportCache {
    settings: ImportSettings,
    /// For a user with no cache folder that can be written to.
    fallback: OnceLock<io::Result<TempDir>>,
}

pub(super) struct Entry {
    pub cohort: CohortFile,
    pub spss: Option<LocalFile>,
    notes: LocalFile,
}

struct Key {
    source: String,
    /// The cohort's file name.
    name: String,
}

impl Entry {
    pub fn notes(&self) -> Option<Vec<Diagnostic>> {
        serde_json::from_slice(&sidecars::read(&self.notes).ok()?).ok()
    }
}

impl Key {
    fn of(table: &Table) -> Self {
        let digest = |bytes: &[u8]| -> String {
            Sha256::digest(bytes)[..16]
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect()
        };
        let source = digest(table.file.path.as_os_str().as_encoded_bytes());
        let version = format!(
            "{} {} {}",
            table.file.version(),
            table.format,
            env!("CARGO_PKG_VERSION")
        );
        Self {
            name: format!("{source}-{}.pulse", digest(version.as_bytes())),
            source,
        }
    }
}

impl ImportCache {
    pub fn new(settings: ImportSettings) -> Self {
        Self {
            settings,
            fallback: OnceLock::new(),
        }
    }

    /// Marks the entry as used.
    pub fn find(&self, table: &Table) -> Option<Entry> {
        let (root, name) = (DataRoot::unconfined(self.folder()?), Key::of(table).name);
        let notes = root.find(&format!("{name}{NOTES}"))?;
        drop(notes.file.set_modified(SystemTime::now()));
        let spss = match table.format {
            Format::Spss => Some(root.find(&format!("{name}{}", sidecars::SPSS))?),
            _ => None,
        };
        let cohort = CohortFile {
            name: table.name.clone(),
            file: root.find(&name)?,
            anchor: None,
        };
        Some(Entry {
            cohort,
            spss,
            notes,
        })
    }

    /// Forgets an entry that turned out to be damaged.
    pub fn discard(&self, table: &Table) {
        drop(
            self.folder()
                .map(|folder| std::fs::remove_file(folder.join(Key::of(table).name))),
        );
    }

    pub fn import(&self, table: &Table, watch: &Watch) -> Result<Entry> {
        let (budget, folder, key) = (self.budget()?, self.create_folder()?, Key::of(table));
        let _turn = Turn::wait(
            folder.join(format!("{}.lock", key.source)),
            &table.name,
            watch,
        )?;
        if let Some(entry) = self.find(table) {
            return Ok(entry);
        }
        watch.report("Importing", &table.name, 0, 1)?;
        wait_until_settled(&table.file);
        let root = DataRoot::unconfined(folder);
        let cohort = root.stage(&key.name, Existing::Replace)?;
        let imported = table.import_to(&cohort, &ImportOptions::default(), watch)?;
        if let Some(spss) = &imported.spss {
            sidecars::stage_spss(&root, &key.name, &cohort, spss)?.publish()?;
        }
        let notes = serde_json::to_vec(&imported.notes).map_err(Diagnostic::internal)?;
        sidecars::stage(&root, &format!("{}{NOTES}", key.name), &notes)?.publish()?;
        cohort.publish()?;
        let entry = self.find(table);
        evict(folder, &key, budget);
        let lost = || io::Error::other("its import was removed at once; send the request again");
        entry.ok_or_else(|| Diagnostic::io("read", &table.name, lost()))
    }

    fn budget(&self) -> Result<u64> {
        let setting = &self.settings.cache_bytes;
        setting.replace('_', "").parse().map_err(|_| {
            let message =
                format!("PULSE_IMPORT_CACHE_BYTES is {setting:?}; set it to a number of bytes");
            Diagnostic::new(codes::CLI_INPUT, message)
        })
    }

    fn folder(&self) -> Option<&Path> {
        match self.fallback.get() {
            Some(fallback) => fallback.as_ref().ok().map(TempDir::path),
            None => self.settings.cache_folder.as_deref(),
        }
    }

    fn create_folder(&self) -> Result<&Path> {
        let is_usable = |folder: &&Path| {
            create_private(folder)
                .and_then(|()| tempfile::tempfile_in(folder))
                .is_ok()
        };
        if let Some(folder) = self.folder().filter(is_usable) {
            return Ok(folder);
        }
        let fallback = self.fallback.get_or_init(|| {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            builder.prefix("pulse-imports-").tempdir()
        });
        fallback.as_ref().map(TempDir::path).map_err(|error| {
            let message = format!("there is nowhere to import the table to ({error}); set XDG_CACHE_HOME to a folder that can be written to");
            Diagnostic::new(codes::DATA_FILE, message)
        })
    }
}

fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// File times move in ticks, and a write in the same tick as the last would not change the
/// file's version. Once that tick is over, every write does.
fn wait_until_settled(source: &LocalFile) {
    let Ok(modified) = source.metadata.modified() else {
        return;
    };
    let since_epoch = modified
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    let tick = Duration::from_millis(if since_epoch.subsec_nanos() == 0 {
        2000
    } else {
        20
    });
    std::thread::sleep(tick.saturating_sub(modified.elapsed().unwrap_or(tick)));
}

/// The right to import one source. The system ends it if its process dies.
struct Turn {
    path: PathBuf,
    _lock: File,
}

impl Turn {
    /// None if the turn did not come in time, or the file system has no locks.
    fn wait(path: PathBuf, name: &str, watch: &Watch) -> Result<Option<Self>> {
        let (Ok(lock), start) = (File::create(&path), Instant::now()) else {
            return Ok(None);
        };
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(Self { path, _lock: lock })),
                Err(TryLockError::WouldBlock) if start.elapsed() < PATIENCE => {
                    watch.report("Waiting for another import of", name, 0, 1)?;
                    std::thread::sleep(Duration::from_millis(20));
                }
                Err(_) => return Ok(None),
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        drop(std::fs::remove_file(&self.path));
    }
}

/// Removes the other versions of `newest`'s source, then the least recently used entries until
/// `budget` holds. Whoever has one open goes on reading it.
fn evict(folder: &Path, newest: &Key, budget: u64) {
    #[derive(Default)]
    struct Usage {
        used: Option<SystemTime>,
        bytes: u64,
        files: Vec<PathBuf>,
    }
    let mut entries = HashMap::<String, Usage>::new();
    for file in folder.read_dir().into_iter().flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        let stem = name
            .split_once(".pulse")
            .filter(|(stem, _)| stem.find('-') == Some(newest.source.len()));
        if let Some(((stem, _), metadata)) = stem.zip(file.metadata().ok()) {
            let usage = entries.entry(format!("{stem}.pulse")).or_default();
            usage.used = usage.used.max(metadata.modified().ok());
            usage.bytes += metadata.len();
            usage.files.push(file.path());
        }
    }
    let mut bytes = entries.remove(&newest.name).map_or(0, |usage| usage.bytes);
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_by_key(|(_, usage)| std::cmp::Reverse(usage.used));
    for (name, usage) in entries {
        let is_stale = name.starts_with(&newest.source);
        bytes += if is_stale { 0 } else { usage.bytes };
        if is_stale || bytes > budget {
            usage
                .files
                .iter()
                .for_each(|file| drop(std::fs::remove_file(file)));
        }
    }
}
