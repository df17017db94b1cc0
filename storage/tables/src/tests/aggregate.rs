//! Aggregate tables against a model that keeps every fact and merges them afresh for each answer.

use std::collections::BTreeMap;

use fulmar_state::Measure;
use fulmar_types::{CompareOp, Interval, Numeric, SqlState, sketch};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::aggregate::{Totals, collapse, fact_ids};
use crate::{Chore, ScanParts};

const KEY: usize = 0;
const TAG: usize = 1;
/// A sum that overflows now and then.
const SMALL: usize = 2;
const LARGE: usize = 3;
const SEEN: usize = 10;
const WIDTH: usize = 14;
/// Floats are whole multiples of this, and too far apart for their sums to be exact.
const FLOAT_UNIT: f64 = 1.0 / (1_u64 << 40) as f64;

pub(super) fn definition(partition_by: &[PartitionBy]) -> TableDefinition {
    let measures = [
        ("small", Type::Int2, Measure::Sum),
        ("large", Type::Int8, Measure::Sum),
        ("real", Type::Float8, Measure::Sum),
        ("money", Type::Numeric(Some((12, 2))), Measure::Sum),
        ("span", Type::Interval(None), Measure::Sum),
        ("least", Type::Numeric(None), Measure::Min),
        ("flags", Type::Int4, Measure::BitOr),
        ("latest", Type::Text, Measure::Last { order_by: None }),
        ("seen", Type::Timestamp(None), Measure::Max),
        ("newest", Type::Bytea, Measure::Last { order_by: Some(SEEN as u32 + 1) }),
        ("by_latest", Type::Int4, Measure::Last { order_by: Some(10) }),
        ("users", Type::Hll, Measure::SketchUnion),
    ];
    let measures = measures.map(|(name, ty, measure)| Column { measure: Some(measure), ..Column::new(name, ty) });
    TableDefinition {
        name: "stats".into(),
        columns: [Column::new("k", Type::Int4), Column::new("tag", Type::Numeric(None))]
            .into_iter()
            .chain(measures)
            .collect(),
        partition_by: partition_by.into(),
        ..TableDefinition::default()
    }
}

fn spelled(rng: &mut StdRng, number: i128) -> Value {
    let scale = rng.random_range(0..3);
    Value::Numeric(Numeric::from_fixed(number * 10_i128.pow(scale.into()), scale))
}

pub(super) fn fact(rng: &mut StdRng, keys: &std::ops::Range<i64>) -> Vec<Value> {
    let (tag, least) = (rng.random_range(0..2), rng.random_range(0..4));
    let fact = vec![
        Value::Int(rng.random_range(keys.clone())),
        spelled(rng, tag),
        Value::Int(if rng.random_ratio(1, 12) { rng.random_range(-30_000..30_000) } else { rng.random_range(-5..9) }),
        Value::Int(rng.random_range(-1000..1000)),
        Value::Float((rng.random_range(-999..999_i128) << rng.random_range(0..90)) as f64 * FLOAT_UNIT),
        Value::Numeric(Numeric::from_fixed(rng.random_range(-9999..9999), 2)),
        Value::Interval(Interval::new(rng.random_range(-2..3), rng.random_range(-2..3), rng.random_range(-99..99))),
        spelled(rng, least),
        Value::Int(1 << rng.random_range(0..30)),
        Value::Text(format!("a value too long to be inline, {}", rng.random_range(0..20))),
        Value::Timestamp(rng.random_range(0..6)),
        Value::Bytes(rng.random::<[u8; 3]>().into()),
        Value::Int(rng.random_range(0..1000)),
        Value::Bytes(sketch::hll_of_key(&[rng.random()]).into()),
    ];
    fact.into_iter().map(|value| if rng.random_ratio(1, 8) { Value::Null } else { value }).collect()
}

/// What stands in an answer for a sum that does not fit.
fn overflowed() -> Value {
    Value::Text("overflow".into())
}

/// One key's facts, oldest first, as one row.
fn merged(table: &Table, facts: &[&Vec<Value>]) -> Vec<Value> {
    let cell = |position: usize| {
        let column = &table.columns[position];
        let Some(measure) = column.measure else { return facts[facts.len() - 1][position].clone() };
        let facts = facts.iter().filter(|fact| !fact[position].is_null());
        let values = facts.clone().map(|fact| fact[position].clone());
        let result = match (measure, column.ty) {
            (Measure::Min, _) => values.min_by_key(|value| (value.clone(), format!("{value:?}").len())),
            (Measure::Max, _) => values.max(),
            (Measure::Last { order_by }, _) => {
                let order =
                    |fact: &&&Vec<Value>| order_by.map(|id| fact[id as usize - 1].clone()).filter(|v| !v.is_null());
                facts.max_by_key(order).map(|fact| fact[position].clone())
            }
            (_, Type::Float8) => {
                let units = values.map(|value| if let Value::Float(x) = value { (x / FLOAT_UNIT) as i128 } else { 0 });
                units.reduce(|a, b| a + b).map(|sum| Value::Float(sum as f64 * FLOAT_UNIT))
            }
            _ => values.reduce(|a, b| match (a, b) {
                (Value::Int(a), Value::Int(b)) => Value::Int(if measure == Measure::Sum { a + b } else { a | b }),
                (Value::Numeric(a), Value::Numeric(b)) => Value::Numeric(a.add(&b).unwrap()),
                (Value::Interval(a), Value::Interval(b)) => Value::Interval(a.add(b).unwrap()),
                (Value::Bytes(a), Value::Bytes(b)) => Value::Bytes(sketch::union(Type::Hll, &a, &b)),
                other => panic!("{other:?}"),
            }),
        };
        match result.unwrap_or_default() {
            Value::Int(sum) if position == SMALL && i16::try_from(sum).is_err() => overflowed(),
            value => value,
        }
    };
    (0..WIDTH).map(cell).collect()
}

fn answer(table: &Table, facts: &Rows) -> Rows {
    let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
    facts.iter().for_each(|fact| by_key.entry(&fact[..=TAG]).or_default().push(fact));
    by_key.values().map(|facts| merged(table, facts)).collect()
}

#[track_caller]
pub(super) fn assert_identical(found: &Rows, wanted: &Rows, what: &str) {
    for (found, wanted) in found.iter().zip(wanted) {
        assert!(found.iter().zip(wanted).all(|(a, b)| a.identical(b)), "{what}:\n{found:?}\nis not\n{wanted:?}");
    }
    assert_eq!(found.len(), wanted.len(), "{what}");
}

pub(super) async fn rows_of(table: &Table, parts: &ScanParts, columns: &[usize]) -> Rows {
    let mut rows = Rows::new();
    for tablet in &parts.tablets {
        let mut stored = Vec::new();
        for &position in columns {
            stored.push(tablet.column(position).await.unwrap());
        }
        let dead = tablet.dead_positions().await.unwrap();
        let live = tablet.rows().filter(|&row| !dead.as_ref().is_some_and(|dead| dead.contains(row)));
        rows.extend(live.map(|row| stored.iter().map(|column| column.get(row)).collect()));
    }
    for batch in &parts.fresh {
        let row = |row| columns.iter().map(|&at| value_at(batch.column(at), table.type_at(at), row)).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows
}

/// The rows in key order, unfiltered, and how many stored rows were folded for them.
pub(super) async fn scan_merged(
    view: &View,
    table: &Table,
    tests: &[(usize, Test)],
    columns: &[usize],
) -> (Rows, usize) {
    let scan = view.scan_merged(table.id, tests, columns).unwrap();
    let (mut rows, mut folded) = (rows_of(table, &scan.plain, columns).await, 0);
    while let Some(slice) = scan.overlaps.next().await.unwrap() {
        folded += slice.folded;
        rows.extend(rows_of(table, &slice.parts, columns).await);
        for row in slice.overflows {
            let value = |at: &usize| if row.columns.contains(at) { overflowed() } else { row.values[*at].clone() };
            rows.push(columns.iter().map(value).collect());
        }
    }
    (sorted(rows), folded)
}

pub(super) async fn seek_merged(view: &View, table: &Table, key: SeekKey<'_>, columns: &[usize]) -> Result<Rows> {
    let mut found = Rows::new();
    let mut visit = |hit: Hit<'_>| {
        match hit {
            Hit::Fresh(row) => found.push(columns.iter().map(|&at| row.values[at].clone()).collect()),
            Hit::Stored { columns, rows } => found.extend(rows.map(|row| columns.iter().map(|c| c.get(row)).collect())),
        }
        Ok(ControlFlow::Continue(()))
    };
    view.seek(&Seek { table: table.id, key, tests: &[], columns }, &mut visit).await?;
    Ok(sorted(found))
}

async fn check(view: &View, table: &Table, facts: &Rows, rng: &mut StdRng, what: &str) {
    let all = answer(table, facts);
    let columns: Vec<_> = (0..WIDTH).filter(|&at| at <= TAG || at == LARGE || rng.random_ratio(2, 3)).collect();
    let select = |keep: &dyn Fn(&[Value]) -> bool| -> Rows {
        all.iter().filter(|row| keep(row)).map(|row| columns.iter().map(|&at| row[at].clone()).collect()).collect()
    };
    assert_identical(&scan_merged(view, table, &[], &columns).await.0, &select(&|_| true), what);

    let (low, high) = (Value::Int(rng.random_range(0..150)), Value::Int(rng.random_range(100..300)));
    let of_key = Test::compare(CompareOp::GtEq, low.clone());
    let of_sum = Test::compare(CompareOp::Gt, Value::Int(rng.random_range(500..1500)));
    let (mut rows, _) = scan_merged(view, table, &[(KEY, of_key.clone()), (LARGE, of_sum.clone())], &columns).await;
    let large = columns.iter().position(|&at| at == LARGE).unwrap();
    rows.retain(|row| of_key.matches(&row[KEY]) && of_sum.matches(&row[large]));
    assert_identical(&rows, &select(&|row| of_key.matches(&row[KEY]) && of_sum.matches(&row[LARGE])), what);

    let mut seeks = vec![(&[][..], (Bound::Excluded(&low), Bound::Included(&high)))];
    for _ in 0..facts.len().min(3) {
        seeks.push((&facts[rng.random_range(0..facts.len())][..rng.random_range(1..=2)], UNBOUNDED));
    }
    for (prefix, range) in seeks {
        let in_range = |key: &Value| !prefix.is_empty() || (low < *key && *key <= high);
        let wanted = select(&|row| row.starts_with(prefix) && in_range(&row[KEY]));
        let found = seek_merged(view, table, SeekKey::Sorted { prefix, range }, &columns).await;
        if wanted.iter().flatten().any(|value| *value == overflowed()) {
            assert_eq!(found.unwrap_err().state(), SqlState::NumericValueOutOfRange, "{what}");
        } else {
            assert_identical(&found.unwrap(), &wanted, what);
        }
    }
}

pub(super) async fn open_quiet(file_rows: usize) -> (TempDir, Database) {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { background: false, flush_rows: 1000, file_rows, ..small_options() };
    let database = Database::open_with(dir.path(), options).await.unwrap();
    (dir, database)
}

async fn commit(database: &Database, table: &Table, facts: &Rows) {
    let mut transaction = database.begin();
    write(&mut transaction, table, facts).await.unwrap();
    transaction.commit().await.unwrap();
}

async fn chore(database: &Database, table: &Table, chore: Chore) {
    if let Some(planned) = database.plan_upkeep(table.id, chore).await.unwrap() {
        assert!(planned.commit().await.unwrap());
    }
}

fn facts_of(rng: &mut StdRng) -> Rows {
    let count = [1, 3, 15, 15, 40, 200][rng.random_range(0..6)];
    let first = rng.random_range(0..200);
    let keys = [0..2, 0..300, first..first + 20][rng.random_range(0..3)].clone();
    (0..count).map(|_| fact(rng, &keys)).collect()
}

#[tokio::test]
async fn seeks_see_their_own_facts_however_far_the_index_has_come() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options { background: false, ..Options::default() };
    let database = Database::open_with(dir.path(), options).await.unwrap();
    let sum = Column { measure: Some(Measure::Sum), ..Column::new("n", Type::Int8) };
    let columns = vec![Column::new("k", Type::Int4), sum];
    let table = create(&database, TableDefinition { name: "t".into(), columns, ..TableDefinition::default() }).await;
    let (rng, mut totals, mut views) = (&mut StdRng::seed_from_u64(3), [0; 50], Vec::new());
    for count in [1, 70, 5000, 3].into_iter().chain([65; 20]).chain([300, 9]) {
        // Key 0 is hot.
        let keys: Vec<_> = (0..count).map(|_| rng.random_range(-50..50_i64).max(0)).collect();
        keys.iter().for_each(|&key| totals[key as usize] += key + 1);
        commit(&database, &table, &keys.iter().map(|&key| vec![Value::Int(key), Value::Int(key + 1)]).collect()).await;
        views.push((database.view(), totals));
        for (view, totals) in [&views[views.len() - 1], &views[rng.random_range(0..views.len())]] {
            for key in [0, rng.random_range(1..50)] {
                let key_of = SeekKey::Sorted { prefix: &[Value::Int(key as i64)], range: UNBOUNDED };
                let expected = Vec::from_iter((totals[key] > 0).then(|| vec![Value::Int(totals[key])]));
                assert_eq!(seek_merged(view, &table, key_of, &[1]).await.unwrap(), expected);

                let (mut total, mut hits) = (0, 0);
                let mut add = |hit: Hit<'_>| {
                    let Hit::Fresh(fact) = hit else { panic!("nothing was flushed") };
                    (total, hits) = (total + fact.values[1].physical_int().unwrap(), hits + 1);
                    Ok(ControlFlow::Continue(()))
                };
                let seek = Seek { table: table.id, key: key_of, tests: &[], columns: &[1] };
                assert!(view.seek_facts(&seek, &mut add).await.unwrap());
                assert!(total == totals[key] && hits < 400, "{total} from {hits} facts");
            }
        }
    }
}

#[tokio::test]
async fn every_view_gives_the_models_answer_whatever_was_flushed_merged_or_deleted() {
    for seed in 0..3 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (_dir, database) = open_quiet(128).await;
        let partitions = [vec![], vec![PartitionBy::Bucket(3, KEY)], vec![PartitionBy::Column(TAG)]];
        let table = create(&database, definition(&partitions[seed as usize % 3])).await;
        let (mut facts, mut older) = (Rows::new(), (database.view(), Rows::new()));
        for step in 0..25 {
            let what = &format!("seed {seed}, step {step}");
            let mut transaction = database.begin();
            for _ in 0..rng.random_range(1..4) {
                let (savepoint, before) = (transaction.savepoint(), facts.clone());
                if rng.random_ratio(1, 5) && !facts.is_empty() {
                    let keys: Rows = (0..4).map(|_| facts[rng.random_range(0..facts.len())][..=TAG].into()).collect();
                    facts.retain(|fact| !keys.iter().any(|key| fact.starts_with(key)));
                    let view = transaction.view();
                    transaction.delete_keys(&view, &table, keys).await.unwrap();
                } else {
                    let added = facts_of(rng);
                    write(&mut transaction, &table, &added).await.unwrap();
                    facts.extend(added);
                }
                if rng.random_ratio(1, 4) {
                    check(&transaction.view(), &table, &facts, rng, what).await;
                    if rng.random() {
                        transaction.rollback_to(&savepoint);
                        facts = before;
                    }
                }
            }
            transaction.commit().await.unwrap();
            match rng.random_range(0..12) {
                0 => database.vacuum(&[table.id]).await.unwrap(),
                1..6 => chore(&database, &table, Chore::ALL[rng.random_range(0..5)]).await,
                _ => {}
            }
            check(&database.view(), &table, &facts, rng, what).await;
            if rng.random_ratio(1, 3) {
                check(&older.0, &table, &older.1, rng, what).await;
                older = (database.view(), facts.clone());
            }
        }
    }
}

#[tokio::test]
async fn a_hot_key_is_right_in_every_version_that_shares_its_index() {
    let rng = &mut StdRng::seed_from_u64(1);
    let (_dir, database) = open_quiet(128).await;
    let table = create(&database, definition(&[])).await;
    let (mut facts, mut views) = (Rows::new(), Vec::new());
    for _ in 0..25 {
        let hot = |mut fact: Vec<Value>| {
            fact[..=SMALL].clone_from_slice(&[Value::Int(7), Value::Null, Value::Int(1)]);
            fact
        };
        let added: Rows = (0..8).map(|_| hot(fact(rng, &(0..1)))).collect();
        commit(&database, &table, &added).await;
        facts.extend(added);
        views.push((database.view(), facts.clone()));
    }
    for (view, facts) in views.iter().rev() {
        check(view, &table, facts, rng, "a hot key").await;
        let ids = fact_ids(view, &table, &[vec![Value::Int(7), Value::Null]]).await.unwrap();
        assert_eq!(ids.len(), facts.len() as u64);
    }
}

fn counters(keys: &[&str]) -> TableDefinition {
    let sum = Column { measure: Some(Measure::Sum), ..Column::new("n", Type::Int8) };
    let columns = keys.iter().map(|&name| Column::new(name, Type::Int8)).chain([sum]).collect();
    TableDefinition { name: "counters".into(), columns, ..TableDefinition::default() }
}

fn counts(facts: impl IntoIterator<Item = (i64, i64)>) -> Rows {
    facts.into_iter().map(|(key, count)| vec![Value::Int(key), Value::Int(count)]).collect()
}

#[tokio::test]
async fn small_deltas_cost_only_the_base_rows_that_share_their_keys() {
    let (_dir, database) = open_quiet(1024).await;
    let table = create(&database, counters(&["k"])).await;
    commit(&database, &table, &counts((0..4096).map(|key| (key, 1)))).await;
    commit(&database, &table, &counts((0..30).map(|step| (step * 100, 10)))).await;
    commit(&database, &table, &counts([(100, -11), (5000, 7)])).await;

    let sum = |key| 1 + i64::from(key % 100 == 0 && key < 3000) * 10 - i64::from(key == 100) * 11;
    let wanted = counts((0..4096).map(|key| (key, sum(key))).chain([(5000, 7)]));
    let view = database.view();
    assert_eq!(scan_merged(&view, &table, &[], &[0, 1]).await, (wanted.clone(), 30 + 30 + 2));
    assert_eq!(view.scan_merged(table.id, &[], &[0, 1]).unwrap().plain.tablets.len(), 1);
    assert_eq!(sorted(view.merged_rows(table.id, &[]).unwrap().collect().await.unwrap()), wanted);
}

#[tokio::test]
async fn an_overflow_survives_compaction_and_is_mended_by_a_fact() {
    let (_dir, database) = open_quiet(128).await;
    let table = create(&database, counters(&["k"])).await;
    let read = async || database.view().merged_rows(table.id, &[]).unwrap().collect().await.map(sorted);
    let absorbs = || database.view().scan_facts(table.id, &[], &[0, 1]).unwrap().is_some();
    commit(&database, &table, &counts([(1, i64::MAX - 9), (2, 5)])).await;
    assert!(absorbs());
    commit(&database, &table, &counts([(1, 10)])).await;
    for _ in 0..2 {
        let error = read().await.unwrap_err();
        assert_eq!(error.fields().detail.as_deref(), Some("The sum is that of key (k)=(1)."));
        assert!(!absorbs());
        database.vacuum(&[table.id]).await.unwrap();
    }
    commit(&database, &table, &counts([(1, -i64::MAX)])).await;
    assert_eq!(read().await.unwrap(), counts([(1, 1), (2, 5)]));
    database.vacuum(&[table.id]).await.unwrap();
    assert_eq!(read().await.unwrap(), counts([(1, 1), (2, 5)]));
    assert!(absorbs() && !database.view().catalog().state(table.id).unwrap().files[0].partial);
}

#[tokio::test]
async fn a_table_of_measures_alone_has_one_row() {
    let (_dir, database) = open_quiet(16).await;
    let table = create(&database, counters(&[])).await;
    let read = async || database.view().merged_rows(table.id, &[]).unwrap().collect().await.unwrap();
    assert_eq!(read().await, Rows::new());
    for count in [100, 3] {
        commit(&database, &table, &vec![vec![Value::Int(2)]; count]).await;
    }
    assert_eq!(read().await, [[Value::Int(206)]]);
    database.vacuum(&[table.id]).await.unwrap();
    commit(&database, &table, &vec![vec![Value::Int(-6)]]).await;
    assert_eq!(read().await, [[Value::Int(200)]]);

    let mut transaction = database.begin();
    transaction.delete_keys(&database.view(), &table, vec![Vec::new()]).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(read().await, Rows::new());
}

#[tokio::test]
async fn any_order_of_collapses_gives_the_same_rows_and_totals() {
    let (_dir, database) = open_quiet(128).await;
    let table = create(&database, definition(&[])).await;
    let totals = |batches: &[Vec<arrow_array::ArrayRef>]| {
        let mut all = Totals::new(&table);
        batches.iter().for_each(|batch| all.add(batch).unwrap());
        all
    };
    for seed in 0..20 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let facts: Rows = (0..60).map(|_| fact(rng, &(0..4))).collect();
        let numbered = facts.iter().zip(0..).map(|(fact, id)| {
            let ids = array_of(Type::Int8, [&Value::Int(id)]).unwrap();
            [batch(&table, std::slice::from_ref(fact)).columns(), &[ids]].concat()
        });
        let mut batches: Vec<_> = numbered.collect();
        let (at_once, before) = (collapse(&table, batches.clone()).unwrap().0, totals(&batches));
        let mut lossy = batches.clone();
        lossy.remove(facts.iter().position(|fact| fact[LARGE] > Value::Int(0) && !fact[LARGE].is_null()).unwrap());
        assert_ne!(totals(&lossy), before);
        while batches.len() > 1 {
            let inputs = [(); 2].map(|()| batches.swap_remove(rng.random_range(0..batches.len())));
            batches.push(collapse(&table, inputs).unwrap().0);
        }
        assert_eq!(totals(&batches), before, "seed {seed}");
        assert_eq!(batches[0][..=LARGE], at_once[..=LARGE], "seed {seed}");
        assert_eq!(batches[0][SEEN - 1..], at_once[SEEN - 1..], "seed {seed}");
    }
}
