//! Tight loops over values and masks.

use arrow::array::{Array, BooleanArray};
use arrow::buffer::BooleanBuffer;
use pulse_stats::vectorised;

/// One bit for each value. Testing into bytes vectorises, and one product then packs eight of
/// those; setting bits one by one takes several times as long.
#[inline]
pub fn pack_bits<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    const GATHER_LOW_BITS: u64 = 0x0102_0408_1020_4080;
    const RUN: usize = 1024;
    let mut packed = vec![0u8; values.len().next_multiple_of(RUN) / 8];
    let runs = packed.as_chunks_mut::<{ RUN / 8 }>().0;
    // Moved in, so that what the test reads stays in registers.
    vectorised(
        #[inline(always)]
        move || {
            let mut bytes = [0u8; RUN];
            for (values, packed) in values.chunks(RUN).zip(runs) {
                for (byte, &value) in bytes.iter_mut().zip(values) {
                    *byte = test(value).into();
                }
                for (bits, bytes) in packed.iter_mut().zip(bytes.as_chunks::<8>().0) {
                    *bits = (u64::from_le_bytes(*bytes).wrapping_mul(GATHER_LOW_BITS) >> 56) as u8;
                }
            }
        },
    );
    BooleanBuffer::new(packed.into(), 0, values.len())
}

/// `map` of each value, with wide vectors.
#[inline]
pub fn map_values<T: Copy, U>(values: &[T], map: impl Fn(T) -> U) -> Vec<U> {
    let mut mapped = Vec::with_capacity(values.len());
    vectorised(
        #[inline(always)]
        || mapped.extend(values.iter().map(|&value| map(value))),
    );
    mapped
}

/// Calls `visit` with the position of each set bit.
#[inline(always)]
pub fn for_each_set(mask: &BooleanBuffer, mut visit: impl FnMut(usize)) {
    for (index, mut word) in mask.bit_chunks().iter_padded().enumerate() {
        while word != 0 {
            visit(index * 64 + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}

/// Where a predicate is true: not false, and not null.
pub fn passing(truths: &BooleanArray) -> BooleanBuffer {
    truths.nulls().map_or_else(
        || truths.values().clone(),
        |nulls| truths.values() & nulls.inner(),
    )
}

/// The least and the greatest of `values`.
pub fn bounds<T: Ord + Copy>(values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    Some(vectorised(
        #[inline(always)]
        || {
            let (mut least, mut greatest) = (first, first);
            for &value in values {
                (least, greatest) = (least.min(value), greatest.max(value));
            }
            (least, greatest)
        },
    ))
}
