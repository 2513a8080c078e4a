//! OAuth2's client-credentials grant, and the renewal of its tokens.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::HeaderValue;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value as Json;
use skein_api::{Error, ErrorKind, Options, Result};
use tokio::sync::Mutex;
use url::{Url, form_urlencoded};

use super::{bearer, optional, required};
use crate::service::rest::client::{Catalog, Config};
use crate::service::rest::http::{Http, Repeat, parse_address, request};

const ENDPOINT: &str = "oauth2_token_endpoint_url";
/// Unless that is more than half of a token's life.
const DEFAULT_MARGIN: Duration = Duration::from_secs(60);

pub(crate) struct OAuth2 {
    http: Arc<Http>,
    /// Holds the client's secret.
    form: SecretString,
    margin: Option<Duration>,
    /// Locked throughout a renewal, so that one serves all who are waiting.
    state: Mutex<State>,
}

struct State {
    endpoint: Endpoint,
    token: Option<Token>,
    /// The last renewal's failure, and when it ended.
    failure: Option<(Error, Instant)>,
}

enum Endpoint {
    Known(String),
    ToBeFound { base: String, config_url: String },
}

struct Token {
    authorization: HeaderValue,
    asked_at: Instant,
    /// Without one, it is kept until the catalog refuses it.
    life: Option<Duration>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    /// In seconds. Some services quote it.
    #[serde(default)]
    expires_in: Json,
}

impl OAuth2 {
    pub(super) fn of(options: &Options, catalog: &Catalog) -> Result<Self> {
        let (id, secret) =
            (required(options, "oauth2_client_id")?, required(options, "oauth2_client_secret")?);
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("grant_type", "client_credentials"),
                ("client_id", id),
                ("client_secret", secret),
            ])
            .extend_pairs(optional(options, "oauth2_scope").map(|scope| ("scope", scope)))
            .finish();
        let (http, endpoint) = match optional(options, ENDPOINT) {
            Some(address) => {
                let url = parse_address(ENDPOINT, address.trim())?;
                let secrets = vec![secret.into()];
                // A stored secret may have supplied the address, so errors leave it out.
                let http = Http::new("the catalog's token endpoint".to_owned(), &url, catalog.tls, secrets)?;
                (Arc::new(http), Endpoint::Known(url.into()))
            }
            None => {
                let (base, config_url) = (catalog.base.to_owned(), catalog.config_url.to_owned());
                (Arc::clone(catalog.http), Endpoint::ToBeFound { base, config_url })
            }
        };
        let margin = options.integer("oauth2_token_refresh_margin_seconds");
        Ok(Self {
            http,
            form: form.into(),
            margin: margin.map(|seconds| Duration::from_secs(seconds.unsigned_abs())),
            state: Mutex::new(State { endpoint, token: None, failure: None }),
        })
    }

    /// The value of the Authorization header.
    pub(super) async fn current(&self) -> Result<HeaderValue> {
        let called_at = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(token) = state.token.as_ref().filter(|token| token.outlasts(self.margin)) {
            return Ok(token.authorization.clone());
        }
        let failure = match state.failure.take() {
            // Those who waited for a renewal share its fate, or they would wait out a dead service in turn.
            Some((error, ended_at)) if ended_at > called_at => (error, ended_at),
            _ => match self.fetch(&mut state.endpoint).await {
                Ok(token) => return Ok(state.token.insert(token).authorization.clone()),
                Err(error) => (error.context("could not log in to the Iceberg catalog"), Instant::now()),
            },
        };
        let error = state.failure.insert(failure).0.clone();
        // The margin is there to ride out a service that is down, but not one that says no.
        let rides_out =
            |token: &&Token| error.kind() == ErrorKind::Unavailable && token.outlasts(Some(Duration::ZERO));
        state.token.as_ref().filter(rides_out).map(|token| token.authorization.clone()).ok_or(error)
    }

    /// Keeps a newer token, which another call may have fetched meanwhile.
    pub(super) async fn discard(&self, refused: &HeaderValue) {
        self.state.lock().await.token.take_if(|token| token.authorization == refused);
    }

    async fn fetch(&self, endpoint: &mut Endpoint) -> Result<Token> {
        let url = match endpoint {
            Endpoint::Known(url) => url.clone(),
            Endpoint::ToBeFound { base, config_url } => self.find_endpoint(base, config_url).await?,
        };
        let form = ("application/x-www-form-urlencoded", self.form.expose_secret().into());
        let (request, asked_at) = (request(Method::POST, &url, Some(form))?, Instant::now());
        let reply = self.http.send(&request, Repeat::Harmless).await?.reply()?;
        match reply.status.as_u16() {
            400 | 401 | 403 => {
                return Err(Error::permission_denied("the token endpoint refused the client")
                    .with_detail(reply.in_words())
                    .with_hint(
                        "Check the options oauth2_client_id, oauth2_client_secret and oauth2_scope.",
                    ));
            }
            404 | 405 => {
                return Err(self.http.refusal(&reply).with_hint(format!("Check option {ENDPOINT}.")));
            }
            _ => {}
        }
        let Grant { access_token, expires_in } = self.http.parse(&reply)?;
        *endpoint = Endpoint::Known(url);
        let seconds = expires_in.as_u64().or_else(|| expires_in.as_str()?.parse().ok());
        Ok(Token { authorization: bearer(&access_token)?, asked_at, life: seconds.map(Duration::from_secs) })
    }

    /// The user trusted only the catalog's own address with the secret, so no other is accepted.
    async fn find_endpoint(&self, base: &str, config_url: &str) -> Result<String> {
        let reply =
            self.http.send(&request(Method::GET, config_url, None)?, Repeat::Harmless).await?.reply()?;
        if reply.status.is_server_error() {
            return Err(self.http.refusal(&reply));
        }
        // Many catalogs show their configuration only after a login.
        let config = self.http.parse::<Config>(&reply).ok();
        let named =
            config.as_ref().and_then(|config| config.get("oauth2-server-uri")).unwrap_or("v1/oauth/tokens");
        // A relative address follows the catalog's own, whatever it starts with.
        let relative = || Url::parse(&format!("{base}../{}", named.trim_start_matches('/')));
        match (Url::parse(named).or_else(|_| relative()), Url::parse(base)) {
            (Ok(url), Ok(base)) if url.origin() == base.origin() => Ok(url.into()),
            _ => Err(Error::permission_denied(format!("the catalog names the token endpoint {named:?}"))
                .with_detail("That is not at its own address, so the secret was not sent.")
                .with_hint(format!("If you trust it, give it as option {ENDPOINT}."))),
        }
    }
}

impl Token {
    fn outlasts(&self, margin: Option<Duration>) -> bool {
        self.life.is_none_or(|life| {
            self.asked_at.elapsed() < life.saturating_sub(margin.unwrap_or(DEFAULT_MARGIN.min(life / 2)))
        })
    }
}
