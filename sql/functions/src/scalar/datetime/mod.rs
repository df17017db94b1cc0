//! Dates, times and intervals. A function is stable if it reads the session's time zone.

mod construct;
mod extract;
mod field;
mod operators;
mod time_tz;
mod truncate;

pub(crate) use field::Field;
pub(crate) use operators::zone_named;
pub(crate) use truncate::{bin, bin_stride};

use crate::registry::Registry;

pub(super) fn declare(registry: &mut Registry) {
    operators::declare(registry);
    construct::declare(registry);
    extract::declare(registry);
    time_tz::declare(registry);
    truncate::declare(registry);
}
