//! Calls to a REST catalog, each with the login.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use http::HeaderValue;
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use skein_api::counters::catalog_call;
use skein_api::{CatalogConfig, Error, Result};

use super::http::{Answer, Http, Repeat, Reply, Request, parse_address, request};
use super::login::Login;
use super::routes::{Routes, query};
use super::tls::Tls;
use crate::service::count_retry;

pub(super) struct Client {
    pub(super) http: Arc<Http>,
    login: Login,
    /// Ends in `/v1/`, and holds no credential.
    base: String,
    config_url: String,
    asks_for_keys: bool,
    routes: OnceLock<Routes>,
}

/// The reply of the config endpoint.
#[derive(Deserialize)]
pub(super) struct Config {
    defaults: Option<HashMap<String, Json>>,
    overrides: Option<HashMap<String, Json>>,
}

impl Config {
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        [&self.overrides, &self.defaults]
            .into_iter()
            .flatten()
            .find_map(|settings| settings.get(key)?.as_str())
    }
}

/// What a login is told of its catalog.
pub(super) struct Catalog<'a> {
    pub(super) http: &'a Arc<Http>,
    pub(super) tls: &'a Tls,
    pub(super) base: &'a str,
    pub(super) config_url: &'a str,
}

impl Client {
    pub(super) fn new(config: &CatalogConfig) -> Result<Self> {
        let options = &config.options;
        let url = parse_address("uri", options.require("uri")?.trim()).map_err(|error| {
            error.with_hint("Use the address of a REST catalog, such as 'https://host:8181', or 'local:'.")
        })?;
        let address = url.as_str().trim_end_matches('/');
        let base = format!("{address}/v1/");
        let warehouse = options.text("warehouse").filter(|warehouse| !warehouse.is_empty());
        let config_url = format!("{base}config{}", query(&[("warehouse", warehouse)]));

        let tls = Tls::of(options, &*config.server_files)?;
        let secrets = options.given().filter(|(spec, _)| spec.sensitive).map(|(_, value)| value.clone());
        let http = Http::new(format!("the Iceberg catalog at {address}"), &url, &tls, secrets.collect())?;
        let http = Arc::new(http);
        let catalog = Catalog { http: &http, tls: &tls, base: &base, config_url: &config_url };
        let login = Login::of(options, config.allows_ambient_credentials, &catalog)?;
        let asks_for_keys = options.flag("vended_credentials");
        Ok(Self { http, login, base, config_url, asks_for_keys, routes: OnceLock::new() })
    }

    pub(super) fn asks_for_keys(&self) -> bool {
        self.asks_for_keys
    }

    /// Whether anything answers at the address. Sends no login.
    pub(super) async fn greet(&self) -> Result<()> {
        let request = request(Method::GET, &self.config_url, None)?;
        self.http.send(&request, Repeat::Harmless).await?.reply().map(drop)
    }

    /// Callers do not wait for one another here, or they would wait out a dead catalog in turn.
    pub(super) async fn routes(&self) -> Result<&Routes> {
        if let Some(routes) = self.routes.get() {
            return Ok(routes);
        }
        let config = self.config().await?;
        Ok(self.routes.get_or_init(|| Routes::new(&self.base, &config)))
    }

    pub(super) async fn config(&self) -> Result<Config> {
        let reply = self.get(&self.config_url).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Err(self.http.refusal(&reply).with_hint("Check the options uri and warehouse."));
        }
        self.http.parse(&reply)
    }

    pub(super) async fn get(&self, url: &str) -> Result<Reply> {
        self.call(request(Method::GET, url, None)?).await?.reply()
    }

    pub(super) async fn delete(&self, url: &str) -> Result<Answer> {
        self.call(request(Method::DELETE, url, None)?).await
    }

    pub(super) async fn post(&self, url: &str, body: &(impl Serialize + Sync)) -> Result<Answer> {
        let body = serde_json::to_vec(body)
            .map_err(|error| Error::internal("could not encode a request").with_detail(error))?;
        self.call(request(Method::POST, url, Some(("application/json", body)))?).await
    }

    /// A denial is an `Err`, like all else that certainly changed nothing.
    async fn call(&self, mut request: Request) -> Result<Answer> {
        if self.asks_for_keys {
            let delegation = HeaderValue::from_static("vended-credentials");
            request.headers_mut().insert("x-iceberg-access-delegation", delegation);
        }
        catalog_call(async {
            match self.send_logged_in(request).await? {
                Answer::Came(reply) if reply.is_denial() => {
                    Err(self.http.refusal(&reply).with_hint(self.login.advice(reply.refuses_login())))
                }
                answer => Ok(answer),
            }
        })
        .await
    }

    async fn send_logged_in(&self, request: Request) -> Result<Answer> {
        let repeat = if request.method().is_safe() { Repeat::Harmless } else { Repeat::Harmful };
        let sent = self.login.apply(request.clone()).await?;
        match self.http.send(&sent, repeat).await? {
            // A token can be revoked before its end. Nothing was done, so any request may go again.
            Answer::Came(reply) if reply.refuses_login() && self.login.discard(&sent).await => {
                count_retry();
                self.http.send(&self.login.apply(request).await?, repeat).await
            }
            answer => Ok(answer),
        }
    }
}
