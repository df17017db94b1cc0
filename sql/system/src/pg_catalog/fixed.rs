//! The kinds of object of which no more can be made.

use std::collections::BTreeMap;

use fulmar_state::{RoleId, SchemaId};

use crate::built_in::*;

fn method_oid(name: &str) -> Option<u32> {
    ACCESS_METHODS.iter().find(|method| method.1 == name).map(|method| method.0)
}

rows!(pg_am, Definitions, |_| for (oid, name, handler) in ACCESS_METHODS => {
    oid = oid,
    amname = name,
    amhandler = Procedure::oid_of(handler),
    amtype = if oid == HEAP { 't' } else { 'i' },
});

rows!(pg_opclass, Definitions, |_| for class in OperatorClass::all() => {
    oid = class.oid,
    opcmethod = method_oid(class.method),
    opcname = class.name,
    opcnamespace = SchemaId::PG_CATALOG,
    opcowner = RoleId::BOOTSTRAP,
    opcfamily = class.family,
    opcintype = class.input,
    opcdefault = class.is_default,
});

rows!(pg_opfamily, Definitions, |_| for (family, class) in
    OperatorClass::all().iter().map(|class| (class.family, class)).collect::<BTreeMap<_, _>>() => {
    oid = family,
    opfmethod = method_oid(class.method),
    opfname = class.family_name,
    opfnamespace = SchemaId::PG_CATALOG,
    opfowner = RoleId::BOOTSTRAP,
});

rows!(pg_collation, Definitions, |_| for collation in COLLATIONS => {
    oid = collation.oid,
    collname = collation.name,
    collnamespace = SchemaId::PG_CATALOG,
    collowner = RoleId::BOOTSTRAP,
    collprovider = collation.provider,
    collisdeterministic = true,
    collencoding = if collation.provider == 'b' { UTF8 } else { -1 },
    collcollate = (collation.provider == 'c').then_some(collation.locale),
    collctype = (collation.provider == 'c').then_some(collation.locale),
    colllocale = (collation.provider == 'b').then_some(collation.locale),
});

rows!(pg_language, Definitions, |_| for (oid, name) in [(INTERNAL_LANGUAGE, "internal"), (SQL_LANGUAGE, "sql")] => {
    oid = oid,
    lanname = name,
    lanowner = RoleId::BOOTSTRAP,
    lanpltrusted = oid == SQL_LANGUAGE,
});

rows!(pg_tablespace, Definitions, |_| for (oid, name) in
    [(DEFAULT_TABLESPACE, "pg_default"), (GLOBAL_TABLESPACE, "pg_global")] => {
    oid = oid,
    spcname = name,
    spcowner = RoleId::BOOTSTRAP,
});

rows!(pg_ts_config, Definitions, |_| for name in ["simple"] => {
    oid = SIMPLE_CONFIGURATION,
    cfgname = name,
    cfgnamespace = SchemaId::PG_CATALOG,
    cfgowner = RoleId::BOOTSTRAP,
    cfgparser = DEFAULT_PARSER,
});

// All kinds of token but blanks, tags, protocols and entities.
rows!(pg_ts_config_map, Definitions, |_| for token in (1..=11).chain(15..=22) => {
    mapcfg = SIMPLE_CONFIGURATION,
    maptokentype = token,
    mapseqno = 1,
    mapdict = SIMPLE_DICTIONARY,
});

rows!(pg_ts_dict, Definitions, |_| for name in ["simple"] => {
    oid = SIMPLE_DICTIONARY,
    dictname = name,
    dictnamespace = SchemaId::PG_CATALOG,
    dictowner = RoleId::BOOTSTRAP,
    dicttemplate = SIMPLE_TEMPLATE,
});

rows!(pg_ts_parser, Definitions, |_| for name in ["default"] => {
    oid = DEFAULT_PARSER,
    prsname = name,
    prsnamespace = SchemaId::PG_CATALOG,
});

rows!(pg_ts_template, Definitions, |_| for name in ["simple"] => {
    oid = SIMPLE_TEMPLATE,
    tmplname = name,
    tmplnamespace = SchemaId::PG_CATALOG,
});
