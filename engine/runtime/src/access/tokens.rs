//! API tokens: `CREATE TOKEN`, and logging in with one.

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::Utc;
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};
use skein_dialect::Name;
use skein_metastore::{Metastore, Token, TokenId};

use super::random_secret;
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
    environment.rights().require_superuser("create a token")?;
    environment.require_private_connection()?;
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
    let (name, user) = (name.text.clone(), environment.user_named(user).await?);
    let detail = format!("token {name:?} for user {user:?}");
    let create = move |store: &Metastore| {
        store.create_token(&name, &user, secret.expose_secret(), valid_until).map(|()| secret)
    };
    environment.store(create).await.inspect(|_| environment.audit("token_created", detail))
}

pub(crate) async fn drop(environment: &StatementEnvironment, name: &Name) -> Result<()> {
    environment.rights().require_superuser("drop a token")?;
    let (detail, name) = (format!("token {:?}", name.text), name.text.clone());
    environment
        .store(move |store| store.drop_token(&name))
        .await
        .map(|()| environment.audit("token_dropped", detail))
}

pub(super) async fn find(store: &Store, secret: &SecretString) -> Result<Option<Token>> {
    if !secret.expose_secret().starts_with(PREFIX) {
        return Ok(None);
    }
    let secret = secret.clone();
    Ok(store.call(move |store| store.token_by_secret(secret.expose_secret())).await?.filter(is_current))
}

/// A session lasts no longer than the token that started it.
pub(super) fn is_valid(store: &Metastore, id: TokenId) -> Result<bool> {
    Ok(store.token_by_id(id)?.as_ref().is_some_and(is_current))
}

fn is_current(token: &Token) -> bool {
    token.valid_until.is_none_or(|end| Utc::now().timestamp_micros() < end)
}
