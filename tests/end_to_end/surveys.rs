//! SPSS value labels and weights, from the sidecar.

use std::time::UNIX_EPOCH;

use pulse_tests::{Workspace, codes, words};
use serde_json::json;

use crate::workspace;

/// A cohort whose dictionary holds codes, with their labels in a sidecar.
fn coded_survey() -> Workspace {
    let workspace = workspace();
    workspace.import(
        "vote,w\n1,1.5\n2,2\n1,1\n7,1\n8,1\n",
        &words("--type vote=categorical_u8"),
    );
    let cohort = workspace.path("data.pulse").metadata().unwrap();
    let modified = cohort
        .modified()
        .unwrap()
        .duration_since(UNIX_EPOCH)
        .unwrap();
    let labels = [
        (0, 1, "Yes"),
        (1, 2, "No"),
        (2, 7, "Other"),
        (3, 8, "Other"),
    ];
    let categories = labels.map(|(id, code, label)| json!({"id": id, "value": code.to_string(), "code": code, "label": label}));
    let format = json!({"code": 5, "width": 8, "decimals": 0});
    let sidecar = json!({
        "format_version": 1,
        "kind": "spss",
        "fingerprint": {"sha256": "0".repeat(64), "source_size": cohort.len(), "source_mod_time": modified.as_nanos() as u64},
        "payload": {
            "weight": {"index": 2, "variable": "w"},
            "variables": [
                {"name": "vote", "index": 1, "pulse_type": "categorical_u8", "print_format": format, "write_format": format, "categories": categories},
                {"name": "w", "index": 2, "pulse_type": "f64", "print_format": format, "write_format": format},
            ],
        },
    });
    workspace.write("data.pulse.spss.json", sidecar.to_string());
    workspace
}

#[test]
fn labels_show_and_either_a_label_or_a_code_names_one() {
    let workspace = coded_survey();
    for command in [
        "export spss -i data.pulse -o survey.sav",
        "import spss -i survey.sav -o again.pulse",
        "convert survey.sav converted.sav",
        "export spss -i survey.sav -o exported.sav",
    ] {
        assert_eq!(
            workspace.envelope(&words(command))["warnings"],
            json!([]),
            "{command}"
        );
    }
    let mut server = workspace.serve(&[]);
    for name in [
        "data.pulse",
        "survey.sav",
        "again.pulse",
        "converted.sav",
        "exported.sav",
    ] {
        let inspected = server.call("pulse_inspect", json!({"path": name}))["data"].take();
        assert_eq!(
            inspected["fields"][0]["dictionary"]["values"],
            json!(["Yes", "No", "Other (7)", "Other (8)"]),
            "{name}"
        );
        assert_eq!(
            inspected["suggested_weight"],
            json!({"field": "w", "source": "spss_sidecar", "kind": "probability"})
        );
        let request = json!({
            "cohort": {"filename": name},
            "filterers": [{"type": "FILTER_INCLUDE", "field": "vote", "values": ["1", "No", "8"]}],
            "groups": [{"field": "vote", "type": "GROUP_CATEGORY", "include": ["8", "Yes"]}],
            "aggregations": [{"type": "AGG_COUNT", "label": "n"}],
        });
        assert_eq!(
            server.rows(request),
            json!([{"vote": "Other (8)", "n": 1}, {"vote": "Yes", "n": 2}]),
            "{name}"
        );
    }
}

#[test]
fn a_stale_sidecar_gives_no_labels_and_stops_an_export() {
    let workspace = coded_survey();
    let mut server = workspace.serve(&[]);
    assert_eq!(server.rows(json!({"limit": 1}))[0]["vote"], "Yes");
    workspace.write(
        "data.pulse.spss.json",
        workspace
            .read("data.pulse.spss.json")
            .replace("\"source_size\":", "\"source_size\":1"),
    );
    assert_eq!(server.rows(json!({"limit": 1}))[0]["vote"], "1");
    let export = "export spss -i data.pulse -o out.sav";
    assert_eq!(
        workspace.failure(&words(export)),
        "PULSE_SPSS_SIDECAR_STALE"
    );
    let ignoring = workspace.envelope(&words(&format!("{export} --ignore-sidecar")));
    assert_eq!(codes(&ignoring["warnings"]), ["PULSE_SPSS_SIDECAR_IGNORED"]);
    workspace.import("n\n5\n", &[]);
    assert!(!workspace.path("data.pulse.spss.json").exists());
}
