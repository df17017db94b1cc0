//! Makes the changes that the rows of a write's query ask for. An update deletes a row and inserts its successor.

use foldhash::HashSet;
use fulmar_binder::{Change, Stage, Write};
use fulmar_exec::Executor;
use fulmar_state::RowSet;
use fulmar_tables::{Transaction, View};
use fulmar_types::{Error, Result, SqlState, Type, Value};

use super::upsert::Upsert;
use super::{Route, types_of};
use crate::Rows;
use crate::block::{Block, Inputs};
use crate::statement::rules::Enforcer;

#[derive(Clone, Copy)]
pub struct Writing<'a> {
    pub stage: &'a Stage,
    pub write: &'a Write,
    pub route: &'a Route,
    pub inputs: Inputs<'a>,
    pub view: &'a View,
    pub executor: &'a Executor,
}

pub struct Written {
    pub count: u64,
    /// For the stage's output.
    pub kept: Vec<Block>,
    /// The rows that the statement has updated or deleted so far.
    pub removed: RowSet,
}

impl<'a> Writing<'a> {
    pub fn enforcer(self) -> Enforcer<'a> {
        Enforcer { table: &self.write.table, rules: &self.write.rules, inputs: self.inputs }
    }

    /// `removed` has the rows that earlier stages changed.
    pub async fn run(self, storage: &mut Transaction, mut rows: Rows, removed: RowSet) -> Result<Written> {
        let Write { table, change, returned, .. } = self.write;
        let width = table.columns.len();
        let mut written = Written { count: 0, kept: Vec::new(), removed };
        let mut writer = storage.writer(table.id, &self.inputs.context.style)?;
        let (mut written_keys, mut deleted_keys) = (HashSet::default(), HashSet::default());
        while let Some(mut block) = rows.next_block().await? {
            let is_bulk = matches!(block, Block::Arrays { .. });
            // Which rows to store, if not all.
            let mut stores = None;
            match change {
                Change::Insert | Change::Upsert(_) => {}
                Change::Update => self.remove(storage, &mut block, width, &mut written.removed).await?,
                Change::Delete => self.remove(storage, &mut block, 0, &mut written.removed).await?,
                Change::DeleteKeys => Box::pin(self.remove_keys(storage, &mut block, &mut deleted_keys)).await?,
                Change::Merge => {
                    self.remove(storage, &mut block, width, &mut written.removed).await?;
                    let is_stored = |row| block.value(row, width + 1, Type::Bool) == Value::Bool(true);
                    stores = Some((0..block.len()).map(is_stored).collect::<Vec<_>>());
                }
            }
            let adds_rows = !matches!(change, Change::Delete | Change::DeleteKeys);
            if adds_rows {
                let is_stored = |row: usize| stores.as_ref().is_none_or(|stores| stores[row]);
                let types = self.stage.query.columns.iter().map(|column| column.ty);
                self.enforcer().enforce(&mut block, types, is_stored).map_err(|(_, error)| error)?;
            }
            if let Change::Upsert(on_conflict) = change {
                let upsert = Upsert { writing: self, on_conflict, written_keys: &mut written_keys };
                block = Box::pin(upsert.resolve(storage, block, &mut written.removed)).await?;
            }

            written.count += block.len() as u64;
            if let Some(output) = &self.stage.output {
                let kept = block.select(returned);
                written.kept.push(if is_bulk { kept.to_batch(types_of(output))?.into() } else { kept });
            }
            if adds_rows {
                block.retain(stores.as_deref().unwrap_or_default())?;
                block.write(&mut writer, width).await?;
            }
        }
        writer.finish(storage).await?;
        Ok(written)
    }

    /// Deletes the rows whose ids are in `column`. A join may name a row again, and only its first mention counts.
    async fn remove(
        self,
        storage: &mut Transaction,
        block: &mut Block,
        column: usize,
        seen: &mut RowSet,
    ) -> Result<()> {
        let mut ids = Vec::with_capacity(block.len());
        let is_first = |row| {
            let Some(id) = block.id(row, column) else { return true };
            seen.insert(id).then(|| ids.push(id)).is_some()
        };
        let keep: Vec<_> = (0..block.len()).map(is_first).collect();
        if matches!(self.write.change, Change::Merge) && keep.contains(&false) {
            return Err(Error::new(SqlState::CardinalityViolation, "MERGE command cannot affect row a second time")
                .hint("Ensure that not more than one source row matches any one target row."));
        }
        block.retain(&keep)?;
        storage.delete_rows(&self.write.table, ids.into_iter().collect()).await
    }

    async fn remove_keys(
        self,
        storage: &mut Transaction,
        block: &mut Block,
        seen: &mut HashSet<Vec<Value>>,
    ) -> Result<()> {
        let (table, mut keys) = (&self.write.table, Vec::new());
        let is_first = |row| {
            let types = table.sort_by.iter().map(|&position| table.columns[position].ty);
            let key: Vec<_> = types.enumerate().map(|(column, ty)| block.value(row, column, ty)).collect();
            seen.insert(key.clone()).then(|| keys.push(key)).is_some()
        };
        let keep: Vec<_> = (0..block.len()).map(is_first).collect();
        block.retain(&keep)?;
        storage.delete_keys(self.view, table, keys).await
    }
}
