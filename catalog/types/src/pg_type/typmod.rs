//! A type's length or precision, as the one number that PostgreSQL makes of it.

use super::{Element, Type};
use crate::datetime::IntervalModifier;

/// PostgreSQL counts a length word into the modifiers of strings and numerics.
const MODIFIER_HEADER: i32 = 4;

impl Type {
    /// `atttypmod`: -1 where there is none.
    pub const fn modifier(self) -> i32 {
        match self {
            Self::Numeric(Some((precision, scale))) => {
                (((precision as i32) << 16) | (scale as i32 & 0x7ff)) + MODIFIER_HEADER
            }
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => (length as i32).saturating_add(MODIFIER_HEADER),
            Self::Time(Some(digits))
            | Self::TimeTz(Some(digits))
            | Self::Timestamp(Some(digits))
            | Self::Timestamptz(Some(digits)) => digits as i32,
            Self::Interval(Some(modifier)) => modifier.typmod(),
            Self::Array(element) => element.modifier,
            _ => -1,
        }
    }

    /// The inverse of [`modifier`](Self::modifier). A type that takes none stays as it is.
    pub const fn with_modifier(self, modifier: i32) -> Self {
        let (counted, digits) = (modifier.saturating_sub(MODIFIER_HEADER), Some(modifier as u8));
        match self {
            _ if modifier < 0 => self.base(),
            Self::Numeric(_) | Self::Varchar(_) | Self::Char(_) if counted < 0 => self.base(),
            Self::Numeric(_) => Self::Numeric(Some(((counted >> 16) as u16, (counted as i16) << 5 >> 5))),
            Self::Varchar(_) => Self::Varchar(Some(counted as u32)),
            Self::Char(_) => Self::Char(Some(counted as u32)),
            Self::Time(_) => Self::Time(digits),
            Self::TimeTz(_) => Self::TimeTz(digits),
            Self::Timestamp(_) => Self::Timestamp(digits),
            Self::Timestamptz(_) => Self::Timestamptz(digits),
            Self::Interval(_) => Self::Interval(IntervalModifier::from_typmod(modifier)),
            Self::Array(element) => {
                Self::Array(Element { oid: element.oid, modifier: element.ty().with_modifier(modifier).modifier() })
            }
            other => other,
        }
    }

    /// The same type with no modifier.
    #[inline]
    pub const fn base(self) -> Self {
        match self {
            Self::Array(element) => Self::Array(Element { oid: element.oid, modifier: -1 }),
            other => other.without_own_modifier(),
        }
    }

    #[inline]
    pub(super) const fn without_own_modifier(self) -> Self {
        match self {
            Self::Numeric(_) => Self::Numeric(None),
            Self::Varchar(_) => Self::Varchar(None),
            Self::Char(_) => Self::Char(None),
            Self::Time(_) => Self::Time(None),
            Self::TimeTz(_) => Self::TimeTz(None),
            Self::Timestamp(_) => Self::Timestamp(None),
            Self::Timestamptz(_) => Self::Timestamptz(None),
            Self::Interval(_) => Self::Interval(None),
            other => other,
        }
    }
}
