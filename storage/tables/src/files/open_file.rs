//! Reads the pieces of one file. The file is not deleted while anyone holds its handle.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fulmar_artus::{Column, ColumnEntry, Header, KeyFilter, KeyFilterEntry, ROW_ID_COLUMN, VERSION_COLUMN};
use fulmar_raft::blocking;
use fulmar_state::{DataFile, FileId, Table};
use fulmar_types::{Error, Result, SqlState, Type};

use super::cache::{Cache, Slot};
use super::store::Store;

/// Enough for the header of all but very wide tables.
const FIRST_READ_BYTES: u64 = 16 << 10;

/// Columns that files have beside the table's own. Their positions follow those of the table's columns.
#[derive(Clone, Copy)]
pub(crate) enum Hidden {
    RowId,
    Version,
    /// The file's row numbers in order of primary key, where that is not the sort order.
    KeyOrder,
}

impl Hidden {
    const ALL: [Self; 3] = [Self::RowId, Self::Version, Self::KeyOrder];

    pub fn position(self, table: &Table) -> usize {
        table.columns.len() + self as usize
    }

    pub fn id_and_type(self) -> (u32, Type) {
        match self {
            Self::RowId => (ROW_ID_COLUMN, Type::Int8),
            Self::Version => (VERSION_COLUMN, Type::Int8),
            Self::KeyOrder => (VERSION_COLUMN - 1, Type::Int4),
        }
    }
}

pub(crate) struct OpenFile {
    pub id: FileId,
    pub table: Arc<Table>,
    /// Set while an entry that names the file may yet be applied without anyone here knowing.
    pub in_doubt: AtomicBool,
    /// By position, hidden ones included.
    pub columns: Box<[Arc<Slot<Column>>]>,
    pub key_filter: Arc<Slot<KeyFilter>>,
    header: Arc<Slot<Header>>,
    bytes: u64,
    rows: usize,
    store: Arc<Store>,
    cache: Arc<Cache>,
}

impl OpenFile {
    pub(super) fn new(table: Arc<Table>, file: &DataFile, store: Arc<Store>, cache: Arc<Cache>) -> Self {
        Self {
            id: file.id,
            in_doubt: AtomicBool::new(false),
            columns: (0..table.columns.len() + Hidden::ALL.len()).map(|_| Slot::empty()).collect(),
            key_filter: Slot::empty(),
            header: Slot::empty(),
            bytes: file.bytes,
            rows: file.rows as usize,
            table,
            store,
            cache,
        }
    }

    pub async fn column(&self, position: usize) -> Result<Arc<Column>> {
        let slot = self.columns.get(position).ok_or_else(|| Error::internal(format!("no column at {position}")))?;
        let load = async {
            let column = self.read_column(position).await?;
            let bytes = column.memory_bytes();
            Ok((column, bytes))
        };
        self.cache.get(slot, load).await
    }

    /// Reads columns that are needed once, without putting them in the cache.
    pub async fn read_columns(&self, positions: &[usize]) -> Result<Vec<Column>> {
        let mut columns = Vec::with_capacity(positions.len());
        for &position in positions {
            columns.push(self.read_column(position).await?);
        }
        Ok(columns)
    }

    pub async fn load_key_filter(&self) -> Result<Arc<KeyFilter>> {
        let load = async {
            let entry = self.header().await?.key_filter.clone().ok_or_else(|| self.damaged("it has no key filter"))?;
            let filter = self.parse_key_filter(entry).await?;
            let bytes = filter.memory_bytes();
            Ok((filter, bytes))
        };
        self.cache.get(&self.key_filter, load).await
    }

    async fn read_column(&self, position: usize) -> Result<Column> {
        let (id, ty) = match self.table.columns.get(position) {
            Some(column) => (column.id, column.ty),
            None => Hidden::ALL[position - self.table.columns.len()].id_and_type(),
        };
        let entry = self.header().await?.column(id).filter(|entry| entry.ty == ty).cloned();
        self.parse_column(entry.ok_or_else(|| self.damaged("it lacks one of the table's columns"))?).await
    }

    async fn parse_key_filter(&self, entry: KeyFilterEntry) -> Result<KeyFilter> {
        let bytes = self.store.get(self.id, entry.piece.range()).await?;
        blocking(move || KeyFilter::parse(&entry, &bytes)).await.map_err(|error| self.named(error))
    }

    async fn parse_column(&self, entry: ColumnEntry) -> Result<Column> {
        let bytes = self.store.get(self.id, entry.piece.range()).await?;
        blocking(move || Column::parse(&entry, bytes)).await.map_err(|error| self.named(error))
    }

    /// Checks every byte as it is stored now, whatever is cached.
    pub async fn verify(&self) -> Result<()> {
        self.check_size().await?;
        let bytes = self.store.get(self.id, 0..self.bytes).await?;
        blocking(move || fulmar_artus::inspect(bytes).map(drop)).await.map_err(|error| self.named(error))
    }

    async fn check_size(&self) -> Result<()> {
        let matches = self.store.size(self.id).await? == self.bytes;
        if matches { Ok(()) } else { Err(self.damaged("its size is not the one in the catalog")) }
    }

    /// Also verifies the pieces that no query can name, a few bytes a row, so that reading every column of the table
    /// covers the whole file.
    async fn header(&self) -> Result<Arc<Header>> {
        let load = async {
            self.check_size().await?;
            let mut start = self.store.get(self.id, 0..self.bytes.min(FIRST_READ_BYTES)).await?;
            let length = Header::length(&start).map_err(|error| self.named(error))?;
            if length > start.len() {
                start = self.store.get(self.id, 0..self.bytes.min(length as u64)).await?;
            }
            let header = Header::parse(&start).map_err(|error| self.named(error))?;
            if header.rows != self.rows {
                return Err(self.damaged("its row count is not the one in the catalog"));
            }
            for hidden in Hidden::ALL {
                if let Some(entry) = header.column(hidden.id_and_type().0) {
                    self.parse_column(entry.clone()).await?;
                }
            }
            if let Some(entry) = &header.key_filter {
                self.parse_key_filter(entry.clone()).await?;
            }
            let bytes = length + size_of_val(&header.columns[..]);
            Ok((header, bytes))
        };
        self.cache.get(&self.header, load).await
    }

    pub fn damaged(&self, reason: &str) -> Error {
        self.named(Error::new(SqlState::DataCorrupted, reason))
    }

    fn named(&self, mut error: Error) -> Error {
        let message = &mut error.fields_mut().message;
        *message = format!("could not read file \"{}\": {message}", self.store.path(self.id).display());
        error.table(&self.table.name)
    }
}
