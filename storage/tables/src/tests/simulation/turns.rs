//! Time as tasks see it. In a turn, each task that is ready runs until it next waits.

pub(super) async fn pass(turns: usize) {
    for _ in 0..turns {
        tokio::spawn(async {}).await.expect("an empty task ends");
    }
}

/// Drops the work if it takes more turns than `patience`, as a client's cancel would.
pub(super) async fn cancelling<T>(patience: Option<usize>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        output = work => Some(output),
        () = pass(patience.unwrap_or_default()), if patience.is_some() => None,
    }
}
