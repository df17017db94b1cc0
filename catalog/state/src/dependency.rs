//! What each definition needs of others.
//!
//! Nothing records a dependency: it is read off the definition, so the two cannot disagree. Foreign keys and the
//! columns that own sequences are not among these, since they go with either end.

use fulmar_types::Type;

use crate::catalog::FIRST_USER_OID;
use crate::{Catalog, Column, DEFAULT_DATABASE, DEFAULT_SCHEMA, Object, Table, TableId, Template};

/// An object, or one of its columns by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    pub oid: u32,
    pub column: Option<u32>,
}

impl Reference {
    pub fn to(oid: u32) -> Self {
        Self { oid, column: None }
    }

    /// `None` for a type that is built in.
    pub fn to_type(ty: Type) -> Option<Self> {
        if let Type::Enum(oid) = ty.element().unwrap_or(ty) { Some(Self::to(oid)) } else { None }
    }
}

/// The part of a definition that holds a reference, which is what CASCADE drops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    /// By being in a schema or database, or by its signature.
    Whole,
    /// The query of a view of either kind. The whole view goes with it.
    Query,
    /// By its type or its generation expression. With a column's id, as for `Default`.
    Column(u32),
    Default(u32),
    /// With its OID, as for `Index`.
    Check(u32),
    Index(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dependency {
    /// The table, sequence or object that depends.
    pub oid: u32,
    pub holder: Holder,
    pub on: Reference,
}

type Held = Vec<(Holder, Reference)>;

fn held_by_columns(columns: &[Column], held: &mut Held) {
    for column in columns {
        let needed =
            Reference::to_type(column.ty).into_iter().chain(column.generated.iter().flat_map(Template::references));
        held.extend(needed.map(|on| (Holder::Column(column.id), on)));
        held.extend(column.default.iter().flat_map(Template::references).map(|on| (Holder::Default(column.id), on)));
    }
}

fn held_by_table(table: &Table) -> Held {
    let mut held = vec![(Holder::Whole, Reference::to(table.schema.0))];
    held_by_columns(&table.columns, &mut held);
    for check in &table.checks {
        held.extend(check.expr.references().map(|on| (Holder::Check(check.oid), on)));
    }
    for index in &table.indexes {
        held.extend(index.references(table.id).into_iter().map(|on| (Holder::Index(index.oid), on)));
    }
    held.extend(table.materialized.iter().flat_map(|view| view.query.references()).map(|on| (Holder::Query, on)));
    held
}

fn held_by_object(object: &Object) -> Held {
    let mut held = Held::new();
    let mut whole: Vec<_> = object.schema().map(|schema| Reference::to(schema.0)).into_iter().collect();
    match object {
        Object::Database(_) | Object::Enum(_) => {}
        Object::Role(role) => whole.extend(role.member_of.iter().map(|member| Reference::to(member.role.0))),
        Object::Schema(schema) => whole.push(Reference::to(schema.database.0)),
        Object::Extension(extension) => whole.push(Reference::to(extension.database.0)),
        Object::Routine(routine) => whole.extend(routine.references()),
        Object::View(view) => {
            held_by_columns(&view.columns, &mut held);
            held.extend(view.query.references().map(|on| (Holder::Query, on)));
        }
        Object::DefaultGrants(defaults) => {
            let grantees = defaults.grants.iter().map(|grant| grant.grantee.0);
            whole.extend(grantees.chain([defaults.role.0, defaults.database.0]).map(Reference::to));
        }
    }
    held.extend(whole.into_iter().map(|on| (Holder::Whole, on)));
    held
}

impl Catalog {
    /// What a table, sequence or object needs, each once. A table's checks and indexes need its own columns.
    pub fn dependencies(&self, oid: u32) -> Vec<Dependency> {
        let held = match (self.table(TableId(oid)), self.sequence(TableId(oid)), self.object(oid)) {
            (Some(table), ..) => held_by_table(table),
            (_, Some(sequence), _) => vec![(Holder::Whole, Reference::to(sequence.schema.0))],
            (.., object) => object.map(held_by_object).unwrap_or_default(),
        };
        let mut all: Vec<_> = held.into_iter().map(|(holder, on)| Dependency { oid, holder, on }).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// What other definitions need of this object or of its columns, oldest first. A schema's dependents are its
    /// contents, and a role's are its members and default grants.
    pub fn dependents(&self, oid: u32) -> impl Iterator<Item = Dependency> {
        let needs = self.directory.users_of(oid).flat_map(|user| self.dependencies(user));
        needs.filter(move |dependency| dependency.on.oid == oid)
    }

    /// Whatever is built in counts as there.
    pub fn contains(&self, reference: Reference) -> bool {
        let Reference { oid, column } = reference;
        let is_permanent = oid < FIRST_USER_OID && oid != DEFAULT_SCHEMA.0 && oid != DEFAULT_DATABASE.0;
        match (self.columns(TableId(oid)), column) {
            (Some(columns), Some(id)) => columns.iter().any(|column| column.id == id),
            (Some(_), None) => true,
            (None, _) => {
                is_permanent
                    || self.sequence(TableId(oid)).is_some()
                    || self.object(oid).is_some()
                    || self.parent_of(oid).is_some()
            }
        }
    }
}
