//! The functions of sequences. The counters themselves are the session's to supply.

use std::sync::LazyLock;

use fulmar_state::Privilege::{self, Select, Update, Usage};
use fulmar_state::{Catalog, Privileges, Securable, Sequence, TableId};
use fulmar_types::{Error, RegKind, Result, SqlState, Value};

use super::Call;
use crate::Sequences;
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "nextval(regclass) -> int8", c, |oid: i64| counters(c)?.next(permitted(c, oid, &[Usage, Update])?))
        .volatile();
    let setval = "setval(regclass, int8) -> int8; setval(regclass, int8, bool) -> int8";
    scalar!(r, setval, c, |oid: i64, value: i64, called: Option<bool>| {
        counters(c)?.set(permitted(c, oid, &[Update])?, value, called.unwrap_or(true)).map(|()| value)
    })
    .volatile();
    scalar!(r, "currval(regclass) -> int8", c, |oid: i64| {
        let Sequence { id, name, .. } = permitted(c, oid, &[Usage, Select])?;
        counters(c)?.current(Some(*id)).ok_or_else(|| undefined(&format!("currval of sequence \"{name}\"")))
    })
    .volatile();
    r.add("lastval() -> int8", |c| counters(c)?.current(None).map(Value::Int).ok_or_else(|| undefined("lastval")))
        .volatile();
}

/// `nextval` for an identity column, which takes no privilege on the sequence. SQL cannot name it.
pub fn next_identity() -> &'static crate::Function {
    static HIDDEN: LazyLock<Registry> = LazyLock::new(|| {
        Registry::new(|r| {
            scalar!(r, "nextval(regclass) -> int8", c, |oid: i64| counters(c)?.next(sequence(c, oid)?)).volatile();
        })
    });
    &HIDDEN.all()[0]
}

/// The user must have one of `privileges`.
fn permitted<'a>(call: &Call<'a>, oid: i64, privileges: &[Privilege]) -> Result<&'a Sequence> {
    let (sequence, catalog, viewpoint) = (sequence(call, oid)?, catalog(call)?, &call.context.viewpoint);
    let held = || catalog.authority(viewpoint.user, viewpoint.database).privileges(Securable::Sequence, sequence.id.0);
    if catalog.is_superuser(viewpoint.user) || !(held() & Privileges::of(privileges)).is_empty() {
        return Ok(sequence);
    }
    Err(Error::new(SqlState::InsufficientPrivilege, format!("permission denied for sequence {}", sequence.name)))
}

fn unavailable() -> Error {
    Error::unsupported("using a sequence here")
}

fn undefined(what: &str) -> Error {
    Error::new(SqlState::ObjectNotInPrerequisiteState, format!("{what} is not yet defined in this session"))
}

fn counters<'a>(call: &Call<'a>) -> Result<&'a dyn Sequences> {
    call.context.sequences.as_deref().ok_or_else(unavailable)
}

fn catalog<'a>(call: &Call<'a>) -> Result<&'a Catalog> {
    call.context.catalog.as_deref().ok_or_else(unavailable)
}

fn sequence<'a>(call: &Call<'a>, oid: i64) -> Result<&'a Sequence> {
    if let Some(sequence) = catalog(call)?.sequence(TableId(oid as u32)) {
        return Ok(sequence);
    }
    Err(match call.context.style.names.as_ref().and_then(|names| names.name_of(RegKind::Class, oid as u32)) {
        Some(name) => Error::new(SqlState::WrongObjectType, format!("\"{name}\" is not a sequence")),
        None => Error::new(SqlState::UndefinedTable, format!("relation with OID {oid} does not exist")),
    })
}
