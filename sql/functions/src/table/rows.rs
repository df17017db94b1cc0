//! The results of one call of a set-returning function, made as they are asked for.

use arrow_array::ArrayRef;
use fulmar_types::{ColumnBuilder, Error, Result, SqlState, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::series::Integers;
use crate::scalar::call::IntoValue;

type Fields = SmallVec<[Value; 2]>;

/// A value for each column.
pub struct Row(pub Vec<Value>);

pub trait IntoRow {
    fn into_row(self) -> Result<Fields>;
}

impl<T: IntoValue> IntoRow for T {
    fn into_row(self) -> Result<Fields> {
        Ok(smallvec![self.into_value()?])
    }
}

impl IntoRow for Row {
    fn into_row(self) -> Result<Fields> {
        Ok(self.0.into())
    }
}

impl IntoRow for Result<Row> {
    fn into_row(self) -> Result<Fields> {
        self?.into_row()
    }
}

macro_rules! tuple_rows {
    ($(($($field:ident: $ty:ident),+))+) => {$(
        impl<$($ty: IntoValue),+> IntoRow for ($($ty,)+) {
            fn into_row(self) -> Result<Fields> {
                let ($($field,)+) = self;
                Ok(smallvec![$($field.into_value()?),+])
            }
        }

        impl<$($ty: IntoValue),+> IntoRow for Result<($($ty,)+)> {
            fn into_row(self) -> Result<Fields> {
                self?.into_row()
            }
        }
    )+};
}

tuple_rows!((a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D) (a: A, b: B, c: C, d: D, e: E));

pub trait IntoRows {
    fn into_rows(self) -> Rows;
}

impl<I: IntoIterator<Item: IntoRow + 'static, IntoIter: Send + 'static>> IntoRows for I {
    fn into_rows(self) -> Rows {
        Rows(Source::Each(Box::new(self.into_iter().map(IntoRow::into_row).fuse())))
    }
}

impl IntoRows for Rows {
    fn into_rows(self) -> Rows {
        self
    }
}

pub struct Rows(Source);

enum Source {
    Each(Box<dyn Iterator<Item = Result<Fields>> + Send>),
    Integers(Integers),
}

impl Rows {
    pub fn none() -> Self {
        std::iter::empty::<Value>().into_rows()
    }

    pub(super) fn integers(series: Integers) -> Self {
        Self(Source::Integers(series))
    }

    /// Exactly `count` more results at once, if there are so many and that is quicker than one by one.
    pub fn next_array(&mut self, ty: Type, count: usize) -> Option<ArrayRef> {
        match &mut self.0 {
            Source::Integers(series) => series.next_array(ty, count),
            Source::Each(_) => None,
        }
    }

    /// Appends the next row to `columns`, or says that there is none. `spread` takes a record apart into its fields.
    pub fn push_next(&mut self, columns: &mut [ColumnBuilder], spread: bool) -> Result<bool> {
        let next = match &mut self.0 {
            Source::Each(rows) => rows.next().transpose()?,
            Source::Integers(series) => series.next().map(|n| smallvec![Value::Int(n)]),
        };
        let Some(fields) = next else { return Ok(false) };
        match &fields[..] {
            [Value::Null] => columns.iter_mut().for_each(ColumnBuilder::push_null),
            [Value::Record(record)] if spread => {
                let types = record.fields.iter().map(|field| field.ty.base());
                if !types.eq(columns.iter().map(|column| column.ty().base())) {
                    let message = "function return row and query-specified return row do not match";
                    return Err(Error::new(SqlState::DatatypeMismatch, message));
                }
                columns.iter_mut().zip(&record.fields).try_for_each(|(column, field)| column.push(&field.value))?;
            }
            _ if fields.len() != columns.len() => return Err(Error::internal("a function's row has the wrong width")),
            _ => columns.iter_mut().zip(&fields).try_for_each(|(column, value)| column.push(value))?,
        }
        Ok(true)
    }
}
