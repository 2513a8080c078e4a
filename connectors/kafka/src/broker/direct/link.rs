//! A connection to one broker, which carries one request at a time.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, TryGetError};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, RequestHeader};
use kafka_protocol::protocol::{Encodable, StrBytes};
use rustls::pki_types::ServerName;
use skein_api::Error;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{MIB, answers, or_use_librdkafka};
use crate::broker::leaders::Address;

const LARGEST_ANSWER: usize = 128 * MIB;

/// Why a request got no answer. The connection is of no more use.
#[derive(Debug)]
pub(super) enum Failure {
    Silence,
    /// Another connection may fare better.
    Broken(String),
    Tls(String),
    Login(String),
    Other(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(refusal) => Self::Tls(refusal.to_string()),
            None if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Broken("the broker closed the connection".to_owned())
            }
            None => Self::Broken(error.to_string()),
        }
    }
}

impl From<TryGetError> for Failure {
    fn from(_: TryGetError) -> Self {
        Self::Broken("the answer is malformed".to_owned())
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) struct Link {
    stream: Box<dyn Stream>,
    versions: BTreeMap<i16, RangeInclusive<i16>>,
    last_request: i32,
    /// The longest silence allowed. An answer that keeps coming may take any time.
    pub(super) patience: Duration,
}

impl Link {
    pub(super) async fn open(
        address: &Address,
        tls: Option<&TlsConnector>,
        patience: Duration,
    ) -> Result<Self, Failure> {
        let socket = within(patience, TcpStream::connect((address.host.as_str(), address.port))).await?;
        socket.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match tls {
            Some(tls) => {
                let name = ServerName::try_from(address.host.clone());
                let name = name.map_err(|error| Failure::Tls(error.to_string()))?;
                Box::new(within(patience, tls.connect(name, socket)).await?)
            }
            None => Box::new(socket),
        };
        let mut link = Self { stream, versions: BTreeMap::new(), last_request: 0, patience };
        link.versions =
            answers::versions(link.call(ApiKey::ApiVersions, &ApiVersionsRequest::default(), 0).await?)?;
        Ok(link)
    }

    /// The newest of our versions of a request that the broker knows too.
    pub(super) fn version(&self, key: ApiKey, ours: RangeInclusive<i16>) -> Result<i16, Failure> {
        let (theirs, oldest, newest) = (self.versions.get(&(key as i16)), *ours.start(), *ours.end());
        ours.rev().find(|version| theirs.is_some_and(|theirs| theirs.contains(version))).ok_or_else(|| {
            let message = format!("the broker knows no version of {key:?} from {oldest} to {newest}");
            Failure::Other(or_use_librdkafka(Error::unsupported(message)))
        })
    }

    /// Returns the body of the answer.
    pub(super) async fn call(
        &mut self,
        key: ApiKey,
        request: &impl Encodable,
        version: i16,
    ) -> Result<Bytes, Failure> {
        self.last_request = self.last_request.wrapping_add(1);
        let frame = frame(key, request, version, self.last_request).map_err(Failure::Other)?;
        within(self.patience, self.stream.write_all(&frame)).await?;
        within(self.patience, self.stream.flush()).await?;
        let mut answer = self.receive(if key == ApiKey::Fetch { LARGEST_ANSWER } else { MIB }).await?;
        if answer.try_get_i32()? != self.last_request {
            return Err(Failure::Broken("the answer is to another request".to_owned()));
        }
        Ok(answer)
    }

    async fn receive(&mut self, largest: usize) -> Result<Bytes, Failure> {
        let size = within(self.patience, self.stream.read_u32()).await? as usize;
        if size > largest {
            let message = format!("the broker's answer of {size} bytes is over {} MiB", largest / MIB);
            return Err(Failure::Other(Error::limit_exceeded(message).with_hint(
                "Have producers write smaller batches, and check that the broker's address is Kafka's.",
            )));
        }
        let mut answer = Vec::with_capacity(size).limit(size);
        while answer.has_remaining_mut() {
            if within(self.patience, self.stream.read_buf(&mut answer)).await? == 0 {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
        }
        Ok(answer.into_inner().into())
    }
}

/// A request after its size and header.
fn frame(key: ApiKey, request: &impl Encodable, version: i16, id: i32) -> Result<Vec<u8>, Error> {
    let header = RequestHeader::default()
        .with_request_api_key(key as i16)
        .with_request_api_version(version)
        .with_correlation_id(id)
        .with_client_id(Some(StrBytes::from_static_str("skein")));
    let mut message = Vec::new();
    header
        .encode(&mut message, key.request_header_version(version))
        .and_then(|()| request.encode(&mut message, version))
        .map_err(|cause| Error::internal("could not write a request to Kafka").with_detail(cause))?;
    Ok([&(message.len() as u32).to_be_bytes()[..], &message].concat())
}

async fn within<T>(patience: Duration, step: impl Future<Output = io::Result<T>>) -> Result<T, Failure> {
    Ok(tokio::time::timeout(patience, step).await.map_err(|_| Failure::Silence)??)
}
