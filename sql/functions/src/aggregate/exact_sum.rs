//! `sum` and `avg` of integers and numerics, which never wrap and never round.
//!
//! A group's sum is held in up to three parts: an `i64` that every group has, an `i128` that exists once any `i64`
//! has overflowed, and a [`Numeric`] for the few groups that outgrow that or meet NaN. The first two count units of
//! one working scale, the largest met so far, and each group remembers the scale that its own terms print with.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type};
use arrow_array::{ArrayRef, BinaryViewArray, Decimal64Array, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DECIMAL64_MAX_PRECISION, DataType};
use foldhash::fast::RandomState;
use fulmar_types::{ColumnBuilder, Error, Numeric, Result, Type, canonical};
use hashbrown::HashMap;
use multiversion::multiversion;

use super::count::{count_each, merge_counts, take_counts};
use super::extreme::Rank;
use super::selection::{LANES, Selection, VECTOR_GROUPS, bytes_of, fold_lanes, grow, take};
use super::{Accumulator, Groups, Runs};

const NUMERIC: Type = Type::Numeric(None);

/// A finer term is added as a `Numeric`, so that it does not use up the integer digits of every group.
const MAX_WORKING_SCALE: u16 = 28;
const POWERS_OF_TEN: [i128; MAX_WORKING_SCALE as usize + 1] = {
    let mut powers = [1; MAX_WORKING_SCALE as usize + 1];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// In a lane one word holds a sum above a count, so a row costs one addition. The widths leave room for a block.
const LANE_ROWS_BITS: u32 = 11;
const LANE_COUNT_BITS: u32 = LANE_ROWS_BITS + 1;
const LANE_TERM_BITS: u32 = i64::BITS - 1 - LANE_COUNT_BITS - LANE_ROWS_BITS;
const LANE_ROWS: usize = 1 << LANE_ROWS_BITS;

/// Shorter runs, on average, are quicker to add row by row.
const MIN_RUN_ROWS: usize = 16;

pub(super) struct ExactSum {
    average: bool,
    result: Type,
    sums: Sums,
    /// Kept only for an average.
    counts: Vec<i64>,
}

#[derive(Default)]
struct Sums {
    scale: u16,
    narrow: Vec<i64>,
    /// May be shorter than `narrow`.
    wide: Vec<i128>,
    unbounded: HashMap<usize, Numeric, RandomState>,
    /// One more than the largest scale among each group's terms, and 0 while it has none.
    marks: Vec<u8>,
}

/// What the vector and row forms share: the result for a sum of `count` terms.
pub(super) fn exact_average(sum: &Numeric, count: i64) -> Result<Numeric> {
    sum.div(&count.into())
}

impl Sums {
    fn grow(&mut self, total: usize) {
        grow(&mut self.narrow, total, 0);
        grow(&mut self.marks, total, 0);
    }

    /// As `add`, with the usual case inline: a term of the working scale, or a zero of a smaller one.
    #[inline(always)]
    fn add_narrow(&mut self, group: usize, mantissa: i64, scale: u16) -> Result<()> {
        let in_units = (scale == self.scale) | ((scale < self.scale) & (mantissa == 0));
        match self.narrow[group].checked_add(mantissa) {
            Some(sum) if in_units => {
                self.narrow[group] = sum;
                self.marks[group] = self.marks[group].max(scale as u8 + 1);
                Ok(())
            }
            _ => self.add(group, mantissa.into(), scale),
        }
    }

    /// Adds any term, given as `mantissa / 10^scale`.
    fn add(&mut self, group: usize, mantissa: i128, scale: u16) -> Result<()> {
        if scale > self.scale {
            if scale > MAX_WORKING_SCALE {
                return self.add_unbounded(group, &Numeric::from_fixed(mantissa, scale));
            }
            self.raise_scale(scale)?;
        }
        self.marks[group] = self.marks[group].max(scale as u8 + 1);
        let factor = POWERS_OF_TEN[usize::from(self.scale - scale)];
        let narrow = || i64::try_from(mantissa).ok()?.checked_mul(factor.try_into().ok()?);
        if let Some(sum) = narrow().and_then(|units| self.narrow[group].checked_add(units)) {
            self.narrow[group] = sum;
            return Ok(());
        }
        match mantissa.checked_mul(factor) {
            Some(units) => self.add_wide(group, units),
            None => self.add_unbounded(group, &Numeric::from_fixed(mantissa, scale)),
        }
    }

    fn add_numeric(&mut self, group: usize, term: &Numeric) -> Result<()> {
        match term.as_fixed() {
            Some((mantissa, scale)) => self.add(group, mantissa, scale),
            None => self.add_unbounded(group, term),
        }
    }

    #[inline(never)]
    fn add_wide(&mut self, group: usize, units: i128) -> Result<()> {
        grow(&mut self.wide, self.narrow.len(), 0);
        match self.wide[group].checked_add(units) {
            Some(sum) => self.wide[group] = sum,
            None => self.add_unbounded(group, &self.in_own_scale(group, units))?,
        }
        Ok(())
    }

    #[cold]
    fn add_unbounded(&mut self, group: usize, term: &Numeric) -> Result<()> {
        self.marks[group] = self.marks[group].max(1);
        let sum = self.unbounded.entry(group).or_default();
        *sum = sum.add(term)?;
        Ok(())
    }

    /// The scale only grows, and not far, so all the calls together are linear in the groups.
    #[cold]
    fn raise_scale(&mut self, scale: u16) -> Result<()> {
        let factor = POWERS_OF_TEN[usize::from(scale - self.scale)];
        for group in 0..self.narrow.len() {
            let narrow = i128::from(std::mem::take(&mut self.narrow[group]));
            let wide = self.wide.get_mut(group).map_or(0, std::mem::take);
            let raised = narrow.checked_add(wide).and_then(|units| units.checked_mul(factor));
            match raised.map(|units| (units, i64::try_from(units))) {
                Some((_, Ok(units))) => self.narrow[group] = units,
                Some((units, Err(_))) => self.add_wide(group, units)?,
                None => {
                    self.add_unbounded(group, &self.in_own_scale(group, narrow))?;
                    self.add_unbounded(group, &self.in_own_scale(group, wide))?;
                }
            }
        }
        self.scale = scale;
        Ok(())
    }

    /// The division is exact, since no term of the group had the digits that it drops.
    #[inline]
    fn in_own_scale(&self, group: usize, units: i128) -> Numeric {
        let own = u16::from(self.marks[group].saturating_sub(1));
        let mantissa = if own == self.scale { units } else { units / POWERS_OF_TEN[usize::from(self.scale - own)] };
        Numeric::from_fixed(mantissa, own)
    }

    /// Adds terms of the working scale.
    fn add_each(&mut self, terms: &[i64], ids: &[u32]) -> Result<()> {
        let mark = self.scale as u8 + 1;
        let mut rows = ids.iter().zip(terms);
        loop {
            let narrow = self.narrow.as_mut_slice();
            let marks = &mut self.marks[..narrow.len()];
            let overflowed = rows.find(|&(&id, &term)| {
                marks[id as usize] = mark;
                narrow[id as usize].checked_add(term).map(|sum| narrow[id as usize] = sum).is_none()
            });
            let Some((&id, &term)) = overflowed else { return Ok(()) };
            self.add_wide(id as usize, term.into())?;
        }
    }

    #[inline]
    fn value(&self, group: usize) -> Result<Option<Numeric>> {
        if self.marks[group] == 0 {
            return Ok(None);
        }
        let mut sum = self.in_own_scale(group, self.narrow[group].into());
        if let Some(&units) = self.wide.get(group).filter(|units| **units != 0) {
            sum = sum.add(&self.in_own_scale(group, units))?;
        }
        if !self.unbounded.is_empty()
            && let Some(rest) = self.unbounded.get(&group)
        {
            sum = sum.add(rest)?;
        }
        Ok(Some(sum))
    }

    /// Whether every sum is just its `i64`, at the working scale.
    fn is_plain(&self) -> bool {
        let mark = self.scale as u8 + 1;
        let one_scale = self.marks.iter().fold(true, |same, own| same & ((*own == mark) | (*own == 0)));
        one_scale && self.wide.is_empty() && self.unbounded.is_empty()
    }

    fn nulls(&self) -> Option<NullBuffer> {
        let valid = || BooleanBuffer::collect_bool(self.marks.len(), |group| self.marks[group] != 0);
        self.marks.contains(&0).then(|| NullBuffer::new(valid()))
    }

    fn into_array(self, ty: Type) -> Result<ArrayRef> {
        if self.is_plain() && self.scale <= DECIMAL64_MAX_PRECISION.into() && magnitude_bits(&self.narrow) < 63 {
            let nulls = self.nulls();
            if ty == Type::Int8 {
                return Ok(Arc::new(Int64Array::new(self.narrow.into(), nulls)));
            }
            let data_type = DataType::Decimal64(DECIMAL64_MAX_PRECISION, self.scale as i8);
            let decimals: ArrayRef = Arc::new(Decimal64Array::new(self.narrow.into(), nulls).with_data_type(data_type));
            return canonical(&decimals, ty);
        }
        if ty == Type::Int8 {
            let narrow = |sum: Numeric| sum.to_i64().ok_or_else(|| Error::out_of_range(ty));
            let sums = (0..self.narrow.len()).map(|group| self.value(group)?.map(narrow).transpose());
            return Ok(Arc::new(sums.collect::<Result<Int64Array>>()?));
        }
        self.map_to_array(|_, sum| Ok(sum))
    }

    fn map_to_array(&self, result: impl Fn(usize, Numeric) -> Result<Numeric>) -> Result<ArrayRef> {
        let mut results = ColumnBuilder::with_capacity(NUMERIC, self.narrow.len());
        for group in 0..self.narrow.len() {
            match self.value(group)? {
                Some(sum) => results.push_numeric(&result(group, sum)?)?,
                None => results.push_null(),
            }
        }
        Ok(results.finish())
    }
}

impl ExactSum {
    pub fn new(average: bool, result: Type) -> Self {
        Self { average, result, sums: Sums::default(), counts: Vec::new() }
    }

    fn take_sums(&mut self, total: usize) -> Sums {
        let mut sums = std::mem::take(&mut self.sums);
        sums.narrow.resize(total, 0);
        sums.marks.resize(total, 0);
        sums
    }

    /// Adds the selected terms, all of the working scale and of at most `bits` bits, and counts them.
    fn add_batch(&mut self, terms: &[i64], bits: u32, selection: &Selection) -> Result<()> {
        match selection.ids() {
            None => self.add_run(0, terms, bits)?,
            Some(ids) if selection.suits_lanes() && bits <= LANE_TERM_BITS => {
                self.add_packed(terms, &ids, selection.total())?;
            }
            Some(ids) => {
                self.sums.add_each(terms, &ids)?;
                if self.average {
                    count_each(&mut self.counts, &ids);
                }
            }
        }
        Ok(())
    }

    fn add_run(&mut self, group: usize, terms: &[i64], bits: u32) -> Result<()> {
        let fits = bits + terms.len().next_power_of_two().ilog2() < i64::BITS;
        let sum = if fits { narrow_sum(terms).into() } else { terms.iter().copied().map(i128::from).sum() };
        self.add_partial(group, sum, terms.len() as i64)
    }

    fn add_packed(&mut self, terms: &[i64], ids: &[u32], total: usize) -> Result<()> {
        let mut add_lane = |words: &[i64]| {
            words[..total].iter().enumerate().try_for_each(|(group, word)| {
                self.add_partial(group, (word >> LANE_COUNT_BITS).into(), word & ((1 << LANE_COUNT_BITS) - 1))
            })
        };
        let blocks = |rows| terms.chunks(rows).zip(ids.chunks(rows));
        if total <= VECTOR_GROUPS {
            return blocks(LANE_ROWS).try_for_each(|(terms, ids)| add_lane(&sum_by_comparing(terms, ids)));
        }
        blocks(LANES * LANE_ROWS).try_for_each(|(terms, ids)| {
            fold_lanes(terms, ids, 0, |word, term| *word += pack(term)).iter().try_for_each(|lane| add_lane(lane))
        })
    }

    fn add_partial(&mut self, group: usize, units: i128, count: i64) -> Result<()> {
        if self.average {
            self.counts[group] += count;
        }
        if count > 0 { self.sums.add(group, units, self.sums.scale) } else { Ok(()) }
    }

    fn add_bytes(&mut self, array: &BinaryViewArray, selection: &Selection) -> Result<()> {
        let views = array.views();
        selection.try_for_each(|row, group| match Numeric::from_inline_view(views[row]) {
            Some((mantissa, scale)) => self.sums.add_narrow(group, mantissa, scale),
            None => self.sums.add_numeric(group, &Numeric::from_bytes(array.value(row))?),
        })
    }

    fn add_decimals(&mut self, array: &ArrayRef, scale: u16, selection: &Selection) -> Result<()> {
        let term: &dyn Fn(usize) -> Numeric = match array.as_primitive_opt::<Decimal128Type>() {
            Some(wide) => &move |row| Numeric::from_decimal128(wide.value(row), scale),
            None => &|row| Numeric::from_decimal64(array.as_primitive::<Decimal64Type>().value(row), scale),
        };
        selection.try_for_each(|row, group| self.sums.add_numeric(group, &term(row)))
    }

    /// Adds and counts a batch of integers or of decimals, unless a term needs more care than the typed loops take.
    fn add_fixed(&mut self, array: &ArrayRef, scale: Option<u16>, selection: &Selection) -> Result<bool> {
        let all: Cow<[i64]> = match array.as_primitive_opt::<Decimal128Type>() {
            Some(wide) => wide.values().iter().map(|term| i64::try_from(*term).unwrap_or(i64::MAX)).collect(),
            None => i64::read(array),
        };
        let terms = selection.gather(&all);
        let Some(bits) = self.admit(&terms, scale)? else { return Ok(false) };
        self.add_batch(&terms, bits, selection).map(|()| true)
    }

    /// Makes `scale` the working one and gives the terms' bits, unless the typed loops cannot add them.
    fn admit(&mut self, terms: &[i64], scale: Option<u16>) -> Result<Option<u32>> {
        let bits = magnitude_bits(terms);
        if let Some(scale) = scale {
            // NaN, and whatever was too wide for 64 bits, has every bit.
            if bits == i64::BITS - 1 || !(self.sums.scale..=MAX_WORKING_SCALE).contains(&scale) {
                return Ok(None);
            }
            if scale > self.sums.scale {
                self.sums.raise_scale(scale)?;
            }
        }
        Ok(Some(bits))
    }

    fn grow(&mut self, total: usize) {
        self.sums.grow(total);
        if self.average {
            grow(&mut self.counts, total, 0);
        }
    }
}

impl Accumulator for ExactSum {
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()> {
        self.grow(groups.total);
        let array = &args[0];
        let selection = Selection::new(groups, filter, Some(array));
        match *array.data_type() {
            _ if selection.len() == 0 => return Ok(()),
            DataType::BinaryView => self.add_bytes(array.as_binary_view(), &selection)?,
            DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
                if self.add_fixed(array, Some(scale as u16), &selection)? {
                    return Ok(());
                }
                self.add_decimals(array, scale as u16, &selection)?;
            }
            _ => return self.add_fixed(array, None, &selection).map(drop),
        }
        match selection.ids().filter(|_| self.average) {
            Some(ids) => count_each(&mut self.counts, &ids),
            None if self.average => self.counts[0] += selection.len() as i64,
            None => {}
        }
        Ok(())
    }

    fn update_runs(&mut self, args: &[ArrayRef], runs: Runs<'_>) -> Result<bool> {
        let scale = match *args[0].data_type() {
            _ if args[0].null_count() > 0 || runs.rows < MIN_RUN_ROWS * runs.starts.len() => return Ok(false),
            DataType::Decimal64(_, scale) => Some(scale as u16),
            DataType::Int16 | DataType::Int32 | DataType::Int64 => None,
            _ => return Ok(false),
        };
        self.grow(runs.total);
        let terms = i64::read(&args[0]);
        let Some(bits) = self.admit(&terms, scale)? else { return Ok(false) };
        runs.each().try_for_each(|(group, rows)| self.add_run(group, &terms[rows], bits)).map(|()| true)
    }

    fn state_types(&self) -> Vec<DataType> {
        std::iter::once(NUMERIC.arrow()).chain(self.average.then_some(DataType::Int64)).collect()
    }

    fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>> {
        let sums = self.take_sums(total).into_array(NUMERIC)?;
        Ok(std::iter::once(sums).chain(self.average.then(|| take_counts(&mut self.counts, total))).collect())
    }

    fn merge(&mut self, state: &[ArrayRef], groups: Groups<'_>) -> Result<()> {
        self.sums.grow(groups.total);
        if self.average {
            merge_counts(&mut self.counts, &state[1], groups);
        }
        self.add_bytes(state[0].as_binary_view(), &Selection::new(groups, None, Some(&state[0])))
    }

    fn finish(&mut self, total: usize) -> Result<ArrayRef> {
        let sums = self.take_sums(total);
        if !self.average {
            return sums.into_array(self.result);
        }
        let counts = take(&mut self.counts, total, 0);
        sums.map_to_array(|group, sum| exact_average(&sum, counts[group]))
    }

    fn size(&self) -> usize {
        let Sums { narrow, wide, unbounded, marks, .. } = &self.sums;
        bytes_of(narrow) + bytes_of(wide) + bytes_of(marks) + unbounded.allocation_size() + bytes_of(&self.counts)
    }
}

#[inline]
fn pack(term: i64) -> i64 {
    (term << LANE_COUNT_BITS) + 1
}

#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
fn sum_by_comparing(terms: &[i64], ids: &[u32]) -> [i64; VECTOR_GROUPS] {
    let mut words = [0; VECTOR_GROUPS];
    for (term, id) in terms.iter().zip(ids) {
        for (word, group) in words.iter_mut().zip(0..) {
            *word += pack(*term) & -i64::from(i64::from(*id) == group);
        }
    }
    words
}

/// The least `bits` for which every term is in `-2^bits..2^bits`.
#[multiversion(targets("x86_64+avx2"))]
fn magnitude_bits(terms: &[i64]) -> u32 {
    i64::BITS - terms.iter().fold(0, |union, term| union | (term ^ (term >> 63))).leading_zeros()
}

#[multiversion(targets("x86_64+avx2"))]
fn narrow_sum(terms: &[i64]) -> i64 {
    terms.iter().sum()
}
