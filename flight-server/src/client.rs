//! A Flight SQL client, for `skein sql`.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::Schema;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::sql::{CommandStatementQuery, ProstMessageExt};
use arrow_flight::{FlightDescriptor, FlightInfo, HandshakeRequest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};
use skein_runtime::{Outcome, Rows};
use tonic::Request;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Channel, Endpoint, Uri};

use crate::flight::status::from_status;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Client {
    service: FlightServiceClient<Channel>,
    is_local: bool,
    authorization: Option<AsciiMetadataValue>,
}

impl Client {
    /// `url` is `grpc://host:port`.
    pub async fn connect(url: &str) -> Result<Self> {
        let invalid =
            || Error::invalid(format!("invalid server URL {url:?}")).with_hint("Write grpc://host:port.");
        let address = match url.split_once("://") {
            Some(("grpc" | "grpc+tcp", address)) => address,
            None => url,
            Some(_) => return Err(invalid()),
        };
        let uri: Uri = format!("http://{address}").parse().map_err(|_| invalid())?;
        let host = uri.host().ok_or_else(invalid)?.trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());

        let channel =
            Endpoint::from(uri).connect_timeout(CONNECT_TIMEOUT).connect().await.map_err(|error| {
                Error::unavailable(format!("could not connect to {url}"))
                    .with_detail(root_cause(&error))
                    .with_hint("Check that `skein serve` is running at that address.")
            })?;
        let service = FlightServiceClient::new(channel).max_decoding_message_size(usize::MAX);
        Ok(Self { service, is_local, authorization: None })
    }

    /// Whether the server is on this machine.
    pub fn is_local(&self) -> bool {
        self.is_local
    }

    pub async fn log_in(&mut self, user: &str, password: &SecretString) -> Result<()> {
        let basic =
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret())));
        self.authorization = basic.parse().ok();
        let request = self.request(stream::iter([HandshakeRequest::default()]));
        let response = self.service.handshake(request).await.map_err(from_status)?;
        self.authorization = response.metadata().get("authorization").cloned();
        Ok(())
    }

    pub async fn run(&mut self, sql: &str) -> Result<Outcome> {
        let info =
            self.flight_info(CommandStatementQuery { query: sql.to_owned(), transaction_id: None }).await?;
        self.fetch(info).await
    }

    async fn flight_info(&mut self, command: impl ProstMessageExt) -> Result<FlightInfo> {
        let request = self.request(FlightDescriptor::new_cmd(command.as_any().encode_to_vec()));
        Ok(self.service.get_flight_info(request).await.map_err(from_status)?.into_inner())
    }

    async fn fetch(&mut self, info: FlightInfo) -> Result<Outcome> {
        let ticket = info.endpoint.first().and_then(|endpoint| endpoint.ticket.clone());
        let written = u64::try_from(info.total_records).unwrap_or(0);
        let schema = Schema::try_from(info).map_err(|error| unreadable(error.into()))?;
        let Some(ticket) = ticket.filter(|_| !schema.fields().is_empty()) else {
            return Ok(Outcome::Done(written));
        };

        let request = self.request(ticket);
        let data = self.service.do_get(request).await.map_err(from_status)?.into_inner();
        let batches = FlightRecordBatchStream::new_from_flight_data(data.map_err(FlightError::from))
            .map_err(unreadable);
        Ok(Outcome::Rows(Rows { schema: Arc::new(schema), batches: batches.boxed() }))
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

fn unreadable(error: FlightError) -> Error {
    match error {
        FlightError::Tonic(status) => from_status(*status),
        other => Error::bad_data("could not read the server's reply").with_detail(other),
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
