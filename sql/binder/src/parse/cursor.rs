//! Steps through a statement's tokens by their spelling, and turns sqlparser's errors into PostgreSQL's.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{Ident, Query};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::dialect::Postgres;
use super::tokens::{near, spelling};
use super::{Source, keywords};
use crate::limits;

/// The message of a syntax error until `read` adds the text that it is near.
const SYNTAX_ERROR: &str = "syntax error";

pub(super) struct Cursor<'a, 'p> {
    pub parser: &'a mut Parser<'p>,
    pub dialect: &'a Postgres,
}

/// Runs `rule`, which must use up the tokens.
pub(super) fn read<T>(
    tokens: Vec<TokenWithSpan>,
    source: &Source,
    rule: impl FnOnce(&mut Cursor<'_, '_>) -> Result<T>,
) -> Result<T> {
    let dialect = Postgres::for_tokens(&tokens);
    let mut parser =
        Parser::new(&dialect).with_recursion_limit(limits::EXPRESSION_DEPTH).with_tokens_with_locations(tokens);
    let mut cursor = Cursor { parser: &mut parser, dialect: &dialect };
    let outcome = cursor.reject_lax_forms().and_then(|()| rule(&mut cursor));
    match outcome.and_then(|result| if cursor.at(";") { Ok(result) } else { Err(cursor.unexpected()) }) {
        Err(error) if error.message() == SYNTAX_ERROR => {
            let position = cursor.furthest_fault(error.position());
            Err(describe(position, &parser.into_tokens(), source))
        }
        other => other,
    }
}

fn describe(position: Option<usize>, tokens: &[TokenWithSpan], source: &Source) -> Error {
    let Some(index) = tokens.iter().position(|token| Some(token.span.start.column as usize) == position) else {
        let end = tokens.last().map_or(0, |last| last.span.end.column as usize);
        return Error::new(SqlState::SyntaxError, "syntax error at end of input").at(end);
    };
    let Span { start, end } = tokens[index].span;
    let previous = index.checked_sub(1).map_or("", |previous| spelling(&tokens[previous].token));
    let in_query = tokens[..index].iter().any(|token| matches!(spelling(&token.token), "select" | "with" | "values"));
    match keywords::refused_clause(previous, spelling(&tokens[index].token)) {
        Some(clause) if in_query => Error::unsupported(clause),
        _ => near(SYNTAX_ERROR, source.between(start.column as usize, end.column as usize)),
    }
    .at(start.column as usize)
}

impl Cursor<'_, '_> {
    pub fn token(&self, ahead: usize) -> &Token {
        &self.parser.token_at(self.parser.index() + ahead).token
    }

    pub fn spelling(&self, ahead: usize) -> &str {
        spelling(self.token(ahead))
    }

    pub fn span(&self) -> Span {
        self.parser.token_at(self.parser.index()).span
    }

    /// Of the next token; 0 at the end.
    pub fn position(&self) -> usize {
        self.span().start.column as usize
    }

    pub fn advance(&mut self) {
        self.parser.advance_token();
    }

    /// Whether the next tokens spell `phrase`, whose words and marks stand between single spaces.
    pub fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, word)| self.spelling(ahead) == word)
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            phrase.split(' ').for_each(|_| self.advance());
        }
        found
    }

    pub fn eat_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        phrase.split(' ').try_for_each(|word| if self.eat(word) { Ok(()) } else { Err(self.unexpected()) })
    }

    pub fn unexpected(&self) -> Error {
        Error::new(SqlState::SyntaxError, SYNTAX_ERROR).at(self.position())
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        Error::unsupported(what).at(self.position())
    }

    /// Refuses any of `phrases`, by name, if it comes next.
    pub fn refuse(&self, phrases: &[&str]) -> Result<()> {
        let found = phrases.iter().find(|phrase| self.at(phrase));
        found.map_or(Ok(()), |phrase| Err(self.unsupported(phrase.to_uppercase())))
    }

    /// Any word, reserved or not.
    pub fn label(&mut self) -> Result<Ident> {
        let Token::Word(word) = self.token(0) else { return Err(self.unexpected()) };
        let label = word.to_ident(self.span());
        self.advance();
        Ok(label)
    }

    pub fn name(&mut self) -> Result<Ident> {
        if keywords::is_reserved(self.spelling(0)) { Err(self.unexpected()) } else { self.label() }
    }

    pub fn qualified_name(&mut self) -> Result<Vec<Ident>> {
        let mut parts = vec![self.name()?];
        while self.eat(".") {
            parts.push(self.label()?);
        }
        Ok(parts)
    }

    pub fn string(&mut self) -> Result<String> {
        let Token::SingleQuotedString(text) = self.token(0) else { return Err(self.unexpected()) };
        let text = text.clone();
        self.advance();
        Ok(text)
    }

    pub fn at_string(&self, ahead: usize) -> bool {
        matches!(self.token(ahead), Token::SingleQuotedString(_))
    }

    /// The value of a setting or an option: a word, a string or a signed number.
    pub fn plain_value(&mut self) -> Result<String> {
        let sign = self.eat_any(&["-", "+"]);
        let value = match self.token(0) {
            Token::Number(digits, _) if sign == Some("-") => format!("-{digits}"),
            Token::Number(digits, _) => digits.clone(),
            Token::SingleQuotedString(text) if sign.is_none() => text.clone(),
            Token::Word(word) if sign.is_none() => word.value.clone(),
            _ => return Err(self.unexpected()),
        };
        self.advance();
        Ok(value)
    }

    pub fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn parenthesized<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = self.list(item)?;
        self.expect(")")?;
        Ok(items)
    }

    /// Whether a query in parentheses comes next, as opposed to an expression such as `((SELECT 1) + 1)`.
    pub fn at_subquery(&self) -> bool {
        let opened = (0..limits::EXPRESSION_DEPTH).take_while(|&ahead| self.spelling(ahead) == "(").count();
        let starts_query = match self.spelling(opened) {
            "select" | "with" => true,
            "values" => self.spelling(opened + 1) == "(",
            _ => false,
        };
        if opened == 0 || !starts_query {
            return false;
        }
        let (mut depth, mut still_open, mut ahead) = (opened, opened, opened);
        while still_open > 1 {
            match self.spelling(ahead) {
                "(" => depth += 1,
                ")" => depth -= 1,
                ";" => break,
                _ => {}
            }
            ahead += 1;
            if depth < still_open {
                still_open = depth;
                let next = self.spelling(ahead);
                if !matches!(next, ")" | "union" | "intersect" | "except" | "order" | "limit" | "offset" | "fetch") {
                    return false;
                }
            }
        }
        true
    }

    /// sqlparser accepts `SELECT (*)`, and FETCH with any of its words left out, and its tree shows neither.
    fn reject_lax_forms(&self) -> Result<()> {
        let is = |at: usize, words: &[&str]| words.contains(&self.spelling(at));
        for at in (1..).take_while(|&at| !is(at, &[";"])) {
            let fault = match self.spelling(at) {
                "*" if at > 1 && is(at - 2, &["select", "distinct", ","]) && is(at - 1, &["("]) => Some(at),
                "fetch" if !is(at - 1, &["as", "."]) => {
                    let unit = if is(at + 2, &["row", "rows"]) { at + 2 } else { at + 3 };
                    let shape = [(at + 1, ["first", "next"]), (unit, ["row", "rows"]), (unit + 1, ["only", "with"])];
                    shape
                        .into_iter()
                        .find(|(at, words)| !is(*at, words))
                        .map(|(at, _)| at)
                        .filter(|_| !is(at + 2, &["("]))
                }
                _ => None,
            };
            if let Some(at) = fault {
                let position = self.parser.token_at(at).span.start.column as usize;
                return Err(Error::new(SqlState::SyntaxError, SYNTAX_ERROR).at(position));
            }
        }
        Ok(())
    }

    pub fn query(&mut self) -> Result<Box<Query>> {
        self.parser.parse_query().map_err(|error| self.translate(error))
    }

    pub fn subquery(&mut self) -> Result<Box<Query>> {
        self.expect("(")?;
        let query = self.query()?;
        self.expect(")")?;
        Ok(query)
    }

    /// sqlparser reads a faulty subquery in FROM again as a join, and reports where that fails. Reading the subquery
    /// around such a place once more finds the real fault.
    fn furthest_fault(&mut self, mut position: Option<usize>) -> Option<usize> {
        for _ in 0..limits::QUERY_DEPTH {
            let mut open = Vec::new();
            while self.parser.index() > 0 {
                self.parser.prev_token();
            }
            while (1..position?).contains(&self.position()) {
                match self.spelling(0) {
                    "(" => {
                        open.push(matches!(self.spelling(1), "select" | "with" | "values").then(|| self.parser.index()))
                    }
                    ")" => drop(open.pop()),
                    _ => {}
                }
                self.advance();
            }
            let Some(start) = open.into_iter().flatten().next_back() else { break };
            while self.parser.index() > start {
                self.parser.prev_token();
            }
            self.dialect.height.set(0);
            match self.subquery() {
                Err(error) if error.position().is_none() || error.position() > position => position = error.position(),
                _ => break,
            }
        }
        position
    }

    pub fn translate(&self, error: ParserError) -> Error {
        match error {
            ParserError::RecursionLimitExceeded => self.dialect.failure.take().unwrap_or_else(|| self.too_deep()),
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
                match message.rsplit_once(", Column: ").and_then(|(_, column)| column.parse().ok()) {
                    Some(position) => Error::new(SqlState::SyntaxError, SYNTAX_ERROR).at(position),
                    None => self.unexpected(),
                }
            }
        }
    }

    pub fn too_deep(&self) -> Error {
        let detail = format!("It nests more than {} levels deep.", limits::EXPRESSION_DEPTH);
        limits::too_complex(detail).at(self.position())
    }
}
