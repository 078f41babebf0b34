//! Any table is a cohort: the import cache, and the listing of the data directory.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, UNIX_EPOCH};

use pulse_tests::{Workspace, codes, words};
use serde_json::{Value, json};

use crate::{cohort, workspace};

const CACHE: &str = "../cache/pulse/imports";

fn total(name: &str) -> Value {
    json!({"cohort": {"filename": name}, "aggregations": [{"type": "AGG_SUM", "field": "n", "label": "total"}]})
}

fn cached(workspace: &Workspace) -> Vec<String> {
    let files = workspace.files_in(CACHE).into_iter();
    files.filter(|name| name.ends_with(".pulse")).collect()
}

fn many_rows() -> String {
    format!("n,text\n{}", "2,some words\n".repeat(200_000))
}

/// A time in whole seconds makes an import wait for the next tick, so that it is slow anywhere.
fn slow_down(workspace: &Workspace, name: &str) {
    let now = Duration::from_secs(UNIX_EPOCH.elapsed().unwrap().as_secs());
    let file = File::options().write(true).open(workspace.path(name));
    file.unwrap().set_modified(UNIX_EPOCH + now).unwrap();
}

#[test]
fn notes_come_on_first_use_and_on_inspect() {
    let workspace = workspace();
    workspace.write("sales.csv", "n,n\n5,1\n7,1\n");
    let mut server = workspace.serve(&[]);
    let note = ["PULSE_IMPORT_COLUMN_RENAMED"];
    let first = server.process(total("sales.csv"));
    assert_eq!(first["data"]["data"], json!([{"total": 12}]));
    assert_eq!(codes(&first["warnings"]), note);
    assert_eq!(server.process(total("sales.csv"))["warnings"], json!([]));
    assert_eq!(
        workspace.envelope(&words("cohort inspect sales.csv"))["warnings"],
        first["warnings"]
    );
    assert_eq!(workspace.files(), ["sales.csv"]);

    workspace.write("other.csv", "m,m\n5,1\n");
    let failed = server.process(total("other.csv"));
    assert_eq!(
        (codes(&failed["errors"]).len(), codes(&failed["warnings"])),
        (1, note.into())
    );
}

#[test]
fn a_changed_table_is_imported_again_and_its_old_version_goes() {
    let workspace = workspace();
    let mut server = workspace.serve(&[]);
    for number in 2..10 {
        workspace.write("sales.csv", format!("n\n{number}\n"));
        assert_eq!(server.rows(total("sales.csv")), json!([{"total": number}]));
    }
    assert_eq!(workspace.files_in(CACHE).len(), 2);
}

#[test]
fn a_damaged_entry_is_made_again() {
    let workspace = workspace();
    workspace
        .write("sales.csv", "n\n5\n")
        .rows(total("sales.csv"));
    workspace.write(&format!("{CACHE}/{}", cached(&workspace)[0]), "PULSE");
    assert_eq!(workspace.rows(total("sales.csv")), json!([{"total": 5}]));
}

#[test]
fn the_least_recently_used_entry_goes_first() {
    let workspace = workspace();
    let inspect = |name| {
        let mut command = workspace.command(&["cohort", "inspect", name]);
        assert!(
            command
                .env("PULSE_IMPORT_CACHE_BYTES", "2500")
                .output()
                .unwrap()
                .status
                .success()
        );
        cached(&workspace)
    };
    for name in ["a.csv", "b.csv", "c.csv"] {
        workspace.write(name, format!("n\n{}", "200\n".repeat(1000)));
    }
    let (first, both) = (inspect("a.csv"), inspect("b.csv"));
    assert_eq!(inspect("a.csv"), both);
    let kept = inspect("c.csv");
    assert!(kept.len() == 2 && kept.contains(&first[0]) && kept != both);
}

#[test]
fn a_table_is_answered_where_there_is_no_cache_folder() {
    let workspace = workspace();
    workspace
        .write("../cache", "not a folder")
        .write("sales.csv", "n\n5\n");
    assert_eq!(workspace.rows(total("sales.csv")), json!([{"total": 5}]));
}

#[test]
fn processes_that_import_one_table_at_once_all_answer() {
    let workspace = workspace();
    workspace
        .write("big.csv", many_rows())
        .write("request.json", total("big.csv").to_string());
    let start = |_| {
        workspace
            .command(&words("api process -r request.json --json"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for process in [0, 1, 2].map(start) {
        let answer: Value =
            serde_json::from_slice(&process.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(
            answer["data"]["data"],
            json!([{"total": 400_000}]),
            "{answer}"
        );
    }
    assert_eq!(workspace.files_in(CACHE).len(), 2);
}

#[test]
fn a_table_that_is_written_to_during_its_import_is_not_kept() {
    let workspace = workspace();
    workspace
        .write("big.csv", many_rows())
        .write("request.json", total("big.csv").to_string());
    let mut file = File::options()
        .append(true)
        .open(workspace.path("big.csv"))
        .unwrap();
    let mut process = workspace
        .command(&words("api process -r request.json"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut expected = 400_000;
    while process.try_wait().unwrap().is_none() {
        file.write_all(b"1,more\n").unwrap();
        expected += 1;
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(
        workspace.rows(total("big.csv")),
        json!([{"total": expected}])
    );
}

#[test]
fn an_import_stops_when_its_request_times_out() {
    let workspace = workspace();
    workspace.write("slow.csv", "n\n5\n");
    let mut server = workspace.serve(&["--limit", "request_timeout=500ms"]);
    slow_down(&workspace, "slow.csv");
    let error = &server.process(total("slow.csv"))["errors"][0];
    assert_eq!(error["details"]["limit"], "request_timeout");
    assert!(
        error["message"]
            .as_str()
            .unwrap()
            .starts_with("Importing slow.csv")
    );
    while workspace
        .files_in(CACHE)
        .iter()
        .any(|name| name.ends_with(".lock"))
    {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(workspace.files_in(CACHE).is_empty());
}

#[test]
fn a_refusal_that_needs_an_option_points_to_the_import_tool() {
    let workspace = workspace();
    workspace.write("days.csv", "day\n03/04/2025\n");
    let error = &workspace
        .serve(&[])
        .call("pulse_inspect", json!({"path": "days.csv"}))["errors"][0];
    assert_eq!(error["code"], "PULSE_IMPORT_DATE_ORDER_AMBIGUOUS");
    assert!(error["message"].as_str().unwrap().contains("pulse_import"));
}

#[test]
fn the_content_decides_where_the_name_misleads() {
    let workspace = cohort("n,shop\n5,north\n7,south\n");
    for format in [
        "csv",
        "tsv",
        "ndjson",
        "jsonarray",
        "parquet",
        "arrow",
        "excel",
        "spss",
    ] {
        workspace.data(&["export", format, "-i", "data.pulse", "-o", "other.pulse"]);
        assert_eq!(
            workspace.rows(total("other.pulse")),
            json!([{"total": 12}]),
            "{format}"
        );
    }
    std::fs::copy(workspace.path("data.pulse"), workspace.path("cohort.csv")).unwrap();
    assert_eq!(workspace.rows(total("cohort.csv")), json!([{"total": 12}]));
    workspace.write("other.pulse", "some words");
    assert_eq!(
        workspace.refusal(total("other.pulse"))["code"],
        "ENCODING_INVALID"
    );
}

#[test]
fn progress_is_sent_only_for_a_token_and_only_rises() {
    let workspace = workspace();
    workspace
        .write("one.csv", many_rows())
        .write("two.csv", many_rows());
    let mut server = workspace.serve(&[]);
    slow_down(&workspace, "one.csv");
    server.rows(total("one.csv"));
    assert!(server.notifications.is_empty());
    slow_down(&workspace, "two.csv");
    server.request("tools/call", json!({"name": "pulse_process", "arguments": total("two.csv"), "_meta": {"progressToken": "p"}}));
    let sent: Vec<_> = server
        .notifications
        .iter()
        .map(|notice| &notice["params"])
        .collect();
    assert_eq!(
        (&sent[0]["progressToken"], &sent[0]["message"]),
        (&json!("p"), &json!("Importing two.csv"))
    );
    assert!(
        sent.windows(2)
            .all(|pair| pair[0]["progress"].as_f64() < pair[1]["progress"].as_f64())
    );
}

#[cfg(unix)]
#[test]
fn the_listing_has_every_table_inside_the_directory_and_no_other_file() {
    use std::os::unix::fs::symlink;
    let workspace = cohort("n\n5\n");
    for folder in ["waves", ".hidden"] {
        std::fs::create_dir(workspace.path(folder)).unwrap();
    }
    for name in [
        "waves/one.xlsx",
        ".hidden/a.csv",
        "notes.txt",
        "data.pulse.spss.json",
        "../outside.csv",
    ] {
        workspace.write(name, "x");
    }
    for (target, link) in [
        ("..", "up"),
        (".", "loop"),
        ("../outside.csv", "out.csv"),
        ("data.csv", "link.csv"),
    ] {
        symlink(target, workspace.path(link)).unwrap();
    }
    let mut server = workspace.serve(&[]);
    let mut list = |prefix: &str| server.call("pulse_cohorts", json!({"prefix": prefix}));
    let all = list("");
    let paths: Vec<_> = all["data"]["cohorts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| &file["path"])
        .collect();
    assert_eq!(
        paths,
        ["data.csv", "data.pulse", "link.csv", "waves/one.xlsx"]
    );
    let one =
        json!({"cohorts": [{"path": "waves/one.xlsx", "format": "excel", "bytes": 1}], "total": 1});
    for prefix in ["wa", "waves/", "waves/o"] {
        assert_eq!(list(prefix)["data"], one);
    }
    for prefix in ["../", "up/"] {
        assert_eq!(codes(&list(prefix)["errors"]), ["PULSE_PATH_FORBIDDEN"]);
    }
}

#[test]
fn a_long_listing_is_cut_and_can_be_read_to_its_end() {
    let workspace = workspace();
    for number in 0..30 {
        workspace.write(&format!("{number:02}.csv"), "");
    }
    let mut server = workspace.serve(&["--limit", "max_response_bytes=1200"]);
    let first = server.call("pulse_cohorts", json!({}));
    assert!(first.to_string().len() <= 1200);
    let rest = server.call(
        "pulse_cohorts",
        json!({"offset": first["warnings"][0]["details"]["next_offset"]}),
    );
    let count = |answer: &Value| answer["data"]["cohorts"].as_array().unwrap().len();
    assert_eq!(count(&first) + count(&rest), 30);
}

#[test]
fn cohorts_are_resources_which_can_be_read_even_when_not_listed() {
    let workspace = cohort("n\n5\n");
    std::fs::rename(
        workspace.path("data.pulse"),
        workspace.path("my data.pulse"),
    )
    .unwrap();
    let uri = "pulse://my%20data.pulse";
    let listed = json!([{"uri": uri, "name": "my data.pulse", "mimeType": "application/json"}]);
    for (flags, expected) in [(&[][..], listed), (&["--no-cohort-scan"], json!([]))] {
        let mut server = workspace.serve(flags);
        assert_eq!(
            server.request("resources/list", json!({}))["result"]["resources"],
            expected
        );
        let templates = server.request("resources/templates/list", json!({}));
        assert_eq!(
            templates["result"]["resourceTemplates"][0]["uriTemplate"],
            "pulse://{+path}"
        );
        let read = server.request("resources/read", json!({"uri": uri}));
        let inspected: Value =
            serde_json::from_str(read["result"]["contents"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(inspected["record_count"], 1);
        assert!(
            server.request("resources/read", json!({"uri": "pulse://../x"}))["error"].is_object()
        );
        let notice = workspace
            .run(&[&["mcp", "--data-dir", "."], flags].concat())
            .stderr;
        assert!(
            String::from_utf8_lossy(&notice)
                .contains(&format!("cohort-scan: {}", flags.is_empty()))
        );
    }
}
