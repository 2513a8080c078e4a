//! Requests to a REST catalog: its address, deadlines, and the wording of failures.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Client, Method, RequestBuilder, StatusCode, redirect};
use serde::de::DeserializeOwned;
use skein_api::{Error, Result};
use url::{Host, Url};

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const REQUEST_DEADLINE: Duration = Duration::from_secs(30);
/// Some catalogs put a whole stack trace in a message.
const MAX_QUOTED_CHARACTERS: usize = 500;

pub(super) struct Http {
    client: Client,
    /// Holds no credential, and has no trailing slash.
    address: String,
}

pub(super) struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
}

impl Http {
    pub(super) fn new(uri: &str) -> Result<Self> {
        // The value is not quoted back, in case it holds a password.
        let invalid = |detail: &str| {
            Error::invalid(r#"invalid value for option "uri""#)
                .with_detail(detail)
                .with_hint("Use the address of a REST catalog, such as 'https://host:8181', or 'local:'.")
        };
        let url = Url::parse(uri)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| invalid("It is not an http or https URL."))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("It cannot hold a user name or a password."));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(invalid("It cannot have a query or a fragment."));
        }
        let mut client = Client::builder()
            .user_agent(concat!("skein/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_DEADLINE)
            .timeout(REQUEST_DEADLINE)
            // A catalog may not send the server to an address that nobody configured.
            .redirect(redirect::Policy::none());
        if is_loopback(&url) {
            client = client.no_proxy();
        }
        let client = client
            .build()
            .map_err(|error| Error::internal("could not set up an HTTP client").with_detail(cause(&error)))?;
        Ok(Self { client, address: url.as_str().trim_end_matches('/').to_owned() })
    }

    /// `route` follows `/v1/`, and is percent-encoded already.
    pub(super) fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.client.request(method, format!("{}/v1/{route}", self.address))
    }

    /// Fails only if no whole reply came, whatever its status.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let unreachable = |error| {
            Error::unavailable(format!("could not reach the Iceberg catalog at {}", self.address))
                .with_detail(cause(&error))
        };
        let response = request.send().await.map_err(unreachable)?;
        Ok(Reply { status: response.status(), body: response.bytes().await.map_err(unreachable)? })
    }

    pub(super) fn check(&self, reply: &Reply) -> Result<()> {
        if reply.status.is_success() { Ok(()) } else { Err(self.refusal(reply)) }
    }

    /// The body of a successful reply. It may hold credentials, so no error quotes it.
    pub(super) fn parse<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        self.check(reply)?;
        serde_json::from_slice(&reply.body).map_err(|_| self.nonsense("Its reply is not the JSON expected."))
    }

    pub(super) fn nonsense(&self, detail: &str) -> Error {
        Error::bad_data(format!("{} does not answer as an Iceberg REST catalog", self.address))
            .with_detail(detail)
    }

    /// The error for a status that means nothing particular to the request.
    pub(super) fn refusal(&self, reply: &Reply) -> Error {
        let catalog = format!("the Iceberg catalog at {}", self.address);
        let error = match reply.status.as_u16() {
            401 | 403 | 419 => Error::permission_denied(format!("{catalog} denied access")),
            405 | 406 | 501 => Error::unsupported(format!("{catalog} does not support the request")),
            408 | 429 | 500.. => Error::unavailable(format!("{catalog} could not serve the request")),
            _ => Error::invalid(format!("{catalog} refused the request")),
        };
        error.with_detail(match reply.error_field("message") {
            Some(message) => format!("It answered {}: {message}", reply.status),
            None => format!("It answered {}.", reply.status),
        })
    }
}

impl Reply {
    pub(super) fn error_field(&self, name: &str) -> Option<String> {
        let body: serde_json::Value = serde_json::from_slice(&self.body).ok()?;
        Some(body.get("error")?.get(name)?.as_str()?.chars().take(MAX_QUOTED_CHARACTERS).collect())
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The innermost error, since the outer ones only say that a request failed.
fn cause(error: &reqwest::Error) -> String {
    if error.is_timeout() {
        let deadline = if error.is_connect() { CONNECT_DEADLINE } else { REQUEST_DEADLINE };
        return format!("It did not answer within {} seconds.", deadline.as_secs());
    }
    let mut innermost: &dyn std::error::Error = error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    format!("{innermost}.")
}
