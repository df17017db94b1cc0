//! Turns Arrow arrays into one file.

use arrow_array::ArrayRef;
use bytes::Bytes;
use fulmar_types::{Error, Result, SqlState, Type, Zone, key};

use crate::header::{ColumnEntry, Header, KeyFilterEntry, Piece, ROW_ID_COLUMN, RowIds};
use crate::{KeyFilter, MAX_ROWS, column};

#[derive(Clone, Debug)]
pub struct ColumnData {
    pub id: u32,
    pub ty: Type,
    /// In the type's canonical form.
    pub values: ArrayRef,
}

/// What a file is to hold. The caller has sorted each tablet's rows.
#[derive(Clone, Debug)]
pub struct Contents {
    pub rows: usize,
    /// Hidden columns too, under their reserved ids.
    pub columns: Vec<ColumnData>,
    /// Column ids.
    pub sort_by: Vec<u32>,
    /// Ids of the columns to build a [`KeyFilter`] over, or none for no filter.
    pub filter_key: Vec<u32>,
    pub row_ids: RowIds,
}

#[derive(Clone, Debug)]
pub struct Written {
    pub bytes: Bytes,
    /// What [`Header::parse`] gives for `bytes`. Its columns are in the order of [`Contents::columns`].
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

    fn check(&self) -> Result<()> {
        if self.rows > MAX_ROWS {
            let message = format!("an Artus file cannot hold more than {MAX_ROWS} rows");
            return Err(Error::new(SqlState::ProgramLimitExceeded, message));
        }
        let row_ids = (self.row_ids == RowIds::Column).then_some(&ROW_ID_COLUMN);
        self.sort_by.iter().chain(row_ids).try_for_each(|&id| self.column(id).map(drop))?;
        for ColumnData { id, ty, values } in &self.columns {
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
        key_filter: None,
    };
    let mut pieces = Vec::new();
    for ColumnData { id, ty, values } in &contents.columns {
        let (bytes, zone) = column::encode(values, *ty)?;
        header.columns.push(ColumnEntry { id: *id, ty: *ty, zone, piece: Piece::of(&bytes) });
        pieces.push(bytes);
    }
    if !contents.filter_key.is_empty() {
        let columns = contents.filter_key.iter().map(|&id| contents.column(id).map(|data| (&data.values, data.ty)));
        let bytes = KeyFilter::encode(&key::encode_rows(&columns.collect::<Result<Vec<_>>>()?))?;
        header.key_filter = Some(KeyFilterEntry { columns: contents.filter_key.clone(), piece: Piece::of(&bytes) });
        pieces.push(bytes);
    }
    pieces.insert(0, header.seal()?);
    Ok(Written { bytes: pieces.concat().into(), header })
}
