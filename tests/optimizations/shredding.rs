//! Fields of jsonb values and arrays, read from their own columns.

use std::path::Path;
use std::process::Command;

use rand::RngExt;
use rand::rngs::StdRng;

use super::{Pair, analyze, pick};
use crate::answer::{ask, rows};
use crate::server::Server;

/// `kind`, `n`, `ms`, `ok` and `user.name` keep to one type or null; `mixed` and `text` do not, and `late` does only in
/// the first rows. A few documents are no objects, or have something else where most have an object.
const DOCUMENT: &str = r#"CASE WHEN g % 41 = 0 THEN NULL
    WHEN g % 97 = 0 AND g > 2000 THEN (ARRAY['"kind"', '["kind", {"n": 1}]', '7', 'null', '{}'])[1 + g % 5]::jsonb
    ELSE ('{"kind": ' || (ARRAY['"get"', '"put"', '"é"', '""', 'null'])[1 + g % 5]
        || CASE WHEN g % 7 > 0 THEN ', "n": ' || g * 37 % 1000 - 100 ELSE '' END
        || ', "ms": ' || (ARRAY['1', '1.0', '2.50', '-0.125', (g % 90) || '.5'])[1 + g * g % 11 % 5]
        || ', "ok": ' || (ARRAY['true', 'false', 'null'])[1 + g % 3]
        || ', "late": ' || CASE WHEN g > 2000 AND g % 500 = 1 THEN '"soon"' ELSE (g % 300)::text END
        || ', "text": "' || g % 40 || '", "mixed": '
        || (ARRAY['1', '"1"', '1.0', '3000000000', 'true', '[1, "a"]', '{"a": 1}', '1e40', '0.1234567890123456789'])[1 + g % 9]
        || ', "user": ' || CASE WHEN g % 53 = 0 THEN '["name", 2]' WHEN g % 59 = 0 THEN '{}'
            ELSE '{"name": "u' || g % 23 || '", "0": 5, "geo": {"lat": ' || g % 80 || '.25}}' END
        || ', "tags": ["t' || g % 4 || '", 2], "k' || g % 200 || '": 1}')::jsonb END"#;

const NUMBERS: &str = "CASE g % 17 WHEN 0 THEN NULL WHEN 1 THEN '{}' WHEN 2 THEN '[0:2]={1,NULL,3}'
    WHEN 3 THEN '{{1,2},{3,4}}' WHEN 4 THEN ARRAY[NULL, g % 5] ELSE (ARRAY[g % 7, g % 11, g % 3, 9])[:g % 5] END";

const WORDS: &str = "CASE WHEN g % 19 > 0 THEN ARRAY['w' || g % 6, nullif('w' || g % 4, 'w3')] END";

fn row(first: i32, last: i32) -> String {
    format!(
        "SELECT g, {DOCUMENT}, {NUMBERS}, {WORDS}, ARRAY[g % 9 * 0.5, 2]::numeric(5,2)[]
         FROM generate_series({first}, {last}) g"
    )
}

async fn with_documents() -> Pair {
    let pair = Pair::without(&["shredding"]).await;
    let insert = |first, last| format!("INSERT INTO docs {}", row(first, last));
    pair.run(&format!(
        "CREATE TABLE docs (id int PRIMARY KEY, j jsonb, a int[], w varchar(8)[], p numeric(5,2)[]);
         {}; VACUUM docs; {}; DELETE FROM docs WHERE id % 13 = 0 AND id % 2000 < 500;
         CREATE TABLE few AS SELECT g AS id, 'u' || g AS name FROM generate_series(1, 12) g",
        insert(1, 2000),
        insert(2001, 2600),
    ))
    .await;
    pair
}

fn value(random: &mut StdRng) -> String {
    let key = pick(random, &["kind", "n", "ms", "ok", "late", "text", "mixed", "user", "tags", "k7", "none"]);
    let number = pick(random, &["n", "n", "ms", "late", "text", "mixed"]);
    let (arrow, n) = (pick(random, &["->", "->>"]), random.random_range(-1..4));
    match random.random_range(0..12) {
        0..2 => format!("j ->> '{key}'"),
        2 => format!("(j['{key}'])::text"),
        3 => format!("j -> '{key}' ->> {}", pick(random, &["'name'", "'0'", "0", "-1", "'a'", "'geo'"])),
        4 => format!("j #>> '{{{}}}'", pick(random, &["user,name", "user,0", "user,geo,lat", "tags,0", "1,n"])),
        5 => format!("jsonb_extract_path_text(j, '{key}')"),
        6 => format!("(j {arrow} '{}')::{}", pick(random, &["n", "ms"]), pick(random, &["numeric", "float8"])),
        7 => format!("(j {arrow} '{number}')::{}", pick(random, &["int", "smallint", "bigint", "numeric"])),
        8 => format!("{} ? '{}'", pick(random, &["j", "j", "j -> 'user'"]), pick(random, &[key, "name"])),
        9 => format!("{}[{n}]", pick(random, &["a", "w", "p", "a[2]"])),
        10 => pick(random, &["cardinality(a)", "array_length(a, 1)", "array_length(a, 2)", "cardinality(w)"]).into(),
        _ => format!("{n} = ANY(a)"),
    }
}

fn condition(random: &mut StdRng) -> String {
    let (n, arrow) = (random.random_range(0..6), pick(random, &["->", "->>"]));
    let contained = [
        r#"{"kind": "get"}"#,
        r#"{"ms": 1, "ok": true}"#,
        r#"{"user": {"name": "u3"}, "tags": ["t1"]}"#,
        r#"{"kind": null, "user": {}}"#,
        r#"{"mixed": 1.00}"#,
        r#"{"mixed": "1", "n": 11}"#,
    ];
    match random.random_range(0..13) {
        0 => format!("j ->> 'kind' {}", pick(random, &["= 'get'", "IS NULL", "IN ('', 'é')", "LIKE 'p%'", "<> 'put'"])),
        1 => format!("j -> 'user' ->> 'name' > 'u{n}'"),
        2 => format!("j ->> '{}' = '1'", pick(random, &["mixed", "ms", "k1", "n"])),
        3 => format!("(j {arrow} 'n')::int BETWEEN {n}0 AND {n}99"),
        4 => format!("(j {arrow} 'ms')::numeric {} 2.5", pick(random, &["=", "<", ">"])),
        5 => {
            format!(
                "(j ->> 'late')::int < {n}0 AND {}",
                pick(random, &["id <= 2000", "j ->> 'late' <> 'soon'", "true"])
            )
        }
        6 => format!("(j {arrow} 'ok')::boolean"),
        7 | 8 => format!("j @> '{}'", pick(random, &contained)),
        9 => format!("{}('w{n}' = ANY(w))", pick(random, &["", "NOT "])),
        10 => format!("a {} '{{{n}, 1}}'", pick(random, &["@>", "&&"])),
        11 => pick(random, &["j IS NULL", "a = '{1}'", "1.5 = ANY(p)", "a[1] IS NULL", "j ? 'n'"]).into(),
        _ => format!("id % 50 = {n}"),
    }
}

fn query(random: &mut StdRng) -> String {
    let (value, condition) = (value(random), condition(random));
    match random.random_range(0..6) {
        0 => format!("SELECT id, {value} FROM docs WHERE {condition} AND id % 20 = 1"),
        1 => format!("SELECT f.id, {value} FROM few f LEFT JOIN docs d ON d.id = f.id * 227 AND {condition}"),
        2 => format!("SELECT f.id, count({value}) FROM few f JOIN docs ON j #>> '{{user,name}}' = name GROUP BY 1"),
        _ => format!("SELECT ({value})::text, count(*) FROM docs WHERE {condition} GROUP BY 1"),
    }
}

/// Whole values must come back as they were written, from scans and from lookups.
async fn check_whole_values(pair: &Pair) {
    let (written, kept) = (row(1, 2600), "NOT (id % 13 = 0 AND id % 2000 < 500)");
    let digest = "sum(hashtext(concat_ws(' ', id, j, a, w, p))), count(j), count(a)";
    let expected = format!("SELECT {digest} FROM ({written}) t (id, j, a, w, p) WHERE {kept}");
    for id in [2, 53, 2001, 2037] {
        let found = rows(&pair.on, &format!("SELECT * FROM docs WHERE id = {id}")).await;
        assert_eq!(found, rows(&pair.on, &row(id, id)).await);
    }
    assert_eq!(rows(&pair.on, &format!("SELECT {digest} FROM docs")).await, rows(&pair.on, &expected).await);
}

/// With nothing cached.
async fn restarted(pair: Pair) -> Pair {
    let Pair { server, data, .. } = pair;
    server.stop().await;
    let server = Server::start(data.path());
    let (on, off) = (server.connect().await, server.connect().await);
    off.batch_execute("SET fulmar.enable_shredding = off").await.unwrap();
    Pair { on, off, server, data }
}

#[tokio::test]
async fn fields_agree_with_whole_values() {
    let pair = with_documents().await;
    pair.compare(40, "Fields:", query).await;
    for sql in [
        "SELECT u ->> 'name', count(*) FROM (SELECT j -> 'user' AS u, j AS k FROM docs) s WHERE k ? 'n' GROUP BY 1",
        "SELECT j, j ->> 'n' FROM docs WHERE j ->> 'kind' = 'put' ORDER BY j -> 'n', id LIMIT 5",
        "SELECT id, (j ->> 'late')::int, a[1] FROM docs ORDER BY id DESC LIMIT 3",
        "SELECT id, rank() OVER (PARTITION BY j ->> 'kind' ORDER BY a[1], id) FROM docs WHERE id % 400 = 2",
        "SELECT id FROM few WHERE EXISTS (SELECT FROM docs d WHERE d.a[1] = few.id AND d.j ? 'k9')",
        "WITH c AS MATERIALIZED (SELECT j, j ->> 'n' AS n FROM docs WHERE id < 9) SELECT j -> 'ms', n FROM c",
        "SELECT j -> 'ms' FROM docs WHERE id < 9 UNION ALL SELECT j FROM docs WHERE j ->> 'n' = '11' AND id < 2000",
        "SELECT min(j ->> 'kind'), max(a[1]), count(a[2]), count(j ->> 'n'), min(cardinality(a)) FROM docs",
    ] {
        assert!(!pair.agree(sql).await[0].starts_with("error"), "{sql}");
    }
    pair.run("VACUUM docs").await;
    let pair = restarted(pair).await;
    check_whole_values(&pair).await;
    pair.run(
        r#"ALTER TABLE docs ALTER w TYPE varchar(20)[]; ALTER TABLE docs ADD extra jsonb DEFAULT '{"n": 4}';
           UPDATE docs SET j = j || '{"kind": 5}' WHERE j ->> 'n' = '11'"#,
    )
    .await;
    pair.compare(40, "Fields:", query).await;
    pair.agree("SELECT sum((extra ->> 'n')::int), max(w[2]), count(*) FILTER (WHERE j ->> 'kind' = '5') FROM docs")
        .await;
}

#[tokio::test]
async fn a_cast_fails_for_just_the_rows_that_reach_it() {
    let pair = Pair::without(&["shredding"]).await;
    pair.run(
        "CREATE TABLE t AS SELECT g AS id, jsonb_build_object('n', g, 'big', g * 1000000::bigint, 'half', g / 2.0,
            'bad', CASE g WHEN 77 THEN '\"x\"' ELSE to_jsonb(g) END) AS j FROM generate_series(1, 9000) g",
    )
    .await;
    for (condition, answer) in [
        ("(j ->> 'bad')::int > 8990", "error 22P02"),
        ("(j -> 'bad')::int > 8990", "error 22023"),
        ("(j ->> 'bad')::int > 8990 AND id <> 77", "10"),
        ("(j ->> 'bad')::int > 8990 AND j ->> 'bad' <> 'x'", "10"),
        ("(j ->> 'bad')::int > 0 AND (j ->> 'n')::int > 8990", "error 22P02"),
        ("(j ->> 'n')::int > 8990 AND (j ->> 'bad')::int > 0", "10"),
        ("1 / (id - 5) = 0 AND (j ->> 'n')::int > 8990", "error 22012"),
        ("CASE WHEN id > 8990 THEN (j ->> 'bad')::int > 0 END", "10"),
        ("(j ->> 'big')::int < 5", "error 22003"),
        ("(j ->> 'big')::int > 5 AND id <= 10", "10"),
        ("(j ->> 'half')::int = 1", "error 22P02"),
        ("(j -> 'half')::int = 1", "2"),
    ] {
        let found = pair.agree(&format!("SELECT count(*) FROM t WHERE {condition}")).await;
        assert_eq!(found.last().unwrap(), answer, "{condition}");
    }
    let plan = analyze(&pair.on, "SELECT count(*) FROM t WHERE (j ->> 'n')::int > 8990").await;
    assert!(plan.contains("Blocks: read=1 skipped=8") && !plan.contains("Columns:"), "{plan}");
}

fn fulmar(arguments: &[&str], path: &Path) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_fulmar")).args(arguments).arg(path).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[tokio::test]
async fn a_query_on_one_field_reads_one_field() {
    let pair = Pair::without(&["shredding"]).await;
    pair.run(
        "CREATE TABLE t AS SELECT jsonb_build_object('level', 'l' || g % 3, 'trace', md5(g::text) || md5((-g)::text)) AS j
         FROM generate_series(1, 9000) g",
    )
    .await;
    let pair = restarted(pair).await;
    let (levels, traces) = ("SELECT count(*) FROM t WHERE j ->> 'level' = 'l1'", "SELECT max(j ->> 'trace') FROM t");
    let loaded = async || rows(&pair.on, "SELECT missed_bytes FROM fulmar.caches").await[0].parse::<u64>().unwrap();
    assert_eq!(rows(&pair.on, levels).await, ["3000"]);
    let one_field = loaded().await;
    assert_eq!(rows(&pair.off, levels).await, ["3000"]);
    assert!(one_field * 20 < loaded().await, "{one_field} bytes for one field");

    let Pair { server, data, .. } = pair;
    server.stop().await;
    assert!(fulmar(&["check", "--data"], data.path()).0);
    let files = std::fs::read_dir(data.path().join("files")).unwrap().map(|entry| entry.unwrap().path());
    let file = files.max_by_key(|path| path.metadata().unwrap().len()).unwrap();
    let report = fulmar(&["inspect"], &file).1;
    assert!(report.contains("\"level\": text") && report.contains("dictionary(3 entries"), "{report}");

    // The traces are nearly all of the file.
    let mut bytes = std::fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    assert_eq!(rows(&client, levels).await, ["3000"]);
    for sql in [traces, "SELECT max(j::text) FROM t"] {
        assert_eq!(ask(&client, sql, None).await.lines, ["error XX001"]);
    }
}
