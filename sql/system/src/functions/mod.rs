//! The functions that read the catalog, and the others that tools use beside it.

mod absent;
mod constants;
mod describe;
mod input;
mod names;
mod privileges;
mod relations;
mod sizes;

use std::sync::{Arc, LazyLock};

use fulmar_functions::{Call, Declared, Function, Registry, cast_value};
use fulmar_types::{Error, Result, Style};

use crate::{LentNames, Names};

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

/// The cast from text to a `reg` type as a call, which can be delegated. SQL cannot name it.
pub fn name_lookup() -> &'static Function {
    static HIDDEN: LazyLock<Registry> = LazyLock::new(|| {
        Registry::new(|r| {
            reading(r.add("lookup(any) -> oid", |c| {
                let lent = |catalog| Arc::new(LentNames::new(catalog, c.context.viewpoint.clone())) as Arc<_>;
                let style = Style { names: c.context.catalog.clone().map(lent), ..c.context.style.clone() };
                cast_value(c.args[0].clone(), c.types[0], c.result, true, &style)
            }));
        })
    });
    &HIDDEN.all()[0]
}

/// Marks functions that call [`names`].
pub(crate) fn reading(declared: Declared<'_>) -> Declared<'_> {
    declared.stable().reads_catalog()
}

pub(crate) fn names<'a>(call: &Call<'a>) -> Result<Names<'a>> {
    let catalog = call.context.catalog.as_deref().ok_or_else(|| Error::unsupported("reading the catalog here"))?;
    Ok(Names::new(catalog, &call.context.viewpoint))
}
