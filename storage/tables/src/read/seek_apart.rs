//! A seek in two halves: a root picks the tablets, and a data server searches each.

use std::sync::Arc;

use fulmar_types::Result;
use futures::FutureExt;
use smallvec::SmallVec;

use super::{Part, Search, TabletScan};
use crate::files::{Stretch, key_order_position};

impl Search<'_> {
    /// Whether a live fresh row is the one row that can match.
    pub fn ends_in_fresh(&self, part: &Part<'_>) -> bool {
        let row = self.unique.and_then(|key| part.fresh.get(self.table, key, self.low()));
        row.is_some_and(|row| !part.is_dead(row.id))
    }

    /// With one run there is one tablet to ask, and a lookup usually finds its key there.
    #[inline]
    pub fn asks_filters(&self, part: &Part<'_>) -> bool {
        self.unique.is_some_and(|key| part.layout.key_depth(key) > 1)
    }

    /// The rows that match, dead ones included, in order and with the seek's columns. They are those of the tablet, or
    /// with `whole_file` of whichever of its file's tablets has the key.
    pub async fn in_one(
        &self,
        tablet: &TabletScan,
        whole_file: bool,
        asks_filter: bool,
        by_blocks: bool,
    ) -> Result<Vec<Stretch>> {
        let file = &tablet.file.open;
        if let Some(key) = self.unique.filter(|_| asks_filter) {
            let filter = match by_blocks && !file.key_filters[key].is_loaded() {
                true => file.key_filter_for(key, self.low()).boxed().await?,
                false => file.load_key_filter(key).await?,
            };
            if !filter.may_contain(self.low()) {
                return Ok(Vec::new());
            }
        }
        let key_order = self.indirect.map(|key| key_order_position(self.table, key));
        let needed = [self.searched, key_order.as_slice(), self.seek.columns].concat();
        let cached = needed.iter().map(|&position| file.columns[position].peek().clone()).collect();
        let mut all: Vec<_> = match cached {
            Some(cached) => {
                file.cache.count_hits(needed.len());
                cached
            }
            None if by_blocks => return self.stretches(tablet, whole_file, self.seek.columns).await,
            None => Box::pin(file.stored_columns(&needed)).await?,
        };
        let rows = self.rows_in(tablet, whole_file, &all.iter().map(Arc::as_ref).collect::<SmallVec<[_; 8]>>())?;
        all.drain(..needed.len() - self.seek.columns.len());
        Ok(if rows.is_empty() { Vec::new() } else { vec![Stretch { first_row: 0, rows, columns: all }] })
    }
}
