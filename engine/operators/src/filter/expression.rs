//! The filter that takes a formula.

use super::Filter;
use crate::Intent::*;
use crate::catalogue::NoParams;
use crate::formula::{Site, compile};
use crate::{Info, misconfigured};

pub(super) fn expression() -> Filter {
    Info::new(
        "FILTER_EXPRESSION",
        "Keeps records for which the formula in `expression` is true; null is not true.",
    )
    .keys(&["expression"])
    .intents(&[Prepare])
    .lowers(|input, NoParams {}| {
        let text = input.slot.expression.as_deref().ok_or_else(|| {
            misconfigured("FILTER_EXPRESSION needs an `expression`, such as \"age >= 18\"")
        })?;
        Ok(compile(text, input.scope, Site::Filter)?.expr)
    })
}
