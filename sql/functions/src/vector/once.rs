//! Runs an operation of one column once for each distinct value or run, and not once a row.
//!
//! A scan gives strings as codes into their file's dictionary, whose results are kept from chunk to chunk. It spreads
//! runs and integer codes, which costs less than any function, so those are found again in the values. That also serves
//! fresh rows and the output of joins.

use std::hash::Hash;
use std::num::NonZero;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Int16Type, Int32Type, Int64Type, UInt32Type};
use arrow_array::{Array, ArrayRef, BooleanArray, DictionaryArray, UInt32Array};
use arrow_schema::DataType;
use foldhash::fast::RandomState;
use fulmar_types::Result;
use hashbrown::HashMap;

use super::gather;
use super::lanes::test_each;

/// The first rows decide whether the rest are worth a look.
const SAMPLE_ROWS: usize = 512;
/// An operation with a kernel is cheap, so only runs this long repay spreading its results.
const MIN_MEAN_RUN: usize = 16;
/// A whole dictionary is evaluated once one value for every so many of its entries has been.
const ENTRIES_PER_VALUE: usize = 4;

/// It is not if an entry is longer than this, or the first few grow by more than such a factor.
const MAX_ENTRY_BYTES: usize = 8 << 10;
const SAMPLE_ENTRIES: usize = 32;
const MAX_GROWTH: usize = 4;

/// Each thread reads one file at a time.
static KEPT_DICTIONARIES: LazyLock<usize> =
    LazyLock::new(|| 1 + std::thread::available_parallelism().map_or(1, NonZero::get));

/// One operation's results for the latest dictionaries, the newest last.
#[derive(Default)]
pub(super) struct Dictionaries(Mutex<Vec<(ArrayRef, Progress)>>);

#[derive(Clone)]
enum Progress {
    /// This many of its values have been evaluated in chunks.
    Partly(usize),
    Whole(ArrayRef),
    /// Some entry raises an error or makes a long result, though no row need have it.
    Unfit,
}

impl Dictionaries {
    /// The result for each entry, if that is known or worth working out for `rows` more rows.
    pub fn results(
        &self,
        entries: &ArrayRef,
        rows: usize,
        run: impl Fn(&ArrayRef) -> Result<ArrayRef>,
    ) -> Option<ArrayRef> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().iter().find(|(own, _)| Arc::ptr_eq(own, entries)).map(|(_, progress)| progress.clone());
        let progress = match known.unwrap_or(Progress::Partly(0)) {
            Progress::Partly(done) if (done + rows) * ENTRIES_PER_VALUE < entries.len() => {
                Progress::Partly(done + rows)
            }
            Progress::Partly(_) => run_whole(entries, run).map_or(Progress::Unfit, Progress::Whole),
            settled => settled,
        };
        let mut kept = lock();
        kept.retain(|(own, _)| !Arc::ptr_eq(own, entries));
        if kept.len() == *KEPT_DICTIONARIES {
            kept.remove(0);
        }
        kept.push((entries.clone(), progress.clone()));
        if let Progress::Whole(results) = progress { Some(results) } else { None }
    }
}

/// Declines where that might take far more memory than the rows that were asked for would.
fn run_whole(entries: &ArrayRef, run: impl Fn(&ArrayRef) -> Result<ArrayRef>) -> Option<ArrayRef> {
    let lengths = entries.as_string_view_opt()?.views().iter().map(|&view| view as u32 as usize);
    let (bytes, longest) = lengths.fold((0, 0), |(all, longest), length| (all + length, longest.max(length)));
    (longest <= MAX_ENTRY_BYTES).then_some(())?;
    if entries.len() > SAMPLE_ROWS {
        let sample = run(&entries.slice(0, SAMPLE_ENTRIES)).ok()?;
        let made = match sample.data_type() {
            DataType::Utf8View => sample.as_string_view().total_buffer_bytes_used(),
            DataType::BinaryView => sample.as_binary_view().total_buffer_bytes_used(),
            _ => 0,
        };
        (made / SAMPLE_ENTRIES <= MAX_GROWTH * (16 + bytes / entries.len())).then_some(())?;
    }
    run(entries).ok()
}

/// The result for each row, from those that its code indexes. A null code gives null.
pub(super) fn spread(results: ArrayRef, codes: &UInt32Array) -> Result<ArrayRef> {
    Ok(match results.data_type() {
        DataType::Utf8View if results.null_count() == 0 => Arc::new(DictionaryArray::try_new(codes.clone(), results)?),
        DataType::Boolean if results.null_count() == 0 => {
            // A code under a null may be anything.
            let (verdicts, last) = (results.as_boolean().values(), results.len() - 1);
            let bits = test_each(codes.values(), |code| verdicts.value((code as usize).min(last)));
            Arc::new(BooleanArray::new(bits, codes.nulls().cloned()))
        }
        _ => gather(&results, codes)?,
    })
}

/// A row for each distinct value or run, in order, and each row's place among them.
pub(super) struct Repeats {
    pub firsts: UInt32Array,
    pub codes: UInt32Array,
}

impl Repeats {
    /// None unless the array repeats enough. With `runs_only` nothing is hashed.
    pub fn of(array: &dyn Array, runs_only: bool) -> Option<Self> {
        fn numbers<T: Copy + Eq + Hash>(array: &dyn Array, values: &[T], runs_only: bool) -> Option<Repeats> {
            if runs_only {
                return Repeats::in_runs(values).filter(|_| array.null_count() == 0);
            }
            Repeats::by_key(array, |row| values[row - 1] == values[row], |row| values[row])
        }
        match array.data_type() {
            DataType::Int16 => numbers(array, array.as_primitive::<Int16Type>().values(), runs_only),
            DataType::Int32 => numbers(array, array.as_primitive::<Int32Type>().values(), runs_only),
            DataType::Int64 => numbers(array, array.as_primitive::<Int64Type>().values(), runs_only),
            DataType::Decimal64(..) => numbers(array, array.as_primitive::<Decimal64Type>().values(), runs_only),
            DataType::Dictionary(..) => numbers(array, array.as_dictionary::<UInt32Type>().keys().values(), runs_only),
            DataType::Utf8View if !runs_only => {
                let strings = array.as_string_view();
                Self::by_key(array, |row| strings.views()[row - 1] == strings.views()[row], |row| strings.value(row))
            }
            _ => None,
        }
    }

    fn in_runs<T: Eq>(values: &[T]) -> Option<Self> {
        let has_long_runs = |values: &[T]| {
            let changes: usize = values.windows(2).map(|pair| usize::from(pair[0] != pair[1])).sum();
            (changes + 1) * MIN_MEAN_RUN <= values.len()
        };
        (has_long_runs(&values[..values.len().min(SAMPLE_ROWS)]) && has_long_runs(values)).then_some(())?;
        let (mut firsts, mut codes) = (Vec::new(), Vec::with_capacity(values.len()));
        for (code, run) in (0..).zip(values.chunk_by(T::eq)) {
            firsts.push(codes.len() as u32);
            codes.resize(codes.len() + run.len(), code);
        }
        Some(Self { firsts: firsts.into(), codes: codes.into() })
    }

    /// `repeats` says cheaply that a row has the key of the one before it.
    fn by_key<K: Eq + Hash>(
        array: &dyn Array,
        repeats: impl Fn(usize) -> bool,
        key: impl Fn(usize) -> K,
    ) -> Option<Self> {
        let is_null = |row| array.nulls().is_some_and(|nulls| nulls.is_null(row));
        let mut seen = HashMap::<_, _, RandomState>::default();
        let (mut firsts, mut codes) = (Vec::new(), Vec::with_capacity(array.len()));
        for row in 0..array.len() {
            if row == SAMPLE_ROWS && firsts.len() > SAMPLE_ROWS * 15 / 16 {
                return None;
            }
            codes.push(match codes.last() {
                Some(&code) if repeats(row) && is_null(row) == is_null(row - 1) => code,
                _ => *seen.entry((!is_null(row)).then(|| key(row))).or_insert_with(|| {
                    firsts.push(row as u32);
                    firsts.len() as u32 - 1
                }),
            });
        }
        (firsts.len() < codes.len()).then(|| Self { firsts: firsts.into(), codes: codes.into() })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use arrow_array::{Int64Array, StringViewArray};
    use fulmar_types::{Type, Value, value_at};

    use super::super::apply::Apply;
    use super::super::{Batch, Datum, Node};
    use super::*;
    use crate::{Context, Optimization};

    /// How often an operation runs over some chunks, which it must give back as they are.
    fn calls(chunks: &[ArrayRef], ty: Type, is_on: bool) -> usize {
        let (count, mut context) = (Arc::new(AtomicUsize::new(0)), Context::default());
        context.optimizations.set(Optimization::EncodedExpressions, is_on);
        let counter = count.clone();
        let apply = Apply {
            args: vec![Node::Column(0)],
            types: vec![ty],
            result: ty,
            strict: true,
            volatile: false,
            kernel: None,
            definition: Box::new(move |call| {
                counter.fetch_add(1, Ordering::Relaxed);
                Ok(call.args[0].clone())
            }),
            dictionaries: Dictionaries::default(),
        };
        let values = |array: &ArrayRef| (0..array.len()).map(|row| value_at(array, ty, row)).collect::<Vec<Value>>();
        for chunk in chunks {
            let (columns, rows) = (std::slice::from_ref(chunk), chunk.len());
            let batch = Batch { columns, selection: None, rows, context: &context, may_speculate: true };
            let Ok(Datum::Array(result)) = apply.eval(&batch) else { panic!("no array") };
            assert_eq!(values(&result), values(chunk));
        }
        count.load(Ordering::Relaxed)
    }

    #[test]
    fn an_operation_runs_once_for_each_entry_run_or_distinct_value() {
        let entries: ArrayRef = Arc::new(StringViewArray::from_iter_values((0..3000).map(|n| format!("entry {n}"))));
        let coded = |chunk: u32| -> ArrayRef {
            let codes: UInt32Array =
                (0..1000).map(|row| (row % 10 > 0).then_some((chunk * 700 + row) % 3000)).collect();
            Arc::new(DictionaryArray::new(codes, entries.clone()))
        };
        let chunks: Vec<_> = (0..20).map(coded).collect();
        assert_eq!(
            (calls(&chunks, Type::Text, true), calls(&chunks, Type::Text, false)),
            (3000 + SAMPLE_ENTRIES, 18_000)
        );
        assert_eq!(calls(&[chunks[0].slice(0, 20)], Type::Text, true), 18);

        let with_a_giant: ArrayRef = Arc::new(StringViewArray::from_iter_values(["a".into(), "b".repeat(9000)]));
        assert_eq!(
            calls(&[Arc::new(DictionaryArray::new(UInt32Array::from(vec![0; 99]), with_a_giant))], Type::Text, true),
            1
        );

        let runs: Int64Array = (0..1000).map(|row| Some(row / 100).filter(|&run| run != 3)).collect();
        let scattered = Int64Array::from_iter_values((0..1000).map(|row| (row % 7) << 40));
        assert_eq!(calls(&[Arc::new(runs), Arc::new(scattered)], Type::Int8, true), 9 + 7);
    }
}
