//! Steps through a statement's tokens by their spelling.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{Ident, Query};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::tokens::{near, spelling};
use super::{Source, keywords};
use crate::limits;

/// The message of a syntax error until `read` adds the text that it is near.
const SYNTAX_ERROR: &str = "syntax error";

static END: TokenWithSpan = TokenWithSpan { token: Token::EOF, span: Span::empty() };

pub(super) struct Cursor {
    pub tokens: Vec<TokenWithSpan>,
    /// The index of the next token.
    pub next: usize,
    /// The height of the tallest expression finished within the current one.
    pub height: usize,
    pub open_expressions: usize,
    /// Joins count too.
    pub open_queries: usize,
}

/// Runs `rule`, which must use up the tokens.
pub(super) fn read<T>(
    tokens: Vec<TokenWithSpan>,
    source: &Source,
    rule: impl FnOnce(&mut Cursor) -> Result<T>,
) -> Result<T> {
    let mut cursor = Cursor { tokens, next: 0, height: 0, open_expressions: 0, open_queries: 0 };
    let outcome = rule(&mut cursor);
    match outcome.and_then(|result| if cursor.at(";") { Ok(result) } else { Err(cursor.unexpected()) }) {
        Err(error) if error.message() == SYNTAX_ERROR => Err(describe(error.position(), &cursor.tokens, source)),
        other => other,
    }
}

fn describe(position: Option<usize>, tokens: &[TokenWithSpan], source: &Source) -> Error {
    let Some(index) = tokens.iter().position(|token| Some(token.span.start.column as usize) == position) else {
        let end = tokens.last().map_or(0, |last| last.span.end.column as usize);
        return Error::new(SqlState::SyntaxError, "syntax error at end of input").at(end);
    };
    let Span { start, end } = tokens[index].span;
    near(SYNTAX_ERROR, source.between(start.column as usize, end.column as usize)).at(start.column as usize)
}

impl Cursor {
    pub fn token(&self, ahead: usize) -> &Token {
        &self.tokens.get(self.next + ahead).unwrap_or(&END).token
    }

    pub fn spelling(&self, ahead: usize) -> &str {
        spelling(self.token(ahead))
    }

    pub fn span(&self) -> Span {
        self.tokens.get(self.next).unwrap_or(&END).span
    }

    /// The next token, for the position that the tree keeps with it.
    pub fn attached(&self) -> AttachedToken {
        AttachedToken(self.tokens.get(self.next).unwrap_or(&END).clone())
    }

    /// Of the next token; 0 at the end.
    pub fn position(&self) -> usize {
        self.span().start.column as usize
    }

    pub fn advance(&mut self) {
        self.next += 1;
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
            "select" | "with" | "table" => true,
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
                let clauses = [")", "union", "intersect", "except", "order", "limit", "offset", "fetch", "for"];
                if !clauses.contains(&self.spelling(ahead)) {
                    return false;
                }
            }
        }
        true
    }

    pub fn subquery(&mut self) -> Result<Box<Query>> {
        self.expect("(")?;
        let query = self.query()?;
        self.expect(")")?;
        Ok(query)
    }

    pub fn too_deep(&self) -> Error {
        let detail = format!("It nests more than {} levels deep.", limits::EXPRESSION_DEPTH);
        limits::too_complex(detail).at(self.position())
    }
}
