//! How every value is spelled as text.

use std::io::Write;

use arrow::array::Array;
use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::Tz;
use pulse_diagnostics::Result;
use serde_json::ser::{CompactFormatter, Formatter};

use super::cell::{Cell, Column};
use crate::{DAY, EXACT};

/// Spells the cells of a column that has the type of some `Field::data_type`.
///
/// | Value | Text |
/// |---|---|
/// | float | the fewest digits that read back the same, with no exponent; `NaN`, `Infinity` |
/// | decimal | every digit of its scale |
/// | date, datetime | `2025-07-04`; `2025-07-04T09:30:00Z`, or with the zone's offset |
/// | set, vector | its items joined by a bar; an empty set is one bar |
pub struct CellText<'a> {
    column: Column<'a>,
    zone: Tz,
}

impl<'a> CellText<'a> {
    pub fn new(column: &'a dyn Array, zone: Tz) -> Result<Self> {
        let column = Column::new(column)?;
        Ok(Self { column, zone })
    }

    /// Appends UTF-8, and tells whether there was a value. A null appends nothing.
    pub fn append(&self, row: usize, out: &mut Vec<u8>) -> bool {
        let cell = self.column.cell(row);
        spell(cell, self.zone, out);
        !matches!(cell, Cell::Null)
    }

    pub fn text(&self, row: usize) -> Option<String> {
        let cell = self.column.cell(row);
        (!matches!(cell, Cell::Null)).then(|| text(cell, self.zone))
    }
}

pub(super) fn text(cell: Cell, zone: Tz) -> String {
    let mut out = Vec::new();
    spell(cell, zone, &mut out);
    String::from_utf8(out).unwrap_or_default()
}

#[inline(always)]
pub(super) fn spell(cell: Cell, zone: Tz, out: &mut Vec<u8>) {
    match cell {
        Cell::Null => {}
        Cell::Bool(true) => out.extend(b"true"),
        Cell::Bool(false) => out.extend(b"false"),
        Cell::Whole(number) => out.extend(itoa::Buffer::new().format(number).as_bytes()),
        Cell::F32(number) => float(number, out, |out| CompactFormatter.write_f32(out, number)),
        Cell::F64(number) => float(number, out, |out| CompactFormatter.write_f64(out, number)),
        Cell::Decimal(digits, scale) => decimal(digits, scale.into(), out),
        Cell::Date(days) => date(days.into(), out),
        Cell::Instant(seconds) => instant(seconds, zone, out),
        Cell::Label(label) => out.extend(label.as_bytes()),
        Cell::Set(items) | Cell::Vector(items) => join(items.iter(), zone, out),
    }
}

fn join<'a>(items: impl Iterator<Item = Cell<'a>>, zone: Tz, out: &mut Vec<u8>) {
    let start = out.len();
    for item in items {
        spell(item, zone, out);
        out.push(b'|');
    }
    if out.len() <= start + 1 {
        out.resize(start + 1, b'|');
    } else {
        out.pop();
    }
}

/// `shortest` is JSON's spelling, which is quick but has an exponent far from 1.
#[inline]
fn float<Float: Into<f64> + Copy + std::fmt::Display>(
    number: Float,
    out: &mut Vec<u8>,
    shortest: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>,
) {
    let wide: f64 = number.into();
    // Writing to a vector cannot fail.
    if (1e-4..1e12).contains(&wide.abs()) || wide == 0.0 {
        drop(shortest(out));
        if out.ends_with(b".0") {
            out.truncate(out.len() - 2);
        }
    } else if wide.is_infinite() {
        out.extend(if wide < 0.0 { "-Infinity" } else { "Infinity" }.as_bytes());
    } else {
        drop(write!(out, "{number}"));
        // Without a point, a reader would take the trailing zeros for exact digits.
        if wide.abs() > EXACT as f64 {
            out.extend(b".0");
        }
    }
}

fn decimal(digits: i128, scale: usize, out: &mut Vec<u8>) {
    if digits < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(digits.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend(fraction);
    }
}

fn pair(number: i64) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}

/// A field holds days far beyond `chrono`'s range, so the calendar is worked out here: in eras
/// of 400 years, and years that start in March and so end with the leap day.
fn date(days: i64, out: &mut Vec<u8>) {
    let days = days + 719_468;
    let (era, day) = (days.div_euclid(146_097), days.rem_euclid(146_097));
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let day = day - (153 * month + 2) / 5 + 1;
    let (year, month) = (era * 400 + year + month / 10, (month + 2) % 12 + 1);
    if (0..=9999).contains(&year) {
        out.extend([pair(year / 100), pair(year % 100)].as_flattened());
    } else {
        drop(write!(out, "{year:+05}"));
    }
    let (month, day) = (pair(month), pair(day));
    out.extend([b'-', month[0], month[1], b'-', day[0], day[1]]);
}

/// Seconds that the zone's clocks are ahead of UTC. Before standard time that was no whole
/// number of minutes, which ISO 8601 cannot spell; such an instant is shown in UTC.
pub(super) fn offset(seconds: i64, zone: Tz) -> Option<i64> {
    if zone == Tz::UTC {
        return None;
    }
    let utc = DateTime::from_timestamp(seconds, 0)?.naive_utc();
    let offset = zone.offset_from_utc_datetime(&utc).fix().local_minus_utc();
    (offset % 60 == 0).then_some(offset.into())
}

fn instant(seconds: i64, zone: Tz, out: &mut Vec<u8>) {
    let offset = offset(seconds, zone);
    let local = seconds + offset.unwrap_or(0);
    date(local.div_euclid(DAY), out);
    let time = local.rem_euclid(DAY);
    let mut part = |mark: u8, number: i64| {
        let [tens, ones] = pair(number);
        out.extend([mark, tens, ones]);
    };
    part(b'T', time / 3600);
    part(b':', time / 60 % 60);
    part(b':', time % 60);
    match offset {
        Some(offset) => {
            part(if offset < 0 { b'-' } else { b'+' }, offset.abs() / 3600);
            part(b':', offset.abs() / 60 % 60);
        }
        None => out.push(b'Z'),
    }
}

#[cfg(test)]
mod tests {
    use chrono::NaiveDate;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn values_have_their_documented_spelling() {
        let summer = 1_751_621_400;
        for (cell, zone, expected) in [
            (Cell::F64(3.0), Tz::UTC, "3"),
            (Cell::F64(-0.0), Tz::UTC, "-0"),
            (Cell::F32(0.1), Tz::UTC, "0.1"),
            (Cell::F64(1.5e-7), Tz::UTC, "0.00000015"),
            (Cell::F64(1e20), Tz::UTC, "100000000000000000000.0"),
            (Cell::F64(f64::NAN), Tz::UTC, "NaN"),
            (Cell::F32(f32::NEG_INFINITY), Tz::UTC, "-Infinity"),
            (Cell::Decimal(-5, 3), Tz::UTC, "-0.005"),
            (Cell::Decimal(1250, 2), Tz::UTC, "12.50"),
            (Cell::Decimal(0, 0), Tz::UTC, "0"),
            (Cell::Date(i32::MAX), Tz::UTC, "+5881580-07-11"),
            (Cell::Instant(-1), Tz::UTC, "1969-12-31T23:59:59Z"),
            (
                Cell::Instant(summer),
                Tz::Europe__Oslo,
                "2025-07-04T11:30:00+02:00",
            ),
            (
                Cell::Instant(summer),
                Tz::America__St_Johns,
                "2025-07-04T07:00:00-02:30",
            ),
            (
                Cell::Instant(-3_786_825_600),
                Tz::America__New_York,
                "1850-01-01T00:00:00Z",
            ),
            (
                Cell::Instant(i64::MAX),
                Tz::Europe__Oslo,
                "+292277026596-12-04T15:30:07Z",
            ),
        ] {
            assert_eq!(text(cell, zone), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_calendar_agrees_with_chrono(days in -5_000_000..5_000_000) {
            let expected = NaiveDate::from_epoch_days(days).unwrap().to_string();
            prop_assert_eq!(text(Cell::Date(days), Tz::UTC), expected);
        }

        #[test]
        fn a_float_reads_back_and_has_no_exponent(digits in -1.0..1.0f64, power in -20..20) {
            let number = digits * 10f64.powi(power);
            let wide = text(Cell::F64(number), Tz::UTC);
            let narrow = text(Cell::F32(number as f32), Tz::UTC);
            prop_assert!(!wide.contains('e') && !narrow.contains('e'));
            prop_assert_eq!((wide.parse(), narrow.parse()), (Ok(number), Ok(number as f32)));
        }
    }
}
