//! The MCP server: its tools, its cap on answers, and its data root.

use serde_json::{Value, json};

use crate::{cohort, workspace};

const SALES: &str = "shop,amount\nnorth,10\nsouth,5\nnorth,30\nsouth,\n";

fn total_by_shop() -> Value {
    json!({"groups": [{"field": "shop"}], "aggregations": [{"field": "amount", "label": "total"}]})
}

#[test]
fn the_four_tools_answer_in_the_envelope() {
    let workspace = cohort(SALES);
    let mut server = workspace.serve(&["--no-cohort-scan"]);
    assert_eq!(
        server.call("pulse_inspect", json!({"path": "data.pulse"}))["data"]["record_count"],
        4
    );
    let sample = server.call(
        "pulse_sample",
        json!({"path": "data.pulse", "count": 2, "offset": 2}),
    );
    assert_eq!(
        sample["data"],
        json!({"rows": [{"amount": 30, "shop": "north"}, {"shop": "south"}]})
    );
    let answer = server.process(total_by_shop());
    assert_eq!(answer["format_version"], "1.1");
    assert_eq!(
        answer["data"]["data"],
        json!([{"shop": "north", "total": 40}, {"shop": "south", "total": 5}])
    );
    assert_eq!(answer["data"]["returned"]["preset"], "standard");
    assert!(answer["data"].get("components").is_none());

    let faulty = json!({
        "cohort": {"filename": "data.pulse"},
        "groups": [{"field": "shp"}],
        "filterers": [{"type": "FILTER_INCLUDE", "field": "shop", "values": ["nort"]}],
    });
    let prediction = server.call("pulse_predict", faulty);
    assert_eq!(prediction["data"]["valid"], false);
    let suggested: Vec<_> = prediction["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|error| &error["details"]["suggestions"][0])
        .collect();
    assert_eq!(suggested, ["north", "shop"]);
}

#[test]
fn tool_schemas_keep_to_what_every_client_takes() {
    fn check(node: &Value, place: &str) {
        assert!(node["type"].is_string(), "{place} needs one type: {node}");
        for key in [
            "$ref", "$defs", "oneOf", "anyOf", "allOf", "const", "format",
        ] {
            assert!(node.get(key).is_none(), "{place} has {key}");
        }
        if node["type"] == "array" {
            check(&node["items"], place);
        }
        for (key, property) in node["properties"].as_object().into_iter().flatten() {
            check(property, &format!("{place}.{key}"));
        }
    }
    let workspace = workspace();
    let listing = workspace.serve(&[]).request("tools/list", json!({}));
    let tools = listing["result"]["tools"].as_array().unwrap();
    assert!(tools.len() >= 4);
    for tool in tools {
        assert!(tool["description"].as_str().unwrap().len() < 2048);
        check(&tool["inputSchema"], tool["name"].as_str().unwrap());
    }
}

#[test]
fn what_clients_send_in_place_of_a_value_is_taken_for_it() {
    let workspace = cohort(SALES);
    let request = json!({
        "cohort": r#"{"filename": "data.pulse"}"#,
        "Filterers": [{"type": "FILTER_RANGE", "field": "amount", "values": [6, 100]}],
        "aggregations": r#"[{"type": "AGG_PERCENTILE", "field": "amount", "label": "", "params": {"percentile": "50"}}]"#,
        "groups": null,
        "limit": "5",
    });
    assert_eq!(
        workspace.serve(&[]).rows(request),
        json!([{"AGG_PERCENTILE_amount": 20}])
    );
}

#[test]
fn a_long_answer_is_cut_at_a_row_and_can_be_read_to_its_end() {
    let csv: String = (0..500).map(|id| format!("{id},name {id}\n")).collect();
    let workspace = cohort(&format!("id,name\n{csv}"));
    let mut server = workspace.serve(&["--limit", "max_response_bytes=3000"]);
    for request in [
        json!({}),
        json!({"groups": [{"type": "GROUP_CATEGORY", "field": "id"}]}),
    ] {
        let (mut ids, mut request) = (Vec::new(), request);
        loop {
            let answer = server.process(request.clone());
            assert!(answer.to_string().len() <= 3000);
            ids.extend(
                answer["data"]["data"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|row| row["id"].to_string().replace('"', "")),
            );
            let Some(cut) = answer["warnings"].get(0) else {
                break;
            };
            assert_eq!(
                (&cut["code"], &cut["details"]["total"]),
                (&json!("PULSE_RESULT_TRUNCATED"), &json!(500))
            );
            request["offset"] = cut["details"]["next_offset"].clone();
        }
        assert_eq!(ids, (0..500).map(|id| id.to_string()).collect::<Vec<_>>());
    }
}

#[test]
fn a_row_that_cannot_fit_is_refused_with_advice() {
    let workspace = cohort(&format!("text\n{}\n", "long ".repeat(6000)));
    let error = &workspace.serve(&[]).process(json!({}))["errors"][0];
    assert_eq!(
        (&error["code"], &error["details"]["limit"]),
        (&json!("PULSE_LIMIT_EXCEEDED"), &json!("max_response_bytes"))
    );
}

#[test]
fn a_replaced_cohort_is_read_afresh() {
    let workspace = cohort(SALES);
    let mut server = workspace.serve(&[]);
    assert_eq!(server.rows(total_by_shop())[0]["total"], 40);
    workspace.import(&SALES.replace("30", "31"), &[]);
    assert_eq!(server.rows(total_by_shop())[0]["total"], 41);
}

#[cfg(unix)]
#[test]
fn no_path_leads_out_of_the_data_directory() {
    let workspace = cohort(SALES);
    let outside = workspace.path("../outside.pulse");
    std::fs::copy(workspace.path("data.pulse"), &outside).unwrap();
    std::os::unix::fs::symlink(&outside, workspace.path("link.pulse")).unwrap();
    std::os::unix::fs::symlink(workspace.path("data.pulse"), workspace.path("inner.pulse"))
        .unwrap();
    let mut server = workspace.serve(&[]);
    for path in [
        "../outside.pulse",
        outside.to_str().unwrap(),
        "link.pulse",
        "../absent.pulse",
        "link.pulse#a",
    ] {
        assert_eq!(
            server.call("pulse_inspect", json!({"path": path}))["errors"][0]["code"],
            "PULSE_PATH_FORBIDDEN",
            "{path}"
        );
    }
    let climbing =
        server.process(json!({"cohort": {"filename": "outside.pulse", "data_dir": ".."}}));
    assert_eq!(climbing["errors"][0]["code"], "PULSE_PATH_FORBIDDEN");
    assert_eq!(
        server.call("pulse_inspect", json!({"path": "inner.pulse"}))["data"]["record_count"],
        4
    );
}

#[test]
fn a_timeout_is_an_error_and_the_server_lives() {
    let workspace = cohort(&format!("x\n{}", "1.5\n2.5\n".repeat(200_000)));
    let mut server = workspace.serve(&["--limit", "request_timeout=1ms"]);
    let error = &server.process(json!({"aggregations": [{"type": "AGG_MEDIAN", "field": "x"}]}))["errors"]
        [0];
    assert_eq!(error["details"]["limit"], "request_timeout");
    assert!(server.request("tools/list", json!({}))["result"]["tools"].is_array());
}
