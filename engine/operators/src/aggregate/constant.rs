//! A fixed value in every row.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, cast, lit};
use pulse_format::{Decimal, Field, FieldType, label_type};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Aggregator, Figure};
use crate::Intent::*;
use crate::function::label_list;
use crate::function::vectors::VECTOR_OF;
use crate::{Column, Exact, Info, Kind, Scope, literal, misconfigured};

#[derive(Deserialize, JsonSchema)]
struct Constant {
    /// A field type, such as `f64`, `date` or `categorical_u8`.
    #[serde(rename = "type")]
    field_type: String,
    /// A value of that type, or null.
    #[serde(default, deserialize_with = "crate::slot::present")]
    value: Option<Value>,
    /// In place of `value`: a formula that reads no column.
    expr: Option<String>,
}

pub(super) fn constant() -> Aggregator {
    Info::new(
        "AGG_CONSTANT",
        "The same value in every row. It needs a `label`.",
    )
    .intents(&[Prepare])
    .lowers(|input, constant: Constant| {
        let fault = |reason: &str, message: &str| misconfigured(message).with("reason", reason);
        if input.slot.label.is_none() {
            return Err(fault("label_missing", "AGG_CONSTANT needs a `label`"));
        }
        let name = &constant.field_type;
        let field_type = FieldType::from_name(name).ok_or_else(|| {
            fault("type_invalid", &format!("there is no type {name:?}"))
                .suggest(name, FieldType::ALL.iter().map(|known| known.name()))
        })?;
        let is_numeric =
            crate::Kinds::NUMERIC.contains(Kind::of(&Field::new("", field_type, true).data_type()));
        let (value, misfit) = match (constant.value, constant.expr) {
            (Some(value), None) => (value, "value_invalid"),
            (None, Some(formula)) if is_numeric => (
                crate::formula::evaluate_constant(&formula, input.scope)?.into(),
                "expr_out_of_range",
            ),
            (None, Some(_)) => {
                return Err(fault(
                    "expr_type_unsupported",
                    "`params.expr` gives only numbers, dates and booleans; use `params.value`",
                ));
            }
            (Some(_), Some(_)) => {
                return Err(fault(
                    "value_and_expr",
                    "give `params.value` or `params.expr`, not both",
                ));
            }
            (None, None) => {
                return Err(fault(
                    "value_missing",
                    "give `params.value` or `params.expr`",
                ));
            }
        };
        let constant = typed(field_type, &value, input.scope)
            .ok_or_else(|| fault(misfit, &format!("{value} is not a value of type {name}")))?;
        Ok(Figure {
            is_decimal: field_type == FieldType::Decimal,
            ..Figure::new(constant)
        })
    })
}

fn typed(field_type: FieldType, value: &Value, scope: &Scope) -> Option<Expr> {
    if value.is_null() {
        return Some(lit(ScalarValue::Float64(None)));
    }
    if field_type.is_set() {
        let labels: Vec<&str> = value
            .as_array()?
            .iter()
            .map(Value::as_str)
            .collect::<Option<_>>()?;
        let is_distinct = labels.iter().collect::<hashbrown::HashSet<_>>().len() == labels.len();
        return (is_distinct && Some(labels.len()) <= field_type.label_capacity())
            .then(|| label_list(labels));
    }
    if field_type.is_vector() {
        let elements: Vec<f64> = value
            .as_array()?
            .iter()
            .map(Value::as_f64)
            .collect::<Option<_>>()?;
        return (2..=1024)
            .contains(&elements.len())
            .then(|| VECTOR_OF.of(elements.into_iter().map(lit)));
    }
    if field_type.is_category() {
        return Some(cast(lit(value.as_str()?), label_type()));
    }
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    let scale = text
        .split_once('.')
        .map_or(0, |(_, places)| places.len().min(38) as u8);
    let field = Field {
        decimal: Decimal {
            precision: 38,
            scale,
        },
        ..Field::new("", field_type, true)
    };
    let scalar = literal::single(&Column::stored(&field), &text, scope).ok()??;
    let fits = match field_type {
        FieldType::U4 => text
            .parse::<Exact>()
            .is_ok_and(|number| number.digits <= 15),
        FieldType::F32 | FieldType::F64 => {
            matches!(scalar.cast_to(&DataType::Float64), Ok(ScalarValue::Float64(Some(number))) if number.is_finite())
        }
        _ => true,
    };
    fits.then(|| {
        if field_type == FieldType::Bool {
            cast(lit(scalar), DataType::UInt8)
        } else {
            lit(scalar)
        }
    })
}
