//! Puts named values into JSON: `{{name}}` inside a string, `{"$var": "name"}` for a whole value.

use std::collections::BTreeSet;

use pulse_diagnostics::{Code, Diagnostic, Result};
use serde_json::{Map, Value};

/// Text spliced into a formula could change what the rest of it means.
const FORMULA_KEYS: [&str; 2] = ["expression", "expr"];

pub(super) type Variables<'a> = [(&'a str, &'a Value)];

/// Fills any number of bodies, out of one allowance of bytes.
pub(super) struct Splicer {
    invalid: Code,
    in_formula: Code,
    most_bytes: usize,
    bytes: usize,
    /// The variables that some body has named.
    pub used: BTreeSet<String>,
}

impl Splicer {
    /// The codes are those of a misplaced or unknown placeholder, and of one inside a formula.
    pub fn new(invalid: Code, in_formula: Code, most_bytes: usize) -> Self {
        Self {
            invalid,
            in_formula,
            most_bytes,
            bytes: 0,
            used: BTreeSet::new(),
        }
    }

    /// A copy of `body`, which stands at `path`, with its placeholders filled.
    pub fn fill(&mut self, body: &Value, variables: &Variables, path: &str) -> Result<Value> {
        let at = |fault: Diagnostic| fault.at(path);
        // A value takes far more memory than its shortest text.
        self.spend(size_of::<Value>() + path.len()).map_err(at)?;
        match body {
            Value::String(text) => self.text(text, variables).map(Value::from).map_err(at),
            Value::Array(items) => (0..)
                .zip(items)
                .map(|(index, item)| self.fill(item, variables, &format!("{path}[{index}]")))
                .collect(),
            Value::Object(object) if object.contains_key("$var") => {
                self.whole(object, variables).map_err(at)
            }
            Value::Object(object) => object
                .iter()
                .map(|(key, value)| {
                    let path = format!("{path}.{key}");
                    let value = self.entry(key, value, variables, &path);
                    Ok((key.clone(), value.map_err(|fault| fault.at(path))?))
                })
                .collect(),
            plain => Ok(plain.clone()),
        }
    }

    fn entry(
        &mut self,
        key: &str,
        value: &Value,
        variables: &Variables,
        path: &str,
    ) -> Result<Value> {
        if named_in(key, variables).is_some() {
            let message = "a placeholder cannot stand in a key; use it in a value";
            return Err(self.fault("placeholder_in_key", message));
        }
        let is_formula = FORMULA_KEYS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(key));
        let Some(formula) = value.as_str().filter(|_| is_formula) else {
            return self.fill(value, variables, path);
        };
        if let Some(name) = named_in(formula, variables) {
            let message = format!(
                "{{{{{name}}}}} cannot stand inside a formula; list whole formulas as its values, \
                and write \"{key}\": {{\"$var\": \"{name}\"}}"
            );
            return Err(Diagnostic::new(self.in_formula, message).with("variable", name));
        }
        self.spend(formula.len()).map(|()| value.clone())
    }

    fn whole(&mut self, object: &Map<String, Value>, variables: &Variables) -> Result<Value> {
        let Some(name) = object["$var"].as_str().filter(|_| object.len() == 1) else {
            let message = r#"write {"$var": "name"}, with no other key"#;
            return Err(self.fault("malformed_placeholder", message));
        };
        let value = self.find(name, variables)?;
        self.spend(weight(value)).map(|()| value.clone())
    }

    fn text(&mut self, mut rest: &str, variables: &Variables) -> Result<String> {
        self.spend(rest.len())?;
        let mut filled = String::new();
        while let Some((before, after)) = rest.split_once("{{") {
            filled += before;
            if let Some(after) = after.strip_prefix("{{") {
                filled += "{{";
                rest = after;
                continue;
            }
            let (name, after) = after.split_once("}}").ok_or_else(|| {
                let message = "{{ is not closed; write {{name}}, or {{{{ for the braces themselves";
                self.fault("malformed_placeholder", message)
            })?;
            let name = name.trim();
            let text = spelt(self.find(name, variables)?).ok_or_else(|| {
                let message = format!(
                    "{name:?} has a value that is not a string, number or boolean; write {{\"$var\": \"{name}\"}} in place of the string"
                );
                self.fault("value_not_text", message).with("variable", name)
            })?;
            self.spend(text.len())?;
            filled += &text;
            rest = after;
        }
        Ok(filled + rest)
    }

    fn find<'a>(&mut self, name: &str, variables: &Variables<'a>) -> Result<&'a Value> {
        let Some((_, value)) = variables.iter().find(|(known, _)| *known == name) else {
            let message = format!("nothing is named {name:?}");
            return Err(self
                .fault("unknown_placeholder", message)
                .with("variable", name)
                .suggest(name, variables.iter().map(|(known, _)| *known)));
        };
        self.used.insert(name.to_owned());
        Ok(value)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes <= self.most_bytes {
            return Ok(());
        }
        let message = format!(
            "filled in, the request would take more than {} bytes; use fewer or shorter values",
            self.most_bytes
        );
        Err(self.fault("too_large", message))
    }

    fn fault(&self, reason: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.invalid, message).with("reason", reason)
    }
}

/// A variable that `text` has a placeholder for.
fn named_in<'a>(text: &'a str, variables: &Variables) -> Option<&'a str> {
    text.split("{{")
        .skip(1)
        .filter_map(|after| Some(after.split_once("}}")?.0.trim()))
        .find(|name| variables.iter().any(|(known, _)| known == name))
}

fn spelt(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        // 90, not 90.0: some clients write every number as a float.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// About the bytes that a copy takes.
fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(object) => object
                .iter()
                .map(|(key, value)| key.len() + weight(value))
                .sum(),
            _ => 0,
        }
}
