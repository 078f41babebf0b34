//! Every aggregator, against `oracles/` or values worked out by hand.

use pulse_tests::assert_close;
use serde_json::{Value, json};

use crate::cases::{check, each_row, items, outcome, slot, text, typed, uncut, with};
use crate::cohort;

/// Cases of `[type, field, other keys, figure]` over all the records.
#[track_caller]
fn figures(csv: &str, cases: Value) {
    let workspace = typed(csv);
    let mut server = uncut(&workspace, &["--return", "full"]);
    check(cases, |case| {
        let request = json!({"aggregations": [with(slot(case), &json!({"label": "it"}))]});
        outcome(&mut server, request, |answer| {
            answer["data"][0]["it"].clone()
        })
    });
}

#[test]
fn numeric_figures_match_numpy_and_scipy_under_every_weight() {
    let oracle: Value = serde_json::from_str(include_str!("../oracles/aggregators.json")).unwrap();
    let workspace = typed(text(&oracle["csv"]));
    let mut server = uncut(&workspace, &["--return", "full"]);
    let cases = items(&oracle["cases"]);
    let labelled = |(index, case): (usize, &Value)| {
        with(case["slot"].clone(), &json!({"label": index.to_string()}))
    };
    let slots: Vec<Value> = cases.iter().enumerate().map(labelled).collect();
    let [whole, empty, shops] = [
        json!({}),
        json!({"filterers": [{"type": "FILTER_INCLUDE", "field": "shop", "values": []}]}),
        json!({"groups": [{"field": "shop"}]}),
    ]
    .map(|request| server.process(with(request, &json!({"aggregations": slots})))["data"].take());
    let table = cases.iter().enumerate();
    let table = table.map(|(index, case)| json!([index, case["slot"], case]));
    check(table.collect(), |case| {
        let (index, label) = (case[0].as_u64().unwrap() as usize, case[0].to_string());
        let found = &whole["components"]["aggregations"][index]["operator"];
        let wanted = cases[index]["components"].as_object().unwrap().keys();
        json!({
            "slot": case[1],
            "whole": whole["data"][0][&label],
            "empty": empty["data"][0][&label],
            "shops": each_row(&shops, |row| row[&label].clone()),
            "components": wanted.map(|key| (key, found[key].clone())).collect::<Value>(),
        })
    });
}

#[test]
fn means_and_deviations_are_as_close_to_nist_as_numpy_is() {
    let sets: Value = serde_json::from_str(include_str!("../oracles/nist.json")).unwrap();
    let mut csv = "set:categorical_u8,x:f64\n".to_owned();
    for set in items(&sets) {
        let values = text(&set["values"]).to_owned() + &text(&set["pair"]).repeat(500);
        let rows = values.split(' ');
        csv.extend(rows.map(|value| format!("{},{value}\n", text(&set["name"]))));
    }
    let names: Vec<&Value> = items(&sets).iter().map(|set| &set["name"]).collect();
    let rows = typed(&csv).rows(json!({
        "groups": [{"field": "set", "include": names}],
        "aggregations": [
            {"type": "AGG_AVERAGE", "field": "x", "label": "mean"},
            {"type": "AGG_STDDEV", "field": "x", "label": "deviation", "params": {"ddof": 1}},
        ],
    }));
    assert_eq!(items(&rows).len(), 9);
    for (set, row) in items(&sets).iter().zip(items(&rows)) {
        for (index, figure) in ["mean", "deviation"].into_iter().enumerate() {
            let certified = set["certified"][index].as_f64().unwrap();
            // To a tenth of a digit, of the 15 that NIST certifies.
            let digits = |found: &Value| {
                let error = (found.as_f64().unwrap() / certified - 1.0).abs();
                (-10.0 * error.log10()).floor().min(150.0) / 10.0
            };
            let (ours, numpy) = (digits(&row[figure]), digits(&set["numpy"][index]));
            assert!(ours >= numpy, "{figure}: {ours} < {numpy} digits in {row}");
        }
    }
}

#[test]
fn integers_stay_exact() {
    let csv = "big:u64,odd:u64,small:u8,times:u32,key:u8
        18446744073709551615,9007199254740993,255,4294967295,1
        18446744073709551615,9007199254740993,255,1,1
        18446744073709551613,9007199254740992,255,2,2
        ,1,3,0,3";
    let repeated = json!({"weight": {"field": "times", "kind": "frequency"}});
    figures(
        csv,
        json!([
            ["AGG_SUM", "big", {}, "55340232221128654843"],
            ["AGG_SUM", "small", {}, 768],
            ["AGG_SUM", "times", {}, 4294967298u64],
            ["AGG_SUM", "odd", {}, "27021597764222979"],
            ["AGG_SUM", "odd", repeated, "38685626245682536395046912"],
            ["AGG_SUM", "times", repeated, "18446744065119617030"],
            ["AGG_COUNT", "odd", repeated, 4294967298u64],
            ["AGG_MIN", "big", {}, "18446744073709551613"],
            ["AGG_MAX", "odd", {}, "9007199254740993"],
            ["AGG_RANGE", "big", {}, 2],
            ["AGG_RANGE", "odd", {}, 9007199254740992u64],
            ["AGG_MEDIAN", "big", {}, "18446744073709551615"],
            ["AGG_PERCENTILE", "big", {"params": {"percentile": 25}}, "18446744073709551614"],
            ["AGG_MODE", "odd", {}, "9007199254740993"],
            ["AGG_DISTINCT_COUNT", "odd", {}, 3],
            ["AGG_FREQUENCY", "odd", {"params": {"value": "9007199254740992"}}, 1],
            ["AGG_DISTINCT_SUM", "small", {"params": {"distinct_by": "odd"}}, 513],
            ["AGG_DISTINCT_SUM", "odd", {"params": {"distinct_by": "key"}}, "18014398509481986"],
            ["AGG_DISTINCT_SUM", "big", {"params": {"distinct_by": "key"}}, "36893488147419103228"],
            ["AGG_DISTINCT_SUM", "big", {"params": {"distinct_by": "small"}}, "PROCESSING_RUNTIME"],
            ["AGG_DISTINCT_SUM", "times", {"params": {"distinct_by": "key"}}, "PROCESSING_RUNTIME"],
            ["AGG_COUNT", "big", {}, 3],
            ["AGG_COUNT", null, {}, 4],
            ["AGG_NULL_COUNT", "big", {}, 1],
            ["AGG_NULL_COUNT", "odd", {}, 0],
        ]),
    );
}

#[test]
fn a_cohort_of_no_records_has_one_row_of_figures() {
    figures(
        "x:f64,shop:categorical_u8\n",
        json!([
            ["AGG_COUNT", null, {}, 0],
            ["AGG_SUM", "x", {}, 0],
            ["AGG_MEDIAN", "x", {"weight": "x"}, null],
            ["AGG_MODE", "shop", {}, null],
        ]),
    );
}

#[test]
fn decimals_stay_exact() {
    let csv = "net:decimal128:2,tie:decimal128:4,vast:decimal128:0,none:decimal128:2,w:u8
        0.10,0.0002,99999999999999999999999999999999999999,,1
        0.20,0.0003,99999999999999999999999999999999999999,,2
        -0.05,,-99999999999999999999999999999999999998,,1
        0.10,,,,1";
    // The deviations from 0.0875 square to 0.031875 in all.
    figures(
        csv,
        json!([
            ["AGG_SUM", "net", {}, "0.35"],
            ["AGG_MIN", "net", {}, "-0.05"],
            ["AGG_MAX", "net", {}, "0.20"],
            ["AGG_AVERAGE", "net", {}, "0.0875"],
            ["AGG_VARIANCE", "net", {}, "0.00796875"],
            ["AGG_VARIANCE", "net", {"params": {"ddof": 1}}, "0.01062500"],
            ["AGG_STDDEV", "net", {}, "0.0893"],
            ["AGG_DISTINCT_COUNT", "net", {}, 3],
            ["AGG_RATIO", null, {"params": {"numerator_field": "net", "denominator_field": "w"}}, 0.07],
            ["AGG_AVERAGE", "tie", {}, "0.0002"],
            ["AGG_SUM", "none", {}, "0.00"],
            ["AGG_AVERAGE", "none", {}, null],
            ["AGG_MIN", "none", {}, null],
            ["AGG_DISTINCT_COUNT", "none", {}, 0],
            ["AGG_DISTINCT_COUNT", "vast", {}, 2],
            ["AGG_MIN", "vast", {}, "-99999999999999999999999999999999999998"],
            ["AGG_SUM", "vast", {}, "PULSE_DECIMAL_OVERFLOW"],
            ["AGG_MEDIAN", "net", {}, "PULSE_AGG_NOT_MEANINGFUL_FOR_DECIMAL"],
            ["AGG_SUM", "net", {"weight": "w"}, "PULSE_WEIGHT_UNSUPPORTED"],
        ]),
    );
}

#[test]
fn floats_keep_their_width_and_what_is_undefined_is_null() {
    let csv = "narrow:f32,zero:f64,spoilt:f64,endless:f64,vast:f64,won:packed_bool
        0.1,-0.0,1,1,1e308,1
        0.1,0,NaN,inf,1e308,0
        0.7,-0.0,3,2,-1e308,1";
    figures(
        csv,
        json!([
            ["AGG_MIN", "narrow", {}, 0.1],
            ["AGG_MAX", "narrow", {}, 0.7],
            ["AGG_MODE", "narrow", {}, 0.1],
            ["AGG_MEDIAN", "narrow", {}, 0.1],
            ["AGG_FREQUENCY", "narrow", {"params": {"value": "0.1"}}, 2],
            ["AGG_SUM", "narrow", {}, 2.0 * f64::from(0.1f32) + f64::from(0.7f32)],
            ["AGG_DISTINCT_COUNT", "zero", {}, 1],
            ["AGG_MODE_COUNT", "zero", {}, 3],
            ["AGG_FREQUENCY", "zero", {"params": {"value": "0"}}, 3],
            ["AGG_MIN", "zero", {}, 0],
            ["AGG_SKEWNESS", "zero", {}, null],
            ["AGG_MAPE", "zero", {"params": {"prediction_field": "narrow"}}, null],
            ["AGG_RATIO", null, {"params": {"numerator_field": "narrow", "denominator_field": "zero"}}, null],
            ["AGG_COUNT", "spoilt", {}, 3],
            ["AGG_SUM", "spoilt", {}, null],
            ["AGG_AVERAGE", "spoilt", {}, null],
            ["AGG_MIN", "spoilt", {}, null],
            ["AGG_MAX", "spoilt", {}, null],
            ["AGG_MEDIAN", "spoilt", {}, null],
            ["AGG_STDDEV", "spoilt", {}, null],
            ["AGG_AUC", "spoilt", {"params": {"outcome": "won"}}, null],
            ["AGG_COUNT", null, {"weight": "spoilt"}, 4],
            ["AGG_COUNT", null, {"weight": "endless"}, 3],
            ["AGG_SUM", "endless", {}, null],
            ["AGG_MIN", "endless", {}, 1],
            ["AGG_MAX", "endless", {}, null],
            ["AGG_MEDIAN", "endless", {}, 2],
            ["AGG_VARIANCE", "endless", {}, null],
            ["AGG_RANGE", "vast", {}, null],
            ["AGG_AUC", "narrow", {"params": {"outcome": "endless"}}, "PROCESSING_AUC_OUTCOME_NOT_BINARY"],
        ]),
    );
}

#[test]
fn dates_are_iso_text_and_categories_are_labels() {
    let csv = "day:date,at:datetime,size:categorical_u8,ok:packed_bool,w:f64
        1969-12-30,1969-12-31T23:59:59Z,small,1,1
        2024-03-01,2024-03-01T00:00:00Z,medium,0,0.5
        2024-02-27,2024-03-01T00:00:10Z,large,1,4
        2024-03-01,,large,,1
        ,,small,1,1
        ,,,,1";
    figures(
        csv,
        json!([
            ["AGG_MIN", "day", {}, "1969-12-30"],
            ["AGG_MAX", "day", {}, "2024-03-01"],
            ["AGG_MODE", "day", {}, "2024-03-01"],
            ["AGG_MEDIAN", "day", {}, "2024-02-28"],
            ["AGG_RANGE", "day", {}, 19785],
            ["AGG_FREQUENCY", "day", {"params": {"value": "2024-03-01"}}, 2],
            ["AGG_MIN", "at", {}, "1969-12-31T23:59:59Z"],
            ["AGG_PERCENTILE", "at", {"params": {"percentile": 75}}, "2024-03-01T00:00:05Z"],
            ["AGG_RANGE", "at", {}, 1709251211],
            ["AGG_SUM", "ok", {}, 3],
            ["AGG_AVERAGE", "ok", {}, 0.75],
            ["AGG_WEIGHTED_MEAN", "ok", {"params": {"weight_field": "w"}}, 6.0 / 6.5],
            ["AGG_WEIGHTED_MEAN", "ok", {"weight": "w"}, 6.0 / 6.5],
            ["AGG_WEIGHTED_MEAN", "ok", {}, "PROCESSING_CONFIG"],
            ["AGG_MODE", "size", {}, "large"],
            ["AGG_MODE_COUNT", "size", {"weight": "w"}, 5],
            ["AGG_DISTINCT_COUNT", "size", {}, 3],
            ["AGG_FREQUENCY", "size", {"params": {"value": "small"}}, 2],
            ["AGG_FREQUENCY", "size", {"params": {"value": "smal"}}, "PROCESSING_CONFIG"],
            ["AGG_MIN", "size", {"params": {"ordered": true}}, "small"],
            ["AGG_MAX", "size", {"params": {"ordered": true}}, "large"],
            ["AGG_MAX", "size", {"params": {"levels": ["medium", "small"]}}, "small"],
            ["AGG_MEDIAN", "size", {"params": {"ordered": true}}, "medium"],
            ["AGG_MEDIAN", "size", {"params": {"ordered": true}, "weight": "w"}, "large"],
            ["AGG_PERCENTILE", "size", {"params": {"ordered": true, "percentile": 40}}, "small"],
            ["AGG_PERCENTILE", "size", {"params": {"ordered": true, "percentile": 41}}, "medium"],
            ["AGG_MIN", "size", {}, "PULSE_FIELD_TYPE_UNSUPPORTED"],
            ["AGG_MIN", "day", {"weight": "w"}, "PROCESSING_CONFIG"],
            [null, "size", {}, 2],
            [null, "ok", {}, 3],
            [null, "w", {}, 8.5],
            [null, "day", {}, "PROCESSING_CONFIG"],
        ]),
    );
}

#[test]
fn sets_count_each_member() {
    let csv = "tags:set_u8,full:set_u8,none:set_u8,w:f64
        tv|app,tv|app,,2
        app,app|web|tv,,0.5
        |,,,1
        app|tv,app|tv,,
        ,tv|app,,1
        web,tv|app,,0";
    figures(
        csv,
        json!([
            ["AGG_SET_FREQUENCY", "tags", {}, {"app": 3, "tv": 2, "web": 1}],
            ["AGG_SET_FREQUENCY", "tags", {"weight": "w"}, {"app": 2.5, "tv": 2}],
            [null, "full", {}, {"app": 5, "tv": 5, "web": 1}],
            ["AGG_SET_UNION", "tags", {}, ["tv", "app", "web"]],
            ["AGG_SET_INTERSECTION", "tags", {}, []],
            ["AGG_SET_INTERSECTION", "full", {}, ["tv", "app"]],
            ["AGG_SET_CARDINALITY_SUM", "tags", {}, 6],
            ["AGG_SET_CARDINALITY_SUM", "tags", {"weight": "w"}, 4.5],
            ["AGG_SET_CARDINALITY_AVG", "tags", {}, 1.2],
            ["AGG_SET_CARDINALITY_AVG", "tags", {"weight": "w"}, 4.5 / 3.5],
            ["AGG_SET_DISTINCT_VALUES", "tags", {}, 4],
            ["AGG_COUNT", "tags", {}, 5],
            ["AGG_SET_FREQUENCY", "none", {}, {}],
            ["AGG_SET_UNION", "none", {}, []],
            ["AGG_SET_INTERSECTION", "none", {}, []],
            ["AGG_SET_CARDINALITY_SUM", "none", {}, 0],
            ["AGG_SET_CARDINALITY_AVG", "none", {}, null],
            ["AGG_SET_DISTINCT_VALUES", "none", {}, 0],
        ]),
    );
}

#[test]
fn vectors_are_summarised_member_by_member() {
    let csv = "q1:u8,q2:f64,q3:f64,mix:vec_f32,w:u8
        1,10,,[1;0.5],1
        3,,,,2
        5,14,,[3;1.5],1";
    let repeated = json!({"field": "w", "kind": "frequency"});
    figures(
        csv,
        json!([
            ["AGG_VEC_SUM", null, {"fields": ["q?"]}, [9, 24, 0]],
            ["AGG_VEC_MEAN", null, {"fields": ["q2", "q1", "q3"]}, [12, 3, null]],
            ["AGG_VEC_SD", null, {"fields": ["q*"]}, [2, 8f64.sqrt(), null]],
            ["AGG_VEC_SD", null, {"fields": ["q1"], "weight": repeated}, [(8f64 / 3.0).sqrt()]],
            ["AGG_VEC_SUM", null, {"vector": "mix", "weight": "q1"}, [16, 8]],
            ["AGG_VEC_MEAN", null, {"vector": "mix"}, [2, 1]],
            ["AGG_NULL_COUNT", "mix", {}, 1],
            ["AGG_SUM", "mix", {}, "PULSE_VECTOR_FIELD_NOT_SCALAR"],
        ]),
    );
    let expanded = json!({"type": "AGG_VEC_SUM", "fields": ["q1", "q2"], "label": "q", "params": {"expand": true, "labels": ["a", "b"]}});
    let rows = typed(csv).rows(json!({"aggregations": [expanded]}));
    assert_eq!(rows, json!([{"q[a]": 9, "q[b]": 24}]));
}

#[test]
fn a_constant_is_spelt_as_its_type() {
    let workspace = typed("x:u8\n1\n2");
    let mut server = uncut(&workspace, &["--return", "full"]);
    let cases = json!([
        ["u64", "18446744073709551615", "18446744073709551615"],
        ["f32", 0.1, 0.1],
        ["packed_bool", true, 1],
        ["date", "2024-02-29", "2024-02-29"],
        [
            "datetime",
            "2024-02-29T01:00:00+02:00",
            "2024-02-28T23:00:00Z"
        ],
        ["decimal128", "1.50", "1.50"],
        ["categorical_u8", "north", "north"],
        ["set_u8", ["b", "a"], ["b", "a"]],
        ["vec_f64", [1, 2.5], [1, 2.5]],
        ["u8", null, null],
        ["u8", 256, "PROCESSING_CONFIG"],
        ["u4", 16, "PROCESSING_CONFIG"],
        ["u8", 1.5, "PROCESSING_CONFIG"],
    ]);
    check(cases, |case| {
        let constant = json!({"type": "AGG_CONSTANT", "label": "it", "params": {"type": case[0], "value": case[1]}});
        let request = json!({"groups": [{"type": "GROUP_CATEGORY", "field": "x"}], "aggregations": [constant]});
        outcome(&mut server, request, |answer| {
            answer["data"][1]["it"].clone()
        })
    });
}

#[test]
fn invalid_weights_are_counted_and_warned_of() {
    let workspace = typed("x:u8,w:f64\n1,2\n2,\n3,-1\n4,NaN\n5,inf\n6,0.5\n7,0\n,3");
    for (kind, sum, shared, fractions) in [
        (
            "frequency",
            2,
            json!({"sum_weights": 2, "n_weight_invalid": 5}),
            1,
        ),
        (
            "probability",
            5,
            json!({"sum_weights": 2.5, "n_eff": 6.25 / 4.25, "n_weight_invalid": 4}),
            0,
        ),
    ] {
        let request = json!({
            "weight": {"field": "w", "kind": kind},
            "aggregations": [{"field": "x", "label": "sum"}, {"field": "x", "label": "plain", "weight": null}],
        });
        let answer = workspace.api("process", request, &[]);
        assert_eq!(answer["data"]["data"], json!([{"sum": sum, "plain": 28}]));
        assert_close(
            &answer["data"]["components"]["aggregations"][0],
            &with(
                shared,
                &json!({"label": "sum", "n": 7, "n_null": 1, "operator": {"sum": sum}}),
            ),
        );
        let reasons =
            json!({"null": 1, "negative": 1, "nan_inf": 2, "non_integer_frequency": fractions});
        let [warning] = items(&answer["warnings"]) else {
            panic!("{answer}")
        };
        assert_eq!(warning["code"], "PULSE_WEIGHT_INVALID_ROWS");
        assert_eq!(
            warning["details"],
            json!({"field": "w", "count": 4 + fractions, "by_reason": reasons})
        );
    }
}

#[test]
fn long_integers_keep_the_digits_that_they_differ_in() {
    let workspace = cohort("id\n9007199254740993\n9007199254740995\n");
    let request = json!({
        "attributes": [
            {"type": "ATTR_ZSCORE", "field": "id", "label": "z"},
            {"type": "ATTR_NORMALIZED", "field": "id", "label": "place"},
        ],
        "aggregations": [
            {"type": "AGG_VARIANCE", "field": "id", "label": "variance"},
            {"type": "AGG_MIN", "field": "z", "label": "least_z"},
            {"type": "AGG_SUM", "field": "place", "label": "places"},
        ],
    });
    assert_eq!(
        workspace.rows(request),
        json!([{"variance": 1, "least_z": -1, "places": 1}])
    );
}
