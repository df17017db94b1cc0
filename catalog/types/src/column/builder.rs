//! Builds a canonical array from values, or straight from their text or binary forms.

use std::mem::{replace, take};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Decimal64Array, Decimal128Array, Float32Array, Float64Array, Int16Array, Int32Array,
    Int64Array, IntervalMonthDayNanoArray,
};
use arrow_buffer::{BooleanBufferBuilder, IntervalMonthDayNano, NullBufferBuilder};
use arrow_schema::DataType;

use super::nested;
use super::views::Views;
use crate::datetime::parse;
use crate::modifier::{fit_interval, fit_micros, fit_numeric, fit_string};
use crate::numeric::power_of_ten;
use crate::text_io::{float, integer, refuse_nul};
use crate::{Error, Numeric, Result, Style, Type, Value, apply_modifier, check_text, parse_binary, parse_text};

/// The canonical array of `values`.
pub fn array_of<'a>(ty: Type, values: impl IntoIterator<Item = &'a Value>) -> Result<ArrayRef> {
    let mut values = values.into_iter();
    let mut builder = ColumnBuilder::with_capacity(ty, values.size_hint().0);
    values.try_for_each(|value| builder.push(value))?;
    Ok(builder.finish())
}

/// A push that fails adds nothing.
pub struct ColumnBuilder {
    ty: Type,
    values: Values,
    nulls: NullBufferBuilder,
    scratch: Vec<u8>,
}

enum Values {
    Bool(BooleanBufferBuilder),
    Int16(Vec<i16>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Float32(Vec<f32>),
    Float64(Vec<f64>),
    Decimal64(Vec<i64>, Digits),
    Decimal128(Vec<i128>, Digits),
    Interval(Vec<IntervalMonthDayNano>),
    /// Only ever given a `str`.
    Strings(Views),
    Bytes(Views),
}

#[derive(Clone, Copy)]
struct Digits {
    precision: u8,
    scale: u8,
}

impl Digits {
    /// The element for `mantissa / 10^scale`, unless that needs rounding or does not fit.
    #[inline]
    fn widen(self, mantissa: i64, scale: u16) -> Option<i128> {
        let factor = i64::try_from(power_of_ten(u16::from(self.scale).checked_sub(scale)?.into())?).ok()?;
        let widened = i128::from(mantissa) * i128::from(factor);
        (widened.abs() < power_of_ten(self.precision.into())?).then_some(widened)
    }

    /// The element for `number`, or `None` for NaN.
    fn fit(self, number: &Numeric) -> Result<Option<i128>> {
        let exact = number.as_fixed().and_then(|(mantissa, scale)| self.widen(mantissa.try_into().ok()?, scale));
        if exact.is_some() {
            return Ok(exact);
        }
        Ok(fit_numeric(number, self.precision.into(), self.scale.into())?.to_fixed(self.scale.into()))
    }
}

impl Values {
    fn new(ty: Type, rows: usize) -> Self {
        let digits = |precision, scale| Digits { precision, scale: scale as u8 };
        match ty.arrow() {
            DataType::Boolean => Self::Bool(BooleanBufferBuilder::new(rows)),
            DataType::Int16 => Self::Int16(Vec::with_capacity(rows)),
            DataType::Int32 => Self::Int32(Vec::with_capacity(rows)),
            DataType::Int64 => Self::Int64(Vec::with_capacity(rows)),
            DataType::Float32 => Self::Float32(Vec::with_capacity(rows)),
            DataType::Float64 => Self::Float64(Vec::with_capacity(rows)),
            DataType::Decimal64(precision, scale) => {
                Self::Decimal64(Vec::with_capacity(rows), digits(precision, scale))
            }
            DataType::Decimal128(precision, scale) => {
                Self::Decimal128(Vec::with_capacity(rows), digits(precision, scale))
            }
            DataType::Interval(_) => Self::Interval(Vec::with_capacity(rows)),
            DataType::Utf8View => Self::Strings(Views::with_capacity(rows)),
            _ => Self::Bytes(Views::with_capacity(rows)),
        }
    }
}

impl ColumnBuilder {
    pub fn new(ty: Type) -> Self {
        Self::with_capacity(ty, 0)
    }

    pub fn with_capacity(ty: Type, rows: usize) -> Self {
        Self { ty, values: Values::new(ty, rows), nulls: NullBufferBuilder::new(rows), scratch: Vec::new() }
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// About how many bytes the values so far take.
    pub fn size(&self) -> usize {
        match &self.values {
            Values::Strings(views) | Values::Bytes(views) => views.size(),
            _ => self.len() * self.ty.arrow().primitive_width().unwrap_or(1),
        }
    }

    #[inline]
    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Bool(values) => values.append(false),
            Values::Int16(values) => values.push(0),
            Values::Int32(values) => values.push(0),
            Values::Int64(values) | Values::Decimal64(values, _) => values.push(0),
            Values::Float32(values) => values.push(0.0),
            Values::Float64(values) => values.push(0.0),
            Values::Decimal128(values, _) => values.push(0),
            Values::Interval(values) => values.push(IntervalMonthDayNano::ZERO),
            Values::Strings(views) | Values::Bytes(views) => views.push_empty(),
        }
        self.nulls.append_null();
    }

    /// Adds a value of the column's family, fitted to its width and modifier as an assignment does.
    pub fn push(&mut self, value: &Value) -> Result<()> {
        let ty = self.ty;
        let too_wide = |_| Error::out_of_range(ty);
        match (&mut self.values, value) {
            (_, Value::Null) => {
                self.push_null();
                return Ok(());
            }
            (_, Value::Numeric(number)) => return self.push_numeric(number),
            (_, Value::Int(n)) if matches!(ty, Type::Numeric(_)) => return self.push_numeric(&(*n).into()),
            (Values::Bool(values), Value::Bool(value)) => values.append(*value),
            (Values::Int16(values), Value::Int(n)) => values.push((*n).try_into().map_err(too_wide)?),
            (Values::Int32(values), Value::Int(n)) => values.push((*n).try_into().map_err(too_wide)?),
            (Values::Int32(values), Value::Date(days)) => values.push(*days),
            (Values::Int64(values), Value::Int(n) | Value::Time(n) | Value::Timestamp(n)) => {
                values.push(fit_micros(*n, ty))
            }
            (Values::Float32(values), Value::Float(value)) => values.push(*value as f32),
            (Values::Float64(values), Value::Float(value)) => values.push(*value),
            (Values::Interval(values), Value::Interval(interval)) => values.push(fit_interval(*interval, ty)?.into()),
            (Values::Strings(views), Value::Text(text)) => views.push(fit_string(text, ty, false)?.as_bytes())?,
            (Values::Bytes(views), Value::Bytes(bytes)) if ty.holds_bytes() => views.push(bytes)?,
            (Values::Bytes(views), Value::Uuid(bytes)) if ty == Type::Uuid => views.push(bytes)?,
            (Values::Bytes(views), Value::Jsonb(json)) if ty == Type::Jsonb => views.push(json.as_bytes())?,
            (Values::Bytes(views), Value::Array(_) | Value::Record(_)) if ty.is_nested() => {
                self.scratch.clear();
                nested::encode(&apply_modifier(value.clone(), ty, false)?, &mut self.scratch)?;
                views.push(&self.scratch)?
            }
            _ => return Err(Error::internal(format!("a column of type {ty} cannot hold a value of another kind"))),
        }
        self.nulls.append_non_null();
        Ok(())
    }

    /// As `push`, for a numeric column.
    pub fn push_numeric(&mut self, number: &Numeric) -> Result<()> {
        match (&mut self.values, self.ty) {
            (Values::Decimal64(values, digits), _) => {
                values.push(digits.fit(number)?.map_or(i64::MAX, |fit| fit as i64))
            }
            (Values::Decimal128(values, digits), _) => values.push(digits.fit(number)?.unwrap_or(i128::MAX)),
            (Values::Bytes(views), Type::Numeric(None)) => views.push_numeric(number, &mut self.scratch)?,
            (Values::Bytes(views), Type::Numeric(Some((precision, scale)))) => {
                views.push_numeric(&fit_numeric(number, precision, scale)?, &mut self.scratch)?;
            }
            (_, ty) => return Err(Error::internal(format!("a column of type {ty} cannot hold the number {number}"))),
        }
        self.nulls.append_non_null();
        Ok(())
    }

    /// Adds what [`parse_text`] would make of `text`. The common spellings need no `Value` and no allocation.
    #[inline]
    pub fn push_text(&mut self, text: &str, style: &Style) -> Result<()> {
        let ty = self.ty;
        let plain = || integer::parse_plain_decimal(text.as_bytes());
        let widened = |digits: Digits| plain().and_then(|(mantissa, scale)| digits.widen(mantissa, scale));
        match (&mut self.values, ty) {
            (Values::Int16(values), Type::Int2) => values.push(integer::parse(text, Type::Int2)? as i16),
            (Values::Int32(values), Type::Int4) => values.push(integer::parse(text, Type::Int4)? as i32),
            (Values::Int32(values), _) => values.push(parse::date(text, style)?),
            (Values::Int64(values), Type::Int8) => values.push(integer::parse(text, Type::Int8)?),
            (Values::Int64(values), Type::Time(_)) => values.push(fit_micros(parse::time(text, style)?, ty)),
            (Values::Int64(values), Type::Timestamp(_) | Type::Timestamptz(_)) => {
                values.push(fit_micros(parse::timestamp(text, ty, style)?, ty))
            }
            (Values::Float32(values), _) => values.push(float::parse(text, Type::Float4)? as f32),
            (Values::Float64(values), _) => values.push(float::parse(text, Type::Float8)?),
            (Values::Strings(views), _) if ty.is_string() => {
                views.push(fit_string(refuse_nul(text)?, ty, false)?.as_bytes())?
            }
            (Values::Decimal64(values, digits), _) if let Some(element) = widened(*digits) => {
                values.push(element as i64)
            }
            (Values::Decimal128(values, digits), _) if let Some(element) = widened(*digits) => values.push(element),
            (Values::Bytes(views), Type::Numeric(None)) if let Some((mantissa, scale)) = plain() => {
                views.push_decimal(mantissa, scale);
            }
            _ => return self.push(&parse_text(text, ty, style)?),
        }
        self.nulls.append_non_null();
        Ok(())
    }

    /// Adds what [`parse_binary`] would make of `bytes`.
    pub fn push_binary(&mut self, bytes: &[u8], style: &Style) -> Result<()> {
        match (&mut self.values, self.ty) {
            (Values::Strings(views), ty @ (Type::Text | Type::Varchar(_) | Type::Char(_))) => {
                views.push(fit_string(check_text(bytes)?, ty, false)?.as_bytes())?
            }
            (Values::Bytes(views), Type::Bytea) => views.push(bytes)?,
            (_, ty) => return self.push(&parse_binary(bytes, ty, style)?),
        }
        self.nulls.append_non_null();
        Ok(())
    }

    /// Takes the array, and leaves the builder empty.
    pub fn finish(&mut self) -> ArrayRef {
        let nulls = replace(&mut self.nulls, NullBufferBuilder::new(0)).finish();
        match &mut self.values {
            Values::Bool(values) => Arc::new(BooleanArray::new(values.finish(), nulls)),
            Values::Int16(values) => Arc::new(Int16Array::new(take(values).into(), nulls)),
            Values::Int32(values) => Arc::new(Int32Array::new(take(values).into(), nulls)),
            Values::Int64(values) => Arc::new(Int64Array::new(take(values).into(), nulls)),
            Values::Float32(values) => Arc::new(Float32Array::new(take(values).into(), nulls)),
            Values::Float64(values) => Arc::new(Float64Array::new(take(values).into(), nulls)),
            Values::Decimal64(values, _) => {
                Arc::new(Decimal64Array::new(take(values).into(), nulls).with_data_type(self.ty.arrow()))
            }
            Values::Decimal128(values, _) => {
                Arc::new(Decimal128Array::new(take(values).into(), nulls).with_data_type(self.ty.arrow()))
            }
            Values::Interval(values) => Arc::new(IntervalMonthDayNanoArray::new(take(values).into(), nulls)),
            // SAFETY: each value pushed to `Strings` is the bytes of a `str`.
            Values::Strings(views) => Arc::new(unsafe { take(views).finish(nulls).to_string_view_unchecked() }),
            Values::Bytes(views) => Arc::new(take(views).finish(nulls)),
        }
    }
}
