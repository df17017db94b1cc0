//! The actions of ALTER TABLE.

use fulmar_types::{Error, Result, SqlState};

use super::syntax::{Action, ColumnAction, SequenceOptions};
use crate::parse::cursor::Cursor;

#[rustfmt::skip]
const OTHER_ACTIONS: &[&str] = &[
    "alter constraint", "depends on extension", "disable rule", "disable trigger", "enable always", "enable replica",
    "enable row level security", "enable rule", "enable trigger", "force row level security", "inherit", "no inherit",
    "not of", "of",
];

/// No table has triggers, row security, a clustered index or a subscriber.
#[rustfmt::skip]
const MOOT_ACTIONS: &[&str] = &[
    "disable row level security", "disable trigger all", "disable trigger user", "enable trigger all",
    "enable trigger user", "no force row level security", "replica identity default", "replica identity full",
    "replica identity nothing", "set without cluster", "set without oids",
];

impl Cursor {
    pub(super) fn table_actions(&mut self) -> Result<Vec<Action>> {
        if self.eat("rename") {
            let of_constraint = self.eat_any(&["constraint", "column"]) == Some("constraint");
            let from = self.name()?;
            self.expect("to")?;
            let rename = if of_constraint { Action::RenameConstraint } else { Action::RenameColumn };
            return Ok(vec![rename(from, self.name()?)]);
        }
        let mut actions = vec![self.table_action()?];
        while self.eat(",") {
            actions.push(self.table_action()?);
        }
        Ok(actions)
    }

    fn table_action(&mut self) -> Result<Action> {
        if self.eat_any(MOOT_ACTIONS).is_some() {
            return Ok(Action::Moot(None));
        }
        self.refuse(OTHER_ACTIONS)?;
        if self.at("owner to") {
            return Err(self.unsupported("OWNER TO beside another action"));
        }
        self.refuse_partitioning(&["attach partition", "detach partition"])?;
        if self.eat_any(&["cluster on", "replica identity using index"]).is_some() {
            return Ok(Action::Moot(Some(self.name()?)));
        }
        let verbs = ["add", "drop constraint", "drop", "alter", "validate constraint", "set", "reset"];
        Ok(match self.eat_any(&verbs).ok_or_else(|| self.unexpected())? {
            "add" if self.at_table_constraint() => Action::AddConstraint(self.table_constraint()?),
            "add" => {
                self.eat("column");
                Action::AddColumn { if_not_exists: self.eat("if not exists"), column: Box::new(self.column()?) }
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
                Action::AlterColumn(self.name()?, Box::new(self.column_action()?))
            }
            "validate constraint" => Action::ValidateConstraint(self.name()?),
            "set" if self.eat("logged") => Action::SetLogged(true),
            "set" if self.eat("unlogged") => Action::SetLogged(false),
            "set" if self.at("tablespace") => self.tablespace().map(|()| Action::Moot(None))?,
            "set" if self.eat("access method") => self.table_access_method().map(|()| Action::Moot(None))?,
            "set" => Action::Set(self.parenthesized(Self::storage_parameter)?),
            _ => Action::Reset(self.parenthesized(Self::parameter_name)?),
        })
    }

    fn column_action(&mut self) -> Result<ColumnAction> {
        Ok(if self.column_tuning()? {
            ColumnAction::Moot
        } else if self.eat("set default") {
            ColumnAction::SetDefault(self.positioned(Self::expr)?)
        } else if self.eat("drop default") {
            ColumnAction::DropDefault
        } else if self.eat("set not null") {
            ColumnAction::SetNotNull
        } else if self.eat("drop not null") {
            ColumnAction::DropNotNull
        } else if self.eat_any(&["type", "set data type"]).is_some() {
            let (ty, collation) = (self.type_name()?, self.collation()?);
            ColumnAction::SetType { ty, collation, using: if self.eat("using") { Some(self.expr()?) } else { None } }
        } else if self.eat("set expression as") {
            ColumnAction::SetExpression(self.bracketed_expr()?)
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

    /// Says whether any came next.
    fn column_tuning(&mut self) -> Result<bool> {
        if self.eat("set statistics") {
            return self.plain_value().map(|_| true);
        }
        if self.at("set storage") || self.at("set compression") {
            self.advance();
            return self.column_storage();
        }
        if !self.at("set (") && !self.at("reset (") {
            return Ok(false);
        }
        self.advance();
        let options = self.parenthesized(Self::storage_parameter)?;
        match options.iter().find(|(name, _)| !matches!(name.value.as_str(), "n_distinct" | "n_distinct_inherited")) {
            Some((name, _)) => {
                Err(Error::new(SqlState::InvalidParameterValue, format!("unrecognized parameter \"{}\"", name.value)))
            }
            None => Ok(true),
        }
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
