//! A Flight SQL client, for `skein sql`.

use std::error::Error as _;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::Schema;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::sql::{
    ActionClosePreparedStatementRequest, ActionCreatePreparedStatementRequest,
    ActionCreatePreparedStatementResult, Any, CommandStatementQuery, CommandStatementUpdate,
    DoPutUpdateResult, ProstMessageExt,
};
use arrow_flight::{Action, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest, IpcMessage};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt, TryStreamExt, future, stream};
use prost::Message;
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, ErrorKind, Result, root_cause};
use skein_runtime::{ByteStream, Outcome, Rows};
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Uri};
use tonic::{Request, Status};

use crate::flight::STDIN_FOLLOWS;
use crate::flight::status::from_status;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Keeps a firewall from forgetting a connection while a person thinks.
const KEEPALIVE: Duration = Duration::from_secs(60);
const CONNECTION_LOST: &str = "lost the connection to the server";

/// PEM files, for a `grpc+tls://` URL.
#[derive(Default)]
pub(crate) struct ClientTls {
    /// The authorities to trust, in place of the system's.
    pub(crate) ca: Option<PathBuf>,
    /// A certificate and its key, for a server that asks for them.
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
}

impl ClientTls {
    fn config(&self, host: &str) -> Result<ClientTlsConfig> {
        let read = |file: &Path| {
            std::fs::read(file)
                .map_err(|error| Error::invalid(format!("could not read {file:?}")).with_detail(error))
        };
        let config = ClientTlsConfig::new().domain_name(host).timeout(CONNECT_TIMEOUT);
        let config = match &self.ca {
            Some(ca) => config.ca_certificate(Certificate::from_pem(read(ca)?)),
            None => config.with_native_roots(),
        };
        Ok(match &self.identity {
            Some((certificate, key)) => config.identity(Identity::from_pem(read(certificate)?, read(key)?)),
            None => config,
        })
    }
}

/// Clones share the connection and the session.
#[derive(Clone)]
pub struct Client {
    service: FlightServiceClient<Channel>,
    address: Address,
    authorization: Option<AsciiMetadataValue>,
}

impl Client {
    /// `url` is `grpc://host:port`, or `grpc+tls://host:port` for a server that the system trusts.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::connect_with(url, &ClientTls::default()).await
    }

    pub(crate) async fn connect_with(url: &str, tls: &ClientTls) -> Result<Self> {
        let address = Address::parse(url)?;
        let channel = address.endpoint(tls)?.connect().await;
        let channel = channel.map_err(|error| address.unreachable(&error))?;
        let service = FlightServiceClient::new(channel).max_decoding_message_size(usize::MAX);
        Ok(Self { service, address, authorization: None })
    }

    /// Whether the server is on this machine.
    pub fn is_local(&self) -> bool {
        let host = self.address.host();
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    pub async fn log_in(&mut self, user: &str, password: &SecretString) -> Result<()> {
        let basic =
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret())));
        self.authorization = basic.parse().ok();
        let request = self.request(stream::iter([HandshakeRequest::default()]));
        // A disagreement about TLS may show only now, at the first call.
        let response = self.service.handshake(request).await.map_err(|status| match status.source() {
            Some(cause) => self.address.unreachable(cause),
            None => from_status(status),
        })?;
        self.authorization = response.metadata().get("authorization").cloned();
        Ok(())
    }

    /// Dropping the future, or the rows that it gives, cancels the statement.
    pub async fn run(&mut self, sql: &str) -> Result<Outcome> {
        let command = CommandStatementQuery { query: sql.to_owned(), transaction_id: None };
        let request = self.request(FlightDescriptor::new_cmd(packed(&command)));
        let info = self.service.get_flight_info(request).await.map_err(failed)?.into_inner();
        self.fetch(info).await
    }

    /// Runs a `COPY ... FROM STDIN`. If `data` fails or the future is dropped, nothing is loaded.
    pub(crate) async fn copy_in(&mut self, sql: &str, data: ByteStream) -> Result<u64> {
        let command = CommandStatementUpdate { query: sql.to_owned(), transaction_id: None };
        let message = |piece: Bytes| FlightData::new().with_app_metadata(piece);
        let first =
            message(STDIN_FOLLOWS.into()).with_descriptor(FlightDescriptor::new_cmd(packed(&command)));
        let (mut sender, pieces) = mpsc::channel(1);
        let send = async move {
            let mut data = data
                .try_filter(|piece| future::ready(!piece.is_empty()))
                .chain(stream::iter([Ok(Bytes::new())]));
            // If the server has stopped listening, it has an error to tell.
            while let Some(piece) = data.try_next().await?
                && sender.send(message(piece)).await.is_ok()
            {}
            Ok(())
        };
        let request = self.request(stream::iter([first]).chain(pieces));
        let call = async {
            let reply = self.service.do_put(request).await.map_err(failed)?.into_inner().message().await;
            DoPutUpdateResult::decode(reply.map_err(failed)?.unwrap_or_default().app_metadata)
                .map_err(unreadable)
        };
        let ((), result) = tokio::try_join!(biased; send, call)?;
        Ok(result.record_count.unsigned_abs())
    }

    /// The columns that a query would return. It is not run.
    pub(crate) async fn describe(&mut self, query: &str) -> Result<Schema> {
        let prepare = ActionCreatePreparedStatementRequest { query: query.to_owned(), transaction_id: None };
        let reply = self.act("CreatePreparedStatement", packed(&prepare)).await?;
        let ActionCreatePreparedStatementResult { prepared_statement_handle, dataset_schema, .. } =
            Any::decode(reply).and_then(|reply| Message::decode(reply.value)).map_err(unreadable)?;
        let close = ActionClosePreparedStatementRequest { prepared_statement_handle };
        self.act("ClosePreparedStatement", packed(&close)).await?;
        Schema::try_from(IpcMessage(dataset_schema)).map_err(unreadable)
    }

    /// Frees what the session holds on the server, such as its temporary tables.
    pub(crate) async fn close_session(&mut self) -> Result<()> {
        self.act("CloseSession", Bytes::new()).await.map(drop)
    }

    /// Whether an error of any call means that the client must connect and log in again.
    pub(crate) fn ends_session(error: &Error) -> bool {
        error.kind() == ErrorKind::Unauthenticated || error.message() == CONNECTION_LOST
    }

    async fn fetch(&mut self, info: FlightInfo) -> Result<Outcome> {
        let ticket = info.endpoint.first().and_then(|endpoint| endpoint.ticket.clone());
        let written = u64::try_from(info.total_records).unwrap_or(0);
        let schema = Schema::try_from(info).map_err(unreadable)?;
        let Some(ticket) = ticket.filter(|_| !schema.fields().is_empty()) else {
            return Ok(Outcome::Done(written));
        };

        let request = self.request(ticket);
        let data = self.service.do_get(request).await.map_err(failed)?.into_inner();
        let batches = FlightRecordBatchStream::new_from_flight_data(data.map_err(FlightError::from));
        let batches = batches.map_err(|error| match error {
            FlightError::Tonic(status) => failed(*status),
            other => unreadable(other),
        });
        Ok(Outcome::Rows(Rows { schema: Arc::new(schema), batches: batches.boxed() }))
    }

    /// Returns the body of the first reply.
    async fn act(&mut self, name: &str, body: Bytes) -> Result<Bytes> {
        let request = self.request(Action::new(name, body));
        let mut replies = self.service.do_action(request).await.map_err(failed)?.into_inner();
        Ok(replies.message().await.map_err(failed)?.unwrap_or_default().body)
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        if let Some(mut authorization) = self.authorization.clone() {
            authorization.set_sensitive(true);
            request.metadata_mut().insert("authorization", authorization);
        }
        request
    }
}

#[derive(Clone)]
struct Address {
    /// As it was written.
    url: String,
    uri: Uri,
}

impl Address {
    fn parse(url: &str) -> Result<Self> {
        if url.contains('@') {
            return Err(Error::invalid("a server URL cannot hold a user or a password")
                .with_hint("Use --user and SKEIN_PASSWORD."));
        }
        let uri = match url.split_once("://").unwrap_or(("grpc", url)) {
            ("grpc" | "grpc+tcp", rest) => format!("http://{rest}").parse::<Uri>().ok(),
            ("grpc+tls", rest) => format!("https://{rest}").parse().ok(),
            _ => None,
        };
        let uri = uri.filter(|uri| uri.port().is_some()).ok_or_else(|| {
            Error::invalid(format!("invalid server URL {url:?}"))
                .with_hint("Write grpc://host:port or grpc+tls://host:port.")
        })?;
        Ok(Self { url: url.to_owned(), uri })
    }

    fn host(&self) -> &str {
        self.uri.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    fn uses_tls(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }

    fn endpoint(&self, tls: &ClientTls) -> Result<Endpoint> {
        let endpoint =
            Endpoint::from(self.uri.clone()).connect_timeout(CONNECT_TIMEOUT).tcp_keepalive(Some(KEEPALIVE));
        if self.uses_tls() {
            return endpoint.tls_config(tls.config(self.host())?).map_err(|error| {
                Error::invalid("could not set up TLS")
                    .with_detail(root_cause(&error))
                    .with_hint("--tls-ca, --tls-cert and --tls-key each take a PEM file.")
            });
        }
        if tls.ca.is_some() || tls.identity.is_some() {
            return Err(Error::invalid(format!("TLS files were given, but {} does not use TLS", self.url))
                .with_hint("Write grpc+tls://host:port."));
        }
        Ok(endpoint)
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let hint = if self.uses_tls() {
            "Check that `skein serve` is running there with TLS. --tls-ca names the authority to trust, \
             and the server may want --tls-cert and --tls-key."
        } else {
            "Check that `skein serve` is running there. If it uses TLS, write grpc+tls://."
        };
        Error::unavailable(format!("could not connect to {}", self.url))
            .with_detail(root_cause(error))
            .with_hint(hint)
    }
}

fn packed(message: &impl ProstMessageExt) -> Bytes {
    message.as_any().encode_to_vec().into()
}

/// Only a status that was made on this side, from a failure of the connection, has a source.
fn failed(status: Status) -> Error {
    match status.source() {
        Some(cause) => Error::unavailable(CONNECTION_LOST).with_detail(root_cause(cause)),
        None => from_status(status),
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::bad_data("could not read the server's reply").with_detail(cause)
}
