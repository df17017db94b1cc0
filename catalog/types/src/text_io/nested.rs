//! The text forms of arrays, vectors and records.

use std::borrow::Cow;

use super::{integer, is_space, parse_text, write_text};
use crate::{Array, Dimension, Error, Record, Result, SqlState, Style, Type, Value};

pub(crate) fn parse_array(text: &str, element: Type, style: &Style) -> Result<Array> {
    let mut reader = ArrayReader { text, at: 0, element, style, lengths: Vec::new(), depth: None, values: Vec::new() };
    let declared = reader.bounds()?;
    if !reader.eat(b'{') {
        return Err(reader.malformed("An array must start with \"{\" or with its dimensions."));
    }
    reader.items(1)?;
    if reader.peek().is_some() {
        return Err(reader.malformed("There is more after the closing brace."));
    }
    let lengths = reader.lengths.iter().map(|length| length.unwrap_or(0));
    let dims = if declared.is_empty() {
        lengths.map(|length| Dimension { length, lower: 1 }).collect()
    } else if lengths.eq(declared.iter().map(|dim| dim.length)) {
        declared
    } else {
        return Err(reader.malformed("The dimensions given do not match the contents."));
    };
    Array::shaped(element, dims, reader.values)
}

struct ArrayReader<'a> {
    text: &'a str,
    at: usize,
    element: Type,
    style: &'a Style,
    /// Of each level, once a list at that level has ended.
    lengths: Vec<Option<usize>>,
    /// The level that holds the elements, once one is seen.
    depth: Option<usize>,
    values: Vec<Value>,
}

impl ArrayReader<'_> {
    #[cold]
    fn malformed(&self, detail: &str) -> Error {
        Error::new(SqlState::InvalidTextRepresentation, format!("malformed array literal: \"{}\"", self.text))
            .detail(detail)
    }

    #[cold]
    fn unexpected(&self) -> Error {
        match self.text[self.at..].chars().next() {
            Some(next) => self.malformed(&format!("Unexpected \"{next}\" character.")),
            None => self.malformed("Unexpected end of input."),
        }
    }

    fn ragged(&self) -> Error {
        self.malformed("The sub-arrays of an array must have matching dimensions.")
    }

    /// The next byte that is not a space.
    fn peek(&mut self) -> Option<u8> {
        self.at += self.text[self.at..].bytes().take_while(|&byte| is_space(byte)).count();
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// `[1:2][3]=`, if it is there.
    fn bounds(&mut self) -> Result<Vec<Dimension>> {
        let mut dims = Vec::new();
        while self.eat(b'[') {
            Array::check_dimensions(dims.len() + 1)?;
            let (inside, _) =
                self.text[self.at..].split_once(']').ok_or_else(|| self.malformed("A \"]\" is missing."))?;
            let (lower, upper) = inside.split_once(':').unwrap_or(("1", inside));
            let (lower, upper) = (self.bound(lower)?, self.bound(upper)?);
            if upper < lower {
                return Err(Error::new(SqlState::ArraySubscriptError, "upper bound cannot be less than lower bound"));
            }
            dims.push(Dimension { length: upper.abs_diff(lower) as usize + 1, lower });
            self.at += inside.len() + 1;
        }
        Array::count(&dims)?;
        if dims.is_empty() || self.eat(b'=') {
            Ok(dims)
        } else {
            Err(self.malformed("An \"=\" must follow the dimensions."))
        }
    }

    fn bound(&self, digits: &str) -> Result<i32> {
        use std::num::IntErrorKind::{NegOverflow, PosOverflow};
        digits.parse().map_err(|error: std::num::ParseIntError| match error.kind() {
            PosOverflow | NegOverflow => {
                Error::new(SqlState::ProgramLimitExceeded, "array bound is out of integer range")
            }
            _ => self.malformed("A bound must be an integer."),
        })
    }

    /// What follows an opening brace, through the closing one.
    fn items(&mut self, level: usize) -> Result<()> {
        Array::check_dimensions(level)?;
        if self.depth.is_some_and(|depth| depth < level) {
            return Err(self.ragged());
        }
        self.lengths.resize(self.lengths.len().max(level), None);
        let mut length = 0;
        while !self.eat(b'}') {
            if length > 0 && !self.eat(b',') {
                return Err(self.unexpected());
            }
            if self.eat(b'{') {
                self.items(level + 1)?;
            } else {
                let value = self.value()?;
                if self.lengths.len() != level {
                    return Err(self.ragged());
                }
                Array::count(&[Dimension { length: self.values.len() + 1, lower: 1 }])?;
                self.depth = Some(level);
                self.values.push(value);
            }
            length += 1;
        }
        if *self.lengths[level - 1].get_or_insert(length) == length { Ok(()) } else { Err(self.ragged()) }
    }

    fn value(&mut self) -> Result<Value> {
        let is_quoted = self.eat(b'"');
        let (text, start) = (self.text, self.at);
        // Spaces around an element are dropped, unless they are quoted or escaped.
        let (mut end, mut has_escapes) = (start, false);
        loop {
            match text.as_bytes().get(self.at) {
                None => return Err(self.unexpected()),
                Some(b'\\') => {
                    self.at += 1 + text[self.at + 1..].chars().next().map_or(0, char::len_utf8);
                    (end, has_escapes) = (self.at, true);
                }
                Some(b'"') if is_quoted => break,
                Some(b',' | b'}') if !is_quoted && end > start => break,
                Some(b'"' | b'{' | b',' | b'}') if !is_quoted => return Err(self.unexpected()),
                Some(&byte) => {
                    self.at += 1;
                    end = if is_quoted || !is_space(byte) { self.at } else { end };
                }
            }
        }
        self.at += usize::from(is_quoted);
        match &text[start..end] {
            plain if !is_quoted && plain.eq_ignore_ascii_case("null") => Ok(Value::Null),
            spelt => parse_text(&if has_escapes { unescape(spelt) } else { spelt.into() }, self.element, self.style),
        }
    }
}

fn unescape(text: &str) -> Cow<'_, str> {
    let mut chars = text.chars();
    std::iter::from_fn(|| chars.next().and_then(|next| if next == '\\' { chars.next() } else { Some(next) })).collect()
}

/// Numbers with spaces between them.
pub(crate) fn parse_vector(text: &str, element: Type, style: &Style) -> Result<Value> {
    Array::count(&[Dimension { length: text.split_ascii_whitespace().count(), lower: 0 }])?;
    let values = text.split_ascii_whitespace().map(|number| parse_text(number, element, style));
    Ok(Value::vector(element, values.collect::<Result<Vec<_>>>()?))
}

pub(crate) fn write_array(array: &Array, ty: Type, style: &Style, out: &mut Vec<u8>) {
    let element = array.element_in(ty);
    if matches!(ty, Type::Int2Vector | Type::OidVector) {
        for (position, value) in array.values.iter().enumerate() {
            out.extend((position > 0).then_some(b' '));
            write_text(value, element, style, out);
        }
        return;
    }
    if array.dims.iter().any(|dim| dim.lower != 1) {
        for dim in &array.dims {
            out.push(b'[');
            integer::write(dim.lower.into(), out);
            out.push(b':');
            integer::write(dim.upper().into(), out);
            out.push(b']');
        }
        out.push(b'=');
    }
    write_items(&array.values, &array.dims, element, style, out);
}

fn write_items(values: &[Value], dims: &[Dimension], element: Type, style: &Style, out: &mut Vec<u8>) {
    out.push(b'{');
    let inner = dims.get(1..).unwrap_or_default();
    for (position, items) in values.chunks(inner.iter().map(|dim| dim.length.max(1)).product()).enumerate() {
        out.extend((position > 0).then_some(b','));
        if !inner.is_empty() {
            write_items(items, inner, element, style, out);
        } else if items[0].is_null() {
            out.extend_from_slice(b"NULL");
        } else {
            let start = out.len();
            write_text(&items[0], element, style, out);
            if out[start..].eq_ignore_ascii_case(b"null") || needs_quotes(&out[start..], *b"{}") {
                quote(out, start, |_| b'\\');
            }
        }
    }
    out.push(b'}');
}

pub(crate) fn write_record(record: &Record, style: &Style, out: &mut Vec<u8>) {
    out.push(b'(');
    for (position, field) in record.fields.iter().enumerate() {
        out.extend((position > 0).then_some(b','));
        let start = out.len();
        write_text(&field.value, field.ty, style, out);
        if !field.value.is_null() && needs_quotes(&out[start..], *b"()") {
            quote(out, start, |special| special);
        }
    }
    out.push(b')');
}

fn needs_quotes(text: &[u8], brackets: [u8; 2]) -> bool {
    text.is_empty() || text.iter().any(|byte| is_space(*byte) || b",\"\\".contains(byte) || brackets.contains(byte))
}

/// Quotes what `out` holds from `start`. `escape` gives the byte that goes before a quote or a backslash.
fn quote(out: &mut Vec<u8>, start: usize, escape: fn(u8) -> u8) {
    let text = out.split_off(start);
    out.push(b'"');
    for byte in text {
        out.extend(matches!(byte, b'"' | b'\\').then(|| escape(byte)));
        out.push(byte);
    }
    out.push(b'"');
}
