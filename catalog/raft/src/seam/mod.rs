//! The outside world behind traits, each with a twin that tests control.

pub mod clock;
pub mod disk;
pub mod host;
pub mod network;
pub mod runtime;
pub mod simulated_disk;
pub mod simulated_network;
