//! Which rows share a key.

use fulmar_types::key;

use crate::write::Order;

/// Row numbers by key, ascending within each key. No group is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Groups {
    rows: Vec<u32>,
    ends: Vec<u32>,
}

impl Groups {
    /// With no keys, all the rows are one group.
    pub fn of(keys: Option<&key::Rows>, count: usize) -> Self {
        let order = keys.and_then(|keys| Order::of(keys).into_rows());
        let rows = order.unwrap_or_else(|| (0..count as u32).collect());
        let mut ends = Vec::new();
        if let Some(keys) = keys {
            let key = |place: usize| keys.row(rows[place] as usize);
            ends.extend((1..count).filter(|&place| key(place - 1) != key(place)).map(|place| place as u32));
        }
        ends.extend((count > 0).then_some(count as u32));
        Self { rows, ends }
    }

    /// Each row by itself.
    pub fn singletons(count: usize) -> Self {
        Self { rows: (0..count as u32).collect(), ends: (1..=count as u32).collect() }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// In all the groups together.
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.rows[std::mem::replace(&mut start, end as usize)..end as usize])
    }

    /// Leaves out some rows, and the groups that then have none.
    pub fn without(&self, is_left_out: impl Fn(u32) -> bool) -> Self {
        let mut kept = Self::default();
        for group in self.iter() {
            let before = kept.rows.len();
            kept.rows.extend(group.iter().filter(|&&row| !is_left_out(row)));
            kept.ends.extend((kept.rows.len() > before).then_some(kept.rows.len() as u32));
        }
        kept
    }
}
