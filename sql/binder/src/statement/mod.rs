//! What a statement asks for, with its names resolved and its expressions typed.

mod copy;
mod define;
mod insert;
mod merge;
mod on_conflict;
mod plain_rows;
mod returning;
mod session;
mod staged;
mod stored;
mod update;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{Table, TableDefinition};
use fulmar_types::Result;

pub use self::define::{Changes, Rewrite, TableChange, define};
pub use self::session::{ClusterCommand, Discard, Isolation, LockTables, NodeName, SessionCommand, TransactionModes};
pub(crate) use self::stored::Meanings;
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
        definition: Box<TableDefinition>,
        if_not_exists: bool,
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
        analyze: bool,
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

impl<'a> Binder<'a> {
    pub fn statement(&mut self, syntax: &'a Syntax) -> Result<Statement> {
        match syntax {
            Syntax::Query(query) => self.whole_query(query).and_then(|query| self.query_statement(query)),
            Syntax::Modifying(statement) => self.modifying_statement(statement),
            Syntax::Define(define) => Ok(Statement::Define { tag: define.tag() }),
            Syntax::CreateTableAs(table) => self.create_table_as(table),
            Syntax::CopyFrom { target, options } => self.copy_from(target, options),
            Syntax::CopyTableTo { source, options } => {
                Ok(Statement::CopyTo { source: self.copied_table(source)?, options: options.clone() })
            }
            Syntax::CopyQueryTo { source, options } => self.copy_query_to(source, options),
            Syntax::Vacuum(list) => Ok(Statement::Vacuum { tables: self.maintained_tables(list)? }),
            Syntax::Analyze(list) => Ok(Statement::Analyze { tables: self.maintained_tables(list)? }),
            Syntax::Explain { statement, analyze } => {
                Ok(Statement::Explain { statement: Box::new(self.statement(statement)?), analyze: *analyze })
            }
            Syntax::Session(command) => Ok(Statement::Session(command.clone())),
            Syntax::Refused(error) => Err(error.clone()),
        }
    }

    fn maintained_tables(&self, list: &[TableColumns]) -> Result<Vec<Arc<Table>>> {
        if list.is_empty() {
            return Ok(self.catalog.tables().cloned().collect());
        }
        let tables = list.iter().map(|TableColumns { table, columns }| {
            let table = self.table(table)?;
            insert::positions(&table, columns).map(|_| table)
        });
        tables.collect::<Result<_>>().map(each_once)
    }
}

fn each_once(mut tables: Vec<Arc<Table>>) -> Vec<Arc<Table>> {
    let mut seen = HashSet::new();
    tables.retain(|table| seen.insert(table.id));
    tables
}
