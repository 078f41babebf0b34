use serde_json::Value;

/// Where `found` first differs from `expected`. Numbers may differ by this relative `tolerance`.
pub fn difference(found: &Value, expected: &Value, tolerance: f64) -> Option<String> {
    let under =
        |step: String, found, expected| Some(step + &difference(found, expected, tolerance)?);
    match (found, expected) {
        (Value::Array(items), Value::Array(wanted)) if items.len() == wanted.len() => items
            .iter()
            .zip(wanted)
            .enumerate()
            .find_map(|(index, (item, wanted))| under(format!("[{index}]"), item, wanted)),
        (Value::Object(object), Value::Object(wanted))
            if object.len() == wanted.len()
                && wanted.keys().all(|key| object.contains_key(key)) =>
        {
            wanted
                .iter()
                .find_map(|(key, wanted)| under(format!(".{key}"), &object[key], wanted))
        }
        _ => {
            let is_close = |(one, other): (f64, f64)| {
                (one - other).abs() <= tolerance * if other == 0.0 { 1.0 } else { other.abs() }
            };
            let is_exact = found.as_i64().is_some() && expected.as_i64().is_some();
            let is_same = found == expected
                || (!is_exact && found.as_f64().zip(expected.as_f64()).is_some_and(is_close));
            (!is_same).then(|| format!(": found {found}, expected {expected}"))
        }
    }
}

/// Equal, with floats to twelve digits.
#[track_caller]
pub fn assert_close(found: &Value, expected: &Value) {
    if let Some(difference) = difference(found, expected, 1e-12) {
        panic!("{difference}\nin {found}");
    }
}
