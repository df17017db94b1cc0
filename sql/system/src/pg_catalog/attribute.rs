//! The columns of tables. A dropped one leaves a gap in the numbers, and no row.

use fulmar_state::{Catalog, Column, TableId};
use fulmar_types::Type;

use super::class::tables;

const DEFAULT_COLLATION: u32 = 100;
const C_COLLATION: u32 = 950;

fn columns(catalog: &Catalog) -> impl Iterator<Item = (TableId, &Column)> {
    tables(catalog).flat_map(|table| table.columns.iter().map(|column| (table.id, column)))
}

/// `typalign`, which like the next two says how PostgreSQL would hold the type.
fn alignment(ty: Type) -> char {
    match (ty, ty.length()) {
        (Type::Name | Type::Uuid, _) | (_, 1) => 'c',
        (_, 2) => 's',
        (_, 8 | 16) => 'd',
        _ => 'i',
    }
}

fn storage(ty: Type) -> char {
    match ty {
        Type::Numeric(_) => 'm',
        _ if ty.length() < 0 => 'x',
        _ => 'p',
    }
}

fn collation(ty: Type) -> u32 {
    match ty {
        Type::Array(element) => collation(element.ty()),
        Type::Name => C_COLLATION,
        _ if ty.is_string() => DEFAULT_COLLATION,
        _ => 0,
    }
}

system_table!(pg_catalog.pg_attribute, oid = 1249, |catalog| for (table, column) in columns(catalog) => {
    attrelid: Oid = table,
    attname: Name = &column.name,
    atttypid: Oid = column.ty.oid(),
    attlen: Int2 = column.ty.length(),
    attnum: Int2 = column.id as i16,
    atttypmod: Int4 = column.ty.modifier(),
    attndims: Int2 = i16::from(matches!(column.ty, Type::Array(_))),
    attbyval: Bool = matches!(column.ty.length(), 1..=8),
    attalign: Char = alignment(column.ty),
    attstorage: Char = storage(column.ty),
    attcompression: Char = '\0',
    attnotnull: Bool = column.not_null,
    atthasdef: Bool = column.default.is_some() || column.generated.is_some(),
    atthasmissing: Bool = !column.missing.is_null(),
    attidentity: Char = column.identity.map_or('\0', |identity| if identity.always { 'a' } else { 'd' }),
    attgenerated: Char = column.generated.as_ref().map_or('\0', |_| 's'),
    attisdropped: Bool = false,
    attislocal: Bool = true,
    attinhcount: Int2 = 0,
    attcollation: Oid = collation(column.ty),
    attstattarget: Int2 | Null = None::<i16>,
    attoptions: Texts | Null = None::<Vec<String>>,
    attfdwoptions: Texts | Null = None::<Vec<String>>,
});
