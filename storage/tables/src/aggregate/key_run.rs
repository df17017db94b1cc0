//! Some fresh facts, sorted by key. A run never changes.
//!
//! A view may see only the earlier of a run's facts. A key's merged measures are kept at every [`STRIDE`]th fact, so
//! any view merges only a few facts however hot the key.

use std::ops::Range;

use foldhash::HashMap;
use fulmar_state::{FreshRow, RowSet, Table};
use fulmar_types::Result;
use imbl::Vector;

use super::facts::order_value;
use super::partial::{Partial, Rule};
use crate::read::{NO_ROWS, Part, Search};

const STRIDE: usize = 32;

#[derive(Default)]
pub(super) struct KeyRun {
    /// Each once, end to end.
    keys: Vec<u8>,
    groups: Vec<Group>,
    /// Where the facts are among their part's. Those of one key ascend.
    places: Vec<u32>,
    /// Under an index of `places`, the measures of its key's facts before it, by position.
    checkpoints: HashMap<usize, Box<[Partial]>>,
}

/// One key's shares of `keys` and `places`.
struct Group {
    /// The start of its key, which settles most comparisons.
    head: u128,
    key: Range<u32>,
    places: Range<u32>,
}

/// One key's facts in one run, of which at least one is live.
#[derive(Clone, Copy)]
pub(super) struct FreshKey<'a> {
    table: &'a Table,
    facts: &'a Vector<FreshRow>,
    dead: [&'a RowSet; 2],
    places: &'a [u32],
    /// Stands for the facts before those in `places`.
    checkpoint: Option<&'a [Partial]>,
}

fn head_of(key: &[u8]) -> u128 {
    let mut head = [0; 16];
    head.iter_mut().zip(key).for_each(|(place, byte)| *place = *byte);
    u128::from_be_bytes(head)
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl KeyRun {
    /// `chosen` are some of `facts`, with their places, in order.
    pub fn new<'f>(
        table: &Table,
        facts: &Vector<FreshRow>,
        chosen: impl Iterator<Item = (usize, &'f FreshRow)>,
    ) -> Result<Self> {
        let (mut encoded, mut entries) = (Vec::new(), Vec::new());
        for (place, fact) in chosen {
            let start = encoded.len();
            table.encode(&table.sort_by, &fact.values, &mut encoded);
            entries.push((start..encoded.len(), place as u32));
        }
        entries.sort_by_key(|(key, _)| &encoded[key.clone()]);

        let mut run = Self { places: entries.iter().map(|&(_, place)| place).collect(), ..Self::default() };
        let mut first = 0;
        for same in entries.chunk_by(|(a, _), (b, _)| encoded[a.clone()] == encoded[b.clone()]) {
            let (key_start, end) = (run.keys.len() as u32, first + same.len());
            let key = &encoded[same[0].0.clone()];
            run.keys.extend_from_slice(key);
            run.groups.push(Group {
                head: head_of(key),
                key: key_start..run.keys.len() as u32,
                places: first as u32..end as u32,
            });
            for reached in (first + STRIDE..end).step_by(STRIDE) {
                let checkpoint = run.checkpoints.get(&(reached - STRIDE)).map(|cells| &**cells);
                let places = &run.places[reached - STRIDE..reached];
                let stride = FreshKey { table, facts, dead: [&NO_ROWS; 2], places, checkpoint };
                let cells = (0..table.columns.len()).map(|position| stride.merged(position)).collect::<Result<_>>()?;
                run.checkpoints.insert(reached, cells);
            }
            first = end;
        }
        Ok(run)
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// In order, the keys that match and have a live fact.
    pub fn matching<'a>(&'a self, part: Part<'a>, search: &'a Search<'a>) -> Matches<'a> {
        let (low, head) = (search.low(), head_of(search.low()));
        let is_before =
            |group: &Group| group.head < head || (group.head == head && self.keys[widen(&group.key)] < *low);
        let next = self.groups.partition_point(is_before);
        let rest = &self.groups[next..];
        let is_reached = |group: &Group| !search.is_past(&self.keys[widen(&group.key)]);
        // Most runs lack the key.
        let count = if rest.first().is_some_and(is_reached) { rest.partition_point(is_reached) } else { 0 };
        Matches { run: self, part, search, groups: rest[..count].iter() }
    }

    /// Every fact of one key that the part has, dead or live.
    pub fn each_of<'a>(&'a self, part: Part<'a>, key: &[u8]) -> impl Iterator<Item = &'a FreshRow> + use<'a> {
        let group = self.groups.binary_search_by_key(&key, |group| &self.keys[widen(&group.key)]).ok();
        let places = group.map_or(&[][..], |group| &self.places[widen(&self.groups[group].places)]);
        places.iter().map_while(move |&place| part.fresh.rows().get(place as usize))
    }

    fn visible<'a>(&'a self, part: Part<'a>, group: &Group) -> Option<FreshKey<'a>> {
        let (table, facts, all) = (&*part.layout.table, part.fresh.rows(), &self.places[widen(&group.places)]);
        let seen = &all[..all.partition_point(|&place| (place as usize) < facts.len())];
        let id = |place: &u32| facts[*place as usize].id;
        let ids = id(seen.first()?)..id(seen.last()?) + 1;
        if part.dead.iter().any(|dead| dead.any_in(ids.clone())) && seen.iter().any(|place| part.is_dead(id(place))) {
            let key = FreshKey { table, facts, dead: part.dead, places: seen, checkpoint: None };
            return key.live().next().map(|_| key);
        }
        // The newest fact is always left, to give the row its id and key.
        let skipped = (seen.len() - 1) / STRIDE * STRIDE;
        let checkpoint = (skipped > 0).then(|| &*self.checkpoints[&(group.places.start as usize + skipped)]);
        Some(FreshKey { table, facts, dead: [&NO_ROWS; 2], places: &seen[skipped..], checkpoint })
    }
}

pub(super) struct Matches<'a> {
    run: &'a KeyRun,
    part: Part<'a>,
    search: &'a Search<'a>,
    groups: std::slice::Iter<'a, Group>,
}

impl<'a> Matches<'a> {
    /// The first of those that are left, or the last if `backwards`.
    pub fn take_one(&mut self, backwards: bool) -> Option<(&'a [u8], FreshKey<'a>)> {
        loop {
            let group = if backwards { self.groups.next_back() } else { self.groups.next() }?;
            let visible = self.run.visible(self.part, group);
            if let Some(facts) = visible.filter(|facts| self.search.is_in_range(&facts.newest().values)) {
                return Some((&self.run.keys[widen(&group.key)], facts));
            }
        }
    }
}

impl<'a> Iterator for Matches<'a> {
    type Item = (&'a [u8], FreshKey<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.take_one(false)
    }
}

impl<'a> FreshKey<'a> {
    /// Oldest first, less those that a checkpoint stands for.
    fn live(self) -> impl DoubleEndedIterator<Item = &'a FreshRow> {
        let facts = self.places.iter().map(move |&place| &self.facts[place as usize]);
        facts.filter(move |fact| !self.dead.iter().any(|dead| !dead.is_empty() && dead.contains(fact.id)))
    }

    /// The live facts, unless they are so many that merging them is quicker.
    pub fn few(self) -> Option<impl Iterator<Item = &'a FreshRow>> {
        self.checkpoint.is_none().then(|| self.live())
    }

    pub fn newest(self) -> &'a FreshRow {
        self.live().next_back().expect("a key that is handed out has a live fact")
    }

    /// A measure over all the facts; nothing for any other column.
    pub fn merged(self, position: usize) -> Result<Partial> {
        let Some(rule) = Rule::of(self.table, position) else { return Ok(Partial::default()) };
        let cell = |FreshRow { id, values, .. }: &FreshRow| {
            let order = |at: usize| order_value(values[at].clone(), self.table.type_at(at));
            rule.place(Partial::Value(values[position].clone()), *id, order)
        };
        let earlier = self.checkpoint.map(|cells| cells[position].clone());
        rule.merge_all(earlier.into_iter().chain(self.live().map(cell)).map(Ok))
    }
}
