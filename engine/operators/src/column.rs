use arrow::datatypes::DataType;
use datafusion_expr::{Expr, SortExpr, cast, ident};
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Dictionary, Field};

use crate::function::numbers::COMPARABLE;

/// What a column holds, whatever its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Float,
    Decimal,
    Boolean,
    Date,
    DateTime,
    Category,
    Set,
    Vector,
    /// An aggregate's structured result.
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u16);

impl Kind {
    pub const ALL: [Self; 9] = {
        use Kind::*;
        [
            Integer, Float, Decimal, Boolean, Date, DateTime, Category, Set, Vector,
        ]
    };

    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            integer if integer.is_integer() => Self::Integer,
            float if float.is_floating() => Self::Float,
            DataType::Decimal128(..) => Self::Decimal,
            DataType::Boolean => Self::Boolean,
            DataType::Date32 => Self::Date,
            DataType::Timestamp(..) => Self::DateTime,
            DataType::Dictionary(..) | DataType::Utf8 => Self::Category,
            DataType::List(_) => Self::Set,
            DataType::FixedSizeList(..) => Self::Vector,
            _ => Self::Object,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Decimal => "decimal",
            Self::Boolean => "boolean",
            Self::Date => "date",
            Self::DateTime => "datetime",
            Self::Category => "category",
            Self::Set => "set",
            Self::Vector => "vector",
            Self::Object => "object",
        }
    }
}

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const PLAIN: Self = Self::NONE.and(Kind::Integer).and(Kind::Float);
    pub const TEMPORAL: Self = Self::NONE.and(Kind::Date).and(Kind::DateTime);
    /// Booleans count as 0 and 1, dates as days and times as seconds since 1970.
    pub const NUMERIC: Self = Self(Self::PLAIN.0 | Self::TEMPORAL.0).and(Kind::Boolean);
    pub const NUMERIC_OR_DECIMAL: Self = Self::NUMERIC.and(Kind::Decimal);
    pub const SCALAR: Self = Self::NUMERIC_OR_DECIMAL.and(Kind::Category);
    pub const LEVELS: Self = Self::NONE.and(Kind::Category).and(Kind::Boolean);
    pub const SET: Self = Self::NONE.and(Kind::Set);
    pub const ANY: Self = Self::SCALAR.and(Kind::Set);

    pub const fn and(self, kind: Kind) -> Self {
        Self(self.0 | 1 << kind as u16)
    }

    pub fn contains(self, kind: Kind) -> bool {
        self.and(kind) == self
    }

    pub fn names(self) -> Vec<&'static str> {
        Kind::ALL
            .into_iter()
            .filter(|&kind| self.contains(kind))
            .map(Kind::name)
            .collect()
    }
}

/// A stored field, or a column that an earlier slot derived.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub data_type: DataType,
    pub nullable: bool,
    /// Every label that a category or a set can hold, where that is known before the run.
    pub labels: Option<Dictionary>,
    pub stored: Option<Field>,
    /// What it is ordered by, where that is not its own value: a group's key sorts as its
    /// grouper says, not as text.
    pub order: Option<Expr>,
}

impl Column {
    pub fn stored(field: &Field) -> Self {
        Self {
            name: field.name.clone(),
            data_type: field.data_type(),
            nullable: field.nullable,
            labels: field
                .field_type
                .label_capacity()
                .map(|_| field.dictionary.clone()),
            stored: Some(field.clone()),
            order: None,
        }
    }

    pub fn derived(name: impl Into<String>, data_type: DataType) -> Self {
        Self {
            name: name.into(),
            data_type,
            nullable: true,
            labels: None,
            stored: None,
            order: None,
        }
    }

    pub fn kind(&self) -> Kind {
        Kind::of(&self.data_type)
    }

    pub fn type_name(&self) -> &'static str {
        self.stored
            .as_ref()
            .map_or(self.kind().name(), |field| field.field_type.name())
    }

    pub fn expr(&self) -> Expr {
        ident(&self.name)
    }

    /// At its stored width, with a boolean as 0 or 1.
    pub fn value(&self) -> Expr {
        if self.kind() == Kind::Boolean {
            cast(self.expr(), DataType::UInt8)
        } else {
            self.expr()
        }
    }

    /// Like [`Self::value`], with a date in days and a time in seconds.
    pub fn number(&self) -> Expr {
        match self.kind() {
            Kind::Date => cast(self.expr(), DataType::Int32),
            Kind::DateTime => cast(self.expr(), DataType::Int64),
            _ => self.value(),
        }
    }

    pub fn float(&self) -> Expr {
        if self.data_type == DataType::Float64 {
            self.expr()
        } else {
            cast(self.number(), DataType::Float64)
        }
    }

    /// For grouping and ordering, where NaN counts as missing and -0 as 0.
    pub fn comparable(&self) -> Expr {
        match &self.order {
            Some(order) => order.clone(),
            None if self.kind() == Kind::Float => COMPARABLE.of([self.expr()]),
            None => self.expr(),
        }
    }

    /// The same, with a boolean as 0 or 1.
    pub(crate) fn comparable_number(&self) -> Expr {
        if self.kind() == Kind::Boolean {
            self.value()
        } else {
            self.comparable()
        }
    }

    /// Nulls come last in both directions.
    pub fn sort(&self, descending: bool) -> Result<SortExpr> {
        if !Kinds::SCALAR.contains(self.kind()) {
            let message = format!(
                "{:?} holds {}s, which have no order; use another column",
                self.name,
                self.kind().name()
            );
            return Err(crate::misconfigured(message)
                .with("field", &self.name)
                .with("reason", "array_valued"));
        }
        Ok(self.comparable().sort(!descending, false))
    }

    /// Refuses a column that `user`, an operator or a setting, cannot take.
    pub fn expect(self, kinds: Kinds, user: &str) -> Result<Self> {
        if kinds.contains(self.kind()) {
            return Ok(self);
        }
        let code = match self.kind() {
            Kind::Vector => codes::PULSE_VECTOR_FIELD_NOT_SCALAR,
            _ => codes::PULSE_FIELD_TYPE_UNSUPPORTED,
        };
        let (name, type_name) = (&self.name, self.type_name());
        let message = format!(
            "{name:?} is {type_name}, and {user} takes {}",
            kinds.names().join(", ")
        );
        Err(Diagnostic::new(code, message)
            .with("field", name)
            .with("type", type_name))
    }

    /// The labels that `texts` name, each by itself or by its code in a survey.
    pub fn named_labels(&self, texts: &[String]) -> Result<Vec<String>> {
        let label = |text: &String| {
            self.labels
                .as_ref()
                .map_or(text.as_str(), |labels| labels.label_for(text))
                .to_owned()
        };
        let labels: Vec<String> = texts.iter().map(label).collect();
        self.check_labels(labels.iter().map(String::as_str))?;
        Ok(labels)
    }

    /// Refuses a label that the column cannot hold: a misspelling must not match nothing.
    pub fn check_labels<'a>(&self, wanted: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let Some(labels) = &self.labels else {
            return Ok(());
        };
        let wanted: Vec<&str> = wanted.into_iter().collect();
        let mut missing: hashbrown::HashSet<&str> = wanted.iter().copied().collect();
        for label in labels.iter() {
            if missing.is_empty() {
                break;
            }
            missing.remove(label);
        }
        match wanted.into_iter().find(|label| missing.contains(label)) {
            None => Ok(()),
            Some(label) => Err(crate::misconfigured(format!(
                "{:?} has no label {label:?}",
                self.name
            ))
            .with("field", &self.name)
            .with("value", label)
            .suggest(labels.label_for(label), labels.iter())),
        }
    }
}
