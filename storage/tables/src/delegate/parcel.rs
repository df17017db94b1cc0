//! A chunk's rows on their way to a data server, in messages that hold up no other for long.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{Field, Schema};
use bytes::Bytes;
use fulmar_types::Result;
use serde::{Deserialize, Serialize};

use crate::batch::{bytes_of, without_slack};

const PARCEL_BYTES: usize = 2 << 20;

/// Columns, and their length.
pub(super) type Batch = (Vec<ArrayRef>, usize);

/// An Arrow stream for each batch, since a measure may be partial in one and not in the next.
#[derive(Serialize, Deserialize)]
pub(super) struct Parcel(Vec<Bytes>);

/// The batches of each parcel, in order.
pub(super) fn divide(batches: &[Batch]) -> Vec<Vec<Batch>> {
    let (mut parcels, mut room) = (Vec::<Vec<_>>::new(), 0);
    for (columns, rows) in batches {
        let row_bytes = (bytes_of(columns) / rows.max(&1)).max(1);
        let step = (PARCEL_BYTES / row_bytes).max(1);
        for start in (0..*rows).step_by(step) {
            let rows = step.min(rows - start);
            let slice = (columns.iter().map(|array| array.slice(start, rows)).collect(), rows);
            match parcels.last_mut().filter(|_| rows * row_bytes <= room) {
                Some(parcel) => parcel.push(slice),
                None => {
                    parcels.push(vec![slice]);
                    room = PARCEL_BYTES;
                }
            }
            room = room.saturating_sub(rows * row_bytes);
        }
    }
    parcels
}

impl Parcel {
    pub fn pack(batches: Vec<Batch>) -> Result<Self> {
        let pack = |(columns, rows): Batch| {
            // A stream carries the whole of every buffer that a string lies in.
            let columns: Vec<_> = columns.into_iter().map(without_slack).collect();
            let fields: Vec<_> = columns.iter().map(|array| Field::new("", array.data_type().clone(), true)).collect();
            let (schema, bytes) = (Arc::new(Schema::new(fields)), bytes_of(&columns));
            let mut stream = StreamWriter::try_new(Vec::with_capacity(bytes + bytes / 8), &schema)?;
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            stream.write(&RecordBatch::try_new_with_options(schema, columns, &options)?)?;
            Ok(stream.into_inner()?.into())
        };
        batches.into_iter().map(pack).collect::<Result<_>>().map(Self)
    }

    pub fn unpack(self) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        for stream in &self.0 {
            for batch in StreamReader::try_new(&stream[..], None)? {
                let (_, columns, rows) = batch?.into_parts();
                batches.push((columns, rows));
            }
        }
        Ok(batches)
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{BooleanArray, Decimal64Array, StringViewArray};
    use arrow_select::concat::concat;

    use super::*;

    #[test]
    fn rows_arrive_as_they_were_in_parcels_that_carry_only_their_own_strings() {
        const ROWS: usize = 9001;
        let texts = StringViewArray::from_iter((0..ROWS).map(|row| (row % 7 > 0).then(|| format!("{row:>1000}"))));
        let flags = BooleanArray::from_iter((0..ROWS).map(|row| (row % 5 > 0).then_some(row % 3 == 0)));
        let amounts = Decimal64Array::from_iter_values(0..ROWS as i64).with_precision_and_scale(12, 2).unwrap();
        let columns: Vec<ArrayRef> = vec![Arc::new(texts), Arc::new(flags), Arc::new(amounts)];
        let part = |start, rows| (columns.iter().map(|array| array.slice(start, rows)).collect(), rows);

        let parcels = divide(&[part(0, 3), part(3, 0), part(3, 10), part(13, ROWS - 13)]);
        assert_eq!((parcels.len(), parcels[0].len()), (5, 2));
        let parcels: Vec<_> = parcels.into_iter().map(|batches| Parcel::pack(batches).unwrap()).collect();
        assert!(parcels.iter().flat_map(|parcel| &parcel.0).all(|stream| stream.len() < PARCEL_BYTES * 9 / 8));
        let batches: Vec<_> = parcels.into_iter().flat_map(|parcel| parcel.unpack().unwrap()).collect();
        for (position, column) in columns.iter().enumerate() {
            let pieces: Vec<_> = batches.iter().map(|(columns, _)| &*columns[position]).collect();
            assert_eq!(&concat(&pieces).unwrap(), column);
        }
    }
}
