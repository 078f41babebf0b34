//! Counts and sums. No sum wraps, and a sum of floats carries its rounding error.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Int64Array};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::{Pod, Zeroable};
use datafusion_common::Result;
use pulse_stats::CompensatedSum;

use super::Reading;
use super::accumulator::State;
use super::fold::{Adds, Fold, folded};
use crate::decimal::checked_digits;
use crate::function::finite_floats;

pub(super) fn count() -> Box<dyn State> {
    folded::<i64, ()>(&DataType::Null)
}

/// `Int64` is taken to hold counts, whose sum is again a count.
pub(super) fn total(types: &[DataType]) -> Option<Box<dyn State>> {
    use DataType::*;
    let state = match types {
        [UInt8] => folded::<i64, (u8,)>,
        [UInt16] => folded::<i64, (u16,)>,
        [Int64] => folded::<i64, (i64,)>,
        [UInt32] => folded::<i128, (u32,)>,
        [Int32 | Date32] => folded::<i128, (i32,)>,
        [UInt64] => folded::<i128, (u64,)>,
        [Timestamp(..)] => folded::<i128, (i64,)>,
        [Decimal128(..)] => folded::<Carried, (i128,)>,
        [UInt64, UInt64] => folded::<Carried, (u64, u64)>,
        [Float32] => folded::<CompensatedSum, (f32,)>,
        [Float64] => folded::<CompensatedSum, (f64,)>,
        [Float64, Float64] => folded::<CompensatedSum, (f64, f64)>,
        _ => return None,
    };
    Some(state(&types[0]))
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
        self.include((i128::try_from(product).unwrap_or(i128::MAX),));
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
