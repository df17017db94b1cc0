//! The root's share of a lookup: which tablets to ask, and what their rows come to.
//!
//! A data server sends rows as its file has them. Deletes, fresh rows and the merging of facts all stay here, so no
//! request grows with them, and the rows are visited in the order of a local seek.

use std::ops::{Bound, ControlFlow};
use std::sync::Arc;

use fulmar_artus::Summary;
use fulmar_state::{DataFile, RowIds, Table};
use fulmar_types::{Result, Test, Value};

use super::Route;
use super::dispatch::Dispatch;
use super::message::{Excerpt, Extent, Piece, Probe, Question, Totals};
use crate::aggregate::{Room, inputs_of, key_tests, needs_merging, seek_merged, visit_fresh_facts};
use crate::read::{Hit, Part, Reach, Search, Seek, SeekKey};

/// Seeks that differ only in the values of their keys. The fields are as in a [`Seek`].
pub struct Fetch<'a> {
    pub keys: &'a [Vec<Value>],
    pub unique: Option<usize>,
    pub range: (Bound<&'a Value>, Bound<&'a Value>),
    pub tests: &'a [(usize, Test)],
    pub columns: &'a [usize],
    /// As [`crate::View::seek_facts`].
    pub as_facts: bool,
    pub extent: Extent,
    /// Set if totals will do in place of rows: the positions of the columns whose sums they must have.
    pub summed: Option<Vec<usize>>,
}

/// The data servers' answers to a [`Fetch`].
pub struct Fetched<'a> {
    route: &'a Route<'a>,
    fetch: &'a Fetch<'a>,
    /// Whether a key's facts may be in several places.
    has_facts: bool,
    positions: Vec<usize>,
    /// Each with the index of its key and of its part, ascending.
    pieces: Vec<((usize, usize), Piece)>,
}

/// What a seek through data servers finds.
pub enum Find<'a> {
    /// A fresh or a merged row.
    Here(Hit<'a>),
    Rows(SentRows<'a>),
    Totals(SentTotals<'a>),
}

/// Whether what was visited is the seek's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeekStanding {
    Stands,
    /// The facts cannot stand for the merged rows.
    MustMerge,
    /// A merge needed rows beyond the extent.
    Short,
}

/// Some of one tablet's matching rows, in sort order.
#[derive(Clone, Copy)]
pub struct SentRows<'a> {
    pub(crate) part: Part<'a>,
    pub(crate) excerpt: &'a Excerpt,
    positions: &'a [usize],
}

/// Stands for some live rows.
#[derive(Clone, Copy)]
pub struct SentTotals<'a> {
    totals: &'a Totals,
    positions: &'a [usize],
}

type Visitor<'a> = dyn FnMut(Find<'_>) -> ControlFlow<()> + Send + 'a;

impl Fetch<'_> {
    fn seek<'s>(&'s self, table: &Table, key: &'s [Value]) -> Seek<'s> {
        let sorted = SeekKey::Sorted { prefix: key, range: self.range };
        let key = self.unique.map_or(sorted, |unique| SeekKey::Unique(unique, key));
        Seek { table: table.id, key, tests: self.tests, columns: self.columns }
    }

    /// The stored columns that the root needs.
    fn positions(&self, table: &Table, merges: bool) -> Vec<usize> {
        let mut positions = if merges { inputs_of(table, self.columns) } else { self.columns.to_vec() };
        if merges && self.keys.iter().any(|key| key.len() < table.sort_by.len()) {
            positions.extend(&table.sort_by);
        }
        positions.retain(|&position| position < table.columns.len());
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

impl Route<'_> {
    /// None if no server answers, and this node is to read the table itself.
    pub async fn fetch<'a>(&'a self, fetch: &'a Fetch<'a>) -> Result<Option<Fetched<'a>>> {
        let table = &**self.table;
        let has_facts = table.is_aggregate() && needs_merging(&self.parts);
        let merges = has_facts && !fetch.as_facts;
        let needs_ids = merges || fetch.columns.contains(&table.row_id_position());
        let tests = if table.is_aggregate() { key_tests(table, fetch.tests) } else { fetch.tests.to_vec() };
        // For each probe: its key and part, and the id of its file's first row if the ids are needed and not stored.
        let (mut probes, mut owners): (Vec<(Probe, &Arc<DataFile>)>, Vec<_>) = (Vec::new(), Vec::new());
        for (index, key) in fetch.keys.iter().enumerate() {
            let seek = fetch.seek(table, key);
            let Some(search) = Search::new(table, &seek)? else { continue };
            if self.parts.iter().flatten().any(|part| search.ends_in_fresh(part)) {
                continue;
            }
            for (number, part) in self.parts.iter().flatten().enumerate() {
                let mut reach = Reach::new(part.layout, search.unique);
                let (whole_file, asks_filter) = (reach.whole_files, search.asks_filters(part));
                while let Some(tablet) = reach.next(&search, &tests) {
                    let (file, may_hold_dead) = (&tablet.file.meta, tablet.file.may_hold_any(part.dead));
                    let (with_ids, first_id) = match file.row_ids {
                        _ if !needs_ids && !may_hold_dead => (false, None),
                        RowIds::From(first) => (false, Some(first)),
                        RowIds::Stored => (true, None),
                    };
                    let may_total = fetch.summed.is_some() && !needs_ids && !may_hold_dead;
                    let (key, tablet) = (key.clone(), tablet.place());
                    let probe = Probe { key, file: file.id, tablet, whole_file, asks_filter, with_ids, may_total };
                    probes.push((probe, file));
                    owners.push(((index, number), first_id));
                }
            }
        }
        let question = Question {
            edition: self.courier.edition(self.table)?,
            share_bytes: self.share_bytes(),
            unique: fetch.unique,
            range: (fetch.range.0.cloned(), fetch.range.1.cloned()),
            positions: fetch.positions(table, merges),
            extent: fetch.extent,
            summed: fetch.summed.clone().unwrap_or_default(),
        };
        let Some(pieces) = Dispatch::new(self, &question, &probes).run().await? else {
            return self.without_servers();
        };
        let numbered = |((owner, first_id), mut piece): ((_, Option<u64>), Piece)| {
            if let (Piece::Rows(excerpt), Some(first_id)) = (&mut piece, first_id) {
                let first = first_id.wrapping_add(excerpt.first_row as u64);
                excerpt.ids = (0..excerpt.rows as u64).map(|row| first.wrapping_add(row)).collect();
            }
            (owner, piece)
        };
        let pieces = owners.into_iter().zip(pieces).map(numbered).collect();
        Ok(Some(Fetched { route: self, fetch, has_facts, positions: question.positions, pieces }))
    }
}

impl Fetched<'_> {
    /// Calls `visit` with the rows of the key of this index, until it breaks.
    pub async fn visit(&self, key: usize, visit: &mut Visitor<'_>) -> Result<SeekStanding> {
        let (table, parts) = (&**self.route.table, &self.route.parts);
        let seek = self.fetch.seek(table, &self.fetch.keys[key]);
        let Some(search) = Search::new(table, &seek)? else { return Ok(SeekStanding::Stands) };
        if self.has_facts && !self.fetch.as_facts {
            let mut sent = Vec::new();
            for (number, part) in parts.iter().flatten().enumerate() {
                sent.extend(self.finds(key, number, *part).into_iter().filter_map(Find::into_rows));
            }
            let backwards = matches!(self.fetch.extent, Extent::Last(_));
            let mut here = |hit: Hit<'_>| Ok(visit(Find::Here(hit)));
            let is_whole = seek_merged(parts, table, &search, &seek, backwards, Some(&sent), &mut here).await?;
            return Ok(if is_whole { SeekStanding::Stands } else { SeekStanding::Short });
        }
        let mut room = self.has_facts.then(|| Room::new(table, seek.columns));
        let mut stands = true;
        let mut checked = |find: Find<'_>| {
            stands = room.as_mut().is_none_or(|room| find.fits_in(room));
            if stands { visit(find) } else { ControlFlow::Break(()) }
        };
        for (number, part) in parts.iter().flatten().enumerate() {
            if search.in_fresh(part, &mut |hit| Ok(checked(Find::Here(hit))))?.is_break()
                || self.finds(key, number, *part).into_iter().try_for_each(&mut checked).is_break()
            {
                break;
            }
            if self.has_facts && !part.fresh.is_empty() {
                let mut here = |hit: Hit<'_>| Ok(checked(Find::Here(hit)));
                match visit_fresh_facts(*part, &search, seek.columns, &mut here).await? {
                    None => return Ok(SeekStanding::MustMerge),
                    Some(ControlFlow::Break(())) => break,
                    Some(ControlFlow::Continue(())) => {}
                }
            }
        }
        Ok(if stands { SeekStanding::Stands } else { SeekStanding::MustMerge })
    }

    /// What the servers sent of one key in one part.
    fn finds<'s>(&'s self, key: usize, number: usize, part: Part<'s>) -> Vec<Find<'s>> {
        let (positions, mut finds) = (&self.positions[..], Vec::new());
        let start = self.pieces.partition_point(|(owner, _)| *owner < (key, number));
        for (_, piece) in self.pieces[start..].iter().take_while(|(owner, _)| *owner == (key, number)) {
            match piece {
                Piece::Rows(Excerpt { rows: 0, is_cut: false, .. }) => {}
                Piece::Rows(excerpt) => finds.push(Find::Rows(SentRows { part, excerpt, positions })),
                Piece::Totals(all) => {
                    finds.extend(all.iter().map(|totals| Find::Totals(SentTotals { totals, positions })));
                }
            }
        }
        finds
    }
}

impl<'a> Find<'a> {
    fn into_rows(self) -> Option<SentRows<'a>> {
        if let Self::Rows(rows) = self { Some(rows) } else { None }
    }

    fn fits_in(&self, room: &mut Room<'_>) -> bool {
        match self {
            Self::Here(hit) => room.take(hit),
            Self::Rows(rows) => {
                let values = |position| (0..rows.at_most()).filter_map(move |row| rows.cell(row, position));
                rows.excerpt.partial.is_empty() && room.take_values(values)
            }
            Self::Totals(totals) => {
                room.take_values(|position| totals.of(position).into_iter().flat_map(|of| [&of.min, &of.max]))
            }
        }
    }
}

impl<'a> SentRows<'a> {
    /// How many there are, counting the dead.
    pub fn at_most(&self) -> usize {
        self.excerpt.rows
    }

    /// Whether more rows match, beyond the extent.
    pub fn is_cut(&self) -> bool {
        self.excerpt.is_cut
    }

    pub fn live(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.at_most()).filter(|&row| self.excerpt.ids.get(row).is_none_or(|&id| !self.part.is_dead(id)))
    }

    /// Past the table's columns is the row id.
    pub fn get(&self, row: usize, position: usize) -> Value {
        self.cell(row, position).cloned().unwrap_or_else(|| Value::Int(self.id(row) as i64))
    }

    pub(crate) fn cell(&self, row: usize, position: usize) -> Option<&'a Value> {
        let index = self.positions.binary_search(&position).ok()?;
        self.excerpt.cells.get(row * self.positions.len() + index)
    }

    pub(crate) fn id(&self, row: usize) -> u64 {
        self.excerpt.ids.get(row).copied().unwrap_or_default()
    }
}

impl<'a> SentTotals<'a> {
    pub fn rows(&self) -> usize {
        self.totals.rows
    }

    pub fn summary(&self, position: usize) -> Option<Summary> {
        let Summary { count, sum, min, max } = self.of(position)?;
        Some(Summary { count: *count, sum: sum.clone(), min: min.clone(), max: max.clone() })
    }

    fn of(&self, position: usize) -> Option<&'a Summary> {
        Some(&self.totals.columns.get(self.positions.binary_search(&position).ok()?)?.0)
    }
}
