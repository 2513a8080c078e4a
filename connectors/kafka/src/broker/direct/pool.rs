//! A cluster's connections for fetching, which are kept from one statement to the next.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use kafka_protocol::messages::{ApiKey, FetchRequest};
use parking_lot::Mutex;
use skein_api::Result;
use tokio_rustls::TlsConnector;

use super::answers::{FETCH_VERSIONS, Fetched};
use super::link::{Failure, Link};
use super::{sasl, tls};
use crate::broker::Security;
use crate::broker::leaders::Address;

const MOST_IDLE: usize = 64;
/// A firewall may forget a connection that is idle for longer, and tell neither end.
const LONGEST_IDLE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Pool {
    tls: OnceLock<TlsConnector>,
    /// The last to be used is at the back.
    idle: Mutex<VecDeque<Session>>,
}

/// A connection that is logged in.
struct Session {
    address: Address,
    link: Link,
    opened: Instant,
    /// A broker hangs up on a request that comes after its login has expired, so this is somewhat less.
    lifetime: Duration,
    /// When it was last used, or later: past a quota, the broker ignores it for a while.
    free_since: Instant,
}

impl Session {
    fn is_usable(&self) -> bool {
        self.opened.elapsed() < self.lifetime && self.free_since.elapsed() < LONGEST_IDLE
    }
}

impl Pool {
    /// Must come before the first fetch. It blocks, to read the system's authorities.
    pub(super) fn prepare(&self, security: &Security) -> Result<()> {
        if let Some(settings) = security.tls.as_ref().filter(|_| self.tls.get().is_none()) {
            let connector = tls::connector(settings)?;
            self.tls.get_or_init(|| connector);
        }
        Ok(())
    }

    pub(super) async fn fetch(
        &self,
        address: &Address,
        security: &Security,
        request: &FetchRequest,
        patience: Duration,
    ) -> Result<Fetched, Failure> {
        let mut session = match self.take(address) {
            Some(session) => session,
            None => self.open(address, security, patience).await?,
        };
        session.link.patience = patience;
        let version = session.link.version(ApiKey::Fetch, FETCH_VERSIONS)?;
        let answer = session.link.call(ApiKey::Fetch, request, version).await;
        // Whatever ended one connection has probably ended the broker's others.
        let answer = answer.inspect_err(|_| self.idle.lock().retain(|idle| idle.address != *address))?;
        let fetched = Fetched::parse(answer, version)?;
        self.keep(Session { free_since: Instant::now() + fetched.throttle.unwrap_or_default(), ..session });
        Ok(fetched)
    }

    async fn open(
        &self,
        address: &Address,
        security: &Security,
        patience: Duration,
    ) -> Result<Session, Failure> {
        let unprepared = || Failure::Tls("it was not prepared".to_owned());
        let tls = security.tls.as_ref().map(|_| self.tls.get().ok_or_else(unprepared)).transpose()?;
        let opened = Instant::now();
        let mut link = Link::open(address, tls, patience).await?;
        let lifetime = match &security.login {
            Some(login) => sasl::log_in(&mut link, login).await?,
            None => None,
        };
        let lifetime = lifetime.map_or(Duration::MAX, |lifetime| lifetime / 10 * 8);
        Ok(Session { address: address.clone(), link, opened, lifetime, free_since: opened })
    }

    fn take(&self, address: &Address) -> Option<Session> {
        let mut idle = self.idle.lock();
        idle.retain(Session::is_usable);
        let now = Instant::now();
        let place =
            idle.iter().rposition(|session| session.address == *address && session.free_since <= now)?;
        idle.remove(place)
    }

    fn keep(&self, session: Session) {
        let mut idle = self.idle.lock();
        if idle.len() == MOST_IDLE {
            idle.pop_front();
        }
        idle.push_back(session);
    }
}
