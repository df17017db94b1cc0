//! The HTTP routes.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use fulmar_engine::{DataNode, Engine};
use tokio::net::TcpListener;
use tokio::sync::watch;

/// Empty during recovery, and once the node is stopping.
pub type Serving = watch::Receiver<Option<Served>>;

pub enum Served {
    Sql(Arc<Engine>),
    Data(Arc<DataNode>),
}

impl Served {
    fn can_serve(&self) -> bool {
        match self {
            Self::Sql(engine) => engine.can_serve(),
            Self::Data(node) => node.can_serve(),
        }
    }
}

pub async fn serve(listener: TcpListener, serving: Serving) {
    let routes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(serving);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("the HTTP server stopped: {error}");
    }
}

async fn ready(State(serving): State<Serving>) -> (StatusCode, &'static str) {
    match serving.borrow().as_ref() {
        None => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        Some(Served::Sql(engine)) if engine.log_has_failed() => {
            (StatusCode::SERVICE_UNAVAILABLE, "the log has failed\n")
        }
        Some(served) if !served.can_serve() => (StatusCode::SERVICE_UNAVAILABLE, "out of touch with the cluster\n"),
        Some(_) => (StatusCode::OK, "ready\n"),
    }
}
