//! Keeps a long chain of steps narrow.
//!
//! Each link is a projection that lists every column it passes on, and DataFusion finds each of
//! those by searching the others. So columns that no later step reads travel in structs.

use std::collections::{BTreeSet, HashMap};

use datafusion::functions::core::expr_fn::{get_field, named_struct};
use datafusion::logical_expr::{ident, lit};

use super::step::{OwnNames, Step};

/// Up to this many links, or finished columns, are left as they are.
pub(super) const SHORT: usize = 32;

/// The same steps, but with the `wanted` columns bundled until the end.
pub(super) fn bundled(steps: &[Step], wanted: &BTreeSet<String>, own: &OwnNames) -> Vec<Step> {
    let mut first_free: HashMap<&str, usize> = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        let (name, expression) = match step {
            Step::Derive(name, expression) => (Some(name), Some(expression)),
            Step::Filter(predicate) => (None, Some(predicate)),
            Step::FanOut(name) => (Some(name), None),
        };
        let read = expression
            .into_iter()
            .flat_map(|expression| expression.column_refs());
        let names = read.map(|column| &column.name).chain(name);
        first_free.extend(names.map(|name| (name.as_str(), index + 1)));
    }
    let mut freed = vec![Vec::new(); steps.len() + 1];
    // The record number stays out, so that its order is still known.
    for name in wanted.iter().filter(|name| **name != own.get("record")) {
        freed[first_free.get(name.as_str()).copied().unwrap_or(0)].push(name);
    }
    let (mut all, mut finished, mut unpacking) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (step, freed)) in steps.iter().zip(freed).enumerate() {
        finished.extend(freed);
        if finished.len() >= SHORT {
            let bundle = own.nth("bundle", index);
            let members = finished.iter().flat_map(|&name| [lit(name), ident(name)]);
            all.push(Step::Derive(
                bundle.clone(),
                named_struct(members.collect()),
            ));
            let unpack =
                |name: &String| Step::Derive(name.clone(), get_field(ident(&bundle), name));
            unpacking.extend(finished.drain(..).map(unpack));
        }
        all.push(step.clone());
    }
    all.extend(unpacking);
    all
}
