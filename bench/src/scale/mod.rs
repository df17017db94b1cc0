//! A cluster's metadata at a size that one machine could not hold the data of. `docs/scale.md` describes the method.
//!
//! The catalog, the layouts, pruning and placement are the product's own. Only the log, the network and the files'
//! contents are left out.

mod fleet;
mod table;

use std::error::Error;
use std::hint::black_box;
use std::ops::{Bound, ControlFlow};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fulmar_state::{
    Alteration, Catalog, Column, Commit, DataFile, Definitions, Entry, FileId, Inputs, LeaseId, Outcome, Replace,
    Roles, RowIds, RowSet, Table, TableState, Write,
};
use fulmar_tables::{Options, Seek, SeekKey, View, Viewer, count_deltas};
use fulmar_types::{Test, Type};
use futures::FutureExt;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

pub use self::table::Shape;
use self::table::{FILE_ROWS, Grid, TABLE};

const DATA_SERVERS: usize = 1000;
const FILES_A_LOAD: usize = 100;
const FILES_A_MERGE: usize = 4;
/// How often each kind of entry and each kind of query is timed.
const ROUNDS: usize = 200;
/// How many of those queries are checked against a walk of every tablet.
const CHECKED: usize = 5;
/// A larger table is not opened whole.
const OPENED_TABLETS: i64 = 100_000;

type Outcomes<T> = Result<T, Box<dyn Error>>;
/// Each name ends in its unit.
pub type Figures = Vec<(String, f64)>;

struct Simulation {
    grid: Grid,
    catalog: Arc<Catalog>,
    lease: LeaseId,
    files_written: u64,
    /// The first that no file has been written for.
    next_cell: i64,
    random: SmallRng,
    figures: Figures,
}

/// Memory is measured by the growth of the process, so call it once.
pub fn simulate(shape: Shape, tablets: u32) -> Outcomes<Figures> {
    let mut simulation = Simulation::start(Grid::new(shape, tablets.into()))?;
    let empty = resident_bytes()?;
    simulation.load()?;
    let loaded = resident_bytes()?;
    let (viewer, time) = timed(|| Viewer::new(&simulation.catalog, &Options::default()));
    simulation.note_memory("catalog_bytes", empty, loaded);
    simulation.note_memory("layout_bytes", loaded, resident_bytes()?);
    simulation.note("first_view_ms", millis(time));
    if simulation.grid.tablets <= OPENED_TABLETS {
        let (other, before) = (Viewer::new(&simulation.catalog, &Options::default()), resident_bytes()?);
        other.view(&simulation.catalog).scan(TABLE, &[])?;
        simulation.note_memory("opened_bytes", before, resident_bytes()?);
    }
    simulation.time_entries(&viewer)?;
    simulation.time_queries(&viewer.view(&simulation.catalog))?;
    fleet::measure(&simulation.catalog, &mut simulation.figures)?;
    simulation.time_walks(&viewer)?;
    Ok(simulation.figures)
}

impl Simulation {
    fn start(grid: Grid) -> Outcomes<Self> {
        let mut catalog = Catalog::new();
        let lease = fleet::enrol(&mut catalog, Roles { data: false, ..Roles::ALL })?;
        for _ in 0..DATA_SERVERS {
            fleet::enrol(&mut catalog, Roles::DATA_ONLY)?;
        }
        apply(&mut catalog, &define(Definitions { created: vec![grid.table.clone()], ..Definitions::default() }))?;
        let (catalog, next_cell, random) = (Arc::new(catalog), grid.tablets, SmallRng::seed_from_u64(1));
        Ok(Self { grid, catalog, lease, files_written: 0, next_cell, random, figures: Figures::new() })
    }

    fn load(&mut self) -> Outcomes<()> {
        let cells: Vec<_> = (0..self.grid.tablets).collect();
        let together = if self.grid.shape == Shape::Keyed { 1 } else { self.grid.side as usize };
        let mut groups: Vec<_> = cells.chunks(together).collect();
        if self.grid.shape != Shape::Appended {
            groups.shuffle(&mut self.random);
        }
        for cells in groups.concat().chunks(FILES_A_LOAD) {
            let files = cells.iter().map(|&cell| Arc::new(self.file(cell, FILE_ROWS))).collect();
            let entry = self.write(Write { files, ..Write::to(&self.grid.table) });
            apply(Arc::make_mut(&mut self.catalog), &entry)?;
        }
        Ok(())
    }

    /// Each kind in turn, so that every entry finds the state that the others have left.
    fn time_entries(&mut self, viewer: &Viewer) -> Outcomes<()> {
        type Maker = fn(&mut Simulation) -> Entry;
        let kinds: [(&str, Maker); 5] = [
            ("insert", Self::insert),
            ("flush", Self::flush),
            ("load", Self::load_one),
            ("delete", Self::delete),
            ("merge", Self::merge),
        ];
        let mut times = kinds.map(|_| (Vec::new(), Vec::new()));
        for _ in 0..ROUNDS {
            for ((_, make), (applies, views)) in kinds.iter().zip(&mut times) {
                let entry = make(self);
                applies.push(self.publish(&entry)?);
                views.push(timed(|| black_box(viewer.view(&self.catalog).statistics(TABLE))).1);
            }
        }
        for ((kind, _), (applies, views)) in kinds.iter().zip(times) {
            self.note_times(&format!("{kind}_apply"), applies);
            self.note_times(&format!("{kind}_view"), views);
        }
        Ok(())
    }

    /// As the state machine does it: readers keep the last version, so the entry is applied to a copy.
    fn publish(&mut self, entry: &Entry) -> Outcomes<Duration> {
        let (applied, time) = timed(|| {
            let mut next = Catalog::clone(&self.catalog);
            apply(&mut next, entry).map(|()| self.catalog = Arc::new(next))
        });
        applied.map(|()| time)
    }

    fn insert(&mut self) -> Entry {
        self.write(Write { rows: vec![self.grid.row(self.next_cell)], ..Write::to(&self.grid.table) })
    }

    /// Of the row that [`Self::insert`] left.
    fn flush(&mut self) -> Entry {
        let (id, version) = (self.state().next_row_id() - 1, self.catalog.version());
        let file = self.next_file(1);
        let file = DataFile { row_ids: RowIds::Stored, id_span: id..id + 1, versions: version..=version, ..file };
        self.replace(Inputs::Fresh { first_row: id, rows: 1 }, vec![Arc::new(file)])
    }

    fn load_one(&mut self) -> Entry {
        let files = vec![Arc::new(self.next_file(FILE_ROWS))];
        self.write(Write { files, ..Write::to(&self.grid.table) })
    }

    fn delete(&mut self) -> Entry {
        let from = self.random.random_range(0..self.state().next_row_id());
        let id = (from..self.state().next_row_id()).find(|&id| self.state().is_live(id));
        self.write(Write { deletes: id.into_iter().collect(), ..Write::to(&self.grid.table) })
    }

    /// Rewrites some files from anywhere in the table.
    fn merge(&mut self) -> Entry {
        let files = self.state().files.clone();
        let ranks = rand::seq::index::sample(&mut self.random, files.len(), FILES_A_MERGE);
        let inputs: Vec<_> = ranks.iter().map(|rank| &files[rank]).collect();
        let mut rewrite = |file: &DataFile| DataFile { id: self.new_id(), row_ids: RowIds::Stored, ..file.clone() };
        let outputs = inputs.iter().map(|file| Arc::new(rewrite(file))).collect();
        self.replace(Inputs::Files(inputs.iter().map(|file| file.id).collect()), outputs)
    }

    fn time_queries(&mut self, view: &View) -> Outcomes<()> {
        let placement = fleet::placement(&self.catalog);
        for (kind, by_key, by_day) in [("key", true, false), ("day", false, true), ("key_and_day", true, true)] {
            let (mut placed, mut opened, mut found) = (Vec::new(), Vec::new(), 0);
            for round in 0..ROUNDS {
                let cell = self.random.random_range(0..self.grid.tablets);
                let tests = [by_key.then(|| self.grid.key_test(cell)), by_day.then(|| self.grid.day_test(cell))];
                let Some(tests) = tests.into_iter().flatten().collect::<Option<Vec<_>>>() else { break };
                let (divided, time) = timed(|| -> Outcomes<_> {
                    let division = view.divide(TABLE, &tests, &[])?.ok_or("the table cannot be divided")?;
                    let files = division.files().iter().enumerate();
                    let weights: Vec<_> = files.map(|(index, file)| (file.id, division.rows_of(index))).collect();
                    Ok((placement.spread(&weights), weights))
                });
                let (servers, weights) = divided?;
                let (scan, scan_time) = timed(|| view.scan(TABLE, &tests));
                let (scan, ids) = (scan?, || weights.iter().map(|(id, _)| *id));
                let agree = servers.len() == weights.len() && scan.tablets.iter().map(|it| it.file().id).eq(ids());
                if !agree || (round < CHECKED && !self.walk(&tests).eq(ids())) {
                    return Err(format!("pruning by {tests:?} differs from a walk of every tablet").into());
                }
                found += weights.len();
                placed.push(time);
                opened.push(scan_time);
            }
            if !placed.is_empty() {
                self.note(&format!("{kind}_tablets"), found as f64 / ROUNDS as f64);
                self.note_times(&format!("{kind}_place"), placed);
                self.note_times(&format!("{kind}_open"), opened);
            }
        }
        if self.grid.shape == Shape::Appended { Ok(()) } else { self.time_seeks(view) }
    }

    /// There are no files to read, so a test rules out each tablet that the seek finds.
    fn time_seeks(&mut self, view: &View) -> Outcomes<()> {
        let (tests, mut times) = ([self.grid.hopeless_test()], Vec::new());
        for _ in 0..ROUNDS {
            let prefix = [self.grid.key(self.random.random_range(0..self.grid.tablets))];
            let key = SeekKey::Sorted { prefix: &prefix, range: (Bound::Unbounded, Bound::Unbounded) };
            let seek = Seek { table: TABLE, key, tests: &tests, columns: &[] };
            let (sought, time) = timed(|| view.seek(&seek, &mut |_| Ok(ControlFlow::Continue(()))).now_or_never());
            sought.ok_or("a seek began to read a file")??;
            times.push(time);
        }
        self.note_times("seek", times);
        Ok(())
    }

    fn walk(&self, tests: &[(usize, Test)]) -> impl Iterator<Item = FileId> {
        let files = self.state().files.iter();
        files.filter(|file| file.may_match_all(&self.grid.table, 0, tests)).map(|file| file.id)
    }

    /// What still takes time in proportion to the tablets.
    fn time_walks(&mut self, viewer: &Viewer) -> Outcomes<()> {
        let tests = [self.grid.hopeless_test()];
        self.note("walk_ms", millis(timed(|| black_box(self.walk(&tests).count())).1));
        let state = self.state();
        let (_, time) = timed(|| black_box(count_deltas(&state.table, state.files.iter(), &Options::default())));
        self.note("policy_ms", millis(time));
        self.note("old_version_ms", millis(timed(|| self.catalog.as_of(self.catalog.version() - 10, 0, None)).1));

        let (snapshot, time) = timed(|| postcard::to_stdvec(&*self.catalog));
        let snapshot = snapshot?;
        self.note("snapshot_ms", millis(time));
        self.note("snapshot_bytes", snapshot.len() as f64 / self.grid.tablets as f64);
        let (restored, time) = timed(|| postcard::from_bytes::<Catalog>(&snapshot));
        drop((restored?, snapshot));
        self.note("restore_ms", millis(time));

        let mut table = Table::clone(&self.grid.table);
        let from_epoch = table.epoch;
        table.columns.push(Column { id: table.next_column_id, ..Column::new("added", Type::Int8) });
        let table = Arc::new(Table { epoch: from_epoch + 1, next_column_id: table.next_column_id + 1, ..table });
        let altered = vec![Alteration { table, from_epoch, rewritten: None }];
        let time = self.publish(&define(Definitions { altered, ..Definitions::default() }))?;
        self.note("alter_ms", millis(time + timed(|| viewer.view(&self.catalog)).1));
        // The last, since it lets go of every old version.
        let time = self.publish(&Entry::Expire { now: i64::MAX })?;
        self.note("expire_ms", millis(time));
        Ok(())
    }

    fn state(&self) -> &TableState {
        self.catalog.state(TABLE).expect("the table was created at the start")
    }

    fn new_id(&mut self) -> FileId {
        self.files_written += 1;
        FileId { lease: self.lease, number: self.files_written }
    }

    fn file(&mut self, cell: i64, rows: u32) -> DataFile {
        let id = self.new_id();
        self.grid.file(id, cell, rows)
    }

    fn next_file(&mut self, rows: u32) -> DataFile {
        self.next_cell += 1;
        self.file(self.next_cell - 1, rows)
    }

    fn write(&self, write: Write) -> Entry {
        let writes = vec![Write { checked_at: self.catalog.version(), ..write }];
        Entry::Commit(Commit { writes, ..Commit::default() })
    }

    fn replace(&self, inputs: Inputs, files: Vec<Arc<DataFile>>) -> Entry {
        let archive = if matches!(inputs, Inputs::Fresh { .. }) { files.clone() } else { Vec::new() };
        let (epoch, read_at, purged) = (self.grid.table.epoch, self.state().changed_at, RowSet::new());
        Entry::Replace(Replace { worker: self.lease, table: TABLE, epoch, read_at, inputs, files, purged, archive })
    }

    fn note(&mut self, name: &str, figure: f64) {
        self.figures.push((name.into(), figure));
    }

    /// For each tablet.
    fn note_memory(&mut self, name: &str, before: f64, after: f64) {
        self.note(name, (after - before) / self.grid.tablets as f64);
    }

    fn note_times(&mut self, name: &str, mut times: Vec<Duration>) {
        times.sort_unstable();
        self.note(&format!("{name}_us"), micros(times[times.len() / 2]));
        self.note(&format!("{name}_p99_us"), micros(times[times.len() * 99 / 100 - 1]));
    }
}

fn define(definitions: Definitions) -> Entry {
    Entry::Commit(Commit { definitions, ..Commit::default() })
}

fn apply(catalog: &mut Catalog, entry: &Entry) -> Outcomes<()> {
    match catalog.apply(entry) {
        Outcome::Applied(_) => Ok(()),
        other => Err(format!("an entry was answered with {other:?}").into()),
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn resident_bytes() -> Outcomes<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).ok_or("the system reports no RssAnon")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_is_pruned_as_a_walk_prunes_it() {
        for (shape, figure, tablets) in [
            (Shape::Both, "key_and_day_tablets", 1.0),
            (Shape::Keyed, "key_tablets", 1.0),
            (Shape::Appended, "day_tablets", 33.0),
        ] {
            let figures = simulate(shape, 33 * 33).unwrap();
            assert_eq!(figures.iter().find(|(name, _)| name == figure).map(|(_, found)| *found), Some(tablets));
        }
    }
}
