//! The times of versions, when promotions have left numbers out.

use crate::{AsOf, Catalog};

#[test]
fn times_keep_their_versions_across_the_numbers_that_are_skipped() {
    let mut catalog = Catalog::new();
    let times = &mut catalog.history.times;
    [10, 20].into_iter().for_each(|time| times.push(time));
    times.skip(3..6);
    [60, 70].into_iter().for_each(|time| times.push(time));
    times.skip(8..1000);
    times.push(80);
    catalog.version = 1000;
    assert!(catalog.versions().eq([(1, 10), (2, 20), (6, 60), (7, 70), (1000, 80)]));
    assert_eq!([0, 2, 6, 7, 1000].map(|it| catalog.superseded_at(it)), [Some(10), Some(60), Some(70), Some(80), None]);
    assert_eq!([59, 60, 99].map(|time| catalog.resolve_version(&AsOf::Time(time)).unwrap()), [2, 6, 1000]);
    let exists = |version| catalog.resolve_version(&AsOf::Version(version)).is_ok();
    assert_eq!([2, 3, 5, 6, 999, 1000].map(exists), [true, false, false, true, false, true]);

    assert!(catalog.history.times.forget_before(7));
    assert!(catalog.versions().eq([(7, 70), (1000, 80)]));
}
