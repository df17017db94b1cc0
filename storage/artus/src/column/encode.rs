//! Writes one column's piece, and finds its zone.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_buffer::NullBuffer;
use fulmar_types::{Error, Objective, Result, Type, Value, Zone};

use super::byte_form::{ByteForm, abbreviate, sort_key};
use super::int_form::IntForm;
use super::{DICTIONARY, INTS, NULLS, STRINGS};
use crate::index::{ZoneMap, count_ints};
use crate::kernel::{self, mask};
use crate::layout::{PADDING, put_count};
use crate::strings::{self, Distinct, Strings};
use crate::{BLOCK_ROWS, frames, ints};

/// Zones live in the catalog, so a long value's bound is cut to this.
const BOUND_BYTES: usize = 48;

/// A column taken apart, and not yet encoded.
enum Parts {
    Nulls,
    Ints {
        form: IntForm,
        ints: Vec<i64>,
    },
    /// `blocks` has the rows of each block's least and greatest value.
    Strings {
        form: ByteForm,
        values: BinaryViewArray,
        blocks: Vec<Option<(usize, usize)>>,
        extremes: (usize, usize),
    },
    /// `entries` has a row for each distinct value, in order.
    Dictionary {
        values: BinaryViewArray,
        entries: Vec<usize>,
        codes: Vec<i64>,
    },
}

/// The zone of a canonical array, as a file of just those rows would have it.
pub fn zone_of(values: &ArrayRef, ty: Type) -> Result<Zone> {
    Ok(analyze(values, ty)?.1)
}

pub fn encode(values: &ArrayRef, ty: Type, objective: Objective) -> Result<(Vec<u8>, Zone)> {
    let (parts, zone) = analyze(values, ty)?;
    let start = |tag| {
        let mut out = vec![tag];
        if let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() > 0) {
            out.extend(
                nulls.inner().bit_chunks().iter_padded().flat_map(u64::to_le_bytes).take(nulls.len().div_ceil(8)),
            );
        }
        out
    };
    let mut out;
    match parts {
        Parts::Nulls => out = vec![NULLS],
        Parts::Ints { form, ints } => {
            out = start(INTS);
            ZoneMap::write_ints(&ints, &mut out);
            out.push(form.stored_scale());
            match form {
                IntForm::Float(precision) => {
                    ints::write_floats(&ints, precision, zone.distinct as usize, objective, &mut out)
                }
                _ => ints::write_with_distinct(&ints, zone.distinct as usize, objective, &mut out),
            }
        }
        Parts::Strings { form, values, blocks, extremes } => {
            out = start(STRINGS);
            let key =
                |row| if form.is_bytewise() { values.value(row).into() } else { owned_key(form, values.value(row)) };
            let (least, greatest) = (key(extremes.0), key(extremes.1));
            let shared = least.iter().zip(&*greatest).take(u8::MAX.into()).take_while(|(a, b)| a == b).count();
            let short = |row| abbreviate(&key(row), &least[..shared], 0);
            // A block of nulls takes the greatest, as it would in sorted rows.
            let blocks = blocks.iter().map(|block| block.unwrap_or((extremes.1, extremes.1)));
            ZoneMap::write(blocks.map(|(min, max)| (short(min), short(max))), &mut out);
            out.push(shared as u8);
            out.extend(&least[..shared]);
            Strings::write(
                values.len(),
                |row| if values.is_null(row) { &[] } else { values.value(row) },
                objective,
                &mut out,
            )?;
        }
        Parts::Dictionary { values, entries, codes } => {
            out = start(DICTIONARY);
            ZoneMap::write_ints(&codes, &mut out);
            put_count(&mut out, entries.len());
            Strings::write(entries.len(), |entry| values.value(entries[entry]), objective, &mut out)?;
            ints::write(&codes, objective, &mut out);
        }
    }
    out.extend([0; PADDING]);
    Ok((if objective == Objective::Size { frames::compress(out)? } else { out }, zone))
}

fn owned_key<'a>(form: ByteForm, stored: &[u8]) -> std::borrow::Cow<'a, [u8]> {
    sort_key(&form.value(stored)).into_owned().into()
}

fn analyze(values: &ArrayRef, ty: Type) -> Result<(Parts, Zone)> {
    let not_canonical = || Error::internal(format!("an array of {} is not canonical for {ty}", values.data_type()));
    if *values.data_type() != ty.arrow() {
        return Err(not_canonical());
    }
    let empty = Zone { rows: values.len() as u64, nulls: values.null_count() as u64, ..Zone::default() };
    if empty.nulls == empty.rows {
        return Ok((Parts::Nulls, empty));
    }
    if let Some((form, mut ints)) = IntForm::split(values, ty) {
        fill_nulls(&mut ints, values.nulls());
        let (min, max) = kernel::bounds(&ints);
        let distinct = (count_ints(&ints) as u64).min(empty.rows - empty.nulls);
        return Ok((
            Parts::Ints { form, ints },
            Zone { min: form.value(min), max: form.value(max), distinct, ..empty },
        ));
    }
    let form = ByteForm::of(ty).ok_or_else(not_canonical)?;
    let values = form.split(values);
    let zone = |(min, max), distinct| {
        let (min, max) = (lower_bound(form, values.value(min)), upper_bound(form, values.value(max)));
        Zone { min, max, distinct: distinct as u64, ..empty.clone() }
    };
    match strings::distinct(&values) {
        Distinct::Few { firsts, mut codes } => {
            let found: Vec<&[u8]> = firsts.iter().map(|&row| values.value(row)).collect();
            let order = if form.is_bytewise() {
                strings::sorted(&found)
            } else {
                let mut order: Vec<usize> = (0..found.len()).collect();
                order.sort_by_cached_key(|&code| form.value(found[code]));
                order
            };
            let mut ranks = vec![0; order.len()];
            order.iter().enumerate().for_each(|(rank, &code)| ranks[code] = rank as i64);
            codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
            fill_nulls(&mut codes, values.nulls());
            let entries: Vec<usize> = order.iter().map(|&code| firsts[code]).collect();
            let zone = zone((entries[0], entries[entries.len() - 1]), entries.len());
            Ok((Parts::Dictionary { values, entries, codes }, zone))
        }
        Distinct::Many(distinct) => {
            let present = |block: Range<usize>| block.filter(|&row| values.is_valid(row));
            let blocks = mask::cut(0..values.len(), BLOCK_ROWS).map(|block| extremes(form, &values, present(block)));
            let blocks: Vec<_> = blocks.collect();
            let candidates = blocks.iter().flatten().flat_map(|&(min, max)| [min, max]);
            let extremes = extremes(form, &values, candidates).expect("some row is not null");
            let zone = zone(extremes, distinct);
            Ok((Parts::Strings { form, values, blocks, extremes }, zone))
        }
    }
}

/// Gives each null the value of a neighbour, in its own block if there is one: it then widens no frame, loosens no
/// zone, breaks no run, and leaves sorted rows sorted.
fn fill_nulls(ints: &mut [i64], nulls: Option<&NullBuffer>) {
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return };
    let mut filled = 0usize;
    for (start, end) in nulls.valid_slices().chain([(ints.len(), ints.len())]) {
        let before = ints[filled.checked_sub(1).unwrap_or(start)];
        let after = *ints.get(start).unwrap_or(&before);
        let border = start / BLOCK_ROWS * BLOCK_ROWS;
        let border = if border >= filled { border } else { start };
        ints[filled..border].fill(before);
        ints[border..start].fill(after);
        filled = end;
    }
}

/// Which of the rows hold the least and the greatest value.
fn extremes(form: ByteForm, values: &BinaryViewArray, mut rows: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    if !form.is_bytewise() {
        let decoded: Vec<(Value, usize)> = rows.map(|row| (form.value(values.value(row)), row)).collect();
        return Some((decoded.iter().min()?.1, decoded.iter().max()?.1));
    }
    // A view holds its string's first four bytes, which settle most comparisons.
    let views = &values.views()[..];
    let leading = |row: usize| ((views[row] >> 32) as u32).swap_bytes();
    let compare =
        |left, right| leading(left).cmp(&leading(right)).then_with(|| values.value(left).cmp(values.value(right)));
    let first = rows.next()?;
    Some(rows.fold((first, first), |(min, max), row| match compare(row, max).is_gt() {
        true => (min, row),
        false => (if compare(row, min).is_lt() { row } else { min }, max),
    }))
}

fn lower_bound(form: ByteForm, least: &[u8]) -> Value {
    match form.value(least) {
        whole if least.len() <= BOUND_BYTES => whole,
        Value::Text(text) => Value::Text(text[..text.floor_char_boundary(BOUND_BYTES)].into()),
        Value::Bytes(bytes) => Value::Bytes(bytes[..BOUND_BYTES].into()),
        _ => Value::Null,
    }
}

/// A cut value has its last character raised, so that it still follows the whole one.
fn upper_bound(form: ByteForm, greatest: &[u8]) -> Value {
    let raised = match lower_bound(form, greatest) {
        whole if greatest.len() <= BOUND_BYTES => Some(whole),
        Value::Text(cut) => cut
            .char_indices()
            .rev()
            .find_map(|(at, last)| (last..=char::MAX).nth(1).map(|next| Value::Text(format!("{}{next}", &cut[..at])))),
        Value::Bytes(cut) => {
            let at = cut.iter().rposition(|&byte| byte < u8::MAX);
            at.map(|at| Value::Bytes([&cut[..at], &[cut[at] + 1]].concat()))
        }
        _ => None,
    };
    raised.unwrap_or(Value::Null)
}
