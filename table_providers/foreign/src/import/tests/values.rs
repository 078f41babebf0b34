use super::*;

/// One column named `x`, beside another that keeps its empty cells from being empty rows.
fn column(cells: &[&str], options: Value) -> Result<Outcome> {
    let rows: String = cells.iter().map(|cell| format!("{cell}\tk\n")).collect();
    read(Format::Tsv, format!("x\tkey\n{rows}"), options)
}

#[test]
fn each_column_gets_the_narrowest_type_that_loses_nothing() {
    let cases: &[(&[&str], &str)] = &[
        (&["0", "1", ""], "packed_bool: false; true; _"),
        (&["Yes", "NO", "1"], "packed_bool: true; false; true"),
        (&["T", "F"], "categorical_u8: T; F"),
        (&["15", "NA"], "u4: 15; _"),
        (&["16", "255"], "u8: 16; 255"),
        (&["65536", "#DIV/0!"], "u32: 65536; _"),
        (&["18446744073709551615"], "u64: 18446744073709551615"),
        (
            &["-9007199254740992", "+3"],
            "f64: -9007199254740992.0; 3.0",
        ),
        (
            &["-9007199254740993", "3"],
            "decimal128: -9007199254740993; 3",
        ),
        (
            &["9007199254740993", "0.5"],
            "categorical_u8: 9007199254740993; 0.5",
        ),
        (&["0150", "151"], "categorical_u8: 0150; 151"),
        (&["+4722334455"], "categorical_u8: +4722334455"),
        (&["1e3", "-inf", "NaN", ".5"], "f64: 1000.0; -inf; _; 0.5"),
        (
            &["1,234.5", "(20)", "7-", "−1"],
            "f64: 1234.5; -20.0; -7.0; -1.0",
        ),
        (&["1.234,5", "1.200"], "f64: 1234.5; 1200.0"),
        (&["1,200", "12,34,567"], "u32: 1200; 1234567"),
        (&["1\u{a0}200", "1'300"], "u16: 1200; 1300"),
        (&["1.234", "2.500"], "f64: 1.234; 2.5"),
        (&["1,5", "2.5"], "categorical_u8: 1,5; 2.5"),
        (&["", ""], "f64: _; _"),
        (&["NA", "NA"], "categorical_u8: NA; NA"),
        (&["1/2/2020", "1/13/2020"], "date: 2020-01-02; 2020-01-13"),
        (&["1.2.2020", "13.2.2020"], "date: 2020-02-01; 2020-02-13"),
        (
            &["4-Jul-1969", "March 3, 2001", "2001/3/4"],
            "date: 1969-07-04; 2001-03-03; 2001-03-04",
        ),
        (
            &["2021-02-29", "2021-02-28"],
            "categorical_u8: 2021-02-29; 2021-02-28",
        ),
        (
            &[
                "2020-05-01",
                "2020-05-01 12:30 AM",
                "2020-05-01T01:00:00+02:00",
            ],
            "datetime: 2020-05-01T00:00:00Z; 2020-05-01T00:30:00Z; 2020-04-30T23:00:00Z",
        ),
        (
            &["tv|web", "web", "|", "", "tv"],
            "set_u8: [tv, web]; [web]; []; _; [tv]",
        ),
        (&["Kim|Lee", "Ann|Roy"], "categorical_u8: Kim|Lee; Ann|Roy"),
        (&["a;b", "a;b"], "categorical_u8: a;b; a;b"),
        (
            &["Zo\u{eb}", "Zoe\u{308}"],
            "categorical_u8: Zo\u{eb}; Zo\u{eb}",
        ),
    ];
    for (cells, expected) in cases {
        assert_eq!(
            column(cells, json!({})).unwrap().table()[0],
            format!("x {expected}")
        );
    }
}

#[test]
fn what_can_be_read_in_two_ways_is_refused_until_an_option_settles_it() {
    let dates = ["05/05/2021", "04/05/2021"];
    let parts = ["line 3", "\"x\"", "04/05/2021", "--date-order"];
    assert_refused(
        column(&dates, json!({})),
        "PULSE_IMPORT_DATE_ORDER_AMBIGUOUS",
        &parts,
    );
    let settled = column(&dates, json!({"date_order": "mdy"})).unwrap();
    assert_eq!(settled.values(0), ["2021-05-05", "2021-04-05"]);

    let numbers = ["7", "1,250"];
    assert_refused(
        column(&numbers, json!({})),
        "PULSE_IMPORT_DECIMAL_MARK_AMBIGUOUS",
        &["line 3"],
    );
    for (mark, expected) in [("point", "1250"), ("comma", "1.25")] {
        assert_eq!(
            column(&numbers, json!({"decimal_mark": mark}))
                .unwrap()
                .values(0)[1],
            expected
        );
    }
    assert_eq!(csv("price;count\n2,5;1.200\n").values(1), ["1200"]);
    let unproved = read(Format::Csv, "name;count\na;1.200\n", json!({}));
    assert_refused(
        unproved,
        "PULSE_IMPORT_DECIMAL_MARK_AMBIGUOUS",
        &["--decimal-mark"],
    );
}

#[test]
fn a_marker_in_text_is_null_only_if_the_numbers_use_it() {
    let used = csv("code,n\nNA,3\nSE,NA\nnull,4\n");
    assert_eq!(used.values(0), ["_", "SE", "null"]);
    assert_eq!(used.notes(), ["NULL_MARKER"]);
    assert_eq!(csv("code,n\nNA,3\nSE,\n").values(0), ["NA", "SE"]);
    let listed = csv_with("code,n\nNA,-99\n-99,5\n", json!({"null_values": ["-99"]}));
    assert_eq!(listed.table(), ["code categorical_u8: NA; _", "n u4: _; 5"]);
}

#[test]
fn fractions_of_a_second_go_to_a_companion() {
    let read = column(
        &["1969-12-31 23:59:59.25", "", "2000-01-01T00:00Z"],
        json!({}),
    )
    .unwrap();
    let expected = [
        "x datetime: 1969-12-31T23:59:59Z; _; 2000-01-01T00:00:00Z",
        "x_nanos u32: 250000000; _; 0",
    ];
    assert_eq!(read.table()[..2], expected);
}

#[test]
fn text_that_looks_like_something_else_is_noted() {
    let cases: &[(&[&str], &[&str])] = &[
        (&["1", "2", "two"], &["KEPT_AS_TEXT"]),
        (&["5 kg", "7 kg"], &["KEPT_AS_TEXT"]),
        (&["1/2/99", "3/4/01"], &["KEPT_AS_TEXT"]),
        (&["Oslo", "oslo"], &["SIMILAR_LABELS"]),
        (&["New\u{a0}York"], &["HIDDEN_CHARACTER"]),
        (&["1234567890123456.789"], &["NUMBER_NOTATION"]),
        (&["0150", "1510", "2020"], &[]),
    ];
    for (cells, expected) in cases {
        assert_eq!(
            column(cells, json!({})).unwrap().notes(),
            *expected,
            "{cells:?}"
        );
    }
    assert_eq!(
        csv("order_date,pay\n45000,45000\n").notes(),
        ["SERIAL_DATES"]
    );
}

#[test]
fn clock_changes_follow_the_policy() {
    let times = [
        "2025-10-26 02:30",
        "2025-03-30 02:30",
        "2025-07-01 12:00",
        "2025-07-01T12:00Z",
    ];
    let read = |times: &[&str], policy| {
        column(
            times,
            json!({"source_tz": "Europe/Oslo", "dst_policy": policy}),
        )
    };
    assert_refused(
        read(&times, "error"),
        "PULSE_IMPORT_DST_AMBIGUOUS",
        &["line 2", "Europe/Oslo"],
    );
    assert_refused(
        read(&times[1..], "error"),
        "PULSE_IMPORT_DST_NONEXISTENT",
        &["--dst-policy"],
    );
    let earlier = read(&times, "earlier").unwrap();
    let expected = [
        "2025-10-26T00:30:00Z",
        "2025-03-30T01:30:00Z",
        "2025-07-01T10:00:00Z",
        "2025-07-01T12:00:00Z",
    ];
    assert_eq!(earlier.values(0), expected);
    assert_eq!(earlier.notes(), ["DST_RESOLVED"]);
    assert_eq!(
        read(&times, "later").unwrap().values(0)[..2],
        ["2025-10-26T01:30:00Z", "2025-03-30T00:30:00Z"]
    );
}

#[test]
fn the_most_particular_zone_wins() {
    let text = "a,b,zone\n2024-01-01 09:00,2024-01-01 09:00,Asia/Tokyo\n2024-01-01 09:00,2024-01-01 09:00,\n";
    let options = json!({
        "column_source_tz": {"a": "-01:30"},
        "source_tz_field": "zone",
        "source_tz": "+02:00",
        "zone_field": "zone",
    });
    let placed = csv_with(text, options);
    assert_eq!(
        placed.values(0),
        ["2024-01-01T10:30:00Z", "2024-01-01T10:30:00Z"]
    );
    assert_eq!(
        placed.values(1),
        ["2024-01-01T00:00:00Z", "2024-01-01T07:00:00Z"]
    );
    assert_eq!(placed.cohort.schema().zone_field.as_deref(), Some("zone"));
    let no_default = read(Format::Csv, text, json!({"source_tz_field": "zone"}));
    assert_refused(
        no_default,
        "PULSE_IMPORT_ROW_ERROR",
        &["line 3", "--source-tz"],
    );
}
