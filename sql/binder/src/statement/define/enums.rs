//! CREATE TYPE … AS ENUM, and the changes of an enum's labels.

use std::collections::HashSet;

use fulmar_state::{EnumType, Label, Namespace};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::Definer;
use super::names::type_name_taken;
use crate::limits;
use crate::parse::define::syntax::{EnumAction, NamedObject, Persistence};

/// Each takes an OID, and this many are sure to be reserved for a statement.
const MAX_LABELS: usize = 8000;

fn check_label(text: &str) -> Result<()> {
    if text.len() > limits::NAME_BYTES {
        let error = Error::new(SqlState::InvalidName, format!("invalid enum label \"{text}\""));
        return Err(error.detail(format!("Labels must be {} bytes or less.", limits::NAME_BYTES)));
    }
    Ok(())
}

fn label_taken(text: &str) -> Error {
    Error::new(SqlState::DuplicateObject, format!("enum label \"{text}\" already exists"))
}

fn position_of(ty: &EnumType, text: &str) -> Result<usize> {
    let missing = || Error::new(SqlState::InvalidParameterValue, format!("\"{text}\" is not an existing enum label"));
    ty.labels.iter().position(|label| label.text == text).ok_or_else(missing)
}

impl Definer<'_, '_> {
    pub fn create_enum(&mut self, parts: &[Ident], labels: &[String]) -> Result<()> {
        let (schema, name) = self.place(parts, Persistence::Permanent)?;
        if self.catalog.named(Namespace::Types(schema), name).is_some() {
            return Err(type_name_taken(name));
        }
        let mut ty = EnumType { oid: self.new_oid()?, schema, name: name.into(), labels: Vec::new() };
        let mut seen = HashSet::new();
        for text in labels {
            if !seen.insert(text) {
                return Err(Error::new(
                    SqlState::UniqueViolation,
                    format!("enum label \"{text}\" used more than once"),
                ));
            }
            let end = ty.labels.len();
            self.insert_label(&mut ty, end, text)?;
        }
        self.changes.objects.push(ty.into());
        Ok(())
    }

    pub fn alter_enum(&mut self, object: &NamedObject, action: &EnumAction) -> Result<()> {
        let oid = self.resolve(object)?.oid;
        let Some(mut ty) = self.catalog.enum_type(oid).map(|ty| EnumType::clone(ty)) else {
            let message = format!("{} is not an enum", self.describe(object.kind, oid));
            return Err(Error::new(SqlState::WrongObjectType, message));
        };
        self.binder.require_owner(oid)?;
        match action {
            EnumAction::Add { label, if_not_exists, .. } if ty.rank(label).is_some() => {
                return self.skip_if(*if_not_exists, label_taken(label));
            }
            EnumAction::Add { label, place, .. } => {
                let position = match place {
                    Some((neighbour, is_before)) => position_of(&ty, neighbour)? + usize::from(!is_before),
                    None => ty.labels.len(),
                };
                self.insert_label(&mut ty, position, label)?;
            }
            EnumAction::Rename { from, to } => {
                check_label(to)?;
                let position = position_of(&ty, from)?;
                if ty.rank(to).is_some() {
                    return Err(label_taken(to));
                }
                ty.labels[position].text.clone_from(to);
            }
        }
        self.changes.objects.push(ty.into());
        Ok(())
    }

    fn insert_label(&mut self, ty: &mut EnumType, position: usize, text: &str) -> Result<()> {
        check_label(text)?;
        let too_many = |message: String| Error::new(SqlState::ProgramLimitExceeded, message);
        if ty.labels.len() == MAX_LABELS {
            return Err(too_many(format!("enums can have at most {MAX_LABELS} labels")));
        }
        let rank = ty.free_rank(position).ok_or_else(|| {
            too_many(format!("no room for enum label \"{text}\""))
                .detail("Too many labels have been added between the same two.")
        })?;
        ty.labels.insert(position, Label { oid: self.new_oid()?, rank, text: text.into() });
        Ok(())
    }
}
