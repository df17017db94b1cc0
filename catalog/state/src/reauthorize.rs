//! Puts the latest roles and grants into an older catalog, so that holding a snapshot keeps no power that has been revoked.

use std::sync::Arc;

use crate::{Catalog, Object, Properties, RoleId};

impl Catalog {
    /// Views and functions are as in `latest` too, since today's owner and grants are not for yesterday's body. One that
    /// has come to need what this catalog lacks, like anything that has been dropped, keeps its owner and loses its grants.
    pub fn reauthorized(&self, latest: &Self) -> Self {
        let mut catalog = self.clone();
        let is_outdated = |old: &&Object| match (old, latest.object(old.oid())) {
            (Object::Role(_), None) => true,
            (Object::Role(_) | Object::View(_) | Object::Routine(_), Some(new)) => new != *old,
            _ => false,
        };
        let can_follow = |&oid: &u32| {
            latest.role(RoleId(oid)).is_some()
                || latest.dependencies(oid).iter().all(|used| used.on.oid == oid || self.contains(used.on))
        };
        let new_roles = latest.roles().map(|role| role.id.0).filter(|&oid| self.object(oid).is_none());
        let changed = self.objects().filter(is_outdated).map(Object::oid).chain(new_roles);
        let (replaced, left_behind): (Vec<u32>, Vec<u32>) = changed.partition(can_follow);
        replaced.iter().for_each(|&oid| catalog.strike_out(oid));
        for &oid in &replaced {
            match latest.object(oid) {
                Some(new) => catalog.objects.insert(oid, new.clone()),
                None => catalog.objects.remove(&oid),
            };
            catalog.enter(oid);
        }

        for (&oid, new) in &latest.properties {
            if self.properties.get(&oid).map_or_else(|| self.securable(oid).is_some(), |old| !Arc::ptr_eq(old, new)) {
                catalog.properties.insert(oid, new.clone());
            }
        }
        let is_dropped = |&oid: &u32| self.securable(oid).is_some() && latest.securable(oid).is_none();
        for oid in self.properties.keys().copied().filter(is_dropped).chain(left_behind) {
            let closed = Properties { grants: Some(Vec::new()), ..Properties::owned_by(self.owner(oid)) };
            catalog.properties.insert(oid, Arc::new(closed));
        }
        // Both count. `staged` keeps only the lowest 31 bits, which must still differ from those of `latest`.
        let (then, now) = (self.schema_epoch % (1 << 30), latest.schema_epoch % (1 << 30));
        catalog.schema_epoch = (1 << 61) | (then << 31) | (1 << 30) | now;
        catalog
    }
}
