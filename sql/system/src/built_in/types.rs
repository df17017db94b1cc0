//! What `pg_type` says of the built-in types. Some are there only for functions to name: no value has them.

use std::collections::HashMap;
use std::sync::LazyLock;

use fulmar_types::Type;

use super::{lines, number};

static TYPES: LazyLock<Vec<BuiltInType>> = LazyLock::new(|| {
    lines(include_str!("../../data/types.txt")).map(|words| BuiltInType::new(words.collect())).collect()
});

static BY_OID: LazyLock<HashMap<u32, &BuiltInType>> =
    LazyLock::new(|| TYPES.iter().flat_map(|ty| [(ty.oid, ty), (ty.array, ty)]).filter(|(oid, _)| *oid != 0).collect());

pub(crate) struct BuiltInType {
    pub oid: u32,
    pub name: &'static str,
    /// 0 if it has none.
    pub array: u32,
    /// `typtype`.
    pub kind: u8,
    pub category: u8,
    pub is_preferred: bool,
    pub storage: Storage,
    /// Those for input, output, receiving and sending, and then for a modifier's input and output.
    pub functions: Vec<&'static str>,
}

/// How PostgreSQL would hold a value, which `pg_type` and `pg_attribute` both tell.
#[derive(Clone, Copy)]
pub(crate) struct Storage {
    pub length: i16,
    pub alignment: u8,
    pub strategy: u8,
    pub collation: u32,
}

impl BuiltInType {
    fn new(words: Vec<&'static str>) -> Self {
        let [oid, name, array, letters, length, collation, ref functions @ ..] = words[..] else {
            panic!("{words:?} is no type")
        };
        let letter = |position: usize| letters.as_bytes()[position];
        Self {
            oid: number(oid),
            name,
            array: number(array),
            kind: letter(0),
            category: letter(1),
            is_preferred: letters.ends_with('*'),
            storage: Storage {
                length: number(length),
                alignment: letter(2),
                strategy: letter(3),
                collation: number(collation),
            },
            functions: functions.to_vec(),
        }
    }

    pub fn all() -> &'static [Self] {
        &TYPES
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        TYPES.iter().find(|ty| ty.name == name)
    }

    pub fn with_own_or_array_oid(oid: u32) -> Option<&'static Self> {
        BY_OID.get(&oid).copied()
    }

    /// Of a type or an array that a file in `data/` names.
    pub(super) fn oid_of(name: &str) -> u32 {
        let found = Self::named(name.trim_start_matches('_')).unwrap_or_else(|| panic!("no type is named {name}"));
        if name.starts_with('_') { found.array } else { found.oid }
    }
}

impl Storage {
    pub const ENUM: Self = Self { length: 4, alignment: b'i', strategy: b'p', collation: 0 };
    pub const ROW: Self = Self { length: -1, alignment: b'd', strategy: b'x', collation: 0 };

    pub fn of(ty: Type) -> Self {
        match ty {
            Type::Array(element) => Self::of(element.ty()).array(),
            _ => BuiltInType::with_own_or_array_oid(ty.oid()).map_or(Self::ENUM, |ty| ty.storage),
        }
    }

    pub fn array(self) -> Self {
        Self { length: -1, alignment: if self.alignment == b'd' { b'd' } else { b'i' }, strategy: b'x', ..self }
    }

    pub fn is_by_value(self) -> bool {
        matches!(self.length, 1 | 2 | 4 | 8)
    }
}
