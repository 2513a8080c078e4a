//! API tokens: `CREATE TOKEN`, and logging in with one.

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::Utc;
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};
use skein_dialect::Name;
use skein_metastore::{Token, TokenId};

use crate::admin::random_secret;
use crate::environment::StatementEnvironment;
use crate::store::Store;

/// Lets a secret scanner, and us, tell a token from a password.
const PREFIX: &str = "skein_";

/// Returns the token, which can never be shown again.
pub(crate) async fn create(
    environment: &StatementEnvironment,
    name: &Name,
    user: &Name,
    valid_until: Option<&str>,
) -> Result<SecretString> {
    environment.require_superuser("create a token")?;
    let instant = |text| {
        let time =
            environment.settings.time_zone.parse::<Tz>().and_then(|zone| string_to_datetime(&zone, text));
        time.map(|time| time.timestamp_micros()).map_err(|_| {
            Error::invalid("VALID UNTIL is not followed by a time")
                .with_hint("Write it as '2030-01-31 12:00:00'.")
        })
    };
    let valid_until = valid_until.map(instant).transpose()?;
    let secret = SecretString::from(format!("{PREFIX}{}", random_secret()?.expose_secret()));
    let (name, user) = (name.text.clone(), user.text.clone());
    environment
        .engine()
        .store
        .call(move |store| {
            store.create_token(&name, &user, secret.expose_secret(), valid_until).map(|()| secret)
        })
        .await
}

pub(crate) async fn find(store: &Store, secret: &SecretString) -> Result<Option<Token>> {
    if !secret.expose_secret().starts_with(PREFIX) {
        return Ok(None);
    }
    let secret = secret.clone();
    Ok(store.call(move |store| store.token_by_secret(secret.expose_secret())).await?.filter(is_current))
}

/// A session lasts no longer than the token that started it.
pub(crate) async fn check(store: &Store, id: TokenId) -> Result<()> {
    match store.call(move |store| store.token_by_id(id)).await?.filter(is_current) {
        Some(_) => Ok(()),
        None => Err(Error::unauthenticated("the token of this session has expired or was dropped")),
    }
}

fn is_current(token: &Token) -> bool {
    token.valid_until.is_none_or(|end| Utc::now().timestamp_micros() < end)
}
