//! Fresh facts by key, for seeks. Readers build it, so ingestion pays nothing for it.
//!
//! Views of many versions share one index, and each sees a prefix of its facts. A key's merged measures are kept at
//! every [`STRIDE`]th fact, so any view merges only a few facts however hot the key.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use fulmar_state::{FreshRow, Table};
use fulmar_types::Result;
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

use super::facts::order_value;
use super::partial::{Partial, Rule};
use crate::read::Part;

const STRIDE: usize = 32;

#[derive(Default)]
pub(super) struct FreshIndex(RwLock<Indexed>);

#[derive(Default)]
struct Indexed {
    facts: Vec<FreshRow>,
    keys: BTreeMap<Box<[u8]>, KeyFacts>,
}

#[derive(Default)]
struct KeyFacts {
    /// Ascending places in `facts`.
    places: SmallVec<[u32; 4]>,
    /// By position: the measures of the first `STRIDE` facts, of the first `2 * STRIDE`, and so on.
    checkpoints: Vec<Box<[Partial]>>,
}

/// The facts that one part sees.
pub(super) struct FreshFacts<'a> {
    indexed: RwLockReadGuard<'a, Indexed>,
    part: Part<'a>,
}

/// One key's live facts, of which there is at least one.
pub(super) struct FreshKey<'a> {
    table: &'a Table,
    facts: &'a [FreshRow],
    places: SmallVec<[u32; STRIDE]>,
    /// Stands for the facts before those in `places`.
    checkpoint: Option<&'a [Partial]>,
}

impl Indexed {
    /// Whether it has the same facts as far as both go. A rollback to a savepoint replaces some.
    fn agrees_with(&self, part: &Part<'_>) -> bool {
        let Some(last) = self.facts.len().min(part.fresh.len()).checked_sub(1) else { return true };
        let (own, theirs) = (&self.facts[last], &part.fresh.rows()[last]);
        own.id == theirs.id && Arc::ptr_eq(&own.values, &theirs.values)
    }

    fn covers(&self, part: &Part<'_>) -> bool {
        self.facts.len() >= part.fresh.len() && self.agrees_with(part)
    }

    fn catch_up(&mut self, part: &Part<'_>) -> Result<()> {
        if !self.agrees_with(part) {
            *self = Self::default();
        }
        let table = &*part.layout.table;
        let mut key = Vec::new();
        for fact in &part.fresh.rows().skip(self.facts.len().min(part.fresh.len())) {
            key.clear();
            table.encode(&table.sort_by, &fact.values, &mut key);
            let of_key = match self.keys.get_mut(&key[..]) {
                Some(known) => known,
                None => self.keys.entry(key[..].into()).or_default(),
            };
            of_key.places.push(self.facts.len() as u32);
            self.facts.push(fact.clone());
            if of_key.places.len().is_multiple_of(STRIDE) {
                let places = of_key.places[of_key.places.len() - STRIDE..].into();
                let checkpoint = of_key.checkpoints.last().map(|cells| &**cells);
                let facts = FreshKey { table, facts: &self.facts, places, checkpoint };
                let cells = (0..table.columns.len()).map(|position| facts.merged(position)).collect::<Result<_>>()?;
                of_key.checkpoints.push(cells);
            }
        }
        Ok(())
    }
}

impl<'a> FreshFacts<'a> {
    pub fn of(part: Part<'a>) -> Result<Self> {
        let lock = &part.layout.merged.fresh_index.0;
        let mut indexed = lock.read();
        if !indexed.covers(&part) {
            drop(indexed);
            let mut writable = lock.write();
            writable.catch_up(&part)?;
            indexed = RwLockWriteGuard::downgrade(writable);
        }
        Ok(Self { indexed, part })
    }

    pub fn get(&self, key: &[u8]) -> Option<FreshKey<'_>> {
        self.visible(self.indexed.keys.get(key)?)
    }

    /// In order, the keys from `from` on, each with its live facts if it has any.
    pub fn starting_at(&self, from: Bound<&[u8]>) -> impl Iterator<Item = (&[u8], Option<FreshKey<'_>>)> {
        self.indexed.keys.range::<[u8], _>((from, Bound::Unbounded)).map(|(key, facts)| (&**key, self.visible(facts)))
    }

    /// The live facts of a key, one by one.
    pub fn each_of(&self, key: &[u8]) -> impl Iterator<Item = &FreshRow> {
        let places = self.indexed.keys.get(key).map_or(&[][..], |facts| self.seen(facts));
        places.iter().map(|&place| &self.indexed.facts[place as usize]).filter(|fact| !self.part.is_dead(fact.id))
    }

    fn seen<'k>(&self, of_key: &'k KeyFacts) -> &'k [u32] {
        &of_key.places[..of_key.places.partition_point(|&place| (place as usize) < self.part.fresh.len())]
    }

    fn visible<'k>(&'k self, of_key: &'k KeyFacts) -> Option<FreshKey<'k>> {
        let (table, facts, seen) = (&*self.part.layout.table, &self.indexed.facts[..], self.seen(of_key));
        let id = |place: &u32| facts[*place as usize].id;
        let ids = id(seen.first()?)..id(seen.last()?) + 1;
        let may_be_dead = self.part.dead.iter().any(|dead| !dead.is_empty() && dead.any_in(ids.clone()));
        if may_be_dead && seen.iter().any(|place| self.part.is_dead(id(place))) {
            let places: SmallVec<_> = seen.iter().copied().filter(|place| !self.part.is_dead(id(place))).collect();
            return (!places.is_empty()).then_some(FreshKey { table, facts, places, checkpoint: None });
        }
        // The newest fact is always left, to give the row its id and key.
        let strides = (seen.len() - 1) / STRIDE;
        let checkpoint = strides.checked_sub(1).map(|last| &*of_key.checkpoints[last]);
        Some(FreshKey { table, facts, places: seen[strides * STRIDE..].into(), checkpoint })
    }
}

impl FreshKey<'_> {
    pub fn newest(&self) -> &FreshRow {
        &self.facts[self.places[self.places.len() - 1] as usize]
    }

    /// A measure over all the facts; nothing for any other column.
    pub fn merged(&self, position: usize) -> Result<Partial> {
        let Some(rule) = Rule::of(self.table, position) else { return Ok(Partial::default()) };
        let cell = |&place: &u32| {
            let FreshRow { id, values, .. } = &self.facts[place as usize];
            let order = |at: usize| order_value(values[at].clone(), self.table.type_at(at));
            rule.place(Partial::Value(values[position].clone()), *id, order)
        };
        let earlier = self.checkpoint.map(|cells| cells[position].clone());
        rule.merge_all(earlier.into_iter().chain(self.places.iter().map(cell)).map(Ok))
    }
}
