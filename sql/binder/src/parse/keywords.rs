//! Which words may be names.

/// Whether an unquoted word cannot name a table or a column.
pub(crate) fn is_reserved(word: &str) -> bool {
    RESERVED.binary_search(&word).is_ok() || is_reserved_except_for_functions(word)
}

pub(super) fn is_reserved_except_for_functions(word: &str) -> bool {
    FUNCTION_NAMES.binary_search(&word).is_ok()
}

/// Whether an unquoted word names an output column only after AS.
pub(super) fn needs_as(word: &str) -> bool {
    NOT_BARE_LABELS.binary_search(&word).is_ok()
}

/// Whether one of PostgreSQL's statements starts with this word.
pub(super) fn starts_statement(word: &str) -> bool {
    OTHER_STATEMENTS.binary_search(&word).is_ok()
}

#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "all", "analyse", "analyze", "and", "any", "array", "as", "asc", "asymmetric", "both", "case", "cast", "check",
    "collate", "column", "constraint", "create", "current_catalog", "current_date", "current_role", "current_time",
    "current_timestamp", "current_user", "default", "deferrable", "desc", "distinct", "do", "else", "end", "except",
    "false", "fetch", "for", "foreign", "from", "grant", "group", "having", "in", "initially", "intersect", "into",
    "lateral", "leading", "limit", "localtime", "localtimestamp", "not", "null", "offset", "on", "only", "or", "order",
    "placing", "primary", "references", "returning", "select", "session_user", "some", "symmetric", "system_user",
    "table", "then", "to", "trailing", "true", "union", "unique", "user", "using", "variadic", "when", "where",
    "window", "with",
];

#[rustfmt::skip]
const FUNCTION_NAMES: &[&str] = &[
    "authorization", "binary", "collation", "concurrently", "cross", "current_schema", "freeze", "full", "ilike",
    "inner", "is", "isnull", "join", "left", "like", "natural", "notnull", "outer", "overlaps", "right", "similar",
    "tablesample", "verbose",
];

#[rustfmt::skip]
const NOT_BARE_LABELS: &[&str] = &[
    "array", "as", "char", "character", "create", "day", "except", "fetch", "filter", "for", "from", "grant", "group",
    "having", "hour", "intersect", "into", "isnull", "limit", "minute", "month", "notnull", "offset", "on", "order",
    "over", "overlaps", "precision", "returning", "second", "to", "union", "varying", "where", "window", "with",
    "within", "without", "year",
];

#[rustfmt::skip]
const OTHER_STATEMENTS: &[&str] = &[
    "call", "checkpoint", "cluster", "do",
    "grant", "import", "listen", "load", "notify", "reassign", "refresh",
    "revoke", "security",
];

#[cfg(test)]
#[test]
fn the_lists_are_sorted() {
    for list in [RESERVED, FUNCTION_NAMES, NOT_BARE_LABELS, OTHER_STATEMENTS] {
        assert!(list.is_sorted(), "{list:?}");
    }
}
