//! Loads and caches a file's inverted indexes.

use std::sync::Arc;

use fulmar_artus::InvertedIndex;
use fulmar_raft::blocking;
use fulmar_types::Result;

use super::OpenFile;

impl OpenFile {
    /// That of the column with this id, which the catalog says that the file has.
    pub async fn inverted_index(&self, column: u32) -> Result<Arc<InvertedIndex>> {
        let load = async {
            let index = Box::pin(self.read_inverted_index(column)).await?;
            let bytes = index.memory_bytes();
            Ok((index, bytes))
        };
        self.cache.get(&self.handle.indexes.slot(column as usize), load).await
    }

    /// The same, without putting it in memory's cache.
    pub async fn read_inverted_index(&self, column: u32) -> Result<InvertedIndex> {
        let header = self.header().await?;
        let entry = header.inverted_index(column).cloned().ok_or_else(|| self.damaged("it lacks an index"))?;
        let bytes = self.fetch_piece(entry.piece).await?;
        blocking(move || InvertedIndex::parse(&entry, bytes, header.rows)).await.map_err(|error| self.named(error))
    }
}
