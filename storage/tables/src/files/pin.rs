//! Pins one file: every piece that a lookup may read, or none.

use std::future::ready;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_artus::{Column, Header, KeyFilter, Piece};
use fulmar_types::Result;
use futures::future::{try_join, try_join_all};

use super::cache::{Loaded, Pin};
use super::{Hidden, OpenFile, key_order_position};

#[derive(Default)]
pub(super) struct Pinning {
    pin: Option<Pin>,
    /// What the pieces take in memory, once they have been loaded.
    bytes: Option<usize>,
    /// The pin was made for the same file with other row ids, so it does not cover these.
    is_inherited: bool,
}

impl Pinning {
    /// For a bulk file that is opened again as its rows are numbered, first by its transaction and then by apply.
    pub fn hand_on(&mut self) -> Self {
        Self { is_inherited: true, ..std::mem::take(self) }
    }
}

impl OpenFile {
    /// None unless it is pinned.
    pub fn pinned_bytes(&self) -> Option<usize> {
        let pinning = self.pinning.lock();
        pinning.pin.as_ref().and(pinning.bytes).filter(|_| !pinning.is_inherited)
    }

    /// Pins it if there is room, and reads nothing if there is none. The pin lasts until [`Self::unpin`] or a drop.
    pub async fn pin(&self) -> Result<()> {
        let positions = self.pinned_positions();
        // Another definition of the table may have pinned these very pieces, which then need no room.
        let is_at_hand = self.handle.header.is_loaded()
            && positions.iter().all(|&position| self.is_cached(position))
            && self.key_filters.iter().all(|slot| slot.is_loaded());
        let may_fit = {
            let Pinning { pin, bytes, .. } = &*self.pinning.lock();
            pin.is_some() || bytes.unwrap_or(self.meta.bytes as usize) <= self.cache.room_for_pins()
        };
        if self.pinned_bytes().is_none() && (is_at_hand || may_fit) {
            let header = self.header().await?;
            let filters = try_join_all((0..self.key_filters.len()).map(|key| self.load_key_filter(key)));
            let (columns, filters) = try_join(self.stored_columns(&positions), filters).await?;
            self.pin_loaded(header, columns, filters);
        }
        Ok(())
    }

    /// The same from the bytes of the whole file. What there is no room to pin is cached.
    pub async fn pin_written(&self, file: &Bytes) -> Result<()> {
        // A slice would keep the whole file in memory for as long as any piece is cached.
        let copy = |piece: Piece| {
            let range = piece.range();
            Bytes::copy_from_slice(file.get(range.start as usize..range.end as usize).unwrap_or_default())
        };
        let header = self.cache.get(&self.handle.header, async { self.parse_header(file) }).await?;
        let (mut columns, mut filters) = (Vec::new(), Vec::new());
        for position in self.pinned_positions() {
            let piece = self.entry(&header, position)?.map(|entry| (entry.clone(), copy(entry.piece)));
            columns.push(self.cached(position, self.build(position, piece)).await?);
        }
        for key in 0..self.key_filters.len() {
            filters.push(self.key_filter_from(key, |piece| ready(Ok(copy(piece)))).await?);
        }
        self.pin_loaded(header, columns, filters);
        Ok(())
    }

    pub fn unpin(&self) {
        self.pinning.lock().pin = None;
    }

    /// The table's columns, the row ids and the key orders.
    fn pinned_positions(&self) -> Vec<usize> {
        let table = &*self.table;
        let indirect = (0..table.keys.len()).filter(|&key| !table.is_sorted_by(key));
        (0..=Hidden::RowId.position(table)).chain(indirect.map(|key| key_order_position(table, key))).collect()
    }

    fn pin_loaded(&self, header: Arc<Header>, columns: Vec<Arc<Column>>, filters: Vec<Arc<KeyFilter>>) {
        let mut pieces = vec![Loaded::new(&self.handle.header, header)];
        let columns = self.pinned_positions().into_iter().zip(columns);
        pieces.extend(columns.map(|(position, column)| Loaded::new(&self.columns[position], column)));
        pieces.extend(self.key_filters.iter().zip(filters).map(|(slot, filter)| Loaded::new(slot, filter)));
        let bytes = Some(pieces.iter().map(Loaded::bytes).sum());
        *self.pinning.lock() = Pinning { pin: self.cache.pin(pieces), bytes, is_inherited: false };
    }
}
