//! Strict decoding of JSON, led by the same schema that clients are shown.

use pulse_diagnostics::{Diagnostic, Result, codes, nearest};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// The schema of `T` in the subset that every MCP client takes: no references, no formats, and
/// one type for each node.
pub fn schema_of<T: JsonSchema>() -> Value {
    let simplify = |schema: &mut schemars::Schema| {
        let Some(node) = schema.as_object_mut() else {
            return;
        };
        for key in ["format", "title", "default"] {
            node.shift_remove(key);
        }
        if let Some(Value::Array(types)) = node.get("type") {
            let only = types
                .iter()
                .find(|name| *name != "null")
                .cloned()
                .unwrap_or_default();
            node.insert("type".into(), only);
        }
        if let Some(Value::Array(choices)) = node.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
        if let Some(Value::String(description)) = node.get_mut("description") {
            *description = description.replace('\n', " ");
        }
        if node.get("additionalProperties") == Some(&Value::Bool(true)) {
            node.shift_remove("additionalProperties");
        }
    };
    let settings = SchemaSettings::draft2020_12()
        .with_transform(RecursiveTransform(simplify))
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("description");
    schema.to_value()
}

/// Decodes `value`, which stands at `path`. An unknown key at any depth is refused. What clients
/// send in place of a value is taken for it: `"5"` for 5, JSON text for an object, null for absent.
pub fn decode<T: DeserializeOwned>(mut value: Value, schema: &Value, path: &str) -> Result<T> {
    conform(&mut value, schema, path)?;
    serde_path_to_error::deserialize(value).map_err(|error| {
        let fault = Diagnostic::new(codes::SERVICE_VALIDATION, error.inner().to_string());
        match error.path().iter().next() {
            Some(_) => fault.at(child(path, &error.path().to_string())),
            None if path.is_empty() => fault,
            None => fault.at(path),
        }
    })
}

fn child(path: &str, key: &str) -> String {
    if path.is_empty() {
        key.to_owned()
    } else {
        format!("{path}.{key}")
    }
}

fn conform(value: &mut Value, schema: &Value, path: &str) -> Result<()> {
    coerce(value, schema["type"].as_str().unwrap_or_default());
    match (value, schema.get("properties").and_then(Value::as_object)) {
        (Value::Object(object), Some(properties)) => {
            *object = known_keys(std::mem::take(object), properties, path)?;
            check_required(object, schema, path)?;
            object
                .iter_mut()
                .try_for_each(|(key, value)| conform(value, &properties[key], &child(path, key)))
        }
        (Value::Array(items), _) if schema["type"] == "array" => {
            let mut items = items.iter_mut().enumerate();
            items.try_for_each(|(index, item)| {
                conform(item, &schema["items"], &format!("{path}[{index}]"))
            })
        }
        // Serde would fill a struct from a list by position.
        (Value::Array(_), Some(_)) => {
            let fault =
                Diagnostic::new(codes::SERVICE_VALIDATION, "expected an object, not a list");
            Err(if path.is_empty() {
                fault
            } else {
                fault.at(path)
            })
        }
        _ => Ok(()),
    }
}

/// Takes what a client sent in place of a value of the JSON type `wanted` for that value.
pub fn coerce(value: &mut Value, wanted: &str) {
    let coerced = match (&*value, wanted) {
        (Value::Number(_) | Value::Bool(_), "string") => Some(Value::String(value.to_string())),
        (Value::Number(number), "integer") if number.is_f64() => number
            .as_f64()
            .filter(|float| *float == *float as i64 as f64)
            .map(|whole| (whole as i64).into()),
        (Value::String(text), _) => {
            serde_json::from_str(text)
                .ok()
                .filter(|parsed: &Value| match wanted {
                    "object" => parsed.is_object(),
                    "array" => parsed.is_array(),
                    "integer" | "number" => parsed.is_number(),
                    "boolean" => parsed.is_boolean(),
                    _ => false,
                })
        }
        _ => None,
    };
    if let Some(coerced) = coerced {
        *value = coerced;
    }
}

/// Keys whose empty string is a value, not a client's way of leaving the key out.
const EMPTY_IS_A_VALUE: [&str; 3] = ["value", "default", "unmatched_label"];
/// Keys whose null is a value.
const NULL_IS_A_VALUE: [&str; 2] = ["weight", "value"];

fn known_keys(
    object: Map<String, Value>,
    properties: &Map<String, Value>,
    path: &str,
) -> Result<Map<String, Value>> {
    let (mut known, mut unknown) = (Map::new(), Vec::new());
    for (key, value) in object {
        let Some(name) = properties
            .keys()
            .find(|name| name.eq_ignore_ascii_case(&key))
        else {
            unknown.push(key);
            continue;
        };
        let is_absent = (value.is_null() && !NULL_IS_A_VALUE.contains(&name.as_str()))
            || (value == "" && !EMPTY_IS_A_VALUE.contains(&name.as_str()));
        if !is_absent && known.insert(name.clone(), value).is_some() {
            let fault = Diagnostic::new(
                codes::SERVICE_VALIDATION,
                "the key is given twice; keep one",
            );
            return Err(fault.at(child(path, name)));
        }
    }
    if unknown.is_empty() {
        Ok(known)
    } else {
        Err(unknown_keys(unknown, properties, path))
    }
}

fn check_required(object: &Map<String, Value>, schema: &Value, path: &str) -> Result<()> {
    let mut required = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let Some(key) = required.find(|key| !object.contains_key(*key)) else {
        return Ok(());
    };
    let hint = schema["properties"][key]["description"]
        .as_str()
        .map(|text| format!(": {text}"))
        .unwrap_or_default();
    let fault = Diagnostic::new(
        codes::SERVICE_VALIDATION,
        format!("the key is required{hint}"),
    );
    Err(fault.with("argument", key).at(child(path, key)))
}

fn unknown_keys(
    mut unknown: Vec<String>,
    properties: &Map<String, Value>,
    path: &str,
) -> Diagnostic {
    unknown.sort();
    let declared = || properties.keys().map(String::as_str);
    let suggestions: Map<String, Value> = unknown
        .iter()
        .filter_map(|key| Some((key.clone(), nearest(key, declared())?.into())))
        .collect();
    let mut valid: Vec<&str> = declared().collect();
    valid.sort_unstable();
    let first = &unknown[0];
    let fix = match suggestions.get(first) {
        Some(key) => format!("did you mean {key}?"),
        None if valid.is_empty() => "there are none here, so leave it out".to_owned(),
        None if valid.contains(&"type") && valid.contains(&"params") => format!(
            "an operator's own settings go in `params`, and the keys here are {}",
            valid.join(", ")
        ),
        None => format!("the keys here are {}", valid.join(", ")),
    };
    let fault = Diagnostic::new(
        codes::PULSE_REQUEST_UNKNOWN_FIELD,
        format!("unknown key {first:?}; {fix}"),
    );
    let fault = if path.is_empty() {
        fault
    } else {
        fault.at(child(path, first))
    };
    fault
        .with("unknown_keys", &unknown)
        .with("valid_keys", valid)
        .with("suggestions", suggestions)
}
