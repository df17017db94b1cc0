//! Room for recursion whose depth a client chooses. Each such recursion also has a limit, which bounds its memory.

/// Runs `work` on a new stack if little of this one is left.
#[inline]
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 2 << 20, work)
}
