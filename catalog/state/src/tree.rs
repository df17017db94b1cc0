//! A persistent B+ tree whose nodes summarise the items under them, so that a search can pass over whole nodes.
//!
//! An edit copies only the nodes above the items that it touches. Two versions therefore share all the rest, and their
//! difference is found without visiting it.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;

/// The most items or children of a node.
const WIDEST: usize = 32;
/// One with fewer is joined to a neighbour.
const NARROWEST: usize = WIDEST / 4;

pub trait TreeItem: Clone {
    type Summary;

    /// No two items of a tree are equal.
    fn order(&self, other: &Self) -> Ordering;
    /// Of one or more neighbours, in order.
    fn summarize(items: &[Self]) -> Self::Summary;
    /// Likewise.
    fn unite(parts: &[&Self::Summary]) -> Self::Summary;
}

#[derive(Clone)]
pub struct Tree<T: TreeItem>(Option<Arc<Node<T>>>);

/// It has items if its height is zero, and otherwise children.
struct Node<T: TreeItem> {
    summary: T::Summary,
    height: u8,
    len: usize,
    first: T,
    items: Box<[T]>,
    children: Box<[Arc<Self>]>,
}

impl<T: TreeItem> Default for Tree<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: TreeItem> Tree<T> {
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |root| root.len)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Of all its items.
    pub fn summary(&self) -> Option<&T::Summary> {
        self.0.as_ref().map(|root| &root.summary)
    }

    /// Without the items that are equal to one of `removed`, and then with `added`. Both may be in any order.
    pub fn edited(&self, mut removed: Vec<T>, mut added: Vec<T>) -> Self {
        removed.sort_by(T::order);
        added.sort_by(T::order);
        let mut level = Vec::new();
        match &self.0 {
            Some(root) => root.edit(&removed, &added, &mut level),
            None => level.extend(Node::leaves(&added)),
        }
        while level.len() > 1 {
            level = Node::parents(&level).collect();
        }
        while let Some([only]) = level.first().map(|root| &*root.children) {
            level = vec![only.clone()];
        }
        Self(level.pop())
    }

    /// The items of which `is_before` holds must come first. Gives their number.
    pub fn partition_point(&self, is_before: impl Fn(&T) -> bool) -> usize {
        let (mut nodes, mut rank) = (self.0.as_slice(), 0);
        while let [passed @ .., node] = &nodes[..nodes.partition_point(|node| is_before(&node.first))] {
            rank += passed.iter().map(|node| node.len).sum::<usize>() + node.items.partition_point(&is_before);
            nodes = &node.children;
        }
        rank
    }

    /// `compare` says where an item lies from the one that is sought.
    pub fn find(&self, compare: impl Fn(&T) -> Ordering) -> Option<&T> {
        let mut node = self.0.as_ref()?;
        while node.height > 0 {
            node = node.children[..node.children.partition_point(|child| compare(&child.first).is_le())].last()?;
        }
        node.items.binary_search_by(compare).ok().map(|at| &node.items[at])
    }

    pub fn get(&self, rank: usize) -> Option<&T> {
        self.iter_from(rank).next()
    }

    pub fn iter(&self) -> TreeIter<'_, T> {
        self.iter_from(0)
    }

    /// Without the first `rank` items.
    pub fn iter_from(&self, mut rank: usize) -> TreeIter<'_, T> {
        let left = self.len().saturating_sub(rank);
        let (mut cursor, mut nodes) = (Cursor { above: Vec::new(), items: [].iter() }, self.0.as_slice().iter());
        while let Some(node) = nodes.next() {
            if rank >= node.len {
                rank -= node.len;
                continue;
            }
            cursor.above.push(std::mem::replace(&mut nodes, node.children.iter()));
            cursor.items = node.items.get(rank..).unwrap_or_default().iter();
        }
        TreeIter { cursor, left }
    }

    /// One that has entered no node yet.
    pub fn cursor(&self) -> Cursor<'_, T> {
        Cursor { above: vec![self.0.as_slice().iter()], items: [].iter() }
    }

    /// In order, every item of the leaves that `enters` lets it reach.
    pub fn search(&self, enters: impl Fn(&T::Summary) -> bool) -> impl Iterator<Item = &T> {
        let mut cursor = self.cursor();
        std::iter::from_fn(move || cursor.next_within(&enters))
    }

    /// The items that `later` lacks and those that it has gained. `is_same` is asked of items that are equal in order.
    pub fn difference<'a>(&'a self, later: &'a Self, is_same: impl Fn(&T, &T) -> bool) -> [Vec<&'a T>; 2] {
        let mut sides = [self, later].map(|tree| Vec::from_iter(tree.0.as_ref()));
        loop {
            let [old, new] = sides.each_ref().map(|side| BTreeSet::from_iter(side.iter().copied().map(Arc::as_ptr)));
            sides[0].retain(|node| !new.contains(&Arc::as_ptr(node)));
            sides[1].retain(|node| !old.contains(&Arc::as_ptr(node)));
            let Some(height @ 1..) = sides.iter().flatten().map(|node| node.height).max() else { break };
            for side in sides.iter_mut().filter(|side| side.first().is_some_and(|node| node.height == height)) {
                *side = side.iter().flat_map(|node| &node.children).collect();
            }
        }
        let [old, mut new] = sides.map(|leaves| leaves.into_iter().flat_map(|leaf| &leaf.items).peekable());
        let (mut lost, mut gained) = (Vec::new(), Vec::new());
        for item in old {
            gained.extend(std::iter::from_fn(|| new.next_if(|next| next.order(item).is_lt())));
            if new.next_if(|next| next.order(item).is_eq() && is_same(item, next)).is_none() {
                lost.push(item);
            }
        }
        gained.extend(new);
        [lost, gained]
    }
}

impl<T: TreeItem> Node<T> {
    fn leaves(items: &[T]) -> impl Iterator<Item = Arc<Self>> {
        even_groups(items).map(|items| {
            let (summary, first) = (T::summarize(items), items[0].clone());
            Arc::new(Self { summary, height: 0, len: items.len(), first, items: items.into(), children: [].into() })
        })
    }

    fn parents(nodes: &[Arc<Self>]) -> impl Iterator<Item = Arc<Self>> {
        even_groups(nodes).map(|children| {
            Arc::new(Self {
                summary: T::unite(&children.iter().map(|child| &child.summary).collect::<Vec<_>>()),
                height: children[0].height + 1,
                len: children.iter().map(|child| child.len).sum(),
                first: children[0].first.clone(),
                items: [].into(),
                children: children.into(),
            })
        })
    }

    /// Appends the nodes that take its place, which are of its height. The edits are in order.
    fn edit(&self, mut removed: &[T], mut added: &[T], out: &mut Vec<Arc<Self>>) {
        if self.height == 0 {
            let mut items = self.items.to_vec();
            for gone in removed {
                if let Ok(at) = items.binary_search_by(|item| item.order(gone)) {
                    items.remove(at);
                }
            }
            let (mut merged, mut rest) = (Vec::with_capacity(items.len() + added.len()), &items[..]);
            for new in added {
                merged.extend_from_slice(take_before(&mut rest, Some(new)));
                merged.push(new.clone());
            }
            merged.extend_from_slice(rest);
            return out.extend(Self::leaves(&merged));
        }
        let (mut children, mut next) = (Vec::with_capacity(WIDEST + 1), 0);
        while let Some(least) = removed.first().into_iter().chain(added.first()).min_by(|a, b| a.order(b)) {
            let at = self.children[1..].partition_point(|child| child.first.order(least).is_le());
            let end = self.children.get(at + 1).map(|following| &following.first);
            children.extend_from_slice(&self.children[next..at]);
            self.children[at].edit(take_before(&mut removed, end), take_before(&mut added, end), &mut children);
            next = at + 1;
        }
        children.extend_from_slice(&self.children[next..]);
        Self::join_narrow(&mut children);
        out.extend(Self::parents(&children));
    }

    fn join_narrow(nodes: &mut Vec<Arc<Self>>) {
        while nodes.len() > 1
            && let Some(narrow) = nodes.iter().position(|node| node.items.len() + node.children.len() < NARROWEST)
        {
            let at = narrow.min(nodes.len() - 2);
            let (left, right) = (&nodes[at], &nodes[at + 1]);
            let items = [&*left.items, &right.items].concat();
            let mut children = [&*left.children, &right.children].concat();
            // An only child had no neighbour until now.
            Self::join_narrow(&mut children);
            nodes.splice(at..at + 2, Self::leaves(&items).chain(Self::parents(&children)));
        }
    }
}

/// As few as fit in nodes.
fn even_groups<U>(all: &[U]) -> impl Iterator<Item = &[U]> {
    let groups = all.len().div_ceil(WIDEST);
    (0..groups).map(move |group| &all[group * all.len() / groups..(group + 1) * all.len() / groups])
}

/// Takes all of them if there is no `end`.
fn take_before<'a, T: TreeItem>(items: &mut &'a [T], end: Option<&T>) -> &'a [T] {
    let count = end.map_or(items.len(), |end| items.partition_point(|item| item.order(end).is_lt()));
    let before;
    (before, *items) = items.split_at(count);
    before
}

/// A place in a walk from the first item to the last.
#[derive(Clone)]
pub struct Cursor<'a, T: TreeItem> {
    /// The nodes yet to be visited at each height.
    above: Vec<slice::Iter<'a, Arc<Node<T>>>>,
    items: slice::Iter<'a, T>,
}

impl<'a, T: TreeItem> Cursor<'a, T> {
    /// Visits one node, and gives its items if it is a leaf that `enters` accepts. None at the end.
    pub fn step(&mut self, enters: impl FnOnce(&T::Summary) -> bool) -> Option<&'a [T]> {
        let node = loop {
            match self.above.last_mut()?.next() {
                Some(node) => break node,
                None => drop(self.above.pop()),
            }
        };
        if !enters(&node.summary) {
            return Some(&[]);
        }
        self.above.push(node.children.iter());
        Some(&node.items)
    }

    /// The next item under nodes that `enters` accepts.
    pub fn next_within(&mut self, enters: impl Fn(&T::Summary) -> bool) -> Option<&'a T> {
        while self.items.len() == 0 {
            self.items = self.step(&enters)?.iter();
        }
        self.items.next()
    }
}

#[derive(Clone)]
pub struct TreeIter<'a, T: TreeItem> {
    cursor: Cursor<'a, T>,
    left: usize,
}

impl<'a, T: TreeItem> Iterator for TreeIter<'a, T> {
    type Item = &'a T;

    fn next(&mut self) -> Option<&'a T> {
        self.left = self.left.checked_sub(1)?;
        self.cursor.next_within(|_| true)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T: TreeItem> ExactSizeIterator for TreeIter<'_, T> {}
