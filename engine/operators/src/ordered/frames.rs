//! Sums and means of the rows around each row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float64Type, UInt32Type, UInt64Type, i256,
};
use datafusion_common::Result;
use pulse_stats::CompensatedSum;

use super::{OrderedFunction, Partitions};
use crate::decimal::checked_digits;
use crate::function::{Arguments, finite_floats, keep_where};

/// As a frame's bound, it reaches the end of any partition.
pub const UNBOUNDED: u32 = u32::MAX;

/// Of a number, then the rows to take before and after. Exact unless the number is a float, and
/// null where the frame holds no value.
pub const FRAME_SUM: OrderedFunction = OrderedFunction {
    name: "frame_sum",
    returns: |types| sum_type(&types[0]),
    run: frame_sum,
};

pub fn sum_type(input: &DataType) -> DataType {
    match input {
        DataType::UInt8 | DataType::UInt16 | DataType::UInt32 => DataType::UInt64,
        DataType::Float32 | DataType::Float64 => DataType::Float64,
        &DataType::Decimal128(_, scale) => DataType::Decimal128(38, scale),
        _ => DataType::Decimal128(38, 0),
    }
}

fn frame_sum(arguments: &Arguments, partitions: &Partitions) -> Result<ArrayRef> {
    let (values, frame) = (arguments.array(0)?, Frame::of(arguments)?);
    Ok(match sum_type(values.data_type()) {
        DataType::UInt64 => {
            let values = cast(&values, &DataType::UInt32)?;
            let values = values.as_primitive::<UInt32Type>();
            Arc::new(frame.figures::<_, u64, UInt64Type>(values, partitions, |sum, _| sum))
        }
        DataType::Float64 => {
            let values = cast(&values, &DataType::Float64)?;
            frame.floats(values.as_primitive(), partitions, |sum, _| sum.value())
        }
        decimal => {
            let values = cast(&values, &decimal)?;
            let (values, mut fault) = (values.as_primitive::<Decimal128Type>(), None);
            let sums = frame.figures::<_, i256, Decimal128Type>(values, partitions, |sum, _| {
                checked_digits(sum.to_i128()).unwrap_or_else(|overflow| {
                    fault = Some(overflow);
                    0
                })
            });
            fault.map_or(Ok(()), Err)?;
            Arc::new(sums.with_data_type(decimal))
        }
    })
}

/// Of a float, then the rows to take before and after.
pub const FRAME_MEAN: OrderedFunction = OrderedFunction {
    name: "frame_mean",
    returns: |_| DataType::Float64,
    run: |arguments, partitions| {
        let mean = |sum: CompensatedSum, count| sum.value() / f64::from(count);
        Ok(Frame::of(arguments)?.floats(&arguments.floats(0)?, partitions, mean))
    },
};

trait Sum<Term>: Copy + Default {
    fn include(&mut self, term: Term);
    fn join(&mut self, other: Self);
}

impl Sum<u32> for u64 {
    #[inline(always)]
    fn include(&mut self, term: u32) {
        *self += Self::from(term);
    }

    #[inline(always)]
    fn join(&mut self, other: Self) {
        *self += other;
    }
}

impl Sum<i128> for i256 {
    #[inline(always)]
    fn include(&mut self, term: i128) {
        self.join(Self::from_i128(term));
    }

    #[inline(always)]
    fn join(&mut self, other: Self) {
        *self = self.wrapping_add(other);
    }
}

impl Sum<f64> for CompensatedSum {
    #[inline(always)]
    fn include(&mut self, term: f64) {
        self.add(term);
    }

    #[inline(always)]
    fn join(&mut self, other: Self) {
        self.merge(other);
    }
}

#[derive(Clone, Copy)]
struct Frame {
    preceding: usize,
    following: usize,
}

impl Frame {
    fn of(arguments: &Arguments) -> Result<Self> {
        Ok(Self {
            preceding: arguments.setting::<u32>(1)? as usize,
            following: arguments.setting::<u32>(2)? as usize,
        })
    }

    #[inline]
    fn floats(
        self,
        values: &Float64Array,
        partitions: &Partitions,
        figure: impl FnMut(CompensatedSum, u32) -> f64,
    ) -> ArrayRef {
        let figures = self.figures::<_, _, Float64Type>(values, partitions, figure);
        Arc::new(keep_where(figures, f64::is_finite))
    }

    /// The `figure` of each frame's sum and count of values.
    ///
    /// Nothing is ever subtracted, so a huge value leaves no error behind it. A frame is its
    /// older rows, whose sums from each row on are kept, and its newer rows, in one running sum.
    #[inline]
    fn figures<Input: ArrowPrimitiveType, S: Sum<Input::Native>, Output: ArrowPrimitiveType>(
        self,
        values: &PrimitiveArray<Input>,
        partitions: &Partitions,
        mut figure: impl FnMut(S, u32) -> Output::Native,
    ) -> PrimitiveArray<Output> {
        let (terms, nulls): (&[Input::Native], _) = (values.values(), values.nulls());
        let include = |(sum, count): &mut (S, u32), row: usize| {
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                sum.include(terms[row]);
                *count += 1;
            }
        };
        let (mut figures, mut older) = (Vec::with_capacity(terms.len()), Vec::new());
        let mut has_values = Vec::with_capacity(nulls.map_or(0, NullBuffer::len));
        for rows in partitions.iter() {
            let (mut split, mut end, mut newer) = (rows.start, rows.start, (S::default(), 0));
            for row in rows.clone() {
                let first = row.saturating_sub(self.preceding).max(rows.start);
                while end < rows.end.min(row + self.following + 1) {
                    include(&mut newer, end);
                    end += 1;
                }
                if first > split {
                    let mut tail = (S::default(), 0);
                    (split, newer) = (end, tail);
                    older.clear();
                    older.extend((first..end).rev().map(|row| {
                        include(&mut tail, row);
                        tail
                    }));
                }
                let (mut sum, mut count) = newer;
                if first < split {
                    let (older_sum, older_count) = older[split - 1 - first];
                    sum.join(older_sum);
                    count += older_count;
                }
                figures.push(figure(sum, count));
                if nulls.is_some() {
                    has_values.push(count > 0);
                }
            }
        }
        PrimitiveArray::new(figures.into(), nulls.map(|_| has_values.into()))
    }
}

/// Of a float and the constant weight of the newest value. A null gives null, and is skipped.
pub const EXPONENTIAL_MEAN: OrderedFunction = OrderedFunction {
    name: "exponential_mean",
    returns: |_| DataType::Float64,
    run: |arguments, partitions| {
        let (values, alpha) = (arguments.floats(0)?, arguments.setting::<f64>(1)?);
        let mut means = values.values().to_vec();
        for rows in partitions.iter().filter(|_| alpha < 1.0) {
            let mut last = None;
            for row in rows.filter(|&row| values.is_valid(row)) {
                let value = means[row];
                means[row] = last.map_or(value, |last| alpha * value + (1.0 - alpha) * last);
                last = Some(means[row]);
            }
        }
        Ok(finite_floats(means, values.nulls()))
    },
};

/// Of a float and a constant list of weights, for this row and each one before it. A null gives
/// null on its own row, and adds nothing to later ones.
pub const LAGGED_SUM: OrderedFunction = OrderedFunction {
    name: "lagged_sum",
    returns: |_| DataType::Float64,
    run: |arguments, partitions| {
        let values = arguments.floats(0)?;
        let weights = arguments.list(1)?.as_primitive::<Float64Type>().values();
        let terms: Vec<f64> = values.iter().map(Option::unwrap_or_default).collect();
        let mut sums = Vec::with_capacity(terms.len());
        for rows in partitions.iter() {
            for row in rows.clone() {
                if row % 1024 == 0 {
                    partitions.check_wanted()?;
                }
                let lags = terms[rows.start..=row].iter().rev().zip(weights);
                let sum: CompensatedSum = lags.map(|(term, weight)| term * weight).collect();
                sums.push(sum.value());
            }
        }
        Ok(finite_floats(sums, values.nulls()))
    },
};
