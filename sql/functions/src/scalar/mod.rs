//! Every scalar function and operator, declared once by its SQL signature and a closure over plain values.

/// Declares a function. An `Option` argument is `None` if it is null or the overload lacks it. The closure gives
/// anything that is [`IntoValue`], and may use `?`. A name before the closure stands for the whole [`Call`].
#[macro_export]
macro_rules! scalar {
    ($registry:ident, $signatures:expr, |$($arg:ident: $ty:ty),+| $body:expr) => {
        $crate::scalar!($registry, $signatures, call, |$($arg: $ty),+| $body)
    };
    ($registry:ident, $signatures:expr, $call:ident, || $body:expr) => {
        $registry.add($signatures, |$call| $crate::IntoValue::into_value($body))
    };
    ($registry:ident, $signatures:expr, $call:ident, |$($arg:ident: $ty:ty),+| $body:expr) => {
        $registry.add($signatures, |$call| {
            let mut args = $call.args.iter();
            $(let $arg: $ty = $crate::next_arg(&mut args)?;)+
            $crate::IntoValue::into_value($body)
        })
    };
}

pub(crate) mod array;
mod bytes;
pub(crate) mod call;
mod connection;
pub(crate) mod datetime;
mod enums;
pub(crate) mod float;
mod format;
mod hash;
mod integer;
pub(crate) mod json;
mod matching;
mod network;
mod numeric;
mod picture;
pub(crate) mod sequence;
mod session;
mod sketch;
pub(crate) mod string;
#[cfg(test)]
mod tests;
mod text_search;
mod transcendental;
mod trigram;
mod unicode;
mod uuid;

pub use call::{Call, FromValue, IntoValue, next_arg};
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
    hash::declare(registry);
    unicode::declare(registry);
    uuid::declare(registry);
    enums::declare(registry);
    datetime::declare(registry);
    picture::declare(registry);
    sequence::declare(registry);
    session::declare(registry);
    registry.of_session(connection::declare);
    sketch::declare(registry);
    array::declare(registry);
    json::declare(registry);
    text_search::declare(registry);
    registry.of_session(trigram::declare);
    network::declare(registry);
}
