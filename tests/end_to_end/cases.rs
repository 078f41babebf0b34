//! Tables of cases, and cohorts of declared types to run them on.

use pulse_tests::{Session, Workspace, difference};
use serde_json::{Value, json};

/// A cohort from unquoted CSV whose header is `name:type`, or `name:decimal128:scale`. A field is
/// nullable if it has an empty cell, an `f64` may hold `NaN`, and a vector is `[1;2]`.
#[track_caller]
pub fn typed(csv: &str) -> Workspace {
    // The importer reads NaN as null, so a stand-in is swapped for it in the file.
    const STAND_IN: f64 = -12345.678;
    let lines: Vec<Vec<&str>> = csv
        .lines()
        .map(|line| line.split(',').map(str::trim).collect())
        .collect();
    let declare = |(position, header): (usize, &&str)| {
        let parts: Vec<&str> = header.split(':').collect();
        let nullable = lines.iter().any(|line| line[position].is_empty());
        let scale = parts.get(2).map(|scale| scale.parse::<u8>().unwrap());
        let dim = parts[1].starts_with("vec").then_some(2);
        json!({"name": parts[0], "type": parts[1], "nullable": nullable, "scale": scale, "dim": dim})
    };
    let schema: Vec<Value> = lines[0].iter().enumerate().map(declare).collect();
    let names: Vec<_> = schema.iter().map(|field| text(&field["name"])).collect();
    let rows = csv.split_once('\n').map_or("", |(_, rows)| rows);
    let rows = rows.replace("NaN", &STAND_IN.to_string());
    let rows = rows
        .replace('[', "\"[")
        .replace(';', ",")
        .replace(']', "]\"");
    let workspace = crate::workspace();
    workspace.write("schema.json", json!(schema).to_string());
    workspace.import(
        &format!("{}\n{rows}", names.join(",")),
        &["--schema", "schema.json"],
    );
    if csv.contains("NaN") {
        let mut bytes = std::fs::read(workspace.path("data.pulse")).unwrap();
        for start in 0..bytes.len() {
            if bytes[start..].starts_with(&STAND_IN.to_le_bytes()) {
                bytes[start..][..8].copy_from_slice(&f64::NAN.to_le_bytes());
            }
        }
        workspace.write("data.pulse", bytes);
    }
    workspace
}

/// A server that never cuts an answer.
pub fn uncut(workspace: &Workspace, flags: &[&str]) -> Session {
    workspace.serve(&[&["--limit", "max_response_bytes=unlimited"], flags].concat())
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// `base` with the keys of `more`.
pub fn with(mut base: Value, more: &Value) -> Value {
    let more = more.as_object().into_iter().flatten();
    more.for_each(|(key, value)| base[key] = value.clone());
    base
}

/// The slot of a case that starts `[type, field, other keys]`.
pub fn slot(case: &[Value]) -> Value {
    with(json!({"type": case[0], "field": case[1]}), &case[2])
}

/// What `read` takes from the answer's `data`, or else the error's code.
pub fn outcome(server: &mut Session, request: Value, read: impl Fn(&Value) -> Value) -> Value {
    let envelope = server.process(request);
    match envelope["errors"].get(0) {
        Some(error) if error["code"] == "SERVICE_INTERNAL" => error.clone(),
        Some(error) => error["code"].clone(),
        None => read(&envelope["data"]),
    }
}

/// One entry for each row of an answer.
pub fn each_row(answer: &Value, read: impl Fn(&Value) -> Value) -> Value {
    let rows = answer["data"].as_array().into_iter().flatten();
    rows.map(read).collect()
}

/// Each case is a list that ends in what `run` must make of the rest. Reports all that fail.
#[track_caller]
pub fn check(cases: Value, mut run: impl FnMut(&[Value]) -> Value) {
    let failure = |case: &Value| {
        let (expected, given) = items(case).split_last().unwrap();
        let found = run(given);
        let difference = difference(&found, expected, 1e-12)?;
        Some(format!("{}{difference}\n    in {found}", json!(given)))
    };
    let failures: Vec<String> = items(&cases).iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
