//! Managed imports: their handles, sidecars and lifetimes.

use pulse_tests::{Workspace, codes, words};
use serde_json::{Value, json};

use crate::{cohort, workspace};

const PAST: &str = "2020-01-01T00:00:00Z";

fn meta(workspace: &Workspace, handle: &str) -> Value {
    serde_json::from_str(&workspace.read(&format!("imports/{handle}.pulse.meta.json"))).unwrap()
}

fn expire(workspace: &Workspace, handle: &str) {
    let mut meta = meta(workspace, handle);
    meta["expires_at"] = PAST.into();
    workspace.write(
        &format!("imports/{handle}.pulse.meta.json"),
        meta.to_string(),
    );
}

#[test]
fn an_import_is_listed_used_and_dropped() {
    let workspace = workspace();
    workspace.write("days.csv", "day\n03/04/2025\n");
    let mut server = workspace.serve(&[]);
    let import =
        json!({"source": "days.csv", "date_order": "dmy", "ttl": "1h30m", "suggest_groups": false});
    let imported = server.call("pulse_import", import.clone())["data"].take();
    for (key, value) in [
        ("handle", json!("days")),
        ("path", json!("imports/days.pulse")),
        ("managed", json!(true)),
        ("rows_imported", json!(1)),
        ("ttl_seconds", json!(5400)),
    ] {
        assert_eq!(imported[key], value);
    }
    let records = json!({"cohort": {"filename": "imports/days.pulse"}});
    assert_eq!(server.rows(records.clone()), json!([{"day": "2025-04-03"}]));
    assert_eq!(
        codes(&server.call("pulse_import", import)["errors"]),
        ["PULSE_IMPORT_HANDLE_EXISTS"]
    );
    server.call(
        "pulse_import",
        json!({"source": "days.csv", "date_order": "mdy", "ttl": "pin", "overwrite": true}),
    );
    assert_eq!(server.rows(records), json!([{"day": "2025-03-04"}]));

    let sidecar = meta(&workspace, "days");
    assert_eq!(
        (&sidecar["source_format"], &sidecar["date_order"]),
        (&json!("csv"), &json!("mdy"))
    );
    assert_eq!(
        server.call("pulse_imports_list", json!({}))["data"]["imports"],
        json!([{"handle": "days", "path": "imports/days.pulse", "sidecar": sidecar, "pinned": true, "expired": false}])
    );
    for name in [
        "days.pulse.spss.json",
        "days.pulse.08b72e07b55c3ac0.idx",
        "days.pulse.indexes.json",
        "days.pulse.txt",
    ] {
        workspace.write(&format!("imports/{name}"), "");
    }
    assert_eq!(
        server.call("pulse_drop", json!({"handle": "days"}))["data"],
        json!({"handle": "days", "dropped": true})
    );
    assert_eq!(workspace.files_in("imports"), ["days.pulse.txt"]);
}

#[test]
fn expiry_removes_only_managed_imports_that_were_not_used() {
    let workspace = cohort("n\n5\n");
    for handle in ["idle", "used", "copied_over", "imported_over"] {
        workspace.data(&["import", "auto", "data.csv", "--handle", handle]);
    }
    for handle in ["idle", "used", "copied_over", "imported_over"] {
        expire(&workspace, handle);
    }
    workspace.write("imports/copied_over.pulse", "mine");
    workspace.data(&words(
        "import csv -i data.csv -o imports/imported_over.pulse",
    ));
    workspace.data(&words("cohort inspect imports/used.pulse"));
    assert_ne!(meta(&workspace, "used")["expires_at"], PAST);
    assert_eq!(
        workspace.data(&words("import list"))["imports"][0]["expires_in"],
        "expired"
    );

    workspace.data(&words("import auto data.csv"));
    let cohorts = workspace
        .files_in("imports")
        .into_iter()
        .filter(|name| name.ends_with(".pulse") || name.starts_with("idle"));
    assert_eq!(
        Vec::from_iter(cohorts),
        [
            "copied_over.pulse",
            "data.pulse",
            "imported_over.pulse",
            "used.pulse"
        ]
    );
    for handle in ["copied_over", "imported_over"] {
        assert_eq!(
            workspace.failure(&["import", "drop", handle]),
            "PULSE_IMPORT_SOURCE_MISSING"
        );
    }
}

#[test]
fn a_cohort_is_copied_in_only_when_that_is_asked_for() {
    let workspace = cohort("n\n5\n");
    let itself =
        json!({"handle": "data", "path": "data.pulse", "format": "pulse", "managed": false});
    assert_eq!(workspace.data(&words("import auto data.pulse")), itself);
    assert_eq!(
        workspace.data(&[
            "import",
            "auto",
            workspace.path("data.pulse").to_str().unwrap()
        ])["managed"],
        true
    );
    assert_eq!(
        workspace.rows(json!({"cohort": {"filename": "imports/data.pulse"}})),
        json!([{"n": 5}])
    );
}

#[test]
fn wrong_arguments_are_coded() {
    let workspace = cohort("n\n5\n");
    workspace.write("notes.txt", "words");
    let mut server = workspace.serve(&[]);
    for (arguments, code) in [
        (
            json!({"source": "absent.csv"}),
            "PULSE_IMPORT_SOURCE_MISSING",
        ),
        (
            json!({"source": "../a.csv"}),
            "PULSE_IMPORT_SOURCE_FORBIDDEN",
        ),
        (
            json!({"source": "notes.txt"}),
            "PULSE_IMPORT_FORMAT_UNKNOWN",
        ),
        (
            json!({"source": "data.csv", "format": "xml"}),
            "PULSE_IO_FORMAT_UNSUPPORTED",
        ),
        (
            json!({"source": "data.csv", "handle": "../data"}),
            "PULSE_IMPORT_FORMAT_UNKNOWN",
        ),
        (
            json!({"source": "data.csv", "ttl": "soon"}),
            "SERVICE_VALIDATION",
        ),
        (
            json!({"source": "data.csv", "date_order": "ymd"}),
            "SERVICE_VALIDATION",
        ),
        (
            json!({"source": "data.csv", "shet": "one"}),
            "PULSE_REQUEST_UNKNOWN_FIELD",
        ),
        (
            json!({"source": "data.csv", "suggest_groups": true}),
            "PULSE_NOT_SUPPORTED",
        ),
        (
            json!({"source": "data.pulse", "sheet": "one"}),
            "PULSE_IMPORT_OPTION_INVALID",
        ),
    ] {
        assert_eq!(
            codes(&server.call("pulse_import", arguments.clone())["errors"]),
            [code],
            "{arguments}"
        );
    }
    assert_eq!(
        codes(&server.call("pulse_drop", json!({"handle": "../data"}))["errors"]),
        ["PULSE_IMPORT_FORMAT_UNKNOWN"]
    );
    assert_eq!(workspace.files(), ["data.csv", "data.pulse", "notes.txt"]);
}

#[test]
fn answers_about_a_wide_table_keep_to_the_cap() {
    let names: Vec<String> = (0..300)
        .map(|column| format!("question {column}"))
        .collect();
    let workspace = workspace();
    workspace.write(
        "wide.csv",
        format!("{0},{0}\n{1}5\n", names.join(","), "5,".repeat(599)),
    );
    let types: Value = names.iter().map(|name| (name.clone(), "f64")).collect();
    let mut server = workspace.serve(&["--limit", "max_response_bytes=2000"]);
    for (tool, arguments) in [
        (
            "pulse_import",
            json!({"source": "wide.csv", "column_type_overrides": types}),
        ),
        ("pulse_imports_list", json!({})),
        ("pulse_inspect", json!({"path": "wide.csv"})),
        (
            "pulse_export",
            json!({"request": {"cohort": {"filename": "wide.csv"}}, "out": "wide.sav"}),
        ),
    ] {
        let answer = server.call(tool, arguments);
        assert!(
            answer["data"].is_object() && answer.to_string().len() <= 2000,
            "{answer}"
        );
    }
}

#[test]
fn the_tools_that_write_say_so() {
    let workspace = workspace();
    let listing = workspace.serve(&[]).request("tools/list", json!({}));
    let tools = listing["result"]["tools"].as_array().unwrap().iter();
    let writing = tools
        .filter(|tool| tool["annotations"]["readOnlyHint"] != true)
        .map(|tool| &tool["name"]);
    assert_eq!(
        Vec::from_iter(writing),
        ["pulse_import", "pulse_drop", "pulse_export"]
    );
}
