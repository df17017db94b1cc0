//! Prepared statements, and portals: a statement with its parameters and its progress.

use std::sync::Arc;

use fulmar_binder::{CursorOptions, SessionCommand, Statement};
use fulmar_tables::View;
use fulmar_types::{Result, Type, Value};

use crate::plan::{Plan, Source, have_one_shape, result_changed};
use crate::statement::command_tag;
use crate::{Field, Rows, Tag};

/// The protocol's format codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text = 0,
    Binary = 1,
}

#[derive(Debug)]
pub enum Formats {
    All(Format),
    Each(Vec<Format>),
}

impl Formats {
    pub const TEXT: Self = Self::All(Format::Text);

    pub fn of(&self, index: usize) -> Format {
        match self {
            Self::All(format) => *format,
            Self::Each(formats) => formats[index],
        }
    }
}

/// A session's own handle on a shared plan. Portals count references to this, so that cores running one plan do not
/// contend for its counter.
#[derive(Clone)]
pub struct Prepared {
    /// Absent for an empty text.
    pub(crate) plan: Option<Arc<Plan>>,
    /// For EXECUTE and FETCH, the plan of the statement or cursor that they name, whose result is theirs.
    pub(crate) named: Option<Arc<Plan>>,
    pub(crate) prepared_at: i64,
    /// The PREPARE that made it, unless the protocol did.
    pub(crate) command: Option<Source>,
    /// Present if the plan is that of the text's template.
    pub(crate) literals: Option<Literals>,
}

/// What a template lacks of the text that it was found by. To the client, such a statement has no parameters.
#[derive(Clone)]
pub(crate) struct Literals {
    pub text: Box<str>,
    pub values: Arc<[Value]>,
}

impl Prepared {
    pub(crate) fn new(plan: Arc<Plan>) -> Self {
        Self { plan: Some(plan), named: None, prepared_at: 0, command: None, literals: None }
    }

    pub(crate) fn is_indirect(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.indirect_command().is_some())
    }

    pub fn parameters(&self) -> &[Type] {
        self.plan.as_ref().filter(|_| self.literals.is_none()).map_or(&[], |plan| &plan.bound.params)
    }

    /// Absent if the statement yields no rows.
    pub fn fields(&self) -> Option<&[Field]> {
        self.named.as_ref().or(self.plan.as_ref())?.fields.as_deref()
    }

    /// The tag that follows `rows` rows of its result.
    pub fn tag(&self, rows: u64) -> Tag {
        match self.plan.as_ref().map(|plan| &plan.bound.statement) {
            Some(Statement::Explain { .. }) => Tag::plain("EXPLAIN"),
            Some(Statement::Session(SessionCommand::Fetch { .. })) => Tag::counting("FETCH", rows),
            Some(Statement::Session(_)) => Tag::plain("SHOW"),
            Some(Statement::Staged(staged)) => {
                Tag::counting(staged.own_write().map_or("SELECT", |write| command_tag(&write.change)), rows)
            }
            _ => Tag::counting("SELECT", rows),
        }
    }
}

pub struct Portal {
    pub(crate) name: String,
    pub(crate) statement: Arc<Prepared>,
    pub(crate) parameters: Arc<[Value]>,
    pub(crate) formats: Formats,
    /// A query reads the data as of its Bind.
    pub(crate) view: Option<View>,
    /// False in the simple protocol, where the client learns the columns only with the rows.
    pub(crate) has_fixed_result: bool,
    pub(crate) started: bool,
    pub(crate) rows: Rows,
    pub(crate) created_at: i64,
    /// Present if DECLARE made it.
    pub(crate) declaration: Option<Declaration>,
}

pub(crate) struct Declaration {
    pub command: Source,
    pub options: CursorOptions,
    /// Whether it has outlived its transaction.
    pub is_held: bool,
}

impl Portal {
    pub(crate) fn new(name: &str, statement: Arc<Prepared>, view: Option<View>) -> Self {
        let is_query = statement.plan.as_ref().is_some_and(|plan| matches!(plan.bound.statement, Statement::Query(_)));
        Self {
            name: name.to_owned(),
            statement,
            parameters: Arc::default(),
            formats: Formats::TEXT,
            view: view.filter(|_| is_query),
            has_fixed_result: true,
            started: false,
            rows: Rows::default(),
            created_at: 0,
            declaration: None,
        }
    }

    /// Puts another statement in the place of its own, unless the client expects other columns than that gives.
    pub(crate) fn take_statement(&mut self, statement: Arc<Prepared>) -> Result<()> {
        if self.has_fixed_result && !have_one_shape(self.statement.fields(), statement.fields()) {
            return Err(result_changed());
        }
        self.statement = statement;
        Ok(())
    }

    pub(crate) fn is_held(&self) -> bool {
        self.declaration.as_ref().is_some_and(|declaration| declaration.is_held)
    }

    /// Whether it is to outlive the current transaction, if that commits.
    pub(crate) fn awaits_hold(&self) -> bool {
        self.declaration.as_ref().is_some_and(|declaration| declaration.options.is_holdable && !declaration.is_held)
    }

    pub fn statement(&self) -> &Prepared {
        &self.statement
    }

    pub fn formats(&self) -> &Formats {
        &self.formats
    }

    /// Gives it a value for each of the statement's parameters, and the formats of its result.
    pub fn supply(&mut self, parameters: Vec<Value>, formats: Formats) {
        self.parameters = self.statement.literals.as_ref().map_or_else(|| parameters.into(), |own| own.values.clone());
        self.formats = formats;
    }

    /// What is left of its result, and how to describe it.
    pub fn results(&mut self) -> (&Prepared, &Formats, &mut Rows) {
        (&self.statement, &self.formats, &mut self.rows)
    }
}
