//! Splits a text or CSV record into fields, and undoes their quoting.
//!
//! A field is a range of the chunk. Only one with an escape, or with quotes inside it, is copied.

use std::ops::Range;

use fulmar_types::Result;

use super::bad_format;
use super::encoding::{invalid_sequence, valid_prefix};
use super::marks::Marks;
use super::options::{CopyFormat, CopyOptions, Encoding};

enum Span<'a> {
    InChunk(&'a str),
    Null,
    Default,
    Unescaped(Range<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field<'a> {
    Null,
    Default,
    Text(&'a str),
}

/// The fields of one record at a time.
pub(super) struct Fields<'a> {
    options: &'a CopyOptions,
    text: &'a str,
    /// Fields past this many are counted and not kept.
    limit: usize,
    spans: Vec<Span<'a>>,
    extra: usize,
    unescaped: String,
}

impl<'a> Fields<'a> {
    pub fn new(options: &'a CopyOptions, text: &'a str, limit: usize) -> Self {
        Self { options, text, limit, spans: Vec::with_capacity(limit), extra: 0, unescaped: String::new() }
    }

    /// Turns to the record at `range`, and gives its number of fields.
    pub fn split(&mut self, range: Range<usize>) -> Result<usize> {
        self.spans.clear();
        self.unescaped.clear();
        self.extra = 0;
        if self.limit == 0 && range.is_empty() {
            return Ok(0);
        }
        match self.options.format {
            CopyFormat::Csv => self.split_csv(range)?,
            _ => self.split_text(range)?,
        }
        Ok(self.spans.len() + self.extra)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Field<'_>> {
        // A branch for the usual case, where a full match would jump through a table.
        if let Span::InChunk(text) = self.spans.get(index)? {
            return Some(Field::Text(text));
        }
        Some(self.unusual(index))
    }

    #[inline(never)]
    fn unusual(&self, index: usize) -> Field<'_> {
        match &self.spans[index] {
            Span::InChunk(text) => Field::Text(text),
            Span::Null => Field::Null,
            Span::Default => Field::Default,
            Span::Unescaped(range) => Field::Text(&self.unescaped[range.clone()]),
        }
    }

    fn split_csv(&mut self, Range { mut start, end }: Range<usize>) -> Result<()> {
        let CopyOptions { delimiter, quote, escape, .. } = *self.options;
        let bytes = &self.text.as_bytes()[..end];
        let mut marks = Marks::new(self.text.as_bytes(), start..end, [delimiter, quote, escape]);
        loop {
            let mut stop = marks.next().unwrap_or(end);
            if stop == end || bytes[stop] == delimiter {
                let written = &self.text[start..stop];
                self.push_unless_marker(written, written);
            } else {
                stop = self.quoted_field(start, stop, bytes, &mut marks)?;
            }
            if stop == end {
                return Ok(());
            }
            start = stop + 1;
        }
    }

    /// Reads on from the `first` mark of a field, which is a quote or an escape. Gives the field's end.
    fn quoted_field(&mut self, start: usize, first: usize, bytes: &[u8], marks: &mut Marks<3>) -> Result<usize> {
        let CopyOptions { delimiter, quote, escape, .. } = *self.options;
        let copied = self.unescaped.len();
        // The content is what has been copied, followed by `kept`, followed by the text from `resume` on.
        let (mut kept, mut resume) = (start..start, start);
        let (mut mark, mut quoted) = (Some(first), false);
        let stop = loop {
            let Some(at) = mark else { break bytes.len() };
            let byte = bytes[at];
            if !quoted && byte == delimiter {
                break at;
            }
            let escapes = quoted && byte == escape && bytes.get(at + 1).is_some_and(|b| *b == escape || *b == quote);
            if escapes || byte == quote {
                self.keep(&mut kept, resume..at);
                resume = at + 1;
                if escapes {
                    marks.skip_to(at + 2);
                } else {
                    quoted = !quoted;
                }
            }
            mark = marks.next();
        };
        if quoted {
            return Err(bad_format("unterminated CSV quoted field"));
        }
        self.keep(&mut kept, resume..stop);
        if self.unescaped.len() > copied {
            self.unescaped.push_str(&self.text[kept]);
            self.push(Span::Unescaped(copied..self.unescaped.len()));
        } else {
            // A marker holds no quote, so it matches only if that first mark was an escape outside quotes.
            self.push_unless_marker(&self.text[start..stop], &self.text[kept]);
        }
        Ok(stop)
    }

    /// Adds a piece to a field's content. Copying starts only with the second piece.
    #[inline]
    fn keep(&mut self, kept: &mut Range<usize>, piece: Range<usize>) {
        if !piece.is_empty() {
            let earlier = std::mem::replace(kept, piece);
            if !earlier.is_empty() {
                self.unescaped.push_str(&self.text[earlier]);
            }
        }
    }

    fn split_text(&mut self, Range { mut start, end }: Range<usize>) -> Result<()> {
        let bytes = self.text.as_bytes();
        let mut marks = Marks::new(bytes, start..end, [self.options.delimiter, b'\\']);
        let mut escaped = false;
        loop {
            let at = marks.next().unwrap_or(end);
            if at + 1 < end && bytes[at] == b'\\' {
                escaped = true;
                marks.skip_to(at + 2);
                continue;
            }
            let written = &self.text[start..at];
            match self.marker(written) {
                Some(marker) => self.push(marker),
                None if escaped => self.unescape(written)?,
                None => self.push(Span::InChunk(written)),
            }
            // A backslash can end only the input's last line, where it escapes nothing.
            if at == end || bytes[at] == b'\\' {
                return Ok(());
            }
            (start, escaped) = (at + 1, false);
        }
    }

    fn unescape(&mut self, mut rest: &str) -> Result<()> {
        let copied = self.unescaped.len();
        // Numeric escapes give bytes, so only a whole run of them has to be text.
        let mut run = Vec::new();
        while let Some((plain, escaped)) = rest.split_once('\\') {
            self.unescaped.push_str(plain);
            rest = &rest[plain.len()..];
            run.clear();
            while let Some((byte, after)) = numeric_escape(rest) {
                run.push(byte);
                rest = after;
            }
            if run.is_empty() {
                let mut characters = escaped.chars();
                self.unescaped.extend(characters.next().map(named_escape));
                rest = characters.as_str();
                continue;
            }
            let valid = valid_prefix(&run);
            if valid.len() < run.len() {
                let invalid: Vec<u8> = run[valid.len()..].iter().copied().chain(rest.bytes()).take(4).collect();
                return Err(invalid_sequence(&invalid, Encoding::Utf8));
            }
            self.unescaped.push_str(valid);
        }
        self.unescaped.push_str(rest);
        self.push(Span::Unescaped(copied..self.unescaped.len()));
        Ok(())
    }

    /// Markers are matched as the field was written, before any escape is undone.
    #[inline]
    fn marker(&self, written: &str) -> Option<Span<'a>> {
        let written = written.as_bytes();
        // Most fields differ in their length or first byte, which spares the call that compares the rest.
        let is = |marker: &str| {
            let marker = marker.as_bytes();
            written.len() == marker.len() && written.first() == marker.first() && written == marker
        };
        if is(&self.options.null) {
            Some(Span::Null)
        } else {
            self.options.default.as_deref().is_some_and(is).then_some(Span::Default)
        }
    }

    /// Each arm pushes for itself. A span that is chosen first goes through the stack, where reading it whole stalls.
    #[inline(always)]
    fn push_unless_marker(&mut self, written: &str, content: &'a str) {
        match self.marker(written) {
            None => self.push(Span::InChunk(content)),
            Some(marker) => self.push(marker),
        }
    }

    #[inline(always)]
    fn push(&mut self, span: Span<'a>) {
        if self.spans.len() < self.limit {
            self.spans.push(span);
        } else {
            self.extra += 1;
        }
    }
}

/// The byte of the octal or hexadecimal escape that `text` starts with, and what follows it.
fn numeric_escape(text: &str) -> Option<(u8, &str)> {
    let text = text.strip_prefix('\\')?;
    let (text, radix, longest) = text.strip_prefix('x').map_or((text, 8, 3), |digits| (digits, 16, 2));
    let digits = text.chars().take(longest).map_while(|digit| digit.to_digit(radix));
    let (length, value) = digits.fold((0, 0), |(length, value), digit| (length + 1, value * radix + digit));
    (length > 0).then(|| (value as u8, &text[length..]))
}

fn named_escape(character: char) -> char {
    match character {
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => other,
    }
}
