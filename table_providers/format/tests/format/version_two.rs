use pulse_diagnostics::codes::{ENCODING_INVALID, PULSE_TIMEZONE_UNKNOWN};
use pulse_format::{Field, FieldType, VectorKind, VectorShape};

use crate::bytes::*;
use crate::tables::Value::{self, *};
use crate::tables::{self, Table};
use crate::{decode, encode, open, refusal, wholes};

pub fn vector_and_zone() -> Vec<u8> {
    hex("
        50 55 4C 53 45 00 00 00  02  02 00                 # magic, version, fields
        14 01  01 00 76  00 00 00 00  00  00 00  00 00     # vec_f32 v
        09 01  01 00 7A  08 00 00 00  00  00 00  00 00     # categorical_u8 z
        01 00 00 00  03 00 55 54 43                        # its label: UTC
        39 00 00 00 00 00 00 00  02 00                     # 57 bytes, two sections
        02 00  01  1E 00 00 00 00 00 00 00                 # vectors, required, 30 bytes
        01 00  00 00  02 00  07  03                        # field 0, dim 2, a composition
        00 00 00 00 00 00 00 00  00 00 00 00 00 00 F0 3F   # from 0 to 1
        01 00 61  01 00 62                                 # elements a, b
        03 00  01  03 00 00 00 00 00 00 00  01 00 7A       # zone, required, field z
        00 00 80 3E  00 00 40 3F  00  00                   # [0.25, 0.75], UTC
        00 00 00 00  00 00 00 00  00  01                   # null, UTC
    ")
}

const GROUPS: &str = "
    02 00
    00 04 00  02 00  00 00 01  02 00 00   # indexed: fields 0, the key, and 2
    04 00 00 00  02 00 00 00              # two entries of four bytes
    01  E8 03  00                         # south, 1000
    00  00 00  02                         # north, null
    01 00 00  01 00  03 00 00             # constant: field 3
    01 00 00 00  01 00 00 00  2A          # one entry of one byte: 42
";
const GROUPED_RECORDS: &str = "
    01 00 00 00  05  00
    00 00 00 00  00  01   # bit 0 is the first field that is in no group
    01 00 00 00  07  00
";

fn grouped_with(groups: &[u8], records: &[u8]) -> Vec<u8> {
    let fields = [
        labelled(CATEGORY, false, "shop", &["north", "south"]),
        field(U8, true, "sold", 0),
        field(U16, true, "area", 0),
        field(U8, false, "wave", 0),
    ];
    file(&fields, &[(1, 1, groups)], records)
}

pub fn grouped() -> Vec<u8> {
    grouped_with(&hex(GROUPS), &hex(GROUPED_RECORDS))
}

#[test]
fn a_file_with_a_vector_and_a_zone_is_exactly_these_bytes() {
    let mut vector = Field::new("v", FieldType::VectorF32, true);
    vector.vector = VectorShape {
        dim: 2,
        kind: Some(VectorKind::Composition),
        scale_range: Some((0.0, 1.0)),
        labels: vec!["a".into(), "b".into()],
    };
    let zones = tables::labelled("z", FieldType::Category8, &["UTC"]);
    let mut table = Table::new([
        (vector, vec![Vector(vec![Float(0.25), Float(0.75)]), Null]),
        (zones, vec![Value::label("UTC"); 2]),
    ]);
    table.schema.zone_field = Some("z".into());
    let expected = vector_and_zone();
    assert_eq!(encode(&table).unwrap(), expected);
    assert_eq!(open(&expected).unwrap().schema(), &table.schema);
    assert_eq!(decode(&expected).unwrap(), table.columns);
}

#[test]
fn parent_groups_read_as_ordinary_fields() {
    let expected = [
        ["north", "south", "north"].map(Value::label).into(),
        vec![Whole(5), Null, Whole(7)],
        vec![Null, Whole(1000), Null],
        wholes([42, 42, 42]),
    ];
    assert_eq!(decode(&grouped()).unwrap(), expected);
    let cohort = open(&grouped()).unwrap();
    assert_eq!((cohort.version(), cohort.stride()), (2, 6));
    assert_eq!(cohort.groups()[0].key, [0]);
    assert!(cohort.groups()[1].is_constant);
}

#[test]
fn a_group_may_hold_a_vector_whose_width_comes_later() {
    let groups =
        hex("01 00  00 04 00  01 00  00 00 01  08 00 00 00  01 00 00 00  00 00 80 3F 00 00 00 40");
    let sections = [(1, 1, &groups[..]), (2, 1, &[1, 0, 0, 0, 2, 0, 0])];
    let bytes = file(&[field(VECTOR_F32, false, "v", 0)], &sections, &[0; 4]);
    assert_eq!(
        decode(&bytes).unwrap(),
        [[Vector(vec![Float(1.0), Float(2.0)])]]
    );
}

#[test]
fn a_broken_group_is_refused() {
    let records = hex(GROUPED_RECORDS);
    for (place, byte, fault) in [
        (2, 2, "an unknown kind"),
        (3, 2, "an index of two bytes"),
        (7, 3, "members out of order"),
        (9, 2, "an unknown flag"),
        (10, 9, "a member that is no field"),
        (34, 0, "a field in two groups"),
        (34, 1, "an entry of the wrong width"),
    ] {
        let mut groups = hex(GROUPS);
        groups[place] = byte;
        assert_eq!(
            refusal(&grouped_with(&groups, &records)),
            ENCODING_INVALID,
            "{fault}"
        );
    }
    let beyond = grouped_with(&hex(GROUPS), &[2, 0, 0, 0, 5, 0]);
    assert_eq!(refusal(&beyond), ENCODING_INVALID);
    let all_constant = hex("01 00  01 00 00  01 00  00 00 00  01 00 00 00  01 00 00 00  2A");
    let no_stride = file(&[field(U8, false, "n", 0)], &[(1, 1, &all_constant)], &[]);
    assert_eq!(refusal(&no_stride), ENCODING_INVALID);
}

#[test]
fn an_unknown_section_is_skipped_unless_it_is_required() {
    let with = |sections: &[(u8, u8, &[u8])]| file(&[field(U8, false, "n", 0)], sections, &[9]);
    assert_eq!(decode(&with(&[(77, 0, b"later")])).unwrap(), [wholes([9])]);
    assert_eq!(refusal(&with(&[(77, 1, b"later")])), ENCODING_INVALID);
    assert_eq!(refusal(&with(&[(77, 2, b"later")])), ENCODING_INVALID);
    assert_eq!(
        refusal(&with(&[(77, 0, b""), (77, 0, b"")])),
        ENCODING_INVALID
    );
}

#[test]
fn a_vector_needs_one_sound_shape() {
    let with =
        |sections: &[(u8, u8, &[u8])]| file(&[field(VECTOR_F32, false, "v", 0)], sections, &[]);
    assert!(open(&with(&[(2, 1, &[1, 0, 0, 0, 2, 0, 0])])).is_ok());
    assert_eq!(refusal(&with(&[])), ENCODING_INVALID);
    for shape in [
        &[1, 0, 0, 0, 1, 0, 0][..],
        &[1, 0, 1, 0, 2, 0, 0],
        &[1, 0, 0, 0, 2, 0, 8],
        &[1, 0, 0, 0, 2, 0, 2, 0],
        &[1, 0, 0, 0, 2, 0, 0, 0],
    ] {
        assert_eq!(
            refusal(&with(&[(2, 1, shape)])),
            ENCODING_INVALID,
            "{shape:?}"
        );
    }
}

#[test]
fn a_zone_field_is_a_category_of_zones() {
    let with = |field, name| file(&[field], &[(3, 1, &text(name))], &[]);
    let zones = |zone| labelled(CATEGORY, false, "z", &[zone]);
    assert!(open(&with(zones("Europe/Oslo"), "z")).is_ok());
    assert_eq!(refusal(&with(zones("+01:00"), "z")), PULSE_TIMEZONE_UNKNOWN);
    assert_eq!(refusal(&with(zones("UTC"), "other")), ENCODING_INVALID);
    assert_eq!(
        refusal(&with(field(U8, false, "z", 0), "z")),
        ENCODING_INVALID
    );
}
