//! DISTINCT for an aggregate of one argument. One set of (group, value) serves all groups.
//!
//! The first row with each pair goes to a log. The aggregate itself runs only at the end, because until then another
//! accumulator's state may still bring the same value.

use std::hash::BuildHasher;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use foldhash::fast::RandomState;
use fulmar_types::{Result, Type, canonical, key};
use hashbrown::hash_table::Entry;
use hashbrown::{HashSet, HashTable};

use super::extreme::{Rank, byte_views, has_ranks};
use super::log::{Batch, Log};
use super::selection::Selection;
use super::{Accumulator, Groups};

pub(super) struct Distinct {
    ty: Type,
    seen: Seen,
    log: Log,
    aggregate: Box<dyn Accumulator>,
}

/// The argument's type decides which of the sets is in use.
#[derive(Default)]
struct Seen {
    /// The group above a value of at most 32 bits.
    narrow: HashSet<u64, RandomState>,
    wide: HashSet<(u32, i64), RandomState>,
    strings: StringSet,
}

#[derive(Default)]
struct StringSet {
    members: HashTable<Member>,
    arena: Vec<u8>,
    hasher: RandomState,
}

struct Member {
    /// Kept so that the table can grow without reading the arena.
    hash: u64,
    group: u32,
    length: u32,
    start: usize,
}

impl StringSet {
    #[inline]
    fn insert(&mut self, group: u32, bytes: &[u8]) -> bool {
        let hash = self.hasher.hash_one((group, bytes));
        let same =
            |member: &Member| member.group == group && self.arena[member.start..][..member.length as usize] == *bytes;
        let Entry::Vacant(vacant) = self.members.entry(hash, same, |member| member.hash) else { return false };
        vacant.insert(Member { hash, group, length: bytes.len() as u32, start: self.arena.len() });
        self.arena.extend_from_slice(bytes);
        true
    }
}

impl Seen {
    /// Marks the selected rows whose pair is new. Plain equality in `keys` is SQL's.
    fn insert(&mut self, keys: &ArrayRef, selection: &Selection) -> BooleanBuffer {
        match keys.data_type() {
            DataType::Boolean | DataType::Int16 | DataType::Int32 => {
                let ranks = i64::read(keys);
                let pair = |row: usize, group: u32| u64::from(group) << 32 | u64::from(ranks[row] as u32);
                selection.narrow(|row, group| self.narrow.insert(pair(row, group)))
            }
            data_type if has_ranks(data_type) => {
                let ranks = i64::read(keys);
                selection.narrow(|row, group| self.wide.insert((group, ranks[row])))
            }
            DataType::Decimal128(..) => {
                let ranks = i128::read(keys);
                selection.narrow(|row, group| self.strings.insert(group, &ranks[row].to_le_bytes()))
            }
            _ => {
                let views = byte_views(keys);
                selection.narrow(|row, group| self.strings.insert(group, views.value(row)))
            }
        }
    }
}

impl Distinct {
    pub fn new(ty: Type, aggregate: Box<dyn Accumulator>) -> Self {
        Self { ty, seen: Seen::default(), log: Log::new(vec![ty]), aggregate }
    }
}

impl Accumulator for Distinct {
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()> {
        let values = canonical(&args[0], self.ty)?;
        let keys = key::comparable(&values, self.ty)?;
        let new = self.seen.insert(&keys, &Selection::new(groups, filter, Some(&values)));
        self.log.append(&[values], &Selection::new(groups, Some(&new), None))
    }

    fn state_types(&self) -> Vec<DataType> {
        self.log.state_types()
    }

    fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>> {
        self.seen = Seen::default();
        self.log.take_state(total)
    }

    fn merge(&mut self, state: &[ArrayRef], groups: Groups<'_>) -> Result<()> {
        let batch = Batch::from_state(state, groups);
        self.update(&batch.columns, batch.groups(groups.total), None)
    }

    fn finish(&mut self, total: usize) -> Result<ArrayRef> {
        self.seen = Seen::default();
        for batch in self.log.take_batches() {
            self.aggregate.update(&batch.columns, batch.groups(total), None)?;
        }
        self.aggregate.finish(total)
    }

    fn size(&self) -> usize {
        let Seen { narrow, wide, strings } = &self.seen;
        let sets = narrow.allocation_size() + wide.allocation_size() + strings.members.allocation_size();
        sets + strings.arena.capacity() + self.log.size()
    }
}
