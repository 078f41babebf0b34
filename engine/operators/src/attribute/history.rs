//! A subject's state the time before.

use datafusion_expr::{Expr, lit, when};
use datafusion_functions::core::expr_fn::named_struct;
use pulse_diagnostics::{Diagnostic, codes};
use serde_json::Value;

use crate::Intent::*;
use crate::aggregate::count_where;
use crate::catalogue::NoParams;
use crate::derivation::Deriver;
use crate::ordered::Over;
use crate::ordered::neighbours::{PAST_OF, PREVIOUS_STATE, Past};
use crate::{Audit, Column, Derivation, Info, Kinds, Weights, misconfigured};

/// The one attribute that is computed before the filters.
pub const PREVIOUS_STATE_NAME: &str = "ATTR_PREVIOUS_STATE";

pub(super) fn previous_state() -> Deriver {
    Info::new(
        PREVIOUS_STATE_NAME,
        "The value at the subject's last earlier time, found before the filters, which can read it.",
    )
    .accepts(Kinds::LEVELS)
    .keys(&["subject_field", "order_field"])
    .weights(Weights::Unsupported)
    .intents(&[ChangeOverTime, Prepare])
    .holds_records()
    .lowers(|input, NoParams {}| {
        let (Some(subject), Some(time)) = (&input.slot.subject_field, &input.slot.order_field) else {
            return Err(misconfigured(format!(
                "{PREVIOUS_STATE_NAME} needs a `subject_field` and an `order_field`, beside `field`"
            )));
        };
        let subject = input.other("subject_field", subject, Kinds::SCALAR)?.comparable();
        let time = input.other("order_field", time, Kinds::TEMPORAL)?.expr();
        // Records with no subject are no one's history.
        let time = when(subject.clone().is_not_null(), time).end().map_err(Diagnostic::internal)?;
        let (state, over) = (input.field(), Over::ascending([time.clone()]).within([subject]));
        let column = Column {
            labels: state.labels.clone(),
            ..Column::derived(input.slot.output_name(), state.data_type.clone())
        };
        let arguments = [state.expr(), time];
        Ok(Derivation {
            audit: Some(Audit {
                outcome: over.call(PAST_OF, arguments.clone()),
                components,
                warning,
            }),
            ..Derivation::from_iter([(column, over.call(PREVIOUS_STATE, arguments))])
        })
    })
}

fn components(past: Expr) -> Expr {
    let count = |wanted: Past| count_where(Some(past.clone().eq(lit(wanted as u8))));
    let own = [
        ("n_ambiguous", count(Past::Ambiguous)),
        ("n_first", count(Past::FirstRow) + count(Past::FirstTime)),
        ("n_gap", count(Past::Null)),
        ("n_subjects", count(Past::FirstRow)),
    ];
    named_struct(vec![
        lit("n"),
        count(Past::Known),
        lit("n_null"),
        count_where(None) - count(Past::Known),
        lit("operator"),
        named_struct(
            own.into_iter()
                .flat_map(|(name, count)| [lit(name), count])
                .collect(),
        ),
    ])
}

fn warning(label: &str, components: &Value) -> Option<Diagnostic> {
    let records = components["operator"]["n_ambiguous"]
        .as_u64()
        .filter(|&records| records > 0)?;
    let message = format!(
        "{label:?} is null for {records} records, as their subject has records that disagree at the time before; use a finer `order_field`"
    );
    let warning = Diagnostic::new(codes::PULSE_PREVIOUS_STATE_AMBIGUOUS_TIE, message);
    Some(warning.with("label", label).with("count", records))
}
