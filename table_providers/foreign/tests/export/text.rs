use std::io::Read;

use pulse_diagnostics::codes;
use pulse_foreign::{ExportOptions, Format, TableWriter};
use pulse_format::{Field, FieldType};

use crate::tables::Value::{self, *};
use crate::tables::{Table, labelled};
use crate::{batch, export, export_with};

/// A record with a value of each kind, and one with nulls.
pub fn sample() -> Table {
    let field = |name, field_type| Field::new(name, field_type, true);
    let mut net = field("net", FieldType::Decimal);
    net.decimal = pulse_format::Decimal {
        precision: 6,
        scale: 2,
    };
    net.description = "Net of tax".into();
    let mut mix = field("mix", FieldType::VectorF32);
    (mix.vector.dim, mix.vector.labels) = (2, vec!["tv".into(), "web".into()]);
    let first = [
        (field("id", FieldType::U64), Whole(u64::MAX)),
        (field("ok", FieldType::Bool), Bool(true)),
        (net, Decimal(-1250, 2)),
        (field("day", FieldType::Date), Date(20_273)),
        (field("at", FieldType::DateTime), Instant(1_751_621_400)),
        (
            labelled("who", FieldType::Category8, &["=1, \"x\""]),
            Value::label("=1, \"x\""),
        ),
        (mix, Vector(vec![Float(0.1f32.into()), NaN])),
    ];
    let columns = first
        .into_iter()
        .map(|(field, value)| (field, vec![value, Null]));
    let tags = labelled("tags", FieldType::Set8, &["b", "a"]);
    Table::new(columns.chain([(tags, vec![Value::set(["a", "b"]), Value::set([])])]))
}

pub fn labels(labels: &[&str]) -> Table {
    let values = labels.iter().map(|label| Value::label(label)).collect();
    Table::new([(labelled("text", FieldType::Category16, labels), values)])
}

pub fn in_zone(zone: &str) -> ExportOptions {
    ExportOptions {
        tz: Some(zone.into()),
        ..ExportOptions::default()
    }
}

#[test]
fn csv_and_tsv_are_spelled_like_this() {
    let csv = export(&sample(), "out.csv");
    let expected = [
        "id,ok,net,day,at,who,mix_tv,mix_web,tags\n",
        "18446744073709551615,true,-12.50,2025-07-04,2025-07-04T09:30:00Z,\"'=1, \"\"x\"\"\",0.1,,b|a\n",
        ",,,,,,,,|\n",
    ];
    assert_eq!((csv.text(), csv.changes()), (&*expected.concat(), vec![]));
    let tsv = export_with(&sample(), "out.tsv", &in_zone("Europe/Oslo")).unwrap();
    assert!(
        tsv.text()
            .contains("\t2025-07-04\t2025-07-04T11:30:00+02:00\t")
    );
}

#[test]
fn json_keeps_types() {
    let lines = [
        r#"{"id":18446744073709551615,"ok":true,"net":-12.50,"day":"2025-07-04","at":"2025-07-04T09:30:00Z","who":"=1, \"x\"","mix":[0.1,null],"tags":["b","a"]}"#,
        r#"{"id":null,"ok":null,"net":null,"day":null,"at":null,"who":null,"mix":null,"tags":[]}"#,
    ];
    assert_eq!(
        export(&sample(), "out.ndjson").text(),
        lines.join("\n") + "\n"
    );
    assert_eq!(
        export(&sample(), "out.json").text(),
        format!("[\n{}\n]\n", lines.join(",\n"))
    );
    assert_eq!(export(&labels(&[]), "out.json").text(), "[\n]\n");
}

#[test]
fn a_name_is_guarded_and_a_lone_null_keeps_its_line() {
    let table = Table::new([(
        Field::new("@n", FieldType::F64, true),
        vec![Float(-1.0), Null],
    )]);
    assert_eq!(export(&table, "out.csv").text(), "'@n\n-1\n\"\"\n");
}

#[test]
fn many_pieces_come_out_in_order_plain_or_compressed() {
    let rows = 0..1_200_000;
    let field = Field::new("n", FieldType::U32, false);
    let table = Table::new([(field, rows.clone().map(Whole).collect())]);
    let expected: String = rows.map(|row| format!("{row}\n")).collect();
    assert!(export(&table, "out.csv").text() == format!("n\n{expected}"));

    let table = Table {
        columns: vec![table.columns[0][..140_000].into()],
        ..table
    };
    let plain = export(&table, "out.json").bytes;
    let records: Vec<serde::de::IgnoredAny> = serde_json::from_slice(&plain).unwrap();
    assert_eq!(records.len(), 140_000);
    assert!(zstd::decode_all(&*export(&table, "out.json.zst").bytes).unwrap() == plain);
    let (packed, mut unpacked) = (export(&table, "OUT.JSON.GZ").bytes, Vec::new());
    flate2::read::MultiGzDecoder::new(&*packed)
        .read_to_end(&mut unpacked)
        .unwrap();
    assert!(unpacked == plain);
}

#[test]
fn what_a_format_cannot_carry_is_a_warning_or_under_strict_an_error() {
    let table = Table::new([
        (
            labelled("c", FieldType::Category8, &[""]),
            vec![Value::label("")],
        ),
        (
            labelled("s", FieldType::Set8, &["a|b"]),
            vec![Value::set(["a|b"])],
        ),
        (
            Field::new("x", FieldType::F64, false),
            vec![Float(f64::INFINITY)],
        ),
    ]);
    assert_eq!(
        export(&table, "out.csv").changes(),
        [("c", "empty_label"), ("s", "set_member")]
    );
    assert_eq!(export(&table, "out.json").changes(), [("x", "not_finite")]);
    let strict = ExportOptions {
        strict: true,
        ..ExportOptions::default()
    };
    let fault = export_with(&table, "out.csv", &strict).err().unwrap();
    assert_eq!(fault.code, codes::PULSE_EXPORT_VALUE_CHANGED);
    assert!(export_with(&table, "out.parquet", &strict).is_ok());
}

#[test]
fn a_column_of_labels_that_would_not_read_back_as_text_is_warned_of() {
    let is_warned = |column| export(&labels(column), "out.csv").changes() == [("text", "retyped")];
    assert!(is_warned(&["1.50", "2"]) && is_warned(&["NA", "1"]) && is_warned(&["a|b", "c"]));
    assert!(
        !is_warned(&["1.50", "free"]) && !is_warned(&["NA", "007"]) && !is_warned(&["1", "20"])
    );
}

#[test]
fn a_check_refuses_what_a_write_would() {
    let plain = ExportOptions::default;
    let mut clashing = sample();
    clashing.schema.fields[0].name = "mix_tv".into();
    let uncompressed = ExportOptions {
        uncompressed: true,
        ..plain()
    };
    for (table, target, options, code) in [
        (
            sample(),
            "out.xls",
            plain(),
            codes::PULSE_EXPORT_TARGET_UNSUPPORTED,
        ),
        (
            sample(),
            "out.ods",
            plain(),
            codes::PULSE_EXPORT_TARGET_UNSUPPORTED,
        ),
        (
            sample(),
            "out.zsav",
            plain(),
            codes::PULSE_EXPORT_TARGET_UNSUPPORTED,
        ),
        (
            sample(),
            "out.csv",
            uncompressed,
            codes::PULSE_EXPORT_OPTION_UNSUPPORTED,
        ),
        (
            sample(),
            "out.csv",
            in_zone("+02:00"),
            codes::PULSE_TIMEZONE_UNKNOWN,
        ),
        (
            sample(),
            "out.sav",
            in_zone("Europe/Oslo"),
            codes::PULSE_SPSS_EXPORT_UNSUPPORTED,
        ),
        (
            clashing,
            "out.csv",
            plain(),
            codes::PULSE_EXPORT_COLUMN_COLLISION,
        ),
    ] {
        let format = Format::from_path(target).unwrap();
        let checked = TableWriter::check(format, target, &table.schema, &options, 2);
        assert_eq!(checked.unwrap_err().code, code);
        assert_eq!(
            export_with(&table, target, &options).err().unwrap().code,
            code
        );
    }
}

#[test]
fn a_file_that_takes_no_bytes_is_an_error_that_names_it() {
    let (table, file) = (sample(), tempfile::NamedTempFile::new().unwrap());
    for format in Format::ALL {
        let read_only = std::fs::File::open(file.path()).unwrap();
        let written = TableWriter::new(
            format,
            "out",
            &table.schema,
            &ExportOptions::default(),
            read_only,
        )
        .and_then(|mut writer| writer.write(&batch(&table)).and_then(|()| writer.finish()));
        let fault = written.unwrap_err();
        assert_eq!(
            (fault.code, &fault.details["path"]),
            (codes::DATA_FILE, &"out".into()),
            "{format}"
        );
    }
}
