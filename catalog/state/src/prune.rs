//! Rules out files and tablets from the catalog alone. "May match" errs only towards yes.

use std::mem::discriminant;
use std::ops::{Bound, RangeInclusive};
use std::slice;

use fulmar_types::{Test, Value, Zone, key};
use roaring::RoaringBitmap;

use crate::{DataFile, FileIndex, PartitionBy, Table, Tablet};

/// The bucket of one column's encoded key.
pub fn bucket_of(key: &[u8], buckets: u32) -> u32 {
    (key::hash(key) % u64::from(buckets.max(1))) as u32
}

impl DataFile {
    /// Whether a row of `tablet`, which is one of this file's, may pass a test of the column at `position`.
    pub fn may_match(&self, table: &Table, tablet: &Tablet, position: usize, test: &Test) -> bool {
        let buckets = tablet.buckets.iter().map(|&bucket| bucket..=bucket);
        self.zone(tablet, position).is_none_or(|zone| table.may_match(position, test, zone, buckets))
    }

    /// Likewise for every test, of the tablet at this place.
    #[inline]
    pub fn may_match_all(&self, table: &Table, tablet: usize, tests: &[(usize, Test)]) -> bool {
        tests.iter().all(|(position, test)| self.may_match(table, &self.tablets[tablet], *position, test))
    }

    /// The tightest that the catalog has: the tablet's own, or the file's.
    pub fn zone<'a>(&'a self, tablet: &'a Tablet, position: usize) -> Option<&'a Zone> {
        let own = tablet.zones.iter().find(|(column, _)| *column == position);
        own.map(|(_, zone)| zone).or(self.zones.get(position))
    }

    /// The places of those of its tablets that neither their zones nor an index's bitmaps rule out.
    pub fn tablets_that_may_match(&self, table: &Table, position: usize, test: &Test) -> RoaringBitmap {
        match self.index(table, position).and_then(|index| index.tablets.as_ref()) {
            Some(listed) => listed.passing(test),
            None => {
                let open = self.tablets.iter().zip(0..).filter(|(it, _)| self.may_match(table, it, position, test));
                open.map(|(_, place)| place).collect()
            }
        }
    }

    /// That of the column at `position`.
    pub fn index(&self, table: &Table, position: usize) -> Option<&FileIndex> {
        let id = table.columns.get(position)?.id;
        self.indexes.iter().find(|index| index.column == id)
    }
}

impl Table {
    /// Whether some rows may pass a test of the column at `position`, given its zone and the range of each `bucket` term.
    pub fn may_match(
        &self,
        position: usize,
        test: &Test,
        zone: &Zone,
        buckets: impl Iterator<Item = RangeInclusive<u32>>,
    ) -> bool {
        test.may_match(zone) && may_be_in_buckets(self, buckets, position, test, zone)
    }
}

fn may_be_in_buckets(
    table: &Table,
    ranges: impl Iterator<Item = RangeInclusive<u32>>,
    position: usize,
    test: &Test,
    zone: &Zone,
) -> bool {
    let values = match test {
        Test::In(values) => values,
        Test::Range(Bound::Included(low), Bound::Included(high)) if low == high => slice::from_ref(low),
        _ => return true,
    };
    let terms = table.partition_by.iter().filter_map(|term| match *term {
        PartitionBy::Bucket(buckets, column) => Some((buckets, column)),
        _ => None,
    });
    terms.zip(ranges).filter(|((_, column), _)| *column == position).all(|((buckets, _), range)| {
        let mut encoded = Vec::new();
        values.iter().any(|value: &Value| {
            // An integer may equal a numeric, but it need not hash like one.
            if discriminant(value) != discriminant(&zone.min) {
                return true;
            }
            encoded.clear();
            key::encode(value, table.columns[position].ty, &mut encoded);
            range.contains(&bucket_of(&encoded, buckets))
        })
    })
}
