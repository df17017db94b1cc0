use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Huge pages halve the time of a large aggregation, and large blocks are kept for the next query as small ones are.
#[cfg(target_os = "linux")]
// SAFETY: jemalloc declares this symbol weakly, as a pointer to a C string, for a program to define.
#[unsafe(export_name = "_rjem_malloc_conf")]
static ALLOCATOR_OPTIONS: &[u8; 32] = b"thp:always,oversize_threshold:0\0";

fn main() -> ExitCode {
    fulmar::run()
}
