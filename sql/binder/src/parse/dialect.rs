//! The hooks through which sqlparser reads PostgreSQL's SQL and nothing else.

use std::any::TypeId;
use std::cell::{Cell, RefCell};

use fulmar_types::Error;
use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, PostgreSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::TokenWithSpan;

use super::cursor::Cursor;
use super::keywords;
use super::operators::Precedence;
use super::tokens::spelling;
use crate::limits;

/// Serves one statement.
#[derive(Debug, Default)]
pub(super) struct Postgres {
    /// The next expression ends at an operator that binds no tighter than this. sqlparser's hook has no such argument.
    pub floor: Cell<Precedence>,
    /// The height of the tallest expression finished within the current one.
    pub height: Cell<usize>,
    /// Why a hook gave up. sqlparser's own error has no room for a SQLSTATE.
    pub failure: RefCell<Option<Error>>,
    /// Whether `a JOIN b JOIN c ON x ON y` may be read.
    nests_joins: bool,
}

impl Postgres {
    pub fn for_tokens(tokens: &[TokenWithSpan]) -> Self {
        // sqlparser nests joins with no check of its depth, and would nest the one after a natural join too.
        let count = |word| tokens.iter().filter(|token| spelling(&token.token) == word).count();
        Self { nests_joins: count("join") <= limits::NESTED_JOINS && count("natural") == 0, ..Self::default() }
    }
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

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        !self.nests_joins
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
