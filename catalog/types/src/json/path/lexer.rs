//! Cuts a path into tokens.

use crate::{Error, Numeric, Result, SqlState};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Symbol(&'static str),
    Word(String),
    String(String),
    Variable(String),
    Number { value: Numeric, is_integer: bool },
    End,
}

/// Each comes before its prefixes.
const SYMBOLS: [&str; 30] = [
    "&&", "||", "**", "==", "!=", "<>", "<=", ">=", "?", "%", "$", ".", "[", "]", "{", "}", "(", ")", "|", "&", "!",
    "=", "<", ">", "@", ",", "*", "-", "+", "/",
];

fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace()
}

fn is_word_char(c: char) -> bool {
    !is_blank(c) && !"?%$.[]{}()|&!=<>@#,*:-+/\\\"".contains(c)
}

#[cold]
pub(super) fn error_near(problem: &str, near: &str) -> Error {
    let place = if near.is_empty() { "at end".into() } else { format!("at or near \"{near}\"") };
    Error::new(SqlState::SyntaxError, format!("{problem} {place} of jsonpath input"))
}

/// Takes the next token off `rest`, and gives its own text too.
pub(super) fn next_token<'a>(rest: &mut &'a str) -> Result<(Token, &'a str)> {
    *rest = rest.trim_start_matches(is_blank);
    while let Some(comment) = rest.strip_prefix("/*") {
        let (_, after) = comment.split_once("*/").ok_or_else(|| error_near("unexpected end of comment", ""))?;
        *rest = after.trim_start_matches(is_blank);
    }
    let start = *rest;
    let mut ahead = start.chars();
    let token = match (ahead.next(), ahead.next()) {
        (None, _) => Token::End,
        (Some('"'), _) => Token::String(quoted(rest)?),
        (Some('$'), Some('"')) => {
            *rest = &start[1..];
            Token::Variable(quoted(rest)?)
        }
        (Some('$'), Some(next)) if is_word_char(next) => {
            *rest = start[1..].trim_start_matches(is_word_char);
            Token::Variable(start[1..start.len() - rest.len()].into())
        }
        (Some('0'..='9'), _) | (Some('.'), Some('0'..='9')) => number(rest)?,
        (Some(first), _) if is_word_char(first) || first == '\\' => Token::Word(unescaped(rest, is_word_char)?),
        _ => {
            let symbol = SYMBOLS.into_iter().find(|symbol| start.starts_with(symbol));
            let symbol = symbol.ok_or_else(|| error_near("syntax error", &start[..1]))?;
            *rest = &start[symbol.len()..];
            Token::Symbol(symbol)
        }
    };
    Ok((token, &start[..start.len() - rest.len()]))
}

fn quoted(rest: &mut &str) -> Result<String> {
    *rest = &rest[1..];
    let text = unescaped(rest, |c| c != '"')?;
    *rest = rest.strip_prefix('"').ok_or_else(|| error_near("unterminated quoted string", ""))?;
    Ok(text)
}

/// Reads escapes, and the characters that `continues` allows.
fn unescaped(rest: &mut &str, continues: impl Fn(char) -> bool) -> Result<String> {
    let mut text = String::new();
    while let Some(next) = rest.chars().next().filter(|&c| c == '\\' || continues(c)) {
        *rest = &rest[next.len_utf8()..];
        text.push(if next == '\\' { escape(rest)? } else { next });
    }
    Ok(text)
}

fn escape(rest: &mut &str) -> Result<char> {
    let lone_surrogate = || {
        Error::new(SqlState::InvalidTextRepresentation, "invalid input syntax for type jsonpath")
            .detail("Unicode low surrogate must follow a high surrogate.")
    };
    let letter = rest.chars().next().ok_or_else(|| error_near("unexpected end after backslash", "\\"))?;
    *rest = &rest[letter.len_utf8()..];
    let code = match letter {
        'b' => 8,
        't' => 9,
        'n' => 10,
        'v' => 11,
        'f' => 12,
        'r' => 13,
        'x' => hexadecimal(rest, 2).ok_or_else(|| error_near("invalid hexadecimal character sequence", "\\x"))?,
        'u' => match code_point(rest)? {
            high @ 0xd800..0xdc00 => {
                *rest = rest.strip_prefix("\\u").ok_or_else(lone_surrogate)?;
                let low @ 0xdc00..0xe000 = code_point(rest)? else { return Err(lone_surrogate()) };
                0x1_0000 + ((high - 0xd800) << 10) + (low - 0xdc00)
            }
            0xdc00..0xe000 => return Err(lone_surrogate()),
            code => code,
        },
        other => other.into(),
    };
    if code == 0 {
        return Err(Error::new(SqlState::UntranslatableCharacter, "unsupported Unicode escape sequence")
            .detail("\\u0000 cannot be converted to text."));
    }
    char::from_u32(code).ok_or_else(|| Error::new(SqlState::SyntaxError, "invalid Unicode code point"))
}

fn code_point(rest: &mut &str) -> Result<u32> {
    let code = match rest.strip_prefix('{').and_then(|inside| inside.split_once('}')) {
        Some((mut digits, after)) if digits.len() <= 6 => {
            *rest = after;
            let count = digits.len();
            hexadecimal(&mut digits, count)
        }
        _ => hexadecimal(rest, 4),
    };
    code.ok_or_else(|| error_near("invalid Unicode escape sequence", "\\u"))
}

fn hexadecimal(rest: &mut &str, count: usize) -> Option<u32> {
    let (digits, after) = rest.split_at_checked(count).filter(|(digits, _)| !digits.starts_with('+'))?;
    *rest = after;
    u32::from_str_radix(digits, 16).ok()
}

/// Passes digits with single underscores between them, and says whether there were any.
fn digits(rest: &mut &str, radix: u32) -> bool {
    let is_digit = |c: char| c.is_digit(radix);
    let found = rest.starts_with(is_digit);
    *rest = rest.trim_start_matches(is_digit);
    while let Some(more) = rest.strip_prefix('_').filter(|more| found && more.starts_with(is_digit)) {
        *rest = more.trim_start_matches(is_digit);
    }
    found
}

fn number(rest: &mut &str) -> Result<Token> {
    let start = *rest;
    let radix = match start.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    let (mut is_integer, mut is_valid) = (true, true);
    if radix != 10 {
        *rest = &start[2..];
        is_valid = digits(rest, radix);
    } else {
        match start.strip_prefix('0') {
            Some(after) => *rest = after,
            None => _ = digits(rest, 10),
        }
        if let Some(fraction) = rest.strip_prefix('.') {
            (*rest, is_integer) = (fraction, false);
            digits(rest, 10);
        }
        if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
            (*rest, is_integer) = (exponent.strip_prefix(['+', '-']).unwrap_or(exponent), false);
            is_valid = digits(rest, 10);
        }
    }
    let length = start.len() - rest.len();
    if !is_valid || rest.starts_with(is_word_char) {
        let junk = rest.chars().next().filter(|&c| is_valid && is_word_char(c)).map_or(0, char::len_utf8);
        return Err(error_near("trailing junk after numeric literal", &start[..length + junk]));
    }
    Ok(Token::Number { value: start[..length].parse()?, is_integer })
}
