//! Moves the rows of many small statements into files, which bounds a transaction's memory and its entry.

use std::sync::Arc;

use arrow_array::UInt32Array;
use arrow_select::take::take;
use fulmar_raft::blocking;
use fulmar_state::FreshRow;
use fulmar_types::Result;

use super::{FileSink, Order, Origin, Reporter, placement_keys};
use crate::batch::columns_of;
use crate::database::Shared;
use crate::transaction::{Moved, OwnWrite};

/// None if no row was live.
pub(super) async fn spill(shared: &Arc<Shared>, own: &mut OwnWrite) -> Result<Option<Moved>> {
    let (table, rows): (_, Vec<FreshRow>) = (own.layout.table.clone(), own.live_fresh().cloned().collect());
    let Some(from) = rows.first().zip(rows.last()).map(|(first, last)| first.id..last.id + 1) else { return Ok(None) };
    let mut sink = FileSink::new(shared, &table, Origin::Statement(Reporter::new(own.style.clone())));
    let (id, count, first_new) = (table.id, rows.len(), own.next_id());
    let arrange = move || {
        let mut columns = columns_of(&table, &rows.iter().map(|row| &row.values).collect::<Vec<_>>())?;
        if table.is_aggregate() {
            return Ok((columns, None));
        }
        // Sorted here, the rows keep their places in the files, and so their new ids are known.
        let order = placement_keys(&table, &columns)?.as_ref().map_or(Order::UNCHANGED, Order::of);
        let mut ids = vec![(0, 0); count];
        (0..count).for_each(|place| ids[order.row(place)] = (rows[order.row(place)].id, first_new + place as u64));
        if let Some(order) = order.into_rows().map(UInt32Array::from) {
            columns = columns.iter().map(|column| take(column, &order, None)).collect::<Result<_, _>>()?;
        }
        Ok((columns, Some(ids)))
    };
    let (columns, ids) = blocking(arrange).await?;
    sink.write(columns, count).await?;
    own.add_files(&sink.finish().await?, &shared.files);
    own.clear_fresh();
    Ok(Some(Moved { table: id, from, ids }))
}
