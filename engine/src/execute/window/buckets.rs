//! Deals rows into buckets of whole partitions, each small enough for a core's cache.
//!
//! Rows move twice, within their batch and then within their bucket, so that no step reads or
//! writes at random across the whole input.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::error::Result;

use super::keys::encode;
use super::sort::counts_to_starts;

const BUCKET_ROWS: usize = 1 << 15;
/// One for each value of a byte.
const MOST_BUCKETS: usize = 256;

/// A power of two.
pub(super) fn bucket_count(rows: usize) -> usize {
    (rows / BUCKET_ROWS).next_power_of_two().min(MOST_BUCKETS)
}

/// One batch, in order of bucket and within that as it was.
pub(super) struct Dealt {
    pub columns: Vec<ArrayRef>,
    /// Where each bucket starts, and then the number of rows.
    pub starts: Vec<u32>,
    /// Where each row went; absent if none moved.
    pub places: Option<UInt32Array>,
}

impl Dealt {
    /// The first of `columns` are the partition's keys, and `are_codes` says which are dense.
    pub fn new(
        columns: Vec<ArrayRef>,
        are_codes: &[bool],
        rows: usize,
        buckets: usize,
    ) -> Result<Self> {
        if buckets == 1 {
            return Ok(Self {
                columns,
                starts: vec![0, rows as u32],
                places: None,
            });
        }
        let (mut hashes, mut words) = (vec![0u8; rows], Vec::new());
        for (key, &is_code) in columns.iter().zip(are_codes) {
            encode(key, false, &mut words);
            if let Some(nulls) = key.nulls() {
                (!nulls.inner())
                    .set_indices()
                    .for_each(|row| words[row] = 0);
            }
            // Codes that share their low bits leave fewer for the bucket's sort.
            let factor: u64 = if is_code {
                1 << 56
            } else {
                0x9e37_79b9_7f4a_7c15
            };
            let pairs = hashes.iter_mut().zip(&words);
            pairs.for_each(|(hash, word)| {
                *hash = hash
                    .wrapping_mul(31)
                    .wrapping_add((word.wrapping_mul(factor) >> 56) as u8)
            });
        }
        let mut next = [0u32; MOST_BUCKETS + 1];
        hashes
            .iter_mut()
            .for_each(|hash| *hash &= (buckets - 1) as u8);
        hashes
            .iter()
            .for_each(|&bucket| next[usize::from(bucket)] += 1);
        counts_to_starts(&mut next);
        let (starts, mut order) = (next[..=buckets].to_vec(), vec![0u32; rows]);
        let place = |(row, &bucket): (usize, &u8)| {
            let place = next[usize::from(bucket)];
            next[usize::from(bucket)] += 1;
            order[place as usize] = row as u32;
            place
        };
        let places = UInt32Array::from_iter_values(hashes.iter().enumerate().map(place));
        let order = UInt32Array::from(order);
        let columns = columns.iter().map(|column| Ok(take(column, &order, None)?));
        Ok(Self {
            columns: columns.collect::<Result<_>>()?,
            starts,
            places: Some(places),
        })
    }

    pub fn rows(&self, bucket: usize) -> Range<usize> {
        self.starts[bucket] as usize..self.starts[bucket + 1] as usize
    }
}

/// `values` at `rows`, or as they are.
pub(super) fn moved(values: ArrayRef, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
    rows.map_or(Ok(values.clone()), |rows| Ok(take(&values, rows, None)?))
}
