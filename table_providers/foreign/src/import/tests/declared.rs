use super::*;

fn one_field(cell: &str, mut field: Value) -> Result<Outcome> {
    field["name"] = "x".into();
    read(
        Format::Tsv,
        format!("x\tkey\n{cell}\tk\n"),
        json!({"schema": [field], "ignore_extra": true}),
    )
}

#[test]
fn a_declared_type_takes_whatever_it_can_hold_exactly() {
    let money = json!({"type": "decimal128", "precision": 5, "scale": 2});
    let cases = [
        ("007", json!({"type": "u8"}), Some("7")),
        ("1.20e2", json!({"type": "u8"}), Some("120")),
        ("256", json!({"type": "u8"}), None),
        ("-1", json!({"type": "u64"}), None),
        ("2.5", json!({"type": "u32"}), None),
        ("", json!({"type": "u32"}), None),
        ("-999.9900", money.clone(), Some("-999.99")),
        ("0.05", money.clone(), Some("0.05")),
        ("1000", money.clone(), None),
        ("0.005", money, None),
        ("1e39", json!({"type": "f32"}), None),
        ("y", json!({"type": "packed_bool"}), Some("true")),
        (
            "2020-02-03 00:00",
            json!({"type": "date"}),
            Some("2020-02-03"),
        ),
        ("2020-02-03 00:01", json!({"type": "date"}), None),
        ("12", json!({"type": "categorical_u16"}), Some("12")),
        ("solo", json!({"type": "set_u8"}), Some("[solo]")),
        (
            "[1, null]",
            json!({"type": "vec_f32", "dim": 2}),
            Some("[1.0, NaN]"),
        ),
        ("[1, 2, 3]", json!({"type": "vec_f32", "dim": 2}), None),
    ];
    for (cell, field, expected) in cases {
        let outcome = one_field(cell, field);
        match expected {
            Some(expected) => assert_eq!(outcome.unwrap().values(0), [expected]),
            None => assert_refused(
                outcome,
                "PULSE_IMPORT_ROW_ERROR",
                &["line 2", "\"x\"", cell],
            ),
        }
    }
    let nine = one_field("a|b|c|d|e|f|g|h|i", json!({"type": "set_u8"}));
    assert_refused(nine, "PULSE_IMPORT_SET_OVERFLOW", &["line 2"]);
    let labels: Vec<String> = (0..257).map(|label| label.to_string()).collect();
    let full = one_field(&labels.join("\tk\n"), json!({"type": "categorical_u8"}));
    assert_refused(
        full,
        "PULSE_IMPORT_CATEGORICAL_OVERFLOW",
        &["line 258", "\"256\""],
    );
}

#[test]
fn a_wrong_declaration_has_its_own_code() {
    let field = |name, kind| json!({"name": name, "type": kind});
    let cases = [
        (json!({"schema": []}), "SCHEMA_INVALID"),
        (
            json!({"schema": [field("a", "u8")]}),
            "SCHEMA_COLUMN_UNMAPPED",
        ),
        (
            json!({"schema": [field("c", "u8")]}),
            "SCHEMA_FIELD_MISSING",
        ),
        (
            json!({"schema": [field("a", "u8"), field("a", "u8")]}),
            "SCHEMA_DUPLICATE",
        ),
        (
            json!({"schema": [field("a", "int")]}),
            "SCHEMA_TYPE_UNKNOWN",
        ),
        (json!({"schema": [field("a", "vec_f64")]}), "SCHEMA_INVALID"),
        (
            json!({"column_type_overrides": {"c": "u8"}}),
            "OVERRIDE_INVALID",
        ),
        (
            json!({"column_type_overrides": {"a": "date"}}),
            "OVERRIDE_INVALID",
        ),
        (json!({"vectors": ["v:a"]}), "VECTOR_INVALID"),
        (json!({"vectors": ["v:a,a"]}), "VECTOR_INVALID"),
        (
            json!({"vectors": ["v:a,b"], "vector_kinds": ["v:scale:5:1"]}),
            "VECTOR_INVALID",
        ),
        (json!({"sheet": "One"}), "OPTION_INVALID"),
        (json!({"ignore_extra": true}), "OPTION_INVALID"),
    ];
    for (options, code) in cases {
        assert_refused(
            read(Format::Csv, "a,b\n2,3\n", options),
            &format!("PULSE_IMPORT_{code}"),
            &[],
        );
    }
}

#[test]
fn columns_fold_into_a_vector_and_the_template_declares_the_same_cohort() {
    let text = "id,q_tv,q_web,at\n5,1,2.5,2020-01-01T00:00:00.5Z\n6,,3,\n7,,,\n";
    let vectors = json!(["q:f32:/^q_(.*)/"]);
    let inferred = csv_with(
        text,
        json!({"vectors": vectors, "vector_kinds": ["q:scale:0:5"]}),
    );
    assert_eq!(inferred.table()[1], "q vec_f32: [1.0, 2.5]; [NaN, 3.0]; _");
    assert_eq!(
        inferred.imported.schema.fields[1].vector.labels,
        ["tv", "web"]
    );
    let template = schema_template(&inferred.imported.schema);
    assert_eq!(
        csv_with(text, json!({"schema": template})).bytes,
        inferred.bytes
    );
}

#[test]
fn the_schema_orders_the_fields_and_needs_no_rows() {
    let schema = json!({"schema": [{"name": "b", "type": "f32"}, {"name": "a", "type": "u16"}]});
    assert_eq!(
        csv_with("a,b\n1,2\n", schema.clone()).table(),
        ["b f32: 2.0", "a u16: 1"]
    );
    assert_eq!(csv_with("a,b\n", schema).table(), ["b f32: ", "a u16: "]);
    let options = json!({"column_type_overrides": {"a": "decimal128(4,1)"}, "float": "f32"});
    assert_eq!(
        csv_with("a,b\n1,0.5\n", options).table(),
        ["a decimal128: 1.0", "b f32: 0.5"]
    );
}
