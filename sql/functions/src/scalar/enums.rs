//! The labels of an enum. An argument gives the type, and may be null.

use fulmar_state::EnumType;
use fulmar_types::{Error, Result, SqlState, Type, Value};

use super::Call;
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "enum_first(anyenum) -> anyenum", c, || end_label(c, ranks(c)?.next())).lax().stable().reads_catalog();
    scalar!(r, "enum_last(anyenum) -> anyenum", c, || end_label(c, ranks(c)?.next_back()))
        .lax()
        .stable()
        .reads_catalog();
    scalar!(r, "enum_range(anyenum) -> anyarray", c, || Value::array(c.types[0], ranks(c)?.map(Value::Int)))
        .lax()
        .stable()
        .reads_catalog();
    scalar!(r, "enum_range(anyenum, anyenum) -> anyarray", c, |low: Option<i64>, high: Option<i64>| {
        let range = low.unwrap_or(i64::MIN)..=high.unwrap_or(i64::MAX);
        Value::array(c.types[0], ranks(c)?.filter(|rank| range.contains(rank)).map(Value::Int))
    })
    .lax()
    .stable()
    .reads_catalog();
}

fn enum_type<'a>(call: &Call<'a>) -> Result<&'a EnumType> {
    let (ty, catalog) = (call.types[0], call.context.catalog.as_ref());
    let found = if let Type::Enum(oid) = ty { catalog.and_then(|catalog| catalog.enum_type(oid)) } else { None };
    Ok(found.ok_or_else(|| Error::unsupported(format!("listing the labels of type {ty} here")))?)
}

fn ranks<'a>(call: &Call<'a>) -> Result<impl DoubleEndedIterator<Item = i64> + use<'a>> {
    Ok(enum_type(call)?.labels.iter().map(|label| label.rank))
}

fn end_label(call: &Call<'_>, rank: Option<i64>) -> Result<i64> {
    let message = || format!("enum {} contains no values", call.types[0]);
    rank.ok_or_else(|| Error::new(SqlState::ObjectNotInPrerequisiteState, message()))
}
