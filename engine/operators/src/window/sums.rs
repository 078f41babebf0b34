//! Windows that add up a frame or a whole partition, skipping nulls.

use datafusion_expr::{Expr, lit};
use pulse_diagnostics::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FRAME_KEYS, of_numbers, order, partitions};
use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::derivation::Deriver;
use crate::function::numbers::ratio;
use crate::ordered::frames::{FRAME_MEAN, FRAME_SUM, UNBOUNDED, sum_type};
use crate::summary::Summary;
use crate::{Column, Derivation, Input, Kind, Kinds, misconfigured};

/// The rows before and the rows after, as arguments.
fn frame(input: &Input, must_be_bounded: bool) -> Result<[Expr; 2]> {
    let example = match must_be_bounded {
        true => r#"{"preceding": 6, "following": 0}, with both bounds"#,
        false => r#"{"following": 0} for all rows up to this one"#,
    };
    let fault = || {
        misconfigured(format!(
            "{} needs a `frame`, such as {example}",
            input.operator
        ))
    };
    let frame = input.slot.frame.as_ref().ok_or_else(fault)?;
    if let Some(mode) = frame.mode.as_ref().filter(|mode| *mode != "rows") {
        return Err(misconfigured(format!(
            "a frame counts rows, so its `mode` must be \"rows\", not {mode:?}"
        )));
    }
    let bounds = [frame.preceding, frame.following];
    if must_be_bounded && bounds.contains(&None) {
        return Err(fault());
    }
    Ok(bounds.map(|bound| lit(bound.unwrap_or(UNBOUNDED))))
}

pub(super) fn running_sum() -> Deriver {
    of_numbers(
        "WIN_RUNNING_SUM",
        "The sum over `frame`; null if it holds no value. Without `following: 0` it runs to the end.",
    )
    .keys(FRAME_KEYS)
    .lowers(|input, NoParams {}| {
        let column = input.field();
        let [preceding, following] = frame(input, false)?;
        let sum = order(input)?.call(FRAME_SUM, [column.number(), preceding, following]);
        let data_type = match column.kind() {
            Kind::Boolean => sum_type(&arrow::datatypes::DataType::UInt8),
            _ => sum_type(&column.data_type),
        };
        Ok(Derivation::one(input.slot.output_name(), data_type, sum))
    })
}

fn average(input: &Input, [preceding, following]: [Expr; 2]) -> Result<Derivation> {
    let mean = order(input)?.call(FRAME_MEAN, [input.field().float(), preceding, following]);
    Ok(Derivation::float(input.slot.output_name(), mean))
}

pub(super) fn running_average() -> Deriver {
    of_numbers(
        "WIN_RUNNING_AVG",
        "The mean over `frame`. Without `following: 0` it runs to the end.",
    )
    .keys(FRAME_KEYS)
    .lowers(|input, NoParams {}| average(input, frame(input, false)?))
}

pub(super) fn moving_average() -> Deriver {
    of_numbers(
        "WIN_MOVING_AVG",
        "The mean over a `frame` with both bounds, which covers fewer rows at a partition's edges.",
    )
    .keys(FRAME_KEYS)
    .lowers(|input, NoParams {}| average(input, frame(input, true)?))
}

#[derive(Deserialize, JsonSchema)]
struct Share {
    /// Takes all rows up to this one, in the order of `order_by`.
    #[serde(default)]
    cumulative: bool,
}

impl Share {
    fn of(&self, column: &Column, input: &Input) -> Result<Expr> {
        let value = column.number();
        if self.cumulative {
            let over = order(input)?;
            let sum = |following: u32| {
                over.call(FRAME_SUM, [value.clone(), lit(UNBOUNDED), lit(following)])
            };
            return Ok(ratio(sum(0), sum(UNBOUNDED)));
        }
        if input
            .slot
            .order_by
            .as_ref()
            .is_some_and(|keys| !keys.is_empty())
        {
            let message =
                "`order_by` cannot change a share; leave it out, or set `params.cumulative`";
            return Err(misconfigured(message).with("reason", "order_by_not_accepted"));
        }
        let total = partitions(input)?.summary(Summary::Total, [column.value()]);
        Ok(ratio(value, total))
    }
}

pub(super) fn share() -> Deriver {
    of_numbers(
        "WIN_SHARE",
        "The value, or with `cumulative` its running sum, as a fraction of its partition's sum.",
    )
    .intents(&[Composition])
    .lowers(|input, share: Share| {
        Ok(Derivation::float(
            input.slot.output_name(),
            share.of(input.field(), input)?,
        ))
    })
}

#[derive(Deserialize, JsonSchema)]
struct Lift {
    /// The column whose share is the divisor.
    base: String,
    #[serde(flatten)]
    share: Share,
}

pub(super) fn lift() -> Deriver {
    of_numbers(
        "WIN_LIFT",
        "The row's share of `field` divided by its share of `base`.",
    )
    .intents(&[Composition, CompareGroups])
    .lowers(|input, Lift { base, share }| {
        let base = input.other("base", &base, Kinds::NUMERIC_OR_DECIMAL)?;
        let lift = ratio(share.of(input.field(), input)?, share.of(&base, input)?);
        Ok(Derivation::float(input.slot.output_name(), lift))
    })
}
