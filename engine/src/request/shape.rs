//! The `return` block: which parts of a response are wanted. A part that is not is never computed.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Return {
    /// `minimal` (rows), `standard` (and metadata) or `full` (and components).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<String>,
    /// Paths to add, such as `data[*].region` or `components.groupers`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// Paths to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// Significant digits of floats, 1 to 17.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preset {
    Minimal,
    Standard,
    #[default]
    Full,
}

const PRESETS: [(Preset, &str, &[&str]); 3] = [
    (Preset::Minimal, "minimal", &["label", "data"]),
    (Preset::Standard, "standard", &["label", "data", "metadata"]),
    (
        Preset::Full,
        "full",
        &["label", "data", "metadata", "components"],
    ),
];

impl FromStr for Preset {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self> {
        let names = PRESETS.map(|(_, name, _)| name);
        let preset = PRESETS
            .iter()
            .find(|(_, known, _)| *known == name)
            .map(|(preset, ..)| *preset);
        preset.ok_or_else(|| {
            invalid(
                "preset",
                name,
                "unknown_preset",
                format!("there is no preset {name:?}"),
            )
            .suggest(name, names)
            .with("valid", names)
        })
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(PRESETS[*self as usize].1)
    }
}

fn invalid(key: &str, value: impl Serialize, reason: &str, message: String) -> Diagnostic {
    Diagnostic::new(
        codes::PULSE_RETURN_INVALID,
        format!("return.{key}: {message}"),
    )
    .with("key", key)
    .with("value", value)
    .with("reason", reason)
}

/// A step of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Segment<'a> {
    Key(&'a str),
    Items,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Pattern {
    Key(String),
    Prefix(String),
    Items,
}

impl Pattern {
    fn matches(&self, segment: Segment) -> bool {
        match (self, segment) {
            (Self::Key(key), Segment::Key(given)) => key == given,
            (Self::Prefix(prefix), Segment::Key(given)) => given.starts_with(prefix),
            (pattern, segment) => (pattern, segment) == (&Self::Items, Segment::Items),
        }
    }
}

#[derive(Clone, Debug)]
struct Path {
    text: String,
    patterns: Vec<Pattern>,
}

impl Path {
    fn parse(text: &str) -> Option<Self> {
        let (mut patterns, mut characters) = (Vec::new(), text.chars().peekable());
        loop {
            let mut key = String::new();
            if characters.next_if_eq(&'"').is_some() {
                while characters.next_if_eq(&'"').is_none() {
                    characters.next_if_eq(&'\\');
                    key.push(characters.next()?);
                }
            } else {
                key.extend(std::iter::from_fn(|| {
                    characters.next_if(|character| !".[]*".contains(*character))
                }));
            }
            patterns.push(match characters.next_if_eq(&'*') {
                Some(_) => Pattern::Prefix(key),
                None => Pattern::Key(Some(key).filter(|key| !key.is_empty())?),
            });
            while characters.next_if_eq(&'[').is_some() {
                characters
                    .next_if_eq(&'*')
                    .and(characters.next_if_eq(&']'))?;
                patterns.push(Pattern::Items);
            }
            match characters.next() {
                None => {
                    return Some(Self {
                        text: text.to_owned(),
                        patterns,
                    });
                }
                Some('.') => {}
                Some(_) => return None,
            }
        }
    }

    /// Whether one is the start of the other.
    fn meets(&self, place: &[Segment]) -> bool {
        self.patterns
            .iter()
            .zip(place)
            .all(|(pattern, segment)| pattern.matches(*segment))
    }

    fn covers(&self, place: &[Segment]) -> bool {
        self.patterns.len() <= place.len() && self.meets(place)
    }

    fn finds(patterns: &[Pattern], value: &Value) -> bool {
        let Some((first, rest)) = patterns.split_first() else {
            return true;
        };
        match value {
            Value::Array(items) => {
                *first == Pattern::Items && items.iter().any(|item| Self::finds(rest, item))
            }
            Value::Object(object) => object
                .iter()
                .any(|(key, value)| first.matches(Segment::Key(key)) && Self::finds(rest, value)),
            _ => false,
        }
    }
}

/// The keys of a response. `true` stands for a map whose keys depend on the request.
static OUTLINE: LazyLock<Value> = LazyLock::new(|| {
    let counts = |mut more: Value| {
        ["n", "n_null", "sum_weights", "n_eff", "n_weight_invalid"]
            .into_iter()
            .for_each(|key| more[key] = 0.into());
        more["operator"] = true.into();
        more
    };
    json!({
        "label": 0,
        "data": [true],
        "metadata": {"total_rows": 0, "filtered_rows": 0, "cohort_file": 0},
        "warnings": [{"code": 0, "message": 0, "details": true}],
        "components": {
            "aggregations": [counts(json!({"label": 0, "groups": [counts(json!({"group_key": 0}))]}))],
            "groupers": [{"field": 0, "total_n": 0, "n_null": 0, "operator": true}],
            "filterers": [{"n_in": 0, "n_out": 0, "n_null_input": 0}],
            "run": {"total_records": 0, "filtered_records": 0, "null_records": 0, "shard_count": 0},
            "attributes": [{"label": 0, "type": 0, "n": 0, "n_null": 0, "operator": true}],
        },
    })
});

/// A resolved `return` block.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    preset: String,
    include: Vec<Path>,
    exclude: Vec<Path>,
    pub precision: Option<usize>,
    /// Whether it differs from a plain `full`.
    is_shaped: bool,
}

impl Shape {
    pub fn new(block: Option<&Return>, default: Preset, disables_components: bool) -> Result<Self> {
        let fallback = Return {
            preset: Some(default.to_string()),
            ..Return::default()
        };
        let Return {
            preset,
            include,
            exclude,
            precision,
        } = block.unwrap_or(&fallback);
        let named: Option<Preset> = preset.as_deref().map(str::parse).transpose()?;
        let start = named.or(include.is_empty().then_some(Preset::Full));
        let precision = match precision.unwrap_or(0) {
            0 => None,
            digits @ 1..=17 => Some(digits as usize),
            digits => {
                return Err(invalid(
                    "precision",
                    digits,
                    "out_of_range",
                    "use 1 to 17 digits".into(),
                ));
            }
        };
        let always = start
            .map_or(&[][..], |preset| PRESETS[preset as usize].2)
            .iter()
            .chain(&["warnings"]);
        let has_paths = !(include.is_empty() && exclude.is_empty());
        Ok(Self {
            preset: if named.is_none() && has_paths {
                "custom".to_owned()
            } else {
                start.unwrap_or_default().to_string()
            },
            is_shaped: start != Some(Preset::Full) || !exclude.is_empty() || precision.is_some(),
            include: [
                always.filter_map(|key| Path::parse(key)).collect(),
                paths("include", include)?,
            ]
            .concat(),
            exclude: [
                paths("exclude", exclude)?,
                Path::parse("components")
                    .filter(|_| disables_components)
                    .into_iter()
                    .collect(),
            ]
            .concat(),
            precision,
        })
    }

    /// Whether anything at or under `place` is wanted.
    pub fn wants(&self, place: &[Segment]) -> bool {
        self.include.iter().any(|path| path.meets(place))
            && !self.exclude.iter().any(|path| path.covers(place))
    }

    pub fn wants_component(&self, block: &str) -> bool {
        self.wants(&[Segment::Key("components"), Segment::Key(block)])
    }

    pub fn wants_column(&self, name: &str) -> bool {
        self.wants(&[Segment::Key("data"), Segment::Items, Segment::Key(name)])
    }

    /// Refuses a path to a column that the rows do not have.
    pub fn check_columns<'a>(&self, columns: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
        for path in self.include.iter().chain(&self.exclude) {
            let [Pattern::Key(data), _, column, rest @ ..] = path.patterns.as_slice() else {
                continue;
            };
            let unknown = |message: String| {
                unknown_path(&path.text, message).with("reason", "unknown_column")
            };
            if data == "data" && !rest.is_empty() {
                return Err(unknown(
                    "a column is returned whole; end the path at its name".into(),
                ));
            }
            if let (true, Pattern::Key(name) | Pattern::Prefix(name)) = (data == "data", column)
                && !columns
                    .clone()
                    .any(|known| column.matches(Segment::Key(known)))
            {
                return Err(
                    unknown(format!("the rows have no column {name:?}")).suggest(name, columns)
                );
            }
        }
        Ok(())
    }

    /// Removes what is not wanted from `value`, which stands under the response's `key`.
    pub fn trim(&self, key: &str, value: &mut Value) {
        fn trim(shape: &Shape, place: &[Segment], value: &mut Value) {
            let is_decided_below =
                |path: &Path| path.patterns.len() > place.len() && path.meets(place);
            if !shape
                .include
                .iter()
                .chain(&shape.exclude)
                .any(is_decided_below)
            {
                return;
            }
            let keep = |segment: Segment, value: &mut Value| {
                let place = [place, &[segment]].concat();
                trim(shape, &place, value);
                shape.wants(&place)
            };
            match value {
                Value::Array(items) => items.retain_mut(|item| keep(Segment::Items, item)),
                Value::Object(object) => object.retain(|key, value| keep(Segment::Key(key), value)),
                _ => {}
            }
        }
        trim(self, &[Segment::Key(key)], value);
    }

    /// A warning for each included path into an operator's components that found nothing.
    pub fn unmatched(&self, components: &Value) -> impl Iterator<Item = Diagnostic> {
        let is_open = |path: &&Path| {
            path.patterns
                .iter()
                .rev()
                .skip(1)
                .any(|pattern| pattern.matches(Segment::Key("operator")))
                && path.meets(&[Segment::Key("components")])
        };
        self.include
            .iter()
            .filter(is_open)
            .filter(|path| !Path::finds(&path.patterns[1..], components))
            .map(|path| {
                let message = format!(
                    "the return path {} matched nothing; check it against the preset `full`",
                    path.text
                );
                Diagnostic::new(codes::PULSE_RETURN_PATH_UNMATCHED, message)
                    .with("path", &path.text)
            })
    }

    /// The response's `returned`, which says that it was shaped and how.
    pub fn returned(&self) -> Option<Value> {
        let canonical = |paths: &[Path]| {
            let mut patterns: Vec<&[Pattern]> =
                paths.iter().map(|path| path.patterns.as_slice()).collect();
            patterns.sort();
            // A path sorts just after any that covers it.
            patterns.dedup_by(|later, earlier| later.starts_with(earlier));
            format!("{patterns:?}")
        };
        self.is_shaped.then(|| {
            let digest = Sha256::digest(format!(
                "{} {} {:?}",
                canonical(&self.include),
                canonical(&self.exclude),
                self.precision
            ));
            let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
            let mut returned = json!({"preset": self.preset, "digest": format!("rp1:{digest}")});
            self.precision
                .into_iter()
                .for_each(|digits| returned["precision"] = digits.into());
            returned
        })
    }

    /// As predict reports it.
    pub fn describe(&self) -> Option<Value> {
        let texts = |paths: &[Path]| {
            paths
                .iter()
                .map(|path| path.text.clone())
                .collect::<Value>()
        };
        let mut described = self.returned()?;
        described["include"] = texts(&self.include);
        described["exclude"] = texts(&self.exclude);
        Some(described)
    }
}

fn unknown_path(path: &str, message: String) -> Diagnostic {
    Diagnostic::new(
        codes::PULSE_RETURN_PATH_UNKNOWN,
        format!("return path {path}: {message}"),
    )
    .with("path", path)
}

fn paths(key: &str, texts: &[String]) -> Result<Vec<Path>> {
    let path = |text: &String| {
        let example = r#"write it like data[*].amount, quoting a key that holds . [ ] or *"#;
        let path = Path::parse(text).ok_or_else(|| {
            invalid(
                key,
                text,
                "malformed_path",
                format!("{text:?} is not a path; {example}"),
            )
        })?;
        if path.patterns[0] == Pattern::Key("returned".into()) {
            return Err(invalid(
                key,
                text,
                "returned_not_selectable",
                "`returned` cannot be chosen; leave it out".into(),
            ));
        }
        check_against_outline(&path).map(|()| path)
    };
    texts
        .iter()
        .enumerate()
        .map(|(index, text)| {
            path(text).map_err(|fault| fault.with("key", key).with("index", index))
        })
        .collect()
}

fn check_against_outline(path: &Path) -> Result<()> {
    let mut outline = &*OUTLINE;
    for pattern in &path.patterns {
        outline = match (outline, pattern) {
            (Value::Bool(true), _) => break,
            (Value::Array(items), Pattern::Items) => &items[0],
            (Value::Object(keys), Pattern::Key(key)) if keys.contains_key(key) => &keys[key],
            (Value::Object(keys), Pattern::Key(key) | Pattern::Prefix(key)) => {
                let valid = keys.keys().map(String::as_str);
                let fault = unknown_path(&path.text, format!("there is no key {key:?} there"))
                    .with("at", key)
                    .with("reason", "unknown_key");
                return Err(fault
                    .with("valid", valid.clone().collect::<Vec<_>>())
                    .suggest(key, valid));
            }
            _ => {
                return Err(unknown_path(
                    &path.text,
                    "write [*] after a list, and only there".into(),
                )
                .with("reason", "wrong_shape"));
            }
        };
    }
    Ok(())
}
