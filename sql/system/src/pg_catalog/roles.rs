//! Roles, their memberships and settings, and grants that no object holds. No table shows a password's verifier.

use std::collections::BTreeMap;
use std::sync::Arc;

use fulmar_state::{Catalog, DatabaseId, Object, Role, RoleId, SchemaId, Securable};

use super::class::acl;
use crate::built_in::class;
use crate::declare::unless_empty;
use crate::{Relation, Source, SystemTable};

const MASK: &str = "********";

fn users(catalog: &Catalog) -> impl Iterator<Item = &Arc<Role>> {
    catalog.roles().filter(|role| role.login)
}

/// Those for every database.
fn settings(role: &Role) -> Option<Vec<String>> {
    let general = role.settings.iter().filter(|setting| setting.database.is_none());
    unless_empty(general.map(|setting| format!("{}={}", setting.name, setting.value)))
}

rows!(pg_authid, Definitions, |Source { catalog, .. }| for role in catalog.roles() => {
    oid = role.id,
    rolname = &role.name,
    rolsuper = role.superuser,
    rolinherit = role.inherit,
    rolcreaterole = role.create_role,
    rolcreatedb = role.create_database,
    rolcanlogin = role.login,
    rolreplication = role.replication,
    rolbypassrls = role.bypass_row_security,
    rolconnlimit = role.connection_limit,
    rolvaliduntil = role.valid_until,
});

rows!(pg_roles, Definitions, |Source { catalog, .. }| for role in catalog.roles() => {
    oid = role.id,
    rolname = &role.name,
    rolsuper = role.superuser,
    rolinherit = role.inherit,
    rolcreaterole = role.create_role,
    rolcreatedb = role.create_database,
    rolcanlogin = role.login,
    rolreplication = role.replication,
    rolbypassrls = role.bypass_row_security,
    rolconnlimit = role.connection_limit,
    rolvaliduntil = role.valid_until,
    rolpassword = MASK,
    rolconfig = settings(role),
});

macro_rules! user_rows {
    ($name:ident, $password:expr) => {
        rows!($name, Definitions, |Source { catalog, .. }| for role in users(catalog) => {
            usename = &role.name,
            usesysid = role.id,
            usecreatedb = role.create_database,
            usesuper = role.superuser,
            userepl = role.replication,
            usebypassrls = role.bypass_row_security,
            passwd = $password,
            valuntil = role.valid_until,
            useconfig = settings(role),
        });
    };
}

user_rows!(pg_user, MASK);
user_rows!(pg_shadow, None::<&str>);

rows!(pg_group, Definitions, |Source { catalog, .. }| for group in catalog.roles().filter(|role| !role.login) => {
    groname = &group.name,
    grosysid = group.id,
    grolist = catalog.dependents(group.id.0).filter_map(|user| catalog.role(RoleId(user.oid)))
        .map(|member| member.id).collect::<Vec<_>>(),
});

rows!(pg_auth_members, Definitions, |Source { catalog, .. }| for (member, membership) in
    catalog.roles().flat_map(|role| role.member_of.iter().map(|membership| (role.id, membership))) => {
    oid = membership.oid,
    roleid = membership.role,
    member = member,
    grantor = membership.grantor,
    admin_option = membership.admin,
    inherit_option = membership.inherit,
    set_option = membership.set,
});

fn all_settings(catalog: &Catalog) -> BTreeMap<(DatabaseId, RoleId), Vec<String>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    let mut add = |key, name: &str, value: &str| all.entry(key).or_default().push(format!("{name}={value}"));
    for database in catalog.databases() {
        database.settings.iter().for_each(|(name, value)| add((database.id, RoleId::PUBLIC), name, value));
    }
    for role in catalog.roles() {
        for setting in &role.settings {
            add((setting.database.unwrap_or(DatabaseId(0)), role.id), &setting.name, &setting.value);
        }
    }
    all
}

rows!(pg_db_role_setting, Definitions, |Source { catalog, .. }| for ((database, role), settings) in
    all_settings(catalog) => {
    setdatabase = database,
    setrole = role,
    setconfig = settings,
});

rows!(pg_default_acl, Definitions, |Source { catalog, viewpoint, names, .. }| for defaults in
    catalog.objects().filter_map(|object| if let Object::DefaultGrants(it) = object { Some(it) } else { None })
        .filter(|defaults| defaults.database == viewpoint.database) => {
    oid = defaults.oid,
    defaclrole = defaults.role,
    defaclnamespace = defaults.schema.unwrap_or(SchemaId(0)),
    defaclobjtype = match defaults.kind {
        Securable::Sequence => 'S',
        Securable::Routine => 'f',
        Securable::Type => 'T',
        Securable::Schema => 'n',
        Securable::Table | Securable::Column | Securable::Database => 'r',
    },
    defaclacl = names.acl_items(&defaults.grants),
});

// A dump leaves out the grants that are listed here.
rows!(pg_init_privs, Definitions, |Source { names, .. }|
    for (schema, _) in SchemaId::SYSTEM => {
        objoid = schema,
        classoid = class::NAMESPACE,
        privtype = 'i',
        initprivs = fulmar_state::Properties::of_open_schema(RoleId::BOOTSTRAP).grants.map(|it| names.acl_items(&it)),
    }
    for system in SystemTable::all() => {
        objoid = system.table.id,
        classoid = class::CLASS,
        privtype = 'i',
        initprivs = acl(names, Relation::System(system)),
    }
);
