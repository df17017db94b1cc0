//! Aggregate tables: facts are appended blindly, and merged by key when they are read or rewritten.
//!
//! Every measure is commutative and associative over [`partial`] values and cannot fail, so any files may be merged
//! in any order without changing an answer. A file holds each key once. Values take their declared types only on
//! their way to a query. `docs/aggregate-tables.md` describes what users see.
//!
//! | module | job |
//! | --- | --- |
//! | `partial`, `exact` | the measures' algebra; sums that neither round nor overflow |
//! | `stored` | a measure's two forms in a file |
//! | `groups`, `facts`, `kernels` | folding columns by key |
//! | `collapse`, `totals` | one row for each key of a new file; the digest that checks a merge |
//! | `key_run`, `fresh_index`, `seek` | merged seeks, and the facts that a DELETE removes |
//! | `fresh_run`, `scan`, `source`, `slicer`, `slice` | merged scans |
//! | `absorb`, `seek_facts` | scans and seeks that need no merge |
//! | `rows` | a merged scan as plain batches, for tests |

mod absorb;
mod collapse;
mod exact;
mod facts;
mod fresh_index;
mod fresh_run;
mod groups;
mod kernels;
mod key_run;
mod partial;
#[cfg(test)]
mod rows;
mod scan;
mod seek;
mod seek_facts;
mod slice;
mod slicer;
mod source;
mod stored;
mod totals;

use std::sync::OnceLock;

pub(crate) use collapse::{collapse, narrow};
pub(crate) use facts::inputs_of;
use fulmar_state::Fresh;
use fulmar_types::Result;
pub(crate) use scan::key_tests;
pub use scan::{MergedScan, Overlaps};
pub(crate) use seek::{fact_ids, needs_merging, seek_merged};
pub(crate) use seek_facts::{Room, visit_fresh_facts};
pub use slice::{Merged, Overflow};
pub(crate) use stored::{is_partial, partial_zone, stored_type};
pub(crate) use totals::Totals;

use crate::read::Part;

/// Works out what the first seek in a new list of files otherwise would.
pub(crate) async fn prepare_seeks(part: Part<'_>) -> Result<()> {
    if part.layout.table.is_aggregate() {
        // With fresh facts the answer would be known without a look at the files.
        needs_merging(&[Some(Part { fresh: &Fresh::default(), ..part }), None]);
        fresh_index::FreshFacts::index(part).await?;
    }
    Ok(())
}

/// What readers of one list of files have worked out, kept for the next.
#[derive(Default)]
pub(crate) struct MergeCaches {
    /// Whether the files hold each key once, in the declared types.
    is_compact: OnceLock<bool>,
    fresh_index: fresh_index::FreshIndex,
    fresh_run: fresh_run::LatestRun,
    alignments: slice::Alignments,
}

impl MergeCaches {
    /// Takes over what still holds from the table's last list of files, under the same definition.
    pub fn inherit(&self, earlier: &Self, fresh: &Fresh) {
        self.fresh_index.inherit(&earlier.fresh_index, fresh.rows());
    }
}
