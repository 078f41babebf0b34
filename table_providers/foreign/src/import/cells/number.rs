//! Numbers as programs and people write them.

use crate::import::options::DecimalMark;

/// Up to here a float holds every whole number.
pub const EXACT_IN_FLOAT: i128 = 1 << 53;
/// The largest number of 38 digits.
pub const LARGEST_DECIMAL: i128 = 10i128.pow(38) - 1;

/// Up to 18 digits with an optional minus, and no leading zero.
#[inline]
pub fn digits(text: &[u8]) -> Option<i64> {
    let (is_negative, digits) = match text {
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if !(1..=18).contains(&digits.len()) || (digits[0] == b'0' && digits.len() > 1) {
        return None;
    }
    let mut value = 0;
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        value = value * 10 + i64::from(digit);
    }
    Some(if is_negative { -value } else { value })
}

/// Whether `text` spells out more digits than any float needs.
pub fn outruns_float(text: &[u8]) -> bool {
    let is_significant = |byte: &u8| (b'1'..=b'9').contains(byte);
    let span =
        || Some(text.iter().position(is_significant)?..=text.iter().rposition(is_significant)?);
    text.len() > 18
        && !has_exponent(text)
        && span().is_some_and(|span| {
            text[span]
                .iter()
                .filter(|byte| byte.is_ascii_digit())
                .count()
                > 17
        })
}

fn has_exponent(text: &[u8]) -> bool {
    text.iter().any(|byte| matches!(byte, b'e' | b'E'))
}

/// Reads numbers that have one decimal mark.
pub struct Numbers {
    mark: DecimalMark,
    /// In a column declared as numbers, `007` is 7 and `12.0` is whole.
    is_declared: bool,
    /// Whether any number so far had thousands marks, a decimal comma or an accountant's sign.
    pub met_notation: bool,
    ascii: Vec<u8>,
    /// The last number as `-123.45e6`.
    plain: Vec<u8>,
}

impl Numbers {
    pub fn new(mark: DecimalMark, is_declared: bool) -> Self {
        Self {
            mark,
            is_declared,
            met_notation: false,
            ascii: Vec::new(),
            plain: Vec::new(),
        }
    }

    #[inline]
    pub fn float(&mut self, text: &[u8]) -> Option<f64> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let starts_plainly = matches!(unsigned, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..]);
        if self.mark == DecimalMark::Point
            && starts_plainly
            && let Ok(value) = fast_float2::parse::<f64, _>(text)
            && value.abs() < EXACT_IN_FLOAT as f64
        {
            return Some(value);
        }
        self.unusual_float(text)
    }

    fn unusual_float(&mut self, text: &[u8]) -> Option<f64> {
        if self.make_plain(text).is_none() {
            let word = fast_float2::parse::<f64, _>(text.trim_ascii()).ok();
            let is_word = !text.iter().any(u8::is_ascii_digit);
            return word.filter(|value| is_word && value.is_infinite());
        }
        let value: f64 = fast_float2::parse(&self.plain).ok()?;
        // A long id among fractions must not be rounded into its neighbour.
        let is_faithful = value.abs() < EXACT_IN_FLOAT as f64
            || self.is_declared
            || has_exponent(&self.plain)
            || self.plain.split(|&byte| byte == b'.').next() == Some(value.to_string().as_bytes());
        (value.is_finite() && is_faithful).then_some(value)
    }

    /// The number times ten to the `scale`, if that is whole and has at most 38 digits.
    pub fn exact(&mut self, text: &[u8], scale: u8) -> Option<i128> {
        self.make_plain(text)?;
        let (mut value, mut shift, mut zeros) = (0i128, i32::from(scale), 0);
        let mut in_fraction = false;
        for (position, &byte) in self.plain.iter().enumerate() {
            match byte {
                b'-' => continue,
                b'.' | b'e' if !self.is_declared => return None,
                b'.' => {
                    in_fraction = true;
                    continue;
                }
                b'e' => {
                    let exponent = str::from_utf8(&self.plain[position + 1..]).ok()?;
                    shift += i32::from(exponent.parse::<i16>().ok()?);
                    break;
                }
                // Zeros are held back, since those that end a fraction count for nothing.
                b'0' => zeros += u32::from(value != 0),
                digit => {
                    value = value.checked_mul(10i128.checked_pow(zeros + 1)?)?;
                    value = value.checked_add((digit - b'0').into())?;
                    zeros = 0;
                }
            }
            shift -= i32::from(in_fraction);
        }
        if value != 0 {
            let shift = u32::try_from(shift + zeros as i32).ok()?;
            value = value.checked_mul(10i128.checked_pow(shift)?)?;
        }
        (value <= LARGEST_DECIMAL).then_some(if self.plain[0] == b'-' { -value } else { value })
    }

    fn make_plain(&mut self, text: &[u8]) -> Option<()> {
        let text = if text.is_ascii() {
            text
        } else {
            self.ascii.clear();
            for character in str::from_utf8(text).ok()?.chars() {
                self.ascii.push(ascii_form(character)?);
            }
            &self.ascii
        };
        let (is_negative, is_accounting, body) = match text.trim_ascii() {
            [b'(', body @ .., b')'] | [body @ .., b'-'] => (true, true, body),
            [b'-', body @ ..] => (true, false, body),
            // A plus before many digits makes a telephone number.
            [b'+', body @ ..] if !self.is_declared && body.len() > 7 && !body.contains(&b'.') => {
                return None;
            }
            [b'+', body @ ..] | body => (false, false, body),
        };
        let (mark, other_mark) = match self.mark {
            DecimalMark::Point => (b'.', b','),
            DecimalMark::Comma => (b',', b'.'),
        };
        let (mantissa, exponent) = split_at_first(body, |byte| matches!(byte, b'e' | b'E'));
        let (whole, fraction) = split_at_first(mantissa, |byte| byte == mark);
        let all_digits = |text: &[u8]| text.iter().all(u8::is_ascii_digit);
        let separator = whole.iter().copied().find(|byte| !byte.is_ascii_digit());
        let is_valid = whole.len() + fraction.map_or(0, <[u8]>::len) > 0
            && (self.is_declared || !matches!(whole, [b'0', _, ..]))
            && fraction.is_none_or(all_digits)
            && separator.is_none_or(|separator| {
                [other_mark, b' ', b'\''].contains(&separator) && is_grouped(whole, separator)
            })
            && exponent.is_none_or(|exponent| match exponent {
                [b'+' | b'-', digits @ ..] | digits => !digits.is_empty() && all_digits(digits),
            });
        if !is_valid {
            return None;
        }
        self.met_notation |=
            is_accounting || separator.is_some() || (mark == b',' && fraction.is_some());
        self.plain.clear();
        self.plain.extend(is_negative.then_some(b'-'));
        self.plain
            .extend(whole.iter().filter(|byte| byte.is_ascii_digit()));
        for (lead, part) in [(b'.', fraction), (b'e', exponent)] {
            if let Some(part) = part {
                self.plain.push(lead);
                self.plain.extend(part);
            }
        }
        Some(())
    }
}

fn ascii_form(character: char) -> Option<u8> {
    Some(match character {
        '\u{2212}' | '\u{2013}' => b'-',
        '\u{2019}' => b'\'',
        '\u{ff01}'..='\u{ff5e}' => (character as u32 - 0xfee0) as u8,
        _ if character.is_whitespace() => b' ',
        _ => u8::try_from(character).ok().filter(u8::is_ascii)?,
    })
}

fn split_at_first(text: &[u8], is_mark: impl Fn(u8) -> bool) -> (&[u8], Option<&[u8]>) {
    match text.iter().position(|&byte| is_mark(byte)) {
        Some(position) => (&text[..position], Some(&text[position + 1..])),
        None => (text, None),
    }
}

/// Groups of three, or the Indian groups of two before a last three.
fn is_grouped(whole: &[u8], separator: u8) -> bool {
    let mut groups = whole.split(|&byte| byte == separator);
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else {
        return false;
    };
    let has_size = |size| first.len() <= size && groups.clone().all(|group| group.len() == size);
    whole
        .iter()
        .all(|&byte| byte == separator || byte.is_ascii_digit())
        && matches!(first, [b'1'..=b'9', ..])
        && last.len() == 3
        && (has_size(3) || (separator == b',' && has_size(2)))
}
