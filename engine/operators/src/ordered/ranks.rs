//! Where a row stands among the others. A function that takes a key expects the rows to be in
//! that key's order, with nulls last.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, UInt8Array, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::{DataType, Float64Type};
use datafusion_common::Result;
use pulse_stats::{CompensatedSum, snap_to_whole};

use super::{OrderedFunction, Partitions};
use crate::function::Arguments;

/// For each row but the last, whether the next one differs. Nulls equal each other.
pub(super) fn changes(key: &ArrayRef) -> Result<BooleanBuffer> {
    let pairs = key.len().saturating_sub(1);
    let (earlier, later) = (key.slice(0, pairs), key.slice(key.len() - pairs, pairs));
    Ok(distinct(&earlier, &later)?.into_parts().0)
}

/// Which neighbouring rows are equal on every key. With no keys, all are.
pub(super) struct Ties(Option<BooleanBuffer>);

impl Ties {
    pub fn of<'a>(keys: impl IntoIterator<Item = &'a ArrayRef>) -> Result<Self> {
        let each = keys.into_iter().map(changes).collect::<Result<Vec<_>>>()?;
        Ok(Self(each.into_iter().reduce(|any, own| &any | &own)))
    }

    #[inline]
    fn changes_at(&self, row: usize) -> bool {
        self.0.as_ref().is_some_and(|next| next.value(row - 1))
    }

    /// Cuts `rows` into runs of equal rows.
    #[inline]
    pub fn runs(&self, mut rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = rows.next()?;
            rows.start = rows
                .clone()
                .find(|&row| self.changes_at(row))
                .unwrap_or(rows.end);
            Some(start..rows.start)
        })
    }
}

/// The leading rows of a partition, whose key is not null.
fn present(key: &dyn Array, rows: &Range<usize>) -> Range<usize> {
    let nulls = rows.clone().rev().take_while(|&row| key.is_null(row));
    rows.start..rows.end - nulls.count()
}

/// From 1. Its argument is not read.
pub const ROW_POSITION: OrderedFunction = OrderedFunction {
    name: "row_position",
    returns: |_| DataType::UInt32,
    run: |arguments, partitions| {
        let mut positions = Vec::with_capacity(arguments.rows);
        for rows in partitions.iter() {
            positions.extend(1..rows.len() as u32 + 1);
        }
        Ok(Arc::new(UInt32Array::from(positions)))
    },
};

/// Of the keys: one more than the rows before this one's ties.
pub const SPARSE_RANK: OrderedFunction = OrderedFunction {
    name: "rank_of",
    returns: |_| DataType::UInt32,
    run: |arguments, partitions| ranks(arguments, partitions, |position, _| position),
};

/// Of the keys: how many distinct ones there are up to this row.
pub const DENSE_RANK: OrderedFunction = OrderedFunction {
    name: "dense_rank_of",
    returns: |_| DataType::UInt32,
    run: |arguments, partitions| ranks(arguments, partitions, |_, last| last + 1),
};

/// `next` gives a new key's rank from its position and the last rank.
#[inline]
fn ranks(
    arguments: &Arguments,
    partitions: &Partitions,
    next: impl Fn(u32, u32) -> u32,
) -> Result<ArrayRef> {
    let keys = (0..arguments.values.len()).map(|index| arguments.array(index));
    let ties = Ties::of(&keys.collect::<Result<Vec<_>>>()?)?;
    let mut ranks = Vec::with_capacity(arguments.rows);
    for rows in partitions.iter() {
        let mut rank = 0;
        ranks.extend(rows.zip(1..).map(|(row, position)| {
            if position == 1 || ties.changes_at(row) {
                rank = next(position, rank);
            }
            rank
        }));
    }
    Ok(Arc::new(UInt32Array::from(ranks)))
}

/// `figure` gets the ranks, from 0, that a key's ties take, and how many rows have a key.
#[inline]
fn by_ties<T: Copy + Default>(
    arguments: &Arguments,
    partitions: &Partitions,
    figure: impl Fn(Range<usize>, usize) -> T,
) -> Result<(Vec<T>, Option<NullBuffer>)> {
    let key = arguments.array(0)?;
    let (ties, mut figures) = (Ties::of([&key])?, Vec::with_capacity(arguments.rows));
    for rows in partitions.iter() {
        let present = present(&key, &rows);
        for peers in ties.runs(present.clone()) {
            let ranks = peers.start - rows.start..peers.end - rows.start;
            figures.resize(peers.end, figure(ranks, present.len()));
        }
        figures.resize(rows.end, T::default());
    }
    Ok((figures, key.nulls().cloned()))
}

/// Of the key: the percentage of keys that are no greater.
pub const PERCENT_AT_MOST: OrderedFunction = OrderedFunction {
    name: "percent_at_most",
    returns: |_| DataType::Float64,
    run: |arguments, partitions| {
        let percent = |ranks: Range<usize>, count| 100.0 * ranks.end as f64 / count as f64;
        let (percents, nulls) = by_ties(arguments, partitions, percent)?;
        Ok(Arc::new(Float64Array::new(percents.into(), nulls)))
    },
};

/// Of the key, a constant count, a float weight, and whether to rescale weights to average 1: its
/// quantile bucket from 0. A partition with no weight has no buckets.
pub const WEIGHTED_BUCKET: OrderedFunction = OrderedFunction {
    name: "weighted_bucket",
    returns: |_| DataType::UInt32,
    run: |arguments, partitions| {
        let (key, count) = (arguments.array(0)?, f64::from(arguments.setting::<u32>(1)?));
        let (weights, rescales) = (arguments.floats(2)?, arguments.setting::<bool>(3)?);
        let weights: Vec<f64> = weights.iter().map(Option::unwrap_or_default).collect();
        let mut buckets = Vec::with_capacity(arguments.rows);
        for rows in partitions.iter() {
            let weights = &weights[present(&key, &rows)];
            let sum = CompensatedSum::from_iter(weights.iter().copied()).value();
            let total = match rescales {
                true => weights.iter().filter(|&&weight| weight > 0.0).count() as f64,
                false => sum,
            };
            let mut through = CompensatedSum::default();
            let bucket = |&weight: &f64| {
                through.add(weight);
                let rank = snap_to_whole(through.value() / sum * total).floor() - 1.0;
                Some((rank * count / total).clamp(0.0, count - 1.0) as u32)
            };
            if sum > 0.0 && sum.is_finite() {
                buckets.extend(weights.iter().map(bucket));
            }
            buckets.resize(rows.end, None);
        }
        Ok(Arc::new(UInt32Array::from(buckets)))
    },
};

/// Of the key and a constant list of shares: which share a row is in, from 0. A cut that would
/// part equal keys moves to the nearer end of them, or the later if both are as near.
pub const SHARE_INDEX: OrderedFunction = OrderedFunction {
    name: "share_index",
    returns: |_| DataType::UInt8,
    run: |arguments, partitions| {
        let shares = arguments.list(1)?.as_primitive::<Float64Type>().values();
        let index = |ranks: Range<usize>, count: usize| {
            let mut cut = 0;
            let is_passed = |share: &&f64| {
                cut += (count as f64 * **share).round() as usize;
                2 * cut < ranks.start + ranks.end
            };
            shares[..shares.len() - 1]
                .iter()
                .take_while(is_passed)
                .count() as u8
        };
        let (indexes, nulls) = by_ties(arguments, partitions, index)?;
        Ok(Arc::new(UInt8Array::new(indexes.into(), nulls)))
    },
};
