//! A value and its weight: the formulas that aggregators share.

use arrow::datatypes::DataType;
use datafusion_expr::{Expr, cast, lit};
use pulse_diagnostics::{Diagnostic, Result, codes};

use crate::function::numbers::{as_float, ratio};
use crate::summary::{Moment, Rank, Summary};
use crate::{Column, Input, Kind, Weight, WeightKind};

/// Limits an aggregate call to the rows where `condition` holds.
pub fn only_where(mut call: Expr, condition: Option<Expr>) -> Expr {
    if let Expr::AggregateFunction(function) = &mut call {
        function.params.filter = condition.map(Box::new);
    }
    call
}

pub fn count_where(condition: Option<Expr>) -> Expr {
    only_where(Summary::count_rows(), condition)
}

/// The number of rows where `condition` holds, or their weight.
pub(super) fn size_where(weight: Option<&Weight>, condition: Option<Expr>) -> Expr {
    only_where(
        weight.map_or_else(Summary::count_rows, |weight| {
            Summary::Total.of([weight.valid()])
        }),
        condition,
    )
}

/// The weighted sum of a float over the rows where `condition` holds.
pub(super) fn total_where(value: Expr, weight: Option<&Weight>, condition: Option<Expr>) -> Expr {
    only_where(
        Summary::Total.of([value].into_iter().chain(weight.map(Weight::float))),
        condition,
    )
}

/// True where all of `columns` have a value; absent if they always do.
pub(super) fn all_present<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Option<Expr> {
    columns
        .into_iter()
        .filter(|column| column.nullable)
        .map(|column| column.expr().is_not_null())
        .reduce(Expr::and)
}

fn squared_weights(weight: &Weight, condition: Option<Expr>) -> Expr {
    total_where(weight.float(), Some(weight), condition)
}

/// The components that every aggregator has, given when a record counts as its input. All but
/// `n_eff` are plain sums over records.
pub fn shared_components(
    presence: Option<Expr>,
    weight: Option<&Weight>,
) -> Vec<(&'static str, Expr)> {
    let present = count_where(presence.clone());
    let mut components = vec![
        ("n", present.clone()),
        ("n_null", Summary::count_rows() - present.clone()),
    ];
    if let Some(weight) = weight {
        let size = size_where(Some(weight), presence.clone());
        components.push(("sum_weights", size.clone()));
        if weight.kind == WeightKind::Probability {
            components.push((
                "n_eff",
                kish_size(size, squared_weights(weight, presence.clone())),
            ));
        }
        components.push((
            "n_weight_invalid",
            present - only_where(Summary::Count.of([weight.valid()]), presence),
        ));
    }
    components
}

fn kish_size(size: Expr, squared_weights: Expr) -> Expr {
    ratio(as_float(size.clone()) * as_float(size), squared_weights)
}

pub(super) struct Measure {
    pub value: Expr,
    pub data_type: DataType,
    pub float: Expr,
    pub presence: Option<Expr>,
    pub weight: Option<Weight>,
}

impl Measure {
    pub fn of(input: &Input) -> Result<Self> {
        Self::of_column(input.field(), input.weight.clone())
    }

    pub fn of_column(column: &Column, weight: Option<Weight>) -> Result<Self> {
        if weight.is_some() && column.kind() == Kind::Decimal {
            let message = format!(
                "the decimal {:?} cannot be weighted exactly; add \"weight\": null, or weight float({}) from a formula",
                column.name, column.name
            );
            return Err(Diagnostic::new(codes::PULSE_WEIGHT_UNSUPPORTED, message)
                .with("field", &column.name));
        }
        Ok(Self {
            value: column.value(),
            data_type: column.data_type.clone(),
            float: column.float(),
            presence: all_present([column]),
            weight,
        })
    }

    /// Of a float expression that can be null.
    pub fn of_float(value: Expr, weight: Option<Weight>) -> Self {
        Self {
            presence: Some(value.clone().is_not_null()),
            data_type: DataType::Float64,
            float: value.clone(),
            value,
            weight,
        }
    }

    pub fn is_decimal(&self) -> bool {
        Kind::of(&self.data_type) == Kind::Decimal
    }

    pub fn is_survey(&self) -> bool {
        self.weight
            .as_ref()
            .is_some_and(|weight| weight.kind == WeightKind::Probability)
    }

    /// Rows with a value, whatever their weight.
    pub fn rows(&self) -> Expr {
        count_where(self.presence.clone())
    }

    /// Rows with a value, or their weight.
    pub fn size(&self) -> Expr {
        size_where(self.weight.as_ref(), self.presence.clone())
    }

    pub fn squared_weights(&self) -> Expr {
        self.weight.as_ref().map_or_else(
            || self.rows(),
            |weight| squared_weights(weight, self.presence.clone()),
        )
    }

    /// The sample size for inference: Kish's under sampling weights.
    pub fn effective_size(&self) -> Expr {
        if self.is_survey() {
            kish_size(self.size(), self.squared_weights())
        } else {
            as_float(self.size())
        }
    }

    pub fn sum(&self) -> Expr {
        Summary::Total.of(self.factors())
    }

    fn factors(&self) -> Vec<Expr> {
        match &self.weight {
            None => vec![self.value.clone()],
            // Products of whole numbers can pass 2^53, where a float would round them.
            Some(weight)
                if self.data_type.is_unsigned_integer()
                    && weight.column.kind() == Kind::Integer
                    && self.is_wide(weight) =>
            {
                [self.value.clone(), weight.valid()]
                    .map(|factor| cast(factor, DataType::UInt64))
                    .into()
            }
            Some(weight) => vec![self.float.clone(), weight.float()],
        }
    }

    fn is_wide(&self, weight: &Weight) -> bool {
        [&self.data_type, &weight.column.data_type]
            .iter()
            .map(|factor| factor.primitive_width().unwrap_or(1))
            .sum::<usize>()
            > 3
    }

    pub fn mean(&self) -> Expr {
        Summary::Average.of(self.factors())
    }

    pub fn moment(&self, moment: Moment) -> Expr {
        let value = if self.data_type == DataType::UInt64 {
            &self.value
        } else {
            &self.float
        };
        Summary::Moment(moment).of([value.clone()]
            .into_iter()
            .chain(self.weight.as_ref().map(Weight::float)))
    }

    pub fn sample_variance(&self) -> Expr {
        self.moment(if self.is_survey() {
            Moment::SurveyVariance
        } else {
            Moment::SampleVariance
        })
    }

    pub fn rank(&self, rank: Rank, probability: Option<f64>) -> Expr {
        let arguments = [self.value.clone()]
            .into_iter()
            .chain(self.weight.as_ref().map(Weight::float));
        Summary::Rank(rank).of(arguments.chain(probability.map(lit)))
    }
}
