//! A web service beside the brokers: its address, TLS and login.

use std::fmt::Display;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Certificate, Client, RequestBuilder, Response, StatusCode, redirect};
use secrecy::{ExposeSecret, SecretString};
use skein_error::{Error, ErrorKind, Result};
use url::Url;

const MAX_RESPONSE_BYTES: usize = 8 << 20;
/// Before each retry, unless the service asks for longer.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(10), Duration::from_millis(40), Duration::from_millis(160)];

/// Text for any part of a URL, with only RFC 3986's unreserved characters left as they are.
pub fn percent_encoded(text: &str) -> impl Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, ESCAPED)
}

#[derive(Clone, Debug)]
pub struct EndpointConfig {
    /// `http://` or `https://`, with any base path and no login.
    pub url: String,
    /// Whether `url` is on this machine, so that no proxy is used.
    pub is_loopback: bool,
    /// Sent with every request. Whether the address is fit to receive it is for the caller to judge.
    pub login: Option<BasicLogin>,
    /// PEM text of authorities to trust besides the system's.
    pub ca_pem: Option<String>,
    /// The deadline of one call, with its retries.
    pub timeout: Duration,
    pub on_retry: fn(),
}

#[derive(Clone, Debug)]
pub struct BasicLogin {
    pub user: String,
    pub password: SecretString,
}

pub struct Endpoint {
    /// What errors call it.
    service: &'static str,
    client: Client,
    /// With no login and no final slash.
    address: String,
    login: Option<BasicLogin>,
    timeout: Duration,
    on_retry: fn(),
}

impl Endpoint {
    /// `option` is the one that gave the address. Dials nothing.
    pub fn new(service: &'static str, option: &str, config: EndpointConfig) -> Result<Self> {
        let url = parse_address(option, &config.url)?;
        // A redirect would take the request to an address that nobody vouched for.
        let mut client = Client::builder().redirect(redirect::Policy::none());
        if config.is_loopback {
            client = client.no_proxy();
            // Reading the system's roots is slow, and with no proxy and no TLS nothing needs them.
            client = client.tls_built_in_root_certs(url.scheme() == "https");
        }
        if let Some(pem) = &config.ca_pem {
            let authorities = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|all| !all.is_empty());
            for authority in
                authorities.ok_or_else(|| Error::invalid("truststore holds no PEM certificate"))?
            {
                client = client.add_root_certificate(authority);
            }
        }
        let client = client.build().map_err(|error| {
            Error::invalid(format!("could not set up TLS for the {service}")).with_detail(root_cause(&error))
        })?;
        let address = url.as_str().trim_end_matches('/').to_owned();
        let EndpointConfig { login, timeout, on_retry, .. } = config;
        Ok(Self { service, client, address, login, timeout, on_retry })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// The status and body of the answer, which is asked for in the same media type. A refused login
    /// and a failure of the service are errors. The request must change nothing, since it may be repeated.
    pub async fn post(&self, path: &str, media_type: &str, body: Vec<u8>) -> Result<(StatusCode, Vec<u8>)> {
        let request = self.client.post(format!("{}{path}", self.address)).header(CONTENT_TYPE, media_type);
        self.within_deadline(self.send(request.header(ACCEPT, media_type).body(body))).await
    }

    /// As [`Endpoint::post`], with the deadline left to the caller.
    pub(crate) async fn get(&self, path: &str, media_types: &str) -> Result<(StatusCode, Vec<u8>)> {
        self.send(self.client.get(format!("{}{path}", self.address)).header(ACCEPT, media_types)).await
    }

    pub(crate) async fn within_deadline<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let late = |_| Err(self.unreachable(format!("It did not answer within {:?}.", self.timeout)));
        tokio::time::timeout(self.timeout, call).await.unwrap_or_else(late)
    }

    async fn send(&self, request: RequestBuilder) -> Result<(StatusCode, Vec<u8>)> {
        for pause in PAUSES {
            let Some(copy) = request.try_clone() else { break };
            let response = self.start(copy).await;
            // Short enough for the last attempt to fall within the deadline.
            let asked =
                response.as_ref().ok().and_then(retry_after).unwrap_or_default().min(self.timeout / 4);
            match async { self.finish(response?).await }.await {
                Err(error) if error.kind() == ErrorKind::Unavailable => (self.on_retry)(),
                outcome => return outcome,
            }
            tokio::time::sleep(pause.max(asked)).await;
        }
        self.finish(self.start(request).await?).await
    }

    async fn start(&self, mut request: RequestBuilder) -> Result<Response> {
        if let Some(BasicLogin { user, password }) = &self.login {
            request = request.basic_auth(user, Some(password.expose_secret()));
        }
        request.send().await.map_err(|error| self.unreachable(root_cause(&error)))
    }

    async fn finish(&self, response: Response) -> Result<(StatusCode, Vec<u8>)> {
        let (service, status) = (self.service, response.status());
        let answered = || format!("It answered {status}.");
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(Error::permission_denied(format!("{service} at {} refused access", self.address))
                    .with_detail(answered())
                    .with_hint("Check the catalog's login for the registry."))
            }
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Err(self.unreachable(answered())),
            _ if status.is_server_error() => Err(self.unreachable(answered())),
            _ => Ok((status, self.body(response).await?)),
        }
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) =
            response.chunk().await.map_err(|error| self.unreachable(root_cause(&error)))?
        {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(Error::limit_exceeded(format!(
                    "{} at {} sent an answer of more than {} MiB",
                    self.service,
                    self.address,
                    MAX_RESPONSE_BYTES >> 20
                )));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    fn unreachable(&self, detail: impl Display) -> Error {
        Error::unavailable(format!("{} at {} is unavailable", self.service, self.address)).with_detail(detail)
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

/// The errors never quote the text, which may hold a password.
fn parse_address(option: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Error::invalid(format!("{option} is not an http:// or https:// URL")))?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    if has_login || url.query().is_some() || url.fragment().is_some() {
        return Err(Error::invalid(format!("{option} may not hold a login, a query or a fragment")));
    }
    Ok(url)
}

/// The outer layers only say that a request failed.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    format!("The cause was: {}.", skein_error::root_cause(error))
}
