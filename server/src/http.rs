//! The HTTP routes.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use fulmar_engine::Engine;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// Holds the engine while the node takes SQL connections: not during recovery, nor once it is stopping.
pub type Serving = watch::Receiver<Option<Arc<Engine>>>;

pub async fn serve(listener: TcpListener, serving: Serving) {
    let routes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(serving);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("the HTTP server stopped: {error}");
    }
}

async fn ready(State(serving): State<Serving>) -> (StatusCode, &'static str) {
    match serving.borrow().as_ref() {
        None => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        Some(engine) if engine.log_has_failed() => (StatusCode::SERVICE_UNAVAILABLE, "the log has failed\n"),
        Some(engine) if !engine.can_serve() => (StatusCode::SERVICE_UNAVAILABLE, "out of touch with the cluster\n"),
        Some(_) => (StatusCode::OK, "ready\n"),
    }
}
