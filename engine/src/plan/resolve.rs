//! Checks a request against its cohort, slot by slot, collecting every fault.

mod derived;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, ExprSchemable, ident};
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::parse_zone;
use pulse_operators::aggregate::{self, AGGREGATORS};
use pulse_operators::filter::FILTERS;
use pulse_operators::formula::check_params;
use pulse_operators::group::{self, GROUPERS};
use pulse_operators::{
    Clock, Column, Family, Kind, Lowered, Nulls, Scope, Settings, Slot, Weight, Weights,
    zone_column,
};
use pulse_table_providers::{CohortTable, ColumnCache, OpenCohort};
use serde_json::json;

use super::analysis::{Aggregation, Analysis, Group, Report, RowColumn, Style};
use super::labels;
use super::pipeline::{OwnNames, Source, Step};
use crate::named_tables::Tables;
use crate::request::{Preset, Request, Shape};
use crate::{Limit, Limits};

/// What the engine and the caller set, outside the request.
pub(crate) struct Context {
    pub cache: Arc<ColumnCache>,
    pub tables: Arc<Tables>,
    pub default_preset: Preset,
    pub limits: Limits,
    pub applies_defaults: bool,
    pub disables_components: bool,
}

pub(crate) fn resolve(
    request: Request,
    cohort: Arc<OpenCohort>,
    context: &Context,
) -> Result<Analysis> {
    request.check_lengths()?;
    let labels = [
        &request.features,
        &request.attributes,
        &request.aggregations,
        &request.windows,
    ]
    .into_iter()
    .flatten()
    .filter_map(|slot| slot.label.as_deref());
    let own = OwnNames::avoiding(
        cohort
            .fields
            .fields
            .iter()
            .map(|field| field.name.as_str())
            .chain(labels),
    );
    let mut errors = Vec::new();
    let time_zone = request
        .time_zone
        .as_deref()
        .map(|name| parse_zone(name).map_err(|fault| errors.push(fault.at("time_zone"))));
    let settings = Settings {
        weight: request.weight.clone(),
        time_zone: time_zone.and_then(Result::ok),
        time_zone_field: request.time_zone_field.clone(),
        params: request.params.clone(),
        range_tables: context.tables.ranges.clone(),
        most_derived_columns: context.limits.get(Limit::DerivedColumns),
        record_number: own.get("record"),
    };
    let table = CohortTable::new(cohort.clone(), context.cache.clone())
        .with_record_number(&settings.record_number);
    let disables_components = request
        .disable_components
        .unwrap_or(context.disables_components);
    let shape = Shape::new(
        request.shape.as_ref(),
        context.default_preset,
        disables_components,
    )
    .or_else(|fault| {
        errors.push(fault);
        Shape::new(None, context.default_preset, true)
    })?;
    let analysis = Analysis {
        source: Source {
            name: request.cohort.path(),
            table: Arc::new(table),
        },
        filters: Vec::new(),
        groups: Vec::new(),
        aggregations: Vec::new(),
        audits: Vec::new(),
        weights: Vec::new(),
        labellings: Vec::new(),
        warnings: Vec::new(),
        report: Report::default(),
        record_steps: Vec::new(),
        group_steps: Vec::new(),
        columns: Vec::new(),
        order: Vec::new(),
        cohort: cohort.clone(),
        request,
        shape,
        errors,
        own,
    };
    let mut resolver = Resolver {
        analysis,
        scope: Scope::new(cohort.fields.clone(), settings),
        records: None,
        numbers: HashSet::new(),
        failed: HashSet::new(),
        limits: context.limits,
        derived_columns: 0,
        is_past_limit: false,
    };
    resolver.settings();
    if context.applies_defaults {
        resolver.defaults();
    }
    let schedule = resolver.schedule();
    resolver.before_filters();
    resolver.filters();
    resolver.attributes(&schedule);
    if !resolver.analysis.is_aggregated() {
        resolver.windows(&schedule);
        resolver.records();
    } else if schedule.windows_first {
        resolver.windows(&schedule);
        resolver.groups_and_aggregations();
    } else {
        resolver.groups_and_aggregations();
        resolver.windows(&schedule);
    }
    if !resolver.is_past_limit {
        let records = resolver.records.as_ref().unwrap_or(&resolver.scope);
        labels::bind(
            &mut resolver.analysis,
            records,
            &resolver.scope,
            &context.tables,
        );
        resolver.sort_and_shape();
    }
    Ok(resolver.analysis)
}

struct Resolver {
    analysis: Analysis,
    /// The columns that the next slot can see.
    scope: Scope,
    /// What the records had, once they are aggregated away.
    records: Option<Scope>,
    /// Columns of a decimal type that are plain numbers, such as a sum of integers.
    numbers: HashSet<String>,
    /// The outputs of slots that were refused. Naming one is not a second fault.
    failed: HashSet<String>,
    limits: Limits,
    derived_columns: u64,
    is_past_limit: bool,
}

impl Resolver {
    /// Notes a fault, once, and goes on.
    fn check<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let errors = &mut self.analysis.errors;
        outcome
            .map_err(|fault| errors.extend(Some(fault).filter(|fault| !errors.contains(fault))))
            .ok()
    }

    fn settings(&mut self) {
        let settings = self.scope.settings.clone();
        self.check(check_params(&settings.params));
        if let Some(weight) = &settings.weight {
            self.check(Weight::new(weight, &self.scope).map_err(|fault| fault.at("weight")));
        }
        if let Some(name) = &settings.time_zone_field {
            self.check(zone_column(name, &self.scope).map_err(|fault| fault.at("time_zone_field")));
        }
    }

    /// Lowers one slot, and records what it turned out to use.
    fn lower<Output>(
        &mut self,
        family: &Family<Output>,
        index: usize,
        slot: &Slot,
    ) -> Option<Lowered<Output>> {
        let path = format!("{}[{index}]", family.list);
        let is_missing =
            |name: &String| self.failed.contains(name) && self.scope.find(name).is_none();
        let follows_fault = self.is_past_limit
            || (!self.failed.is_empty() && derived::names_read(slot).iter().any(is_missing));
        let lowered = (!follows_fault).then(|| self.check(family.lower(slot, &self.scope, &path)));
        let Some(lowered) = lowered.flatten() else {
            let is_key = family.list == GROUPERS.list;
            self.failed.extend(if is_key {
                slot.field.clone()
            } else {
                Some(slot.output_name())
            });
            return None;
        };
        let (info, report) = (lowered.info, &mut self.analysis.report);
        if !info.streams {
            report.holds_records.push(format!(
                "{path}: {} holds the values that it reads",
                info.name
            ));
        }
        let clock = lowered
            .column
            .as_ref()
            .filter(|_| info.keys.contains(&"tz"))
            .map(|column| (column, Clock::for_slot(slot, column, &self.scope)));
        if let Some((column, Ok(clock))) = clock {
            let mut entry =
                json!({"slot": path, "operator": info.name, "field_type": column.type_name()});
            entry
                .as_object_mut()
                .into_iter()
                .for_each(|entry| entry.extend(clock.describe()));
            report.time_zones.push(entry);
        }
        if info.weights != Weights::Ignored {
            let (status, source) = match (&slot.weight, &lowered.weight) {
                (Some(None), _) => ("opted_out", "slot"),
                (Some(_), _) => ("applied", "slot"),
                (None, Some(_)) => ("applied", "request"),
                (None, None) => ("none", "none"),
            };
            let mut entry =
                json!({"slot": path, "operator": info.name, "status": status, "source": source});
            if let Some(weight) = &lowered.weight {
                (entry["field"], entry["kind"]) = (json!(weight.column.name), json!(weight.kind));
            }
            report.weights.push(entry);
        }
        self.use_weight(lowered.weight.as_ref());
        Some(lowered)
    }

    fn use_weight(&mut self, weight: Option<&Weight>) {
        let weights = &mut self.analysis.weights;
        let is_new = |new: &&Weight| {
            !weights
                .iter()
                .any(|known| (&known.column.name, known.kind) == (&new.column.name, new.kind))
        };
        weights.extend(weight.filter(is_new).cloned());
    }

    fn filters(&mut self) {
        for (index, slot) in self.analysis.request.filterers.clone().iter().enumerate() {
            if let Some(filter) = self.lower(&FILTERS, index, slot) {
                self.analysis
                    .record_steps
                    .push(Step::Filter(filter.output.clone()));
                self.analysis.filters.push(filter);
            }
        }
    }

    fn defaults(&mut self) {
        let Analysis {
            request, report, ..
        } = &mut self.analysis;
        type Apply = fn(&mut Slot, &Column);
        let lists: [(_, _, _, Apply); 2] = [
            (
                "Aggregations",
                "aggregation",
                &mut request.aggregations,
                aggregate::apply_default,
            ),
            (
                "Groups",
                "grouper",
                &mut request.groups,
                group::apply_default,
            ),
        ];
        for (list, category, slots, apply) in lists {
            for (index, slot) in slots
                .iter_mut()
                .enumerate()
                .filter(|(_, slot)| slot.operator.is_none())
            {
                let Some(column) = slot.field.as_deref().and_then(|name| self.scope.find(name))
                else {
                    continue;
                };
                apply(slot, &column);
                let Some(operator) = &slot.operator else {
                    continue;
                };
                let rule = match column.kind() {
                    Kind::Integer | Kind::Float | Kind::Decimal => "numeric",
                    Kind::Category => "categorical",
                    other => other.name(),
                };
                report.defaults.push(json!({
                    "path": [list, &index.to_string(), "Type"],
                    "field": column.name,
                    "type": operator,
                    "category": category,
                    "reason": format!("{} → {operator} (rule: {rule} default)", column.type_name()),
                }));
            }
        }
    }

    /// The rows are the records themselves.
    fn records(&mut self) {
        for column in self.scope.columns() {
            let style = Style {
                omits_null: column.stored.is_some(),
                is_decimal: !self.numbers.contains(&column.name),
                is_count: false,
            };
            self.analysis.columns.push(RowColumn {
                expression: column.expr(),
                name: column.name,
                style,
            });
        }
        self.analysis
            .order
            .push(self.scope.record_number().sort(true, false));
    }

    fn groups_and_aggregations(&mut self) {
        let mut rows = self.scope.of_groups();
        for (index, slot) in self.analysis.request.groups.clone().iter().enumerate() {
            let Some(lowered) = self.lower(&GROUPERS, index, slot) else {
                continue;
            };
            let field = slot.field.clone().unwrap_or_default();
            let keeps_nulls = slot.nulls == Some(Nulls::Keep);
            let group = Group {
                field,
                grouping: lowered.output,
                keeps_nulls,
                key: self.analysis.own.nth("key", index),
            };
            let is_own_label = group.text() == ident(&group.key)
                && slot.operator.as_deref() != Some("GROUP_SET_VALUE");
            let column = Column {
                order: Some(group.order()),
                labels: lowered
                    .column
                    .and_then(|column| column.labels)
                    .filter(|_| is_own_label),
                ..Column::derived(&group.field, pulse_format::label_type())
            };
            let added = rows.add(column).map_err(|fault| {
                let message = format!(
                    "{:?} is grouped twice; derive a copy of it with a formula, and group by that",
                    group.field
                );
                Diagnostic { message, ..fault }.at(format!("groups[{index}].field"))
            });
            self.check(added);
            let label = datafusion::logical_expr::cast(group.text(), pulse_format::label_type());
            self.analysis
                .group_steps
                .push(Step::Derive(group.field.clone(), label));
            // Not read from that step, so that keys are spelt only for the rows that are returned.
            self.analysis.columns.push(RowColumn {
                name: group.field.clone(),
                expression: group.text(),
                style: Style::default(),
            });
            self.analysis.order.push(group.order().sort(true, false));
            self.analysis.groups.push(group);
        }
        for (index, slot) in self
            .analysis
            .request
            .aggregations
            .clone()
            .iter()
            .enumerate()
        {
            self.aggregation(index, slot, &mut rows);
        }
        let decimals = rows
            .columns()
            .filter(|column| column.kind() == Kind::Decimal);
        self.numbers = decimals.map(|column| column.name).collect();
        self.records = Some(std::mem::replace(&mut self.scope, rows));
    }

    fn aggregation(&mut self, index: usize, slot: &Slot, rows: &mut Scope) {
        let Some(Lowered {
            column,
            weight,
            output: figure,
            ..
        }) = self.lower(&AGGREGATORS, index, slot)
        else {
            return;
        };
        self.use_weight(figure.weight.as_ref());
        let name = slot.output_name();
        let outputs: Vec<(String, Expr)> = match figure.members.as_slice() {
            [] => vec![(name, figure.value.clone())],
            members => members
                .iter()
                .map(|(member, value)| (format!("{name}[{member}]"), value.clone()))
                .collect(),
        };
        for (name, value) in &outputs {
            let added = self
                .type_of(value)
                .and_then(|data_type| rows.add(Column::derived(name, data_type)));
            self.check(added.map_err(|fault| fault.at(format!("aggregations[{index}].label"))));
            let style = Style {
                omits_null: false,
                is_decimal: figure.is_decimal,
                is_count: figure.is_count,
            };
            self.analysis.columns.push(RowColumn {
                name: name.clone(),
                expression: ident(name),
                style,
            });
        }
        let weight = figure.weight.clone().or(weight);
        self.analysis.aggregations.push(Aggregation {
            label: slot.label.clone(),
            column,
            figure,
            weight,
            outputs,
        });
    }

    fn type_of(&self, expression: &Expr) -> Result<DataType> {
        let read = expression
            .column_refs()
            .into_iter()
            .filter_map(|column| self.scope.find(&column.name));
        let schema = Schema::new(
            read.map(|column| Field::new(column.name, column.data_type, true))
                .collect::<Vec<_>>(),
        );
        DFSchema::try_from(schema)
            .and_then(|schema| expression.get_type(&schema))
            .map_err(Diagnostic::recover)
    }

    fn sort_and_shape(&mut self) {
        let has_all_columns = self.analysis.errors.is_empty();
        let mut order = Vec::new();
        for (index, key) in self.analysis.request.sort.clone().iter().enumerate() {
            let is_failed = self.failed.contains(&key.field);
            let sort = self
                .scope
                .column(&key.field)
                .and_then(|column| column.sort(key.desc));
            if !(sort
                .as_ref()
                .is_err_and(|fault| fault.code == codes::SERVICE_VALIDATION)
                && is_failed)
            {
                order.extend(self.check(sort.map_err(|fault| {
                    fault
                        .with("sort_index", index)
                        .at(format!("sort[{index}].field"))
                })));
            }
        }
        // What the rows were ordered by breaks ties, so a sort is stable.
        self.analysis.order.splice(0..0, order);
        if has_all_columns {
            self.check(
                self.analysis.shape.check_columns(
                    self.analysis
                        .columns
                        .iter()
                        .map(|column| column.name.as_str()),
                ),
            );
        }
    }
}
