//! The items of a FROM clause. Binding one adds it to the scope.

use std::sync::Arc;

use fulmar_functions::{Aggregate, Expr, ExprKind, WindowFunction, table_functions_named};
use fulmar_state::Table;
use fulmar_system::SystemTable;
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};
use sqlparser::ast::{self, TableAlias, TableFactor};

use crate::binder::Binder;
use crate::expr::{Clause, ranking};
use crate::parse::as_of::as_version;
use crate::parse::syntax::{Positioned, checked_name, foreign_syntax, name_parts};
use crate::scope::{Column, Item, open_columns};
use crate::{Plan, SortKey, walk};

impl<'a> Binder<'a> {
    pub(super) fn table_item(&mut self, syntax: &'a TableFactor) -> Result<Plan> {
        match syntax {
            TableFactor::Table {
                name,
                alias,
                args,
                with_ordinality,
                with_hints,
                partitions,
                index_hints,
                version: None,
                json_path: None,
                sample: None,
            } if with_hints.len() + partitions.len() + index_hints.len() == 0 => match args {
                None if !with_ordinality => self.named_item(name, alias.as_ref()),
                Some(ast::TableFunctionArgs { args, settings: None }) => match as_version(args) {
                    Some(version) if !with_ordinality => self.past_item(name, version, alias.as_ref()),
                    _ => self.function_item(name, args, *with_ordinality, alias.as_ref()),
                },
                _ => Err(foreign_syntax("this option of a table")),
            }
            .map_err(|error| error.at(name.position())),
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => self
                .function_item(name, args, *with_ordinality, alias.as_ref())
                .map_err(|error| error.at(name.position())),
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
        let cte = if schema.is_none() { self.scan_cte(own_name)? } else { None };
        let (table, (plan, columns)) = match cte {
            Some(scan) => (None, scan),
            None => {
                let table = self.readable_table(&parts)?;
                let qualifier = alias.map(|alias| alias.name.value.as_str());
                (Some(table.clone()), self.scan(table, qualifier))
            }
        };
        let item = Item { name: Some(own_name.into()), columns, open: true, table, position: parts.position() };
        self.add_item(item, alias).map(|()| plan)
    }

    /// `qualifier` tells the slots of two scans of one table apart in EXPLAIN.
    pub fn scan(&mut self, table: Arc<Table>, qualifier: Option<&str>) -> (Plan, Vec<Column>) {
        self.reads_commits |= !SystemTable::with_oid(table.id.0).is_some_and(SystemTable::is_live);
        let columns = table.columns.iter().map(|column| {
            let slot = match qualifier {
                Some(qualifier) => self.new_slot(&format!("{qualifier}.{}", column.name)),
                None => self.new_slot(&column.name),
            };
            self.reads_catalog |= column.ty == Type::RegClass;
            self.info(slot).modifier = column.ty.modifier();
            self.info(slot).origin = Some((table.id.0, column.id as i16));
            Column { name: column.name.clone(), slot, ty: column.ty }
        });
        let columns: Vec<_> = columns.collect();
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

    /// A function sees the items before it, with LATERAL or without.
    fn function_item(
        &mut self,
        name: &ast::ObjectName,
        args: &'a [ast::FunctionArg],
        with_ordinality: bool,
        alias: Option<&TableAlias>,
    ) -> Result<Plan> {
        let call = self.read_arguments(name, args)?;
        if Aggregate::named(&call.name).is_some() {
            return Err(Clause::FromFunction.forbids(SqlState::GroupingError, "aggregate functions"));
        }
        call.check_plain()?;
        let own_name = alias.map_or(&call.name, |alias| &alias.name.value);
        let (step, value) = self.in_clause(Clause::FromFunction, |binder| {
            if table_functions_named(&call.name).is_empty() {
                let mut value = binder.plain_call(&call)?;
                return Ok((Plan::unit().map(vec![binder.move_to_slot(own_name, &mut value)]), value));
            }
            let args = binder.operands(call.args.iter().copied())?;
            let (function, args) = binder.table_function(&call, args)?;
            let output = (binder.new_slot(own_name), function.result);
            Ok((Plan::Expand { input: Box::new(Plan::unit()), function, args, output }, Expr::slot(output.0, output.1)))
        })?;
        let order = if with_ordinality { Some(result_order(&step, &value)?) } else { None };
        self.level.steps.push(step);
        let mut plan = walk::attach(Plan::unit(), self.take_steps())?;
        let mut columns: Vec<_> =
            value.as_slot().map(|slot| Column { name: own_name.clone(), slot, ty: value.ty }).into_iter().collect();
        if let Some(order) = order {
            let slot = self.new_slot("ordinality");
            plan = ranking(plan, WindowFunction::RowNumber, slot, Vec::new(), order);
            columns.push(Column { name: "ordinality".into(), slot, ty: Type::Int8 });
        }
        let item = Item { name: Some(call.name.clone()), columns, open: true, table: None, position: name.position() };
        self.add_item(item, alias).map(|()| plan)
    }

    pub(super) fn add_item(&mut self, mut item: Item, alias: Option<&TableAlias>) -> Result<()> {
        if let Some(alias) = alias {
            rename_columns(&mut item.columns, alias, "table")?;
            (item.name, item.position) = (Some(alias.name.value.clone()), alias.name.position());
        }
        self.level.scope.items.push(item);
        Ok(())
    }
}

/// `kind` names what the alias is of, for errors.
pub(super) fn rename_columns(columns: &mut [Column], alias: &TableAlias, kind: &str) -> Result<()> {
    let TableAlias { explicit: _, name, columns: names, at: None } = alias else { return Err(foreign_syntax("AT")) };
    let own_name = checked_name(name)?;
    if names.len() > columns.len() {
        let (available, specified) = (columns.len(), names.len());
        let message =
            format!("{kind} \"{own_name}\" has {available} columns available but {specified} columns specified");
        return Err(Error::new(SqlState::InvalidColumnReference, message).at(name.position()));
    }
    for (column, ast::TableAliasColumnDef { name, data_type }) in columns.iter_mut().zip(names) {
        if data_type.is_some() {
            return Err(foreign_syntax("a column definition list").at(name.position()));
        }
        column.name = checked_name(name)?.into();
    }
    Ok(())
}

/// The order in which a function yields its rows, which a plan does not keep by itself. A series either climbs from
/// its start, or has nothing else at or above it and falls.
fn result_order(step: &Plan, value: &Expr) -> Result<Vec<SortKey>> {
    let start = match step {
        Plan::Expand { function, args, .. } if function.name == "generate_series" && !args[0].is_volatile() => &args[0],
        Plan::Expand { .. } => return Err(Error::unsupported("WITH ORDINALITY for this call")),
        _ => return Ok(Vec::new()),
    };
    let branches = vec![(Expr::compare(CompareOp::GtEq, value.clone(), start.clone()), value.clone())];
    let climbing = ExprKind::Case { branches, otherwise: Box::new(Expr::literal(Value::Null, value.ty)) };
    let falling = SortKey { expr: value.clone(), descending: true, nulls_first: false };
    Ok(vec![SortKey::ascending(Expr { kind: climbing, ty: value.ty }), falling])
}
