//! PostgreSQL's types and values, and everything that all other crates must agree on about them.
//!
//! | module | job |
//! | --- | --- |
//! | `error`, `sqlstate` | errors as clients see them |
//! | `pg_type`, `value`, `modifier` | types, single values with SQL's equality and order, lengths and precisions |
//! | `numeric` | exact decimals with PostgreSQL's result scales |
//! | [`datetime`] | the calendar, intervals, time zones, and their spellings |
//! | `text_io`, `binary_io`, `style` | the two wire forms, and the settings that they depend on |
//! | [`sketch`] | `hll` and `ddsketch`: their bytes, unions and estimates |
//! | `array`, `record` | values that hold values |
//! | [`json`], [`text_search`], `inet`, `packed` | JSON and its paths; documents and queries; addresses; the wire forms of the last two |
//! | [`password`] | verifiers |
//! | `identifier` | quoting a name |
//! | `stack` | room for deep recursion |
//! | `column` | the Arrow array that holds each type; building and printing one |
//! | [`key`] | bytes whose order is SQL's, and their hash |
//! | `objective` | what a table's encoder aims for |
//! | `predicate`, `int_set` | tests on one column, and the zone maps that rule them out |

mod array;
mod binary_io;
mod column;
pub mod datetime;
mod error;
mod identifier;
mod inet;
mod int_set;
pub mod json;
pub mod key;
mod modifier;
mod numeric;
mod objective;
mod packed;
pub mod password;
mod pg_type;
mod predicate;
mod record;
pub mod sketch;
mod sqlstate;
mod stack;
mod style;
#[cfg(test)]
mod testing;
mod text_io;
pub mod text_search;
mod value;

pub use array::{Array, Dimension};
pub use binary_io::{parse_binary, write_binary};
pub use column::{ColumnBuilder, ColumnWriter, array_of, canonical, decode_nested, fixed_decimals, value_at};
pub use datetime::{Interval, TimeZone};
pub use error::{Error, ErrorFields, Result};
pub use identifier::{clip_name, quote_identifier};
pub use inet::Inet;
pub use int_set::{IntSet, bounds};
pub use json::Jsonb;
pub use modifier::apply_modifier;
pub use numeric::Numeric;
pub use objective::Objective;
pub use pg_type::{Element, Pseudo, RegKind, Type};
pub use predicate::{Clue, CompareOp, Test, TextTest, Zone};
pub use record::{Field, Record};
pub use sqlstate::SqlState;
pub use stack::with_stack;
pub use style::{ByteaOutput, DateFormat, DateOrder, IntervalStyle, Names, Style, name_enums};
pub use text_io::{check_text, is_reg_number, parse_bool, parse_text, to_text, write_text};
pub use value::{Value, compare_floats};
