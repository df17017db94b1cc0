//! Puts a statement's stages together, and makes the tables through which they pass rows on.

use std::collections::HashSet;
use std::sync::Arc;

use fulmar_functions::{Expr, ExprKind};
use fulmar_state::{SchemaId, Table, TableDefinition, TableId};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type};

use crate::binder::Binder;
use crate::expr::not;
use crate::parse::modify_syntax::{Body, Modifying, WithEntry};
use crate::parse::syntax::Syntax;
use crate::query::Relation;
use crate::scope::Column;
use crate::{Action, Change, CopyOption, IfLocked, JoinKind, Plan, Query, Stage, Staged, Statement, limits, walk};

impl Stage {
    pub(crate) fn plans_mut(&mut self) -> impl Iterator<Item = &mut Plan> {
        let update = match &mut self.action {
            Action::Write(write) => match &mut write.change {
                Change::Upsert(on_conflict) => on_conflict.update.as_mut().map(|update| &mut update.query.plan),
                _ => None,
            },
            _ => None,
        };
        std::iter::once(&mut self.query.plan).chain(update)
    }
}

impl<'a> Binder<'a> {
    /// A query has stages if it locks rows.
    pub(super) fn query_statement(&mut self, query: Query) -> Result<Statement> {
        if self.stages.is_empty() { Ok(Statement::Query(query)) } else { self.staged(Some(query), false) }
    }

    pub(super) fn modifying_statement(&mut self, syntax: &'a Modifying) -> Result<Statement> {
        let result = match self.modifying(syntax)? {
            Some(relation) => {
                let (plan, columns) = self.expose(relation)?;
                Some(self.finish(plan, columns))
            }
            None => None,
        };
        self.staged(result, matches!(syntax.body, Body::Write(_)))
    }

    /// Adds the stages, and gives the rows that the statement yields.
    fn modifying(&mut self, syntax: &'a Modifying) -> Result<Option<Relation>> {
        let aliases = syntax.with.iter().map(|entry| match entry {
            WithEntry::Query(cte) => (&cte.alias, Some(&**cte)),
            WithEntry::Write(alias, _) => (alias, None),
        });
        let with = self.open_with();
        self.declare_ctes(aliases, syntax.recursive)?;
        for entry in &syntax.with {
            match entry {
                WithEntry::Query(cte) => self.define_cte(cte, syntax.recursive)?,
                WithEntry::Write(alias, write) => {
                    let returned = self.modifying(write)?;
                    self.name_written_rows(alias, returned, syntax.recursive)?;
                }
            }
        }
        let mut relation = match &syntax.body {
            Body::Query(query) => Some(self.query(query)?),
            Body::Write(write) => self.in_new_level(|binder| binder.write(write))?,
        };
        let mut unread = Plan::unit();
        self.close_with(with, relation.as_mut().map_or(&mut unread, |relation| &mut relation.plan))?;
        Ok(relation)
    }

    /// `syntax` is what stands in the parentheses.
    pub(super) fn copy_query_to(&mut self, syntax: &'a Syntax, options: &[CopyOption]) -> Result<Statement> {
        match self.statement(syntax)? {
            Statement::Query(source) => Ok(Statement::CopyTo { source, options: options.to_vec() }),
            Statement::Staged(source) if source.result.is_some() => {
                Ok(Statement::CopyStagedTo { source, options: options.to_vec() })
            }
            _ => Err(Error::new(SqlState::FeatureNotSupported, "COPY query must have a RETURNING clause")),
        }
    }

    pub fn add_stage(&mut self, stage: Stage) -> Result<()> {
        if self.stages.len() >= limits::STAGES {
            return Err(limits::too_complex(format!("More than {} of its queries write or lock.", limits::STAGES)));
        }
        self.stages.push(stage);
        Ok(())
    }

    /// A table for rows that the statement itself produces, and a scan that yields them in the slots of `columns`.
    pub fn kept_rows(&mut self, name: &str, columns: &[Column]) -> (Arc<Table>, Plan) {
        let definition = TableDefinition {
            name: name.into(),
            columns: columns.iter().map(|column| fulmar_state::Column::new(column.name.clone(), column.ty)).collect(),
            ..TableDefinition::default()
        };
        let table = Arc::new(Table::new(self.next_kept_id, SchemaId(0), definition));
        self.next_kept_id.0 += 1;
        (table.clone(), Plan::Scan { table, columns: columns.iter().map(|column| column.slot).zip(0..).collect() })
    }

    fn staged(&mut self, mut result: Option<Query>, is_write: bool) -> Result<Statement> {
        let mut scanned = HashSet::new();
        result.iter_mut().for_each(|query| scanned.extend(scans(&mut query.plan)));
        let mut stages = Vec::new();
        for mut stage in std::mem::take(&mut self.stages).into_iter().rev() {
            // A write runs whether or not its rows are read, but nothing else does.
            if stage.write().is_none() && stage.output.as_ref().is_none_or(|output| !scanned.contains(&output.id)) {
                continue;
            }
            if stage.write().is_none() && walk::is_correlated(&mut stage.query.plan) {
                return Err(Error::unsupported("FOR UPDATE or FOR SHARE in a correlated subquery"));
            }
            stage.plans_mut().for_each(|plan| scanned.extend(scans(plan)));
            self.skip_by_join(&mut stage);
            stages.push(stage);
        }
        stages.reverse();
        self.check_fresh_reads(&mut stages, result.as_mut().map(|query| &mut query.plan))?;
        let outputs: HashSet<_> = stages.iter().flat_map(|stage| &stage.output).map(|output| output.id).collect();
        let mut scalars = Vec::new();
        for plan in stages.iter_mut().flat_map(Stage::plans_mut).chain(result.as_mut().map(|query| &mut query.plan)) {
            walk::each_node(plan, &mut |node| self.pass_as_parameters(node, &outputs, &mut scalars));
        }
        Ok(match result {
            Some(query) if stages.is_empty() => Statement::Query(query),
            result => Statement::Staged(Box::new(Staged { stages, result, is_write, scalars })),
        })
    }

    /// The value of a scalar subquery that an earlier stage answers is known before the filter that reads it starts.
    /// As a parameter it can name a key, which makes `WHERE id = (SELECT … FOR UPDATE)` a lookup.
    fn pass_as_parameters(&self, node: &mut Plan, outputs: &HashSet<TableId>, scalars: &mut Vec<(TableId, usize)>) {
        let Plan::Filter { input, predicate } = node else { return };
        let mut values = Vec::new();
        while let Plan::Join { kind: JoinKind::Single, left, right, on } = &mut **input
            && let Plan::Scan { table, columns } = &**right
            && outputs.contains(&table.id)
            && *on == Expr::boolean(true)
        {
            for &(slot, position) in columns {
                let kind = ExprKind::Param(self.params.len() + scalars.len());
                values.push((slot, Expr { kind, ty: table.type_at(position) }));
                scalars.push((table.id, position));
            }
            **input = std::mem::replace(left, Plan::unit());
        }
        let value_of = |slot| values.iter().find(|(of, _)| *of == slot).map(|(_, value)| value.clone());
        predicate.replace(&mut |part| value_of(part.as_slot()?));
        *node = std::mem::replace(node, Plan::unit()).map(values);
    }

    /// SKIP LOCKED hides rows from every scan of their table. Where there are several, the one that locks gets an
    /// anti-join instead.
    fn skip_by_join(&mut self, stage: &mut Stage) {
        let Action::Lock(locks) = &mut stage.action else { return };
        let Query { plan, columns, slot_names } = &mut stage.query;
        let (tables, row_ids) = (scans(plan), &columns[columns.len() - locks.len()..]);
        for (lock, row_id) in locks.iter_mut().zip(row_ids) {
            if lock.if_locked != IfLocked::Skip || tables.iter().filter(|&&id| id == lock.table.id).count() == 1 {
                continue;
            }
            let id = Column { name: "row id".into(), slot: self.new_slot("skipped id"), ty: Type::Int8 };
            let is_skipped = self.new_slot("skipped");
            let on = Expr::compare(CompareOp::Eq, Expr::slot(row_id.slot, Type::Int8), id.expr());
            let (table, skipped) = self.kept_rows("skipped rows", &[id]);
            lock.skipped = Some(table);
            walk::each_node(plan, &mut |node| {
                if matches!(node, Plan::Scan { columns, .. } if columns.iter().any(|&(slot, _)| slot == row_id.slot)) {
                    let scan = std::mem::replace(node, Plan::unit());
                    let marked = scan.join(JoinKind::Mark(is_skipped), skipped.clone(), on.clone());
                    *node = marked.filter(not(Expr::slot(is_skipped, Type::Bool)));
                }
            });
            slot_names.extend(self.slots[slot_names.len()..].iter().map(|info| info.name.clone()));
        }
    }
}

fn scans(plan: &mut Plan) -> Vec<TableId> {
    let mut tables = Vec::new();
    walk::each_node(plan, &mut |node| {
        if let Plan::Scan { table, .. } = node {
            tables.push(table.id);
        }
    });
    tables
}
