//! A layout's files in the catalog's order, whether they are in a list or in trees.

use std::slice;
use std::sync::Arc;

use fulmar_state::{DataFile, TreeIter};

use super::forest::{Entry, Forest};
use crate::files::{Cache, LazyFile, StoredFile};

pub(crate) enum LaidFiles {
    Few(Vec<StoredFile>),
    Many(Forest),
}

/// A file that may not have been opened yet.
#[derive(Clone, Copy)]
pub(crate) enum Laid<'a> {
    Open(&'a StoredFile),
    Lazy(&'a LazyFile),
}

impl<'a> Laid<'a> {
    pub fn meta(self) -> &'a Arc<DataFile> {
        match self {
            Self::Open(file) => &file.meta,
            Self::Lazy(file) => &file.meta,
        }
    }

    pub fn open(self) -> &'a StoredFile {
        match self {
            Self::Open(file) => file,
            Self::Lazy(file) => &file.opened().file,
        }
    }
}

impl LaidFiles {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Few(files) => files.is_empty(),
            Self::Many(forest) => forest.files().is_empty(),
        }
    }

    /// Opens each as it is reached.
    pub fn iter(&self) -> OpenedFiles<'_> {
        OpenedFiles(self.unopened())
    }

    pub fn to_vec(&self) -> Vec<StoredFile> {
        self.iter().cloned().collect()
    }

    /// For a walk that will read few of them.
    pub fn unopened(&self) -> UnopenedFiles<'_> {
        match self {
            Self::Few(files) => UnopenedFiles { few: files.iter(), many: None },
            Self::Many(forest) => UnopenedFiles { few: [].iter(), many: Some(forest.files().iter()) },
        }
    }

    pub(super) fn cache(&self) -> Option<&Cache> {
        match self {
            Self::Few(files) => files.first().map(|file| &*file.open.cache),
            Self::Many(forest) => Some(&forest.opener.cache),
        }
    }
}

impl<'a> IntoIterator for &'a LaidFiles {
    type Item = &'a StoredFile;
    type IntoIter = OpenedFiles<'a>;

    fn into_iter(self) -> OpenedFiles<'a> {
        self.iter()
    }
}

#[derive(Clone)]
pub(crate) struct UnopenedFiles<'a> {
    few: slice::Iter<'a, StoredFile>,
    many: Option<TreeIter<'a, Entry>>,
}

impl<'a> Iterator for UnopenedFiles<'a> {
    type Item = Laid<'a>;

    fn next(&mut self) -> Option<Laid<'a>> {
        match &mut self.many {
            Some(entries) => entries.next().map(|entry| Laid::Lazy(&entry.file)),
            None => self.few.next().map(Laid::Open),
        }
    }
}

#[derive(Clone)]
pub(crate) struct OpenedFiles<'a>(UnopenedFiles<'a>);

impl<'a> Iterator for OpenedFiles<'a> {
    type Item = &'a StoredFile;

    fn next(&mut self) -> Option<&'a StoredFile> {
        self.0.next().map(Laid::open)
    }
}
