//! An operator's `params` in words, read from their schema.

use pulse_diagnostics::Diagnostic;
use serde_json::Value;

#[derive(Debug)]
pub struct Param {
    pub name: String,
    /// Such as `number`, `list of strings`, or the choices that it has.
    pub takes: String,
    pub required: bool,
    pub description: String,
}

impl Param {
    /// Those that are required come first.
    pub(crate) fn all_in(schema: &Value) -> Vec<Self> {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let mut params: Vec<Self> = properties
            .map(|(name, property)| Self {
                name: name.clone(),
                takes: takes(property),
                required: required.iter().any(|key| key == name),
                description: property["description"].as_str().unwrap_or("").to_owned(),
            })
            .collect();
        params.sort_by_key(|param| !param.required);
        params
    }
}

impl std::fmt::Display for Param {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let required = if self.required { ", required" } else { "" };
        write!(formatter, "`{}` ({}{required})", self.name, self.takes)?;
        match self.description.as_str() {
            "" => formatter.write_str("."),
            description => write!(formatter, ": {description}"),
        }
    }
}

fn takes(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        return format!("one of {}", choices.join(", "));
    }
    match (schema["type"].as_str(), schema["items"]["type"].as_str()) {
        (Some("array"), Some(items)) => format!("list of {items}s"),
        (Some("array"), None) => "list".to_owned(),
        (name, _) => name.unwrap_or("any value").to_owned(),
    }
}

/// Tool schemas do not show `params`, so a fault in them is where a caller learns what they are.
pub(crate) fn list_in(mut fault: Diagnostic, operator: &str, schema: &Value) -> Diagnostic {
    let params = Param::all_in(schema);
    let listed: Vec<String> = params.iter().map(Param::to_string).collect();
    let message = fault.message.trim_end_matches('.');
    let stop = if message.ends_with('?') { "" } else { "." };
    fault.message = match listed.as_slice() {
        [] => format!("{message}{stop} {operator} takes no params."),
        _ => format!(
            "{message}{stop} The params of {operator}: {}",
            listed.join(" ")
        ),
    };
    fault
}
