//! The snapshot of REPEATABLE READ, which has old rows and tables but never old roles or grants.

use std::ops::Deref;

use fulmar_state::Catalog;
use parking_lot::Mutex;

use crate::View;

pub(super) struct Held {
    taken: View,
    /// With the schema epoch of the catalog whose grants it has.
    reauthorized: Mutex<(u64, View)>,
}

impl Held {
    pub fn new(taken: View) -> Self {
        Self { reauthorized: Mutex::new((taken.catalog().schema_epoch(), taken.clone())), taken }
    }

    pub fn reauthorized(&self, latest: &Catalog) -> View {
        let (epoch, view) = &mut *self.reauthorized.lock();
        if *epoch != latest.schema_epoch() {
            let catalog = self.taken.catalog().reauthorized(latest);
            (*epoch, *view) = (latest.schema_epoch(), self.taken.clone().with_changes(Some(catalog.into()), None));
        }
        view.clone()
    }
}

impl Deref for Held {
    type Target = View;

    fn deref(&self) -> &View {
        &self.taken
    }
}
