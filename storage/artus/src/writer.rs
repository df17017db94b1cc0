//! Turns Arrow arrays into one file.

use arrow_array::ArrayRef;
use bytes::Bytes;
use fulmar_types::{Error, Objective, Result, SqlState, Type, Zone, key};

use crate::header::{ColumnEntry, Header, KeyFilterEntry, MAX_KEYS, Piece, ROW_ID_COLUMN, RowIds, key_order_column};
use crate::{InvertedIndex, KeyFilter, MAX_ROWS, PageSums, Postings, column, shred};

#[derive(Clone, Debug)]
pub struct ColumnData {
    pub id: u32,
    pub ty: Type,
    /// In the type's canonical form.
    pub values: ArrayRef,
}

/// A key to build a [`KeyFilter`] for.
#[derive(Clone, Debug)]
pub struct KeyData {
    /// Column ids.
    pub columns: Vec<u32>,
    /// Every row's number, as an `integer`, in the order of the key. None if the key is the sort order.
    pub order: Option<ArrayRef>,
}

/// What a file is to hold. The caller has sorted each tablet's rows.
#[derive(Clone, Debug)]
pub struct Contents {
    pub rows: usize,
    /// Row ids and versions too, under their reserved ids.
    pub columns: Vec<ColumnData>,
    /// Column ids.
    pub sort_by: Vec<u32>,
    pub keys: Vec<KeyData>,
    pub indexes: Vec<Postings>,
    pub row_ids: RowIds,
    pub objective: Objective,
}

#[derive(Clone, Debug)]
pub struct Written {
    pub bytes: Bytes,
    /// What [`Header::parse`] gives for `bytes`. Its columns are [`Contents::columns`] and then the key orders.
    pub header: Header,
}

impl Written {
    pub fn zones(&self) -> impl Iterator<Item = &Zone> {
        self.header.columns.iter().map(|column| &column.zone)
    }
}

impl Contents {
    fn column(&self, id: u32) -> Result<&ColumnData> {
        let column = self.columns.iter().find(|column| column.id == id);
        column.ok_or_else(|| Error::internal(format!("an Artus file is to have no column {id}, yet refers to it")))
    }

    fn stored_columns(&self) -> impl Iterator<Item = (u32, Type, &ArrayRef)> {
        let orders = self.keys.iter().enumerate();
        let orders = orders.filter_map(|(n, key)| Some((key_order_column(n), Type::Int4, key.order.as_ref()?)));
        self.columns.iter().map(|column| (column.id, column.ty, &column.values)).chain(orders)
    }

    /// A search compares whole values, and needs their zone map.
    fn is_searched(&self, id: u32) -> bool {
        self.sort_by.contains(&id) || self.keys.iter().any(|key| key.columns.contains(&id))
    }

    fn check(&self) -> Result<()> {
        if self.rows > MAX_ROWS || self.keys.len() > MAX_KEYS {
            let message = format!("an Artus file cannot hold more than {MAX_ROWS} rows or {MAX_KEYS} keys");
            return Err(Error::new(SqlState::ProgramLimitExceeded, message));
        }
        let row_ids = (self.row_ids == RowIds::Column).then_some(&ROW_ID_COLUMN);
        self.sort_by.iter().chain(row_ids).try_for_each(|&id| self.column(id).map(drop))?;
        for (id, ty, values) in self.stored_columns() {
            if values.len() != self.rows || *values.data_type() != ty.arrow() {
                return Err(Error::internal(format!("column {id} is not {} canonical values of {ty}", self.rows)));
            }
        }
        Ok(())
    }
}

/// Encodes a file. Equal contents give equal bytes.
pub fn write(contents: &Contents) -> Result<Written> {
    contents.check()?;
    let mut header = Header {
        rows: contents.rows,
        row_ids: contents.row_ids,
        sort_by: contents.sort_by.clone(),
        columns: Vec::new(),
        key_filters: Vec::new(),
        indexes: Vec::new(),
        page_sums: Piece::of(&[]),
    };
    let mut pieces = Vec::new();
    for (id, ty, values) in contents.stored_columns() {
        let shredded = if contents.is_searched(id) { None } else { shred::encode(values, ty, contents.objective)? };
        let ((bytes, zone), shreds) = match shredded {
            Some((bytes, zone, shreds)) => ((bytes, zone), Some(Box::new(shreds))),
            None => (column::encode(values, ty, contents.objective)?, None),
        };
        header.columns.push(ColumnEntry { id, ty, zone, piece: Piece::of(&bytes), shreds });
        pieces.push(bytes);
    }
    for KeyData { columns: ids, .. } in &contents.keys {
        let columns = ids.iter().map(|&id| contents.column(id).map(|data| (&data.values, data.ty)));
        let bytes = KeyFilter::encode(&key::encode_rows(&columns.collect::<Result<Vec<_>>>()?));
        header.key_filters.push(KeyFilterEntry { columns: ids.clone(), piece: Piece::of(&bytes) });
        pieces.push(bytes);
    }
    for postings in &contents.indexes {
        let (entry, bytes) = InvertedIndex::encode(postings, contents.objective)?;
        header.indexes.push(entry);
        pieces.push(bytes);
    }
    let sums = PageSums::encode(pieces.iter().map(Vec::as_slice));
    header.page_sums = Piece::of(&sums);
    pieces.push(sums);
    pieces.insert(0, header.seal()?);
    Ok(Written { bytes: pieces.concat().into(), header })
}
