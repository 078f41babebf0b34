use datafusion_expr::{Expr, lit};
use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, json};

use crate::function::numbers::{VALID_WEIGHT, WEIGHT_FAULT, WEIGHT_FAULTS};
use crate::{Column, Info, Kind, Kinds, Scope, Slot, misconfigured};

/// Which weights an operator can apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    Both,
    FrequencyOnly,
    /// A weight could change nothing, so the slot must opt out with `"weight": null`.
    Meaningless,
    /// A weighted form would differ, and there is none.
    Unsupported,
    /// It works row by row, whatever the weights.
    Ignored,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WeightKind {
    #[default]
    Probability,
    Frequency,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self")]
pub struct WeightSpec {
    pub field: String,
    /// `probability` (the default) for sampling weights, `frequency` for repeated rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<WeightKind>,
}

impl Serialize for WeightSpec {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// A field's name alone is a probability weight.
impl<'de> Deserialize<'de> for WeightSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let object = if value.is_string() {
            json!({"field": value})
        } else {
            value
        };
        Self::deserialize(object).map_err(de::Error::custom)
    }
}

/// A checked weight column.
#[derive(Clone, Debug)]
pub struct Weight {
    pub column: Column,
    pub kind: WeightKind,
}

impl Weight {
    pub fn new(spec: &WeightSpec, scope: &Scope) -> Result<Self> {
        let position = scope.schema().position(&spec.field);
        let column = match position {
            Some(position) => Column::stored(&scope.schema().fields[position]),
            None => scope.column(&spec.field)?,
        };
        if position.is_none() || !Kinds::PLAIN.contains(column.kind()) {
            let (name, type_name) = (&column.name, column.type_name());
            let message = format!(
                "the weight {name:?} must be a stored integer or float field; it is {}",
                if position.is_some() {
                    type_name
                } else {
                    "derived"
                }
            );
            return Err(misconfigured(message)
                .with("field", name)
                .with("type", type_name));
        }
        Ok(Self {
            column,
            kind: spec.kind.unwrap_or_default(),
        })
    }

    pub(crate) fn for_slot(info: &Info, slot: &Slot, scope: &Scope) -> Result<Option<Self>> {
        let spec = slot
            .weight
            .as_ref()
            .unwrap_or(&scope.settings.weight)
            .as_ref();
        let Some(spec) = spec.filter(|_| info.weights != Weights::Ignored) else {
            return Ok(None);
        };
        let weight = Self::new(spec, scope)?;
        weight.check(info.name, info.weights)?;
        Ok(Some(weight))
    }

    pub(crate) fn check(&self, user: &str, weights: Weights) -> Result<()> {
        let (code, fault, supported): (_, _, &[&str]) = match (weights, self.kind) {
            (Weights::Both | Weights::Ignored, _)
            | (Weights::FrequencyOnly, WeightKind::Frequency) => return Ok(()),
            (Weights::FrequencyOnly, _) => (
                codes::PULSE_WEIGHT_UNSUPPORTED,
                "takes frequency weights only",
                &["frequency"],
            ),
            (Weights::Unsupported, _) => {
                (codes::PULSE_WEIGHT_UNSUPPORTED, "has no weighted form", &[])
            }
            (Weights::Meaningless, _) => {
                (codes::PROCESSING_CONFIG, "is not changed by a weight", &[])
            }
        };
        let message =
            format!("{user} {fault}; add \"weight\": null to the slot to run it unweighted");
        Err(Diagnostic::new(code, message)
            .with("kind", self.kind)
            .with("supported_kinds", supported))
    }

    fn is_float(&self) -> bool {
        self.column.kind() == Kind::Float
    }

    fn must_be_whole(&self) -> Expr {
        lit(self.kind == WeightKind::Frequency)
    }

    /// At its stored width if it is an integer. Null where it is invalid, which drops the row.
    pub fn valid(&self) -> Expr {
        if self.is_float() {
            self.float()
        } else {
            self.column.expr()
        }
    }

    pub fn float(&self) -> Expr {
        if self.is_float() {
            VALID_WEIGHT.of([self.column.float(), self.must_be_whole()])
        } else {
            self.column.float()
        }
    }

    /// Each reason that a weight can be invalid, with the test for it if this column can be so.
    pub fn faults(&self) -> impl Iterator<Item = (&'static str, Option<Expr>)> {
        let null = (
            "null",
            self.column.nullable.then(|| self.column.expr().is_null()),
        );
        let fault = |index: usize| {
            WEIGHT_FAULT.of([self.column.float(), self.must_be_whole(), lit(index as u8)])
        };
        let others = WEIGHT_FAULTS
            .iter()
            .enumerate()
            .map(move |(index, name)| (*name, self.is_float().then(|| fault(index))));
        std::iter::once(null).chain(others)
    }
}
