//! tokio-postgres beyond what the other tests ask of it: its look-ups of types, and its portals.

use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Kind, Type};

use crate::server::Server;

#[tokio::test]
async fn it_looks_up_an_array_of_enums() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let client = server.connect().await;
    client.batch_execute("CREATE TYPE tide AS ENUM ('ebb', 'flood')").await.unwrap();
    client.batch_execute("ALTER TYPE tide ADD VALUE 'slack' BEFORE 'flood'").await.unwrap();

    let statement = client.prepare("SELECT $1::text[]::tide[], ($1::text[]::tide[])[2]::text").await.unwrap();
    assert_eq!(statement.params(), [Type::TEXT_ARRAY]);
    let Kind::Array(element) = statement.columns()[0].type_().kind() else { panic!("{:?}", statement.columns()) };
    assert_eq!((element.schema(), element.name()), ("public", "tide"));
    assert_eq!(*element.kind(), Kind::Enum(["ebb", "slack", "flood"].map(String::from).into()));
    let row = client.query_one(&statement, &[&vec![None, Some("slack")]]).await.unwrap();
    assert_eq!(row.get::<_, &str>(1), "slack");
}

#[tokio::test]
async fn a_portal_is_a_cursor() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let mut client = server.connect().await;
    let transaction = client.transaction().await.unwrap();
    let portal = transaction.bind("SELECT generate_series(1, $1::int)", &[&9]).await.unwrap();
    let numbers = |rows: Vec<tokio_postgres::Row>| Vec::from_iter(rows.iter().map(|row| row.get::<_, i32>(0)));
    assert_eq!(numbers(transaction.query_portal(&portal, 2).await.unwrap()), [1, 2]);

    let name: String = transaction.query_one("SELECT name FROM pg_cursors", &[]).await.unwrap().get(0);
    assert_eq!(numbers(transaction.query(&format!("FETCH 3 {name}"), &[]).await.unwrap()), [3, 4, 5]);
    assert_eq!(numbers(transaction.query_portal(&portal, 0).await.unwrap()), [6, 7, 8, 9]);
    transaction.batch_execute(&format!("CLOSE {name}")).await.unwrap();
    let closed = transaction.query_portal(&portal, 0).await.unwrap_err();
    assert_eq!(closed.code(), Some(&SqlState::INVALID_CURSOR_NAME));
}
