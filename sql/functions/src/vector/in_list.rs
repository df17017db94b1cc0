//! Kernels for `IN`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use fulmar_types::{CompareOp, Type, Value, value_at};
use hashbrown::HashSet;

use super::compare::{bytes_of, compare};
use super::lanes::{Lanes, test_each, widened};
use super::{Datum, Kernel, filled};

/// Compares the first argument with each of the others.
pub(super) fn compared(ty: Type) -> Kernel {
    Box::new(move |args, _| {
        let (input, list) = args.split_first().filter(|(_, list)| !list.is_empty())?;
        let array = input.as_array()?;
        let (mut found, mut all_known) = (filled(false, array.len()), None);
        for item in list {
            let nulls = item.as_array().map_or_else(
                || item.is_null_scalar().then(|| NullBuffer::new_null(array.len())),
                |item| item.nulls().cloned(),
            );
            if !item.is_null_scalar() {
                let equal = compare(CompareOp::Eq, ty, input, item)?;
                found = &found | &nulls.as_ref().map_or_else(|| equal.clone(), |nulls| &equal & nulls.inner());
            }
            all_known = NullBuffer::union(all_known.as_ref(), nulls.as_ref());
        }
        let known = all_known.map(|all_known| NullBuffer::new(all_known.inner() | &found));
        Some(answer(found, known, array))
    })
}

/// Looks the only argument up in a constant set.
pub(super) fn hashed(ty: Type, set: &HashSet<Value>) -> Option<Kernel> {
    let has_null = set.contains(&Value::Null);
    let finish = move |found: BooleanBuffer, input: &Datum| {
        let known = has_null.then(|| NullBuffer::new(found.clone()));
        Some(answer(found, known, input.as_array()?))
    };
    let values = || set.iter().filter(|value| !value.is_null());
    if ty.is_string() {
        let set: HashSet<Box<[u8]>> = values().map(|value| bytes_of(value).map(Box::from)).collect::<Option<_>>()?;
        return Some(Box::new(move |args, _| {
            let strings = args[0].as_array()?.as_string_view_opt()?;
            let found = BooleanBuffer::collect_bool(strings.len(), |row| set.contains(strings.value(row).as_bytes()));
            finish(found, &args[0])
        }));
    }
    let set: HashSet<i64> = values().map(Value::physical_int).collect::<Option<_>>()?;
    Some(Box::new(move |args, _| {
        let Lanes::Each(values) = widened(&args[0])? else { return None };
        finish(test_each(&values, |value| set.contains(&value)), &args[0])
    }))
}

/// Looks the first argument up in the second, if that is one long array in every row, as a subquery's is.
pub(super) fn in_repeated_array(ty: Type, array_type: Type, negated: bool) -> Kernel {
    Box::new(move |args, _| {
        let (input, arrays) = (args[0].as_array()?, args[1].as_array()?);
        let views = arrays.as_binary_view_opt().filter(|arrays| arrays.null_count() == 0)?.views();
        if views.iter().any(|view| *view != views[0]) {
            return None;
        }
        let Value::Array(array) = value_at(arrays, array_type, 0) else { return None };
        let set: HashSet<&Value> = Some(&array.values).filter(|values| !values.is_empty())?.iter().collect();
        let found = BooleanBuffer::collect_bool(input.len(), |row| set.contains(&value_at(input, ty, row)));
        let known = set.contains(&Value::Null).then(|| NullBuffer::new(found.clone()));
        Some(answer(if negated { !&found } else { found }, known, input))
    })
}

fn answer(found: BooleanBuffer, known: Option<NullBuffer>, input: &ArrayRef) -> ArrayRef {
    Arc::new(BooleanArray::new(found, NullBuffer::union(known.as_ref(), input.nulls())))
}
