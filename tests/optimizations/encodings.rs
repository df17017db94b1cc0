//! Tests on the encodings, under each objective.

use std::fs;

use rand::RngExt;
use rand::rngs::StdRng;

use super::{Pair, pick};
use crate::answer::rows;

/// `notes` has `visits` and more strings: `page` repeats enough for a large dictionary, `phrase` is mostly empty and
/// otherwise unique, `words` is long enough for 12-bit codes, and `code` is padded.
const NOTES: &str = "CREATE TABLE notes WITH (sort_by = 'site, day') AS SELECT *,
    'https://example.org/catálogo/outdoor-and-garden/' || id % 9000 || '/reviews' AS page,
    CASE WHEN id % 3 = 0 THEN 'looking for item ' || id WHEN id % 50 <> 1 THEN '' END AS phrase,
    concat_ws(' ', left(md5((id % 97)::text), 9), left(md5((id % 101)::text), 9), left(md5((id % 89)::text), 9),
        left(md5((id % 83)::text), 9), left(md5((id % 79)::text), 9)) AS words,
    (country || id % 7000)::char(8) AS code
    FROM visits WHERE id % 5 < 3";

fn term(random: &mut StdRng) -> String {
    let n = random.random_range(0..60);
    let text = pick(random, &["url", "country", "page", "phrase", "words", "code"]);
    let not = pick(random, &["", "", "NOT"]);
    let order = pick(random, &["=", "<>", "<", ">="]);
    let whole = |random: &mut StdRng| match random.random_range(0..5) {
        0 => format!("'https://news.example.org/item/{n}'"),
        1 => format!("'https://example.org/catálogo/outdoor-and-garden/{n}/reviews'"),
        2 => format!("'looking for item {}'", n * 15),
        _ => pick(random, &["''", "''", "'US'", "'c4ca4238a'"]).into(),
    };
    let start = pick(random, &["https://b", "https://example.org/catálogo/outdoor-and-garden/1", "c4c", "US", "l", ""]);
    let part = pick(random, &["/1", "ú", "á", "g/item/2", "mailhttps", "a c", "8a ", " ", "m 3", "reviews", "e"]);
    match random.random_range(0..14) {
        0 | 1 => format!("{text} {order} {}", whole(random)),
        2 => format!("{text} {not} IN ({}, {}, {})", whole(random), whole(random), whole(random)),
        3 => format!("{text} {not} LIKE '{start}%'"),
        4 | 5 => format!("{text} {not} LIKE '%{part}%'"),
        6 => format!("{text} {not} LIKE '{start}%{part}{}'", pick(random, &["", "%", "_", "%1%", "_1%"])),
        7 => format!("{text} {not} {} '%{part}{}'", pick(random, &["LIKE", "ILIKE"]), pick(random, &["", "_%"])),
        8 => format!(
            "{not} {text} ~ '{}{part}{}'",
            pick(random, &["", "^", "^h.*", "x|"]),
            pick(random, &["", "?", "$"])
        ),
        9 => format!("{not} {text} ~ '{}{start}'", pick(random, &["^", "^", "(?i)^"])),
        10 => format!("{} {order} {}", pick(random, &["id", "site", "visitor", "level", "price", "ratio"]), n / 4),
        11 => format!("{} IN (0, 2, 4, 9, {n})", pick(random, &["site", "visitor", "level", "ratio"])),
        12 => format!("token {order} {n} * 922337203685477 - 2305843009213693952"),
        _ => format!("seen {order} timestamp '2025-03-01' + interval '{n} hours' AND day > '2025-03-09' AND flag"),
    }
}

/// How each column of each file is encoded.
fn encodings(pair: &Pair) -> String {
    let files =
        fs::read_dir(pair.data.path().join("files")).unwrap().filter_map(|file| fs::read(file.ok()?.path()).ok());
    files.filter_map(|file| fulmar_artus::inspect(file.into()).ok()).flat_map(|report| report.encodings).collect()
}

#[tokio::test]
async fn tests_on_encodings_agree_with_tests_on_values() {
    let pair = Pair::without(&["encoded_filters"]).await.with_visits().await;
    pair.run(&format!("{NOTES}; DROP TABLE visits; ALTER TABLE notes SET (history = '0'); VACUUM notes")).await;
    let mut sizes = Vec::new();
    for (change, encoding) in [
        ("SET (optimize_for = 'size')", "zstd("),
        ("RESET (optimize_for)", "fsst12"),
        ("SET (optimize_for = speed)", "plain"),
    ] {
        pair.run(&format!("ALTER TABLE notes {change}; VACUUM notes")).await;
        assert!(encodings(&pair).contains(encoding), "{change}: {}", encodings(&pair));
        sizes.push(rows(&pair.on, "SELECT pg_table_size('notes')").await[0].parse::<u64>().unwrap());
        pair.run(&format!(
            "INSERT INTO notes SELECT * FROM notes WHERE id % 400 = 2; DELETE FROM notes WHERE id % 90 = {}",
            sizes.len() * 5
        ))
        .await;
        pair.compare(44, "Encoded Tests:", |random| {
            let terms: Vec<_> = (0..random.random_range(1..3)).map(|_| term(random)).collect();
            format!("SELECT count(*), sum(id), min(words), max(page) FROM notes WHERE {}", terms.join(" AND "))
        })
        .await;
    }
    assert!(sizes.is_sorted_by(|smaller, larger| smaller < larger), "{sizes:?}");
    let options = rows(&pair.on, "SELECT reloptions::text FROM pg_class WHERE relname = 'notes'").await;
    assert!(options[0].contains("optimize_for=speed"), "{options:?}");
}
