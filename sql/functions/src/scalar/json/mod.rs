//! The functions and operators of `json` and `jsonb`.
//!
//! | module | job |
//! | --- | --- |
//! | `part` | a part of a value of either type, so that one body serves both |
//! | `read` | taking values apart, and containment |
//! | `change` | joining, deleting and setting |
//! | `encode`, `build` | SQL values as JSON; the builders and aggregates |
//! | `decode` | JSON as SQL values: casts and records |
//! | `path/` | the path language |
//! | `standard`, `table` | what the SQL standard's syntax is parsed into |

mod build;
mod change;
mod decode;
mod encode;
mod part;
mod path;
mod read;
mod standard;
mod table;

pub(crate) use self::change::assign_path;
pub(crate) use self::decode::cast_jsonb;
pub(crate) use self::part::Part;
pub(crate) use self::read::texts;
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    read::declare(r);
    change::declare(r);
    build::declare(r);
    decode::declare(r);
    path::declare(r);
    standard::declare(r);
    table::declare(r);
}
