//! The names of types: built-in ones, enums, the rows of relations, and arrays of each.

use std::borrow::Cow;

use fulmar_functions::quote_ident;
use fulmar_state::{EnumType, FIRST_USER_OID, Namespace, OIDS_PER_OBJECT, SchemaId};
use fulmar_types::{Error, Result, SqlState, Type, clip_name};

use super::spelling::TypeSpelling;
use super::{Names, dotted};
use crate::built_in::BuiltInType;
use crate::{Relation, SystemTable};

#[derive(Clone, Copy)]
pub(crate) enum TypeOrigin<'a> {
    BuiltIn(&'static BuiltInType),
    Enum(&'a EnumType),
    Row(Relation<'a>),
}

/// A row of `pg_type`.
#[derive(Clone, Copy)]
pub(crate) struct NamedType<'a> {
    pub origin: TypeOrigin<'a>,
    pub is_array: bool,
}

impl<'a> TypeOrigin<'a> {
    /// Its own, and its array's or 0.
    pub fn oids(self) -> (u32, u32) {
        match self {
            Self::BuiltIn(ty) => (ty.oid, ty.array),
            Self::Enum(ty) => (ty.oid, ty.oid + 1),
            Self::Row(relation) => relation.row_types().unwrap_or_default(),
        }
    }

    fn name(self) -> &'a str {
        match self {
            Self::BuiltIn(ty) => ty.name,
            Self::Enum(ty) => &ty.name,
            Self::Row(relation) => relation.name(),
        }
    }

    /// The type and its array, where they exist.
    fn types(self) -> impl Iterator<Item = NamedType<'a>> {
        [false, true].into_iter().map(move |is_array| NamedType { origin: self, is_array }).filter(|ty| ty.oid() != 0)
    }
}

impl<'a> NamedType<'a> {
    pub fn oid(self) -> u32 {
        let (own, array) = self.origin.oids();
        if self.is_array { array } else { own }
    }

    pub fn name(self) -> Cow<'a, str> {
        let name = self.origin.name();
        if self.is_array { clip_name(&format!("_{name}")).to_owned().into() } else { name.into() }
    }

    pub fn schema(self) -> SchemaId {
        match self.origin {
            TypeOrigin::BuiltIn(_) => SchemaId::PG_CATALOG,
            TypeOrigin::Enum(ty) => ty.schema,
            TypeOrigin::Row(relation) => relation.schema(),
        }
    }

    fn array(self) -> Option<Self> {
        self.origin.types().find(|ty| ty.is_array)
    }

    /// `None` for one that no value has.
    fn ty(self) -> Option<Type> {
        let base = match self.origin {
            TypeOrigin::BuiltIn(ty) => Type::from_oid(ty.oid)?,
            TypeOrigin::Enum(ty) => Type::Enum(ty.oid),
            TypeOrigin::Row(_) => return None,
        };
        if self.is_array { base.array() } else { Some(base) }
    }
}

impl<'a> Names<'a> {
    pub(crate) fn types(self) -> impl Iterator<Item = NamedType<'a>> {
        let enums = self.catalog.enum_types().filter(move |ty| self.has_schema(ty.schema));
        let built_in = BuiltInType::all().iter().map(TypeOrigin::BuiltIn);
        let origins = built_in.chain(enums.map(|ty| TypeOrigin::Enum(ty))).chain(self.relations().map(TypeOrigin::Row));
        origins.flat_map(TypeOrigin::types)
    }

    pub(crate) fn named_type(self, oid: u32) -> Option<NamedType<'a>> {
        let origin = if oid >= FIRST_USER_OID {
            self.user_type(oid - oid % OIDS_PER_OBJECT)?
        } else if let Some(ty) = BuiltInType::with_own_or_array_oid(oid) {
            TypeOrigin::BuiltIn(ty)
        } else {
            let has_it = |system: &&SystemTable| [system.row_type, system.array_type].contains(&oid);
            TypeOrigin::Row(Relation::System(SystemTable::all().iter().find(has_it)?))
        };
        origin.types().find(|ty| ty.oid() == oid)
    }

    /// By the OID of an enum or a relation.
    fn user_type(self, oid: u32) -> Option<TypeOrigin<'a>> {
        match self.catalog.enum_type(oid) {
            Some(ty) => self.has_schema(ty.schema).then_some(TypeOrigin::Enum(ty)),
            None => self.relation_with_oid(oid).map(TypeOrigin::Row),
        }
    }

    /// The type of values that has this OID.
    pub fn type_with_oid(self, oid: u32) -> Option<Type> {
        self.named_type(oid)?.ty()
    }

    fn type_in(self, schema: SchemaId, name: &str) -> Option<NamedType<'a>> {
        let origin = |name: &str| match BuiltInType::named(name).filter(|_| schema == SchemaId::PG_CATALOG) {
            Some(ty) => Some(TypeOrigin::BuiltIn(ty)),
            None if schema.is_system() => self.relation_in(schema, name).map(TypeOrigin::Row),
            None => self.user_type(self.catalog.named(Namespace::Types(schema), name)?),
        };
        let plain = origin(name).map(|origin| NamedType { origin, is_array: false });
        plain.or_else(|| origin(name.strip_prefix('_')?)?.types().find(|ty| ty.is_array))
    }

    fn find_named_type(self, schema: Option<&str>, name: &str) -> Result<Option<NamedType<'a>>> {
        Ok(self.existing_places(schema)?.into_iter().find_map(|schema| self.type_in(schema, name)))
    }

    /// By its name in `pg_type`.
    pub fn find_type(self, schema: Option<&str>, name: &str) -> Result<Option<Type>> {
        let refusal = |found: NamedType<'_>| match found.origin {
            TypeOrigin::Row(_) => Error::unsupported(format!("using the rows of \"{name}\" as a type")),
            _ => Error::unsupported(format!("type {name}")),
        };
        self.find_named_type(schema, name)?.map(|found| found.ty().ok_or_else(|| refusal(found))).transpose()
    }

    /// The OID and the fields of the type so named, if it is a relation's rows.
    #[expect(clippy::type_complexity)]
    pub fn row_type(self, schema: Option<&str>, name: &str) -> Result<Option<(u32, Vec<(String, Type)>)>> {
        let Some(found @ NamedType { origin: TypeOrigin::Row(relation), is_array: false }) =
            self.find_named_type(schema, name)?
        else {
            return Ok(None);
        };
        let fields = relation.attributes().into_iter().filter(|attribute| attribute.number > 0);
        Ok(Some((found.oid(), fields.map(|attribute| (attribute.name.into_owned(), attribute.ty)).collect())))
    }

    /// The OID and the modifier.
    pub(super) fn spelt_type(self, spelling: &TypeSpelling) -> Result<(u32, i32)> {
        let (schema, name) = self.split(&spelling.name)?;
        let base = self.find_named_type(schema, name)?;
        let Some(found) = (if spelling.is_array { base.and_then(NamedType::array) } else { base }) else {
            let message = format!("type \"{}{}\" does not exist", dotted(schema, name), brackets(spelling.is_array));
            return Err(Error::new(SqlState::UndefinedObject, message));
        };
        Ok((found.oid(), base.and_then(NamedType::ty).map_or(Ok(-1), |ty| spelling.modifier(ty))?))
    }

    /// The OID and the modifier of a type that is spelt as in SQL.
    pub(crate) fn read_type(self, text: &str) -> Result<(u32, i32)> {
        self.spelt_type(&TypeSpelling::read(text)?)
    }

    pub(crate) fn is_type_visible(self, ty: NamedType<'_>) -> bool {
        matches!(self.find_named_type(None, &ty.name()), Ok(Some(found)) if found.oid() == ty.oid())
    }

    /// As a definition spells it, with its modifier.
    pub fn type_name(self, ty: Type) -> String {
        self.format_type(ty.oid(), Some(ty.modifier())).unwrap_or_else(|| ty.to_string())
    }

    /// `None` if there is no such type. A modifier of -1 is not the same as none: `character` would have length 1.
    pub fn format_type(self, oid: u32, modifier: Option<i32>) -> Option<String> {
        let NamedType { origin, is_array } = self.named_type(oid)?;
        let base = NamedType { origin, is_array: false };
        let name = match (origin, base.ty().map(|ty| ty.with_modifier(modifier.unwrap_or(-1)))) {
            (_, Some(Type::Char(None))) if modifier.is_some() => "bpchar".into(),
            (TypeOrigin::BuiltIn(_), Some(ty)) => ty.to_string(),
            (TypeOrigin::BuiltIn(ty), None) => quote_ident(ty.name),
            _ => self.spelt(base.schema(), origin.name(), self.is_type_visible(base)),
        };
        Some(name + brackets(is_array))
    }
}

fn brackets(is_array: bool) -> &'static str {
    if is_array { "[]" } else { "" }
}
