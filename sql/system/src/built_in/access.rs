//! The methods and operator classes that an index may name.

use std::sync::LazyLock;

use fulmar_types::{Pseudo, Type};

use super::{BuiltInType, lines, number};

/// The access method that PostgreSQL gives every table.
pub(crate) const HEAP: u32 = 2;

/// Each with its OID, its name and its handler's.
pub(crate) const ACCESS_METHODS: [(u32, &str, &str); 8] = [
    (HEAP, "heap", "heap_tableam_handler"),
    (403, "btree", "bthandler"),
    (405, "hash", "hashhandler"),
    (783, "gist", "gisthandler"),
    (2742, "gin", "ginhandler"),
    (4000, "spgist", "spghandler"),
    (3580, "brin", "brinhandler"),
    (9020, "bloom", "blhandler"),
];

static CLASSES: LazyLock<Vec<OperatorClass>> = LazyLock::new(|| {
    let class = |words: Vec<&'static str>| match words[..] {
        [oid, method, name, input, family, family_name, ref rest @ ..] => OperatorClass {
            oid: number(oid),
            method,
            name,
            input: BuiltInType::oid_of(input),
            family: number(family),
            family_name,
            is_default: !rest.is_empty(),
        },
        _ => panic!("{words:?} is no operator class"),
    };
    lines(include_str!("../../data/operator_classes.txt")).map(|words| class(words.collect())).collect()
});

pub struct OperatorClass {
    pub oid: u32,
    pub method: &'static str,
    pub name: &'static str,
    pub is_default: bool,
    pub(crate) input: u32,
    pub(crate) family: u32,
    pub(crate) family_name: &'static str,
}

impl OperatorClass {
    pub(crate) fn all() -> &'static [Self] {
        &CLASSES
    }

    pub fn accepts(&self, ty: Type) -> bool {
        self.input == Self::input_for(ty)
    }

    fn input_for(ty: Type) -> u32 {
        let family = match ty {
            Type::Array(_) | Type::Int2Vector => Type::Pseudo(Pseudo::AnyArray),
            Type::Enum(_) => Type::Pseudo(Pseudo::AnyEnum),
            Type::Varchar(_) => Type::Text,
            Type::Cidr => Type::Inet,
            Type::Reg(_) => Type::Oid,
            _ => ty,
        };
        family.oid()
    }
}

/// A Bloom filter takes whatever can be hashed.
fn find_class(method: &str, fits: impl Fn(&OperatorClass) -> bool) -> Option<&'static OperatorClass> {
    let method = if method == "bloom" { "hash" } else { method };
    CLASSES.iter().find(|class| fits(class) && class.method == method)
}

pub fn operator_class(method: &str, name: &str) -> Option<&'static OperatorClass> {
    find_class(method, |class| class.name == name)
}

pub fn default_operator_class(method: &str, ty: Type) -> Option<&'static OperatorClass> {
    let input = OperatorClass::input_for(ty);
    find_class(method, |class| class.input == input && class.is_default)
}
