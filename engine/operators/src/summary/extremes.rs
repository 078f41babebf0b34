//! Minimum and maximum, at the input's own width.

use arrow::array::{ArrayData, ArrayRef, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::{Pod, Zeroable};
use datafusion_common::Result;

use super::Reading;
use super::accumulator::State;
use super::fold::{Adds, Fold, folded};

pub(super) fn extreme<const GREATEST: bool>(types: &[DataType]) -> Option<Box<dyn State>> {
    use DataType::*;
    let state = match types {
        [UInt8] => folded::<Extreme<u8, GREATEST>, _>,
        [UInt16] => folded::<Extreme<u16, GREATEST>, _>,
        [UInt32] => folded::<Extreme<u32, GREATEST>, _>,
        [UInt64] => folded::<Extreme<u64, GREATEST>, _>,
        [Int32 | Date32] => folded::<Extreme<i32, GREATEST>, _>,
        [Int64 | Timestamp(..)] => folded::<Extreme<i64, GREATEST>, _>,
        [Decimal128(..)] => folded::<Extreme<i128, GREATEST>, _>,
        [Float32] => folded::<Extreme<f32, GREATEST>, _>,
        [Float64] => folded::<Extreme<f64, GREATEST>, _>,
        _ => return None,
    };
    Some(state(&types[0]))
}

/// The extreme so far, and a witness that is zero until a value is seen.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Extreme<T, const GREATEST: bool>([T; 2]);

trait Bounded: ArrowNativeType + Pod {
    const LEAST: Self;
    const GREATEST: Self;
    /// A float's witness turns NaN for good on meeting one, which comparisons would skip.
    fn witness(self, value: Self) -> Self;
    fn is_finite(self) -> bool;
}

macro_rules! bounded {
    (integers $($integer:ty),*; floats $($float:ty),*) => {
        $(impl Bounded for $integer {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;
            #[inline(always)]
            fn witness(self, _: Self) -> Self { 1 }
            fn is_finite(self) -> bool { true }
        })*
        $(impl Bounded for $float {
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;
            #[inline(always)]
            fn witness(self, value: Self) -> Self {
                Self::from_bits(self.to_bits() | if value.is_nan() { Self::NAN } else { 1.0 }.to_bits())
            }
            fn is_finite(self) -> bool { <$float>::is_finite(self) }
        })*
    };
}

bounded!(integers u8, u16, u32, u64, i32, i64, i128; floats f32, f64);

impl<T: Bounded, const GREATEST: bool> Adds<(T,)> for Extreme<T, GREATEST> {
    #[inline(always)]
    fn include(&mut self, (value,): (T,)) {
        let [extreme, witness] = self.0;
        let is_beyond = if GREATEST {
            value > extreme
        } else {
            value < extreme
        };
        self.0 = [
            std::hint::select_unpredictable(is_beyond, value, extreme),
            witness.witness(value),
        ];
    }
}

impl<T: Bounded, const GREATEST: bool> Fold for Extreme<T, GREATEST> {
    fn empty() -> Self {
        Self([if GREATEST { T::LEAST } else { T::GREATEST }, T::zeroed()])
    }

    fn merge(&mut self, Self([extreme, witness]): Self) {
        if witness != T::zeroed() {
            self.include((extreme,));
            self.0[1] = self.0[1].witness(witness);
        }
    }

    fn read(groups: &[Self], _: Reading, input: &DataType) -> Result<ArrayRef> {
        let is_defined = |Self([extreme, witness]): &Self| {
            *witness != T::zeroed() && witness.is_finite() && extreme.is_finite()
        };
        let nulls: NullBuffer = groups.iter().map(is_defined).collect();
        let values = Buffer::from_vec(groups.iter().map(|group| group.0[0]).collect::<Vec<T>>());
        let data = ArrayData::builder(input.clone())
            .len(groups.len())
            .add_buffer(values)
            .nulls(Some(nulls));
        Ok(make_array(data.build()?))
    }
}
