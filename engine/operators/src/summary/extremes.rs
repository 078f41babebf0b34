//! Minimum and maximum.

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

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Extreme<T, const GREATEST: bool>(T::Wide)
where
    T: Bounded;

trait Bounded: ArrowNativeType + Pod {
    /// Has a value beyond each end of the type, which stands for "none yet".
    type Wide: Pod + Send + Sync + From<Self>;
    const ENDS: [Self::Wide; 2];

    fn keep<const GREATEST: bool>(extreme: &mut Self::Wide, value: Self::Wide);
    /// Nothing if the extreme is undefined.
    fn narrow(extreme: Self::Wide) -> Option<Self>;
}

macro_rules! bounded {
    (integers $($integer:ty: $wide:ty),*; floats $($float:ty),*) => {
        $(impl Bounded for $integer {
            type Wide = $wide;
            const ENDS: [$wide; 2] = [<$wide>::MIN, <$wide>::MAX];

            #[inline(always)]
            fn keep<const GREATEST: bool>(extreme: &mut $wide, value: $wide) {
                *extreme = if GREATEST { value.max(*extreme) } else { value.min(*extreme) };
            }

            fn narrow(extreme: $wide) -> Option<Self> {
                (!Self::ENDS.contains(&extreme)).then_some(extreme as Self)
            }
        })*
        $(impl Bounded for $float {
            type Wide = Self;
            const ENDS: [Self; 2] = [Self::NEG_INFINITY, Self::INFINITY];

            /// A NaN gets in, and then stays.
            #[inline(always)]
            fn keep<const GREATEST: bool>(extreme: &mut Self, value: Self) {
                let is_within = if GREATEST { value <= *extreme } else { value >= *extreme };
                if !is_within && !extreme.is_nan() {
                    *extreme = value;
                }
            }

            fn narrow(extreme: Self) -> Option<Self> {
                extreme.is_finite().then_some(extreme)
            }
        })*
    };
}

// A decimal has at most 38 digits, so it never reaches the ends of its own type.
bounded!(integers u8: i16, u16: i32, u32: i64, i32: i64, u64: i128, i64: i128, i128: i128; floats f32, f64);

impl<T: Bounded, const GREATEST: bool> Adds<(T,)> for Extreme<T, GREATEST> {
    #[inline(always)]
    fn include(&mut self, (value,): (T,)) {
        T::keep::<GREATEST>(&mut self.0, value.into());
    }
}

impl<T: Bounded, const GREATEST: bool> Fold for Extreme<T, GREATEST> {
    fn empty() -> Self {
        Self(T::ENDS[usize::from(!GREATEST)])
    }

    fn merge(&mut self, other: Self) {
        T::keep::<GREATEST>(&mut self.0, other.0);
    }

    fn read(groups: &[Self], _: Reading, input: &DataType) -> Result<ArrayRef> {
        let extremes = groups.iter().map(|group| T::narrow(group.0));
        let nulls: NullBuffer = extremes.clone().map(|extreme| extreme.is_some()).collect();
        let values = Buffer::from_vec(extremes.map(Option::unwrap_or_default).collect::<Vec<T>>());
        let data = ArrayData::builder(input.clone())
            .len(groups.len())
            .add_buffer(values)
            .nulls(Some(nulls));
        Ok(make_array(data.build()?))
    }
}
