//! Parent groups, vectors and shard archives, against the flat file.

use std::io::{Cursor, Write};

use pulse_tests::{Workspace, words};
use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::workspace;

/// `shop` (a category), `area` (`u32`) and `sold` (`u8`), none of them nullable.
fn header(version: u8) -> Vec<u8> {
    let field = |type_byte: u8, name: &[u8]| [&[type_byte, 0, 4, 0], name, &[0; 9]].concat();
    let labels = b"\x02\0\0\0\x05\0north\x05\0south";
    [
        b"PULSE\0\0\0".as_slice(),
        &[version, 3, 0],
        &field(9, b"shop"),
        labels,
        &field(2, b"area"),
        &field(0, b"sold"),
    ]
    .concat()
}

const NORTH: [u8; 5] = [0, 200, 0, 0, 0];
const SOUTH: [u8; 5] = [1, 50, 0, 0, 0];

fn flat(records: &[([u8; 5], u8)]) -> Vec<u8> {
    let records = records
        .iter()
        .flat_map(|(shop, sold)| shop.iter().chain([sold]));
    header(1).into_iter().chain(records.copied()).collect()
}

/// `shop` is the key of a group that holds `area`.
fn grouped() -> Vec<u8> {
    let group = [
        &[1, 0, 0, 4, 0, 2, 0][..],
        &[0, 0, 1, 1, 0, 0],
        &[5, 0, 0, 0, 2, 0, 0, 0],
        &NORTH,
        &SOUTH,
    ]
    .concat();
    let length = |bytes: &[u8]| (bytes.len() as u64).to_le_bytes();
    let sections = [&[1, 0, 1, 0, 1][..], &length(&group), &group].concat();
    let records = [
        [0, 0, 0, 0, 5],
        [1, 0, 0, 0, 6],
        [0, 0, 0, 0, 7],
        [0, 0, 0, 0, 8],
    ];
    [
        &header(2)[..],
        &length(&sections),
        &sections,
        &records.concat(),
    ]
    .concat()
}

fn layouts() -> Workspace {
    let records = [(NORTH, 5), (SOUTH, 6), (NORTH, 7), (NORTH, 8)];
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, records) in [
        ("_schema.pulse", &records[..0]),
        ("a.pulse", &records[..1]),
        ("b.pulse", &records[1..]),
    ] {
        archive
            .start_file(
                name,
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
            )
            .unwrap();
        archive.write_all(&flat(records)).unwrap();
    }
    let workspace = workspace();
    workspace
        .write("flat.pulse", flat(&records))
        .write("last.pulse", flat(&records[1..]))
        .write("grouped.pulse", grouped())
        .write("archive.pulse", archive.finish().unwrap().into_inner());
    workspace
}

#[test]
fn every_layout_answers_as_the_flat_file_does() {
    let workspace = layouts();
    let mut server = workspace.serve(&[]);
    let by_shop = json!({"groups": [{"field": "shop"}], "aggregations": [{"field": "area", "label": "area"}, {"field": "sold", "label": "sold"}]});
    let filtered = json!({"filterers": [{"type": "FILTER_RANGE", "field": "area", "values": ["100", "inf"]}], "sort": [{"field": "sold", "desc": true}]});
    let mut rows = |name, mut request: serde_json::Value| {
        request["cohort"] = json!({"filename": name});
        server.rows(request)
    };
    assert_eq!(
        rows("flat.pulse", by_shop.clone()),
        json!([{"shop": "north", "area": 600, "sold": 20}, {"shop": "south", "area": 50, "sold": 6}])
    );
    let export = |name| {
        workspace.data(&["export", "csv", "-i", name, "-o", "out.csv"]);
        workspace.read("out.csv")
    };
    for (name, flat) in [
        ("grouped.pulse", "flat.pulse"),
        ("archive.pulse", "flat.pulse"),
        ("archive.pulse#b.pulse", "last.pulse"),
    ] {
        for request in [&json!({}), &by_shop, &filtered] {
            assert_eq!(
                rows(name, request.clone()),
                rows(flat, request.clone()),
                "{name}"
            );
        }
        assert_eq!(export(name), export(flat));
    }
}

#[test]
fn inspect_describes_groups_and_shards() {
    let workspace = layouts();
    let grouped = workspace.data(&words("cohort inspect grouped.pulse"));
    assert_eq!(
        grouped["layout"],
        json!({"pulse_format_version": 2, "physical_record_stride": 5, "logical_record_stride": 6})
    );
    assert_eq!(
        grouped["fields"][1]["group"],
        json!({"group": 0, "key": false, "kind": "indexed"})
    );
    assert_eq!(
        grouped["groups"],
        json!([{
            "group": 0, "label": "group 1 [key: shop]", "kind": "indexed",
            "key": ["shop"], "members": ["area"], "fields": ["shop", "area"],
            "entry_count": 2, "entry_width": 5, "dictionary_bytes": 10, "member_row_bytes": 5, "index_width": 4,
            "ratio": 2.0, "break_even_ratio": 5.0, "ratio_floor": 2.0,
            "byte_delta": 25, "grows_file": true, "verdict": "low_ratio",
        }])
    );
    let archive = workspace.data(&words("cohort inspect archive.pulse"));
    assert_eq!(
        archive["shards"],
        json!([{"filename": "a.pulse", "record_count": 1}, {"filename": "b.pulse", "record_count": 3}])
    );
    assert!(archive.get("layout").is_none());
}

#[test]
fn inspect_describes_a_vector() {
    let workspace = workspace();
    workspace.import(
        "tv,web\n2,3\n",
        &words("--vector mix:tv,web --vector-kind mix:scale:1:5"),
    );
    assert_eq!(
        workspace.data(&words("cohort inspect data.pulse"))["fields"][0]["vector"],
        json!({"dim": 2, "kind": "scale", "scale_min": 1.0, "scale_max": 5.0, "labels": ["tv", "web"]})
    );
}
