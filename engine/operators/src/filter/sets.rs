//! Filters on the members of a set.

use std::collections::BTreeSet;

use datafusion_expr::Expr;
use pulse_diagnostics::Result;

use super::Filter;
use super::values::{listed, of_values};
use crate::catalogue::NoParams;
use crate::function::sets::{HAS_ALL, HAS_ANY, HAS_EXACTLY};
use crate::function::{Function, label_list};
use crate::{Input, Kinds};

fn test(function: Function, input: &Input) -> Result<Expr> {
    let labels: BTreeSet<&str> = listed(input)?.iter().map(String::as_str).collect();
    input.field().check_labels(labels.iter().copied())?;
    Ok(function.of([input.field().expr(), label_list(labels)]))
}

pub(super) fn contains_any() -> Filter {
    of_values(
        "FILTER_SET_CONTAINS_ANY",
        "Keeps sets that hold at least one of `values`.",
        Kinds::SET,
    )
    .lowers(|input, NoParams {}| test(HAS_ANY, input))
}

pub(super) fn contains_all() -> Filter {
    of_values(
        "FILTER_SET_CONTAINS_ALL",
        "Keeps sets that hold all of `values`.",
        Kinds::SET,
    )
    .lowers(|input, NoParams {}| test(HAS_ALL, input))
}

pub(super) fn contains_none() -> Filter {
    of_values(
        "FILTER_SET_CONTAINS_NONE",
        "Keeps sets that hold none of `values`. Nulls are kept.",
        Kinds::SET,
    )
    .lowers(|input, NoParams {}| Ok(test(HAS_ANY, input)?.is_not_true()))
}

pub(super) fn equals() -> Filter {
    of_values(
        "FILTER_SET_EQUALS",
        "Keeps sets that hold exactly `values`.",
        Kinds::SET,
    )
    .lowers(|input, NoParams {}| test(HAS_EXACTLY, input))
}
