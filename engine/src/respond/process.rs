use std::collections::BTreeMap;

use pulse_diagnostics::{Diagnostic, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::cell::Spelt;
use super::components::components;
use super::rows::Rows;
use super::totals::Totals;
use super::{LabelMisses, fit};
use crate::plan::{Analysis, Program};
use crate::request::Segment;
use crate::{Envelope, Limits};

/// What the envelope's `data` is.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Whole,
    /// `{"rows": [...]}`.
    NamedRows,
    BareRows,
}

/// A program that has run.
pub(crate) struct Response<'a> {
    pub analysis: &'a Analysis,
    pub program: &'a Program,
}

#[derive(Serialize)]
struct Whole<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<&'a Rows<'a>>,
    #[serde(flatten)]
    rest: Spelt<'a>,
}

impl Response<'_> {
    pub fn envelope(&self, form: Form, limits: &Limits) -> Result<Envelope> {
        let Self { analysis, program } = *self;
        let totals = Totals { analysis, program };
        let warnings = [analysis.warnings.clone(), totals.warnings()].concat();
        let first = analysis.request.offset.unwrap_or(0);
        let limit = if program.outputs.is_empty() {
            0
        } else {
            analysis.request.limit.unwrap_or(u64::MAX)
        };
        let wanted = first..totals.rows().min(first.saturating_add(limit));
        let at_hand = program
            .rows
            .batches()
            .iter()
            .map(|batch| batch.num_rows())
            .sum();
        let mut envelope = fit(limits, "rows", wanted, at_hand, |count, cut| {
            let rows = Rows::new(program, count, analysis.shape.precision);
            let warnings = warnings
                .iter()
                .cloned()
                .chain(self.label_misses(count))
                .chain(cut)
                .collect();
            match form {
                Form::Whole => self.whole(&totals, &rows, warnings),
                Form::NamedRows => Envelope::new(&BTreeMap::from([("rows", rows)]), warnings),
                Form::BareRows => Envelope::new(&rows, warnings),
            }
        })?;
        envelope.columns = program
            .outputs
            .iter()
            .filter(|output| output.role.is_none())
            .map(|output| output.name.clone())
            .collect();
        Ok(envelope)
    }

    /// Of the first `count` rows.
    fn label_misses(&self, mut count: usize) -> impl Iterator<Item = Diagnostic> {
        let mut misses = LabelMisses::new(self.analysis, self.program);
        for batch in self.program.rows.batches() {
            let rows = batch.slice(0, count.min(batch.num_rows()));
            misses.note(&rows);
            count -= rows.num_rows();
        }
        misses.warnings()
    }

    fn whole(
        &self,
        totals: &Totals,
        rows: &Rows,
        mut warnings: Vec<Diagnostic>,
    ) -> Result<Envelope> {
        let Analysis { request, shape, .. } = self.analysis;
        let wants = |key| shape.wants(&[Segment::Key(key)]);
        let components = components(totals, rows);
        warnings.extend(shape.unmatched(&components));
        let metadata = json!({"total_rows": totals.records(), "filtered_rows": totals.filtered_records(), "cohort_file": request.cohort.path()});
        let parts = [
            ("metadata", metadata),
            ("warnings", json!(warnings)),
            ("components", components),
        ];
        let parts = parts
            .into_iter()
            .filter(|(key, part)| wants(key) && *part != json!([]) && *part != json!({}))
            .map(|(key, mut part)| {
                shape.trim(key, &mut part);
                (key, part)
            });
        let rest: Value = parts
            .chain(shape.returned().map(|returned| ("returned", returned)))
            .collect();
        let whole = Whole {
            label: request.label.as_ref().filter(|_| wants("label")),
            data: Some(rows).filter(|rows| rows.count > 0 && wants("data")),
            rest: Spelt(&rest, shape.precision),
        };
        Envelope::new(&whole, warnings)
    }
}
