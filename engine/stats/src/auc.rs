/// The area under the ROC curve: the share of positive and negative pairs in the right order.
#[derive(Clone, Copy, Debug)]
pub struct Auc {
    /// NaN if a class is empty.
    pub area: f64,
    /// DeLong's, for weights that count rows. NaN if a class has under two.
    pub standard_error: f64,
}

impl Auc {
    /// From the weights of the positives and the negatives at each score, lowest score first.
    pub fn new(levels: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let (positives, negatives) = levels
            .clone()
            .fold((0.0, 0.0), |sum, level| (sum.0 + level.0, sum.1 + level.1));
        // For each score, the share of the other class that a positive and a negative there beat.
        let placements = levels.scan((0.0, 0.0), |below, (positive, negative)| {
            let of_positive = (below.1 + negative / 2.0) / negatives;
            let of_negative = 1.0 - (below.0 + positive / 2.0) / positives;
            *below = (below.0 + positive, below.1 + negative);
            Some([(positive, of_positive), (negative, of_negative)])
        });
        let area = placements
            .clone()
            .map(|[(weight, share), _]| weight * share)
            .sum::<f64>()
            / positives;
        let variance = |class: usize, size: f64| {
            let squares = placements
                .clone()
                .map(|level| level[class].0 * (level[class].1 - area).powi(2));
            if size >= 2.0 {
                squares.sum::<f64>() / (size - 1.0) / size
            } else {
                f64::NAN
            }
        };
        Self {
            area,
            standard_error: (variance(0, positives) + variance(1, negatives)).sqrt(),
        }
    }
}
