//! `<cohort>.spss.json`: the codes behind a cohort's labels, and the rest of the file's dictionary.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Dictionary, Field, ReadAt};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::metadata::Metadata;

const KIND: &str = "spss";
const VERSION: u32 = 1;

/// Clones share everything.
#[derive(Clone, Debug, PartialEq)]
pub struct SpssSidecar {
    /// None until the sidecar has been stored beside a cohort.
    fingerprint: Option<Fingerprint>,
    pub(crate) metadata: Arc<Metadata>,
}

/// A labelled code of a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueLabel {
    /// Its entry in the field's dictionary, which holds either the label or the code. None if
    /// the code is read as null, or the field is a number.
    pub id: Option<u32>,
    pub code: String,
    pub label: String,
}

#[derive(Serialize, Deserialize)]
struct Document {
    format_version: u32,
    kind: String,
    fingerprint: Fingerprint,
    payload: Arc<Metadata>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Fingerprint {
    sha256: String,
    source_size: u64,
    /// Nanoseconds since 1970.
    source_mod_time: i64,
}

impl SpssSidecar {
    /// What follows the cohort's whole path in the sidecar's.
    pub const SUFFIX: &str = ".spss.json";

    pub(super) fn new(metadata: Metadata) -> Self {
        Self {
            fingerprint: None,
            metadata: Arc::new(metadata),
        }
    }

    /// The sidecar's bytes, tied to the finished `cohort`, which was last `modified` then.
    pub fn to_json(&self, cohort: &dyn ReadAt, modified: SystemTime) -> Result<Vec<u8>> {
        let document = Document {
            format_version: VERSION,
            kind: KIND.into(),
            fingerprint: Fingerprint {
                sha256: digest(cohort)?,
                source_size: cohort.size().map_err(unreadable)?,
                source_mod_time: nanoseconds(modified),
            },
            payload: self.metadata.clone(),
        };
        let mut json = serde_json::to_vec_pretty(&document).map_err(Diagnostic::internal)?;
        json.push(b'\n');
        Ok(json)
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        let document: Document = serde_json::from_slice(json).map_err(invalid)?;
        if (document.kind.as_str(), document.format_version) != (KIND, VERSION) {
            return Err(invalid("it is of another kind or version"));
        }
        let digest = &document.fingerprint.sha256;
        if digest.len() != 64 || !digest.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(invalid("its digest is not a SHA-256"));
        }
        Ok(Self {
            fingerprint: Some(document.fingerprint),
            metadata: document.payload,
        })
    }

    /// Fails unless the sidecar was written for these bytes. They are read only if the size is
    /// the same and the time is not, as after a copy.
    pub fn check_fresh(&self, cohort: &dyn ReadAt, modified: SystemTime) -> Result<()> {
        if let Some(stored) = &self.fingerprint
            && stored.source_size == cohort.size().map_err(unreadable)?
            && (stored.source_mod_time == nanoseconds(modified)
                || stored.sha256.eq_ignore_ascii_case(&digest(cohort)?))
        {
            return Ok(());
        }
        let message = "the cohort has changed since its SPSS sidecar was written; import the .sav again, or set `ignore_sidecar`";
        Err(Diagnostic::new(codes::PULSE_SPSS_SIDECAR_STALE, message))
    }

    /// The field that the file was weighted by.
    pub fn weight_variable(&self) -> Option<&str> {
        self.metadata.weight_variable()
    }

    /// The labelled codes of a variable or of its `_missing` field; none for any other field.
    pub fn value_labels(&self, field: &str) -> Vec<ValueLabel> {
        let variables = self.metadata.variables.iter();
        let categories = variables
            .filter(|variable| variable.name == field)
            .flat_map(|variable| &variable.categories)
            .map(|category| (category.id, &category.stored, &category.label));
        let derived = self.metadata.derived.iter();
        let reasons = derived
            .filter(|derived| derived.name == field)
            .flat_map(|derived| &derived.reasons)
            .map(|reason| (Some(reason.id), &reason.stored, &reason.label));
        let labels = categories.chain(reasons).filter_map(|(id, stored, label)| {
            Some(ValueLabel {
                id,
                code: stored.spelling(),
                label: label.clone().filter(|label| !label.is_empty())?,
            })
        });
        labels.collect()
    }

    /// The dictionary that answers show for a category: labels in place of any codes that it
    /// stores, each also known by its code. A label that would not stand apart gets its code.
    pub fn shown_labels(&self, field: &Field) -> Option<Dictionary> {
        let labels = self.value_labels(&field.name);
        if labels.is_empty() || !field.field_type.is_category() {
            return None;
        }
        let stored: Vec<&str> = field.dictionary.iter().collect();
        let labels = labels
            .iter()
            .filter_map(|label| Some((label.id? as usize, label)));
        let labels: Vec<_> = labels.filter(|&(id, _)| id < stored.len()).collect();
        let coded = || {
            labels
                .iter()
                .filter(|(id, label)| stored[*id] == label.code && label.label != label.code)
        };
        let mut uses = HashMap::<&str, usize>::new();
        for text in coded()
            .map(|(_, label)| label.label.as_str())
            .chain(stored.iter().copied())
        {
            *uses.entry(text).or_default() += 1;
        }
        let mut shown: Vec<String> = stored.iter().map(|&text| text.into()).collect();
        for (id, ValueLabel { code, label, .. }) in coded() {
            shown[*id] = match uses[label.as_str()] {
                1 => label.clone(),
                _ => format!("{label} ({code})"),
            };
        }
        let codes = labels
            .iter()
            .map(|(id, label)| (label.code.clone(), *id as u32));
        Some(Dictionary::from_iter(shown).with_codes(codes.collect()))
    }
}

fn invalid(fault: impl Display) -> Diagnostic {
    let message = format!(
        "the SPSS sidecar cannot be used ({fault}); import the .sav again, or set `ignore_sidecar`"
    );
    Diagnostic::new(codes::PULSE_SPSS_SIDECAR_INVALID, message)
}

fn unreadable(error: std::io::Error) -> Diagnostic {
    Diagnostic::io("read", "the cohort", error)
}

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_nanos() as i64)
}

fn digest(cohort: &dyn ReadAt) -> Result<String> {
    let size = cohort.size().map_err(unreadable)?;
    let mut buffer = vec![0; cohort.read_size()];
    let mut digest = Sha256::new();
    for offset in (0..size).step_by(buffer.len()) {
        let length = (size - offset).min(buffer.len() as u64) as usize;
        let bytes = &mut buffer[..length];
        cohort.read_exact_at(bytes, offset).map_err(unreadable)?;
        digest.update(bytes);
    }
    let digest = digest.finalize();
    Ok(digest.iter().map(|byte| format!("{byte:02x}")).collect())
}
