//! Finds functions by name, and reads the signatures that declare them.

use std::sync::LazyLock;

use fulmar_types::{Element, Result, Type, Value};
use hashbrown::HashMap;

use crate::scalar::{self, Call};
use crate::vector::Specialize;
use crate::{Function, Volatility};

static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let mut registry = Registry::default();
    scalar::declare(&mut registry);
    registry.functions
});

static BY_NAME: LazyLock<HashMap<&'static str, Vec<&'static Function>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for function in all_functions() {
        by_name.entry(function.name).or_default().push(function);
    }
    by_name
});

pub(crate) fn all_functions() -> &'static [Function] {
    &FUNCTIONS
}

/// Every overload of a function, by its name in lower case, or of an operator, by its symbol.
pub fn functions_named(name: &str) -> &'static [&'static Function] {
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

/// The overload declared with exactly these types, modifiers aside.
pub fn function_taking(name: &str, args: &[Type]) -> Option<&'static Function> {
    let declared = |function: &&Function| function.args.iter().copied().eq(args.iter().map(|ty| ty.base()));
    functions_named(name).iter().copied().find(declared)
}

#[derive(Default)]
pub(crate) struct Registry {
    functions: Vec<Function>,
}

/// The overloads of one declaration. They start out immutable, strict and fallible.
pub(crate) struct Declared<'a>(&'a mut [Function]);

impl Registry {
    /// Declares `name alias(type, name type = 0, type...) -> type [for T in type type]`; `;` separates several.
    ///
    /// Signatures are this crate's own constants, so a malformed one panics, in every test.
    pub fn add(&mut self, signatures: &'static str, body: fn(&Call<'_>) -> Result<Value>) -> Declared<'_> {
        let start = self.functions.len();
        let (signatures, variants) = signatures.split_once(" for T in ").unwrap_or((signatures, "any"));
        for signature in signatures.split(';') {
            let (names, rest) = signature.split_once('(').expect("a signature has arguments");
            let (args, result) = rest.split_once(") -> ").expect("a signature has a result");
            let variadic = args.ends_with("...");
            let args: Vec<Vec<&str>> =
                args.trim_end_matches('.').split_terminator(',').map(|arg| arg.split_whitespace().collect()).collect();
            for variant in variants.split_whitespace().take(if signature.contains('T') { usize::MAX } else { 1 }) {
                let resolve = |name: &str| type_named(if name == "T" { variant } else { name });
                let zero = |ty| if ty == Type::Float8 { Value::Float(0.0) } else { Value::Int(0) };
                let named = || args.iter().filter(|words| words.len() > 1);
                self.functions.extend(names.split_whitespace().map(|name| Function {
                    name,
                    args: args.iter().map(|words| resolve(words[usize::from(words.len() > 1)])).collect(),
                    variadic,
                    arg_names: named().map(|words| words[0]).collect(),
                    defaults: named().filter(|w| w.ends_with(&["=", "0"])).map(|w| zero(resolve(w[1]))).collect(),
                    result: resolve(result),
                    volatility: Volatility::Immutable,
                    strict: true,
                    compares: false,
                    reads_catalog: signature.contains("regclass"),
                    fallible: true,
                    body,
                    specialize: None,
                }));
            }
        }
        Declared(&mut self.functions[start..])
    }
}

impl Declared<'_> {
    fn each(self, change: impl Fn(&mut Function)) -> Self {
        self.0.iter_mut().for_each(change);
        self
    }

    pub fn stable(self) -> Self {
        self.each(|function| function.volatility = Volatility::Stable)
    }

    pub fn volatile(self) -> Self {
        self.each(|function| function.volatility = Volatility::Volatile)
    }

    /// The body sees null arguments.
    pub fn lax(self) -> Self {
        self.each(|function| function.strict = false)
    }

    /// No arguments make it raise an error.
    pub fn total(self) -> Self {
        self.each(|function| function.fallible = false)
    }

    pub fn compares(self) -> Self {
        self.each(|function| function.compares = true)
    }

    pub fn reads_catalog(self) -> Self {
        self.each(|function| function.reads_catalog = true)
    }

    pub fn kernel(self, specialize: Specialize) -> Self {
        self.each(|function| function.specialize = Some(specialize))
    }
}

fn type_named(name: &str) -> Type {
    match name {
        "any" => Type::Unknown,
        "bool" => Type::Bool,
        "int2" => Type::Int2,
        "int4" => Type::Int4,
        "int8" => Type::Int8,
        "float4" => Type::Float4,
        "float8" => Type::Float8,
        "numeric" => Type::Numeric(None),
        "text" => Type::Text,
        "bpchar" => Type::Char(None),
        "bytea" => Type::Bytea,
        "date" => Type::Date,
        "time" => Type::Time(None),
        "timestamp" => Type::Timestamp(None),
        "timestamptz" => Type::Timestamptz(None),
        "interval" => Type::Interval,
        "uuid" => Type::Uuid,
        "hll" => Type::Hll,
        "ddsketch" => Type::DdSketch,
        "oid" => Type::Oid,
        "regclass" => Type::RegClass,
        "name" => Type::Name,
        "name[]" => Type::Array(Element::Name),
        "text[]" => Type::Array(Element::Text),
        _ => panic!("no type is named {name:?}"),
    }
}
