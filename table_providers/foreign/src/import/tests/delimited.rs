use flate2::write::GzEncoder;

use super::*;

const CLEAN: &str = "tree,height,age\nElm,2.5,40\nYew,11,300\n";

#[test]
fn a_table_is_the_same_however_it_was_saved() {
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let utf16 = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(',', " , "),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}\n,,\n  \n"),
        format!("sep=:\n{}", CLEAN.replace(',', ":")),
        format!("Survey of trees\n\n{CLEAN}"),
        format!("Made by,Ida\nMade on,2020-01-01\n{CLEAN}"),
        format!("Name,Measures,\n{CLEAN}"),
        "\"tree\", \"height\",age\n\"Elm\" ,\"2.5\",40\nYew,11,\"300\"".into(),
    ];
    let packed = [
        gzip.finish().unwrap(),
        zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
        utf16,
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(packed) {
        assert_eq!(
            read(Format::Csv, &bytes, json!({})).unwrap().table(),
            [
                "tree categorical_u8: Elm; Yew",
                "height f64: 2.5; 11.0",
                "age u16: 40; 300"
            ],
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn quotes_hold_separators_and_a_stray_one_is_text() {
    let read = csv("a,b\n\"x,\n\"\"y\"\"\",5\" pipe\n\"Tiny\" Tim,\" z\"\n");
    assert_eq!(read.values(0), ["x,\n\"y\"", "\"Tiny\" Tim"]);
    assert_eq!(read.values(1), ["5\" pipe", " z"]);
}

#[test]
fn a_malformed_row_is_refused_with_its_line() {
    for text in [
        "a,b\n\"two\nlines\",1\nx,2,3\n",
        "a,b\r\nx,1\r\n\r\n\"open,2\r\ny,3\r\n",
        "a,b\nx,1\nx,1\n\"open,2\n\"y\",3\n",
    ] {
        assert_refused(
            read(Format::Csv, text, json!({})),
            "PULSE_IMPORT_ROW_ERROR",
            &["line 4"],
        );
    }
}

#[test]
fn odd_rows_and_names_are_kept_and_noted() {
    let read = csv("n,n,,n_2\n2,3,4,5\n\n6\nTotal,,,\n");
    let names: Vec<&str> = read
        .imported
        .schema
        .fields
        .iter()
        .map(|field| field.name.as_str())
        .collect();
    assert_eq!(names, ["n", "n_3", "column_3", "n_2"]);
    assert_eq!(read.values(1), ["3", "_", "_"]);
    let expected = [
        "COLUMN_RENAMED",
        "ROWS_SKIPPED",
        "ROWS_PADDED",
        "ROW_SUSPECT",
        "COLUMN_RENAMED",
        "KEPT_AS_TEXT",
    ];
    assert_eq!(read.notes(), expected);
    assert_eq!(csv("only\n7\n\"\"\n").values(0), ["7", "_"]);
    assert_eq!(csv("5,6\n7,8\n").notes(), ["ROW_SUSPECT"]);
}

#[test]
fn the_rows_of_the_table_can_be_named() {
    let options = json!({"header_row": 2, "first_row": 4, "last_row": 5, "delimiter": "~"});
    let read = csv_with("x~y\nload~n\nkg~\n2~3\n4~5\nsum~8~!\n", options);
    assert_eq!(read.table(), ["load u4: 2; 4", "n u4: 3; 5"]);
    assert_eq!(
        csv_with("5,6\n", json!({"header_row": 0})).table(),
        ["column_1 u4: 5", "column_2 u4: 6"]
    );
}

#[test]
fn other_encodings_must_be_named() {
    let bytes = b"word\nplain\nna\xefve\n";
    assert_refused(
        read(Format::Csv, bytes, json!({})),
        "PULSE_IMPORT_CHARSET_INVALID",
        &["line 3", "--charset"],
    );
    assert_eq!(
        read(Format::Csv, bytes, json!({"charset": "latin1"}))
            .unwrap()
            .values(0),
        ["plain", "naïve"]
    );
    let wrong = read(
        Format::Csv,
        b"word\n\x81\x20\n",
        json!({"charset": "shift_jis"}),
    );
    assert_refused(wrong, "PULSE_IMPORT_CHARSET_INVALID", &["line 2"]);
    assert_refused(
        read(Format::Csv, b"a\0\n\x001\0", json!({})),
        "PULSE_IMPORT_CHARSET_INVALID",
        &[],
    );
}

#[test]
fn a_source_with_nothing_or_too_much_is_refused() {
    for text in ["", "a,b\n"] {
        assert_refused(
            read(Format::Csv, text, json!({})),
            "PULSE_IMPORT_SCHEMA_AMBIGUOUS",
            &[],
        );
    }
    let long = format!("a,b\n1,{}\n", "x".repeat(import_limits::MAX_CELL_BYTES + 1));
    assert_refused(
        read(Format::Csv, long, json!({})),
        "PULSE_IMPORT_LIMIT_EXCEEDED",
        &["line 2, column 2"],
    );
    let wide = "c,".repeat(import_limits::MAX_COLUMNS + 1);
    assert_refused(
        read(Format::Csv, wide, json!({"delimiter": ","})),
        "PULSE_IMPORT_LIMIT_EXCEEDED",
        &["columns"],
    );
    let packed = zstd::encode_all(CLEAN.as_bytes(), 1).unwrap();
    assert_refused(
        read(Format::Csv, &packed[..packed.len() - 3], json!({})),
        "PULSE_IMPORT_SOURCE_INVALID",
        &[],
    );
    assert!(import_limits::check_unpacked(2 << 30, 1 << 20).is_err());
    assert!(import_limits::check_unpacked(2 << 30, 100 << 20).is_ok());
}

#[test]
fn a_lone_column_is_not_taken_for_a_title() {
    assert_eq!(
        csv("tags\na|b|c\nb|c|a\nc\n").table(),
        ["tags set_u8: [a, b, c]; [a, b, c]; [c]"]
    );
    let unquoted = read(
        Format::Csv,
        "address\nQuay, Cork, Munster\nMall, Sligo, Connacht\n",
        json!({}),
    );
    assert_refused(unquoted, "PULSE_IMPORT_ROW_ERROR", &["line 2"]);
}

#[test]
fn thousands_of_columns_are_read_and_their_notes_abridged() {
    let read = csv(&format!(
        "{}\n{}\n",
        ["q"; 5000].join(","),
        ["9"; 5000].join(",")
    ));
    assert_eq!(read.table()[4999], "q_5000 u4: 9");
    assert_eq!(read.imported.notes.len(), 21);
    assert_eq!(read.imported.notes[20].details["more"], 4979);
}
