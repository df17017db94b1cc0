//! Claims the keys of a few rows, one by one, so that a second inserter of a key waits for the first.

use std::sync::Arc;

use foldhash::HashSet;
use fulmar_state::{Row, Table};
use fulmar_types::{Result, Value};
use smallvec::SmallVec;

use super::Reporter;
use crate::transaction::same_table;
use crate::{Transaction, View};

pub(crate) fn key_of(table: &Table, key: usize, row: &[Value]) -> SmallVec<[Value; 2]> {
    table.keys[key].columns.iter().map(|&position| row[position].clone()).collect()
}

/// Checks a statement's rows against each other, the transaction's, and the latest version even where reads are of an
/// older one. Returns the version that they were checked at.
pub(super) async fn claim_keys(
    transaction: &mut Transaction,
    table: &Arc<Table>,
    rows: &[Row],
    reporter: &Reporter,
) -> Result<u64> {
    let keys = table.keys.len();
    let locks = !transaction.starts_empty(table.id) && transaction.may_lock_keys(rows.len() * keys);
    let transaction = &*transaction;
    if locks && transaction.locks_ahead(rows.len() * keys) {
        Box::pin(transaction.lock_keys_ahead(table, rows)).await?;
    }
    let own = transaction.own_write(table.id);
    let has_deletes = own.is_some_and(|own| own.deletes_committed_rows());

    let mut latest = None;
    let mut checked_at = u64::MAX;
    let (mut seen, mut bytes) = (HashSet::default(), Vec::new());
    for (row, number) in rows.iter().zip(0..) {
        for key in 0..keys {
            bytes.clear();
            if !table.encode_key(key, row, &mut bytes) {
                continue;
            }
            let values = key_of(table, key, row);
            let duplicate = || Err(reporter.duplicate_key(table, key, &values, Some(number)));
            if rows.len() > 1 && !seen.insert((key, bytes.clone())) {
                return duplicate();
            }
            if let Some(own) = own {
                if own.part().find(key, &values).await?.is_some() {
                    return duplicate();
                }
                if own.truncate {
                    continue;
                }
            }
            if has_deletes {
                let view = refreshed(transaction, table, &mut latest)?;
                if transaction.has_vacated(view, table.id, key, &values).await? {
                    continue;
                }
            }
            if locks {
                transaction.lock_encoded_key(table, key, &bytes).await?;
            }
            loop {
                let view = refreshed(transaction, table, &mut latest)?;
                checked_at = checked_at.min(view.catalog().version());
                let Some(committed) = view.committed(table.id) else { break };
                let Some(holder) = committed.find(key, &values).await? else { break };
                if Box::pin(transaction.outlives_its_writers(table, holder)).await? {
                    return duplicate();
                }
            }
        }
    }
    match checked_at {
        u64::MAX => Ok(refreshed(transaction, table, &mut latest)?.catalog().version()),
        version => Ok(version),
    }
}

/// The transaction's view of the latest version, which is made again only after a commit.
fn refreshed<'a>(transaction: &Transaction, table: &Table, kept: &'a mut Option<View>) -> Result<&'a View> {
    kept.take_if(|view| view.catalog().version() != transaction.shared.node.catalog().version());
    let view = kept.get_or_insert_with(|| transaction.latest());
    same_table(view, table)?;
    Ok(view)
}
