//! Imports that have a handle and a lifetime.

use std::io;
use std::path::Path;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_foreign::{Format, ImportOptions, SpssSidecar};
use pulse_operators::decode::decode;
use pulse_table_providers::{CohortFile, Existing, LocalFile, StagedFile};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::import::listed_notes;
use super::reading::Table;
use super::recognise::{table_format, unknown_format};
use super::{Cohorts, sidecars};
use crate::call::Watch;
use crate::respond::{abridge, fit};
use crate::{Envelope, ImportArguments, Limit};

/// `<cohort>.meta.json`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Meta {
    handle: String,
    imported_at: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expires_at: Option<DateTime<Utc>>,
    /// Pinned unless above 0.
    #[serde(default)]
    ttl_seconds: i64,
    /// Tells the import from a file that was put in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cohort_bytes: Option<u64>,
    /// The source, and how it was read.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Meta {
    fn expiry(&self) -> Option<DateTime<Utc>> {
        self.expires_at.filter(|_| self.ttl_seconds > 0)
    }

    fn expiry_from_now(ttl_seconds: i64) -> Option<DateTime<Utc>> {
        let lifetime = TimeDelta::try_seconds(ttl_seconds).filter(|_| ttl_seconds > 0)?;
        now().checked_add_signed(lifetime)
    }

    fn is_expired(&self) -> bool {
        self.expiry().is_some_and(|expiry| expiry < now())
    }

    fn answer(&self, path: &str, notes: Vec<Diagnostic>) -> Result<Envelope> {
        let mut data = json!({
            "handle": self.handle,
            "path": path,
            "format": "pulse",
            "managed": true,
            "rows_imported": self.rest.get("rows_imported"),
            "imported_at": self.imported_at,
            "expires_at": self.expires_at,
            "ttl_seconds": self.ttl_seconds,
        });
        if let Some(data) = data.as_object_mut() {
            data.retain(|_, value| !value.is_null() && *value != 0);
            data.extend(listed_notes(&notes));
        }
        Envelope::new(&data, notes)
    }
}

/// The source and how it was read, less any schema, which the cohort itself holds.
fn origin(
    source: &str,
    format: Option<Format>,
    rows: u64,
    options: ImportOptions,
) -> Map<String, Value> {
    let options = ImportOptions {
        schema: None,
        ..options
    };
    let source = json!({
        "format": "pulse",
        "source_path": source,
        "source_format": format.map_or("pulse", Format::name),
        "rows_imported": rows,
    });
    let parts = [source, json!(options)];
    parts
        .iter()
        .filter_map(Value::as_object)
        .flat_map(Map::clone)
        .collect()
}

fn as_taken_handle(fault: Diagnostic, handle: &str, path: &str) -> Diagnostic {
    if fault
        .details
        .get("reason")
        .is_none_or(|reason| reason != "exists")
    {
        return fault;
    }
    let fix = "choose another `handle`, or set `overwrite` (--overwrite)";
    let message = format!("the handle {handle:?} is taken; {fix}");
    Diagnostic::new(codes::PULSE_IMPORT_HANDLE_EXISTS, message)
        .with("handle", handle)
        .with("path", path)
}

fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(0)
}

/// In seconds, and 0 for `pin`.
fn parse_lifetime(text: &str) -> Result<i64> {
    const LONGEST: u64 = 1000 * 365 * 86_400;
    match humantime::parse_duration(text).map(|lifetime| lifetime.as_secs()) {
        _ if text == "pin" => Ok(0),
        Ok(seconds @ 1..=LONGEST) => Ok(seconds as i64),
        _ => {
            let message =
                format!("{text:?} is not a lifetime; give one such as 90m or 14d, or pin");
            Err(Diagnostic::new(codes::SERVICE_VALIDATION, message).at("ttl"))
        }
    }
}

fn check_handle(handle: &str) -> Result<()> {
    let is_special = |character: char| character.is_control() || "/\\#".contains(character);
    if !(1..=200).contains(&handle.len()) || handle.starts_with('.') || handle.contains(is_special)
    {
        let message = format!(
            "{handle:?} cannot be a handle; give a `handle` of up to 200 bytes, with no /, \\ or # and no dot first"
        );
        return Err(
            Diagnostic::new(codes::PULSE_IMPORT_FORMAT_UNKNOWN, message).with("handle", handle)
        );
    }
    Ok(())
}

fn default_handle(source: &str) -> String {
    let unpacked = source
        .strip_suffix(".gz")
        .or(source.strip_suffix(".zst"))
        .unwrap_or(source);
    Path::new(unpacked)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Cohorts {
    pub fn import_managed(&self, arguments: ImportArguments, watch: &Watch) -> Result<Envelope> {
        let ImportArguments {
            source,
            format,
            handle,
            ttl,
            overwrite,
            options,
        } = arguments;
        let options: ImportOptions = decode(options.into(), &Value::Null, "")?;
        let ttl_seconds = parse_lifetime(ttl.as_ref().unwrap_or(&self.settings.lifetime))?;
        let (file, format) = self.open_source(&source, format.as_deref())?;
        watch.call.reads(&file.path);
        let wants_copy = Path::new(&source).is_absolute() || handle.is_some() || ttl.is_some();
        let handle = handle.unwrap_or_else(|| default_handle(&source));
        if format.is_none() {
            self.check_cohort_source(&source, &options)?;
            if !wants_copy {
                let data =
                    json!({"handle": handle, "path": source, "format": "pulse", "managed": false});
                return Envelope::new(&data, Vec::new());
            }
        }

        check_handle(&handle)?;
        let path = self.managed_path(&handle);
        let taken = |fault| as_taken_handle(fault, &handle, &path);
        self.root.create_folder_of(&path)?;
        let staged = self
            .stage(&path, Existing::replace_if(overwrite), watch)
            .map_err(taken)?;
        let (rows, notes, spss) = match format {
            Some(format) => {
                let table = Table {
                    name: source.clone(),
                    file,
                    format,
                };
                let imported = table.import_to(&staged, &options, watch)?;
                (imported.rows, imported.notes, imported.spss)
            }
            None => (0, Vec::new(), self.copy_cohort(&source, &file, &staged)?),
        };
        let meta = Meta {
            handle: handle.clone(),
            imported_at: now(),
            expires_at: Meta::expiry_from_now(ttl_seconds),
            ttl_seconds,
            cohort_bytes: Some(staged.metadata()?.len()),
            rest: origin(&source, format, rows, options),
        };
        let spss = spss.map(|spss| sidecars::stage_spss(&self.root, &path, &staged, &spss));
        let staged_meta = self.stage_meta(&meta)?;
        self.publish(&path, staged, spss.transpose()?, watch)
            .map_err(taken)?;
        staged_meta.publish()?;
        self.remove_expired();
        meta.answer(&path, abridge(&self.limits, notes))
    }

    /// The file and its format, which is none for a cohort.
    fn open_source(
        &self,
        source: &str,
        format: Option<&str>,
    ) -> Result<(LocalFile, Option<Format>)> {
        let file = self.root.open(source).map_err(|fault| {
            let code = match fault.code {
                codes::SERVICE_RESOURCE => codes::PULSE_IMPORT_SOURCE_MISSING,
                codes::PULSE_PATH_FORBIDDEN => codes::PULSE_IMPORT_SOURCE_FORBIDDEN,
                code => code,
            };
            Diagnostic { code, ..fault }.with("source_path", source)
        })?;
        let format = match (format, table_format(source, &file)) {
            (Some("pulse"), _) => None,
            (Some(name), _) => Some(name.parse()?),
            (None, None) if !source.to_ascii_lowercase().ends_with(".pulse") => {
                return Err(unknown_format(source, Some("`format`")));
            }
            (None, found) => found,
        };
        Ok((file, format))
    }

    /// Gives the cohort's sidecar, if it has a fresh one.
    fn copy_cohort(
        &self,
        name: &str,
        cohort: &LocalFile,
        copy: &StagedFile,
    ) -> Result<Option<SpssSidecar>> {
        io::copy(&mut &cohort.file, &mut copy.file()).map_err(|error| copy.unwritable(error))?;
        cohort
            .check_unchanged()
            .map_err(|error| Diagnostic::io("read", name, error))?;
        let sidecar = self.root.find(&format!("{name}{}", sidecars::SPSS));
        Ok(sidecar.and_then(|sidecar| sidecars::fresh_spss(&sidecar, cohort).ok()))
    }

    fn check_cohort_source(&self, source: &str, options: &ImportOptions) -> Result<()> {
        if let Some(option) = json!(options)
            .as_object()
            .and_then(|given| given.keys().next())
        {
            let message = format!(
                "`{option}` has no effect on a cohort, which is not read again; leave it out"
            );
            return Err(
                Diagnostic::new(codes::PULSE_IMPORT_OPTION_INVALID, message).with("option", option)
            );
        }
        self.read(self.with_sidecar(CohortFile::open(&self.root, source)?))
            .map(drop)
    }

    pub fn list_managed(&self, offset: usize) -> Result<Envelope> {
        let describe = |meta: &Meta| {
            let mut entry = json!({
                "handle": meta.handle,
                "path": self.managed_path(&meta.handle),
                "sidecar": meta,
                "pinned": meta.expiry().is_none(),
                "expired": meta.is_expired(),
            });
            // Options for thousands of columns must not keep the other imports from being listed.
            let most = self.limits.get(Limit::ResponseBytes).unwrap_or(u64::MAX);
            if entry.to_string().len() as u64 > most / 2 {
                let mut brief = meta.clone();
                brief
                    .rest
                    .retain(|_, value| !value.is_object() && !value.is_array());
                (entry["sidecar"], entry["abridged"]) = (json!(brief), true.into());
            }
            if let Some(expiry) = meta.expiry() {
                let left = (expiry - now()).to_std().map(|left| left.as_secs());
                let spell =
                    |seconds| format!("{}h{}m{}s", seconds / 3600, seconds / 60 % 60, seconds % 60);
                entry["expires_in"] = left.map_or("expired".into(), spell).into();
            }
            entry
        };
        let imports: Vec<Value> = self.managed()?.iter().map(describe).collect();
        let (total, first) = (imports.len(), offset.min(imports.len()));
        fit(
            &self.limits,
            "imports",
            first as u64..total as u64,
            total - first,
            |count, cut| {
                Envelope::new(
                    &json!({"imports": imports[first..first + count]}),
                    Vec::from_iter(cut),
                )
            },
        )
    }

    pub fn drop_managed(&self, handle: &str) -> Result<Envelope> {
        check_handle(handle)?;
        if self.meta(handle).is_none() {
            let fault = Diagnostic::new(
                codes::PULSE_IMPORT_SOURCE_MISSING,
                format!("there is no managed import {handle:?}"),
            );
            let managed = self.managed()?;
            return Err(fault
                .with("handle", handle)
                .suggest(handle, managed.iter().map(|meta| meta.handle.as_str())));
        }
        self.remove_managed(handle)?;
        Envelope::new(&json!({"handle": handle, "dropped": true}), Vec::new())
    }

    /// If the cohort `name` is a managed import, its record with a lifetime that starts now.
    pub(super) fn renewal(&self, name: &str) -> Option<Meta> {
        let beside = self.root.find(&format!("{name}{}", sidecars::META))?;
        let handle = Path::new(name)
            .file_name()?
            .to_str()?
            .strip_suffix(".pulse")?;
        let own = self
            .root
            .find(&format!("{}{}", self.managed_path(handle), sidecars::META))?;
        let meta = self.meta(handle).filter(|_| own.path == beside.path)?;
        let expires_at = Meta::expiry_from_now(meta.ttl_seconds);
        (expires_at > Some(meta.expiry()?)).then_some(Meta { expires_at, ..meta })
    }

    pub(super) fn renew(&self, renewal: Meta) -> Result<()> {
        let staged = self.stage_meta(&renewal)?;
        // It may have been dropped or replaced meanwhile.
        match self.meta(&renewal.handle) {
            Some(meta)
                if (meta.imported_at, meta.ttl_seconds)
                    == (renewal.imported_at, renewal.ttl_seconds) =>
            {
                staged.publish()
            }
            _ => Ok(()),
        }
    }

    fn in_folder(&self, file: &str) -> String {
        format!("{}/{file}", self.settings.folder.trim_end_matches('/'))
    }

    fn managed_path(&self, handle: &str) -> String {
        self.in_folder(&format!("{handle}.pulse"))
    }

    fn stage_meta(&self, meta: &Meta) -> Result<StagedFile> {
        let name = self.managed_path(&meta.handle) + sidecars::META;
        sidecars::stage(&self.root, &name, format!("{:#}\n", json!(meta)).as_bytes())
    }

    /// None unless the record is readable, and is of the file that has the handle now.
    fn meta(&self, handle: &str) -> Option<Meta> {
        let path = self.managed_path(handle);
        let sidecar = self.root.find(&format!("{path}{}", sidecars::META))?;
        let meta: Meta = serde_json::from_slice(&sidecars::read(&sidecar).ok()?).ok()?;
        let is_replaced = (self.root.find(&path).zip(meta.cohort_bytes))
            .is_some_and(|(cohort, bytes)| cohort.metadata.len() != bytes);
        (meta.handle == handle && !is_replaced).then_some(meta)
    }

    fn files(&self) -> Result<impl Iterator<Item = String>> {
        let entries = self.root.list(&self.settings.folder)?;
        Ok(entries.filter_map(|entry| entry.file_name().into_string().ok()))
    }

    /// In the order of their handles.
    fn managed(&self) -> Result<Vec<Meta>> {
        let meta =
            |file: String| self.meta(file.strip_suffix(sidecars::META)?.strip_suffix(".pulse")?);
        let mut managed: Vec<Meta> = self.files()?.filter_map(meta).collect();
        managed.sort_by(|one, other| one.handle.cmp(&other.handle));
        Ok(managed)
    }

    /// The record goes last, so that a removal that is cut short can be made again.
    fn remove_managed(&self, handle: &str) -> Result<()> {
        let cohort = format!("{handle}.pulse");
        let mut files: Vec<String> = self
            .files()?
            .filter(|file| *file == cohort || sidecars::owner(file) == Some(&cohort))
            .collect();
        files.sort_by_key(|file| file.ends_with(sidecars::META));
        files
            .iter()
            .try_for_each(|file| self.root.remove(&self.in_folder(file)))
    }

    /// One that cannot be removed is listed as expired, and fails no import.
    fn remove_expired(&self) {
        for meta in self
            .managed()
            .iter()
            .flatten()
            .filter(|meta| meta.is_expired())
        {
            drop(self.remove_managed(&meta.handle));
        }
    }
}
