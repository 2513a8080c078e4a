//! `/metrics` and `/healthz`, for Prometheus and for whatever restarts the server. Neither needs a login.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use skein_runtime::{Engine, Worker};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) trait Monitored: Send + Sync {
    fn metrics(&self) -> String;

    fn is_draining(&self) -> bool;
}

impl Monitored for Engine {
    fn metrics(&self) -> String {
        self.metrics()
    }

    fn is_draining(&self) -> bool {
        self.is_draining()
    }
}

impl Monitored for Worker {
    fn metrics(&self) -> String {
        self.metrics()
    }

    fn is_draining(&self) -> bool {
        self.service.is_draining()
    }
}

/// Serves until the result is dropped.
pub(crate) fn serve(
    (listener, address): (TcpListener, SocketAddr),
    process: Arc<dyn Monitored>,
) -> impl Sized {
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/healthz", get(health)).with_state(process);
    tracing::info!("metrics on http://{address}");
    AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()))
}

async fn metrics(State(process): State<Arc<dyn Monitored>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, OPEN_METRICS)], process.metrics())
}

/// It asks no source: a restart would not mend one.
async fn health(State(process): State<Arc<dyn Monitored>>) -> impl IntoResponse {
    if process.is_draining() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}
