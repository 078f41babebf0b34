use arrow::array::*;
use arrow::datatypes::{Field, Float32Type, Int8Type};
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use parquet::arrow::ArrowWriter;
use rust_xlsxwriter::{ExcelDateTime, Format as CellFormat, Workbook};

use super::*;

#[test]
fn json_keeps_its_types_and_every_key() {
    let rows = [
        r#"{"n": 1, "code": "12", "on": "2020-01-02", "tags": ["a|b", "c"], "home": {"town": "Vig\u00f8}"}}"#,
        r#"{"code": "NA", "n": 0, "on": null, "tags": [], "mix": [0.5, null], "ok": true, "x": NaN}"#,
        r#"{"n": null, "code": "", "x": -2e3}"#,
    ];
    let array = format!("[\n{}\n]", rows.join(",\n").replace(", \"", ",\n  \""));
    for (format, text) in [
        (Format::Ndjson, rows.join("\r\n\r\n")),
        (Format::JsonArray, array),
    ] {
        let expected = [
            "n u4: 1; 0; _",
            "code categorical_u8: 12; NA; ",
            "on date: 2020-01-02; _; _",
            "tags set_u8: [a|b, c]; []; _",
            "home.town categorical_u8: Vigø}; _; _",
            "mix vec_f64: _; [0.5, NaN]; _",
            "ok packed_bool: _; true; _",
            "x f64: _; _; -2000.0",
        ];
        assert_eq!(read(format, text, json!({})).unwrap().table(), expected);
    }
}

#[test]
fn broken_json_is_refused_with_its_line() {
    for text in [
        "{\"a\": 1}\n{\"a\" 2}",
        "{\"a\": 1}\n{\"a\": 2, \"a\": 3}",
        "{\"a\": 1}\n{\"a\": [1 2]}",
        "{\"a\": 1}\n{\"a\": 1x}",
        "{\"a\": 1}\n{\"a\": \"cut",
        "{\"a\": 1}\n7",
        "[{\"a\": 1},\n{\"a\": 2}",
        "[{\"a\": 1}]\n[{\"a\": 2}]",
    ] {
        assert_refused(
            read(Format::Ndjson, text, json!({})),
            "PULSE_IMPORT_ROW_ERROR",
            &["line 2"],
        );
    }
    let by_column = read(Format::JsonArray, r#"{"a": {"0": 1, "1": 2}}"#, json!({}));
    assert_refused(by_column, "PULSE_IMPORT_ROW_ERROR", &["array of objects"]);
    let deep = read(Format::Ndjson, "{\"a\":".repeat(100), json!({}));
    assert_refused(deep, "PULSE_IMPORT_LIMIT_EXCEEDED", &["nested"]);
    let schema = json!({"schema": [{"name": "a", "type": "u8"}]});
    let late = read(
        Format::Ndjson,
        "{\"a\": 1}\n{\"a\": 2, \"b\": 3}",
        schema.clone(),
    );
    assert_refused(late, "PULSE_IMPORT_SCHEMA_KEY_LATE", &["\"b\""]);
    assert_refused(
        read(Format::Ndjson, "{\"a\": 1}\n{}", schema),
        "PULSE_IMPORT_ROW_ERROR",
        &["line 2"],
    );
}

fn typed_files() -> [(Format, Vec<u8>); 3] {
    let mut tags = ListBuilder::new(StringBuilder::new());
    tags.append_value([Some("tv"), Some("w\"b")]);
    tags.append_value([] as [Option<&str>; 0]);
    let mix = [Some([Some(0.1), None]), None];
    let inner: ArrayRef = Arc::new(BooleanArray::from(vec![true, false]));
    let member = Field::new("ok", inner.data_type().clone(), false);
    let columns: [(&str, ArrayRef); 11] = [
        ("flag", Arc::new(Int32Array::from(vec![0, 1]))),
        ("id", Arc::new(Int64Array::from(vec![Some(i64::MIN), None]))),
        ("count", Arc::new(UInt32Array::from(vec![1, 2]))),
        ("ratio", Arc::new(Float32Array::from(vec![0.1, f32::NAN]))),
        (
            "net",
            Arc::new(
                Decimal128Array::from(vec![-105, 7])
                    .with_precision_and_scale(6, 2)
                    .unwrap(),
            ),
        ),
        ("code", Arc::new(StringArray::from(vec!["NA", ""]))),
        (
            "kind",
            Arc::new(DictionaryArray::<Int8Type>::from_iter([None, Some("12")])),
        ),
        ("at", Arc::new(TimestampMillisecondArray::from(vec![-1, 0]))),
        ("tags", Arc::new(tags.finish())),
        (
            "mix",
            Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(mix, 2)),
        ),
        (
            "in",
            Arc::new(StructArray::new(
                vec![member].into(),
                vec![inner],
                Some(vec![true, false].into()),
            )),
        ),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut parquet = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    parquet.write(&batch).unwrap();
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    file.write(&batch).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    stream.write(&batch).unwrap();
    [
        (Format::Parquet, parquet.into_inner().unwrap()),
        (Format::Arrow, file.into_inner().unwrap()),
        (Format::Arrow, stream.into_inner().unwrap()),
    ]
}

#[test]
fn arrow_and_parquet_keep_their_types() {
    for (format, bytes) in typed_files() {
        let inferred = read(format, &bytes, json!({"source_tz": "+01:00"})).unwrap();
        let expected = [
            "flag u4: 0; 1",
            "id decimal128: -9223372036854775808; _",
            "count u32: 1; 2",
            "ratio f32: 0.1; NaN",
            "net decimal128: -1.05; 0.07",
            "code categorical_u8: NA; ",
            "kind categorical_u8: _; 12",
            "at datetime: 1969-12-31T22:59:59Z; 1969-12-31T23:00:00Z",
            "at_nanos u32: 999000000; 0",
            "tags set_u8: [tv, w\"b]; []",
            "mix vec_f32: [0.1, NaN]; _",
            "in.ok packed_bool: true; _",
        ];
        assert_eq!(inferred.table(), expected);
        let options =
            json!({"source_tz": "+01:00", "schema": schema_template(&inferred.imported.schema)});
        assert_eq!(read(format, &bytes, options).unwrap().table(), expected);
    }
}

fn workbook() -> Vec<u8> {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_name("Empty").unwrap();
    let sheet = workbook.add_worksheet().set_name("Stock").unwrap();
    sheet.write(0, 1, "Stock in May").unwrap();
    sheet.write_row(2, 1, ["bin", "share", "checked"]).unwrap();
    sheet.write(3, 1, 40).unwrap().write(5, 1, "04").unwrap();
    sheet
        .write_with_format(3, 2, 0.126, &CellFormat::new().set_num_format("0%"))
        .unwrap();
    let moment = ExcelDateTime::parse_from_str("2024-02-29T13:05:09").unwrap();
    sheet
        .write_with_format(5, 3, &moment, &CellFormat::new().set_num_format("d mmm"))
        .unwrap();
    workbook.save_to_buffer().unwrap()
}

#[test]
fn a_workbook_is_read_by_value() {
    let stock = read(Format::Excel, workbook(), json!({})).unwrap();
    let expected = [
        "bin categorical_u8: 40; 04",
        "share f64: 0.126; _",
        "checked datetime: _; 2024-02-29T13:05:09Z",
    ];
    assert_eq!(stock.table(), expected);
    assert_eq!(
        stock.notes(),
        ["SHEET_CHOSEN", "ROWS_SKIPPED", "ROWS_SKIPPED"]
    );
    let misspelt = read(Format::Excel, workbook(), json!({"sheet": "Stok"}));
    assert_refused(
        misspelt,
        "PULSE_IMPORT_OPTION_INVALID",
        &["did you mean \"Stock\""],
    );
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for (format, bytes) in typed_files()
        .into_iter()
        .chain([(Format::Excel, workbook())])
    {
        for length in [0, 5, bytes.len() / 2, bytes.len() - 20] {
            assert_refused(
                read(format, &bytes[..length], json!({})),
                "PULSE_IMPORT_SOURCE_INVALID",
                &["source"],
            );
        }
    }
}

#[test]
fn an_arrow_buffer_that_claims_too_much_is_refused_before_it_is_allocated() {
    let numbers: ArrayRef = Arc::new(UInt8Array::from(vec![7; 54_321]));
    let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD));
    let mut file =
        FileWriter::try_new_with_options(Vec::new(), &batch.schema(), options.unwrap()).unwrap();
    file.write(&batch).unwrap();
    let mut bytes = file.into_inner().unwrap();
    assert_eq!(
        read(Format::Arrow, &bytes, json!({}))
            .unwrap()
            .imported
            .rows,
        54_321
    );
    let claim = memchr::memmem::rfind(&bytes, &54_321u64.to_le_bytes()).unwrap();
    bytes[claim + 6] = 1;
    assert_refused(
        read(Format::Arrow, bytes, json!({})),
        "PULSE_IMPORT_LIMIT_EXCEEDED",
        &["unpack"],
    );
}
