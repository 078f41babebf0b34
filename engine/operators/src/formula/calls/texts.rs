//! Functions of text.

use datafusion_expr::{Expr, cast, lit};
use pulse_diagnostics::Result;

use super::{Call, Declaration};
use crate::formula::fault::invalid;
use crate::formula::kernels::sets::{SPLIT, set_type};
use crate::formula::kernels::{floats, texts};
use crate::formula::lower::arithmetic::digits;
use crate::formula::value::{Type, Value};
use crate::formula::{MAX_PATTERN_SIZE, USUAL_LABEL};
use crate::function::Function;

pub(super) const ALL: &[Declaration] = &[
    ("string(x)", |call| print(call.argument())),
    ("lower(text)", |call| edit(call, texts::LOWER)),
    ("upper(text)", |call| edit(call, texts::UPPER)),
    ("trim(text, characters?)", |call| {
        match call.arguments.len() {
            1 => edit(call, texts::TRIM),
            _ => edit(call, texts::TRIM_CHARACTERS),
        }
    }),
    ("trimPrefix(text, prefix)", |call| {
        edit(call, texts::TRIM_PREFIX)
    }),
    ("trimSuffix(text, suffix)", |call| {
        edit(call, texts::TRIM_SUFFIX)
    }),
    ("replace(text, old, new)", replace),
    ("split(text, separator)", |call| {
        let (strings, lengths) = strings(call)?;
        Ok(Value::new(
            SPLIT.of(strings),
            set_type(),
            Type::Pieces(lengths[0]),
        ))
    }),
    ("indexOf(text, part)", |call| {
        Ok(Value::small(texts::INDEX_OF.of(strings(call)?.0)))
    }),
    ("contains(text, part)", |call| test(call, texts::CONTAINS)),
    ("startsWith(text, prefix)", |call| {
        test(call, texts::STARTS_WITH)
    }),
    ("hasPrefix(text, prefix)", |call| {
        test(call, texts::STARTS_WITH)
    }),
    ("endsWith(text, suffix)", |call| {
        test(call, texts::ENDS_WITH)
    }),
    ("hasSuffix(text, suffix)", |call| {
        test(call, texts::ENDS_WITH)
    }),
    ("matches(text, pattern)", matches),
];

fn strings(call: &mut Call) -> Result<(Vec<Expr>, Vec<usize>)> {
    call.arguments.by_ref().map(Value::string).collect()
}

fn edit(call: &mut Call, function: Function) -> Result<Value> {
    let (strings, lengths) = strings(call)?;
    Ok(Value::label(function.of(strings), lengths[0]))
}

fn test(call: &mut Call, function: Function) -> Result<Value> {
    Ok(Value::boolean(function.of(strings(call)?.0)))
}

fn replace(call: &mut Call) -> Result<Value> {
    let shortest_old = call.arguments.as_slice()[1]
        .constant_text()
        .map_or(1, str::len);
    let (strings, lengths) = strings(call)?;
    let (text, new, expr) = (lengths[0], lengths[2], texts::REPLACE.of(strings));
    // Empty text is found before each character and at the end.
    let places = text.checked_div(shortest_old).unwrap_or(text + 1).max(1);
    match places.saturating_mul(new.saturating_sub(shortest_old)) {
        0 => Ok(Value::label(expr, text)),
        gain => Value::grown(expr, text.saturating_add(gain)),
    }
}

fn matches(call: &mut Call) -> Result<Value> {
    let (text, pattern) = (call.argument().string()?.0, call.argument());
    let pattern = pattern.setting("a regular expression")?;
    texts::pattern(pattern).map_err(|fault| match fault {
        regex::Error::Syntax(report) => {
            let reason = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            invalid(format!("the regular expression is invalid ({reason}); correct it, or use `contains` for plain text"))
        }
        _ => invalid(format!("the regular expression compiles to over {MAX_PATTERN_SIZE} bytes; use fewer or shorter repeats")),
    })?;
    Ok(Value::boolean(texts::MATCHES.of([text, lit(pattern)])))
}

fn print(value: Value) -> Result<Value> {
    let printed = match value.kind {
        Type::Text(_) | Type::Nil => return Ok(value),
        Type::Written(exact) => return Ok(Value::text(&exact.to_string())),
        Type::Date => floats::TO_DATE.of([value.expr]),
        Type::Time => {
            let stored = pulse_format::Field::new("", pulse_format::FieldType::DateTime, true);
            cast(floats::TO_SECONDS.of([value.expr]), stored.data_type())
        }
        _ if value.needs_exactness() => digits(value),
        _ if value.is_number() => value.defined(),
        _ => return Err(value.mismatch("one value; join(x, \",\") makes text of a list")),
    };
    Ok(Value::label(texts::PRINT.of([printed]), USUAL_LABEL))
}
