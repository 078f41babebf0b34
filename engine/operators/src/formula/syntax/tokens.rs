//! Splits text into tokens.

use pulse_diagnostics::Result;

use crate::formula::fault::{invalid, located, unsupported};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(String),
    Text(String),
    /// A name, a keyword or a symbol.
    Plain(&'a str),
    End,
}

/// A symbol comes before any that it starts with.
const SYMBOLS: [&str; 31] = [
    "??", "?.", "**", "..", "==", "!=", "<=", ">=", "&&", "||", "+", "-", "*", "/", "%", "^", "<",
    ">", "!", "?", ":", "|", "(", ")", "[", "]", "{", "}", ",", ";", ".",
];

pub(super) fn starts_name(character: char) -> bool {
    character.is_alphabetic() || character == '_' || character == '$'
}

/// Each token with its offset. The last is [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<(usize, Token<'_>)>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        let (token, length) = first_token(rest).map_err(|fault| located(fault, offset))?;
        tokens.extend(token.map(|token| (offset, token)));
        rest = rest[length..].trim_start();
    }
    tokens.push((text.len(), Token::End));
    Ok(tokens)
}

fn run_of(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|character| !belongs(character))
        .unwrap_or(text.len())
}

fn starts_fraction(text: &str) -> bool {
    matches!(text.as_bytes(), [b'.', b'0'..=b'9', ..])
}

/// A comment has a length but is no token.
fn first_token(text: &str) -> Result<(Option<Token<'_>>, usize)> {
    let first = text.chars().next().unwrap_or_default();
    let plain = |length: usize| Ok((Some(Token::Plain(&text[..length])), length));
    if text.starts_with("//") {
        return Ok((None, run_of(text, |c| c != '\n')));
    }
    if let Some(comment) = text.strip_prefix("/*") {
        let end = comment.find("*/");
        return Ok((
            None,
            end.ok_or_else(|| invalid("close the comment with */"))? + 4,
        ));
    }
    if first.is_ascii_digit() || starts_fraction(text) {
        return number(text).map(|(digits, length)| (Some(Token::Number(digits)), length));
    }
    if matches!(first, '"' | '\'' | '`') {
        return quoted(text, first).map(|(text, length)| (Some(Token::Text(text)), length));
    }
    if starts_name(first) {
        return plain(run_of(text, |c| starts_name(c) || c.is_numeric()));
    }
    // `c ?.5 : 1` is a choice.
    if first == '=' && !text.starts_with("==") || first == '?' && starts_fraction(&text[1..]) {
        return plain(1);
    }
    match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
        Some(symbol) => plain(symbol.len()),
        None if first == '#' => Err(unsupported(
            "a predicate over a list, with #,",
            "use `in`, has_any() or a vector function such as vmin()",
        )),
        None if first == '&' => Err(invalid("write && or `and`")),
        None => Err(invalid(format!(
            "{first:?} means nothing here; quote text, and write $env[\"a name\"] for such a column"
        ))),
    }
}

fn number(text: &str) -> Result<(String, usize)> {
    let word = |from: usize| from + run_of(&text[from..], |c| c.is_alphanumeric() || c == '_');
    let malformed = || {
        invalid(
            "this is not a number such as 12, 0.5 or 1e6; for a column that starts with a digit write $env[\"its name\"]",
        )
    };
    let mut end = word(0);
    let radix = match text.get(..2) {
        Some("0x" | "0X") => Some(16),
        Some("0o" | "0O") => Some(8),
        Some("0b" | "0B") => Some(2),
        _ => None,
    };
    if let Some(radix) = radix {
        let whole = u64::from_str_radix(&text[2..end].replace('_', ""), radix);
        return Ok((whole.map_err(|_| malformed())?.to_string(), end));
    }
    if text[end..].starts_with('.') && !text[end..].starts_with("..") {
        end = word(end + 1);
    }
    if text[..end].ends_with(['e', 'E']) && text[end..].starts_with(['+', '-']) {
        end = word(end + 1);
    }
    let digits = text[..end].replace('_', "");
    digits.parse::<f64>().map_err(|_| malformed())?;
    Ok((digits, end))
}

/// Backticks quote without escapes.
fn quoted(text: &str, quote: char) -> Result<(String, usize)> {
    let (mut content, mut rest) = (String::new(), text[1..].chars());
    while let Some(character) = rest.next() {
        match character {
            _ if character == quote => return Ok((content, text.len() - rest.as_str().len())),
            '\\' if quote != '`' => content.push(escaped(&mut rest).ok_or_else(|| {
                invalid("this text has an unknown escape; write \\\\ for a backslash, or quote it with backticks")
            })?),
            _ => content.push(character),
        }
    }
    Err(invalid(format!("close this text with {quote}")))
}

fn escaped(rest: &mut std::str::Chars) -> Option<char> {
    let digits = match rest.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        itself @ ('\\' | '"' | '\'' | '`') => return Some(itself),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let code = (0..digits).try_fold(0, |code, _| Some(code << 4 | rest.next()?.to_digit(16)?));
    char::from_u32(code?)
}
