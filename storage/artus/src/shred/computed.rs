//! Columns that store nothing: each read works its rows out from other columns, so rows that are not read cost nothing.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, new_null_array};
use fulmar_types::{Test, Type, Value, Zone, value_at};

use super::Whole;
use crate::Column;
use crate::kernel::mask::{self, BlockMask};

/// As [`Column::read`].
type Read = Box<dyn Fn(Range<usize>, Option<&[u32]>) -> ArrayRef + Send + Sync>;

pub enum Computed {
    Whole(Whole),
    Part {
        read: Read,
        /// A stored column whose rows pass the same tests.
        stand_in: Option<Arc<Column>>,
    },
    /// Every row passes every test, and has no value.
    Unknown,
}

impl Computed {
    pub(super) fn part(
        stand_in: Option<Arc<Column>>,
        read: impl Fn(Range<usize>, Option<&[u32]>) -> ArrayRef + Send + Sync + 'static,
    ) -> Self {
        Self::Part { read: Box::new(read), stand_in }
    }

    pub(super) fn into_column(self, ty: Type, rows: usize) -> Arc<Column> {
        Arc::new(Column::computed(self, ty, Zone { rows: rows as u64, ..Zone::default() }))
    }

    pub fn read(&self, ty: Type, rows: Range<usize>, selection: Option<&[u32]>) -> ArrayRef {
        match self {
            Self::Whole(whole) => whole.read(rows, selection),
            Self::Part { read, .. } => read(rows, selection),
            Self::Unknown => new_null_array(&ty.arrow(), selection.map_or(rows.len(), <[u32]>::len)),
        }
    }

    pub fn get(&self, ty: Type, row: usize) -> Value {
        match self {
            Self::Whole(whole) => whole.get(row),
            _ => value_at(&self.read(ty, row..row + 1, None), ty, 0),
        }
    }

    /// A stored column whose rows pass the tests that it [`Self::hands_on`] as its own do.
    pub fn stand_in(&self) -> Option<&Column> {
        match self {
            // The first child has the nulls of the whole.
            Self::Whole(_) => self.children().next().map(Arc::as_ref),
            Self::Part { stand_in, .. } => stand_in.as_deref(),
            Self::Unknown => None,
        }
    }

    pub fn hands_on(&self, test: &Test) -> bool {
        !matches!(self, Self::Whole(_)) || matches!(test, Test::IsNull | Test::NotNull)
    }

    /// Those that it owns.
    pub fn children(&self) -> impl Iterator<Item = &Arc<Column>> {
        let children = if let Self::Whole(whole) = self { &whole.children.0[..] } else { &[] };
        children.iter().flatten()
    }

    /// Clears the bits of those rows of one block that fail. An `In` list must be sorted.
    pub fn filter(&self, ty: Type, test: &Test, rows: Range<usize>, live: &mut BlockMask) {
        let words = (0..).step_by(64).zip(*live);
        let chosen: Vec<_> =
            words.flat_map(|(first, word)| mask::ones(word).map(move |at| first + at as u32)).collect();
        let (values, mut next) = (self.read(ty, rows, Some(&chosen)), 0);
        let (strings, mut value) = (values.as_string_view_opt(), Value::Null);
        mask::retain(live, |_| {
            match (&mut value, strings) {
                (Value::Text(text), Some(strings)) if strings.is_valid(next) => strings.value(next).clone_into(text),
                _ => value = value_at(&values, ty, next),
            }
            next += 1;
            if let Test::In(list) = test { list.binary_search(&value).is_ok() } else { test.matches(&value) }
        });
    }
}

impl fmt::Debug for Computed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(_) => write!(f, "shredded({} children)", self.children().count()),
            Self::Part { .. } => f.write_str("computed"),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}
