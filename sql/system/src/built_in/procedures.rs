//! The built-in functions and operators, from their declarations.
//!
//! One that PostgreSQL has too has its OID. Any other's comes from a hash of its signature, so that adding a function
//! seldom moves another.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use fulmar_functions::{Aggregate, Function, Signature, Volatility, WindowFunction, all_functions};
use fulmar_state::{FIRST_USER_OID, SchemaId};
use fulmar_types::{Pseudo, Type, key};

use super::{BuiltInType, lines, number};

/// Above all of PostgreSQL 18's.
const SPARE_OIDS: Range<u32> = 13_800..FIRST_USER_OID;
const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];

static FUNCTIONS: LazyLock<Listing> = LazyLock::new(|| {
    let of_kind = |kind| move |signature| Procedure::declared(signature, kind);
    let aggregates = Aggregate::ALL.iter().flat_map(|aggregate| aggregate.signatures()).map(of_kind('a'));
    let windows = WindowFunction::ALL.iter().flat_map(|function| function.signatures()).map(of_kind('w'));
    let support = lines(include_str!("../../data/support_functions.txt")).map(|mut words| {
        let [oid, name, result] = [(); 3].map(|()| words.next().expect("a function has an OID, a name and a result"));
        let (args, result) = (words.map(BuiltInType::oid_of).collect(), BuiltInType::oid_of(result));
        Procedure { oid: number(oid), ..Procedure::new(name, args, result) }
    });
    Listing::new(support.chain(scalars(false)).chain(aggregates).chain(windows).collect())
});

static OPERATORS: LazyLock<Listing> = LazyLock::new(|| {
    let has_own =
        |ty: &Type| !matches!(ty, Type::Unknown | Type::Varchar(_) | Type::Cidr | Type::Reg(_) | Type::PgNodeTree);
    let types = Type::ALL.into_iter().filter(|ty| ty.is_comparable()).filter(has_own);
    let types = types.chain([Pseudo::AnyArray, Pseudo::AnyEnum].map(Type::Pseudo));
    let comparisons =
        types.flat_map(|ty| COMPARISONS.map(|name| Procedure::new(name, vec![ty.oid(); 2], Type::Bool.oid())));
    Listing::new(scalars(true).chain(comparisons).collect())
});

fn scalars(operators: bool) -> impl Iterator<Item = Procedure> {
    let functions = all_functions().iter().chain(crate::functions().all());
    functions.filter(move |function| function.is_operator() == operators).map(Procedure::scalar)
}

/// A row of `pg_proc` or of `pg_operator`. Types are by OID.
pub struct Procedure {
    pub oid: u32,
    pub name: &'static str,
    /// `prokind`.
    pub kind: char,
    /// A variadic one's last is the array.
    pub args: Vec<u32>,
    /// The type of each variadic argument, or 0.
    pub variadic: u32,
    pub result: u32,
    pub returns_set: bool,
    pub outputs: &'static [(&'static str, Type)],
    pub strict: bool,
    /// `provolatile`.
    pub volatility: char,
    /// `None` for one that SQL cannot call by name.
    pub signature: Option<&'static Signature>,
}

impl Procedure {
    fn new(name: &'static str, args: Vec<u32>, result: u32) -> Self {
        Self {
            oid: 0,
            name,
            kind: 'f',
            args,
            variadic: 0,
            result,
            returns_set: false,
            outputs: &[],
            strict: true,
            volatility: 'i',
            signature: None,
        }
    }

    fn declared(signature: &'static Signature, kind: char) -> Self {
        let oid = |ty: Type| if ty == Type::Unknown { Type::Pseudo(Pseudo::Any).oid() } else { ty.oid() };
        let mut args: Vec<_> = signature.args.iter().copied().map(oid).collect();
        let variadic = signature.args.last().copied().filter(|_| signature.variadic);
        if let Some((last, array)) = args.last_mut().zip(variadic.and_then(Type::array)) {
            *last = array.oid();
        }
        Self {
            kind,
            variadic: variadic.map_or(0, oid),
            outputs: &signature.columns,
            strict: false,
            signature: Some(signature),
            ..Self::new(signature.name, args, oid(signature.result))
        }
    }

    fn scalar(function: &'static Function) -> Self {
        let declared = Self::declared(&function.signature, if function.collects { 'a' } else { 'f' });
        let volatility = match function.volatility {
            Volatility::Immutable => 'i',
            Volatility::Stable => 's',
            Volatility::Volatile => 'v',
        };
        Self { returns_set: function.set.is_some(), strict: function.strict, volatility, ..declared }
    }

    pub(crate) fn functions() -> &'static [Self] {
        &FUNCTIONS.by_name
    }

    pub(crate) fn operators() -> &'static [Self] {
        &OPERATORS.by_name
    }

    pub fn with_oid(oid: u32) -> Option<&'static Self> {
        FUNCTIONS.with_oid(oid)
    }

    pub(crate) fn operator_with_oid(oid: u32) -> Option<&'static Self> {
        OPERATORS.with_oid(oid)
    }

    /// `list` is that of the functions or of the operators.
    pub(crate) fn named(list: &'static [Self], name: &str) -> &'static [Self] {
        &list[list.partition_point(|other| other.name < name)..list.partition_point(|other| other.name <= name)]
    }

    /// Of a function with one overload, or 0.
    pub(crate) fn oid_of(name: &str) -> u32 {
        let functions = Self::functions();
        functions.binary_search_by_key(&name, |function| function.name).map_or(0, |position| functions[position].oid)
    }

    pub fn schema(&self) -> SchemaId {
        Self::schema_of(self.name)
    }

    pub(crate) fn schema_of(name: &str) -> SchemaId {
        if name.starts_with("_pg_") { SchemaId::INFORMATION_SCHEMA } else { SchemaId::PG_CATALOG }
    }
}

struct Listing {
    by_name: Vec<Procedure>,
    positions: HashMap<u32, usize>,
}

impl Listing {
    fn new(mut by_name: Vec<Procedure>) -> Self {
        by_name.sort_by(|left, right| (left.name, &left.args).cmp(&(right.name, &right.args)));
        by_name.dedup_by(|later, earlier| (later.name, &later.args) == (earlier.name, &earlier.args));
        let (known, mut taken) = (postgresql_oids(), HashSet::new());
        for procedure in by_name.iter_mut().filter(|procedure| procedure.oid == 0) {
            procedure.oid = known.get(&(procedure.name, procedure.args.clone())).copied().unwrap_or_else(|| {
                let start = key::hash(format!("{}{:?}", procedure.name, procedure.args).as_bytes());
                let mut spare = SPARE_OIDS.cycle().skip(start as usize % SPARE_OIDS.len()).take(SPARE_OIDS.len());
                spare.find(|&oid| taken.insert(oid)).expect("there are fewer functions than spare OIDs")
            });
        }
        let positions = by_name.iter().enumerate().map(|(position, procedure)| (procedure.oid, position)).collect();
        Self { by_name, positions }
    }

    fn with_oid(&self, oid: u32) -> Option<&Procedure> {
        self.positions.get(&oid).map(|&position| &self.by_name[position])
    }
}

fn postgresql_oids() -> HashMap<(&'static str, Vec<u32>), u32> {
    let overloads = lines(include_str!("../../data/oids.txt")).flat_map(|mut words| {
        let name = words.next().expect("a line starts with a name");
        words.map(move |overload| {
            let (args, oid) = overload.split_once('=').expect("an overload has an OID");
            ((name, args.split_terminator(',').map(BuiltInType::oid_of).collect()), number(oid))
        })
    });
    overloads.collect()
}
