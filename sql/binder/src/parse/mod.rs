//! Text to syntax trees.
//!
//! sqlparser cuts the tokens and parses queries. It reads many dialects at once, so `tokens` hides every keyword that
//! PostgreSQL lacks, and `dialect` hands expressions to `operators` and `operand`, which have PostgreSQL's precedence.
//! Statements other than queries are short, and `statement`, `define/`, `copy`, `session` and `cluster` read them.

pub(crate) mod as_of;
mod cluster;
mod copy;
mod cursor;
pub(crate) mod define;
mod dialect;
mod keywords;
mod locking;
mod modify;
pub(crate) mod modify_syntax;
mod operand;
mod operators;
pub(crate) mod plain_rows;
mod session;
mod statement;
pub(crate) mod syntax;
mod tokens;
mod type_name;

use std::fmt;
use std::sync::Arc;

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast;

use self::cursor::Cursor;
pub(crate) use self::keywords::is_reserved;
use self::plain_rows::PlainRows;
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

    /// The statement's own part of the message.
    pub fn text(&self) -> &str {
        &self.source.text
    }
}

impl fmt::Debug for Parsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Parsed").field(&self.text()).finish()
    }
}

/// A statement's text. Positions count characters of the whole message from 1, and `start` is that of `text`.
#[derive(Clone)]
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

    /// Where `symbol` last occurs before `position`. The syntax tree does not record where an operator is.
    pub(crate) fn find_before(&self, symbol: &str, position: usize) -> usize {
        let text = self.between(self.start, position).to_ascii_lowercase();
        text.rfind(symbol).map_or(position, |offset| self.start + text[..offset].chars().count())
    }
}

/// Splits a message into statements and parses each. A syntax error in any fails them all, as in PostgreSQL, whereas
/// a statement that Fulmar does not support fails only when it is bound.
pub fn parse(sql: &str) -> Result<Vec<Parsed>> {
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
