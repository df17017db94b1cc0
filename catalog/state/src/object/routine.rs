//! Functions written in SQL.

use fulmar_types::Type;
use serde::{Deserialize, Serialize};

use crate::{Reference, SchemaId, Template};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routine {
    pub oid: u32,
    pub schema: SchemaId,
    pub name: String,
    pub arguments: Vec<Argument>,
    /// `Record` if it has several `outputs`.
    pub result: Type,
    /// Its `OUT` arguments, or the columns of `RETURNS TABLE`.
    pub outputs: Vec<(String, Type)>,
    pub returns_set: bool,
    pub strict: bool,
    /// As in `pg_proc`: `i`, `s` or `v`.
    pub volatility: char,
    pub body: RoutineBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    pub name: Option<String>,
    pub ty: Type,
    pub default: Option<Template>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RoutineBody {
    /// A string, whose names are looked up at each call.
    Source(String),
    /// `RETURN` or `BEGIN ATOMIC`, whose names were looked up once.
    Bound(Template),
}

impl Routine {
    /// Whether the two could not share a name.
    pub fn has_arguments_of(&self, other: &Self) -> bool {
        let types = |argument: &Argument| argument.ty;
        self.arguments.iter().map(types).eq(other.arguments.iter().map(types))
    }

    pub(crate) fn references(&self) -> Vec<Reference> {
        let types = self.arguments.iter().map(|argument| argument.ty);
        let types = types.chain(self.outputs.iter().map(|(_, ty)| *ty)).chain([self.result]);
        let body = if let RoutineBody::Bound(body) = &self.body { Some(body) } else { None };
        let templates = self.arguments.iter().filter_map(|argument| argument.default.as_ref()).chain(body);
        types.filter_map(Reference::to_type).chain(templates.flat_map(Template::references)).collect()
    }
}
