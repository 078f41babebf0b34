//! Comparisons and `in`. `==`, `!=` and `in` are true or false; `<` and `>` of a null are null.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion_common::ScalarValue;
use datafusion_expr::Operator::{self, *};
use datafusion_expr::{Expr, binary_expr, lit};
use pulse_diagnostics::Result;

use super::Compiler;
use super::arithmetic::{check_units, digits, reduce};
use super::choice::logic;
use super::lists::as_set;
use crate::formula::fault::{invalid, recoded};
use crate::formula::kernels::{exact, floats, sets, texts};
use crate::formula::value::{Type, Value};
use crate::function::label_list;
use crate::function::labels::LEVEL_OF;
use crate::function::sets::HAS_ANY;
use crate::literal::{equals_any, single, span, within};
use crate::{Column, Kind, balanced};

impl Compiler<'_> {
    pub(in crate::formula) fn compare(
        &mut self,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        if left.scalar().is_some()
            && (right.scalar().is_none() || left.is_text() && right.is_number())
        {
            return self.compare(operator.swap().unwrap_or(operator), right, left);
        }
        check_units(&left, &right)?;
        Ok(Value::boolean(match operator {
            Eq => self.equal(left, right)?,
            NotEq => !self.equal(left, right)?,
            _ => self.order(operator, left, right)?,
        }))
    }

    fn equal(&mut self, left: Value, right: Value) -> Result<Expr> {
        if right.is_nil() {
            return Ok(match left.kind {
                Type::List(_) | Type::Map(_) | Type::Range(_) => lit(false),
                _ => left.defined().is_null(),
            });
        }
        if let Some(test) = self.column_among(&left, std::slice::from_ref(&right))? {
            return Ok(test);
        }
        if left.is_text() {
            left.check_labels(right.constant_text())?;
        }
        let is_present = |side: &Value| {
            side.scalar().is_some_and(|scalar| !scalar.is_null())
                || side
                    .column
                    .as_ref()
                    .is_some_and(|column| !column.nullable && column.kind() != Kind::Float)
        };
        if is_present(&left) || is_present(&right) {
            return Ok(self.order(Eq, left, right)?.is_true());
        }
        let both_null = self
            .equal(left.clone(), Value::nil())?
            .and(self.equal(right.clone(), Value::nil())?);
        Ok(match self.order(Eq, left, right)? {
            Expr::BinaryExpr(test) if test.right.as_literal().is_none() && test.op == Eq => {
                binary_expr(*test.left, IsNotDistinctFrom, *test.right)
            }
            test => test.is_true().or(both_null),
        })
    }

    /// Null if either side is.
    fn order(&mut self, operator: Operator, left: Value, right: Value) -> Result<Expr> {
        if let Some((column, text)) = left.column.as_ref().zip(spelled(&left, &right))
            && operator != Eq
            && !left.is_text()
        {
            return self.column_order(operator, &left, column, &text);
        }
        if let (Type::Date | Type::Time, Some(text)) = (&left.kind, right.constant_text()) {
            return self.moment_order(operator, left, text);
        }
        let signed = |sign: Expr| binary_expr(sign, operator, lit(0i8));
        let is_set = |side: &Value| matches!(side.kind, Type::Set);
        if left.is_number() && right.is_number() {
            if !left.needs_exactness() && !right.needs_exactness() {
                return Ok(binary_expr(left.finite()?, operator, right.finite()?));
            }
            let side = |value: Value| match value.kind {
                Type::Float => Ok((value.finite()?, true)),
                _ => Result::Ok((digits(value), false)),
            };
            Ok(match (side(left)?, side(right)?) {
                ((left, false), (right, false)) => signed(exact::ORDER.of([left, right])),
                ((left, false), (float, true)) => signed(exact::FLOAT_ORDER.of([left, float])),
                ((float, true), (right, _)) => binary_expr(
                    exact::FLOAT_ORDER.of([right, float]),
                    operator.swap().unwrap_or(operator),
                    lit(0i8),
                ),
            })
        } else if left.is_text() && (right.is_text() || right.is_nil()) {
            Ok(signed(texts::ORDER.of([left.expr, right.string()?.0])))
        } else if operator == Eq && (is_set(&left) || is_set(&right)) {
            let (left, right) = sets_of(left, right)?;
            Ok(sets::HAMMING.of([left.expr, right.expr]).eq(lit(0.0)))
        } else {
            let fix = match (&left.kind, &right.kind) {
                (Type::Text(_), _) if right.is_number() => {
                    "quote the number, or read the text with float(x)"
                }
                (_, Type::Text(_)) if left.is_number() => {
                    "leave out the quotes, or write string(x)"
                }
                (_, Type::List(_)) => "write x in [a, b]",
                _ => "compare numbers with numbers and text with text",
            };
            Err(invalid(format!(
                "cannot compare {} with {}; {fix}",
                left.describe(),
                right.describe()
            )))
        }
    }

    /// A column and a constant are compared at the column's stored width.
    fn column_order(
        &self,
        operator: Operator,
        value: &Value,
        column: &Column,
        text: &str,
    ) -> Result<Expr> {
        if column.kind() == Kind::Float {
            let constant = single(column, text, self.scope).map_err(recoded)?;
            return Ok(binary_expr(
                value.clone().defined(),
                operator,
                lit(constant.unwrap_or(ScalarValue::Null)),
            ));
        }
        let (first, last) = span(column, text, self.scope).map_err(recoded)?;
        let bounds = match operator {
            Lt => (i128::MIN, first.saturating_sub(1)),
            LtEq => (i128::MIN, last),
            Gt => (last.saturating_add(1), i128::MAX),
            _ => (first, i128::MAX),
        };
        Ok(within(column, bounds))
    }

    /// A computed date or time against ISO text, which can stand for a whole day of seconds.
    fn moment_order(&mut self, operator: Operator, moment: Value, text: &str) -> Result<Expr> {
        let data_type = match moment.kind {
            Type::Date => DataType::Date32,
            _ => DataType::Timestamp(TimeUnit::Second, None),
        };
        let (first, last) =
            span(&Column::derived("this value", data_type), text, self.scope).map_err(recoded)?;
        let moment = moment.float()?;
        let test = |operator, bound: i128| binary_expr(moment.clone(), operator, lit(bound as f64));
        Ok(match operator {
            Eq if first != last => test(GtEq, first).and(test(LtEq, last)),
            Gt | LtEq => test(operator, last),
            _ => test(operator, first),
        })
    }

    /// The test, if `value` is a column and every item a constant of its kind.
    fn column_among(&self, value: &Value, items: &[Value]) -> Result<Option<Expr>> {
        let texts: Option<Vec<String>> = items.iter().map(|item| spelled(value, item)).collect();
        let Some((column, texts)) = value.column.as_ref().zip(texts) else {
            return Ok(None);
        };
        let test = equals_any(column, &texts, self.scope).map_err(recoded)?;
        Ok(Some(if column.nullable {
            test.is_true()
        } else {
            test
        }))
    }

    pub(in crate::formula) fn membership(&mut self, value: Value, holder: Value) -> Result<Value> {
        match holder.kind {
            Type::Nil => Ok(Value::truth(false)),
            Type::Set | Type::Pieces(_) => {
                holder.check_labels(value.constant_text())?;
                let test = match value.constant_text() {
                    Some(label) => HAS_ANY.of([holder.expr, label_list([label])]),
                    None => sets::HOLDS.of([holder.expr, value.string()?.0]),
                };
                Ok(Value::boolean(test.is_true()))
            }
            Type::Range(ends) => self.in_range(value.expect_number()?, *ends),
            Type::Map(entries) => {
                let keys = entries.iter().map(|(key, _)| Value::text(key)).collect();
                self.among(value, keys)
            }
            Type::Text(_) => {
                Err(holder.mismatch("a list or a set; to search text, write x contains \"part\""))
            }
            _ => {
                let items = self.items(holder)?;
                self.among(value, items)
            }
        }
    }

    fn in_range(&mut self, value: Value, [low, high]: [Value; 2]) -> Result<Value> {
        let mut tests = vec![
            self.compare(GtEq, value.clone(), low)?,
            self.compare(LtEq, value.clone(), high)?,
        ];
        if value.places() != Some(0) {
            let whole = match value.kind {
                Type::Decimal(_) => super::arithmetic::exact_call(
                    exact::FLOOR,
                    vec![value.expr.clone()],
                    Type::Long,
                ),
                _ => Value::computed(floats::FLOOR.of([value.clone().float()?]), Type::Float),
            };
            tests.push(Value::boolean(self.order(Eq, value, whole)?));
        }
        Ok(Value::boolean(
            reduce(tests, &|left, right| logic(And, left, right))?
                .expr
                .is_true(),
        ))
    }

    fn among(&mut self, value: Value, items: Vec<Value>) -> Result<Value> {
        let (constants, mut others): (Vec<_>, Vec<_>) = items
            .into_iter()
            .partition(|item| item.scalar().is_some() && !item.is_nil());
        let labels: Option<Vec<&str>> = constants.iter().map(Value::constant_text).collect();
        let is_plain = |value: &Value| value.is_number() && !value.needs_exactness();
        let mut tests = Vec::new();
        if constants.is_empty() {
            // Only the others are left to test.
        } else if let Some(test) = self.column_among(&value, &constants)? {
            tests.push(test);
        } else if let Some(labels) = labels.filter(|_| value.is_text()) {
            value.check_labels(labels.iter().copied())?;
            tests.push(
                LEVEL_OF
                    .of([value.expr.clone(), label_list(labels)])
                    .is_not_null(),
            );
        } else if is_plain(&value)
            && constants
                .iter()
                .all(|item| is_plain(item) && matches!(item.kind, Type::Written(_)))
        {
            // Adding zero turns -0 into 0, which a list would tell apart.
            let listed = constants.into_iter().map(|item| item.expr).collect();
            tests.push(
                (value.clone().float()? + lit(0.0))
                    .in_list(listed, false)
                    .is_true(),
            );
        } else {
            others.extend(constants);
        }
        for item in others {
            let value = self.copy(&value)?;
            tests.push(self.compare(Eq, value, item)?.expr);
        }
        Ok(Value::boolean(
            balanced(tests, Expr::or).unwrap_or(lit(false)),
        ))
    }
}

/// Two sets, of which a constant one may name only labels that the other can hold.
pub(in crate::formula) fn sets_of(left: Value, right: Value) -> Result<(Value, Value)> {
    for (set, other) in [(&left, &right), (&right, &left)] {
        if let Type::List(labels) = &other.kind {
            set.check_labels(labels.iter().filter_map(Value::constant_text))?;
        }
    }
    Ok((as_set(left)?, as_set(right)?))
}

/// A constant as text that the column `value` can be compared with at its own type.
fn spelled(value: &Value, constant: &Value) -> Option<String> {
    if let Type::Text(_) | Type::Date | Type::Time = value.kind
        && let Some(text) = constant.constant_text()
    {
        return Some(text.to_owned());
    }
    match (&constant.kind, constant.scalar()?) {
        _ if !value.is_number() => None,
        // A float column would round it.
        _ if constant.needs_exactness() && matches!(value.kind, Type::Float) => None,
        (Type::Written(exact), _) => Some(exact.to_string()),
        (_, ScalarValue::Boolean(Some(truth))) => Some(u8::from(*truth).to_string()),
        (_, ScalarValue::Float64(Some(float))) if float.abs() >= 1e-20 && float.abs() < 1e15 => {
            Some(float.to_string())
        }
        _ => None,
    }
}
