//! Features, attributes and windows: when each runs, and which names it can see.

use std::collections::HashMap;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::Expr;
use pulse_diagnostics::{Diagnostic, codes};
use pulse_operators::attribute::{ATTRIBUTES, PREVIOUS_STATE_NAME};
use pulse_operators::feature::FEATURES;
use pulse_operators::formula::columns_named;
use pulse_operators::function::numbers::as_float;
use pulse_operators::window::{self, WINDOWS};
use pulse_operators::{Column, Derivation, Family, Kind, Lowered, Slot};
use serde_json::json;

use super::Resolver;
use crate::Limit;
use crate::plan::analysis::{Audited, RowColumn, Style};
use crate::plan::pipeline::Step;

/// The columns that a slot names.
pub(super) fn names_read(slot: &Slot) -> Vec<String> {
    let params = || slot.params.iter().flatten();
    let param = |is_wanted: fn(&str) -> bool| {
        params().filter_map(move |(key, value)| value.as_str().filter(|_| is_wanted(key)))
    };
    let named = param(|key| {
        key.ends_with("_field") || ["base", "distinct_by", "outcome", "target"].contains(&key)
    });
    let formulas =
        param(|key| key == "expression" || key == "fit_on").chain(slot.expression.as_deref());
    let keys = [
        &slot.field,
        &slot.tz_field,
        &slot.subject_field,
        &slot.order_field,
    ];
    keys.into_iter()
        .flatten()
        .chain(slot.fields.iter().chain(&slot.partition_by).flatten())
        .chain(slot.order_by.iter().flatten().map(|key| &key.field))
        .cloned()
        .chain(named.map(str::to_owned))
        .chain(formulas.flat_map(columns_named))
        .collect()
}

fn is_before_filters(slot: &Slot) -> bool {
    slot.operator.as_deref() == Some(PREVIOUS_STATE_NAME)
}

/// What has to wait for the windows.
#[derive(Default)]
pub(super) struct Schedule {
    /// Attributes that read a window, each with the name that it waits for.
    late: Vec<(usize, String)>,
    /// A group or an aggregation reads a window, so the windows run on the records.
    pub windows_first: bool,
}

impl Resolver {
    pub(super) fn schedule(&mut self) -> Schedule {
        let request = &self.analysis.request;
        if request.windows.is_empty() {
            return Schedule::default();
        }
        let labels: Vec<String> = request.windows.iter().map(Slot::output_name).collect();
        // Each name that comes after the windows, with the windows that it is made from.
        let mut sources: HashMap<String, Vec<String>> = labels
            .iter()
            .map(|label| (label.clone(), vec![label.clone()]))
            .collect();
        let (mut late, mut described) = (Vec::new(), Vec::new());
        for (index, slot) in request.attributes.iter().enumerate() {
            let mut awaited = names_read(slot);
            awaited.retain(|name| sources.contains_key(name));
            let Some(first) = awaited.first() else {
                continue;
            };
            late.push((index, first.clone()));
            let is_read =
                |label: &&String| awaited.iter().any(|name| sources[name].contains(label));
            let windows: Vec<String> = labels.iter().filter(is_read).cloned().collect();
            let label = slot.output_name();
            described.push(json!({"index": index, "label": label, "depends_on": awaited, "window_reads": windows}));
            sources.insert(label, windows);
        }
        let mut read = request
            .groups
            .iter()
            .chain(&request.aggregations)
            .flat_map(names_read);
        let windows_first = read.any(|name| sources.contains_key(&name));
        self.analysis.report.post_window = Some(
            json!({"windows_first": windows_first, "window_labels": labels, "attributes": described}),
        );
        Schedule {
            late,
            windows_first,
        }
    }

    /// Features and then previous states, which see every record.
    pub(super) fn before_filters(&mut self) {
        for (index, slot) in self.analysis.request.features.clone().iter().enumerate() {
            let lowered = self.lower(&FEATURES, index, slot);
            self.add_derived(&FEATURES, index, lowered);
        }
        for (index, slot) in self.analysis.request.attributes.clone().iter().enumerate() {
            if is_before_filters(slot) {
                self.analysis.report.before_filters.push(slot.output_name());
                self.attribute(index, slot);
            }
        }
    }

    pub(super) fn attributes(&mut self, schedule: &Schedule) {
        for (index, slot) in self.analysis.request.attributes.clone().iter().enumerate() {
            let is_late = schedule.late.iter().any(|(late, _)| *late == index);
            if !is_late && !is_before_filters(slot) {
                self.attribute(index, slot);
            }
        }
    }

    fn attribute(&mut self, index: usize, slot: &Slot) {
        let lowered = self.lower(&ATTRIBUTES, index, slot);
        if let Some(lowered) = &lowered
            && let Some(audit) = &lowered.output.audit
        {
            self.analysis.audits.push(Audited {
                label: slot.output_name(),
                operator: lowered.info.name,
                audit: audit.clone(),
            });
        }
        self.add_derived(&ATTRIBUTES, index, lowered);
    }

    /// The windows, and then the attributes that read them.
    pub(super) fn windows(&mut self, schedule: &Schedule) {
        for (index, slot) in self.analysis.request.windows.clone().iter().enumerate() {
            let known = self.analysis.errors.len();
            let mut lowered = self.lower_with_numbers(&WINDOWS, index, slot);
            for fault in self.analysis.errors.split_off(known) {
                let fault = self.explain_unseen(window::recode(fault), index);
                self.analysis.errors.push(fault);
            }
            if let Some(lowered) = &mut lowered {
                self.note_numbers(lowered, schedule.windows_first);
            }
            self.add_derived(&WINDOWS, index, lowered);
        }
        for (index, awaited) in &schedule.late {
            let slot = self.analysis.request.attributes[*index].clone();
            if is_before_filters(&slot) {
                continue;
            }
            let mut lowered = self.lower_with_numbers(&ATTRIBUTES, *index, &slot);
            let is_misplaced = |lowered: &mut Lowered<Derivation>| {
                slot.expression.is_none() || lowered.output.reads_other_rows()
            };
            if lowered.take_if(is_misplaced).is_some() {
                let message = format!(
                    "{awaited:?} comes from a window, so only an ATTR_FORMULA without total() can read it; use WIN_SHARE or WIN_RANK on it instead"
                );
                let fault = Diagnostic::new(codes::PULSE_ATTRIBUTE_WINDOW_ORDER, message);
                self.analysis.errors.push(
                    fault
                        .with("field", awaited)
                        .at(format!("attributes[{index}]")),
                );
                self.failed.insert(slot.output_name());
            }
            self.add_derived(&ATTRIBUTES, *index, lowered);
        }
    }

    /// Says why a window cannot see a name that the request does have.
    fn explain_unseen(&self, mut fault: Diagnostic, index: usize) -> Diagnostic {
        let name = fault.details.get("field").and_then(|name| name.as_str());
        let Some(name) = name.filter(|name| self.scope.find(name).is_none()) else {
            return fault;
        };
        let request = &self.analysis.request;
        let is_among = |slots: &[Slot]| slots.iter().any(|slot| slot.output_name() == name);
        let (reason, advice) = if self
            .records
            .as_ref()
            .is_some_and(|records| records.find(name).is_some())
        {
            (
                "window_over_output_rows",
                "is a column of the records, and this window reads the groups; name a group's field or an aggregation's label",
            )
        } else if is_among(&request.windows[index..]) || is_among(&request.attributes) {
            fault.code = codes::PULSE_WINDOW_INVALID;
            (
                "forward_reference",
                "is computed after this window; derive it in an earlier window",
            )
        } else if is_among(&request.aggregations) {
            fault.code = codes::PULSE_WINDOW_INVALID;
            (
                "windows_first_reads_aggregate",
                "is an aggregation, but the windows run before those, as one is grouped or aggregated; send two requests",
            )
        } else {
            return fault;
        };
        Diagnostic::new(fault.code, format!("{name:?} {advice}"))
            .with("field", name)
            .with("reason", reason)
            .at(format!("windows[{index}]"))
    }

    /// A window of integers is a decimal only to stay exact, and is otherwise a plain number.
    fn note_numbers(&mut self, window: &mut Lowered<Derivation>, is_aggregated_next: bool) {
        let is_of_decimals = window.column.as_ref().is_some_and(|column| {
            column.kind() == Kind::Decimal && !self.numbers.contains(&column.name)
        });
        for (column, value) in &mut window.output.columns {
            if column.kind() != Kind::Decimal || is_of_decimals {
                continue;
            }
            // Most aggregators refuse decimals.
            if is_aggregated_next {
                (column.data_type, *value) = (DataType::Float64, as_float(value.clone()));
            } else {
                self.numbers.insert(column.name.clone());
            }
        }
    }

    /// Has a formula read wide numbers as floats: a quotient of decimals is rounded.
    fn lower_with_numbers(
        &mut self,
        family: &Family<Derivation>,
        index: usize,
        slot: &Slot,
    ) -> Option<Lowered<Derivation>> {
        let mut numbers = names_read(slot);
        numbers.retain(|name| self.numbers.contains(name));
        let is_formula = slot
            .operator
            .as_ref()
            .is_some_and(|name| name.ends_with("_FORMULA"));
        if numbers.is_empty() || !is_formula {
            return self.lower(family, index, slot);
        }
        let with_floats = self.scope.with_floats(&numbers);
        let scope = std::mem::replace(&mut self.scope, with_floats);
        let lowered = self.lower(family, index, slot);
        self.scope = scope;
        let mut lowered = lowered?;
        for (_, value) in &mut lowered.output.columns {
            let widened = std::mem::take(value).transform_up(|part| match &part {
                Expr::Column(column) if numbers.contains(&column.name) => {
                    Ok(Transformed::yes(as_float(part)))
                }
                _ => Ok(Transformed::no(part)),
            });
            *value = self.check(widened.map_err(Diagnostic::recover))?.data;
        }
        Some(lowered)
    }

    fn add_derived(
        &mut self,
        family: &Family<Derivation>,
        index: usize,
        lowered: Option<Lowered<Derivation>>,
    ) {
        let Some(Lowered { info, output, .. }) = lowered else {
            return;
        };
        let path = format!("{}[{index}]", family.list);
        if info.streams && output.reads_other_rows() {
            let reason = format!("{path}: {} holds the values that it reads", info.name);
            self.analysis.report.holds_records.push(reason);
        }
        self.use_weight(output.weight.as_ref());
        self.analysis.warnings.extend(output.warnings);
        self.derived_columns += (output.columns.len() + output.excess_columns) as u64;
        if let Err(fault) = self
            .limits
            .check(Limit::DerivedColumns, self.derived_columns)
        {
            self.analysis.errors.push(fault.at(path));
            self.is_past_limit = true;
            return;
        }
        for (column, value) in output.columns {
            let added = self.add_column(column, value);
            self.check(added.map_err(|fault| fault.at(format!("{path}.label"))));
        }
    }

    fn add_column(&mut self, column: Column, value: Expr) -> pulse_diagnostics::Result<()> {
        let (name, expression) = (column.name.clone(), column.expr());
        self.scope.add(column)?;
        if self.records.is_none() {
            self.analysis.record_steps.push(Step::Derive(name, value));
            return Ok(());
        }
        self.analysis
            .group_steps
            .push(Step::Derive(name.clone(), value));
        self.analysis.columns.push(RowColumn {
            name,
            expression,
            style: Style::default(),
        });
        Ok(())
    }
}
