//! Passes one key of a join's build side to the scans under its probe side.

use std::sync::Arc;

use arrow_array::ArrayRef;
use fulmar_types::{Test, Type};
use tokio::sync::SetOnce;

#[derive(Default)]
pub struct JoinFilter(SetOnce<Known>);

struct Known {
    test: Option<Test>,
    few: Option<(Arc<FewKeys>, usize)>,
}

/// All the keys of a small build side, row by row. The filters of one join share it.
pub struct FewKeys {
    pub columns: Vec<(ArrayRef, Type)>,
    pub rows: usize,
}

impl JoinFilter {
    /// One that a join on another node has set.
    pub fn of(test: Option<Test>) -> Arc<Self> {
        Arc::new(Self(SetOnce::new_with(Some(Known { test, few: None }))))
    }

    /// [`Self::test`], if it is set already.
    pub fn known_test(&self) -> Option<&Test> {
        self.0.get()?.test.as_ref()
    }

    pub fn set(&self, test: Option<Test>, few: Option<(Arc<FewKeys>, usize)>) {
        self.0.set(Known { test, few }).ok();
    }

    /// A test that every row with a match passes.
    pub async fn test(&self) -> Option<&Test> {
        self.0.wait().await.test.as_ref()
    }

    /// With the index of this filter's own column, in which a null matches nothing.
    pub async fn few_keys(&self) -> Option<&(Arc<FewKeys>, usize)> {
        self.0.wait().await.few.as_ref()
    }
}
