//! The small languages of the extension records.

use pulse_diagnostics::Result;

use super::charset::Charset;
use super::input::invalid;
use super::metadata::{ResponseKind, ResponseSet, VariableSet};

pub(crate) mod subtype {
    pub const INTEGERS: i32 = 3;
    pub const FLOATS: i32 = 4;
    pub const VARIABLE_SETS: i32 = 5;
    pub const RESPONSE_SETS: i32 = 7;
    pub const DISPLAY: i32 = 11;
    pub const LONG_NAMES: i32 = 13;
    pub const VERY_LONG_STRINGS: i32 = 14;
    pub const CASE_COUNT: i32 = 16;
    pub const FILE_ATTRIBUTES: i32 = 17;
    pub const VARIABLE_ATTRIBUTES: i32 = 18;
    pub const EXTENDED_RESPONSE_SETS: i32 = 19;
    pub const ENCODING: i32 = 20;
    pub const LONG_STRING_LABELS: i32 = 21;
    pub const LONG_STRING_MISSING: i32 = 22;
}

/// The pairs of `KEY=value`, separated by tabs. They stay bytes, since a short name may end
/// within a character.
pub(super) fn pairs(body: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    body.split(|byte| matches!(byte, b'\t' | 0))
        .filter_map(|mut pair| Some((until(&mut pair, b'=')?, pair)))
}

fn until<'a>(rest: &mut &'a [u8], end: u8) -> Option<&'a [u8]> {
    let (before, after) = rest.split_at(memchr::memchr(end, rest)?);
    *rest = &after[1..];
    Some(before)
}

/// A length in digits, a space, and that many bytes.
fn counted<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    *rest = rest.trim_ascii_start();
    let length = str::from_utf8(until(rest, b' ')?).ok()?.parse().ok()?;
    rest.split_off(..length)
}

/// Reads lines such as `$media=D1 1 5 Media tv web`. `field_of` finds a member by its name.
pub(super) fn response_sets(
    mut rest: &[u8],
    subtype: i32,
    charset: &Charset,
    field_of: impl Fn(&[u8]) -> Option<String>,
) -> Result<Vec<ResponseSet>> {
    let malformed = || invalid("a multiple-response set is malformed");
    let mut sets = Vec::new();
    while let Some(name) = until(&mut rest, b'=') {
        let mut set = ResponseSet {
            name: charset.label(name.trim_ascii())?,
            subtype,
            ..ResponseSet::default()
        };
        match rest.split_off_first() {
            Some(b'C') => set.kind = ResponseKind::Category,
            Some(b'D') => {}
            Some(b'E') => {
                rest = rest.trim_ascii_start();
                set.extended = true;
                set.label_from_variable_label = until(&mut rest, b' ') == Some(b"11");
            }
            _ => return Err(malformed()),
        }
        if set.kind == ResponseKind::Dichotomy {
            set.counted_value = charset.label(counted(&mut rest).ok_or_else(malformed)?)?;
        }
        set.label = charset.label(counted(&mut rest).ok_or_else(malformed)?)?;
        let line = until(&mut rest, b'\n').unwrap_or_else(|| std::mem::take(&mut rest));
        let members = line
            .split(u8::is_ascii_whitespace)
            .filter(|member| !member.is_empty());
        let spell = |member| {
            charset
                .encoding
                .decode_without_bom_handling(member)
                .0
                .into()
        };
        set.variables = members.clone().map(spell).collect();
        let fields: Option<Vec<String>> = members.map(&field_of).collect();
        set.fields = fields.unwrap_or_default();
        sets.push(set);
    }
    Ok(sets)
}

/// Reads lines such as `Demographics= age sex`.
pub(super) fn variable_sets(text: &str) -> impl Iterator<Item = VariableSet> {
    let lines = text.lines().filter_map(|line| line.split_once('='));
    lines.map(|(name, members)| VariableSet {
        name: name.into(),
        variables: members.split_whitespace().map(String::from).collect(),
    })
}

/// Splits `age:Unit('years'\n)/sex:…` into each variable's name and the text of its attributes.
pub(crate) fn variable_attributes(text: &str) -> impl Iterator<Item = (&str, &str)> {
    // A value holds no line break, so only the end of a variable's list looks like this.
    text.split_inclusive("\n)/")
        .filter_map(|part| part.trim_end_matches('/').split_once(':'))
}

/// Each attribute of one variable, as its name and its values still in their quotes.
pub(crate) fn attributes(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("\n)").filter_map(|part| part.split_once('('))
}
