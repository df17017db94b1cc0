//! The system's tables and views: their columns, read from `data/`, and who fills each.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow_array::RecordBatch;
use fulmar_state::{Column, SchemaId, Table, TableDefinition, TableId};
use fulmar_types::{Result, Type};

use crate::built_in::{lines, number};
use crate::declare::{Basis, Filler, Rows};
use crate::{Source, fulmar, information_schema, pg_catalog};

pub(crate) const SCHEMAS: [(SchemaId, &str, &[Filler]); 3] = [
    (SchemaId::PG_CATALOG, include_str!("../data/pg_catalog.txt"), pg_catalog::FILLERS),
    (SchemaId::INFORMATION_SCHEMA, include_str!("../data/information_schema.txt"), information_schema::FILLERS),
    (SchemaId::FULMAR, include_str!("../data/fulmar.txt"), fulmar::FILLERS),
];

/// In order of OID.
static TABLES: LazyLock<Vec<SystemTable>> = LazyLock::new(|| {
    let mut tables = Vec::new();
    for (schema, shapes, fillers) in SCHEMAS {
        let mut words = lines(shapes).flatten().peekable();
        while let Some(kind) = words.next() {
            let head = [kind; 4].map(|_| words.next().expect("a relation has a name and three OIDs"));
            let columns = std::iter::from_fn(|| words.next_if(|word| word.contains(':'))).map(column).collect();
            tables.push(SystemTable::new(schema, kind, head, columns, fillers));
        }
    }
    tables.sort_by_key(|system| system.table.id);
    tables
});

static BY_NAME: LazyLock<HashMap<(SchemaId, &str), u32>> = LazyLock::new(|| {
    TABLES.iter().map(|SystemTable { table, .. }| ((table.schema, table.name.as_str()), table.id.0)).collect()
});

pub struct SystemTable {
    /// Its id is its OID, which is below those of the catalog's tables.
    pub table: Arc<Table>,
    /// Whether PostgreSQL has it as a view.
    pub is_view: bool,
    /// Whether its rows are the same in every database.
    pub(crate) is_shared: bool,
    pub(crate) row_type: u32,
    pub(crate) array_type: u32,
    /// `None` for one about a feature that Fulmar lacks, which is empty.
    filler: Option<&'static Filler>,
}

impl SystemTable {
    fn new(
        schema: SchemaId,
        kind: &str,
        head: [&str; 4],
        mut columns: Vec<Column>,
        fillers: &'static [Filler],
    ) -> Self {
        let [name, oid, row_type, array_type] = head;
        if kind != "view" {
            let hidden = |(name, ty)| Column { hidden: true, not_null: true, ..Column::new(name, ty) };
            columns.extend([("tableoid", Type::Oid), ("xmin", Type::Xid)].map(hidden));
        }
        let definition = TableDefinition { schema, name: name.into(), columns, ..Default::default() };
        Self {
            table: Arc::new(Table::new(TableId(number(oid)), schema, definition)),
            is_view: kind == "view",
            is_shared: kind == "shared",
            row_type: number(row_type),
            array_type: number(array_type),
            filler: fillers.iter().find(|filler| filler.table == name),
        }
    }

    pub(crate) fn all() -> &'static [Self] {
        &TABLES
    }

    pub fn named(schema: SchemaId, name: &str) -> Option<&'static Self> {
        Self::with_oid(*BY_NAME.get(&(schema, name))?)
    }

    pub fn with_oid(oid: u32) -> Option<&'static Self> {
        TABLES.binary_search_by_key(&oid, |system| system.table.id.0).ok().map(|position| &TABLES[position])
    }

    /// Whether it describes the running servers, so that no commit bears on its rows.
    pub fn is_live(&self) -> bool {
        self.basis() == Basis::Live
    }

    pub fn depends_on_reader(&self) -> bool {
        !matches!(self.basis(), Basis::Definitions | Basis::Sizes)
    }

    pub(crate) fn basis(&self) -> Basis {
        self.filler.map_or(Basis::Definitions, |filler| filler.basis)
    }

    pub(crate) fn rows(&self, source: Source<'_>) -> Result<Vec<RecordBatch>> {
        let Some(filler) = self.filler else { return Ok(Vec::new()) };
        let mut rows = Rows::new(self.table.clone());
        (filler.fill)(source, &mut rows)?;
        rows.finish()
    }
}

impl fmt::Debug for SystemTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table.name)
    }
}

/// From `name:type`, which ends in `!` if it is never null.
fn column(word: &str) -> Column {
    let (name, ty) = word.trim_end_matches('!').split_once(':').expect("a column has a type");
    Column { not_null: word.ends_with('!'), ..Column::new(name, Type::named(ty).expect("the type is built in")) }
}
