//! Which slot sees which.

use pulse_tests::assert_close;
use serde_json::{Value, json};

use super::windows::SALES;
use super::{column, refusal};
use crate::cohort;

fn formula(label: &str, expression: &str) -> Value {
    json!({"type": "ATTR_FORMULA", "label": label, "expression": expression})
}

fn change() -> Value {
    json!({"type": "WIN_DELTA", "field": "visits", "label": "change", "order_by": [{"field": "id"}]})
}

#[test]
fn attributes_see_the_filtered_records_and_can_be_grouped() {
    let rows = cohort(SALES).rows(json!({
        "filterers": [{"type": "FILTER_INCLUDE", "field": "shop", "values": ["north"]}],
        "attributes": [formula("share", "visits / total(visits)"), formula("size", "share > 0.2 ? 'big' : 'small'")],
        "groups": [{"type": "GROUP_CATEGORY", "field": "size"}],
        "aggregations": [{"type": "AGG_SUM", "field": "share", "label": "share"}],
    }));
    assert_close(
        &rows,
        &json!([{"size": "big", "share": 0.8}, {"size": "small", "share": 0.2}]),
    );
}

#[test]
fn windows_run_first_when_a_group_reads_one() {
    let workspace = cohort(SALES);
    let request = json!({
        "attributes": [formula("fell", "change < 0")],
        "windows": [change()],
        "groups": [{"type": "GROUP_CATEGORY", "field": "fell"}],
        "aggregations": [{"type": "AGG_SUM", "field": "change", "label": "sum"}],
    });
    assert_eq!(
        workspace.rows(request.clone()),
        json!([{"fell": "0", "sum": 8}, {"fell": "1", "sum": -14}])
    );
    assert_eq!(
        workspace.api("predict", request, &[])["data"]["post_window"],
        json!({
            "windows_first": true,
            "window_labels": ["change"],
            "attributes": [{"index": 0, "label": "fell", "depends_on": ["change"], "window_reads": ["change"]}],
        })
    );
}

#[test]
fn a_name_from_a_later_stage_is_refused_with_the_reason() {
    let workspace = cohort(SALES);
    let reason = |request| workspace.refusal(request)["details"]["reason"].take();
    let sum = |field| json!({"type": "AGG_SUM", "field": field, "label": "sum"});
    let reading = |name| json!({"type": "WIN_FORMULA", "params": {"expression": name}});
    assert_eq!(
        reason(json!({"windows": [reading("change"), change()]})),
        "forward_reference"
    );
    assert_eq!(
        reason(json!({"aggregations": [sum("sales")], "windows": [change()]})),
        "window_over_output_rows"
    );
    let both = json!({"aggregations": [sum("change")], "windows": [change(), reading("sum")]});
    assert_eq!(reason(both), "windows_first_reads_aggregate");

    let mut session = workspace.serve(&[]);
    for attribute in [
        json!({"type": "ATTR_ZSCORE", "field": "change"}),
        formula("all", "total(change)"),
    ] {
        let request = json!({"attributes": [attribute], "windows": [change()]});
        assert_eq!(
            refusal(&mut session, request),
            "PULSE_ATTRIBUTE_WINDOW_ORDER"
        );
    }
    let filter = json!({"type": "FILTER_NULL", "field": "one", "values": ["is_null"]});
    assert_eq!(
        refusal(
            &mut session,
            json!({"attributes": [formula("one", "1")], "filterers": [filter]})
        ),
        "SERVICE_VALIDATION"
    );

    let one_fault = json!({"attributes": [formula("a", "nothing"), formula("b", "a + 1")], "aggregations": [sum("b")]});
    assert_eq!(
        workspace.api("predict", one_fault, &[])["errors"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_thousand_formulas_can_each_read_the_last_and_no_more_are_taken() {
    let workspace = cohort(SALES);
    let link = |step: u32| match step {
        0 => formula("step0", "id"),
        _ => formula(&format!("step{step}"), &format!("step{} + 1", step - 1)),
    };
    let mut request = json!({
        "attributes": (0..1000).map(link).collect::<Value>(),
        "aggregations": [{"type": "AGG_MAX", "field": "step999", "label": "last"}],
    });
    assert_eq!(
        column(&workspace.rows(request.clone()), "last"),
        json!([1006])
    );
    let records =
        workspace.rows(json!({"attributes": request["attributes"].as_array().unwrap()[..100]}));
    assert_eq!(
        column(&records, "step41"),
        json!([42, 43, 44, 45, 46, 47, 48])
    );
    assert_eq!(
        (&records[1]["shop"], &records[1]["step99"]),
        (&json!("south"), &json!(101))
    );
    let wide = json!({"features": [{"type": "FEAT_ONE_HOT", "field": "shop"}]});
    let answer = workspace.api("process", wide, &["--limit", "max_derived_columns=1"]);
    assert_eq!(answer["errors"][0]["details"]["observed"], 2);
    request["attributes"].as_array_mut().unwrap().pop();
    request["features"] = json!([{"type": "FEAT_ONE_HOT", "field": "shop"}]);
    assert_eq!(
        workspace.refusal(request)["details"]["limit"],
        "max_derived_columns"
    );
}
