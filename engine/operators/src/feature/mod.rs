//! Features: columns derived before the filters, so their statistics are of every record.

mod encodings;
mod numbers;
mod splits;

use std::sync::LazyLock;

use arrow::datatypes::DataType;

use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::derivation::Deriver;
use crate::zone::ZONE_KEYS;
use crate::{Clock, Column, Derivation, Family, Info, Input, Kind, Kinds};

pub static FEATURES: LazyLock<Family<Derivation>> = LazyLock::new(|| Family {
    list: "features",
    keys: &["label", "for_each"],
    operators: vec![
        numbers::logarithm(),
        numbers::square_root(),
        numbers::powers(),
        numbers::buckets(),
        encodings::one_hot(),
        encodings::frequency(),
        encodings::target(),
        date_features(),
        splits::train_test(),
    ],
    unsupported: &[],
});

/// The slot's label, or else its field's name between `before` and `after`.
fn name(input: &Input, before: &str, after: &str) -> String {
    let default = || format!("{before}{}{after}", input.field().name);
    input.slot.label.clone().unwrap_or_else(default)
}

fn date_features() -> Deriver {
    Info::new(
        "FEAT_DATE_FEATURES",
        "Columns `<field>_year`, `_month`, `_day`, `_dow` (Monday is 1), `_quarter` and, of a datetime, `_hour`.",
    )
    .accepts(Kinds::TEMPORAL)
    .keys(ZONE_KEYS)
    .intents(&[Prepare, ChangeOverTime])
    .lowers(|input, NoParams {}| {
        let (column, clock, stem) = (input.field(), Clock::of(input)?, name(input, "", ""));
        let hour = (column.kind() == Kind::DateTime).then_some("hour");
        let derive = |suffix| {
            let part = if suffix == "dow" { "iso_weekday" } else { suffix };
            (Column::derived(format!("{stem}_{suffix}"), DataType::Int32), clock.part(column, part))
        };
        Ok(["year", "month", "day", "dow", "quarter"].into_iter().chain(hour).map(derive).collect())
    })
}
