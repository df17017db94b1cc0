//! A constant part of each value of a column, or a question about each, as a column of its own.
//!
//! No access can fail, and each gives null for a null. So a scan may supply one for rows that the query would never
//! have asked it of, and below an outer join.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use fulmar_types::Type;

use super::{ArrayAccess, Children, Computed, Form, Layout, Step, array, json};
use crate::{Column, ColumnEntry};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Access {
    Json(Vec<Step>, Form),
    /// Of a type that [`can_split`](super::can_split).
    Array(ArrayAccess),
}

/// How to make an access's column from some of the children of one file's column.
pub struct Reading {
    /// Their numbers.
    pub children: Vec<usize>,
    make: Box<dyn FnOnce(Children) -> Arc<Column> + Send + Sync>,
}

impl Reading {
    pub(super) fn new(
        children: impl IntoIterator<Item = usize>,
        make: impl FnOnce(Children) -> Arc<Column> + Send + Sync + 'static,
    ) -> Self {
        Self { children: children.into_iter().collect(), make: Box::new(make) }
    }

    /// A child that is the column as it stands.
    pub(super) fn direct(number: usize) -> Self {
        Self::new([number], move |children| children.at(number).clone())
    }

    /// `loaded` has a column for each of `children`.
    pub fn column(self, loaded: Vec<Arc<Column>>) -> Arc<Column> {
        let mut children = vec![None; self.children.iter().max().map_or(0, |last| last + 1)];
        self.children.iter().zip(loaded).for_each(|(&number, child)| children[number] = Some(child));
        (self.make)(Children(children))
    }
}

impl Access {
    /// Of its values, on a column of type `parent`.
    pub fn ty(&self, parent: Type) -> Type {
        match self {
            Self::Json(_, form) => form.ty(),
            Self::Array(access) => access.ty(parent),
        }
    }

    /// Its values for a canonical array of whole ones.
    pub fn compute(&self, values: &ArrayRef, parent: Type) -> ArrayRef {
        match self {
            Self::Json(path, form) => json::compute(values.as_binary_view(), path, form),
            Self::Array(access) => access.compute(values, parent),
        }
    }

    /// None if the column is stored whole.
    pub fn reading(&self, entry: &ColumnEntry) -> Option<Reading> {
        let (shreds, rows) = (entry.shreds.as_ref()?, entry.zone.rows as usize);
        match (self, &shreds.layout) {
            (Self::Json(path, form), Layout::Json(leaves)) => {
                Some(json::reading(leaves, &shreds.children, rows, path, form))
            }
            (Self::Array(access), Layout::Array) => Some(array::reading(access, entry.ty, rows)),
            _ => None,
        }
    }

    /// Its column, from whole values.
    pub fn over(&self, parent: Arc<Column>) -> Arc<Column> {
        let (access, ty, rows) = (self.clone(), self.ty(parent.ty()), parent.rows());
        let computed = match self {
            Self::Json(_, Form::Sieve(_)) => Computed::Unknown,
            _ => Computed::part(None, move |rows, chosen| access.compute(&parent.read(rows, chosen), parent.ty())),
        };
        computed.into_column(ty, rows)
    }
}
