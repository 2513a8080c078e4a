//! Finding the workers, and checking on each.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::future::join_all;
use parking_lot::Mutex;
use skein_proto::cluster::Status;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Address;
use crate::address::Peer;
use crate::link::Links;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const LOOKUP_INTERVAL: Duration = Duration::from_secs(2);

/// A row of `system.nodes`.
pub struct Node {
    pub name: String,
    pub state: &'static str,
    /// Why it is not used.
    pub error: Option<String>,
    pub started: Option<DateTime<Utc>>,
    pub status: Option<Status>,
}

/// A worker that may be given tasks.
#[derive(Clone)]
pub(super) struct Ready {
    pub(super) peer: Peer,
    pub(super) threads: usize,
    /// Cancelled when it next fails a check.
    pub(super) lost: CancellationToken,
}

struct Member {
    peer: Peer,
    health: Mutex<Health>,
}

/// Unset until the first check has ended.
type Health = Option<Result<(Status, CancellationToken), String>>;

impl Member {
    async fn check(&self, links: &Links) {
        let (answer, worker) = (links.status(&self.peer).await, self.peer.to_string());
        let mut health = self.health.lock();
        *health = Some(match (health.take(), answer) {
            (Some(Ok((_, lost))), Ok(status)) => Ok((status, lost)),
            (_, Ok(status)) => {
                tracing::info!(worker, "a worker has joined");
                Ok((status, CancellationToken::new()))
            }
            (Some(Err(earlier)), Err(reason)) if earlier == reason => Err(reason),
            (earlier, Err(reason)) => {
                tracing::warn!(worker, ?reason, "a worker cannot be used");
                earlier.into_iter().flatten().for_each(|(_, lost)| lost.cancel());
                Err(reason)
            }
        });
    }

    async fn keep_checking(member: Weak<Self>, links: Arc<Links>) {
        while let Some(member) = member.upgrade() {
            member.check(&links).await;
            drop(member);
            sleep(CHECK_INTERVAL).await;
        }
    }

    fn node(&self) -> Node {
        let (state, error, status) = match self.health.lock().clone() {
            Some(Ok((status, _))) => {
                (if status.is_draining { "draining" } else { "ready" }, None, Some(status))
            }
            Some(Err(reason)) => ("absent", Some(reason), None),
            None => ("joining", None, None),
        };
        let started = status.as_ref().and_then(|it| DateTime::from_timestamp_micros(it.started_microseconds));
        Node { name: self.peer.to_string(), state, error, started, status }
    }
}

pub(super) struct Members {
    links: Arc<Links>,
    addresses: Vec<Address>,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    /// For each address, those that it last led to. A failed lookup leaves them, and they are still checked.
    lookups: Vec<(Vec<Peer>, Option<String>)>,
    members: BTreeMap<Peer, Arc<Member>>,
}

pub(super) async fn resolve_by_dns(host: String) -> io::Result<Vec<IpAddr>> {
    Ok(tokio::net::lookup_host((host, 0)).await?.map(|socket| socket.ip()).collect())
}

impl Members {
    /// Looks the addresses up again and again, until the result is dropped.
    pub(super) async fn watch<Lookup: Future<Output = io::Result<Vec<IpAddr>>> + Send>(
        addresses: Vec<Address>,
        links: Arc<Links>,
        resolve: impl Fn(String) -> Lookup + Send + Sync + 'static,
    ) -> Arc<Self> {
        let found =
            Mutex::new(Found { lookups: vec![Default::default(); addresses.len()], ..Found::default() });
        let members = Arc::new(Self { links, addresses, found });
        members.look_up(&resolve).await;
        while members.nodes().iter().any(|node| node.state == "joining") {
            sleep(CHECK_INTERVAL / 100).await;
        }
        let watched = Arc::downgrade(&members);
        tokio::spawn(async move {
            loop {
                sleep(LOOKUP_INTERVAL).await;
                let Some(members) = watched.upgrade() else { break };
                members.look_up(&resolve).await;
            }
        });
        members
    }

    async fn look_up<Lookup: Future<Output = io::Result<Vec<IpAddr>>>>(
        &self,
        resolve: &impl Fn(String) -> Lookup,
    ) {
        let lookups = self
            .addresses
            .iter()
            .map(|address| timeout(self.links.config.timeout, resolve(address.host.clone())));
        let answers = join_all(Vec::from_iter(lookups)).await;
        let mut found = self.found.lock();
        let Found { lookups, members } = &mut *found;
        for ((address, answer), (peers, error)) in self.addresses.iter().zip(answers).zip(&mut *lookups) {
            match answer.unwrap_or_else(|late| Err(late.into())) {
                Ok(ips) => (*peers, *error) = (ips.into_iter().map(|ip| address.at(ip)).collect(), None),
                Err(cause) => *error = Some(cause.to_string()),
            }
        }
        let peers: HashSet<&Peer> = lookups.iter().flat_map(|(peers, _)| peers).collect();
        members.retain(|peer, _| peers.contains(peer));
        for peer in peers {
            members.entry(peer.clone()).or_insert_with(|| {
                let member = Arc::new(Member { peer: peer.clone(), health: Mutex::default() });
                tokio::spawn(Member::keep_checking(Arc::downgrade(&member), Arc::clone(&self.links)));
                member
            });
        }
    }

    /// Always in one order, so that a split goes where it is cached.
    pub(super) fn ready(&self) -> Vec<Ready> {
        let mut instances = HashSet::new();
        let ready = |member: &Arc<Member>| {
            let (status, lost) = member.health.lock().clone()?.ok()?;
            let ready = Ready { peer: member.peer.clone(), threads: status.threads as usize, lost };
            (!status.is_draining && instances.insert(status.instance)).then_some(ready)
        };
        self.found.lock().members.values().filter_map(ready).collect()
    }

    pub(super) fn nodes(&self) -> Vec<Node> {
        let found = self.found.lock();
        let unresolved = self.addresses.iter().zip(&found.lookups).filter_map(|(address, (_, error))| {
            Some(Node {
                name: address.to_string(),
                state: "absent",
                error: Some(error.clone()?),
                started: None,
                status: None,
            })
        });
        found.members.values().map(|member| member.node()).chain(unresolved).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;
    use std::net::TcpListener;

    use super::*;
    use crate::LinkConfig;

    #[tokio::test]
    async fn the_members_follow_a_name_and_outlast_a_failed_lookup() -> Result<(), Box<dyn std::error::Error>>
    {
        // Nothing accepts here, so each check runs out of time.
        let listeners = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let ports = [listeners[0].local_addr()?.port(), listeners[1].local_addr()?.port()];
        let timeout = Duration::from_millis(20);
        let config =
            LinkConfig { token: None, allow_plaintext: false, authorities: None, identity: None, timeout };
        let addresses = vec![format!("one:{}", ports[0]).parse()?, format!("other:{}", ports[1]).parse()?];
        let only = |known: &'static str| {
            move |host: String| ready(Ok(Vec::from_iter((host == known).then_some([127, 0, 0, 1].into()))))
        };
        let members = Members::watch(addresses, Arc::new(Links::new(config)?), only("one")).await;
        let names = || Vec::from_iter(members.nodes().into_iter().map(|node| node.name));
        assert_eq!(names(), [format!("grpc://127.0.0.1:{}", ports[0])]);

        members.look_up(&only("other")).await;
        assert_eq!(names(), [format!("grpc://127.0.0.1:{}", ports[1])]);

        members.look_up(&|_| ready(Err(io::Error::other("no answer")))).await;
        let expected = [("127.0.0.1", ports[1]), ("one", ports[0]), ("other", ports[1])];
        assert_eq!(names(), expected.map(|(host, port)| format!("grpc://{host}:{port}")));
        Ok(())
    }
}
