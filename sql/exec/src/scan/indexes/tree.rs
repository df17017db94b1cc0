//! A predicate as AND and OR over leaves, each of which gives a bitmap.
//!
//! There is no NOT, so the rows for which a leaf is true are all that counts, and a null needs no thought.

use std::ops::{BitAnd, BitOr};

use roaring::RoaringBitmap;

pub enum Tree<Leaf> {
    Leaf(Leaf),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl<Leaf> Tree<Leaf> {
    /// None if there are no parts.
    pub fn all(parts: Vec<Self>) -> Option<Self> {
        (!parts.is_empty()).then_some(Self::All(parts))
    }

    pub fn leaves(&self) -> Vec<&Leaf> {
        match self {
            Self::Leaf(leaf) => vec![leaf],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::leaves).collect(),
        }
    }

    pub fn evaluate(&self, bitmap: &impl Fn(&Leaf) -> RoaringBitmap) -> RoaringBitmap {
        match self {
            Self::Leaf(leaf) => bitmap(leaf),
            Self::All(parts) => {
                parts.iter().map(|part| part.evaluate(bitmap)).reduce(BitAnd::bitand).unwrap_or_default()
            }
            Self::Any(parts) => parts.iter().map(|part| part.evaluate(bitmap)).reduce(BitOr::bitor).unwrap_or_default(),
        }
    }

    /// What is left of it when no part may pass more than `limit` rows, and the most rows that this passes. `resolve`
    /// gives a leaf's stand-in and its count of rows. Clears `is_exact` if what is left may pass more than the whole.
    pub fn within<Other>(
        &self,
        limit: usize,
        is_exact: &mut bool,
        resolve: &impl Fn(&Leaf) -> Option<(Other, usize)>,
    ) -> Option<(Tree<Other>, usize)> {
        let mut each = |part: &Self| part.within(limit, is_exact, resolve);
        let left = match self {
            Self::Leaf(leaf) => resolve(leaf).map(|(other, rows)| (Tree::Leaf(other), rows)),
            Self::All(parts) => {
                let (parts, rows): (Vec<_>, Vec<_>) = parts.iter().filter_map(each).unzip();
                Tree::all(parts).zip(rows.into_iter().min())
            }
            Self::Any(parts) => {
                let parts: Option<(Vec<_>, Vec<_>)> = parts.iter().map(&mut each).collect();
                parts.map(|(parts, rows)| (Tree::Any(parts), rows.into_iter().sum()))
            }
        };
        let left = left.filter(|(_, rows)| *rows <= limit);
        *is_exact &= left.is_some();
        left
    }
}
