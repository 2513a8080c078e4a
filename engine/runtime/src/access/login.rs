//! Logging in, and checking that a login still stands.

use std::fmt;
use std::net::IpAddr;

use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};
use skein_dialect::Privilege;
use skein_metastore::{Metastore, Object, TokenId, Verifier};

use super::throttle::Throttle;
use super::{Rights, audit, tokens};
use crate::store::Store;

/// Where a call came from. The default is the server's own process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub address: Option<IpAddr>,
    pub is_encrypted: bool,
}

impl Origin {
    /// Whether nobody on a network can read what it sends.
    pub(crate) fn is_private(self) -> bool {
        self.is_encrypted || self.address.is_none_or(|address| address.to_canonical().is_loopback())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) => address.fmt(f),
            None => f.write_str("local"),
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Login {
    pub(crate) user: String,
    pub(crate) credential: Credential,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Credential {
    /// The caller has the data directory.
    Process,
    /// Its salt is random, so it also tells a user from a later one of the same name.
    Password(Verifier),
    Token(TokenId),
    Anonymous,
}

impl Login {
    /// The user's rights as they are now, provided that the credential is still good.
    pub(crate) fn rights(&self, store: &Metastore) -> Result<Rights> {
        let ended = |reason: String| Error::unauthenticated(reason).with_hint("Connect again.");
        let user = &self.user;
        let holdings = store.holdings(user)?.ok_or_else(|| ended(format!("user {user:?} does not exist")))?;
        match &self.credential {
            Credential::Password(verifier) if holdings.user.verifier.as_ref() != Some(verifier) => {
                return Err(ended(format!("the password of user {user:?} has changed")));
            }
            Credential::Token(id) if !tokens::is_valid(store, *id)? => {
                return Err(ended("the token of this session has expired or was dropped".to_owned()));
            }
            Credential::Anonymous if holdings.user.superuser => {
                return Err(Error::unauthenticated(format!(
                    "the anonymous user {user:?} may not be a superuser"
                )));
            }
            _ => {}
        }
        let rights = Rights::new(holdings);
        rights.require(Privilege::Connect, &Object::SERVER).map(|()| rights)
    }
}

/// What a user could log in with, for a client that proves that it knows one and never sends it (SCRAM).
pub struct Challenge {
    user: String,
    /// One of theirs, or a decoy.
    shown: Verifier,
    credentials: Vec<(Verifier, Credential)>,
}

impl Challenge {
    /// The salt and the number of iterations. They do not tell whether the user exists.
    pub fn parameters(&self) -> (&[u8], u32) {
        self.shown.parameters()
    }
}

/// Checks credentials, and records each attempt.
pub(crate) struct Gate {
    store: Store,
    throttle: Throttle,
}

impl Gate {
    pub(crate) fn new(store: Store) -> Self {
        Self { store, throttle: Throttle::default() }
    }

    /// An API token works in place of the password, and then the user may be left empty.
    pub(crate) async fn with_password(
        &self,
        user: &str,
        password: SecretString,
        origin: Origin,
    ) -> Result<Login> {
        if let Some(token) = tokens::find(&self.store, &password).await?
            && (user.is_empty() || user == token.user)
        {
            return self
                .admit(Login { user: token.user, credential: Credential::Token(token.id) }, origin)
                .await;
        }
        let turn = self.throttle.wait(user, origin.address).await;
        let name = user.to_owned();
        let check = move |store: &Metastore| {
            let verifier =
                store.authenticate(&name, password.expose_secret())?.and_then(|user| user.verifier);
            verifier.ok_or_else(|| wrong_password(store, &name, origin))
        };
        let verifier = self.store.call(check).await?;
        turn.succeeded();
        self.admit(Login { user: user.to_owned(), credential: Credential::Password(verifier) }, origin).await
    }

    pub(crate) async fn challenge(&self, user: String) -> Result<Challenge> {
        let gather = move |store: &Metastore| {
            let password = store.user(&user)?.and_then(|user| user.verifier);
            let password = password.map(|verifier| (verifier.clone(), Credential::Password(verifier)));
            let tokens = store.tokens_of(&user)?.into_iter();
            let tokens = tokens.map(|token| (token.verifier, Credential::Token(token.id)));
            let (credentials, decoy) =
                (Vec::from_iter(password.into_iter().chain(tokens)), store.decoy_verifier(&user)?);
            let shown = credentials.first().map_or(decoy, |(verifier, _)| verifier.clone());
            Ok(Challenge { user, shown, credentials })
        };
        self.store.call(gather).await
    }

    /// Also gives the server's own signature of the exchange.
    pub(crate) async fn with_proof(
        &self,
        Challenge { user, credentials, .. }: Challenge,
        exchange: &[u8],
        proof: &[u8],
        origin: Origin,
    ) -> Result<(Login, Vec<u8>)> {
        let turn = self.throttle.wait(&user, origin.address).await;
        let proven = credentials
            .into_iter()
            .find_map(|(verifier, credential)| Some((credential, verifier.countersign(exchange, proof)?)));
        let Some((credential, signature)) = proven else {
            return self.store.call(move |store| Err(wrong_password(store, &user, origin))).await;
        };
        turn.succeeded();
        Ok((self.admit(Login { user, credential }, origin).await?, signature))
    }

    pub(crate) async fn with_token(&self, token: &SecretString, origin: Origin) -> Result<Option<Login>> {
        let Some(token) = tokens::find(&self.store, token).await? else {
            audit("login_failed", None, origin, "unknown or expired token");
            return Ok(None);
        };
        self.admit(Login { user: token.user, credential: Credential::Token(token.id) }, origin)
            .await
            .map(Some)
    }

    pub(crate) async fn admit(&self, login: Login, origin: Origin) -> Result<Login> {
        let check = move |store: &Metastore| {
            let method = match login.credential {
                Credential::Process => "process",
                Credential::Password(_) => "password",
                Credential::Token(_) => "token",
                Credential::Anonymous => "anonymous",
            };
            login
                .rights(store)
                .inspect_err(|error| audit("login_failed", Some(&login.user), origin, error.paragraph()))?;
            audit("login", Some(&login.user), origin, method);
            Ok(login)
        };
        self.store.call(check).await
    }
}

/// The log has the name only if it is a user's, since it may be a password in the wrong field.
fn wrong_password(store: &Metastore, name: &str, origin: Origin) -> Error {
    let user = store.user(name).ok().flatten().map(|_| name);
    audit("login_failed", user, origin, "wrong user name or password");
    Error::unauthenticated(format!("password authentication failed for user {name:?}"))
}
