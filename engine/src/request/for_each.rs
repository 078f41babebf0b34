//! `for_each`: a slot that stands for one slot for each combination of its axes' values.
//!
//! It is expanded in the JSON, so a placeholder can stand for a value of any type.

use std::collections::HashMap;

use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_operators::decode::{coerce, decode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::splice::Splicer;
use super::{Arguments, arguments};
use crate::{Limit, Limits};

const LISTS: [&str; 4] = ["features", "attributes", "aggregations", "windows"];
const MOST_AGGREGATIONS: u64 = 1000;
const MOST_AXES: usize = 16;
const MOST_BYTES: usize = 16 << 20;
/// One mistake in a slot can be a fault in each of its copies.
const MOST_FAULTS_OF_A_SLOT: usize = 3;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(expecting = "{axes: [{name, values}], mode}")]
struct ForEach {
    /// A list of `{name, values}`.
    axes: Vec<Axis>,
    #[serde(default)]
    mode: Mode,
}

arguments!(ForEach);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(expecting = "{name, values}")]
struct Axis {
    /// What the slot's placeholders call it.
    name: String,
    /// A list of the values that it takes.
    values: Vec<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Grid,
    Zip,
}

fn invalid(reason: &str, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(codes::PULSE_FOR_EACH_INVALID, message).with("reason", reason)
}

impl ForEach {
    fn read(block: Value, path: &str) -> Result<Self> {
        let this: Self = decode(block, Self::schema(), path).map_err(|mut fault| {
            if fault.code == codes::SERVICE_VALIDATION {
                fault.code = codes::PULSE_FOR_EACH_INVALID;
            }
            fault
        })?;
        if !(1..=MOST_AXES).contains(&this.axes.len()) {
            let message = format!("give 1 to {MOST_AXES} axes, each as {{name, values}}");
            return Err(invalid("axis_count", message).at(format!("{path}.axes")));
        }
        (0..this.axes.len()).try_for_each(|index| {
            this.check_axis(index)
                .map_err(|fault| fault.at(format!("{path}.axes[{index}]")))
        })?;
        Ok(this)
    }

    fn check_axis(&self, index: usize) -> Result<()> {
        let (Axis { name, values }, first) = (&self.axes[index], &self.axes[0]);
        let (reason, message) = if name.contains(['{', '}']) || name.trim() != name {
            let message = format!("{name:?} cannot be a placeholder; use a plain word");
            ("invalid_name", message)
        } else if self.axes[..index].iter().any(|axis| axis.name == *name) {
            let message = format!("two axes are named {name:?}; rename one");
            ("duplicate_axis", message)
        } else if values.is_empty() {
            let message = format!("{name:?} has no values; give at least one");
            ("empty_axis", message)
        } else if self.mode == Mode::Zip && values.len() != first.values.len() {
            let message = format!(
                "{name:?} has {} values and {:?} has {}; zip needs as many of each",
                values.len(),
                first.name,
                first.values.len()
            );
            ("zip_length_mismatch", message)
        } else {
            return Ok(());
        };
        Err(invalid(reason, message).with("axis", name))
    }

    fn count(&self) -> u64 {
        let lengths = self.axes.iter().map(|axis| axis.values.len() as u64);
        match self.mode {
            Mode::Grid => lengths.fold(1, u64::saturating_mul),
            Mode::Zip => lengths.max().unwrap_or(0),
        }
    }

    /// In a grid, the first axis changes slowest.
    fn combination(&self, mut number: usize) -> Vec<(&str, &Value)> {
        let mut combination = Vec::new();
        for Axis { name, values } in self.axes.iter().rev() {
            combination.insert(0, (name.as_str(), &values[number % values.len()]));
            if self.mode == Mode::Grid {
                number /= values.len();
            }
        }
        combination
    }

    fn copies(&self, slot: &Value, path: &str, splicer: &mut Splicer) -> Result<Vec<Value>> {
        splicer.used.clear();
        let copies = (0..self.count() as usize)
            .map(|number| splicer.fill(slot, &self.combination(number), path))
            .collect::<Result<_>>()?;
        let is_unused = |axis: &&Axis| !splicer.used.contains(&axis.name);
        if let Some(Axis { name, .. }) = self.axes.iter().find(is_unused) {
            let message = format!(
                "the slot does not use {name:?}; write {{{{{name}}}}} in one of its strings, or leave the axis out"
            );
            let fault = invalid("unused_axis", message).with("axis", name);
            return Err(fault.at(format!("{path}.for_each")));
        }
        Ok(copies)
    }
}

/// A list of the request, as it was written.
#[derive(Clone, Debug)]
struct List {
    name: &'static str,
    /// The name as the caller spelt it.
    key: String,
    written: Value,
    /// Each slot, and apart from it its `for_each`.
    slots: Vec<(Value, Option<ForEach>)>,
}

impl List {
    fn read(name: &'static str, key: &str, mut written: Value) -> Result<Self> {
        coerce(&mut written, "array");
        let slots = written.as_array().into_iter().flatten().cloned();
        let slots = slots.enumerate().map(|(index, mut slot)| {
            let for_each = take_block(&mut slot)
                .map(|block| ForEach::read(block, &format!("{name}[{index}].for_each")));
            Ok((slot, for_each.transpose()?))
        });
        Ok(Self {
            name,
            key: key.to_owned(),
            slots: slots.collect::<Result<_>>()?,
            written,
        })
    }

    fn blocks(&self) -> impl Iterator<Item = (usize, &ForEach)> {
        let slots = self.slots.iter().enumerate();
        slots.filter_map(|(index, (_, block))| Some((index, block.as_ref()?)))
    }

    /// How many slots each stands for.
    fn counts(&self) -> impl Iterator<Item = u64> {
        let slots = self.slots.iter();
        slots.map(|(_, block)| block.as_ref().map_or(1, ForEach::count))
    }

    fn expand(&self, splicer: &mut Splicer) -> Result<Value> {
        let mut expanded = Vec::new();
        for (index, (slot, block)) in self.slots.iter().enumerate() {
            let path = format!("{}[{index}]", self.name);
            let first = expanded.len();
            match block {
                Some(block) => expanded.extend(block.copies(slot, &path, splicer)?),
                None => expanded.push(slot.clone()),
            }
            // One that is still there, under another spelling or out of a value, would be ignored.
            let mut left = expanded[first..].iter().cloned();
            if left.any(|mut slot| take_block(&mut slot).is_some()) {
                let message = "a slot has only one `for_each`; put all the axes in it";
                return Err(invalid("nested", message).at(path));
            }
        }
        Ok(expanded.into())
    }

    /// The written slot that an expanded one came from, and which of its copies it is.
    fn origin(&self, mut expanded: u64) -> Option<(usize, usize)> {
        for (index, count) in self.counts().enumerate() {
            if expanded < count {
                return Some((index, expanded as usize));
            }
            expanded -= count;
        }
        None
    }
}

fn take_block(slot: &mut Value) -> Option<Value> {
    coerce(slot, "object");
    let slot = slot.as_object_mut()?;
    let is_given = |block: &Value| !(block.is_null() || block == "");
    let (key, _) = slot
        .iter()
        .find(|(key, block)| key.eq_ignore_ascii_case("for_each") && is_given(block))?;
    slot.shift_remove(&key.clone())
}

fn check_counts(lists: &[List], limits: &Limits) -> Result<()> {
    let (aggregations, derived): (Vec<&List>, Vec<&List>) =
        lists.iter().partition(|list| list.name == "aggregations");
    let derived = derived.into_iter().flat_map(List::counts);
    limits.check(Limit::DerivedColumns, derived.fold(0, u64::saturating_add))?;
    let added = aggregations
        .into_iter()
        .flat_map(List::blocks)
        .map(|(_, block)| block.count())
        .fold(0, u64::saturating_add);
    if added <= MOST_AGGREGATIONS {
        return Ok(());
    }
    let message = format!(
        "`for_each` would make {added} aggregations, and the most is {MOST_AGGREGATIONS}; use fewer values, or several requests"
    );
    Err(Diagnostic::new(codes::PULSE_LIMIT_EXCEEDED, message)
        .with("limit", "max_expanded_items")
        .with("configured", MOST_AGGREGATIONS)
        .with("observed", added))
}

/// The lists of a request that were expanded, as they were written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expansion {
    lists: Vec<List>,
}

impl Expansion {
    /// Replaces each slot of `request` that has a `for_each` by its copies. What is not shaped
    /// like a slot is left for decoding to refuse.
    pub fn apply(request: &mut Value, limits: &Limits) -> Result<Self> {
        let Some(request) = request.as_object_mut() else {
            return Ok(Self::default());
        };
        let read = |name: &'static str| {
            let key = request.keys().find(|key| key.eq_ignore_ascii_case(name))?;
            Some(List::read(name, key, request[key].clone()))
        };
        let mut lists: Vec<List> = LISTS.into_iter().filter_map(read).collect::<Result<_>>()?;
        let repeats = |list: &List| list.blocks().next().is_some();
        if lists.iter().any(repeats) {
            check_counts(&lists, limits)?;
        }
        lists.retain(repeats);
        let mut splicer = Splicer::new(
            codes::PULSE_FOR_EACH_INVALID,
            codes::PULSE_FOR_EACH_EXPR_SPLICE,
            MOST_BYTES,
        );
        for list in &lists {
            request[&list.key] = list.expand(&mut splicer)?;
        }
        Ok(Self { lists })
    }

    /// Undoes [`Self::apply`] in a request that has since been decoded.
    pub fn restore(&self, request: &mut Value) {
        for list in &self.lists {
            request[list.name] = list.written.clone();
        }
    }

    /// As predict reports it.
    pub fn describe(&self) -> Option<Value> {
        let entries = self.lists.iter().flat_map(|list| {
            list.blocks().map(|(index, block)| {
                let axis = |axis: &Axis| json!({"name": axis.name, "count": axis.values.len()});
                json!({
                    "path": format!("{}[{index}]", list.name),
                    "axes": block.axes.iter().map(axis).collect::<Value>(),
                    "mode": block.mode,
                    "expanded_count": block.count(),
                })
            })
        });
        (!self.lists.is_empty()).then(|| entries.collect())
    }

    /// Points a fault at the slot as it was written, and says which of its copies has it.
    pub fn trace(&self, mut fault: Diagnostic) -> Diagnostic {
        let Some((list, expanded)) = self.slot_of(&fault) else {
            return fault;
        };
        let Some((index, copy)) = list.origin(expanded) else {
            return fault;
        };
        let [from, to] = [expanded, index as u64].map(|index| format!("{}[{index}]", list.name));
        let places = fault.details.iter_mut();
        for (_, place) in places.filter(|(key, _)| ["path", "slot"].contains(&key.as_ref())) {
            if let Value::String(place) = place {
                *place = place.replacen(&from, &to, 1);
            }
        }
        fault.message = fault.message.replacen(&from, &to, 1);
        let Some(block) = &list.slots[index].1 else {
            return fault;
        };
        let combination = block.combination(copy).into_iter();
        let combination: Value = combination
            .map(|(name, value)| (name, value.clone()))
            .collect();
        fault.message = format!("for_each {combination}: {}", fault.message);
        fault.with("for_each", combination)
    }

    /// Traces each fault, and keeps only the first few of any one slot's copies.
    pub fn trace_all(&self, faults: &mut Vec<Diagnostic>) {
        // For each slot: how many faults it has, and where the last that was kept is.
        let mut seen: HashMap<_, (usize, usize)> = HashMap::new();
        for fault in std::mem::take(faults) {
            let slot = self.slot_of(&fault).and_then(|(list, expanded)| {
                let (index, _) = list.origin(expanded)?;
                list.slots[index].1.as_ref().map(|_| (list.name, index))
            });
            if let Some(slot) = slot {
                let (count, last) = seen.entry(slot).or_default();
                *count += 1;
                if *count > MOST_FAULTS_OF_A_SLOT {
                    let more = *count - MOST_FAULTS_OF_A_SLOT;
                    faults[*last]
                        .details
                        .insert("more_in_slot".into(), more.into());
                    continue;
                }
                *last = faults.len();
            }
            faults.push(self.trace(fault));
        }
    }

    fn slot_of(&self, fault: &Diagnostic) -> Option<(&List, u64)> {
        let (name, rest) = fault.details.get("path")?.as_str()?.split_once('[')?;
        let list = self.lists.iter().find(|list| list.name == name)?;
        Some((list, rest.split_once(']')?.0.parse().ok()?))
    }
}
