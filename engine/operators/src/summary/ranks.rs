//! The figures that are read from all the values of a group.

use std::fmt::Display;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Decimal128Array, Float64Builder, Int64Array, MapBuilder, StringArray,
    StringBuilder,
};
use arrow::datatypes::DataType;
use datafusion_common::Result;
use pulse_diagnostics::{Diagnostic, codes};
use pulse_stats::{
    Auc, CompensatedSum, Neighbours, discrete_quantile, quantile, weighted_quantile,
};

use super::sort_keys::{self, KeyKind, NAN_KEY};
use super::{Reading, Summary};
use crate::LabelCoder;
use crate::function::{finite_floats, raise};

/// Decimal places of a quantile of `u64` values, which a float would round.
const EXACT_PLACES: i8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rank {
    /// Takes a probability last.
    Quantile(QuantilePart, Scaling),
    /// The least value whose cumulative weight reaches a probability, taken last.
    DiscreteQuantile,
    DistinctCount,
    Mode(ModePart),
    /// A map from each label met to its weight, in dictionary order.
    Frequencies,
    /// Takes a key and then a value, and counts each key's value once.
    DistinctTotal,
    /// The same, exactly, of unsigned integers given as the floats that have their bits.
    DistinctWholeTotal,
    /// The number of those keys.
    DistinctKeys,
    /// Takes a score and then a weight, negated for a negative case.
    Auc,
    AucError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum QuantilePart {
    Value,
    Lower,
    Upper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scaling {
    /// A weight is a number of rows.
    None,
    /// Weights are first scaled to add up to the number of rows.
    ToRows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ModePart {
    /// The least of the commonest values.
    Value,
    Count,
    Ties,
}

impl Rank {
    /// Whether the second argument is a weight, which may be added up for equal values.
    pub(super) fn adds_weights(self) -> bool {
        !matches!(
            self,
            Self::DistinctTotal
                | Self::DistinctWholeTotal
                | Self::DistinctKeys
                | Self::Auc
                | Self::AucError
        )
    }

    pub(super) fn name(self) -> &'static str {
        use QuantilePart::*;
        match self {
            Self::Quantile(Value, Scaling::None) => "quantile",
            Self::Quantile(Lower, Scaling::None) => "quantile_lower",
            Self::Quantile(Upper, Scaling::None) => "quantile_upper",
            Self::Quantile(Value, Scaling::ToRows) => "survey_quantile",
            Self::Quantile(Lower, Scaling::ToRows) => "survey_quantile_lower",
            Self::Quantile(Upper, Scaling::ToRows) => "survey_quantile_upper",
            Self::DiscreteQuantile => "discrete_quantile",
            Self::DistinctCount => "distinct_count",
            Self::Mode(ModePart::Value) => "mode",
            Self::Mode(ModePart::Count) => "mode_count",
            Self::Mode(ModePart::Ties) => "mode_ties",
            Self::Frequencies => "frequencies",
            Self::DistinctTotal => "distinct_total",
            Self::DistinctWholeTotal => "distinct_whole_total",
            Self::DistinctKeys => "distinct_keys",
            Self::Auc => "auc",
            Self::AucError => "auc_standard_error",
        }
    }
}

pub(super) enum Figure {
    Key(Option<u64>),
    Between(Option<Neighbours<u64>>),
    Count(usize),
    Number(f64),
    Whole(i128),
    Weights(Vec<(u64, f64)>),
}

/// The values of one group, in buffers that serve group after group.
pub(super) struct Sample<'a> {
    kind: KeyKind,
    labels: &'a StringArray,
    keys: Vec<u64>,
    /// Empty when each is 1.
    weights: Vec<f64>,
    /// In key order, made on first use.
    sorted: Vec<(u64, f64)>,
    seen: Vec<u64>,
}

impl<'a> Sample<'a> {
    pub fn new(kind: KeyKind, labels: &'a StringArray) -> Self {
        Self {
            kind,
            labels,
            keys: Vec::new(),
            weights: Vec::new(),
            sorted: Vec::new(),
            seen: Vec::new(),
        }
    }

    pub fn refill(&mut self, fill: impl FnOnce(&mut Vec<u64>, &mut Vec<f64>)) {
        self.keys.clear();
        self.weights.clear();
        self.sorted.clear();
        fill(&mut self.keys, &mut self.weights);
    }

    pub fn read(&mut self, reading: Reading) -> Result<Figure> {
        let Summary::Rank(rank) = reading.summary else {
            unreachable!("only ranks share this state")
        };
        let has_nan = |sample: &Self| {
            sample.kind == KeyKind::Float
                && sample
                    .keys
                    .iter()
                    .fold(false, |any, &key| any | (key == NAN_KEY))
        };
        Ok(match rank {
            Rank::Quantile(..) if has_nan(self) => Figure::Between(None),
            Rank::Quantile(_, scaling) => {
                Figure::Between(self.quantile(reading.probability, scaling))
            }
            Rank::DiscreteQuantile => {
                Figure::Key(discrete_quantile(&self.tally(), reading.probability))
            }
            // A value of no weight does not occur.
            Rank::DistinctCount if self.weights.contains(&0.0) => Figure::Count(self.tally().len()),
            Rank::DistinctCount | Rank::DistinctKeys => Figure::Count(self.distinct_count()),
            Rank::Mode(part) => self.mode(part),
            Rank::Frequencies => Figure::Weights(self.tally()),
            Rank::DistinctTotal => Figure::Number(
                self.one_per_key(|value| value)
                    .collect::<Result<CompensatedSum>>()?
                    .value(),
            ),
            Rank::DistinctWholeTotal => Figure::Whole(
                self.one_per_key(|value| i128::from(value.to_bits()))
                    .sum::<Result<_>>()?,
            ),
            Rank::Auc | Rank::AucError if has_nan(self) => Figure::Number(f64::NAN),
            Rank::Auc => Figure::Number(self.auc().area),
            Rank::AucError => Figure::Number(self.auc().standard_error),
        })
    }

    fn sorted(&mut self) -> &[(u64, f64)] {
        if self.sorted.is_empty() && self.weights.is_empty() {
            self.keys.sort_unstable();
            self.sorted.extend(
                self.keys
                    .chunk_by(u64::eq)
                    .map(|run| (run[0], run.len() as f64)),
            );
        } else if self.sorted.is_empty() {
            self.sorted
                .extend(self.keys.iter().copied().zip(self.weights.iter().copied()));
            self.sorted.sort_unstable_by_key(|(key, _)| *key);
        }
        &self.sorted
    }

    fn levels(&mut self) -> impl Iterator<Item = &[(u64, f64)]> + Clone {
        self.sorted().chunk_by(|one, other| one.0 == other.0)
    }

    /// Each value that has any weight, with all of it.
    fn tally(&mut self) -> Vec<(u64, f64)> {
        let total = |level: &[(u64, f64)]| {
            (
                level[0].0,
                level
                    .iter()
                    .map(|entry| entry.1)
                    .collect::<CompensatedSum>()
                    .value(),
            )
        };
        self.levels()
            .map(total)
            .filter(|(_, weight)| *weight > 0.0)
            .collect()
    }

    fn quantile(&mut self, probability: f64, scaling: Scaling) -> Option<Neighbours<u64>> {
        if self.weights.is_empty() {
            return quantile(&mut self.keys, probability);
        }
        let rows = self.weights.iter().filter(|weight| **weight > 0.0).count();
        let scale = match scaling {
            Scaling::None => 1.0,
            Scaling::ToRows => {
                rows as f64
                    / self
                        .weights
                        .iter()
                        .copied()
                        .collect::<CompensatedSum>()
                        .value()
            }
        };
        weighted_quantile(&self.tally(), scale, probability)
    }

    fn distinct_count(&mut self) -> usize {
        let (least, greatest) = self
            .keys
            .iter()
            .fold((u64::MAX, 0), |(least, greatest), &key| {
                (key.min(least), key.max(greatest))
            });
        let words = (greatest.saturating_sub(least) / 64 + 1) as usize;
        if words > 4 * self.keys.len() {
            if self.weights.is_empty() {
                self.keys.sort_unstable();
                return self.keys.chunk_by(u64::eq).count();
            }
            return self.levels().count();
        }
        self.seen.clear();
        self.seen.resize(words, 0);
        for offset in self.keys.iter().map(|key| key - least) {
            self.seen[(offset / 64) as usize] |= 1 << (offset % 64);
        }
        self.seen
            .iter()
            .map(|word| word.count_ones() as usize)
            .sum()
    }

    fn mode(&mut self, part: ModePart) -> Figure {
        let tally = self.tally();
        let most = tally.iter().map(|(_, weight)| *weight).fold(0.0, f64::max);
        // Weights that add up alike on paper are a tie, in whatever order they were added.
        let mut commonest = tally
            .iter()
            .filter(|(_, weight)| *weight >= most * (1.0 - 1e-13))
            .map(|(key, _)| *key);
        match (part, self.kind) {
            (ModePart::Count, _) => Figure::Number(most),
            (ModePart::Ties, _) => Figure::Count(commonest.count()),
            (ModePart::Value, KeyKind::Label) => {
                Figure::Key(commonest.min_by_key(|&code| self.labels.value(code as usize)))
            }
            (ModePart::Value, _) => Figure::Key(commonest.next()),
        }
    }

    /// The value of each key, as `read` takes it from the second argument.
    fn one_per_key<T: PartialOrd + Display>(
        &mut self,
        read: fn(f64) -> T,
    ) -> impl Iterator<Item = Result<T>> {
        self.levels().map(move |level| {
            let value = read(level[0].1);
            let is_nan = |value: &T| value.partial_cmp(value).is_none();
            let mut others = level.iter().map(|entry| read(entry.1));
            match others.find(|other| *other != value && !(is_nan(other) && is_nan(&value))) {
                None => Ok(value),
                Some(other) => {
                    let message = format!(
                        "one `distinct_by` key has both the values {value} and {other}; use a key that determines the field"
                    );
                    Err(raise(Diagnostic::new(codes::PROCESSING_RUNTIME, message)))
                }
            }
        })
    }

    fn auc(&mut self) -> Auc {
        let classes = |level: &[(u64, f64)]| {
            level.iter().fold((0.0, 0.0), |sum, (_, weight)| {
                (sum.0 + weight.max(0.0), sum.1 - weight.min(0.0))
            })
        };
        Auc::new(self.levels().map(classes))
    }
}

/// One reading of every group as a column.
pub(super) fn array<'a>(
    figures: impl Iterator<Item = &'a Figure>,
    reading: Reading,
    values: &DataType,
    coder: &LabelCoder,
) -> Result<ArrayRef> {
    macro_rules! each {
        ($variant:ident) => {
            figures.filter_map(|figure| {
                if let Figure::$variant(inner) = figure {
                    Some(inner)
                } else {
                    None
                }
            })
        };
    }
    let Summary::Rank(rank) = reading.summary else {
        unreachable!("only ranks share this state")
    };
    match rank {
        Rank::Quantile(QuantilePart::Value, _) => interpolate(each!(Between).copied(), values),
        Rank::Quantile(part, _) => {
            let side = |pair: Neighbours<u64>| {
                if part == QuantilePart::Lower {
                    pair.lower
                } else {
                    pair.upper
                }
            };
            sort_keys::decode(each!(Between).map(|pair| pair.map(side)), values, coder)
        }
        Rank::DiscreteQuantile | Rank::Mode(ModePart::Value) => {
            sort_keys::decode(each!(Key).copied(), values, coder)
        }
        Rank::DistinctCount | Rank::DistinctKeys | Rank::Mode(ModePart::Ties) => Ok(Arc::new(
            Int64Array::from_iter_values(each!(Count).map(|&count| count as i64)),
        )),
        Rank::Mode(ModePart::Count) | Rank::DistinctTotal | Rank::Auc | Rank::AucError => {
            Ok(finite_floats(each!(Number).copied().collect(), None))
        }
        Rank::DistinctWholeTotal => Ok(Arc::new(
            Decimal128Array::from_iter_values(each!(Whole).copied())
                .with_precision_and_scale(38, 0)?,
        )),
        Rank::Frequencies => {
            let labels = coder.labels();
            let mut maps = MapBuilder::with_capacity(
                None,
                StringBuilder::with_capacity(0, 0),
                Float64Builder::with_capacity(0),
                0,
            );
            for weights in each!(Weights) {
                for &(code, weight) in weights {
                    maps.keys()
                        .append_value(labels.as_string::<i32>().value(code as usize));
                    maps.values().append_value(weight);
                }
                maps.append(true)?;
            }
            Ok(Arc::new(maps.finish()))
        }
    }
}

/// A quantile of dates or times is the day or second that it falls in.
fn interpolate(
    pairs: impl Iterator<Item = Option<Neighbours<u64>>>,
    values: &DataType,
) -> Result<ArrayRef> {
    let kind = KeyKind::of(values).unwrap_or(KeyKind::Float);
    if values.is_temporal() {
        let floor = |pair: Neighbours<u64>| {
            pair.lower + (pair.fraction * (pair.upper - pair.lower) as f64 + 1e-9) as u64
        };
        return sort_keys::decode(
            pairs.map(|pair| pair.map(floor)),
            values,
            &LabelCoder::default(),
        );
    }
    if *values == DataType::UInt64 {
        let unit = 10i128.pow(EXACT_PLACES as u32);
        let exact = |Neighbours {
                         lower,
                         upper,
                         fraction,
                     }: Neighbours<u64>| {
            kind.integer(lower) * unit
                + (fraction * unit as f64).round() as i128 * i128::from(upper - lower)
        };
        let quantiles: Decimal128Array = pairs.map(|pair| pair.map(exact)).collect();
        return Ok(Arc::new(
            quantiles.with_precision_and_scale(38, EXACT_PLACES)?,
        ));
    }
    let between = |pair: Neighbours<u64>| {
        let (lower, upper) = (kind.float(pair.lower), kind.float(pair.upper));
        lower + pair.fraction * (upper - lower)
    };
    let quantiles = finite_floats(
        pairs.map(|pair| pair.map_or(f64::NAN, between)).collect(),
        None,
    );
    // Widened, the median of an `f32` 0.1 would be written as more than its maximum.
    Ok(match values {
        DataType::Float32 => arrow::compute::cast(&quantiles, values)?,
        _ => quantiles,
    })
}
