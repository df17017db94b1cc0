//! `fulmar serve`: runs a node until a signal stops it.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io};

use fulmar_engine::{MAX_SESSIONS, STACK_BYTES};
use fulmar_tables::Priority;

use super::stop_signal;
use crate::config::{Config, ServeArgs};
use crate::node::Ending;
use crate::{Failure, node};

/// The threads and descriptors to allow, beyond one for each session, for storage to work with.
const SPARE: usize = 4096;

pub fn run(args: ServeArgs) -> Result<(), Failure> {
    let config = Config::resolve(args)?;
    if let Err(error) = allow_open_files(MAX_SESSIONS + SPARE) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    let background = tokio::runtime::Builder::new_multi_thread()
        .thread_name("fulmar-work")
        .thread_stack_size(STACK_BYTES)
        .on_thread_start(|| Priority::Work.adopt())
        // Any session may hold a thread, as in pg_sleep, and commits must not queue behind those.
        .max_blocking_threads(MAX_SESSIONS + SPARE)
        .enable_all()
        .build()?;
    let outcome = background.block_on(async { node::run(&config, stop_signal()?).await });
    // The log is sealed by now, so whatever an abandoned statement still computes is of no use.
    background.shutdown_background();
    if outcome? == Ending::Rejoin {
        // Everything that the process holds is the former cluster's, so it begins again as a whole.
        let error = Command::new(env::current_exe()?).args(env::args_os().skip(1)).exec();
        return Err(format!("this node's site has been promoted, and it cannot start itself again: {error}").into());
    }
    Ok(())
}

/// The usual soft limit is 1,024, at which connections would leave the log unable to open its next file.
fn allow_open_files(wanted: usize) -> io::Result<()> {
    let succeeded = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes only `limit`.
    succeeded(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) })?;
    limit.rlim_cur = limit.rlim_cur.max(wanted as libc::rlim_t).min(limit.rlim_max);
    // SAFETY: the call reads only `limit`.
    succeeded(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) })
}
