//! Types, enums' labels and casts.

use fulmar_functions::{CastContext, cast_context};
use fulmar_types::Type;

use crate::Source;
use crate::built_in::{Procedure, Storage};
use crate::names::{NamedType, TypeOrigin};

/// Where PostgreSQL's begin.
const FIRST_CAST_OID: u32 = 10_000;

/// The columns of `pg_type` that an array and each origin fill in their own way.
struct Traits {
    kind: u8,
    category: u8,
    is_preferred: bool,
    storage: Storage,
    element: u32,
    subscript: &'static str,
    /// Those for input, output, receiving and sending, and for a modifier's input and output.
    functions: [&'static str; 6],
}

impl Traits {
    fn of(ty: NamedType<'_>) -> Self {
        let plain = |kind, category, storage, [input, output, receive, send]: [&'static str; 4]| {
            let functions = [input, output, receive, send, "", ""];
            Self { kind, category, is_preferred: false, storage, element: 0, subscript: "", functions }
        };
        let own = match ty.origin {
            TypeOrigin::Enum(_) => plain(b'e', b'E', Storage::ENUM, ["enum_in", "enum_out", "enum_recv", "enum_send"]),
            TypeOrigin::Row(_) => {
                plain(b'c', b'C', Storage::ROW, ["record_in", "record_out", "record_recv", "record_send"])
            }
            TypeOrigin::BuiltIn(built_in) => {
                let (element, subscript) = match Type::from_oid(built_in.oid) {
                    Some(Type::Name) => (Type::InternalChar.oid(), "raw_array_subscript_handler"),
                    Some(Type::Jsonb) => (0, "jsonb_subscript_handler"),
                    ty => ty.and_then(Type::element).map_or((0, ""), |ty| (ty.oid(), "array_subscript_handler")),
                };
                Self {
                    kind: built_in.kind,
                    category: built_in.category,
                    is_preferred: built_in.is_preferred,
                    storage: built_in.storage,
                    element,
                    subscript,
                    functions: std::array::from_fn(|at| built_in.functions.get(at).copied().unwrap_or_default()),
                }
            }
        };
        if !ty.is_array {
            return own;
        }
        let (element, [.., modifier_input, modifier_output]) = (ty.origin.oids().0, own.functions);
        let (kind, category) = if element == Type::Record.oid() { (b'p', b'P') } else { (b'b', b'A') };
        Self {
            kind,
            category,
            is_preferred: false,
            storage: own.storage.array(),
            element,
            subscript: "array_subscript_handler",
            functions: ["array_in", "array_out", "array_recv", "array_send", modifier_input, modifier_output],
        }
    }
}

rows!(pg_type, Definitions, |Source { catalog, names, .. }| for (ty, traits) in
    names.types().map(|ty| (ty, Traits::of(ty))) => {
    oid = ty.oid(),
    typname = &*ty.name(),
    typnamespace = ty.schema(),
    typowner = catalog.owner(ty.oid()),
    typlen = traits.storage.length,
    typbyval = traits.storage.is_by_value(),
    typtype = traits.kind,
    typcategory = traits.category,
    typispreferred = traits.is_preferred,
    typisdefined = true,
    typdelim = ',',
    typrelid = match ty.origin {
        TypeOrigin::Row(relation) if !ty.is_array => relation.oid(),
        _ => 0,
    },
    typsubscript = Procedure::oid_of(traits.subscript),
    typelem = traits.element,
    typarray = if ty.is_array { 0 } else { ty.origin.oids().1 },
    typinput = Procedure::oid_of(traits.functions[0]),
    typoutput = Procedure::oid_of(traits.functions[1]),
    typreceive = Procedure::oid_of(traits.functions[2]),
    typsend = Procedure::oid_of(traits.functions[3]),
    typmodin = Procedure::oid_of(traits.functions[4]),
    typmodout = Procedure::oid_of(traits.functions[5]),
    typalign = traits.storage.alignment,
    typstorage = traits.storage.strategy,
    typtypmod = -1,
    typcollation = traits.storage.collation,
    typacl = names.acl(ty.oid()),
});

rows!(pg_enum, Definitions, |Source { catalog, names, .. }| for (ty, (label, place)) in
    catalog.enum_types().filter(|ty| names.has_schema(ty.schema))
        .flat_map(|ty| ty.labels.iter().zip(1..).map(move |label| (ty, label))) => {
    oid = label.oid,
    enumtypid = ty.oid,
    enumsortorder = <f64 as From<u32>>::from(place),
    enumlabel = &label.text,
});

/// As in PostgreSQL, those that any type has by way of its text are left out.
fn casts() -> impl Iterator<Item = (u32, Type, Type, char)> {
    let pairs = Type::ALL.into_iter().flat_map(|from| Type::ALL.map(|to| (from, to)));
    (FIRST_CAST_OID..).zip(pairs).filter_map(|(oid, (from, to))| {
        let context = cast_context(from, to).filter(|_| from != to && !from.is_pseudo() && !to.is_pseudo())?;
        let letter = match context {
            CastContext::Implicit => 'i',
            _ if from.is_string() != to.is_string() => return None,
            CastContext::Assignment => 'a',
            CastContext::Explicit => 'e',
        };
        Some((oid, from, to, letter))
    })
}

rows!(pg_cast, Definitions, |_| for (oid, from, to, context) in casts() => {
    oid = oid,
    castsource = from.oid(),
    casttarget = to.oid(),
    castcontext = context,
    castmethod = 'i',
});
