//! The rows of PostgreSQL 18's catalogs. A table that is not listed here is empty.

mod attribute;
mod class;
mod constraint;
mod depend;
mod description;
mod fixed;
mod listings;
mod namespace;
mod roles;
mod routines;
mod sessions;
mod statistics;
mod time_zones;
mod types;

pub(crate) use self::class::live_rows;
pub(crate) use self::routines::result_oid;
use crate::declare::Filler;

pub(crate) const FILLERS: &[Filler] = &[
    attribute::pg_attribute,
    attribute::pg_attrdef,
    class::pg_class,
    class::pg_index,
    class::pg_sequence,
    class::pg_rewrite,
    constraint::pg_constraint,
    depend::pg_depend,
    depend::pg_shdepend,
    description::pg_description,
    description::pg_shdescription,
    fixed::pg_am,
    fixed::pg_opclass,
    fixed::pg_opfamily,
    fixed::pg_collation,
    fixed::pg_language,
    fixed::pg_tablespace,
    fixed::pg_ts_config,
    fixed::pg_ts_config_map,
    fixed::pg_ts_dict,
    fixed::pg_ts_parser,
    fixed::pg_ts_template,
    listings::pg_tables,
    listings::pg_views,
    listings::pg_matviews,
    listings::pg_indexes,
    listings::pg_sequences,
    namespace::pg_database,
    namespace::pg_namespace,
    namespace::pg_extension,
    namespace::pg_available_extensions,
    namespace::pg_available_extension_versions,
    roles::pg_authid,
    roles::pg_roles,
    roles::pg_user,
    roles::pg_shadow,
    roles::pg_group,
    roles::pg_auth_members,
    roles::pg_db_role_setting,
    roles::pg_default_acl,
    roles::pg_init_privs,
    routines::pg_proc,
    routines::pg_aggregate,
    routines::pg_operator,
    sessions::pg_stat_activity,
    sessions::pg_stat_ssl,
    sessions::pg_locks,
    sessions::pg_settings,
    sessions::pg_prepared_statements,
    sessions::pg_cursors,
    statistics::pg_stat_all_tables,
    statistics::pg_stat_sys_tables,
    statistics::pg_stat_user_tables,
    statistics::pg_stat_xact_all_tables,
    statistics::pg_stat_xact_sys_tables,
    statistics::pg_stat_xact_user_tables,
    statistics::pg_statio_all_tables,
    statistics::pg_statio_sys_tables,
    statistics::pg_statio_user_tables,
    statistics::pg_statio_all_sequences,
    statistics::pg_statio_user_sequences,
    statistics::pg_stat_all_indexes,
    statistics::pg_stat_user_indexes,
    statistics::pg_statio_all_indexes,
    statistics::pg_statio_user_indexes,
    statistics::pg_stat_database,
    statistics::pg_stat_database_conflicts,
    time_zones::pg_timezone_names,
    time_zones::pg_timezone_abbrevs,
    types::pg_type,
    types::pg_enum,
    types::pg_cast,
];
