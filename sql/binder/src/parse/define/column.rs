//! A column's definition.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Expr;
use sqlparser::tokenizer::Token;

use super::syntax::{ColumnSyntax, Constraint, ExprSyntax, Filler, SequenceOptions};
use crate::parse::Source;
use crate::parse::cursor::Cursor;
use crate::parse::operators::Precedence;

impl Filler {
    fn noun(&self) -> &'static str {
        match self {
            Self::Default(_) => "default",
            Self::Identity { .. } => "identity",
            Self::Generated(_) => "generation expression",
        }
    }

    /// What is wrong with a column that has both.
    fn conflict_with(&self, other: &Self) -> String {
        match (self, other) {
            (Self::Default(_), Self::Default(_)) => "multiple default values specified".into(),
            (Self::Generated(_), Self::Generated(_)) => "multiple generation clauses specified".into(),
            (Self::Identity { .. }, Self::Identity { .. }) => "multiple identity specifications".into(),
            (Self::Generated(_), _) | (_, Self::Default(_)) => other.conflict_with(self),
            _ => format!("both {} and {} specified", self.noun(), other.noun()),
        }
    }
}

impl Cursor<'_, '_> {
    pub(super) fn column(&mut self, source: &Source) -> Result<ColumnSyntax> {
        let (name, ty) = (self.name()?, self.type_name()?);
        let mut column = ColumnSyntax { name, ty, not_null: None, filler: None, constraints: Vec::new() };
        loop {
            let position = self.position();
            let conflict = |what: &str| {
                let message = format!("{what} for column \"{}\"", column.name.value);
                Err(Error::new(SqlState::SyntaxError, message).at(position))
            };
            let name = self.constraint_name()?;
            self.refuse(&["collate", "storage", "compression"])?;
            if let Some(nullability) = self.eat_any(&["not null", "null"]) {
                let wanted = nullability == "not null";
                if column.not_null.replace(wanted) == Some(!wanted) {
                    return conflict("conflicting NULL/NOT NULL declarations");
                }
            } else if let Some(filler) = self.filler(source)? {
                if let Some(earlier) = &column.filler {
                    return conflict(&earlier.conflict_with(&filler));
                }
                column.filler = Some(filler);
            } else if let Some(rule) = self.rule(source, Some(&column.name))? {
                column.constraints.push(Constraint { name, position, rule });
            } else {
                return if name.is_some() { Err(self.unexpected()) } else { Ok(column) };
            }
        }
    }

    fn filler(&mut self, source: &Source) -> Result<Option<Filler>> {
        if self.eat("default") {
            let default = self.with_text(source, |cursor| cursor.expr_above(Precedence::Not))?;
            return Ok(Some(Filler::Default(default)));
        }
        if self.at("generated always as (") {
            self.expect("generated always as")?;
            let expr = self.bracketed_expr(source)?;
            // The expression is immutable, so to store its value changes no answer.
            self.eat_any(&["stored", "virtual"]);
            return Ok(Some(Filler::Generated(expr)));
        }
        if !self.at("generated") {
            return Ok(None);
        }
        self.identity().map(|(always, options)| Some(Filler::Identity { always, options }))
    }

    pub(super) fn identity(&mut self) -> Result<(bool, SequenceOptions)> {
        let always = self.generated_always()?;
        self.expect("as identity")?;
        if !self.eat("(") {
            return Ok((always, SequenceOptions::default()));
        }
        let options = self.sequence_options()?;
        self.expect(")").map(|()| (always, options))
    }

    pub(super) fn generated_always(&mut self) -> Result<bool> {
        self.expect("generated")?;
        if self.eat("always") { Ok(true) } else { self.expect("by default").map(|()| false) }
    }

    pub(super) fn bracketed_expr(&mut self, source: &Source) -> Result<ExprSyntax> {
        self.expect("(")?;
        let expr = self.with_text(source, Self::expr)?;
        self.expect(")").map(|()| expr)
    }

    pub(super) fn with_text(&mut self, source: &Source, rule: fn(&mut Self) -> Result<Expr>) -> Result<ExprSyntax> {
        let (first, start) = (self.parser.index(), self.position());
        let expr = rule(self)?;
        let end = self.parser.get_current_token().span.end.column as usize;
        let tokens = (first..self.parser.index()).map(|index| self.parser.token_at(index));
        let strings = tokens.filter(|token| matches!(token.token, Token::SingleQuotedString(_)));
        let strings = strings.map(|token| token.span.start.column as usize..token.span.end.column as usize).collect();
        Ok(ExprSyntax { expr, start, text: source.between(start, end).to_owned(), strings })
    }
}
