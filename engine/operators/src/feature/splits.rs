//! Features that deal records out at random or by time.

use std::sync::Arc;

use arrow::datatypes::{DataType, UInt64Type};
use datafusion_expr::{Expr, lit};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Intent::*;
use crate::derivation::Deriver;
use crate::function::{Function, float_list};
use crate::ordered::Over;
use crate::ordered::ranks::SHARE_INDEX;
use crate::{Derivation, Info, Kind, Kinds, Scope, misconfigured};

/// Of a `UInt64` n and a constant `Int64` seed: the nth output of SplitMix64, which gives no two
/// numbers the same one. The seed is mixed first, so that near seeds are unrelated.
const SEEDED_HASH: Function = Function {
    name: "seeded_hash",
    returns: |_| DataType::UInt64,
    run: |arguments| {
        let seed = mix(arguments.setting::<i64>(1)? as u64);
        let hash = |number: u64| {
            mix(number
                .wrapping_add(1)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .wrapping_add(seed))
        };
        Ok(Arc::new(
            arguments
                .primitives::<UInt64Type>(0)?
                .unary::<_, UInt64Type>(hash),
        ))
    },
};

fn mix(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A random number that a record keeps when others are added after it.
pub(super) fn lot(scope: &Scope, seed: i64) -> Expr {
    SEEDED_HASH.of([scope.record_number(), lit(seed)])
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Random,
    Temporal,
}

#[derive(Deserialize, JsonSchema)]
struct Split {
    /// Two or three shares that add up to 1.
    ratios: Vec<f64>,
    /// `random` (the default), or `temporal` to train on the earliest records.
    #[serde(default)]
    mode: Mode,
    /// For `random`. The default is 0.
    seed: Option<i64>,
    /// For `random`: a category whose levels are each split by these shares.
    stratify: Option<String>,
    /// For `temporal`: a date, datetime or integer. Equal values stay together.
    order_by: Option<String>,
}

pub(super) fn train_test() -> Deriver {
    Info::new(
        "FEAT_TRAIN_TEST_SPLIT",
        "A column `split` of 0, 1 and 2, in the shares that `ratios` gives.",
    )
    .intents(&[Prepare])
    .holds_records()
    .lowers(|input, Split { ratios, mode, seed, stratify, order_by }| {
        let is_whole = (ratios.iter().sum::<f64>() - 1.0).abs() <= 1e-6;
        if !(is_whole && (2..=3).contains(&ratios.len()) && ratios.iter().all(|&share| share >= 0.0)) {
            return Err(misconfigured(
                "`params.ratios` must be two or three shares that add up to 1, such as [0.8, 0.2]",
            ));
        }
        let (key, stratum) = match (mode, order_by) {
            (Mode::Random, None) => {
                let stratum = stratify.map(|name| input.other("stratify", &name, Kinds::LEVELS));
                (lot(input.scope, seed.unwrap_or(0)), stratum.transpose()?)
            }
            (Mode::Temporal, Some(name)) if seed.is_none() && stratify.is_none() => {
                let kinds = Kinds::TEMPORAL.and(Kind::Integer);
                (input.other("order_by", &name, kinds)?.expr(), None)
            }
            _ => {
                return Err(misconfigured(
                    "the mode `temporal` needs `params.order_by` and takes no `seed` or `stratify`; `random` takes no `order_by`",
                ));
            }
        };
        let over = Over::ascending([key.clone()]).within(stratum.map(|column| column.expr()));
        let name = input.slot.label.clone().unwrap_or_else(|| "split".into());
        Ok(Derivation::one(name, DataType::UInt8, over.call(SHARE_INDEX, [key, float_list(ratios)])))
    })
}
