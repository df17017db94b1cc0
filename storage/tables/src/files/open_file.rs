//! Reads one file as one definition of its table has it.
//!
//! A file names its columns by id and never changes, so after an ALTER it may lack a column or hold a narrower type.
//! Such a column is made or widened as it is loaded, and no reader sees the difference.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use fulmar_artus::{
    Column, ColumnEntry, Header, InvertedIndex, KeyFilter, KeyFilterEntry, PageSums, Piece, ROW_ID_COLUMN,
    VERSION_COLUMN,
};
use fulmar_raft::blocking;
use fulmar_state::{DataFile, FileId, RowIds, Table, is_widening};
use fulmar_types::{Error, Result, SqlState, Type, Value};
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::adapt;
use super::cache::{Cache, Origin, Shelf, Slot};
use super::dead::DeadCache;
use super::parts::Parts;
use super::pin::Pinning;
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

/// There is one for each file, which is not deleted while anyone holds it. It is empty until the file is first opened.
#[derive(Default)]
pub(super) struct Handle(OnceLock<Box<Common>>);

/// What all who have a file open share, whatever their definition of its table.
pub(super) struct Common {
    pub header: Arc<Slot<Header>>,
    pub page_sums: Arc<Slot<PageSums>>,
    /// By column id.
    pub indexes: Shelf<InvertedIndex>,
    /// Filled while the pieces that no query can name count as verified.
    verified: Arc<Slot<()>>,
    /// Oldest first.
    opened: Mutex<Vec<Weak<OpenFile>>>,
}

impl Deref for Handle {
    type Target = Common;

    fn deref(&self) -> &Common {
        self.0.get_or_init(|| {
            Box::new(Common {
                header: Slot::empty(),
                page_sums: Slot::empty(),
                indexes: Shelf::default(),
                verified: Slot::empty(),
                opened: Mutex::default(),
            })
        })
    }
}

impl Handle {
    pub fn is_open(&self) -> bool {
        self.0.get().is_some_and(|common| common.opened.lock().iter().any(|file| file.strong_count() > 0))
    }

    /// Whether the description agrees with what has been opened or read of the file.
    pub fn fits(&self, meta: &DataFile) -> bool {
        let is_alike = |file: Arc<OpenFile>| (file.meta.rows, file.meta.bytes) == (meta.rows, meta.bytes);
        self.opened.lock().iter().filter_map(Weak::upgrade).all(is_alike)
            && self.header.peek().as_ref().is_none_or(|header| header.rows == meta.rows as usize)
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
    pub cache: Arc<Cache>,
    pub(super) parts: OnceLock<Parts>,
    pub(super) pinning: Mutex<Pinning>,
    pub(super) meta: Arc<DataFile>,
    pub(super) handle: Arc<Handle>,
    pub(super) store: Arc<Store>,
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
        // Each request to a data server brings its own copy of the definition.
        let is_defined_alike = |file: &Self| Arc::ptr_eq(&file.table, table) || file.table.is_identical(table);
        if let Some(same) = others.iter().find(|file| is_defined_alike(file) && file.numbers_rows_as(meta)) {
            return same.clone();
        }
        let mut file = Self {
            id: meta.id,
            table: table.clone(),
            columns: (0..key_order_position(table, table.keys.len())).map(|_| Slot::empty()).collect(),
            key_filters: table.keys.iter().map(|_| Slot::empty()).collect(),
            dead: Arc::default(),
            cache: cache.clone(),
            parts: OnceLock::new(),
            pinning: Mutex::default(),
            meta: meta.clone(),
            handle: handle.clone(),
            store: store.clone(),
        };
        others.iter().rev().for_each(|other| file.share_slots_of(other));
        let is_renumbered = |other: &Self| other.meta.since == 0 && !other.shares_ids_with(meta);
        if let Some(earlier) = others.iter().rfind(|other| other.table == *table && is_renumbered(other)) {
            file.pinning = Mutex::new(earlier.pinning.lock().hand_on());
        }
        let file = Arc::new(file);
        opened.push(Arc::downgrade(&file));
        file
    }

    /// A bulk file's rows get other ids, and a version, when its transaction commits.
    fn numbers_rows_as(&self, other: &DataFile) -> bool {
        self.meta.row_ids == other.row_ids && self.meta.versions == other.versions
    }

    /// Stored ids and versions are the same whatever apply makes of the file's description.
    fn shares_ids_with(&self, other: &DataFile) -> bool {
        self.meta.row_ids == RowIds::Stored || self.numbers_rows_as(other)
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
        if other.shares_ids_with(&self.meta) {
            for hidden in Hidden::ALL {
                self.columns[hidden.position(table)] = other.columns[hidden.position(theirs)].clone();
            }
            self.dead = other.dead.clone();
        }
    }

    /// Whether a read costs a round trip.
    pub fn is_remote(&self) -> bool {
        self.store.is_remote()
    }

    pub fn is_cached(&self, position: usize) -> bool {
        self.columns.get(position).is_some_and(|slot| slot.is_loaded())
    }

    /// Of its declared type. A measure that is stored as a partial value has none.
    pub async fn column(&self, position: usize) -> Result<Arc<Column>> {
        self.require_declared(position, self.stored_column(position).await?)
    }

    pub fn require_declared(&self, position: usize, column: Arc<Column>) -> Result<Arc<Column>> {
        match self.table.columns.get(position) {
            Some(declared) if declared.ty != column.ty() => {
                Err(Error::internal(format!("column \"{}\" was read without being merged", declared.name)))
            }
            _ => Ok(column),
        }
    }

    /// As [`Self::column`], but a partial measure comes as it is stored.
    pub async fn stored_column(&self, position: usize) -> Result<Arc<Column>> {
        self.cached(position, self.read_one(position, Origin::Query)).await
    }

    /// As [`Self::stored_column`] of each. Those that are not cached are read together.
    pub async fn stored_columns(&self, positions: &[usize]) -> Result<Vec<Arc<Column>>> {
        let mut cold: Vec<_> = positions.iter().copied().filter(|&position| !self.is_cached(position)).collect();
        cold.sort_unstable();
        cold.dedup();
        // Fetched only if some column is not being loaded by another reader.
        let pieces = OnceCell::new();
        let load = async |position: usize| {
            let Ok(index) = cold.binary_search(&position) else { return self.read_one(position, Origin::Query).await };
            let pieces =
                pieces.get_or_init(|| self.fetch(&cold, Origin::Query)).await.as_ref().map_err(Error::clone)?;
            self.build(position, pieces[index].clone()).await
        };
        let loads: Vec<_> = positions.iter().map(|&position| self.cached(position, load(position))).collect();
        try_join_all(loads).await
    }

    pub(super) async fn cached(
        &self,
        position: usize,
        load: impl Future<Output = Result<Column>>,
    ) -> Result<Arc<Column>> {
        let slot = self.columns.get(position).ok_or_else(|| no_column_at(position))?;
        let load = async {
            let column = load.await?;
            let bytes = column.memory_bytes();
            Ok((column, bytes))
        };
        self.cache.get(slot, load).await
    }

    /// As [`Self::stored_columns`], for columns that are needed once: they are not put in the cache.
    pub async fn read_columns(&self, positions: &[usize]) -> Result<Vec<Column>> {
        let mut columns = Vec::with_capacity(positions.len());
        for (&position, piece) in positions.iter().zip(self.fetch(positions, Origin::Upkeep).await?) {
            columns.push(self.build(position, piece).await?);
        }
        Ok(columns)
    }

    pub async fn read_column(&self, position: usize) -> Result<Column> {
        self.read_one(position, Origin::Upkeep).await
    }

    /// Boxed, so that the future of a read that hits the cache is small.
    async fn read_one(&self, position: usize, origin: Origin) -> Result<Column> {
        Box::pin(async { self.build(position, self.fetch(&[position], origin).await?.pop().flatten()).await }).await
    }

    /// How much there is to read for these columns.
    pub async fn stored_bytes(&self, positions: &[usize]) -> Result<u64> {
        let header = self.header().await?;
        let bytes = |entry: &ColumnEntry| entry.piece.bytes() as u64;
        positions.iter().map(|&position| Ok(self.entry(&header, position)?.map_or(0, bytes))).sum()
    }

    /// None for a column that the file does not store.
    pub(super) fn entry<'a>(&self, header: &'a Header, position: usize) -> Result<Option<&'a ColumnEntry>> {
        if let Some(declared) = self.table.columns.get(position) {
            return Ok(header.column(declared.id));
        }
        match (Hidden::ALL.get(position - self.table.columns.len()), self.meta.row_ids) {
            (Some(_), RowIds::From(_)) => Ok(None),
            (Some(hidden), RowIds::Stored) => {
                let (id, ty) = hidden.id_and_type();
                let entry = header.column(id).filter(|entry| entry.ty == ty && entry.zone.nulls == 0);
                entry.map(Some).ok_or_else(|| self.damaged("it lacks its row ids or versions"))
            }
            (None, _) if position < self.columns.len() => {
                let entry = header.key_order(&key_ids(&self.table, position - key_order_position(&self.table, 0)));
                entry.map(Some).ok_or_else(|| self.damaged("it lacks a key index"))
            }
            (None, _) => Err(no_column_at(position)),
        }
    }

    async fn fetch(&self, positions: &[usize], origin: Origin) -> Result<Vec<Option<(ColumnEntry, Bytes)>>> {
        let header = self.header().await?;
        if !self.is_remote() && self.handle.verified.peek().is_none() {
            let verify = async { self.verify_unnamed_pieces(&header).await.map(|()| ((), size_of::<Slot<()>>())) };
            self.cache.get(&self.handle.verified, verify).await?;
        }
        let entries = positions.iter().map(|&position| self.entry(&header, position)).collect::<Result<Vec<_>>>()?;
        let stored: Vec<_> = entries.iter().flatten().map(|entry| entry.piece).collect();
        let mut pieces = self.cache.read(&self.store, &self.meta, &stored, origin).await?.into_iter();
        Ok(entries.into_iter().map(|entry| Some((entry?.clone(), pieces.next().unwrap_or_default()))).collect())
    }

    pub(super) async fn fetch_piece(&self, piece: Piece) -> Result<Bytes> {
        Ok(self.cache.read(&self.store, &self.meta, &[piece], Origin::Query).await?.pop().unwrap_or_default())
    }

    pub(super) async fn build(&self, position: usize, piece: Option<(ColumnEntry, Bytes)>) -> Result<Column> {
        let Some((entry, bytes)) = piece else { return self.make_up(position, 0..self.meta.rows as usize).await };
        self.conform(position, self.parse_column(entry, bytes).await?).await
    }

    /// A stored column, or a block of one, as the table now declares it.
    pub(super) async fn conform(&self, position: usize, stored: Column) -> Result<Column> {
        match self.table.columns.get(position).filter(|declared| declared.ty != stored.ty()) {
            None => Ok(stored),
            Some(declared) if is_widening(stored.ty(), declared.ty) => {
                let ty = declared.ty;
                blocking(move || adapt::widened(&stored, ty)).await
            }
            Some(declared) if self.meta.partial && declared.measure.is_some() => Ok(stored),
            Some(declared) => Err(self.damaged(&format!("it holds column \"{}\" as {}", declared.name, stored.ty()))),
        }
    }

    /// A column that was added later, or the ids or version of rows that were numbered as they were committed.
    pub(super) async fn make_up(&self, position: usize, rows: Range<usize>) -> Result<Column> {
        let (first, rows) = (rows.start as u64, rows.len());
        let (value, ty) = match (self.table.columns.get(position), self.meta.row_ids) {
            (Some(declared), _) => (declared.missing.clone(), declared.ty),
            (None, RowIds::From(base)) if position == Hidden::RowId.position(&self.table) => {
                return blocking(move || adapt::counted(base + first, rows)).await;
            }
            (None, _) => (Value::Int(*self.meta.versions.start() as i64), Type::Int8),
        };
        blocking(move || adapt::repeated(&value, ty, rows)).await
    }

    pub async fn load_key_filter(&self, key: usize) -> Result<Arc<KeyFilter>> {
        self.key_filter_from(key, |piece| self.fetch_piece(piece)).await
    }

    /// `fetch` gives the bytes of the filter's piece, if it is not cached.
    pub(super) async fn key_filter_from<F: Future<Output = Result<Bytes>>>(
        &self,
        key: usize,
        fetch: impl FnOnce(Piece) -> F,
    ) -> Result<Arc<KeyFilter>> {
        let load = async {
            let entry = self.key_filter_entry(key).await?;
            let bytes = fetch(entry.piece).await?;
            let filter = self.parse_key_filter(entry, bytes).await?;
            let bytes = filter.memory_bytes();
            Ok((filter, bytes))
        };
        self.cache.get(&self.key_filters[key], load).await
    }

    pub(super) async fn key_filter_entry(&self, key: usize) -> Result<KeyFilterEntry> {
        let entry = self.header().await?.key_filter(&key_ids(&self.table, key)).cloned();
        entry.ok_or_else(|| self.damaged("it lacks a key filter"))
    }

    async fn parse_key_filter(&self, entry: KeyFilterEntry, bytes: Bytes) -> Result<KeyFilter> {
        blocking(move || KeyFilter::parse(&entry.piece, &bytes)).await.map_err(|error| self.named(error))
    }

    pub(super) async fn parse_column(&self, entry: ColumnEntry, bytes: Bytes) -> Result<Column> {
        blocking(move || Column::parse(&entry, bytes)).await.map_err(|error| self.named(error))
    }

    /// Checks every byte as it is stored now, whatever is cached.
    pub async fn verify(&self) -> Result<()> {
        let bytes = self.store.get_whole(self.id).await?;
        self.check_size(bytes.len() as u64)?;
        blocking(move || fulmar_artus::inspect(bytes).map(drop)).await.map_err(|error| self.named(error))
    }

    fn check_size(&self, bytes: u64) -> Result<()> {
        if bytes == self.meta.bytes { Ok(()) } else { Err(self.damaged("its size is not the one in the catalog")) }
    }

    /// One request to a remote store, unless the table is very wide.
    pub async fn header(&self) -> Result<Arc<Header>> {
        let load = async {
            if !self.is_remote() {
                self.check_size(self.store.size(self.id).await?)?;
            }
            let start = match self.cache.read_header(&self.meta).await {
                Some(cached) => cached,
                None => self.fetch_header().await?,
            };
            self.parse_header(&start)
        };
        self.cache.get(&self.handle.header, load).await
    }

    /// With its size in memory.
    pub(super) fn parse_header(&self, start: &[u8]) -> Result<(Header, usize)> {
        let header = Header::parse(start).map_err(|error| self.named(error))?;
        if header.rows != self.meta.rows as usize {
            return Err(self.damaged("its row count is not the one in the catalog"));
        }
        let bytes = Header::length(start)? + size_of_val(&header.columns[..]);
        Ok((header, bytes))
    }

    async fn fetch_header(&self) -> Result<Bytes> {
        let mut start = self.store.get(self.id, 0..self.meta.bytes.min(FIRST_READ_BYTES)).await?;
        let length = Header::length(&start).map_err(|error| self.named(error))?;
        if length > start.len() {
            start = self.store.get(self.id, 0..self.meta.bytes.min(length as u64)).await?;
        }
        start.truncate(length);
        self.cache.admit_header(&self.meta, &start);
        Ok(start)
    }

    /// The pieces that no query can name, a few bytes a row, so that reading every column covers all but the indexes.
    async fn verify_unnamed_pieces(&self, header: &Header) -> Result<()> {
        let key_orders = header.key_filters.iter().map(|filter| header.key_order(&filter.columns));
        let hidden = Hidden::ALL.map(|hidden| header.column(hidden.id_and_type().0));
        for entry in key_orders.chain(hidden).flatten().collect::<Vec<_>>() {
            self.parse_column(entry.clone(), self.fetch_piece(entry.piece).await?).await?;
        }
        for entry in &header.key_filters {
            self.parse_key_filter(entry.clone(), self.fetch_piece(entry.piece).await?).await?;
        }
        self.read_page_sums(header).await.map(drop)
    }

    pub(super) async fn read_page_sums(&self, header: &Header) -> Result<PageSums> {
        PageSums::parse(header, &self.fetch_piece(header.page_sums).await?).map_err(|error| self.named(error))
    }

    pub fn damaged(&self, reason: &str) -> Error {
        self.named(Error::new(SqlState::DataCorrupted, reason))
    }

    pub(super) fn named(&self, mut error: Error) -> Error {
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
