//! Loads and caches the parts of a file's pieces: outlines, single blocks, and pages of key filters.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_artus::{BLOCK_ROWS, Column, KeyFilter, Outline, PAGE_BYTES, PageSums, Pages, Piece, block_rows};
use fulmar_raft::blocking;
use fulmar_types::{Error, Result};
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::OpenFile;
use super::cache::{PART_OVERHEAD_BYTES, Shelf, Slot};

/// A piece up to this size is read whole. Its outline and one block would save little, and take more round trips.
const SMALL_PIECE_BYTES: usize = 8 * PAGE_BYTES;

/// Made when a file is first read in parts. Columns are by position, and filters by key.
pub(super) struct Parts {
    outlines: Box<[Arc<Slot<Outline>>]>,
    blocks: Box<[Shelf<Column>]>,
    children: Box<[Shelf<Column>]>,
    filter_pages: Box<[Shelf<KeyFilter>]>,
}

/// Where a column's blocks come from.
pub(super) enum Source {
    /// It is small, or happens to be cached.
    Whole(Arc<Column>),
    Pages(Arc<Outline>),
    /// The file does not store it.
    MadeUp,
}

impl OpenFile {
    fn parts(&self) -> &Parts {
        self.parts.get_or_init(|| Parts {
            outlines: self.columns.iter().map(|_| Slot::empty()).collect(),
            blocks: self.columns.iter().map(|_| Shelf::default()).collect(),
            children: self.table.columns.iter().map(|_| Shelf::default()).collect(),
            filter_pages: self.key_filters.iter().map(|_| Shelf::default()).collect(),
        })
    }

    pub(super) fn child_slot(&self, position: usize, number: usize) -> Arc<Slot<Column>> {
        self.parts().children[position].slot(number)
    }

    pub(super) async fn source(&self, position: usize) -> Result<Source> {
        let slot = &self.parts().outlines[position];
        let cached = self.columns[position].peek().clone().map(Source::Whole);
        if let Some(source) = cached.or_else(|| slot.peek().clone().map(Source::Pages)) {
            self.cache.count_hits(1);
            return Ok(source);
        }
        Box::pin(self.load_source(position)).await
    }

    async fn load_source(&self, position: usize) -> Result<Source> {
        let Some(entry) = self.entry(&*self.header().await?, position)?.cloned() else { return Ok(Source::MadeUp) };
        let piece = entry.piece;
        if piece.bytes() <= SMALL_PIECE_BYTES || self.meta.rows as usize <= BLOCK_ROWS {
            let load = async { self.build(position, Some((entry, self.fetch_piece(piece).await?))).await };
            return self.cached(position, load).await.map(Source::Whole);
        }
        let is_searched = self.table.sort_by.contains(&position);
        let load = async {
            let outline = self.read_paged(piece, move |pages| Outline::parse(&entry, is_searched, pages)).await?;
            let bytes = outline.memory_bytes();
            Ok((outline, bytes))
        };
        self.cache.get(&self.parts().outlines[position], load).await.map(Source::Pages)
    }

    /// Each block as a column of its own, in the form of [`Self::stored_column`]. Those not cached are read together.
    pub(super) async fn blocks(&self, position: usize, numbers: Range<usize>) -> Result<Vec<Arc<Column>>> {
        if self.meta.rows as usize <= BLOCK_ROWS {
            return Ok(vec![match self.source(position).await? {
                Source::Whole(column) => column,
                Source::Pages(_) | Source::MadeUp => Box::pin(self.stored_column(position)).await?,
            }]);
        }
        let slots: Vec<_> = numbers.map(|number| (number, self.parts().blocks[position].slot(number))).collect();
        match slots.iter().map(|(_, slot)| slot.peek().clone()).collect() {
            Some(cached) => {
                self.cache.count_hits(slots.len());
                Ok(cached)
            }
            None => Box::pin(self.load_blocks(position, &slots)).await,
        }
    }

    async fn load_blocks(&self, position: usize, slots: &[(usize, Arc<Slot<Column>>)]) -> Result<Vec<Arc<Column>>> {
        let cold: Vec<_> = slots.iter().filter(|(_, slot)| !slot.is_loaded()).map(|(number, _)| *number).collect();
        // Read only if some block is not being loaded by another reader.
        let together = OnceCell::new();
        let load = async |number: usize| {
            let block = match cold.binary_search(&number) {
                Ok(index) => {
                    let read = async || Ok::<_, Error>(Mutex::new(self.read_blocks(position, &cold).await?));
                    together.get_or_init(read).await.as_ref().map_err(Error::clone)?.lock()[index].take()
                }
                Err(_) => self.read_blocks(position, &[number]).await?.pop().flatten(),
            };
            let block = block.ok_or_else(|| Error::internal("a block was not read"))?;
            let block = self.conform(position, block).await?;
            let bytes = block.memory_bytes() + PART_OVERHEAD_BYTES;
            Ok((block, bytes))
        };
        let loads: Vec<_> = slots.iter().map(|(number, slot)| self.cache.get(slot, load(*number))).collect();
        try_join_all(loads).await
    }

    /// Every one is there, for its reader to take.
    async fn read_blocks(&self, position: usize, numbers: &[usize]) -> Result<Vec<Option<Column>>> {
        let numbers = numbers.to_vec();
        match self.source(position).await? {
            Source::Whole(column) => {
                blocking(move || numbers.iter().map(|&number| column.block(number).map(Some)).collect()).await
            }
            Source::Pages(outline) => {
                let (piece, mut blocks) = (outline.piece(), Vec::from_iter(numbers.iter().map(|_| None)));
                let gather = move |pages: &mut Pages| {
                    for (block, &number) in blocks.iter_mut().zip(&numbers).filter(|(block, _)| block.is_none()) {
                        *block = outline.block(number, pages)?;
                    }
                    Ok(blocks.iter().all(Option::is_some).then(|| std::mem::take(&mut blocks)))
                };
                self.read_paged(piece, gather).await
            }
            Source::MadeUp => {
                let mut blocks = Vec::new();
                for number in numbers {
                    blocks.push(Some(self.make_up(position, block_rows(number, self.meta.rows as usize)).await?));
                }
                Ok(blocks)
            }
        }
    }

    /// Runs `attempt` until it has a result, each time with the pages that it last asked for.
    async fn read_paged<T, F>(&self, piece: Piece, mut attempt: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnMut(&mut Pages) -> Result<Option<T>> + Send + 'static,
    {
        let (sums, mut pages) = (self.page_sums().await?, Pages::of(piece));
        let mut fetched: Vec<(Piece, Bytes)> = Vec::new();
        loop {
            let sums = sums.clone();
            let work = blocking(move || {
                fetched.into_iter().try_for_each(|(page, bytes)| pages.add(&page, bytes))?;
                Ok((attempt(&mut pages)?, pages.wanted(&sums)?, pages, attempt))
            });
            let (found, wanted);
            (found, wanted, pages, attempt) = work.await.map_err(|error| self.named(error))?;
            if let Some(found) = found {
                return Ok(found);
            }
            let bytes = self.cache.read_pages(&self.store, &self.meta, piece, &wanted).await?;
            fetched = wanted.into_iter().zip(bytes).collect();
        }
    }

    async fn page_sums(&self) -> Result<Arc<PageSums>> {
        let load = async {
            let sums = self.read_page_sums(&*self.header().await?).await?;
            let bytes = sums.memory_bytes() + PART_OVERHEAD_BYTES;
            Ok((sums, bytes))
        };
        self.cache.get(&self.handle.page_sums, load).await
    }

    /// As much of a key's filter as knows of this value of it.
    pub async fn key_filter_for(&self, key: usize, value: &[u8]) -> Result<Arc<KeyFilter>> {
        let piece = self.key_filter_entry(key).await?.piece;
        if piece.bytes() <= PAGE_BYTES {
            return self.load_key_filter(key).await;
        }
        let number = KeyFilter::page_for(&piece, value);
        let load = async {
            let page = self.page_sums().await?.page(&piece, number).map_err(|error| self.named(error))?;
            let bytes = self.cache.read_pages(&self.store, &self.meta, piece, &[page]).await?.pop().unwrap_or_default();
            let filter = KeyFilter::parse(&page, &bytes).map_err(|error| self.named(error))?;
            Ok((filter, page.bytes() + PART_OVERHEAD_BYTES))
        };
        self.cache.get(&self.parts().filter_pages[key].slot(number), load).await
    }
}
