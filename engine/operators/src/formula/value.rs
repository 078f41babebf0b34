//! A lowered part of a formula, with its type.
//!
//! A float that is not finite stands for null. Adding and multiplying keep it so at no cost, and
//! it is made a real null only where something could tell the difference ([`Value::defined`]).

use std::rc::Rc;

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, cast, lit};
use pulse_diagnostics::{Diagnostic, Result};
use pulse_format::{Dictionary, label_type};

use super::fault::{invalid, recoded};
use super::kernels::floats::{FINITE_NARROW, TO_FLOAT};
use super::kernels::sets::set_type;
use super::{MAX_TEXT, USUAL_LABEL};
use crate::function::numbers::FINITE;
use crate::{Column, Exact, Kind};

/// A float holds every integer up to this one.
pub(super) const FLOAT_EXACT: u128 = 1 << 53;
pub(super) const MOST_DIGITS: u8 = 38;

#[derive(Clone, Debug)]
pub(super) enum Type {
    Nil,
    Boolean,
    /// A constant with the digits it was written with, so that it can join a decimal exactly.
    Written(Exact),
    /// An integer of at most this magnitude, computed as a float.
    Whole(u128),
    /// An integer that a float may not hold, computed as a decimal.
    Long,
    /// With this many places.
    Decimal(u32),
    Float,
    /// Whole days since 1970.
    Date,
    /// Whole seconds since 1970.
    Time,
    /// Of about this many bytes at most.
    Text(usize),
    Set,
    /// What `split` gives: like a set, but in order and with repeats.
    Pieces(usize),
    /// Of this many elements.
    Vector(usize),
    /// These three exist only while a formula is compiled.
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
    Range(Box<[Value; 2]>),
}

#[derive(Clone, Debug)]
pub(super) struct Value {
    pub expr: Expr,
    pub data_type: DataType,
    pub kind: Type,
    /// Every label that text or a set can hold, if that is known.
    pub labels: Option<Dictionary>,
    /// Present if it is a column and nothing more.
    pub column: Option<Rc<Column>>,
}

impl Value {
    pub fn new(expr: Expr, data_type: DataType, kind: Type) -> Self {
        Self {
            expr,
            data_type,
            kind,
            labels: None,
            column: None,
        }
    }

    pub fn compound(kind: Type) -> Self {
        Self::new(lit(ScalarValue::Null), DataType::Null, kind)
    }

    pub fn nil() -> Self {
        Self::compound(Type::Nil)
    }

    pub fn boolean(expr: Expr) -> Self {
        Self::new(expr, DataType::Boolean, Type::Boolean)
    }

    pub fn truth(truth: bool) -> Self {
        Self::boolean(lit(truth))
    }

    /// Of a `Float64` expression.
    pub fn computed(expr: Expr, kind: Type) -> Self {
        Self::new(expr, DataType::Float64, kind)
    }

    /// Of an `Int32` expression.
    pub fn small(expr: Expr) -> Self {
        Self::new(expr, DataType::Int32, Type::Whole(1 << 31))
    }

    pub fn written(exact: Exact) -> Self {
        let float = exact.to_string().parse().unwrap_or(f64::NAN);
        Self::computed(lit(float), Type::Written(exact))
    }

    pub fn integer(whole: i128) -> Self {
        Self::written(Exact {
            digits: whole,
            scale: 0,
        })
    }

    pub fn number(digits: &str) -> Result<Self> {
        let float = digits.parse::<f64>().ok().filter(|float| float.is_finite());
        let float =
            float.ok_or_else(|| invalid("this number is too large; keep it under 1e308"))?;
        Ok(match digits.parse().ok().filter(fits_decimal) {
            Some(exact) => Self::written(exact),
            None => Self::computed(lit(float), Type::Float),
        })
    }

    pub fn text(text: &str) -> Self {
        Self {
            labels: Some([text].into_iter().collect()),
            ..Self::new(lit(text), DataType::Utf8, Type::Text(text.len()))
        }
    }

    /// Of a dictionary expression that holds no longer text than its inputs do.
    pub fn label(expr: Expr, longest: usize) -> Self {
        Self::new(expr, label_type(), Type::Text(longest))
    }

    /// The same where the text can be longer than its inputs.
    pub fn grown(expr: Expr, longest: usize) -> Result<Self> {
        if longest > MAX_TEXT {
            return Err(invalid(format!(
                "this could build text of over {MAX_TEXT} bytes for each record; join or replace less"
            )));
        }
        Ok(Self::label(expr, longest))
    }

    pub fn of_column(column: Column) -> Result<Self> {
        let (mut expr, mut data_type) = (column.expr(), column.data_type.clone());
        let kind = match (column.kind(), &column.data_type) {
            (Kind::Integer, integer) => match integer.primitive_width() {
                Some(bytes @ ..8) => Type::Whole(1 << (bytes * 8)),
                _ => Type::Long,
            },
            (Kind::Float, _) => Type::Float,
            // The sum of an integer field is held as a decimal, but divides as an integer does.
            (_, DataType::Decimal128(_, 0)) if column.stored.is_none() => Type::Long,
            (_, DataType::Decimal128(_, scale)) => Type::Decimal(*scale as u32),
            (Kind::Boolean, _) => Type::Boolean,
            (Kind::Date, _) => Type::Date,
            (Kind::DateTime, _) => Type::Time,
            (Kind::Category, _) => Type::Text(USUAL_LABEL),
            (_, DataType::List(item)) if Kind::of(item.data_type()) == Kind::Category => {
                if data_type != set_type() {
                    (expr, data_type) = (cast(expr, set_type()), set_type());
                }
                Type::Set
            }
            (_, DataType::FixedSizeList(_, length)) => Type::Vector(*length as usize),
            _ => {
                return Err(invalid(format!(
                    "{:?} holds a structure, which a formula cannot read; use a plain column",
                    column.name
                )));
            }
        };
        Ok(Self {
            expr,
            data_type,
            kind,
            labels: column.labels.clone(),
            column: Some(Rc::new(column)),
        })
    }

    pub fn scalar(&self) -> Option<&ScalarValue> {
        let is_compound = matches!(self.kind, Type::List(_) | Type::Map(_) | Type::Range(_));
        self.expr.as_literal().filter(|_| !is_compound)
    }

    pub fn is_nil(&self) -> bool {
        self.scalar().is_some_and(ScalarValue::is_null)
    }

    pub fn constant_text(&self) -> Option<&str> {
        self.scalar()?.try_as_str()?
    }

    pub fn constant_integer(&self) -> Option<i128> {
        match self.kind {
            Type::Written(Exact { digits, scale: 0 }) => Some(digits),
            _ => None,
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Type::Text(_))
    }

    pub fn is_number(&self) -> bool {
        self.places().is_some() || matches!(self.kind, Type::Float)
    }

    /// The decimal places of a number that is exact.
    pub fn places(&self) -> Option<u32> {
        match self.kind {
            Type::Written(Exact { scale, .. }) | Type::Decimal(scale) => Some(scale),
            Type::Nil | Type::Boolean | Type::Whole(_) | Type::Long | Type::Date | Type::Time => {
                Some(0)
            }
            _ => None,
        }
    }

    /// The greatest magnitude of an integer that is computed as a float.
    pub fn bound(&self) -> Option<u128> {
        match self.kind {
            Type::Nil | Type::Boolean => Some(1),
            Type::Whole(bound) => Some(bound),
            Type::Date => Some(1 << 32),
            Type::Time => Some(1 << 44),
            _ => self
                .constant_integer()
                .map(i128::unsigned_abs)
                .filter(|&bound| bound <= FLOAT_EXACT),
        }
    }

    /// Whether working on it as a float could lose digits that it has exactly. A constant beyond
    /// 64 bits is taken as the float that it is nearest to.
    pub fn needs_exactness(&self) -> bool {
        match self.kind {
            Type::Long | Type::Decimal(_) => true,
            Type::Whole(bound) => bound > FLOAT_EXACT,
            _ => self
                .constant_integer()
                .is_some_and(|whole| (FLOAT_EXACT + 1..=1 << 64).contains(&whole.unsigned_abs())),
        }
    }

    pub fn describe(&self) -> String {
        let kind = match self.kind {
            Type::Nil => "nil",
            Type::Boolean => "a boolean",
            Type::Written(_) | Type::Whole(_) | Type::Long | Type::Float => "a number",
            Type::Decimal(_) => "a decimal",
            Type::Date => "a date",
            Type::Time => "a datetime",
            Type::Text(_) => "text",
            Type::Set => "a set",
            Type::Vector(_) => "a vector",
            Type::Pieces(_) | Type::List(_) => "a list",
            Type::Map(_) => "a map",
            Type::Range(_) => "a range",
        };
        match &self.column {
            Some(column) => format!("{kind} (the column {:?})", column.name),
            None => kind.to_owned(),
        }
    }

    pub fn mismatch(&self, wanted: &str) -> Diagnostic {
        invalid(format!(
            "found {}, but this needs {wanted}",
            self.describe()
        ))
    }

    pub fn expect_number(self) -> Result<Self> {
        match self.kind {
            _ if self.is_number() => Ok(self),
            Type::Text(_) => Err(self.mismatch("a number; float(x) reads one from text")),
            Type::Set => Err(self.mismatch("a number, such as popcount(x)")),
            Type::Vector(_) => Err(self.mismatch("a number, such as vmean(x) or x[0]")),
            _ => Err(self.mismatch("a number")),
        }
    }

    /// As a `Float64` that may not be finite.
    pub fn float(self) -> Result<Expr> {
        let number = self.expect_number()?;
        Ok(match number.data_type {
            DataType::Float64 => number.expr,
            DataType::Null => lit(ScalarValue::Float64(None)),
            _ => TO_FLOAT.of([number.expr]),
        })
    }

    /// As a `Float64` that is finite or null.
    pub fn finite(self) -> Result<Expr> {
        let may_not_be = matches!(self.kind, Type::Float) && self.scalar().is_none();
        let float = self.float()?;
        Ok(if may_not_be {
            FINITE.of([float])
        } else {
            float
        })
    }

    /// At its own width, and null wherever it stands for null.
    pub fn defined(self) -> Expr {
        match (&self.kind, &self.data_type) {
            (Type::Float, DataType::Float32) => FINITE_NARROW.of([self.expr]),
            (Type::Float, _) => FINITE.of([self.expr]),
            _ => self.expr,
        }
    }

    pub fn condition(self) -> Result<Expr> {
        match self.kind {
            Type::Boolean => Ok(self.expr),
            Type::Nil => Ok(lit(ScalarValue::Boolean(None))),
            _ => Err(self.mismatch("true or false; compare it, as in x > 0 or not (x == 1)")),
        }
    }

    /// Text or labels, and about how long they can be.
    pub fn string(self) -> Result<(Expr, usize)> {
        match self.kind {
            Type::Text(longest) => Ok((self.expr, longest)),
            Type::Nil => Ok((lit(ScalarValue::Utf8(None)), 0)),
            Type::Set => Err(self.mismatch("text; to test a set, write \"label\" in x")),
            _ => Err(self.mismatch("text; string(x) makes text of a number")),
        }
    }

    /// Text that has to be known before any row is read.
    pub fn setting(&self, what: &str) -> Result<&str> {
        self.constant_text()
            .ok_or_else(|| self.mismatch(&format!("{what} as constant text")))
    }

    /// Refuses a label that it cannot hold. A constant can be compared with anything.
    pub fn check_labels<'a>(&self, wanted: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let name = self
            .column
            .as_ref()
            .map_or("this value", |column| &column.name);
        let holder = Column {
            labels: self.labels.clone().filter(|_| self.scalar().is_none()),
            ..Column::derived(name, label_type())
        };
        holder.check_labels(wanted).map_err(recoded)
    }
}

pub(super) fn fits_decimal(exact: &Exact) -> bool {
    exact.scale <= MOST_DIGITS.into()
        && exact.digits.unsigned_abs() < 10u128.pow(MOST_DIGITS.into())
}

/// The labels that any of `values` can hold, if they are known and few.
pub(super) fn all_labels<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<Dictionary> {
    const MOST: usize = 4_096;
    let (mut labels, mut seen) = (Vec::new(), hashbrown::HashSet::new());
    for value in values.into_iter().filter(|value| !value.is_nil()) {
        let own = value
            .labels
            .as_ref()
            .filter(|own| own.len() + labels.len() <= MOST)?;
        labels.extend(own.iter().filter(|label| seen.insert(*label)));
    }
    Some(labels.into_iter().collect())
}
