//! A short cut for `INSERT … VALUES` of many rows of constants, which is how most programs send a batch.
//!
//! A syntax tree for each constant costs several times what storing it does. So the rows after the first are read
//! here, and the parser gets the statement with a comment of as many characters in their place. Text that is in any
//! way unusual is left to the parser whole.

use sqlparser::ast::Ident;

use super::syntax::TypeName;

/// Those that drivers put after a quoted value.
const CASTS: [&str; 7] = ["date", "time", "timestamp", "timestamptz", "uuid", "bytea", "numeric"];

pub(crate) enum Constant {
    Default,
    Null,
    Bool(bool),
    Integer(i64),
    /// Any other number, as written.
    Number(Box<str>),
    /// With the type that it is cast to.
    String(Box<str>, Option<&'static str>),
}

pub(crate) struct Cell {
    pub constant: Constant,
    pub position: usize,
}

/// The second row and the later ones, end to end. Each is as wide as the first.
pub(crate) struct PlainRows {
    pub cells: Vec<Cell>,
    pub width: usize,
}

pub(crate) fn cast_name(name: &str) -> TypeName {
    TypeName { name: vec![Ident::new(name)], modifiers: Vec::new(), is_array: false }
}

/// If the message starts with such an INSERT: the message without the later rows, and those rows.
pub(super) fn lift(sql: &str) -> Option<(String, PlainRows)> {
    let mut reader = Reader { sql, at: 0, extra_bytes: 0 };
    reader.head()?;
    let mut cells = Vec::new();
    let width = reader.row(&mut cells)?;
    cells.clear();
    let (start, first_position) = (reader.at, reader.position());
    while reader.eat(b',') {
        reader.row(&mut cells).filter(|&found| found == width)?;
    }
    let (end, lifted_characters) = (reader.at, reader.position() - first_position);
    let ends_the_rows = end == sql.len() || reader.eat(b';') || reader.word_among(&["on", "returning"]).is_some();
    let filler = lifted_characters.checked_sub("/**/".len()).filter(|_| ends_the_rows && !cells.is_empty())?;
    Some(([&sql[..start], "/*", &".".repeat(filler), "*/", &sql[end..]].concat(), PlainRows { cells, width }))
}

struct Reader<'a> {
    sql: &'a str,
    at: usize,
    /// By how much the bytes so far outnumber the characters.
    extra_bytes: usize,
}

impl<'a> Reader<'a> {
    fn position(&self) -> usize {
        self.at - self.extra_bytes + 1
    }

    fn peek(&self) -> Option<u8> {
        self.sql.as_bytes().get(self.at).copied()
    }

    /// `wanted` must pass only ASCII.
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        while self.peek().is_some_and(&wanted) {
            self.at += 1;
        }
        &self.sql[start..self.at]
    }

    fn skip_space(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\n' | b'\t' | b'\r'));
    }

    /// Also the space on both sides of it.
    fn eat(&mut self, mark: u8) -> bool {
        self.skip_space();
        let is_there = self.peek() == Some(mark);
        self.at += usize::from(is_there);
        self.skip_space();
        is_there
    }

    fn word(&mut self) -> &'a str {
        self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    fn word_among(&mut self, words: &[&'static str]) -> Option<&'static str> {
        let word = self.word();
        words.iter().copied().find(|known| known.eq_ignore_ascii_case(word))
    }

    /// The text up to the next `quote`, given that the reader is at one.
    fn quoted(&mut self, quote: char) -> Option<&'a str> {
        let (text, _) = self.sql[self.at + 1..].split_once(quote)?;
        self.at += text.len() + 2;
        self.extra_bytes += text.len() - text.chars().count();
        Some(text)
    }

    /// Goes past the word VALUES, if nothing but names and their punctuation comes before it.
    fn head(&mut self) -> Option<()> {
        self.skip_space();
        self.word_among(&["insert"])?;
        let mut depth = 0_isize;
        loop {
            self.skip_space();
            match self.peek()? {
                b'"' => _ = self.quoted('"')?,
                mark @ (b'(' | b')' | b',' | b'.') => {
                    depth += isize::from(mark == b'(') - isize::from(mark == b')');
                    self.at += 1;
                }
                first if first.is_ascii_alphabetic() || first == b'_' => {
                    match self.word_among(&["values", "select", "with", "table"]) {
                        Some("values") if depth == 0 => return Some(()),
                        Some(_) => return None,
                        None => {}
                    }
                }
                _ => return None,
            }
        }
    }

    /// Returns its width.
    fn row(&mut self, cells: &mut Vec<Cell>) -> Option<usize> {
        let first = cells.len();
        let mut has_more = self.eat(b'(');
        while has_more {
            cells.push(Cell { position: self.position(), constant: self.constant()? });
            has_more = self.eat(b',');
        }
        (cells.len() > first && self.eat(b')')).then_some(cells.len() - first)
    }

    fn constant(&mut self) -> Option<Constant> {
        match self.peek()? {
            b'\'' => self.string(),
            b'-' | b'0'..=b'9' => self.number(),
            _ => Some(match self.word_among(&["null", "default", "true", "false"])? {
                "null" => Constant::Null,
                "default" => Constant::Default,
                truth => Constant::Bool(truth == "true"),
            }),
        }
    }

    fn number(&mut self) -> Option<Constant> {
        let start = self.at;
        self.at += usize::from(self.peek() == Some(b'-'));
        self.take_while(|byte| byte.is_ascii_digit()).bytes().next()?;
        if self.peek() == Some(b'.') {
            self.at += 1;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        let text = &self.sql[start..self.at];
        Some(text.parse().map_or_else(|_| Constant::Number(text.into()), Constant::Integer))
    }

    fn string(&mut self) -> Option<Constant> {
        let mut text = self.quoted('\'')?.to_owned();
        while self.peek() == Some(b'\'') {
            text.push('\'');
            text.push_str(self.quoted('\'')?);
        }
        let mut cast = None;
        if self.sql[self.at..].starts_with("::") {
            self.at += "::".len();
            cast = Some(self.word_among(&CASTS)?);
        }
        (!text.contains('\0')).then(|| Constant::String(text.into(), cast))
    }
}
