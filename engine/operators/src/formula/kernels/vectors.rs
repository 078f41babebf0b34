//! Functions of vectors. An element that is null or not finite is missing, and is skipped.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, Float64Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Field};
use datafusion_common::Result;
use datafusion_expr::ColumnarValue;

use super::floats::to_float;
use crate::function::{Arguments, Function};

struct Vectors {
    /// Row after row, with NaN for a null.
    elements: ScalarBuffer<f64>,
    length: usize,
    /// Zero for a constant, whose one row stands for all.
    stride: usize,
    nulls: Option<NullBuffer>,
}

impl Vectors {
    fn from_argument(arguments: &Arguments, index: usize) -> Result<Self> {
        let (array, is_constant) = match &arguments.values[index] {
            ColumnarValue::Scalar(constant) if !constant.is_null() => (constant.to_array()?, true),
            _ => (arguments.array(index)?, false),
        };
        let lists = array.as_fixed_size_list();
        let floats = to_float(lists.values())?;
        let elements = match floats.null_count() {
            0 => floats.values().clone(),
            _ => floats
                .iter()
                .map(|float| float.unwrap_or(f64::NAN))
                .collect(),
        };
        let length = lists.value_length() as usize;
        let (stride, nulls) = if is_constant {
            (0, None)
        } else {
            (length, lists.nulls().cloned())
        };
        Ok(Self {
            elements,
            length,
            stride,
            nulls,
        })
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.elements[row * self.stride..][..self.length]
    }
}

fn present(vector: &[f64]) -> impl Iterator<Item = f64> {
    vector.iter().copied().filter(|element| element.is_finite())
}

/// How many elements are present, and the sum of `term` over them, which is NaN if none is.
#[inline]
fn add_up(vector: &[f64], term: impl Fn(f64) -> f64) -> (f64, f64) {
    let (count, sum) = vector.iter().fold((0.0, 0.0), |(count, sum), &element| {
        let (one, term) = if element.is_finite() {
            (1.0, term(element))
        } else {
            (0.0, 0.0)
        };
        (count + one, sum + term)
    });
    (count, if count > 0.0 { sum } else { f64::NAN })
}

fn mean(vector: &[f64]) -> f64 {
    let (count, sum) = add_up(vector, |element| element);
    sum / count
}

fn deviation(vector: &[f64]) -> f64 {
    let mean = mean(vector);
    let (count, squares) = add_up(vector, |element| (element - mean) * (element - mean));
    (squares / (count - 1.0)).sqrt()
}

fn norm(vector: &[f64]) -> f64 {
    add_up(vector, |element| element * element).1.sqrt()
}

/// The first position of the element that `beats` all others.
fn position(vector: &[f64], beats: impl Fn(f64, f64) -> bool) -> f64 {
    let candidates = vector
        .iter()
        .enumerate()
        .filter(|(_, element)| element.is_finite());
    candidates
        .reduce(|best, next| if beats(*next.1, *best.1) { next } else { best })
        .map_or(f64::NAN, |(position, _)| position as f64)
}

#[inline]
fn of_one(arguments: &Arguments, figure: impl Fn(&[f64]) -> f64) -> Result<ArrayRef> {
    let vectors = Vectors::from_argument(arguments, 0)?;
    let figures = (0..arguments.rows)
        .map(|row| figure(vectors.row(row)))
        .collect();
    Ok(Arc::new(Float64Array::new(figures, vectors.nulls)))
}

/// `figure` gets the sums of `terms` over the pairs with both present, and their share of all.
#[inline]
fn of_two<const N: usize>(
    arguments: &Arguments,
    terms: impl Fn(f64, f64) -> [f64; N],
    figure: impl Fn([f64; N], f64, f64) -> f64,
) -> Result<ArrayRef> {
    let (left, right) = (
        Vectors::from_argument(arguments, 0)?,
        Vectors::from_argument(arguments, 1)?,
    );
    let of_row = |row| {
        let (mut sums, mut pairs) = ([0.0; N], 0.0);
        for (&one, &other) in left.row(row).iter().zip(right.row(row)) {
            if one.is_finite() & other.is_finite() {
                sums.iter_mut()
                    .zip(terms(one, other))
                    .for_each(|(sum, term)| *sum += term);
                pairs += 1.0;
            }
        }
        if pairs > 0.0 {
            figure(sums, pairs, left.length as f64)
        } else {
            f64::NAN
        }
    };
    let nulls = NullBuffer::union(left.nulls.as_ref(), right.nulls.as_ref());
    Ok(Arc::new(Float64Array::new(
        (0..arguments.rows).map(of_row).collect(),
        nulls,
    )))
}

const fn figure(name: &'static str, run: fn(&Arguments) -> Result<ArrayRef>) -> Function {
    Function {
        name,
        returns: |_| DataType::Float64,
        run,
    }
}

pub const SUM: Function = figure("vector_sum", |arguments| {
    of_one(arguments, |vector| add_up(vector, |element| element).1)
});
pub const COUNT: Function = figure("vector_count", |arguments| {
    of_one(arguments, |vector| add_up(vector, |_| 0.0).0)
});
pub const MEAN: Function = figure("vector_mean", |arguments| of_one(arguments, mean));
pub const DEVIATION: Function = figure("vector_sd", |arguments| of_one(arguments, deviation));
pub const NORM: Function = figure("vector_norm", |arguments| of_one(arguments, norm));
pub const LEAST: Function = figure("vector_min", |arguments| {
    of_one(arguments, |vector| {
        present(vector).fold(f64::INFINITY, f64::min)
    })
});
pub const GREATEST: Function = figure("vector_max", |arguments| {
    of_one(arguments, |vector| {
        present(vector).fold(f64::NEG_INFINITY, f64::max)
    })
});
pub const LEAST_AT: Function = figure("vector_argmin", |arguments| {
    of_one(arguments, |vector| {
        position(vector, |one, other| one < other)
    })
});
pub const GREATEST_AT: Function = figure("vector_argmax", |arguments| {
    of_one(arguments, |vector| {
        position(vector, |one, other| one > other)
    })
});
pub const DOT: Function = figure("vector_dot", |arguments| {
    of_two(arguments, |one, other| [one * other], |[sum], _, _| sum)
});
pub const DISTANCE: Function = figure("vector_distance", |arguments| {
    of_two(
        arguments,
        |one, other| [(one - other) * (one - other)],
        |[squares], pairs, length| (squares * (length / pairs)).sqrt(),
    )
});
pub const COSINE: Function = figure("vector_cosine", |arguments| {
    of_two(
        arguments,
        |one, other| [one * other, one * one, other * other],
        |[dot, one, other], _, _| {
            let norms = one.sqrt() * other.sqrt();
            if norms.is_finite() && norms > 0.0 {
                (dot / norms).clamp(-1.0, 1.0)
            } else {
                f64::NAN
            }
        },
    )
});

/// `standard` gives what to subtract from a vector's elements, and what to divide them by.
fn standardize(arguments: &Arguments, standard: impl Fn(&[f64]) -> (f64, f64)) -> Result<ArrayRef> {
    let vectors = Vectors::from_argument(arguments, 0)?;
    let mut elements = Vec::with_capacity(arguments.rows * vectors.length);
    for vector in (0..arguments.rows).map(|row| vectors.row(row)) {
        let (center, unit) = standard(vector);
        let unit = if unit.is_finite() { unit } else { f64::NAN };
        elements.extend(vector.iter().map(|element| (element - center) / unit));
    }
    let item = Arc::new(Field::new_list_field(DataType::Float64, true));
    let elements = Arc::new(Float64Array::from(elements));
    Ok(Arc::new(FixedSizeListArray::try_new(
        item,
        vectors.length as i32,
        elements,
        vectors.nulls,
    )?))
}

pub fn vector_type(length: usize) -> DataType {
    DataType::new_fixed_size_list(DataType::Float64, length as i32, true)
}

const fn transform(name: &'static str, run: fn(&Arguments) -> Result<ArrayRef>) -> Function {
    let returns = |types: &[DataType]| match types[0] {
        DataType::FixedSizeList(_, length) => vector_type(length as usize),
        _ => DataType::Null,
    };
    Function { name, returns, run }
}

pub const CENTER: Function = transform("vector_center", |arguments| {
    standardize(arguments, |vector| (mean(vector), 1.0))
});
pub const Z_SCORES: Function = transform("vector_zscore", |arguments| {
    standardize(arguments, |vector| (mean(vector), deviation(vector)))
});
pub const UNIT_SUM: Function = transform("vector_l1", |arguments| {
    standardize(arguments, |vector| (0.0, add_up(vector, f64::abs).1))
});
pub const UNIT_NORM: Function = transform("vector_l2", |arguments| {
    standardize(arguments, |vector| (0.0, norm(vector)))
});
