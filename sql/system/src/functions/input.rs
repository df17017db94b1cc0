//! Whether a text can be read as a type, for queries that clean data.

use fulmar_functions::{Call, Registry, scalar, table};
use fulmar_types::{Error, Result, name_enums, parse_text};

use super::{names, reading};

pub(super) fn declare(r: &mut Registry) {
    reading(scalar!(r, "pg_input_is_valid(text, text) -> bool", c, |text: &str, ty: &str| {
        fault(c, text, ty)?.is_none()
    }));
    let info = "pg_input_error_info(value text, type_name text) \
        -> message text, detail text, hint text, sql_error_code text";
    reading(table!(r, info, c, |text: &str, ty: &str| {
        let fields = fault(c, text, ty)?.map(|error| error.fields().clone());
        Ok([fields.map_or((None, None, None, None), |fields| {
            (Some(fields.message), fields.detail, fields.hint, Some(fields.state.code()))
        })])
    }));
}

/// Fails only if the type is at fault.
fn fault(call: &Call<'_>, text: &str, type_name: &str) -> Result<Option<Error>> {
    let (names, style) = (names(call)?, &call.context.style);
    let (oid, modifier) = names.read_type(type_name)?;
    let ty = names.type_with_oid(oid).ok_or_else(|| Error::unsupported(format!("type {type_name}")))?;
    let mut fault = parse_text(text, ty.with_modifier(modifier), style).err();
    if let Some((fault, names)) = fault.as_mut().zip(style.names.as_deref()) {
        name_enums(&mut fault.fields_mut().message, names);
    }
    Ok(fault)
}
