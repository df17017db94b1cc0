//! The aggregates that pick one of their inputs: `min`, `max`, `bool_and`, `bool_or` and `any_value`.

use std::borrow::Cow;
use std::ops::{BitXor, Not};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryViewArray, BooleanArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use fulmar_types::{Error, Result, Type, Value, array_of, canonical, value_at};
use multiversion::multiversion;

use super::selection::{FEW_GROUPS, Selection, bytes_of, grow, take};
use super::{Accumulator, Aggregate, Groups};

/// Which input is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) enum Pick {
    Least,
    Greatest,
    First,
}

impl Pick {
    pub fn of(aggregate: Aggregate) -> Self {
        match aggregate {
            Aggregate::Min | Aggregate::BoolAnd => Self::Least,
            Aggregate::Max | Aggregate::BoolOr => Self::Greatest,
            _ => Self::First,
        }
    }

    /// Whether `later`, which is not null, replaces `kept`. As in PostgreSQL, it does when they are equal.
    pub fn prefers(self, later: &Value, kept: &Value, ty: Type) -> bool {
        let order = match (later, kept) {
            (_, Value::Null) => return true,
            _ if self == Self::First => return false,
            (Value::Float(a), Value::Float(b)) => float_rank(*a).cmp(&float_rank(*b)),
            (Value::Text(a), Value::Text(b)) if ty == Type::Char(None) => {
                // Of equal `char` values, PostgreSQL keeps the first.
                let order = a.trim_end_matches(' ').cmp(b.trim_end_matches(' '));
                return if self == Self::Least { order.is_lt() } else { order.is_gt() };
            }
            _ => later.cmp(kept),
        };
        if self == Self::Least { order.is_le() } else { order.is_ge() }
    }
}

pub(super) fn accumulator(aggregate: Aggregate, ty: Type) -> Box<dyn Accumulator> {
    let pick = Pick::of(aggregate);
    let store: Box<dyn Store> = match ty.arrow() {
        _ if pick == Pick::First || ty == Type::Char(None) => Box::new(Values::new(pick, ty)),
        data_type if has_ranks(&data_type) => Box::new(Ranks::<i64>::new(pick, data_type)),
        data_type @ DataType::Decimal128(..) => Box::new(Ranks::<i128>::new(pick, data_type)),
        _ if matches!(ty, Type::Numeric(_) | Type::Interval(_)) || ty.is_nested() => Box::new(Values::new(pick, ty)),
        data_type => Box::new(Strings { pick, data_type, kept: Vec::new(), heap_bytes: 0 }),
    };
    Box::new(Extreme { ty, store })
}

/// The result so far is the whole state, so merging is updating.
struct Extreme {
    ty: Type,
    store: Box<dyn Store>,
}

trait Store: Send + Sync {
    fn add(&mut self, array: &ArrayRef, ty: Type, selection: &Selection) -> Result<()>;
    fn take(&mut self, total: usize) -> Result<ArrayRef>;
    fn size(&self) -> usize;
}

impl Accumulator for Extreme {
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()> {
        self.store.add(&args[0], self.ty, &Selection::new(groups, filter, Some(&args[0])))
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![self.ty.arrow()]
    }

    fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.store.take(total)?])
    }

    fn merge(&mut self, state: &[ArrayRef], groups: Groups<'_>) -> Result<()> {
        self.update(state, groups, None)
    }

    fn finish(&mut self, total: usize) -> Result<ArrayRef> {
        self.store.take(total)
    }

    fn size(&self) -> usize {
        self.store.size()
    }
}

/// Whether [`Rank`] for `i64` can read such an array.
pub(super) fn has_ranks(data_type: &DataType) -> bool {
    use DataType::{Boolean, Decimal64, Float32, Float64, Int16, Int32, Int64};
    matches!(data_type, Boolean | Int16 | Int32 | Int64 | Float32 | Float64 | Decimal64(..))
}

/// An integer that orders as a value does, so that one loop serves every fixed-width type.
pub(super) trait Rank: Copy + Ord + Default + Not<Output = Self> + BitXor<Output = Self> + Send + Sync {
    const MAX: Self;
    fn read(array: &ArrayRef) -> Cow<'_, [Self]>;
    fn write(ranks: Vec<Self>, nulls: NullBuffer, data_type: &DataType) -> ArrayRef;
}

impl Rank for i64 {
    const MAX: Self = Self::MAX;

    fn read(array: &ArrayRef) -> Cow<'_, [Self]> {
        fn widen<T: ArrowPrimitiveType>(array: &ArrayRef, rank: impl Fn(T::Native) -> i64) -> Cow<'_, [i64]> {
            array.as_primitive::<T>().values().iter().map(|value| rank(*value)).collect()
        }
        match array.data_type() {
            DataType::Boolean => array.as_boolean().values().iter().map(Self::from).collect(),
            DataType::Int16 => widen::<Int16Type>(array, Self::from),
            DataType::Int32 => widen::<Int32Type>(array, Self::from),
            DataType::Float32 => widen::<Float32Type>(array, |value| float_rank(value.into())),
            DataType::Float64 => widen::<Float64Type>(array, float_rank),
            DataType::Decimal64(..) => Cow::Borrowed(array.as_primitive::<Decimal64Type>().values()),
            _ => Cow::Borrowed(array.as_primitive::<Int64Type>().values()),
        }
    }

    fn write(ranks: Vec<Self>, nulls: NullBuffer, data_type: &DataType) -> ArrayRef {
        let float = |rank| f64::from_bits(mirror_negative(rank).cast_unsigned());
        match data_type {
            DataType::Boolean => {
                Arc::new(BooleanArray::new(ranks.iter().map(|rank| *rank == 1).collect(), Some(nulls)))
            }
            DataType::Int16 => primitive::<Int16Type, _>(ranks, nulls, data_type, |rank| rank as i16),
            DataType::Int32 => primitive::<Int32Type, _>(ranks, nulls, data_type, |rank| rank as i32),
            DataType::Float32 => primitive::<Float32Type, _>(ranks, nulls, data_type, |rank| float(rank) as f32),
            DataType::Float64 => primitive::<Float64Type, _>(ranks, nulls, data_type, float),
            DataType::Decimal64(..) => primitive::<Decimal64Type, _>(ranks, nulls, data_type, |rank| rank),
            _ => primitive::<Int64Type, _>(ranks, nulls, data_type, |rank| rank),
        }
    }
}

impl Rank for i128 {
    const MAX: Self = Self::MAX;

    fn read(array: &ArrayRef) -> Cow<'_, [Self]> {
        Cow::Borrowed(array.as_primitive::<Decimal128Type>().values())
    }

    fn write(ranks: Vec<Self>, nulls: NullBuffer, data_type: &DataType) -> ArrayRef {
        primitive::<Decimal128Type, _>(ranks, nulls, data_type, |rank| rank)
    }
}

fn primitive<T: ArrowPrimitiveType, R>(
    ranks: Vec<R>,
    nulls: NullBuffer,
    data_type: &DataType,
    value: impl Fn(R) -> T::Native,
) -> ArrayRef {
    let values: Vec<_> = ranks.into_iter().map(value).collect();
    Arc::new(PrimitiveArray::<T>::new(values.into(), Some(nulls)).with_data_type(data_type.clone()))
}

/// NaN is greatest. Putting -0 below 0 makes the pick between them the same in any order of rows.
#[inline]
fn float_rank(value: f64) -> i64 {
    const NAN: i64 = 0x7ff8 << 48;
    if value.is_nan() { NAN } else { mirror_negative(value.to_bits().cast_signed()) }
}

/// Turns sign and magnitude into two's complement order, and back.
#[inline]
fn mirror_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// Keeps the least rank of each group. For a maximum every bit is flipped, which reverses the order.
struct Ranks<R> {
    flip: R,
    data_type: DataType,
    least: Vec<R>,
    seen: Vec<bool>,
}

impl<R: Rank> Ranks<R> {
    fn new(pick: Pick, data_type: DataType) -> Self {
        let flip = if pick == Pick::Least { R::default() } else { !R::default() };
        Self { flip, data_type, least: Vec::new(), seen: Vec::new() }
    }

    fn add_ranks(&mut self, ranks: &[R], selection: &Selection) {
        let total = selection.total();
        grow(&mut self.least, total, R::MAX);
        grow(&mut self.seen, total, false);
        let (ranks, flip) = (selection.gather(ranks), self.flip);
        let least = self.least.as_mut_slice();
        let seen = &mut self.seen[..least.len()];
        let Some(ids) = selection.ids() else {
            least[0] = least[0].min(least_rank(&ranks, flip));
            seen[0] |= !ranks.is_empty();
            return;
        };
        let rows = ids.iter().zip(&*ranks).map(|(id, rank)| (*id as usize, *rank ^ flip));
        if total <= FEW_GROUPS {
            // A new extreme is rare, so the branch predicts well and spares a store that the next row would wait for.
            for (group, rank) in rows {
                if rank < least[group] {
                    least[group] = rank;
                }
                seen[group] = true;
            }
        } else {
            for (group, rank) in rows {
                least[group] = least[group].min(rank);
                seen[group] = true;
            }
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn least_rank<R: Rank>(ranks: &[R], flip: R) -> R {
    ranks.iter().fold(R::MAX, |least, rank| least.min(*rank ^ flip))
}

impl<R: Rank> Store for Ranks<R> {
    fn add(&mut self, array: &ArrayRef, ty: Type, selection: &Selection) -> Result<()> {
        self.add_ranks(&R::read(&canonical(array, ty)?), selection);
        Ok(())
    }

    fn take(&mut self, total: usize) -> Result<ArrayRef> {
        let seen = take(&mut self.seen, total, false);
        let mut ranks = take(&mut self.least, total, R::MAX);
        for (rank, seen) in ranks.iter_mut().zip(&seen) {
            *rank = if *seen { *rank ^ self.flip } else { R::default() };
        }
        let nulls = NullBuffer::new(BooleanBuffer::collect_bool(total, |group| seen[group]));
        Ok(R::write(ranks, nulls, &self.data_type))
    }

    fn size(&self) -> usize {
        bytes_of(&self.least) + bytes_of(&self.seen)
    }
}

/// For the types that order as their bytes do.
struct Strings {
    pick: Pick,
    data_type: DataType,
    kept: Vec<Option<Vec<u8>>>,
    heap_bytes: usize,
}

/// The bytes of a canonical array of strings or of binary values.
pub(super) fn byte_views(array: &ArrayRef) -> BinaryViewArray {
    array.as_string_view_opt().map_or_else(|| array.as_binary_view().clone(), |text| text.clone().to_binary_view())
}

impl Store for Strings {
    fn add(&mut self, array: &ArrayRef, ty: Type, selection: &Selection) -> Result<()> {
        let total = selection.total();
        grow(&mut self.kept, total, None);
        let views = byte_views(&canonical(array, ty)?);
        let least = self.pick == Pick::Least;
        selection.try_for_each(|row, group| {
            let (bytes, kept) = (views.value(row), &mut self.kept[group]);
            if kept.as_deref().is_none_or(|kept| if least { bytes < kept } else { bytes > kept }) {
                let kept = kept.get_or_insert_default();
                self.heap_bytes -= kept.capacity();
                bytes.clone_into(kept);
                self.heap_bytes += kept.capacity();
            }
            Ok(())
        })
    }

    fn take(&mut self, total: usize) -> Result<ArrayRef> {
        self.heap_bytes = 0;
        let views = BinaryViewArray::from_iter(take(&mut self.kept, total, None));
        Ok(match self.data_type {
            DataType::Utf8View => Arc::new(views.to_string_view().map_err(Error::internal)?),
            _ => Arc::new(views),
        })
    }

    fn size(&self) -> usize {
        bytes_of(&self.kept) + self.heap_bytes
    }
}

/// For `any_value`, and for the types whose equal values can print differently.
struct Values {
    pick: Pick,
    ty: Type,
    kept: Vec<Value>,
    /// How many of them are not null.
    filled: usize,
    heap_bytes: usize,
}

impl Values {
    fn new(pick: Pick, ty: Type) -> Self {
        Self { pick, ty, kept: Vec::new(), filled: 0, heap_bytes: 0 }
    }

    fn offer(&mut self, group: usize, value: Value) {
        let kept = &mut self.kept[group];
        if !value.is_null() && self.pick.prefers(&value, kept, self.ty) {
            self.filled += usize::from(kept.is_null());
            self.heap_bytes = self.heap_bytes - kept.heap_size() + value.heap_size();
            *kept = value;
        }
    }
}

impl Store for Values {
    fn add(&mut self, array: &ArrayRef, ty: Type, selection: &Selection) -> Result<()> {
        let total = selection.total();
        grow(&mut self.kept, total, Value::Null);
        if self.pick == Pick::First && self.filled == total {
            return Ok(());
        }
        if self.pick != Pick::First && has_ranks(array.data_type()) && total < selection.len() {
            // A numeric expression often has one scale for a whole batch, which is then ranked as integers.
            let mut batch = Ranks::<i64>::new(self.pick, array.data_type().clone());
            batch.add_ranks(&i64::read(array), selection);
            let winners = batch.take(total)?;
            (0..total).for_each(|group| self.offer(group, value_at(&winners, ty, group)));
            return Ok(());
        }
        selection.try_for_each(|row, group| {
            if self.pick != Pick::First || self.kept[group].is_null() {
                self.offer(group, value_at(array, ty, row));
            }
            Ok(())
        })
    }

    fn take(&mut self, total: usize) -> Result<ArrayRef> {
        (self.filled, self.heap_bytes) = (0, 0);
        array_of(self.ty, &take(&mut self.kept, total, Value::Null))
    }

    fn size(&self) -> usize {
        bytes_of(&self.kept) + self.heap_bytes
    }
}
