use pulse_tests::assert_close;
use serde_json::{Value, json};

use super::attributes::MEMBERS;
use super::{check, column, refusal};
use crate::cohort;

fn feature(operator: &str, field: &str, params: Value) -> Value {
    json!({"type": operator, "field": field, "params": params})
}

#[test]
fn each_feature_gives_its_values() {
    let workspace = cohort(MEMBERS);
    let mut session = workspace.serve(&[]);
    let ln = f64::ln;
    let cases = [
        (
            "FEAT_LOG",
            "score",
            json!({}),
            json!([ln(3.0), ln(5.0), null, ln(5.0), ln(11.0)]),
        ),
        (
            "FEAT_SQRT",
            "score",
            json!({}),
            json!([2f64.sqrt(), 2, null, 2, 10f64.sqrt()]),
        ),
        (
            "FEAT_BUCKETIZE",
            "score",
            json!({"boundaries": [4, 1]}),
            json!([1, 1, null, 1, 2]),
        ),
        (
            "FEAT_BUCKETIZE",
            "score",
            json!({"quantiles": 4}),
            json!([0, 1, null, 1, 3]),
        ),
        (
            "FEAT_FREQUENCY_ENCODE",
            "tier",
            json!({}),
            json!([0.5, 0.25, null, 0.5, 0.25]),
        ),
        (
            "FEAT_TARGET_ENCODE",
            "tier",
            json!({"target": "score", "smoothing": 2}),
            json!([4, 14.0 / 3.0, null, 4, 20.0 / 3.0]),
        ),
        (
            "FEAT_TARGET_ENCODE",
            "tier",
            json!({"target": "score", "fit_on": "id < 3"}),
            json!([2, 4, null, 2, 3]),
        ),
        (
            "FEAT_TARGET_ENCODE",
            "tier",
            json!({"target": "score", "fit_on": "id > 9"}),
            json!([null, null, null, null, null]),
        ),
    ];
    for (operator, field, params, expected) in cases {
        check(
            &mut session,
            "features",
            feature(operator, field, params),
            expected,
        );
    }
    // Three records share a time, so the cut after two of the four moves past them.
    let by_time = json!({"type": "FEAT_TRAIN_TEST_SPLIT", "params": {"ratios": [0.5, 0.5], "mode": "temporal", "order_by": "seen"}});
    check(&mut session, "features", by_time, json!([1, 0, null, 0, 0]));

    let rows = session.rows(json!({"features": [
        feature("FEAT_POLY", "score", json!({"degree": 3})),
        feature("FEAT_ONE_HOT", "tier", json!({})),
        {"type": "FEAT_DATE_FEATURES", "field": "seen", "label": "at", "tz": "Asia/Tokyo"},
    ]}));
    assert_eq!(
        column(&rows, "score_poly_3"),
        json!([8, 64, null, 64, 1000])
    );
    assert_eq!(column(&rows, "tier_gold"), json!([1, 0, 0, 1, 0]));
    assert_eq!(column(&rows, "tier_old_tin"), json!([0, 0, 0, 0, 1]));
    let parts = ["year", "month", "day", "dow", "quarter", "hour"];
    assert_eq!(
        json!(parts.map(|part| &rows[0][format!("at_{part}")])),
        json!([2025, 1, 1, 3, 1, 8])
    );

    for slot in [
        feature("FEAT_POLY", "score", json!({"degree": 11})),
        feature("FEAT_BUCKETIZE", "score", json!({})),
        feature(
            "FEAT_TARGET_ENCODE",
            "tier",
            json!({"target": "score", "rng_seed": 1}),
        ),
        json!({"type": "FEAT_TRAIN_TEST_SPLIT", "params": {"ratios": [0.5, 0.4]}}),
    ] {
        assert_eq!(
            refusal(&mut session, json!({"features": [slot]})),
            "PROCESSING_CONFIG"
        );
    }
    let leaky = session.process(
        json!({"features": [feature("FEAT_TARGET_ENCODE", "tier", json!({"target": "score"}))]}),
    );
    assert_eq!(
        leaky["warnings"][0]["code"],
        "PULSE_FEAT_TARGET_LEAKAGE_RISK"
    );
}

#[test]
fn values_outside_a_domain_are_null() {
    let request = json!({"features": [feature("FEAT_LOG", "x", json!({})), feature("FEAT_SQRT", "x", json!({}))]});
    let rows = cohort("x\n-1\n-0.5\n0\n").rows(request);
    assert_close(&column(&rows, "LOG_x"), &json!([null, 0.5f64.ln(), 0]));
    assert_eq!(column(&rows, "SQRT_x"), json!([null, null, 0]));
}

/// Forty records, of which every fourth is `rare`.
fn forty(odd_one: u32) -> String {
    let record = |id| {
        format!(
            "{id},{},{}\n",
            if id % 4 == 0 { "rare" } else { "usual" },
            if id == 1 { odd_one } else { id }
        )
    };
    format!(
        "id,kind,target\n{}",
        (1..=40).map(record).collect::<String>()
    )
}

#[test]
fn a_random_split_has_its_shares_in_each_stratum_and_follows_its_seed() {
    let workspace = cohort(&forty(1));
    let mut session = workspace.serve(&[]);
    let split = |seed: i32| json!([{"type": "FEAT_TRAIN_TEST_SPLIT", "params": {"ratios": [0.6, 0.3, 0.1], "stratify": "kind", "seed": seed}}]);
    let counts = session.rows(json!({
        "features": split(0),
        "groups": [{"field": "kind"}, {"type": "GROUP_CATEGORY", "field": "split"}],
        "aggregations": [{"type": "AGG_COUNT", "label": "n"}],
    }));
    assert_eq!(column(&counts, "n"), json!([6, 3, 1, 18, 9, 3]));
    let [first, again, other] =
        [0, 0, 1].map(|seed| session.rows(json!({"features": split(seed)})));
    assert!(first == again && first != other);
}

#[test]
fn with_folds_a_record_never_sees_its_own_target() {
    let slot = feature(
        "FEAT_TARGET_ENCODE",
        "kind",
        json!({"target": "target", "folds": 4, "fit_on": "id < 40", "smoothing": 0}),
    );
    let [plain, changed] = [1, 1000].map(|first| {
        column(
            &cohort(&forty(first)).rows(json!({"features": [slot]})),
            "TARGET_kind",
        )
    });
    assert_eq!(plain[0], changed[0]);
    assert_ne!(plain, changed);
    // The one record that does not train gets the mean of 4, 8, ... 36.
    assert_eq!(plain[39], 20);
}

#[test]
fn a_filter_never_changes_what_a_feature_sees() {
    let workspace = cohort(&forty(1));
    let mut session = workspace.serve(&[]);
    let features = json!([
        feature("FEAT_FREQUENCY_ENCODE", "kind", json!({})),
        feature("FEAT_TARGET_ENCODE", "kind", json!({"target": "target", "smoothing": 5, "folds": 3})),
        feature("FEAT_BUCKETIZE", "target", json!({"quantiles": 4})),
        {"type": "FEAT_TRAIN_TEST_SPLIT", "params": {"ratios": [0.5, 0.5], "stratify": "kind"}},
    ]);
    for feature in features.as_array().unwrap() {
        let all = session.rows(json!({"features": [feature]}));
        let is_rare = |row: &&Value| row["kind"] == "rare";
        let rare: Vec<&Value> = all.as_array().unwrap().iter().filter(is_rare).collect();
        let mut filters =
            vec![json!({"type": "FILTER_INCLUDE", "field": "kind", "values": ["rare"]})];
        assert_eq!(
            session.rows(json!({"features": [feature], "filterers": filters})),
            json!(rare)
        );
        filters.push(json!({"type": "FILTER_RANGE", "field": "id", "values": ["1", "20"]}));
        assert_eq!(
            session.rows(json!({"features": [feature], "filterers": filters})),
            json!(rare[..5])
        );
    }
}
