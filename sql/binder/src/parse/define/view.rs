//! CREATE VIEW, CREATE MATERIALIZED VIEW and REFRESH.

use fulmar_functions::quote_ident;
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{Ident, Query};

use super::syntax::{CreateTableAs, Define, Parameter, Persistence, TableHead};
use crate::parse::cursor::{Cursor, read};
use crate::parse::syntax::{QualifiedName, Syntax};
use crate::parse::tokens::statements;

pub(crate) struct ViewSyntax {
    pub name: QualifiedName,
    pub or_replace: bool,
    pub persistence: Persistence,
    pub columns: Vec<Ident>,
    /// `WITH CHECK OPTION` is one too.
    pub options: Vec<Parameter>,
    pub query: Box<Query>,
}

pub(crate) struct RefreshSyntax {
    pub name: QualifiedName,
    pub concurrently: bool,
    pub with_data: bool,
}

impl Cursor {
    /// From `RECURSIVE` or `VIEW` on.
    pub(super) fn create_view(&mut self, or_replace: bool, persistence: Persistence) -> Result<Syntax> {
        let recursive = self.eat("recursive");
        self.expect("view")?;
        if persistence == Persistence::Unlogged {
            return Err(Error::new(SqlState::SyntaxError, "views cannot be unlogged because they do not have storage"));
        }
        let name = self.qualified_name()?;
        let columns = if recursive { self.parenthesized(Self::name)? } else { self.column_list()? };
        let mut options = self.storage_parameters()?;
        self.expect("as")?;
        let mut query = self.stored_query()?;
        if let Some(words) =
            self.eat_any(&["with check option", "with cascaded check option", "with local check option"])
        {
            options
                .push((Ident::new("check_option"), if words.contains("local") { "local" } else { "cascaded" }.into()));
        }
        if let (true, Some(own)) = (recursive, name.last()) {
            query = as_recursive(own, &columns, query)?;
        }
        Ok(Define::CreateView(ViewSyntax { name, or_replace, persistence, columns, options, query }).into())
    }

    fn stored_query(&mut self) -> Result<Box<Query>> {
        let query = self.query()?;
        match &*query.body {
            sqlparser::ast::SetExpr::Select(select) if select.into.is_some() => {
                Err(Error::new(SqlState::FeatureNotSupported, "views must not contain SELECT INTO"))
            }
            _ => Ok(query),
        }
    }

    pub(super) fn create_materialized_view(&mut self) -> Result<Syntax> {
        let (if_not_exists, name, columns) = (self.eat("if not exists"), self.qualified_name()?, self.column_list()?);
        let head = self.table_options(TableHead { name, if_not_exists, ..TableHead::default() })?;
        self.expect("as")?;
        let (query, with_data) = (self.stored_query()?, self.with_data());
        Ok(Syntax::CreateMaterializedView(CreateTableAs { head, columns, query, with_data }))
    }

    fn with_data(&mut self) -> bool {
        self.eat_any(&["with no data", "with data"]) != Some("with no data")
    }

    pub fn refresh(&mut self) -> Result<Syntax> {
        self.expect("refresh materialized view")?;
        let (concurrently, name, with_data) = (self.eat("concurrently"), self.qualified_name()?, self.with_data());
        Ok(Define::Refresh(RefreshSyntax { name, concurrently, with_data }).into())
    }
}

/// A recursive view is short for a view of a recursive WITH query of the same name.
fn as_recursive(name: &Ident, columns: &[Ident], query: Box<Query>) -> Result<Box<Query>> {
    let (name, columns) =
        (quote_ident(&name.value), columns.iter().map(|it| quote_ident(&it.value)).collect::<Vec<_>>());
    let text = format!("WITH RECURSIVE {name} ({0}) AS (SELECT) SELECT * FROM {name}", columns.join(", "));
    let outline = statements(&text)?.swap_remove(0);
    let mut whole = read(outline.tokens, &outline.source, Cursor::query)?;
    if let Some(only) = whole.with.as_mut().and_then(|with| with.cte_tables.first_mut()) {
        only.query = query;
    }
    Ok(whole)
}
