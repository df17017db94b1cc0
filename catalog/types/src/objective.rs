//! What the encoder of a table's files aims for: the storage parameter `optimize_for`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Objective {
    #[default]
    Balanced,
    Size,
    Speed,
}

impl Objective {
    pub const ALL: [Self; 3] = [Self::Balanced, Self::Size, Self::Speed];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|objective| objective.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Balanced => "balanced",
            Self::Size => "size",
            Self::Speed => "speed",
        }
    }
}
