//! `skein worker`

use std::net::SocketAddr;
use std::sync::Arc;

use futures::{FutureExt, TryStreamExt};
use skein_api::{Error, Result};
use skein_runtime::{Worker, WorkerConfig};
use tokio::time::Instant;
use tonic::service::Routes;

use super::resources::Resources;
use super::{stop_requested, units};
use crate::flight::socket::Socket;
use crate::listen::Door;
use crate::{allocator, flight, monitor};

/// A cancel resets every stream of a statement at once, which is no attack.
const MOST_RESETS: usize = 100_000;

#[derive(clap::Args)]
#[command(
    after_help = "SKEIN_CLUSTER_TOKEN holds the secret that the coordinator and all its workers share. \
    A worker needs that, or --tls-client-ca."
)]
pub(super) struct Arguments {
    /// The address that the coordinator and the other workers call.
    #[arg(long, env = "SKEIN_LISTEN", value_name = "ADDR", value_parser = units::address)]
    listen: SocketAddr,
    #[command(flatten)]
    pub(super) resources: Resources,
}

pub(super) async fn run(Arguments { listen, resources }: Arguments) -> Result<()> {
    let tls = resources.tls();
    let links = resources.links(tls.as_ref().map(|tls| (tls.certificate.as_path(), tls.key.as_path())))?;
    if links.token.is_none() && tls.as_ref().is_none_or(|tls| tls.client_ca.is_none()) {
        return Err(Error::invalid("refusing to work for any caller")
            .with_hint("Set SKEIN_CLUSTER_TOKEN as the coordinator has it, or give --tls-client-ca."));
    }
    let door = Door::open(flight::PROTOCOL, listen, tls, resources.allow_plaintext).await?;
    let metrics = resources.take_up().await?;
    let worker = Arc::new(Worker::start(WorkerConfig {
        memory: resources.memory(),
        ambient_credentials: resources.ambient_credentials,
        connectors: crate::connectors(),
        links,
    })?);
    let stop = stop_requested()?;
    let _monitor = metrics.map(|listener| monitor::serve(listener, Arc::clone(&worker) as _));
    let _trimming = allocator::keep_trimming();
    println!("listening on {}", door.url());

    let router = tonic::transport::Server::builder()
        .http2_keepalive_interval(Some(resources.cluster_timeout / 2))
        .http2_keepalive_timeout(Some(resources.cluster_timeout))
        .http2_max_pending_accept_reset_streams(Some(MOST_RESETS))
        .add_routes(Routes::from(worker.service.routes()));
    let connections = door.connections.map_ok(Socket::new);
    let serving = match door.tls {
        Some(tls) => router.serve_with_incoming(tls.accept(connections)).left_future(),
        None => router.serve_with_incoming(connections).right_future(),
    };
    let drained = async {
        stop.await;
        tracing::info!("stopping once the running tasks have ended");
        worker.service.drain(Instant::now() + resources.drain_timeout).await;
    };
    tokio::select! {
        outcome = serving => outcome.map_err(|error| Error::internal("the worker stopped").with_detail(error)),
        () = drained => Ok(()),
    }
}
