//! Labelled ranges of numbers or of days, given inline or as a named table.

use std::collections::BTreeMap;

use datafusion_expr::Expr;
use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Scope;
use crate::function::numbers::RANGE_INDEX;
use crate::function::{float_list, label_list};
use crate::literal::parse_date;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelledRange {
    pub label: String,
    /// Included. Open if absent.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub start: Value,
    /// Included for a date, excluded for a number. Open if absent.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub end: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RangeKind {
    Date,
    Numeric,
}

/// Ranges that have distinct labels and do not overlap.
#[derive(Clone, Debug, Serialize)]
pub struct RangeTable {
    /// From a named table's file.
    pub description: Option<String>,
    /// Absent if no range has a bound.
    pub kind: Option<RangeKind>,
    pub ranges: Vec<LabelledRange>,
    /// Each range as `[start, end)`.
    #[serde(skip)]
    spans: Vec<(f64, f64)>,
}

impl RangeTable {
    pub fn new(ranges: Vec<LabelledRange>) -> Result<Self> {
        if ranges.is_empty() {
            return Err(Diagnostic::new(
                codes::PULSE_RANGE_EMPTY,
                "give at least one range",
            ));
        }
        let bound = ranges
            .iter()
            .flat_map(|range| [&range.start, &range.end])
            .find(|bound| !bound.is_null());
        let kind = bound.map(|bound| {
            if number(bound).is_some() {
                RangeKind::Numeric
            } else {
                RangeKind::Date
            }
        });
        let spans = ranges
            .iter()
            .map(|range| span(range, kind))
            .collect::<Result<Vec<_>>>()?;
        let mut labels = hashbrown::HashSet::new();
        if let Some(LabelledRange { label, .. }) =
            ranges.iter().find(|range| !labels.insert(&range.label))
        {
            let message = format!("two ranges are labelled {label:?}; rename one");
            return Err(
                Diagnostic::new(codes::PULSE_RANGE_DUPLICATE_LABEL, message).with("label", label)
            );
        }
        drop(labels);
        let mut order: Vec<usize> = (0..spans.len()).collect();
        order.sort_by(|&one, &other| spans[one].0.total_cmp(&spans[other].0));
        if let Some(pair) = order
            .windows(2)
            .find(|pair| spans[pair[0]].1 > spans[pair[1]].0)
        {
            let labels = [&ranges[pair[0]].label, &ranges[pair[1]].label];
            let message = format!(
                "the ranges {:?} and {:?} overlap; end one before the other starts",
                labels[0], labels[1]
            );
            return Err(Diagnostic::new(codes::PULSE_RANGE_OVERLAP, message).with("labels", labels));
        }
        Ok(Self {
            description: None,
            kind,
            ranges,
            spans,
        })
    }

    pub(crate) fn named(name: &str, scope: &Scope) -> Result<Self> {
        Self::among(name, &scope.settings.range_tables).cloned()
    }

    pub fn among<'a>(name: &str, tables: &'a BTreeMap<String, Self>) -> Result<&'a Self> {
        tables.get(name).ok_or_else(|| {
            Diagnostic::new(
                codes::PULSE_RANGE_TABLE_UNKNOWN,
                format!("there is no range table {name:?}"),
            )
            .with("table", name)
            .suggest(name, tables.keys().map(String::as_str))
        })
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = &str> + Clone {
        self.ranges.iter().map(|range| range.label.as_str())
    }

    /// The position of the range that holds a number or a date; past the last if none does.
    pub(crate) fn index(&self, value: Expr) -> Expr {
        let (starts, ends) = self.spans.iter().copied().unzip();
        RANGE_INDEX.of([value, float_list(starts), float_list(ends)])
    }

    /// The labels by [`Self::index`].
    pub(crate) fn label_list(&self, unmatched: Option<&str>) -> Expr {
        label_list(self.labels().chain(unmatched))
    }
}

/// Some clients send every untyped value as a string.
fn number(bound: &Value) -> Option<f64> {
    bound.as_f64().or_else(|| {
        bound
            .as_str()?
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    })
}

fn span(range: &LabelledRange, kind: Option<RangeKind>) -> Result<(f64, f64)> {
    let read = |bound: &Value, open: f64, days_on: f64| match kind {
        _ if bound.is_null() => Some(open),
        Some(RangeKind::Numeric) => number(bound).filter(|float| {
            let whole = bound.as_u64().or_else(|| bound.as_str()?.parse().ok());
            whole.is_none_or(|whole| u128::from(whole) == *float as u128)
        }),
        _ => bound
            .as_str()
            .and_then(parse_date)
            .map(|day| f64::from(day) + days_on),
    };
    let span = read(&range.start, f64::NEG_INFINITY, 0.0).zip(read(&range.end, f64::INFINITY, 1.0));
    span.filter(|(start, end)| start < end).ok_or_else(|| {
        let rule =
            "bounds are all numbers or all dates such as 2025-03-09, with the start before the end, and an integer beyond 2^53 must be one that a float holds";
        Diagnostic::new(
            codes::PULSE_RANGE_INVALID,
            format!("the range {:?} is invalid: {rule}", range.label),
        )
        .with("label", &range.label)
    })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct RangeSource {
    /// A list of `{label, start, end}`.
    ranges: Option<Vec<LabelledRange>>,
    /// The name of a range table, in place of `ranges`.
    table: Option<String>,
}

impl RangeSource {
    pub fn resolve(self, kind: RangeKind, scope: &Scope) -> Result<RangeTable> {
        let (table, mismatch) = match (self.ranges, self.table) {
            (Some(ranges), None) => (RangeTable::new(ranges)?, codes::PULSE_RANGE_INVALID),
            (None, Some(name)) => (
                RangeTable::named(&name, scope)?,
                codes::PULSE_RANGE_TABLE_KIND_MISMATCH,
            ),
            _ => {
                let message = "give exactly one of `params.ranges` and `params.table`";
                return Err(Diagnostic::new(
                    codes::PULSE_RANGE_SOURCE_AMBIGUOUS,
                    message,
                ));
            }
        };
        if table.kind.is_some_and(|own| own != kind) {
            let wanted = if kind == RangeKind::Date {
                "dates"
            } else {
                "numbers"
            };
            return Err(Diagnostic::new(
                mismatch,
                format!("these ranges must be bounded by {wanted}"),
            ));
        }
        Ok(table)
    }
}
