//! What a request would do, read off its analysis alone.

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_operators::Slot;
use serde_json::{Value, json};

use super::inspect::shards;
use crate::plan::Analysis;
use crate::{Envelope, Limit, Limits};

const SLOTS_SHOWN: usize = 10;

/// `written` is the request before its defaults.
pub(crate) fn predict(mut written: Value, analysis: Analysis, limits: &Limits) -> Result<Envelope> {
    let Analysis {
        request,
        cohort,
        shape,
        errors,
        warnings,
        report,
        ..
    } = analysis;
    request.expansion.restore(&mut written);
    let fields = &cohort.fields.fields;
    let slots = |slots: &[Slot]| -> Vec<Slot> {
        let outline = |slot: &Slot| Slot {
            operator: slot.operator.clone(),
            field: slot.field.clone(),
            label: slot.label.clone(),
            ..Slot::default()
        };
        slots.iter().map(outline).collect()
    };
    let mut data = json!({
        "valid": errors.is_empty(),
        "request": written,
        "schema_info": {"field_count": fields.len(), "fields": fields.iter().map(|field| &field.name).collect::<Vec<_>>()},
        "record_count": cohort.cohort.record_count(),
        "shards": shards(&cohort.cohort),
        "streamable": report.holds_records.is_empty(),
        "suggestions": errors.iter().filter_map(suggestion).collect::<Value>(),
        "defaults_applied": report.defaults,
        "aggregations": slots(&request.aggregations),
        "groups": slots(&request.groups),
        "filterers": slots(&request.filterers),
        "overlays_applied": [],
        "overlays_schema_divergence": [],
        "overlay_cost": {},
        "time_zones": report.time_zones,
    });
    let names_a_weight = report.weights.iter().any(|entry| entry["source"] != "none");
    let optional = [
        (
            "streamable_reasons",
            (!report.holds_records.is_empty()).then(|| json!(report.holds_records)),
        ),
        (
            "computed_before_filters",
            (!report.before_filters.is_empty()).then(|| json!(report.before_filters)),
        ),
        ("post_window", report.post_window),
        ("weights", names_a_weight.then(|| json!(report.weights))),
        ("for_each", request.expansion.describe()),
        ("return", shape.describe()),
    ];
    for (key, part) in optional {
        part.into_iter().for_each(|part| data[key] = part);
    }
    let write = |data: &Value| {
        Envelope::new(data, warnings.clone()).map(|envelope| envelope.with_errors(errors.clone()))
    };
    let is_too_long =
        |envelope: &Envelope| limits.check(Limit::ResponseBytes, envelope.to_json().len() as u64);
    let mut envelope = write(&data)?;
    // A wide cohort's names must not crowd out the verdict; inspect lists them.
    if is_too_long(&envelope).is_err() {
        data["schema_info"] = json!({"field_count": fields.len()});
        envelope = write(&data)?;
    }
    // Nor must an entry for each copy of a slot.
    if is_too_long(&envelope).is_err() && data.get("for_each").is_some() {
        let lists = [
            "aggregations",
            "defaults_applied",
            "time_zones",
            "weights",
            "streamable_reasons",
        ];
        for key in lists {
            if let Some(Value::Array(entries)) = data.get_mut(key) {
                entries.truncate(SLOTS_SHOWN);
            }
        }
        envelope = write(&data)?;
        let message =
            format!("every slot was checked, but each list shows only its first {SLOTS_SHOWN}");
        envelope.warnings.push(
            Diagnostic::new(codes::PULSE_RESULT_TRUNCATED, message).with("returned", SLOTS_SHOWN),
        );
    }
    is_too_long(&envelope).map(|()| envelope)
}

/// A request whose `for_each` cannot be expanded is invalid. One that cannot be decoded fails.
pub(crate) fn predict_unread(fault: Diagnostic) -> Result<Envelope> {
    let detail = |key| fault.details.get(key);
    let data = match fault.code {
        codes::PULSE_FOR_EACH_INVALID | codes::PULSE_FOR_EACH_EXPR_SPLICE => {
            json!({"valid": false})
        }
        codes::PULSE_LIMIT_EXCEEDED => json!({"valid": false, "limit_findings": [{
            "limit": detail("limit"),
            "configured": detail("configured"),
            "estimated": detail("observed"),
            "grade": "certain",
        }]}),
        _ => return Err(fault),
    };
    Ok(Envelope::new(&data, Vec::new())?.with_errors(vec![fault]))
}

/// An error's own suggestions, with its path spelt as `["Groups", "0", "Field"]`.
fn suggestion(error: &Diagnostic) -> Option<Value> {
    let proposed = error
        .details
        .get("suggestions")?
        .as_array()
        .filter(|proposed| !proposed.is_empty())?;
    let parts = error
        .details
        .get("path")?
        .as_str()?
        .split(['.', '[', ']'])
        .filter(|part| !part.is_empty());
    let capitalise = |word: &str| {
        word.chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(word.chars().skip(1))
            .collect::<String>()
    };
    let path: Vec<String> = parts
        .map(|part| part.split('_').map(capitalise).collect())
        .collect();
    let confidence = if proposed.len() == 1 { 0.9 } else { 0.6 };
    Some(
        json!({"path": path, "reason": error.message, "proposed": proposed, "confidence": confidence}),
    )
}
