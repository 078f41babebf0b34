//! Arguments of the calls that bring tables in and take them out.

use pulse_foreign::ImportOptions;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::arguments;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ImportArguments {
    /// The table's path under the data directory.
    pub source: String,
    /// csv, tsv, ndjson, jsonarray, parquet, arrow, excel, spss or pulse. Default: by the extension.
    pub format: Option<String>,
    /// The import's name. Default: the source's, without its extension.
    pub handle: Option<String>,
    /// How long it is kept after its last use, such as `90m` or `14d`, or `pin` for ever.
    pub ttl: Option<String>,
    /// Replaces an import that has the same handle.
    #[serde(default)]
    pub overwrite: bool,
    // Decoded apart, as serde does not say where a fault is in what it flattens.
    #[serde(flatten)]
    #[schemars(with = "ImportOptions")]
    pub options: Map<String, Value>,
}

arguments!(ImportArguments, unsupported: ["groups", "suggest_groups"]);

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ImportsListArguments {
    /// Imports to skip, when an earlier answer was cut short.
    #[serde(default)]
    pub offset: usize,
}

arguments!(ImportsListArguments);

#[derive(Debug, Deserialize, JsonSchema)]
pub struct DropArguments {
    /// The name of a managed import.
    pub handle: String,
}

arguments!(DropArguments);

#[derive(Debug, Deserialize, JsonSchema)]
pub struct CohortsArguments {
    /// Lists only the paths that start with this, such as `surveys/`.
    #[serde(default)]
    pub prefix: String,
    /// Files to skip, when an earlier answer was cut short.
    #[serde(default)]
    pub offset: usize,
}

arguments!(CohortsArguments);

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ExportArguments {
    /// A request as pulse_process takes it.
    pub request: Map<String, Value>,
    /// The path to write, ending in .csv, .tsv, .ndjson, .json, .parquet, .arrow, .xlsx or .sav.
    pub out: String,
    /// Replaces a file that is already there.
    #[serde(default)]
    pub overwrite: bool,
}

arguments!(ExportArguments);
