//! Functions that yield rows.
//!
//! They are [`Function`]s like any other, so names, overloads, defaults and polymorphism work alike. What sets one
//! apart is its [`Set`], whose body gives a lazy iterator in place of a value.

mod array;
mod rows;
mod series;
pub(crate) mod split;

use std::ops::Deref;

use fulmar_types::{Error, Result, Type, Value};

pub use self::rows::{IntoRow, IntoRows, Row, Rows};
use crate::Function;
use crate::delegate::delegated;
use crate::registry::{Declared, Registry};
use crate::scalar::Call;

/// Declares a set-returning function, with arguments and options (`.stable()`, `.lax()`, …) as for `scalar!`.
///
/// The result is a type, as in `unnest(anyarray) -> anyelement`, or named columns, as in
/// `json_each(json) -> key text, value json`. A result of `record` takes its columns from the query, which the body
/// finds in [`TableCall::columns`]. A name before the closure stands for that call.
///
/// The closure may use `?`, and gives `Ok` of anything iterable that owns its data. An item is a value for one
/// column, a tuple or [`Row`] for several, or a `Result` of either. A null argument gives no rows, unless `.lax()`.
#[macro_export]
macro_rules! table {
    ($registry:ident, $signatures:expr, |$($arg:ident: $ty:ty),+| $body:expr) => {
        $crate::table!($registry, $signatures, call, |$($arg: $ty),+| $body)
    };
    ($registry:ident, $signatures:expr, || $body:expr) => {
        $crate::table!($registry, $signatures, _call, || $body)
    };
    ($registry:ident, $signatures:expr, $call:ident, || $body:expr) => {
        $registry.add_table($signatures, |$call| $crate::table::rows_of($body))
    };
    ($registry:ident, $signatures:expr, $call:ident, |$($arg:ident: $ty:ty),+| $body:expr) => {
        $registry.add_table($signatures, |$call| {
            let mut args = $call.args.iter();
            $(let $arg: $ty = $crate::next_arg(&mut args)?;)+
            $crate::table::rows_of($body)
        })
    };
}

pub fn rows_of(rows: Result<impl IntoRows>) -> Result<Rows> {
    rows.map(IntoRows::into_rows)
}

type Body = fn(&TableCall<'_>) -> Result<Rows>;

#[derive(Clone)]
pub struct Set(Body);

pub struct TableCall<'a> {
    pub call: Call<'a>,
    /// The fields of a result that is a record, from the declaration, the arguments or a column definition list.
    /// Empty for other results, and if the query does not say.
    pub columns: &'a [(String, Type)],
}

impl<'a> Deref for TableCall<'a> {
    type Target = Call<'a>;

    fn deref(&self) -> &Call<'a> {
        &self.call
    }
}

impl Registry {
    /// What [`table!`] calls.
    pub fn add_table(&mut self, signatures: &'static str, body: Body) -> Declared<'_> {
        let misplaced = |_: &Call<'_>| Err(Error::internal("a set-returning function was evaluated as a scalar"));
        self.add(signatures, misplaced).each(|function| function.set = Some(Set(body)))
    }
}

impl Function {
    /// Starts a call of a set-returning function.
    pub fn rows(&self, call: &TableCall<'_>) -> Result<Rows> {
        let set = self.set.as_ref().ok_or_else(|| Error::internal("a scalar function was asked for rows"))?;
        match () {
            () if self.strict && call.args.iter().any(Value::is_null) => Ok(Rows::none()),
            () if self.is_delegated => delegated(call, |own| (set.0)(&TableCall { call: own, columns: call.columns })),
            () => (set.0)(call),
        }
    }
}

pub(crate) fn declare(registry: &mut Registry) {
    array::declare(registry);
    series::declare(registry);
    split::declare(registry);
}
