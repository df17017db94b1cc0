//! Reading views of either kind.

use fulmar_state::{Column as Declared, RoleId, Table, TableId, Template, View};
use fulmar_system::Relation;
use fulmar_types::{Error, Result, SqlState, parse_bool};
use sqlparser::ast::Ident;

use super::fenced;
use crate::Plan;
use crate::binder::Binder;
use crate::scope::Column;

fn option_is_on(view: &View, name: &str) -> bool {
    view.options.iter().any(|(option, value)| option == name && parse_bool(value) == Some(true))
}

impl Binder<'_> {
    /// For a name in FROM.
    pub fn view_rows(&mut self, view: &View) -> Result<(Plan, Vec<Column>)> {
        self.need_to_count(view.id);
        let is_invoked = option_is_on(view, "security_invoker");
        let role = if is_invoked { self.invoker() } else { self.catalog.owner(view.id.0) };
        let (mut plan, columns) = self.stored_query(view.id, &view.name, &view.query, &view.columns, role)?;
        if option_is_on(view, "security_barrier") {
            plan = fenced(plan);
        }
        for (column, declared) in columns.iter().zip(&view.columns) {
            let info = self.info(column.slot);
            (info.modifier, info.origin) = (declared.ty.modifier(), Some((view.id.0, declared.id as i16)));
            info.outer_joined = false;
        }
        self.guard(view.id, &view.columns, &columns);
        Ok((plan, columns))
    }

    /// The rows of a view's query, read with the privileges of `role`.
    pub fn stored_query(
        &mut self,
        id: TableId,
        name: &str,
        query: &Template,
        declared: &[Declared],
        role: RoleId,
    ) -> Result<(Plan, Vec<Column>)> {
        if self.expansion.open.contains(&id.0) {
            let message = format!("infinite recursion detected in rules for relation \"{name}\"");
            return Err(Error::new(SqlState::InvalidObjectDefinition, message));
        }
        let body = self.stored_body("", query, declared)?;
        let mut relation = self.in_body(id.0, body, role, None, |binder, query| binder.query(query))?;
        let shown = || declared.iter().filter(|column| !column.hidden);
        relation.names = shown().map(|column| column.name.clone()).collect();
        let width = relation.values.len();
        let (plan, columns) = self.expose(relation)?;
        if width != columns.len() || !columns.iter().map(|it| it.ty.base()).eq(shown().map(|it| it.ty.base())) {
            let message = format!("the query of \"{name}\" no longer gives the columns that it was declared with");
            return Err(Error::new(SqlState::DatatypeMismatch, message));
        }
        Ok((plan, columns))
    }

    pub fn check_populated(&self, table: &Table) -> Result<()> {
        if self.expansion.is_declaring || table.materialized.as_ref().is_none_or(|view| view.populated) {
            return Ok(());
        }
        let message = format!("materialized view \"{}\" has not been populated", table.name);
        Err(Error::new(SqlState::ObjectNotInPrerequisiteState, message)
            .hint("Use the REFRESH MATERIALIZED VIEW command."))
    }

    /// Those of a name in FROM that is no WITH query's.
    pub fn relation_columns(&self, parts: &[Ident]) -> Result<(TableId, Vec<Declared>)> {
        match self.relation_named(parts)? {
            Relation::System(system) => Ok((system.table.id, system.table.columns.clone())),
            Relation::Table(table) => Ok((table.id, table.columns.clone())),
            Relation::View(view) => Ok((view.id, view.columns.clone())),
            Relation::Sequence(_) | Relation::Index(_) => {
                Err(Error::unsupported("a sequence in the FROM of a stored query"))
            }
        }
    }

    /// The target of a write or of COPY FROM.
    pub fn written_table(&self, parts: &[Ident]) -> Result<std::sync::Arc<Table>> {
        if let Relation::View(view) = self.relation_named(parts)? {
            return Err(
                Error::unsupported(format!("writing through view \"{}\"", view.name)).hint("Write to its table.")
            );
        }
        let table = self.table(parts)?;
        if table.materialized.is_some() {
            return Err(Error::new(
                SqlState::WrongObjectType,
                format!("cannot change materialized view \"{}\"", table.name),
            ));
        }
        Ok(table)
    }
}
