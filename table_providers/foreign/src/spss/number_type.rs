//! The field types that an SPSS number can become, other than `f64` and a category.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::*;
use pulse_format::{Decimal, Field, FieldType};

use super::UNIX_EPOCH;
use super::metadata::DisplayFormat;
use crate::{DAY, EXACT};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct NumberType {
    pub field_type: FieldType,
    pub decimal: Decimal,
    /// Of a datetime: whether a second field takes the fractions of a second.
    pub has_fractions: bool,
}

impl NumberType {
    pub fn plain(field_type: FieldType) -> Self {
        Self {
            field_type,
            decimal: Decimal::default(),
            has_fractions: false,
        }
    }

    /// The types that a format calls for, the best first.
    pub fn of_format(format: DisplayFormat) -> Vec<Self> {
        let instant = Self::plain(FieldType::DateTime);
        let fractional = Self {
            has_fractions: true,
            ..instant
        };
        if format.is_date() {
            vec![Self::plain(FieldType::Date), instant, fractional]
        } else if format.is_datetime() {
            vec![instant, fractional]
        } else {
            Vec::new()
        }
    }

    /// Reads the type attribute, such as `u16` or `decimal128(12,2)`.
    pub fn named(name: &str, format: DisplayFormat) -> Option<Self> {
        let (name, digits) = name.split_once('(').unwrap_or((name, ""));
        let mut named = Self::plain(FieldType::from_name(name)?);
        if named.field_type == FieldType::Decimal {
            let (precision, scale) = match digits.trim_end_matches(')').split_once(',') {
                Some((precision, scale)) => (precision.parse().ok()?, scale.trim().parse().ok()?),
                None => (38, format.decimals),
            };
            named.decimal = Decimal { precision, scale };
            return (scale.max(1)..=38).contains(&precision).then_some(named);
        }
        let is_number =
            named.field_type.label_capacity().is_none() && !named.field_type.is_vector();
        is_number.then_some(named)
    }

    #[inline]
    pub fn holds(self, number: f64) -> bool {
        let is_whole_up_to = |most: f64| number <= most && number as u64 as f64 == number;
        let seconds = number as i64;
        let is_whole = seconds as f64 == number;
        match self.field_type {
            FieldType::Bool => is_whole_up_to(1.0),
            FieldType::U4 => is_whole_up_to(15.0),
            FieldType::U8 => is_whole_up_to(u8::MAX.into()),
            FieldType::U16 => is_whole_up_to(u16::MAX.into()),
            FieldType::U32 => is_whole_up_to(u32::MAX.into()),
            FieldType::U64 => is_whole_up_to((u64::MAX as f64).next_down()),
            FieldType::F32 => f64::from(number as f32) == number,
            FieldType::Decimal => unscaled(number, self.decimal).is_some(),
            FieldType::Date => {
                is_whole
                    && seconds % DAY == 0
                    && i32::try_from(seconds / DAY - UNIX_EPOCH / DAY).is_ok()
            }
            FieldType::DateTime => number.abs() <= EXACT as f64 && (is_whole || self.has_fractions),
            _ => true,
        }
    }
}

/// The decimal that a float's shortest digits spell, if it fits.
fn unscaled(number: f64, Decimal { precision, scale }: Decimal) -> Option<i128> {
    let factor = 10f64.powi(scale.into());
    let rounded = (number * factor).round();
    let value = if scale <= 15 && rounded.abs() < 1e15 {
        (rounded / factor == number).then_some(rounded as i128)?
    } else {
        let digits = number.to_string();
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let zeros = u32::from(scale).checked_sub(fraction.len() as u32)?;
        let value: i128 = format!("{whole}{fraction}").parse().ok()?;
        value.checked_mul(10i128.pow(zeros))?
    };
    (value.unsigned_abs() < 10u128.pow(precision.into())).then_some(value)
}

/// The fraction of a second, in the fewest digits that give the same float back: at this size
/// a float resolves about two microseconds, so its further digits are noise.
pub(super) fn nanoseconds(seconds: f64) -> u32 {
    let (whole, fraction) = (seconds.floor(), seconds - seconds.floor());
    let rounded = |steps: f64| (fraction * steps).round() / steps;
    let mut candidates = [1e3, 1e4, 1e5, 1e6].into_iter().map(rounded);
    let shortest = candidates.find(|candidate| whole + candidate == seconds);
    ((shortest.unwrap_or(fraction) * 1e9).round() as u32).min(999_999_999)
}

/// Turns numbers that the field's type holds into its column. NaN is null.
pub(super) fn column(field: &Field, numbers: Vec<f64>) -> ArrayRef {
    let is_valid = BooleanBuffer::collect_bool(numbers.len(), |row| !numbers[row].is_nan());
    let nulls = Some(NullBuffer::new(is_valid)).filter(|nulls| nulls.null_count() > 0);
    let numbers = PrimitiveArray::<Float64Type>::new(numbers.into(), nulls);
    let seconds = |number: f64| (number.floor() as i64).saturating_sub(UNIX_EPOCH);
    match field.field_type {
        FieldType::Bool => Arc::new(BooleanArray::from_unary(&numbers, |number| number == 1.0)),
        FieldType::U4 | FieldType::U8 => convert::<UInt8Type>(field, &numbers, |n| n as u8),
        FieldType::U16 => convert::<UInt16Type>(field, &numbers, |n| n as u16),
        FieldType::U32 => convert::<UInt32Type>(field, &numbers, |n| n as u32),
        FieldType::U64 => convert::<UInt64Type>(field, &numbers, |n| n as u64),
        FieldType::F32 => convert::<Float32Type>(field, &numbers, |n| n as f32),
        FieldType::Date => convert::<Date32Type>(field, &numbers, |n| (seconds(n) / DAY) as i32),
        FieldType::DateTime => convert::<TimestampSecondType>(field, &numbers, seconds),
        FieldType::Decimal => convert::<Decimal128Type>(field, &numbers, |number| {
            unscaled(number, field.decimal).unwrap_or_default()
        }),
        _ => Arc::new(numbers),
    }
}

fn convert<T: ArrowPrimitiveType>(
    field: &Field,
    numbers: &PrimitiveArray<Float64Type>,
    convert: impl Fn(f64) -> T::Native,
) -> ArrayRef {
    let values = numbers.unary::<_, T>(convert);
    Arc::new(values.with_data_type(field.data_type()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fraction_has_the_digits_it_was_typed_with() {
        assert_eq!(nanoseconds(13_971_000_000.123), 123_000_000);
        assert_eq!(nanoseconds(13_971_000_000.000_25), 250_000);
        assert_eq!(nanoseconds(13_971_000_000.0), 0);
    }

    #[test]
    fn a_decimal_is_restored_only_if_it_is_exact() {
        let decimal = |precision, scale| Decimal { precision, scale };
        assert_eq!(unscaled(-19.99, decimal(4, 2)), Some(-1999));
        assert_eq!(unscaled(0.1, decimal(38, 20)), Some(10i128.pow(19)));
        assert_eq!(unscaled(19.995, decimal(9, 2)), None);
        assert_eq!(unscaled(100.0, decimal(4, 2)), None);
        assert_eq!(unscaled(f64::INFINITY, decimal(38, 0)), None);
    }
}
