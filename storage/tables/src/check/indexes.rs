//! Holds a file's inverted indexes, and the catalog's bitmaps of them, against those that its rows give.

use arrow_array::ArrayRef;
use fulmar_types::Result;

use crate::files::StoredFile;
use crate::write::{invert, value_tablets};

/// `arrays` are all of the table's columns.
pub(super) async fn check(file: &StoredFile, arrays: &[ArrayRef]) -> Result<Vec<String>> {
    let (table, mut faults) = (&file.open.table, Vec::new());
    for index in &file.meta.indexes {
        let Some(position) = table.position_of_id(index.column) else { continue };
        let column = &table.columns[position];
        let postings = invert(column, &arrays[position])?;
        if !file.open.read_inverted_index(index.column).await?.holds(&postings) {
            faults.push(format!("column \"{}\": the inverted index does not match its values", column.name));
        }
        if index.tablets.as_ref().is_some_and(|listed| **listed != value_tablets(&postings, &file.meta.tablets)) {
            faults.push(format!("column \"{}\": the catalog's bitmaps do not match its values", column.name));
        }
    }
    Ok(faults)
}
