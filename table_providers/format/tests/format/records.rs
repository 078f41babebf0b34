use proptest::prelude::*;
use pulse_diagnostics::codes::ENCODING_INVALID;
use pulse_format::{Decimal, Field, FieldType};

use crate::bytes::{self, *};
use crate::tables::Value::{self, *};
use crate::tables::{self, Table, seeded, values};
use crate::{decode, encode, open, refusal, wholes};

#[test]
fn a_version_one_file_is_exactly_these_bytes() {
    let expected = hex("
        50 55 4C 53 45 00 00 00  01  04 00                     # magic, version, fields
        07 00  01 00 64  00 00 00 00  00  00 00  02 00 68 69   # date d, described as hi
        0A 01  01 00 63  04 00 00 00  00  03 00  00 00         # categorical_u16 c, column 3
        02 00 00 00  00 00  02 00 C3 A9                        # its labels: empty, é
        0C 00  01 00 6D  06 00 00 00  00  00 00  00 00  05 02  # decimal128(5, 2) m
        0D 01  01 00 73  16 00 00 00  00  00 00  00 00         # set_u8 s
        02 00 00 00  01 00 61  01 00 62                        # its labels: a, b
        FF FF FF FF  01 00  6A FF FF FF FF FF FF FF FF FF FF FF FF FF FF FF  03  00
        2C 01 00 00  00 00  01 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00  00  02
        00 00 00 00  00 00  00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00  00  08
    ");
    let mut day = Field::new("d", FieldType::Date, false);
    day.description = "hi".into();
    let mut category = tables::labelled("c", FieldType::Category16, &["", "é"]);
    category.source_column = 3;
    let mut money = Field::new("m", FieldType::Decimal, false);
    money.decimal = Decimal {
        precision: 5,
        scale: 2,
    };
    let table = Table::new([
        (day, vec![Date(-1), Date(300), Date(0)]),
        (category, vec![Value::label("é"), Null, Value::label("")]),
        (
            money,
            [-150, 1, 0].map(|digits| Value::Decimal(digits, 2)).into(),
        ),
        (
            tables::labelled("s", FieldType::Set8, &["a", "b"]),
            vec![Value::set(["a", "b"]), Value::set([]), Null],
        ),
    ]);
    assert_eq!(encode(&table).unwrap(), expected);
    assert_eq!(open(&expected).unwrap().schema(), &table.schema);
    assert_eq!(decode(&expected).unwrap(), table.columns);
}

#[test]
fn a_bit_position_is_honoured() {
    let fields = [
        field(U4, false, "low", 0),
        field(U4, false, "high", 4),
        field(BOOL, false, "flag", 5),
    ];
    let bytes = file(
        &fields,
        &[],
        &[0xA3, 0xA3, 0b0010_0000, 0x1F, 0x1F, 0b1101_1111],
    );
    let flags = vec![Bool(true), Bool(false)];
    assert_eq!(
        decode(&bytes).unwrap(),
        [wholes([3, 15]), wholes([10, 1]), flags]
    );
}

#[test]
fn only_the_null_bit_of_a_nullable_field_counts() {
    let fields = [field(U8, false, "n", 0), labelled(CATEGORY, true, "c", &[])];
    let bytes = file(&fields, &[], &[7, 200, 0xFF]);
    assert_eq!(decode(&bytes).unwrap(), [wholes([7]), vec![Null]]);
}

#[test]
fn a_repeated_label_has_one_id() {
    let labels = ["x", "y", "x"];
    let fields = [
        labelled(CATEGORY, false, "c", &labels),
        labelled(SET, false, "s", &labels),
    ];
    let cohort = open(&file(&fields, &[], &[2, 0b101, 0, 0b110])).unwrap();
    let columns = cohort.read(&[0, 1], 0..2).unwrap();
    let ids = arrow::array::AsArray::as_dictionary::<arrow::datatypes::UInt32Type>(&columns[0]);
    assert_eq!(ids.keys().values(), &[0, 0]);
    assert_eq!(
        values(&columns[1]),
        [Value::set(["x"]), Value::set(["x", "y"])]
    );
}

#[test]
fn a_cell_outside_its_field_is_refused() {
    let one_label =
        |type_byte, cell| file(&[labelled(type_byte, false, "c", &["x"])], &[], &[cell]);
    assert_eq!(refusal(&one_label(CATEGORY, 1)), ENCODING_INVALID);
    assert_eq!(refusal(&one_label(SET, 0b10)), ENCODING_INVALID);
    let two_digits = [field(DECIMAL, false, "m", 0), vec![2, 0]].concat();
    let bytes = bytes::file(&[two_digits], &[], &100i128.to_le_bytes());
    assert_eq!(refusal(&bytes), ENCODING_INVALID);
}

#[test]
fn what_a_field_cannot_hold_is_not_written() {
    let long = "x".repeat(65_536);
    for column in [
        (Field::new("n", FieldType::U4, false), vec![Whole(16)]),
        (Field::new("n", FieldType::U8, false), vec![Null]),
        (
            tables::labelled("c", FieldType::Category8, &[&long]),
            vec![],
        ),
        (tables::labelled("s", FieldType::Set8, &["x"; 9]), vec![]),
    ] {
        assert_eq!(
            encode(&Table::new([column])).unwrap_err().code,
            ENCODING_INVALID
        );
    }
}

#[test]
fn a_long_file_is_read_from_any_record() {
    let numbers = 0..=u16::MAX;
    let records: Vec<u8> = numbers
        .cycle()
        .take(200_000)
        .flat_map(u16::to_le_bytes)
        .collect();
    let cohort = open(&file(&[field(U16, false, "n", 0)], &[], &records)).unwrap();
    let column = cohort.read(&[0], 5..199_999).unwrap().remove(0);
    let expected: Vec<u16> = (5..199_999u32).map(|row| row as u16).collect();
    assert_eq!(
        column.as_ref(),
        &arrow::array::UInt16Array::from(expected) as &dyn arrow::array::Array
    );
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn every_type_reads_back_as_written(table in tables::tables(false), skip in 0..12usize) {
        let bytes = encode(&table).unwrap();
        let cohort = open(&bytes).unwrap();
        prop_assert_eq!(cohort.schema(), &table.schema);
        prop_assert_eq!(&decode(&bytes).unwrap(), &table.columns);

        // The same from the middle, both when written and when read.
        let rows = table.columns[0].len();
        let skip = skip.min(rows);
        let slices: Vec<_> = table.arrays().iter().map(|all| all.slice(skip, rows - skip)).collect();
        let mut records = Vec::new();
        pulse_format::encode_records(&table.schema, &slices, &mut records).unwrap();
        prop_assert_eq!(records.len(), (rows - skip) * cohort.stride());
        prop_assert!(bytes.ends_with(&records));
        let read = cohort.read(&[20, 3], skip as u64..rows as u64).unwrap();
        prop_assert_eq!(&values(&read[0])[..], &table.columns[20][skip..]);
        prop_assert_eq!(&values(&read[1])[..], &table.columns[3][skip..]);
    }
}
