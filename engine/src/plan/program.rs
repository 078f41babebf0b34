use super::{Stage, Style};

/// The plans that answer one request, and where each part of the response is found in them.
pub(crate) struct Program {
    /// In the order to run them.
    pub stages: Vec<Stage>,
    /// The stage that gives the answer's rows, with one column for each of `outputs`.
    pub rows: Stage,
    pub outputs: Vec<Output>,
    /// The groups, with a boolean column that says which get a row if not all do.
    pub groups: Option<(Stage, Option<String>)>,
    /// Single figures, each a column of a one-row stage.
    pub totals: Vec<(Role, Stage, String)>,
    /// For each grouper, its buckets as if it were alone. Empty unless they are wanted.
    pub buckets: Vec<Stage>,
}

pub(crate) struct Output {
    pub name: String,
    pub style: Style,
    /// Absent for a column that the caller sees.
    pub role: Option<Role>,
}

/// What a figure is for. The numbers are positions in the analysis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    FilteredRecords,
    NullKeys {
        group: usize,
    },
    InvalidWeights {
        weight: usize,
        reason: &'static str,
    },
    /// Nulls in the first aggregation's or else the first grouper's field.
    NullRecords,
    FilterPassed {
        filter: usize,
    },
    FilterNulls {
        filter: usize,
    },
    Components {
        aggregation: usize,
    },
    /// A stored value that has no label.
    LabelMiss {
        labelling: usize,
    },
    Audit {
        audit: usize,
    },
    Key {
        group: usize,
    },
}
