use pulse_operators::formula::{MAX_DEPTH, MAX_LENGTH, Site, check_params, compile};
use serde_json::json;

use crate::table::{check, run, scope};

#[test]
fn an_error_points_at_its_column() {
    let fault = run("n +\n  len(\"é\" + regoin)").unwrap_err();
    assert_eq!(fault.code.name(), "PULSE_FORMULA_COMPILE_ERROR");
    assert!(
        fault.details["compile_error"]
            .as_str()
            .unwrap()
            .starts_with("2:13: ")
    );
    assert_eq!(fault.details["suggestions"], json!(["region"]));
}

#[test]
fn errors_name_the_fix() {
    check(
        r#"
        region == "Nort" => did you mean "North"
        "gfit" in tags => did you mean "gift"
        has_none(tags, "sael") => did you mean "sale"
        (region ?? "x") in ["Nort"] => did you mean "North"
        n = 1 => to compare, write ==
        n ?? 0 + 1 => write (a ?? b) + c
        day < time => put to_day() around
        weekday(time) => put to_day() around
        day > "March" => a date such as
        n == "7" => leave out the quotes
        sqr(n) => did you mean "sqrt"
        region matches "(" => regular expression is invalid
        dot(v, [1, 2]) => PROCESSING_VECTOR_LENGTH_MISMATCH
        vcenter(v) => PROCESSING_CONFIG
        params.rat => PULSE_PARAMS_UNDECLARED
        total(total(n)) => PULSE_FORMULA_TOTAL_NESTED
        total() => PULSE_FORMULA_TOTAL_ARITY
        all(v, # > 0) => PULSE_NOT_SUPPORTED
        now() => PULSE_NOT_SUPPORTED
    "#,
    );
    let code = |text, site| compile(text, &scope(), site).unwrap_err().code.name();
    assert_eq!(code("n", Site::Filter), "PULSE_FORMULA_COMPILE_ERROR");
    assert_eq!(
        code("total(n) > 1", Site::Filter),
        "PULSE_FORMULA_TOTAL_SITE"
    );
    assert_eq!(code("region", Site::Window), "PULSE_FORMULA_COMPILE_ERROR");
}

#[test]
fn params_are_checked() {
    let reason = |params: serde_json::Value| {
        check_params(params.as_object().unwrap())
            .err()
            .map(|fault| fault.details["reason"].clone())
    };
    assert_eq!(reason(json!({"a": [1, 2.5], "_b": "c", "d": []})), None);
    assert_eq!(reason(json!({"1a": 1})), Some(json!("invalid_name")));
    assert_eq!(reason(json!({"a": null})), Some(json!("null_value")));
    assert_eq!(reason(json!({"a": [1, "b"]})), Some(json!("mixed_list")));
    assert_eq!(reason(json!({"a": {}})), Some(json!("unsupported_value")));
}

/// On half the stack that the engine has, to leave room for the plan around a formula.
#[test]
fn limits_hold_before_the_stack_runs_out() {
    let nested = |before: &str, seed: &str, after: &str, times| {
        format!("{}{seed}{}", before.repeat(times), after.repeat(times))
    };
    let test = move || {
        for (before, after) in [
            ("(", ")"),
            ("-", ""),
            ("", "+x"),
            ("abs(", ")"),
            ("x**", ""),
            ("x>1?1:", ""),
            ("", "??x"),
            ("paid?fee+1:", ""),
            ("let a=1;", ""),
        ] {
            run(&nested(before, "n", after, MAX_DEPTH - 3)).unwrap();
            assert!(
                run(&nested(before, "n", after, 5_000))
                    .unwrap_err()
                    .message
                    .contains("levels deep")
            );
        }
        let refusals = [
            ("1".repeat(MAX_LENGTH + 1), "bytes long"),
            (nested("let x = x + x;", "x", "", 60), "parts"),
            (nested("let x = -(-(-(-x)));", "x", "", 100), "expands"),
            (nested("median(1,", "x", ")", 60), "parts"),
            (nested("abs(paid?fee+1:", "n", ")", 50), "parts"),
            (
                nested("replace(", "region", ",'a','aaaa')", 20),
                "bytes for each record",
            ),
            ("sum(1..1e9)".to_owned(), "at most"),
            (
                "region matches '(a{999}){999}'".to_owned(),
                "compiles to over",
            ),
        ];
        for (text, reason) in refusals {
            let message = run(&text).unwrap_err().message;
            assert!(message.contains(reason), "{message}");
        }
    };
    std::thread::Builder::new()
        .stack_size(4 << 20)
        .spawn(test)
        .unwrap()
        .join()
        .unwrap();
}
