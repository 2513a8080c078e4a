//! Calling a worker, from the coordinator or from another worker.

mod calls;

use std::collections::HashMap;
use std::future::poll_fn;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Request};
use http_body_util::{BodyExt, Limited};
use parking_lot::Mutex;
use prost::Message;
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use skein_api::{Error, Result, root_cause};
use skein_proto::cluster::{Job, Status};
use tokio::runtime::Handle;
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

pub(crate) use self::calls::{Link, Messages};
use crate::address::Peer;

/// A coordinator and its workers must have the same: plans and splits keep to no other's format.
pub(crate) static VERSION: &str = concat!("skein ", env!("CARGO_PKG_VERSION"));

pub(crate) const VERSION_HEADER: &str = "skein-version";
pub(crate) const JOB_HEADER: &str = "skein-job";
/// What the caller knows the worker as.
pub(crate) const PEER_HEADER: &str = "skein-peer";
/// Present if the caller is another worker.
pub(crate) const SHUFFLE_HEADER: &str = "skein-shuffle";
pub(crate) const STATUS_PATH: &str = "/skein.cluster/Status";

const STREAM_WINDOW: u32 = 1 << 20;
/// As large as may be, so that streams which nobody is reading hold up no other.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;
const LONGEST_IDLE: Duration = Duration::from_secs(600);
const MOST_STATUS_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct LinkConfig {
    pub token: Option<SecretString>,
    /// Whether an address beyond loopback may be called without TLS.
    pub allow_plaintext: bool,
    /// Those that sign the workers' certificates, in PEM. The system's by default.
    pub authorities: Option<Vec<u8>>,
    /// The caller's own certificate and key, in PEM.
    pub identity: Option<(Vec<u8>, SecretSlice<u8>)>,
    /// How long the other end may stay silent.
    pub timeout: Duration,
}

pub(crate) struct Links {
    pub(crate) config: LinkConfig,
    headers: HeaderMap,
    /// Connections are served here, where no query can keep them from answering.
    network: Handle,
    open: Mutex<HashMap<Peer, (Channel, Instant)>>,
}

impl Links {
    /// To be called on the network's threads.
    pub(crate) fn new(config: LinkConfig) -> Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
        if let Some(token) = &config.token {
            let mut value = HeaderValue::try_from(bearer(token)).map_err(|_| {
                Error::invalid("SKEIN_CLUSTER_TOKEN holds a control character")
                    .with_hint("Take out any line break.")
            })?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        Ok(Self { config, headers, network: Handle::current(), open: Mutex::default() })
    }

    pub(crate) fn check_plaintext(&self, peer: &Peer) -> Result<()> {
        if peer.tls_name.is_some() || peer.socket.ip().is_loopback() || self.config.allow_plaintext {
            return Ok(());
        }
        Err(Error::invalid(format!("refusing to call worker {peer} without TLS"))
            .with_detail("Credentials and data would cross the network unencrypted.")
            .with_hint("Use grpc+tls://, or pass --allow-plaintext."))
    }

    pub(crate) fn for_job(&self, peer: &Peer, job: &Job, is_shuffle: bool) -> Result<Link> {
        let value =
            |text: String| HeaderValue::try_from(text).map_err(|_| Error::internal("a header is invalid"));
        let mut headers = self.headers.clone();
        headers.insert(JOB_HEADER, value(BASE64_STANDARD.encode(job.encode_to_vec()))?);
        headers.insert(PEER_HEADER, value(peer.to_string())?);
        if is_shuffle {
            headers.insert(SHUFFLE_HEADER, HeaderValue::from_static("1"));
        }
        let client = create_worker_client(BoxCloneSyncChannel::new(self.channel(peer)?));
        Ok(Link { worker: peer.to_string(), client, headers })
    }

    /// Fails with the reason in words.
    pub(crate) async fn status(&self, peer: &Peer) -> Result<Status, String> {
        let cause = |error: &(dyn std::error::Error + 'static)| root_cause(error).to_string();
        let ask = async {
            let mut channel = self.channel(peer).map_err(|error| error.paragraph())?;
            let mut request =
                Request::post(STATUS_PATH).body(Body::empty()).map_err(|error| cause(&error))?;
            request.headers_mut().extend(self.headers.clone());
            poll_fn(|context| channel.poll_ready(context)).await.map_err(|error| cause(&error))?;
            let reply = channel.call(request).await.map_err(|error| cause(&error))?;
            match tonic::Status::from_header_map(reply.headers()) {
                _ if !reply.headers().contains_key(VERSION_HEADER) => {
                    return Err("it is not a Skein worker".to_owned());
                }
                Some(refusal) => return Err(refusal.message().to_owned()),
                None => {}
            }
            let body = Limited::new(reply.into_body(), MOST_STATUS_BYTES)
                .collect()
                .await
                .map_err(|error| cause(&*error))?;
            Status::decode(body.to_bytes()).map_err(|error| cause(&error))
        };
        let timeout = self.config.timeout;
        let answer = tokio::time::timeout(timeout, ask).await;
        answer
            .unwrap_or_else(|_| Err(format!("it was silent for {timeout:?}")))
            .inspect_err(|_| drop(self.open.lock().remove(peer)))
    }

    fn channel(&self, peer: &Peer) -> Result<Channel> {
        let mut open = self.open.lock();
        if let Some((channel, used)) = open.get_mut(peer) {
            *used = Instant::now();
            return Ok(channel.clone());
        }
        open.retain(|_, (_, used)| used.elapsed() < LONGEST_IDLE);
        self.check_plaintext(peer)?;
        let unusable =
            |error| Error::invalid(format!("could not call worker {peer}")).with_detail(root_cause(&error));
        let (endpoint, _on_the_network) = (self.endpoint(peer).map_err(unusable)?, self.network.enter());
        let channel = endpoint.connect_lazy();
        open.insert(peer.clone(), (channel.clone(), Instant::now()));
        Ok(channel)
    }

    fn endpoint(&self, peer: &Peer) -> Result<Endpoint, tonic::transport::Error> {
        let LinkConfig { authorities, identity, timeout, .. } = &self.config;
        let scheme = if peer.tls_name.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{}", peer.socket))?
            .connect_timeout(*timeout)
            .http2_keep_alive_interval(*timeout / 2)
            .keep_alive_timeout(*timeout)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        let Some(name) = &peer.tls_name else { return Ok(endpoint) };
        let tls = ClientTlsConfig::new().domain_name(name).timeout(*timeout);
        let tls = match authorities {
            Some(pem) => tls.ca_certificate(Certificate::from_pem(pem)),
            None => tls.with_native_roots(),
        };
        let identity =
            identity.as_ref().map(|(certificate, key)| Identity::from_pem(certificate, key.expose_secret()));
        endpoint.tls_config(identity.into_iter().fold(tls, ClientTlsConfig::identity))
    }
}

pub(crate) fn bearer(token: &SecretString) -> String {
    format!("Bearer {}", token.expose_secret())
}
