//! What a statement asks for, with its names resolved and its expressions typed.

mod copy;
mod define;
mod insert;
mod merge;
mod on_conflict;
mod plain_rows;
mod prepared;
mod returning;
mod session;
mod staged;
mod stored;
mod update;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{Privilege, Securable, Table};
use fulmar_types::Result;

pub use self::define::{Changes, FUTURE_TEMPORARY_SCHEMA, NewTable, OnCommit, Rewrite, TableChange, define, discard};
pub(crate) use self::session::SettingChange;
pub use self::session::{
    ClusterCommand, CursorOptions, Discard, Execute, Isolation, LockTables, Motion, NodeName, SessionCommand,
    TransactionModes,
};
pub(crate) use self::write::refuse_aggregate;
use crate::binder::Binder;
use crate::parse::syntax::{Syntax, TableColumns};
use crate::{Query, RowRules, Staged};

#[derive(Clone, Debug)]
pub enum Statement {
    Query(Query),
    /// A write, or a query that writes or locks rows.
    Staged(Box<Staged>),
    /// CREATE, ALTER, DROP or TRUNCATE, which [`define`] binds when it runs.
    Define {
        tag: &'static str,
    },
    /// `source` yields every column of the table, in order and of exactly its type, and is absent after `WITH NO DATA`.
    CreateTableAs {
        definition: Box<NewTable>,
        source: Option<Query>,
    },
    /// [`define`] empties the materialized view, and then `source` fills it as for `CreateTableAs`.
    Refresh {
        table: Arc<Table>,
        source: Option<Query>,
    },
    /// From STDIN. `columns` are the positions that the data fills, in the data's order. `defaults` has every
    /// other position, with an expression of the column's type that reads no slots (null if there is no default).
    /// With the option `default` it has all positions.
    CopyFrom {
        table: Arc<Table>,
        columns: Vec<usize>,
        defaults: Vec<(usize, Expr)>,
        rules: RowRules,
        options: Vec<CopyOption>,
        /// Reads the table's columns by position. Rows for which it is not true are left out.
        filter: Option<Expr>,
    },
    /// To STDOUT.
    CopyTo {
        source: Query,
        options: Vec<CopyOption>,
    },
    /// `source` has a result.
    CopyStagedTo {
        source: Box<Staged>,
        options: Vec<CopyOption>,
    },
    /// With no table named, `tables` has them all.
    Vacuum {
        tables: Vec<Arc<Table>>,
    },
    Analyze {
        tables: Vec<Arc<Table>>,
    },
    /// `statement` is a `Query`, a `Staged` or a `CreateTableAs`.
    Explain {
        statement: Box<Statement>,
        options: ExplainOptions,
    },
    Session(SessionCommand),
}

/// An option of COPY, not yet checked. The older syntax arrives translated: `CSV` is `format` with the value `csv`.
#[derive(Clone, Debug, PartialEq)]
pub struct CopyOption {
    /// In lower case.
    pub name: String,
    pub value: OptionValue,
    /// Where the option starts in the message, counted in characters from 1.
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OptionValue {
    Absent,
    /// A word, a string or a number.
    Text(String),
    /// `*`
    AllColumns,
    Columns(Vec<String>),
}

#[derive(Clone, Copy, Debug)]
pub struct ExplainOptions {
    pub analyze: bool,
    pub costs: bool,
    /// Whether ANALYZE ends with the count of rows and the time.
    pub summary: bool,
    pub json: bool,
}

impl<'a> Binder<'a> {
    pub fn statement(&mut self, syntax: &'a Syntax) -> Result<Statement> {
        match syntax {
            Syntax::Query(query) => self.whole_query(query).and_then(|query| self.query_statement(query)),
            Syntax::Modifying(statement) => self.modifying_statement(statement),
            Syntax::CreateMaterializedView(view) => self.create_materialized_view(view),
            Syntax::Define(define) => match &**define {
                crate::parse::define::syntax::Define::Refresh(syntax) => self.refresh(syntax),
                _ => Ok(Statement::Define { tag: define.tag() }),
            },
            Syntax::CreateTableAs(table) => self.create_table_as(table),
            Syntax::CopyFrom { target, options, filter } => self.copy_from(target, options, filter.as_deref()),
            Syntax::CopyTableTo { source, options } => {
                Ok(Statement::CopyTo { source: self.copied_table(source)?, options: options.clone() })
            }
            Syntax::CopyQueryTo { source, options } => self.copy_query_to(source, options),
            Syntax::CopyFile { path, copy } => {
                self.use_server_file(path, matches!(**copy, Syntax::CopyFrom { .. }))?;
                self.statement(copy)
            }
            Syntax::Vacuum(list) => Ok(Statement::Vacuum { tables: self.maintained_tables(list)? }),
            Syntax::Analyze(list) => Ok(Statement::Analyze { tables: self.maintained_tables(list)? }),
            Syntax::Explain { statement, options } => {
                Ok(Statement::Explain { statement: Box::new(self.statement(statement)?), options: *options })
            }
            Syntax::Session(command) => {
                match command {
                    SessionCommand::Declare { options, query, .. } => self.check_cursor(*options, query)?,
                    SessionCommand::Cluster(_) => self.require_superuser("change the cluster")?,
                    SessionCommand::CreateSnapshot { .. } | SessionCommand::DropSnapshot { .. } => {
                        self.require_superuser("create or drop a snapshot")?;
                    }
                    _ => {}
                }
                Ok(Statement::Session(command.clone()))
            }
            Syntax::Prepared { types, statement } => self.prepared(types, statement),
            Syntax::Arguments { statement, arguments } => self.execute_arguments(statement, arguments),
            Syntax::Refused(error) => Err(error.clone()),
        }
    }

    /// Leaves out those that the user may not maintain.
    fn maintained_tables(&mut self, list: &[TableColumns]) -> Result<Vec<Arc<Table>>> {
        let (catalog, authority, database) = (self.catalog, self.authority(), self.settings.viewpoint.database);
        let is_allowed = |table: &Arc<Table>| {
            authority.owns(database.0) || authority.holds(Securable::Table, table.id.0, Privilege::Maintain)
        };
        if list.is_empty() {
            let is_here =
                |table: &Table| catalog.schema(table.schema).is_some_and(|schema| schema.database == database);
            return Ok(catalog.tables().filter(|table| is_here(table) && is_allowed(table)).cloned().collect());
        }
        let mut tables = Vec::new();
        for TableColumns { table, columns } in list {
            match self.relation_named(table)? {
                fulmar_system::Relation::Table(table) => {
                    insert::positions(table, columns).map(|_| tables.push(table.clone()))?
                }
                other => {
                    let message = format!("\"{}\" has no rows to vacuum or analyze, skipping it", other.name());
                    self.notices.push(fulmar_types::Error::new(fulmar_types::SqlState::Warning, message));
                }
            }
        }
        let (allowed, denied): (_, Vec<_>) = each_once(tables).into_iter().partition(is_allowed);
        for table in denied {
            let message = format!("permission denied to vacuum or analyze \"{}\", skipping it", table.name);
            self.notices.push(fulmar_types::Error::new(fulmar_types::SqlState::Warning, message));
        }
        Ok(allowed)
    }
}

fn each_once(mut tables: Vec<Arc<Table>>) -> Vec<Arc<Table>> {
    let mut seen = HashSet::new();
    tables.retain(|table| seen.insert(table.id));
    tables
}
