//! Tells, from the catalog alone, which files can share a value of one unique key.

use fulmar_state::KeySpan;

/// The union of some key spans: disjoint intervals in order, each with the number of spans in it.
pub(super) struct Spans<'a>(Vec<(&'a [u8], &'a [u8], usize)>);

impl<'a> Spans<'a> {
    pub fn of(spans: impl IntoIterator<Item = &'a KeySpan>) -> Self {
        let mut intervals: Vec<_> = spans.into_iter().map(|span| (&*span.first, &*span.last, 1)).collect();
        intervals.sort_unstable();
        intervals.dedup_by(|(first, last, _), (_, end, count)| {
            let joins = first <= end;
            if joins {
                (*end, *count) = (*last.max(end), *count + 1);
            }
            joins
        });
        Self(intervals)
    }

    /// The number of spans in the first interval that meets this one.
    fn count_at(&self, first: &[u8], last: &[u8]) -> usize {
        let next = self.0.get(self.0.partition_point(|&(_, end, _)| end < first));
        next.filter(|&&(start, ..)| start <= last).map_or(0, |&(.., count)| count)
    }

    pub fn contain(&self, key: &[u8]) -> bool {
        self.count_at(key, key) > 0
    }

    pub fn meet(&self, span: &KeySpan) -> bool {
        self.count_at(&span.first, &span.last) > 0
    }

    /// Whether one of the spans that this was made of overlaps another.
    pub fn shared_by_several(&self, span: &KeySpan) -> bool {
        self.count_at(&span.first, &span.last) > 1
    }
}
