//! The `api` commands: exit statuses, flags, tables, `return` shaping and awkward names.

use pulse_tests::Workspace;
use serde_json::{Value, json};

use crate::cases::{check, items, outcome, text, typed, uncut, with};
use crate::cohort;

const SALES: &str = "shop,amount\nnorth,10\nsouth,5.25\nnorth,30\n,1\nwest,\n";

fn mean_by_shop() -> Value {
    json!({
        "cohort": {"filename": "data.pulse"},
        "groups": [{"field": "shop"}],
        "aggregations": [{"type": "AGG_AVERAGE", "field": "amount", "label": "mean"}],
    })
}

/// The exit status, standard output and standard error.
fn printed(workspace: &Workspace, arguments: &[&str]) -> (Option<i32>, String, String) {
    let output = workspace.run(arguments);
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), out, error)
}

#[test]
fn people_get_a_table_and_an_exit_status() {
    let workspace = cohort(SALES);
    workspace.write("request.json", mean_by_shop().to_string());
    let process = |flags: &[&str]| {
        printed(
            &workspace,
            &[&["api", "process", "-r", "request.json"], flags].concat(),
        )
    };
    let (status, table, warning) = process(&[]);
    assert_eq!(status, Some(0));
    assert_eq!(
        table,
        " shop    mean\n──────────────\n north     20\n south   5.25\n west\n"
    );
    assert!(warning.starts_with("warning: ") && warning.contains("PULSE_NULL_KEYS_EXCLUDED"));

    for (flags, status, fix) in [
        (&["--strict"][..], 1, "\"nulls\": \"keep\""),
        (&["--no-defaults"], 1, "GROUP_CATEGORY"),
        (&["--limit", "max_groups=2"], 1, "--limit max_groups="),
        (&["--limit", "max_group=2"], 2, "max_groups"),
        (&["--limit", "request_timeout=soon"], 2, "30s"),
        (&["--threads", "0"], 2, "--threads"),
        (&["--json", "--stict"], 2, "--strict"),
    ] {
        let (found, out, error) = process(flags);
        assert_eq!((found, out.as_str()), (Some(status), ""), "{flags:?}");
        assert!(error.contains(fix), "{flags:?}: {error}");
    }
}

#[test]
fn a_table_cannot_drive_the_terminal() {
    let workspace = cohort("note\n\"\u{1b}[2Jone\ntwo\"\n");
    let (_, table, _) = printed(&workspace, &["api", "sample", "-i", "data.pulse"]);
    assert!(table.contains(r"\u{1b}[2Jone\ntwo"), "{table}");
}

#[test]
fn the_echoed_request_has_its_defaults_and_gives_the_same_answer() {
    let workspace = cohort(SALES);
    let request = json!({"groups": [{"field": "amount"}], "aggregations": [{"field": "shop"}]});
    let first = workspace.api("process", request.clone(), &["--echo-request"]);
    let echo = json!({
        "cohort": {"filename": "data.pulse"},
        "groups": [{"type": "GROUP_RANGE", "field": "amount", "interval": 10}],
        "aggregations": [{"type": "AGG_MODE_COUNT", "field": "shop"}],
    });
    assert_eq!(first["request"], echo);
    let second = workspace.api("process", echo, &["--no-defaults"]);
    assert_eq!(
        (&second["data"], second.get("request")),
        (&first["data"], None)
    );
    let prediction = workspace.api("predict", request, &["--no-defaults"]);
    assert_eq!(prediction["data"]["valid"], false);
    assert_eq!(items(&prediction["errors"]).len(), 2);
}

#[test]
fn return_chooses_the_parts_and_the_digits() {
    let workspace = typed(
        "shop:categorical_u8,x:f64,n:u32,net:decimal128:3,w:f64\na,32250.5,123456,1.234,1234.5\na,0.25,1,1,1",
    );
    let mut server = uncut(&workspace, &[]);
    let request = json!({
        "groups": [{"field": "shop"}],
        "aggregations": [
            {"field": "x", "label": "x.sum"},
            {"field": "n", "label": "n"},
            {"field": "net", "label": "net"},
            {"type": "AGG_COUNT", "label": "count", "weight": "w"},
        ],
    });
    let row = json!({"shop": "a", "x.sum": 32250.75, "n": 123457, "net": "2.234", "count": 1235.5});
    let metadata = json!({"total_rows": 2, "filtered_rows": 2, "cohort_file": "data.pulse"});
    let cases = json!([
        [null, {"data": [row], "metadata": metadata, "returned": "standard"}],
        [{"preset": "minimal"}, {"data": [row], "returned": "minimal"}],
        [{"preset": "minimal", "precision": 2}, {"data": [with(row.clone(), &json!({"x.sum": 32000}))], "returned": "minimal"}],
        [{"include": ["data[*].\"x.sum\""]}, {"data": [{"x.sum": 32250.75}], "returned": "custom"}],
        [{"include": ["data[*].n*"], "exclude": ["data[*].net"]}, {"data": [{"n": 123457}], "returned": "custom"}],
        [{"exclude": ["data", "components", "metadata.cohort_file"]}, {"metadata": {"total_rows": 2, "filtered_rows": 2}, "returned": "custom"}],
        [{"include": ["components.groupers[*].total_n"]}, {"components": {"groupers": [{"total_n": 2}]}, "returned": "custom"}],
        [
            {"include": ["components.aggregations[*].groups[*].operator.sum"], "precision": 3},
            {"components": {"aggregations": [
                {"groups": [{"operator": {"sum": 32300}}]},
                {"groups": [{"operator": {"sum": 123457}}]},
                {"groups": [{}]},
                {"groups": [{}]},
            ]}, "returned": "custom"},
        ],
    ]);
    check(cases, |case| {
        let request = with(request.clone(), &json!({"return": case[0]}));
        outcome(&mut server, request, |answer| {
            with(
                answer.clone(),
                &json!({"returned": answer["returned"]["preset"]}),
            )
        })
    });
    let full = &server.process(with(request, &json!({"return": {"preset": "full"}})))["data"];
    let keys: Vec<&String> = full.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["data", "metadata", "components"]);
}

#[test]
fn any_name_can_be_a_field_or_a_label() {
    let names = json!([
        "a.b",
        "data.pulse",
        "say \"hi\"",
        "Case",
        "case",
        "_key_1",
        "__record",
        "count(*)",
        "UInt8(1)",
        "groups",
        "two words",
        "größe",
        "?table?",
        "__common_expr_1",
        "a[0]",
        "1",
    ]);
    let header: Vec<String> = items(&names)
        .iter()
        .map(|name| format!("\"{}\"", text(name).replace('"', "\"\"")))
        .collect();
    let rows = [2, 4, 4, 9].map(|value| {
        (0..header.len())
            .map(|column| (value + column).to_string())
            .collect::<Vec<_>>()
            .join(",")
    });
    let workspace = cohort(&format!("{}\n{}\n", header.join(","), rows.join("\n")));
    let mut server = uncut(&workspace, &["--return", "full"]);
    for (column, pair) in items(&names).windows(2).enumerate() {
        let (name, next) = (text(&pair[0]), text(&pair[1]));
        let filters = json!([{"type": "FILTER_RANGE", "field": name, "values": [0, 4 + column]}]);
        let sort = json!([{"field": next, "desc": true}]);
        let grouped = server.rows(json!({
            "filterers": filters,
            "groups": [{"type": "GROUP_CATEGORY", "field": name}],
            "aggregations": [{"field": next, "label": next}],
            "sort": sort,
        }));
        let expected = json!([
            {name: (4 + column).to_string(), next: 2 * (5 + column)},
            {name: (2 + column).to_string(), next: 3 + column},
        ]);
        assert_eq!(grouped, expected);
        let listed = server.rows(json!({"filterers": filters, "sort": sort, "limit": 1}));
        assert_eq!(listed[0][name], 4 + column);
    }
}
