//! Where statements run: in this process, or on a server.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use secrecy::SecretString;
use skein_api::{Error, ErrorKind, Result};
use skein_runtime::{ByteStream, Outcome, Session};
use tempfile::TempDir;

use crate::Client;
use crate::client::ClientTls;

/// A server that does not answer must not keep anyone from leaving.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) enum Backend {
    Local {
        session: Session,
        /// Holds the data directory, if that is temporary.
        scratch: Mutex<Option<TempDir>>,
    },
    Remote(Box<Remote>),
}

pub(crate) struct Remote {
    login: Login,
    /// `None` from the end of one session to the start of the next.
    client: Mutex<Option<Client>>,
}

/// All that it takes to start another session.
pub(crate) struct Login {
    pub(crate) url: String,
    pub(crate) tls: ClientTls,
    pub(crate) user: String,
    pub(crate) password: SecretString,
}

impl Backend {
    pub(crate) fn local(session: Session, scratch: Option<TempDir>) -> Self {
        Self::Local { session, scratch: Mutex::new(scratch) }
    }

    pub(crate) fn remote(client: Client, login: Login) -> Self {
        Self::Remote(Box::new(Remote { login, client: Mutex::new(Some(client)) }))
    }

    pub(super) fn whereabouts(&self) -> String {
        match self {
            Self::Local { scratch, .. } if scratch.lock().is_some() => {
                "in this process. What you define lasts until you leave".to_owned()
            }
            Self::Local { .. } => "in this process".to_owned(),
            Self::Remote(remote) => format!("connected to {} as {}", remote.login.url, remote.login.user),
        }
    }

    pub(super) async fn run(&self, sql: &str) -> Result<Outcome> {
        match self {
            Self::Local { session, .. } => session.run(sql.to_owned()).await,
            Self::Remote(remote) => remote.client()?.run(sql).await,
        }
    }

    pub(super) async fn copy_in(&self, sql: &str, data: ByteStream) -> Result<u64> {
        match self {
            Self::Local { session, .. } => session.copy_in(sql.to_owned(), data).await,
            Self::Remote(remote) => remote.client()?.copy_in(sql, data).await,
        }
    }

    /// The columns that a query would return. It is not run.
    pub(super) async fn describe(&self, query: &str) -> Result<SchemaRef> {
        match self {
            Self::Local { session, .. } => {
                let prepared = session.prepare(query.to_owned()).await?;
                prepared.schema().cloned().ok_or_else(|| Error::internal("a query has no columns"))
            }
            Self::Remote(remote) => remote.client()?.describe(query).await.map(Arc::new),
        }
    }

    /// Gives the session up if this error ended it, and says so in the error.
    ///
    /// The statement is not tried again: it may rely on settings that the next session lacks.
    pub(super) fn note_failure(&self, error: Error) -> Error {
        let Self::Remote(remote) = self else { return error };
        if !Client::ends_session(&error) || remote.client.lock().take().is_none() {
            return error;
        }
        let error = match error.kind() {
            ErrorKind::Unauthenticated => Error::unauthenticated("the session has ended")
                .with_detail("It expired, or the server was restarted. The statement was not run."),
            _ => error,
        };
        error
            .with_hint("The next statement starts a new session, without your settings and temporary tables.")
    }

    /// Starts a session if the last one has ended, and returns whether it did.
    pub(super) async fn reconnect(&self) -> Result<bool> {
        let Self::Remote(remote) = self else { return Ok(false) };
        if remote.client().is_ok() {
            return Ok(false);
        }
        let Login { url, tls, user, password } = &remote.login;
        let mut client = Client::connect_with(url, tls).await?;
        client.log_in(user, password).await?;
        *remote.client.lock() = Some(client);
        Ok(true)
    }

    pub(super) async fn close(&self) {
        match self {
            Self::Local { scratch, .. } => *scratch.lock() = None,
            Self::Remote(remote) => {
                let goodbye = async { remote.client()?.close_session().await };
                // If this fails, the session expires by itself.
                let _ = tokio::time::timeout(GOODBYE_TIMEOUT, goodbye).await;
            }
        }
    }
}

impl Remote {
    fn client(&self) -> Result<Client> {
        self.client.lock().clone().ok_or_else(|| Error::unavailable("there is no session"))
    }
}
