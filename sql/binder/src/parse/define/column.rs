//! A column's definition.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Expr;

use super::syntax::{ColumnSyntax, Constraint, ExprSyntax, Filler, SequenceOptions};
use crate::parse::cursor::Cursor;
use crate::parse::operators::Precedence;
use crate::parse::syntax::QualifiedName;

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

impl Cursor {
    pub(super) fn column(&mut self) -> Result<ColumnSyntax> {
        let (name, ty) = (self.name()?, self.type_name()?);
        let (not_null, not_null_name, collation, filler) = (None, None, None, None);
        let mut column = ColumnSyntax { name, ty, not_null, not_null_name, collation, filler, constraints: Vec::new() };
        self.column_storage()?;
        loop {
            let position = self.position();
            let conflict = |what: &str| {
                let message = format!("{what} for column \"{}\"", column.name.value);
                Err(Error::new(SqlState::SyntaxError, message).at(position))
            };
            let name = self.constraint_name()?;
            if name.is_none() && self.at("collate") {
                column.collation = self.collation()?;
            } else if let Some(nullability) = self.eat_any(&["not null", "null"]) {
                let wanted = nullability == "not null";
                if column.not_null.replace(wanted) == Some(!wanted) {
                    return conflict("conflicting NULL/NOT NULL declarations");
                }
                if wanted {
                    self.eat("no inherit");
                    column.not_null_name = column.not_null_name.or(name);
                }
            } else if let Some(filler) = self.filler()? {
                if let Some(earlier) = &column.filler {
                    return conflict(&earlier.conflict_with(&filler));
                }
                column.filler = Some(filler);
            } else if let Some(rule) = self.rule(Some(&column.name))? {
                column.constraints.push(Constraint { name, position, rule });
            } else {
                return if name.is_some() { Err(self.unexpected()) } else { Ok(column) };
            }
        }
    }

    pub(super) fn collation(&mut self) -> Result<Option<QualifiedName>> {
        if self.eat("collate") { self.qualified_name().map(Some) } else { Ok(None) }
    }

    /// How PostgreSQL is to keep long values, which bears on no answer. Says whether any of it came next.
    pub(super) fn column_storage(&mut self) -> Result<bool> {
        let choices: [(_, &[_]); 2] = [
            ("storage", &["plain", "external", "extended", "main", "default"]),
            ("compression", &["pglz", "lz4", "default"]),
        ];
        let mut found = false;
        for (property, values) in choices {
            if self.eat(property) {
                let value = self.label()?.value;
                if !values.contains(&value.as_str()) {
                    let kind = if property == "storage" { "storage type" } else { "compression method" };
                    return Err(Error::new(SqlState::InvalidParameterValue, format!("invalid {kind} \"{value}\"")));
                }
                found = true;
            }
        }
        Ok(found)
    }

    fn filler(&mut self) -> Result<Option<Filler>> {
        if self.eat("default") {
            let default = self.positioned(|cursor| cursor.expr_above(Precedence::Not))?;
            return Ok(Some(Filler::Default(default)));
        }
        if self.at("generated always as (") {
            self.expect("generated always as")?;
            let expr = self.bracketed_expr()?;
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

    pub(super) fn bracketed_expr(&mut self) -> Result<ExprSyntax> {
        self.expect("(")?;
        let expr = self.positioned(Self::expr)?;
        self.expect(")").map(|()| expr)
    }

    pub(super) fn positioned(&mut self, rule: fn(&mut Self) -> Result<Expr>) -> Result<ExprSyntax> {
        let start = self.position();
        Ok(ExprSyntax { expr: rule(self)?, start })
    }
}
