//! Quantiles as R's type 7 (continuous) and type 1 (discrete) define them.

use crate::CompensatedSum;

/// The two values that a quantile lies between, and how far along.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbours<T> {
    pub lower: T,
    pub upper: T,
    pub fraction: f64,
}

/// Rounding error must not move a rank across a whole number.
pub fn snap_to_whole(rank: f64) -> f64 {
    let whole = rank.round();
    if (rank - whole).abs() < 1e-9_f64.max(4.0 * f64::EPSILON * whole) {
        whole
    } else {
        rank
    }
}

/// In linear time. Reorders `values`.
pub fn quantile<T: Ord + Copy>(values: &mut [T], probability: f64) -> Option<Neighbours<T>> {
    let rank = snap_to_whole(probability * values.len().checked_sub(1)? as f64);
    let (_, &mut lower, above) = values.select_nth_unstable(rank as usize);
    let fraction = rank.fract();
    let upper = if fraction > 0.0 {
        *above.iter().min()?
    } else {
        lower
    };
    Some(Neighbours {
        lower,
        upper,
        fraction,
    })
}

/// Of ascending values, each standing for `scale` times its weight in rows.
pub fn weighted_quantile<T: Copy>(
    sorted: &[(T, f64)],
    scale: f64,
    probability: f64,
) -> Option<Neighbours<T>> {
    let rows = snap_to_whole(total_weight(sorted) * scale);
    let rank = snap_to_whole(probability * (rows - 1.0).max(0.0));
    let at = |rank: f64| first_reaching(sorted, scale, rank + 1.0);
    Some(Neighbours {
        lower: at(rank.floor())?,
        upper: at(rank.ceil())?,
        fraction: rank.fract(),
    })
}

/// The least of the ascending values whose cumulative weight reaches this share of the total.
pub fn discrete_quantile<T: Copy>(sorted: &[(T, f64)], probability: f64) -> Option<T> {
    let total = total_weight(sorted);
    first_reaching(sorted, 1.0, probability * total * (1.0 - 1e-12))
}

fn total_weight<T>(entries: &[(T, f64)]) -> f64 {
    entries
        .iter()
        .map(|(_, weight)| *weight)
        .collect::<CompensatedSum>()
        .value()
}

fn first_reaching<T: Copy>(sorted: &[(T, f64)], scale: f64, target: f64) -> Option<T> {
    let mut cumulative = CompensatedSum::default();
    let reaches = |(_, weight): &&(T, f64)| {
        cumulative.add(*weight);
        let reached = cumulative.value() * scale;
        reached >= target
            || (reached + 1.0 > target && snap_to_whole(reached) >= target && reached > 0.5)
    };
    sorted
        .iter()
        .find(reaches)
        .or(sorted.last())
        .map(|(value, _)| *value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_stand_for_repeated_rows() {
        // The rows are 1, 1, 1, 5 and 9, so the rank of 0.6 is 2.4.
        let expected = Some(Neighbours {
            lower: 1,
            upper: 5,
            fraction: 2.4 - 2.0,
        });
        assert_eq!(quantile(&mut [9, 1, 5, 1, 1], 0.6), expected);
        let weighted = [(1, 3.0), (5, 1.0), (9, 1.0)];
        assert_eq!(weighted_quantile(&weighted, 1.0, 0.6), expected);
        assert_eq!(
            [0.0, 0.6, 0.61, 1.0].map(|p| discrete_quantile(&weighted, p)),
            [1, 1, 5, 9].map(Some)
        );
    }
}
