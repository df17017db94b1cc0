//! The one error type. It cannot be built without its SQLSTATE.
//!
//! A message is a lower-case fact with no full stop; detail and hint are sentences.

use std::fmt;

use arrow_schema::ArrowError;
use serde::{Deserialize, Serialize};

use crate::{SqlState, Type};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One pointer wide, so that a `Result` stays in registers.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<ErrorFields>);

/// The fields of the protocol's ErrorResponse.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorFields {
    pub state: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    pub context: Option<String>,
    /// In characters of the statement's text, from 1.
    pub position: Option<usize>,
    /// The OID of `table`'s schema.
    pub schema: Option<u32>,
    pub table: Option<String>,
    pub column: Option<String>,
    pub constraint: Option<String>,
    /// Some drivers decide whether to retry by this name.
    pub routine: Option<String>,
}

impl Error {
    #[cold]
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorFields {
            state,
            message: message.into(),
            detail: None,
            hint: None,
            context: None,
            position: None,
            schema: None,
            table: None,
            column: None,
            constraint: None,
            routine: None,
        }))
    }

    /// "`what` is not supported".
    #[cold]
    pub fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(SqlState::FeatureNotSupported, format!("{what} is not supported"))
    }

    /// A bug in Fulmar.
    #[cold]
    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(SqlState::InternalError, message.to_string())
    }

    #[cold]
    pub fn division_by_zero() -> Self {
        Self::new(SqlState::DivisionByZero, "division by zero")
    }

    /// "integer out of range", "timestamp out of range" and so on: a result does not fit `ty`.
    #[cold]
    pub fn out_of_range(ty: Type) -> Self {
        let (state, message) = match ty {
            Type::Float4 | Type::Float8 => (SqlState::NumericValueOutOfRange, "value out of range: overflow".into()),
            Type::Numeric(_) => (SqlState::NumericValueOutOfRange, "value overflows numeric format".into()),
            Type::Timestamp(_) | Type::Timestamptz(_) => {
                (SqlState::DatetimeFieldOverflow, "timestamp out of range".into())
            }
            Type::Date | Type::Time(_) | Type::TimeTz(_) | Type::Interval(_) => {
                (SqlState::DatetimeFieldOverflow, format!("{} out of range", ty.name()))
            }
            Type::Oid | Type::Reg(_) => (SqlState::NumericValueOutOfRange, "OID out of range".into()),
            _ => (SqlState::NumericValueOutOfRange, format!("{ty} out of range")),
        };
        Self::new(state, message)
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    pub fn without_detail(mut self) -> Self {
        self.0.detail = None;
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Adds a line of context. The innermost comes first.
    pub fn context(mut self, context: impl Into<String>) -> Self {
        let context = context.into();
        self.0.context = Some(match self.0.context.take() {
            Some(inner) => format!("{inner}\n{context}"),
            None => context,
        });
        self
    }

    /// Points at a character of the statement, counted from 1. The first position given stays, since it is the most
    /// precise; 0 means that none is known.
    pub fn at(mut self, position: usize) -> Self {
        if self.0.position.is_none() && position > 0 {
            self.0.position = Some(position);
        }
        self
    }

    pub fn schema(mut self, oid: u32) -> Self {
        self.0.schema = Some(oid);
        self
    }

    pub fn table(mut self, table: impl Into<String>) -> Self {
        self.0.table = Some(table.into());
        self
    }

    pub fn column(mut self, column: impl Into<String>) -> Self {
        self.0.column = Some(column.into());
        self
    }

    pub fn constraint(mut self, constraint: impl Into<String>) -> Self {
        self.0.constraint = Some(constraint.into());
        self
    }

    pub fn routine(mut self, routine: impl Into<String>) -> Self {
        self.0.routine = Some(routine.into());
        self
    }

    pub fn state(&self) -> SqlState {
        self.0.state
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn position(&self) -> Option<usize> {
        self.0.position
    }

    pub fn fields(&self) -> &ErrorFields {
        &self.0
    }

    pub fn fields_mut(&mut self) -> &mut ErrorFields {
        &mut self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0.state.code(), self.0.message)?;
        [&self.0.detail, &self.0.hint, &self.0.context]
            .into_iter()
            .flatten()
            .try_for_each(|more| write!(f, " ({more})"))
    }
}

impl std::error::Error for Error {}

/// Arrow's kernels fail only when we misuse them.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::internal(error)
    }
}
