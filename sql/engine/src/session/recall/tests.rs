use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fulmar_tables::Options;

use super::*;
use crate::{Chunk, Engine, Formats, Login};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Two sessions, and a table whose `v` is ten times its key.
async fn sessions() -> (tempfile::TempDir, Session, Session) {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::open(folder.path(), Options::default()).await.unwrap();
    let login = Login { user: "postgres".into(), database: "postgres".into(), ..Login::default() };
    let (mut first, second) = (engine.connect(&login).unwrap(), engine.connect(&login).unwrap());
    let rows = "INSERT INTO t SELECT n, n * 10 FROM generate_series(1, 99) n";
    for sql in ["CREATE TABLE t (k int PRIMARY KEY, v int)", rows, "VACUUM t"] {
        first.run_script(sql).await.unwrap();
    }
    (folder, first, second)
}

async fn first_cell(session: &mut Session, portal: &mut Portal) -> Value {
    session.execute(portal).await.unwrap();
    let chunk = session.fetch(&mut portal.rows, 1).await.unwrap();
    let Some(Chunk::Values { cells: [cell], .. }) = chunk else { panic!("not one value from a lookup") };
    let cell = cell.clone();
    session.sync().await.unwrap();
    cell
}

/// None if the text would have to be parsed.
async fn recalled(session: &mut Session, sql: &str) -> Option<Value> {
    let Some(mut portal) = session.begin_query(sql).await.unwrap() else {
        session.sync().await.unwrap();
        return None;
    };
    Some(first_cell(session, &mut portal).await)
}

#[tokio::test]
async fn one_text_teaches_every_session_until_its_meaning_may_change() {
    let (_folder, mut first, mut second) = sessions().await;
    let (taught, asked) = ("SELECT v FROM t WHERE k = 1", "SELECT v FROM t WHERE k = 22");
    for change in ["CREATE TABLE u (n int)", "REVOKE ALL ON t FROM PUBLIC; GRANT SELECT ON t TO PUBLIC"] {
        assert_eq!(recalled(&mut second, asked).await, None);
        first.run_script(taught).await.unwrap();
        assert_eq!(recalled(&mut second, asked).await, Some(Value::Int(220)));
        first.run_script(change).await.unwrap();
    }
    first.run_script(taught).await.unwrap();
    for setting in ["search_path = pg_catalog", "fulmar.fast_path = off", "ROLE pg_monitor"] {
        second.run_script(&format!("SET {setting}")).await.unwrap();
        assert_eq!(recalled(&mut second, asked).await, None, "{setting}");
        second.run_script("RESET ALL; RESET ROLE").await.unwrap();
    }
    first.run_script(taught).await.unwrap();

    second.prepare(String::new(), asked.into(), &[]).await.unwrap();
    let mut portal = second.bind("", "").await.unwrap();
    assert!(portal.statement.literals.is_some() && portal.statement().parameters().is_empty());
    portal.supply(Vec::new(), Formats::TEXT);
    assert_eq!(first_cell(&mut second, &mut portal).await, Value::Int(220));
}

#[tokio::test]
async fn a_lookup_that_comes_as_text_hardly_allocates() {
    let (_folder, mut session, _) = sessions().await;
    session.run_script("SELECT v FROM t WHERE k = 1").await.unwrap();
    recalled(&mut session, "SELECT v FROM t WHERE k = 2").await.unwrap();
    let before = ALLOCATIONS.get();
    assert_eq!(recalled(&mut session, "SELECT v FROM t WHERE k = 3").await, Some(Value::Int(30)));
    let allocations = ALLOCATIONS.get() - before;
    assert!(allocations <= 4, "{allocations} allocations");
}
