//! Cuts an answer to `max_response_bytes`, at a whole item and never silently.

use std::ops::Range;

use pulse_diagnostics::{Diagnostic, Result, codes};

use crate::{Envelope, Limit, Limits};

/// The longest answer that fits.
///
/// `wanted` numbers the items that were asked for, of which the first `at_hand` can be written.
/// `write` gives the answer with that many items, and with the warning that says it was cut.
pub(crate) fn fit(
    limits: &Limits,
    items: &str,
    wanted: Range<u64>,
    at_hand: usize,
    write: impl Fn(usize, Option<Diagnostic>) -> Result<Envelope>,
) -> Result<Envelope> {
    let Some(most) = limits.get(Limit::ResponseBytes) else {
        return write(at_hand, None);
    };
    let attempt = |count: usize| -> Result<(Envelope, u64)> {
        let (total, next) = (wanted.end, wanted.start + count as u64);
        let warning = (next < total).then(|| {
            let message = format!("{count} of {total} {items} fit in one answer; send \"offset\": {next} for the next ones");
            Diagnostic::new(codes::PULSE_RESULT_TRUNCATED, message).with("total", total).with("returned", count).with("next_offset", next)
        });
        let envelope = write(count, warning)?;
        let bytes = envelope.to_json().len() as u64;
        Ok((envelope, bytes))
    };
    // Doubling up from a few items never writes much more than fits, however long they are.
    let (mut best, mut fitting, mut too_many) = (None, 0, None);
    let mut count = at_hand.min(32);
    loop {
        match attempt(count)? {
            (envelope, bytes) if bytes <= most => (best, fitting) = (Some(envelope), count),
            (_, bytes) if count <= 1 => {
                return Err(limits.exceeded(Limit::ResponseBytes, Some(bytes)));
            }
            _ => too_many = Some(count),
        }
        count = too_many.map_or(at_hand.min(4 * count), |too_many: usize| {
            too_many.midpoint(fitting)
        });
        if let Some(envelope) = best.take_if(|_| count == fitting) {
            return Ok(envelope);
        }
    }
}

/// The first `notes` that fit in a quarter of an answer, and a warning that counts the rest.
/// A long one keeps only its code and the start of its message.
pub(crate) fn abridge(limits: &Limits, mut notes: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let Some(most) = limits.get(Limit::ResponseBytes) else {
        return notes;
    };
    let (total, mut bytes) = (notes.len(), 0);
    let size = |note: &Diagnostic| serde_json::to_string(note).map_or(0, |text| text.len() as u64);
    notes.retain_mut(|note| {
        if size(note) > most / 8 {
            let start = note.message.floor_char_boundary(most as usize / 32);
            let cut = if start < note.message.len() {
                "…"
            } else {
                ""
            };
            *note = Diagnostic::new(note.code, format!("{}{cut}", &note.message[..start]));
        }
        bytes += size(note);
        bytes <= most / 4
    });
    let returned = notes.len();
    notes.extend((returned < total).then(|| {
        let message = format!(
            "{returned} of {total} warnings fit in the answer; the command line gives them all"
        );
        Diagnostic::new(codes::PULSE_RESULT_TRUNCATED, message)
            .with("total", total)
            .with("returned", returned)
    }));
    notes
}
