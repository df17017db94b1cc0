//! Functions that give or search an array.

use fulmar_types::{Element, Error, SqlState, Type, Value};

use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "current_schemas(bool) -> name[]", c, |with_implicit: bool| {
        let implicit = with_implicit.then_some("pg_catalog");
        Element::Name.array(implicit.into_iter().chain([&*c.context.schema]).map(|name| Value::Text(name.into())))
    })
    .stable()
    .total();
    // As in PostgreSQL, a name that is sought among texts, or the reverse, is compared as a text.
    let position = "array_position(T, text) -> int4; array_position(T, text, int4) -> int4 for T in name[] text[]";
    scalar!(r, position, c, |array: Option<&[u8]>, sought: &Value, start: Option<i64>| {
        let (Some(array), Type::Array(element)) = (array, c.types[0]) else { return Ok(Value::Null) };
        if c.args.len() > 2 && start.is_none() {
            return Err(Error::new(SqlState::NullValueNotAllowed, "initial position must not be null"));
        }
        let mut numbered = (1..).zip(element.elements(array));
        numbered.find(|(position, value)| Some(*position) >= start && value == sought).map(|found| Value::Int(found.0))
    })
    .lax();
}
