//! How a type's values become integers of the same order, and back.

use std::ops::{Bound, Range};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use fulmar_types::{Numeric, Type, Value, canonical, fixed_decimals};

use crate::ints::Ints;
use crate::ints::float::{self, Precision};

const DECIMAL64_DIGITS: u8 = 18;
/// A decimal's NaN, at any width.
const NAN: i64 = i64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntForm {
    Bool,
    Int2,
    Int4,
    Int8,
    Date,
    Time,
    Timestamp,
    Float(Precision),
    /// A fixed decimal, of more than 18 digits only if these values fit 64 bits.
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// Any other numeric, if these values share a scale and fit 64 bits.
    Numeric {
        scale: u8,
    },
}

impl IntForm {
    /// `scale` is stored with the column, and matters only where the type does not fix one.
    pub fn of(ty: Type, scale: u8) -> Option<Self> {
        Some(match ty {
            Type::Bool => Self::Bool,
            Type::Int2 | Type::InternalChar => Self::Int2,
            Type::Int4 => Self::Int4,
            Type::Date => Self::Date,
            Type::Time(_) => Self::Time,
            Type::Timestamp(_) | Type::Timestamptz(_) => Self::Timestamp,
            Type::Float4 => Self::Float(Precision::Single),
            Type::Float8 => Self::Float(Precision::Double),
            Type::Numeric(_) => match ty.fixed_decimal() {
                Some((precision, scale)) => Self::Decimal { precision, scale },
                None if scale <= DECIMAL64_DIGITS => Self::Numeric { scale },
                None => return None,
            },
            _ if ty.holds_int64() => Self::Int8,
            _ => return None,
        })
    }

    pub fn stored_scale(self) -> u8 {
        if let Self::Numeric { scale } = self { scale } else { 0 }
    }

    /// A canonical array as integers, with any value at its nulls. None if these values have no such form.
    pub fn split(values: &ArrayRef, ty: Type) -> Option<(Self, Vec<i64>)> {
        fn map<T: ArrowPrimitiveType>(values: &ArrayRef, int: impl Fn(T::Native) -> i64) -> Vec<i64> {
            values.as_primitive::<T>().values().iter().map(|&value| int(value)).collect()
        }
        let form = Self::of(ty, 0)?;
        let ints = match form {
            Self::Bool => values.as_boolean().values().iter().map(i64::from).collect(),
            Self::Int2 => map::<Int16Type>(values, i64::from),
            Self::Int4 | Self::Date => map::<Int32Type>(values, i64::from),
            Self::Int8 | Self::Time | Self::Timestamp => map::<Int64Type>(values, |value| value),
            Self::Float(Precision::Single) => map::<Float32Type>(values, |value| float::key_of_single(value).into()),
            Self::Float(Precision::Double) => map::<Float64Type>(values, float::key_of_double),
            Self::Decimal { precision: ..=DECIMAL64_DIGITS, .. } => map::<Decimal64Type>(values, |value| value),
            Self::Decimal { .. } => {
                let narrow = |value: Option<i128>| match value.unwrap_or(0) {
                    i128::MAX => Some(NAN),
                    value => i64::try_from(value).ok().filter(|&value| value != NAN),
                };
                values.as_primitive::<Decimal128Type>().iter().map(narrow).collect::<Option<_>>()?
            }
            Self::Numeric { .. } => {
                let fixed = fixed_decimals(values)?;
                let &DataType::Decimal64(_, scale) = fixed.data_type() else { return None };
                return Some((Self::of(ty, scale.try_into().ok()?)?, map::<Decimal64Type>(&fixed, |value| value)));
            }
        };
        Some((form, ints))
    }

    #[inline]
    pub fn value(self, int: i64) -> Value {
        match self {
            Self::Bool => Value::Bool(int != 0),
            Self::Int2 => Value::Int((int as i16).into()),
            Self::Int4 => Value::Int((int as i32).into()),
            Self::Int8 => Value::Int(int),
            Self::Date => Value::Date(int as i32),
            Self::Time => Value::Time(int),
            Self::Timestamp => Value::Timestamp(int),
            Self::Float(Precision::Single) => Value::Float(float::single_of_key(int as i32).into()),
            Self::Float(Precision::Double) => Value::Float(float::double_of_key(int)),
            Self::Decimal { .. } | Self::Numeric { .. } if int == NAN => Value::Numeric(Numeric::NAN),
            Self::Decimal { scale, .. } | Self::Numeric { scale } => {
                Value::Numeric(Numeric::from_fixed(int.into(), scale.into()))
            }
        }
    }

    pub fn read(
        self,
        ints: &Ints,
        rows: Range<usize>,
        selection: Option<&[u32]>,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        fn array<T: ArrowPrimitiveType>(values: Vec<T::Native>, nulls: Option<NullBuffer>) -> Arc<PrimitiveArray<T>> {
            Arc::new(PrimitiveArray::new(values.into(), nulls))
        }
        let (narrow, wide) =
            (|| ints.read::<i32>(rows.clone(), selection), || ints.read::<i64>(rows.clone(), selection));
        let decimals = |precision, scale: u8, nulls| -> ArrayRef {
            let decimals = PrimitiveArray::<Decimal64Type>::new(wide().into(), nulls);
            Arc::new(decimals.with_data_type(DataType::Decimal64(precision, scale as i8)))
        };
        match self {
            Self::Bool => {
                let values = narrow();
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(values.len(), |row| values[row] != 0), nulls))
            }
            Self::Int2 => array::<Int16Type>(narrow().iter().map(|&int| int as i16).collect(), nulls),
            Self::Int4 | Self::Date => array::<Int32Type>(narrow(), nulls),
            Self::Int8 | Self::Time | Self::Timestamp => array::<Int64Type>(wide(), nulls),
            Self::Float(Precision::Single) => {
                array::<Float32Type>(narrow().into_iter().map(float::single_of_key).collect(), nulls)
            }
            Self::Float(Precision::Double) => {
                array::<Float64Type>(wide().into_iter().map(float::double_of_key).collect(), nulls)
            }
            Self::Decimal { precision: precision @ ..=DECIMAL64_DIGITS, scale } => decimals(precision, scale, nulls),
            Self::Decimal { precision, scale } => {
                let values: Vec<_> =
                    wide().iter().map(|&int| if int == NAN { i128::MAX } else { int.into() }).collect();
                let decimals = PrimitiveArray::<Decimal128Type>::new(values.into(), nulls);
                Arc::new(decimals.with_data_type(DataType::Decimal128(precision, scale as i8)))
            }
            Self::Numeric { scale } => canonical(&decimals(DECIMAL64_DIGITS, scale, nulls), Type::Numeric(None))
                .expect("a numeric without a modifier holds any decimal"),
        }
    }

    /// The inclusive range of the integers within `bounds` whose values lie between `low` and `high`, if any do.
    pub fn between(self, low: Bound<&Value>, high: Bound<&Value>, bounds: (i64, i64)) -> Option<(i64, i64)> {
        let first = match low {
            Bound::Included(value) => self.first_reaching(value, false, bounds)?,
            Bound::Excluded(value) => self.first_reaching(value, true, bounds)?,
            Bound::Unbounded => bounds.0,
        };
        let beyond = match high {
            Bound::Included(value) => self.first_reaching(value, true, (first, bounds.1)),
            Bound::Excluded(value) => self.first_reaching(value, false, (first, bounds.1)),
            Bound::Unbounded => None,
        };
        Some((first, beyond.map_or(Some(bounds.1), |beyond| beyond.checked_sub(1))?)).filter(|(low, high)| low <= high)
    }

    /// The least integer within the bounds whose value reaches `target`, or with `pass` exceeds it.
    ///
    /// Past the common cases, it bisects with `Value`'s own order, which is exact for floats, infinities and NaN.
    fn first_reaching(self, target: &Value, pass: bool, (min, max): (i64, i64)) -> Option<i64> {
        if let (Self::Int2 | Self::Int4 | Self::Int8, &Value::Int(int))
        | (Self::Time, &Value::Time(int))
        | (Self::Timestamp, &Value::Timestamp(int)) = (self, target)
        {
            return Some(int.checked_add(pass.into())?.max(min)).filter(|&int| int <= max);
        }
        if let (Self::Date, &Value::Date(days)) = (self, target) {
            return Some((i64::from(days) + i64::from(pass)).max(min)).filter(|&int| int <= max);
        }
        if let (Self::Decimal { scale, .. } | Self::Numeric { scale }, Value::Numeric(number)) = (self, target)
            && number.as_fixed().is_some()
        {
            let scale = scale.into();
            let first = if pass { number.floor_fixed(scale).saturating_add(1) } else { number.ceil_fixed(scale) };
            return Some(first.clamp(min.into(), NAN.into()) as i64).filter(|&int| int <= max);
        }
        let reaches = |int| if pass { self.value(int) > *target } else { self.value(int) >= *target };
        let (mut low, mut high) = (min, Some(max).filter(|&max| min <= max && reaches(max))?);
        while low < high {
            let middle = low.wrapping_add((high.abs_diff(low) / 2) as i64);
            if reaches(middle) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Some(low)
    }
}
