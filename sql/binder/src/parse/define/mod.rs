//! CREATE, ALTER, DROP, COMMENT and TRUNCATE.

pub(crate) mod access;
mod alter_table;
mod column;
mod constraint;
mod create_table;
mod enums;
mod index;
mod namespace;
mod object;
pub(crate) mod routine;
mod sequence;
pub(crate) mod syntax;
pub(crate) mod view;

use fulmar_types::{Error, Result};

pub(super) use self::create_table::select_into;
use self::syntax::{Define, NamedObject, ObjectKind, Persistence};
use super::cursor::Cursor;
use super::syntax::Syntax;

impl From<Define> for Syntax {
    fn from(define: Define) -> Self {
        Self::Define(Box::new(define))
    }
}

impl Cursor {
    pub fn cascades(&mut self) -> bool {
        self.eat_any(&["cascade", "restrict"]) == Some("cascade")
    }

    fn persistence(&mut self) -> Persistence {
        let temporary = ["temp", "temporary", "local temp", "local temporary", "global temp", "global temporary"];
        match self.eat_any(&temporary) {
            Some(_) => Persistence::Temporary,
            None if self.eat("unlogged") => Persistence::Unlogged,
            None => Persistence::Permanent,
        }
    }

    pub fn create(&mut self) -> Result<Syntax> {
        let position = self.position();
        self.expect("create")?;
        if self.at("unique") || self.at("index") {
            return self.create_index().map(Syntax::from);
        }
        let (or_replace, persistence) = (self.eat("or replace"), self.persistence());
        let misplaced = self.unexpected();
        if self.at("view") || self.at("recursive") {
            return self.create_view(or_replace, persistence);
        }
        let kind = self.object_kind("create")?;
        let define = match kind {
            ObjectKind::Function if persistence == Persistence::Permanent => self.create_function(or_replace)?,
            ObjectKind::Role => {
                return Err(Error::unsupported(format!("CREATE {}", kind.noun().to_uppercase())).at(position));
            }
            _ if or_replace => return Err(misplaced),
            ObjectKind::Table => return self.create_table(persistence),
            ObjectKind::Sequence => {
                let (if_not_exists, name) = (self.eat("if not exists"), self.qualified_name()?);
                Define::CreateSequence { name, persistence, if_not_exists, options: self.sequence_options()? }
            }
            _ if persistence != Persistence::Permanent => return Err(misplaced),
            ObjectKind::MaterializedView => return self.create_materialized_view(),
            ObjectKind::View | ObjectKind::Function => return Err(misplaced),
            ObjectKind::Schema => self.create_schema()?,
            ObjectKind::Database => self.create_database()?,
            ObjectKind::Extension => self.create_extension()?,
            ObjectKind::Type => self.create_enum()?,
            ObjectKind::Index | ObjectKind::Routine | ObjectKind::Column | ObjectKind::Constraint => {
                return Err(misplaced);
            }
        };
        Ok(define.into())
    }

    pub fn alter(&mut self) -> Result<Syntax> {
        self.expect("alter")?;
        let kind = self.object_kind("alter")?;
        let if_exists = kind.is_relation() && self.eat("if exists");
        self.refuse(&["all in tablespace"])?;
        let object = match kind {
            ObjectKind::Table => NamedObject::new(kind, self.changed_table()?),
            _ => self.named_object(kind)?,
        };
        let is_movable = kind.is_in_schema() && kind != ObjectKind::Index || kind == ObjectKind::Extension;
        let define = match kind {
            _ if kind != ObjectKind::Extension && self.eat("rename to") => {
                Define::Rename { object, if_exists, to: self.name()? }
            }
            _ if self.spelling(3) != "," && self.eat("owner to") => {
                Define::Own { object, if_exists, role: self.label()? }
            }
            _ if is_movable && self.eat("set schema") => Define::SetSchema { object, if_exists, schema: self.name()? },
            _ if self.at(";") && kind != ObjectKind::Database => return Err(self.unexpected()),
            ObjectKind::Table | ObjectKind::MaterializedView | ObjectKind::View | ObjectKind::Index => {
                Define::AlterTable { object, if_exists, actions: self.table_actions()? }
            }
            ObjectKind::Sequence => {
                if self.at("set logged") || self.at("set unlogged") {
                    self.advance();
                }
                Define::AlterSequence { object, if_exists, options: self.sequence_options()? }
            }
            ObjectKind::Database => self.alter_database(object)?,
            ObjectKind::Extension => self.alter_extension(object)?,
            ObjectKind::Type => self.alter_enum(object)?,
            ObjectKind::Function | ObjectKind::Routine => {
                Define::AlterFunction { object, attributes: self.routine_attributes()? }
            }
            ObjectKind::Role => {
                return Err(self.unsupported(format!("this form of {}", kind.alter_tag())));
            }
            ObjectKind::Schema | ObjectKind::Column | ObjectKind::Constraint => return Err(self.unexpected()),
        };
        Ok(define.into())
    }

    pub fn drop(&mut self) -> Result<Syntax> {
        self.drop_objects().map(Syntax::from)
    }

    pub fn comment(&mut self) -> Result<Syntax> {
        self.comment_on().map(Syntax::from)
    }

    pub fn truncate(&mut self) -> Result<Syntax> {
        self.expect("truncate")?;
        self.eat("table");
        let names = self.list(Self::changed_table)?;
        let restart = self.eat_any(&["restart identity", "continue identity"]) == Some("restart identity");
        Ok(Define::Truncate { names, restart, cascade: self.cascades() }.into())
    }
}
