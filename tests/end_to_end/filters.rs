//! Every filter, by the records that it keeps.

use serde_json::{Value, json};

use crate::cases::{check, each_row, outcome, slot, typed, uncut};
use crate::cohort;

/// Cases of `[type, field, other keys, ids kept]`. A grouping takes filters by another path than
/// a list of records does, so both are tried.
#[track_caller]
fn kept(csv: &str, cases: Value) {
    let workspace = typed(csv);
    let mut server = uncut(&workspace, &["--return", "full"]);
    check(cases, |case| {
        let mut request = json!({"filterers": [slot(case)]});
        let listed = outcome(&mut server, request.clone(), |answer| {
            each_row(answer, |row| row["id"].clone())
        });
        request["groups"] = json!([{"type": "GROUP_CATEGORY", "field": "id"}]);
        request["aggregations"] = json!([{"type": "AGG_MIN", "field": "id"}]);
        let grouped = outcome(&mut server, request, |answer| {
            each_row(answer, |row| row["AGG_MIN_id"].clone())
        });
        assert_eq!(listed, grouped, "{case:?}");
        listed
    });
}

#[test]
fn numbers_are_compared_at_their_own_type() {
    let csv = "id:u8,n:u8,big:u64,net:decimal128:2,narrow:f32,x:f64
        1,0,9007199254740992,0.10,0.1,-0.0
        2,5,9007199254740993,-2.50,0.3,0
        3,255,18446744073709551615,123456789012345678.91,-0.0,NaN
        4,,,,,
        5,6,0,123456789012345678.92,2.5,-inf";
    kept(
        csv,
        json!([
            ["FILTER_INCLUDE", "n", {"values": ["5", "255", "5.5", "300", "-1"]}, [2, 3]],
            ["FILTER_INCLUDE", "n", {"values": [5.0, "6e0"]}, [2, 5]],
            ["FILTER_INCLUDE", "n", {"values": []}, []],
            ["FILTER_EXCLUDE", "n", {"values": []}, [1, 2, 3, 4, 5]],
            ["FILTER_EXCLUDE", "n", {"values": ["0", "6"]}, [2, 3, 4]],
            ["FILTER_RANGE", "n", {"values": ["5", "6"]}, [2, 5]],
            ["FILTER_RANGE", "n", {"values": ["-3", "5.9"]}, [1, 2]],
            ["FILTER_RANGE", "n", {"values": ["5.1", "5.9"]}, []],
            ["FILTER_RANGE", "n", {"values": ["-inf", "inf"]}, [1, 2, 3, 5]],
            ["FILTER_RANGE", "n", {"values": ["1e-50", "1e50"]}, [2, 3, 5]],
            ["FILTER_RANGE", "n", {"values": ["6", "5"]}, "PROCESSING_CONFIG"],
            ["FILTER_RANGE", "n", {"values": ["6"]}, "PROCESSING_CONFIG"],
            ["FILTER_INCLUDE", "n", {"values": ["five"]}, "PROCESSING_CONFIG"],
            ["FILTER_INCLUDE", "big", {"values": ["9007199254740993"]}, [2]],
            ["FILTER_RANGE", "big", {"values": ["9007199254740993", "18446744073709551614"]}, [2]],
            ["FILTER_INCLUDE", "net", {"values": ["0.1", "123456789012345678.92", "-2.501"]}, [1, 5]],
            ["FILTER_RANGE", "net", {"values": ["-2.499", "123456789012345678.919"]}, [1, 3]],
            ["FILTER_RANGE", "net", {"values": ["-inf", "-2.5"]}, [2]],
            ["FILTER_INCLUDE", "narrow", {"values": ["0.1", "0"]}, [1, 3]],
            ["FILTER_RANGE", "narrow", {"values": ["0.1", "0.3"]}, [1, 2]],
            ["FILTER_INCLUDE", "x", {"values": ["0"]}, [1, 2]],
            ["FILTER_EXCLUDE", "x", {"values": ["-0"]}, [3, 4, 5]],
            ["FILTER_RANGE", "x", {"values": ["0", "inf"]}, [1, 2]],
            ["FILTER_RANGE", "x", {"values": ["-inf", "-0"]}, [1, 2, 5]],
            ["FILTER_NULL", "x", {"values": ["is_null"]}, [4]],
            ["FILTER_NULL", "id", {"values": ["is_null"]}, []],
            ["FILTER_NULL", "net", {"values": ["is_not_null"]}, [1, 2, 3, 5]],
            ["FILTER_TRUE", "x", {"values": ["truthy"]}, [5]],
            ["FILTER_FALSE", "x", {"values": ["truthy"]}, [1, 2, 3, 4]],
            ["FILTER_FALSE", "n", {"values": ["truthy"]}, [1, 4]],
            ["FILTER_TRUE", "n", {}, "PROCESSING_CONFIG"],
        ]),
    );
}

#[test]
fn labels_booleans_and_sets_treat_nulls_as_each_filter_says() {
    let csv = r#"id:u8,shop:categorical_u8,ok:packed_bool,tags:set_u8
        1,north,1,tv|app
        2,south,0,app
        3,,,
        4,North,1,|
        5,north,0,web|app|tv"#;
    kept(
        csv,
        json!([
            ["FILTER_INCLUDE", "shop", {"values": ["north"]}, [1, 5]],
            ["FILTER_INCLUDE", "shop", {"values": ["North", "south"]}, [2, 4]],
            ["FILTER_INCLUDE", "shop", {"values": []}, []],
            ["FILTER_EXCLUDE", "shop", {"values": ["north", "south"]}, [3, 4]],
            ["FILTER_EXCLUDE", "shop", {"values": ["nort"]}, "PROCESSING_CONFIG"],
            ["FILTER_NULL", "shop", {"values": ["is_null"]}, [3]],
            ["FILTER_FALSE", "shop", {"values": ["truthy"]}, [3]],
            ["FILTER_TRUE", "ok", {}, [1, 4]],
            ["FILTER_FALSE", "ok", {}, [2, 5]],
            ["FILTER_FALSE", "ok", {"values": ["truthy"]}, [2, 3, 5]],
            ["FILTER_INCLUDE", "ok", {"values": [true]}, [1, 4]],
            ["FILTER_INCLUDE", "ok", {"values": ["0", "1"]}, [1, 2, 4, 5]],
            ["FILTER_RANGE", "ok", {"values": ["0.5", "1"]}, [1, 4]],
            ["FILTER_SET_CONTAINS_ANY", "tags", {"values": ["tv", "web"]}, [1, 5]],
            ["FILTER_SET_CONTAINS_ANY", "tags", {"values": []}, []],
            ["FILTER_SET_CONTAINS_ALL", "tags", {"values": ["app", "tv", "app"]}, [1, 5]],
            ["FILTER_SET_CONTAINS_ALL", "tags", {"values": []}, [1, 2, 4, 5]],
            ["FILTER_SET_CONTAINS_NONE", "tags", {"values": ["tv"]}, [2, 3, 4]],
            ["FILTER_SET_EQUALS", "tags", {"values": ["app", "tv"]}, [1]],
            ["FILTER_SET_EQUALS", "tags", {"values": []}, [4]],
            ["FILTER_SET_EQUALS", "tags", {"values": ["radio"]}, "PROCESSING_CONFIG"],
            ["FILTER_NULL", "tags", {"values": ["is_null"]}, [3]],
            ["FILTER_TRUE", "tags", {"values": ["truthy"]}, [1, 2, 5]],
        ]),
    );
}

#[test]
fn dates_are_iso_text_and_days_are_local() {
    // New York's 10 March 2024 lasted 23 hours: from 05:00 UTC to 04:00 UTC.
    let csv = "id:u8,day:date,at:datetime,zone:categorical_u8
        1,1969-12-31,2024-03-10T04:59:59Z,Asia/Tokyo
        2,2024-02-29,2024-03-10T05:00:00Z,America/Los_Angeles
        3,2024-03-01,2024-03-11T03:59:59Z,America/Los_Angeles
        4,,2024-03-11T04:00:00Z,
        5,1970-01-01,,UTC";
    let tenth = json!({"ranges": [{"label": "it", "start": "2024-03-10", "end": "2024-03-10"}]});
    let ends = json!({"ranges": [{"label": "old", "end": "1969-12-31"}, {"label": "new", "start": "2024-03-01"}]});
    kept(
        csv,
        json!([
            ["FILTER_INCLUDE", "day", {"values": ["2024-02-29", "-1"]}, [1, 2]],
            ["FILTER_RANGE", "day", {"values": ["1970-01-01", "2024-02-29"]}, [2, 5]],
            ["FILTER_INCLUDE", "day", {"values": ["2023-02-29"]}, "PROCESSING_CONFIG"],
            ["FILTER_INCLUDE", "at", {"values": ["2024-03-10T00:00:00-05:00"]}, [2]],
            ["FILTER_INCLUDE", "at", {"values": ["2024-03-10", "1710129600"]}, [1, 2, 4]],
            ["FILTER_EXCLUDE", "at", {"values": ["2024-03-09", "2024-03-10", "2024-03-10T04:00:00.5Z"]}, [3, 4, 5]],
            ["FILTER_EXCLUDE", "at", {"values": ["2024-03-11"]}, [1, 2, 5]],
            ["FILTER_RANGE", "at", {"values": ["2024-03-10T04:59:59.5Z", "2024-03-11"]}, [2, 3, 4]],
            ["FILTER_DATE_RANGES", "day", {"params": ends}, [1, 3]],
            ["FILTER_DATE_RANGES", "at", {"params": tenth}, [1, 2]],
            ["FILTER_DATE_RANGES", "at", {"params": tenth, "tz": "America/New_York"}, [2, 3]],
            ["FILTER_DATE_RANGES", "at", {"params": tenth, "tz_field": "zone"}, [1, 3]],
            ["FILTER_DATE_RANGES", "at", {"params": tenth, "tz": "EST"}, "PULSE_TIMEZONE_UNKNOWN"],
            ["FILTER_DATE_RANGES", "day", {"params": tenth, "tz": "UTC"}, "PROCESSING_CONFIG"],
        ]),
    );
    let workspace = typed(csv);
    let mut server = uncut(&workspace, &[]);
    let cases = json!([
        [{"time_zone": "America/New_York"}, [2, 3]],
        [{"time_zone": "Asia/Tokyo"}, [1, 2]],
    ]);
    check(cases, |case| {
        let mut request = case[0].clone();
        request["filterers"] = json!([{"type": "FILTER_RANGE", "field": "at", "values": ["2024-03-10", "2024-03-10"]}]);
        outcome(&mut server, request, |answer| {
            each_row(answer, |row| row["id"].clone())
        })
    });
}

#[test]
fn components_follow_records_through_the_filters() {
    let workspace = typed("x:u8,shop:categorical_u8\n1,a\n,a\n3,\n4,b\n9,\n5,a");
    let request = json!({
        "filterers": [
            {"type": "FILTER_RANGE", "field": "x", "values": ["0", "5"]},
            {"type": "FILTER_EXCLUDE", "field": "shop", "values": ["b"]},
        ],
        "aggregations": [{"type": "AGG_COUNT", "field": "shop"}],
    });
    let answer = &workspace.api("process", request, &[])["data"];
    let components = json!({
        "aggregations": [{"n": 2, "n_null": 1}],
        "filterers": [{"n_in": 6, "n_out": 4, "n_null_input": 1}, {"n_in": 4, "n_out": 3, "n_null_input": 1}],
        "run": {"total_records": 6, "filtered_records": 3, "null_records": 1},
    });
    assert_eq!(answer["components"], components);
    assert_eq!(
        answer["metadata"],
        json!({"total_rows": 6, "filtered_rows": 3, "cohort_file": "data.pulse"})
    );
}

#[test]
fn a_local_time_is_refused_where_each_record_has_its_own_zone() {
    let workspace = cohort("at,zone\n2025-03-09T23:30:00Z,Asia/Tokyo\n2025-03-10T01:00:00Z,UTC\n");
    let until = |end: &str| {
        json!({
            "time_zone_field": "zone",
            "filterers": [{"type": "FILTER_RANGE", "field": "at", "values": ["-inf", end]}],
            "aggregations": [{"type": "AGG_COUNT", "label": "n"}],
        })
    };
    assert_eq!(
        workspace.refusal(until("2025-03-09"))["code"],
        "PROCESSING_CONFIG"
    );
    assert_eq!(
        workspace.rows(until("2025-03-10T00:00:00Z")),
        json!([{"n": 1}])
    );
}
