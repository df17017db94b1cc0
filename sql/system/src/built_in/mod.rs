//! The objects that every database has, under PostgreSQL's OIDs.
//!
//! The longer lists are in `data/`. They are constants of the program, so a malformed one panics, in every test.

mod access;
mod procedures;
mod types;

use std::str::{FromStr, SplitAsciiWhitespace};

pub(crate) use self::access::{ACCESS_METHODS, HEAP};
pub use self::access::{OperatorClass, default_operator_class, operator_class};
pub use self::procedures::Procedure;
pub(crate) use self::types::{BuiltInType, Storage};

pub(crate) const UTF8: i32 = 6;
pub(crate) const DEFAULT_TABLESPACE: u32 = 1663;
pub(crate) const GLOBAL_TABLESPACE: u32 = 1664;
pub(crate) const INTERNAL_LANGUAGE: u32 = 12;
pub(crate) const SQL_LANGUAGE: u32 = 14;
pub(crate) use fulmar_types::text_search::SIMPLE_CONFIGURATION;
pub(crate) const SIMPLE_DICTIONARY: u32 = 3765;
pub(crate) const SIMPLE_TEMPLATE: u32 = 3727;
pub(crate) const DEFAULT_PARSER: u32 = 3722;
/// The schema `fulmar` and its tables are the members of an extension, which keeps them out of dumps.
pub(crate) const FULMAR_EXTENSION: u32 = 9099;

pub(crate) struct Collation {
    pub oid: u32,
    pub name: &'static str,
    /// `d` for the database's own, `c` for the C library's, `b` for PostgreSQL's.
    pub provider: char,
    pub locale: &'static str,
}

pub(crate) const COLLATIONS: [Collation; 5] = [
    Collation { oid: 100, name: "default", provider: 'd', locale: "" },
    Collation { oid: 950, name: "C", provider: 'c', locale: "C" },
    Collation { oid: 951, name: "POSIX", provider: 'c', locale: "POSIX" },
    Collation { oid: 962, name: "ucs_basic", provider: 'b', locale: "C" },
    Collation { oid: 811, name: "pg_c_utf8", provider: 'b', locale: "C.UTF-8" },
];

/// The OIDs of the tables that others refer to, as in `classid`.
pub(crate) mod class {
    pub const ATTRDEF: u32 = 2604;
    pub const AUTHID: u32 = 1260;
    pub const CLASS: u32 = 1259;
    pub const CONSTRAINT: u32 = 2606;
    pub const DATABASE: u32 = 1262;
    pub const DEFAULT_ACL: u32 = 826;
    pub const EXTENSION: u32 = 3079;
    pub const NAMESPACE: u32 = 2615;
    pub const PROC: u32 = 1255;
    pub const REWRITE: u32 = 2618;
    pub const TYPE: u32 = 1247;
}

/// The words of each line of a file in `data/`, after the comment that heads it.
pub(crate) fn lines(file: &'static str) -> impl Iterator<Item = SplitAsciiWhitespace<'static>> {
    file.lines().skip_while(|line| !line.is_empty()).skip(1).map(str::split_ascii_whitespace)
}

pub(crate) fn number<T: FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| panic!("{word} is no number"))
}
