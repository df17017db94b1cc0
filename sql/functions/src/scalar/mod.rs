//! Every scalar function and operator, declared once by its SQL signature and a closure over plain values.

/// Declares a function. An `Option` argument is `None` if it is null or the overload lacks it. The closure gives
/// anything that is [`IntoValue`], and may use `?`. A name before the closure stands for the whole [`Call`].
macro_rules! scalar {
    ($registry:ident, $signatures:expr, |$($arg:ident: $ty:ty),+| $body:expr) => {
        scalar!($registry, $signatures, call, |$($arg: $ty),+| $body)
    };
    ($registry:ident, $signatures:expr, $call:ident, |$($arg:ident: $ty:ty),+| $body:expr) => {
        $registry.add($signatures, |$call| {
            let mut args = $call.args.iter();
            $(let $arg: $ty = $crate::scalar::call::next_arg(&mut args)?;)+
            $crate::scalar::call::IntoValue::into_value($body)
        })
    };
}

mod array;
mod bytes;
mod call;
mod catalog;
pub(crate) mod datetime;
pub(crate) mod float;
mod format;
mod integer;
mod matching;
mod numeric;
mod picture;
mod sequence;
mod session;
mod sketch;
pub(crate) mod string;
#[cfg(test)]
mod tests;
mod transcendental;

pub(crate) use call::Call;
pub use format::quote_ident;
pub(crate) use integer::fit;
pub(crate) use matching::text_test;

use crate::registry::Registry;

pub(crate) fn declare(registry: &mut Registry) {
    integer::declare(registry);
    float::declare(registry);
    numeric::declare(registry);
    string::declare(registry);
    format::declare(registry);
    matching::declare(registry);
    bytes::declare(registry);
    datetime::declare(registry);
    picture::declare(registry);
    sequence::declare(registry);
    session::declare(registry);
    sketch::declare(registry);
    array::declare(registry);
    catalog::declare(registry);
}
