//! Lists, maps and ranges, which are taken apart before any row is read, and indexing.

use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, cast, lit};
use pulse_diagnostics::{Diagnostic, Result};

use super::Compiler;
use super::choice::{can_fail, guarded, unify};
use crate::formula::fault::invalid;
use crate::formula::kernels::sets::{self, set_type};
use crate::formula::kernels::{choice, texts};
use crate::formula::value::{Type, Value, all_labels};
use crate::formula::{MAX_RANGE, USUAL_LABEL};
use crate::function::label_list;
use crate::function::labels::LEVEL_OF;
use crate::function::vectors::ELEMENT;

pub(super) fn map(keys: &[String], values: Vec<Value>) -> Result<Value> {
    let mut seen = hashbrown::HashSet::new();
    if let Some(key) = keys.iter().find(|key| !seen.insert(*key)) {
        return Err(invalid(format!(
            "the map has the key {key:?} twice; leave one out"
        )));
    }
    Ok(Value::compound(Type::Map(
        keys.iter().cloned().zip(values).collect(),
    )))
}

pub(super) fn range(low: Value, high: Value) -> Result<Value> {
    if let Some(end) = [&low, &high].iter().find(|end| end.places() != Some(0)) {
        return Err(end.mismatch("whole numbers; for others write low <= x <= high"));
    }
    Ok(Value::compound(Type::Range([low, high].into())))
}

/// A set, from a set or a list of labels. Its members are in no particular order.
pub(in crate::formula) fn as_set(value: Value) -> Result<Value> {
    let set = |expr| Value::new(expr, set_type(), Type::Set);
    match &value.kind {
        Type::Set => Ok(value),
        Type::Pieces(_) => Ok(set(sets::SORTED.of([value.expr]))),
        Type::Nil => Ok(set(lit(
            ScalarValue::try_new_null(&set_type()).map_err(Diagnostic::internal)?
        ))),
        Type::List(items) => {
            let labels = items.iter().map(|item| item.setting("a label"));
            let labels = labels.collect::<Result<std::collections::BTreeSet<_>>>()?;
            Ok(Value {
                labels: all_labels(items),
                ..set(cast(label_list(labels), set_type()))
            })
        }
        _ => Err(value.mismatch("a set, or a list of labels")),
    }
}

/// The labels of a set in byte order, or pieces of text as they stand, and their greatest length.
pub(in crate::formula) fn in_order(value: Value) -> Result<(Expr, usize)> {
    match value.kind {
        Type::Pieces(longest) => Ok((value.expr, longest)),
        _ => Ok((sets::SORTED.of([as_set(value)?.expr]), USUAL_LABEL)),
    }
}

fn position(index: i128, length: usize) -> Result<usize> {
    let from_start = if index < 0 {
        index + length as i128
    } else {
        index
    };
    usize::try_from(from_start)
        .ok()
        .filter(|&position| position < length)
        .ok_or_else(|| {
            invalid(format!(
                "there is no item {index} among {length}; count from 0, or from -1 at the end"
            ))
        })
}

fn element(vector: Expr, position: usize) -> Value {
    Value::computed(ELEMENT.of([vector, lit(position as u16)]), Type::Float)
}

impl Compiler<'_> {
    pub(in crate::formula) fn items(&mut self, value: Value) -> Result<Vec<Value>> {
        match value.kind {
            Type::List(items) => Ok(items),
            Type::Vector(length) => (0..length)
                .map(|position| Ok(element(self.copy(&value)?.expr, position)))
                .collect(),
            Type::Range(ends) => {
                let bounds = ends[0].constant_integer().zip(ends[1].constant_integer());
                let (low, high) = bounds.filter(|(low, high)| high.saturating_sub(*low) < MAX_RANGE as i128).ok_or_else(|| {
                    invalid(format!(
                        "a range used as a list needs constant ends and at most {MAX_RANGE} numbers; shorten it, or test x in low..high"
                    ))
                })?;
                self.spend((low..=high).count())?;
                Ok((low..=high).map(Value::integer).collect())
            }
            _ => Err(value.mismatch("a list, such as [a, b]")),
        }
    }

    pub(super) fn index(&mut self, base: Value, index: Value, is_optional: bool) -> Result<Value> {
        match (&base.kind, index.constant_integer()) {
            (Type::Nil, _) if is_optional => Ok(base),
            (Type::Map(entries), _) => self.entry(entries, index, is_optional),
            (Type::Vector(length), Some(index)) => {
                let position = position(index, *length)?;
                Ok(element(base.expr, position))
            }
            (Type::Set | Type::Pieces(_), _) => {
                let labels = all_labels([&base]);
                let (list, longest) = in_order(base)?;
                Ok(Value {
                    labels,
                    ..Value::label(sets::MEMBER_AT.of([list, index.finite()?]), longest)
                })
            }
            (Type::List(_) | Type::Range(_) | Type::Vector(_), constant) => {
                let mut items = self.items(base)?;
                match constant {
                    Some(index) => Ok(items.swap_remove(position(index, items.len())?)),
                    None => self.pick(index.finite()?, items),
                }
            }
            (Type::Text(_), _) => Err(base.mismatch("a list; for a part of text write x[0:1]")),
            _ => Err(base.mismatch(
                "a list or a map; for a column with . or [ in its name write $env[\"a.b\"]",
            )),
        }
    }

    pub(super) fn slice(&mut self, base: Value, from: Value, to: Value) -> Result<Value> {
        let end = |end: Value, open: i64| match end.constant_integer() {
            Some(index) => Ok(index.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
            None if matches!(end.kind, Type::Nil) => Ok(open),
            None => Err(end.mismatch("a constant whole number")),
        };
        let (from, to) = (end(from, 0)?, end(to, i64::MAX)?);
        if let Type::Text(longest) = base.kind {
            return Ok(Value::label(
                texts::SLICE.of([base.expr, lit(from), lit(to)]),
                longest,
            ));
        }
        let mut items = self.items(base)?;
        let kept = texts::slice_of(items.len(), from, to);
        Ok(Value::compound(Type::List(items.drain(kept).collect())))
    }

    /// A key that varies by row gives null where the map lacks it.
    fn entry(
        &mut self,
        entries: &[(String, Value)],
        key: Value,
        is_optional: bool,
    ) -> Result<Value> {
        let keys = entries.iter().map(|(key, _)| key.as_str());
        if let Some(key) = key.constant_text() {
            return match entries.iter().find(|(own, _)| own == key) {
                Some((_, value)) => Ok(value.clone()),
                None if is_optional => Ok(Value::nil()),
                None => Err(invalid(format!("the map has no key {key:?}")).suggest(key, keys)),
            };
        }
        key.check_labels(keys.clone())?;
        let position = LEVEL_OF.of([key.string()?.0, label_list(keys)]);
        self.pick(
            position,
            entries.iter().map(|(_, value)| value.clone()).collect(),
        )
    }

    /// The item at a position that varies by row; null if there is none.
    fn pick(&mut self, position: Expr, items: Vec<Value>) -> Result<Value> {
        if items.is_empty() {
            return Ok(Value::nil());
        }
        let place = Value::small(choice::PLACE.of([position, lit(items.len() as i32)]));
        let (items, shared) = unify(items)?;
        let mut arguments = vec![place.expr.clone()];
        for (item, index) in items.into_iter().zip(0i32..) {
            arguments.push(if can_fail(&item) {
                let is_picked = self.copy(&place)?.expr.eq(lit(index));
                guarded(item, || is_picked)
            } else {
                item
            });
        }
        Ok(Value {
            expr: choice::PICK.of(arguments),
            ..shared
        })
    }
}
