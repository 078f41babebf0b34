//! Row accounting: how many records were used, and a warning for any that were left out unasked.

use datafusion::arrow::array::{AsArray, RecordBatch};
use pulse_diagnostics::{Diagnostic, codes};
use serde_json::{Map, Value};

use super::cell::Cell;
use crate::plan::{Analysis, Program, Role};

pub(super) struct Totals<'a> {
    pub analysis: &'a Analysis,
    pub program: &'a Program,
}

impl Totals<'_> {
    pub fn get(&self, role: Role) -> Option<Value> {
        let (_, stage, column) = self.program.totals.iter().find(|(own, ..)| *own == role)?;
        Some(Cell::value(
            stage
                .batches()
                .iter()
                .find(|batch| batch.num_rows() > 0)?
                .column_by_name(column)?,
            0,
        ))
    }

    /// A count that was not planned is one that could only be 0.
    pub fn count(&self, role: Role) -> u64 {
        self.get(role).and_then(|count| count.as_u64()).unwrap_or(0)
    }

    pub fn records(&self) -> u64 {
        self.analysis.cohort.cohort.record_count()
    }

    pub fn filtered_records(&self) -> u64 {
        if self.analysis.filters.is_empty() {
            self.records()
        } else {
            self.count(Role::FilteredRecords)
        }
    }

    /// The rows that there are, before `offset` and `limit`.
    pub fn rows(&self) -> u64 {
        let Some((groups, kept)) = &self.program.groups else {
            return self.filtered_records();
        };
        let count = |batch: &RecordBatch| {
            let kept = kept.as_ref().and_then(|kept| batch.column_by_name(kept));
            kept.map_or(batch.num_rows(), |kept| kept.as_boolean().true_count()) as u64
        };
        groups.batches().iter().map(count).sum()
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for (index, group) in self.analysis.groups.iter().enumerate() {
            let (field, records) = (&group.field, self.count(Role::NullKeys { group: index }));
            if records > 0 {
                let message = format!(
                    "{records} records are in no row, as their {field:?} is null; add \"nulls\": \"keep\" to that group to see them"
                );
                warnings.push(
                    Diagnostic::new(codes::PULSE_NULL_KEYS_EXCLUDED, message)
                        .with("field", field)
                        .with("records", records),
                );
            }
        }
        for (index, weight) in self.analysis.weights.iter().enumerate() {
            let count = |reason| {
                self.count(Role::InvalidWeights {
                    weight: index,
                    reason,
                })
            };
            let by_reason: Map<String, Value> = weight
                .faults()
                .map(|(reason, _)| (reason.to_owned(), count(reason).into()))
                .collect();
            let (field, invalid) = (
                &weight.column.name,
                by_reason.values().filter_map(Value::as_u64).sum::<u64>(),
            );
            if invalid > 0 {
                let message = format!(
                    "{invalid} records are left out of weighted figures, as their {field:?} is not a valid weight"
                );
                let warning = Diagnostic::new(codes::PULSE_WEIGHT_INVALID_ROWS, message);
                warnings.push(
                    warning
                        .with("field", field)
                        .with("count", invalid)
                        .with("by_reason", by_reason),
                );
            }
        }
        for (index, audited) in self.analysis.audits.iter().enumerate() {
            let components = self.get(Role::Audit { audit: index }).unwrap_or_default();
            warnings.extend((audited.audit.warning)(&audited.label, &components));
        }
        warnings
    }
}
