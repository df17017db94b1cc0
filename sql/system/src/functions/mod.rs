//! The functions that read the catalog, and the others that tools use beside it.

mod absent;
mod constants;
mod describe;
mod input;
mod names;
mod privileges;
mod relations;
mod sizes;

use std::sync::LazyLock;

use fulmar_functions::{Call, Declared, Registry};
use fulmar_types::{Error, Result};

use crate::Names;

static FUNCTIONS: LazyLock<Registry> = LazyLock::new(|| {
    Registry::new(|registry| {
        absent::declare(registry);
        constants::declare(registry);
        input::declare(registry);
        describe::declare(registry);
        names::declare(registry);
        privileges::declare(registry);
        relations::declare(registry);
        sizes::declare(registry);
        crate::definition::declare(registry);
    })
});

pub fn functions() -> &'static Registry {
    &FUNCTIONS
}

/// Marks functions that call [`names`].
pub(crate) fn reading(declared: Declared<'_>) -> Declared<'_> {
    declared.stable().reads_catalog()
}

pub(crate) fn names<'a>(call: &Call<'a>) -> Result<Names<'a>> {
    let catalog = call.context.catalog.as_deref().ok_or_else(|| Error::unsupported("reading the catalog here"))?;
    Ok(Names::new(catalog, &call.context.viewpoint))
}
