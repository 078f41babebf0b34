//! Spread and shape.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use bytemuck::{Pod, Zeroable};
use datafusion_common::Result;
use pulse_stats::{Moments, Spread};

use super::accumulator::State;
use super::fold::{Adds, Fold, folded};
use super::{Reading, Summary};
use crate::function::finite_floats;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    Mean,
    M2,
    M3,
    M4,
    PopulationVariance,
    SampleVariance,
    SurveyVariance,
    Skewness,
    Kurtosis,
}

impl Moment {
    fn definition(self) -> (&'static str, fn(Moments) -> f64) {
        match self {
            Self::Mean => ("central_mean", Moments::mean),
            Self::M2 => ("sum_of_squared_deviations", Moments::m2),
            Self::M3 => ("sum_of_cubed_deviations", Moments::m3),
            Self::M4 => ("sum_of_fourth_deviations", Moments::m4),
            Self::PopulationVariance => ("var_pop", Moments::population_variance),
            Self::SampleVariance => ("var_samp", Moments::sample_variance),
            Self::SurveyVariance => ("var_survey", Moments::survey_variance),
            Self::Skewness => ("skewness", Moments::skewness),
            Self::Kurtosis => ("kurtosis", Moments::excess_kurtosis),
        }
    }

    pub(super) fn name(self) -> &'static str {
        self.definition().0
    }
}

pub(super) fn moments(readings: &[Reading], types: &[DataType]) -> Option<Box<dyn State>> {
    use Moment::*;
    let is_shape = |reading: &Reading| {
        matches!(
            reading.summary,
            Summary::Moment(M3 | M4 | Skewness | Kurtosis)
        )
    };
    let state = match (types, readings.iter().any(is_shape)) {
        ([DataType::Float64], false) => folded::<Spread, _>,
        ([DataType::Float64], true) => folded::<Weighted<true>, (f64,)>,
        ([DataType::Float64, DataType::Float64], false) => folded::<Weighted<false>, (f64, f64)>,
        ([DataType::Float64, DataType::Float64], true) => folded::<Weighted<true>, (f64, f64)>,
        ([DataType::UInt64], _) => folded::<Anchored, (u64,)>,
        ([DataType::UInt64, DataType::Float64], _) => folded::<Anchored, (u64, f64)>,
        _ => return None,
    };
    Some(state(&types[0]))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Weighted<const SHAPE: bool>(Moments);

impl<const SHAPE: bool> Adds<(f64,)> for Weighted<SHAPE> {
    #[inline(always)]
    fn include(&mut self, (value,): (f64,)) {
        self.0.add::<SHAPE>(value, 1.0);
    }
}

impl<const SHAPE: bool> Adds<(f64, f64)> for Weighted<SHAPE> {
    #[inline(always)]
    fn include(&mut self, (value, weight): (f64, f64)) {
        self.0.add::<SHAPE>(value, weight);
    }
}

impl<const SHAPE: bool> Fold for Weighted<SHAPE> {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    fn read(groups: &[Self], reading: Reading, _: &DataType) -> Result<ArrayRef> {
        Ok(read_each(groups.iter().map(|group| group.0), reading))
    }
}

impl Adds<(f64,)> for Spread {
    #[inline(always)]
    fn include(&mut self, (value,): (f64,)) {
        self.add(value);
    }
}

impl Fold for Spread {
    fn merge(&mut self, other: Self) {
        Spread::merge(self, other);
    }

    fn read(groups: &[Self], reading: Reading, _: &DataType) -> Result<ArrayRef> {
        Ok(read_each(
            groups.iter().map(|group| group.moments()),
            reading,
        ))
    }
}

/// Moments of long integers, taken of their exact distances from the first: as floats, values
/// that differ only in their last digits would be equal.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Anchored {
    anchor: u64,
    moments: Moments,
}

impl Anchored {
    fn distance(&mut self, value: u64) -> f64 {
        if self.moments.weight() == 0.0 {
            self.anchor = value;
        }
        let distance = value.abs_diff(self.anchor) as f64;
        if value < self.anchor {
            -distance
        } else {
            distance
        }
    }
}

impl Adds<(u64,)> for Anchored {
    fn include(&mut self, (value,): (u64,)) {
        self.include((value, 1.0));
    }
}

impl Adds<(u64, f64)> for Anchored {
    fn include(&mut self, (value, weight): (u64, f64)) {
        let distance = self.distance(value);
        self.moments.add::<true>(distance, weight);
    }
}

impl Fold for Anchored {
    fn merge(&mut self, other: Self) {
        let distance = self.distance(other.anchor);
        self.moments.merge(other.moments.translated(distance));
    }

    fn read(groups: &[Self], reading: Reading, _: &DataType) -> Result<ArrayRef> {
        Ok(read_each(
            groups
                .iter()
                .map(|group| group.moments.translated(group.anchor as f64)),
            reading,
        ))
    }
}

fn read_each(groups: impl Iterator<Item = Moments>, reading: Reading) -> ArrayRef {
    let Summary::Moment(moment) = reading.summary else {
        unreachable!("only moments share this state")
    };
    finite_floats(groups.map(moment.definition().1).collect(), None)
}
