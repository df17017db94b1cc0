//! Passes values into and out of a function's closure.

use std::sync::Arc;

use fulmar_types::{Array, Error, Interval, Jsonb, Numeric, Record, Result, TimeZone, Type, Value, to_text};

use crate::Context;

/// One row's arguments.
pub struct Call<'a> {
    pub args: &'a [Value],
    pub types: &'a [Type],
    /// The type of the result, which is never polymorphic.
    pub result: Type,
    pub context: &'a Context,
}

impl Call<'_> {
    pub fn zone(&self) -> &TimeZone {
        &self.context.style.zone
    }

    /// The type of the elements of a result that is an array.
    pub fn element(&self) -> Type {
        self.result.element().unwrap_or(self.result)
    }

    /// An argument as a client would see it, or `None` if it is null.
    pub fn printed(&self, position: usize) -> Option<String> {
        let value = &self.args[position];
        (!value.is_null()).then(|| to_text(value, self.types[position], &self.context.style))
    }
}

pub trait FromValue<'a>: Sized {
    fn from_value(value: &'a Value) -> Option<Self>;
}

pub fn next_arg<'a, T: FromValue<'a>>(args: &mut std::slice::Iter<'a, Value>) -> Result<T> {
    static ABSENT: Value = Value::Null;
    T::from_value(args.next().unwrap_or(&ABSENT)).ok_or_else(|| Error::internal("an argument has the wrong type"))
}

macro_rules! from_value {
    ($($ty:ty: $pattern:pat => $result:expr;)*) => {$(
        impl<'a> FromValue<'a> for $ty {
            fn from_value(value: &'a Value) -> Option<Self> {
                if let $pattern = value { Some($result) } else { None }
            }
        }
    )*};
}

from_value! {
    bool: Value::Bool(truth) => *truth;
    i32: Value::Date(days) => *days;
    i64: Value::Int(n) | Value::Time(n) | Value::Timestamp(n) => *n;
    f64: Value::Float(float) => *float;
    &'a Numeric: Value::Numeric(number) => number;
    &'a str: Value::Text(text) => text;
    &'a [u8]: Value::Bytes(bytes) => bytes;
    Interval: Value::Interval(interval) => *interval;
    u32: Value::Int(oid) => *oid as u32;
    &'a Array: Value::Array(array) => array;
    &'a Record: Value::Record(record) => record;
    &'a Jsonb: Value::Jsonb(jsonb) => jsonb;
}

impl<'a> FromValue<'a> for &'a Value {
    fn from_value(value: &'a Value) -> Option<Self> {
        Some(value)
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: &'a Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

pub trait IntoValue {
    fn into_value(self) -> Result<Value>;
}

macro_rules! into_value {
    ($($ty:ty: $convert:expr;)*) => {$(
        impl IntoValue for $ty {
            fn into_value(self) -> Result<Value> {
                Ok($convert(self))
            }
        }
    )*};
}

into_value! {
    Value: std::convert::identity;
    bool: Value::Bool;
    i64: Value::Int;
    usize: |count| Value::Int(count as i64);
    f64: Value::Float;
    Numeric: Value::Numeric;
    String: Value::Text;
    &str: |text: &str| Value::Text(text.to_owned());
    Vec<u8>: Value::Bytes;
    Interval: Value::Interval;
    u32: |oid| Value::Int(i64::from(oid));
    Array: |array| Value::Array(Arc::new(array));
    Record: |record| Value::Record(Arc::new(record));
    Jsonb: Value::Jsonb;
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> Result<Value> {
        self.map_or(Ok(Value::Null), T::into_value)
    }
}

impl<T: IntoValue> IntoValue for Result<T> {
    fn into_value(self) -> Result<Value> {
        self?.into_value()
    }
}
