//! What golden files cannot hold: sketches, the `fulmar` schema, and the catalogs' types as parameters and in binary.

use bytes::Bytes;
use futures::TryStreamExt;
use tokio_postgres::Client;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use crate::answer::rows;
use crate::server::{Server, copy_in};

async fn started(set_up: &str) -> (tempfile::TempDir, Server, Client) {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    client.batch_execute(set_up).await.unwrap();
    (data, server, client)
}

async fn assert_refused(client: &Client, code: &str, statements: &[&str]) {
    for sql in statements {
        let error = client.batch_execute(sql).await.expect_err(sql);
        assert_eq!(error.code().unwrap().code(), code, "{sql}: {error:?}");
    }
}

/// A parameter of any type, sent as text.
#[derive(Debug)]
struct Spelt(&'static str);

impl ToSql for Spelt {
    fn to_sql(&self, _: &Type, out: &mut bytes::BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

#[tokio::test]
async fn pgbench_finds_its_table() {
    let (_data, _server, client) = started("CREATE TABLE pgbench_accounts (aid int)").await;
    let partitions = "select o.n, p.partstrat, pg_catalog.count(i.inhparent) from pg_catalog.pg_class as c \
        join pg_catalog.pg_namespace as n on (n.oid = c.relnamespace) \
        cross join lateral (select pg_catalog.array_position(pg_catalog.current_schemas(true), n.nspname)) as o(n) \
        left join pg_catalog.pg_partitioned_table as p on (p.partrelid = c.oid) \
        left join pg_catalog.pg_inherits as i on (c.oid = i.inhparent) \
        where c.relname = 'pgbench_accounts' and o.n is not null group by 1, 2 order by 1 asc limit 1";
    assert_eq!(rows(&client, partitions).await, ["2 | NULL | 0"]);
    let row = client.query_one(partitions, &[]).await.unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2)), (2i32, None::<i8>, 0i64));

    let kind = "SELECT relkind FROM pg_catalog.pg_class WHERE oid=$1::pg_catalog.regclass";
    let kind = client.prepare(kind).await.unwrap();
    assert_eq!(kind.params(), [Type::REGCLASS]);
    for name in ["pgbench_accounts", "public.\"pgbench_accounts\"", "1259"] {
        assert_eq!(client.query_one(&kind, &[&Spelt(name)]).await.unwrap().get::<_, i8>(0), b'r' as i8);
    }
    let error = client.query(&kind, &[&Spelt("later")]).await.unwrap_err();
    assert_eq!(error.code().unwrap().code(), "42P01");
    client.batch_execute("BEGIN; CREATE SEQUENCE later").await.unwrap();
    assert_eq!(client.query_one(&kind, &[&Spelt("later")]).await.unwrap().get::<_, i8>(0), b'S' as i8);
}

#[tokio::test]
async fn catalog_types_have_binary_forms() {
    let (_data, _server, client) = started("CREATE TABLE t (n int) WITH (fillfactor = 50)").await;
    let sql = "SELECT oid, relname, reloptions, current_schemas(true) FROM pg_class WHERE relname = $1 AND oid > $2";
    let row = client.query_one(sql, &[&"t", &2000u32]).await.unwrap();
    assert_eq!(rows(&client, "SELECT 't'::regclass::oid").await, [row.get::<_, u32>(0).to_string()]);
    assert_eq!(row.get::<_, &str>(1), "t");
    assert_eq!(row.get::<_, Vec<&str>>(2), ["fillfactor=50"]);
    assert_eq!(row.get::<_, Vec<&str>>(3), ["pg_catalog", "public"]);
}

#[tokio::test]
async fn system_tables_are_read_only_and_come_first() {
    let (_data, _server, client) = started("CREATE TABLE tables (n int); CREATE TABLE public.pg_class (n int)").await;
    let writes = [
        "INSERT INTO pg_namespace VALUES (1, 'a', 10)",
        "UPDATE pg_class SET relname = 'a'",
        "DELETE FROM fulmar.versions",
        "MERGE INTO fulmar.batches USING tables ON true WHEN MATCHED THEN DELETE",
        "COPY fulmar.snapshots FROM STDIN",
        "TRUNCATE fulmar.tables",
        "DROP TABLE IF EXISTS pg_inherits",
        "ALTER TABLE pg_class ADD x int",
        "CREATE UNIQUE INDEX ON pg_class (oid)",
        "CREATE TABLE fulmar.mine (n int)",
    ];
    assert_refused(&client, "42501", &writes).await;
    assert_refused(&client, "42P01", &["SELECT * FROM fulmar.missing", "SELECT * FROM deltas"]).await;
    let unsupported = ["SELECT * FROM pg_class FOR VERSION AS OF 1", "SELECT * FROM pg_class FOR UPDATE"];
    assert_refused(&client, "0A000", &unsupported).await;
    let names = "SELECT oid::regclass FROM pg_class WHERE relname IN ('tables', 'pg_class') ORDER BY oid";
    assert_eq!(
        rows(&client, names).await,
        ["pg_class", "fulmar.tables", "information_schema.tables", "tables", "public.pg_class"]
    );
}

#[tokio::test]
async fn storage_is_accounted_for() {
    let (data, _server, client) = started(
        "CREATE TABLE t (k int PRIMARY KEY, day date, word text) WITH (partition_by = 'month(day), word');
         CREATE TABLE idle (n int)",
    )
    .await;
    let fill = "INSERT INTO t SELECT g, date '2025-01-31' + g % 2, nullif(g % 3 = 0, true)::text FROM generate_series";
    for (first, last) in [(1, 6), (7, 12)] {
        client.batch_execute(&format!("{fill}({first}, {last}) g")).await.unwrap();
    }
    let deltas = "SELECT table_name, kind, first_version, last_version, rows FROM fulmar.deltas";
    assert_eq!(rows(&client, deltas).await, ["t | fresh | 2 | 3 | 12"]);
    client.batch_execute("VACUUM t").await.unwrap();
    assert_eq!(rows(&client, "SELECT first_version, last_version, rows FROM fulmar.deltas").await, ["2 | 3 | 12"]);
    assert_eq!(
        rows(&client, "SELECT partition, first_row, rows FROM fulmar.tablets ORDER BY first_row").await,
        [
            "month(day) = 2025-01, word = false | 0 | 4",
            "month(day) = 2025-01, word = NULL | 4 | 2",
            "month(day) = 2025-02, word = false | 6 | 4",
            "month(day) = 2025-02, word = NULL | 10 | 2",
        ]
    );
    let file = rows(&client, "SELECT DISTINCT file FROM fulmar.tablets JOIN fulmar.deltas USING (delta)").await;
    let bytes = data.path().join(format!("files/{}.artus", file[0])).metadata().unwrap().len();
    let sizes = "SELECT file_bytes, pg_relation_size(table_oid), pg_total_relation_size('t'), bytes
                 FROM fulmar.tables JOIN fulmar.deltas USING (table_oid)";
    assert_eq!(rows(&client, sizes).await, [vec![bytes.to_string(); 4].join(" | ")]);

    client.batch_execute("UPDATE t SET word = 'new' WHERE k = 1").await.unwrap();
    let tables = "SELECT table_name, kind, sort_by, partition_by, stored_rows, dead_rows, fresh_rows, deltas, files,
                  created_version, changed_version FROM fulmar.tables ORDER BY 1";
    assert_eq!(
        rows(&client, tables).await,
        [
            "idle | plain | NULL | NULL | 0 | 0 | 0 | 0 | 0 | 1 | 1",
            "t | keyed | k | month(day), word | 13 | 1 | 1 | 1 | 1 | 1 | 4"
        ]
    );
    assert_eq!(rows(&client, "SELECT pg_table_size('t') > pg_relation_size('t')").await, ["t"]);

    client.batch_execute("TRUNCATE t").await.unwrap();
    let kept =
        format!("SELECT file_bytes, history_bytes >= {bytes}, oldest_version FROM fulmar.tables WHERE kind = 'keyed'");
    assert_eq!(rows(&client, &kept).await, ["0 | t | 1"]);
}

#[tokio::test]
async fn commits_are_listed() {
    let (_data, _server, client) = started("CREATE TABLE t (n int)").await;
    for sql in [
        "BEGIN; SET LOCAL fulmar.batch_id = 'b-17'; INSERT INTO t VALUES (1); COMMIT",
        "CREATE SNAPSHOT march",
        "INSERT INTO t VALUES (2)",
    ] {
        client.batch_execute(sql).await.unwrap();
    }
    let recent = "BETWEEN now() - interval '1 hour' AND now() + interval '1 minute'";
    let versions = format!("SELECT version FROM fulmar.versions WHERE committed_at {recent} ORDER BY 1");
    assert_eq!(rows(&client, &versions).await, ["1", "2", "3"]);
    let batches =
        "SELECT role_name, batch_id, version FROM fulmar.batches JOIN fulmar.versions USING (version, committed_at)";
    assert_eq!(rows(&client, batches).await, ["postgres | b-17 | 2"]);
    let snapshots = format!("SELECT name, version FROM fulmar.snapshots WHERE created_at {recent}");
    assert_eq!(rows(&client, &snapshots).await, ["march | 2"]);

    client.batch_execute("CREATE TABLE later (n int)").await.unwrap();
    client.batch_execute("SET fulmar.as_of = 'march'").await.unwrap();
    assert_eq!(rows(&client, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'").await, ["t"]);
}

const EVENTS: &str = "CREATE TABLE events AS
    SELECT g % 4 AS site, (g * 7) % (50 * 10 ^ (g % 4))::int AS viewer, g / 8.0 AS ms FROM generate_series(1, 20000) g";

#[tokio::test]
async fn sketches_estimate_within_their_bounds() {
    let (_data, _server, client) = started(EVENTS).await;
    let errors = "SELECT count(DISTINCT viewer), hll_count(sketch_union(to_hll(viewer))),
        percentile_disc(0.99) WITHIN GROUP (ORDER BY ms)::float8, quantile(sketch_union(to_ddsketch(ms)), 0.99)
        FROM events GROUP BY ROLLUP (site)";
    let groups = client.query(errors, &[]).await.unwrap();
    assert_eq!(groups.len(), 5);
    for row in groups {
        let (count, estimate, exact, found): (i64, i64, f64, f64) = (row.get(0), row.get(1), row.get(2), row.get(3));
        assert!((count - estimate).abs() <= if count <= 1024 { 0 } else { count / 40 }, "{estimate} for {count}");
        assert!((exact - found).abs() <= exact / 128.0, "{found} for {exact}");
    }
    let widths = "SELECT hll_count(sketch_union(s)) FROM (SELECT to_hll(viewer::smallint) FROM events WHERE site = 0
        UNION ALL SELECT to_hll(viewer::numeric(9, 2)) FROM events WHERE site = 0
        UNION ALL SELECT to_hll(4::bigint)) t(s)";
    assert_eq!(rows(&client, widths).await, ["25"]);
    let windows = "SELECT hll_count(sketch_union(to_hll(n)) OVER w), quantile(sketch_union(to_ddsketch(n)) OVER w, 0.5)
        FROM (VALUES (1, NULL), (2, 5), (3, 5), (4, 1), (5, 9)) t(i, n)
        WINDOW w AS (ORDER BY i ROWS 2 PRECEDING) ORDER BY i";
    assert_eq!(rows(&client, windows).await, ["NULL | NULL", "1 | 5", "1 | 5", "2 | 5", "3 | 5"]);
}

#[tokio::test]
async fn no_way_of_merging_or_copying_changes_a_sketch() {
    let (_data, _server, client) = started(EVENTS).await;
    let direct = "SELECT site, md5(sketch_union(to_hll(viewer))::text), md5(sketch_union(to_ddsketch(ms))::text)
                  FROM events GROUP BY 1 ORDER BY 1";
    let expected = rows(&client, direct).await;
    let stored = |table| format!("SELECT site, md5(viewers::text), md5(ms::text) FROM {table} ORDER BY 1");

    let create = "CREATE TABLE stats (site int, viewers hll, ms ddsketch)
                  WITH (aggregate = 'sketch_union(viewers), sketch_union(ms)')";
    client.batch_execute(create).await.unwrap();
    for (part, then) in ["ms < 5", "ms >= 5 AND ms < 2490", "ms >= 2490"].into_iter().zip(["VACUUM", "VACUUM", ""]) {
        let facts = format!("INSERT INTO stats SELECT site, to_hll(viewer), to_ddsketch(ms) FROM events WHERE {part}");
        client.batch_execute(&facts).await.unwrap();
        client.batch_execute(then).await.unwrap();
    }
    assert_eq!(rows(&client, &stored("stats")).await, expected);
    let lookup = "SELECT site, md5(sketch_union(viewers)::text), md5(sketch_union(ms)::text) FROM stats WHERE site = 3";
    assert_eq!(rows(&client, &format!("{lookup} GROUP BY 1")).await, expected[3..]);
    client.batch_execute("VACUUM").await.unwrap();
    assert_eq!(rows(&client, &stored("stats")).await, expected);

    client.batch_execute("CREATE TABLE copied (site int, viewers hll, ms ddsketch)").await.unwrap();
    for format in ["text", "csv", "binary"] {
        let out = client.copy_out(&format!("COPY stats TO STDOUT (FORMAT {format})")).await.unwrap();
        let data = out.try_collect::<Vec<Bytes>>().await.unwrap().concat();
        copy_in(&client, &format!("COPY copied FROM STDIN (FORMAT {format})"), data).await.unwrap();
        assert_eq!(rows(&client, &stored("copied")).await, expected, "{format}");
        client.batch_execute("TRUNCATE copied").await.unwrap();
    }
}

#[tokio::test]
async fn sketches_refuse_comparison_and_bad_input() {
    let (_data, _server, client) = started("CREATE TABLE t (h hll, d ddsketch)").await;
    let comparisons = [
        "SELECT h = h FROM t",
        "SELECT d < d FROM t",
        "SELECT h IN (h, h) FROM t",
        "SELECT h IN (SELECT h FROM t) FROM t",
        "SELECT h IS DISTINCT FROM h FROM t",
        "SELECT nullif(h, h) FROM t",
        "SELECT 1 FROM t JOIN t u USING (h)",
        "SELECT 1 FROM t ORDER BY h",
        "SELECT 1 FROM t GROUP BY d",
        "SELECT DISTINCT h FROM t",
        "SELECT DISTINCT ON (h) 1 FROM t",
        "SELECT h FROM t UNION SELECT h FROM t",
        "SELECT h FROM t EXCEPT ALL SELECT h FROM t",
        "SELECT count(DISTINCT h) FROM t",
        "SELECT max(h) FROM t",
        "SELECT greatest(h, h) FROM t",
        "SELECT mode() WITHIN GROUP (ORDER BY h) FROM t",
        "SELECT count(*) OVER (PARTITION BY h) FROM t",
        "SELECT to_hll(h) FROM t",
        "SELECT hll_count(d) FROM t",
    ];
    assert_refused(&client, "42883", &comparisons).await;
    assert_refused(&client, "42704", &["CREATE TABLE u (h hll PRIMARY KEY)", "CREATE UNIQUE INDEX ON t (d)"]).await;
    let placements = [
        "CREATE TABLE u (h hll) WITH (sort_by = 'h')",
        "CREATE TABLE u (h hll) WITH (partition_by = 'bucket(4, h)')",
        "CREATE TABLE u (h hll, n int) WITH (aggregate = 'sum(n)')",
        "CREATE TABLE u (h hll) WITH (aggregate = 'max(h)')",
    ];
    assert_refused(&client, "22023", &placements).await;
    let malformed =
        ["SELECT 'a'::hll", "SELECT '\\x1100'::hll", "SELECT '\\x21'::hll", "SELECT to_hll(1)::text::ddsketch"];
    assert_refused(&client, "22P02", &malformed).await;
    let out_of_range =
        ["SELECT to_ddsketch('NaN')", "SELECT to_ddsketch('inf')", "SELECT quantile(to_ddsketch(1), 1.5)"];
    assert_refused(&client, "22003", &out_of_range).await;

    let mut binary = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0".to_vec();
    binary.extend(b"\0\x01\0\0\0\x02\x12\x00\xff\xff");
    let error = copy_in(&client, "COPY t (h) FROM STDIN (FORMAT binary)", binary).await.unwrap_err();
    assert_eq!(error.code().unwrap().code(), "22P03");
}
