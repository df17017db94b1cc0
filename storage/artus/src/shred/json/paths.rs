//! Chooses a file's leaves from a sample of its documents, with a bound on the work whatever they hold.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arrow_array::{Array, BinaryViewArray};
use fulmar_types::json::Node;

use super::access::as_index;
use super::cell::root;
use super::{MAX_DEPTH, precedes};

const SAMPLE_ROWS: usize = 1024;
/// How many members of one document, and of one of its objects, are counted.
const DOCUMENT_MEMBERS: usize = 512;
const OBJECT_MEMBERS: usize = 128;
/// A path is frequent if one row in this many has it. A child costs some bits for each row that lacks it.
const RAREST: usize = 16;
const MAX_LEAVES: usize = 64;
/// Paths are kept in the header.
const MAX_KEY_BYTES: usize = 64;

/// What the sample has at one path.
#[derive(Default)]
struct Tally<'a> {
    values: usize,
    objects: usize,
    below: BTreeMap<&'a str, Tally<'a>>,
}

impl<'a> Tally<'a> {
    fn add(&mut self, node: Node<'a>, depth: usize, budget: &mut usize) {
        self.values += 1;
        let Some(members) = node.as_object().filter(|_| depth < MAX_DEPTH) else { return };
        self.objects += 1;
        let counted = members.len().min(OBJECT_MEMBERS).min(*budget);
        *budget -= counted;
        // `#>` takes such a key for an index in the rows that have an array there, which a leaf would not show.
        let is_eligible = |key: &str| key.len() <= MAX_KEY_BYTES && as_index(key).is_none();
        for (key, value) in members.iter().take(counted).filter(|(key, _)| is_eligible(key)) {
            self.below.entry(key).or_default().add(value, depth + 1, budget);
        }
    }

    /// Adds each leaf under `path`, with its count.
    fn leaves(&self, least: usize, path: &[String], found: &mut Vec<(usize, Vec<String>)>) {
        for (&key, tally) in self.below.iter().filter(|(_, tally)| tally.values >= least) {
            let (path, before) = ([path, &[key.to_owned()]].concat(), found.len());
            if 2 * tally.objects > tally.values {
                tally.leaves(least, &path, found);
            }
            if found.len() == before {
                found.push((tally.values, path));
            }
        }
    }
}

/// In the order of a document's keys.
pub fn choose(documents: &BinaryViewArray) -> Vec<Vec<String>> {
    let (mut top, stride) = (Tally::default(), documents.len().div_ceil(SAMPLE_ROWS).max(1));
    // At a place in each stride that varies, or kinds of document that take turns would be missed.
    let jitter = |start: usize| ((start as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % stride;
    let rows = (0..documents.len()).step_by(stride).map(|start| start + jitter(start));
    for row in rows.filter(|&row| row < documents.len() && documents.is_valid(row)) {
        root(documents.value(row)).into_iter().for_each(|node| top.add(node, 0, &mut { DOCUMENT_MEMBERS }));
    }
    let mut found = Vec::new();
    top.leaves(documents.len().div_ceil(stride * RAREST), &[], &mut found);
    found.sort_by_key(|(count, path)| (Reverse(*count), path.len()));
    let mut paths: Vec<_> = found.into_iter().take(MAX_LEAVES).map(|(_, path)| path).collect();
    paths.sort_by(|left, right| precedes(right, left).cmp(&precedes(left, right)));
    paths
}
