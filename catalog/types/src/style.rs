//! The session settings that text forms depend on.

use std::fmt::Debug;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::pg_type::ENUM_MARK;
use crate::{Error, RegKind, Result, TimeZone, Type};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Style {
    pub zone: TimeZone,
    pub date_format: DateFormat,
    pub date_order: DateOrder,
    pub interval_style: IntervalStyle,
    pub bytea_output: ByteaOutput,
    /// Above zero, floats print in their shortest exact form.
    pub extra_float_digits: i32,
    /// The instant that `now`, `today` and their like refer to, as a timestamp.
    pub now: i64,
    /// Set only for a statement that may read or print a type that [needs them](Type::needs_names).
    #[serde(skip)]
    pub names: Option<Arc<dyn Names>>,
}

impl Style {
    pub(crate) fn names_for(&self, ty: Type) -> Result<&dyn Names> {
        self.names.as_deref().ok_or_else(|| Error::unsupported(format!("reading a name as type {ty} here")))
    }
}

/// The names of the objects and enum labels that a statement can see.
pub trait Names: Debug + Send + Sync {
    /// `name` is spelt as in SQL: perhaps qualified, perhaps quoted.
    fn oid_of(&self, kind: RegKind, name: &str) -> Result<u32>;

    /// Quoted and qualified where it must be.
    fn name_of(&self, kind: RegKind, oid: u32) -> Option<String>;

    fn enum_label(&self, type_oid: u32, rank: i64) -> Option<String>;

    fn enum_rank(&self, type_oid: u32, label: &str) -> Result<i64>;
}

/// What is printed with no catalog shows an enum as `enum#OID`, and a value of one as `enum#OID(RANK)`. This puts their
/// names and labels into `text`.
pub fn name_enums(text: &mut String, names: &dyn Names) {
    if !text.contains(ENUM_MARK) {
        return;
    }
    let mut pieces = text.split(ENUM_MARK);
    let mut named = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match enum_at(piece, names) {
            Some((name, rest)) => named.extend([&name, rest]),
            None => named.extend([ENUM_MARK, piece]),
        }
    }
    *text = named;
}

/// The name or label for what follows a mark, and the rest of the text.
fn enum_at<'a>(text: &'a str, names: &dyn Names) -> Option<(String, &'a str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let oid = digits.parse().ok()?;
    match rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
        Some((rank, rest)) => Some((names.enum_label(oid, rank.parse().ok()?)?, rest)),
        None => Some((names.name_of(RegKind::Type, oid)?, rest)),
    }
}

impl Default for Style {
    fn default() -> Self {
        Self {
            zone: TimeZone::utc(),
            date_format: DateFormat::default(),
            date_order: DateOrder::default(),
            interval_style: IntervalStyle::default(),
            bytea_output: ByteaOutput::default(),
            extra_float_digits: 1,
            now: 0,
            names: None,
        }
    }
}

/// The first half of `DateStyle`: how dates print.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateFormat {
    #[default]
    Iso,
    Sql,
    Postgres,
    German,
}

/// The second half of `DateStyle`: how `01/02/03` is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    #[default]
    Mdy,
    Dmy,
    Ymd,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IntervalStyle {
    #[default]
    Postgres,
    PostgresVerbose,
    SqlStandard,
    Iso8601,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ByteaOutput {
    #[default]
    Hex,
    Escape,
}
