//! Aggregators that work on each member of a vector.

use datafusion_expr::{Expr, lit};
use pulse_diagnostics::{Diagnostic, Result, codes};
use schemars::JsonSchema;
use serde::Deserialize;

use super::measure::Measure;
use super::{Aggregator, Figure};
use crate::Intent::*;
use crate::Weights::*;
use crate::function::label_list;
use crate::function::numbers::{SQUARE_ROOT, as_float};
use crate::function::vectors::{ELEMENT, VECTOR_OF};
use crate::summary::Moment;
use crate::{Column, Info, Input, Kind, Kinds, balanced};

#[derive(Deserialize, JsonSchema)]
struct Members {
    /// With `fields`: one name for each member.
    labels: Option<Vec<String>>,
    /// Gives one column for each member, `<label>[<member>]`, in place of a list.
    #[serde(default)]
    expand: bool,
}

/// Whether `name` fits a pattern in which `*` is any text and `?` any character.
fn fits(pattern: &str, name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    let mut reachable = vec![false; name.len() + 1];
    reachable[0] = true;
    for symbol in pattern.chars() {
        if symbol == '*' {
            (1..=name.len()).for_each(|end| reachable[end] |= reachable[end - 1]);
        } else {
            (1..=name.len()).rev().for_each(|end| {
                reachable[end] = reachable[end - 1] && (symbol == '?' || symbol == name[end - 1])
            });
            reachable[0] = false;
        }
    }
    reachable[name.len()]
}

fn named_columns(input: &Input) -> Result<Vec<Column>> {
    let scope = input.scope;
    let entries = match (&input.slot.vector, input.slot.fields.as_deref()) {
        (Some(name), None) => {
            return Ok(vec![input.other(
                "vector",
                name,
                Kinds::NONE.and(Kind::Vector),
            )?]);
        }
        (None, Some(entries @ [_, ..])) => entries,
        _ => {
            let message = format!(
                "{} needs either `fields`, a list of columns, or `vector`, a vector field",
                input.operator
            );
            return Err(Diagnostic::new(codes::SERVICE_VALIDATION, message));
        }
    };
    let mut columns = Vec::new();
    for entry in entries {
        let is_pattern = entry.contains(['*', '?']) && scope.find(entry).is_none();
        let matching: Vec<Column> = scope
            .columns()
            .filter(|column| is_pattern && fits(entry, &column.name))
            .collect();
        columns.extend(if matching.is_empty() {
            vec![scope.column(entry)?]
        } else {
            matching
        });
    }
    Ok(columns)
}

fn members(input: &Input, labels: Option<Vec<String>>) -> Result<(Vec<String>, Vec<Measure>)> {
    let (mut names, mut measures) = (Vec::new(), Vec::new());
    for column in named_columns(input)? {
        match column
            .stored
            .as_ref()
            .filter(|_| column.kind() == Kind::Vector)
        {
            Some(field) => {
                for index in 0..field.vector.dim {
                    let label = field.vector.labels.get(usize::from(index)).cloned();
                    names.push(label.unwrap_or_else(|| format!("{}_{}", column.name, index + 1)));
                    measures.push(Measure::of_float(
                        ELEMENT.of([column.expr(), lit(index)]),
                        input.weight.clone(),
                    ));
                }
            }
            None => {
                let column = column.expect(Kinds::PLAIN, "a vector's member");
                let column = column.map_err(|fault| Diagnostic {
                    code: codes::PULSE_VECTOR_MEMBER_TYPE,
                    ..fault
                })?;
                measures.push(Measure::of_column(&column, input.weight.clone())?);
                names.push(column.name);
            }
        }
    }
    let names = labels.unwrap_or(names);
    if names.len() != measures.len()
        || names.iter().collect::<hashbrown::HashSet<_>>().len() != names.len()
    {
        let message = format!(
            "the {} members need as many distinct names; list each once, or give `params.labels`",
            measures.len()
        );
        return Err(Diagnostic::new(
            codes::PULSE_VECTOR_LABELS_MISMATCH,
            message,
        ));
    }
    Ok((names, measures))
}

type Part = fn(&Measure) -> Expr;

fn per_member(
    name: &'static str,
    summary: &'static str,
    figure_of: Part,
    has_spread: bool,
) -> Aggregator {
    let info = Info::new(name, summary)
        .keys(&["vector", "fields"])
        .weights(Both)
        .intents(&[Describe]);
    info.lowers(move |input, Members { labels, expand }| {
        let (names, measures) = members(input, labels)?;
        let each =
            |part: Part| VECTOR_OF.of(measures.iter().map(|measure| as_float(part(measure))));
        let is_weighted = input.weight.is_some();
        let components: [(bool, &'static str, Part); 6] = [
            (true, "element_n", Measure::rows),
            (true, "element_sum", Measure::sum),
            (is_weighted, "element_sum_weights", Measure::size),
            (has_spread, "element_mean", Measure::mean),
            (has_spread, "element_m2", |measure| {
                measure.moment(Moment::M2)
            }),
            (
                has_spread && is_weighted,
                "element_sum_weights_sq",
                Measure::squared_weights,
            ),
        ];
        let presences: Option<Vec<Expr>> = measures
            .iter()
            .map(|measure| measure.presence.clone())
            .collect();
        let figure = Figure {
            members: names
                .iter()
                .cloned()
                .zip(measures.iter().map(figure_of))
                .filter(|_| expand)
                .collect(),
            components: components
                .into_iter()
                .filter(|(applies, ..)| *applies)
                .map(|(_, name, part)| (name, each(part)))
                .collect(),
            presence: presences.and_then(|presences| balanced(presences, Expr::or)),
            ..Figure::new(each(figure_of))
        };
        Ok(figure.with("labels", label_list(names.iter().map(String::as_str))))
    })
}

pub(super) fn sum() -> Aggregator {
    per_member(
        "AGG_VEC_SUM",
        "The sum of each member.",
        Measure::sum,
        false,
    )
}

pub(super) fn mean() -> Aggregator {
    per_member(
        "AGG_VEC_MEAN",
        "The mean of each member.",
        Measure::mean,
        false,
    )
}

pub(super) fn standard_deviation() -> Aggregator {
    per_member(
        "AGG_VEC_SD",
        "The sample standard deviation of each member.",
        |measure| SQUARE_ROOT.of([measure.sample_variance()]),
        true,
    )
}
