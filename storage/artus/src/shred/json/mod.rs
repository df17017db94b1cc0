//! The children of a jsonb column, and joining documents from them.
//!
//! A *leaf* is a frequent path through objects. Whatever a document has there is taken out, key and all, and goes to
//! exactly one of the leaf's children. The objects on the way stay in the *rest*, even if that leaves them empty. So a
//! leaf's children alone say what is at its path, and the rest alone what is at any path that meets no leaf.

mod access;
mod cell;
mod paths;
mod split;

use std::sync::Arc;

pub use access::{Form, Step, compute, reading};
use arrow_array::ArrayRef;
use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use cell::{Cell, Cells, root};
use fulmar_types::json::{Builder, Node, key_order};
use fulmar_types::{Jsonb, Result, Type, Value};
use serde::{Deserialize, Serialize};
pub(super) use split::split;

use super::{Child, Children};
use crate::ColumnEntry;

/// A child that says whether each document is an object.
const IS_OBJECT: usize = 0;
const REST: usize = 1;

/// The most keys in a leaf's path.
const MAX_DEPTH: usize = 5;
/// Those of a decimal that is held in 64 bits.
const DIGITS: u8 = 18;

/// Children are named by number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaf {
    path: Vec<String>,
    /// The values of the commonest kind: `text`, `boolean`, `bigint` or `numeric(18, s)`.
    values: Option<usize>,
    /// Each decimal's own scale, unless all are spelt with the child's.
    scales: Option<usize>,
    /// Every other value, JSON's null too, as jsonb.
    others: Option<usize>,
}

impl Leaf {
    fn children(&self) -> impl Iterator<Item = usize> + use<> {
        [self.values, self.scales, self.others].into_iter().flatten()
    }
}

/// Leaves come in the order of a document's keys, and none lies under another.
fn precedes(left: &[String], right: &[String]) -> bool {
    let mut orders = left.iter().zip(right).map(|(left, right)| key_order(left.as_bytes(), right.as_bytes()));
    orders.find(|order| order.is_ne()).is_some_and(|order| order.is_lt())
}

pub(super) fn fits(leaves: &[Leaf], children: &[Child], parent: &ColumnEntry) -> bool {
    let ty = |number: usize| children.get(number).map(|child| child.ty);
    let is_value = |ty: Type| {
        matches!(ty, Type::Text | Type::Bool | Type::Int8) || matches!(ty.fixed_decimal(), Some((DIGITS, _)))
    };
    let is_sound = |leaf: &Leaf| {
        (1..=MAX_DEPTH).contains(&leaf.path.len())
            && leaf.values.is_none_or(|number| ty(number).is_some_and(is_value))
            && leaf.scales.is_none_or(|number| ty(number) == Some(Type::Int2))
            && leaf.others.is_none_or(|number| ty(number) == Some(Type::Jsonb))
    };
    (parent.ty, ty(IS_OBJECT), ty(REST)) == (Type::Jsonb, Some(Type::Bool), Some(Type::Jsonb))
        && children.iter().all(|child| child.zone.rows == parent.zone.rows)
        && children[..=REST].iter().all(|child| child.zone.nulls == parent.zone.nulls)
        && leaves.iter().all(is_sound)
        && leaves.is_sorted_by(|left, right| precedes(&left.path, &right.path))
}

pub(super) fn name(leaves: &[Leaf], number: usize) -> String {
    let Some(leaf) = leaves.iter().find(|leaf| leaf.children().any(|child| child == number)) else {
        return if number == IS_OBJECT { "is an object" } else { "the rest" }.into();
    };
    let path = leaf.path.iter().map(|key| format!("{key:?}")).collect::<Vec<_>>().join(".");
    match Some(number) {
        child if child == leaf.values => path,
        child if child == leaf.scales => format!("{path}, scales"),
        _ => format!("{path}, other values"),
    }
}

/// The leaves whose paths go on with one key.
#[derive(Debug)]
struct Branch {
    key: String,
    below: Below,
}

#[derive(Debug)]
enum Below {
    /// By its place among the leaves.
    Leaf(usize),
    Object(Vec<Branch>),
}

/// `paths` are in order, and the first is that of leaf `first`.
fn branches(paths: &[&[String]], mut first: usize) -> Vec<Branch> {
    let branch = |group: &[&[String]]| {
        let below = match group[0].len() {
            1 => Below::Leaf(first),
            _ => Below::Object(branches(&group.iter().map(|path| &path[1..]).collect::<Vec<_>>(), first)),
        };
        first += group.len();
        Branch { key: group[0][0].clone(), below }
    };
    paths.chunk_by(|left, right| left[0] == right[0]).map(branch).collect()
}

/// Puts some leaves back into the rest.
#[derive(Debug)]
pub struct Joiner {
    leaves: Vec<Leaf>,
    branches: Vec<Branch>,
}

impl Joiner {
    pub fn new(leaves: Vec<Leaf>) -> Self {
        let branches = branches(&leaves.iter().map(|leaf| &leaf.path[..]).collect::<Vec<_>>(), 0);
        Self { leaves, branches }
    }

    /// `children` has the same rows of the rest and of the leaves' children, by number.
    pub fn join(&self, children: &[Option<ArrayRef>]) -> ArrayRef {
        let rest = children[REST].as_ref().expect("the rest is read");
        let cells: Vec<_> = self.leaves.iter().map(|leaf| Cells::new(leaf, children)).collect();
        let (mut documents, mut builder) = (BinaryViewBuilder::with_capacity(rest.len()), Builder::default());
        for (row, rest) in rest.as_binary_view().iter().enumerate() {
            let cell = |leaf: usize| cells[leaf].get(row);
            match rest.and_then(root) {
                Some(rest) => {
                    documents.append_option(builder.rebuild(|out| restore(rest, &self.branches, &cell, out)).ok())
                }
                None => documents.append_null(),
            }
        }
        Arc::new(documents.finish())
    }

    pub(super) fn get(&self, children: &Children, row: usize) -> Value {
        let Value::Jsonb(rest) = children.at(REST).get(row) else { return Value::Null };
        let value = |child: Option<usize>| child.map_or(Value::Null, |number| children.at(number).get(row));
        let values: Vec<_> =
            self.leaves.iter().map(|leaf| [leaf.values, leaf.scales, leaf.others].map(value)).collect();
        let cell = |leaf: usize| Cell::of_values(&values[leaf]);
        Jsonb::build(|out| restore(rest.root(), &self.branches, &cell, out)).map_or(Value::Null, Value::Jsonb)
    }
}

/// Fails only for children that no document was split into.
fn restore<'a>(
    rest: Node<'_>,
    branches: &[Branch],
    cell: &impl Fn(usize) -> Cell<'a>,
    out: &mut Builder,
) -> Result<()> {
    let Some(members) = rest.as_object() else { return out.node(rest) };
    let mut members = members.iter().peekable();
    out.begin_object()?;
    for Branch { key, below } in branches {
        while let Some((key, value)) = members.next_if(|(other, _)| key_order(other.as_bytes(), key.as_bytes()).is_lt())
        {
            out.member(key, value)?;
        }
        match below {
            Below::Leaf(leaf) => {
                let cell = cell(*leaf);
                if !matches!(cell, Cell::Missing) {
                    out.key(key);
                    cell.write(out)?;
                }
            }
            Below::Object(branches) => {
                if let Some((_, value)) = members.next_if(|(other, _)| other == key) {
                    out.key(key);
                    restore(value, branches, cell, out)?;
                }
            }
        }
    }
    members.try_for_each(|(key, value)| out.member(key, value))?;
    out.end()
}
