//! The statements about databases, schemas and extensions.

use fulmar_types::{Error, Result, SqlState};

use super::syntax::{DatabaseAction, DatabaseOption, Define, NamedObject, ObjectKind};
use crate::parse::cursor::Cursor;
use crate::parse::syntax::Positioned;

fn redundant(position: usize) -> Error {
    Error::new(SqlState::SyntaxError, "conflicting or redundant options").at(position)
}

impl Cursor {
    pub(super) fn create_schema(&mut self) -> Result<Define> {
        let if_not_exists = self.eat("if not exists");
        let name = if self.at("authorization") { None } else { Some(self.name()?) };
        let owner = if self.eat("authorization") { Some(self.label()?) } else { None };
        if self.at("create") || self.at("grant") {
            let error = self.unsupported("a statement within CREATE SCHEMA");
            return Err(error.hint("Create the schema first, and then what goes in it."));
        }
        Ok(Define::CreateSchema { name, owner, if_not_exists })
    }

    pub(super) fn create_database(&mut self) -> Result<Define> {
        Ok(Define::CreateDatabase { name: self.name()?, options: self.database_options()? })
    }

    fn database_options(&mut self) -> Result<Vec<DatabaseOption>> {
        let mut options: Vec<DatabaseOption> = Vec::new();
        self.eat("with");
        while !self.at(";") {
            let mut name = self.label()?;
            if name.value == "connection" && self.eat("limit") {
                name.value += "_limit";
            }
            if options.iter().any(|(earlier, _)| earlier.value == name.value) {
                return Err(redundant(name.position()));
            }
            self.eat("=");
            options.push((name, if self.eat("default") { None } else { Some(self.plain_value()?) }));
        }
        Ok(options)
    }

    pub(super) fn alter_database(&mut self, object: NamedObject) -> Result<Define> {
        let action = if self.at("set tablespace") {
            self.advance();
            self.tablespace().map(|()| DatabaseAction::Options(Vec::new()))?
        } else if let Some(change) = self.setting_change()? {
            DatabaseAction::Setting(change)
        } else {
            // Text sorts by code point, so no collation has a version.
            self.eat("refresh collation version");
            DatabaseAction::Options(self.database_options()?)
        };
        Ok(Define::AlterDatabase { object, action })
    }

    pub(super) fn drop_database(&mut self, if_exists: bool) -> Result<Define> {
        let object = self.named_object(ObjectKind::Database)?;
        let force = self.eat("with") || self.at("(");
        if force {
            self.parenthesized(|cursor| cursor.expect("force"))?;
        }
        Ok(Define::DropDatabase { object, if_exists, force })
    }

    pub(super) fn create_extension(&mut self) -> Result<Define> {
        let (if_not_exists, name) = (self.eat("if not exists"), self.name()?);
        let (mut schema, mut version) = (None, None);
        self.eat("with");
        loop {
            let position = self.position();
            let is_repeated = match self.eat_any(&["schema", "version", "cascade"]) {
                Some("schema") => schema.replace(self.name()?).is_some(),
                Some("version") => version.replace(self.plain_value()?).is_some(),
                // No extension needs another.
                Some(_) => false,
                None => return Ok(Define::CreateExtension { name, if_not_exists, schema, version }),
            };
            if is_repeated {
                return Err(redundant(position));
            }
        }
    }

    pub(super) fn alter_extension(&mut self, object: NamedObject) -> Result<Define> {
        if self.at("add") || self.at("drop") {
            return Err(self.unsupported("changing the members of an extension"));
        }
        self.expect("update")?;
        Ok(Define::UpdateExtension { object, version: if self.eat("to") { Some(self.plain_value()?) } else { None } })
    }
}
