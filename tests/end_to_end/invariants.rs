//! What must not change an answer: threads, the cache, memory, or how the rows are spelt.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pulse_tests::{Session, Workspace, assert_close, scramble};
use serde_json::{Value, json};

use crate::cases::{items, text, typed, uncut, with};
use crate::cohort;

/// Three blocks of a scan.
const RECORDS: u64 = 140_000;

fn shop(id: u64) -> Option<u64> {
    // Later blocks bring labels that earlier ones lack.
    Some(scramble(id) % (4 + id / 50_000)).filter(|shop| *shop != 0)
}

fn amount(id: u64) -> Option<f64> {
    Some(scramble(id + RECORDS) % 20_000)
        .filter(|draw| draw % 9 != 0)
        .map(|draw| draw as f64 / 10.0)
}

fn large() -> Workspace {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let cell = |value: Option<String>| value.unwrap_or_default();
        let row = |id| {
            let shop = cell(shop(id).map(|shop| format!("s{shop}")));
            let amount = cell(amount(id).map(|amount| amount.to_string()));
            format!("{id},{shop},{amount},{}\n", scramble(id))
        };
        let rows: String = (0..RECORDS).map(row).collect();
        std::fs::read(crate::cohort(&format!("id,shop,amount,token\n{rows}")).path("data.pulse"))
            .unwrap()
    });
    let workspace = crate::workspace();
    workspace.write("data.pulse", &*BYTES);
    workspace
}

fn figures_between(low: u64, high: u64) -> Value {
    json!({
        "filterers": [{"type": "FILTER_RANGE", "field": "id", "values": [low, high]}],
        "groups": [{"field": "shop", "nulls": "keep"}],
        "aggregations": [
            {"type": "AGG_COUNT", "field": "amount", "label": "n"},
            {"type": "AGG_AVERAGE", "field": "amount", "label": "mean"},
            {"type": "AGG_VARIANCE", "field": "amount", "label": "variance"},
            {"type": "AGG_MAX", "field": "amount", "label": "top"},
        ],
    })
}

fn naive_figures_between(low: u64, high: u64) -> Value {
    let mut shops = BTreeMap::<_, Vec<f64>>::new();
    for id in low..=high {
        shops
            .entry((shop(id).is_none(), shop(id)))
            .or_default()
            .extend(amount(id));
    }
    let row = |((_, shop), amounts): ((bool, Option<u64>), Vec<f64>)| {
        let mean_of = |map: &dyn Fn(f64) -> f64| {
            amounts.iter().map(|&amount| map(amount)).sum::<f64>() / amounts.len() as f64
        };
        let mean = mean_of(&|amount| amount);
        json!({
            "shop": shop.map(|shop| format!("s{shop}")),
            "n": amounts.len(),
            "mean": mean,
            "variance": mean_of(&|amount| (amount - mean).powi(2)),
            "top": amounts.iter().copied().reduce(f64::max),
        })
    };
    shops.into_iter().map(row).collect()
}

#[test]
fn threads_the_cache_and_skipped_blocks_change_nothing() {
    let workspace = large();
    // The last has room to cache some blocks and not all.
    for flags in [
        ["--threads", "1"],
        ["--threads", "3"],
        ["--limit", "max_estimated_memory=3_000_000"],
    ] {
        let mut server = uncut(&workspace, &flags);
        // Only a cached block can be skipped, so the first request reads them all.
        for (low, high) in [
            (65_535, 65_536),
            (0, RECORDS - 1),
            (65_535, 65_536),
            (131_071, 135_000),
            (7, 65_535),
        ] {
            let [first, again] = [(); 2].map(|()| server.rows(figures_between(low, high)));
            assert_close(&first, &naive_figures_between(low, high));
            assert_eq!(first.to_string(), again.to_string());
        }
    }
}

#[test]
fn states_of_every_kind_merge_across_threads() {
    let workspace = large();
    let request = json!({
        "groups": [{"type": "GROUP_ROUNDED", "field": "amount", "interval": 500}],
        "aggregations": [
            {"type": "AGG_SKEWNESS", "field": "id", "weight": "id"},
            {"type": "AGG_KURTOSIS", "field": "amount"},
            {"type": "AGG_MEDIAN", "field": "amount", "weight": "id"},
            {"type": "AGG_MODE", "field": "shop"},
            {"type": "AGG_SUM", "field": "token", "weight": "id"},
            {"type": "AGG_DISTINCT_SUM", "field": "token", "params": {"distinct_by": "id"}},
        ],
    });
    let [one, three] =
        ["1", "3"].map(|threads| uncut(&workspace, &["--threads", threads]).rows(request.clone()));
    assert_close(&three, &one);
}

#[test]
fn the_same_request_gives_the_same_bytes() {
    let workspace = large();
    let request = with(
        figures_between(3, RECORDS),
        &json!({"cohort": {"filename": "data.pulse"}}),
    );
    workspace.write("request.json", request.to_string());
    let arguments = [
        "api",
        "process",
        "-r",
        "request.json",
        "--json",
        "--threads",
        "3",
    ];
    let [first, second, third] = [(); 3].map(|()| workspace.run(&arguments));
    assert!(first.status.success() && first == second && first == third);
}

fn ids(server: &mut Session, request: Value) -> Vec<u64> {
    let rows = server.rows(with(
        request,
        &json!({"return": {"include": ["data[*].id"]}}),
    ));
    items(&rows)
        .iter()
        .map(|row| row["id"].as_u64().unwrap())
        .collect()
}

/// Ids by shop and then by falling amount, with nulls last and ties in record order.
fn ranked() -> (Value, Vec<u64>) {
    let mut ids: Vec<u64> = (0..RECORDS).collect();
    ids.sort_by_cached_key(|&id| {
        (
            shop(id).unwrap_or(u64::MAX),
            amount(id).map_or(1, |amount| (-10.0 * amount).round() as i64),
        )
    });
    (
        json!({"sort": [{"field": "shop"}, {"field": "amount", "desc": true}]}),
        ids,
    )
}

#[test]
fn a_page_is_that_part_of_the_full_sort() {
    let workspace = large();
    let mut server = uncut(&workspace, &["--threads", "3"]);
    let (sort, ranked) = ranked();
    let stored: Vec<u64> = (0..RECORDS).collect();
    // The last pages are too deep for a top-N, and cross a block's end.
    for (offset, limit) in [(0, 1), (0, 300), (1500, 20), (65_530, 20)] {
        let page = json!({"offset": offset, "limit": limit});
        assert_eq!(
            ids(&mut server, with(sort.clone(), &page)),
            ranked[offset..][..limit]
        );
        assert_eq!(ids(&mut server, page), stored[offset..][..limit]);
    }
}

#[test]
fn short_of_memory_an_answer_is_right_or_refused_and_the_server_lives() {
    let workspace = large();
    let (sort, ranked) = ranked();
    let sorting = with(
        sort,
        &json!({"offset": RECORDS - 1, "return": {"include": ["data[*].id"]}}),
    );
    let first = (0..RECORDS).min_by_key(|&id| scramble(id)).unwrap();
    let grouping = json!({
        "groups": [{"type": "GROUP_CATEGORY", "field": "token"}],
        "aggregations": [{"type": "AGG_MEDIAN", "field": "id", "label": "id"}],
        "limit": 1,
        "return": {"include": ["data[*].id"]},
    });
    for (bytes, must_finish) in [(200_000, false), (3_000_000, false), (12_000_000, true)] {
        let mut server = uncut(
            &workspace,
            &[
                "--threads",
                "2",
                "--limit",
                &format!("max_estimated_memory={bytes}"),
            ],
        );
        for (request, id) in [(&sorting, ranked[ranked.len() - 1]), (&grouping, first)] {
            let answer = server.process(request.clone());
            match answer["errors"].get(0).filter(|_| !must_finish) {
                Some(error) => {
                    assert_eq!(error["details"]["limit"], "max_estimated_memory", "{error}")
                }
                None => assert_eq!(
                    answer["data"]["data"],
                    json!([{"id": id}]),
                    "{bytes}: {answer}"
                ),
            }
            assert_eq!(
                server.rows(
                    json!({"aggregations": [{"type": "AGG_MAX", "field": "id", "label": "id"}]})
                ),
                json!([{"id": RECORDS - 1}])
            );
        }
    }
    // That both fail without a scratch folder shows that they spill. The sort needs less memory.
    for (request, bytes) in [(sorting, 8_000_000), (grouping, 12_000_000)] {
        let mut command = workspace.command(&["mcp", "--data-dir", ".", "--threads", "2"]);
        command
            .args(["--limit", &format!("max_estimated_memory={bytes}")])
            .args(["--limit", "max_response_bytes=unlimited"])
            .env("TMPDIR", workspace.path("absent"));
        let mut server = Session::start(command);
        let answer = server.process(request.clone());
        assert_eq!(
            answer["errors"][0]["code"], "DATA_FILE",
            "{request}: {answer}"
        );
    }
}

/// Every operator of a list, with whatever else it needs, reading `field`.
fn every_slot(server: &mut Session, list: &str, field: &str) -> Vec<Value> {
    let tools = server.request("tools/list", json!({}));
    let process = items(&tools["result"]["tools"])
        .iter()
        .find(|tool| tool["name"] == "pulse_process");
    let names =
        &process.unwrap()["inputSchema"]["properties"][list]["items"]["properties"]["type"]["enum"];
    let days = json!({"params": {"ranges": [{"label": "a", "start": "2024-01-02"}]}});
    let slots = |name: &Value| {
        let variants = match text(name) {
            "AGG_FREQUENCY" => json!([{"params": {"value": "1"}}]),
            "AGG_PERCENTILE" => {
                json!([{"params": {"percentile": 30}}, {"params": {"percentile": 30, "ordered": true}}])
            }
            "AGG_MIN" | "AGG_MAX" | "AGG_MEDIAN" => json!([{}, {"params": {"ordered": true}}]),
            "AGG_DISTINCT_SUM" => json!([{"params": {"distinct_by": field}}]),
            "AGG_RATIO" => {
                json!([{"params": {"numerator_field": field, "denominator_field": "u8"}}])
            }
            "AGG_MAE" | "AGG_RMSE" | "AGG_MAPE" => json!([{"params": {"prediction_field": "f32"}}]),
            "AGG_AUC" => json!([{"params": {"outcome": "packed_bool"}}]),
            "AGG_VEC_SUM" | "AGG_VEC_MEAN" | "AGG_VEC_SD" => {
                json!([{"field": null, "fields": [field]}])
            }
            "FILTER_RANGE" => json!([{"values": ["1", "20000"]}]),
            "FILTER_NULL" => json!([{"values": ["is_null"]}]),
            "FILTER_TRUE" | "FILTER_FALSE" => json!([{"values": ["truthy"]}]),
            "FILTER_DATE_RANGES" | "GROUP_DATE_RANGES" => json!([days]),
            "GROUP_NUMERIC_RANGES" => {
                json!([{"params": {"ranges": [{"label": "a", "start": 2}]}, "nulls": "keep"}])
            }
            "GROUP_CATEGORY" | "GROUP_SET_VALUE" => json!([{"nulls": "keep"}, {"include": ["1"]}]),
            _ if list == "filterers" => {
                json!([{"values": ["1"]}, {"values": ["1", "0"]}, {"values": []}])
            }
            _ => json!([{}]),
        };
        let slot = |more| with(json!({"type": name, "field": field}), more);
        items(&variants).iter().map(slot).collect::<Vec<_>>()
    };
    items(names).iter().flat_map(slots).collect()
}

const TYPES: [&str; 13] = [
    "u8",
    "u16",
    "u32",
    "u64",
    "f32",
    "f64",
    "decimal128",
    "packed_bool",
    "date",
    "datetime",
    "categorical_u8",
    "set_u8",
    "vec_f64",
];

/// A field of each type, named after it, and a weight `w`. If `repeats`, a row comes `w` times.
fn every_type(rows: u64, repeats: bool) -> Workspace {
    let cell = |name: &str, draw: u64| match name {
        _ if draw % 7 == 6 => String::new(),
        "u64" => (u64::MAX - draw % 5 * (1 << 60)).to_string(),
        "f32" | "f64" => (f64::from(draw as u8 % 9) / 2.0 - 1.0).to_string(),
        "packed_bool" => (draw % 2).to_string(),
        "date" => format!("2024-01-{:02}", 1 + draw % 20),
        "datetime" => format!("2024-01-{:02}T{:02}:00:00Z", 1 + draw % 20, draw % 24),
        "set_u8" => ["1|0", "|", "1", "2|0"][draw as usize % 4].into(),
        "vec_f64" => format!("[{};{}]", draw % 3, draw % 5),
        _ => (draw % 5).to_string(),
    };
    let row = |row: u64| {
        let cells = TYPES
            .iter()
            .zip(1..)
            .map(|(name, column)| cell(name, scramble(row * 16 + column)));
        let weight = scramble(row * 16) % 4;
        let line = format!("{},{weight}\n", cells.collect::<Vec<_>>().join(","));
        line.repeat(if repeats { weight as usize } else { 1 })
    };
    let header = TYPES.map(|name| format!("{name}:{name}")).join(",");
    typed(&format!(
        "{header},w:u8\n{}",
        (0..rows).map(row).collect::<String>()
    ))
}

/// The slots of `list` over `field` that predict finds no fault in.
fn valid_slots(server: &mut Session, list: &str, field: &str, weight: &Value) -> Vec<Value> {
    let mut slots = every_slot(server, list, field);
    for (index, slot) in slots
        .iter_mut()
        .enumerate()
        .filter(|_| list == "aggregations")
    {
        slot["label"] = format!("{} {index}", text(&slot["type"])).into();
    }
    let request = json!({"cohort": {"filename": "data.pulse"}, list: slots, "weight": weight});
    let faults = server.call("pulse_predict", request)["errors"].take();
    assert!(!faults.to_string().contains("SERVICE_INTERNAL"), "{faults}");
    let is_valid = |index: &usize| {
        let mut messages = items(&faults).iter().map(|fault| text(&fault["message"]));
        // Each grouper is then run alone.
        !messages.any(|message| {
            message.starts_with(&format!("{list}[{index}]")) && !message.contains("grouped twice")
        })
    };
    (0..slots.len())
        .filter(is_valid)
        .map(|index| slots[index].clone())
        .collect()
}

#[test]
fn frequency_weights_equal_repeated_rows() {
    let workspaces = [false, true].map(|repeats| every_type(60, repeats));
    let [mut weighted, mut repeated] = workspaces.each_ref().map(|workspace| uncut(workspace, &[]));
    let weight = json!({"field": "w", "kind": "frequency"});
    for field in TYPES {
        let mut slots = valid_slots(&mut weighted, "aggregations", field, &weight);
        // One reports the number of rows, and the other cannot run unweighted.
        slots.retain(|slot| !["AGG_WELFORD", "AGG_WEIGHTED_MEAN"].contains(&text(&slot["type"])));
        let request = json!({"groups": [{"field": "categorical_u8", "include": ["1", "0"]}], "aggregations": slots});
        let mut expected = repeated.rows(request.clone());
        // The rounding error in a skewness of 0 has no digits to agree on.
        let rows = expected.as_array_mut().unwrap().iter_mut();
        let cells = rows.flat_map(|row| row.as_object_mut().unwrap().values_mut());
        cells
            .filter(|cell| cell.as_f64().is_some_and(|figure| figure.abs() < 1e-14))
            .for_each(|cell| *cell = 0.into());
        assert_close(
            &weighted.rows(with(request, &json!({"weight": weight}))),
            &expected,
        );
    }
}

#[test]
fn whatever_predict_allows_runs() {
    let workspace = every_type(30, false);
    let mut server = uncut(&workspace, &["--return", "full"]);
    let nothing = json!([{"type": "FILTER_INCLUDE", "field": "w", "values": []}]);
    let mut failures = Vec::new();
    for field in TYPES {
        let sort = json!({"sort": [{"field": field}], "limit": 3});
        let mut requests =
            Vec::from_iter((!["set_u8", "vec_f64"].contains(&field)).then_some(sort));
        for (weight, more) in [
            (json!(null), json!({"groups": [{"field": "set_u8"}]})),
            (
                json!(null),
                json!({"filterers": nothing, "disable_components": true}),
            ),
            (json!("f32"), json!({"groups": [{"field": "packed_bool"}]})),
        ] {
            let slots = valid_slots(&mut server, "aggregations", field, &weight);
            requests.push(with(
                more,
                &json!({"aggregations": slots, "weight": weight}),
            ));
        }
        for slot in valid_slots(&mut server, "filterers", field, &Value::Null) {
            requests.push(json!({"filterers": [slot], "aggregations": [{"field": "w"}]}));
        }
        for slot in valid_slots(&mut server, "groups", field, &Value::Null) {
            requests.push(json!({"groups": [slot], "sort": [{"field": field, "desc": true}]}));
        }
        assert!(requests.len() >= 4, "{field}");
        for request in requests {
            let answer = server.process(request.clone());
            // A 64-bit value has no room in buckets of 1, which only the data can show.
            let error = answer["errors"]
                .get(0)
                .filter(|error| error["code"] != "PROCESSING_RUNTIME" || field != "u64");
            failures.extend(error.map(|error| format!("{error} from {request}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_near_unique_key_is_grouped_and_sorted_right_at_any_thread_count() {
    // Far apart, so that no grid holds them; every hundredth comes twice, and some are null.
    let key = |row: u64| (row % 297_000) * 7919 % 297_000 * 10_007;
    let line = |row: u64| {
        if row % 50_000 == 7 {
            format!(",{row}\n")
        } else {
            format!("{},{row}\n", key(row))
        }
    };
    let workspace = cohort(&format!(
        "key,row\n{}",
        (0..300_000).map(line).collect::<String>()
    ));
    let mut sums = std::collections::BTreeMap::new();
    for row in (0..300_000).filter(|row| row % 50_000 != 7) {
        *sums.entry(key(row)).or_insert(0) += row;
    }
    let mut expected: Vec<(u64, u64)> = sums.into_iter().collect();
    expected.sort_by_key(|&(key, sum)| (std::cmp::Reverse(sum), key));
    let page = expected[..300].iter().chain(&expected[25_000..25_300]);
    let expected: Vec<_> = page
        .map(|(key, sum)| json!({"key": key.to_string(), "sum": sum}))
        .collect();
    for threads in ["1", "2"] {
        let mut server = workspace.serve(&["--threads", threads]);
        let mut page = |offset: u64| {
            server.rows(json!({
                "groups": [{"type": "GROUP_CATEGORY", "field": "key"}],
                "aggregations": [{"type": "AGG_SUM", "field": "row", "label": "sum"}],
                "sort": [{"field": "sum", "desc": true}],
                "offset": offset,
                "limit": 300,
            }))
        };
        assert_eq!(
            [page(0), page(25_000)],
            [json!(expected[..300]), json!(expected[300..])]
        );
    }
}
