//! The `skein` program: its command line, its three doors (Flight SQL, PostgreSQL's protocol and HTTP),
//! its client, and the wiring of connectors into the engine.

mod allocator;
mod cli;
mod client;
mod demo;
mod flight;
mod http;
mod listen;
mod logins;
mod monitor;
mod postgres;
mod server;
mod shell;
mod tls;
mod values;

use std::sync::Arc;

use skein_api::Connector;

pub use crate::cli::run;
pub use crate::client::Client;

/// Every kind of source that this build can read.
fn connectors() -> Vec<Arc<dyn Connector>> {
    vec![
        Arc::new(skein_kafka::KafkaConnector),
        Arc::new(skein_iceberg::IcebergConnector),
        Arc::new(skein_delta::DeltaConnector),
        Arc::new(skein_ducklake::DuckLakeConnector),
        Arc::new(skein_remote::RemoteConnector::Postgres),
        Arc::new(skein_remote::RemoteConnector::Mysql),
        Arc::new(skein_remote::RemoteConnector::Sqlite),
    ]
}

/// Our dependencies bring two TLS providers, and rustls will not choose between them.
/// Call this before anything opens a connection.
fn install_tls_provider() {
    // It fails only if one is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}
