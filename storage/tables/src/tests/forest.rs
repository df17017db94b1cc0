//! Large tables' trees against walks of every tablet, over descriptions of files that do not exist.

use std::collections::BTreeSet;

use bytes::Bytes;
use fulmar_state::{
    Catalog, Commit, DataFile, Definitions, Delta, Entry, FIRST_USER_OID, FileId, Inputs, KeySpan, LeaseId, NodeId,
    Outcome, Replace, RowIds, Tablet, Write,
};
use fulmar_types::{CompareOp, Zone, key};

use super::simulation::dice::Dice;
use super::*;
use crate::Viewer;
use crate::read::{Laid, LaidFiles, Reach, Search};

const BUCKETS: u32 = 64;
const BY_TIME: PartitionBy = PartitionBy::Column(TIME);

struct World {
    catalog: Arc<Catalog>,
    table: Arc<Table>,
    viewer: Viewer,
    written: u64,
}

/// A tablet's least and greatest id, its time, and its bucket if the table has any.
type Extent = (i64, i64, i64, u32);

fn encoded(id: i64) -> Bytes {
    let mut bytes = Vec::new();
    key::encode(&Value::Int(id), Type::Int8, &mut bytes);
    bytes.into()
}

fn span(first: i64, last: i64) -> KeySpan {
    KeySpan { first: encoded(first), last: encoded(last) }
}

fn zones(extents: &[Extent]) -> Vec<Zone> {
    let rows = 10 * extents.len() as u64;
    let zone = |value: fn(i64) -> Value, all: &[i64]| {
        let [min, max] = [all.iter().min(), all.iter().max()].map(|bound| value(*bound.unwrap()));
        Zone { min, max, nulls: 0, rows, distinct: rows }
    };
    let ids: Vec<_> = extents.iter().flat_map(|extent| [extent.0, extent.1]).collect();
    let times: Vec<_> = extents.iter().map(|extent| extent.2).collect();
    // Some have unknown bounds, and some only nulls.
    let amount = match ids[0] % 50 {
        0 => Zone { rows, ..Zone::default() },
        1 => Zone { rows, nulls: rows, ..Zone::default() },
        _ => zone(Value::Int, &ids),
    };
    vec![zone(Value::Int, &ids), Zone { rows, ..Zone::default() }, zone(Value::Timestamp, &times), amount]
}

impl World {
    fn new(definition: TableDefinition, flat_tablets: usize) -> Self {
        let catalog = Arc::new(Catalog::new());
        let table = Arc::new(Table::new(TableId(FIRST_USER_OID), definition.schema, definition));
        let viewer = Viewer::new(&catalog, &Options { flat_tablets, cache_bytes: 1 << 20, ..Options::default() });
        let mut world = Self { catalog, table: table.clone(), viewer, written: 0 };
        world.apply(Entry::BeginLease(NodeId::FOUNDER));
        let definitions = Definitions { created: vec![table], ..Definitions::default() };
        world.apply(Entry::Commit(Commit { definitions, ..Commit::default() }));
        world
    }

    fn apply(&mut self, entry: Entry) {
        let outcome = Arc::make_mut(&mut self.catalog).apply(&entry);
        assert!(!matches!(outcome, Outcome::Refused(_)), "{outcome:?}");
    }

    fn view(&self) -> View {
        self.viewer.view(&self.catalog)
    }

    fn file(&mut self, extents: &[Extent]) -> Arc<DataFile> {
        self.written += 1;
        let is_bucketed = self.table.partition_by.iter().any(|term| matches!(term, PartitionBy::Bucket(..)));
        let tablet = |(extent @ (first, last, time, bucket), place): (Extent, u32)| Tablet {
            rows: 10 * place..10 * (place + 1),
            partition: match self.table.partition_by.len() {
                0 => Bytes::new(),
                _ => [encoded(time), encoded(bucket.into())].concat().into(),
            },
            buckets: Vec::from_iter(is_bucketed.then_some(bucket)),
            sort_keys: if self.table.sort_by.is_empty() { KeySpan::default() } else { span(first, last) },
            zones: zones(&[extent])
                .into_iter()
                .enumerate()
                .filter(|(at, _)| extents.len() > 1 && at % 2 == 0)
                .collect(),
        };
        let (zones, rows) = (zones(extents), 10 * extents.len() as u32);
        let keys = span(zones[ID].min.physical_int().unwrap(), zones[ID].max.physical_int().unwrap());
        Arc::new(DataFile {
            id: FileId { lease: LeaseId(1), number: self.written },
            bytes: 100,
            rows,
            decoded_bytes: 100,
            objective: self.table.objective(),
            row_ids: RowIds::From(0),
            id_span: 0..rows.into(),
            versions: 0..=0,
            since: 0,
            delta: Delta::default(),
            partial: false,
            keys: vec![Some(keys); self.table.keys.len()],
            zones,
            indexes: Vec::new(),
            tablets: extents.iter().copied().zip(0..).map(tablet).collect(),
        })
    }

    fn load(&mut self, files: impl IntoIterator<Item = Vec<Extent>>) {
        let files = files.into_iter().map(|extents| self.file(&extents)).collect();
        let writes = vec![Write { files, checked_at: self.catalog.version(), ..Write::to(&self.table) }];
        self.apply(Entry::Commit(Commit { writes, ..Commit::default() }));
    }

    fn files(&self) -> Vec<Arc<DataFile>> {
        self.catalog.state(self.table.id).unwrap().files.to_vec()
    }

    fn merge(&mut self, inputs: Vec<FileId>, outputs: Vec<Vec<Extent>>) {
        let files = outputs.iter().map(|extents| self.file(extents)).collect();
        let (worker, table, read_at) = (LeaseId(1), self.table.id, self.catalog.version());
        let (inputs, purged, archive) = (Inputs::Files(inputs), RowSet::new(), Vec::new());
        self.apply(Entry::Replace(Replace { worker, table, epoch: 0, read_at, inputs, files, purged, archive }));
    }

    /// Each as its file's number and its place in that.
    fn walk(&self, holds: impl Fn(&DataFile, usize) -> bool) -> Vec<(u64, usize)> {
        let files = self.files();
        let all = files.iter().flat_map(|file| (0..file.tablets.len()).map(move |place| (file, place)));
        all.filter(|(file, place)| holds(file, *place)).map(|(file, place)| (file.id.number, place)).collect()
    }

    /// Gives how many tablets are left.
    fn check_pruning(&self, view: &View, tests: &[(usize, Test)]) -> usize {
        let scan = view.scan(self.table.id, tests).unwrap();
        let found: Vec<_> = scan.tablets.iter().map(|tablet| (tablet.file().id.number, tablet.place())).collect();
        assert_eq!(found, self.walk(|file, place| file.may_match_all(&self.table, place, tests)), "{tests:?}");
        assert_eq!(found.len() + scan.pruned, self.walk(|_, _| true).len());
        found.len()
    }

    fn check_seeks(&self, view: &View, low: i64, high: i64) {
        let (layout, sought) = (view.committed(self.table.id).unwrap().layout, span(low, high));
        if !self.table.sort_by.is_empty() {
            let range = (Bound::Included(&Value::Int(low)), Bound::Included(&Value::Int(high)));
            let key = SeekKey::Sorted { prefix: &[], range };
            let seek = Seek { table: self.table.id, key, tests: &[], columns: &[] };
            let (search, mut reach) = (Search::new(&self.table, &seek).unwrap().unwrap(), Reach::new(layout, None));
            let found = std::iter::from_fn(|| reach.next(&search, &[])).map(|it| (it.file().id.number, it.place()));
            let expected = self.walk(|file, place| file.tablets[place].sort_keys.overlaps(&sought));
            assert_eq!(found.collect::<BTreeSet<_>>(), BTreeSet::from_iter(expected));
        }
        if !self.table.keys.is_empty() {
            let found = layout.files_meeting(0, |span| span.overlaps(&sought));
            let meets = |file: &DataFile, place| place == 0 && file.keys[0].as_ref().unwrap().overlaps(&sought);
            assert_eq!(Vec::from_iter(found.iter().map(|file| (file.meta.id.number, 0))), self.walk(meets));
        }
    }
}

fn is(position: usize, value: Value) -> (usize, Test) {
    (position, Test::compare(CompareOp::Eq, value))
}

#[test]
fn trees_find_what_a_walk_finds_through_loads_and_merges() {
    let bucketed = [BY_TIME, PartitionBy::Bucket(BUCKETS, ID)];
    let shapes: [(&[usize], &[usize], &[PartitionBy]); 4] =
        [(&[], &[], &[]), (&[ID], &[], &[]), (&[ID], &[], &[BY_TIME]), (&[], &[ID], &bucketed)];
    for (seed, (key, sort_by, partition_by)) in (0..).zip(shapes) {
        let (mut world, dice) = (World::new(definition("t", key, sort_by, partition_by), 40), &mut Dice::new(seed));
        let most_tablets = if partition_by.is_empty() { 1 } else { 4 };
        let extents = |dice: &mut Dice, count: usize| -> Vec<Extent> {
            let extent = |_| {
                let first = dice.int(0..100_000);
                let width = if dice.percent(2) { 50_000 } else { 200 };
                (first, first + dice.int(0..width), dice.int(0..30), dice.below(BUCKETS as usize) as u32)
            };
            (0..count).map(extent).collect()
        };
        for step in 0..40 {
            let earlier = (world.view(), world.walk(|_, _| true).len());
            let files = world.files();
            let inputs = dice.some(files, 30);
            if inputs.is_empty() || dice.percent(50) {
                let count = dice.below(if step == 20 { 600 } else { 30 });
                let sizes: Vec<_> = (0..count).map(|_| 1 + dice.below(most_tablets)).collect();
                world.load(sizes.into_iter().map(|tablets| extents(dice, tablets)));
            } else {
                let all = extents(dice, inputs.iter().map(|file| file.tablets.len()).sum());
                let outputs = all.chunks(1 + dice.below(most_tablets)).map(<[_]>::to_vec).collect();
                world.merge(inputs.iter().map(|file| file.id).collect(), outputs);
            }
            let (view, id, time) = (world.view(), dice.int(0..100_000), dice.int(0..30));
            let tests = vec![
                is(ID, Value::Int(id)),
                is(TIME, Value::Timestamp(time)),
                (ID, Test::In((0..20).map(|_| Value::Int(dice.int(0..100_000))).collect())),
                (AMOUNT, Test::compare(dice.pick(&[CompareOp::Lt, CompareOp::Gt, CompareOp::NotEq]), Value::Int(id))),
                (AMOUNT, Test::IsNull),
                is(world.table.row_id_position(), Value::Int(id)),
            ];
            for _ in 0..4 {
                world.check_pruning(&view, &dice.some(tests.clone(), 2));
            }
            world.check_seeks(&view, id, id + dice.pick(&[0, 1000]));
            assert_eq!(view.statistics(world.table.id).rows as usize, 10 * world.walk(|_, _| true).len());
            assert_eq!(earlier.0.scan(world.table.id, &[]).unwrap().tablets.len(), earlier.1);
        }
    }
}

#[test]
fn pruning_tests_and_opens_few_tablets_whatever_order_they_came_in() {
    const SIDE: i64 = 64;
    let by_id = is(ID, Value::Int(1234));
    let by_time = is(TIME, Value::Timestamp(20));
    let ranges = |time, part| (100 * part, 100 * part + 99, time, 0);
    let buckets = |time, part| (0, 10_000, time, part as u32);
    type Cut = fn(i64, i64) -> Extent;
    let cases: [(&[PartitionBy], Cut); 2] =
        [(&[BY_TIME], ranges), (&[BY_TIME, PartitionBy::Bucket(BUCKETS, ID)], buckets)];
    for (partition_by, extent) in cases {
        let mut world = World::new(definition("t", &[], &[ID], partition_by), 40);
        let cells = (0..SIDE * SIDE).map(|cell| cell * 2731 % (SIDE * SIDE));
        world.load(cells.map(|cell| vec![extent(cell / SIDE, cell % SIDE)]));
        let view = world.view();
        let LaidFiles::Many(forest) = &view.committed(world.table.id).unwrap().layout.files else { panic!("flat") };
        // A key's tablets are in a leaf for each time if it is hashed, and otherwise side by side.
        let for_id = if partition_by.len() == 2 { 32 * SIDE } else { 2 * SIDE };
        for (tests, left, most) in [
            (vec![by_id.clone()], SIDE, for_id),
            (vec![by_time.clone()], SIDE, 2 * SIDE),
            (vec![by_id.clone(), by_time.clone()], 1, 32),
        ] {
            assert_eq!(world.check_pruning(&view, &tests), left as usize);
            assert!(forest.tablets_tested(&tests) <= most as usize, "{} for {tests:?}", forest.tablets_tested(&tests));
        }
        view.statistics(world.table.id);
        view.divide(world.table.id, &[], &[]).unwrap();
        let files = view.committed(world.table.id).unwrap().layout.files.unopened();
        let opened = files.filter(|file| !matches!(file, Laid::Lazy(file) if !file.is_open())).count();
        assert_eq!(opened as i64, 2 * SIDE - 1);
    }
}

#[test]
fn the_next_layout_shares_every_file_that_stayed() {
    let mut world = World::new(definition("t", &[ID], &[], &[]), 40);
    let of_ids = |first: i64| vec![(first, first + 9, 0, 0)];
    world.load((0..2000).map(|file| of_ids(10 * file)));
    let (before, inputs) = (world.view(), vec![world.files()[700].id, world.files()[1500].id]);
    world.merge(inputs, vec![of_ids(7000), of_ids(15_000)]);
    world.load([of_ids(20_000)]);
    let after = world.view();
    let [old, new] = [&before, &after].map(|view| {
        let files = view.committed(world.table.id).unwrap().layout.files.iter();
        BTreeSet::from_iter(files.map(std::ptr::from_ref))
    });
    assert_eq!((old.difference(&new).count(), new.difference(&old).count()), (2, 3));

    let is_compact = |view: &View| match &view.committed(TableId(FIRST_USER_OID)).unwrap().layout.files {
        LaidFiles::Many(forest) => forest.is_compact(),
        LaidFiles::Few(_) => panic!("flat"),
    };
    assert!(is_compact(&after) && after.seek_depth(world.table.id, Some(0)).unwrap() == 1);
    world.load([vec![(5005, 5015, 0, 0)]]);
    assert!(!is_compact(&world.view()) && world.view().seek_depth(world.table.id, Some(0)).unwrap() == 2);
}
