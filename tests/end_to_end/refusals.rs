//! Bad input gets a coded error that names the fix.

use serde_json::{Value, json};

use crate::cases::{check, items, text, uncut};
use crate::cohort;

const SALES: &str = "shop,amount,day\nnorth,10,2024-01-01\nsouth,5,2024-01-02\n";

/// The code, and `fix` if the message holds it.
fn code_and_fix(error: &Value, fix: &Value) -> Value {
    let message = error["message"].as_str().unwrap_or_default();
    json!([
        error["code"],
        if message.contains(text(fix)) {
            text(fix)
        } else {
            message
        }
    ])
}

#[test]
fn a_faulty_request_is_refused_alike_by_process_and_predict() {
    let workspace = cohort(SALES);
    let mut server = uncut(&workspace, &[]);
    let cases = json!([
        [{"agregations": []}, "PULSE_REQUEST_UNKNOWN_FIELD", "did you mean \"aggregations\""],
        [{"sort": [{"field": "shop", "direction": "up"}]}, "PULSE_REQUEST_UNKNOWN_FIELD", "sort[0].direction"],
        [{"groups": [{"type": "GROUP_DATE", "field": "day", "params": {"componnt": "day"}}]}, "PULSE_REQUEST_UNKNOWN_FIELD", "\"component\""],
        [{"groups": [{"type": "GROUP_DATE", "field": "day", "params": {"component": "daily"}}]}, "PROCESSING_CONFIG", "`day`"],
        [{"groups": [{"field": "shp"}]}, "SERVICE_VALIDATION", "did you mean \"shop\""],
        [{"groups": [{"field": "shop"}, {"field": "shop"}]}, "SERVICE_VALIDATION", "groups[1].field"],
        [{"groups": [{"field": "shop", "interval": 5}]}, "PROCESSING_CONFIG", "leave it out"],
        [{"groups": [{"field": "shop", "include": ["nort"]}]}, "PROCESSING_CONFIG", "did you mean \"north\""],
        [{"groups": {"field": "shop"}}, "SERVICE_VALIDATION", "groups"],
        [{"groups": [{"field": "shop"}], "sort": [{"field": "amount"}]}, "SERVICE_VALIDATION", "sort[0].field"],
        [{"groups": [{"field": "shop"}], "aggregations": [{"field": "amount", "label": "shop"}]}, "SERVICE_VALIDATION", "aggregations[0].label"],
        [{"aggregations": [{"type": "AGG_AVERGE", "field": "amount"}]}, "PROCESSING_CONFIG", "AGG_AVERAGE"],
        [{"aggregations": [{"type": "sum", "field": "amount"}]}, "PROCESSING_CONFIG", "AGG_SUM"],
        [{"aggregations": [{"type": "AGG_SUM"}]}, "SERVICE_VALIDATION", "needs a `field`"],
        [{"aggregations": [{"type": "AGG_SUM", "field": "shop"}]}, "PULSE_FIELD_TYPE_UNSUPPORTED", "AGG_COUNT"],
        [{"aggregations": [{"type": "AGG_PERCENTILE", "field": "amount", "params": {"percentile": 101}}]}, "PROCESSING_CONFIG", "from 0 to 100"],
        [{"aggregations": [{"type": "AGG_MAX", "field": "amount"}], "weight": "amount"}, "PROCESSING_CONFIG", "\"weight\": null"],
        [{"filterers": [{"type": "FILTER_RANGE", "field": "day", "values": ["1/2/2024", "inf"]}]}, "PROCESSING_CONFIG", "a date such as"],
        [{"weight": "shop"}, "PROCESSING_CONFIG", "integer or float"],
        [{"time_zone": "America/New_Yrok"}, "PULSE_TIMEZONE_UNKNOWN", "America/New_York"],
        [{"limit": -1}, "SERVICE_VALIDATION", "limit"],
        [{"return": {"preset": "minimum"}}, "PULSE_RETURN_INVALID", "minimal"],
        [{"return": {"precision": 18}}, "PULSE_RETURN_INVALID", "1 to 17"],
        [{"return": {"include": ["data[0]"]}}, "PULSE_RETURN_INVALID", "data[*].amount"],
        [{"return": {"include": ["data[*].amont"]}}, "PULSE_RETURN_PATH_UNKNOWN", "\"amount\""],
        [{"return": {"exclude": ["metdata"]}}, "PULSE_RETURN_PATH_UNKNOWN", "\"metadata\""],
        [{"cohort": {"filename": "dta.pulse"}}, "SERVICE_RESOURCE", "data.pulse"],
    ]);
    let cases = items(&cases)
        .iter()
        .map(|case| json!([case[0], case[2], [case[1], case[2]]]));
    check(cases.collect(), |case| {
        let request = crate::cases::with(json!({"cohort": {"filename": "data.pulse"}}), &case[0]);
        let error = server.call("pulse_process", request.clone())["errors"][0].take();
        assert_eq!(server.call("pulse_predict", request)["errors"][0], error);
        code_and_fix(&error, &case[1])
    });
}

#[test]
fn a_file_cut_anywhere_but_between_records_is_refused() {
    let workspace = cohort(SALES);
    let mut server = uncut(&workspace, &[]);
    let bytes = std::fs::read(workspace.path("data.pulse")).unwrap();
    // A label's id, a small number and a date.
    let stride = 1 + 1 + 4;
    for length in
        (0..bytes.len()).filter(|length| ![stride, 2 * stride].contains(&(bytes.len() - length)))
    {
        let name = format!("{length}.pulse");
        workspace.write(&name, &bytes[..length]);
        let error = &server.call("pulse_sample", json!({"path": name}))["errors"][0];
        assert_eq!(error["code"], "ENCODING_INVALID", "{length}: {error}");
        assert!(text(&error["message"]).contains("import"), "{error}");
    }
}

#[test]
fn a_foreign_file_is_refused() {
    let workspace = crate::workspace();
    for content in [
        &b"%PDF-1.7\n\0\xe2\xe3"[..],
        b"\x89PNG\r\n\x1a\n0000000000",
        &[0xff; 300],
    ] {
        workspace.write("data.pulse", content);
        let error = workspace.refusal(json!({}));
        assert_eq!(
            code_and_fix(&error, &json!("import")),
            json!(["ENCODING_INVALID", "import"])
        );
    }
}

#[test]
fn a_request_that_is_not_json_is_refused_with_its_place() {
    let workspace = crate::workspace();
    let cases = json!([
        ["{\n\"cohort\": }", "line 2 column 11"],
        ["{} {}", "trailing characters"],
        ["", "not valid JSON"],
        ["[]", "a JSON object"],
        ["{}", "cohort"],
        ["[".repeat(100_000), "not valid JSON"],
    ]);
    for case in items(&cases) {
        workspace.write("request.json", text(&case[0]));
        let envelope = workspace.envelope(&["api", "process", "-r", "request.json"]);
        assert_eq!(
            code_and_fix(&envelope["errors"][0], &case[1]),
            json!(["SERVICE_VALIDATION", case[1]])
        );
    }
}

#[test]
fn long_lists_of_values_work_and_long_lists_of_slots_meet_a_stated_limit() {
    let workspace = cohort("n,at\n7,2024-01-01T10:00:00Z\n200000,1900-01-01T10:00:00Z\n");
    let mut server = uncut(&workspace, &["--return", "full"]);
    let values: Vec<String> = (0..100_000).map(|number| number.to_string()).collect();
    let days: Vec<String> = (2000..7000).map(|year| format!("{year}-01-01")).collect();
    let mut filters =
        vec![json!({"type": "FILTER_RANGE", "field": "n", "values": ["0", "inf"]}); 199];
    filters.push(json!({"type": "FILTER_INCLUDE", "field": "at", "values": days}));
    let answer = server.process(json!({"filterers": filters}));
    assert_eq!(
        answer["data"]["components"]["filterers"][199],
        json!({"n_in": 2, "n_out": 1, "n_null_input": 0})
    );
    let request = json!({
        "filterers": [{"type": "FILTER_INCLUDE", "field": "n", "values": values}],
        "aggregations": [{"field": "n", "label": "n"}],
        "disable_components": true,
    });
    assert_eq!(server.rows(request), json!([{"n": 7}]));
    for (list, slot) in [
        (
            "filterers",
            json!({"type": "FILTER_RANGE", "field": "n", "values": ["0", "9"]}),
        ),
        ("groups", json!({"field": "n"})),
        ("aggregations", json!({"field": "n"})),
        ("sort", json!({"field": "n"})),
    ] {
        let error = &server.process(json!({list: vec![slot; 5000]}))["errors"][0];
        assert_eq!(
            code_and_fix(error, &json!("at most")),
            json!(["PULSE_LIMIT_EXCEEDED", "at most"]),
            "{list}"
        );
    }
}
