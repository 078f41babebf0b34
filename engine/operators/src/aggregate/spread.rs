//! Aggregators of spread and shape, and confidence intervals.

use arrow::datatypes::DataType;
use datafusion_expr::{Expr, lit};
use datafusion_functions::core::expr_fn::named_struct;
use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::Deserialize;

use super::measure::Measure;
use super::{Aggregator, Figure};
use crate::Intent::*;
use crate::Weights::*;
use crate::catalogue::NoParams;
use crate::function::numbers::{SQUARE_ROOT, STUDENT_QUANTILE, ratio};
use crate::summary::{DecimalFigure, Moment, Summary};
use crate::{Info, Input, Kinds, misconfigured};

#[derive(Deserialize, JsonSchema)]
struct Freedom {
    /// 0 (the default) for the population form, 1 for the sample form.
    #[serde(default)]
    ddof: u8,
}

fn with_moments(figure: Figure, measure: &Measure) -> Figure {
    figure
        .with("mean", measure.moment(Moment::Mean))
        .with("m2", measure.moment(Moment::M2))
}

fn spread(input: &Input, Freedom { ddof }: Freedom, is_root: bool) -> Result<Figure> {
    if ddof > 1 {
        return Err(misconfigured(format!(
            "`params.ddof` must be 0 or 1, not {ddof}"
        )));
    }
    let (measure, is_sample) = (Measure::of(input)?, ddof == 1);
    if let DataType::Decimal128(_, scale) = measure.data_type {
        let figure = if is_root {
            DecimalFigure::Deviation { is_sample }
        } else {
            DecimalFigure::Variance { is_sample }
        };
        if scale > 19 {
            let message = "the exact variance would need more than 38 decimal places; work on float(field) in a formula instead";
            return Err(Diagnostic::new(codes::PULSE_DECIMAL_OVERFLOW, message));
        }
        return Ok(Figure::decimal(
            Summary::Decimal(figure).of([measure.value]),
        ));
    }
    let variance = if is_sample {
        measure.sample_variance()
    } else {
        measure.moment(Moment::PopulationVariance)
    };
    let figure = if is_root {
        Figure::new(SQUARE_ROOT.of([variance.clone()])).named("stddev")
    } else {
        Figure::new(variance.clone())
    };
    Ok(with_moments(figure, &measure).with("variance", variance))
}

const fn spread_info(name: &'static str, summary: &'static str, kinds: Kinds) -> Info {
    Info::new(name, summary)
        .accepts(kinds)
        .weights(Both)
        .intents(&[Describe, DistributionShape])
}

pub(super) fn variance() -> Aggregator {
    spread_info(
        "AGG_VARIANCE",
        "The variance: of the population unless `ddof` is 1.",
        Kinds::NUMERIC_OR_DECIMAL,
    )
    .lowers(|input, freedom| spread(input, freedom, false))
}

pub(super) fn standard_deviation() -> Aggregator {
    spread_info(
        "AGG_STDDEV",
        "The standard deviation: of the population unless `ddof` is 1.",
        Kinds::NUMERIC_OR_DECIMAL,
    )
    .lowers(|input, freedom| spread(input, freedom, true))
}

pub(super) fn welford() -> Aggregator {
    spread_info(
        "AGG_WELFORD",
        "`{mean, variance, n}`, with the sample variance.",
        Kinds::PLAIN,
    )
    .lowers(|input, NoParams {}| {
        let measure = Measure::of(input)?;
        let variance = measure.sample_variance();
        let parts = [
            ("mean", measure.moment(Moment::Mean)),
            ("variance", variance.clone()),
            ("n", measure.rows()),
        ];
        let figure = Figure::new(named_struct(
            parts
                .into_iter()
                .flat_map(|(name, part)| [lit(name), part])
                .collect(),
        ));
        Ok(with_moments(figure, &measure)
            .with("stddev", SQUARE_ROOT.of([variance.clone()]))
            .with("variance", variance))
    })
}

pub(super) fn skewness() -> Aggregator {
    spread_info(
        "AGG_SKEWNESS",
        "Skewness g1, with no adjustment for small samples.",
        Kinds::NUMERIC,
    )
    .lowers(|input, NoParams {}| {
        let measure = Measure::of(input)?;
        let figure = Figure::new(measure.moment(Moment::Skewness)).named("skewness");
        Ok(with_moments(figure, &measure).with("m3", measure.moment(Moment::M3)))
    })
}

pub(super) fn kurtosis() -> Aggregator {
    spread_info(
        "AGG_KURTOSIS",
        "Excess kurtosis g2, with no adjustment for small samples.",
        Kinds::NUMERIC,
    )
    .lowers(|input, NoParams {}| {
        let measure = Measure::of(input)?;
        let figure = Figure::new(measure.moment(Moment::Kurtosis)).named("kurtosis");
        Ok(with_moments(figure, &measure)
            .with("m3", measure.moment(Moment::M3))
            .with("m4", measure.moment(Moment::M4)))
    })
}

pub(super) fn z_score() -> Aggregator {
    Info::new(
        "AGG_ZSCORE",
        "The mean z-score, which is 0 wherever values vary. For each record's, use ATTR_ZSCORE.",
    )
    .accepts(Kinds::NUMERIC)
    .weights(Meaningless)
    .intents(&[DistributionShape])
    .lowers(|input, NoParams {}| {
        let measure = Measure::of(input)?;
        let deviation = SQUARE_ROOT.of([measure.moment(Moment::PopulationVariance)]);
        Ok(Figure::new(ratio(lit(0.0), deviation.clone()))
            .with("pop_mean", measure.moment(Moment::Mean))
            .with("pop_stddev", deviation))
    })
}

#[derive(Deserialize, JsonSchema)]
struct Interval {
    /// Between 0 and 1. The default is 0.95.
    confidence: Option<f64>,
    /// The default is Student's `t`.
    method: Option<Method>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Method {
    T,
    Normal,
}

fn interval(
    name: &'static str,
    summary: &'static str,
    end: &'static str,
    step: fn(Expr, Expr) -> Expr,
) -> Aggregator {
    let info = Info::new(name, summary)
        .accepts(Kinds::NUMERIC)
        .weights(Both)
        .intents(&[Describe, CompareGroups]);
    info.lowers(move |input, Interval { confidence, method }| {
        let confidence = confidence.unwrap_or(0.95);
        if !(confidence > 0.0 && confidence < 1.0) {
            return Err(misconfigured(format!(
                "`params.confidence` must be between 0 and 1, such as 0.95, not {confidence}"
            )));
        }
        let (measure, probability) = (Measure::of(input)?, 0.5 + confidence / 2.0);
        let (mean, size) = (measure.moment(Moment::Mean), measure.effective_size());
        let error = SQUARE_ROOT.of([ratio(measure.sample_variance(), size.clone())]);
        let critical = match method {
            Some(Method::Normal) => lit(pulse_stats::normal_quantile(probability)),
            Some(Method::T) | None => STUDENT_QUANTILE.of([size - lit(1.0), lit(probability)]),
        };
        let figure = Figure::new(step(mean.clone(), critical.clone() * error.clone())).named(end);
        Ok(figure
            .with("mean", mean)
            .with("stderr", error)
            .with("alpha", lit(crate::decimal::one_minus(confidence)))
            .with("t_critical", critical))
    })
}

pub(super) fn interval_lower() -> Aggregator {
    interval(
        "AGG_CI_LOWER",
        "The lower end of a confidence interval for the mean.",
        "lower",
        |mean, margin| mean - margin,
    )
}

pub(super) fn interval_upper() -> Aggregator {
    interval(
        "AGG_CI_UPPER",
        "The upper end of a confidence interval for the mean.",
        "upper",
        |mean, margin| mean + margin,
    )
}
