//! The values of one unique key in a file or in some rows. Those of dead rows do not count, nor do exempt nulls.

use arrow_array::{Array, ArrayRef};
use fulmar_artus::Column;
use fulmar_state::{Row, RowSet, Table};
use fulmar_types::{Result, Type, Value, array_of, key, value_at};

use crate::files::{DeadPositions, StoredFile};

const BATCH_ROWS: usize = 8192;

/// Values that differ from each other, and can be read more than once.
#[derive(Clone)]
pub(super) enum Source<'a> {
    /// With the ids of the dead rows.
    File(&'a StoredFile, [&'a RowSet; 2]),
    Rows(Vec<&'a Row>),
}

/// A [`Source`], read.
pub(super) struct Keys {
    columns: Columns,
    types: Vec<Type>,
    nulls_distinct: bool,
    dead: Option<DeadPositions>,
    rows: usize,
}

enum Columns {
    Encoded(Vec<Column>),
    Decoded(Vec<ArrayRef>),
}

impl<'a> Source<'a> {
    pub fn file(&self) -> Option<&'a StoredFile> {
        match self {
            Self::File(file, _) => Some(file),
            Self::Rows(_) => None,
        }
    }

    pub fn rows(&self) -> &[&'a Row] {
        match self {
            Self::File(..) => &[],
            Self::Rows(rows) => rows,
        }
    }

    pub fn len(&self) -> usize {
        self.file().map_or(self.rows().len(), |file| file.meta.rows as usize)
    }

    pub async fn read(&self, table: &Table, key: usize) -> Result<Keys> {
        let (positions, nulls_distinct) = (&table.keys[key].columns, table.keys[key].nulls_distinct);
        let (columns, dead) = match self {
            Self::File(file, dead) => {
                (Columns::Encoded(file.open.read_columns(positions).await?), file.dead_positions(*dead).await?)
            }
            Self::Rows(rows) => {
                let array = |&at: &usize| array_of(table.type_at(at), rows.iter().map(|row| &row[at]));
                (Columns::Decoded(positions.iter().map(array).collect::<Result<_>>()?), None)
            }
        };
        let types = positions.iter().map(|&position| table.type_at(position)).collect();
        Ok(Keys { columns, types, nulls_distinct, dead, rows: self.len() })
    }
}

impl Keys {
    pub fn get(&self, place: usize) -> Vec<Value> {
        match &self.columns {
            Columns::Encoded(columns) => columns.iter().map(|column| column.get(place)).collect(),
            Columns::Decoded(columns) => {
                columns.iter().zip(&self.types).map(|(array, &ty)| value_at(array, ty, place)).collect()
            }
        }
    }

    /// None if the row's key does not count.
    pub fn get_counted(&self, place: usize) -> Option<Vec<Value>> {
        let values = (!self.is_dead(place)).then(|| self.get(place));
        values.filter(|values| !self.nulls_distinct || !values.iter().any(Value::is_null))
    }

    /// Calls `visit` for each batch, with the place and the encoding of every key in it that counts.
    pub fn for_each_batch(
        &self,
        mut visit: impl for<'k> FnMut(&mut dyn Iterator<Item = (usize, &'k [u8])>) -> Result<()>,
    ) -> Result<()> {
        for start in (0..self.rows).step_by(BATCH_ROWS) {
            let end = self.rows.min(start + BATCH_ROWS);
            let columns: Vec<_> = match &self.columns {
                Columns::Encoded(columns) => columns.iter().map(|column| column.read(start..end, None)).collect(),
                Columns::Decoded(columns) => columns.iter().map(|array| array.slice(start, end - start)).collect(),
            };
            let columns: Vec<_> = columns.iter().zip(self.types.iter().copied()).collect();
            let (encoded, is_exempt) = (key::encode_rows(&columns), exemption(&columns, self.nulls_distinct));
            let counted = (0..end - start).filter(|&row| !is_exempt(row) && !self.is_dead(start + row));
            visit(&mut counted.map(|row| (start + row, encoded.row(row))))?;
        }
        Ok(())
    }

    fn is_dead(&self, place: usize) -> bool {
        self.dead.as_ref().is_some_and(|dead| dead.contains(place))
    }
}

/// Says whether a null exempts a row from the key that has these columns.
pub(super) fn exemption(columns: &[(&ArrayRef, Type)], nulls_distinct: bool) -> impl Fn(usize) -> bool + use<> {
    let with_nulls = columns.iter().filter(|(array, _)| nulls_distinct && array.null_count() > 0);
    let with_nulls: Vec<ArrayRef> = with_nulls.map(|&(array, _)| array.clone()).collect();
    move |row| with_nulls.iter().any(|array| array.is_null(row))
}
