//! The actions of ALTER TABLE.

use fulmar_types::Result;

use super::syntax::{Action, ColumnAction, SequenceOptions};
use crate::parse::Source;
use crate::parse::cursor::Cursor;

#[rustfmt::skip]
const OTHER_ACTIONS: &[&str] = &[
    "alter constraint", "attach partition", "cluster on", "detach partition", "disable", "enable", "force", "inherit",
    "no force", "no inherit", "not of", "of", "owner to", "replica identity", "set access method", "set logged",
    "set tablespace", "set unlogged", "set without",
];

impl Cursor<'_, '_> {
    pub(super) fn table_actions(&mut self, source: &Source) -> Result<Vec<Action>> {
        if self.eat("rename") {
            let of_constraint = self.eat_any(&["constraint", "column"]) == Some("constraint");
            let from = self.name()?;
            self.expect("to")?;
            let rename = if of_constraint { Action::RenameConstraint } else { Action::RenameColumn };
            return Ok(vec![rename(from, self.name()?)]);
        }
        let mut actions = vec![self.table_action(source)?];
        while self.eat(",") {
            actions.push(self.table_action(source)?);
        }
        Ok(actions)
    }

    fn table_action(&mut self, source: &Source) -> Result<Action> {
        self.refuse(OTHER_ACTIONS)?;
        let verbs = ["add", "drop constraint", "drop", "alter", "validate constraint", "set", "reset"];
        Ok(match self.eat_any(&verbs).ok_or_else(|| self.unexpected())? {
            "add" if self.at_table_constraint() => Action::AddConstraint(self.table_constraint(source)?),
            "add" => {
                self.eat("column");
                Action::AddColumn { if_not_exists: self.eat("if not exists"), column: Box::new(self.column(source)?) }
            }
            "drop constraint" => Action::DropConstraint {
                if_exists: self.eat("if exists"),
                name: self.name()?,
                cascade: self.cascades(),
            },
            "drop" => {
                self.eat("column");
                Action::DropColumn { if_exists: self.eat("if exists"), name: self.name()?, cascade: self.cascades() }
            }
            "alter" => {
                self.eat("column");
                Action::AlterColumn(self.name()?, Box::new(self.column_action(source)?))
            }
            "validate constraint" => Action::ValidateConstraint(self.name()?),
            "set" => Action::Set(self.parenthesized(Self::storage_parameter)?),
            _ => Action::Reset(self.parenthesized(Self::label)?),
        })
    }

    fn column_action(&mut self, source: &Source) -> Result<ColumnAction> {
        self.refuse(&["set statistics", "set storage", "set compression"])?;
        if self.at("set (") || self.at("reset (") {
            return Err(self.unsupported("an option of a column"));
        }
        Ok(if self.eat("set default") {
            ColumnAction::SetDefault(self.with_text(source, Self::expr)?)
        } else if self.eat("drop default") {
            ColumnAction::DropDefault
        } else if self.eat("set not null") {
            ColumnAction::SetNotNull
        } else if self.eat("drop not null") {
            ColumnAction::DropNotNull
        } else if self.eat_any(&["type", "set data type"]).is_some() {
            let ty = self.type_name()?;
            self.refuse(&["collate"])?;
            ColumnAction::SetType { ty, using: if self.eat("using") { Some(self.expr()?) } else { None } }
        } else if self.eat("set expression as") {
            ColumnAction::SetExpression(self.bracketed_expr(source)?)
        } else if self.eat("drop expression") {
            ColumnAction::DropExpression { if_exists: self.eat("if exists") }
        } else if self.eat("drop identity") {
            ColumnAction::DropIdentity { if_exists: self.eat("if exists") }
        } else if self.eat("add") {
            let (always, options) = self.identity()?;
            ColumnAction::AddIdentity { always, options }
        } else {
            self.identity_changes()?
        })
    }

    fn identity_changes(&mut self) -> Result<ColumnAction> {
        let (mut always, mut options) = (None, SequenceOptions::default());
        loop {
            if !self.at("restart") {
                self.expect("set")?;
            }
            if self.at("generated") {
                always = Some(self.generated_always()?);
            } else if !self.sequence_option(&mut options)? {
                return Err(self.unexpected());
            }
            if !self.at("set") && !self.at("restart") {
                return Ok(ColumnAction::SetIdentity { always, options });
            }
        }
    }
}
