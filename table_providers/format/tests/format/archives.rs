use std::io::{Cursor, Write};
use std::sync::Arc;

use pulse_diagnostics::{Result, codes};
use pulse_format::Cohort;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::bytes::*;
use crate::tables::{Value, values};
use crate::{columns, decode, open, refusal, wholes};

fn shard(labels: &[&str], records: &[u8]) -> Vec<u8> {
    let fields = [
        labelled(CATEGORY, false, "c", labels),
        field(U8, false, "n", 0),
    ];
    file(&fields, &[], records)
}

fn entries() -> Vec<(&'static str, Vec<u8>)> {
    // The counts of the trailer are only a cache, so they are wrong here on purpose.
    let trailer = [b"SHRD".as_slice(), &[99; 10]].concat();
    vec![
        ("_schema.pulse", shard(&["x", "y"], &trailer)),
        ("west.pulse", shard(&["x"], &[0, 201, 0, 202])),
        ("empty.pulse", shard(&[], &[])),
        ("east.pulse", shard(&["x", "y"], &[1, 203])),
    ]
}

fn stored() -> SimpleFileOptions {
    SimpleFileOptions::default().compression_method(CompressionMethod::Stored)
}

fn zipped(entries: &[(&str, Vec<u8>)], options: SimpleFileOptions) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(*name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn archive() -> Vec<u8> {
    zipped(&entries(), stored())
}

fn anchored(bytes: Vec<u8>, anchor: &str) -> Result<Vec<Vec<Value>>> {
    columns(&Cohort::open(Arc::new(bytes), Some(anchor))?)
}

#[test]
fn shards_are_read_in_directory_order() {
    let expected = [
        ["x", "x", "y"].map(Value::label).into(),
        wholes([201, 202, 203]),
    ];
    assert_eq!(decode(&archive()).unwrap(), expected);
    assert_eq!(
        decode(&zipped(&entries(), stored().large_file(true))).unwrap(),
        expected
    );

    let cohort = open(&archive()).unwrap();
    let shards = cohort.shards().iter();
    let shards: Vec<_> = shards
        .map(|shard| (shard.name().unwrap(), shard.rows.clone()))
        .collect();
    assert_eq!(
        shards,
        [
            ("west.pulse", 0..2),
            ("empty.pulse", 2..2),
            ("east.pulse", 2..3)
        ]
    );
    assert_eq!(
        values(&cohort.read(&[1], 1..3).unwrap()[0]),
        wholes([202, 203])
    );
}

#[test]
fn an_anchor_opens_one_shard() {
    let expected = [vec![Value::label("y")], wholes([203])];
    assert_eq!(anchored(archive(), "east.pulse").unwrap(), expected);
    for (bytes, anchor, code) in [
        (archive(), "north.pulse", codes::PULSE_SHARD_MISSING),
        (archive(), "_schema.pulse", codes::PULSE_SHARD_RESERVED_NAME),
        (
            shard(&[], &[]),
            "east.pulse",
            codes::PULSE_ARCHIVE_MAGIC_INVALID,
        ),
    ] {
        assert_eq!(anchored(bytes, anchor).unwrap_err().code, code);
    }
}

#[test]
fn a_changed_record_fails_its_shards_checksum() {
    let mut bytes = archive();
    let place = bytes
        .windows(4)
        .position(|run| run == [0, 201, 0, 202])
        .unwrap();
    bytes[place + 1] = 200;
    assert_eq!(refusal(&bytes), codes::PULSE_ARCHIVE_CORRUPT);
    assert!(anchored(bytes, "east.pulse").is_ok());
}

#[test]
fn an_append_that_was_cut_short_is_not_read_as_the_older_archive() {
    let begun = zipped(&[("south.pulse", shard(&["x"], &[0, 204]))], stored());
    assert_eq!(
        refusal(&[&archive(), &begun[..60]].concat()),
        codes::PULSE_ARCHIVE_CORRUPT
    );
}

#[test]
fn a_shard_that_would_be_misread_is_refused() {
    let other_type = [
        labelled(CATEGORY, false, "c", &["x"]),
        field(U4, false, "n", 0),
    ];
    for (bytes, code) in [
        (shard(&["y"], &[0, 1]), codes::PULSE_SHARD_HEADER_INVALID),
        (
            shard(&["x", "y", "z"], &[0, 1]),
            codes::PULSE_SHARD_HEADER_INVALID,
        ),
        (
            file(&other_type, &[], &[0, 1]),
            codes::PULSE_SHARD_HEADER_INVALID,
        ),
        (
            b"no cohort at all".to_vec(),
            codes::PULSE_SHARD_HEADER_INVALID,
        ),
        (shard(&["x"], &[0, 1, 0]), codes::ENCODING_INVALID),
    ] {
        let mut entries = entries();
        entries[1].1 = bytes;
        assert_eq!(refusal(&zipped(&entries, stored())), code);
    }
}

#[test]
fn an_archive_is_stored_and_has_a_schema() {
    let deflated = stored().compression_method(CompressionMethod::Deflated);
    assert_eq!(
        refusal(&zipped(&entries(), deflated)),
        codes::PULSE_ARCHIVE_CORRUPT
    );
    assert_eq!(
        refusal(&zipped(&entries()[1..], stored())),
        codes::PULSE_SHARD_MISSING
    );
}
