//! What a transaction's DDL has gained since an earlier moment.

use std::sync::Arc;

use fulmar_state::{Alteration, Definitions};

/// Definitions that have, on top of `earlier`, the effect that `later` have alone. `None` if `later` take something
/// back or alter a committed table again, for which there are none.
pub(super) fn additions(earlier: &Definitions, later: &Definitions) -> Option<Definitions> {
    let is_kept = |old: &Alteration, new: &Alteration| {
        Arc::ptr_eq(&old.table, &new.table) && old.rewritten.is_none() && new.rewritten.is_none()
    };
    Some(Definitions {
        dropped: changed(&earlier.dropped, &later.dropped, PartialEq::eq, PartialEq::eq)?,
        created: changed(&earlier.created, &later.created, |old, new| old.id == new.id, Arc::ptr_eq)?,
        altered: changed(&earlier.altered, &later.altered, is_kept, is_kept)?,
        sequences: changed(&earlier.sequences, &later.sequences, |old, new| old.id == new.id, Arc::ptr_eq)?,
        objects: changed(
            &earlier.objects,
            &later.objects,
            |old, new| old.oid == new.oid,
            |old, new| old.new == new.new,
        )?,
        properties: changed(
            &earlier.properties,
            &later.properties,
            |old, new| old.oid == new.oid,
            |old, new| Arc::ptr_eq(&old.new, &new.new),
        )?,
        snapshots: Vec::new(),
    })
}

/// The entries of `later` that are new or differ. `None` unless each of `earlier` has its successor in its place.
fn changed<T: Clone>(
    earlier: &[T],
    later: &[T],
    succeeds: impl Fn(&T, &T) -> bool,
    is_same: impl Fn(&T, &T) -> bool,
) -> Option<Vec<T>> {
    let (kept, added) = later.split_at_checked(earlier.len())?;
    let pairs = || earlier.iter().zip(kept);
    let replaced = pairs().filter(|(old, new)| !is_same(old, new)).map(|(_, new)| new);
    pairs().all(|(old, new)| succeeds(old, new)).then(|| replaced.chain(added).cloned().collect())
}
