//! Label and range tables.

use pulse_tests::Workspace;
use serde_json::{Value, json};

use crate::{cohort, workspace};

const ORDERS: &str = "country,amount,day\nNO,10,2025-01-05\nDE,20,2025-06-30\nNO,30,2025-07-01\nAT,40,2025-08-01\n,50,2025-09-01\n";
const COUNTRIES: &str = r#"{"description": "ISO codes", "rows": {"NO": "Norway", "DE": "Germany", "CI": "Côte d'Ivoire", "NF": "Norfolk Island"}}"#;

fn orders() -> Workspace {
    let workspace = cohort(ORDERS);
    workspace
        .write("labels/countries.json", COUNTRIES)
        .write(
            "labels/languages.json",
            r#"{"NO": "Norwegian", "DE": "German", "AT": "German"}"#,
        )
        .write("labels/data.pulse.meta.json", "[]")
        .write(
            "ranges/halves.json",
            r#"[{"label": "H1", "start": "2025-01-01", "end": "2025-06-30"}, {"label": "H2", "start": "2025-07-01"}]"#,
        )
        .write(
            "ranges/sizes.json",
            r#"{"description": "Order sizes", "ranges": [{"label": "small", "end": 30}, {"label": "large", "start": 30}]}"#,
        );
    workspace
}

fn totals(table: &str, mode: &str) -> Value {
    json!({
        "groups": [{"field": "country", "nulls": "keep"}],
        "aggregations": [{"field": "amount", "label": "total"}],
        "labels": [{"field": "country", "table": table, "mode": mode}],
    })
}

fn each(list: &Value, key: &str) -> Value {
    let items = list.as_array().unwrap_or_else(|| panic!("{list}"));
    items.iter().map(|item| item[key].clone()).collect()
}

#[test]
fn replace_swaps_rows_and_group_keys_and_keeps_the_stored_order() {
    let workspace = orders();
    let answer = workspace.api("process", totals("countries", "replace"), &[]);
    assert_eq!(
        answer["data"]["data"],
        json!([
            {"country": "AT", "total": 40},
            {"country": "Germany", "total": 20},
            {"country": "Norway", "total": 40},
            {"country": null, "total": 50},
        ])
    );
    let groups = &answer["data"]["components"]["aggregations"][0]["groups"];
    assert_eq!(
        each(groups, "group_key"),
        json!([["AT"], ["Germany"], ["Norway"], [null]])
    );
    assert_eq!(
        each(&answer["warnings"], "code"),
        json!(["PULSE_LABEL_LOOKUP_MISS"])
    );
    assert_eq!(answer["warnings"][0]["details"]["values"], json!(["AT"]));

    // By label, Zulu would come first. The value without a label is in no returned row.
    workspace.write("labels/reverse.json", r#"{"NO": "Alpha", "DE": "Zulu"}"#);
    let mut top = totals("reverse", "replace");
    (top["sort"], top["limit"]) = (json!([{"field": "country", "desc": true}]), json!(2));
    let answer = workspace.api("process", top, &["--strict"]);
    assert_eq!(
        each(&answer["data"]["data"], "country"),
        json!(["Alpha", "Zulu"])
    );
}

#[test]
fn values_that_would_look_alike_are_told_apart() {
    let workspace = orders();
    workspace.write("labels/confusing.json", r#"{"NO": "AT", "DE": "Germany"}"#);
    for (table, shown) in [
        (
            "languages",
            json!(["German (AT)", "German (DE)", "Norwegian", null]),
        ),
        ("confusing", json!(["AT", "Germany", "AT (NO)", null])),
    ] {
        let answer = workspace.api("process", totals(table, "replace"), &[]);
        assert_eq!(each(&answer["data"]["data"], "country"), shown);
        assert_eq!(answer["warnings"][0]["code"], "PULSE_LABEL_COLLISION");
    }
}

#[test]
fn augment_adds_a_column_and_leaves_the_keys() {
    let workspace = orders();
    let answer = workspace.api("process", totals("languages", "augment"), &["--strict"]);
    assert_eq!(
        answer["data"]["data"][0],
        json!({"country": "AT", "country_label": "German", "total": 40})
    );
    let groups = &answer["data"]["components"]["aggregations"][0]["groups"];
    assert_eq!(groups[1]["group_key"], json!(["DE"]));
    let mut only = totals("countries", "augment");
    only["return"] = json!({"include": ["data[*].country_label"]});
    assert_eq!(
        each(&workspace.rows(only), "country_label"),
        json!([null, "Germany", "Norway", null])
    );
}

#[test]
fn samples_modes_and_set_members_take_labels() {
    let workspace = orders();
    let sample = ["api", "sample", "-i", "data.pulse", "--labels"];
    let rows = workspace.data(&[&sample[..], &["country=countries:augment"]].concat());
    assert_eq!(
        each(&rows, "country_label"),
        json!(["Norway", "Germany", "Norway", null, null])
    );
    let misspelt = workspace.run(&[&sample[..], &["country=countries:add"]].concat());
    assert_eq!(misspelt.status.code(), Some(2));
    let bind = |field| json!([{"field": field, "table": "countries"}]);
    let mut server = workspace.serve(&[]);
    let arguments = json!({"path": "data.pulse", "labels": bind("country")});
    assert_eq!(
        each(
            &server.call("pulse_sample", arguments)["data"]["rows"],
            "country"
        ),
        json!(["Norway", "Germany", "Norway", "AT", null])
    );
    let mode = json!([{"type": "AGG_MODE", "field": "country", "label": "top"}]);
    assert_eq!(
        server.rows(json!({"aggregations": mode, "labels": bind("top")})),
        json!([{"top": "Norway"}])
    );
    let unshown = server.process(json!({"aggregations": mode, "labels": bind("country")}));
    assert_eq!(unshown["warnings"][0]["code"], "PULSE_LABEL_NOT_APPLIED");

    workspace.import("seen\nNO|DE\nNO\nDE|NO\n", &["--type", "seen=set_u8"]);
    let members = server.rows(json!({"groups": [{"field": "seen"}], "labels": bind("seen")}));
    assert_eq!(each(&members, "seen"), json!(["Germany", "Norway"]));
}

#[test]
fn a_filter_on_a_display_label_is_told_the_stored_value() {
    let workspace = orders();
    let keeping =
        |value| json!([{"type": "FILTER_INCLUDE", "field": "country", "values": [value]}]);
    let error = workspace.refusal(json!({"filterers": keeping("Norway")}));
    assert_eq!(
        error["message"],
        r#"filterers[0]: "country" has no label "Norway"; that is a display label from the table "countries", so send the stored "NO""#
    );
    for (shown, stored) in [
        ("german", json!(["DE", "AT"])),
        ("German (AT)", json!(["AT"])),
    ] {
        let error = workspace.refusal(json!({"filterers": keeping(shown)}));
        assert_eq!(error["details"]["suggestions"], stored);
    }
    let mut request = totals("countries", "replace");
    request["filterers"] = keeping("NO");
    assert_eq!(
        workspace.rows(request),
        json!([{"country": "Norway", "total": 40}])
    );
}

#[test]
fn a_binding_that_cannot_apply_is_refused() {
    let workspace = orders();
    workspace.import(
        "country,country_label,amount\nNO,x,5\n",
        &["--type", "country=categorical_u8"],
    );
    let mut server = workspace.serve(&[]);
    let bind = |field, table, mode| json!({"field": field, "table": table, "mode": mode});
    let good = bind("country", "countries", "replace");
    for (labels, code) in [
        (json!([bind("contry", "countries", "")]), "FIELD_UNKNOWN"),
        (
            json!([bind("amount", "countries", "")]),
            "FIELD_NOT_CATEGORICAL",
        ),
        (json!([bind("country", "contries", "")]), "TABLE_UNKNOWN"),
        (json!([good, good]), "DUPLICATE_BINDING"),
        (
            json!([bind("country", "countries", "augment")]),
            "FIELD_COLLISION",
        ),
    ] {
        let error = &server.process(json!({"labels": labels}))["errors"][0];
        assert_eq!(error["code"], format!("PULSE_LABEL_{code}"));
    }
}

#[test]
fn slots_take_ranges_by_name() {
    let workspace = orders();
    let mut server = workspace.serve(&[]);
    let by = |operator, field, table| {
        json!({
            "groups": [{"type": operator, "field": field, "params": {"table": table}}],
            "aggregations": [{"field": "amount", "label": "total"}],
        })
    };
    assert_eq!(
        workspace.rows(by("GROUP_DATE_RANGES", "day", "halves")),
        json!([{"day": "H1", "total": 30}, {"day": "H2", "total": 120}])
    );
    assert_eq!(
        server.rows(by("GROUP_NUMERIC_RANGES", "amount", "sizes")),
        json!([{"amount": "small", "total": 30}, {"amount": "large", "total": 120}])
    );
    for (table, code) in [("sizes", "KIND_MISMATCH"), ("halfs", "UNKNOWN")] {
        let error = &server.process(by("GROUP_DATE_RANGES", "day", table))["errors"][0];
        assert_eq!(error["code"], format!("PULSE_RANGE_TABLE_{code}"));
    }
}

#[test]
fn a_bad_file_stops_startup_and_is_named() {
    for (file, content, fault) in [
        ("labels/cut.json", r#"{"NO": "#, "line 1"),
        ("labels/twice.json", r#"{"NO": "a", "NO": "b"}"#, "twice"),
        ("labels/number.json", r#"{"NO": 1}"#, "expected a string"),
        ("labels/key.json", r#"{"rows": {}, "titel": "x"}"#, "titel"),
        ("ranges/none.json", "[]", "PULSE_RANGE_EMPTY"),
        (
            "ranges/overlap.json",
            r#"[{"label": "a", "end": 2}, {"label": "b", "start": 1}]"#,
            "PULSE_RANGE_OVERLAP",
        ),
    ] {
        let workspace = workspace();
        workspace.write(file, content);
        for command in [["mcp", "--data-dir", "."], ["cohort", "inspect", "x"]] {
            let output = workspace.run(&command);
            let said = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.code(), Some(1));
            assert!(said.contains(file) && said.contains(fault), "{said}");
        }
    }
}

#[test]
fn the_tables_are_listed_and_searched() {
    let workspace = orders();
    let mut server = workspace.serve(&[]);
    assert_eq!(
        server.call("pulse_label_tables", json!({}))["data"]["tables"],
        json!([
            {"name": "countries", "description": "ISO codes", "row_count": 4, "enumerable": true},
            {"name": "languages", "row_count": 3, "enumerable": true},
        ])
    );
    assert_eq!(
        server.call("pulse_range_tables", json!({}))["data"]["tables"][1],
        json!({
            "name": "sizes", "description": "Order sizes", "kind": "numeric", "count": 2,
            "ranges": [{"label": "small", "end": 30}, {"label": "large", "start": 30}],
        })
    );
    for (query, keys, scores) in [
        ("cote divoire", json!(["CI"]), json!([1.0])),
        ("de", json!(["DE"]), json!([1.0])),
        ("NOR", json!(["NO", "NF"]), json!([0.9, 0.9])),
        ("Gremany", json!(["DE"]), json!([0.88])),
        ("island", json!(["NF"]), json!([0.8])),
        ("Japan", json!([]), json!([])),
        ("", json!(["NO", "DE"]), json!([0.0, 0.0])),
    ] {
        let limit = if query == "de" { 1 } else { 2 };
        let arguments = json!({"table": "countries", "query": query, "limit": limit});
        let matches = &server.call("pulse_label_resolve", arguments)["data"]["matches"];
        assert_eq!(
            (each(matches, "key"), each(matches, "score")),
            (keys, scores)
        );
    }
}

#[test]
fn long_tables_are_read_page_by_page() {
    let workspace = orders();
    let rows = (0..200).map(|key| (key.to_string(), json!(format!("Store {key}"))));
    let ranges = (0..200).map(|n| json!({"label": n.to_string(), "start": n, "end": n + 1}));
    workspace
        .write("labels/long.json", Value::from_iter(rows).to_string())
        .write("ranges/long.json", Value::from_iter(ranges).to_string());
    let mut server = workspace.serve(&["--limit", "max_response_bytes=2000"]);
    let listing = &server.call("pulse_range_tables", json!({}))["data"]["tables"];
    assert_eq!(each(listing, "ranges_omitted"), json!([null, true, null]));
    for (tool, mut arguments, list, key) in [
        (
            "pulse_range_tables",
            json!({"table": "long"}),
            "/data/tables/0/ranges",
            "label",
        ),
        (
            "pulse_label_resolve",
            json!({"table": "long", "limit": 500}),
            "/data/matches",
            "key",
        ),
    ] {
        let mut seen = Vec::new();
        loop {
            let answer = server.call(tool, arguments.clone());
            assert!(answer.to_string().len() <= 2000);
            seen.extend_from_slice(each(answer.pointer(list).unwrap(), key).as_array().unwrap());
            let Some(cut) = answer["warnings"].get(0) else {
                break;
            };
            arguments["offset"] = cut["details"]["next_offset"].clone();
        }
        assert_eq!(seen, Vec::from_iter((0..200).map(|n| n.to_string())));
    }
}

#[test]
fn exports_and_conversions_take_the_same_bindings() {
    let workspace = orders();
    let read = |name| std::fs::read_to_string(workspace.path(name)).unwrap();
    let run = |line: &str| workspace.envelope(&Vec::from_iter(line.split(' ')));
    let export = "export csv -i data.pulse -o out.csv --labels country=countries";
    let answer = run(&format!(
        "{export}:augment --include amount --include country"
    ));
    assert_eq!(
        read("out.csv"),
        "country,country_label,amount\nNO,Norway,10\nDE,Germany,20\nNO,Norway,30\nAT,,40\n,,50\n"
    );
    assert_eq!(answer["warnings"][0]["details"]["values"], json!(["AT"]));
    let unshown = run(&format!("{export} --include amount"));
    assert_eq!(
        each(&unshown["warnings"], "code"),
        json!(["PULSE_LABEL_NOT_APPLIED"])
    );
    let strict = run(&format!("{export} --strict"));
    assert_eq!(strict["errors"][0]["code"], "PULSE_LABEL_LOOKUP_MISS");
    assert_eq!(read("out.csv"), "amount\n10\n20\n30\n40\n50\n");

    for out in ["out.csv", "out.parquet", "out.arrow", "out.xlsx", "out.sav"] {
        let converted = run(&format!(
            "convert data.csv {out} --labels country=countries"
        ));
        assert_eq!(converted["errors"], json!([]));
        let rows = run(&format!("api sample -i {out}"));
        assert_eq!(
            each(&rows["data"], "country"),
            json!(["Norway", "Germany", "Norway", "AT", null]),
            "{out}"
        );
    }
    let predicted = run("convert predict data.csv out.csv --labels amount=countries");
    assert_eq!(
        predicted["errors"][0]["code"],
        "PULSE_LABEL_FIELD_NOT_CATEGORICAL"
    );

    let mut request = totals("countries", "replace");
    request["cohort"] = json!({"filename": "data.pulse"});
    workspace.serve(&[]).call(
        "pulse_export",
        json!({"request": request, "out": "totals.csv"}),
    );
    assert_eq!(
        read("totals.csv"),
        "country,total\nAT,40\nGermany,20\nNorway,40\n,50\n"
    );
}

#[test]
fn formulas_read_range_tables_and_stored_values() {
    let workspace = orders();
    let keeping =
        |formula| json!({"filterers": [{"type": "FILTER_EXPRESSION", "expression": formula}]});
    let large = workspace.rows(keeping("range_label('sizes', amount) == 'large'"));
    assert_eq!(each(&large, "amount"), json!([30, 40, 50]));
    let error = workspace.refusal(keeping("country == 'Norway'"));
    assert_eq!(error["details"]["suggestions"], json!(["NO"]));
    assert!(
        !error["message"].as_str().unwrap().contains("use one of"),
        "{error}"
    );
}

#[test]
fn a_derived_category_takes_labels() {
    let request = json!({
        "attributes": [{"type": "ATTR_FORMULA", "label": "to", "expression": "amount > 20 ? 'NO' : 'XX'"}],
        "groups": [{"type": "GROUP_CATEGORY", "field": "to"}],
        "labels": [{"field": "to", "table": "countries"}],
    });
    let answer = orders().api("process", request, &[]);
    assert_eq!(
        answer["data"]["data"],
        json!([{"to": "Norway"}, {"to": "XX"}])
    );
    assert_eq!(answer["warnings"][0]["details"]["values"], json!(["XX"]));
}
