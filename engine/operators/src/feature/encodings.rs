//! Features that turn a category into numbers.

use arrow::datatypes::DataType;
use datafusion_expr::{Expr, cast, lit, when};
use hashbrown::HashSet;
use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::Deserialize;

use super::name;
use super::splits::lot;
use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::derivation::{Deriver, flag};
use crate::formula::{self, Site};
use crate::function::numbers::{as_float, ratio};
use crate::ordered::Over;
use crate::summary::Summary;
use crate::{Derivation, Info, Input, Kinds, misconfigured};

const fn of_levels(name: &'static str, summary: &'static str) -> Info {
    Info::new(name, summary)
        .accepts(Kinds::LEVELS)
        .intents(&[Prepare])
}

fn only_if(test: Expr, value: Expr) -> Result<Expr> {
    when(test, value).end().map_err(Diagnostic::internal)
}

fn either(test: Expr, value: Expr, otherwise: Expr) -> Result<Expr> {
    when(test, value)
        .otherwise(otherwise)
        .map_err(Diagnostic::internal)
}

pub(super) fn one_hot() -> Deriver {
    of_levels(
        "FEAT_ONE_HOT",
        "A 0/1 column `<field>_<label>` for every label, used or not. A null is 0 in all.",
    )
    .lowers(|input, NoParams {}| {
        let (column, stem) = (input.field(), name(input, "", ""));
        let level = |label: &str, test| {
            flag(
                format!("{stem}_{}", label.replace(char::is_whitespace, "_")),
                test,
            )
        };
        let Some(labels) = &column.labels else {
            let levels = [
                level("0", column.expr().is_false()),
                level("1", column.expr().is_true()),
            ];
            return Ok(Derivation::from_iter(levels));
        };
        let most = input.scope.settings.most_derived_columns;
        if most.is_some_and(|most| labels.len() as u64 > most) {
            return Ok(Derivation {
                excess_columns: labels.len(),
                ..Derivation::default()
            });
        }
        let mut seen = HashSet::new();
        let labels = labels.iter().filter(|label| seen.insert(*label));
        Ok(labels
            .map(|label| level(label, column.expr().eq(lit(label)).is_true()))
            .collect())
    })
}

pub(super) fn frequency() -> Deriver {
    of_levels(
        "FEAT_FREQUENCY_ENCODE",
        "The label's share of the records that have one, as `FREQ_<field>`.",
    )
    .holds_records()
    .lowers(|input, NoParams {}| {
        let level = input.field().expr();
        let count = |over: Over| over.summary(Summary::Count, [level.clone()]);
        let share = ratio(
            count(Over::default().within([level.clone()])),
            count(Over::default()),
        );
        Ok(Derivation::float(
            name(input, "FREQ_", ""),
            only_if(level.is_not_null(), share)?,
        ))
    })
}

#[derive(Deserialize, JsonSchema)]
struct Target {
    /// The number to average.
    target: String,
    /// How many records' worth of the overall mean each label gets. The default is 0.
    #[serde(default)]
    smoothing: f64,
    /// A formula that is true of the training records, such as `split == 0`.
    fit_on: Option<String>,
    /// From 2 to 100: a training record gets the mean of the other folds only.
    #[serde(default)]
    folds: u64,
    /// Seeds the folds.
    rng_seed: Option<i64>,
}

impl Target {
    fn fold(&self, input: &Input) -> Result<Option<Expr>> {
        match (self.folds, self.rng_seed) {
            (0, None) => Ok(None),
            (2..=100, seed) => {
                let fold = lot(input.scope, seed.unwrap_or(0)) % lit(self.folds);
                Ok(Some(cast(fold, DataType::UInt8)))
            }
            _ => Err(misconfigured(
                "`params.folds` must be from 2 to 100, or left out along with `rng_seed`",
            )),
        }
    }

    fn encoding(&self, input: &Input) -> Result<Expr> {
        if self.smoothing < 0.0 {
            return Err(misconfigured("`params.smoothing` must be 0 or more"));
        }
        let mut target = input
            .other("target", &self.target, Kinds::NUMERIC_OR_DECIMAL)?
            .float();
        let mut fold = self.fold(input)?;
        if let Some(text) = &self.fit_on {
            let trains = formula::compile(text, input.scope, Site::Filter)?.expr;
            // The other records share a fold that has no targets, so they lose none.
            fold = fold.map(|fold| only_if(trains.clone(), fold)).transpose()?;
            target = only_if(trains, target)?;
        }
        let trained = |summary, keys: &[Expr]| {
            let within = |fold: Option<&Expr>| {
                let over = Over::default().within(keys.iter().chain(fold).cloned());
                as_float(over.summary(summary, [target.clone()]))
            };
            fold.iter()
                .fold(within(None), |all, own| all - within(Some(own)))
        };
        let level = [input.field().expr()];
        let overall = ratio(trained(Summary::Total, &[]), trained(Summary::Count, &[]));
        let count = trained(Summary::Count, &level);
        let smoothed = ratio(
            trained(Summary::Total, &level) + lit(self.smoothing) * overall.clone(),
            count.clone() + lit(self.smoothing),
        );
        only_if(
            input.field().expr().is_not_null(),
            either(count.gt(lit(0.0)), smoothed, overall)?,
        )
    }
}

pub(super) fn target() -> Deriver {
    of_levels(
        "FEAT_TARGET_ENCODE",
        "The label's mean of `target` over the training records, as `TARGET_<field>`.",
    )
    .holds_records()
    .lowers(|input, target: Target| {
        let name = name(input, "TARGET_", "");
        let leak = target.fit_on.is_none().then(|| {
            let message = format!(
                "{name:?} is fitted on every record, so a model tested on them has seen their targets; set `params.fit_on`"
            );
            Diagnostic::new(codes::PULSE_FEAT_TARGET_LEAKAGE_RISK, message).with("label", &name)
        });
        Ok(Derivation {
            warnings: Vec::from_iter(leak),
            ..Derivation::float(name, target.encoding(input)?)
        })
    })
}
