//! The hooks through which sqlparser reads PostgreSQL's SQL and nothing else.

use std::any::TypeId;
use std::cell::{Cell, RefCell};

use fulmar_types::Error;
use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, PostgreSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};

use super::cursor::Cursor;
use super::keywords;
use super::operators::Precedence;
use super::tokens::spelling;

/// Serves one statement.
#[derive(Debug, Default)]
pub(super) struct Postgres {
    /// The next expression ends at an operator that binds no tighter than this. sqlparser's hook has no such argument.
    pub floor: Cell<Precedence>,
    /// The height of the tallest expression finished within the current one.
    pub height: Cell<usize>,
    /// Why a hook gave up. sqlparser's own error has no room for a SQLSTATE.
    pub failure: RefCell<Option<Error>>,
}

impl Dialect for Postgres {
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    /// Reads a whole expression, so sqlparser finds no operator left to apply.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        Some(Cursor { parser, dialect: self }.climb(self.floor.take()).map_err(|error| {
            self.failure.replace(Some(error));
            // The one error after which sqlparser tries no other reading.
            ParserError::RecursionLimitExceeded
        }))
    }

    fn get_next_precedence(&self, _: &Parser) -> Option<Result<u8, ParserError>> {
        Some(Ok(0))
    }

    fn is_select_item_alias(&self, explicit: bool, _: &Keyword, parser: &mut Parser) -> bool {
        explicit || !keywords::needs_as(spelling(&parser.get_current_token().token))
    }

    fn is_table_factor_alias(&self, _: bool, _: &Keyword, parser: &mut Parser) -> bool {
        !keywords::is_reserved(spelling(&parser.get_current_token().token))
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '"'
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character.is_ascii_alphabetic() || character == '_' || !character.is_ascii()
    }

    fn is_identifier_part(&self, character: char) -> bool {
        self.is_identifier_start(character) || character.is_ascii_digit() || character == '$'
    }

    fn supports_empty_projections(&self) -> bool {
        true
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_named_fn_args_with_assignment_operator(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_numeric_literal_underscores(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_unicode_string_literal(&self) -> bool {
        true
    }
}
