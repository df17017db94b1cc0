//! Grants, one row for each privilege, and the reader's roles. A view named `role_…` leaves out what it sees only
//! because everyone has it.

use fulmar_state::{Grant, Privilege, RoleId, Securable};
use fulmar_types::Result;

use super::columns::all_columns;
use super::routines::specific_name;
use super::{standard, tables_and_views};
use crate::declare::Rows;
use crate::{Names, Source};

struct Granted {
    grantor: String,
    grantee: String,
    privilege: Privilege,
    is_grantable: bool,
}

/// Picks the grants that one reader is shown.
struct Sieve<'a> {
    names: Names<'a>,
    enabled: Vec<RoleId>,
    shows_public: bool,
}

impl<'a> Sieve<'a> {
    fn new(names: Names<'a>, shows_public: bool) -> Self {
        Self { names, enabled: enabled(names), shows_public }
    }

    fn of(&self, kind: Securable, oid: u32) -> Vec<Granted> {
        self.among(&self.names.catalog.grants(kind, oid), kind, oid)
    }

    /// Those of `grants` on an object that apply to `kind`.
    fn among(&self, grants: &[Grant], kind: Securable, oid: u32) -> Vec<Granted> {
        let Names { catalog, viewpoint } = self.names;
        let mut shown = Vec::new();
        for grant in grants {
            let is_public = grant.grantee == RoleId::PUBLIC;
            let is_own = [grant.grantor, grant.grantee].iter().any(|it| self.enabled.contains(it));
            if !(is_own || (is_public && self.shows_public)) {
                continue;
            }
            let is_owner = !is_public && catalog.authority(grant.grantee, viewpoint.database).owns(oid);
            shown.extend(standard(grant.privileges & kind.privileges()).iter().map(|privilege| Granted {
                grantor: self.names.role_name(grant.grantor),
                grantee: if is_public { "PUBLIC".into() } else { self.names.role_name(grant.grantee) },
                privilege,
                is_grantable: is_owner || grant.grantable.contains(privilege),
            }));
        }
        shown
    }
}

fn enabled(names: Names<'_>) -> Vec<RoleId> {
    let reader = names.authority();
    names.catalog.roles().map(|role| role.id).filter(|&role| reader.has_privileges_of(role)).collect()
}

/// Pairs each item with each of its grants.
fn each<T: Copy>(
    items: impl Iterator<Item = T>,
    grants: impl Fn(T) -> Vec<Granted>,
) -> impl Iterator<Item = (T, Granted)> {
    items.flat_map(move |item| grants(item).into_iter().map(move |granted| (item, granted)))
}

fn on_tables(sieve @ Sieve { names, .. }: &Sieve<'_>, rows: &mut Rows) -> Result<()> {
    fill!(rows, for (table, granted) in each(tables_and_views(*names), |it| sieve.of(Securable::Table, it.oid())) => {
        grantor = granted.grantor,
        grantee = granted.grantee,
        table_catalog = names.database_name(),
        table_schema = names.schema_name(table.schema()),
        table_name = table.name(),
        privilege_type = granted.privilege.name(),
        is_grantable = granted.is_grantable,
        with_hierarchy = granted.privilege == Privilege::Select,
    })
}

fn on_columns(sieve @ Sieve { names, .. }: &Sieve<'_>, rows: &mut Rows) -> Result<()> {
    let granted = each(all_columns(*names), |(table, column)| {
        let mut grants = names.catalog.grants(Securable::Table, table.oid()).into_owned();
        names.catalog.column_grants(table.oid(), column.id).iter().for_each(|grant| grant.add_to(&mut grants));
        sieve.among(&grants, Securable::Column, table.oid())
    });
    fill!(rows, for ((table, column), granted) in granted => {
        grantor = granted.grantor,
        grantee = granted.grantee,
        table_catalog = names.database_name(),
        table_schema = names.schema_name(table.schema()),
        table_name = table.name(),
        column_name = &column.name,
        privilege_type = granted.privilege.name(),
        is_grantable = granted.is_grantable,
    })
}

fn on_routines(sieve @ Sieve { names, .. }: &Sieve<'_>, rows: &mut Rows) -> Result<()> {
    fill!(rows, for (routine, granted) in each(names.user_routines(), |it| sieve.of(Securable::Routine, it.oid)) => {
        grantor = granted.grantor,
        grantee = granted.grantee,
        specific_catalog = names.database_name(),
        specific_schema = names.schema_name(routine.schema),
        specific_name = specific_name(&routine.name, routine.oid),
        routine_catalog = names.database_name(),
        routine_schema = names.schema_name(routine.schema),
        routine_name = &routine.name,
        privilege_type = granted.privilege.name(),
        is_grantable = granted.is_grantable,
    })
}

fn on_sequences(sieve @ Sieve { names, .. }: &Sieve<'_>, rows: &mut Rows) -> Result<()> {
    let granted = each(names.sequences(), |sequence| sieve.of(Securable::Sequence, sequence.id.0));
    fill!(rows, for (sequence, granted) in granted.filter(|(_, granted)| granted.privilege == Privilege::Usage) => {
        grantor = granted.grantor,
        grantee = granted.grantee,
        object_catalog = names.database_name(),
        object_schema = names.schema_name(sequence.schema),
        object_name = &sequence.name,
        object_type = "SEQUENCE",
        privilege_type = granted.privilege.name(),
        is_grantable = granted.is_grantable,
    })
}

rows!(table_privileges, Reader, |source, rows| on_tables(&Sieve::new(source.names, true), rows));
rows!(role_table_grants, Reader, |source, rows| on_tables(&Sieve::new(source.names, false), rows));
rows!(column_privileges, Reader, |source, rows| on_columns(&Sieve::new(source.names, true), rows));
rows!(role_column_grants, Reader, |source, rows| on_columns(&Sieve::new(source.names, false), rows));
rows!(routine_privileges, Reader, |source, rows| on_routines(&Sieve::new(source.names, true), rows));
rows!(role_routine_grants, Reader, |source, rows| on_routines(&Sieve::new(source.names, false), rows));
rows!(usage_privileges, Reader, |source, rows| on_sequences(&Sieve::new(source.names, true), rows));
rows!(role_usage_grants, Reader, |source, rows| on_sequences(&Sieve::new(source.names, false), rows));

rows!(enabled_roles, Reader, |Source { names, .. }| for role in enabled(names) => {
    role_name = names.role_name(role),
});

fn memberships(names: Names<'_>, only_admin: bool, rows: &mut Rows) -> Result<()> {
    let members = enabled(names).into_iter().filter_map(|role| names.catalog.role(role));
    let all = members.flat_map(|member| member.member_of.iter().map(move |it| (member.id, it.role, it.admin)));
    let owner = names.catalog.owner(names.viewpoint.database.0);
    let implied = names.authority().has_privileges_of(owner).then_some((owner, RoleId::DATABASE_OWNER, false));
    fill!(rows, for (member, role, admin) in all.chain(implied).filter(|(.., admin)| *admin || !only_admin) => {
        grantee = names.role_name(member),
        role_name = names.role_name(role),
        is_grantable = admin,
    })
}

rows!(applicable_roles, Reader, |source, rows| memberships(source.names, false, rows));
rows!(administrable_role_authorizations, Reader, |source, rows| memberships(source.names, true, rows));
