//! What the data root holds.

use std::collections::VecDeque;

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_foreign::Format;
use serde::Serialize;
use serde_json::json;

use super::{Cohorts, sidecars};
use crate::call::Watch;
use crate::respond::fit;
use crate::{CohortsArguments, Envelope};

/// Files and folders that one walk looks at.
const MOST_ENTRIES: usize = 100_000;
const COHORT: &str = "pulse";

#[derive(Serialize)]
struct Listed {
    path: String,
    format: &'static str,
    bytes: u64,
}

impl Cohorts {
    pub fn list(
        &self,
        CohortsArguments { prefix, offset }: &CohortsArguments,
        watch: &Watch,
    ) -> Result<Envelope> {
        let (files, unfinished) = self.walk(prefix.trim_start_matches("./"), watch)?;
        let (total, first) = (files.len(), files.len().min(*offset));
        fit(
            &self.limits,
            "files",
            first as u64..total as u64,
            total - first,
            |count, cut| {
                let data = json!({"cohorts": files[first..first + count], "total": total});
                Envelope::new(&data, unfinished.iter().cloned().chain(cut).collect())
            },
        )
    }

    /// The paths of the `.pulse` files, however many they are.
    pub fn list_paths(&self, watch: &Watch) -> Result<Envelope> {
        let (files, unfinished) = self.walk("", watch)?;
        let paths = files
            .into_iter()
            .filter(|file| file.format == COHORT)
            .map(|file| file.path);
        Envelope::new(&Vec::from_iter(paths), Vec::from_iter(unfinished))
    }

    /// The tables whose paths start with `prefix`, in order, and a warning if the walk stopped
    /// early. Hidden names are passed over, and so are links to folders, which may form a loop.
    fn walk(&self, prefix: &str, watch: &Watch) -> Result<(Vec<Listed>, Option<Diagnostic>)> {
        let start = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
        let (mut folders, mut files, mut seen) =
            (VecDeque::from([start.to_owned()]), Vec::new(), 0);
        while let Some(folder) = folders.pop_front().filter(|_| seen <= MOST_ENTRIES) {
            watch.check()?;
            let entries = match self.root.list(&folder) {
                Err(_) if folder != start => continue,
                entries => entries?,
            };
            for entry in entries.take(MOST_ENTRIES + 1 - seen) {
                seen += 1;
                let name = entry
                    .file_name()
                    .into_string()
                    .ok()
                    .filter(|name| !name.starts_with('.'));
                let path = name
                    .map(|name| format!("{folder}{name}"))
                    .filter(|path| path.starts_with(prefix));
                let Some((path, kind)) = path.zip(entry.file_type().ok()) else {
                    continue;
                };
                if kind.is_dir() {
                    folders.push_back(path + "/");
                } else if let Some(format) = listed_format(&path) {
                    let bytes = match kind.is_file() {
                        true => entry.metadata().ok().map(|metadata| metadata.len()),
                        false => self.root.find(&path).map(|target| target.metadata.len()),
                    };
                    files.extend(bytes.map(|bytes| Listed {
                        path,
                        format,
                        bytes,
                    }));
                }
            }
        }
        files.sort_by(|one, other| one.path.cmp(&other.path));
        let unfinished = (seen > MOST_ENTRIES).then(|| {
            let message = format!("the search stopped after {MOST_ENTRIES} files and folders; name a folder in `prefix`");
            Diagnostic::new(codes::PULSE_RESULT_TRUNCATED, message)
        });
        Ok((files, unfinished))
    }
}

fn listed_format(path: &str) -> Option<&'static str> {
    match Format::from_path(path) {
        _ if sidecars::owner(path).is_some() => None,
        Some(format) => Some(format.name()),
        None => path
            .to_ascii_lowercase()
            .ends_with(".pulse")
            .then_some(COHORT),
    }
}
