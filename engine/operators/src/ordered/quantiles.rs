//! Buckets of equal size. Only the values at the cuts are put in their places, which is much
//! quicker than a sort, so the rows come in the order that breaks ties.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::datatypes::{DataType, Decimal128Type};
use datafusion_common::Result;

use super::{OrderedFunction, Partitions};
use crate::LabelCoder;
use crate::function::Arguments;
use crate::summary::sort_keys;

/// Of a number and a constant count: its bucket from 0, with ties cut where a bucket is full.
pub const EVEN_BUCKET: OrderedFunction = OrderedFunction {
    name: "even_bucket",
    returns: |_| DataType::UInt32,
    run: |arguments, partitions| buckets(arguments, partitions, true),
};

/// The same, with ties all in the lowest bucket that they reach.
pub const TIED_BUCKET: OrderedFunction = OrderedFunction {
    name: "tied_bucket",
    returns: |_| DataType::UInt32,
    run: |arguments, partitions| buckets(arguments, partitions, false),
};

/// Where a bucket other than the first starts.
struct Cut<Key> {
    key: Key,
    /// The rank of the next row with this key.
    next_rank: usize,
    /// The bucket before it.
    ends: u32,
}

fn buckets(arguments: &Arguments, partitions: &Partitions, cuts_ties: bool) -> Result<ArrayRef> {
    let (values, count) = (arguments.array(0)?, arguments.setting::<u32>(1)? as usize);
    let buckets = match values.as_primitive_opt::<Decimal128Type>() {
        Some(decimals) => assign(decimals.values(), &values, partitions, count, cuts_ties)?,
        None => {
            let mut keys = Vec::new();
            sort_keys(&values, &mut LabelCoder::default(), &mut keys);
            assign(&keys, &values, partitions, count, cuts_ties)?
        }
    };
    Ok(Arc::new(UInt32Array::new(
        buckets.into(),
        values.nulls().cloned(),
    )))
}

/// The row of rank r among n is in the bucket ⌊r × count / n⌋.
fn assign<Key: Ord + Copy>(
    keys: &[Key],
    values: &dyn Array,
    partitions: &Partitions,
    count: usize,
    cuts_ties: bool,
) -> Result<Vec<u32>> {
    let (mut buckets, mut present) = (Vec::with_capacity(keys.len()), Vec::new());
    let nulls = values.nulls();
    let is_valid = |row: usize| nulls.is_none_or(|nulls| nulls.is_valid(row));
    for rows in partitions.iter() {
        present.clear();
        present.reserve(rows.len());
        present.extend(
            rows.clone()
                .filter(|&row| is_valid(row))
                .map(|row| keys[row]),
        );
        let size = present.len().max(1);
        let bucket_at = |rank: usize| (rank * count / size) as u32;
        let next_start =
            |&rank: &usize| Some(((bucket_at(rank) as usize + 1) * size).div_ceil(count));
        let starts: Vec<usize> = std::iter::successors(Some(0), next_start)
            .take_while(|&rank| rank < size)
            .collect();
        place(&mut present, &starts[1..], 0, partitions)?;
        let cut = |ends: &[usize]| {
            let key = present[ends[1]];
            let ties = present[ends[0]..ends[1]]
                .iter()
                .filter(|&&other| other == key);
            Cut {
                key,
                next_rank: ends[1] - ties.count(),
                ends: bucket_at(ends[0]),
            }
        };
        let (mut cuts, last) = (
            Vec::from_iter(starts.windows(2).map(cut)),
            bucket_at(size - 1),
        );
        buckets.extend(rows.map(|row| {
            let above = cuts.partition_point(|cut| cut.key < keys[row]);
            let (is_last, cut) = (above == cuts.len(), above.min(cuts.len().saturating_sub(1)));
            let Some(cut) = cuts.get_mut(cut) else {
                return last;
            };
            if cut.key != keys[row] || !is_valid(row) {
                return std::hint::select_unpredictable(is_last, last, cut.ends);
            }
            let rank = cut.next_rank;
            cut.next_rank += usize::from(cuts_ties);
            bucket_at(rank)
        }));
    }
    Ok(buckets)
}

/// Puts the keys of these ascending `ranks` where a sort would. `keys` start at the rank `first`.
fn place<Key: Ord>(
    keys: &mut [Key],
    ranks: &[usize],
    first: usize,
    partitions: &Partitions,
) -> Result<()> {
    let (lower_ranks, [rank, upper_ranks @ ..]) = ranks.split_at(ranks.len() / 2) else {
        return Ok(());
    };
    partitions.check_wanted()?;
    let (lower, _, upper) = keys.select_nth_unstable(rank - first);
    place(lower, lower_ranks, first, partitions)?;
    place(upper, upper_ranks, rank + 1, partitions)
}
