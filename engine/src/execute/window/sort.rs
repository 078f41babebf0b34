//! A stable sort on any number of plain keys.
//!
//! Each key is narrowed to the bits that vary. As many of those as fit are packed above the row's
//! number in one integer, and only rows that tie on them are compared key by key.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::SortOptions;
use datafusion::error::Result;

use super::keys::encode;
use super::workers::Workers;

/// A longer sort is halved, so that threads can share it and it can be stopped.
const LEAF_ROWS: usize = 1 << 21;
const DIGIT_BITS: u32 = 11;
/// Counting passes beat comparisons up to this many digits, while the rows stay in cache.
const MOST_DIGITS: u32 = 3;

/// Numbers that order as a key does, or as its nulls do.
pub(super) struct Word {
    values: Vec<u64>,
    bits: u32,
}

/// Leaves out what is the same on every row.
pub(super) fn words(key: &ArrayRef, options: SortOptions) -> Vec<Word> {
    let (mut words, mut values) = (Vec::new(), Vec::new());
    encode(key, options.descending, &mut values);
    if let Some(nulls) = key.nulls().filter(|nulls| nulls.null_count() > 0) {
        let Some(present) = nulls.valid_indices().next() else {
            return words;
        };
        let mut flags = vec![u64::from(options.nulls_first); values.len()];
        for row in (!nulls.inner()).set_indices() {
            (values[row], flags[row]) = (values[present], u64::from(!options.nulls_first));
        }
        words.push(Word {
            values: flags,
            bits: 1,
        });
    }
    let first = values[0];
    let (least, greatest, varying) =
        values
            .iter()
            .fold((first, first, 0), |(least, greatest, varying), &value| {
                (
                    least.min(value),
                    greatest.max(value),
                    varying | (value ^ first),
                )
            });
    if varying != 0 {
        let shift = varying.trailing_zeros();
        values
            .iter_mut()
            .for_each(|value| *value = (*value - least) >> shift);
        words.push(Word {
            values,
            bits: ((greatest - least) >> shift).ilog2() + 1,
        });
    }
    words
}

/// The rows in order; nothing if they are in it already.
pub(super) fn order(words: &[Word], workers: &Workers) -> Result<Option<Vec<u32>>> {
    let Some(rows) = words.first().map(|word| word.values.len()) else {
        return Ok(None);
    };
    let row_bits = rows.ilog2() + 1;
    let all_bits: u32 = words.iter().map(|word| word.bits).sum();
    let key_bits = all_bits.min(u64::BITS - row_bits);
    let (mut packed, mut room) = (Vec::from_iter(0..rows as u64), key_bits);
    for word in words {
        let taken = word.bits.min(room);
        if taken > 0 {
            room -= taken;
            let (dropped, place) = (word.bits - taken, row_bits + room);
            let pairs = packed.iter_mut().zip(&word.values);
            pairs.for_each(|(packed, value)| *packed |= (value >> dropped) << place);
        }
    }
    let is_whole = key_bits == all_bits;
    if !packed.is_sorted() {
        sort_packed(&mut packed, row_bits, key_bits, workers)?;
    } else if is_whole {
        return Ok(None);
    }
    let row = |packed: &u64| (packed & ((1 << row_bits) - 1)) as usize;
    if !is_whole {
        let compare = |one: &u64, other: &u64| {
            let mut orders = words
                .iter()
                .map(|word| word.values[row(one)].cmp(&word.values[row(other)]));
            orders.find(|order| order.is_ne()).unwrap_or(one.cmp(other))
        };
        let ties = packed.chunk_by_mut(|one, other| one >> row_bits == other >> row_bits);
        for tied in ties.filter(|tied| tied.len() > 1) {
            sort_by(tied, &compare, workers)?;
        }
    }
    Ok(Some(
        packed.iter().map(|packed| row(packed) as u32).collect(),
    ))
}

fn sort_packed(
    packed: &mut Vec<u64>,
    row_bits: u32,
    key_bits: u32,
    workers: &Workers,
) -> Result<()> {
    let digits = key_bits.div_ceil(DIGIT_BITS);
    let is_counted = digits == 1 || (digits <= MOST_DIGITS && packed.len() <= LEAF_ROWS);
    if !is_counted || packed.len() < 1 << DIGIT_BITS {
        return sort_by(packed, &u64::cmp, workers);
    }
    let (width, mut spare) = (key_bits.div_ceil(digits), vec![0; packed.len()]);
    for shift in (0..digits).map(|digit| row_bits + digit * width) {
        // The second mask lets the compiler see that a digit is within the table.
        let digit =
            |value: u64| ((value >> shift) & ((1 << width) - 1) & ((1 << DIGIT_BITS) - 1)) as usize;
        let mut places = [0u32; 1 << DIGIT_BITS];
        packed.iter().for_each(|&value| places[digit(value)] += 1);
        counts_to_starts(&mut places);
        for &value in packed.iter() {
            let place = &mut places[digit(value)];
            spare[*place as usize] = value;
            *place += 1;
        }
        std::mem::swap(packed, &mut spare);
    }
    Ok(())
}

/// Replaces each count with the sum of those before it.
pub(super) fn counts_to_starts(counts: &mut [u32]) {
    counts
        .iter_mut()
        .fold(0, |start, count| start + std::mem::replace(count, start));
}

fn sort_by(
    values: &mut [u64],
    compare: &(impl Fn(&u64, &u64) -> std::cmp::Ordering + Sync),
    workers: &Workers,
) -> Result<()> {
    if values.len() <= LEAF_ROWS {
        values.sort_unstable_by(compare);
        return Ok(());
    }
    workers.check_wanted()?;
    let (lower, _, upper) = values.select_nth_unstable_by(values.len() / 2, compare);
    let sort = |half| {
        workers
            .check_wanted()
            .and_then(|()| sort_by(half, compare, workers))
    };
    if workers.threads() == 1 {
        return sort(lower).and_then(|()| sort(upper));
    }
    let (lower, upper) = rayon::join(|| sort(lower), || sort(upper));
    lower.and(upper)
}

/// The first row of each run that is equal on `words`, in `order`, and then the number of rows.
pub(super) fn bounds(words: &[Word], order: Option<&[u32]>, rows: usize) -> Vec<u32> {
    let mut bounds = vec![0];
    if !words.is_empty() {
        let mut changes = vec![false; rows - 1];
        for Word { values, .. } in words {
            match order {
                Some(order) => {
                    (changes.iter_mut().zip(order.windows(2))).for_each(|(changes, pair)| {
                        *changes |= values[pair[0] as usize] != values[pair[1] as usize]
                    })
                }
                None => (changes.iter_mut().zip(values.windows(2)))
                    .for_each(|(changes, pair)| *changes |= pair[0] != pair[1]),
            }
        }
        bounds.extend(
            (1..)
                .zip(changes)
                .filter_map(|(row, changes)| changes.then_some(row)),
        );
    }
    bounds.push(rows as u32);
    bounds
}

/// Where each row went.
pub(super) fn inverse(order: &[u32]) -> Vec<u32> {
    let mut places = vec![0; order.len()];
    order
        .iter()
        .zip(0..)
        .for_each(|(&row, place)| places[row as usize] = place);
    places
}
