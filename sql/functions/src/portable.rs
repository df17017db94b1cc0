//! Expressions that another node can evaluate, with no session and no catalog.

use fulmar_types::{Style, Type};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::clause::CLAUSES;
use crate::construct::CONSTRUCTS;
use crate::registry::BUILT_IN;
use crate::{Construct, Context, ElementTest, Expr, ExprKind, Function, Optimizations, Quantifier, Volatility};

/// Names an overload by what it is, and not by its place, which another release may have changed.
#[derive(Serialize, Deserialize)]
struct Name {
    name: String,
    args: Vec<Type>,
    variadic: bool,
    spreads: bool,
    construct: Option<Construct>,
}

impl Name {
    fn of(function: &Function) -> Self {
        let (name, args) = (function.name.to_owned(), function.args.clone());
        Self { name, args, variadic: function.variadic, spreads: function.spreads, construct: function.construct }
    }

    fn find(&self) -> Option<&'static Function> {
        let mut overloads = [&*BUILT_IN, &*CLAUSES, &*CONSTRUCTS].into_iter().flat_map(|all| all.named(&self.name));
        let found = overloads
            .find(|it| it.args == self.args && it.variadic == self.variadic && it.construct == self.construct)?;
        if self.spreads { found.over_array.as_deref() } else { Some(found) }
    }
}

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Name::of(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for &'static Function {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = Name::deserialize(deserializer)?;
        name.find().ok_or_else(|| de::Error::custom(format!("there is no function {}", name.name)))
    }
}

impl Function {
    /// Whether another node finds it by name, and gets the same result however often it calls it.
    pub fn is_portable(&self) -> bool {
        self.volatility != Volatility::Volatile
            && !(self.reads_catalog || self.acts_for_user || self.reads_session)
            && Name::of(self).find() == Some(self)
    }
}

impl Expr {
    /// Whether it has the same value under the [`PortableContext`] of `context`.
    pub fn is_portable(&self, context: &Context) -> bool {
        let may_hold_names = |ty: Type| {
            let ty = ty.element().unwrap_or(ty);
            ty.needs_names() || (ty == Type::Record && context.style.names.is_some())
        };
        let handles_names = |expr: &Self| expr.children().into_iter().chain([expr]).any(|it| may_hold_names(it.ty));
        !self.contains(&|expr| match &expr.kind {
            ExprKind::Call(function, _)
            | ExprKind::Quantified(Quantifier { test: ElementTest::Call { function, .. }, .. }, ..) => {
                !function.is_portable() || handles_names(expr)
            }
            ExprKind::Cast { .. } => handles_names(expr),
            _ => false,
        })
    }
}

/// All of a [`Context`] that portable expressions and scans read.
#[derive(Clone, Serialize, Deserialize)]
pub struct PortableContext {
    style: Style,
    transaction_time: i64,
    statement_time: i64,
    version: u64,
    last_commit: Option<u64>,
    pub optimizations: Optimizations,
    prefetch: bool,
}

impl From<&Context> for PortableContext {
    fn from(context: &Context) -> Self {
        let &Context { transaction_time, statement_time, version, last_commit, optimizations, prefetch, .. } = context;
        let style = context.style.clone();
        Self { style, transaction_time, statement_time, version, last_commit, optimizations, prefetch }
    }
}

impl From<PortableContext> for Context {
    fn from(context: PortableContext) -> Self {
        let PortableContext { style, transaction_time, statement_time, version, last_commit, optimizations, prefetch } =
            context;
        Self {
            style,
            transaction_time,
            statement_time,
            version,
            last_commit,
            optimizations,
            prefetch,
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{all_functions, functions_named};

    #[test]
    fn every_overload_has_a_name_of_its_own() {
        let twins = all_functions().iter().filter_map(|function| function.over_array.as_deref());
        for function in all_functions().iter().chain(twins).chain(CONSTRUCTS.all()) {
            assert_eq!(Name::of(function).find(), Some(function));
        }
    }

    #[test]
    fn functions_of_the_session_or_the_catalog_stay_on_their_node() {
        for name in ["current_setting", "pg_backend_pid", "current_user", "show_limit", "random", "nextval"] {
            let overloads = functions_named(name);
            assert!(!overloads.is_empty() && !overloads.iter().any(Function::is_portable), "{name}");
        }
        for name in ["lower", "date_trunc", "to_char", "similarity"] {
            assert!(functions_named(name).iter().all(Function::is_portable), "{name}");
        }
    }
}
