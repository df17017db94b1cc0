//! Evaluates a test on a column's stored form: restated once, then run block by block.

use std::ops::{Bound, Range};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use fulmar_types::{Test, TextTest, Value};

use super::byte_form::{ByteForm, abbreviate, sort_key};
use super::entries::EntryTest;
use super::int_form::IntForm;
use super::{Column, Data, presence};
use crate::index::ZoneMap;
use crate::ints::{Ints, Matcher, partition_point};
use crate::kernel::mask::{self, BlockMask};
use crate::shred::Computed;
use crate::strings::{Scratch, StringMatcher, Views};
use crate::{BLOCK_ROWS, Verdict};

/// A test prepared for one column.
#[derive(Debug)]
pub struct Filter {
    zone_map: Arc<ZoneMap>,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    IsNull,
    NotNull,
    /// `values` is in the zone map's terms; `stored` is the same in the encoding's, where those differ.
    Ints {
        values: Matcher,
        stored: Option<Matcher>,
    },
    /// `abbreviations` matches those of all passing values, and perhaps of others.
    Strings {
        test: Test,
        abbreviations: Matcher,
        /// The test again, unless it needs values.
        encoded: Option<StringMatcher>,
    },
    /// A pattern on a dictionary. Rows are tested one by one until they have cost as much as testing every entry,
    /// which gives the `Ints` that takes over.
    Entries {
        test: EntryTest,
        tested_rows: AtomicUsize,
        on_codes: OnceLock<Box<Kind>>,
    },
    /// On each value of a computed column.
    Values(Test),
}

impl Kind {
    fn ints(values: Matcher, ints: &Ints) -> Self {
        Self::Ints { stored: ints.prepare(&values), values }
    }
}

impl Filter {
    fn kind(&self) -> &Kind {
        match &self.kind {
            Kind::Entries { on_codes, .. } => on_codes.get().map_or(&self.kind, |kind| kind),
            kind => kind,
        }
    }

    /// How many of `rows` pass, from block zone maps alone.
    pub fn verdict(&self, rows: Range<usize>) -> Verdict {
        let mut verdicts = mask::cut(rows, BLOCK_ROWS).map(|block| self.block_verdict(block.start / BLOCK_ROWS));
        let first = verdicts.next().unwrap_or(Verdict::None);
        if first != Verdict::Some && verdicts.all(|verdict| verdict == first) { first } else { Verdict::Some }
    }

    fn block_verdict(&self, block: usize) -> Verdict {
        let zone = &self.zone_map.blocks[block];
        match (&self.kind, zone.nulls) {
            (Kind::IsNull, 0) => Verdict::None,
            (Kind::IsNull, nulls) if nulls == zone.rows => Verdict::All,
            (Kind::IsNull, _) => Verdict::Some,
            (_, 0) => self.value_verdict(block),
            (_, nulls) if nulls == zone.rows || self.value_verdict(block) == Verdict::None => Verdict::None,
            _ => Verdict::Some,
        }
    }

    /// How many of a block's values pass, leaving its nulls aside.
    fn value_verdict(&self, block: usize) -> Verdict {
        let zone = &self.zone_map.blocks[block];
        match self.kind() {
            Kind::IsNull => Verdict::None,
            Kind::NotNull => Verdict::All,
            Kind::Values(_) => Verdict::Some,
            Kind::Ints { values, .. } => values.verdict(zone.min, zone.max),
            Kind::Entries { test, .. } => {
                let is_outside = zone.max < test.candidates.start as i64 || zone.min >= test.candidates.end as i64;
                if is_outside { Verdict::None } else { Verdict::Some }
            }
            Kind::Strings { abbreviations, .. } => match abbreviations.verdict(zone.min, zone.max) {
                Verdict::None => Verdict::None,
                Verdict::Some | Verdict::All => Verdict::Some,
            },
        }
    }
}

impl Column {
    pub fn prepare(&self, test: &Test) -> Filter {
        let bounds = self.zone_map.bounds;
        let kind = match (test, &self.data) {
            (_, Data::Computed(computed)) => match computed.stand_in().filter(|_| computed.hands_on(test)) {
                Some(stand_in) => return stand_in.prepare(test),
                None if matches!(**computed, Computed::Unknown) => Kind::NotNull,
                None => Kind::Values(sorted(test)),
            },
            (Test::IsNull, _) => Kind::IsNull,
            (Test::NotNull, _) | (_, Data::Nulls) => Kind::NotNull,
            (_, Data::Ints { ints, form }) => Kind::ints(on_ints(test, *form, bounds), ints),
            (Test::Text(test), Data::Dictionary { entries, form: ByteForm::Text | ByteForm::Bytea, .. }) => {
                let test = EntryTest::new(test, entries);
                Kind::Entries { test, tested_rows: AtomicUsize::new(0), on_codes: OnceLock::new() }
            }
            (_, Data::Dictionary { codes, entries, form, .. }) => Kind::ints(on_codes(test, *form, entries), codes),
            (_, Data::Strings { stem, form, .. }) => {
                let test = sorted(test);
                Kind::Strings {
                    abbreviations: on_abbreviations(&test, stem, bounds),
                    encoded: on_strings(&test, *form),
                    test,
                }
            }
        };
        let filter = Filter { zone_map: self.zone_map.clone(), kind };
        self.expect_rows(&filter, || 0);
        filter
    }

    /// Tests a dictionary's entries, if these rows make that worth while.
    fn expect_rows(&self, filter: &Filter, count: impl FnOnce() -> usize) {
        if let Kind::Entries { test, tested_rows, on_codes } = filter.kind()
            && let Data::Dictionary { codes, entries, flat, .. } = &self.data
        {
            let count = count();
            if tested_rows.fetch_add(count, Ordering::Relaxed) + count >= test.cost_rows {
                on_codes.get_or_init(|| Box::new(Kind::ints(test.on_codes(entries, flat), codes)));
            }
        }
    }

    /// Clears in `keep` the bit of each of `rows` that fails a filter prepared for this column. Bit 0 is `rows.start`,
    /// and bits past the last row stay as they are.
    pub fn filter(&self, filter: &Filter, rows: Range<usize>, keep: &mut [u64]) {
        self.check_rows(&rows);
        if let Data::Computed(computed) = &self.data
            && let Some(stand_in) = computed.stand_in().filter(|_| !matches!(filter.kind, Kind::Values(_)))
        {
            return stand_in.filter(filter, rows, keep);
        }
        assert!(Arc::ptr_eq(&filter.zone_map, &self.zone_map), "the filter is another column's");
        self.expect_rows(filter, || mask::count(keep).min(rows.len()));
        let mut scratch = Scratch::default();
        for block in mask::cut(rows.clone(), BLOCK_ROWS) {
            let (from, length) = (block.start - rows.start, block.len());
            let mut live = mask::extract(keep, from, length);
            if live == BlockMask::default() {
                continue;
            }
            match filter.block_verdict(block.start / BLOCK_ROWS) {
                Verdict::All => continue,
                Verdict::None => live = BlockMask::default(),
                Verdict::Some => self.filter_block(filter, block, &mut live, &mut scratch),
            }
            mask::restore(keep, from, length, &live);
        }
    }

    fn filter_block(&self, filter: &Filter, rows: Range<usize>, live: &mut BlockMask, scratch: &mut Scratch) {
        let block = rows.start / BLOCK_ROWS;
        if self.zone_map.blocks[block].nulls > 0 {
            let flip = if matches!(filter.kind, Kind::IsNull) { u64::MAX } else { 0 };
            let present = presence(self.nulls.as_ref(), rows.clone());
            live.iter_mut().zip(present).for_each(|(live, present)| *live &= present ^ flip);
            if filter.value_verdict(block) != Verdict::Some {
                return;
            }
        }
        match (filter.kind(), &self.data) {
            (Kind::Ints { values, stored }, Data::Ints { ints, .. } | Data::Dictionary { codes: ints, .. }) => {
                ints.filter(stored.as_ref().unwrap_or(values), rows, live);
            }
            (Kind::Entries { test, .. }, Data::Dictionary { codes, entries, .. }) => {
                mask::retain(live, |place| (test.test.matches)(entries.get(codes.get(rows.start + place) as usize)));
            }
            (Kind::Strings { encoded: Some(matcher), .. }, Data::Strings { strings, .. }) => {
                strings.keep_matching(matcher, rows, live, scratch);
            }
            (Kind::Strings { test, .. }, Data::Strings { strings, form, .. }) => {
                strings.filter(|stored| passes(test, *form, stored), rows, live, scratch);
            }
            (Kind::Values(test), Data::Computed(computed)) => computed.filter(self.ty, test, rows, live),
            _ => unreachable!("zone maps and nulls settle every other filter"),
        }
    }
}

/// With an `In` list in order.
fn sorted(test: &Test) -> Test {
    let mut test = test.clone();
    if let Test::In(values) = &mut test {
        values.sort_unstable();
    }
    test
}

fn on_ints(test: &Test, form: IntForm, bounds: (i64, i64)) -> Matcher {
    use Bound::{Excluded, Included, Unbounded};
    let between = |(low, high)| form.between(low, high, bounds);
    let ranges = match test {
        Test::Ints(set) if form.value(0).physical_int().is_some() => return Matcher::of_set(set, bounds),
        Test::NotNull | Test::Ints(_) => vec![(Unbounded, Unbounded)],
        Test::IsNull | Test::Text(_) => vec![],
        Test::Range(low, high) => vec![(low.as_ref(), high.as_ref())],
        Test::NotEq(value) => vec![(Unbounded, Excluded(value)), (Excluded(value), Unbounded)],
        Test::In(values) => values.iter().map(|value| (Included(value), Included(value))).collect(),
    };
    Matcher::of_ranges(ranges.into_iter().filter_map(between), bounds)
}

/// The codes of the sorted entries that lie between two values.
pub(super) fn codes_between(form: ByteForm, entries: &Views, low: Bound<&Value>, high: Bound<&Value>) -> Range<usize> {
    let order = |code, value| form.compare_with(entries.get(code), value);
    let start = partition_point(0..entries.len(), |code| is_below(low, |value| order(code, value)));
    start..partition_point(start..entries.len(), |code| !is_above(high, |value| order(code, value)))
}

/// Whether something lies below a lower bound, given how it compares with any value.
pub(super) fn is_below<'a>(low: Bound<&'a Value>, order: impl FnOnce(&'a Value) -> std::cmp::Ordering) -> bool {
    match low {
        Bound::Included(value) => order(value).is_lt(),
        Bound::Excluded(value) => order(value).is_le(),
        Bound::Unbounded => false,
    }
}

pub(super) fn is_above<'a>(high: Bound<&'a Value>, order: impl FnOnce(&'a Value) -> std::cmp::Ordering) -> bool {
    is_below(high, |value| order(value).reverse())
}

fn on_codes(test: &Test, form: ByteForm, entries: &Views) -> Matcher {
    let last = entries.len() as i64 - 1;
    let between = |low, high| {
        let codes = codes_between(form, entries, low, high);
        (codes.start as i64, codes.end as i64 - 1)
    };
    let equal = |value| between(Bound::Included(value), Bound::Included(value));
    let ranges = match test {
        Test::Range(low, high) => vec![between(low.as_ref(), high.as_ref())],
        Test::In(values) => values.iter().map(equal).collect(),
        Test::NotEq(value) => {
            let (low, high) = equal(value);
            vec![(0, low - 1), (high + 1, last)]
        }
        _ => return Matcher::of_codes((0..entries.len()).map(|code| passes(test, form, entries.get(code)))),
    };
    Matcher::of_ranges(ranges, (0, last))
}

fn on_strings(test: &Test, form: ByteForm) -> Option<StringMatcher> {
    fn bytes(bound: &Bound<Value>, form: ByteForm) -> Option<Bound<&[u8]>> {
        Some(match bound {
            Bound::Included(value) => Bound::Included(form.comparable(value)?),
            Bound::Excluded(value) => Bound::Excluded(form.comparable(value)?),
            Bound::Unbounded => Bound::Unbounded,
        })
    }
    Some(match test {
        Test::Range(low, high) => StringMatcher::between(bytes(low, form)?, bytes(high, form)?),
        Test::NotEq(value) => StringMatcher::among(vec![form.comparable(value)?], false),
        Test::In(values) => {
            StringMatcher::among(values.iter().map(|value| form.comparable(value)).collect::<Option<_>>()?, true)
        }
        Test::Text(test) if matches!(form, ByteForm::Text | ByteForm::Bytea) => StringMatcher::text(test),
        _ => return None,
    })
}

/// Abbreviations that take in those of all values between two bounds.
pub(super) fn abbreviations_between(low: Bound<&Value>, high: Bound<&Value>, stem: &[u8]) -> (i64, i64) {
    let short = |bound, unbounded| match bound {
        Bound::Included(value) | Bound::Excluded(value) => abbreviate(&sort_key(value), stem, 0),
        Bound::Unbounded => unbounded,
    };
    (short(low, i64::MIN), short(high, i64::MAX))
}

fn on_abbreviations(test: &Test, stem: &[u8], bounds: (i64, i64)) -> Matcher {
    let equal = |value| abbreviations_between(Bound::Included(value), Bound::Included(value), stem);
    let ranges = match test {
        Test::Range(low, high) => vec![abbreviations_between(low.as_ref(), high.as_ref(), stem)],
        Test::In(values) => values.iter().map(equal).collect(),
        Test::Text(TextTest { prefix: Some(prefix), .. }) => {
            vec![(abbreviate(prefix.as_bytes(), stem, 0), abbreviate(prefix.as_bytes(), stem, u8::MAX))]
        }
        _ => vec![bounds],
    };
    Matcher::of_ranges(ranges, bounds)
}

/// `Test::matches` on stored bytes. An `In` list must be sorted.
fn passes(test: &Test, form: ByteForm, stored: &[u8]) -> bool {
    let order = |value| form.compare_with(stored, value);
    match test {
        Test::Range(low, high) => !is_below(low.as_ref(), order) && !is_above(high.as_ref(), order),
        Test::NotEq(value) => order(value).is_ne(),
        Test::In(values) => values.binary_search_by(|value| order(value).reverse()).is_ok(),
        _ => test.matches(&form.value(stored)),
    }
}
