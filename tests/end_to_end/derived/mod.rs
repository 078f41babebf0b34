//! Features, attributes, windows and quantile groups.

mod attributes;
mod features;
mod large;
mod stages;
mod windows;

use pulse_tests::{Session, assert_close};
use serde_json::{Value, json};

fn column(rows: &Value, name: &str) -> Value {
    let rows = rows.as_array().unwrap();
    rows.iter().map(|row| row[name].clone()).collect()
}

/// Checks the column that `slot` derives in the list `list`, and that it copes with no records.
#[track_caller]
fn check(session: &mut Session, list: &str, mut slot: Value, expected: Value) {
    slot["label"] = "derived".into();
    let mut request = json!({list: [slot]});
    assert_close(
        &column(&session.rows(request.clone()), "derived"),
        &expected,
    );
    request["filterers"] = json!([{"type": "FILTER_EXPRESSION", "expression": "id > 100"}]);
    assert_eq!(session.rows(request), json!([]));
}

/// The code of a refusal, which must name a place.
#[track_caller]
fn refusal(session: &mut Session, request: Value) -> Value {
    let error = session.process(request.clone())["errors"][0].take();
    assert!(
        error["details"]["path"].is_string(),
        "{request} gave {error}"
    );
    error["code"].clone()
}
