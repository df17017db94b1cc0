//! A statement bound to one state of the schema, with all that can be decided before its parameters are known.

use std::sync::Arc;

use fulmar_binder::{Bound, OutputColumn, Parsed, Query, SessionCommand, Settings, Staged, Statement, bind};
use fulmar_exec::Reuse;
use fulmar_lookup::{Lookup, recognize};
use fulmar_state::Catalog;
use fulmar_types::{Error, Result, SqlState, Type};

use crate::plan_cache::ViewpointId;
use crate::settings::spelling;
use crate::statement::{Constants, Route, is_cheap_lookup};
use crate::workers::Bulky;

/// A column of a result.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub modifier: i32,
    /// The table's OID and the column's number, if the value comes straight from one.
    pub origin: Option<(u32, i16)>,
    pub row_type: Option<u32>,
}

impl Field {
    pub fn type_oid(&self) -> u32 {
        self.row_type.unwrap_or(self.ty.oid())
    }
}

/// A parsed statement, kept so that it can be bound again.
pub type Source = Arc<Bulky<Parsed>>;

pub fn source_of(parsed: Parsed) -> Source {
    let text_bytes = parsed.text().len();
    Arc::new(Bulky::new(parsed, text_bytes))
}

/// A way to answer a query without the executor.
pub enum Shortcut {
    Lookup { lookup: Box<Lookup>, is_cheap: bool },
    Constants(Constants),
}

pub struct Plan {
    pub source: Source,
    pub bound: Bulky<Bound>,
    /// Absent if the statement yields no rows.
    pub fields: Option<Vec<Field>>,
    /// For each [`Self::query`].
    pub shortcuts: Vec<Option<Shortcut>>,
    pub reuses: Vec<Reuse>,
    /// The same, if the statement has stages.
    pub routes: Vec<Route>,
    pub schema_epoch: u64,
    pub viewpoint: ViewpointId,
}

impl Plan {
    /// `viewpoint` stands for that of the settings.
    pub fn new(
        source: Source,
        catalog: &Catalog,
        declared: &[Option<Type>],
        settings: &Settings<'_>,
        viewpoint: ViewpointId,
    ) -> Result<Self> {
        let bound = Bulky::new(bind(&source, catalog, declared, settings)?, source.text().len());
        let shortcuts = (0..).map_while(|index| query_of(&bound.statement, index)).map(|query| {
            let as_lookup = |lookup| Shortcut::Lookup { lookup: Box::new(lookup), is_cheap: is_cheap_lookup(query) };
            Constants::recognize(query).map(Shortcut::Constants).or_else(|| recognize(query).map(as_lookup))
        });
        let (shortcuts, routes): (Vec<_>, _) =
            (shortcuts.collect(), staged_of(&bound.statement).map_or_else(Vec::new, Route::all_of));
        let (fields, schema_epoch) = (fields_of(&bound.statement), catalog.schema_epoch());
        let reuses = shortcuts.iter().map(|_| Reuse::default()).collect();
        Ok(Self { source, fields, bound, shortcuts, reuses, routes, schema_epoch, viewpoint })
    }

    /// Whether binding it again would find the same objects, and the same right to use them.
    pub fn holds(&self, catalog: &Catalog, viewpoint: ViewpointId) -> bool {
        self.schema_epoch == catalog.schema_epoch() && self.viewpoint == viewpoint
    }

    /// The command, if it is DECLARE, FETCH or EXECUTE, whose work is another statement's.
    pub fn indirect_command(&self) -> Option<&SessionCommand> {
        use SessionCommand::{Declare, Execute, Fetch};
        match &self.bound.statement {
            Statement::Session(command @ (Declare { .. } | Execute(_) | Fetch { .. })) => Some(command),
            _ => None,
        }
    }

    /// What it takes to bind it again with the same parameters.
    pub fn declared(&self) -> Vec<Option<Type>> {
        self.bound.params.iter().copied().map(Some).collect()
    }

    /// One of the queries whose rows the statement sends, stores or explains. Only one with stages has several.
    pub fn query(&self, index: usize) -> Option<&Query> {
        query_of(&self.bound.statement, index)
    }

    pub fn staged(&self) -> Option<&Staged> {
        staged_of(&self.bound.statement)
    }

    /// Whether it is a query that reads nothing but tables such as `fulmar.nodes`.
    pub fn only_describes_servers(&self) -> bool {
        let Bound { statement, reads_commits, system_tables, .. } = &*self.bound;
        matches!(statement, Statement::Query(_)) && !reads_commits && !system_tables.is_empty()
    }

    /// Whether a client that was told of `other`'s result can read this one's.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        have_one_shape(self.fields.as_deref(), other.fields.as_deref())
    }
}

pub fn have_one_shape(left: Option<&[Field]>, right: Option<&[Field]>) -> bool {
    fn shape(fields: Option<&[Field]>) -> impl Iterator<Item = (&str, u32, i32)> {
        fields.into_iter().flatten().map(|field| (field.name.as_str(), field.type_oid(), field.modifier))
    }
    shape(left).eq(shape(right))
}

/// Drivers prepare again when they see this routine's name.
pub fn result_changed() -> Error {
    Error::new(SqlState::FeatureNotSupported, "cached plan must not change result type")
        .routine("RevalidateCachedQuery")
}

fn query_of(statement: &Statement, index: usize) -> Option<&Query> {
    match (statement, index) {
        (Statement::Query(source) | Statement::CopyTo { source, .. }, 0) => Some(source),
        (Statement::CreateTableAs { source, .. } | Statement::Refresh { source, .. }, 0) => source.as_ref(),
        (Statement::Explain { statement, .. }, _) => query_of(statement, index),
        _ => staged_of(statement)?.query(index),
    }
}

fn staged_of(statement: &Statement) -> Option<&Staged> {
    match statement {
        Statement::Staged(staged) | Statement::CopyStagedTo { source: staged, .. } => Some(staged),
        Statement::Explain { statement, .. } => staged_of(statement),
        _ => None,
    }
}

fn fields_of(statement: &Statement) -> Option<Vec<Field>> {
    let text = |name: &str| Field { name: name.to_owned(), ty: Type::Text, modifier: -1, origin: None, row_type: None };
    let field = |column: &OutputColumn| Field {
        name: column.name.clone(),
        ty: column.ty,
        modifier: column.modifier,
        origin: column.origin,
        row_type: column.row_type,
    };
    match statement {
        Statement::Query(query) => Some(query.columns.iter().map(field).collect()),
        Statement::Staged(staged) => Some(staged.result.as_ref()?.columns.iter().map(field).collect()),
        Statement::Explain { options, .. } if options.json => {
            Some(vec![Field { ty: Type::Json, ..text("QUERY PLAN") }])
        }
        Statement::Explain { .. } => Some(vec![text("QUERY PLAN")]),
        Statement::Session(SessionCommand::Show(Some(name))) => Some(vec![text(spelling(name))]),
        Statement::Session(SessionCommand::Show(None)) => Some(["name", "setting", "description"].map(text).into()),
        _ => None,
    }
}
