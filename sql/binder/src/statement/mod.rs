//! What a statement asks for, with its names resolved and its expressions typed.

mod copy;
mod create_table;
mod insert;
mod storage_parameters;

use std::collections::HashSet;
use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{Table, TableDefinition};
use fulmar_types::{Error, Result, SqlState};

use crate::Query;
use crate::binder::Binder;
use crate::parse::syntax::{QualifiedName, Syntax, TableColumns};

#[derive(Clone, Debug)]
pub enum Statement {
    Query(Query),
    /// `source` yields every column of `table`, in order and of exactly its type. A plain `VALUES` list is a bare
    /// `Plan::Values` in that same order, whose expressions read no slots, unless it leaves out very many values.
    /// NOT NULL is the writer's to check.
    Insert {
        table: Arc<Table>,
        source: Query,
    },
    /// Whether the name is taken is the transaction's to check.
    CreateTable {
        definition: TableDefinition,
        if_not_exists: bool,
    },
    /// `source` is as for `Insert`, and absent after `WITH NO DATA`.
    CreateTableAs {
        definition: TableDefinition,
        if_not_exists: bool,
        source: Option<Query>,
    },
    /// Each table once. Those that `IF EXISTS` skipped are in the notices.
    DropTable {
        tables: Vec<Arc<Table>>,
    },
    Truncate {
        tables: Vec<Arc<Table>>,
    },
    /// From STDIN. `columns` are the positions that the data fills, in the data's order. `defaults` has every
    /// other position, with an expression of the column's type that reads no slots (null if there is no default).
    /// With the option `default` it has all positions.
    CopyFrom {
        table: Arc<Table>,
        columns: Vec<usize>,
        defaults: Vec<(usize, Expr)>,
        options: Vec<CopyOption>,
    },
    /// To STDOUT.
    CopyTo {
        source: Query,
        options: Vec<CopyOption>,
    },
    /// With no table named, `tables` has them all.
    Vacuum {
        tables: Vec<Arc<Table>>,
    },
    Analyze {
        tables: Vec<Arc<Table>>,
    },
    /// `statement` is a `Query`, an `Insert` or a `CreateTableAs`.
    Explain {
        statement: Box<Statement>,
        analyze: bool,
    },
    Session(SessionCommand),
}

/// A statement about the connection, which needs no catalog.
#[derive(Clone, Debug, PartialEq)]
pub enum SessionCommand {
    /// `start` tells `START TRANSACTION`, whose tag differs, from `BEGIN`.
    Begin {
        modes: TransactionModes,
        start: bool,
    },
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    /// `name` is in lower case. `values` has the items of the list, unquoted, and is empty for `DEFAULT`.
    /// `SET TIME ZONE`, `SET NAMES` and `SET SCHEMA` arrive under their settings' names; a zone given as an
    /// interval arrives as `INTERVAL '-08:00'`.
    Set {
        name: String,
        values: Vec<String>,
        local: bool,
    },
    SetTransaction(TransactionModes),
    /// `SET SESSION CHARACTERISTICS AS TRANSACTION`.
    SetTransactionDefaults(TransactionModes),
    /// No name means `ALL`, here and in the next two.
    Reset(Option<String>),
    Show(Option<String>),
    Deallocate(Option<String>),
    Discard(Discard),
    CloseAll,
    UnlistenAll,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransactionModes {
    pub isolation: Option<Isolation>,
    pub read_only: Option<bool>,
    pub deferrable: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    All,
    Plans,
    Sequences,
    Temp,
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
            Syntax::Query(query) => self.whole_query(query).map(Statement::Query),
            Syntax::Insert { table, columns, source } => self.insert(table, columns, source.as_deref()),
            Syntax::CreateTable(table) => self.create_table(table),
            Syntax::DropTable { tables, if_exists } => self.drop_tables(tables, *if_exists),
            Syntax::Truncate(names) => {
                let tables = names.iter().map(|name| self.table(name)).collect::<Result<_>>()?;
                Ok(Statement::Truncate { tables: each_once(tables) })
            }
            Syntax::CopyFrom { target, options } => self.copy_from(target, options),
            Syntax::CopyTableTo { source, options } => {
                Ok(Statement::CopyTo { source: self.copied_table(source)?, options: options.clone() })
            }
            Syntax::CopyQueryTo { source, options } => {
                Ok(Statement::CopyTo { source: self.whole_query(source)?, options: options.clone() })
            }
            Syntax::Vacuum(list) => Ok(Statement::Vacuum { tables: self.maintained_tables(list)? }),
            Syntax::Analyze(list) => Ok(Statement::Analyze { tables: self.maintained_tables(list)? }),
            Syntax::Explain { statement, analyze } => {
                Ok(Statement::Explain { statement: Box::new(self.statement(statement)?), analyze: *analyze })
            }
            Syntax::Session(command) => Ok(Statement::Session(command.clone())),
            Syntax::Refused(error) => Err(error.clone()),
        }
    }

    fn drop_tables(&mut self, names: &[QualifiedName], if_exists: bool) -> Result<Statement> {
        let mut tables = Vec::new();
        for parts in names {
            if let Some(table) = self.find_table(parts)? {
                tables.push(table);
                continue;
            }
            let (schema, name) = self.split_name(parts)?;
            let error = match schema.map(|schema| self.check_schema(schema)) {
                Some(Err(error)) => error,
                _ => Error::new(SqlState::UndefinedTable, format!("table \"{name}\" does not exist")),
            };
            if !if_exists {
                return Err(error);
            }
            self.notices.push(Error::new(SqlState::SuccessfulCompletion, format!("{error}, skipping")));
        }
        Ok(Statement::DropTable { tables: each_once(tables) })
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
