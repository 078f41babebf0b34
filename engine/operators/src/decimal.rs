//! Exact arithmetic on scaled integers.

use std::fmt;
use std::str::FromStr;

use arrow::datatypes::i256;
use datafusion_common::Result;
use pulse_diagnostics::{Diagnostic, codes};

use crate::function::raise;

pub(crate) fn power_of_ten(exponent: i8) -> i256 {
    i256::from_i128(10).wrapping_pow(exponent.unsigned_abs().into())
}

/// The divisor must not be zero.
pub(crate) fn divide_half_even(dividend: i256, divisor: i256) -> i256 {
    let (quotient, remainder) = (
        dividend.wrapping_div(divisor),
        dividend.wrapping_rem(divisor).wrapping_abs(),
    );
    let rest = divisor.wrapping_abs().wrapping_sub(remainder);
    let rounds_away = remainder > rest || (remainder == rest && quotient & i256::ONE == i256::ONE);
    let away = dividend.signum().wrapping_mul(divisor.signum());
    if rounds_away {
        quotient.wrapping_add(away)
    } else {
        quotient
    }
}

/// Refuses a result that overflowed or has more than 38 digits.
pub(crate) fn checked_digits(value: Option<i128>) -> Result<i128> {
    value.filter(|value| value.unsigned_abs() < 10u128.pow(38)).ok_or_else(|| {
        let message = "an exact result needs more than 38 digits; work on float(field) in a formula instead";
        raise(Diagnostic::new(codes::PULSE_DECIMAL_OVERFLOW, message))
    })
}

/// In decimal digits, so that 0.95 gives 0.05 and not 0.05000000000000004.
pub(crate) fn one_minus(share: f64) -> f64 {
    let exact = Exact::from_float(share).and_then(|Exact { digits, scale }| {
        Exact {
            digits: 10i128.checked_pow(scale)? - digits,
            scale,
        }
        .to_string()
        .parse()
        .ok()
    });
    exact.unwrap_or(1.0 - share)
}

/// A number as it was written: `digits` times ten to the minus `scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exact {
    pub digits: i128,
    pub scale: u32,
}

impl Exact {
    /// The shortest decimal that reads back as `value`, if it has at most 38 digits.
    pub fn from_float(value: f64) -> Option<Self> {
        value.to_string().parse().ok()
    }

    /// The integers at `scale` that are nearest below and above; equal if this one is exact.
    pub fn bracket(self, scale: u32) -> (i128, i128) {
        if scale >= self.scale {
            let exact = self
                .digits
                .saturating_mul(10i128.saturating_pow(scale - self.scale));
            return (exact, exact);
        }
        let unit = 10i128.saturating_pow(self.scale - scale);
        let below = self.digits.div_euclid(unit);
        (below, below + i128::from(self.digits.rem_euclid(unit) != 0))
    }
}

impl FromStr for Exact {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        // A sign is allowed only in front, where parsing the joined digits looks for it.
        let fraction = if whole.is_empty() && fraction.starts_with(['+', '-']) {
            "."
        } else {
            fraction.trim_end_matches('0')
        };
        let scale = fraction.len() as i64 - i64::from(exponent.parse::<i16>()?);
        let zeros = "0".repeat(usize::try_from(-scale).unwrap_or(0));
        let whole = if number.ends_with(|last: char| last.is_ascii_digit()) && whole.is_empty() {
            "0"
        } else {
            whole
        };
        Ok(Self {
            digits: format!("{whole}{fraction}{zeros}").parse()?,
            scale: scale.max(0) as u32,
        })
    }
}

/// No exponent, and no trailing zeros after the point.
impl fmt::Display for Exact {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = format!(
            "{:0>1$}",
            self.digits.unsigned_abs(),
            self.scale as usize + 1
        );
        let (whole, fraction) = digits.split_at(digits.len() - self.scale as usize);
        let fraction = fraction.trim_end_matches('0');
        let (sign, point) = (
            if self.digits < 0 { "-" } else { "" },
            if fraction.is_empty() { "" } else { "." },
        );
        write!(formatter, "{sign}{whole}{point}{fraction}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_back_in_its_plainest_form() {
        for (text, plain) in [
            ("1.50", "1.5"),
            ("-.25", "-0.25"),
            ("2e3", "2000"),
            ("15E-3", "0.015"),
            (".0", "0"),
        ] {
            assert_eq!(text.parse::<Exact>().unwrap().to_string(), plain);
        }
        for text in ["", ".", ".-5", "1.2.3", "abc", "1e"] {
            assert!(text.parse::<Exact>().is_err(), "{text}");
        }
    }

    #[test]
    fn halves_round_to_even() {
        let halved = |value: i64| divide_half_even(value.into(), 2.into()).as_i128();
        assert_eq!([5, 7, -5, -7, 4].map(halved), [2, 4, -2, -4, 2]);
    }
}
