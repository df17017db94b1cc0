//! Scripts of entries, with what each must answer.

mod file_list;
mod history;
mod placement;
mod row_set;
mod sequence;
mod skipped;
mod tenure;

use std::sync::Arc;

use bytes::Bytes;
use fulmar_types::{CompareOp, Test, Type, Value, Zone, key};

use crate::Outcome::{Applied, Refused};
use crate::Refusal::*;
use crate::*;

const T: TableId = TableId(20_000);
const U: TableId = TableId(20_001);
const LEASE: LeaseId = LeaseId(1);

fn table(id: TableId, name: &str, keyed: bool) -> Arc<Table> {
    let definition = TableDefinition {
        name: name.into(),
        columns: vec![Column::new("k", Type::Int8)],
        keys: Vec::from_iter(keyed.then(|| UniqueKey::primary(format!("{name}_pkey"), vec![0]))),
        ..TableDefinition::default()
    };
    Arc::new(Table::new(id, DEFAULT_SCHEMA, definition))
}

/// Version 1, with the keyed table `t`, the plain table `u` and a lease.
fn start() -> Catalog {
    let mut catalog = Catalog::new();
    assert_eq!(catalog.apply(&Entry::BeginLease(crate::NodeId(1))), Outcome::Lease(LEASE));
    assert_eq!(catalog.apply(&ddl(&[], &[table(T, "t", true), table(U, "u", false)])), Applied(1));
    catalog
}

fn encoded(key: i64) -> Bytes {
    let mut bytes = Vec::new();
    key::encode(&Value::Int(key), Type::Int8, &mut bytes);
    bytes.into()
}

/// Two rows, with the keys `first` and `last`.
fn file(number: u64, first: i64, last: i64) -> DataFile {
    let span = KeySpan { first: encoded(first), last: encoded(last) };
    let tablet =
        Tablet { rows: 0..2, partition: Bytes::new(), buckets: vec![], sort_keys: span.clone(), zones: vec![] };
    DataFile {
        id: FileId { lease: LEASE, number },
        bytes: 100,
        rows: 2,
        decoded_bytes: 16,
        objective: Default::default(),
        row_ids: RowIds::Stored,
        versions: 0..=0,
        id_span: 0..2,
        since: 0,
        delta: Delta::default(),
        partial: false,
        keys: vec![Some(span)],
        zones: vec![Zone { min: Value::Int(first), max: Value::Int(last), nulls: 0, rows: 2, distinct: 2 }],
        indexes: Vec::new(),
        tablets: vec![tablet],
    }
}

fn rows(table: TableId, checked_at: u64, keys: &[i64]) -> Write {
    let rows = keys.iter().map(|&key| Row::from([Value::Int(key)])).collect();
    Write { checked_at, rows, ..Write::to(&self::table(table, "", false)) }
}

fn commit(writes: impl Into<Vec<Write>>) -> Entry {
    Entry::Commit(Commit { writes: writes.into(), ..Commit::default() })
}

fn insert(checked_at: u64, keys: &[i64]) -> Entry {
    commit([rows(T, checked_at, keys)])
}

fn load(checked_at: u64, file: DataFile) -> Entry {
    commit([Write { files: vec![Arc::new(file)], ..rows(T, checked_at, &[]) }])
}

fn ddl(dropped: &[TableId], created: &[Arc<Table>]) -> Entry {
    define(Definitions { dropped: dropped.into(), created: created.into(), ..Definitions::default() })
}

fn define(definitions: Definitions) -> Entry {
    Entry::Commit(Commit { definitions, ..Commit::default() })
}

fn alter(table: Table) -> Entry {
    let (from_epoch, table) = (table.epoch, Arc::new(Table { epoch: table.epoch + 1, ..table }));
    define(Definitions { altered: vec![Alteration { table, from_epoch, rewritten: None }], ..Definitions::default() })
}

fn deleting(ids: &[u64], write: Write) -> Write {
    Write { deletes: ids.iter().copied().collect(), ..write }
}

fn replace(read_at: u64, inputs: Inputs, file: DataFile) -> Replace {
    let files = vec![Arc::new(file)];
    Replace { worker: LEASE, table: T, epoch: 0, read_at, inputs, files, purged: RowSet::new(), archive: Vec::new() }
}

fn flush(read_at: u64, first_row: u64, file: DataFile) -> Entry {
    Entry::Replace(replace(read_at, Inputs::Fresh { first_row, rows: 2 }, file))
}

fn merge(read_at: u64, numbers: &[u64], file: DataFile) -> Replace {
    replace(read_at, Inputs::Files(numbers.iter().map(|&number| FileId { lease: LEASE, number }).collect()), file)
}

/// Also checks that a refusal changes nothing, and that a restored snapshot goes on as the original does.
#[track_caller]
fn run(script: impl IntoIterator<Item = (Entry, Outcome)>) -> Catalog {
    let stored = |catalog: &Catalog| postcard::to_stdvec(catalog).unwrap();
    let mut catalog = start();
    for (step, (entry, expected)) in script.into_iter().enumerate() {
        let before = stored(&catalog);
        let mut replica: Catalog = postcard::from_bytes(&before).unwrap();
        assert_eq!(catalog.apply(&entry), expected, "step {step}");
        let logged = postcard::from_bytes(&postcard::to_stdvec(&entry).unwrap()).unwrap();
        assert_eq!(replica.apply(&logged), expected, "step {step} on a replica");
        assert_eq!(stored(&replica), stored(&catalog), "step {step}");
        assert_eq!(stored(&catalog) == before, matches!(expected, Refused(_)), "step {step}");
    }
    catalog
}

#[test]
fn the_later_writer_of_a_key_loses_whole() {
    let catalog = run([
        (insert(1, &[7]), Applied(2)),
        (commit([rows(U, 1, &[1]), rows(T, 1, &[8, 7])]), Refused(KeysUnchecked(T))),
        (insert(1, &[8]), Applied(3)),
        (commit([rows(U, 1, &[7, 7])]), Applied(4)),
    ]);
    let fresh = catalog.state(T).unwrap().fresh.rows();
    assert_eq!(fresh.iter().map(|row| (row.id, row.version)).collect::<Vec<_>>(), [(0, 2), (1, 3)]);
}

#[test]
fn a_file_conflicts_by_its_span_until_the_writer_has_checked_it() {
    run([
        (load(1, file(1, 10, 20)), Applied(2)),
        (insert(1, &[15]), Refused(KeysUnchecked(T))),
        (load(1, file(2, 20, 30)), Refused(KeysUnchecked(T))),
        (insert(1, &[25]), Applied(3)),
        (insert(2, &[15]), Applied(4)),
        (load(2, file(2, 21, 30)), Refused(KeysUnchecked(T))),
        (load(3, file(2, 21, 30)), Applied(5)),
        (load(1, file(3, 40, 50)), Applied(6)),
    ]);
}

#[test]
fn a_key_still_conflicts_after_a_flush_and_a_merge() {
    let rewritten = |number| DataFile { versions: 2..=2, ..file(number, 7, 9) };
    let merge = Entry::Replace(merge(3, &[1], rewritten(2)));
    let catalog = run([
        (insert(1, &[7, 9]), Applied(2)),
        (insert(2, &[11]), Applied(3)),
        (flush(3, 0, rewritten(1)), Applied(3)),
        (insert(1, &[7]), Refused(KeysUnchecked(T))),
        (merge.clone(), Applied(3)),
        (merge, Refused(Superseded)),
        (insert(1, &[9]), Refused(KeysUnchecked(T))),
    ]);
    let state = catalog.state(T).unwrap();
    assert_eq!((state.files.len(), state.fresh.len()), (1, 1));
    assert!(state.fresh.get(&state.table, 0, &encoded(11)).is_some());
    assert!(state.fresh.get(&state.table, 0, &encoded(7)).is_none());
}

#[test]
fn truncation_frees_keys_and_overtakes_a_flush_but_reuses_no_row_id() {
    let catalog = run([
        (insert(1, &[7, 9]), Applied(2)),
        (commit([Write { truncate: true, ..rows(T, 0, &[7, 8]) }]), Applied(3)),
        (flush(2, 0, file(1, 7, 9)), Refused(Superseded)),
        (load(3, file(2, 9, 10)), Applied(4)),
    ]);
    let file = &catalog.state(T).unwrap().files[0];
    assert_eq!((file.row_ids, file.versions.clone()), (RowIds::From(4), 4..=4));
}

#[test]
fn a_row_is_deleted_once_even_after_a_merge_has_dropped_it() {
    let purging = |ids: &[u64]| {
        Entry::Replace(Replace { purged: ids.iter().copied().collect(), ..merge(4, &[1, 2], file(3, 2, 4)) })
    };
    let catalog = run([
        (load(1, file(1, 1, 2)), Applied(2)),
        (load(2, file(2, 3, 4)), Applied(3)),
        (commit([deleting(&[0, 2], rows(T, 3, &[1]))]), Applied(4)),
        (commit([deleting(&[1, 2], rows(T, 4, &[]))]), Refused(RowsChanged(T))),
        (purging(&[0]), Refused(Miscounted)),
        (purging(&[0, 1]), Refused(Superseded)),
        (purging(&[0, 2]), Applied(4)),
        (commit([deleting(&[2], rows(T, 4, &[]))]), Refused(RowsChanged(T))),
        (commit([deleting(&[5], rows(T, 4, &[]))]), Refused(RowsChanged(T))),
        (commit([deleting(&[1], rows(T, 4, &[1]))]), Refused(KeysUnchecked(T))),
        (commit([deleting(&[1, 4], rows(T, 4, &[1]))]), Applied(5)),
    ]);
    let state = catalog.state(T).unwrap();
    assert_eq!(Vec::from_iter(state.dead.iter()), [1, 4]);
    assert_eq!(Vec::from_iter(state.deleted_ids().iter()), [0, 1, 2, 4]);
    assert_eq!(state.fresh.get(&state.table, 0, &encoded(1)).unwrap().id, 5);
}

#[test]
fn deleted_facts_are_never_merged_with_later_ones() {
    let mut counters = Table::clone(&table(T, "t", false));
    counters.columns[0].measure = Some(Measure::Sum);
    let shaped = |write| commit([Write { epoch: 1, ..write }]);
    let erase = |read, ids| shaped(Write { erased_at: vec![read], ..deleting(ids, rows(T, 0, &[])) });
    let flush = |first_row, number| {
        let entry = replace(6, Inputs::Fresh { first_row, rows: 2 }, file(number, 1, 1));
        Entry::Replace(Replace { epoch: 1, ..entry })
    };
    run([(alter(counters), Applied(2))]
        .into_iter()
        .chain((3..=6).map(|version| (shaped(rows(T, 0, &[1])), Applied(version))))
        .chain([
            (flush(0, 1), Applied(6)),
            (erase(3, &[0]), Refused(RowsChanged(T))),
            (erase(5, &[1, 2]), Applied(7)),
            (flush(2, 2), Refused(Superseded)),
        ]));
}

#[test]
fn only_a_change_that_files_can_serve_goes_without_a_rewrite() {
    let mut wider = Table::clone(&table(U, "u", false));
    wider.columns[0].ty = Type::Numeric(Some((22, 0)));
    wider.columns.push(Column { id: 2, missing: Value::Int(9), ..Column::new("added", Type::Int4) });
    let catalog = run([
        (commit([rows(U, 1, &[7])]), Applied(2)),
        (alter(Table::clone(&table(U, "u", true))), Refused(TableChanged(U))),
        (
            alter(Table { name: "t".into(), ..wider.clone() }),
            Refused(NameTaken(Namespace::Relations(DEFAULT_SCHEMA), "t".into())),
        ),
        (alter(wider.clone()), Applied(3)),
        (alter(wider), Refused(TableChanged(U))),
    ]);
    let row = &catalog.state(U).unwrap().fresh.rows()[0].values;
    assert!(matches!(&row[..], [Value::Numeric(seven), Value::Int(9)] if seven.to_string() == "7"));
}

#[test]
fn a_batch_id_is_taken_once_by_each_role_until_it_expires() {
    let batch = |role: &str| {
        let batch = Some(BatchId { role: role.into(), id: "b".into() });
        Entry::Commit(Commit { writes: vec![rows(U, 0, &[1])], batch, ..Commit::default() })
    };
    let retention = BATCH_RETENTION.as_micros() as i64;
    run([
        (batch("ann"), Applied(2)),
        (batch("bob"), Applied(3)),
        (Entry::Expire { now: retention }, Applied(3)),
        (batch("ann"), Refused(BatchRepeated)),
        (Entry::Expire { now: retention + 1 }, Applied(3)),
        (batch("ann"), Applied(4)),
    ]);
}

#[test]
fn an_ended_lease_names_no_more_files() {
    run([
        (load(1, file(1, 1, 2)), Applied(2)),
        (insert(2, &[3, 4]), Applied(3)),
        (Entry::EndLease(LEASE), Applied(3)),
        (Entry::BeginLease(crate::NodeId(1)), Outcome::Lease(LeaseId(2))),
        (load(3, file(2, 5, 6)), Refused(LeaseEnded(LEASE))),
        (flush(3, 2, file(2, 3, 4)), Refused(LeaseEnded(LEASE))),
        (Entry::Replace(merge(3, &[1], file(2, 1, 2))), Refused(LeaseEnded(LEASE))),
    ]);
}

#[test]
fn only_the_lease_that_has_the_duty_replaces_rows() {
    let other = LeaseId(2);
    run([
        (insert(1, &[3, 4]), Applied(2)),
        (Entry::BeginLease(crate::NodeId(2)), Outcome::Lease(other)),
        (Entry::SetOnDuty { lease: LEASE, on_duty: false }, Applied(2)),
        (flush(2, 0, file(1, 3, 4)), Refused(StaleWorker(LEASE))),
        (load(2, file(2, 5, 6)), Applied(3)),
        (Entry::EndLease(other), Applied(3)),
        (Entry::SetOnDuty { lease: other, on_duty: true }, Refused(LeaseEnded(other))),
        (flush(2, 0, file(1, 3, 4)), Applied(3)),
    ]);
}

#[test]
fn duties_are_spread_and_only_those_of_a_node_that_goes_move() {
    let mut catalog = start();
    catalog.apply(&Entry::BeginLease(crate::NodeId(2)));
    catalog.apply(&Entry::BeginLease(crate::NodeId(3)));
    let workers = |catalog: &Catalog| -> Vec<u64> {
        (20_000..20_300).map(|id| catalog.worker(crate::Duty::Table(TableId(id))).unwrap().1.0).collect()
    };
    let before = workers(&catalog);
    assert!((1..=3).all(|node| before.iter().filter(|&&worker| worker == node).count() > 75));
    catalog.apply(&Entry::EndLease(LeaseId(2)));
    assert!(before.iter().zip(workers(&catalog)).all(|(&old, new)| (old == new) == (old != 2)));
    catalog.apply(&Entry::BeginLease(crate::NodeId(2)));
    assert_eq!(workers(&catalog), before);
}

#[test]
fn writes_and_creations_race_with_ddl() {
    let again = table(TableId(20_002), "t", false);
    let catalog = run([
        (ddl(&[], std::slice::from_ref(&again)), Refused(NameTaken(Namespace::Relations(DEFAULT_SCHEMA), "t".into()))),
        (commit([Write { epoch: 1, ..rows(T, 1, &[1]) }]), Refused(TableChanged(T))),
        (ddl(&[T], std::slice::from_ref(&again)), Applied(2)),
        (commit([rows(U, 1, &[1]), rows(T, 1, &[1])]), Refused(TableGone(T))),
        (ddl(&[T], &[]), Applied(3)),
    ]);
    assert_eq!(catalog.table_named(DEFAULT_SCHEMA, "t"), Some(&again));
    assert_eq!(catalog.next_oid(), again.id.0 + crate::OIDS_PER_OBJECT);
}

#[test]
fn staged_definitions_have_epochs_of_their_own() {
    let catalog = start();
    let dropping = |id, stamp| catalog.staged(&Definitions { dropped: vec![id], ..Definitions::default() }, stamp);
    let (one, other) = (dropping(T, 0), dropping(U, 1));
    assert!(one.table_named(DEFAULT_SCHEMA, "t").is_none() && catalog.table_named(DEFAULT_SCHEMA, "t").is_some());
    assert_ne!(one.schema_epoch(), other.schema_epoch());
    assert_ne!(one.schema_epoch(), catalog.schema_epoch());
}

#[test]
fn zones_and_buckets_prune() {
    let table = Table { partition_by: vec![PartitionBy::Bucket(4, 0)], ..Table::clone(&table(T, "t", false)) };
    let mut file = file(1, 0, 99);
    file.tablets[0].buckets = vec![1];
    let may_match = |op, key| file.may_match(&table, &file.tablets[0], 0, &Test::compare(op, Value::Int(key)));
    assert!(may_match(CompareOp::GtEq, 99) && !may_match(CompareOp::Gt, 99));
    for key in 0..100 {
        assert_eq!(may_match(CompareOp::Eq, key), bucket_of(&encoded(key), 4) == 1);
    }
}
