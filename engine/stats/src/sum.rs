use bytemuck::{Pod, Zeroable};

/// A sum that carries its own rounding error, so that it is as good as one made at twice the
/// precision. Unlike Kahan's form, each addition waits on only one before it.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct CompensatedSum {
    pub(crate) sum: f64,
    error: f64,
}

impl CompensatedSum {
    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        let sum = self.sum + value;
        let absorbed = sum - self.sum;
        self.error += (self.sum - (sum - absorbed)) + (value - absorbed);
        self.sum = sum;
    }

    pub fn merge(&mut self, other: Self) {
        self.add(other.sum);
        self.error += other.error;
    }

    pub fn value(self) -> f64 {
        self.sum + self.error
    }
}

impl FromIterator<f64> for CompensatedSum {
    fn from_iter<Values: IntoIterator<Item = f64>>(values: Values) -> Self {
        let mut sum = Self::default();
        values.into_iter().for_each(|value| sum.add(value));
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_terms_survive_large_ones() {
        assert_eq!(
            CompensatedSum::from_iter([1.0, 1e100, 1.0, -1e100]).value(),
            2.0
        );
        assert_eq!(
            CompensatedSum::from_iter(std::iter::repeat_n(0.1, 1_000_000)).value(),
            100_000.0
        );
    }
}
