//! The constants that a request gives its formulas.

use std::mem::discriminant;

use pulse_diagnostics::{Diagnostic, Result, codes};
use serde_json::{Map, Value as Json};

use super::value::{Type, Value};
use crate::Scope;

/// Refuses a name that a formula could not write, and a value that it could not read.
pub fn check_params(params: &Map<String, Json>) -> Result<()> {
    params
        .iter()
        .try_for_each(|(name, value)| check(name, value))
}

fn check(name: &str, value: &Json) -> Result<()> {
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let is_other_kind = |item| discriminant(item) != discriminant(&items[0]);
    let (reason, fix) = if !is_name {
        (
            "invalid_name",
            "name it with letters, digits and _, and no digit first",
        )
    } else if items.iter().any(Json::is_null) {
        ("null_value", "give a value in place of null")
    } else if items.iter().any(|item| item.is_array() || item.is_object()) {
        (
            "unsupported_value",
            "give a number, a string, a boolean, or a flat list of them",
        )
    } else if items.iter().any(is_other_kind) {
        (
            "mixed_list",
            "list only numbers, only strings or only booleans",
        )
    } else {
        return Ok(());
    };
    let message = format!("the parameter {name:?} is invalid; {fix}");
    Err(Diagnostic::new(codes::PULSE_PARAMS_INVALID, message)
        .with("param", name)
        .with("reason", reason)
        .at(format!("params.{name}")))
}

pub(super) fn read(name: &str, scope: &Scope) -> Result<Value> {
    if scope.find("params").is_some() {
        let message = "a column is named \"params\"; write the parameter's value in the formula";
        return Err(
            Diagnostic::new(codes::PULSE_PARAMS_FIELD_COLLISION, message).with("param", name),
        );
    }
    let params = &scope.settings.params;
    let value = params.get(name).ok_or_else(|| {
        let message = format!("the request's `params` do not give {name:?}");
        Diagnostic::new(codes::PULSE_PARAMS_UNDECLARED, message)
            .with("param", name)
            .suggest(name, params.keys().map(String::as_str))
    })?;
    check(name, value)?;
    constant(value)
}

fn constant(value: &Json) -> Result<Value> {
    Ok(match value {
        Json::Bool(truth) => Value::truth(*truth),
        Json::Number(number) => Value::number(&number.to_string())?,
        Json::String(text) => Value::text(text),
        Json::Array(items) => Value::compound(Type::List(
            items.iter().map(constant).collect::<Result<_>>()?,
        )),
        Json::Null | Json::Object(_) => Value::nil(),
    })
}
