//! Who holds what, and in which order each owner got it.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use fulmar_state::{RowSet, TableId};
use smallvec::SmallVec;

use super::request::{Mode, Object, Request, Target};

/// A set of more rows than this is logged whole.
const ROWS_LOGGED_SINGLY: u64 = 16;
/// The map of objects shrinks no further after a large transaction.
const KEPT_CAPACITY: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Owner(pub u64);

#[derive(Default)]
pub(super) struct Holdings {
    /// Each holder with the bits of its modes.
    objects: HashMap<Object, SmallVec<[(Owner, u8); 1]>>,
    rows: HashMap<TableId, Vec<RowHolder>>,
    /// What each grant added, oldest first. A savepoint is a length.
    logs: HashMap<Owner, Vec<Grant>>,
}

/// One owner's rows of one table in one mode.
struct RowHolder {
    owner: Owner,
    bit: u8,
    rows: RowSet,
}

enum Grant {
    Object(Object, u8),
    Row(TableId, u8, u64),
    Rows(TableId, u8, Box<RowSet>),
}

impl Holdings {
    /// Whether some other owner, for which `counts` holds, has a lock that keeps the request waiting.
    pub fn block(&self, owner: Owner, request: &Request, mut counts: impl FnMut(Owner) -> bool) -> bool {
        let conflicts = |holder, bits| holder != owner && request.mode.waits_for(bits);
        match &request.target {
            Target::Object(object) => {
                let mut holders = self.objects.get(object).into_iter().flatten();
                holders.any(|&(holder, bits)| conflicts(holder, bits) && counts(holder))
            }
            Target::Rows(table, rows) => self.row_holders(*table).any(|holder| {
                conflicts(holder.owner, holder.bit) && holder.rows.intersects(rows) && counts(holder.owner)
            }),
        }
    }

    /// The rows that `owner` could not lock in this mode.
    pub fn rows_closed_to(&self, owner: Owner, table: TableId, mode: Mode) -> RowSet {
        let mut closed = RowSet::default();
        for holder in self.row_holders(table).filter(|holder| holder.owner != owner && mode.waits_for(holder.bit)) {
            closed.add(&holder.rows);
        }
        closed
    }

    pub fn grant(&mut self, owner: Owner, request: &Request) {
        let bit = request.mode.bit;
        if bit == 0 {
            return;
        }
        let log = self.logs.entry(owner).or_default();
        match &request.target {
            Target::Object(object) => {
                let holders = self.objects.entry(*object).or_default();
                match holders.iter_mut().find(|(holder, _)| *holder == owner) {
                    Some((_, bits)) if *bits & bit != 0 => return,
                    Some((_, bits)) => *bits |= bit,
                    None => holders.push((owner, bit)),
                }
                log.push(Grant::Object(*object, bit));
            }
            Target::Rows(table, rows) => {
                let (holders, mut new) = (self.rows.entry(*table).or_default(), rows.clone());
                match holders.iter_mut().find(|holder| holder.owner == owner && holder.bit == bit) {
                    Some(holder) => {
                        if holder.rows.intersects(rows) {
                            new = rows.iter().filter(|&row| !holder.rows.contains(row)).collect();
                        }
                        holder.rows.add(&new);
                    }
                    None => holders.push(RowHolder { owner, bit, rows: rows.clone() }),
                }
                if new.len() <= ROWS_LOGGED_SINGLY {
                    log.extend(new.iter().map(|row| Grant::Row(*table, bit, row)));
                } else {
                    log.push(Grant::Rows(*table, bit, Box::new(new)));
                }
            }
        }
    }

    /// How many grants the owner has had.
    pub fn mark(&self, owner: Owner) -> usize {
        self.logs.get(&owner).map_or(0, Vec::len)
    }

    /// Takes back every grant after the first `mark`.
    pub fn release(&mut self, owner: Owner, mark: usize) {
        let Entry::Occupied(mut log) = self.logs.entry(owner) else { return };
        let grants = if mark == 0 {
            log.remove()
        } else {
            let kept = mark.min(log.get().len());
            log.get_mut().split_off(kept)
        };
        for grant in grants {
            match grant {
                Grant::Object(object, bit) => self.release_object(owner, object, bit),
                Grant::Row(table, bit, _) | Grant::Rows(table, bit, _) if mark == 0 => {
                    self.release_rows(owner, table, bit, |rows| *rows = RowSet::default());
                }
                Grant::Row(table, bit, row) => {
                    self.release_rows(owner, table, bit, |rows| rows.remove(&RowSet::from_iter([row])));
                }
                Grant::Rows(table, bit, released) => {
                    self.release_rows(owner, table, bit, |rows| rows.remove(&released))
                }
            }
        }
        if self.objects.capacity() > KEPT_CAPACITY.max(4 * self.objects.len()) * 2 {
            self.objects.shrink_to(KEPT_CAPACITY);
        }
    }

    fn release_object(&mut self, owner: Owner, object: Object, bit: u8) {
        let Entry::Occupied(mut holders) = self.objects.entry(object) else { return };
        holders.get_mut().retain(|(holder, bits)| {
            if *holder == owner {
                *bits &= !bit;
            }
            *bits != 0
        });
        if holders.get().is_empty() {
            holders.remove();
        }
    }

    fn release_rows(&mut self, owner: Owner, table: TableId, bit: u8, release: impl Fn(&mut RowSet)) {
        let Entry::Occupied(mut holders) = self.rows.entry(table) else { return };
        holders.get_mut().retain_mut(|holder| {
            if holder.owner == owner && holder.bit == bit {
                release(&mut holder.rows);
            }
            !holder.rows.is_empty()
        });
        if holders.get().is_empty() {
            holders.remove();
        }
    }

    fn row_holders(&self, table: TableId) -> impl Iterator<Item = &RowHolder> {
        self.rows.get(&table).into_iter().flatten()
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.rows.is_empty() && self.logs.is_empty()
    }
}
