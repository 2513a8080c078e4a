//! Requests to one web service: deadlines, retries, and the wording of failures.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use reqwest::{Client, Method, StatusCode, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use skein_api::{Error, MASK, Result, is_loopback, retry_after, root_cause, source_timeout};
use url::{Url, form_urlencoded};

use super::tls::Tls;
use crate::service::count_retry;

const SHORTEST_CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// Before each retry, unless the service asks for longer.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(25), Duration::from_millis(100), Duration::from_millis(400)];
/// Some catalogs put a whole stack trace in a message.
const MAX_QUOTED_CHARACTERS: usize = 500;

pub(super) type Request = http::Request<Bytes>;

pub(super) struct Http {
    client: Client,
    /// Names it in errors: "the Iceberg catalog at https://...".
    service: String,
    /// Masked wherever a reply is quoted.
    secrets: Vec<SecretString>,
}

pub(super) enum Answer {
    Came(Reply),
    /// The request may have been acted on.
    Lost(Error),
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    /// It may hold credentials, so no error quotes it.
    pub(super) body: Bytes,
    /// What a refusal says, fit to be shown.
    message: Option<String>,
    retry_after: Duration,
}

/// Whether a request does no harm if it is acted on twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeat {
    Harmless,
    Harmful,
}

impl Http {
    pub(super) fn new(service: String, url: &Url, tls: &Tls, secrets: Vec<SecretString>) -> Result<Self> {
        let mut client = Client::builder()
            .user_agent(concat!("skein/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(connect_deadline())
            .timeout(source_timeout())
            // A catalog may not send the server, or its login, to an address that nobody configured.
            .redirect(redirect::Policy::none());
        if is_loopback(url) {
            client = client.no_proxy();
        }
        let client = tls.configure(client).build().map_err(|error| {
            Error::invalid(format!("could not set up TLS for {service}")).with_detail(cause(&error))
        })?;
        let in_a_form = |secret: &SecretString| {
            form_urlencoded::byte_serialize(secret.expose_secret().as_bytes()).collect::<String>().into()
        };
        let secrets = secrets.iter().flat_map(|secret| [in_a_form(secret), secret.clone()]).collect();
        Ok(Self { client, service, secrets })
    }

    /// An `Err` means that the request was certainly not acted on.
    pub(super) async fn send(&self, request: &Request, repeat: Repeat) -> Result<Answer> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let outcome = self.send_once(request).await;
            let is_worth_repeating = match &outcome {
                Ok(reply) if reply.status == StatusCode::TOO_MANY_REQUESTS => true,
                Ok(reply) => {
                    repeat == Repeat::Harmless && matches!(reply.status.as_u16(), 408 | 500 | 502..=504)
                }
                Err(error) => !error.is_timeout() && (error.is_connect() || repeat == Repeat::Harmless),
            };
            let asked = outcome.as_ref().map_or(Duration::ZERO, |reply| reply.retry_after);
            match (pauses.next().filter(|_| is_worth_repeating), outcome) {
                (Some(pause), _) => tokio::time::sleep(pause.max(asked)).await,
                (None, Ok(reply)) => return Ok(Answer::Came(reply)),
                (None, Err(error)) if error.is_connect() => return Err(self.unreachable(&error)),
                (None, Err(error)) => return Ok(Answer::Lost(self.unreachable(&error))),
            }
            count_retry();
        }
    }

    async fn send_once(&self, request: &Request) -> reqwest::Result<Reply> {
        let response = self.client.execute(request.clone().try_into()?).await?;
        let status = response.status();
        let retry_after = retry_after(response.headers());
        let body = response.bytes().await?;
        let message = if status.is_success() { None } else { message(&body) };
        let message = message.map(|message| self.quote(message, request));
        Ok(Reply { status, body, message, retry_after })
    }

    /// A service may repeat the login that it refuses.
    fn quote(&self, message: String, request: &Request) -> String {
        let headers = request.headers().values().filter(|value| value.is_sensitive());
        let sent = headers.filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let secrets = sent.chain(self.secrets.iter().map(|secret| secret.expose_secret().trim()));
        let masked = secrets
            .filter(|secret| !secret.is_empty())
            .fold(message, |text, secret| text.replace(secret, MASK));
        masked.chars().take(MAX_QUOTED_CHARACTERS).collect()
    }

    fn unreachable(&self, error: &reqwest::Error) -> Error {
        let cause = cause(error);
        let error = Error::unavailable(format!("could not reach {}", self.service)).with_detail(&cause);
        if cause.contains("certificate") {
            return error.with_hint(
                "Check its certificate, and the options ssl_ca_info, ssl_ca_path and ssl_crl_file.",
            );
        }
        error
    }

    pub(super) fn check(&self, reply: &Reply) -> Result<()> {
        if reply.status.is_success() { Ok(()) } else { Err(self.refusal(reply)) }
    }

    /// The body of a successful reply.
    pub(super) fn parse<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        self.check(reply)?;
        serde_json::from_slice(&reply.body).map_err(|_| self.nonsense("Its reply is not the JSON expected."))
    }

    pub(super) fn nonsense(&self, detail: &str) -> Error {
        Error::bad_data(format!("{} does not follow the protocol", self.service)).with_detail(detail)
    }

    /// The error for a status that means nothing particular to the request.
    pub(super) fn refusal(&self, reply: &Reply) -> Error {
        let service = &self.service;
        let error = match reply.status.as_u16() {
            _ if reply.is_denial() => Error::permission_denied(format!("{service} denied access")),
            405 | 406 | 501 => Error::unsupported(format!("{service} does not support the request")),
            408 | 429 | 500.. => Error::unavailable(format!("{service} could not serve the request")),
            _ => Error::invalid(format!("{service} refused the request")),
        };
        error.with_detail(reply.in_words())
    }
}

impl Answer {
    pub(super) fn reply(self) -> Result<Reply> {
        match self {
            Self::Came(reply) => Ok(reply),
            Self::Lost(error) => Err(error),
        }
    }
}

impl Reply {
    /// Whether the login is not known, or has expired.
    pub(super) fn refuses_login(&self) -> bool {
        matches!(self.status.as_u16(), 401 | 419)
    }

    pub(super) fn is_denial(&self) -> bool {
        self.refuses_login() || self.status == StatusCode::FORBIDDEN
    }

    /// Whether a refusal is of this type, such as `NoSuchTableException`.
    pub(super) fn is(&self, exception: &str) -> bool {
        let body: Json = serde_json::from_slice(&self.body).unwrap_or_default();
        body.pointer("/error/type").is_some_and(|name| name == exception)
    }

    pub(super) fn in_words(&self) -> String {
        match &self.message {
            Some(message) => format!("It answered {}: {message}", self.status),
            None => format!("It answered {}.", self.status),
        }
    }
}

fn connect_deadline() -> Duration {
    SHORTEST_CONNECT_DEADLINE.max(source_timeout() / 6)
}

/// `body` is a media type and the content.
pub(super) fn request(method: Method, url: &str, body: Option<(&str, Vec<u8>)>) -> Result<Request> {
    let invalid = || Error::invalid("a name is too long for a REST catalog, or its prefix is not valid");
    // Parsed now as the client will parse it, so that what is signed is what is sent.
    let request =
        http::Request::builder().method(method).uri(Url::parse(url).map_err(|_| invalid())?.as_str());
    match body {
        Some((media_type, content)) => request.header(CONTENT_TYPE, media_type).body(content.into()),
        None => request.body(Bytes::new()),
    }
    .map_err(|_| invalid())
}

/// The value is not quoted back, in case it holds a password.
pub(super) fn parse_address(option: &str, value: &str) -> Result<Url> {
    let invalid =
        |detail: &str| Error::invalid(format!("invalid value for option {option:?}")).with_detail(detail);
    let url = Url::parse(value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| invalid("It is not an http or https URL."))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid("It cannot hold a user name or a password."));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(invalid("It cannot have a query or a fragment."));
    }
    Ok(url)
}

/// Where Iceberg, OAuth2 and AWS's gateways put it.
fn message(body: &[u8]) -> Option<String> {
    let body: Json = serde_json::from_slice(body).ok()?;
    let places = ["/error/message", "/error_description", "/error", "/message", "/Message"];
    places.into_iter().find_map(|place| body.pointer(place)?.as_str()).map(str::to_owned)
}

/// The innermost error, since the outer ones only say that a request failed.
fn cause(error: &reqwest::Error) -> String {
    if error.is_timeout() {
        let deadline = if error.is_connect() { connect_deadline() } else { source_timeout() };
        return format!("It did not answer within {deadline:?}.");
    }
    format!("{}.", root_cause(error))
}
