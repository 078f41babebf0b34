use serde_json::json;

use super::{check, column, refusal};
use crate::{cohort, workspace};

pub const MEMBERS: &str = "id,score,flat,copies,tier,tags,seen
1,2,7,3,gold,art|food,2024-12-31T23:30:00Z
2,4,7,1,iron,food,2024-02-29T07:00:00Z
3,,7,1,,,
4,4,7,0,gold,art|food,2024-02-29T07:00:00Z
5,10,7,1,old tin,art,2024-02-29T07:00:00Z
";

#[test]
fn each_attribute_gives_its_values() {
    let workspace = cohort(MEMBERS);
    let mut session = workspace.serve(&[]);
    let third = 1.0 / 3.0;
    // The mean is 5 and the deviation 3; with weights they are 4 and the root of 9.6.
    let weighted = [Some(-2.0), Some(0.0), None, Some(0.0), Some(6.0)]
        .map(|gap| gap.map(|gap: f64| gap / 9.6f64.sqrt()));
    let cases = [
        (
            json!({"type": "ATTR_ZSCORE", "field": "score"}),
            json!([-1, -third, null, -third, 5.0 * third]),
        ),
        (
            json!({"type": "ATTR_ZSCORE", "field": "score", "weight": "copies"}),
            json!(weighted),
        ),
        (
            json!({"type": "ATTR_ZSCORE", "field": "flat"}),
            json!([null, null, null, null, null]),
        ),
        (
            json!({"type": "ATTR_TSCORE", "field": "score"}),
            json!([40, 140.0 * third, null, 140.0 * third, 200.0 * third]),
        ),
        (
            json!({"type": "ATTR_NORMALIZED", "field": "score"}),
            json!([0, 0.25, null, 0.25, 1]),
        ),
        (
            json!({"type": "ATTR_PERCENTILE", "field": "score"}),
            json!([25, 75, null, 75, 100]),
        ),
        (
            json!({"type": "ATTR_FORMULA", "expression": "score / total(score)"}),
            json!([0.1, 0.2, null, 0.2, 0.5]),
        ),
        (
            json!({"type": "ATTR_FORMULA", "expression": "total(score)", "weight": {"field": "copies", "kind": "frequency"}}),
            json!([20, 20, 20, 20, 20]),
        ),
        (
            json!({"type": "ATTR_DATE_PART", "field": "seen", "tz": "Asia/Tokyo", "params": {"part": "year_month_day"}}),
            json!([20250101, 20240229, null, 20240229, 20240229]),
        ),
        (
            json!({"type": "ATTR_DATE_PART", "field": "seen", "params": {"part": "hour"}}),
            json!([23, 7, null, 7, 7]),
        ),
        (
            json!({"type": "ATTR_CODE_IN", "field": "score", "params": {"codes": [4, "10"]}}),
            json!([0, 1, 0, 1, 1]),
        ),
        (
            json!({"type": "ATTR_CODE_IN", "field": "tier", "params": {"codes": ["gold"]}}),
            json!([1, 0, 0, 1, 0]),
        ),
        (
            json!({"type": "ATTR_SET_HAS", "field": "tags", "params": {"label": "art"}}),
            json!([1, 0, null, 1, 1]),
        ),
        (
            json!({"type": "ATTR_SET_POPCOUNT", "field": "tags"}),
            json!([2, 1, null, 2, 1]),
        ),
    ];
    for (slot, expected) in cases {
        check(&mut session, "attributes", slot, expected);
    }
    for (slot, code) in [
        (
            json!({"type": "ATTR_CODE_IN", "field": "tier", "params": {"codes": ["gild"]}}),
            "PROCESSING_CONFIG",
        ),
        (
            json!({"type": "ATTR_CODE_IN", "field": "score", "params": {"codes": [1.5]}}),
            "PROCESSING_CONFIG",
        ),
        (
            json!({"type": "ATTR_PERCENTILE", "field": "score", "weight": "copies"}),
            "PULSE_WEIGHT_UNSUPPORTED",
        ),
        (
            json!({"type": "ATTR_FORMULA", "expression": "1", "weight": "copies"}),
            "PROCESSING_CONFIG",
        ),
        (
            json!({"type": "ATTR_FORMULA", "expression": "1", "label": "id"}),
            "SERVICE_VALIDATION",
        ),
        (
            json!({"type": "ATTR_REG_FITTED", "target": "score", "predictors": ["id"]}),
            "PULSE_NOT_SUPPORTED",
        ),
        (
            json!({"type": "ATTR_SCALE_SCORE", "fields": ["score", "id"]}),
            "PULSE_NOT_SUPPORTED",
        ),
    ] {
        assert_eq!(refusal(&mut session, json!({"attributes": [slot]})), code);
    }
}

#[test]
fn a_previous_state_is_found_before_the_filters_and_accounted_for() {
    let workspace = cohort(
        "id,who,day,plan
1,ann,2025-01-02,paid
2,ann,2025-01-01,free
3,ann,2025-01-02,free
4,ann,2025-01-03,
5,ann,2025-01-04,paid
6,bob,2025-01-01,paid
7,bob,2025-01-01,paid
8,bob,2025-01-05,free
9,bob,,free
10,,2025-01-01,free
11,,2025-01-02,free
",
    );
    let slot = json!({"type": "ATTR_PREVIOUS_STATE", "field": "plan", "label": "was", "subject_field": "who", "order_field": "day"});
    let expected = json!([
        "free", null, "free", null, null, null, null, "paid", null, null, null
    ]);
    check(
        &mut workspace.serve(&[]),
        "attributes",
        slot.clone(),
        expected,
    );

    let request = json!({
        "attributes": [slot],
        "filterers": [{"type": "FILTER_EXPRESSION", "expression": "plan == 'free' && was == 'paid'"}],
    });
    let answer = workspace.api("process", request.clone(), &[]);
    assert_eq!(column(&answer["data"]["data"], "id"), json!([8]));
    assert_eq!(
        answer["warnings"][0]["code"],
        "PULSE_PREVIOUS_STATE_AMBIGUOUS_TIE"
    );
    assert_eq!(
        answer["data"]["components"]["attributes"],
        json!([{
            "label": "was", "type": "ATTR_PREVIOUS_STATE", "n": 3, "n_null": 8,
            "operator": {"n_ambiguous": 1, "n_first": 3, "n_gap": 1, "n_subjects": 2},
        }])
    );
    assert_eq!(
        workspace.api("predict", request, &[])["data"]["computed_before_filters"],
        json!(["was"])
    );
}

#[test]
fn quantile_groups_cut_ties_in_record_order() {
    let workspace = workspace();
    workspace.import(
        "id,value,weight,side,tags\n1,5,1,left,art|food\n2,5,1,right,art\n3,1,4,left,art|food\n4,5,1,right,art\n5,9,0,left,food\n6,7,1,right,art\n7,,1,left,food\n",
        &["--type", "tags=set_u8"],
    );
    let mut session = workspace.serve(&[]);
    let mut sums = |groups| {
        let rows = session.rows(json!({"groups": groups, "aggregations": [{"type": "AGG_SUM", "field": "id", "label": "ids"}]}));
        json!([column(&rows, "value"), column(&rows, "ids")])
    };
    // In order, the records are 3, 1, 2, 4, 6 and 5.
    let quartiles = json!({"type": "GROUP_QUANTILE", "field": "value"});
    assert_eq!(
        sums(json!([quartiles])),
        json!([["Q1", "Q2", "Q3", "Q4"], [4, 2, 10, 5]])
    );
    let halves = |fit, weight| json!({"type": "GROUP_QUANTILE", "field": "value", "interval": 2, "params": {"fit": fit}, "weight": weight});
    let by_copies = halves("global", json!({"field": "weight", "kind": "frequency"}));
    assert_eq!(sums(json!([by_copies])), json!([["B1", "B2"], [3, 18]]));
    // Rescaled to five records, the weights add up to 2.5, 3.125, 3.75, 4.375, 5 and 5.
    assert_eq!(
        sums(json!([halves("global", json!("weight"))])),
        json!([["B1", "B2"], [6, 15]])
    );
    let twice = json!(["B1", "B2", "B1", "B2"]);
    assert_eq!(
        sums(json!([{"field": "side"}, halves("within", json!(null))])),
        json!([twice, [4, 5, 6, 6]])
    );
    assert_eq!(
        sums(json!([{"field": "tags"}, halves("within", json!(null))])),
        json!([twice, [6, 10, 4, 5]])
    );
    assert_eq!(
        sums(json!([{"field": "tags"}, halves("global", json!(null))])),
        json!([twice, [6, 10, 4, 5]])
    );

    let answer = workspace.api("process", json!({"groups": [quartiles]}), &[]);
    assert_eq!(
        answer["data"]["components"]["groupers"][0]["operator"]["edges"],
        json!([1, 5, 5, 9, 9])
    );
    assert_eq!(answer["warnings"][0]["details"]["records"], 1);
    let none = json!({"filterers": [{"type": "FILTER_RANGE", "field": "id", "values": ["8", "9"]}], "groups": [quartiles]});
    assert_eq!(workspace.rows(none), json!([]));
}
