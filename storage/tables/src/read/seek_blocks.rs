//! A seek's search of one file, for a table that is larger than the cache.

use std::cmp::Ordering;
use std::ops::Range;

use fulmar_artus::Sought;
use fulmar_types::{Result, key};
use futures::future::BoxFuture;

use super::{Search, TabletScan};
use crate::files::{BlockReader, StoredFile, Stretch, key_order_position};

impl Search<'_> {
    /// The rows that match, dead ones included, in order and with the columns at `positions`. They are those of the
    /// tablet, or with `whole_file` of whichever of its file's tablets has the key.
    ///
    /// Boxed, so that the futures of all who seek are no deeper for it.
    pub fn stretches<'s>(
        &'s self,
        tablet: &'s TabletScan,
        whole_file: bool,
        positions: &'s [usize],
    ) -> BoxFuture<'s, Result<Vec<Stretch>>> {
        Box::pin(self.search_by_blocks(tablet, whole_file, positions))
    }

    async fn search_by_blocks(
        &self,
        tablet: &TabletScan,
        whole_file: bool,
        positions: &[usize],
    ) -> Result<Vec<Stretch>> {
        let (file, mut rows) = (&tablet.file, 0..0);
        let mut reader = BlockReader::new(&file.open);
        if let Some(key) = self.indirect {
            rows = self.through_key_order_by_blocks(&mut reader, file, key).await?;
        } else if whole_file {
            for tablet in &file.meta.tablets {
                if rows.is_empty() && tablet.sort_keys.contains(self.low()) {
                    rows = self.narrow_by_blocks(&mut reader, tablet.row_range()).await?;
                }
            }
        } else {
            rows = self.narrow_by_blocks(&mut reader, tablet.rows()).await?;
        }
        reader.stretches(rows, positions).await
    }

    async fn narrow_by_blocks(&self, reader: &mut BlockReader<'_>, mut rows: Range<usize>) -> Result<Range<usize>> {
        for (&position, value) in self.searched.iter().zip(self.equal) {
            rows = reader.find(position, rows, Sought::Equal(value)).await?;
        }
        match self.range {
            Some((low, high)) => reader.find(self.searched[self.equal.len()], rows, Sought::Between(low, high)).await,
            None => Ok(rows),
        }
    }

    async fn through_key_order_by_blocks(
        &self,
        reader: &mut BlockReader<'_>,
        file: &StoredFile,
        key: usize,
    ) -> Result<Range<usize>> {
        let (table, rows) = (&*file.open.table, file.meta.rows as usize);
        let (mut low, mut high, mut encoded) = (0, rows, Vec::new());
        while low < high {
            let middle = low.midpoint(high);
            let row = reader.value(key_order_position(table, key), middle).await?.physical_int();
            let row = row.and_then(|row| usize::try_from(row).ok()).filter(|&row| row < rows);
            let row = row.ok_or_else(|| file.open.damaged("its key index is malformed"))?;
            encoded.clear();
            for &position in self.searched {
                key::encode(&reader.value(position, row).await?, table.columns[position].ty, &mut encoded);
            }
            match encoded[..].cmp(self.low()) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => return Ok(row..row + 1),
            }
        }
        Ok(0..0)
    }
}
