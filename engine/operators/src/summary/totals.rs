//! Counts and sums. No sum wraps, and a sum of floats carries its rounding error.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Int64Array};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::{Pod, Zeroable};
use datafusion_common::Result;
use pulse_stats::CompensatedSum;

use super::accumulator::State;
use super::fold::{Adds, Fold, Input, folded};
use super::{Reading, Summary};
use crate::decimal::checked_digits;
use crate::function::finite_floats;

pub(super) fn count() -> Box<dyn State> {
    folded::<i64, ()>(&DataType::Null)
}

/// `Int64` is taken to hold counts, whose sum is again a count.
pub(super) fn total(types: &[DataType], is_averaged: bool) -> Option<Box<dyn State>> {
    use DataType::*;
    let state = match types {
        [UInt8] => summed::<i64, i64, (u8,)>,
        [UInt16] => summed::<i64, i64, (u16,)>,
        [Int64] => summed::<i64, i64, (i64,)>,
        [UInt32] => summed::<i128, i64, (u32,)>,
        [Int32 | Date32] => summed::<i128, i64, (i32,)>,
        [UInt64] => summed::<i128, i64, (u64,)>,
        [Timestamp(..)] => summed::<i128, i64, (i64,)>,
        [Decimal128(..)] if !is_averaged => summed::<Carried, i64, (i128,)>,
        [UInt64, UInt64] => summed::<Carried, i128, (u64, u64)>,
        [Float32] => summed::<CompensatedSum, i64, (f32,)>,
        [Float64] => summed::<CompensatedSum, i64, (f64,)>,
        [Float64, Float64] => summed::<CompensatedSum, CompensatedSum, (f64, f64)>,
        _ => return None,
    };
    Some(state(&types[0], is_averaged))
}

fn summed<Sum, Size, I>(input: &DataType, is_averaged: bool) -> Box<dyn State>
where
    Sum: Adds<I> + Total,
    Size: Adds<I::Weight> + Total,
    I: Weighed,
{
    if is_averaged {
        folded::<Averaged<Sum, Size>, I>(input)
    } else {
        folded::<Sum, I>(input)
    }
}

trait Total: Fold {
    fn float(self) -> f64;
}

/// A row's inputs, and what they add to the divisor of an average.
trait Weighed: Input + Copy {
    type Weight;

    fn weight(self) -> Self::Weight;
}

impl<T: ArrowNativeType> Weighed for (T,) {
    type Weight = ();

    #[inline(always)]
    fn weight(self) {}
}

impl<T: ArrowNativeType> Weighed for (T, T) {
    type Weight = (T,);

    #[inline(always)]
    fn weight(self) -> (T,) {
        (self.1,)
    }
}

/// A sum beside its divisor, so that a row costs one visit to memory.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Averaged<Sum, Size> {
    sum: Sum,
    size: Size,
}

impl<Sum: Adds<I> + Total, Size: Adds<I::Weight> + Total, I: Weighed> Adds<I>
    for Averaged<Sum, Size>
{
    #[inline(always)]
    fn include(&mut self, input: I) {
        let Self { mut sum, mut size } = *self;
        sum.include(input);
        size.include(input.weight());
        *self = Self { sum, size };
    }
}

impl<Sum: Total, Size: Total> Fold for Averaged<Sum, Size> {
    fn merge(&mut self, other: Self) {
        let Self { mut sum, mut size } = *self;
        sum.merge(other.sum);
        size.merge(other.size);
        *self = Self { sum, size };
    }

    fn read(groups: &[Self], reading: Reading, input: &DataType) -> Result<ArrayRef> {
        if reading.summary == Summary::Total {
            return Sum::read(
                &groups.iter().map(|group| group.sum).collect::<Vec<_>>(),
                reading,
                input,
            );
        }
        Ok(finite_floats(
            groups
                .iter()
                .map(|&Self { sum, size }| sum.float() / size.float())
                .collect(),
            None,
        ))
    }
}

impl Total for i64 {
    fn float(self) -> f64 {
        self as f64
    }
}

impl Total for i128 {
    fn float(self) -> f64 {
        self as f64
    }
}

impl Total for Carried {
    fn float(self) -> f64 {
        self.sum as f64 + self.wraps as f64 * 2f64.powi(128)
    }
}

impl Total for CompensatedSum {
    fn float(self) -> f64 {
        self.value()
    }
}

/// Sixteen-bit values would need 2^47 records to overflow it.
impl Fold for i64 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }

    fn read(totals: &[Self], _: Reading, _: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(totals.to_vec())))
    }
}

impl Adds<()> for i64 {
    #[inline(always)]
    fn include(&mut self, (): ()) {
        *self += 1;
    }
}

impl<T: ArrowNativeType + Into<i64>> Adds<(T,)> for i64 {
    #[inline(always)]
    fn include(&mut self, (value,): (T,)) {
        *self += value.into();
    }
}

impl Fold for i128 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }

    fn read(totals: &[Self], _: Reading, input: &DataType) -> Result<ArrayRef> {
        let scale = if let DataType::Decimal128(_, scale) = input {
            *scale
        } else {
            0
        };
        Ok(Arc::new(
            Decimal128Array::from(totals.to_vec()).with_precision_and_scale(38, scale)?,
        ))
    }
}

impl<T: ArrowNativeType + Into<i128>> Adds<(T,)> for i128 {
    #[inline(always)]
    fn include(&mut self, (value,): (T,)) {
        *self += value.into();
    }
}

/// A wrapping sum and its net count of wraps, so that only the final total has to fit.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Carried {
    sum: i128,
    wraps: i128,
}

impl Fold for Carried {
    fn merge(&mut self, other: Self) {
        self.include((other.sum,));
        self.wraps += other.wraps;
    }

    fn read(totals: &[Self], reading: Reading, input: &DataType) -> Result<ArrayRef> {
        let sums = totals
            .iter()
            .map(|total| checked_digits((total.wraps == 0).then_some(total.sum)));
        i128::read(&sums.collect::<Result<Vec<_>>>()?, reading, input)
    }
}

impl Adds<(i128,)> for Carried {
    #[inline(always)]
    fn include(&mut self, (value,): (i128,)) {
        let wrapped;
        (self.sum, wrapped) = self.sum.overflowing_add(value);
        if wrapped {
            self.wraps += value.signum();
        }
    }
}

impl Adds<(u64, u64)> for Carried {
    #[inline(always)]
    fn include(&mut self, (value, weight): (u64, u64)) {
        let product = u128::from(value) * u128::from(weight);
        self.include((product as i128,));
        self.wraps += (product >> 127) as i128;
    }
}

impl Fold for CompensatedSum {
    fn merge(&mut self, other: Self) {
        CompensatedSum::merge(self, other);
    }

    fn read(totals: &[Self], _: Reading, _: &DataType) -> Result<ArrayRef> {
        Ok(finite_floats(
            totals.iter().map(|total| total.value()).collect(),
            None,
        ))
    }
}

impl<T: ArrowNativeType + Into<f64>> Adds<(T,)> for CompensatedSum {
    #[inline(always)]
    fn include(&mut self, (value,): (T,)) {
        self.add(value.into());
    }
}

impl Adds<(f64, f64)> for CompensatedSum {
    #[inline(always)]
    fn include(&mut self, (value, weight): (f64, f64)) {
        self.add(value * weight);
    }
}
