//! The sessions of all doors: passwords and API tokens in, session tokens out.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, COOKIE};
use base64::Engine as _;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};
use skein_runtime::{Engine, Origin, Session, random_secret};

use crate::server::ServerConfig;

/// A client that logs in with every call, and keeps no cookie, leaves a session behind each time.
const UNCLAIMED_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// ADBC leaves the padding off, and JDBC puts it on.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LoginId(u64);

/// A session, and the token that resumes it.
struct Login {
    id: LoginId,
    session: Session,
    token: SecretString,
    last_used: Mutex<Instant>,
    /// Whether its client is known to have kept the token.
    is_claimed: AtomicBool,
    unclaimed_grace: Duration,
}

/// How a client that logs in by its headers behaves.
pub(crate) struct Habits {
    /// With its `=`.
    pub(crate) cookie: &'static str,
    /// How long a session whose token it has not sent back is safe from making way for another.
    pub(crate) unclaimed_grace: Duration,
    pub(crate) needs_stable_order: bool,
}

/// One call, or one connection. Its session is not idle for as long as this lives.
pub(crate) struct Visit {
    login: Arc<Login>,
    /// The login's, as this call reaches it.
    session: Session,
    needs_token: bool,
}

impl Visit {
    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    pub(crate) fn login(&self) -> LoginId {
        self.login.id
    }

    /// The session's, for a caller who sent a password or an API token.
    pub(crate) fn token_to_tell(&self) -> Option<&SecretString> {
        self.needs_token.then_some(&self.login.token)
    }

    /// Its caller is going to keep the token.
    pub(crate) fn claim(&mut self) {
        self.needs_token = true;
        self.login.is_claimed.store(true, Ordering::Relaxed);
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        *self.login.last_used.lock() = Instant::now();
    }
}

pub(crate) struct Logins {
    pub(crate) engine: Engine,
    pub(crate) idle_timeout: Duration,
    max_sessions: usize,
    by_token: Mutex<HashMap<String, Arc<Login>>>,
    /// Those that made way for others, until their handles are dropped.
    displaced: Mutex<Vec<Arc<Login>>>,
    next_id: AtomicU64,
}

impl Logins {
    pub(crate) fn new(engine: Engine, config: &ServerConfig) -> Self {
        Self {
            engine,
            idle_timeout: config.session_timeout,
            max_sessions: config.max_sessions.get(),
            by_token: Mutex::default(),
            displaced: Mutex::default(),
            next_id: AtomicU64::new(0),
        }
    }

    /// Any call may carry a password, an API token or a session's token.
    pub(crate) async fn identify(
        &self,
        headers: &HeaderMap,
        origin: Origin,
        habits: Habits,
    ) -> Result<Visit> {
        let visit = |login: Arc<Login>, needs_token| Visit {
            session: login.session.called_from(origin),
            login,
            needs_token,
        };
        let session = match authorization(headers)? {
            None => self.engine.log_in_anonymously(origin).await?.ok_or_else(|| {
                Error::unauthenticated("no user name and password were given")
                    .with_hint("Set both in the connection's settings.")
            })?,
            Some(Authorization::Basic(encoded)) => self.check_password(encoded, origin).await?,
            Some(Authorization::Bearer(token)) => match self.resume(token) {
                Some(login) => return Ok(visit(login, false)),
                None => self.engine.log_in_with_token(&token.into(), origin).await?.ok_or_else(|| {
                    Error::unauthenticated("the session has expired, or the token is not valid")
                        .with_hint("Connect again.")
                })?,
            },
        };
        // A client that goes on sending its own credential keeps its session by a cookie.
        let remembered = cookie(headers, habits.cookie).and_then(|token| self.resume(token));
        let login = match remembered.filter(|login| login.session.has_same_login(&session)) {
            Some(login) => login,
            None => {
                if habits.needs_stable_order {
                    session.set("stable_order".to_owned(), Some("on".to_owned())).await?;
                }
                self.start(session, habits.unclaimed_grace)?
            }
        };
        Ok(visit(login, true))
    }

    /// Counts a session that lasts as long as its connection, which is to [`close`](Self::close) it.
    pub(crate) fn admit(&self, session: Session) -> Result<Visit> {
        Ok(Visit { login: self.start(session.clone(), Duration::ZERO)?, session, needs_token: false })
    }

    async fn check_password(&self, basic: &str, origin: Origin) -> Result<Session> {
        let decoded = BASE64.decode(basic).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let decoded = SecretString::from(decoded.ok_or_else(malformed)?);
        let (user, password) = decoded.expose_secret().split_once(':').ok_or_else(malformed)?;
        self.engine.log_in(user, password.into(), origin).await
    }

    fn start(&self, session: Session, unclaimed_grace: Duration) -> Result<Arc<Login>> {
        let login = Arc::new(Login {
            session,
            id: LoginId(self.next_id.fetch_add(1, Ordering::Relaxed)),
            token: random_secret()?,
            last_used: Mutex::new(Instant::now()),
            is_claimed: AtomicBool::new(false),
            unclaimed_grace,
        });
        let mut by_token = self.by_token.lock();
        if by_token.len() >= self.max_sessions {
            self.make_room(&mut by_token, login.session.user())?;
        }
        by_token.insert(login.token.expose_secret().to_owned(), Arc::clone(&login));
        Ok(login)
    }

    /// Many clients never close their sessions, so the limit is first met by ending one that looks abandoned.
    fn make_room(&self, by_token: &mut HashMap<String, Arc<Login>>, user: &str) -> Result<()> {
        let theirs = || by_token.iter().filter(|(_, login)| login.session.user() == user);
        if theirs().count() < self.max_sessions {
            return Ok(());
        }
        let abandoned =
            theirs().filter(|(_, login)| is_idle_for(login, UNCLAIMED_TIMEOUT, login.unclaimed_grace));
        let oldest =
            abandoned.min_by_key(|(_, login)| *login.last_used.lock()).map(|(token, _)| token.clone());
        let oldest = oldest.ok_or_else(|| {
            Error::limit_exceeded(format!("user {user:?} can have at most {} sessions", self.max_sessions))
                .with_hint("Close or reuse connections, or raise --max-sessions.")
        })?;
        self.displaced.lock().extend(by_token.remove(&oldest));
        Ok(())
    }

    fn resume(&self, token: &str) -> Option<Arc<Login>> {
        let login = self.by_token.lock().get(token).filter(|login| !self.has_expired(login)).cloned()?;
        login.is_claimed.store(true, Ordering::Relaxed);
        Some(login)
    }

    pub(crate) fn close(&self, visit: &Visit) {
        self.by_token.lock().remove(visit.login.token.expose_secret());
        visit.session.close();
    }

    /// Ends the idle sessions, and says which. JDBC never says goodbye.
    pub(crate) fn expire(&self) -> impl Iterator<Item = LoginId> {
        let mut ended = std::mem::take(&mut *self.displaced.lock());
        ended.extend(
            self.by_token.lock().extract_if(|_, login| self.has_expired(login)).map(|(_, login)| login),
        );
        ended.into_iter().map(|login| login.id)
    }

    fn has_expired(&self, login: &Arc<Login>) -> bool {
        is_idle_for(login, self.idle_timeout, self.idle_timeout.min(UNCLAIMED_TIMEOUT))
    }
}

fn is_idle_for(login: &Arc<Login>, if_claimed: Duration, if_not: Duration) -> bool {
    let is_in_a_call = Arc::strong_count(login) > 1;
    let time = if login.is_claimed.load(Ordering::Relaxed) { if_claimed } else { if_not };
    !is_in_a_call && login.last_used.lock().elapsed() > time
}

enum Authorization<'a> {
    Basic(&'a str),
    Bearer(&'a str),
}

fn authorization(headers: &HeaderMap) -> Result<Option<Authorization<'_>>> {
    let Some(header) = headers.get(AUTHORIZATION) else { return Ok(None) };
    let (scheme, value) =
        header.to_str().ok().and_then(|header| header.trim().split_once(' ')).ok_or_else(malformed)?;
    match scheme.to_ascii_lowercase().as_str() {
        "basic" => Ok(Some(Authorization::Basic(value.trim()))),
        "bearer" => Ok(Some(Authorization::Bearer(value.trim()))),
        _ => Err(malformed()),
    }
}

fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(name))
}

fn malformed() -> Error {
    Error::unauthenticated("the authorization header is malformed")
        .with_hint("Send Basic with a user and password, or Bearer with a token.")
}
