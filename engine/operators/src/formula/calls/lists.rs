//! Functions of lists and maps.

use datafusion_expr::{Operator, lit};
use pulse_diagnostics::Result;

use super::{Call, Declaration};
use crate::formula::kernels::{sets, texts};
use crate::formula::lower::arithmetic::{apply, reduce};
use crate::formula::lower::lists::in_order;
use crate::formula::value::{Type, Value};
use crate::function::sets::SET_SIZE;

pub(super) const ALL: &[Declaration] = &[
    ("len(x)", length),
    ("join(list, separator?)", join),
    ("concat(list, ...)", |call| {
        let mut items = Vec::new();
        for list in call.arguments.by_ref() {
            if list.is_text() {
                return Err(list.mismatch("lists; join text with +"));
            }
            items.extend(call.compiler.items(list)?);
        }
        Ok(Value::compound(Type::List(items)))
    }),
    ("keys(map)", |call| {
        of_entries(call, |(key, _)| Value::text(&key))
    }),
    ("values(map)", |call| of_entries(call, |(_, value)| value)),
];

fn of_entries(call: &mut Call, part: fn((String, Value)) -> Value) -> Result<Value> {
    let map = call.argument();
    match map.kind {
        Type::Map(entries) => Ok(Value::compound(Type::List(
            entries.into_iter().map(part).collect(),
        ))),
        _ => Err(map.mismatch("a map, such as {\"a\": 1}")),
    }
}

fn length(call: &mut Call) -> Result<Value> {
    let value = call.argument();
    let count = match &value.kind {
        Type::Nil => return Ok(value),
        Type::Text(_) => return Ok(Value::small(texts::LENGTH.of([value.expr]))),
        Type::Set | Type::Pieces(_) => return Ok(Value::small(SET_SIZE.of([value.expr]))),
        &Type::Vector(length) => {
            let is_null = Value::boolean(value.expr.is_null());
            return crate::formula::lower::choice::choose(
                is_null,
                Value::nil(),
                Value::integer(length as i128),
            );
        }
        Type::Map(entries) => entries.len(),
        Type::List(_) | Type::Range(_) => call.compiler.items(value)?.len(),
        _ => return Err(value.mismatch("text, a set or a list")),
    };
    Ok(Value::integer(count as i128))
}

fn join(call: &mut Call) -> Result<Value> {
    /// The members that a set is taken to have, in judging how long its text can be.
    const USUAL_MEMBERS: usize = 8;
    let list = call.argument();
    let separator = call.arguments.next().unwrap_or_else(|| Value::text(""));
    let between = separator.setting("the separator")?;
    let Type::List(items) = list.kind else {
        let is_split = matches!(list.kind, Type::Pieces(_));
        let (list, longest) = in_order(list)?;
        let (pieces, bytes) = if is_split {
            (longest, longest)
        } else {
            (USUAL_MEMBERS, USUAL_MEMBERS * longest)
        };
        let gain = pieces.saturating_mul(between.len().saturating_sub(usize::from(is_split)));
        return Value::grown(
            sets::JOIN.of([list, lit(between)]),
            bytes.saturating_add(gain),
        );
    };
    let mut parts = vec![Value::text("")];
    for (position, item) in items.into_iter().enumerate() {
        item.clone().string()?;
        if position > 0 {
            parts.push(call.compiler.copy(&separator)?);
        }
        parts.push(if item.is_text() {
            item
        } else {
            apply(Operator::Plus, item, Value::text(""))?
        });
    }
    reduce(parts, &|left, right| apply(Operator::Plus, left, right))
}
