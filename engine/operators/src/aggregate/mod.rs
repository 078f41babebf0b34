//! Aggregators. Each lowers to an expression over the functions of [`crate::summary`]; equal
//! calls are computed once, however many figures use them.

mod accuracy;
mod constant;
mod counts;
mod measure;
mod order;
mod sets;
mod spread;
mod sums;
mod vectors;

use std::sync::LazyLock;

use datafusion_expr::Expr;

pub use measure::{count_where, only_where, shared_components};

use crate::{Column, Family, Kind, Operator, Slot, Weight};

type Aggregator = Operator<Figure>;

pub struct Figure {
    pub value: Expr,
    /// Columns that stand in place of `value`, each named `<label>[<member>]`.
    pub members: Vec<(String, Expr)>,
    /// Evaluated only if the response will hold them.
    pub components: Vec<(&'static str, Expr)>,
    /// Counts are never rounded for display, even weighted ones.
    pub is_count: bool,
    /// A decimal result is written as a string at its scale. Otherwise one is only a number
    /// too long for a float.
    pub is_decimal: bool,
    /// A weight that the operator's own settings name.
    pub weight: Option<Weight>,
    /// True of the records that count as its inputs, where no `field` says so.
    pub presence: Option<Expr>,
}

impl Figure {
    fn new(value: Expr) -> Self {
        Self {
            value,
            members: Vec::new(),
            components: Vec::new(),
            is_count: false,
            is_decimal: false,
            weight: None,
            presence: None,
        }
    }

    fn count(value: Expr) -> Self {
        Self {
            is_count: true,
            ..Self::new(value)
        }
    }

    fn decimal(value: Expr) -> Self {
        Self {
            is_decimal: true,
            ..Self::new(value)
        }
    }

    fn with(mut self, name: &'static str, component: Expr) -> Self {
        self.components.push((name, component));
        self
    }

    /// The value is also a component.
    fn named(self, name: &'static str) -> Self {
        let value = self.value.clone();
        self.with(name, value)
    }
}

pub static AGGREGATORS: LazyLock<Family<Figure>> = LazyLock::new(|| Family {
    list: "aggregations",
    keys: &["label", "for_each"],
    operators: vec![
        counts::count(),
        sums::sum(),
        sums::average(),
        counts::distinct_count(),
        counts::mode(),
        counts::frequency(),
        order::minimum(),
        order::maximum(),
        order::median(),
        order::percentile(),
        order::range(),
        counts::mode_count(),
        counts::null_count(),
        sums::distinct_sum(),
        sums::weighted_mean(),
        sums::ratio(),
        spread::variance(),
        spread::standard_deviation(),
        spread::welford(),
        spread::skewness(),
        spread::kurtosis(),
        spread::z_score(),
        spread::interval_lower(),
        spread::interval_upper(),
        accuracy::mean_absolute_error(),
        accuracy::root_mean_squared_error(),
        accuracy::mean_absolute_percentage_error(),
        accuracy::area_under_curve(),
        sets::frequency(),
        sets::union(),
        sets::intersection(),
        sets::cardinality_sum(),
        sets::cardinality_average(),
        sets::distinct_values(),
        vectors::sum(),
        vectors::mean(),
        vectors::standard_deviation(),
        constant::constant(),
    ],
    unsupported: &[],
});

/// Fills in the aggregator that a column gets when its slot names none. Dates get none.
pub fn apply_default(slot: &mut Slot, column: &Column) {
    let name = match column.kind() {
        Kind::Integer | Kind::Float | Kind::Decimal => "AGG_SUM",
        Kind::Category | Kind::Boolean => "AGG_MODE_COUNT",
        Kind::Set => "AGG_SET_FREQUENCY",
        Kind::Date | Kind::DateTime | Kind::Vector | Kind::Object => return,
    };
    slot.operator = Some(name.into());
}
