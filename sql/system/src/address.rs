//! How one catalog table refers to a row of another: by that table's OID and the row's.

use fulmar_state::{FIRST_USER_OID, Object, Reference, SchemaId, TableId};

use crate::Names;
use crate::built_in::class;
use crate::constraint::Constraint;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub class: u32,
    pub oid: u32,
    /// The number of a column, or 0 for the whole.
    pub column: u32,
}

impl Address {
    pub fn new(class: u32, oid: u32) -> Self {
        Self { class, oid, column: 0 }
    }

    pub fn column(relation: u32, column: u32) -> Self {
        Self { class: class::CLASS, oid: relation, column }
    }

    /// Whether it is of something that all databases share.
    pub fn is_shared(self) -> bool {
        matches!(self.class, class::AUTHID | class::DATABASE)
    }
}

impl Names<'_> {
    /// Of anything that can have a comment, unless it is in another database.
    pub(crate) fn address(self, oid: u32) -> Option<Address> {
        let (catalog, database) = (self.catalog, self.viewpoint.database);
        let class = match catalog.object(oid) {
            Some(Object::Role(_)) => class::AUTHID,
            Some(Object::Database(_)) => class::DATABASE,
            Some(object) if object.schema().is_some_and(|schema| !self.has_schema(schema)) => return None,
            Some(Object::Enum(_)) => class::TYPE,
            Some(Object::Routine(_)) => class::PROC,
            Some(Object::Extension(extension)) if extension.database == database => class::EXTENSION,
            Some(Object::DefaultGrants(defaults)) if defaults.database == database => class::DEFAULT_ACL,
            _ if self.has_schema(SchemaId(oid)) => class::NAMESPACE,
            _ if self.relation_with_oid(oid).is_some() => class::CLASS,
            _ => self.constraint_with_oid(oid).map(|_| class::CONSTRAINT)?,
        };
        Some(Address::new(class, oid))
    }

    /// `None` for what is built in, on which PostgreSQL records no dependency.
    pub(crate) fn referent(self, Reference { oid, column }: Reference) -> Option<Address> {
        let address = self.address(oid).filter(|_| oid >= FIRST_USER_OID || self.catalog.object(oid).is_some())?;
        Some(Address { column: column.unwrap_or(0), ..address })
    }
}

impl<'a> Names<'a> {
    pub(crate) fn constraint_with_oid(self, oid: u32) -> Option<Constraint<'a>> {
        let table = self.catalog.table(TableId(self.catalog.whole_of(oid)))?;
        Constraint::all_of(table).find(|constraint| constraint.oid() == oid && self.has_schema(table.schema))
    }
}
