//! Checks the types of a tree and lowers it, folding constants on the way.

pub(super) mod arithmetic;
pub(super) mod choice;
pub(super) mod comparison;
pub(super) mod lists;
mod size;

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::{Expr, Operator, lit};
use datafusion_physical_expr::create_physical_expr;
use pulse_diagnostics::{Diagnostic, Result};

use super::fault::{invalid, located, recoded};
use super::syntax::{Form, Node};
use super::value::{Type, Value};
use super::{Site, calls, params};
use crate::Scope;
use size::Size;

pub(super) struct Compiler<'a> {
    pub scope: &'a Scope,
    /// Absent where there is no row.
    pub site: Option<Site<'a>>,
    locals: Vec<Value>,
    /// Nodes made so far beyond those that the text spells out.
    spent: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(scope: &'a Scope, site: Option<Site<'a>>) -> Self {
        Self {
            scope,
            site,
            locals: Vec::new(),
            spent: 0,
        }
    }

    pub fn lower(&mut self, node: &Node) -> Result<Value> {
        let here = |fault| located(fault, node.offset);
        if let Form::Call(name) = &node.form {
            // Before the arguments, whose own faults would hide that there is no such function.
            calls::check(name, node.operands.len()).map_err(here)?;
        }
        let mut operands = Vec::with_capacity(node.operands.len());
        for operand in &node.operands {
            let value = self.lower(operand)?;
            if node.form == Form::Let && std::ptr::eq(operand, &node.operands[0]) {
                self.locals.push(value);
            } else {
                operands.push(value);
            }
        }
        self.combine(&node.form, operands)
            .and_then(settle)
            .map_err(here)
    }

    fn combine(&mut self, form: &Form, operands: Vec<Value>) -> Result<Value> {
        let mut operands = operands.into_iter();
        let mut next = || operands.next().unwrap_or_else(Value::nil);
        match form {
            Form::Nil => Ok(Value::nil()),
            Form::Truth(truth) => Ok(Value::truth(*truth)),
            Form::Number(digits) => Value::number(digits),
            Form::Text(text) => Ok(Value::text(text)),
            Form::Column(name) => self.column(name),
            Form::Param(name) => self.copy(&params::read(name, self.scope)?),
            Form::Local(position) => self.copy(&self.locals[*position].clone()),
            Form::Let => {
                self.locals.pop();
                Ok(next())
            }
            Form::List => Ok(Value::compound(Type::List(operands.collect()))),
            Form::Map(keys) => lists::map(keys, operands.collect()),
            Form::Range => lists::range(next(), next()),
            Form::Index { is_optional } => self.index(next(), next(), *is_optional),
            Form::Slice => self.slice(next(), next(), next()),
            Form::Not => Ok(Value::boolean(!next().condition()?)),
            Form::Sign(operator) => {
                arithmetic::apply(*operator, Value::integer(0), next().expect_number()?)
            }
            Form::Arithmetic(operator) => arithmetic::apply(*operator, next(), next()),
            Form::Comparison(operators) => self.chain(operators, operands.collect()),
            Form::Logic(operator) => choice::logic(*operator, next(), next()),
            Form::In => self.membership(next(), next()),
            Form::Fallback => choice::fallback(next(), next()),
            Form::Choice => choice::choose(next(), next(), next()),
            Form::Call(name) => calls::call(self, name, operands.collect()),
        }
    }

    fn column(&self, name: &str) -> Result<Value> {
        if self.site.is_none() {
            return Err(invalid(format!(
                "this formula is evaluated once, so it cannot read the column {name:?}; use numbers and params"
            )));
        }
        let column = self.scope.column(name).map_err(|fault| match self.site {
            _ if ["null", "none"].contains(&name.to_lowercase().as_str()) => {
                invalid("write nil for a missing value")
            }
            Some(Site::Window) => fault,
            _ => recoded(fault),
        })?;
        Value::of_column(column)
    }

    fn chain(&mut self, operators: &[Operator], operands: Vec<Value>) -> Result<Value> {
        let mut tests = Vec::new();
        for (operator, pair) in operators.iter().zip(operands.windows(2)) {
            tests.push(self.compare(*operator, pair[0].clone(), pair[1].clone())?);
        }
        arithmetic::reduce(tests, &|left, right| {
            choice::logic(Operator::And, left, right)
        })
    }

    /// Counts nodes before they are made, so that a small formula cannot take much memory.
    pub fn spend(&mut self, nodes: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(nodes);
        size::check_nodes(self.spent)
    }

    pub fn copy(&mut self, value: &Value) -> Result<Value> {
        self.spend(Size::of(value).nodes)?;
        Ok(value.clone())
    }
}

/// Refuses a value that is too large, and evaluates one that reads no row.
fn settle(value: Value) -> Result<Value> {
    let size = Size::of(&value);
    size.check()?;
    let is_scalar = value.is_number() || value.is_text();
    if size.reads_rows || !is_scalar || value.scalar().is_some() {
        return Ok(value);
    }
    let value = arithmetic::lengthened(value);
    // A constant that overflows may stand in a branch that no row takes.
    let Ok(scalar) = evaluate(&value.clone().defined()) else {
        return Ok(value);
    };
    Ok(
        match (scalar.try_as_str().flatten(), &value.kind, &scalar) {
            (Some(text), ..) => Value::text(text),
            (_, Type::Whole(_) | Type::Long, _) if !scalar.is_null() => {
                let digits = match scalar {
                    ScalarValue::Decimal128(Some(digits), ..) => digits.to_string(),
                    other => other.to_string(),
                };
                Value::number(&digits)?
            }
            _ => Value {
                expr: lit(scalar),
                ..value
            },
        },
    )
}

/// The value of an expression that reads no column.
pub(super) fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    let run = || {
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let batch =
            RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
        let physical = create_physical_expr(
            expr,
            &DFSchema::empty(),
            &Default::default(),
            &Default::default(),
        )?;
        ScalarValue::try_from_array(&physical.evaluate(&batch)?.into_array(1)?, 0)
    };
    run().map_err(Diagnostic::recover)
}
