//! What a function of any kind takes and gives, and the text that declares it.
//!
//! `name alias(type, name type = literal, type...) -> type [for T in type type]`, with `;` between several. A result
//! may also be a list of columns, `-> key text, value json`. Types go by their names in `pg_type`.

use fulmar_types::{Style, Type, Value, parse_text};

/// One overload.
///
/// An argument of [`Type::Unknown`] is PostgreSQL's `"any"`: a value of any type matches it, never exactly, and is
/// passed with no cast. A [`Type::Pseudo`] is polymorphic, as in PostgreSQL.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub name: &'static str,
    /// Types without modifiers.
    pub args: Vec<Type>,
    /// Whether the last of `args` stands for one or more arguments, which `VARIADIC` may give as one array.
    pub variadic: bool,
    /// A name for each of `args`, if they may be given as `name => value`; else empty.
    pub arg_names: Vec<&'static str>,
    /// What the caller passes for each of the last `defaults.len()` arguments, if it is left out.
    pub defaults: Vec<Value>,
    /// `record` if there are several `columns`.
    pub result: Type,
    /// PostgreSQL's `OUT` parameters.
    pub columns: Vec<(&'static str, Type)>,
}

impl Signature {
    /// Declarations are constants of the program, so a malformed one panics, in every test.
    pub fn parse(declaration: &'static str) -> Vec<Self> {
        let (signatures, variants) = declaration.split_once(" for T in ").unwrap_or((declaration, "any"));
        let mut overloads = Vec::new();
        for text in signatures.split(';') {
            let (names, rest) = text.split_once('(').expect("a signature has arguments");
            let (args, result) = rest.split_once(") -> ").expect("a signature has a result");
            for variant in variants.split_whitespace().take(if rest.contains('T') { usize::MAX } else { 1 }) {
                let overload = Self::unnamed(args, result, variant);
                overloads.extend(names.split_whitespace().map(|name| Self { name, ..overload.clone() }));
            }
        }
        overloads
    }

    fn unnamed(args: &'static str, result: &'static str, variant: &str) -> Self {
        let (variadic, args, results) =
            (args.ends_with("..."), parameters(args.trim_end_matches('.'), variant), parameters(result, variant));
        Self {
            name: "",
            args: args.iter().map(|arg| arg.ty).collect(),
            variadic,
            arg_names: args.iter().filter_map(|arg| arg.name).collect(),
            defaults: args.into_iter().filter_map(|arg| arg.default).collect(),
            result: if let [only] = &results[..] { only.ty } else { Type::Record },
            columns: results.iter().filter_map(|column| Some((column.name?, column.ty))).collect(),
        }
    }

    /// The types that a call with `count` arguments must give them, or `None` if it cannot have so many.
    pub fn arg_types(&self, count: usize) -> Option<Vec<Type>> {
        let declared = self.args.len();
        let fits = count + self.defaults.len() >= declared && (count <= declared || self.variadic);
        fits.then(|| (0..count).map(|position| self.args[position.min(declared - 1)]).collect())
    }

    /// What `declared`, the result's type or a column's, stands for once the arguments have been cast to `given`.
    pub fn concrete(&self, declared: Type, given: &[Type]) -> Type {
        let Type::Pseudo(wanted) = declared else { return declared };
        let element = self.args.iter().zip(given).find_map(|(&arg, &given)| match arg {
            Type::Pseudo(arg) if arg.is_compatible() != wanted.is_compatible() => None,
            Type::Pseudo(arg) if arg.is_array() => given.element(),
            Type::Pseudo(_) => Some(given),
            _ => None,
        });
        let element = element.map(Type::base);
        if wanted.is_array() { element.and_then(Type::array) } else { element }.unwrap_or(declared)
    }

    pub fn is_operator(&self) -> bool {
        self.name.bytes().all(|byte| b"+-*/<>=~!@#%^&|`?".contains(&byte))
    }
}

struct Parameter {
    name: Option<&'static str>,
    ty: Type,
    default: Option<Value>,
}

fn parameters(list: &'static str, variant: &str) -> Vec<Parameter> {
    let parameter = |text: &'static str| {
        let (head, default) = text.split_once(" = ").map_or((text, None), |(head, default)| (head, Some(default)));
        let mut words = head.split_whitespace().rev();
        let ty = type_named(&words.next().expect("a parameter has a type").replace('T', variant));
        let default = default.map(|literal| match literal.trim() {
            "null" => Value::Null,
            text => parse_text(text.trim_matches('\''), ty, &Style::default()).expect("a default fits its type"),
        });
        Parameter { name: words.next(), ty, default }
    };
    list.split_terminator(',').map(parameter).collect()
}

fn type_named(name: &str) -> Type {
    if name == "any" { Type::Unknown } else { Type::named(name).unwrap_or_else(|| panic!("no type is named {name}")) }
}
