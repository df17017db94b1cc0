//! Loads and caches single children of a shredded column, for a scan that wants only a part of each value.

use std::sync::Arc;

use fulmar_artus::{Access, Column, ColumnEntry, Header, Reading};
use fulmar_types::{Error, Result};
use futures::future::try_join_all;

use super::cache::PART_OVERHEAD_BYTES;
use super::{OpenFile, ScanId};

impl OpenFile {
    /// None unless the file holds the column at `position` as children, and with its declared type.
    fn reading<'a>(&self, header: &'a Header, position: usize, access: &Access) -> Option<(&'a ColumnEntry, Reading)> {
        let declared = self.table.columns.get(position)?;
        let entry = header.column(declared.id).filter(|entry| entry.ty == declared.ty)?;
        Some((entry, access.reading(entry)?))
    }

    /// The access's column, if it can be made without the whole one.
    pub async fn part_of(&self, position: usize, access: &Access, scan: Option<ScanId>) -> Result<Option<Arc<Column>>> {
        let header = self.header().await?;
        let Some((entry, reading)) = self.reading(&header, position, access) else { return Ok(None) };
        let loads: Vec<_> = reading.children.iter().map(|&number| self.child(position, entry, number, scan)).collect();
        let children = try_join_all(loads).await?;
        Ok(Some(reading.column(children)))
    }

    /// How much there is to read for it.
    pub async fn stored_bytes_of_part(&self, position: usize, access: &Access) -> Result<u64> {
        let header = self.header().await?;
        let Some((entry, reading)) = self.reading(&header, position, access) else {
            return self.stored_bytes(&[position]).await;
        };
        let wanted = entry.children().filter(|child| reading.children.contains(&(child.id as usize)));
        Ok(wanted.map(|child| child.piece.bytes() as u64).sum())
    }

    async fn child(
        &self,
        position: usize,
        parent: &ColumnEntry,
        number: usize,
        scan: Option<ScanId>,
    ) -> Result<Arc<Column>> {
        let slot = self.child_slot(position, number);
        if let Some(child) = scan.and_then(|scan| slot.revisit(scan)) {
            return Ok(child);
        }
        if !slot.is_loaded()
            && let Some(child) = self.columns[position].peek().as_ref().and_then(|whole| whole.child(number))
        {
            self.cache.count_hits(1);
            return Ok(child);
        }
        let load = async {
            let entry = parent.children().nth(number).ok_or_else(|| Error::internal("no such child column"))?;
            let bytes = self.fetch_piece(entry.piece).await?;
            let child = self.parse_column(entry, bytes).await?;
            let bytes = child.memory_bytes() + PART_OVERHEAD_BYTES;
            Ok((child, bytes))
        };
        self.cache.get(&slot, load).await
    }
}
