//! Schemas.

use super::OWNER;
use crate::schemas;

system_table!(pg_catalog.pg_namespace, oid = 2615, |catalog| for (id, name) in schemas(catalog) => {
    oid: Oid = id,
    nspname: Name = name,
    nspowner: Oid = OWNER,
});
