//! Text to syntax trees.
//!
//! `lexer` cuts the tokens, and a `cursor` descends through them. Queries and expressions come out in the trees of the
//! sqlparser crate, whose own parser reads many dialects at once, and with another precedence than PostgreSQL's.
//! Statements other than queries are short, and `statement`, `define/`, `copy`, `session` and `cluster` read them.

mod call;
mod cluster;
mod copy;
mod cursor;
pub(crate) mod define;
mod escapes;
mod from;
mod json;
mod json_table;
mod keywords;
mod lexer;
mod modify;
pub(crate) mod modify_syntax;
mod operand;
mod operators;
pub(crate) mod plain_rows;
mod prepared;
mod query;
pub(crate) mod query_syntax;
mod secret;
mod session;
mod statement;
pub(crate) mod syntax;
mod tokens;
mod type_name;
mod window;

use std::fmt;
use std::sync::Arc;

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast;

use self::cursor::Cursor;
pub(crate) use self::json::IS_JSON;
pub(crate) use self::json_table::JSON_TABLE;
pub(crate) use self::keywords::is_reserved;
use self::lexer::Lexer;
use self::plain_rows::PlainRows;
pub use self::secret::without_password;
use self::syntax::Syntax;
pub(crate) use self::tokens::truncate_name;
use crate::SessionCommand;

/// One statement whose syntax is sound. Cheap to clone.
#[derive(Clone)]
pub struct Parsed {
    pub(crate) syntax: Arc<Syntax>,
    pub(crate) source: Source,
    pub(crate) notices: Vec<Error>,
}

impl Parsed {
    /// The statement, if it is about the connection and so needs no catalog.
    pub fn session_command(&self) -> Option<&SessionCommand> {
        if let Syntax::Session(command) = &*self.syntax { Some(command) } else { None }
    }

    /// Whether it has the form of a query. Its WITH may still write.
    pub fn is_query(&self) -> bool {
        matches!(
            *self.syntax,
            Syntax::Query(_) | Syntax::CopyTableTo { .. } | Syntax::CopyQueryTo { .. } | Syntax::Explain { .. }
        )
    }

    /// What to call it, if it is DDL that may not run inside a transaction block.
    pub fn must_run_alone(&self) -> Option<&'static str> {
        if let Syntax::Define(define) = &*self.syntax { define.must_run_alone() } else { None }
    }

    /// The statement's own part of the message.
    pub fn text(&self) -> &str {
        &self.source.text
    }
}

impl PartialEq for Parsed {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Debug for Parsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Parsed").field(&self.text()).finish()
    }
}

/// A statement's text. Positions count characters of the whole message from 1, and `start` is that of `text`.
#[derive(Clone, Default)]
pub(crate) struct Source {
    text: Arc<str>,
    start: usize,
    /// What `text` lacks of its INSERT.
    pub(crate) plain_rows: Option<Arc<PlainRows>>,
}

impl Source {
    fn between(&self, from: usize, to: usize) -> &str {
        let offset = |position: usize| {
            self.text.char_indices().nth(position.saturating_sub(self.start)).map_or(self.text.len(), |(at, _)| at)
        };
        &self.text[offset(from)..offset(to.max(from))]
    }

    /// Whether the text has these letters anywhere, in either case.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        self.text.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
    }

    /// Where `symbol` last occurs before `position`, or a word that stands for an operator. The syntax tree does not
    /// record where an operator is, and only an error needs to know.
    pub(crate) fn find_before(&self, symbol: &str, position: usize) -> usize {
        let is_operator = !symbol.starts_with(|first: char| first.is_alphabetic() || first == ':');
        let (mut lexer, mut found, mut negation) = (Lexer::new(self.between(self.start, position)), position, None);
        while let Ok(Some(piece)) = lexer.piece() {
            let (word, at) =
                (tokens::spelling(&piece.token).to_ascii_lowercase(), self.start + piece.start.position - 1);
            match word.as_str() {
                "in" | "between" | "like" | "ilike" | "similar" if is_operator => found = negation.unwrap_or(at),
                "is" | "nullif" | "when" if symbol == "=" => found = at,
                word if word == symbol => found = at,
                _ => {}
            }
            negation = (word == "not").then_some(at);
        }
        found
    }
}

/// Splits a message into statements and parses each. A syntax error in any fails them all, as in PostgreSQL, whereas
/// a statement that Fulmar does not support fails only when it is bound.
pub fn parse(sql: &str) -> Result<Vec<Parsed>> {
    parse_statements(sql).map_err(|error| secret::without_quotation(error, sql))
}

fn parse_statements(sql: &str) -> Result<Vec<Parsed>> {
    let parse_one = |tokens::Tokens { tokens, source, notices }| {
        let syntax = match cursor::read(tokens, &source, |cursor| cursor.statement(&source)) {
            Err(error) if error.state() == SqlState::FeatureNotSupported => Syntax::Refused(error),
            other => other?,
        };
        Ok(Parsed { syntax: Arc::new(syntax), source, notices })
    };
    let Some((shortened, rows)) = plain_rows::lift(sql) else {
        return tokens::statements(sql)?.into_iter().map(parse_one).collect();
    };
    let mut statements = tokens::statements(&shortened)?;
    if let Some(insert) = statements.first_mut() {
        insert.source.plain_rows = Some(Arc::new(rows));
    }
    statements.into_iter().map(parse_one).collect()
}

/// Parses text that holds expressions between commas: a stored default, or the value of `sort_by`.
pub(crate) fn parse_expressions(sql: &str) -> Result<Vec<ast::Expr>> {
    let mut statements = tokens::statements(sql)?.into_iter();
    match (statements.next(), statements.next()) {
        (Some(only), None) => cursor::read(only.tokens, &only.source, |cursor| cursor.list(Cursor::expr)),
        _ => Err(Error::new(SqlState::SyntaxError, "syntax error at end of input")),
    }
}
