//! Views of a catalog that has no log behind it, for simulations that apply entries themselves.

use std::path::Path;
use std::sync::Arc;

use fulmar_raft::RealDisk;
use fulmar_state::{Catalog, LeaseId};

use crate::files::{Cache, Files, Store};
use crate::{Options, View};

/// It keeps layouts as a [`Database`](crate::Database) does. Planning and pruning read nothing, so the files that the
/// catalog describes need not exist.
pub struct Viewer(Files);

impl Viewer {
    /// Lays out every table, as a server does when it starts.
    pub fn new(catalog: &Catalog, options: &Options) -> Self {
        let store = Store::open(Arc::new(RealDisk), Path::new(""), &options.store, options.reserved_bytes);
        Self(Files::new(store, LeaseId::default(), Cache::new(options.cache_bytes), catalog, options))
    }

    /// Of the catalog that it was last given, or a later version of it.
    pub fn view(&self, catalog: &Arc<Catalog>) -> View {
        let (catalog, layouts) = self.0.pin(|| catalog.clone());
        self.0.free_retired();
        View::new(catalog, layouts)
    }
}
