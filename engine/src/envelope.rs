use pulse_diagnostics::{Diagnostic, Result};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

const FORMAT_VERSION: &str = "1.1";

/// The answer to any call, over any interface.
#[derive(Debug, Serialize)]
pub struct Envelope {
    format_version: &'static str,
    /// Absent when the call failed. A prediction keeps it beside its errors.
    pub data: Option<Box<RawValue>>,
    /// The request after defaults, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<serde_json::Value>,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// The columns of the rows in `data`, in the order that a person would read them.
    #[serde(skip)]
    pub columns: Vec<String>,
}

impl Envelope {
    pub fn new(data: &impl Serialize, warnings: Vec<Diagnostic>) -> Result<Self> {
        let data = Some(to_raw_value(data).map_err(Diagnostic::internal)?);
        Ok(Self {
            data,
            warnings,
            ..Self::failure(Vec::new())
        })
    }

    pub fn failure(errors: Vec<Diagnostic>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            data: None,
            request: None,
            errors,
            warnings: Vec::new(),
            columns: Vec::new(),
        }
    }

    pub(crate) fn with_errors(self, errors: Vec<Diagnostic>) -> Self {
        Self { errors, ..self }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an envelope holds only JSON")
    }
}

impl From<Diagnostic> for Envelope {
    fn from(error: Diagnostic) -> Self {
        Self::failure(vec![error])
    }
}
