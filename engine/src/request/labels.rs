//! What callers send about label and range tables.

use std::str::FromStr;

use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LabelBinding {
    /// A category.
    pub field: String,
    /// A table that pulse_label_tables lists.
    pub table: String,
    /// `replace` (the default) swaps the values; `augment` adds the column `<field>_label`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<LabelMode>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LabelMode {
    #[default]
    Replace,
    Augment,
}

impl LabelBinding {
    /// The column that shows the labels.
    pub(crate) fn column(&self) -> String {
        match self.mode.unwrap_or_default() {
            LabelMode::Replace => self.field.clone(),
            LabelMode::Augment => format!("{}_label", self.field),
        }
    }
}

/// As a command line gives it: `field=table[:replace|augment]`.
impl FromStr for LabelBinding {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (field, rest) = text.rsplit_once('=')?;
            let (table, mode) = match rest.rsplit_once(':') {
                None => (rest, None),
                Some((table, "replace")) => (table, Some(LabelMode::Replace)),
                Some((table, "augment")) => (table, Some(LabelMode::Augment)),
                Some(_) => return None,
            };
            (!field.is_empty() && !table.is_empty()).then(|| Self {
                field: field.to_owned(),
                table: table.to_owned(),
                mode,
            })
        };
        read().ok_or_else(|| {
            let message = "write FIELD=TABLE, FIELD=TABLE:replace or FIELD=TABLE:augment";
            Diagnostic::new(codes::CLI_INPUT, message)
                .with("flag", "--labels")
                .with("value", text)
        })
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct LabelTablesArguments {
    /// Tables to skip, when an earlier answer was cut short.
    #[serde(default)]
    pub offset: usize,
}

arguments!(LabelTablesArguments);

#[derive(Debug, Deserialize, JsonSchema)]
pub struct LabelResolveArguments {
    /// A table that pulse_label_tables lists.
    pub table: String,
    /// A label or a stored value, spelt roughly. Without it the rows are listed.
    pub query: Option<String>,
    /// The most matches to return. The default is 10.
    pub limit: Option<i64>,
    /// Matches to skip.
    #[serde(default)]
    pub offset: usize,
}

arguments!(LabelResolveArguments);

#[derive(Debug, Deserialize, JsonSchema)]
pub struct RangeTablesArguments {
    /// Lists only this table, with its ranges however many they are.
    pub table: Option<String>,
    /// Tables to skip, or with `table` ranges, when an earlier answer was cut short.
    #[serde(default)]
    pub offset: usize,
}

arguments!(RangeTablesArguments);
