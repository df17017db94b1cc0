//! Scans that come again with other values, as parameters or as literals.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Pair, pick};

/// Each takes an integer, a date and a text, in that order.
const QUERIES: &[&str] = &[
    "SELECT day, count(*) FROM visits WHERE site = $1 AND day >= $2 AND country <> $3 GROUP BY 1",
    "SELECT count(*) FROM visits WHERE (site IN ($1, 3) OR $3 = '') AND seen > $2 - interval '2 days'",
    "SELECT count(*), max(id) FROM visits WHERE ($1 IS NULL OR level = $1 - 2) AND day < $2 AND country LIKE $3",
    "SELECT id FROM visits WHERE site = 12 / $1 AND day = $2 AND country = ANY (ARRAY[$3, 'FR']) ORDER BY id LIMIT $1",
    "SELECT count(*) FROM visits a WHERE site = $1 AND day = $2
       AND visitor NOT IN (SELECT visitor FROM visits b WHERE b.country = $3 AND b.site = $1 AND b.day = a.day)",
    "SELECT a.level, count(b.id) FROM visits a LEFT JOIN visits b ON a.id = b.visitor AND b.country = $3
       WHERE a.site = $1 AND a.day::timestamptz <= $2 + time '03:00' AT TIME ZONE 'UTC' GROUP BY 1",
];

fn values(random: &mut StdRng) -> [String; 3] {
    let mut values = [
        random.random_range(0..9).to_string(),
        format!("date '2025-03-{:02}'", random.random_range(1..29)),
        pick(random, &["'US'", "'JP'", "''", "'_E'"]).to_owned(),
    ];
    if let Some(value) = values.get_mut(random.random_range(0..18)) {
        *value = "NULL".into();
    }
    values
}

#[tokio::test]
async fn a_reused_plan_gives_the_answers_of_a_new_one() {
    let pair = Pair::without(&["plan_reuse"]).await.with_visits().await;
    for (index, query) in QUERIES.iter().enumerate() {
        let prepare = format!("PREPARE q{index} (int, date, text) AS {query}");
        pair.on.batch_execute(&prepare).await.unwrap();
        pair.off.batch_execute(&prepare).await.unwrap();
    }
    let random = &mut StdRng::seed_from_u64(7);
    let mut answered = 0;
    for round in 0..120 {
        let zone = format!("SET TimeZone = '{}'", ["UTC", "-05:00", "Asia/Tokyo"][round / 9 % 3]);
        for client in [&pair.on, &pair.off] {
            client.batch_execute(&zone).await.unwrap();
        }
        let (index, values) = (round % QUERIES.len(), values(random));
        let answer = pair.agree(&format!("EXECUTE q{index} ({})", values.join(", "))).await;
        answered += usize::from(!answer[0].starts_with("error"));
        if !values.contains(&"NULL".into()) {
            let text =
                (1..).zip(&values).fold(QUERIES[index].to_owned(), |text, (n, it)| text.replace(&format!("${n}"), it));
            let mut both = [pair.agree(&text).await, answer];
            both.iter_mut().for_each(|lines| lines.sort());
            assert_eq!(both[0], both[1], "{text}");
        }
    }
    assert!(answered > 100, "{answered} answered");

    for (client, is_on) in [(&pair.on, true), (&pair.off, false)] {
        let mut plan = Vec::new();
        let explain = client
            .prepare(
                "EXPLAIN ANALYZE SELECT url, count(*) FROM visits WHERE site + 1 > 0 AND level = $1::int GROUP BY 1",
            )
            .await
            .unwrap();
        for site in 1..=3_i32 {
            plan =
                client.query(&explain, &[&site]).await.unwrap().iter().map(|line| line.get::<_, String>(0)).collect();
        }
        assert_eq!(plan.iter().any(|line| line.contains("Plan: reused")), is_on, "{plan:?}");
        assert!(plan.iter().any(|line| line.contains("= 3")), "{plan:?}");
    }
}
