//! Remembers where a statement's rows came in its input, so that a duplicate key can name its line.
//!
//! Files are sorted before their keys are compared. The order of arrival, four bytes a row, waits in a temporary file.

use foldhash::HashMap;
use fulmar_state::FileId;
use fulmar_types::{Error, Result};
use parking_lot::Mutex;

use crate::files::Scratch;

const ROW_BYTES: usize = size_of::<u32>();

/// Adds to an error where a row, counted from 0, came from.
pub(super) type Locator = Box<dyn Fn(u64, Error) -> Error + Send + Sync>;

pub(crate) struct Arrivals {
    pub(super) locate: Locator,
    scratch: Scratch,
    files: Mutex<HashMap<FileId, Arrival>>,
}

#[derive(Clone, Copy)]
struct Arrival {
    first_row: u64,
    /// How many rows have their order in the temporary file: none if they came sorted.
    reordered: usize,
}

impl Arrivals {
    pub(super) fn new(locate: Locator, scratch: Scratch) -> Self {
        Self { locate, scratch, files: Mutex::default() }
    }

    /// `order` gives the row, counted from `first_row`, at each place of the file. Blocks.
    pub(super) fn record(&self, file: FileId, first_row: u64, order: Option<&[u32]>) -> Result<()> {
        if let Some(order) = order {
            let bytes: Vec<_> = order.iter().map(|row| row.to_le_bytes()).collect();
            self.scratch.write_at(first_row * ROW_BYTES as u64, bytes.as_flattened())?;
        }
        self.files.lock().insert(file, Arrival { first_row, reordered: order.map_or(0, <[_]>::len) });
        Ok(())
    }

    /// The one of these places in the file whose row came first, with that row. None if that is not known.
    pub(super) fn earliest(&self, file: FileId, places: &[usize]) -> Option<(usize, u64)> {
        let Arrival { first_row, reordered } = *self.files.lock().get(&file)?;
        let mut order = vec![[0; ROW_BYTES]; reordered];
        if reordered > 0 {
            self.scratch.read_at(first_row * ROW_BYTES as u64, order.as_flattened_mut()).ok()?;
        }
        let row = |place: usize| order.get(place).map_or(place as u64, |&row| u32::from_le_bytes(row).into());
        places.iter().map(|&place| (place, first_row + row(place))).min_by_key(|&(_, row)| row)
    }
}
