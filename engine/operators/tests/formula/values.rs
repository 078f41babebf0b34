use pulse_operators::formula::{Site, columns_named, compile, evaluate_constant};
use pulse_operators::{Weight, WeightKind};

use crate::table::{ATTRIBUTE, batch, check, run_on, scope};

#[test]
fn syntax() {
    check(
        r#"
        -2 ** 2 + 2 ^ 3 ^ 2 => 508 508 508 508
        0x10 + 0b11 + 1_000 + .5 + 1e1 /* c */ // d => 1029.5 1029.5 1029.5 1029.5
        let d = n - 1; let e = d * d; e + d => 42 2 0 -
        1 < n <= 2 => 0 1 0 -
        if n > 5 { 1 } else if n > 1 { 2 } else { 3 } => 1 2 3 -
        region | lower() | len() => 5 10 7 -
        {a: 1, "b": n}.b + [1, 2, 3][-1] + sum([1, 2, 3][1:]) => 15 10 8 -
        {a: 1}?.b ?? 4 => 4 4 4 4
        {"North": 1.5, "Østland": n}[region] => 1.5 - 0 -
        ["a", "b", "c"][n] => - c a -
        n * params.rate > 0.5 or region not in params["places"] => 1 1 1 1
    "#,
    );
}

#[test]
fn nulls_and_undefined_results() {
    check(
        r#"
        14 / n => 2 7 - -
        (14 / n) ?? -1 => 2 7 -1 -1
        1 / (14 / n) >= 0 => 1 1 - -
        exp(log(n)) == nil => 0 0 1 1
        x > 0 => 1 0 - -
        x != 2.5 => 0 1 1 1
        n == n + 0 => 1 1 1 1
        n not in [2, 7] => 0 0 1 1
        n + 1 in [1, 3, nil] => 0 1 1 1
        x + 0.5 in -1..2 => 0 1 0 0
        n > 1 || wide > 2 => 1 1 0 1
        n > 1 && wide < 3 => 0 1 0 0
        paid && paid == 1 ? paid + 1 : 0 => 2 0 2 0
        $env["unit price"] in [0.1, 0] => 1 0 1 0
        n < 300 && n > -1 && n >= 1.5 => 1 1 0 -
    "#,
    );
    let kept = run_on(&batch(), "n == 2 or not (n == 7)", Site::Filter);
    assert_eq!(kept.unwrap(), "false true true true");
}

#[test]
fn numbers() {
    check(
        "
        -n % 4 => -3 -2 0 -
        5 % n => 5 1 - -
        x % 2 => 0.5 -1.5 - -
        round(x) => 3 -2 - -
        round(x / 3, 2) => 0.83 -0.5 - -
        floor(x) * 100 + ceil(x) * 10 + int(x) => 232 -211 - -
        sqrt(abs(x) * 10) > 4 => 1 0 - -
        min(n, x, 2) + max([n, 3]) => 9 1.5 - -
        median(n, 1, 4, 10) + mean(n, 1) => 9.5 4.5 3 -
        hill(n, 2, 1) == n / (n + 2) || n == 7 => 1 1 1 1
        atan2(1, 1) * 4 == pi() && cos(0) + sin(0) + tan(0) + log1p(0) == log(e()) => 1 1 1 1
    ",
    );
}

#[test]
fn long_integers_stay_exact() {
    check(
        "
        id == params.key => 1 0 0 0
        id + 0 > 2 ** 53 => 1 0 0 -
        id == float(id) => 0 1 1 1
        id % 2 => 1 0 1 -
        id - 9007199254740992 => 1 0 -9007199254740987 -
        wide * wide == 18446744065119617024 => 0 0 0 0
        wide * wide % 10 => 5 1 4 9
        decimal(id + 2) => 9007199254740995 9007199254740994 7 -
        id => put decimal() around it
    ",
    );
}

#[test]
fn decimals_are_exact() {
    check(
        "
        fee + 0.005 => 2.505 -3.495 0.105 -
        fee * n * (1 + params.rate) => 19.250 -7.700 0.000 -
        fee / n => 0.3571428571428571 -1.7500000000000000 - -
        float(fee / 2) => 1.25 -1.75 0.05 -
        round(fee) => 2 -4 0 -
        floor(fee) * 100 + ceil(fee) * 10 + int(fee) => 232 -433 10 -
        max(abs(fee), 1) ?? 0 => 2.50 3.50 1.00 0.00
        fee * 3 == 0.3 => 0 0 1 0
        fee * x => 6.25 5.25 - -
        huge * huge => PULSE_DECIMAL_OVERFLOW
        huge < 5 ? huge * huge : 0 => 0.00 1.00 4.00 -
        huge < 5 && huge * huge > 2 => 0 0 1 -
        n ?? (huge * huge) => 7.00 2.00 0.00 -
    ",
    );
}

#[test]
fn text() {
    check(
        r#"
        upper(region[:2]) + "/" + string(n) => NO/7 SO/2 ØS/0 -
        replace(trim(region, "Nd"), "th", "") => or Sou-East Østlan -
        split(region, "-")[-1] => North East Østland -
        indexOf(region, "t") => 3 3 2 -
        region matches `^\w+$` && region not contains "or" => 0 0 1 -
        region startsWith "S" or hasSuffix(region, "h") => 1 1 0 -
        region < "P" => 1 0 0 -
        (region ?? "none") == "none" => 0 0 0 1
        n > 5 ? "high" : n > 1 ? region : nil => high South-East - -
        join([string(fee), string(paid), string(day)], ";") => 2.50;true;2025-03-09 -3.50;false;2025-03-10 0.10;true;1969-12-31 -
        int(string(id)) == id => 1 1 1 1
        range_label("sizes", n, "other") => other mid low -
    "#,
    );
    let labels = compile(r#"paid ? "yes" : "no""#, &scope(), ATTRIBUTE)
        .unwrap()
        .labels;
    assert_eq!(labels, Some(["yes", "no"].into_iter().collect()));
}

#[test]
fn sets() {
    check(
        r#"
        "gift" in tags => 1 0 0 0
        has_all(tags, ["gift", "sale"]) + 2 * has_none(tags, "new") => 3 0 2 2
        popcount(tags) => 2 1 0 -
        tags[0] => gift new - -
        join(set_xor(tags, ["new", "sale"]), "+") => gift+new sale new+sale new+sale
        jaccard(tags, ["gift"]) => 0.5 0 0 -
        overlap(tags, ["gift"]) + hamming(tags, ["gift"]) => 2 2 - -
        tags == ["sale", "gift"] => 1 0 0 0
        (paid ? "sale" : "new") in tags => 1 1 0 0
        len(set_diff(tags, ["sale"]) ?? []) => 1 1 0 0
    "#,
    );
}

#[test]
fn calendar() {
    check(
        r#"
        weekday(day) => 7 1 3 -
        weekday(to_day(time)) => 1 1 4 -
        month_index(day) => 24302 24302 23639 -
        string(date_trunc("week", day)) => 2025-03-03 2025-03-10 1969-12-29 -
        day > "2025-03-09" => 0 1 0 -
        day + 1 == "2025-03-10" => 1 0 0 0
        time == "2025-03-10" && time - 3600 < "2025-03-10" => 1 0 0 0
        weekday(x * 1e30) => - - - -
    "#,
    );
}

#[test]
fn vectors() {
    check(
        r#"
        vsum(v) => 7 6 - -
        vcount(v) => 2 3 0 -
        vmean([n, x, 1]) => 3.5 0.5 0.5 1
        vmax(v) * 100 + vmin(v) * 10 + argmax(v) + argmin(v) => 431 312 - -
        round(vsd(v), 4) => 0.7071 1 - -
        dot(v, [1, 2, 3]) => 11 14 - -
        round(dist(v, [0, 0, 0]) ** 2, 6) => 37.5 14 - -
        round(cosine(v, v), 9) => 1 1 - -
        vcenter(v)[0] => -0.5 -1 - -
        round(vzscore(v)[0] + vnormalize(v, "l2")[0], 3) => -0.107 -0.733 - -
        sum(v) => - 6 - -
    "#,
    );
}

#[test]
fn totals() {
    check(
        "
        n * 9 / total(n) + total(1) => 11 6 4 -
        total(fee) => -0.90 -0.90 -0.90 -0.90
        total(n > 9 ? n : nil) => - - - -
    ",
    );
    let weighted = |text, kind| {
        let weight = Weight {
            column: scope().column("n").unwrap(),
            kind,
        };
        run_on(
            &batch().slice(0, 2),
            text,
            Site::Attribute {
                weight: Some(&weight),
            },
        )
    };
    assert_eq!(
        weighted("total(x)", WeightKind::Frequency).unwrap(),
        "14.5 14.5"
    );
    assert_eq!(
        weighted("total(fee)", WeightKind::Frequency).unwrap(),
        "10.50 10.50"
    );
    assert_eq!(
        weighted("total(x)", WeightKind::Probability)
            .unwrap_err()
            .code
            .name(),
        "PULSE_WEIGHT_UNSUPPORTED"
    );
}

#[test]
fn constants_and_names() {
    assert_eq!(
        evaluate_constant("sqrt(16) + params.rate * 5", &scope()),
        Ok(4.5)
    );
    assert!(evaluate_constant("1 / 0", &scope()).is_err());
    assert!(evaluate_constant("n", &scope()).is_err());
    assert_eq!(
        columns_named(r#"let a = a + b; a * $env["c d"] + params.e + log(b)"#),
        ["a", "b", "c d"]
    );
}
