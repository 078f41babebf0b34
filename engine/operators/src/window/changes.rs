//! Windows that read one other row. They step by rows, not by periods.

use std::num::NonZero;

use arrow::datatypes::DataType;
use datafusion_expr::{Expr, cast, lit};
use pulse_diagnostics::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{of_numbers, order};
use crate::derivation::Deriver;
use crate::function::numbers::{FINITE, as_float, ratio};
use crate::ordered::neighbours::SHIFTED;
use crate::{Derivation, Input, Kind, literal, misconfigured};

#[derive(Deserialize, JsonSchema)]
struct Shift {
    /// How many rows away. The default is 1.
    offset: Option<u32>,
    /// The value where that is outside the partition. The default is null.
    default: Option<Value>,
}

impl Shift {
    fn lower(self, input: &Input, direction: i64) -> Result<Derivation> {
        let column = input.field();
        let (mut value, mut data_type) = (column.expr(), column.data_type.clone());
        let mut default = None;
        if let Some(given) = self.default {
            let text = given
                .as_str()
                .map_or_else(|| given.to_string(), str::to_owned);
            let own = literal::single(column, &text, input.scope)?;
            let is_number = matches!(column.kind(), Kind::Integer | Kind::Boolean | Kind::Decimal);
            default = Some(match (own, text.parse::<f64>()) {
                (Some(own), _) => lit(own),
                // Such as -1 for a count.
                (None, Ok(number)) if is_number && column.data_type != DataType::UInt64 => {
                    (value, data_type) = (column.float(), DataType::Float64);
                    lit(number)
                }
                (None, Ok(number)) if is_number && number == f64::from(number as i32) => {
                    data_type = DataType::Decimal128(38, 0);
                    value = cast(value, data_type.clone());
                    lit(datafusion_common::ScalarValue::Decimal128(
                        Some(number as i128),
                        38,
                        0,
                    ))
                }
                _ => {
                    return Err(misconfigured(format!(
                        "`default` must be one value that {:?} ({}) could hold, not {given}",
                        column.name,
                        column.type_name()
                    )));
                }
            });
        }
        let offset = lit(direction * i64::from(self.offset.unwrap_or(1)));
        let shifted = order(input)?.call(SHIFTED, [value, offset].into_iter().chain(default));
        Ok(Derivation::one(
            input.slot.output_name(),
            data_type,
            shifted,
        ))
    }
}

pub(super) fn lag() -> Deriver {
    of_numbers(
        "WIN_LAG",
        "The value `offset` rows earlier. A period with no row is not counted.",
    )
    .lowers(|input, shift: Shift| shift.lower(input, -1))
}

pub(super) fn lead() -> Deriver {
    of_numbers(
        "WIN_LEAD",
        "The value `offset` rows later. A period with no row is not counted.",
    )
    .lowers(|input, shift: Shift| shift.lower(input, 1))
}

#[derive(Deserialize, JsonSchema)]
struct Change {
    /// How many rows back. The default is 1.
    periods: Option<NonZero<u32>>,
}

impl Change {
    /// The earlier value, then the change from it and its type, which is exact where it can be.
    fn lower(self, input: &Input) -> Result<(Expr, Expr, DataType)> {
        let value = input.field().number();
        let offset = lit(-i64::from(self.periods.map_or(1, NonZero::get)));
        let earlier = order(input)?.call(SHIFTED, [value.clone(), offset]);
        let data_type = match input.field().data_type {
            DataType::Boolean | DataType::UInt8 | DataType::UInt16 => DataType::Int32,
            DataType::UInt32 | DataType::Int32 | DataType::Date32 => DataType::Int64,
            DataType::UInt64 | DataType::Int64 => DataType::Decimal128(38, 0),
            DataType::Decimal128(_, scale) => DataType::Decimal128(38, scale),
            _ => DataType::Float64,
        };
        let change = cast(value, data_type.clone()) - cast(earlier.clone(), data_type.clone());
        Ok(match data_type {
            DataType::Float64 => (earlier, FINITE.of([change]), data_type),
            _ => (earlier, change, data_type),
        })
    }
}

pub(super) fn delta() -> Deriver {
    of_numbers(
        "WIN_DELTA",
        "The value less the one `periods` rows earlier.",
    )
    .lowers(|input, change: Change| {
        let (_, change, data_type) = change.lower(input)?;
        Ok(Derivation::one(input.slot.output_name(), data_type, change))
    })
}

pub(super) fn percent_change() -> Deriver {
    of_numbers(
        "WIN_PCT_CHANGE",
        "The change from `periods` rows earlier, as a fraction of that value's size; null after 0.",
    )
    .lowers(|input, change: Change| {
        let (earlier, change, _) = change.lower(input)?;
        let size = datafusion_functions::math::expr_fn::abs(as_float(earlier));
        Ok(Derivation::float(
            input.slot.output_name(),
            ratio(change, size),
        ))
    })
}
