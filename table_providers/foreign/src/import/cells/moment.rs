//! Dates and times as programs and people write them.

use chrono::NaiveDate;

use crate::import::options::DateOrder;

pub const SECONDS_PER_DAY: i64 = 86_400;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// Since 1970-01-01.
    pub days: i32,
    pub time: Option<Time>,
    /// Whether the reading rests on the order of day and month.
    pub needs_order: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Time {
    /// Since midnight.
    pub seconds: u32,
    pub nanos: u32,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

/// With `short_years`, a year of two digits lies in 1969 to 2068.
pub fn parse(text: &[u8], order: DateOrder, short_years: bool) -> Option<Moment> {
    let mut rest = Rest(text.trim_ascii());
    let (date, needs_order) = rest.date(order, short_years)?;
    let time = match rest.0 {
        [] => None,
        [b'T' | b't' | b' ', time @ ..] | [b',', b' ', time @ ..] => {
            Some(Rest(time.trim_ascii_start()).time()?)
        }
        _ => return None,
    };
    Some(Moment {
        days: date.to_epoch_days(),
        time,
        needs_order,
    })
}

/// `+HH:MM`, `+HHMM` or `+HH`, in seconds.
pub fn utc_offset(text: &[u8]) -> Option<i32> {
    let mut rest = Rest(text);
    let sign = if rest.take(b"+-")? == b'-' { -1 } else { 1 };
    let mut seconds = rest.number(2, 2).filter(|&hours| hours < 24)? * 3600;
    for unit in [60, 1] {
        if !rest.0.is_empty() {
            rest.take(b":");
            seconds += rest.number(2, 2).filter(|&count| count < 60)? * unit;
        }
    }
    rest.0.is_empty().then_some(sign * seconds as i32)
}

/// The text not yet read.
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    #[inline]
    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first()?;
        any_of.contains(&first).then(|| {
            self.0 = rest;
            first
        })
    }

    fn take_word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    #[inline]
    fn digit_count(&self) -> usize {
        self.0
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count()
    }

    #[inline]
    fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let (mut value, mut count) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(count).filter(|_| count < most) {
            value = value * 10 + u32::from(digit - b'0');
            count += 1;
        }
        self.0 = &self.0[count..];
        (count >= fewest).then_some(value)
    }

    fn month_name(&mut self) -> Option<u32> {
        let length = self
            .0
            .iter()
            .take_while(|byte| byte.is_ascii_alphabetic())
            .count();
        let (word, rest) = self.0.split_at(length);
        let is_start_of = |month: &&str| {
            let start = month.as_bytes().get(..length);
            length >= 3 && start.is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let month = MONTHS.iter().position(is_start_of)?;
        self.0 = rest.strip_prefix(b".").unwrap_or(rest);
        Some(month as u32 + 1)
    }

    fn last_year(&mut self, short_years: bool) -> Option<i32> {
        match self.digit_count() {
            4 => Some(self.number(4, 4)? as i32),
            2 if short_years => Some(1969 + (self.number(2, 2)? as i32 + 31) % 100),
            _ => None,
        }
    }

    fn date(&mut self, order: DateOrder, short_years: bool) -> Option<(NaiveDate, bool)> {
        let date = NaiveDate::from_ymd_opt;
        // ISO 8601 gives a sign to a year outside 0 to 9999.
        let sign = self.take(b"+-");
        match self.digit_count() {
            count @ 4..=6 if count == 4 || sign.is_some() => {
                let year = self.number(4, 6)? as i32 * if sign == Some(b'-') { -1 } else { 1 };
                let separator = self.take(b"-/.")?;
                let month = self.number(1, 2)?;
                self.take(&[separator])?;
                Some((date(year, month, self.number(1, 2)?)?, false))
            }
            _ if sign.is_some() => None,
            0 => {
                let month = self.month_name()?;
                self.take(b" -")?;
                let day = self.number(1, 2)?;
                self.take(b",");
                self.take(b" -")?;
                Some((date(self.last_year(short_years)?, month, day)?, false))
            }
            1 | 2 => {
                let first = self.number(1, 2)?;
                let separator = self.take(b"-/. ");
                if let Some(month) = self.month_name() {
                    self.take(b",");
                    self.take(b"-/ ");
                    return Some((date(self.last_year(short_years)?, month, first)?, false));
                }
                let second = self.number(1, 2)?;
                self.take(&[separator.filter(|&separator| separator != b' ')?])?;
                let (day, month) = match order {
                    DateOrder::DayFirst => (first, second),
                    DateOrder::MonthFirst => (second, first),
                };
                Some((date(self.last_year(short_years)?, month, day)?, true))
            }
            _ => None,
        }
    }

    fn time(mut self) -> Option<Time> {
        let mut hour = self.number(1, 2)?;
        self.take(b":")?;
        let minute = self.number(2, 2)?;
        let (mut second, mut nanos, mut offset) = (0, 0, None);
        if self.take(b":").is_some() {
            second = self.number(2, 2)?;
            if self.take(b".,").is_some() {
                let missing_digits = 9usize.checked_sub(self.digit_count())?;
                nanos = self.number(1, 9)? * 10u32.pow(missing_digits as u32);
            }
        }
        // Some systems put a narrow no-break space before AM and PM.
        self.take_word("\u{202f}");
        self.take(b" ");
        if let Some(half) = self.take(b"aApP") {
            self.take(b"mM").filter(|_| (1..=12).contains(&hour))?;
            hour = hour % 12
                + if half.eq_ignore_ascii_case(&b'p') {
                    12
                } else {
                    0
                };
            self.take(b" ");
        }
        if self.take(b"Zz").is_some() || self.take_word("UTC") || self.take_word("GMT") {
            offset = Some(0);
        }
        if !self.0.is_empty() {
            offset = Some(utc_offset(self.0)?);
        }
        (hour < 24 && minute < 60 && second < 60).then_some(Time {
            seconds: hour * 3600 + minute * 60 + second,
            nanos,
            offset,
        })
    }
}
