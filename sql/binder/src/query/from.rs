//! The items of a FROM clause. Binding one adds it to the scope.

use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::Table;
use fulmar_system::SystemTable;
use fulmar_types::{Error, Result, SqlState, Type, Value};
use sqlparser::ast::{self, TableAlias, TableFactor};

use crate::Plan;
use crate::binder::Binder;
use crate::parse::query_syntax::as_sample;
use crate::parse::syntax::{Positioned, checked_name, foreign_syntax, name_parts};
use crate::scope::{Column, Item, open_columns};

impl<'a> Binder<'a> {
    pub(super) fn table_item(&mut self, syntax: &'a TableFactor) -> Result<Plan> {
        self.item_rows(syntax).inspect(|_| self.note_item(syntax))
    }

    fn item_rows(&mut self, syntax: &'a TableFactor) -> Result<Plan> {
        match syntax {
            TableFactor::Table { name, alias, version, sample, .. } => {
                let plan = match version {
                    Some(ast::TableVersion::VersionAsOf(version)) => self.past_item(name, version, alias.as_ref()),
                    _ => self.named_item(name, alias.as_ref()),
                };
                let plan = match as_sample(sample.as_ref()) {
                    Some(sample) => plan.and_then(|plan| self.sampled(plan, &sample)),
                    None => plan,
                };
                plan.map_err(|error| error.at(name.position()))
            }
            TableFactor::UNNEST { array_exprs, with_ordinality, alias, .. } => {
                self.function_item(array_exprs, *with_ordinality, alias.as_ref())
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                self.subquery_item(subquery, *lateral, alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => self.nested_join(table_with_joins, alias.as_ref()),
            _ => Err(foreign_syntax("this item of FROM")),
        }
    }

    fn named_item(&mut self, name: &ast::ObjectName, alias: Option<&TableAlias>) -> Result<Plan> {
        let parts = name_parts(name)?;
        parts.first().map(checked_name).transpose()?;
        let (schema, own_name) = self.split_name(&parts)?;
        let cte = if schema.is_none() { self.scan_cte(own_name, parts.position())? } else { None };
        if cte.is_none()
            && let Some(fulmar_system::Relation::Sequence(sequence)) = self.find_relation(&parts)?
        {
            return self.sequence_item(sequence, parts.position(), alias);
        }
        let (table, (plan, columns)) = match cte {
            Some(scan) => (None, scan),
            None if let fulmar_system::Relation::View(view) = self.relation_named(&parts)? => {
                (None, self.view_rows(view)?)
            }
            None => {
                let table = self.readable_table(&parts)?;
                self.check_populated(&table)?;
                self.need_to_count(table.id);
                let qualifier = alias.map(|alias| alias.name.value.as_str());
                (Some(table.clone()), self.scan(table, qualifier))
            }
        };
        let mut item = Item { name: Some(own_name.into()), columns, open: true, table, position: parts.position() };
        let plan = self.with_table_oid(plan, &mut item);
        self.add_item(item, alias).map(|()| plan)
    }

    /// Nearly no statement wants this column, and those that do must spell its name.
    fn with_table_oid(&mut self, plan: Plan, item: &mut Item) -> Plan {
        const NAME: &str = "tableoid";
        let lacks = || self.source.mentions(NAME) && item.columns.iter().all(|column| column.name != NAME);
        let Some(table) = item.table.as_ref().filter(|_| lacks()) else { return plan };
        let (slot, oid) = (self.new_slot(NAME), Expr::literal(Value::Int(table.id.0.into()), Type::Oid));
        item.columns.push(Column { name: NAME.into(), slot, ty: Type::Oid });
        plan.map(vec![(slot, oid)])
    }

    /// `qualifier` tells the slots of two scans of one table apart in EXPLAIN.
    pub fn scan(&mut self, table: Arc<Table>, qualifier: Option<&str>) -> (Plan, Vec<Column>) {
        self.reads_commits |= !SystemTable::with_oid(table.id.0).is_some_and(SystemTable::is_live);
        let columns = table.columns.iter().map(|column| {
            let slot = match qualifier {
                Some(qualifier) => self.new_slot(&format!("{qualifier}.{}", column.name)),
                None => self.new_slot(&column.name),
            };
            self.reads_catalog |= column.ty.needs_names();
            self.info(slot).modifier = column.ty.modifier();
            self.info(slot).origin = Some((table.id.0, column.id as i16));
            Column { name: column.name.clone(), slot, ty: column.ty }
        });
        let columns: Vec<_> = columns.collect();
        self.guard(table.id, &table.columns, &columns);
        (Plan::Scan { table, columns: columns.iter().map(|column| column.slot).zip(0..).collect() }, columns)
    }

    fn subquery_item(&mut self, query: &'a ast::Query, lateral: bool, alias: Option<&TableAlias>) -> Result<Plan> {
        self.level.scope.first_visible = if lateral { 0 } else { self.level.scope.items.len() };
        let relation = self.query(query)?;
        self.level.scope.first_visible = 0;
        let (plan, columns) = self.expose(relation)?;
        self.add_item(Item { name: None, columns, open: true, table: None, position: query.position() }, alias)?;
        Ok(plan)
    }

    /// An alias hides the names within the join.
    fn nested_join(&mut self, syntax: &'a ast::TableWithJoins, alias: Option<&TableAlias>) -> Result<Plan> {
        let first = self.level.scope.items.len();
        let plan = self.joins(syntax)?;
        if alias.is_some() {
            let inner = &mut self.level.scope.items[first..];
            let columns = open_columns(inner).cloned().collect();
            inner.iter_mut().for_each(|item| (item.name, item.open) = (None, false));
            self.add_item(Item { name: None, columns, open: true, table: None, position: 0 }, alias)?;
        }
        Ok(plan)
    }

    pub(super) fn add_item(&mut self, mut item: Item, alias: Option<&TableAlias>) -> Result<()> {
        if let Some(alias) = alias {
            let shown: Vec<_> = (0..item.columns.len()).map(|at| item.shows(at)).collect();
            let columns = item.columns.iter_mut().zip(shown).filter_map(|(column, shown)| shown.then_some(column));
            rename_columns(columns, alias, "table")?;
            (item.name, item.position) = (Some(alias.name.value.clone()), alias.name.position());
        }
        self.level.scope.items.push(item);
        Ok(())
    }
}

/// `kind` names what the alias is of, for errors.
pub(super) fn rename_columns<'c>(
    columns: impl IntoIterator<Item = &'c mut Column>,
    TableAlias { name, columns: names, .. }: &TableAlias,
    kind: &str,
) -> Result<()> {
    let (columns, own_name): (Vec<_>, _) = (columns.into_iter().collect(), &name.value);
    if names.len() > columns.len() {
        let (available, specified) = (columns.len(), names.len());
        let message =
            format!("{kind} \"{own_name}\" has {available} columns available but {specified} columns specified");
        return Err(Error::new(SqlState::InvalidColumnReference, message).at(name.position()));
    }
    columns.into_iter().zip(names).for_each(|(column, new)| column.name.clone_from(&new.name.value));
    Ok(())
}
