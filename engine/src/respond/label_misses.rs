//! The stored values that an answer's rows held and their label tables did not.

use std::collections::BTreeSet;

use datafusion::arrow::array::{AsArray, RecordBatch};
use pulse_diagnostics::Diagnostic;

use crate::plan::{Analysis, Labelling, Program, Role};

/// The warnings of an answer, as its rows go by.
pub(crate) struct LabelMisses {
    bindings: Vec<Watched>,
}

struct Watched {
    labelling: Labelling,
    /// The position of the hidden column that holds each row's miss.
    column: usize,
    values: BTreeSet<String>,
}

impl LabelMisses {
    pub fn new(analysis: &Analysis, program: &Program) -> Self {
        let outputs = program.outputs.iter().enumerate();
        let bindings = outputs.filter_map(|(column, output)| match output.role? {
            Role::LabelMiss { labelling } => Some(Watched {
                labelling: analysis.labellings[labelling].clone(),
                column,
                values: BTreeSet::new(),
            }),
            _ => None,
        });
        Self {
            bindings: bindings.collect(),
        }
    }

    pub fn note(&mut self, rows: &RecordBatch) {
        for Watched { column, values, .. } in &mut self.bindings {
            for value in rows.column(*column).as_string::<i32>().iter().flatten() {
                if !values.contains(value) {
                    values.insert(value.to_owned());
                }
            }
        }
    }

    pub fn warnings(self) -> impl Iterator<Item = Diagnostic> {
        let bindings = self.bindings.into_iter();
        bindings.filter_map(|watched| watched.labelling.missed(&watched.values))
    }
}
