//! Slots that stand for several.

use pulse_tests::assert_close;
use serde_json::{Value, json};

use crate::cohort;

const DATA: &str = "shop,a,b\nnorth,1,10\nnorth,2,20\nsouth,3,30\nsouth,4,40\nsouth,5,50\n";

fn over(name: &str, values: Value) -> Value {
    json!({"axes": [{"name": name, "values": values}]})
}

fn percentiles(mode: &str) -> Value {
    json!({"aggregations": [{
        "type": "AGG_PERCENTILE",
        "field": "{{ f }}",
        "label": "{{f}}_p{{p}}",
        "params": {"percentile": {"$var": "p"}},
        "for_each": {"mode": mode, "axes": [
            {"name": "f", "values": ["a", "b"]},
            {"name": "p", "values": [25.0, 62.5]},
        ]},
    }]})
}

#[test]
fn a_grid_takes_every_combination_and_a_zip_takes_pairs() {
    let workspace = cohort(DATA);
    assert_eq!(
        workspace.rows(percentiles("grid")),
        json!([{"a_p25": 2, "a_p62.5": 3.5, "b_p25": 20, "b_p62.5": 35}])
    );
    assert_eq!(
        workspace.rows(percentiles("zip")),
        json!([{"a_p25": 2, "b_p62.5": 35}])
    );
    let prediction = &workspace.api("predict", percentiles("grid"), &[])["data"];
    let slots = prediction["aggregations"].as_array().unwrap();
    let labels: Vec<_> = slots.iter().map(|slot| &slot["label"]).collect();
    assert_eq!(labels, ["a_p25", "a_p62.5", "b_p25", "b_p62.5"]);
    assert_eq!(
        prediction["for_each"],
        json!([{
            "path": "aggregations[0]",
            "axes": [{"name": "f", "count": 2}, {"name": "p", "count": 2}],
            "mode": "grid",
            "expanded_count": 4,
        }])
    );
    assert_eq!(
        prediction["request"]["aggregations"],
        percentiles("grid")["aggregations"]
    );
}

#[test]
fn values_are_spliced_once_and_braces_can_be_written() {
    let block = over("x", json!(["{{x}}"])).to_string();
    let slots = json!([
        {"type": "AGG_COUNT", "label": "{{{{x}} is {{x}}", "For_Each": block},
        {"type": "AGG_COUNT", "label": "{{plain}}", "for_each": null},
        {"type": "AGG_{{how}}", "field": "a", "for_each": over("how", json!(["MIN", "MAX"]))},
    ]);
    let request = json!({"Aggregations": slots.to_string()});
    assert_eq!(
        cohort(DATA).serve(&[]).rows(request),
        json!([{"{{x}} is {{x}}": 5, "{{plain}}": 5, "AGG_MIN_a": 1, "AGG_MAX_a": 5}])
    );
}

#[test]
fn a_fault_leads_back_to_the_slot_as_written() {
    let workspace = cohort(DATA);
    let mut server = workspace.serve(&[]);
    let sums = |fields| json!({"type": "AGG_SUM", "field": "{{f}}", "for_each": over("f", fields)});
    let request = json!({"cohort": {"filename": "data.pulse"}, "aggregations": [
        sums(json!(["a", "b", "shp"])),
        {"type": "AGG_SUM", "field": "absent"},
        sums(json!(["v", "w", "x", "y", "z"])),
    ]});
    let errors = server.call("pulse_predict", request.clone())["errors"].take();
    assert_eq!(server.process(request)["errors"][0], errors[0]);
    assert_eq!(
        errors[0]["message"],
        r#"for_each {"f":"shp"}: aggregations[0].field: there is no column "shp" here; did you mean "shop"?"#
    );
    assert_eq!(errors[0]["details"]["for_each"], json!({"f": "shp"}));
    assert_eq!(errors[1]["details"]["path"], "aggregations[1].field");
    assert_eq!(errors[4]["details"]["path"], "aggregations[2].field");
    assert_eq!(errors[4]["details"]["more_in_slot"], 2);
    assert!(errors.get(5).is_none());

    let undecodable = json!({"aggregations": [sums(json!(["a", "b"])), {"lable": "x"}]});
    assert_eq!(
        server.process(undecodable)["errors"][0]["details"]["path"],
        "aggregations[1].lable"
    );
}

#[test]
fn a_malformed_block_or_placeholder_is_refused() {
    let workspace = cohort(DATA);
    let mut server = workspace.serve(&[]);
    let axis = |name, values| json!({"name": name, "values": values});
    let one = over("x", json!([1]));
    let uneven = [axis("x", json!([1])), axis("y", json!([1, 2]))];
    let twins = [axis("x", json!([1])), axis("x", json!([2]))];
    for (label, block, reason) in [
        (json!("{{x}}"), json!({"axes": []}), "axis_count"),
        (json!("{{x}}"), over("x", json!([])), "empty_axis"),
        (json!("{{x}}"), over("{x}", json!([1])), "invalid_name"),
        (json!("{{x}}"), json!({"axes": twins}), "duplicate_axis"),
        (
            json!("{{x}}{{y}}"),
            json!({"axes": uneven, "mode": "zip"}),
            "zip_length_mismatch",
        ),
        (json!("{{x}}"), over("x", json!([[1]])), "value_not_text"),
        (json!("n"), one.clone(), "unused_axis"),
        (json!("{{y}}"), one.clone(), "unknown_placeholder"),
        (json!({"$var": "y"}), one.clone(), "unknown_placeholder"),
        (json!("{{x"), one.clone(), "malformed_placeholder"),
        (json!({"{{x}}": 1}), one.clone(), "placeholder_in_key"),
    ] {
        let slot = json!({"type": "AGG_COUNT", "label": label, "for_each": block});
        let error = &server.process(json!({"aggregations": [slot]}))["errors"][0];
        assert_eq!(error["code"], "PULSE_FOR_EACH_INVALID", "{error}");
        assert_eq!(error["details"]["reason"], reason);
    }
    let constant = json!({"aggregations": [{
        "type": "AGG_CONSTANT", "label": "k{{x}}", "for_each": one,
        "params": {"type": "f64", "expr": "2 * {{x}}"},
    }]});
    let error = workspace.refusal(constant);
    assert_eq!(error["code"], "PULSE_FOR_EACH_EXPR_SPLICE");
    assert_eq!(error["details"]["path"], "aggregations[0].params.expr");
    let inner = json!([{"type": "AGG_COUNT", "for_each": one}]);
    let nested = json!({"aggregations": [{"$var": "slot", "for_each": over("slot", inner)}]});
    assert_eq!(
        server.process(nested)["errors"][0]["details"]["reason"],
        "nested"
    );
    let group = json!({"groups": [{"field": "shop", "for_each": one}]});
    assert_eq!(
        server.process(group)["errors"][0]["code"],
        "PULSE_REQUEST_UNKNOWN_FIELD"
    );
}

#[test]
fn too_many_or_too_large_copies_are_refused_before_they_are_made() {
    let workspace = cohort(DATA);
    let mut server = workspace.serve(&[]);
    let numbers = |count: u32| Value::from_iter(0..count);
    let counts = |label: &str, block: Value| json!({"cohort": {"filename": "data.pulse"}, "aggregations": [{"type": "AGG_COUNT", "label": label, "for_each": block}]});
    let most = server.call("pulse_predict", counts("n{{x}}", over("x", numbers(1000))));
    assert_eq!(most["data"]["valid"], true, "{most}");
    let over_by_one = server.call("pulse_predict", counts("n{{x}}", over("x", numbers(1001))));
    assert_eq!(
        over_by_one["data"]["limit_findings"],
        json!([{"limit": "max_expanded_items", "configured": 1000, "estimated": 1001, "grade": "certain"}])
    );
    // 16^16 is 2^64, which wraps to 0.
    let axes = (0..16).map(|axis| json!({"name": format!("x{axis}"), "values": numbers(16)}));
    let vast = json!({"axes": Value::from_iter(axes)});
    for (list, limit) in [
        ("aggregations", "max_expanded_items"),
        ("features", "max_derived_columns"),
        ("attributes", "max_derived_columns"),
        ("windows", "max_derived_columns"),
    ] {
        let error = &server.process(json!({list: [{"for_each": vast}]}))["errors"][0];
        assert_eq!(error["details"]["limit"], limit);
    }
    let long = over("x", json!(["y".repeat(100_000)]));
    let error = &server.process(counts(&"{{x}}".repeat(100_000), long))["errors"][0];
    assert_eq!(error["details"]["reason"], "too_large");
}

#[test]
fn features_attributes_and_windows_expand_too() {
    let workspace = cohort(DATA);
    let request = json!({
        "features": [{"type": "FEAT_SQRT", "field": "{{f}}", "label": "root_{{f}}", "for_each": over("f", json!(["a", "b"]))}],
        "attributes": [{
            "type": "ATTR_FORMULA", "label": "{{name}}", "expression": {"$var": "formula"},
            "for_each": {"mode": "zip", "axes": [
                {"name": "name", "values": ["sum", "gap"]},
                {"name": "formula", "values": ["a + b", "b - a"]},
            ]},
        }],
        "windows": [{
            "type": "WIN_MOVING_AVG", "field": "b", "label": "mean_{{n}}", "order_by": [{"field": "a"}],
            "frame": {"mode": "rows", "preceding": {"$var": "n"}, "following": 0},
            "for_each": over("n", json!([1, 2])),
        }],
    });
    assert_close(
        &workspace.rows(request.clone())[3],
        &json!({"shop": "south", "a": 4, "b": 40, "root_a": 2, "root_b": 6.324555320336759, "sum": 44, "gap": 36, "mean_1": 35, "mean_2": 30}),
    );
    let limited = workspace.api("process", request, &["--limit", "max_derived_columns=5"]);
    assert_eq!(limited["errors"][0]["details"]["observed"], 6);
}
