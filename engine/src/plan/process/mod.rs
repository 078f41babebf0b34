//! The program of a process request.
//!
//! Records are read once, into groups. The rows, the row accounting and the components are then
//! small plans over those groups; only what cannot be had from them reads the records again.

mod unfiltered;

use datafusion::error::Result;
use datafusion::functions::core::expr_fn::named_struct;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, ident, lit};
use indexmap::IndexSet;
use pulse_diagnostics::Diagnostic;
use pulse_operators::aggregate::{count_where, only_where, shared_components};
use pulse_operators::balanced;
use pulse_operators::summary::Summary;

use super::analysis::{Aggregation, Analysis, Group, Style, presence};
use super::pipeline::{self, Columns, Step};
use super::{Output, Program, Role, Stage};
use crate::request::Segment;

/// `response_bytes` bounds how many rows are worth computing.
pub(crate) fn plan_process(
    analysis: &Analysis,
    response_bytes: Option<u64>,
) -> pulse_diagnostics::Result<Program> {
    Planner {
        analysis,
        carried: IndexSet::new(),
    }
    .program(response_bytes)
    .map_err(Diagnostic::recover)
}

/// The column that holds each figure.
type Roles = Vec<(Role, String)>;

struct Planner<'a> {
    analysis: &'a Analysis,
    /// Aggregate calls that the groups carry for the sake of another plan.
    carried: IndexSet<Expr>,
}

/// A summary by at most one grouper, on its way to being planned.
struct Margin {
    group: Option<usize>,
    columns: Columns,
    reads_groups: bool,
}

fn object(parts: impl IntoIterator<Item = (&'static str, Expr)>) -> Expr {
    named_struct(
        parts
            .into_iter()
            .flat_map(|(name, part)| [lit(name), part])
            .collect(),
    )
}

fn components(aggregation: &Aggregation, with_operator: bool) -> Expr {
    let mut own = aggregation.figure.components.clone();
    own.sort_by_key(|(name, _)| *name);
    let operator = (with_operator && !own.is_empty()).then(|| ("operator", object(own)));
    object(
        shared_components(aggregation.presence(), aggregation.weight.as_ref())
            .into_iter()
            .chain(operator),
    )
}

impl Planner<'_> {
    fn program(mut self, response_bytes: Option<u64>) -> Result<Program> {
        let analysis = self.analysis;
        let (total_roles, totals) = self.named("total", self.totals());
        // Without keys, the one group is the total.
        let rides_along = analysis.is_aggregated() && analysis.groups.is_empty();
        let totals_margin = (!rides_along && !totals.is_empty())
            .then(|| self.margin(None, totals.clone()))
            .transpose()?;
        let wanted_groups = analysis
            .groups
            .iter()
            .enumerate()
            .filter(|_| analysis.shape.wants_component("groupers"));
        let margins = wanted_groups
            .map(|(index, group)| self.margin(Some(index), self.bucket_columns(group)));
        let margins = margins.collect::<Result<Vec<_>>>()?;

        let (hidden_roles, hidden) = self.named("components", self.group_components());
        let kept = balanced(
            analysis.groups.iter().filter_map(Group::kept).collect(),
            Expr::and,
        )
        .map(|kept| (analysis.own.get("kept"), kept));
        let extra = hidden
            .into_iter()
            .chain(kept.clone())
            .chain(totals.into_iter().filter(|_| rides_along));
        let groups = analysis
            .is_aggregated()
            .then(|| self.groups(extra.collect()))
            .transpose()?;
        let kept = kept.map(|(name, _)| name);

        let totals = totals_margin
            .map(|margin| self.margin_plan(margin, groups.as_ref())?.build())
            .transpose()?
            .map(|plan| Stage::new("totals", plan));
        let buckets = margins
            .into_iter()
            .map(|margin| self.buckets(margin, groups.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let (rows, outputs) = self.rows(
            groups.as_ref(),
            kept.as_deref(),
            hidden_roles,
            response_bytes,
        )?;
        let (funnel_roles, funnel) = self.funnel()?;
        let (audit_roles, audits) = self.audits()?;

        let mut located = Vec::new();
        for (roles, stage) in [
            (total_roles, totals.as_ref().or(groups.as_ref())),
            (funnel_roles, funnel.as_ref()),
            (audit_roles, audits.as_ref()),
        ] {
            located.extend(
                roles
                    .into_iter()
                    .filter_map(|(role, name)| Some((role, stage?.clone(), name))),
            );
        }
        let stages = groups
            .iter()
            .chain(&totals)
            .chain(&buckets)
            .chain(&funnel)
            .chain(&audits)
            .chain([&rows])
            .cloned()
            .collect();
        Ok(Program {
            stages,
            rows,
            outputs,
            groups: groups.map(|groups| (groups, kept)),
            totals: located,
            buckets,
        })
    }

    /// Gives each figure a column.
    fn named(&self, stem: &str, figures: Vec<(Role, Expr)>) -> (Roles, Columns) {
        let name = |index| self.analysis.own.nth(stem, index);
        figures
            .into_iter()
            .enumerate()
            .map(|(index, (role, figure))| ((role, name(index)), (name(index), figure)))
            .unzip()
    }

    /// Figures over all the records that pass the filters.
    fn totals(&self) -> Vec<(Role, Expr)> {
        let Analysis {
            shape,
            filters,
            groups,
            aggregations,
            weights,
            request,
            ..
        } = self.analysis;
        let mut totals = Vec::new();
        if !filters.is_empty() {
            totals.push((Role::FilteredRecords, Summary::count_rows()));
        }
        for (index, group) in groups
            .iter()
            .enumerate()
            .filter(|(_, group)| group.drops_nulls())
        {
            totals.push((
                Role::NullKeys { group: index },
                count_where(Some(ident(&group.key).is_null())),
            ));
        }
        for (index, weight) in weights.iter().enumerate() {
            let tests = weight.faults().filter_map(|(reason, test)| {
                Some((
                    Role::InvalidWeights {
                        weight: index,
                        reason,
                    },
                    test?,
                ))
            });
            totals.extend(tests.map(|(role, test)| (role, count_where(Some(test)))));
        }
        if shape.wants_component("run") {
            let first_key = || {
                request
                    .groups
                    .first()?
                    .field
                    .as_ref()
                    .map(|field| ident(field).is_not_null())
            };
            let present = aggregations
                .first()
                .map_or_else(first_key, |first| presence(first.column.as_ref()));
            totals.extend(present.map(|present| {
                (
                    Role::NullRecords,
                    Summary::count_rows() - count_where(Some(present)),
                )
            }));
        }
        for (index, aggregation) in aggregations
            .iter()
            .enumerate()
            .filter(|_| shape.wants_component("aggregations"))
        {
            totals.push((
                Role::Components { aggregation: index },
                components(aggregation, groups.is_empty()),
            ));
        }
        totals
    }

    fn group_components(&self) -> Vec<(Role, Expr)> {
        let Analysis {
            shape,
            groups,
            aggregations,
            ..
        } = self.analysis;
        let place = [
            Segment::Key("components"),
            Segment::Key("aggregations"),
            Segment::Items,
            Segment::Key("groups"),
        ];
        let wanted = aggregations
            .iter()
            .enumerate()
            .filter(|_| !groups.is_empty() && shape.wants(&place));
        wanted
            .map(|(index, aggregation)| {
                (
                    Role::Components { aggregation: index },
                    components(aggregation, true),
                )
            })
            .collect()
    }

    fn bucket_columns(&self, group: &Group) -> Columns {
        let parts = [("key", group.text()), ("count", Summary::count_rows())]
            .into_iter()
            .chain((group.grouping.bucket)(ident(&group.key)));
        vec![(self.analysis.own.get("bucket"), object(parts))]
    }

    /// The steps up to the keys, with the records repeated for the fan-outs among `grouped`.
    fn keyed_records<'a>(&self, grouped: impl IntoIterator<Item = &'a Group>) -> Vec<Step> {
        let Analysis {
            record_steps,
            groups,
            ..
        } = self.analysis;
        let grouped: Vec<&String> = grouped.into_iter().map(|group| &group.key).collect();
        let mut steps = record_steps.clone();
        // These come first, so that a fit over all records sees each of them once.
        let global = groups.iter().filter(|group| !group.grouping.fits_within);
        steps.extend(global.map(|group| group.key_step(&[])));
        let mut earlier = Vec::new();
        for group in groups {
            if group.grouping.fits_within {
                steps.push(group.key_step(&earlier));
            }
            if group.grouping.fans_out {
                if !grouped.contains(&&group.key) {
                    continue;
                }
                steps.push(Step::FanOut(group.key.clone()));
            }
            earlier.push(ident(&group.key));
        }
        steps
    }

    /// Has the groups carry what `columns` need, unless they count some records more than once.
    fn margin(&mut self, group: Option<usize>, columns: Columns) -> Result<Margin> {
        let Analysis { groups, own, .. } = self.analysis;
        let repeats_records = groups
            .iter()
            .enumerate()
            .any(|(index, other)| other.grouping.fans_out && Some(index) != group);
        if groups.is_empty() || repeats_records {
            return Ok(Margin {
                group,
                columns,
                reads_groups: false,
            });
        }
        // Where each group's records are counted anyway, those with a null key need no pass of their own.
        let counts_records = !self.analysis.filters.is_empty()
            || self
                .analysis
                .aggregations
                .iter()
                .any(|each| each.figure.value == Summary::count_rows());
        let columns = pipeline::replace_parts(columns, |part| {
            let Expr::AggregateFunction(call) = part else {
                return None;
            };
            let combiner = Summary::behind(&call.func)?.combiner()?;
            let null_key = groups
                .iter()
                .map(|group| ident(&group.key).is_null())
                .find(|is_null| counts_records && *part == count_where(Some(is_null.clone())));
            let carried = if null_key.is_some() {
                Summary::count_rows()
            } else {
                part.clone()
            };
            let combined =
                combiner.of([ident(own.nth("part", self.carried.insert_full(carried).0))]);
            Some(only_where(combined, null_key))
        })?;
        Ok(Margin {
            group,
            columns,
            reads_groups: true,
        })
    }

    fn margin_plan(&self, margin: Margin, groups: Option<&Stage>) -> Result<LogicalPlanBuilder> {
        let Analysis { source, own, .. } = self.analysis;
        let group = margin.group.map(|index| &self.analysis.groups[index]);
        let keys = Vec::from_iter(group.map(|group| group.key.clone()));
        match groups.filter(|_| margin.reads_groups) {
            Some(groups) => {
                pipeline::summarise(&groups.as_source(), &[], &keys, margin.columns, own)
            }
            None => pipeline::summarise(
                source,
                &self.keyed_records(group),
                &keys,
                margin.columns,
                own,
            ),
        }
    }

    fn groups(&self, extra: Columns) -> Result<Stage> {
        let Analysis {
            source,
            own,
            groups,
            aggregations,
            ..
        } = self.analysis;
        let figures = aggregations
            .iter()
            .flat_map(|aggregation| aggregation.outputs.clone());
        let carried = self
            .carried
            .iter()
            .enumerate()
            .map(|(index, call)| (own.nth("part", index), call.clone()));
        let keys: Vec<String> = groups.iter().map(|group| group.key.clone()).collect();
        let plan = pipeline::summarise(
            source,
            &self.keyed_records(groups),
            &keys,
            figures.chain(carried).chain(extra).collect(),
            own,
        )?;
        Ok(Stage {
            holds_groups: true,
            ..Stage::new("groups", plan.build()?)
        })
    }

    fn buckets(&self, margin: Margin, groups: Option<&Stage>) -> Result<Stage> {
        let group = &self.analysis.groups[margin.group.unwrap_or_default()];
        let plan = group.kept().into_iter().try_fold(
            self.margin_plan(margin, groups)?,
            LogicalPlanBuilder::filter,
        )?;
        let plan = pipeline::sort(plan, vec![group.order().sort(true, false)])?
            .project([ident(self.analysis.own.get("bucket"))])?;
        Ok(Stage::new(
            format!("buckets of {}", group.field),
            plan.build()?,
        ))
    }

    fn rows(
        &self,
        groups: Option<&Stage>,
        kept: Option<&str>,
        hidden: Roles,
        response_bytes: Option<u64>,
    ) -> Result<(Stage, Vec<Output>)> {
        let Analysis {
            request,
            shape,
            own,
            order,
            ..
        } = self.analysis;
        let wanted = self
            .analysis
            .columns
            .iter()
            .filter(|column| shape.wants_column(&column.name));
        let mut columns: Vec<(Output, Expr)> = wanted
            .map(|column| {
                (
                    Output {
                        name: column.name.clone(),
                        style: column.style,
                        role: None,
                    },
                    column.expression.clone(),
                )
            })
            .collect();
        // The shortest that a row can be: braces, a comma, and `"name":0,` for each column.
        let row_bytes = 2 + columns
            .iter()
            .filter(|(output, _)| !output.style.omits_null)
            .map(|(output, _)| output.name.len() as u64 + 5)
            .sum::<u64>();
        let keys = self
            .analysis
            .groups
            .iter()
            .enumerate()
            .filter(|_| !hidden.is_empty());
        let keys: Vec<_> = keys
            .map(|(index, group)| {
                (
                    Role::Key { group: index },
                    own.nth("text", index),
                    self.analysis.shown(&group.field, group.text()),
                )
            })
            .collect();
        let labellings = self.analysis.labellings.iter().enumerate();
        let misses = labellings.filter_map(|(index, labelling)| {
            let role = Role::LabelMiss { labelling: index };
            Some((role, own.nth("miss", index), labelling.miss.clone()?))
        });
        let hidden = hidden
            .into_iter()
            .map(|(role, name)| (role, name.clone(), ident(name)))
            .chain(keys)
            .chain(misses);
        columns.extend(hidden.map(|(role, name, value)| {
            (
                Output {
                    name,
                    style: Style::default(),
                    role: Some(role),
                },
                value,
            )
        }));

        let (source, steps) = match groups {
            Some(groups) => (
                groups.as_source(),
                kept.map(|kept| Step::Filter(ident(kept)))
                    .into_iter()
                    .chain(self.analysis.group_steps.clone())
                    .collect(),
            ),
            None => (
                self.analysis.source.clone(),
                self.analysis.record_steps.clone(),
            ),
        };
        let read = columns
            .iter()
            .map(|(_, value)| value)
            .chain(order.iter().map(|key| &key.expr));
        let mut plan = pipeline::sort(pipeline::build(&source, &steps, read, own)?, order.clone())?;
        let no_rows = columns.is_empty().then_some(0);
        let fetch = [
            request.limit,
            response_bytes.map(|bytes| bytes / row_bytes + 1),
            no_rows,
        ]
        .into_iter()
        .flatten()
        .min();
        // Far beyond any cohort, and small enough to add up in a signed integer.
        let bounded = |count: u64| count.min(1 << 60) as usize;
        if fetch.is_some() || request.offset.is_some() {
            plan = plan.limit(bounded(request.offset.unwrap_or(0)), fetch.map(bounded))?;
        }
        let plan = pipeline::project(
            plan,
            columns
                .iter()
                .map(|(output, value)| (output.name.clone(), value.clone())),
        )?;
        Ok((
            Stage::new("rows", plan.build()?),
            columns.into_iter().map(|(output, _)| output).collect(),
        ))
    }
}
