use std::collections::BTreeSet;

use fulmar_binder::{Settings, Statement, bind, parse};
use fulmar_functions::Context;
use fulmar_state::{Column, TableDefinition, TableId, UniqueKey};
use fulmar_tables::Database;
use fulmar_types::{Style, Type, Value};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::{Lookup, recognize};

/// A database with one table, `t`.
struct Fixture {
    database: Database,
    table: TableId,
    _folder: tempfile::TempDir,
}

/// Parameters are int8.
fn statement(database: &Database, sql: &str) -> Statement {
    let settings =
        Settings { style: &Style::default(), viewpoint: &Default::default(), parameters: true, versions: &[] };
    let params = vec![Some(Type::Int8); sql.matches('$').count()];
    bind(&parse(sql).unwrap()[0], database.view().catalog(), &params, &settings).unwrap().statement
}

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(folder.path()).await.unwrap();
        let columns = ["a", "b", "c"].map(|name| Column::new(name, Type::Int4)).into();
        let keys = vec![UniqueKey::primary("t_pkey", vec![0, 1])];
        let definition = TableDefinition { name: "t".into(), columns, keys, ..TableDefinition::default() };
        let mut transaction = database.begin();
        let table = transaction.create_table(definition).unwrap().id;
        transaction.commit().await.unwrap();
        Self { database, table, _folder: folder }
    }

    /// Each row's `c` is its `a + b`.
    async fn insert(&self, keys: impl IntoIterator<Item = (i64, i64)>) {
        let mut transaction = self.database.begin();
        let mut writer = transaction.writer(self.table, &Style::default()).unwrap();
        for (a, b) in keys {
            writer.write_row([a, b, a + b].map(Value::Int).to_vec()).await.unwrap();
        }
        writer.finish(&mut transaction).await.unwrap();
        transaction.commit().await.unwrap();
    }

    fn lookup(&self, sql: &str) -> Option<Lookup> {
        let Statement::Query(query) = statement(&self.database, sql) else { unreachable!() };
        recognize(&query)
    }

    /// The answer's cells, row after row, or `None` if the lookup declines.
    async fn run(&self, sql: &str, params: &[i64]) -> Option<Vec<i64>> {
        let params: Vec<Value> = params.iter().copied().map(Value::Int).collect();
        let mut cells = Vec::new();
        let mut sink = |row: &[Value]| {
            cells.extend(row.iter().filter_map(Value::physical_int));
            Ok(())
        };
        let lookup = self.lookup(sql).unwrap();
        let sent = lookup.run(&self.database.view(), &params, &Context::default(), &mut sink).await.unwrap();
        assert!(sent.is_some() || cells.is_empty(), "a lookup that declines sends nothing");
        sent.map(|_| cells)
    }
}

#[tokio::test]
async fn takes_only_what_a_seek_can_answer() {
    let fixture = Fixture::new().await;
    for sql in [
        "SELECT * FROM t",
        "SELECT * FROM t WHERE b = 1",
        "SELECT * FROM t WHERE a > 1",
        "SELECT * FROM t WHERE a = b",
        "SELECT * FROM t WHERE a::int2 = 1",
        "SELECT * FROM t WHERE a = 1 OR b = 1",
        "SELECT random() FROM t WHERE a = 1",
        "SELECT count(DISTINCT c) FROM t WHERE a = 1",
        "SELECT b FROM t WHERE a = 1 GROUP BY ROLLUP (b)",
        "SELECT * FROM (SELECT * FROM t LIMIT 5) AS few WHERE a = 1",
    ] {
        assert!(fixture.lookup(sql).is_none(), "{sql}");
    }

    let (_, details) = fixture.lookup("SELECT c FROM t WHERE (b, a) IN ((1, 2), (3, 4))").unwrap().explain();
    assert_eq!(details, [("Key", "(a, b) IN ((2, 1), (4, 3))".to_owned())]);

    let sql = "SELECT c FROM t WHERE c <> 0 AND a IN (1, 2) AND 5 < b ORDER BY b DESC LIMIT $1";
    let (title, details) = fixture.lookup(sql).unwrap().explain();
    let details: Vec<_> = details.iter().map(|(label, text)| format!("{label}: {text}")).collect();
    assert_eq!(title, "KeyLookup on t");
    assert_eq!(details, ["Key: a IN (1, 2) AND b > 5", "Filter: (c <> 0)", "Sort: b DESC", "Limit: $1"]);
}

#[tokio::test]
async fn declines_on_many_rows_and_on_errors() {
    let fixture = Fixture::new().await;
    fixture.insert((0..5000).map(|b| (1, b))).await;
    for flushed in [false, true] {
        if flushed {
            fixture.database.vacuum(&[fixture.table]).await.unwrap();
        }
        assert_eq!(fixture.run("SELECT b FROM t WHERE a = 1", &[]).await, None);
        assert_eq!(fixture.run("SELECT count(*) FROM t WHERE a = 1 AND b < 4000", &[]).await, Some(vec![4000]));
        assert_eq!(fixture.run("SELECT 1 FROM t WHERE a = 1 LIMIT 2", &[]).await, Some(vec![1, 1]));
        assert_eq!(fixture.run("SELECT 1 / (b - 3) FROM t WHERE a = 1 AND b < 9", &[]).await, None);
        assert_eq!(fixture.run("SELECT 1 / $1 FROM t WHERE a = 2", &[0]).await, None);
        assert_eq!(fixture.run("SELECT repeat('x', 1000000) FROM t WHERE a = 1 AND b < 20", &[]).await, None);
    }
    assert_eq!(fixture.run("SELECT b FROM t WHERE a = 1 ORDER BY b DESC LIMIT 1", &[]).await, Some(vec![4999]));

    let any = |count| {
        format!(
            "SELECT count(*) FROM t WHERE a = ANY ('{{{}}}')",
            (0..count).map(|n: i64| (n + 2).to_string()).collect::<Vec<_>>().join(",")
        )
    };
    assert_eq!(fixture.run(&any(1024), &[]).await, Some(vec![0]));
    assert_eq!(fixture.run(&any(1025), &[]).await, None);
}

#[tokio::test]
async fn agrees_with_a_sorted_set() {
    let fixture = Fixture::new().await;
    let mut random = StdRng::seed_from_u64(5);
    let mut model = BTreeSet::new();
    for round in 0..4 {
        let keys = std::iter::repeat_with(|| (random.random_range(0..6), random.random_range(0..60)));
        fixture.insert(keys.filter(|key| model.insert(*key)).take(50)).await;
        if round == 1 {
            fixture.database.vacuum(&[fixture.table]).await.unwrap();
        }
        for _ in 0..25 {
            let [a, other, count] = [(); 3].map(|()| random.random_range(0..7));
            let [low, high] = [(); 2].map(|()| random.random_range(-5..65));

            let point = fixture.run("SELECT c, c FROM t WHERE b = $2 AND a = $1", &[a, low]).await.unwrap();
            assert_eq!(point, if model.contains(&(a, low)) { vec![a + low; 2] } else { vec![] });

            let in_range = model.iter().filter(|key| [a, other].contains(&key.0) && low < key.1 && key.1 <= high);
            let sums: Vec<i64> = in_range.map(|(a, b)| a + b).collect();
            let sql = "SELECT count(*), coalesce(sum(c), 0) FROM t WHERE a IN ($1, $2) AND b > $3 AND b <= $4";
            assert_eq!(fixture.run(sql, &[a, other, low, high]).await.unwrap(), [sums.len() as i64, sums.iter().sum()]);

            let even = model.iter().rev().filter(|key| key.0 == a && (key.0 + key.1) % 2 == 0);
            let latest: Vec<i64> = even.skip(1).take(count as usize).map(|key| key.1).collect();
            let sql = "SELECT b FROM t WHERE a = $1 AND c % 2 = 0 ORDER BY a, b DESC LIMIT $2 OFFSET 1";
            assert_eq!(fixture.run(sql, &[a, count]).await.unwrap(), latest);
        }
    }
}
