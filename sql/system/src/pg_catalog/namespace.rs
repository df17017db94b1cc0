//! Databases, schemas and extensions.

use fulmar_state::{Extension, RoleId, SchemaId};

use crate::built_in::{DEFAULT_TABLESPACE, FULMAR_EXTENSION, UTF8};
use crate::{Names, Source};

/// Text sorts by code point, and has Unicode's letter cases.
const LOCALE: &str = "C.UTF-8";
const FULMAR_VERSION: &str = "1.0";

rows!(pg_database, Definitions, |Source { catalog, names, .. }| for database in catalog.databases() => {
    oid = database.id,
    datname = &database.name,
    datdba = catalog.owner(database.id.0),
    encoding = UTF8,
    datlocprovider = 'b',
    datallowconn = database.allows_connections,
    datconnlimit = database.connection_limit,
    dattablespace = DEFAULT_TABLESPACE,
    datcollate = LOCALE,
    datctype = LOCALE,
    datlocale = LOCALE,
    datacl = names.acl(database.id.0),
});

rows!(pg_namespace, Definitions, |Source { catalog, names, .. }| for schema in names.schemas() => {
    oid = schema,
    nspname = names.schema_name(schema),
    nspowner = catalog.owner(schema.0),
    nspacl = names.acl(schema.0),
});

rows!(pg_extension, Definitions, |Source { catalog, names, .. }|
    for _ in [()] => {
        oid = FULMAR_EXTENSION,
        extname = "fulmar",
        extowner = RoleId::BOOTSTRAP,
        extnamespace = SchemaId::PG_CATALOG,
        extversion = FULMAR_VERSION,
    }
    for extension in names.extensions() => {
        oid = extension.oid,
        extname = &extension.name,
        extowner = catalog.owner(extension.oid),
        extnamespace = extension.schema,
        extrelocatable = true,
        extversion = &extension.version,
    }
);

fn installed_version<'a>(names: Names<'a>, name: &str) -> Option<&'a String> {
    names.extensions().find(|extension| extension.name == name).map(|extension| &extension.version)
}

rows!(pg_available_extensions, Definitions, |Source { names, .. }| for (name, version, comment) in
    Extension::AVAILABLE => {
    name = name,
    default_version = version,
    installed_version = installed_version(names, name),
    comment = comment,
});

rows!(pg_available_extension_versions, Definitions, |Source { names, .. }| for (name, version, comment) in
    Extension::AVAILABLE => {
    name = name,
    version = version,
    installed = installed_version(names, name).is_some(),
    superuser = true,
    trusted = true,
    relocatable = true,
    comment = comment,
});
