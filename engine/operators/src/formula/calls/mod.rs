//! The functions that a formula can call, each declared once with how it is written.

mod calendar;
mod lists;
mod numbers;
mod sets;
mod texts;
mod total;
mod vectors;

use pulse_diagnostics::{Result, codes, nearest};

pub(super) use total::holds_total;

use super::fault::{invalid, unsupported};
use super::lower::Compiler;
use super::value::Value;

/// How a function is written, such as `round(x, places?)` or `min(x, ...)`, and how it lowers.
type Declaration = (&'static str, fn(&mut Call) -> Result<Value>);

struct Call<'c, 'a> {
    compiler: &'c mut Compiler<'a>,
    name: &'static str,
    arguments: std::vec::IntoIter<Value>,
}

impl Call<'_, '_> {
    /// The next argument, of those that the declaration requires.
    fn argument(&mut self) -> Value {
        self.arguments.next().unwrap_or_else(Value::nil)
    }

    /// The remaining arguments, with the items of each list in its place.
    fn flattened(&mut self) -> Result<Vec<Value>> {
        use super::value::Type::{List, Range, Vector};
        let mut items = Vec::new();
        for argument in self.arguments.by_ref() {
            match argument.kind {
                List(_) | Range(_) | Vector(_) => items.extend(self.compiler.items(argument)?),
                _ => items.push(argument),
            }
        }
        Ok(items)
    }
}

fn declarations() -> impl Iterator<Item = &'static Declaration> + Clone {
    [
        numbers::ALL,
        texts::ALL,
        lists::ALL,
        sets::ALL,
        calendar::ALL,
        vectors::ALL,
        total::ALL,
    ]
    .into_iter()
    .flatten()
}

fn name_of((usage, _): &Declaration) -> &'static str {
    usage.split('(').next().unwrap_or_default()
}

/// Functions of the reference that this version lacks, and what to use instead.
const UNSUPPORTED: [(&str, &str); 5] = [
    (
        "filter map reduce all any none one count find findIndex findLast findLastIndex groupBy sort sortBy uniq",
        "use `in`, a set function such as has_any(), or a vector function such as vsum()",
    ),
    ("toJSON fromJSON", "use string() or split()"),
    (
        "now date duration",
        "write a date as text, such as \"2025-03-09\", or pass it in `params`",
    ),
    (
        "lookup ref",
        "join the table, or write a map such as {\"a\": 1, \"b\": 2}[key]",
    ),
    ("coef sweep_axis result", "pass the number in `params`"),
];

/// Names from other languages, and how a formula says the same.
const FOREIGN: [(&str, &str); 5] = [
    ("coalesce ifnull nvl", "a ?? b"),
    ("isnull is_null isna", "x == nil"),
    ("ifelse iif where", "condition ? a : b"),
    ("ln", "log(x)"),
    ("avg average", "mean(a, b)"),
];

/// Refuses an unknown function, and a wrong number of arguments.
pub(super) fn check(name: &str, arguments: usize) -> Result<()> {
    let declaration = find(name)?;
    let usage = declaration.0;
    let parameters = usage[name.len() + 1..usage.len() - 1].split_terminator(", ");
    let least = parameters
        .clone()
        .filter(|parameter| !parameter.ends_with(['?', '.']))
        .count();
    if arguments >= least && (arguments <= parameters.count() || usage.contains("...")) {
        return Ok(());
    }
    let mut fault = invalid(format!(
        "{name} does not take {arguments} arguments; write {usage}"
    ));
    if name == "total" {
        fault.code = codes::PULSE_FORMULA_TOTAL_ARITY;
    } else if calendar::ALL.iter().any(|other| name_of(other) == name) {
        fault.code = codes::PROCESSING_CONFIG;
    }
    Err(fault)
}

fn find(name: &str) -> Result<&'static Declaration> {
    declarations()
        .find(|declaration| name_of(declaration) == name)
        .ok_or_else(|| {
            let advice = |table: &[(&str, &'static str)], name: &str| {
                table
                    .iter()
                    .find(|(names, _)| names.split(' ').any(|known| known == name))
                    .map(|(_, advice)| *advice)
            };
            let missing = format!("there is no function {name:?}");
            let names = declarations().map(name_of);
            match (
                advice(&UNSUPPORTED, name),
                advice(&FOREIGN, &name.to_lowercase()),
            ) {
                (Some(instead), _) => unsupported(&format!("{name}()"), instead),
                (_, Some(instead)) => invalid(format!("{missing}; write {instead}")),
                _ if nearest(name, names.clone()).is_some() => {
                    invalid(missing).suggest(name, names)
                }
                _ => invalid(format!(
                    "{missing}; use one of {}",
                    names.collect::<Vec<_>>().join(", ")
                )),
            }
        })
}

pub(super) fn call(compiler: &mut Compiler, name: &str, arguments: Vec<Value>) -> Result<Value> {
    let declaration = find(name)?;
    declaration.1(&mut Call {
        compiler,
        name: name_of(declaration),
        arguments: arguments.into_iter(),
    })
}
