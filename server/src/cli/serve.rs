//! `fulmar serve`: runs a node until a signal stops it.

use fulmar_engine::STACK_BYTES;
use tokio::signal::unix::{SignalKind, signal};

use crate::Failure;
use crate::config::{Config, ServeArgs};
use crate::node::Node;

pub fn run(args: ServeArgs) -> Result<(), Failure> {
    let config = Config::resolve(args)?;
    let background = tokio::runtime::Builder::new_multi_thread()
        .thread_name("fulmar-work")
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let outcome = background.block_on(serve(config));
    // The log is sealed by now, so whatever an abandoned statement still computes is of no use.
    background.shutdown_background();
    outcome
}

async fn serve(config: Config) -> Result<(), Failure> {
    // Caught from the start: a signal during recovery then waits for a clean stop.
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let node = Node::start(&config).await?;
    node.serve(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
    .await
}
