//! Each test plants a fault that no checksum shows, or some that only they do, in a folder that is otherwise sound.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array};
use fulmar_artus::{Column as StoredColumn, ColumnData, Contents, Header, KeyData, ROW_ID_COLUMN};
use fulmar_raft::{Disk, ManualClock, SimulatedDisk};
use fulmar_state::{
    Column, Commit, DataFile, Entry, FileIndex, Inputs, Measure, Outcome, PartitionBy, Replace, RowSet, Table,
    TableDefinition, UniqueKey, Write,
};
use fulmar_types::{SqlState, Style, Type, Value, array_of, value_at};

use super::file::whole;
use super::{CheckReport, check_on};
use crate::write::{invert, value_tablets};
use crate::{Chore, Database, Options, StoreLocation};

const FOLDER: &str = "/data";
const ID: u32 = 1;
const CODE: u32 = 2;
const AMOUNT: u32 = 3;

/// A table with the ids 0 to 19 in one file, 20 to 39 in another, and 40 and 41 in the log.
struct Folder {
    disk: SimulatedDisk,
    database: Database,
    table: Arc<Table>,
}

fn keyed() -> TableDefinition {
    TableDefinition {
        name: "t".into(),
        columns: ["id", "code", "amount"].map(|name| Column::new(name, Type::Int8)).into(),
        keys: vec![UniqueKey::primary("t_pkey", vec![0]), UniqueKey::unique("t_code", vec![1])],
        ..TableDefinition::default()
    }
}

fn row(id: i64) -> Vec<Value> {
    [id, 1000 - id, id % 7].map(Value::Int).into()
}

impl Folder {
    async fn new(definition: TableDefinition) -> Self {
        let (disk, options) = (SimulatedDisk::default(), Options { background: false, ..Options::default() });
        let clock = Arc::new(ManualClock::default());
        let database = Database::open_on(Path::new(FOLDER), Arc::new(disk.clone()), clock, options).await.unwrap();
        let mut transaction = database.begin();
        let table = transaction.create_table(definition).unwrap();
        transaction.commit().await.unwrap();
        let folder = Self { disk, database, table };
        for ids in [0..20, 20..40] {
            folder.insert(ids).await;
            folder.upkeep(Chore::Flush).await;
        }
        folder.insert(40..42).await;
        assert_eq!(folder.faults().await, [""; 0]);
        folder
    }

    async fn insert(&self, ids: std::ops::Range<i64>) {
        let mut transaction = self.database.begin();
        let mut writer = transaction.writer(self.table.id, &Style::default()).unwrap();
        for id in ids {
            writer.write_row(row(id)).await.unwrap();
        }
        writer.finish(&mut transaction).await.unwrap();
        transaction.commit().await.unwrap();
    }

    async fn upkeep(&self, chore: Chore) {
        assert!(self.database.plan_upkeep(self.table.id, chore).await.unwrap().unwrap().commit().await.unwrap());
    }

    async fn propose(&self, entry: Entry) {
        assert!(matches!(self.database.shared.node.propose(entry).await.unwrap(), Outcome::Applied(_)));
    }

    fn file(&self, place: usize) -> (Arc<DataFile>, PathBuf) {
        let meta = self.database.view().state(self.table.id).unwrap().files[place].clone();
        let path = self.database.shared.files.store.path(meta.id);
        (meta, path)
    }

    /// Puts a file with valid checksums in the place of the first, and returns its name.
    async fn forge(&self, change: impl FnOnce(&mut Contents, &mut DataFile, &mut RowSet)) -> String {
        let (old, path) = self.file(0);
        let (mut meta, mut purged) = (DataFile::clone(&old), RowSet::new());
        let mut contents = decode(&self.disk.read(&path).unwrap());
        change(&mut contents, &mut meta, &mut purged);
        let (files, bytes) = (&self.database.shared.files, fulmar_artus::write(&contents).unwrap().bytes);
        (meta.id, meta.bytes) = (files.new_id(), bytes.len() as u64);
        let new = files.create(&self.table, meta, bytes).await.unwrap().meta;
        let (table, read_at) = (self.table.id, self.database.view().catalog().version());
        let inputs = Inputs::Files(vec![old.id]);
        let replace = Replace {
            worker: files.lease(),
            table,
            epoch: 0,
            read_at,
            inputs,
            files: vec![new],
            purged,
            archive: Vec::new(),
        };
        self.propose(Entry::Replace(replace)).await;
        self.file(0).1.display().to_string()
    }

    async fn report(&self) -> CheckReport {
        let copy = self.disk.after_kill();
        let before = copy.fingerprint();
        let report = check_on(Path::new(FOLDER), Arc::new(copy.clone()), &StoreLocation::Default).await.unwrap();
        assert_eq!(copy.fingerprint(), before, "the check changed the disk");
        report
    }

    async fn faults(&self) -> Vec<String> {
        self.report().await.faults.iter().map(|fault| fault.message().to_owned()).collect()
    }

    async fn assert_reports(&self, name: &str, words: &str) {
        let faults = self.faults().await;
        assert!(faults.iter().any(|fault| fault.contains(name) && fault.contains(words)), "{words}: {faults:#?}");
    }

    fn xor(&self, path: &Path, offset: usize, mask: &[u8]) {
        let bytes: Vec<_> = self.disk.read(path).unwrap()[offset..].iter().zip(mask).map(|(a, b)| a ^ b).collect();
        self.disk.open(path).unwrap().write_at(offset as u64, &bytes).unwrap();
    }
}

fn decode(bytes: &[u8]) -> Contents {
    let header = Header::parse(bytes).unwrap();
    let read = |entry: &fulmar_artus::ColumnEntry| {
        let piece = &bytes[entry.piece.range().start as usize..entry.piece.range().end as usize];
        (entry.id, whole(&StoredColumn::parse(entry, piece.to_vec().into()).unwrap()))
    };
    let mut arrays: BTreeMap<u32, ArrayRef> = header.columns.iter().map(read).collect();
    let keys = header.key_filters.iter().map(|filter| {
        let order = header.key_order(&filter.columns).and_then(|entry| arrays.remove(&entry.id));
        KeyData { columns: filter.columns.clone(), order }
    });
    let keys = keys.collect();
    let columns = arrays.into_iter().map(|(id, values)| ColumnData { id, ty: Type::Int8, values }).collect();
    Contents {
        rows: header.rows,
        columns,
        sort_by: header.sort_by.clone(),
        keys,
        indexes: Vec::new(),
        row_ids: header.row_ids,
        objective: Default::default(),
    }
}

fn set(contents: &mut Contents, column: u32, place: usize, number: i64) {
    let values = &mut contents.columns.iter_mut().find(|data| data.id == column).unwrap().values;
    let value = |row| if row == place { Value::Int(number) } else { value_at(values, Type::Int8, row) };
    *values = array_of(Type::Int8, &(0..values.len()).map(value).collect::<Vec<_>>()).unwrap();
}

type Forgery = fn(&mut Contents, &mut DataFile);

async fn assert_forgeries_reported(definition: TableDefinition, cases: &[(&str, Forgery)]) {
    let folder = Folder::new(definition.clone()).await;
    folder.forge(|_, _, _| ()).await;
    assert_eq!(folder.faults().await, [""; 0], "a faithful copy is sound");
    for (words, forgery) in cases {
        let folder = Folder::new(definition.clone()).await;
        let name = folder.forge(|contents, meta, _| forgery(contents, meta)).await;
        folder.assert_reports(&name, words).await;
    }
}

#[tokio::test]
async fn finds_rows_that_are_not_as_the_catalog_says() {
    let cases: [(&str, Forgery); 13] = [
        ("row 6 is out of order", |contents, _| set(contents, ID, 5, 9)),
        ("key \"t_pkey\": rows 4 and 5 have the same key", |contents, _| set(contents, ID, 5, 4)),
        ("key \"t_code\": row 3 is outside the catalog's span", |contents, _| set(contents, CODE, 3, 5000)),
        ("key \"t_code\": a live row has the same key", |contents, _| set(contents, CODE, 19, 970)),
        ("a live row has the same key as one in file", |contents, _| set(contents, ID, 19, 41)),
        ("key \"t_code\": the index does not list", |contents, _| {
            contents.keys[1].order = Some(Arc::new(Int32Array::from_iter_values(0..20)));
        }),
        ("column \"amount\": the catalog's zone map", |contents, _| set(contents, AMOUNT, 2, 7)),
        ("column \"amount\": the catalog's zone map", |_, meta| meta.zones[2].nulls = 1),
        ("does not have the partition and sort keys", |contents, _| set(contents, ID, 0, -1)),
        ("its tablets do not cover its rows", |_, meta| meta.tablets[0].rows.end = 19),
        ("row id 3 is stored twice", |contents, _| set(contents, ROW_ID_COLUMN, 4, 3)),
        ("row 19 has an id or version outside", |_, meta| meta.id_span.end = 19),
        ("that no commit gave out", |_, meta| meta.versions = 1..=99),
    ];
    assert_forgeries_reported(keyed(), &cases).await;
}

#[tokio::test]
async fn finds_faults_of_tablets() {
    let definition = TableDefinition { partition_by: vec![PartitionBy::Bucket(2, 0)], ..keyed() };
    let cases: [(&str, Forgery); 2] = [
        ("the zone map of tablet 1", |_, meta| meta.tablets[1].zones[0].1.min = Value::Int(18)),
        ("tablet 0 is not in the bucket", |_, meta| meta.tablets[0].buckets[0] ^= 1),
    ];
    assert_forgeries_reported(definition, &cases).await;
}

#[tokio::test]
async fn finds_facts_that_a_file_has_not_merged() {
    let mut definition = TableDefinition { keys: Vec::new(), ..keyed() };
    definition.columns[1..].iter_mut().for_each(|column| column.measure = Some(Measure::Max));
    assert_forgeries_reported(definition, &[("row 5 repeats the key", |contents, _| set(contents, ID, 5, 4))]).await;
}

#[tokio::test]
async fn finds_an_index_and_bitmaps_that_lie() {
    /// Indexes `amount`, and then gives one row another.
    fn outdate(contents: &mut Contents, meta: &mut DataFile) {
        let column = Column { id: AMOUNT, ..Column::new("amount", Type::Int8) };
        let values = &contents.columns.iter().find(|data| data.id == AMOUNT).unwrap().values;
        contents.indexes = vec![invert(&column, values).unwrap()];
        let tablets = Some(Arc::new(value_tablets(&contents.indexes[0], &meta.tablets)));
        meta.indexes = vec![FileIndex { column: AMOUNT, bytes: 0, tablets }];
        set(contents, AMOUNT, 2, -1);
    }
    let cases: [(&str, Forgery); 2] =
        [("the inverted index does not match", outdate), ("the catalog's bitmaps do not match", outdate)];
    assert_forgeries_reported(keyed(), &cases).await;
}

/// The generator of CRC-32 can be added anywhere without changing the checksum.
#[tokio::test]
async fn finds_a_block_zone_map_and_a_bloom_filter_that_lie() {
    const UNSEEN: [u8; 5] = [0x41, 0x06, 0x71, 0xdb, 0x01];
    let folder = Folder::new(keyed()).await;
    let path = folder.file(0).1;
    let header = Header::parse(&folder.disk.read(&path).unwrap()).unwrap();
    folder.xor(&path, header.column(AMOUNT).unwrap().piece.range().start as usize + 1, &UNSEEN);
    folder.xor(&path, header.key_filters[0].piece.range().end as usize - UNSEEN.len(), &UNSEEN);
    folder.assert_reports(path.to_str().unwrap(), "column \"amount\": the zone map of block 0").await;
    folder.assert_reports(path.to_str().unwrap(), "key \"t_pkey\": the Bloom filter lacks row").await;
}

#[tokio::test]
async fn finds_a_merge_that_kept_a_dead_row_and_lost_a_live_one() {
    let folder = Folder::new(keyed()).await;
    let write = Write { deletes: RowSet::from_iter([3]), ..Write::to(&folder.table) };
    folder.propose(Entry::Commit(Commit { writes: vec![write], ..Commit::default() })).await;
    folder.insert(3..4).await;
    assert_eq!(folder.faults().await, [""; 0], "a dead row's key is free");
    let name = folder
        .forge(|contents, meta, purged| {
            purged.insert(3);
            (contents.rows, meta.rows) = (19, 19);
            contents.columns.iter_mut().for_each(|column| column.values = column.values.slice(0, 19));
            contents.keys[1].order = Some(Arc::new(Int32Array::from_iter_values((0..19).rev())));
        })
        .await;
    folder.assert_reports(&name, "row id 3 is not marked as either live or deleted").await;
    folder.assert_reports("/data/log", "live row id 19 is in no file").await;
}

#[tokio::test]
async fn finds_every_damaged_or_missing_file_though_only_history_needs_it() {
    let folder = Folder::new(keyed()).await;
    let [flipped, removed] = [0, 1].map(|place| folder.file(place).1);
    folder.upkeep(Chore::Tidy).await;
    let cut = folder.file(0).1;
    assert_eq!((folder.report().await.files, folder.faults().await.len()), (3, 0));

    folder.xor(&flipped, folder.disk.size(&flipped).unwrap() as usize - 1, &[1]);
    folder.disk.remove(&removed).unwrap();
    folder.disk.open(&cut).unwrap().set_len(100).unwrap();
    assert_eq!(folder.faults().await.len(), 3);
    for (path, words) in [(flipped, "checksum mismatch"), (removed, "not found"), (cut, "its size is not")] {
        folder.assert_reports(path.to_str().unwrap(), words).await;
    }
}

#[tokio::test]
async fn a_damaged_log_does_not_hide_a_damaged_file() {
    let folder = Folder::new(keyed()).await;
    let path = folder.file(1).1;
    folder.xor(&path, 30, &[1]);
    folder.xor(Path::new("/data/log/0000000001.log"), 200, &[1]);
    assert_eq!((folder.report().await.version, folder.faults().await.len()), (None, 2));
    folder.assert_reports("/data/log/0000000001.log", "checksum").await;
    folder.assert_reports(path.to_str().unwrap(), "checksum").await;
}

#[tokio::test]
async fn an_orphan_is_no_fault_unless_the_log_never_gave_its_lease() {
    let folder = Folder::new(keyed()).await;
    let (orphan, stranger) = ("/data/files/000001-00000099.artus", "/data/files/000007-00000001.artus");
    folder.disk.create(Path::new(orphan)).unwrap();
    let report = folder.report().await;
    assert_eq!((report.faults.len(), report.orphans), (0, vec![orphan.into()]));
    folder.disk.create(Path::new(stranger)).unwrap();
    folder.assert_reports(stranger, "is newer than the log").await;
}

#[tokio::test]
async fn refuses_a_folder_in_use_and_one_that_is_no_database() {
    let folder = Folder::new(keyed()).await;
    for (dir, state) in [(FOLDER, SqlState::ObjectInUse), ("/elsewhere", SqlState::UndefinedFile)] {
        assert_eq!(
            check_on(Path::new(dir), Arc::new(folder.disk.clone()), &StoreLocation::Default).await.unwrap_err().state(),
            state
        );
    }
}
