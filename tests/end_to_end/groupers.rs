//! Every grouper, by its keys, their order and their counts; then sorting and paging.

use serde_json::{Value, json};

use crate::cases::{check, each_row, items, outcome, slot, text, typed, uncut, with};

/// Cases of `[type, field, other keys, "key=count key=count"]`.
#[track_caller]
fn counts(csv: &str, cases: Value) {
    let workspace = typed(csv);
    let mut server = uncut(&workspace, &["--return", "full"]);
    check(cases, |case| {
        let request = json!({"groups": [slot(case)], "aggregations": [{"type": "AGG_COUNT", "label": "count"}]});
        outcome(&mut server, request, |answer| {
            let rows = spell(answer, &[text(&case[1]), "count"]);
            let buckets = &answer["components"]["groupers"][0]["operator"]["buckets"];
            let filled = items(buckets).iter().filter(|bucket| bucket["count"] != 0);
            assert_eq!(
                spell(
                    &json!({"data": filled.collect::<Vec<_>>()}),
                    &["key", "count"]
                ),
                rows
            );
            rows
        })
    });
}

/// The rows on one line, with `=` between a row's cells.
fn spell(answer: &Value, columns: &[&str]) -> Value {
    let cell = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let rows = each_row(answer, |row| {
        let cells: Vec<String> = columns.iter().map(|name| cell(&row[name])).collect();
        cells.join("=").into()
    });
    items(&rows)
        .iter()
        .map(text)
        .collect::<Vec<_>>()
        .join(" ")
        .into()
}

#[test]
fn categories_come_in_value_order() {
    let csv = "shop:categorical_u8,n:u64,x:f64,narrow:f32,net:decimal128:2,ok:packed_bool,day:date,at:datetime
        b,10,-0.0,0.1,10.50,1,2024-01-02,2024-01-02T03:04:05Z
        a,9007199254740993,0,0.1,-1,0,1969-12-31,1969-12-31T23:59:59Z
        B,2,NaN,-2,2,1,2024-01-02,
        ,9007199254740992,1e21,,10.5,,,
        b,2,-1e-7,16777216,,1,,";
    counts(
        csv,
        json!([
            ["GROUP_CATEGORY", "shop", {}, "B=1 a=1 b=2"],
            [null, "shop", {"nulls": "keep"}, "B=1 a=1 b=2 null=1"],
            [null, "shop", {"include": ["b", "B"]}, "b=2 B=1"],
            [null, "shop", {"include": ["b", "a", "b"], "nulls": "keep"}, "b=2 a=1 null=1"],
            [null, "shop", {"include": []}, "B=1 a=1 b=2"],
        [null, "shop", {"include": ["c"]}, "PROCESSING_CONFIG"],
            ["GROUP_CATEGORY", "n", {}, "2=2 10=1 9007199254740992=1 9007199254740993=1"],
            ["GROUP_CATEGORY", "n", {"include": ["10.0", "7", "2"]}, "10=1 2=2"],
            ["GROUP_CATEGORY", "x", {}, "-0.0000001=1 0=2 1000000000000000000000=1"],
            ["GROUP_CATEGORY", "x", {"include": ["-0"], "nulls": "keep"}, "0=2 null=1"],
            ["GROUP_CATEGORY", "narrow", {}, "-2=1 0.1=2 16777216=1"],
            ["GROUP_CATEGORY", "net", {}, "-1=1 2=1 10.5=2"],
            [null, "ok", {"nulls": "keep"}, "0=1 1=3 null=1"],
            [null, "ok", {"include": ["true"]}, "1=3"],
            ["GROUP_CATEGORY", "day", {}, "1969-12-31=1 2024-01-02=2"],
            ["GROUP_CATEGORY", "day", {"include": ["-1"]}, "1969-12-31=1"],
            ["GROUP_CATEGORY", "at", {}, "1969-12-31T23:59:59Z=1 2024-01-02T03:04:05Z=1"],
        ]),
    );
}

#[test]
fn buckets_have_exact_bounds() {
    let csv = "x:f64,tenths:f64,narrow:f32,net:decimal128:2,big:u64
        -20,0.3,0.3,0.30,9007199254740993
        -10.5,0.7,0.7,-0.01,9007199254740992
        -0.0,-0.3,-0.3,0.29,9007199254740995
        10,0.29999999999999993,0.1,,18446744073709551615
        100,0.6,,,
        NaN,,,,";
    let bands = json!([{"label": "high", "start": 10}, {"label": "low", "start": -10.5, "end": 0}]);
    let long = json!([{"label": "in", "start": 9007199254740994u64, "end": 9007199254740996u64}]);
    counts(
        csv,
        json!([
            [null, "x", {}, "-20--10=2 0-10=1 10-20=1 100-110=1"],
            ["GROUP_RANGE", "x", {"nulls": "keep"}, "-20--19=1 -11--10=1 0-1=1 10-11=1 100-101=1 null=1"],
            ["GROUP_RANGE", "x", {"interval": 12.5}, "-25--12.5=1 -12.5-0=1 0-12.5=2 100-112.5=1"],
            ["GROUP_RANGE", "tenths", {"interval": 0.1}, "-0.3--0.2=1 0.2-0.3=1 0.3-0.4=1 0.6-0.7=1 0.7-0.8=1"],
            ["GROUP_ROUNDED", "narrow", {"interval": 0.1}, "-0.3=1 0.1=1 0.3=1 0.7=1"],
            ["GROUP_ROUNDED", "net", {"interval": 0.1}, "-0.1=1 0.2=1 0.3=1"],
            ["GROUP_ROUNDED", "x", {"interval": 25}, "-25=2 0=2 100=1"],
            ["GROUP_ROUNDED", "big", {"interval": 3}, "9007199254740990=1 9007199254740993=2 18446744073709551615=1"],
            ["GROUP_RANGE", "x", {"interval": 0}, "PROCESSING_CONFIG"],
            ["GROUP_RANGE", "x", {"interval": -5}, "PROCESSING_CONFIG"],
            ["GROUP_NUMERIC_RANGES", "x", {"params": {"ranges": bands}}, "high=2 low=1 unmatched=2"],
            ["GROUP_NUMERIC_RANGES", "x", {"params": {"ranges": bands, "unmatched_label": "a"}, "nulls": "keep"}, "high=2 low=1 a=2 null=1"],
            ["GROUP_NUMERIC_RANGES", "narrow", {"params": {"ranges": [{"label": "in", "start": 0.7}]}}, "in=1 unmatched=3"],
            ["GROUP_NUMERIC_RANGES", "big", {"params": {"ranges": long}}, "in=1 unmatched=3"],
            ["GROUP_NUMERIC_RANGES", "big", {"params": {"ranges": [{"label": "in", "start": 9007199254740993u64}]}}, "PULSE_RANGE_INVALID"],
            ["GROUP_NUMERIC_RANGES", "x", {"params": {"ranges": [{"label": "a", "end": 2}, {"label": "b", "start": 1}]}}, "PULSE_RANGE_OVERLAP"],
        ]),
    );
}

#[test]
fn periods_follow_the_calendar() {
    // A Wednesday, a Sunday in ISO 2020, a Monday in ISO 2025, a Thursday and a Tuesday.
    let csv =
        "day:date,id:u8\n1969-12-31,1\n2021-01-03,2\n2024-12-30,3\n2024-02-29,4\n2024-10-01,5\n,6";
    let by = |component: &str| json!({"params": {"component": component}});
    let eras = json!({"ranges": [
        {"label": "late", "start": "2024-02-29", "end": "2024-10-01"},
        {"label": "never", "start": "2000-01-01", "end": "2000-01-02"},
        {"label": "early", "end": "1969-12-31"},
    ]});
    counts(
        csv,
        json!([
            [null, "day", {}, "1969-12-31=1 2021-01-03=1 2024-02-29=1 2024-10-01=1 2024-12-30=1"],
            ["GROUP_DATE", "day", {}, "1969-12=1 2021-01=1 2024-02=1 2024-10=1 2024-12=1"],
            ["GROUP_DATE", "day", by("year"), "1969=1 2021=1 2024=3"],
            ["GROUP_DATE", "day", by("quarter"), "1969-Q4=1 2021-Q1=1 2024-Q1=1 2024-Q4=2"],
            ["GROUP_DATE", "day", by("week"), "1970-W01=1 2020-W53=1 2024-W09=1 2024-W40=1 2025-W01=1"],
            ["GROUP_DATE", "day", by("day_of_week"), "Monday=1 Tuesday=1 Wednesday=1 Thursday=1 Sunday=1"],
            ["GROUP_DATE", "day", {"params": {"component": "week", "week_start": "sunday"}}, "1969-12-28=1 2021-01-03=1 2024-02-25=1 2024-09-29=1 2024-12-29=1"],
            ["GROUP_DATE", "day", {"params": {"component": "year", "fiscal_offset": 9}}, "FY1970=1 FY2021=1 FY2024=1 FY2025=2"],
            ["GROUP_DATE", "day", {"params": {"component": "quarter", "fiscal_offset": -3}}, "FY1970-Q1=1 FY2021-Q2=1 FY2024-Q2=1 FY2025-Q1=2"],
            ["GROUP_DATE", "day", {"include": ["2024-12", "2030-01", "1969-12"], "nulls": "keep"}, "2024-12=1 1969-12=1 null=1"],
            ["GROUP_DATE", "day", {"include": ["2024"]}, "PROCESSING_CONFIG"],
            ["GROUP_DATE", "day", by("hour"), "PROCESSING_CONFIG"],
            ["GROUP_DATE_RANGES", "day", {"params": eras}, "late=2 early=1 unmatched=2"],
            ["GROUP_DATE_RANGES", "day", {"params": eras, "include": ["unmatched", "late"]}, "unmatched=2 late=2"],
        ]),
    );
}

#[test]
fn periods_follow_the_local_clock() {
    // New York skipped 02:00 on 10 March 2024, and had 01:00 twice on 3 November.
    let csv = "at:datetime,zone:categorical_u8
        2024-03-10T04:59:59Z,Asia/Kathmandu
        2024-03-10T06:59:59Z,Pacific/Pago_Pago
        2024-03-10T07:00:00Z,Europe/London
        2024-11-03T05:30:00Z,
        2024-11-03T06:30:00Z,Australia/Lord_Howe
        2024-11-04T04:59:59Z,UTC";
    let new_york =
        |component: &str| json!({"params": {"component": component}, "tz": "America/New_York"});
    let own = |component: &str| json!({"params": {"component": component}, "tz_field": "zone", "nulls": "keep"});
    let third = json!({"ranges": [{"label": "third", "start": "2024-11-03", "end": "2024-11-03"}]});
    counts(
        csv,
        json!([
            [null, "at", {}, "2024-03-10=3 2024-11-03=2 2024-11-04=1"],
            ["GROUP_DATE", "at", new_york("day"), "2024-03-09=1 2024-03-10=2 2024-11-03=3"],
            ["GROUP_DATE", "at", new_york("hour"), "2024-03-09T23=1 2024-03-10T01=1 2024-03-10T03=1 2024-11-03T01=2 2024-11-03T23=1"],
            ["GROUP_DATE", "at", new_york("hour_of_day"), "01=3 03=1 23=2"],
            ["GROUP_DATE", "at", own("hour"), "2024-03-09T19=1 2024-03-10T07=1 2024-03-10T10=1 2024-11-03T17=1 2024-11-04T04=1 null=1"],
            ["GROUP_DATE_RANGES", "at", {"params": third, "tz": "America/New_York"}, "third=3 unmatched=3"],
            ["GROUP_DATE_RANGES", "at", {"params": third, "tz_field": "zone"}, "third=1 unmatched=4"],
        ]),
    );
    let workspace = typed(csv);
    let mut server = uncut(&workspace, &[]);
    let cases = json!([
        [{"time_zone": "America/New_York"}, {}, "2024-03-09 2024-03-10 2024-11-03"],
        [{"time_zone": "America/New_York"}, {"tz": "UTC"}, "2024-03-10 2024-11-03 2024-11-04"],
        [{"time_zone": "UTC", "time_zone_field": "zone"}, {}, "2024-03-09 2024-03-10 2024-11-03 2024-11-04"],
        [{"time_zone": "+05:00"}, {"tz": "UTC"}, "PULSE_TIMEZONE_UNKNOWN"],
    ]);
    check(cases, |case| {
        let groups = json!({"groups": [with(json!({"field": "at"}), &case[1])]});
        outcome(&mut server, with(groups, &case[0]), |answer| {
            spell(answer, &["at"])
        })
    });
}

const VIEWERS: &str = "tags:set_u8,kit:set_u8,shop:categorical_u8,x:u8
    tv|app,pc|mac,b,1
    app,mac,a,2
    |,pc,a,4
    ,pc,b,8
    app|tv,,,16";

#[test]
fn sets_group_whole_or_by_member() {
    counts(
        VIEWERS,
        json!([
            ["GROUP_SET_VALUE", "tags", {}, "=1 app=1 app|tv=2"],
            ["GROUP_SET_VALUE", "tags", {"include": ["tv|app", ""], "nulls": "keep"}, "app|tv=2 =1 null=1"],
            ["GROUP_SET_PER_ELEMENT", "tags", {}, "app=3 tv=2"],
            [null, "tags", {"nulls": "keep"}, "app=3 tv=2 null=1"],
            [null, "tags", {"include": ["tv"]}, "tv=2"],
        ]),
    );
}

#[test]
fn fan_outs_multiply_and_each_record_is_accounted_for_once() {
    let workspace = typed(VIEWERS);
    let request = json!({
        "groups": [{"field": "tags"}, {"field": "kit"}, {"field": "shop"}],
        "aggregations": [{"field": "x", "label": "x"}],
        "sort": [{"field": "x", "desc": true}],
    });
    let answer = &workspace.api("process", request, &[])["data"];
    assert_eq!(
        spell(answer, &["tags", "kit", "shop", "x"]),
        "app=mac=a=2 app=mac=b=1 app=pc=b=1 tv=mac=b=1 tv=pc=b=1"
    );
    let dropped: Vec<&Value> = items(&answer["warnings"])
        .iter()
        .map(|warning| &warning["details"])
        .collect();
    assert_eq!(
        json!(dropped),
        json!([{"field": "tags", "records": 1}, {"field": "kit", "records": 1}, {"field": "shop", "records": 1}])
    );
    let components = &answer["components"];
    assert_eq!(components["aggregations"][0]["n"], 5);
    assert_eq!(
        components["aggregations"][0]["groups"][0],
        json!({"group_key": ["app", "mac", "a"], "n": 1, "n_null": 0, "operator": {"sum": 2}})
    );
    let members = json!([
        {"key": "app", "label": "app", "count": 3, "dict_index": 1},
        {"key": "tv", "label": "tv", "count": 2, "dict_index": 0},
    ]);
    assert_eq!(
        components["groupers"][0],
        json!({"field": "tags", "total_n": 4, "n_null": 1, "operator": {"buckets": members, "total_label_observations": 5}})
    );
    let shops =
        json!([{"key": "a", "label": "a", "count": 2}, {"key": "b", "label": "b", "count": 2}]);
    assert_eq!(
        components["groupers"][2],
        json!({"field": "shop", "total_n": 4, "n_null": 1, "operator": {"buckets": shops, "dict_size": 2}})
    );
}

#[test]
fn components_describe_the_buckets() {
    let workspace =
        typed("x:f64,day:date\n-3,2024-02-10\n12,2024-02-29\n14.5,2023-12-31\n,2024-02-01");
    let mut server = uncut(&workspace, &["--return", "full"]);
    let cases = json!([
        ["GROUP_RANGE", "x", {"interval": 5, "nulls": "keep"}, {
            "interval": 5, "range_min": -3, "range_max": 14.5, "n_buckets": 3, "edges": [-5, 10, 15],
            "underflow_count": 0, "overflow_count": 0,
            "buckets": [
                {"key": "-5-0", "low": -5, "high": 0, "count": 1},
                {"key": "10-15", "low": 10, "high": 15, "count": 2},
                {"key": null, "low": null, "high": null, "count": 1},
            ],
        }],
        ["GROUP_ROUNDED", "x", {"interval": 10, "nulls": "keep"}, {
            "precision": 10, "edges": [-10, 10],
            "buckets": [
                {"key": "-10", "low": -10, "high": -10, "count": 1},
                {"key": "10", "low": 10, "high": 10, "count": 2},
                {"key": null, "low": null, "high": null, "count": 1},
            ],
        }],
        ["GROUP_DATE", "day", {}, {
            "granularity": "month", "range_start": "2023-12-01", "range_end": "2024-02-29", "n_buckets": 2,
            "buckets": [
                {"key": "2023-12", "period_start": "2023-12-01", "period_end": "2023-12-31", "count": 1},
                {"key": "2024-02", "period_start": "2024-02-01", "period_end": "2024-02-29", "count": 3},
            ],
        }],
    ]);
    check(cases, |case| {
        outcome(&mut server, json!({"groups": [slot(case)]}), |answer| {
            answer["components"]["groupers"][0]["operator"].clone()
        })
    });
}

#[test]
fn a_sort_is_stable_with_nulls_last_and_pages_follow_it() {
    let workspace = typed(
        "id:u8,x:f64,shop:categorical_u8,tags:set_u8
        1,0,b,a
        2,NaN,a,a
        3,100,,a
        4,-0.0,B,a
        5,,a,a
        6,20,b,a",
    );
    let mut server = uncut(&workspace, &[]);
    let (up, down) = (
        json!([{"field": "x"}]),
        json!([{"field": "x", "desc": true}]),
    );
    let least = json!([{"type": "AGG_MIN", "field": "id", "label": "id"}]);
    let cases = json!([
        [{}, "1 2 3 4 5 6"],
        [{"sort": up}, "1 4 6 3 2 5"],
        [{"sort": down}, "3 6 1 4 2 5"],
        [{"sort": [{"field": "shop"}]}, "4 2 5 1 6 3"],
        [{"sort": [{"field": "shop", "desc": true}, {"field": "id", "desc": true}]}, "6 1 5 2 4 3"],
        [{"sort": down, "limit": 3, "offset": 2}, "1 4 2"],
        [{"offset": 4}, "5 6"],
        [{"offset": 9, "limit": u64::MAX}, ""],
        [{"offset": u64::MAX}, ""],
        [{"limit": 0}, ""],
        [{"sort": [{"field": "tags"}]}, "PROCESSING_CONFIG"],
        [{"groups": [{"field": "x", "nulls": "keep"}], "aggregations": least, "sort": down}, "3 6 1 2"],
        [{"groups": [{"field": "shop", "include": ["b", "B", "a"]}], "aggregations": least, "sort": [{"field": "shop", "desc": true}]}, "2 4 1"],
        [{"groups": [{"field": "shop"}], "aggregations": least, "offset": 1, "limit": 1}, "2"],
        [{"aggregations": least, "offset": 1}, ""],
    ]);
    check(cases, |case| {
        outcome(&mut server, case[0].clone(), |answer| {
            spell(answer, &["id"])
        })
    });
}
