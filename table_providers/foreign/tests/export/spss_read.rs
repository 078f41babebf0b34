use std::time::{Duration, UNIX_EPOCH};

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_foreign::{Format, ImportOptions, SpssMissing, SpssSidecar};
use pulse_format::Field;

use crate::import;
use crate::sav::{Packing, essay, survey};
use crate::tables::Table;
use crate::tables::Value::{self, *};

const PACKINGS: [Packing; 3] = [Packing::Plain, Packing::Bytecode, Packing::Zlib];

pub struct Survey {
    pub table: Table,
    pub notes: Vec<Diagnostic>,
    pub sidecar: SpssSidecar,
}

impl Survey {
    pub fn column(&self, name: &str) -> &[Value] {
        &self.table.columns[self.table.schema.position(name).unwrap()]
    }

    pub fn field(&self, name: &str) -> &Field {
        &self.table.schema.fields[self.table.schema.position(name).unwrap()]
    }
}

fn read_with(bytes: &[u8], charset: Option<&str>, missing: SpssMissing) -> Result<Survey> {
    let options = ImportOptions {
        charset: charset.map(String::from),
        spss_missing: Some(missing),
        ..ImportOptions::default()
    };
    let (table, imported) = import(bytes, Format::Spss, &options)?;
    Ok(Survey {
        table,
        notes: imported.notes,
        sidecar: imported.spss.unwrap(),
    })
}

pub fn read(bytes: &[u8]) -> Survey {
    read_with(bytes, None, SpssMissing::Auto).unwrap()
}

fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let start = memchr::memmem::find(bytes, old).unwrap();
    [&bytes[..start], new, &bytes[start + old.len()..]].concat()
}

#[test]
fn every_byte_order_and_packing_gives_the_same_survey() {
    let label = Value::label;
    let expected = [
        ("usual_drink", [label("Thé"), Null, label("7")]),
        ("usual_drink_missing", [Null, label("Refused"), Null]),
        ("SCORE", [Float(3.0), Float(10.0), Float(4.0)]),
        ("INCOME", [Float(52_000.5), Null, Null]),
        (
            "INCOME_missing",
            [Null, label("Not asked"), label("sysmis")],
        ),
        ("WT", [Float(1.5), Float(0.5), Float(1.0)]),
        ("BORN", [Date(20_273), Null, Date(20_273)]),
        (
            "SEEN",
            [Instant(1_751_587_260), Instant(1_751_587_200), Null],
        ),
        ("SEEN_nanos", [Whole(250_000_000), Whole(0), Null]),
        ("TV", [Float(1.0), Float(0.0), Null]),
        ("WEB", [Float(1.0), Null, Null]),
        ("media", [Value::set(["TV", "WEB"]), Value::set([]), Null]),
        ("HomeTown", [label("Trondheim"), label("Tromsø"), Null]),
        ("HomeTown_missing", [Null, Null, label("none")]),
        ("ESSAY", [label(&essay()), label(""), label(" x")]),
    ];
    for (is_big, packing) in PACKINGS
        .into_iter()
        .flat_map(|packing| [(false, packing), (true, packing)])
    {
        let Table { schema, columns } = read(&survey(is_big, packing)).table;
        let names = schema.fields.iter().map(|field| field.name.as_str());
        let found: Vec<(&str, [Value; 3])> = names
            .zip(columns.into_iter().map(|column| column.try_into().unwrap()))
            .collect();
        assert_eq!(found, expected, "big-endian {is_big}, {packing:?}");
    }
}

#[test]
fn the_cohort_alone_keeps_the_labels() {
    let survey = read(&survey(false, Packing::Bytecode));
    let drink = survey.field("usual_drink");
    assert!(
        drink
            .dictionary
            .iter()
            .eq(["Thé", "Other (2)", "Other (3)", "7"])
    );
    assert_eq!(drink.description, "Usual café order");
    assert_eq!(survey.field("SCORE").description, "Score (10 = Best)");
    let notes: Vec<_> = survey.notes.iter().map(|note| note.code).collect();
    assert_eq!(notes, [codes::PULSE_SPSS_LABELS_PARTIAL]);
}

#[test]
fn the_null_mode_keeps_no_reasons() {
    let survey = read_with(&survey(false, Packing::Plain), None, SpssMissing::Null).unwrap();
    assert_eq!(survey.column("INCOME"), [Float(52_000.5), Null, Null]);
    assert!(
        survey
            .table
            .schema
            .fields
            .iter()
            .all(|field| !field.name.ends_with("_missing"))
    );
}

#[test]
fn a_derived_field_gives_way_to_a_variable() {
    let bytes = replaced(&survey(false, Packing::Plain), b"$media=", b"$SCORE=");
    let survey = read(&bytes);
    assert_eq!(survey.column("SCORE")[0], Float(3.0));
    assert_eq!(survey.column("SCORE_2")[1], Value::set([]));
}

#[test]
fn text_in_another_charset_is_refused_until_it_is_named() {
    let bytes = replaced(
        &survey(false, Packing::Plain),
        b"windows-1252",
        b"UTF-8       ",
    );
    let with = |charset| read_with(&bytes, charset, SpssMissing::Auto);
    assert_eq!(
        with(None).err().unwrap().code,
        codes::PULSE_SPSS_CHARSET_INVALID
    );
    assert_eq!(
        with(Some("UTF-16")).err().unwrap().code,
        codes::PULSE_SPSS_CHARSET_UNSUPPORTED
    );
    assert_eq!(
        with(Some("latin1")).unwrap().column("HomeTown")[1],
        Value::label("Tromsø")
    );
    assert_eq!(
        with(Some("cp1251")).unwrap().column("HomeTown")[1],
        Value::label("Tromsш")
    );
}

#[test]
fn the_count_of_cases_is_checked_if_there_is_one() {
    let declaring = |count: i32| {
        let mut bytes = survey(false, Packing::Bytecode);
        bytes[80..84].copy_from_slice(&count.to_le_bytes());
        read_with(&bytes, None, SpssMissing::Auto)
    };
    assert_eq!(declaring(-1).unwrap().column("WT").len(), 3);
    assert_eq!(
        declaring(4).err().unwrap().code,
        codes::PULSE_SPSS_DATA_TRUNCATED
    );
    assert_eq!(
        declaring(2).unwrap().notes[0].code,
        codes::PULSE_SPSS_DATA_UNDECLARED
    );
}

#[test]
fn damage_is_a_coded_error_and_never_a_panic() {
    for packing in PACKINGS {
        let bytes = survey(false, packing);
        let code =
            |bytes: &[u8]| Some(read_with(bytes, None, SpssMissing::Auto).err()?.code.name());
        for place in 0..bytes.len() {
            let cut = code(&bytes[..place]);
            assert!(
                cut.is_some_and(|code| code.starts_with("PULSE_SPSS_")),
                "{packing:?} cut at {place}: {cut:?}"
            );
            let mut changed = bytes.clone();
            changed[place] ^= [0x01, 0x7F, 0xFF][packing as usize];
            let changed = code(&changed);
            assert!(
                changed.is_none_or(|code| code.starts_with("PULSE_SPSS_")),
                "{packing:?} changed at {place}: {changed:?}"
            );
        }
    }
}

#[test]
fn a_sidecar_is_tied_to_its_cohort() {
    let (cohort, written) = (b"abc".to_vec(), UNIX_EPOCH + Duration::from_secs(5));
    let json = read(&survey(false, Packing::Plain))
        .sidecar
        .to_json(&cohort, written)
        .unwrap();
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert!(str::from_utf8(&json).unwrap().contains(digest));
    let sidecar = SpssSidecar::parse(&json).unwrap();
    assert_eq!(sidecar.weight_variable(), Some("WT"));
    assert_eq!(
        labels(&sidecar, "usual_drink"),
        ["0 1=Thé", "1 2=Other", "2 3=Other", "- 9=Refused"]
    );
    assert_eq!(labels(&sidecar, "usual_drink_missing"), ["1 9=Refused"]);

    assert!(sidecar.check_fresh(&cohort, UNIX_EPOCH).is_ok());
    for (other, modified) in [(&b"abd"[..], UNIX_EPOCH), (b"abcd", written)] {
        let fault = sidecar.check_fresh(&other.to_vec(), modified).unwrap_err();
        assert_eq!(fault.code, codes::PULSE_SPSS_SIDECAR_STALE);
    }
    for bad in [
        json[..99].to_vec(),
        replaced(&json, b"\"spss\"", b"\"sas\""),
        replaced(&json, b"ba78", b""),
    ] {
        assert_eq!(
            SpssSidecar::parse(&bad).unwrap_err().code,
            codes::PULSE_SPSS_SIDECAR_INVALID
        );
    }
}

fn labels(sidecar: &SpssSidecar, field: &str) -> Vec<String> {
    let labels = sidecar.value_labels(field).into_iter();
    labels
        .map(|each| {
            format!(
                "{} {}={}",
                each.id.map_or("-".into(), |id| id.to_string()),
                each.code,
                each.label
            )
        })
        .collect()
}

/// Of a cohort whose dictionary holds the codes, missing ones included.
pub fn sidecar_of_codes() -> SpssSidecar {
    let json = serde_json::json!({
        "format_version": 1, "kind": "spss",
        "fingerprint": {"sha256": "0".repeat(64), "source_size": 1, "source_mod_time": 1},
        "payload": {"weight": {"index": 1}, "derived": [], "variables": [{
            "name": "q1", "index": 1, "type_code": 0, "kind": "categorical", "pulse_type": "categorical_u8",
            "print_format": {"code": 5, "width": 1, "decimals": 0},
            "missing": {"code": -2, "kind": "range", "range": {"low": 9, "high": "Infinity"}, "raw": []},
            "categories": [
                {"id": 0, "value": "5", "numeric": true, "code": 5, "label": "Agree", "labelled": true},
                {"id": 1, "value": "9", "numeric": true, "code": 9, "label": "Refused", "missing": true},
                {"id": 2, "value": "3", "numeric": true, "code": 3, "labelled": false}
            ]
        }]}
    });
    SpssSidecar::parse(json.to_string().as_bytes()).unwrap()
}

#[test]
fn a_sidecar_may_describe_a_dictionary_of_codes() {
    assert_eq!(
        labels(&sidecar_of_codes(), "q1"),
        ["0 5=Agree", "1 9=Refused"]
    );
    assert_eq!(sidecar_of_codes().weight_variable(), Some("q1"));
}
