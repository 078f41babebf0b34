//! Aggregates of whole partitions, which need no order: each row looks up its group's figure.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::GroupsAccumulator;
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, WindowExpr};
use pulse_operators::summary::{Reading, Summaries, Summary};

use super::held::{Held, Pieces, Results, Values};
use super::keys::plain;
use super::workers::Workers;
use crate::execute::dense::{Extent, GroupIndex, Room};

/// What a grid over sparse keys may take.
const GRID_BYTES: usize = 1 << 26;

#[derive(Debug)]
pub(super) struct SummaryCall {
    reading: Reading,
    /// Positions among the operator's values.
    inputs: Vec<usize>,
}

impl SummaryCall {
    /// Nothing unless all of `calls` are of this kind.
    pub fn of_all(calls: &[Arc<dyn WindowExpr>], values: &mut Values) -> Result<Option<Vec<Self>>> {
        let summary = |call: &Arc<dyn WindowExpr>| {
            let window = call.as_any().downcast_ref::<PlainAggregateWindowExpr>()?;
            let (aggregate, frame) = (window.get_aggregate_expr(), call.get_window_frame());
            let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
            // DataFusion has no public way to ask for a window's FILTER clause.
            let is_unfiltered = format!("{window:?}").ends_with("filter: None }");
            Summary::behind(aggregate.fun())
                .filter(|_| is_whole && is_unfiltered && !aggregate.is_distinct())
        };
        let Some(summaries) = calls.iter().map(summary).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let calls = calls.iter().zip(summaries).map(|(call, summary)| {
            let arguments = call.expressions();
            let (reading, inputs) = summary.reading(&arguments)?;
            let inputs = inputs
                .iter()
                .map(|input| values.add(input))
                .collect::<Result<_>>()?;
            Ok(Self { reading, inputs })
        });
        calls.collect::<Result<_>>().map(Some)
    }
}

/// The group of each row of each batch, and how many groups there are.
fn find_groups(
    keys: &[Pieces],
    lengths: &[usize],
    workers: &Workers,
) -> Result<(Vec<UInt32Array>, usize)> {
    let extent = |pieces: &Pieces| {
        pieces.iter().try_fold(Extent::default(), |known, piece| {
            Some(known.union(Extent::of(piece, known)?))
        })
    };
    let of_batch = |batch: usize| Vec::from_iter(keys.iter().map(|pieces| pieces[batch].clone()));
    let extents: Option<Vec<Extent>> = keys.iter().map(extent).collect();
    let room = Room {
        bytes: GRID_BYTES,
        rows: lengths.iter().sum(),
    };
    workers.memory().try_grow(room.rows * size_of::<u32>())?;
    let empty = GroupIndex::empty(keys.len());
    let mut index = empty
        .outgrown(extents.as_deref(), &of_batch(0), room, 64)?
        .unwrap_or(empty);
    let (memory, mut groups) = (workers.memory().new_empty(), Vec::new());
    for (batch, &rows) in lengths.iter().enumerate() {
        workers.check_wanted()?;
        groups.push(UInt32Array::new(index.find(&of_batch(batch), rows)?, None));
        memory.try_resize(index.size())?;
    }
    Ok((groups, index.groups()))
}

pub(super) async fn compute(
    calls: Arc<[SummaryCall]>,
    partition_by: &[usize],
    held: Held,
    workers: &Workers,
) -> Result<Results> {
    let mut keys = Vec::new();
    for &value in partition_by {
        keys.extend(
            plain(&held.values[value], None)?
                .into_iter()
                .map(|key| key.pieces),
        );
    }
    let lengths = held.lengths.clone();
    let find = move |workers: &Workers| match keys.is_empty() {
        true => Ok((Vec::new(), 1)),
        false => find_groups(&keys, &lengths, workers),
    };
    let (groups, group_count) = workers.clone().run(find).await?;

    // The calls that read each state. A state takes the rows in order on one thread, so its
    // figures do not depend on how many threads there are.
    let mut states: Vec<Vec<usize>> = Vec::new();
    for (position, call) in calls.iter().enumerate() {
        let shares = |readers: &&mut Vec<usize>| {
            let first = &calls[readers[0]];
            first.inputs == call.inputs && first.reading.shares_state(call.reading)
        };
        match states.iter_mut().find(shares) {
            Some(readers) => readers.push(position),
            None => states.push(vec![position]),
        }
    }
    let (lengths, found) = (held.lengths.clone(), groups.clone());
    let summarise = move |workers: &Workers, readers: Vec<usize>| {
        let inputs = |batch: usize| {
            Vec::from_iter(
                calls[readers[0]]
                    .inputs
                    .iter()
                    .map(|&value| held.values[value][batch].clone()),
            )
        };
        let types: Vec<DataType> = inputs(0)
            .iter()
            .map(|input| input.data_type().clone())
            .collect();
        let mut state = Summaries::new(
            readers.iter().map(|&call| calls[call].reading).collect(),
            types,
        )?;
        let (memory, mut only_group) = (workers.memory().new_empty(), Vec::new());
        for (batch, &rows) in held.lengths.iter().enumerate() {
            workers.check_wanted()?;
            let groups: &[u32] = match found.get(batch) {
                Some(groups) => groups.values(),
                None => {
                    only_group.resize(rows, 0);
                    &only_group
                }
            };
            state.update(&inputs(batch), groups, None, group_count)?;
            memory.try_resize(state.size())?;
        }
        Ok(readers
            .into_iter()
            .zip(state.finish()?)
            .collect::<Vec<(usize, ArrayRef)>>())
    };
    let mut figures = workers.map(states, summarise).await?.concat();
    figures.sort_by_key(|(call, _)| *call);
    Ok(Box::new(move |batch| {
        let spread = |(_, figures): &(usize, ArrayRef)| match groups.get(batch) {
            Some(groups) => Ok(take(figures, groups, None)?),
            None => ScalarValue::try_from_array(figures, 0)?.to_array_of_size(lengths[batch]),
        };
        figures.iter().map(spread).collect()
    }))
}
