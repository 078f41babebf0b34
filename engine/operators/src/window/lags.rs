//! Windows that weight earlier rows by how far back they are.

use datafusion_expr::lit;
use pulse_diagnostics::Result;
use pulse_stats::CompensatedSum;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{FRAME_KEYS, of_numbers, order};
use crate::decimal::one_minus;
use crate::derivation::Deriver;
use crate::formula::evaluate_constant;
use crate::function::float_list;
use crate::ordered::frames::{EXPONENTIAL_MEAN, LAGGED_SUM};
use crate::{Derivation, Input, misconfigured};

#[derive(Deserialize, JsonSchema)]
struct Smoothing {
    /// The weight of the newest value, above 0 and at most 1.
    alpha: Option<f64>,
    /// In place of `alpha`: 1 less it.
    decay: Option<f64>,
}

pub(super) fn exponential_average() -> Deriver {
    of_numbers(
        "WIN_EWMA",
        "An exponentially weighted mean from the partition's first value on, whatever the `frame`.",
    )
    .keys(FRAME_KEYS)
    .lowers(|input, Smoothing { alpha, decay }| {
        let alpha = match (alpha, decay) {
            (Some(alpha), None) if alpha > 0.0 && alpha <= 1.0 => alpha,
            (None, Some(decay)) if (0.0..1.0).contains(&decay) => one_minus(decay),
            _ => {
                return Err(misconfigured(
                    "give one of `params.alpha`, above 0 and at most 1, and `params.decay`, from 0 and under 1",
                ));
            }
        };
        let mean = order(input)?.call(EXPONENTIAL_MEAN, [input.field().float(), lit(alpha)]);
        Ok(Derivation::float(input.slot.output_name(), mean))
    })
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kernel {
    Geometric,
    WeibullCdf,
    WeibullPdf,
}

#[derive(Deserialize, JsonSchema)]
struct DistributedLag {
    /// The weight of lag l is decay^l (`geometric`), exp(-(l/scale)^shape) (`weibull_cdf`) or the Weibull density at l+1 (`weibull_pdf`).
    kernel: Kernel,
    /// The furthest lag, from 1 to 10000. Any number here may be a formula of `params`.
    max_lag: Value,
    /// From 0 and under 1, for `geometric`.
    decay: Option<Value>,
    /// Above 0, for the Weibull kernels.
    shape: Option<Value>,
    /// Above 0, for the Weibull kernels.
    scale: Option<Value>,
    /// Divides by the sum of all the weights. The default is true.
    normalize: Option<bool>,
}

impl DistributedLag {
    /// From lag 0 on.
    fn weights(&self, input: &Input) -> Result<Vec<f64>> {
        let number = |key: &str, given: Option<&Value>, wanted: &str, fits: fn(&f64) -> bool| {
            let number = match given {
                Some(Value::String(formula)) => Some(evaluate_constant(formula, input.scope)?),
                other => other.and_then(Value::as_f64),
            };
            let fault = || misconfigured(format!("`params.{key}` must be {wanted}"));
            number.filter(fits).ok_or_else(fault)
        };
        let furthest = number(
            "max_lag",
            Some(&self.max_lag),
            "a whole number from 1 to 10000",
            |lag| (1.0..=10_000.0).contains(lag) && lag.fract() == 0.0,
        )?;
        let lags = (0..=furthest as u32).map(f64::from);
        let positive = |key, given| number(key, given, "a number above 0", |number| *number > 0.0);
        let (decay, shape, scale) = (
            self.decay.as_ref(),
            self.shape.as_ref(),
            self.scale.as_ref(),
        );
        match (self.kernel, decay, shape.or(scale)) {
            (Kernel::Geometric, _, None) => {
                let decay = number("decay", decay, "a number from 0 and under 1", |decay| {
                    (0.0..1.0).contains(decay)
                })?;
                Ok(lags.map(|lag| decay.powf(lag)).collect())
            }
            (Kernel::WeibullCdf, None, _) => {
                let (shape, scale) = (positive("shape", shape)?, positive("scale", scale)?);
                Ok(lags.map(|lag| (-(lag / scale).powf(shape)).exp()).collect())
            }
            (Kernel::WeibullPdf, None, _) => {
                let (shape, scale) = (positive("shape", shape)?, positive("scale", scale)?);
                let density =
                    |at: f64| shape / scale * ((shape - 1.0) * at.ln() - at.powf(shape)).exp();
                Ok(lags.map(|lag| density((lag + 1.0) / scale)).collect())
            }
            _ => Err(misconfigured(
                "`geometric` takes only `decay`, and the Weibull kernels only `shape` and `scale`; leave the other out",
            )),
        }
    }
}

pub(super) fn distributed_lag() -> Deriver {
    of_numbers(
        "WIN_DISTRIBUTED_LAG",
        "A weighted sum of this row and `max_lag` before it (adstock). Missing lags add 0.",
    )
    .lowers(|input, lag: DistributedLag| {
        let mut weights = lag.weights(input)?;
        let total = CompensatedSum::from_iter(weights.iter().copied()).value();
        if !(total > 0.0 && total.is_finite()) {
            return Err(misconfigured(
                "the kernel gives no lag a usable weight; change `shape` or `scale`",
            ));
        }
        while weights.pop_if(|weight| *weight == 0.0).is_some() {}
        if lag.normalize.unwrap_or(true) {
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
        let sum = order(input)?.call(LAGGED_SUM, [input.field().float(), float_list(weights)]);
        Ok(Derivation::float(input.slot.output_name(), sum))
    })
}
