use std::io::Cursor;

use calamine::{Data, Reader, Xlsx};
use pulse_diagnostics::codes;
use pulse_foreign::{ExportOptions, Format, TableWriter};
use pulse_format::{Field, FieldType};

use crate::tables::Table;
use crate::tables::Value::*;
use crate::text::{in_zone, labels, sample};
use crate::{export, export_with};

/// Each cell below the header, as its kind and value. Fails if there is a formula.
fn cells(bytes: &[u8]) -> Vec<String> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).unwrap();
    assert!(workbook.worksheet_formula("Sheet1").unwrap().is_empty());
    let sheet = workbook.worksheet_range("Sheet1").unwrap();
    let cells = sheet
        .rows()
        .skip(1)
        .flatten()
        .filter(|cell| **cell != Data::Empty);
    let described = cells.map(|cell| match cell {
        Data::DateTime(moment) => format!("Moment({})", moment.as_datetime().unwrap()),
        other => format!("{other:?}"),
    });
    described.collect()
}

#[test]
fn cells_have_real_types_and_text_stays_text() {
    assert_eq!(
        cells(&export(&sample(), "out.xlsx").bytes),
        [
            r#"String("18446744073709551615")"#,
            "Bool(true)",
            "Float(-12.5)",
            "Moment(2025-07-04 00:00:00)",
            "Moment(2025-07-04 09:30:00)",
            r#"String("=1, \"x\"")"#,
            "Float(0.1)",
            r#"String("b|a")"#,
            r#"String("|")"#,
        ]
    );
}

#[test]
fn a_moment_that_a_cell_cannot_tell_is_text() {
    let moments = [1_751_621_400, 1_762_061_400, -2_240_524_800].map(Instant);
    let table = Table::new([(Field::new("at", FieldType::DateTime, false), moments.into())]);
    let exported = export_with(&table, "out.xlsx", &in_zone("America/New_York")).unwrap();
    assert_eq!(
        cells(&exported.bytes),
        [
            "Moment(2025-07-04 05:30:00)",
            r#"String("2025-11-02T01:30:00-04:00")"#,
            r#"String("1898-12-31T19:00:00-05:00")"#,
        ]
    );
}

#[test]
fn what_a_sheet_cannot_hold_is_refused() {
    let options = ExportOptions::default();
    let check = |table: &Table, records| {
        let checked = TableWriter::check(Format::Excel, "", &table.schema, &options, records);
        checked.err().map(|fault| fault.code)
    };
    let refused = Some(codes::PULSE_EXPORT_LIMIT_EXCEEDED);
    assert_eq!(
        (check(&sample(), 1_048_575), check(&sample(), 1_048_576)),
        (None, refused)
    );
    let field = |nth| (Field::new(format!("n{nth}"), FieldType::U8, false), vec![]);
    assert_eq!(check(&Table::new((0..16_385).map(field)), 0), refused);

    let written = |table: Table| {
        export_with(&table, "out.xlsx", &options)
            .err()
            .map(|fault| fault.code)
    };
    assert_eq!(written(labels(&[&"x".repeat(32_767)])), None);
    assert_eq!(written(labels(&[&"x".repeat(32_768)])), refused);
    assert_eq!(
        written(Table::new([(field(0).0, vec![Whole(0); 1 << 21])])),
        refused
    );
}
