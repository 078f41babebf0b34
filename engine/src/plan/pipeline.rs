//! Row-by-row steps, built into a plan over only the columns that its consumer reads.
//!
//! Projecting first matters: ten derived columns over a 2,000-column scan take a hundred times
//! as long to plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::{
    normalize_col_with_schemas_and_ambiguity_check, normalize_sorts,
};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Projection, Sort, SortExpr, ident,
};
use indexmap::{IndexMap, IndexSet};
use pulse_operators::balanced;
use pulse_operators::summary::Summary;

use super::bundles;
pub(super) use super::step::{OwnNames, Step};

/// Named expressions.
pub(super) type Columns = Vec<(String, Expr)>;

#[derive(Clone)]
pub(super) struct Source {
    pub name: String,
    pub table: Arc<dyn TableProvider>,
}

fn add_columns_read(expression: &Expr, names: &mut BTreeSet<String>) {
    names.extend(
        expression
            .column_refs()
            .into_iter()
            .map(|column| column.name.clone()),
    );
}

/// Steps of one kind that can run as one node, with the columns still needed after it.
struct Node<'a> {
    steps: Vec<&'a Step>,
    needed: BTreeSet<String>,
}

/// The nodes from last to first, and the columns that the first reads.
fn nodes_of(steps: &[Step], mut needed: BTreeSet<String>) -> (Vec<Node<'_>>, BTreeSet<String>) {
    let mut nodes: Vec<Node> = Vec::new();
    let mut read_by_node = BTreeSet::new();
    for step in steps.iter().rev() {
        let joins_node = match (step, nodes.last().map(|node| node.steps[0])) {
            (Step::Derive(name, _), _) if !needed.contains(name) => continue,
            (Step::Derive(name, _), Some(Step::Derive(..))) => !read_by_node.contains(name),
            (Step::Filter(_), Some(Step::Filter(_))) => true,
            _ => false,
        };
        match nodes.last_mut().filter(|_| joins_node) {
            Some(node) => node.steps.insert(0, step),
            None => {
                nodes.push(Node {
                    steps: vec![step],
                    needed: needed.clone(),
                });
                read_by_node.clear();
            }
        }
        match step {
            Step::Derive(name, expression) => {
                needed.remove(name);
                add_columns_read(expression, &mut read_by_node);
                add_columns_read(expression, &mut needed);
            }
            Step::Filter(predicate) => add_columns_read(predicate, &mut needed),
            Step::FanOut(name) => drop(needed.insert(name.clone())),
        }
    }
    (nodes, needed)
}

/// `source` through `steps`, with at least the columns that `consumers` read.
pub(super) fn build<'a>(
    source: &Source,
    steps: &[Step],
    consumers: impl IntoIterator<Item = &'a Expr>,
    own: &OwnNames,
) -> Result<LogicalPlanBuilder> {
    let mut wanted = BTreeSet::new();
    consumers
        .into_iter()
        .for_each(|expression| add_columns_read(expression, &mut wanted));
    let narrowed;
    let (mut nodes, mut needed) = nodes_of(steps, wanted.clone());
    if nodes.len() > bundles::SHORT {
        narrowed = bundles::bundled(steps, &wanted, own);
        (nodes, needed) = nodes_of(&narrowed, wanted);
    }
    let schema = source.table.schema();
    let projection = (0..schema.fields().len())
        .filter(|&position| needed.contains(schema.field(position).name()))
        .collect();
    let table = provider_as_source(source.table.clone());
    let scan = LogicalPlanBuilder::scan(
        TableReference::bare(source.name.as_str()),
        table,
        Some(projection),
    )?;
    nodes
        .into_iter()
        .rev()
        .try_fold(scan, |plan, node| add_node(plan, node, own))
}

fn add_node(
    plan: LogicalPlanBuilder,
    Node { steps, mut needed }: Node,
    own: &OwnNames,
) -> Result<LogicalPlanBuilder> {
    let (mut derived, mut predicates) = (Vec::new(), Vec::new());
    for step in steps {
        match step {
            Step::FanOut(name) => {
                return plan.unnest_column(datafusion::common::Column::from_name(name));
            }
            Step::Filter(predicate) => predicates.push(predicate.clone()),
            Step::Derive(name, expression) => {
                needed.remove(name);
                derived.push((name.clone(), expression.clone()));
            }
        }
    }
    if let Some(predicate) = balanced(predicates, Expr::and) {
        return plan.filter(predicate);
    }
    let (plan, derived) = add_windows(plan, derived, own, &mut 0)?;
    project(
        plan,
        needed
            .into_iter()
            .map(|name| (name.clone(), ident(name)))
            .chain(derived),
    )
}

/// Computes the window functions in `columns`, inner ones first, and has `columns` read those.
fn add_windows(
    plan: LogicalPlanBuilder,
    columns: Columns,
    own: &OwnNames,
    count: &mut usize,
) -> Result<(LogicalPlanBuilder, Columns)> {
    let is_window = |part: &Expr| matches!(part, Expr::WindowFunction(_));
    let is_innermost = |part: &Expr| {
        let has_inner = |child: &Expr| {
            Ok(if child.exists(|part| Ok(is_window(part)))? {
                TreeNodeRecursion::Stop
            } else {
                TreeNodeRecursion::Continue
            })
        };
        is_window(part)
            && part
                .apply_children(has_inner)
                .is_ok_and(|visit| visit != TreeNodeRecursion::Stop)
    };
    let first = *count;
    let (columns, calls) = extract(columns, is_innermost, |index| {
        own.nth("window", first + index)
    })?;
    if calls.is_empty() {
        return Ok((plan, columns));
    }
    *count += calls.len();
    // One node cannot hold two orderings.
    let mut by_ordering: IndexMap<(Vec<Expr>, Vec<SortExpr>), Vec<Expr>> = IndexMap::new();
    for (name, call) in calls {
        if let Expr::WindowFunction(window) = &call {
            let ordering = (
                window.params.partition_by.clone(),
                window.params.order_by.clone(),
            );
            by_ordering
                .entry(ordering)
                .or_default()
                .push(call.alias(name));
        }
    }
    let plan = by_ordering
        .into_values()
        .try_fold(plan, LogicalPlanBuilder::window)?;
    add_windows(plan, columns, own, count)
}

/// Takes each distinct part that `is_wanted` out of `columns`, which then read it by name.
fn extract(
    columns: Columns,
    is_wanted: impl Fn(&Expr) -> bool,
    name: impl Fn(usize) -> String,
) -> Result<(Columns, Columns)> {
    let mut parts = IndexSet::new();
    let columns = replace_parts(columns, |part| {
        is_wanted(part).then(|| ident(name(parts.insert_full(part.clone()).0)))
    })?;
    Ok((
        columns,
        parts
            .into_iter()
            .enumerate()
            .map(|(index, part)| (name(index), part))
            .collect(),
    ))
}

/// Replaces the outermost parts of `columns` that `replacement` has something for.
pub(super) fn replace_parts(
    columns: Columns,
    mut replacement: impl FnMut(&Expr) -> Option<Expr>,
) -> Result<Columns> {
    let replace = |(name, expression): (String, Expr)| {
        let replaced = expression.transform_down(|part| {
            Ok(replacement(&part).map_or(Transformed::no(part), |new| {
                Transformed::new(new, true, TreeNodeRecursion::Jump)
            }))
        });
        Ok((name, replaced?.data))
    };
    columns.into_iter().map(replace).collect()
}

/// A plain projection. The builder's own walks the whole plan below for every column.
pub(super) fn project(
    plan: LogicalPlanBuilder,
    columns: impl IntoIterator<Item = (String, Expr)>,
) -> Result<LogicalPlanBuilder> {
    let input = plan.build()?;
    let resolve = |(name, expression): (String, Expr)| {
        let named = match &expression {
            Expr::Column(column) if column.name == name => expression,
            _ => expression.alias(name),
        };
        normalize_col_with_schemas_and_ambiguity_check(named, &[&[input.schema()]], &[])
    };
    let columns = columns.into_iter().map(resolve).collect::<Result<_>>()?;
    Ok(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(input))?).into())
}

/// Groups by the columns `keys`, and gives those and `columns`, whose aggregate calls are each
/// computed once.
pub(super) fn summarise(
    source: &Source,
    steps: &[Step],
    keys: &[String],
    columns: Columns,
    own: &OwnNames,
) -> Result<LogicalPlanBuilder> {
    let (columns, mut calls) = extract(
        columns,
        |part| matches!(part, Expr::AggregateFunction(_)),
        |index| own.nth("state", index),
    )?;
    if calls.is_empty() && keys.is_empty() {
        calls.push((own.nth("state", 0), Summary::count_rows()));
    }
    let key_columns: Vec<Expr> = keys.iter().map(ident).collect();
    let rows = build(
        source,
        steps,
        key_columns.iter().chain(calls.iter().map(|(_, call)| call)),
        own,
    )?;
    let groups = rows.aggregate(
        key_columns.clone(),
        calls.into_iter().map(|(name, call)| call.alias(name)),
    )?;
    project(groups, keys.iter().cloned().zip(key_columns).chain(columns))
}

/// A plain sort node. The builder's own `sort` also rewrites keys that resemble columns below.
pub(super) fn sort(plan: LogicalPlanBuilder, order: Vec<SortExpr>) -> Result<LogicalPlanBuilder> {
    if order.is_empty() {
        return Ok(plan);
    }
    let input = plan.build()?;
    Ok(LogicalPlan::Sort(Sort {
        expr: normalize_sorts(order, &input)?,
        input: Arc::new(input),
        fetch: None,
    })
    .into())
}
