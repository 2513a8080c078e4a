//! `/metrics` and `/healthz`, for Prometheus and for whatever restarts the server. Neither needs a login.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use skein_runtime::Engine;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves until the result is dropped.
pub(crate) fn serve((listener, address): (TcpListener, SocketAddr), engine: Engine) -> impl Sized {
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/healthz", get(health)).with_state(engine);
    tracing::info!("metrics on http://{address}");
    AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()))
}

async fn metrics(State(engine): State<Engine>) -> impl IntoResponse {
    ([(CONTENT_TYPE, OPEN_METRICS)], engine.metrics())
}

/// It asks no source: a restart would not mend one.
async fn health(State(engine): State<Engine>) -> impl IntoResponse {
    if engine.is_draining() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}
