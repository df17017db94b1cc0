//! What lets a reader skip data, and a planner guess at it.

mod distinct;
mod inverted;
mod key_filter;
mod zone_map;

pub use distinct::{Sketch, count_ints};
pub use inverted::{InvertedIndex, Matches, Postings};
pub use key_filter::KeyFilter;
pub use zone_map::{Verdict, ZoneMap};
