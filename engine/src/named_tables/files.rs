//! Tables as JSON files: bare, or wrapped in an object that can also hold a description.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use indexmap::IndexMap;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_operators::{LabelledRange, RangeTable};
use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Files that stand beside cohorts, and so may share a directory with tables.
const SIDECARS: [&str; 6] = [
    ".spss.json",
    ".meta.json",
    ".indexes.json",
    ".pulse-model.json",
    ".pulse-population.json",
    ".pulse-sem.json",
];

/// Each `*.json` directly in `folder`, by its stem. A folder that is not there holds none.
pub(super) fn read_all<Table>(
    folder: Option<&Path>,
    parse: fn(&str) -> Result<Table>,
) -> Result<BTreeMap<String, Table>> {
    let Some(folder) = folder else {
        return Ok(BTreeMap::new());
    };
    let listed =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listed {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed.map_err(|error| Diagnostic::io("list", folder.display(), error))?,
    };
    paths.sort();
    let mut tables = BTreeMap::new();
    for path in paths {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        // Editors and archivers leave hidden files such as `._countries.json`.
        let is_skipped = file.starts_with('.')
            || SIDECARS.iter().any(|suffix| file.ends_with(suffix))
            || path.is_dir();
        let Some(name) = file.strip_suffix(".json").filter(|_| !is_skipped) else {
            continue;
        };
        let text = fs::read_to_string(&path)
            .map_err(|error| Diagnostic::io("read", path.display(), error))?;
        let table = parse(text.trim_start_matches('\u{feff}'));
        tables.insert(
            name.to_owned(),
            table.map_err(|fault| fault.at(path.display()))?,
        );
    }
    Ok(tables)
}

fn parse<T: DeserializeOwned>(text: &str, form: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let message = format!("{error}; {form}, and its directory holds no other JSON");
        Diagnostic::new(codes::PULSE_TABLE_FILE_INVALID, message)
    })
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LabelTable {
    pub description: Option<String>,
    /// The label of each stored value, in the file's order.
    #[serde(deserialize_with = "distinct_rows")]
    pub rows: IndexMap<String, String>,
}

#[derive(Deserialize)]
struct BareRows(#[serde(deserialize_with = "distinct_rows")] IndexMap<String, String>);

/// A plain map would keep the last of two labels for one value, and say nothing.
fn distinct_rows<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<IndexMap<String, String>, D::Error> {
    struct Rows;

    impl<'de> Visitor<'de> for Rows {
        type Value = IndexMap<String, String>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object of labels")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut rows = IndexMap::new();
            while let Some((key, label)) = entries.next_entry::<String, String>()? {
                if label.is_empty() {
                    return Err(de::Error::custom(format!("{key:?} has an empty label")));
                }
                if rows.contains_key(&key) {
                    return Err(de::Error::custom(format!("{key:?} is listed twice")));
                }
                rows.insert(key, label);
            }
            Ok(rows)
        }
    }

    deserializer.deserialize_map(Rows)
}

pub(super) fn label_table(text: &str) -> Result<LabelTable> {
    const FORM: &str =
        r#"a label table is {"NO": "Norway"} or {"description": "...", "rows": {"NO": "Norway"}}"#;
    if parse::<Value>(text, FORM)?["rows"].is_object() {
        return parse(text, FORM);
    }
    parse(text, FORM).map(|BareRows(rows)| LabelTable {
        description: None,
        rows,
    })
}

pub(super) fn range_table(text: &str) -> Result<RangeTable> {
    const FORM: &str = r#"a range table is [{"label", "start", "end"}] or {"description": "...", "ranges": [...]}"#;

    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wrapped {
        description: Option<String>,
        ranges: Vec<LabelledRange>,
    }

    if text.trim_start().starts_with('[') {
        return RangeTable::new(parse(text, FORM)?);
    }
    let wrapped: Wrapped = parse(text, FORM)?;
    let mut table = RangeTable::new(wrapped.ranges)?;
    table.description = wrapped.description;
    Ok(table)
}
