//! Pure numerics: mergeable states, and the figures that are read from them.

mod auc;
mod moments;
mod processor;
mod quantile;
mod sum;

pub use auc::Auc;
pub use moments::{Moments, Spread};
pub use processor::vectorised;
pub use quantile::{Neighbours, discrete_quantile, quantile, snap_to_whole, weighted_quantile};
pub use sum::CompensatedSum;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The value that a standard normal variable stays below with this probability.
pub fn normal_quantile(probability: f64) -> f64 {
    Normal::standard().inverse_cdf(probability)
}

/// The same for Student's t; NaN without positive degrees of freedom.
pub fn student_quantile(probability: f64, freedom: f64) -> f64 {
    // The library's root search loses digits on large samples, where this series is exact.
    if freedom > 10_000.0 {
        let z = normal_quantile(probability);
        let terms = [
            (z.powi(3) + z) / 4.0,
            (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / 96.0,
            (3.0 * z.powi(7) + 19.0 * z.powi(5) + 17.0 * z.powi(3) - 15.0 * z) / 384.0,
        ];
        return z + terms
            .iter()
            .rev()
            .fold(0.0, |sum, term| (sum + term) / freedom);
    }
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::NAN, |t| t.inverse_cdf(probability))
}
