//! Enumerated types.
//!
//! A value is stored as its label's rank, which never changes. So a label can be renamed, or added between two others,
//! with no change to any row, and enums sort and prune as integers do.

use serde::{Deserialize, Serialize};

use crate::SchemaId;

/// Between the ranks of labels that are added at either end.
const RANK_GAP: i64 = 1 << 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EnumType {
    pub oid: u32,
    pub schema: SchemaId,
    pub name: String,
    /// In order of rank.
    pub labels: Vec<Label>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub oid: u32,
    pub rank: i64,
    pub text: String,
}

impl EnumType {
    pub fn label(&self, rank: i64) -> Option<&str> {
        self.labels.binary_search_by_key(&rank, |label| label.rank).ok().map(|found| &*self.labels[found].text)
    }

    pub fn rank(&self, text: &str) -> Option<i64> {
        self.labels.iter().find(|label| label.text == text).map(|label| label.rank)
    }

    /// For a new label that is to have this position. `None` if no rank is left there, which takes 40 labels added
    /// in one gap.
    pub fn free_rank(&self, position: usize) -> Option<i64> {
        let rank_at = |position: usize| self.labels.get(position).map(|label| label.rank);
        match (position.checked_sub(1).and_then(rank_at), rank_at(position)) {
            (None, None) => Some(0),
            (Some(before), None) => before.checked_add(RANK_GAP),
            (None, Some(after)) => after.checked_sub(RANK_GAP),
            (Some(before), Some(after)) => (after - before > 1).then(|| before.midpoint(after)),
        }
    }
}
