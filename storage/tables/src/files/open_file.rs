//! Reads one file as one definition of its table has it.
//!
//! A file names its columns by id and never changes, so after an ALTER it may lack a column or hold a narrower type.
//! Such a column is made or widened as it is loaded, and no reader sees the difference.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use fulmar_artus::{Column, ColumnEntry, Header, KeyFilter, KeyFilterEntry, ROW_ID_COLUMN, VERSION_COLUMN};
use fulmar_raft::blocking;
use fulmar_state::{DataFile, FileId, RowIds, Table, is_widening};
use fulmar_types::{Error, Result, SqlState, Type, Value};
use parking_lot::Mutex;

use super::adapt;
use super::cache::{Cache, Slot};
use super::dead::DeadCache;
use super::store::Store;

/// Enough for the header of all but very wide tables.
const FIRST_READ_BYTES: u64 = 16 << 10;

/// Columns that every file has, or acts as if it had. Their positions follow those of the table's columns.
#[derive(Clone, Copy)]
pub(crate) enum Hidden {
    RowId,
    Version,
}

impl Hidden {
    const ALL: [Self; 2] = [Self::RowId, Self::Version];

    pub fn position(self, table: &Table) -> usize {
        table.columns.len() + self as usize
    }

    pub fn id_and_type(self) -> (u32, Type) {
        match self {
            Self::RowId => (ROW_ID_COLUMN, Type::Int8),
            Self::Version => (VERSION_COLUMN, Type::Int8),
        }
    }
}

/// The position of the column that lists a file's rows in order of a unique key, where that is not the sort order.
pub(crate) fn key_order_position(table: &Table, key: usize) -> usize {
    table.columns.len() + Hidden::ALL.len() + key
}

/// There is one for each file, which is not deleted while anyone holds it.
pub(super) struct Handle {
    /// Set while an entry that names the file may yet be applied without anyone here knowing.
    pub in_doubt: AtomicBool,
    header: Arc<Slot<Header>>,
    /// Oldest first.
    opened: Mutex<Vec<Weak<OpenFile>>>,
}

impl Default for Handle {
    fn default() -> Self {
        Self { in_doubt: AtomicBool::new(false), header: Slot::empty(), opened: Mutex::default() }
    }
}

pub(crate) struct OpenFile {
    pub id: FileId,
    pub table: Arc<Table>,
    /// By position, hidden ones included.
    pub columns: Box<[Arc<Slot<Column>>]>,
    /// One for each of the table's keys.
    pub key_filters: Box<[Arc<Slot<KeyFilter>>]>,
    pub(super) dead: Arc<DeadCache>,
    pub(super) cache: Arc<Cache>,
    meta: Arc<DataFile>,
    handle: Arc<Handle>,
    store: Arc<Store>,
}

impl OpenFile {
    /// Shares what is cached with whoever has the file open already.
    pub(super) fn new(
        handle: &Arc<Handle>,
        table: &Arc<Table>,
        meta: &Arc<DataFile>,
        store: &Arc<Store>,
        cache: &Arc<Cache>,
    ) -> Arc<Self> {
        let mut opened = handle.opened.lock();
        opened.retain(|file| file.strong_count() > 0);
        let others: Vec<_> = opened.iter().filter_map(Weak::upgrade).collect();
        if let Some(same) = others.iter().find(|file| Arc::ptr_eq(&file.table, table) && file.numbers_rows_as(meta)) {
            return same.clone();
        }
        let mut file = Self {
            id: meta.id,
            table: table.clone(),
            columns: (0..key_order_position(table, table.keys.len())).map(|_| Slot::empty()).collect(),
            key_filters: table.keys.iter().map(|_| Slot::empty()).collect(),
            dead: Arc::default(),
            cache: cache.clone(),
            meta: meta.clone(),
            handle: handle.clone(),
            store: store.clone(),
        };
        others.iter().rev().for_each(|other| file.share_slots_of(other));
        let file = Arc::new(file);
        opened.push(Arc::downgrade(&file));
        file
    }

    /// A bulk file's rows get other ids, and a version, when its transaction commits.
    fn numbers_rows_as(&self, other: &DataFile) -> bool {
        self.meta.row_ids == other.row_ids && self.meta.versions == other.versions
    }

    fn share_slots_of(&mut self, other: &Self) {
        let (table, theirs) = (&*self.table, &*other.table);
        for (position, column) in table.columns.iter().enumerate() {
            // Transactions that add a column and roll back use one id for different defaults.
            let alike = |&at: &usize| {
                let their = &theirs.columns[at];
                their.ty == column.ty && their.missing.is_null() && column.missing.is_null()
            };
            if let Some(at) = theirs.position_of_id(column.id).filter(alike) {
                self.columns[position] = other.columns[at].clone();
            }
        }
        for key in 0..table.keys.len() {
            if let Some(at) = (0..theirs.keys.len()).find(|&at| key_ids(theirs, at) == key_ids(table, key)) {
                self.key_filters[key] = other.key_filters[at].clone();
                self.columns[key_order_position(table, key)] = other.columns[key_order_position(theirs, at)].clone();
            }
        }
        if other.numbers_rows_as(&self.meta) {
            for hidden in Hidden::ALL {
                self.columns[hidden.position(table)] = other.columns[hidden.position(theirs)].clone();
            }
            self.dead = other.dead.clone();
        }
    }

    pub fn set_in_doubt(&self, in_doubt: bool) {
        self.handle.in_doubt.store(in_doubt, SeqCst);
    }

    /// Of its declared type. A measure that is stored as a partial value has none.
    pub async fn column(&self, position: usize) -> Result<Arc<Column>> {
        let column = self.stored_column(position).await?;
        match self.table.columns.get(position) {
            Some(declared) if declared.ty != column.ty() => {
                Err(Error::internal(format!("column \"{}\" was read without being merged", declared.name)))
            }
            _ => Ok(column),
        }
    }

    /// As [`Self::column`], but a partial measure comes as it is stored.
    pub async fn stored_column(&self, position: usize) -> Result<Arc<Column>> {
        let slot = self.columns.get(position).ok_or_else(|| no_column_at(position))?;
        let load = async {
            let column = self.read_column(position).await?;
            let bytes = column.memory_bytes();
            Ok((column, bytes))
        };
        self.cache.get(slot, load).await
    }

    /// As [`Self::stored_column`], for columns that are needed once: they are not put in the cache.
    pub async fn read_columns(&self, positions: &[usize]) -> Result<Vec<Column>> {
        let mut columns = Vec::with_capacity(positions.len());
        for &position in positions {
            columns.push(self.read_column(position).await?);
        }
        Ok(columns)
    }

    pub async fn load_key_filter(&self, key: usize) -> Result<Arc<KeyFilter>> {
        let load = async {
            let entry = self.header().await?.key_filter(&key_ids(&self.table, key)).cloned();
            let filter = self.parse_key_filter(entry.ok_or_else(|| self.damaged("it lacks a key filter"))?).await?;
            let bytes = filter.memory_bytes();
            Ok((filter, bytes))
        };
        self.cache.get(&self.key_filters[key], load).await
    }

    pub async fn read_column(&self, position: usize) -> Result<Column> {
        let (header, rows) = (self.header().await?, self.meta.rows as usize);
        let Some(declared) = self.table.columns.get(position) else {
            return match Hidden::ALL.get(position - self.table.columns.len()) {
                Some(&hidden) => self.read_hidden(&header, hidden).await,
                None => self.read_key_order(&header, position - key_order_position(&self.table, 0)).await,
            };
        };
        let ty = declared.ty;
        let Some(entry) = header.column(declared.id) else {
            let missing = declared.missing.clone();
            return blocking(move || adapt::repeated(&missing, ty, rows)).await;
        };
        let stored = self.parse_column(entry.clone()).await?;
        if stored.ty() == ty {
            Ok(stored)
        } else if is_widening(stored.ty(), ty) {
            blocking(move || adapt::widened(&stored, ty)).await
        } else if self.meta.partial && declared.measure.is_some() {
            Ok(stored)
        } else {
            Err(self.damaged(&format!("it holds column \"{}\" as {}", declared.name, stored.ty())))
        }
    }

    async fn read_hidden(&self, header: &Header, hidden: Hidden) -> Result<Column> {
        let rows = self.meta.rows as usize;
        match (hidden, self.meta.row_ids) {
            (Hidden::RowId, RowIds::From(base)) => blocking(move || adapt::counted(base, rows)).await,
            (Hidden::Version, RowIds::From(_)) => {
                let version = Value::Int(*self.meta.versions.start() as i64);
                blocking(move || adapt::repeated(&version, Type::Int8, rows)).await
            }
            (_, RowIds::Stored) => {
                let (id, ty) = hidden.id_and_type();
                let entry = header.column(id).filter(|entry| entry.ty == ty && entry.zone.nulls == 0).cloned();
                self.parse_column(entry.ok_or_else(|| self.damaged("it lacks its row ids or versions"))?).await
            }
        }
    }

    async fn read_key_order(&self, header: &Header, key: usize) -> Result<Column> {
        let entry = header.key_order(&key_ids(&self.table, key)).cloned();
        self.parse_column(entry.ok_or_else(|| self.damaged("it lacks a key index"))?).await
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
        let bytes = self.store.get(self.id, 0..self.meta.bytes).await?;
        blocking(move || fulmar_artus::inspect(bytes).map(drop)).await.map_err(|error| self.named(error))
    }

    async fn check_size(&self) -> Result<()> {
        let matches = self.store.size(self.id).await? == self.meta.bytes;
        if matches { Ok(()) } else { Err(self.damaged("its size is not the one in the catalog")) }
    }

    /// Also verifies the pieces that no query can name, a few bytes a row, so that reading every column of the table
    /// covers the whole file.
    pub async fn header(&self) -> Result<Arc<Header>> {
        let load = async {
            self.check_size().await?;
            let mut start = self.store.get(self.id, 0..self.meta.bytes.min(FIRST_READ_BYTES)).await?;
            let length = Header::length(&start).map_err(|error| self.named(error))?;
            if length > start.len() {
                start = self.store.get(self.id, 0..self.meta.bytes.min(length as u64)).await?;
            }
            let header = Header::parse(&start).map_err(|error| self.named(error))?;
            if header.rows != self.meta.rows as usize {
                return Err(self.damaged("its row count is not the one in the catalog"));
            }
            let key_orders = header.key_filters.iter().map(|filter| header.key_order(&filter.columns));
            let hidden = Hidden::ALL.map(|hidden| header.column(hidden.id_and_type().0));
            for entry in key_orders.chain(hidden).flatten().collect::<Vec<_>>() {
                self.parse_column(entry.clone()).await?;
            }
            for entry in &header.key_filters {
                self.parse_key_filter(entry.clone()).await?;
            }
            let bytes = length + size_of_val(&header.columns[..]);
            Ok((header, bytes))
        };
        self.cache.get(&self.handle.header, load).await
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

fn key_ids(table: &Table, key: usize) -> Vec<u32> {
    table.keys[key].columns.iter().map(|&position| table.columns[position].id).collect()
}

fn no_column_at(position: usize) -> Error {
    Error::internal(format!("no column at {position}"))
}
