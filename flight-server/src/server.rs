//! The server: its doors, the sessions that they share, and how it stops.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use skein_api::{Error, ErrorKind, Result};
use skein_runtime::Engine;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::listen::Door;
use crate::logins::Logins;
use crate::tls::TlsFiles;
use crate::{flight, http, postgres};

/// For the statements that a drain has stopped to tell their clients why.
const FAREWELL_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(crate) struct Addresses {
    pub(crate) flight: SocketAddr,
    pub(crate) postgres: Option<SocketAddr>,
    pub(crate) http: Option<SocketAddr>,
}

pub(crate) struct ServerConfig {
    pub(crate) addresses: Addresses,
    pub(crate) tls: Option<TlsFiles>,
    /// Whether an address beyond loopback may be served without TLS.
    pub(crate) allow_plaintext: bool,
    /// How long a session may sit idle.
    pub(crate) session_timeout: Duration,
    /// For each user, through all doors together.
    pub(crate) max_sessions: NonZeroUsize,
    /// How long running statements may go on once the server is told to stop.
    pub(crate) drain_timeout: Duration,
}

impl ServerConfig {
    pub(crate) const MAX_SESSIONS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

    pub(crate) fn new(addresses: Addresses) -> Self {
        Self {
            addresses,
            tls: None,
            allow_plaintext: false,
            session_timeout: Duration::from_secs(12 * 60 * 60),
            max_sessions: Self::MAX_SESSIONS,
            drain_timeout: Duration::from_secs(5),
        }
    }
}

/// What lies behind every door.
pub(crate) struct House {
    pub(crate) logins: Logins,
    /// From now on, new statements are refused. Connections stay open, since a query that was planned has
    /// yet to be fetched.
    pub(crate) draining: CancellationToken,
    /// The last statement has ended.
    pub(crate) closing: CancellationToken,
}

/// Bound addresses that are not served yet.
pub(crate) struct Server {
    flight: Door,
    postgres: Option<Door>,
    http: Option<Door>,
    config: ServerConfig,
}

impl Server {
    pub(crate) async fn bind(config: ServerConfig) -> Result<Self> {
        let open =
            |protocol, address| Door::open(protocol, address, config.tls.clone(), config.allow_plaintext);
        let open_if_asked =
            |protocol, address: Option<_>| OptionFuture::from(address.map(|at| open(protocol, at)));
        Ok(Self {
            flight: open(flight::PROTOCOL, config.addresses.flight).await?,
            postgres: open_if_asked(postgres::PROTOCOL, config.addresses.postgres).await.transpose()?,
            http: open_if_asked(http::PROTOCOL, config.addresses.http).await.transpose()?,
            config,
        })
    }

    /// With the ports that were chosen, where 0 was asked for.
    pub(crate) fn addresses(&self) -> Addresses {
        let address = |door: &Option<Door>| door.as_ref().map(|door| door.address);
        Addresses {
            flight: self.flight.address,
            postgres: address(&self.postgres),
            http: address(&self.http),
        }
    }

    /// Flight SQL's comes first.
    pub(crate) fn urls(&self) -> impl Iterator<Item = String> {
        std::iter::once(&self.flight).chain(&self.postgres).chain(&self.http).map(Door::url)
    }

    pub(crate) async fn serve(self, engine: Engine, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { flight, postgres, http, config } = self;
        let archiving = engine.archive_on_schedule();
        let house = Arc::new(House {
            logins: Logins::new(engine.clone(), &config),
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
        });
        let side_doors = async {
            let postgres = OptionFuture::from(postgres.map(|door| postgres::serve(door, &house)));
            let http = OptionFuture::from(http.map(|door| http::serve(door, &house)));
            Ok(tokio::join!(postgres, http))
        };
        let doors = async { tokio::try_join!(flight::serve(flight, &house), side_doors).map(drop) };
        let drain = async {
            stop.await;
            let deadline = Instant::now() + config.drain_timeout;
            let drained = engine.drain(deadline);
            tracing::info!("stopping once the running statements have ended");
            drop(archiving);
            house.draining.cancel();
            drained.await;
            house.closing.cancel();
            tokio::time::sleep_until(deadline.max(Instant::now() + FAREWELL_TIME)).await;
        };
        tokio::select! {
            outcome = doors => outcome,
            () = drain => Ok(()),
        }
    }
}

/// For each error that a door tells a client. Our own faults are the operator's business too.
pub(crate) fn log_if_internal(error: &Error) {
    if error.kind() == ErrorKind::Internal {
        tracing::error!(error = ?error.to_string(), "a statement failed inside the server");
    }
}
