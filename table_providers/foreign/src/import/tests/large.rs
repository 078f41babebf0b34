//! Sources of many chunks, and made-up ones.

use std::sync::atomic::{AtomicU64, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulse_diagnostics::codes;

use super::*;

const ROWS: usize = 6000;

/// Each column changes its kind in the last row. The padding spreads the rows over chunks.
fn late_changes() -> String {
    let padding = format!("\"{}\r\n,\"", "p".repeat(250));
    let rows = (0..ROWS).map(|row| {
        format!(
            "{row},{row},{row},1,01/02/2020,2020-01-01,NA,w{},{padding}\r\n",
            row % 700
        )
    });
    let last = "x,0.5,70000,no,01/13/2020,2020-01-01 10:00,text,last,\r\n";
    format!(
        "a,b,c,d,e,f,g,h,padding\r\n{}{last}",
        rows.collect::<String>()
    )
}

#[test]
fn the_last_row_counts_as_much_as_the_first_at_any_thread_count() {
    let on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| csv(&late_changes()))
    };
    let read = on_threads(1);
    let ends = |column| {
        let values = read.values(column);
        format!(
            "{} {} {}",
            read.imported.schema.fields[column].field_type, values[2], values[ROWS]
        )
    };
    let expected = [
        "categorical_u16 2 x",
        "f64 2.0 0.5",
        "u32 2 70000",
        "packed_bool true false",
        "date 2020-01-02 2020-01-13",
        "datetime 2020-01-01T00:00:00Z 2020-01-01T10:00:00Z",
        "categorical_u8 NA text",
        "categorical_u16 w2 last",
    ];
    assert_eq!((0..8).map(ends).collect::<Vec<_>>(), expected);
    let labels = read.imported.schema.fields[0].dictionary.iter();
    assert!(labels.take(ROWS).eq((0..ROWS).map(|row| row.to_string())));
    assert_eq!(on_threads(3).bytes, read.bytes);
}

#[test]
fn lines_are_counted_across_chunks() {
    let ragged = read(Format::Csv, late_changes() + &"1,".repeat(10), json!({}));
    assert_refused(
        ragged,
        "PULSE_IMPORT_ROW_ERROR",
        &[&format!("line {}:", 2 * ROWS + 3)],
    );
}

#[test]
fn json_is_cut_between_objects_and_a_late_key_is_kept() {
    let row = format!(
        r#"{{"text": "\"}}{}\\", "in": {{"n": 2}}}}"#,
        "p".repeat(250)
    );
    let mut rows = vec![row.as_str(); ROWS];
    rows.push(r#"{"late": 3}"#);
    for text in [rows.join("\n"), format!("[{}]", rows.join(","))] {
        let read = read(Format::JsonArray, text, json!({})).unwrap();
        assert_eq!(read.values(1)[ROWS - 1..], ["2", "_"]);
        assert_eq!(read.values(2)[ROWS - 1..], ["_", "3"]);
    }
}

#[test]
fn progress_only_rises_and_can_cancel() {
    let source = source(Format::Csv, late_changes().as_bytes());
    let run = |progress: Progress| {
        let out = tempfile::tempfile().unwrap();
        import(
            &source,
            &ImportOptions::default(),
            &std::env::temp_dir(),
            &out,
            progress,
        )
    };
    let reached = AtomicU64::new(0);
    run(&|done, total| {
        assert!((reached.swap(done, Ordering::Relaxed)..=total).contains(&done));
        Ok(())
    })
    .unwrap();
    assert_eq!(reached.into_inner(), source.size().unwrap());
    let cancelled = Diagnostic::new(codes::PULSE_CANCELLED, "cancelled");
    let stopped = run(&|done, _| {
        if done > 0 {
            Err(cancelled.clone())
        } else {
            Ok(())
        }
    });
    assert_eq!(stopped.unwrap_err(), cancelled);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_the_csv_crate_writes_is_read_back(
        rows in prop::collection::vec(("x[a-c ,;\"\r\né]{0,90}y", any::<u64>(), prop::num::f64::NORMAL), 1..12),
    ) {
        let mut writer = ::csv::Writer::from_writer(Vec::new());
        writer.write_record(["text", "whole", "float"]).unwrap();
        for (text, whole, float) in &rows {
            writer.write_record([text.clone(), whole.to_string(), float.to_string()]).unwrap();
        }
        let read = read(Format::Csv, writer.into_inner().unwrap(), json!({})).unwrap();
        let columns = [0, 1, 2].map(|column| read.values(column));
        for (row, (text, whole, float)) in rows.iter().enumerate() {
            prop_assert_eq!(&columns[0][row], text);
            prop_assert_eq!(columns[1][row].parse(), Ok(*whole));
            prop_assert_eq!(columns[2][row].parse(), Ok(*float));
        }
    }

    #[test]
    fn no_text_makes_an_import_fail_without_a_cause(
        text in r#"(\{"a":|\[|[-0-2a,;."\\ \t\r\n|:/e(){}\]é]){0,60}"#,
        is_json: bool,
    ) {
        if let Err(fault) = read(if is_json { Format::Ndjson } else { Format::Csv }, text, json!({})) {
            prop_assert!(fault.code.name().starts_with("PULSE_IMPORT_"), "{}", fault);
        }
    }
}
