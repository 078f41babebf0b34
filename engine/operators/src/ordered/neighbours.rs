//! Values from other rows.

use std::sync::Arc;

use arrow::array::{Array, UInt8Array, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use datafusion_common::Result;

use super::ranks::{Ties, changes};
use super::{OrderedFunction, Partitions};
use crate::function::Arguments;

/// The value this many rows later, or earlier if the `Int64` is negative. A third argument of the
/// value's type is given where that is outside the partition.
pub const SHIFTED: OrderedFunction = OrderedFunction {
    name: "shifted",
    returns: |types| types[0].clone(),
    run: |arguments, partitions| {
        let (values, offset) = (arguments.array(0)?, arguments.setting::<i64>(1)?);
        let outside = arguments.rows as u32;
        let mut sources = Vec::with_capacity(arguments.rows);
        for rows in partitions.iter() {
            let source = |row: usize| {
                let source = row.wrapping_add_signed(offset as isize);
                if rows.contains(&source) {
                    source as u32
                } else {
                    outside
                }
            };
            sources.extend(rows.clone().map(source));
        }
        if arguments.values.len() == 2 {
            return Ok(take(&values, &inside(sources), None)?);
        }
        let values = concat(&[&values, &arguments.constant(2)?.to_array()?])?;
        Ok(take(&values, &UInt32Array::from(sources), None)?)
    },
};

/// Positions among as many rows as there are positions; null for any beyond them.
fn inside(mut sources: Vec<u32>) -> UInt32Array {
    let rows = sources.len();
    let is_inside = BooleanBuffer::collect_bool(rows, |row| (sources[row] as usize) < rows);
    (!&is_inside).set_indices().for_each(|row| sources[row] = 0);
    UInt32Array::new(sources.into(), Some(NullBuffer::new(is_inside)))
}

/// What a row has before it in its subject's history.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Past {
    /// One state, at the last earlier time.
    Known,
    /// Nothing: it is the subject's first row.
    FirstRow,
    /// Nothing: it shares the first row's time.
    FirstTime,
    Null,
    Ambiguous,
    /// The row has no time, and so no place.
    Unplaced,
}

/// Of a state and the time that orders the rows: the state at the last earlier time, if it has
/// just one.
pub const PREVIOUS_STATE: OrderedFunction = OrderedFunction {
    name: "previous_state",
    returns: |types| types[0].clone(),
    run: |arguments, partitions| {
        let source = |past, row| if past == Past::Known { row } else { u32::MAX };
        let sources = inside(pasts(arguments, partitions, source)?);
        Ok(take(&arguments.array(0)?, &sources, None)?)
    },
};

/// Of the same: each row's [`Past`].
pub const PAST_OF: OrderedFunction = OrderedFunction {
    name: "past_of",
    returns: |_| DataType::UInt8,
    run: |arguments, partitions| {
        let pasts = pasts(arguments, partitions, |past, _| past as u8)?;
        Ok(Arc::new(UInt8Array::from(pasts)))
    },
};

/// `figure` gets each row's past, and a row of the last earlier time.
fn pasts<T: Clone>(
    arguments: &Arguments,
    partitions: &Partitions,
    figure: impl Fn(Past, u32) -> T,
) -> Result<Vec<T>> {
    let (states, times) = (arguments.array(0)?, arguments.array(1)?);
    let (state_changes, ties) = (changes(&states)?, Ties::of([&times])?);
    let mut figures = Vec::with_capacity(arguments.rows);
    for rows in partitions.iter() {
        let (mut past, mut source) = (Past::FirstTime, 0);
        for peers in ties.runs(rows.clone()) {
            if times.is_null(peers.start) {
                past = Past::Unplaced;
            } else if peers.start == rows.start {
                figures.push(figure(Past::FirstRow, 0));
            }
            figures.resize(peers.end, figure(past, source));
            source = peers.start as u32;
            past = if (peers.start..peers.end - 1).any(|row| state_changes.value(row)) {
                Past::Ambiguous
            } else if states.is_null(peers.start) {
                Past::Null
            } else {
                Past::Known
            };
        }
    }
    Ok(figures)
}
