//! Asks for all of a statement's keys in one call, where another node keeps the locks.
//!
//! The statement then goes through its rows one by one as it does anywhere, and finds what it needs already held.

use std::sync::Arc;

use fulmar_state::{OWN_ROWS, Row, RowSet, Table};
use fulmar_types::{Result, Value};

use super::locking::{key_name, key_request};
use super::{Transaction, same_table};
use crate::lock::{Answer, Mode};
use crate::write::key_of;
use crate::{View, Wait};

impl Transaction {
    pub(crate) fn locks_ahead(&self, keys: usize) -> bool {
        keys > 1 && self.shared.locks.are_remote(&self.shared.node)
    }

    /// Before an insert claims these rows' keys.
    pub(crate) async fn lock_keys_ahead(&self, table: &Table, rows: &[Row]) -> Result<()> {
        let wanted = rows.iter().flat_map(|row| (0..table.keys.len()).map(move |key| (key, &row[..])));
        self.lock_unless_vacated(&self.latest(), table, wanted.collect()).await
    }

    /// Before [`Self::find_for_write`] is called for each row with these keys in turn, until one finds a clash.
    pub async fn prepare_to_find(&mut self, table: &Table, keys: &[usize], rows: &[Vec<Value>]) -> Result<()> {
        if !self.locks_ahead(rows.len()) {
            return Ok(());
        }
        let (latest, mut free, mut clashes) = (self.latest(), Vec::new(), RowSet::new());
        same_table(&latest, table)?;
        for row in rows {
            for &key in keys {
                let values = key_of(table, key, row);
                if table.keys[key].nulls_distinct && values.iter().any(Value::is_null) {
                    continue;
                }
                let Some((id, _)) = latest.find(table.id, key, &values).await? else {
                    free.push((key, &row[..]));
                    continue;
                };
                clashes.extend((id < OWN_ROWS).then_some(id));
                break;
            }
        }
        if !clashes.is_empty()
            && self.request_rows(table, clashes.clone(), Mode::OUTCOME, Wait::Wait).await? == Answer::Granted
        {
            self.awaited = Some(Arc::new((table.id, clashes)));
        }
        self.lock_unless_vacated(&latest, table, free).await
    }

    /// Takes rows, each with the index of one of the table's keys.
    async fn lock_unless_vacated(&self, latest: &View, table: &Table, wanted: Vec<(usize, &[Value])>) -> Result<()> {
        same_table(latest, table)?;
        let (mut requests, mut keys, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
        for (key, row) in wanted {
            bytes.clear();
            if table.encode_key(key, row, &mut bytes)
                && !self.has_vacated(latest, table.id, key, &key_of(table, key, row)).await?
            {
                requests.push(key_request(table, key, &bytes));
                keys.push(key);
            }
        }
        if requests.is_empty() {
            return Ok(());
        }
        let what = |at: usize| key_name(table, keys[at]);
        self.locker.acquire(&self.shared, &requests, self.patience(Wait::Wait), what).await.map(drop)
    }
}
