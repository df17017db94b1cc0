//! Holds declared functions, and finds them by name.

use std::ops::Range;
use std::sync::LazyLock;

use fulmar_types::{Result, Type, Value};
use hashbrown::HashMap;

use crate::scalar::{self, Call};
use crate::vector::Specialize;
use crate::{Construct, Function, Signature, Volatility};

pub(crate) static BUILT_IN: LazyLock<Registry> = LazyLock::new(|| {
    Registry::new(|registry| {
        scalar::declare(registry);
        crate::table::declare(registry);
    })
});

/// The functions and operators of this crate, in the order of their names.
pub fn all_functions() -> &'static [Function] {
    BUILT_IN.all()
}

/// Every overload of a function, by its name in lower case, or of an operator, by its symbol.
pub fn functions_named(name: &str) -> &'static [Function] {
    BUILT_IN.named(name)
}

/// The overload declared with exactly these types, modifiers aside.
pub fn function_taking(name: &str, args: &[Type]) -> Option<&'static Function> {
    functions_named(name).iter().find(|function| function.args.iter().copied().eq(args.iter().map(|ty| ty.base())))
}

/// A crate keeps its functions in one of these, in a static.
pub struct Registry {
    functions: Vec<Function>,
    by_name: HashMap<&'static str, Range<usize>>,
}

/// The overloads of one declaration. They start out immutable, strict and fallible.
pub struct Declared<'a>(&'a mut [Function]);

impl Registry {
    pub fn new(declare: impl FnOnce(&mut Self)) -> Self {
        let mut registry = Self { functions: Vec::new(), by_name: HashMap::new() };
        declare(&mut registry);
        registry.functions.sort_by_key(|function| function.name);
        for (position, function) in registry.functions.iter_mut().enumerate() {
            registry.by_name.entry(function.name).or_insert(position..position).end += 1;
            function.over_array = function.variadic.then(|| Box::new(function.spreading()));
            function.over_array.iter_mut().for_each(|twin| twin.add_delegated_twin());
            function.add_delegated_twin();
        }
        registry
    }

    pub fn all(&self) -> &[Function] {
        &self.functions
    }

    pub fn named(&self, name: &str) -> &[Function] {
        self.by_name.get(name).map_or(&[], |range| &self.functions[range.clone()])
    }

    /// For declarations of which all but the immutable may ask [`Context::session`](crate::Context::session).
    pub(crate) fn of_session(&mut self, declare: impl FnOnce(&mut Self)) {
        let start = self.functions.len();
        declare(self);
        Declared(&mut self.functions[start..]).each(|it| it.reads_session = it.volatility != Volatility::Immutable);
    }

    /// See [`Signature`] for the form of `declaration`.
    pub fn add(&mut self, declaration: &'static str, body: fn(&Call<'_>) -> Result<Value>) -> Declared<'_> {
        let start = self.functions.len();
        self.functions.extend(Signature::parse(declaration).into_iter().map(|signature| Function {
            reads_catalog: signature.result.needs_names() || signature.args.iter().any(|ty| ty.needs_names()),
            signature,
            volatility: Volatility::Immutable,
            strict: true,
            compares: false,
            collects: false,
            spreads: false,
            over_array: None,
            acts_for_user: false,
            reads_session: false,
            delegated: None,
            is_delegated: false,
            set: None,
            construct: None,
            fallible: true,
            body,
            specialize: None,
        }));
        Declared(&mut self.functions[start..])
    }
}

impl Declared<'_> {
    pub(crate) fn each(self, change: impl Fn(&mut Function)) -> Self {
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

    /// See [`Function::collects`].
    pub fn collects(self) -> Self {
        self.each(|function| function.collects = true)
    }

    pub fn reads_catalog(self) -> Self {
        self.each(|function| function.reads_catalog = true)
    }

    pub(crate) fn acts_for_user(self) -> Self {
        self.each(|function| function.acts_for_user = true)
    }

    pub(crate) fn construct(self, construct: Construct) -> Self {
        self.each(|function| function.construct = Some(construct))
    }

    pub(crate) fn kernel(self, specialize: Specialize) -> Self {
        self.each(|function| function.specialize = Some(specialize))
    }
}
