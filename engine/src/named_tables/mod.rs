//! The label and range tables that an engine loads when it starts.

mod files;
mod search;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_operators::RangeTable;

pub(crate) use files::LabelTable;
pub(crate) use search::search;

#[derive(Debug)]
pub(crate) struct Tables {
    pub labels: BTreeMap<String, LabelTable>,
    pub ranges: Arc<BTreeMap<String, RangeTable>>,
}

impl Tables {
    pub fn load(labels: Option<&Path>, ranges: Option<&Path>) -> Result<Self> {
        Ok(Self {
            labels: files::read_all(labels, files::label_table)?,
            ranges: Arc::new(files::read_all(ranges, files::range_table)?),
        })
    }

    pub fn label_table(&self, name: &str) -> Result<&LabelTable> {
        self.labels.get(name).ok_or_else(|| {
            let mut message = format!("there is no label table {name:?}");
            if self.labels.is_empty() {
                message += "; none was loaded from PULSE_LABEL_TABLES_DIR";
            }
            Diagnostic::new(codes::PULSE_LABEL_TABLE_UNKNOWN, message)
                .with("table", name)
                .suggest(name, self.labels.keys().map(String::as_str))
        })
    }
}
