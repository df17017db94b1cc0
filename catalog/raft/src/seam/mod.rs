//! The outside world behind traits, each with a twin that tests control.

pub mod clock;
pub mod disk;
pub mod host;
pub mod simulated_disk;
