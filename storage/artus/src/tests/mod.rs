//! Tests through the public interface.

mod blocks;
mod conformance;
mod damage;
mod format;
mod generate;
mod inverted;
mod objectives;
mod shreds;

use bytes::Bytes;
use fulmar_types::{Objective, Type, Value, array_of};

use crate::{Column, ColumnData, Contents, Header, Piece, RowIds, write};

/// Gives a column's value in each row.
type ValueAt<'a> = &'a dyn Fn(i64) -> Value;

fn contents(columns: &[(Type, Vec<Value>)]) -> Contents {
    let data = |(id, (ty, values)): (u32, &(Type, Vec<Value>))| ColumnData {
        id,
        ty: *ty,
        values: array_of(*ty, values).unwrap(),
    };
    Contents {
        rows: columns[0].1.len(),
        columns: (1..).zip(columns).map(data).collect(),
        sort_by: Vec::new(),
        keys: Vec::new(),
        indexes: Vec::new(),
        row_ids: RowIds::Assigned,
        objective: Objective::Balanced,
    }
}

fn bytes_of(file: &Bytes, piece: &Piece) -> Bytes {
    file.slice(piece.range().start as usize..piece.range().end as usize)
}

/// Writes a file of one column, and reads it back.
fn stored(ty: Type, values: &[Value]) -> Column {
    stored_for(Objective::Balanced, ty, values)
}

fn stored_for(objective: Objective, ty: Type, values: &[Value]) -> Column {
    let file = write(&Contents { objective, ..contents(&[(ty, values.to_vec())]) }).unwrap().bytes;
    let entry = &Header::parse(&file).unwrap().columns[0];
    Column::parse(entry, bytes_of(&file, &entry.piece)).unwrap()
}
