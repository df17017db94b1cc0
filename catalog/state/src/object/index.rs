//! Indexes, as they were declared. A unique one is enforced by the [`UniqueKey`] that has its OID.

use serde::{Deserialize, Serialize};

use crate::{Reference, Table, TableId, Template, UniqueKey};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub oid: u32,
    pub name: String,
    /// Such as `btree`.
    pub method: String,
    pub unique: bool,
    pub keys: Vec<IndexKey>,
    /// Column ids.
    pub include: Vec<u32>,
    pub predicate: Option<Template>,
    pub parameters: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexKey {
    pub term: IndexTerm,
    /// Unless it is the type's default.
    pub operator_class: Option<String>,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum IndexTerm {
    /// By id.
    Column(u32),
    Expression(Template, fulmar_types::Type),
}

impl Index {
    /// The ids of the columns that it has files invert. A unique index is served by its key.
    pub fn inverted_columns(&self) -> impl Iterator<Item = u32> {
        let is_inverted = matches!(&*self.method, "btree" | "hash") && !self.unique && self.predicate.is_none();
        self.keys.iter().filter_map(move |key| match key.term {
            IndexTerm::Column(id) if is_inverted => Some(id),
            _ => None,
        })
    }

    pub fn references(&self, table: TableId) -> Vec<Reference> {
        let column = |&id: &u32| Reference { oid: table.0, column: Some(id) };
        let mut references: Vec<_> = self.include.iter().map(column).collect();
        for key in &self.keys {
            match &key.term {
                IndexTerm::Column(id) => references.push(column(id)),
                IndexTerm::Expression(expression, _) => references.extend(expression.references()),
            }
        }
        references.extend(self.predicate.iter().flat_map(Template::references));
        references
    }
}

impl Table {
    /// The columns that each new file has an inverted index of. A measure has none, since a file holds only part of it.
    pub fn indexed_positions(&self) -> Vec<usize> {
        let positions = self.indexes.iter().flat_map(Index::inverted_columns).filter_map(|id| self.position_of_id(id));
        let mut positions: Vec<_> = positions.filter(|&position| self.columns[position].measure.is_none()).collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }

    pub fn indexed_ids(&self) -> Vec<u32> {
        self.indexed_positions().into_iter().map(|position| self.columns[position].id).collect()
    }

    /// Those of `CREATE INDEX`, and one for each key that has none of those.
    pub fn all_indexes(&self) -> impl Iterator<Item = Index> {
        let implied = self.keys.iter().filter(|key| self.indexes.iter().all(|index| index.oid != key.oid));
        implied.map(|key| self.index_of(key)).chain(self.indexes.iter().cloned())
    }

    fn index_of(&self, key: &UniqueKey) -> Index {
        let ascending = |&position: &usize| IndexKey {
            term: IndexTerm::Column(self.columns[position].id),
            operator_class: None,
            descending: false,
            nulls_first: false,
        };
        Index {
            oid: key.oid,
            name: key.name.clone(),
            method: "btree".into(),
            unique: true,
            keys: key.columns.iter().map(ascending).collect(),
            include: Vec::new(),
            predicate: None,
            parameters: Vec::new(),
        }
    }
}
