//! Features of a number.

use arrow::datatypes::DataType;
use datafusion_expr::{Expr, lit};
use schemars::JsonSchema;
use serde::Deserialize;

use super::name;
use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::derivation::Deriver;
use crate::function::numbers::{RANGE_INDEX, SQUARE_ROOT, map_floats};
use crate::function::{Function, float_list};
use crate::ordered::Over;
use crate::ordered::quantiles::TIED_BUCKET;
use crate::{Column, Derivation, Info, Kinds, misconfigured};

const LOG_OF_ONE_MORE: Function = Function {
    name: "log_of_one_more",
    returns: |_| DataType::Float64,
    run: |arguments| map_floats(arguments, f64::ln_1p),
};

/// Of a float and a constant `Int32`.
const WHOLE_POWER: Function = Function {
    name: "whole_power",
    returns: |_| DataType::Float64,
    run: |arguments| {
        let exponent = arguments.setting(1)?;
        map_floats(arguments, |base| base.powi(exponent))
    },
};

const fn of_numbers(name: &'static str, summary: &'static str) -> Info {
    Info::new(name, summary)
        .accepts(Kinds::NUMERIC_OR_DECIMAL)
        .intents(&[Prepare])
}

pub(super) fn logarithm() -> Deriver {
    of_numbers(
        "FEAT_LOG",
        "ln(1 + x), as `LOG_<field>`; null from -1 down.",
    )
    .lowers(|input, NoParams {}| {
        let value = LOG_OF_ONE_MORE.of([input.field().float()]);
        Ok(Derivation::float(name(input, "LOG_", ""), value))
    })
}

pub(super) fn square_root() -> Deriver {
    of_numbers(
        "FEAT_SQRT",
        "The square root, as `SQRT_<field>`; null below 0.",
    )
    .lowers(|input, NoParams {}| {
        let value = SQUARE_ROOT.of([input.field().float()]);
        Ok(Derivation::float(name(input, "SQRT_", ""), value))
    })
}

#[derive(Deserialize, JsonSchema)]
struct Powers {
    /// The highest power, from 2 to 10.
    degree: i32,
}

pub(super) fn powers() -> Deriver {
    of_numbers(
        "FEAT_POLY",
        "One column `<field>_poly_<k>` for each power from 2 to `degree`.",
    )
    .lowers(|input, Powers { degree }| {
        if !(2..=10).contains(&degree) {
            return Err(misconfigured(format!(
                "`params.degree` must be from 2 to 10, not {degree}"
            )));
        }
        let stem = name(input, "", "_poly");
        let power = |exponent: i32| {
            let column = Column::derived(format!("{stem}_{exponent}"), DataType::Float64);
            (
                column,
                WHOLE_POWER.of([input.field().float(), lit(exponent)]),
            )
        };
        Ok((2..=degree).map(power).collect())
    })
}

#[derive(Deserialize, JsonSchema)]
struct Buckets {
    /// The cuts, in any order.
    boundaries: Option<Vec<f64>>,
    /// In place of `boundaries`: this many buckets, as even as ties allow.
    quantiles: Option<u32>,
}

fn cuts_below(column: &Column, mut cuts: Vec<f64>) -> Expr {
    cuts.sort_by(f64::total_cmp);
    // A range includes its start, so each starts at the first value above a cut.
    let above = cuts.into_iter().map(|cut| match column.data_type {
        DataType::Float32 => (cut as f32).next_up().into(),
        _ => cut.next_up(),
    });
    let starts = [f64::NEG_INFINITY].into_iter().chain(above.clone());
    let ends = above.chain([f64::INFINITY]);
    RANGE_INDEX.of([
        column.number(),
        float_list(starts.collect()),
        float_list(ends.collect()),
    ])
}

pub(super) fn buckets() -> Deriver {
    of_numbers(
        "FEAT_BUCKETIZE",
        "How many cuts lie below the value, as `BUCKET_<field>`: a bucket includes its high end.",
    )
    .lowers(|input, Buckets { boundaries, quantiles }| {
        let column = input.field();
        let bucket = match (boundaries, quantiles) {
            (Some(cuts), None) if !cuts.is_empty() => cuts_below(column, cuts),
            (None, Some(count @ 1..)) => {
                Over::ascending([input.scope.record_number()]).call(TIED_BUCKET, [column.comparable_number(), lit(count)])
            }
            _ => {
                return Err(misconfigured(
                    "give one of `params.boundaries`, a list of cuts, and `params.quantiles`, a number of buckets",
                ));
            }
        };
        Ok(Derivation::one(name(input, "BUCKET_", ""), DataType::UInt32, bucket))
    })
}
