//! Whatever `pg_class` lists.

use std::borrow::Cow;
use std::sync::Arc;

use fulmar_state::{Column, Index, IndexTerm, Piece, SchemaId, Securable, Sequence, Table, Template, UniqueKey, View};
use fulmar_types::Type;

use crate::SystemTable;

#[derive(Clone, Copy, Debug)]
pub enum Relation<'a> {
    System(&'static SystemTable),
    /// Or a materialized view.
    Table(&'a Arc<Table>),
    View(&'a Arc<View>),
    Sequence(&'a Arc<Sequence>),
    Index(TableIndex<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelationKind {
    Table,
    View,
    MaterializedView,
    Sequence,
    Index,
}

impl RelationKind {
    /// `relkind`.
    pub(crate) fn letter(self) -> char {
        match self {
            Self::Table => 'r',
            Self::View => 'v',
            Self::MaterializedView => 'm',
            Self::Sequence => 'S',
            Self::Index => 'i',
        }
    }
}

/// A column as `pg_attribute` has it.
pub(crate) struct Attribute<'a> {
    pub number: i16,
    pub name: Cow<'a, str>,
    pub ty: Type,
    /// `None` in a sequence or an index.
    pub column: Option<&'a Column>,
}

impl<'a> Relation<'a> {
    pub fn oid(self) -> u32 {
        match self {
            Self::System(system) => system.table.id.0,
            Self::Table(table) => table.id.0,
            Self::View(view) => view.id.0,
            Self::Sequence(sequence) => sequence.id.0,
            Self::Index(index) => index.oid,
        }
    }

    pub fn schema(self) -> SchemaId {
        match self {
            Self::System(system) => system.table.schema,
            Self::Table(table) | Self::Index(TableIndex { table, .. }) => table.schema,
            Self::View(view) => view.schema,
            Self::Sequence(sequence) => sequence.schema,
        }
    }

    pub fn name(self) -> &'a str {
        match self {
            Self::System(system) => &system.table.name,
            Self::Table(table) => &table.name,
            Self::View(view) => &view.name,
            Self::Sequence(sequence) => &sequence.name,
            Self::Index(index) => index.name,
        }
    }

    pub fn kind(self) -> RelationKind {
        match self {
            Self::System(system) if system.is_view => RelationKind::View,
            Self::Table(table) if table.materialized.is_some() => RelationKind::MaterializedView,
            Self::System(_) | Self::Table(_) => RelationKind::Table,
            Self::View(_) => RelationKind::View,
            Self::Sequence(_) => RelationKind::Sequence,
            Self::Index(_) => RelationKind::Index,
        }
    }

    /// One of the catalog's, materialized or not.
    pub(crate) fn table(self) -> Option<&'a Table> {
        if let Self::Table(table) = self { Some(table) } else { None }
    }

    /// Whether INSERT, UPDATE and DELETE can name it.
    pub(crate) fn is_writable(self) -> bool {
        self.table().is_some_and(|table| table.materialized.is_none())
    }

    /// That of a view of either kind.
    pub(crate) fn query(self) -> Option<&'a Template> {
        match self {
            Self::View(view) => Some(&view.query),
            _ => self.table()?.materialized.as_ref().map(|view| &view.query),
        }
    }

    /// That of the rule that PostgreSQL keeps a view's query in.
    pub(crate) fn rule_oid(self) -> u32 {
        self.oid() + 3
    }

    pub(crate) fn securable(self) -> Securable {
        if let Self::Sequence(_) = self { Securable::Sequence } else { Securable::Table }
    }

    /// The OIDs of the type of its rows, and of the array of that.
    pub fn row_types(self) -> Option<(u32, u32)> {
        match self {
            Self::System(system) => Some((system.row_type, system.array_type)),
            Self::Table(_) | Self::View(_) => Some((self.oid() + 1, self.oid() + 2)),
            Self::Sequence(_) | Self::Index(_) => None,
        }
    }

    /// Those of a table or a view that `*` gives.
    pub(crate) fn columns(self) -> impl Iterator<Item = &'a Column> {
        let columns: &[Column] = match self {
            Self::System(system) => &system.table.columns,
            Self::Table(table) => &table.columns,
            Self::View(view) => &view.columns,
            Self::Sequence(_) | Self::Index(_) => &[],
        };
        columns.iter().filter(|column| !column.hidden)
    }

    pub(crate) fn attributes(self) -> Vec<Attribute<'a>> {
        let plain = match self {
            Self::Sequence(_) => {
                let columns = [("last_value", Type::Int8), ("log_cnt", Type::Int8), ("is_called", Type::Bool)];
                columns.map(|(name, ty)| (name.into(), ty)).into()
            }
            Self::Index(index) => index.columns(),
            _ => Vec::new(),
        };
        let plain = plain.into_iter().zip(1..).map(|((name, ty), number)| Attribute { number, name, ty, column: None });
        let own = |column: &'a Column| Attribute {
            number: column.id as i16,
            name: column.name.as_str().into(),
            ty: column.ty,
            column: Some(column),
        };
        plain.chain(self.columns().map(own)).collect()
    }

    /// The numbers that its dropped columns had, and those of the columns that only its indexes use.
    pub(crate) fn vacant_numbers(self) -> impl Iterator<Item = u32> {
        let mut live: Vec<_> = self.columns().map(|column| column.id).collect();
        live.sort_unstable();
        (1..self.table().map_or(0, |table| table.next_column_id)).filter(move |id| live.binary_search(id).is_err())
    }
}

/// That of `CREATE INDEX`, or of a key.
#[derive(Clone, Copy, Debug)]
pub struct TableIndex<'a> {
    pub table: &'a Arc<Table>,
    pub oid: u32,
    pub name: &'a str,
}

impl<'a> TableIndex<'a> {
    pub(crate) fn all_of(table: &'a Arc<Table>) -> impl Iterator<Item = Self> {
        let keys = table.keys.iter().filter(|key| table.indexes.iter().all(|index| index.oid != key.oid));
        let declared = table.indexes.iter().map(|index| (index.oid, &index.name));
        keys.map(|key| (key.oid, &key.name)).chain(declared).map(move |(oid, name)| Self { table, oid, name })
    }

    pub fn definition(self) -> Index {
        self.table.all_indexes().find(|index| index.oid == self.oid).expect("the index was found in this table")
    }

    /// What enforces it, if it is unique.
    pub fn key(self) -> Option<&'a UniqueKey> {
        self.table.keys.iter().find(|key| key.oid == self.oid)
    }

    /// Its keys and then what it includes, with names that differ.
    pub(crate) fn columns(self) -> Vec<(Cow<'a, str>, Type)> {
        let Index { keys, include, .. } = self.definition();
        let mut columns = Vec::<(Cow<'a, str>, Type)>::new();
        for term in keys.into_iter().map(|key| key.term).chain(include.into_iter().map(IndexTerm::Column)) {
            let (stem, ty): (Cow<'a, str>, _) = match term {
                IndexTerm::Column(id) => {
                    let Some(position) = self.table.position_of_id(id) else { continue };
                    (self.table.columns[position].name.as_str().into(), self.table.columns[position].ty)
                }
                IndexTerm::Expression(expression, ty) => (called_function(&expression.pieces).to_owned().into(), ty),
            };
            let (mut name, mut suffix) = (stem.clone(), 0);
            while columns.iter().any(|(taken, _)| *taken == name) {
                suffix += 1;
                name = format!("{stem}{suffix}").into();
            }
            columns.push((name, ty));
        }
        columns
    }
}

/// PostgreSQL names an indexed expression for the function that it calls.
pub fn called_function(pieces: &[Piece]) -> &str {
    let is_name =
        |name: &&str| !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let Some(Piece::Text(text)) = pieces.first() else { return "expr" };
    text.split_once('(').map(|(name, _)| name).filter(is_name).unwrap_or("expr")
}
