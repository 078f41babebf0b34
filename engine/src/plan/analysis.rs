//! A request with every name resolved and every operator lowered.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, SortExpr, ident};
use pulse_diagnostics::Diagnostic;
use pulse_operators::aggregate::Figure;
use pulse_operators::function::label_list;
use pulse_operators::function::labels::LEVEL_OF;
use pulse_operators::group::Grouping;
use pulse_operators::{Audit, Column, Lowered, Weight};
use pulse_table_providers::OpenCohort;
use serde_json::Value;

use super::labelling::{Labelling, not_applied};
use super::pipeline::{OwnNames, Source, Step};
use crate::request::{Request, Shape};

pub(crate) struct Analysis {
    /// With its defaults filled in.
    pub request: Request,
    pub cohort: Arc<OpenCohort>,
    pub shape: Shape,
    pub filters: Vec<Lowered<Expr>>,
    pub groups: Vec<Group>,
    pub aggregations: Vec<Aggregation>,
    pub audits: Vec<Audited>,
    /// Each weight in use, once.
    pub weights: Vec<Weight>,
    pub labellings: Vec<Labelling>,
    /// Every fault found. A program is planned only if there is none.
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub report: Report,
    pub(super) source: Source,
    pub(super) own: OwnNames,
    /// What happens to the records before they are grouped.
    pub(super) record_steps: Vec<Step>,
    /// What happens to the groups.
    pub(super) group_steps: Vec<Step>,
    pub(super) columns: Vec<RowColumn>,
    pub(super) order: Vec<SortExpr>,
}

/// What was decided on the caller's behalf, as predict reports it.
#[derive(Default)]
pub(crate) struct Report {
    pub defaults: Vec<Value>,
    pub time_zones: Vec<Value>,
    pub weights: Vec<Value>,
    /// Why the run holds every record.
    pub holds_records: Vec<String>,
    /// The attributes that are computed before the filters.
    pub before_filters: Vec<String>,
    /// What runs after the windows, if there are any.
    pub post_window: Option<Value>,
}

/// An attribute that accounts for every record of the cohort.
pub(crate) struct Audited {
    pub label: String,
    pub operator: &'static str,
    pub audit: Audit,
}

pub(crate) struct Group {
    pub field: String,
    pub grouping: Grouping,
    pub keeps_nulls: bool,
    /// The column that holds the key.
    pub(super) key: String,
}

impl Group {
    pub(super) fn text(&self) -> Expr {
        (self.grouping.text)(ident(&self.key))
    }

    /// The step that gives each record its key, if `earlier` are the keys before it.
    pub(super) fn key_step(&self, earlier: &[Expr]) -> Step {
        let mut key = self.grouping.key.clone();
        if let Expr::WindowFunction(fit) = &mut key {
            fit.params.partition_by = earlier.to_vec();
        }
        Step::Derive(self.key.clone(), key)
    }

    /// Null for a key that is null or not included.
    pub(super) fn order(&self) -> Expr {
        match &self.grouping.include {
            Some(keys) => LEVEL_OF.of([self.text(), label_list(keys.iter().map(String::as_str))]),
            None => ident(&self.key),
        }
    }

    pub fn drops_nulls(&self) -> bool {
        self.grouping.can_be_null && !self.keeps_nulls
    }

    /// Which keys get a row; absent if all do.
    pub(super) fn kept(&self) -> Option<Expr> {
        match (&self.grouping.include, self.keeps_nulls) {
            (Some(_), true) => Some(self.order().is_not_null().or(ident(&self.key).is_null())),
            (Some(_), false) => Some(self.order().is_not_null()),
            (None, _) => self.drops_nulls().then(|| self.order().is_not_null()),
        }
    }
}

pub(crate) struct Aggregation {
    /// The label that the caller wrote.
    pub label: Option<String>,
    pub column: Option<Column>,
    pub figure: Figure,
    pub weight: Option<Weight>,
    /// Its output columns: one, unless it is an expanded vector.
    pub(super) outputs: Vec<(String, Expr)>,
}

impl Aggregation {
    /// True of the records that count as its inputs; absent if all do.
    pub(super) fn presence(&self) -> Option<Expr> {
        self.figure
            .presence
            .clone()
            .or_else(|| presence(self.column.as_ref()))
    }
}

pub(super) fn presence(column: Option<&Column>) -> Option<Expr> {
    column
        .filter(|column| column.nullable)
        .map(|column| column.expr().is_not_null())
}

/// A column of the answer's rows.
pub(super) struct RowColumn {
    pub name: String,
    pub expression: Expr,
    pub style: Style,
}

/// How a column's values are written.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Style {
    /// A stored field's null leaves its key out of the row.
    pub omits_null: bool,
    /// A decimal is a string at its scale. Otherwise it is a number that a float could not hold.
    pub is_decimal: bool,
    /// Never rounded.
    pub is_count: bool,
}

impl Analysis {
    /// Leaves out of the rows every column that is not named, or added for one that is.
    pub fn keep_columns(&mut self, names: &[String]) {
        let (kept, dropped): (Vec<_>, Vec<_>) = std::mem::take(&mut self.labellings)
            .into_iter()
            .partition(|labelling| names.contains(&labelling.field));
        self.warnings.extend(
            dropped
                .iter()
                .map(|labelling| not_applied(&labelling.field)),
        );
        self.columns.retain(|column| {
            names.contains(&column.name)
                || kept.iter().any(|labelling| labelling.column == column.name)
        });
        self.labellings = kept;
    }

    /// The binding that replaces the values of `field`.
    pub fn labelling_of(&self, field: &str) -> Option<&Labelling> {
        self.labellings
            .iter()
            .find(|labelling| labelling.field == field && labelling.column == field)
    }

    /// The stored values of `field` as the answer shows them.
    pub(super) fn shown(&self, field: &str, stored: Expr) -> Expr {
        match self.labelling_of(field) {
            Some(labelling) => labelling.label(stored),
            None => stored,
        }
    }

    pub fn is_aggregated(&self) -> bool {
        !(self.request.groups.is_empty() && self.request.aggregations.is_empty())
    }
}
