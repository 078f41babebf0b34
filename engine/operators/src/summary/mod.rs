//! The aggregate functions that aggregators lower to.
//!
//! Each is one *reading* of one kind of *state*. Functions of the same inputs and kind can be
//! given a single state ([`Reading::shares_state`]), so four percentiles hold their values once.

mod accumulator;
mod decimals;
mod distribution;
mod extremes;
mod fold;
mod moments;
mod ranks;
mod sort_keys;
mod totals;

use std::mem::discriminant;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{Result, ScalarValue, internal_datafusion_err};
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, GroupsAccumulator, Signature, Volatility,
    lit,
};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::expressions::Literal;

pub use accumulator::Summaries;
use accumulator::{State, Ungrouped};
pub use decimals::DecimalFigure;
pub use fold::natives;
pub use moments::Moment;
pub use ranks::{ModePart, QuantilePart, Rank, Scaling};
pub use sort_keys::encode as sort_keys;

/// Unless it says otherwise, a function takes a value and then an optional weight, and skips the
/// rows where either is null. A result that is not finite is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Summary {
    /// Of rows where every argument is present.
    Count,
    /// The sum of the products of its arguments; 0 over no rows. Exact for integers and decimals.
    Total,
    /// That sum over the number of rows, or over the sum of its second argument.
    Average,
    Minimum,
    Maximum,
    Moment(Moment),
    Decimal(DecimalFigure),
    Rank(Rank),
}

/// A function with its constant argument, if it takes one.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    summary: Summary,
    probability: f64,
}

impl Summary {
    pub fn of(self, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        let function = Function {
            summary: self,
            signature: Signature::variadic_any(Volatility::Immutable),
        };
        AggregateUDF::new_from_impl(function).call(arguments.into_iter().collect())
    }

    pub fn count_rows() -> Expr {
        Self::Count.of([lit(1u8)])
    }

    /// Which of these `function` is, if any.
    pub fn behind(function: &AggregateUDF) -> Option<Self> {
        function
            .inner()
            .downcast_ref::<Function>()
            .map(|function| function.summary)
    }

    /// The function that combines the results of this one over disjoint sets of rows.
    pub fn combiner(self) -> Option<Self> {
        match self {
            Self::Count | Self::Total => Some(Self::Total),
            Self::Minimum | Self::Maximum => Some(self),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Total => "total",
            Self::Average => "average",
            Self::Minimum => "minimum",
            Self::Maximum => "maximum",
            Self::Moment(moment) => moment.name(),
            Self::Decimal(figure) => figure.name(),
            Self::Rank(rank) => rank.name(),
        }
    }

    /// How many of `arguments` vary by row. A probability comes after them.
    fn inputs(self, arguments: usize) -> usize {
        arguments
            - usize::from(matches!(
                self,
                Self::Rank(Rank::Quantile(..) | Rank::DiscreteQuantile)
            ))
    }

    /// The reading that a call asks for, and the arguments that its state takes.
    pub fn reading(
        self,
        arguments: &[Arc<dyn PhysicalExpr>],
    ) -> Result<(Reading, &[Arc<dyn PhysicalExpr>])> {
        let (inputs, constants) = arguments.split_at(self.inputs(arguments.len()));
        let is_present = |input: &Arc<dyn PhysicalExpr>| {
            input
                .downcast_ref::<Literal>()
                .is_some_and(|constant| !constant.value().is_null())
        };
        let inputs = if self == Self::Count && inputs.iter().all(is_present) {
            &[]
        } else {
            inputs
        };
        let probability = match constants
            .first()
            .map(|constant| constant.downcast_ref::<Literal>().map(Literal::value))
        {
            None => 0.0,
            Some(Some(ScalarValue::Float64(Some(probability @ 0.0..=1.0)))) => *probability,
            Some(_) => {
                return Err(internal_datafusion_err!(
                    "{} needs a constant from 0 to 1",
                    self.name()
                ));
            }
        };
        Ok((
            Reading {
                summary: self,
                probability,
            },
            inputs,
        ))
    }

    fn empty_state(self, types: &[DataType]) -> Result<Box<dyn State>> {
        let reading = Reading {
            summary: self,
            probability: 0.0,
        };
        new_state(&[reading], &types[..self.inputs(types.len())])
    }
}

impl Reading {
    pub fn shares_state(self, other: Self) -> bool {
        match (self.summary, other.summary) {
            (Summary::Rank(one), Summary::Rank(other)) => {
                one.adds_weights() == other.adds_weights()
            }
            (Summary::Total | Summary::Average, Summary::Total | Summary::Average) => true,
            (one, other) => discriminant(&one) == discriminant(&other),
        }
    }
}

fn new_state(readings: &[Reading], types: &[DataType]) -> Result<Box<dyn State>> {
    let summary = readings[0].summary;
    let state = match summary {
        Summary::Count => Some(totals::count()),
        Summary::Total | Summary::Average => totals::total(
            types,
            readings
                .iter()
                .any(|reading| reading.summary == Summary::Average),
        ),
        Summary::Minimum => extremes::extreme::<false>(types),
        Summary::Maximum => extremes::extreme::<true>(types),
        Summary::Moment(_) => moments::moments(readings, types),
        Summary::Decimal(_) => decimals::moments(types),
        Summary::Rank(rank) => distribution::distribution(types, rank.adds_weights()),
    };
    state.ok_or_else(|| internal_datafusion_err!("{} does not take {types:?}", summary.name()))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    summary: Summary,
    signature: Signature,
}

impl Function {
    fn summaries(&self, arguments: &AccumulatorArgs) -> Result<Summaries> {
        let (reading, inputs) = self.summary.reading(arguments.exprs)?;
        Summaries::new(
            vec![reading],
            types_of(&arguments.expr_fields[..inputs.len()]),
        )
    }
}

fn types_of(fields: &[FieldRef]) -> Vec<DataType> {
    fields
        .iter()
        .map(|field| field.data_type().clone())
        .collect()
}

/// Types are read off an empty state, so they cannot disagree with what it produces.
impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        self.summary.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let reading = Reading {
            summary: self.summary,
            probability: 0.0,
        };
        Ok(self.summary.empty_state(types)?.read(&[reading])?[0]
            .data_type()
            .clone())
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let saved = self
            .summary
            .empty_state(&types_of(arguments.input_fields))?
            .save()?;
        let name = |index| format!("{}[{index}]", arguments.name);
        let fields = saved
            .iter()
            .enumerate()
            .map(|(index, part)| Field::new(name(index), part.data_type().clone(), true));
        Ok(fields.map(Arc::new).collect())
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Ungrouped::new(self.summaries(&arguments)?)))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        arguments: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.summaries(&arguments)?))
    }
}
