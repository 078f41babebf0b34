//! `pulse import`: its flags, its limits, and what a failed write leaves.

use pulse_tests::{codes, words};
use serde_json::json;

use crate::{cohort, workspace};

#[test]
fn each_flag_reaches_the_importer() {
    let workspace = workspace();
    let latin = b"Report\nzip;day;net;town\n;;kr;\n150;03/04/2025 12:00;1,5;K\xf6ln\n7;05/04/2025 00:30;-;Oslo\nsum;;1,5;\n";
    workspace.write("in.txt", latin);
    let flags = "--type zip=categorical_u16 --null - --date-order dmy --charset windows-1252 --delimiter ; \
        --decimal-mark comma --header-row 2 --first-row 4 --last-row 5 --source-tz day=Europe/Oslo --float f32 \
        --strict --sample-rows 50";
    let imported = workspace.data(&words(&format!(
        "import csv -i in.txt -o data.pulse {flags}"
    )));
    assert_eq!(imported["rows_imported"], 2);
    assert_eq!(imported["schema"]["fields"][2]["type"], "f32");
    assert_eq!(
        workspace.rows(json!({})),
        json!([
            {"zip": "150", "day": "2025-04-03T10:00:00Z", "net": 1.5, "town": "Köln"},
            {"zip": "7", "day": "2025-04-04T22:30:00Z", "town": "Oslo"},
        ])
    );
    let predicted = workspace.data(&words(&format!("import predict -i in.txt -f csv {flags}")));
    assert_eq!(
        predicted,
        json!({"estimated_rows": 2, "schema": imported["schema"]})
    );
}

#[test]
fn a_template_declares_what_was_inferred() {
    let workspace = cohort("n,shop\n1,north\n300,\n");
    workspace.write(
        "schema.json",
        workspace
            .run(&words("import schema-template data.csv"))
            .stdout,
    );
    workspace.data(&words(
        "import csv -i data.csv -o declared.pulse --schema schema.json",
    ));
    let bytes = |name| std::fs::read(workspace.path(name)).unwrap();
    assert_eq!(bytes("declared.pulse"), bytes("data.pulse"));
}

#[test]
fn a_refused_import_writes_nothing() {
    let workspace = workspace();
    workspace
        .write("in.csv", "a,b\n1,x\n")
        .write("schema.json", "{}");
    for (flags, code) in [
        ("-o out.pulse --group a:b", "PULSE_NOT_SUPPORTED"),
        ("-o out.pulse --type a", "CLI_INPUT"),
        ("-o out.pulse --type b=u8", "PULSE_IMPORT_OVERRIDE_INVALID"),
        (
            "-o out.pulse --float f16",
            "PULSE_IMPORT_FLOAT_WIDTH_INVALID",
        ),
        ("-o out.pulse --sheet one", "PULSE_IMPORT_OPTION_INVALID"),
        (
            "-o out.pulse --schema schema.json",
            "PULSE_IMPORT_SCHEMA_INVALID",
        ),
        ("-o ./in.csv", "SERVICE_VALIDATION"),
        ("-o .", "DATA_FILE"),
        ("-o absent/out.pulse", "DATA_FILE"),
    ] {
        assert_eq!(
            workspace.failure(&words(&format!("import csv -i in.csv {flags}"))),
            code,
            "{flags}"
        );
    }
    assert_eq!(workspace.files(), ["in.csv", "schema.json"]);
    assert_eq!(workspace.read("in.csv"), "a,b\n1,x\n");
}

#[test]
fn each_limit_is_a_refusal_that_names_it() {
    let columns: Vec<String> = (0..70_000).map(|column| format!("c{column}")).collect();
    let frame = zstd::encode_all("0\n".repeat(1 << 22).as_bytes(), 1).unwrap();
    let workspace = workspace();
    workspace
        .write("cell.csv", format!("a\n{}\n", "x".repeat(70_000)))
        .write("wide.csv", columns.join(",") + "\n1\n")
        .write(
            "deep.ndjson",
            format!("{}1{}", "{\"a\":".repeat(40), "}".repeat(40)),
        )
        .write("bomb.csv.zst", frame.repeat(200));
    for (name, limit) in [
        ("cell.csv", "cell_bytes"),
        ("wide.csv", "columns"),
        ("deep.ndjson", "json_depth"),
        ("bomb.csv.zst", "unpacked_bytes"),
    ] {
        let errors = &workspace.envelope(&["import", "predict", "-i", name])["errors"];
        assert_eq!(codes(errors), ["PULSE_IMPORT_LIMIT_EXCEEDED"], "{name}");
        assert_eq!(errors[0]["details"]["limit"], limit);
    }
}

#[test]
fn damage_that_panics_a_library_is_only_an_error() {
    let workspace = cohort("a,b\n1,x\n2,y\n");
    workspace.data(&words("export arrow -i data.pulse -o whole.arrow"));
    let whole = std::fs::read(workspace.path("whole.arrow")).unwrap();
    for position in (8..whole.len()).step_by(16) {
        let mut damaged = whole.clone();
        damaged[position] ^= 0x70;
        workspace.write("damaged.arrow", damaged);
        let output = workspace.run(&words("import predict -i damaged.arrow --json"));
        assert_eq!(
            String::from_utf8_lossy(&output.stderr),
            "",
            "byte {position}"
        );
        assert!(
            !String::from_utf8_lossy(&output.stdout).contains("SERVICE_INTERNAL"),
            "byte {position}"
        );
    }
}

/// A limit on file size kills a writer, or fails its write as a full disk does if the signal is ignored.
#[cfg(target_os = "linux")]
#[test]
fn a_kill_or_a_full_disk_in_mid_write_leaves_the_old_file() {
    let csv: String = (0..5000)
        .map(|id| format!("a label of some length {id}\n"))
        .collect();
    let workspace = cohort(&format!("text\n{csv}"));
    workspace.write("old", "old");
    for command in [
        "import csv -i data.csv -o",
        "export csv -i data.pulse -o",
        "convert --to ndjson data.csv",
    ] {
        for (prelude, status) in [("", None), ("trap '' XFSZ;", Some(1))] {
            for out in ["old", "new"] {
                let line =
                    format!("{prelude} ulimit -c 0; ulimit -f 100; exec \"$0\" {command} {out}");
                let mut shell = std::process::Command::new("sh");
                let output = shell
                    .args(["-c", &line, env!("CARGO_BIN_EXE_pulse")])
                    .current_dir(workspace.path(""))
                    .output()
                    .unwrap();
                assert_eq!(output.status.code(), status, "{line}");
                assert_eq!(
                    String::from_utf8_lossy(&output.stderr).contains("[DATA_FILE]"),
                    status.is_some(),
                    "{output:?}"
                );
                assert_eq!(workspace.files(), ["data.csv", "data.pulse", "old"]);
                assert_eq!(workspace.read("old"), "old");
            }
        }
    }
}

#[cfg(unix)]
#[test]
fn a_new_file_has_the_usual_permissions_and_a_replaced_one_keeps_its_own() {
    use std::os::unix::fs::PermissionsExt;
    let workspace = cohort("a\n5\n");
    let mode = |name| {
        workspace
            .path(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(mode("data.pulse"), mode("data.csv"));
    std::fs::set_permissions(
        workspace.path("data.pulse"),
        PermissionsExt::from_mode(0o640),
    )
    .unwrap();
    workspace.import("a\n6\n", &[]);
    assert_eq!(mode("data.pulse"), 0o640);
}
