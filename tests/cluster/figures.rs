//! What a root shows of the data servers: `fulmar.data_servers`, their caches, and where each tablet goes.

use super::{Cluster, eventually, first_value};
use crate::answer::rows;

const SERVERS: &str =
    "SELECT node_id, site, server_set, seat, is_up, is_avoided, scanned_rows FROM fulmar.data_servers";
const CACHES: &str = "SELECT string_agg(node_id::text, ' ' ORDER BY node_id) FROM fulmar.caches WHERE tier = 'memory'";
const TABLETS: &str = "SELECT first_server, second_server FROM fulmar.tablets ORDER BY file";

#[tokio::test]
async fn a_root_shows_every_server_and_does_not_wait_long_for_one_that_is_paused() {
    let mut cluster = Cluster::with_roles(&["root,meta", "data", "data"]);
    let client = cluster.connect(0).await;
    assert_eq!(
        rows(&client, SERVERS).await,
        ["2 | main | default | 0 | t | f | 0", "3 | main | default | 1 | t | f | 0"]
    );
    assert_eq!(rows(&client, CACHES).await, ["1 2 3"]);

    for table in 0..8 {
        let create = format!("CREATE TABLE t{table} AS SELECT generate_series(1, 9000) n");
        client.batch_execute(&create).await.unwrap();
    }
    let before = rows(&client, TABLETS).await;
    let count = |servers: &str| before.iter().filter(|row| *row == servers).count();
    assert!(count("2 | 3") > 0 && count("3 | 2") > 0 && count("2 | 3") + count("3 | 2") == 8, "{before:?}");

    cluster.add("data");
    let after = eventually("the third server's files", async || {
        Some(rows(&client, TABLETS).await).filter(|after| after.iter().any(|row| row.contains('4')))
    });
    let after = after.await;
    assert!(before.iter().zip(&after).all(|(old, new)| new[..1] == old[..1] || new.starts_with('4')), "{after:?}");

    cluster.pause(1);
    assert_eq!(rows(&client, CACHES).await, ["1 3 4"]);
    let down = "SELECT node_id FROM fulmar.data_servers WHERE NOT is_up AND scanned_rows IS NULL";
    assert_eq!(eventually("it to be down", async || first_value(&client, down).await).await, "2");
    for (old, new) in after.iter().zip(rows(&client, TABLETS).await) {
        assert_eq!(new[..1], old.strip_prefix("2 | ").unwrap_or(old)[..1]);
    }
}
