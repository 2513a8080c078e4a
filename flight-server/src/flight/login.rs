//! Passwords in, bearer tokens out, and the session that each token stands for.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};
use skein_runtime::{Engine, Session, random_secret};
use tonic::Response;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};

use super::wire_types::WireTypes;

const AUTHORIZATION: &str = "authorization";

/// ADBC leaves the padding off, and JDBC puts it on.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct LoginId(u64);

/// A session, and the token that resumes it.
pub(super) struct Login {
    pub(super) id: LoginId,
    pub(super) session: Session,
    token: SecretString,
    last_used: Mutex<Instant>,
}

/// Who is behind one call. Its session is not idle for as long as this lives.
pub(super) struct Caller {
    pub(super) login: Arc<Login>,
    pub(super) wire_types: WireTypes,
    /// It sent a password, so the reply must tell it its token.
    needs_token: bool,
}

impl Caller {
    pub(super) fn session(&self) -> &Session {
        &self.login.session
    }

    pub(super) fn token_header(&self) -> Option<AsciiMetadataValue> {
        let mut header: AsciiMetadataValue =
            format!("Bearer {}", self.login.token.expose_secret()).parse().ok()?;
        header.set_sensitive(true);
        Some(header)
    }

    pub(super) fn reply<T>(&self, message: T) -> Response<T> {
        self.reply_with(message, self.needs_token)
    }

    pub(super) fn reply_with<T>(&self, message: T, token: bool) -> Response<T> {
        let mut response = Response::new(message);
        if let Some(header) = self.token_header().filter(|_| token) {
            response.metadata_mut().insert(AUTHORIZATION, header);
        }
        response
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        *self.login.last_used.lock() = Instant::now();
    }
}

pub(super) struct Logins {
    engine: Engine,
    idle_timeout: Duration,
    by_token: Mutex<HashMap<String, Arc<Login>>>,
    next_id: AtomicU64,
}

impl Logins {
    pub(super) fn new(engine: Engine, idle_timeout: Duration) -> Self {
        Self { engine, idle_timeout, by_token: Mutex::default(), next_id: AtomicU64::new(0) }
    }

    /// Any call may carry a password or a token. A password starts a new session.
    pub(super) async fn identify(&self, headers: &MetadataMap) -> Result<Caller> {
        let header = headers.get(AUTHORIZATION).ok_or_else(|| {
            Error::unauthenticated("no user name and password were given")
                .with_hint("Set both in the connection's settings.")
        })?;
        let (scheme, value) =
            header.to_str().ok().and_then(|header| header.trim().split_once(' ')).ok_or_else(malformed)?;
        let needs_token = scheme.eq_ignore_ascii_case("basic");
        let login = match scheme {
            _ if needs_token => self.log_in(value.trim()).await?,
            _ if scheme.eq_ignore_ascii_case("bearer") => self.resume(value.trim())?,
            _ => return Err(malformed()),
        };
        Ok(Caller { login, wire_types: WireTypes::for_client(headers)?, needs_token })
    }

    async fn log_in(&self, basic: &str) -> Result<Arc<Login>> {
        let decoded = BASE64.decode(basic).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let decoded = SecretString::from(decoded.ok_or_else(malformed)?);
        let (user, password) = decoded.expose_secret().split_once(':').ok_or_else(malformed)?;
        let login = Arc::new(Login {
            session: self.engine.log_in(user, password.into()).await?,
            id: LoginId(self.next_id.fetch_add(1, Ordering::Relaxed)),
            token: random_secret()?,
            last_used: Mutex::new(Instant::now()),
        });
        self.by_token.lock().insert(login.token.expose_secret().to_owned(), Arc::clone(&login));
        Ok(login)
    }

    fn resume(&self, token: &str) -> Result<Arc<Login>> {
        self.by_token.lock().get(token).filter(|login| !self.has_expired(login)).cloned().ok_or_else(|| {
            Error::unauthenticated("the session has expired, or its token is not valid")
                .with_hint("Connect again.")
        })
    }

    pub(super) fn close(&self, login: &Login) {
        self.by_token.lock().remove(login.token.expose_secret());
    }

    /// Ends the idle sessions, and returns them. JDBC never says goodbye.
    pub(super) fn expire(&self) -> Vec<Arc<Login>> {
        self.by_token.lock().extract_if(|_, login| self.has_expired(login)).map(|(_, login)| login).collect()
    }

    fn has_expired(&self, login: &Arc<Login>) -> bool {
        let is_in_a_call = Arc::strong_count(login) > 1;
        !is_in_a_call && login.last_used.lock().elapsed() > self.idle_timeout
    }
}

fn malformed() -> Error {
    Error::unauthenticated("the authorization header is malformed")
        .with_hint("Send Basic with a user and password, or Bearer with a token.")
}
