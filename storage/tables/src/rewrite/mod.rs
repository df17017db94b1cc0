//! Rewrites a table for a new definition while others go on writing it.
//!
//! It copies the table as of one version, and then in ever shorter rounds what has been committed since. Only the last
//! round shuts writers out. Rows keep their ids, so a delete needs no copying: its ids are dead in the new files too.

mod convert;
mod copy;

use std::sync::Arc;

use fulmar_state::{Measure, Table};
use fulmar_types::{Result, Style};

use self::convert::Conversion;
pub use self::convert::Transform;
use self::copy::{Round, TableCopy};
use crate::{TableLock, Transaction, Wait};

/// Writers that are as fast as the copy would keep it going for ever.
const MAX_OPEN_ROUNDS: usize = 8;

impl Transaction {
    /// Stages `new` with all of the table's rows in its shape, the transaction's own too. Checks NOT NULL and the unique
    /// keys. Without a `transform`, columns are matched by id, and one that is new takes its `missing` value.
    ///
    /// It takes the table's locks itself, and is online unless the transaction holds a stronger one.
    pub async fn rewrite_table(&mut self, new: Table, transform: Option<Transform>, style: &Style) -> Result<()> {
        let old = self.table(new.id)?;
        self.lock_table(&old, TableLock::ShareUpdateExclusive, Wait::Wait).await?;
        let new = Arc::new(Table { epoch: old.epoch + 1, ..new });
        let conversion = Arc::new(Conversion::new(old.clone(), new, transform));
        let start = || TableCopy::new(&self.shared, &conversion, style);

        // A row with an own fact merged into it becomes an own row, whose `last` would outrank later commits.
        let outranks_late_facts = conversion.needs_merged_rows()
            && self.own_write(old.id).is_some_and(|own| own.adds_rows())
            && old.columns.iter().any(|column| matches!(column.measure, Some(Measure::Last { .. })));
        let mut copy = start();
        let mut last_rows = u64::MAX;
        for _ in 0..MAX_OPEN_ROUNDS {
            if outranks_late_facts || !conversion.takes_late_facts() {
                break;
            }
            let Round::Copied { rows } = copy.catch_up(self).await? else {
                copy = start();
                break;
            };
            if rows <= self.shared.options.inline_rows as u64 || rows >= last_rows {
                break;
            }
            last_rows = rows;
        }
        self.lock_table(&old, TableLock::AccessExclusive, Wait::Wait).await?;
        while let Round::Spoilt = copy.catch_up(self).await? {
            copy = start();
        }

        // The transaction stays as it was if its own rows do not fit.
        let mut switched = self.clone();
        copy.install(&mut switched).await?;
        *self = switched;
        Ok(())
    }
}
