use pulse_diagnostics::codes;
use pulse_foreign::{ExportOptions, SpssSidecar};
use pulse_format::{Field, FieldType};

use crate::sav::{Packing, survey};
use crate::spss_read::{read, sidecar_of_codes};
use crate::tables::Value::{self, *};
use crate::tables::{Table, labelled};
use crate::text::{labels, sample};
use crate::{export, export_with};

fn with(sidecar: &SpssSidecar) -> ExportOptions {
    ExportOptions {
        sidecar: Some(sidecar.clone()),
        ..ExportOptions::default()
    }
}

#[test]
fn a_sidecar_gives_the_original_variables_back() {
    let source = read(&survey(true, Packing::Zlib));
    for (uncompressed, charset) in [(false, None), (true, Some("UTF-8".into()))] {
        let options = ExportOptions {
            uncompressed,
            charset,
            ..with(&source.sidecar)
        };
        let exported = export_with(&source.table, "out.sav", &options).unwrap();
        assert_eq!(exported.warnings, []);
        for text in ["$both=C 0  ", "SCORE:Unit('points/10'\n)", "A survey"] {
            assert!(
                memchr::memmem::find(&exported.bytes, text.as_bytes()).is_some(),
                "{text}"
            );
        }
        let again = read(&exported.bytes);
        assert_eq!(again.table.schema, source.table.schema);
        assert_eq!(again.table.columns, source.table.columns);
        assert_eq!(again.sidecar.weight_variable(), Some("WT"));
        for field in ["usual_drink", "SCORE", "INCOME_missing", "HomeTown"] {
            assert_eq!(
                again.sidecar.value_labels(field),
                source.sidecar.value_labels(field)
            );
        }
    }
}

#[test]
fn some_fields_of_a_survey_can_be_exported_alone() {
    let source = read(&survey(false, Packing::Plain));
    let names = ["usual_drink", "INCOME_missing", "TV", "media"];
    let table =
        Table::new(names.map(|name| (source.field(name).clone(), source.column(name).into())));
    let again = read(
        &export_with(&table, "out.sav", &with(&source.sidecar))
            .unwrap()
            .bytes,
    );
    for name in names {
        assert_eq!(again.column(name), source.column(name));
    }
    assert_eq!(again.sidecar.weight_variable(), None);
}

#[test]
fn a_dictionary_of_codes_is_written_as_numbers() {
    let column = |entries: &[&str]| {
        let mut table = labels(entries);
        table.schema.fields[0].name = "q1".into();
        export_with(&table, "out.sav", &with(&sidecar_of_codes()))
    };
    let again = read(&column(&["5", "9", "3", "Agree"]).unwrap().bytes);
    assert_eq!(
        again.column("q1"),
        [
            Value::label("Agree"),
            Null,
            Value::label("3"),
            Value::label("Agree")
        ]
    );
    assert_eq!(
        column(&["Maybe"]).err().unwrap().code,
        codes::PULSE_SPSS_COLUMN_UNMAPPED
    );
}

#[test]
fn an_illegal_name_is_refused_or_on_request_changed() {
    let named = |names: &[&str]| {
        Table::new(
            names
                .iter()
                .map(|name| (Field::new(*name, FieldType::U8, false), vec![])),
        )
    };
    let refusal = |names| {
        export_with(&named(names), "out.sav", &ExportOptions::default())
            .err()
            .unwrap()
            .code
    };
    assert_eq!(refusal(&["net sales"]), codes::PULSE_SPSS_NAME_INVALID);
    assert_eq!(refusal(&["age", "AGE"]), codes::PULSE_SPSS_NAME_COLLISION);

    let options = ExportOptions {
        sanitize_names: true,
        ..ExportOptions::default()
    };
    let table = named(&["a b", "a_b", "2nd", "by", "A_B", "größe", "V1"]);
    let exported = export_with(&table, "out.sav", &options).unwrap();
    assert_eq!(exported.warnings[0].code, codes::PULSE_SPSS_NAME_SANITIZED);
    let fields = read(&exported.bytes).table.schema.fields;
    let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
    assert_eq!(
        names,
        ["a_b_2", "a_b", "v_2nd", "v_by", "A_B_3", "größe", "V1"]
    );
}

#[test]
fn a_rounded_integer_is_a_warning_or_under_strict_an_error() {
    assert_eq!(export(&sample(), "out.sav").changes(), [("id", "inexact")]);
    let strict = ExportOptions {
        strict: true,
        ..ExportOptions::default()
    };
    let fault = export_with(&sample(), "out.sav", &strict).err().unwrap();
    assert_eq!(fault.code, codes::PULSE_SPSS_INTEGER_INEXACT);
}

#[test]
fn a_string_of_any_width_reads_back() {
    for width in [1, 8, 9, 255, 256, 504, 505, 510, 511, 757, 32_767] {
        let text: String = ('a'..='w').cycle().take(width).collect();
        let field = labelled("text", FieldType::Category8, &[&text]);
        let table = Table::new([(field, vec![Value::label(&text), Null])]);
        assert_eq!(
            read(&export(&table, "out.sav").bytes).table.columns,
            table.columns,
            "{width}"
        );
    }
    let refusal = |text: &str, charset: &str| {
        let options = ExportOptions {
            charset: Some(charset.into()),
            ..ExportOptions::default()
        };
        export_with(&labels(&[text]), "out.sav", &options)
            .err()
            .unwrap()
            .code
    };
    assert_eq!(
        refusal(&"x".repeat(32_768), "UTF-8"),
        codes::PULSE_EXPORT_LIMIT_EXCEEDED
    );
    assert_eq!(
        refusal("東京", "windows-1252"),
        codes::PULSE_SPSS_CHARSET_UNENCODABLE
    );
}

#[test]
fn a_file_of_many_blocks_reads_back() {
    let column = |name, step: f64| {
        let numbers = (0..100_001).map(|row| Float(f64::from(row % 300) * step));
        (Field::new(name, FieldType::F64, false), numbers.collect())
    };
    let table = Table::new([column("a", 1.0), column("b", -0.5), column("c", 0.1)]);
    for uncompressed in [false, true] {
        let options = ExportOptions {
            uncompressed,
            ..ExportOptions::default()
        };
        let again = read(&export_with(&table, "out.sav", &options).unwrap().bytes);
        assert!(again.table.columns == table.columns);
    }
}
