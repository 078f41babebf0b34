//! Attributes: columns derived after the filters. Their statistics are of all filtered records,
//! never of one group.

mod history;
mod recodes;
mod scores;

use std::sync::LazyLock;

pub use history::PREVIOUS_STATE_NAME;

use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::derivation::Deriver;
use crate::formula::{self, Site};
use crate::{Derivation, Family, Info, Kind, Kinds, Weight, misconfigured};

pub static ATTRIBUTES: LazyLock<Family<Derivation>> = LazyLock::new(|| Family {
    list: "attributes",
    keys: &["label", "for_each"],
    operators: vec![
        formula(),
        scores::z_score(),
        scores::t_score(),
        scores::normalized(),
        scores::percentile(),
        recodes::date_part(),
        recodes::code_in(),
        recodes::set_has(),
        recodes::set_size(),
        history::previous_state(),
    ],
    unsupported: &[
        "ATTR_REG_FITTED",
        "ATTR_REG_RESIDUAL",
        "ATTR_REG_LEVERAGE",
        "ATTR_REG_INFLUENCE",
        "ATTR_REG_PREDICT",
        "ATTR_SCALE_SCORE",
        "ATTR_MAHALANOBIS",
        "ATTR_PC_SCORE",
        "ATTR_FACTOR_SCORE",
        "ATTR_SEM_SCORE",
        "ATTR_PROFILE_SIMILARITY",
        "ATTR_VEC_DISTANCE",
    ],
});

fn formula() -> Deriver {
    Info::new(
        "ATTR_FORMULA",
        "The value of `expression`: a number, a label or a decimal. A `field` only names the column.",
    )
    .may_accept(Kinds::ANY.and(Kind::Vector))
    .keys(&["expression", "weight"])
    .intents(&[Prepare])
    .lowers(|input, NoParams {}| {
        let (slot, scope) = (input.slot, input.scope);
        let weight = slot.weight.as_ref().unwrap_or(&scope.settings.weight);
        let weight = weight.as_ref().map(|spec| Weight::new(spec, scope)).transpose()?;
        let site = Site::Attribute { weight: weight.as_ref() };
        let formula = formula::compile(slot.expression.as_deref().unwrap_or_default(), scope, site)?;
        if !formula.uses_total && matches!(slot.weight, Some(Some(_))) {
            let message = "a weight changes only total(), which this formula does not use; leave `weight` out";
            return Err(misconfigured(message).with("reason", "weight_not_accepted"));
        }
        Ok(Derivation {
            weight: weight.filter(|_| formula.uses_total),
            ..Derivation::from_iter([(formula.column(slot.output_name()), formula.expr)])
        })
    })
}
