//! What callers send: wire types, and their strict decoding.

mod for_each;
mod labels;
mod process;
mod shape;
mod splice;
pub(crate) mod tables;

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_operators::decode::decode;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use labels::{
    LabelBinding, LabelMode, LabelResolveArguments, LabelTablesArguments, RangeTablesArguments,
};
pub use process::Request;
pub use shape::Preset;
pub(crate) use shape::{Return, Segment, Shape};

/// The JSON object that a call takes.
pub trait Arguments: DeserializeOwned + JsonSchema {
    /// Keys that the reference has and this version does not.
    const UNSUPPORTED: &[&str] = &[];

    /// What clients are shown, and what decoding enforces.
    fn schema() -> &'static Value;

    /// What is refused even before the keys are checked.
    const CHECK: fn(&Map<String, Value>) -> Result<()> = |_| Ok(());

    fn decode(mut value: Value) -> Result<Self> {
        let Some(object) = value.as_object_mut() else {
            return Err(Diagnostic::new(
                codes::SERVICE_VALIDATION,
                "a request is a JSON object",
            ));
        };
        object.shift_remove("_meta");
        for key in Self::UNSUPPORTED {
            let is_empty = |value: &Value| {
                value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty)
            };
            if object
                .shift_remove(*key)
                .is_some_and(|value| !is_empty(&value))
            {
                return Err(Diagnostic::new(
                    codes::PULSE_NOT_SUPPORTED,
                    "this key is not supported; leave it out",
                )
                .at(key));
            }
        }
        Self::CHECK(object)?;
        decode(value, Self::schema(), "")
    }
}

/// Implements [`Arguments`], building the schema once.
macro_rules! arguments {
    ($type:ty $(, unsupported: $keys:expr)? $(, check: $check:expr)?) => {
        impl $crate::request::Arguments for $type {
            $(const UNSUPPORTED: &[&str] = &$keys;)?
            $(const CHECK: fn(&Map<String, Value>) -> Result<()> = $check;)?

            fn schema() -> &'static serde_json::Value {
                static SCHEMA: std::sync::OnceLock<serde_json::Value> = std::sync::OnceLock::new();
                SCHEMA.get_or_init(pulse_operators::decode::schema_of::<Self>)
            }
        }
    };
}
pub(crate) use arguments;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CohortName {
    /// A path under the data directory.
    pub filename: String,
    /// A folder to put before `filename`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_dir: Option<String>,
}

impl CohortName {
    pub fn path(&self) -> String {
        match &self.data_dir {
            Some(folder) => format!("{}/{}", folder.trim_end_matches('/'), self.filename),
            None => self.filename.clone(),
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct InspectArguments {
    /// A path under the data directory.
    pub path: String,
    /// Fields to skip, when an earlier answer was cut short.
    #[serde(default)]
    pub offset: usize,
    /// Lists every label, not only the first 100 of each field.
    #[serde(default)]
    pub full_dict: bool,
}

arguments!(InspectArguments, unsupported: ["joins"]);

#[derive(Debug, Deserialize, JsonSchema)]
pub struct SampleArguments {
    /// A path under the data directory.
    pub path: String,
    /// How many records. The default is 10.
    pub count: Option<i64>,
    /// Records to skip.
    pub offset: Option<u64>,
    /// Shows categories through label tables.
    #[serde(default)]
    pub labels: Vec<LabelBinding>,
}

arguments!(SampleArguments, unsupported: ["union", "union_source_field"]);

/// A sample as the command line takes it.
#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct SampleRequest {
    pub cohort: CohortName,
    pub n: Option<i64>,
    #[serde(default)]
    pub labels: Vec<LabelBinding>,
}

arguments!(SampleRequest, unsupported: ["union", "union_source_field"]);

impl Request {
    fn first_records(cohort: CohortName, count: Option<i64>) -> Self {
        const DEFAULT_COUNT: u64 = 10;
        let limit = count
            .filter(|count| *count > 0)
            .map_or(DEFAULT_COUNT, i64::unsigned_abs);
        let shape = Return {
            preset: Some(Preset::Minimal.to_string()),
            ..Return::default()
        };
        Self {
            cohort,
            limit: Some(limit),
            shape: Some(shape),
            ..Self::default()
        }
    }
}

impl From<SampleArguments> for Request {
    fn from(
        SampleArguments {
            path,
            count,
            offset,
            labels,
        }: SampleArguments,
    ) -> Self {
        Self {
            offset,
            labels,
            ..Self::first_records(
                CohortName {
                    filename: path,
                    data_dir: None,
                },
                count,
            )
        }
    }
}

impl From<SampleRequest> for Request {
    fn from(SampleRequest { cohort, n, labels }: SampleRequest) -> Self {
        Self {
            labels,
            ..Self::first_records(cohort, n)
        }
    }
}
