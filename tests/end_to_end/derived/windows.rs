use pulse_tests::assert_close;
use serde_json::{Value, json};

use super::{check, column, refusal};
use crate::cohort;

/// In order of day, north sells 10, null, 30 and 30, and south sells -8 and -4.
pub const SALES: &str = "id,shop,day,sales,visits
1,north,3,30,6
2,south,1,-8,2
3,north,1,10,2
4,north,2,,2
5,south,2,-4,2
6,north,4,30,10
7,,1,5,0
";

fn by_day(operator: &str, field: &str, more: Value) -> Value {
    let mut slot = json!({"type": operator, "field": field, "partition_by": ["shop"], "order_by": [{"field": "day"}]});
    for (key, value) in more.as_object().unwrap() {
        slot[key] = value.clone();
    }
    slot
}

#[test]
fn each_window_gives_its_values() {
    let workspace = cohort(SALES);
    let mut session = workspace.serve(&[]);
    let params = |params: Value| json!({"params": params});
    let frame = |preceding: Option<u32>, following: u32| json!({"frame": {"mode": "rows", "preceding": preceding, "following": following}});
    let (third, e) = (1.0 / 3.0, (-1.0f64).exp());
    let cases = [
        (
            "WIN_LAG",
            "sales",
            json!({}),
            json!([null, null, null, 10, -8, 30, null]),
        ),
        (
            "WIN_LAG",
            "sales",
            params(json!({"default": 0})),
            json!([null, 0, 0, 10, -8, 30, 0]),
        ),
        (
            "WIN_LAG",
            "visits",
            params(json!({"offset": 2, "default": -1})),
            json!([2, -1, -1, -1, -1, 2, -1]),
        ),
        (
            "WIN_LEAD",
            "sales",
            json!({}),
            json!([30, -4, null, 30, null, null, null]),
        ),
        (
            "WIN_DELTA",
            "sales",
            params(json!({"periods": 2})),
            json!([20, null, null, null, null, null, null]),
        ),
        (
            "WIN_DELTA",
            "id",
            json!({}),
            json!([-3, null, null, 1, 3, 5, null]),
        ),
        (
            "WIN_PCT_CHANGE",
            "sales",
            json!({}),
            json!([null, null, null, null, 0.5, 0, null]),
        ),
        (
            "WIN_RUNNING_SUM",
            "sales",
            frame(None, 0),
            json!([40, -8, 10, 10, -12, 70, 5]),
        ),
        (
            "WIN_RUNNING_SUM",
            "sales",
            frame(Some(0), 0),
            json!([30, -8, 10, null, -4, 30, 5]),
        ),
        (
            "WIN_RUNNING_SUM",
            "visits",
            frame(Some(1), 0),
            json!([8, 2, 2, 4, 4, 16, 0]),
        ),
        (
            "WIN_RUNNING_AVG",
            "sales",
            frame(None, 0),
            json!([20, -8, 10, 10, -6, 70.0 * third, 5]),
        ),
        (
            "WIN_MOVING_AVG",
            "sales",
            frame(Some(1), 1),
            json!([30, -6, 10, 20, -6, 30, 5]),
        ),
        (
            "WIN_EWMA",
            "sales",
            params(json!({"decay": 0.75})),
            json!([15, -8, 10, null, -7, 18.75, 5]),
        ),
        (
            "WIN_DISTRIBUTED_LAG",
            "sales",
            params(
                json!({"kernel": "geometric", "decay": "1 / 2", "max_lag": 2, "normalize": false}),
            ),
            json!([32.5, -8, 10, null, -8, 45, 5]),
        ),
        (
            "WIN_DISTRIBUTED_LAG",
            "visits",
            params(json!({"kernel": "weibull_cdf", "shape": 2, "scale": 1, "max_lag": 1})),
            json!(
                [
                    6.0 + 2.0 * e,
                    2.0,
                    2.0,
                    2.0 + 2.0 * e,
                    2.0 + 2.0 * e,
                    10.0 + 6.0 * e,
                    0.0
                ]
                .map(|sum| sum / (1.0 + e))
            ),
        ),
        (
            "WIN_DISTRIBUTED_LAG",
            "visits",
            params(
                json!({"kernel": "weibull_pdf", "shape": 2, "scale": 1, "max_lag": 1, "normalize": false}),
            ),
            json!(
                [(6, 2), (2, 0), (2, 0), (2, 2), (2, 2), (10, 6), (0, 0)]
                    .map(|(now, before)| f64::from(now) * 2.0 * e
                        + f64::from(before) * 4.0 * e.powi(4))
            ),
        ),
        (
            "WIN_SHARE",
            "sales",
            json!({"order_by": null}),
            json!([3.0 / 7.0, 2.0 * third, 1.0 / 7.0, null, third, 3.0 / 7.0, 1]),
        ),
        (
            "WIN_SHARE",
            "visits",
            params(json!({"cumulative": true})),
            json!([0.5, 0.5, 0.1, 0.2, 1, 1, null]),
        ),
        (
            "WIN_LIFT",
            "sales",
            json!({"order_by": null, "params": {"base": "visits"}}),
            json!([
                10.0 / 7.0,
                4.0 * third,
                10.0 / 7.0,
                null,
                2.0 * third,
                6.0 / 7.0,
                null
            ]),
        ),
    ];
    for (operator, field, more, expected) in cases {
        check(
            &mut session,
            "windows",
            by_day(operator, field, more),
            expected,
        );
    }
    for (operator, expected) in [
        ("WIN_ROW_NUMBER", [1, 6, 3, 7, 5, 2, 4]),
        ("WIN_RANK", [1, 6, 3, 7, 5, 1, 4]),
        ("WIN_DENSE_RANK", [1, 5, 2, 6, 4, 1, 3]),
    ] {
        let slot = json!({"type": operator, "order_by": [{"field": "sales", "desc": true}]});
        check(&mut session, "windows", slot, json!(expected));
    }
    let by_label = json!({"type": "WIN_RANK", "order_by": [{"field": "shop", "desc": true}]});
    check(
        &mut session,
        "windows",
        by_label,
        json!([3, 1, 3, 3, 1, 3, 7]),
    );
    let formula = json!({"type": "WIN_FORMULA", "params": {"expression": "sales / visits"}});
    check(
        &mut session,
        "windows",
        formula,
        json!([5, -4, 5, null, -2, 3, null]),
    );
}

#[test]
fn sums_are_exact_and_forget_what_left_their_frame() {
    let workspace = cohort(
        "id,long,wide\n1,9007199254740993,1e300\n2,18446744073709551615,1e150\n3,1,0.5\n4,2,0.25\n",
    );
    let window = |operator, field, frame: Value| json!({"type": operator, "field": field, "order_by": [{"field": "id"}], "frame": frame});
    let rows = workspace.rows(json!({"windows": [
        window("WIN_RUNNING_SUM", "long", json!({"following": 0})),
        window("WIN_DELTA", "long", Value::Null),
        window("WIN_MOVING_AVG", "wide", json!({"preceding": 1, "following": 0})),
    ]}));
    assert_eq!(rows[2]["WIN_RUNNING_SUM_long"], "18455751272964292609");
    assert_eq!(
        column(&rows, "WIN_DELTA_long"),
        json!([null, "18437736874454810622", "-18446744073709551614", 1])
    );
    assert_eq!(rows[3]["WIN_MOVING_AVG_wide"], 0.375);
}

#[test]
fn windows_read_group_keys_and_figures() {
    let rows = cohort(SALES).rows(json!({
        "groups": [{"type": "GROUP_CATEGORY", "field": "shop"}, {"type": "GROUP_RANGE", "field": "visits", "interval": 5}],
        "aggregations": [{"type": "AGG_SUM", "field": "id", "label": "ids"}, {"type": "AGG_COUNT", "label": "n"}],
        "windows": [
            // As text, "10-15" would come before "5-10".
            {"type": "WIN_LAG", "field": "ids", "label": "before", "partition_by": ["shop"], "order_by": [{"field": "visits"}]},
            {"type": "WIN_ROW_NUMBER", "label": "place", "order_by": [{"field": "n", "desc": true}]},
            {"type": "WIN_FORMULA", "label": "part", "params": {"expression": "shop == 'north' ? before / ids / 7 : nil"}},
        ],
        "attributes": [{"type": "ATTR_FORMULA", "label": "twice", "expression": "place * 2"}],
    }));
    assert_eq!(column(&rows, "ids"), json!([7, 1, 6, 7]));
    assert_eq!(column(&rows, "before"), json!([null, 7, 1, null]));
    assert_eq!(column(&rows, "twice"), json!([2, 6, 8, 4]));
    assert_close(&column(&rows, "part"), &json!([null, 1, 1.0 / 42.0, null]));
}

#[test]
fn a_wrong_window_is_refused() {
    let workspace = cohort(SALES);
    let mut session = workspace.serve(&[]);
    for (operator, more) in [
        ("WIN_LAG", json!({"order_by": []})),
        ("WIN_LAG", json!({"frame": {"following": 0}})),
        ("WIN_LAG", json!({"params": {"offset": -1}})),
        ("WIN_LAG", json!({"params": {"default": "none"}})),
        ("WIN_DELTA", json!({"params": {"periods": 0}})),
        ("WIN_RUNNING_SUM", json!({})),
        ("WIN_RUNNING_SUM", json!({"frame": {"mode": "range"}})),
        ("WIN_MOVING_AVG", json!({"frame": {"following": 0}})),
        ("WIN_EWMA", json!({"params": {"alpha": 0.5, "decay": 0.5}})),
        (
            "WIN_DISTRIBUTED_LAG",
            json!({"params": {"kernel": "geometric", "decay": 0.5, "max_lag": 2, "shape": 1}}),
        ),
        ("WIN_SHARE", json!({})),
    ] {
        let request = json!({"windows": [by_day(operator, "sales", more)]});
        assert_eq!(refusal(&mut session, request), "PULSE_WINDOW_INVALID");
    }
    let weighted =
        json!({"weight": {"field": "visits"}, "windows": [by_day("WIN_LAG", "sales", json!({}))]});
    assert_eq!(refusal(&mut session, weighted), "PROCESSING_CONFIG");
}
