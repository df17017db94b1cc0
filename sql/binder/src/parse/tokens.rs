//! Brings sqlparser's tokens to PostgreSQL's lexical rules, and splits them into statements.
//!
//! Afterwards there is no white space, names are folded and cut, every string is a `SingleQuotedString`, every
//! operator but `*` is a `CustomBinaryOperator`, and a location's column is its position in the whole message.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, TokenizerError, Word};

use super::dialect::Postgres;
use super::{Source, as_of, keywords};
use crate::limits;

/// One statement, with its semicolon if it has one.
pub(super) struct Tokens {
    pub tokens: Vec<TokenWithSpan>,
    pub source: Source,
    pub notices: Vec<Error>,
}

pub(super) fn statements(sql: &str) -> Result<Vec<Tokens>> {
    let raw = Tokenizer::new(&Postgres::default(), sql).tokenize_with_location().map_err(|e| lexical_error(sql, &e))?;
    let mut walk = Walk::new(sql);
    let mut pieces = raw
        .into_iter()
        .map(|TokenWithSpan { token, span }| Piece { token, start: walk.to(span.start), end: walk.to(span.end) })
        .filter(|piece| !matches!(piece.token, Token::Whitespace(_)))
        .peekable();
    let mut statements = Vec::new();
    while let Some(first) = pieces.peek().map(|piece| piece.start) {
        let mut builder = Builder { sql, tokens: Vec::new(), notices: Vec::new() };
        let mut last = first;
        while let Some(mut piece) = pieces.next() {
            while let Some(next) = pieces.next_if(|next| piece.continues_with(next, sql)) {
                piece.absorb(next);
            }
            last = piece.end;
            let ends = matches!(piece.token, Token::SemiColon);
            builder.add(piece)?;
            if ends {
                break;
            }
        }
        if builder.tokens.first().is_some_and(|first| !matches!(first.token, Token::SemiColon)) {
            check_size(&builder.tokens)?;
            let source = Source { text: sql[first.byte..last.byte].into(), start: first.position, plain_rows: None };
            let tokens = super::locking::normalize(as_of::respell(builder.tokens));
            statements.push(Tokens { tokens, source, notices: builder.notices });
        }
    }
    Ok(statements)
}

#[derive(Clone, Copy)]
struct Place {
    byte: usize,
    position: usize,
}

/// Turns ascending lines and columns into places.
struct Walk<'a> {
    rest: std::str::Chars<'a>,
    location: Location,
    place: Place,
}

impl<'a> Walk<'a> {
    fn new(sql: &'a str) -> Self {
        Self { rest: sql.chars(), location: Location::new(1, 1), place: Place { byte: 0, position: 1 } }
    }

    fn to(&mut self, target: Location) -> Place {
        while self.location < target
            && let Some(character) = self.rest.next()
        {
            let Location { line, column } = self.location;
            self.location =
                if character == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
            self.place = Place { byte: self.place.byte + character.len_utf8(), position: self.place.position + 1 };
        }
        self.place
    }
}

struct Piece {
    token: Token,
    start: Place,
    end: Place,
}

impl Piece {
    fn text<'a>(&self, sql: &'a str) -> &'a str {
        &sql[self.start.byte..self.end.byte]
    }

    fn is_operator(&self, sql: &str) -> bool {
        self.text(sql).starts_with(|first| "+-*/<>=~!@#%^&|`?".contains(first))
    }

    fn is_number(&self, sql: &str) -> bool {
        matches!(self.token, Token::Number(..)) || self.text(sql).starts_with("0x")
    }

    /// Whether PostgreSQL would read `next` as more of this token.
    fn continues_with(&self, next: &Self, sql: &str) -> bool {
        let gap = &sql[self.end.byte..next.start.byte];
        match (&self.token, &next.token) {
            (Token::SingleQuotedString(_), Token::SingleQuotedString(_)) => gap.contains('\n'),
            _ if !gap.is_empty() => false,
            (_, Token::Word(word)) => word.quote_style.is_none() && self.is_number(sql),
            _ => self.is_operator(sql) && next.is_operator(sql),
        }
    }

    fn absorb(&mut self, next: Self) {
        if let (Token::SingleQuotedString(text), Token::SingleQuotedString(more)) = (&mut self.token, &next.token) {
            text.push_str(more);
        }
        self.end = next.end;
    }
}

struct Builder<'a> {
    sql: &'a str,
    tokens: Vec<TokenWithSpan>,
    notices: Vec<Error>,
}

impl Builder<'_> {
    fn push(&mut self, token: Token, start: usize, end: usize) {
        let span = Span::new(Location::new(1, start as u64), Location::new(1, end as u64));
        self.tokens.push(TokenWithSpan { token, span });
    }

    fn add(&mut self, piece: Piece) -> Result<()> {
        let (text, start, end) = (piece.text(self.sql), piece.start.position, piece.end.position);
        if piece.is_operator(self.sql) {
            return self.add_operators(text, start);
        }
        let token = match piece.token {
            _ if piece.is_number(self.sql) => number(text).map_err(|error| error.at(start))?,
            Token::Word(word) => return self.add_word(word, start, end),
            Token::EscapedStringLiteral(text) | Token::UnicodeStringLiteral(text) => Token::SingleQuotedString(text),
            Token::DollarQuotedString(string) => Token::SingleQuotedString(string.value),
            other => other,
        };
        if matches!(&token, Token::SingleQuotedString(text) if text.contains('\0')) {
            let message = "invalid byte sequence for encoding \"UTF8\": 0x00";
            return Err(Error::new(SqlState::CharacterNotInRepertoire, message).at(start));
        }
        self.push(token, start, end);
        Ok(())
    }

    /// An operator ends in a sign only if it has a character that standard SQL's lack: `a<-1` is `a < -1`.
    fn add_operators(&mut self, text: &str, start: usize) -> Result<()> {
        if !text.is_ascii() {
            return Err(near("syntax error", text).at(start));
        }
        let keeps_signs = text.contains(|character| "~!@#%^&|`?".contains(character));
        let length = if keeps_signs { text.len() } else { text.trim_end_matches(['+', '-']).len().max(1) };
        for (from, to) in std::iter::once((0, length)).chain((length..text.len()).map(|at| (at, at + 1))) {
            let token = match &text[from..to] {
                "*" => Token::Mul,
                "=>" => Token::RArrow,
                "!=" => Token::CustomBinaryOperator("<>".into()),
                symbol => Token::CustomBinaryOperator(symbol.into()),
            };
            self.push(token, start + from, start + to);
        }
        Ok(())
    }

    fn add_word(&mut self, mut word: Word, start: usize, end: usize) -> Result<()> {
        if word.value.is_empty() {
            return Err(near("zero-length delimited identifier", "\"\"").at(start));
        }
        if word.quote_style.is_none() {
            word.value.make_ascii_lowercase();
        }
        if word.value.len() > limits::NAME_BYTES {
            let cut = truncate_name(&word.value, limits::NAME_BYTES).to_owned();
            let message = format!("identifier \"{}\" will be truncated to \"{cut}\"", word.value);
            self.notices.push(Error::new(SqlState::NameTooLong, message));
            word.value = cut;
        }
        if !keywords::is_query_keyword(&word.value) {
            word.keyword = Keyword::NoKeyword;
        }
        let previous = self.tokens.last().map_or("", |token| spelling(&token.token));
        match (previous, if word.quote_style.is_none() { word.value.as_str() } else { "" }) {
            // No table inherits from another, so ONLY leaves nothing out.
            ("from" | "join" | "," | "table" | "truncate", "only") => {}
            // sqlparser's own TABLE swallows the tokens after the name.
            ("" | "(" | ")" | "union" | "intersect" | "except" | "all" | "distinct" | "explain", "table") => {
                self.add_select_all(start, end);
            }
            (_, "table") if self.awaits_source(previous) => self.add_select_all(start, end),
            _ => self.push(Token::Word(word), start, end),
        }
        Ok(())
    }

    /// Whether CREATE TABLE, INSERT or EXPLAIN has reached the place of its query.
    fn awaits_source(&self, previous: &str) -> bool {
        let back = |count| self.tokens.iter().nth_back(count).map_or("", |token| spelling(&token.token));
        match previous {
            "as" => self.tokens.first().is_some_and(|first| spelling(&first.token) == "create"),
            "analyze" | "verbose" => true,
            _ => back(1) == "into" || (back(1) == "." && back(3) == "into"),
        }
    }

    fn add_select_all(&mut self, start: usize, end: usize) {
        for token in [Token::make_keyword("select"), Token::Mul, Token::make_keyword("from")] {
            self.push(token, start, end);
        }
    }
}

/// An unquoted word, an operator or a mark, as written. Literals and quoted names all give `'`.
pub(super) fn spelling(token: &Token) -> &str {
    match token {
        Token::Word(Word { value, quote_style: None, .. }) | Token::CustomBinaryOperator(value) => value,
        Token::Mul => "*",
        Token::LParen => "(",
        Token::RParen => ")",
        Token::LBracket => "[",
        Token::RBracket => "]",
        Token::Comma => ",",
        Token::Period => ".",
        Token::DoubleColon => "::",
        Token::SemiColon | Token::EOF => ";",
        _ => "'",
    }
}

pub(crate) fn truncate_name(name: &str, bytes: usize) -> &str {
    &name[..name.floor_char_boundary(bytes)]
}

fn number(text: &str) -> Result<Token> {
    let digits = |text: &str, radix| {
        text.split('_').all(|group| !group.is_empty() && group.chars().all(|digit| digit.is_digit(radix)))
    };
    let prefixed = |radix| digits(text[2..].strip_prefix('_').unwrap_or(&text[2..]), radix);
    let sound = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => prefixed(16),
        [b'0', b'o' | b'O', ..] => prefixed(8),
        [b'0', b'b' | b'B', ..] => prefixed(2),
        _ => {
            let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
            mantissa.split('.').all(|part| part.is_empty() || digits(part, 10))
                && digits(exponent.trim_start_matches(['+', '-']), 10)
        }
    };
    if sound { Ok(Token::Number(text.into(), false)) } else { Err(near("trailing junk after numeric literal", text)) }
}

/// Refuses what sqlparser would overflow the stack in dropping, or take exponential time to parse.
fn check_size(tokens: &[TokenWithSpan]) -> Result<()> {
    let (mut set_operators, mut opened, mut rereads) = (0, 0, 1usize);
    let mut outer_rereads = Vec::new();
    for token in tokens {
        let spelling = spelling(&token.token);
        match spelling {
            "(" => outer_rereads.push(rereads),
            ")" => rereads = outer_rereads.pop().unwrap_or(1),
            "select" | "with" | "values" => rereads = rereads.saturating_mul(opened.max(1)),
            "union" | "intersect" | "except" => set_operators += 1,
            _ => {}
        }
        opened = if spelling == "(" { opened + 1 } else { 0 };
        let detail = if set_operators > limits::SET_OPERATORS {
            format!("It has more than {} set operators.", limits::SET_OPERATORS)
        } else if rereads > limits::REREADS {
            "Its subqueries are nested in too many parentheses.".into()
        } else {
            continue;
        };
        return Err(limits::too_complex(detail).at(token.span.start.column as usize));
    }
    Ok(())
}

fn lexical_error(sql: &str, error: &TokenizerError) -> Error {
    let problem = match error.message.to_ascii_lowercase() {
        message if message.contains("comment") => "unterminated /* comment",
        message if message.contains("dollar") => "unterminated dollar-quoted string",
        message if message.contains("close delimiter") => "unterminated quoted identifier",
        message if message.contains("encoded") => "unterminated quoted string or invalid escape",
        message if message.contains("unterminated") => "unterminated quoted string",
        _ => "syntax error",
    };
    let place = Walk::new(sql).to(error.location);
    match &sql[place.byte..] {
        "" => Error::new(SqlState::SyntaxError, format!("{problem} at end of input")),
        rest => near(problem, rest),
    }
    .at(place.position)
}

pub(super) fn near(problem: &str, text: &str) -> Error {
    Error::new(SqlState::SyntaxError, format!("{problem} at or near \"{text}\""))
}
