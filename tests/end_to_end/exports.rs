//! `pulse export`, `pulse convert` and `pulse_export`.

use pulse_tests::{codes, words};
use serde_json::{Value, json};

use crate::cohort;

const SALES: &str = "shop,amount,day,tags\nnorth,10.5,2025-01-02,a|b\nsouth,5,2025-01-03,a\nnorth,30,2025-02-01,a|b\n,,2025-02-02,b\n";

fn of_sales(mut request: Value) -> Value {
    request["cohort"] = json!({"filename": "data.pulse"});
    request
}

#[test]
fn every_format_gives_the_records_back() {
    let workspace = cohort(SALES);
    let records = workspace.rows(json!({}));
    for (format, name) in [
        ("csv", "out.csv.gz"),
        ("tsv", "out.tsv"),
        ("ndjson", "out.jsonl"),
        ("jsonarray", "out.json"),
        ("parquet", "out.parquet"),
        ("arrow", "out.arrow"),
        ("excel", "out.xlsx"),
    ] {
        let exported = workspace.data(&["export", format, "-i", "data.pulse", "-o", name]);
        assert_eq!(exported, json!({"rows_exported": 4}));
        assert_eq!(
            workspace.rows(json!({"cohort": {"filename": name}})),
            records,
            "{name}"
        );
        assert_eq!(
            workspace.data(&["convert", name, "back.csv"])["rows_converted"],
            4
        );
        assert_eq!(workspace.read("back.csv"), SALES, "{name}");
    }
}

#[test]
fn included_fields_keep_the_cohorts_order() {
    let workspace = cohort(SALES);
    workspace.data(&words(
        "export csv -i data.pulse -o out.csv --include amount --include shop",
    ));
    assert_eq!(
        workspace.read("out.csv"),
        "shop,amount\nnorth,10.5\nsouth,5\nnorth,30\n\"\",\n"
    );
}

#[test]
fn a_prediction_or_a_refusal_writes_nothing() {
    let workspace = cohort(SALES);
    for command in [
        "export predict -i data.pulse -f excel",
        "convert predict data.csv out.xlsx",
    ] {
        assert_eq!(workspace.data(&words(command))["estimated_rows"], 4);
    }
    for (command, code) in [
        (
            "export csv -i data.pulse -o out.csv --include shp",
            "PULSE_EXPORT_FIELD_UNKNOWN",
        ),
        (
            "export csv -i data.pulse -o out.csv --uncompressed",
            "PULSE_EXPORT_OPTION_UNSUPPORTED",
        ),
        (
            "export csv -i data.pulse -o data.pulse",
            "SERVICE_VALIDATION",
        ),
        ("export csv -i data.csv -o data.csv", "SERVICE_VALIDATION"),
        ("convert data.csv data.csv", "SERVICE_VALIDATION"),
        (
            "convert data.csv out.tsv --keep-pulse out.tsv",
            "SERVICE_VALIDATION",
        ),
        (
            "convert data.csv out.xls --keep-pulse kept.pulse",
            "PULSE_EXPORT_TARGET_UNSUPPORTED",
        ),
        ("convert data.csv out.txt", "PULSE_IMPORT_FORMAT_UNKNOWN"),
    ] {
        assert_eq!(workspace.failure(&words(command)), code, "{command}");
    }
    assert_eq!(workspace.files(), ["data.csv", "data.pulse"]);
}

#[test]
fn a_conversion_keeps_the_cohort_that_an_import_makes() {
    let workspace = cohort(SALES);
    workspace.data(&words(
        "convert data.csv out.parquet --keep-pulse kept.pulse",
    ));
    let bytes = |name| std::fs::read(workspace.path(name)).unwrap();
    assert_eq!(bytes("kept.pulse"), bytes("data.pulse"));
}

#[test]
fn a_result_is_written_with_real_types_and_its_warnings() {
    let workspace = cohort(SALES);
    let request = of_sales(json!({
        "groups": [{"field": "shop"}],
        "aggregations": [
            {"type": "AGG_COUNT", "label": "n"},
            {"type": "AGG_AVERAGE", "field": "amount", "label": "mean"},
            {"type": "AGG_MAX", "field": "day", "label": "last"},
            {"type": "AGG_SET_FREQUENCY", "field": "tags", "label": "tags"},
        ],
    }));
    let mut server = workspace.serve(&[]);
    let answer = server.call(
        "pulse_export",
        json!({"request": request, "out": "reports/shops.parquet"}),
    );
    assert_eq!(
        codes(&answer["warnings"]),
        ["PULSE_NULL_KEYS_EXCLUDED"],
        "{answer}"
    );
    let fields =
        &server.call("pulse_inspect", json!({"path": "reports/shops.parquet"}))["data"]["fields"];
    let types: Vec<_> = fields
        .as_array()
        .unwrap()
        .iter()
        .map(|field| &field["type"])
        .collect();
    assert_eq!(
        types,
        ["categorical_u8", "u64", "f64", "date", "categorical_u8"]
    );
    assert_eq!(
        server.rows(json!({"cohort": {"filename": "reports/shops.parquet"}, "limit": 1})),
        json!([{"shop": "north", "n": 2, "mean": 20.25, "last": "2025-02-01", "tags": r#"{"a":2,"b":2}"#}])
    );
}

#[test]
fn a_whole_total_is_an_integer_unless_it_is_too_large_for_one() {
    let workspace = cohort("small,huge\n2,18446744073709551615\n3,2\n");
    let request = json!({"aggregations": [{"field": "small"}, {"field": "huge"}]});
    workspace.api("process", request, &["--out", "out.arrow"]);
    let fields = &workspace.data(&words("cohort inspect out.arrow"))["fields"];
    assert_eq!(
        [&fields[0]["type"], &fields[1]["type"]],
        ["u64", "decimal128"]
    );
    assert_eq!(
        workspace.rows(json!({"cohort": {"filename": "out.arrow"}})),
        json!([{"AGG_SUM_small": 5, "AGG_SUM_huge": "18446744073709551617"}])
    );
}

#[test]
fn a_result_is_whole_however_small_an_answer_must_be() {
    let ids = |ids: &mut dyn Iterator<Item = u32>| {
        format!(
            "id\n{}",
            ids.map(|id| format!("{id}\n")).collect::<String>()
        )
    };
    let workspace = cohort(&ids(&mut (0..150_000)));
    let mut server = workspace.serve(&["--limit", "max_response_bytes=500"]);
    let request = of_sales(json!({
        "filterers": [{"type": "FILTER_RANGE", "field": "id", "values": ["10", "inf"]}],
        "sort": [{"field": "id", "desc": true}],
        "offset": 5,
    }));
    let answer = server.call(
        "pulse_export",
        json!({"request": request, "out": "out.csv"}),
    );
    assert_eq!(answer["data"]["rows_exported"], 149_985, "{answer}");
    assert!(workspace.read("out.csv") == ids(&mut (10..149_995).rev()));
    workspace.api("process", json!({}), &["--out", "out.csv", "--overwrite"]);
    assert!(workspace.read("out.csv") == workspace.read("data.csv"));
}

#[cfg(unix)]
#[test]
fn the_server_writes_only_inside_its_directory_and_over_nothing_unasked() {
    let workspace = cohort(SALES);
    std::os::unix::fs::symlink(workspace.path(".."), workspace.path("up")).unwrap();
    let mut server = workspace.serve(&[]);
    let mut export = |out: &str, overwrite: bool| {
        let arguments =
            json!({"request": of_sales(json!({"limit": 1})), "out": out, "overwrite": overwrite});
        server.call("pulse_export", arguments)["errors"][0]["code"].clone()
    };
    for out in [
        "../out.csv",
        "up/out.csv",
        "new/../../out.csv",
        workspace.path("../out.csv").to_str().unwrap(),
    ] {
        assert_eq!(export(out, true), "PULSE_PATH_FORBIDDEN", "{out}");
    }
    assert_eq!(workspace.files_in(".."), ["data"]);
    assert_eq!(
        export("data.pulse.meta.json", true),
        "PULSE_EXPORT_TARGET_UNSUPPORTED"
    );
    assert_eq!(export("data.csv", false), "SERVICE_VALIDATION");
    assert_eq!(workspace.read("data.csv"), SALES);
    assert_eq!(export("data.csv", true), Value::Null);
    assert_eq!(workspace.read("data.csv").lines().count(), 2);
    assert_eq!(workspace.files(), ["data.csv", "data.pulse", "up"]);
}

#[test]
fn damage_met_on_the_way_leaves_no_file() {
    let workspace = cohort(&format!("shop\n{}", "north\n".repeat(200_000)));
    let mut bytes = std::fs::read(workspace.path("data.pulse")).unwrap();
    *bytes.last_mut().unwrap() = 9;
    workspace.write("data.pulse", bytes);
    assert_eq!(
        workspace.failure(&words("export csv -i data.pulse -o out.csv")),
        "ENCODING_INVALID"
    );
    assert_eq!(workspace.files(), ["data.csv", "data.pulse"]);
}
