use std::collections::BTreeMap;
use std::str::FromStr;

use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FieldSpec;
use crate::Format;

/// How a source is read. The default decides everything from the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ImportOptions {
    /// The fields, in order, matched to columns by exact name. Default: inferred from every row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Vec<FieldSpec>>,
    /// Leave out the columns that `schema` does not name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignore_extra: bool,
    /// Column to type, such as `categorical_u16`, `u32` or `decimal128(12,2)`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub column_type_overrides: BTreeMap<String, String>,
    /// The width of inferred floats. Default: f64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub float: Option<FloatWidth>,
    /// The Excel sheet. Default: the first visible one with data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The encoding of a text or SPSS file, such as `windows-1252`. Default: UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charset: Option<String>,
    /// The one character between cells, or `tab`. Default: found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<String>,
    /// The line or sheet row of the column names, from 1; 0 if there is none. Default: found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_row: Option<u64>,
    /// The first line or sheet row of data, to leave out a row of units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_row: Option<u64>,
    /// The last line or sheet row of data, to leave out totals and footnotes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_row: Option<u64>,
    /// Texts that are null in every column, in place of `NA`, `N/A`, `null` and `NaN`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub null_values: Vec<String>,
    /// Whether the day or the month comes first in a date such as 03/04/2025.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// What marks the decimals in a number such as 1,234.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal_mark: Option<DecimalMark>,
    /// The zone of times that carry no offset: an IANA name or `+HH:MM`. Default: UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_tz: Option<String>,
    /// Column to zone; wins over `source_tz_field` and `source_tz`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub column_source_tz: BTreeMap<String, String>,
    /// The column that holds each row's source zone; wins over `source_tz`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_tz_field: Option<String>,
    /// At a clock change: fail, or take the offset in force before or after it. Default: error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dst_policy: Option<DstPolicy>,
    /// The category to record as each record's default time zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone_field: Option<String>,
    /// `NAME[:f32]:COL1,COL2`, `NAME[:f32]:/REGEX/`, or `NAME[:f32]` for a column of lists.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vectors: Vec<String>,
    /// `NAME:measure|scale|composition|binary[:MIN:MAX]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vector_kinds: Vec<String>,
    /// `null` leaves out the `_missing` fields of an SPSS file. Default: auto.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spss_missing: Option<SpssMissing>,
}

/// Declares the values of an option, parsed from a flag with a coded error.
macro_rules! choices {
    ($($name:ident, $key:literal, $code:ident: $($variant:ident = $text:literal),*;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[schemars(inline)]
        pub enum $name {
            $(#[serde(rename = $text)] $variant),*
        }

        impl FromStr for $name {
            type Err = Diagnostic;

            fn from_str(text: &str) -> Result<Self> {
                match text {
                    $($text => Ok(Self::$variant),)*
                    _ => {
                        let message = format!("{} cannot be {text:?}", option($key));
                        Err(Diagnostic::new(codes::$code, message).suggest(text, [$($text),*]))
                    }
                }
            }
        }
    )*};
}

choices! {
    FloatWidth, "float", PULSE_IMPORT_FLOAT_WIDTH_INVALID: F64 = "f64", F32 = "f32";
    DateOrder, "date_order", PULSE_IMPORT_OPTION_INVALID: DayFirst = "dmy", MonthFirst = "mdy";
    DecimalMark, "decimal_mark", PULSE_IMPORT_OPTION_INVALID: Point = "point", Comma = "comma";
    DstPolicy, "dst_policy", SERVICE_VALIDATION: Error = "error", Earlier = "earlier", Later = "later";
    SpssMissing, "spss_missing", PULSE_SPSS_MISSING_MODE_INVALID: Auto = "auto", Null = "null";
}

/// An option as messages name it: its key, then its flag.
pub(super) fn option(key: &str) -> String {
    let flag = match key {
        "column_type_overrides" => "type",
        "column_source_tz" => "source-tz",
        "null_values" => "null",
        "vectors" => "vector",
        "vector_kinds" => "vector-kind",
        key => key,
    };
    format!("`{key}` (--{})", flag.replace('_', "-"))
}

pub(super) fn invalid_option(key: &str, fault: impl std::fmt::Display) -> Diagnostic {
    let message = format!("{} {fault}", option(key));
    Diagnostic::new(codes::PULSE_IMPORT_OPTION_INVALID, message).with("option", key)
}

impl ImportOptions {
    /// Refuses each option that could have no effect.
    pub(super) fn check(&self, format: Format) -> Result<()> {
        use Format::*;
        let given = serde_json::to_value(self).map_err(Diagnostic::internal)?;
        let keys = given.as_object().into_iter().flat_map(|given| given.keys());
        for key in keys.map(String::as_str) {
            let (applies, reason) = match key {
                "sheet" => (format == Excel, "has no sheets"),
                "charset" => (format.is_text() || format == Spss, "fixes its encoding"),
                "delimiter" => (matches!(format, Csv | Tsv), "has no separator"),
                "header_row" | "first_row" | "last_row" => {
                    (matches!(format, Csv | Tsv | Excel), "has no header row")
                }
                "spss_missing" => (format == Spss, "has no user-missing codes"),
                "float" | "null_values" => (
                    format.is_text() || format == Excel,
                    "declares its own types and nulls",
                ),
                "source_tz" | "column_source_tz" | "source_tz_field" | "dst_policy"
                | "zone_field" => continue,
                _ => (format != Spss, "takes its types from its dictionary"),
            };
            if !applies {
                let fault = format!("has no effect on {format}, which {reason}; leave it out");
                let mut fault = invalid_option(key, fault);
                if key == "column_type_overrides" {
                    fault.code = codes::PULSE_IMPORT_OVERRIDE_INVALID;
                }
                return Err(fault);
            }
        }
        let needless = |key, reason: &str, other| {
            let fault = format!("has no effect {reason} {}; leave it out", option(other));
            Err(invalid_option(key, fault))
        };
        if self.ignore_extra && self.schema.is_none() {
            return needless("ignore_extra", "without", "schema");
        }
        if self.float.is_some() && self.schema.is_some() {
            return needless("float", "beside", "schema");
        }
        if self
            .dst_policy
            .is_some_and(|policy| policy != DstPolicy::Error)
            && !self.has_zones()
        {
            return needless("dst_policy", "without", "source_tz");
        }
        Ok(())
    }

    pub(super) fn has_zones(&self) -> bool {
        self.source_tz.is_some()
            || self.source_tz_field.is_some()
            || !self.column_source_tz.is_empty()
    }
}
