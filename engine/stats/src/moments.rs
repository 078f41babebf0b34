use bytemuck::{Pod, Zeroable};

use crate::CompensatedSum;

/// Weighted moments, kept as sums of powers of the distance from a centre.
///
/// The centre moves to the mean each time the weight doubles. That keeps Welford's accuracy
/// without its division for every value.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Moments {
    weight: CompensatedSum,
    recentre_at: f64,
    centre: f64,
    first: f64,
    second: CompensatedSum,
    squared_weights: f64,
    third: f64,
    fourth: f64,
}

impl Moments {
    /// Adds a value. The third and fourth moments are right only if `SHAPE` was always set.
    #[inline(always)]
    pub fn add<const SHAPE: bool>(&mut self, value: f64, weight: f64) {
        if self.weight.sum + weight > self.recentre_at {
            return self.add_and_recentre(value, weight);
        }
        let distance = value - self.centre;
        let (first, second) = (weight * distance, weight * distance * distance);
        self.weight.add(weight);
        self.squared_weights += weight * weight;
        self.first += first;
        self.second.add(second);
        if SHAPE {
            self.third += second * distance;
            self.fourth += second * distance * distance;
        }
    }

    #[cold]
    fn add_and_recentre(&mut self, value: f64, weight: f64) {
        let mut single = Self {
            centre: value,
            squared_weights: weight * weight,
            ..Self::default()
        };
        single.weight.add(weight);
        // A value that is not finite must spoil the spread even when it is alone.
        single.second.add(value * 0.0);
        self.merge(single);
    }

    pub fn merge(&mut self, other: Self) {
        if self.weight() == 0.0 {
            *self = other;
        } else if other.weight() != 0.0 {
            let pull = self.first + other.first + (other.centre - self.centre) * other.weight();
            let centre = self.centre + pull / (self.weight() + other.weight());
            let other = other.shifted(centre - other.centre);
            *self = Self {
                centre,
                ..self.shifted(centre - self.centre)
            };
            self.weight.merge(other.weight);
            self.squared_weights += other.squared_weights;
            self.first += other.first;
            self.second.merge(other.second);
            self.third += other.third;
            self.fourth += other.fourth;
        }
        self.recentre_at = 2.0 * self.weight();
    }

    /// The sums about a centre that is `step` higher.
    fn shifted(mut self, step: f64) -> Self {
        let (weight, first, second, third) =
            (self.weight(), self.first, self.second.value(), self.third);
        self.fourth -=
            step * (4.0 * third - step * (6.0 * second - step * (4.0 * first - step * weight)));
        self.third -= step * (3.0 * second - step * (3.0 * first - step * weight));
        self.second.add(-step * (2.0 * first - step * weight));
        self.first -= step * weight;
        self
    }

    /// The moments of the same values, each `step` higher.
    pub fn translated(self, step: f64) -> Self {
        Self {
            centre: self.centre + step,
            ..self
        }
    }

    fn central(self) -> Self {
        self.shifted(self.first / self.weight())
    }

    pub fn weight(self) -> f64 {
        self.weight.value()
    }

    /// NaN without any weight, like every figure below.
    pub fn mean(self) -> f64 {
        self.centre + self.first / self.weight()
    }

    /// The weighted sum of squared deviations from the mean.
    pub fn m2(self) -> f64 {
        self.central().second.value().clamp(0.0, f64::INFINITY)
    }

    pub fn m3(self) -> f64 {
        self.central().third
    }

    pub fn m4(self) -> f64 {
        self.central().fourth
    }

    pub fn population_variance(self) -> f64 {
        self.m2() / self.weight()
    }

    /// For weights that count repeated rows.
    pub fn sample_variance(self) -> f64 {
        self.unbiased(self.weight())
    }

    /// For sampling weights: it goes by Kish's effective size, so their scale does not matter.
    pub fn survey_variance(self) -> f64 {
        self.unbiased(self.weight() * self.weight() / self.squared_weights)
    }

    fn unbiased(self, size: f64) -> f64 {
        if size > 1.0 + 1e-12 {
            self.m2() / (self.weight() - self.weight() / size)
        } else {
            f64::NAN
        }
    }

    pub fn skewness(self) -> f64 {
        self.m3() / self.weight() / self.population_variance().powf(1.5)
    }

    pub fn excess_kurtosis(self) -> f64 {
        self.m4() / self.weight() / self.population_variance().powi(2) - 3.0
    }
}

/// The same sums for unweighted values, up to the second power. At half the size, many more
/// groups of these fit in a cache.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Spread {
    count: u64,
    centre: f64,
    first: f64,
    second: CompensatedSum,
}

impl Spread {
    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        // The centre moves at 0, 1, 8, 64 values and so on, which costs under one digit.
        const POWERS_OF_EIGHT: u64 = 0x9249_2492_4924_9249;
        if self.count & (self.count.wrapping_sub(1) | !POWERS_OF_EIGHT) == 0 {
            return self.add_and_recentre(value);
        }
        let distance = value - self.centre;
        self.count += 1;
        self.first += distance;
        self.second.add(distance * distance);
    }

    #[cold]
    fn add_and_recentre(&mut self, value: f64) {
        let mut moments = self.moments();
        moments.add_and_recentre(value, 1.0);
        *self = moments.into();
    }

    pub fn merge(&mut self, other: Self) {
        let mut moments = self.moments();
        moments.merge(other.moments());
        *self = moments.into();
    }

    /// Without skewness or kurtosis.
    pub fn moments(self) -> Moments {
        let (
            Self {
                centre,
                first,
                second,
                ..
            },
            count,
        ) = (self, self.count as f64);
        Moments {
            weight: [count].into_iter().collect(),
            squared_weights: count,
            centre,
            first,
            second,
            ..Moments::default()
        }
    }
}

impl From<Moments> for Spread {
    fn from(moments: Moments) -> Self {
        let Moments {
            centre,
            first,
            second,
            ..
        } = moments;
        Self {
            count: moments.weight() as u64,
            centre,
            first,
            second,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[f64]) -> Moments {
        let mut moments = Moments::default();
        values
            .iter()
            .for_each(|&value| moments.add::<true>(value, 1.0));
        moments
    }

    #[test]
    fn merged_halves_give_the_moments_of_the_whole() {
        let mut moments = of(&[2.0, 4.0, 4.0]);
        moments.merge(of(&[4.0, 5.0, 5.0, 7.0, 9.0]));
        // Deviations from 5 are -3, -1, -1, -1, 0, 0, 2 and 4.
        let figures = [moments.mean(), moments.m2(), moments.m3(), moments.m4()];
        for (found, expected) in figures.into_iter().zip([5.0, 32.0, 42.0, 356.0]) {
            assert!(
                (found - expected).abs() < 1e-12,
                "{found} is not {expected}"
            );
        }
    }

    #[test]
    fn a_constant_has_no_spread_and_no_shape() {
        let moments = of(&[0.1; 1000]);
        assert_eq!((moments.mean(), moments.m2()), (0.1, 0.0));
        assert!(moments.skewness().is_nan());
    }
}
