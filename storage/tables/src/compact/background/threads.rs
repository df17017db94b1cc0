//! Threads that get the cores when nothing else wants them.
//!
//! They have a runtime of their own, so whatever a merge spawns or blocks on runs at their priority too.

use fulmar_types::{Error, Result};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinSet;

use crate::Priority;

/// Starts with its first work.
#[derive(Default)]
pub(crate) struct SpareThreads(Mutex<Option<Runtime>>);

impl SpareThreads {
    /// If this is dropped, the work stops.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        if fulmar_raft::is_simulated() {
            return work.await;
        }
        let mut task = JoinSet::new();
        task.spawn_on(work, &self.handle()?);
        task.join_next().await.ok_or_else(|| Error::internal("a merge was lost"))?.map_err(Error::internal)?
    }

    fn handle(&self) -> Result<Handle> {
        match &mut *self.0.lock() {
            Some(runtime) => Ok(runtime.handle().clone()),
            none => {
                let mut builder = Builder::new_multi_thread();
                builder.worker_threads(1).thread_name("merge").on_thread_start(|| Priority::Merge.adopt()).enable_all();
                Ok(none.insert(builder.build().map_err(Error::internal)?).handle().clone())
            }
        }
    }
}

impl Drop for SpareThreads {
    fn drop(&mut self) {
        // Waiting for the threads would panic inside another runtime.
        if let Some(runtime) = self.0.get_mut().take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn blocking_work_runs_at_low_priority_and_its_caller_does_not() {
        // SAFETY: `getpriority` takes no pointer and only reads.
        let niceness = || unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
        let before = niceness();
        let theirs = SpareThreads::default().run(fulmar_raft::blocking(move || Ok(niceness()))).await.unwrap();
        assert_eq!(theirs, (before + 15).min(19));
        assert_eq!(niceness(), before);
    }
}
