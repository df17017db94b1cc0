//! CREATE TYPE and ALTER TYPE, of which Fulmar has those for enums.

use fulmar_types::Result;

use super::syntax::{Define, EnumAction, NamedObject};
use crate::parse::cursor::Cursor;

impl Cursor {
    pub(super) fn create_enum(&mut self) -> Result<Define> {
        let name = self.qualified_name()?;
        if !self.eat("as enum") {
            return Err(self.unsupported("a type other than an enum"));
        }
        let labels = if self.eat("( )") { Vec::new() } else { self.parenthesized(Self::string)? };
        Ok(Define::CreateEnum { name, labels })
    }

    pub(super) fn alter_enum(&mut self, object: NamedObject) -> Result<Define> {
        let action = if self.eat("add value") {
            let (if_not_exists, label) = (self.eat("if not exists"), self.string()?);
            let place = match self.eat_any(&["before", "after"]) {
                Some(side) => Some((self.string()?, side == "before")),
                None => None,
            };
            EnumAction::Add { label, if_not_exists, place }
        } else if self.eat("rename value") {
            let from = self.string()?;
            self.expect("to")?;
            EnumAction::Rename { from, to: self.string()? }
        } else {
            self.refuse(&["add attribute", "alter attribute", "drop attribute", "drop value", "rename attribute"])?;
            return Err(self.unexpected());
        };
        Ok(Define::AlterEnum { object, action })
    }
}
