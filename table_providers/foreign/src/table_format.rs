use std::fmt;
use std::str::FromStr;

use pulse_diagnostics::{Diagnostic, codes};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    Tsv,
    Ndjson,
    JsonArray,
    Parquet,
    Arrow,
    Excel,
    Spss,
}

impl Format {
    pub const ALL: [Self; 8] = {
        use Format::*;
        [Csv, Tsv, Ndjson, JsonArray, Parquet, Arrow, Excel, Spss]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Ndjson => "ndjson",
            Self::JsonArray => "jsonarray",
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
            Self::Excel => "excel",
            Self::Spss => "spss",
        }
    }

    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Csv => &["csv"],
            Self::Tsv => &["tsv"],
            Self::Ndjson => &["ndjson", "jsonl"],
            Self::JsonArray => &["json"],
            Self::Parquet => &["parquet", "pq"],
            Self::Arrow => &["arrow", "feather"],
            Self::Excel => &["xlsx", "xlsm", "xls", "ods"],
            Self::Spss => &["sav", "zsav"],
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Ndjson | Self::JsonArray)
    }

    /// Goes by the extension, in any case. Text may add `.gz` or `.zst` to its own.
    pub fn from_path(path: &str) -> Option<Self> {
        let path = path.to_ascii_lowercase();
        let unpacked = path.strip_suffix(".gz").or(path.strip_suffix(".zst"));
        let (_, extension) = unpacked.unwrap_or(&path).rsplit_once('.')?;
        Self::ALL
            .into_iter()
            .find(|format| format.extensions().contains(&extension))
            .filter(|format| unpacked.is_none() || format.is_text())
    }
}

impl FromStr for Format {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        Self::ALL
            .into_iter()
            .find(|format| format.name() == name)
            .ok_or_else(|| {
                Diagnostic::new(
                    codes::PULSE_IO_FORMAT_UNSUPPORTED,
                    format!("there is no format {name:?}"),
                )
                .suggest(name, Self::ALL.map(Self::name))
            })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
