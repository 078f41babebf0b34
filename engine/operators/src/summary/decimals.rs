//! The exact mean and spread of decimals, rounded half to even.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array};
use arrow::datatypes::{DataType, i256};
use bytemuck::{Pod, Zeroable};
use datafusion_common::Result;

use super::accumulator::State;
use super::fold::{Adds, Fold, folded};
use super::{Reading, Summary};
use crate::decimal::{checked_digits, divide_half_even, power_of_ten};

/// With `m` the larger of the field's scale and 4, a mean and a deviation have scale `m` and a
/// variance `2m`. Deviations are from the rounded mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DecimalFigure {
    Mean,
    Variance { is_sample: bool },
    Deviation { is_sample: bool },
}

impl DecimalFigure {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Mean => "decimal_mean",
            Self::Variance { is_sample: false } => "decimal_var_pop",
            Self::Variance { is_sample: true } => "decimal_var_samp",
            Self::Deviation { is_sample: false } => "decimal_stddev_pop",
            Self::Deviation { is_sample: true } => "decimal_stddev_samp",
        }
    }

    pub fn scale(self, field_scale: i8) -> i8 {
        field_scale.max(4)
            * if matches!(self, Self::Variance { .. }) {
                2
            } else {
                1
            }
    }
}

pub(super) fn moments(types: &[DataType]) -> Option<Box<dyn State>> {
    matches!(types, [DataType::Decimal128(..)]).then(|| folded::<DecimalMoments, _>(&types[0]))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DecimalMoments {
    count: i64,
    sum: [u8; 32],
    /// Sticks at the greatest value once it overflows.
    squares: [u8; 32],
}

impl DecimalMoments {
    fn grow(&mut self, count: i64, sum: i256, squares: i256) {
        self.count += count;
        self.sum = i256::from_le_bytes(self.sum)
            .wrapping_add(sum)
            .to_le_bytes();
        self.squares = i256::from_le_bytes(self.squares)
            .checked_add(squares)
            .unwrap_or(i256::MAX)
            .to_le_bytes();
    }

    /// `None` on overflow. `widening` takes the field's scale to the mean's.
    fn figure(self, figure: DecimalFigure, divisor: i64, widening: i256) -> Option<i256> {
        let count = i256::from(self.count);
        let sum = i256::from_le_bytes(self.sum).checked_mul(widening)?;
        let mean = divide_half_even(sum, count);
        if figure == DecimalFigure::Mean {
            return Some(mean);
        }
        let squares =
            Some(i256::from_le_bytes(self.squares)).filter(|squares| *squares != i256::MAX)?;
        let excess = sum
            .checked_add(sum)?
            .checked_sub(count.checked_mul(mean)?)?
            .checked_mul(mean)?;
        let deviations = squares
            .checked_mul(widening.checked_mul(widening)?)?
            .checked_sub(excess)?;
        let variance = divide_half_even(deviations, divisor.into());
        Some(if matches!(figure, DecimalFigure::Variance { .. }) {
            variance
        } else {
            nearest_root(variance)
        })
    }
}

fn nearest_root(square: i256) -> i256 {
    let mut root = i256::ZERO;
    for bit in (0..127).rev() {
        let trial = root | (i256::ONE << bit as u8);
        if trial.wrapping_mul(trial) <= square {
            root = trial;
        }
    }
    if square.wrapping_sub(root.wrapping_mul(root)) > root {
        root.wrapping_add(i256::ONE)
    } else {
        root
    }
}

impl Adds<(i128,)> for DecimalMoments {
    fn include(&mut self, (value,): (i128,)) {
        let value = i256::from_i128(value);
        self.grow(1, value, value.wrapping_mul(value));
    }
}

impl Fold for DecimalMoments {
    fn merge(&mut self, other: Self) {
        self.grow(
            other.count,
            i256::from_le_bytes(other.sum),
            i256::from_le_bytes(other.squares),
        );
    }

    fn read(groups: &[Self], reading: Reading, input: &DataType) -> Result<ArrayRef> {
        use DecimalFigure::*;
        let (Summary::Decimal(figure), &DataType::Decimal128(_, scale)) = (reading.summary, input)
        else {
            unreachable!("only figures of decimals share this state")
        };
        let widening = power_of_ten(Mean.scale(scale) - scale);
        let lost = i64::from(matches!(
            figure,
            Variance { is_sample: true } | Deviation { is_sample: true }
        ));
        let read = |group: &Self| {
            let divisor = Some(group.count - lost).filter(|divisor| *divisor > 0);
            divisor
                .map(|divisor| {
                    checked_digits(
                        group
                            .figure(figure, divisor, widening)
                            .and_then(i256::to_i128),
                    )
                })
                .transpose()
        };
        let figures: Decimal128Array = groups.iter().map(read).collect::<Result<_>>()?;
        Ok(Arc::new(
            figures.with_precision_and_scale(38, figure.scale(scale))?,
        ))
    }
}
