//! A statement's answer as lines of text, the same from any server that agrees.
//!
//! Rows come as `name type` for each column and then one line a row, sorted unless the statement orders them.
//! Otherwise there is one line: `ok` and the row count, or `error` and the SQLSTATE.

use futures::TryStreamExt;
use tokio_postgres::{Client, Error, SimpleQueryMessage};

use crate::server::{PATIENCE, copy_in};

pub struct Answer {
    pub lines: Vec<String>,
    /// An error's message: not compared, but shown beside a difference.
    pub remark: String,
}

pub async fn ask(client: &Client, sql: &str, copy_data: Option<&str>) -> Answer {
    let attempt = async {
        match copy_data {
            Some(data) => Ok(vec![format!("ok {}", copy_in(client, sql, data.to_owned()).await?)]),
            None if sql.contains("TO STDOUT") => copy_out(client, sql).await,
            None => query(client, sql).await,
        }
    };
    match tokio::time::timeout(PATIENCE, attempt).await.unwrap_or_else(|_| panic!("no answer to {sql}")) {
        Ok(lines) => Answer { lines, remark: String::new() },
        Err(error) => match error.as_db_error() {
            Some(error) => Answer { lines: vec![format!("error {}", error.code().code())], remark: error.to_string() },
            None => Answer { lines: vec!["lost the connection".into()], remark: error.to_string() },
        },
    }
}

/// The rows of a query that has to succeed.
pub async fn rows(client: &Client, sql: &str) -> Vec<String> {
    query(client, sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}")).split_off(1)
}

pub async fn query(client: &Client, sql: &str) -> Result<Vec<String>, Error> {
    let (mut has_columns, mut count, mut lines) = (false, 0, Vec::new());
    for message in client.simple_query(sql).await? {
        match message {
            SimpleQueryMessage::Row(row) => {
                lines.push((0..row.len()).map(|i| cell(row.get(i))).collect::<Vec<_>>().join(" | "));
            }
            SimpleQueryMessage::CommandComplete(rows) => count = rows,
            _ => has_columns = true,
        }
    }
    if !has_columns {
        return Ok(vec![format!("ok {count}")]);
    }
    if !is_ordered(sql) {
        lines.sort();
    }
    // The driver hides the types of a simple query's columns.
    let described = client.prepare(sql).await?;
    let columns = described.columns().iter().map(|column| format!("{} {}", column.name(), column.type_().name()));
    lines.insert(0, columns.collect::<Vec<_>>().join(" | "));
    Ok(lines)
}

async fn copy_out(client: &Client, sql: &str) -> Result<Vec<String>, Error> {
    let chunks: Vec<_> = client.copy_out(sql).await?.try_collect().await?;
    Ok(String::from_utf8_lossy(&chunks.concat()).lines().map(|line| format!("[{line}]")).collect())
}

fn cell(value: Option<&str>) -> String {
    match value {
        None => "NULL".into(),
        Some(text) if text.is_empty() || text == "NULL" || text.trim() != text || text.contains(['|', '\'', '\n']) => {
            format!("'{}'", text.replace('\'', "''").replace('\n', "\\n"))
        }
        Some(text) => text.into(),
    }
}

/// Whether there is an ORDER BY outside all parentheses.
fn is_ordered(sql: &str) -> bool {
    let sql = sql.to_ascii_uppercase();
    sql.match_indices("ORDER BY").any(|(at, _)| sql[..at].matches('(').count() == sql[..at].matches(')').count())
}

impl Answer {
    /// A report of the first lines that are not as expected, if any.
    pub fn differs_from(&self, expected: &[String]) -> Option<String> {
        let same = self.lines.iter().zip(expected).take_while(|(actual, expected)| actual == expected).count();
        let show = |lines: &[String]| lines[same..].iter().take(4).cloned().collect::<Vec<_>>().join("\n            ");
        (self.lines != expected).then(|| {
            let (expected, actual) = (show(expected), show(&self.lines));
            format!("  after {same} equal lines\n  expected: {expected}\n  actual:   {actual} {}\n", self.remark)
        })
    }
}
