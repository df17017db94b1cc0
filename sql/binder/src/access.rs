//! The privileges that a statement needs.
//!
//! A definition is checked as it is worked out. A query or a write only notes its [`Need`]s, since the body of a view is
//! also bound when nobody reads it. They are checked when binding ends, and every change of a role or a grant moves the
//! schema epoch, so no plan outlives its check.

use std::collections::BTreeSet;
use std::ops::Range;

use fulmar_functions::Slot;
use fulmar_state::{
    Authority, Catalog, DatabaseId, Object, Privilege, Privileges, Reference, RoleId, Securable, Table, TableId,
};
use fulmar_system::SystemTable;
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::Ident;

use crate::binder::Binder;
use crate::parse::syntax::Positioned;
use crate::scope::Column;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Need {
    oid: u32,
    kind: Securable,
    role: RoleId,
    extent: Extent,
    /// Any one of them will do.
    privileges: Privileges,
}

/// The part of a relation on which a privilege is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Extent {
    Whole,
    AnyColumn,
    /// By id.
    Column(u32),
}

impl Need {
    fn is_met(&self, authority: &Authority<'_>) -> bool {
        let held = match self.extent {
            Extent::Whole => authority.privileges(self.kind, self.oid),
            Extent::AnyColumn => authority.any_column_privileges(self.oid),
            Extent::Column(column) => authority.column_privileges(self.oid, column),
        };
        !(held & self.privileges).is_empty()
    }

    fn check(&self, catalog: &Catalog, database: DatabaseId) -> Result<()> {
        if self.is_met(&catalog.authority(self.role, database)) { Ok(()) } else { Err(denied(catalog, self.oid)) }
    }
}

#[derive(Default)]
pub(crate) struct Access {
    pub needs: BTreeSet<Need>,
    /// It writes a table that it may not read whole, so an error must not show a row.
    pub hides_rows: bool,
    /// That of a COPY.
    pub server_file: Option<String>,
    /// Each comes before any that it is within.
    bodies: Vec<BoundBody>,
}

/// A view or function that has been put in the place of its name.
struct BoundBody {
    oid: u32,
    slots: Range<Slot>,
    /// Whose privileges count for its name, and whose within it.
    reader: RoleId,
    inner: RoleId,
}

/// What an object is, and its name, as messages give them.
pub(crate) fn described(catalog: &Catalog, oid: u32) -> (&'static str, &str) {
    let id = TableId(oid);
    if let Some(table) = catalog.table(id).or_else(|| SystemTable::with_oid(oid).map(|system| &system.table)) {
        return (if table.materialized.is_some() { "materialized view" } else { "table" }, &table.name);
    }
    if let Some(sequence) = catalog.sequence(id) {
        return ("sequence", &sequence.name);
    }
    let Some(object) = catalog.object(oid) else {
        return match catalog.schema_name(fulmar_state::SchemaId(oid)) {
            Some(name) => ("schema", name),
            None if catalog.whole_of(oid) != oid => described(catalog, catalog.whole_of(oid)),
            None => ("object", "that is built in or has been dropped"),
        };
    };
    let noun = match object {
        Object::Role(_) => "role",
        Object::Database(_) => "database",
        Object::Schema(_) => "schema",
        Object::View(_) => "view",
        Object::Enum(_) => "type",
        Object::Routine(_) => "function",
        Object::Extension(_) => "extension",
        Object::DefaultGrants(_) => "default privileges",
    };
    (noun, object.name())
}

pub(crate) fn denied(catalog: &Catalog, oid: u32) -> Error {
    let (noun, name) = described(catalog, oid);
    forbidden(format!("permission denied for {noun} {name}"))
}

pub(crate) fn forbidden(message: impl Into<String>) -> Error {
    Error::new(SqlState::InsufficientPrivilege, message.into())
}

impl<'a> Binder<'a> {
    /// That of `current_user`, or within a view of its owner.
    pub fn authority(&self) -> Authority<'a> {
        self.catalog.authority(self.acting_as, self.settings.viewpoint.database)
    }

    pub fn require_owner(&self, oid: u32) -> Result<()> {
        let (noun, name) = described(self.catalog, oid);
        let may_change = match self.catalog.role(RoleId(oid)) {
            Some(role) => self.administers(role),
            None => self.authority().owns(oid),
        };
        if may_change { Ok(()) } else { Err(forbidden(format!("must be owner of {noun} {name}"))) }
    }

    /// Whether the user may alter or drop the role.
    pub fn administers(&self, role: &fulmar_state::Role) -> bool {
        let creates_roles = self.catalog.role(self.acting_as).is_some_and(|user| user.create_role);
        self.authority().is_superuser()
            || (!role.superuser && creates_roles && self.catalog.administrator(self.acting_as, role.id).is_some())
    }

    /// What is built in is for everyone to use, and is no place to create anything.
    pub fn require_privilege(&self, privilege: Privilege, oid: u32) -> Result<()> {
        let is_met = match self.catalog.securable(oid) {
            Some(Securable::Schema) if self.settings.viewpoint.temp.is_some_and(|temp| temp.0 == oid) => true,
            Some(kind) => self.authority().holds(kind, oid, privilege),
            None => matches!(privilege, Privilege::Usage | Privilege::Execute),
        };
        if is_met { Ok(()) } else { Err(denied(self.catalog, oid)) }
    }

    /// For a new column.
    pub fn require_type(&self, ty: Type) -> Result<()> {
        Reference::to_type(ty).map_or(Ok(()), |used| self.require_privilege(Privilege::Usage, used.oid))
    }

    /// `action` follows "to".
    pub fn require_superuser(&self, action: &str) -> Result<()> {
        match self.authority().is_superuser() {
            true => Ok(()),
            false => Err(forbidden(format!("permission denied to {action}")).detail("Only a superuser may.")),
        }
    }

    /// The statement needs one of these privileges on a table or view.
    pub fn need(&mut self, privileges: &[Privilege], relation: TableId, extent: Extent) {
        let need = self.need_of(Privileges::of(privileges), relation, extent);
        self.access.needs.insert(need);
    }

    fn need_of(&self, privileges: Privileges, relation: TableId, extent: Extent) -> Need {
        Need { oid: relation.0, kind: Securable::Table, role: self.acting_as, extent, privileges }
    }

    /// The statement stores values in these columns, or with none given in at least one.
    pub fn need_to_store(&mut self, privilege: Privilege, table: &Table, positions: impl IntoIterator<Item = usize>) {
        self.need(&[privilege], table.id, Extent::AnyColumn);
        for position in positions {
            self.need(&[privilege], table.id, Extent::Column(table.columns[position].id));
        }
        self.hide_rows_unless_readable(table);
    }

    pub fn hide_rows_unless_readable(&mut self, table: &Table) {
        self.access.hides_rows |= !self.authority().holds(Securable::Table, table.id.0, Privilege::Select);
    }

    /// At the end of a body, whose slots began at `first`.
    pub fn note_body(&mut self, oid: u32, first: Slot, reader: RoleId) {
        self.access.bodies.push(BoundBody { oid, slots: first..self.next_slot(), reader, inner: self.acting_as });
    }

    fn bodies_around(&self, slot: Option<Slot>) -> impl Iterator<Item = &BoundBody> {
        self.access.bodies.iter().filter(move |body| slot.is_some_and(|slot| body.slots.contains(&slot)))
    }

    pub fn is_within_function(&self, slot: Option<Slot>) -> bool {
        self.bodies_around(slot).any(|body| self.catalog.routine(body.oid).is_some())
    }

    /// To lock the rows of the scan that has the slot takes UPDATE on its table, and on each view that it is read through.
    pub fn need_to_lock(&mut self, table: &Table, slot: Option<Slot>) {
        let scanner = self.bodies_around(slot).next().map_or(self.acting_as, |body| body.inner);
        let views = self.bodies_around(slot).map(|body| (TableId(body.oid), body.reader));
        let need = |(id, role)| Need { role, ..self.need_of(Privilege::Update.into(), id, Extent::AnyColumn) };
        let needs: Vec<_> = views.chain([(table.id, scanner)]).map(need).collect();
        self.access.needs.extend(needs);
    }

    pub fn need_to_delete(&mut self, table: &Table) {
        self.need(&[Privilege::Delete], table.id, Extent::Whole);
    }

    /// `columns` stand for `declared`, so that to name one is to need SELECT on it.
    pub fn guard(&mut self, relation: TableId, declared: &[fulmar_state::Column], columns: &[Column]) {
        for (declared, column) in declared.iter().zip(columns) {
            let need = self.need_of(Privilege::Select.into(), relation, Extent::Column(declared.id));
            self.info(column.slot).guard = Some(need);
        }
    }

    /// For an item of FROM, whose rows may not even be counted without SELECT on some column.
    pub fn need_to_count(&mut self, relation: TableId) {
        self.need(&[Privilege::Select], relation, Extent::AnyColumn);
    }

    /// The statement names the slot: by itself, through `*` or its row, or in USING.
    pub fn note_read(&mut self, slot: Slot) {
        let need = self.info(slot).guard.take();
        self.access.needs.extend(need);
    }

    /// For a slot of a scan.
    pub fn is_named(&self, slot: Slot) -> bool {
        self.slots[slot.0 as usize].guard.is_none()
    }

    /// Whether a SET of the statement names the column.
    pub fn assigns(&self, table: TableId, column: u32) -> bool {
        self.access.needs.contains(&self.need_of(Privilege::Update.into(), table, Extent::Column(column)))
    }

    pub fn check_needs(&self) -> Result<()> {
        self.access.needs.iter().try_for_each(|need| need.check(self.catalog, self.settings.viewpoint.database))
    }

    /// Without quotes, `current_user` and its kin are keywords.
    pub fn role_named(&self, name: &Ident) -> Result<RoleId> {
        let viewpoint = self.settings.viewpoint;
        match name.value.as_str() {
            "current_user" | "current_role" if name.quote_style.is_none() => Ok(viewpoint.user),
            "session_user" if name.quote_style.is_none() => Ok(viewpoint.session_user),
            other => self.catalog.role_named(other).map(|role| role.id).ok_or_else(|| {
                Error::new(SqlState::UndefinedObject, format!("role \"{other}\" does not exist")).at(name.position())
            }),
        }
    }

    /// For COPY with a file.
    pub fn use_server_file(&mut self, path: &str, is_read: bool) -> Result<()> {
        let (role, direction) =
            if is_read { (RoleId::READ_SERVER_FILES, "from") } else { (RoleId::WRITE_SERVER_FILES, "to") };
        if !self.authority().has_privileges_of(role) {
            let group = described(self.catalog, role.0).1;
            return Err(forbidden(format!("permission denied to COPY {direction} a file"))
                .detail(format!("Only roles with the privileges of \"{group}\" may."))
                .hint("Anyone can use STDIN and STDOUT, as psql's \\copy does."));
        }
        if !std::path::Path::new(path).is_absolute() {
            return Err(Error::new(
                SqlState::InvalidName,
                format!("relative path not allowed for COPY {direction} file"),
            ));
        }
        self.access.server_file = Some(path.into());
        Ok(())
    }
}
