//! Aggregators that score predictions.

use std::sync::Arc;

use arrow::array::Float64Array;
use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, lit, when};
use datafusion_functions::math::expr_fn::abs;
use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::Deserialize;

use super::measure::{count_where, size_where, total_where};
use super::{Aggregator, Figure};
use crate::Intent::*;
use crate::Weights::*;
use crate::function::numbers::{SQUARE_ROOT, ratio};
use crate::function::{Function, raise};
use crate::summary::{Rank, Summary};
use crate::{Info, Input, Kind, Kinds, misconfigured};

const SCORED: Kinds = Kinds::PLAIN.and(Kind::Boolean);

const fn info(name: &'static str, summary: &'static str) -> Info {
    Info::new(name, summary)
        .accepts(SCORED)
        .weights(Both)
        .intents(&[Drivers])
}

#[derive(Deserialize, JsonSchema)]
struct Prediction {
    /// The predicted values; `field` holds the actual ones.
    prediction_field: String,
}

/// The mean of `loss` of the error and the actual value, over the rows that have both values.
fn mean_loss(
    input: &Input,
    prediction: Prediction,
    only: Option<Expr>,
    loss: fn(Expr, Expr) -> Expr,
) -> Result<Figure> {
    let (actual, predicted) = (
        input.field(),
        input.other("prediction_field", &prediction.prediction_field, SCORED)?,
    );
    let has_actual = actual.expr().is_not_null();
    let is_scored = [has_actual.clone(), predicted.expr().is_not_null()]
        .into_iter()
        .chain(only)
        .reduce(Expr::and);
    let total = total_where(
        loss(actual.float() - predicted.float(), actual.float()),
        input.weight.as_ref(),
        is_scored.clone(),
    );
    let size = size_where(input.weight.as_ref(), is_scored.clone());
    Ok(Figure::new(ratio(total.clone(), size.clone()))
        .with("loss_sum", total)
        .with("weight_sum", size)
        .with("n_scored", count_where(is_scored))
        .with(
            "n_null_prediction",
            count_where(Some(has_actual.and(predicted.expr().is_null()))),
        ))
}

pub(super) fn mean_absolute_error() -> Aggregator {
    info("AGG_MAE", "The mean absolute error of a prediction.").lowers(|input, prediction| {
        Ok(mean_loss(input, prediction, None, |error, _| abs(error))?.named("mae"))
    })
}

pub(super) fn root_mean_squared_error() -> Aggregator {
    info(
        "AGG_RMSE",
        "The root of the mean squared error of a prediction.",
    )
    .lowers(|input, prediction| {
        let squared =
            mean_loss(input, prediction, None, |error, _| error.clone() * error)?.named("mse");
        Ok(Figure {
            value: SQUARE_ROOT.of([squared.value.clone()]),
            ..squared
        }
        .named("rmse"))
    })
}

pub(super) fn mean_absolute_percentage_error() -> Aggregator {
    info(
        "AGG_MAPE",
        "The mean absolute error as a fraction of the actual value, leaving out actual zeros.",
    )
    .lowers(|input, prediction| {
        let is_zero = abs(input.field().float()).eq(lit(0.0));
        let figure = mean_loss(
            input,
            prediction,
            Some(!is_zero.clone()),
            |error, actual| abs(error / actual),
        )?;
        Ok(figure
            .named("mape")
            .with("n_zero_actual", count_where(Some(is_zero))))
    })
}

/// 1 where a 0/1 outcome equals the constant second argument, and -1 where it does not.
const OUTCOME_SIGN: Function = Function {
    name: "outcome_sign",
    returns: |_| DataType::Float64,
    run: |arguments| {
        let (outcomes, positive) = (arguments.floats(0)?, arguments.setting::<f64>(1)?);
        let sign = |outcome: f64| match outcome {
            0.0 | 1.0 => Ok(if outcome == positive { 1.0 } else { -1.0 }),
            _ => {
                let message = format!(
                    "`outcome` must hold only 0 and 1, and holds {outcome}; recode it with a formula"
                );
                Err(raise(Diagnostic::new(
                    codes::PROCESSING_AUC_OUTCOME_NOT_BINARY,
                    message,
                )))
            }
        };
        let signs: Float64Array = outcomes.try_unary(sign)?;
        Ok(Arc::new(signs))
    },
};

#[derive(Deserialize, JsonSchema)]
struct Outcome {
    /// A field of 0 and 1; `field` holds the scores.
    outcome: String,
    /// Which outcome is the positive one: 1 (the default) or 0.
    positive: Option<u8>,
}

pub(super) fn area_under_curve() -> Aggregator {
    let summary = "The area under the ROC curve: the share of positive and negative pairs that the score orders rightly.";
    info("AGG_AUC", summary)
        .holds_records()
        .lowers(|input, Outcome { outcome, positive }| {
            if positive > Some(1) {
                return Err(misconfigured("`params.positive` must be 1 or 0"));
            }
            let (score, outcome) = (input.field(), input.other("outcome", &outcome, SCORED)?);
            let sign = OUTCOME_SIGN.of([outcome.float(), lit(f64::from(positive.unwrap_or(1)))]);
            let signed = input
                .weight
                .as_ref()
                .map_or(sign.clone(), |weight| sign.clone() * weight.float());
            let read = |rank| Summary::Rank(rank).of([score.value(), signed.clone()]);
            let scored =
                |condition: Expr| count_where(Some(score.expr().is_not_null().and(condition)));
            let area = read(Rank::Auc);
            let error = if input.weight.is_some() {
                lit(ScalarValue::Float64(None))
            } else {
                read(Rank::AucError)
            };
            let end = |side: f64| {
                let end =
                    area.clone() + lit(side * pulse_stats::normal_quantile(0.975)) * error.clone();
                when(end.clone().lt(lit(0.0)), lit(0.0))
                    .when(end.clone().gt(lit(1.0)), lit(1.0))
                    .otherwise(end)
                    .map_err(Diagnostic::recover)
            };
            let figure = Figure::new(area.clone())
                .named("auc")
                .with("gini", lit(2.0) * area.clone() - lit(1.0))
                .with("n_pos", scored(sign.clone().gt(lit(0.0))))
                .with("n_neg", scored(sign.lt(lit(0.0))))
                .with("n_null_outcome", scored(outcome.expr().is_null()))
                .with("ci_lower", end(-1.0)?)
                .with("ci_upper", end(1.0)?)
                .with("se", error)
                .with("conf_level", lit(0.95));
            Ok(if input.weight.is_some() {
                figure.with("se_note", lit("PULSE_AUC_DELONG_WEIGHTED"))
            } else {
                figure
            })
        })
}
