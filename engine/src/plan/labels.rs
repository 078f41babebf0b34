//! Label bindings. They change only how the last rows are shown: every slot sees stored values.

use std::collections::{BTreeSet, HashMap};

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Dictionary, Schema};
use pulse_operators::function::label_list;
use pulse_operators::function::labels::UNLISTED;
use pulse_operators::{Column, Kind, Scope, Settings};

use super::analysis::{Analysis, RowColumn};
use super::labelling::{LISTED, Labelling, not_applied};
use crate::named_tables::{LabelTable, Tables};
use crate::request::{LabelBinding, LabelMode};

/// Applies the request's bindings to the columns of its rows.
///
/// `records` and `rows` are the columns before and after grouping.
pub(super) fn bind(analysis: &mut Analysis, records: &Scope, rows: &Scope, tables: &Tables) {
    let bindings = analysis.request.labels.clone();
    for fault in &mut analysis.errors {
        offer_stored_value(fault, records, &bindings, tables);
    }
    for (index, binding) in bindings.iter().enumerate() {
        let is_split = analysis
            .groups
            .iter()
            .any(|group| group.field == binding.field && group.grouping.fans_out);
        match check(&bindings, index, is_split, records, rows, tables) {
            Ok(table) => {
                let warning = apply(analysis, binding, table, rows);
                analysis.warnings.extend(warning);
            }
            Err(fault) => analysis.errors.push(fault),
        }
    }
}

/// The first fault of `bindings` on the records of a cohort that is not yet written.
pub(crate) fn check_bindings(
    bindings: &[LabelBinding],
    schema: &Schema,
    tables: &Tables,
) -> Result<()> {
    let records = Scope::new(schema.clone().into(), Settings::default());
    (0..bindings.len())
        .try_for_each(|index| check(bindings, index, false, &records, &records, tables).map(drop))
}

/// The table of a binding that has no fault. A set that `is_split` has a row for each member.
fn check<'a>(
    bindings: &[LabelBinding],
    index: usize,
    is_split: bool,
    records: &Scope,
    rows: &Scope,
    tables: &'a Tables,
) -> Result<&'a LabelTable> {
    let binding @ LabelBinding { field, .. } = &bindings[index];
    let at = |key| {
        move |fault: Diagnostic| {
            fault
                .with("field", field)
                .at(format!("labels[{index}].{key}"))
        }
    };
    let table = tables.label_table(&binding.table).map_err(at("table"))?;
    check_field(field, is_split, records, rows).map_err(at("field"))?;
    if bindings[..index].iter().any(|other| other.field == *field) {
        let message = format!("{field:?} is bound twice; keep one binding");
        return Err(at("field")(Diagnostic::new(
            codes::PULSE_LABEL_DUPLICATE_BINDING,
            message,
        )));
    }
    let name = binding.column();
    if name != *field && rows.find(&name).is_some() {
        let message = format!("there is already a column {name:?}; use the mode `replace`");
        return Err(at("mode")(Diagnostic::new(
            codes::PULSE_LABEL_FIELD_COLLISION,
            message,
        )));
    }
    Ok(table)
}

fn check_field(field: &str, is_split: bool, records: &Scope, rows: &Scope) -> Result<()> {
    let Some(column) = records.find(field).or_else(|| rows.find(field)) else {
        let message = format!("there is no column {field:?}");
        return Err(Diagnostic::new(codes::PULSE_LABEL_FIELD_UNKNOWN, message)
            .suggest(field, records.names().chain(rows.names())));
    };
    if column.kind() == Kind::Category || is_split {
        return Ok(());
    }
    let fix = match column.kind() {
        Kind::Set => "group it with GROUP_SET_PER_ELEMENT",
        _ => "import it as one",
    };
    let message = format!(
        "{field:?} is {}, and only a category takes labels; {fix}, or leave the binding out",
        column.type_name()
    );
    Err(
        Diagnostic::new(codes::PULSE_LABEL_FIELD_NOT_CATEGORICAL, message)
            .with("type", column.type_name()),
    )
}

/// Rewrites or adds the column, and gives what the caller should know of that.
fn apply(
    analysis: &mut Analysis,
    binding: &LabelBinding,
    table: &LabelTable,
    rows: &Scope,
) -> Option<Diagnostic> {
    let (field, mode) = (&binding.field, binding.mode.unwrap_or_default());
    let position = analysis
        .columns
        .iter()
        .position(|column| column.name == *field);
    let column = rows
        .find(field)
        .filter(|column| column.kind() == Kind::Category);
    let Some((position, Column { labels: known, .. })) = position.zip(column) else {
        return Some(not_applied(field));
    };
    let name = binding.column();
    let (mut pairs, unlisted) = look_up(table, known.as_ref());
    let shared = match mode {
        LabelMode::Replace => tell_apart(&mut pairs, &unlisted),
        LabelMode::Augment => BTreeSet::new(),
    };
    let RowColumn {
        expression: stored,
        style,
        ..
    } = &analysis.columns[position];
    let keys = label_list(pairs.iter().map(|(key, _)| *key));
    let can_miss = analysis.shape.wants_column(&name) && (known.is_none() || !unlisted.is_empty());
    let labelling = Labelling {
        field: field.clone(),
        column: name.clone(),
        table: binding.table.clone(),
        mode,
        miss: can_miss.then(|| UNLISTED.of([stored.clone(), keys.clone()])),
        labels: label_list(pairs.iter().map(|(_, label)| label.as_str())),
        keys,
    };
    let shown = RowColumn {
        name,
        expression: labelling.label(stored.clone()),
        style: *style,
    };
    match mode {
        LabelMode::Replace => analysis.columns[position] = shown,
        LabelMode::Augment => analysis.columns.insert(position + 1, shown),
    }
    analysis.labellings.push(labelling);
    shared.first().map(|first| {
        let message = format!(
            "values of {field:?} share a label, such as {first:?}, so each is shown as \"Label (value)\""
        );
        Diagnostic::new(codes::PULSE_LABEL_COLLISION, message)
            .with("field", field)
            .with("table", &binding.table)
            .with("labels", Vec::from_iter(shared.iter().take(LISTED)))
    })
}

/// The values that a column can hold with their labels, and those that have none.
fn look_up<'a>(
    table: &'a LabelTable,
    known: Option<&'a Dictionary>,
) -> (Vec<(&'a str, String)>, Vec<&'a str>) {
    let values: indexmap::IndexSet<&str> = match known {
        Some(known) => known.iter().collect(),
        None => table.rows.keys().map(String::as_str).collect(),
    };
    let (mut pairs, mut unlisted) = (Vec::new(), Vec::new());
    for value in values {
        match table.rows.get(value) {
            Some(label) => pairs.push((value, label.clone())),
            None => unlisted.push(value),
        }
    }
    (pairs, unlisted)
}

/// Adds its value to each label that would also stand for another value, and gives those labels.
fn tell_apart(pairs: &mut [(&str, String)], unlisted: &[&str]) -> BTreeSet<String> {
    let mut uses: HashMap<&str, usize> = HashMap::new();
    let labels = pairs.iter().map(|(_, label)| label.as_str());
    for shown in labels.chain(unlisted.iter().copied()) {
        *uses.entry(shown).or_default() += 1;
    }
    let shared = uses.into_iter().filter(|(_, count)| *count > 1);
    let shared: BTreeSet<String> = shared.map(|(label, _)| label.to_owned()).collect();
    for (value, label) in pairs {
        if shared.contains(label) {
            *label = format!("{label} ({value})");
        }
    }
    shared
}

/// Where a slot gave a label that an answer showed it, says which stored value that stands for.
fn offer_stored_value(
    fault: &mut Diagnostic,
    records: &Scope,
    bindings: &[LabelBinding],
    tables: &Tables,
) -> Option<()> {
    let detail = |key| Some(fault.details.get(key)?.as_str()?.to_owned());
    let (field, given) = (detail("field")?, detail("value")?);
    let known = records.find(&field)?.labels?;
    if known.iter().any(|value| value == given) {
        return None;
    }
    let lower_case = given.to_lowercase();
    // The answer that showed the label may have been to an earlier request, so any table counts.
    let bound = bindings.iter().filter(|binding| binding.field == field);
    let names = bound.map(|binding| &binding.table);
    let (name, stored) = names.chain(tables.labels.keys()).find_map(|name| {
        let rows = &tables.labels.get(name)?.rows;
        let is_meant = |value: &&str| {
            rows.get(*value).is_some_and(|label| {
                label.to_lowercase() == lower_case || format!("{label} ({value})") == given
            })
        };
        let stored: Vec<&str> = known.iter().filter(is_meant).take(LISTED).collect();
        (!stored.is_empty()).then_some((name, stored))
    })?;
    let quoted: Vec<String> = stored.iter().map(|value| format!("{value:?}")).collect();
    let fix = format!(
        "; that is a display label from the table {name:?}, so send the stored {}",
        quoted.join(" and ")
    );
    let guess = Diagnostic::new(fault.code, "").suggest(&given, known.iter());
    fault.message = match fault.message.split_once(&guess.message) {
        Some((before, after)) => [before, &fix, after].concat(),
        None => [fault.message.as_str(), &fix].concat(),
    };
    fault.details.insert("suggestions".into(), stored.into());
    fault.details.insert("table".into(), name.as_str().into());
    Some(())
}
