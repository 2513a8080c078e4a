//! `CREATE` and `DROP PERSISTENT SECRET`.

use std::sync::atomic::Ordering;

use chrono::Utc;
use skein_api::{Error, Result};
use skein_dialect::{CreateSecret, Name, Privilege, WhenTaken};
use skein_metastore::{Metastore, Object};
use skein_planner::pick;

use crate::environment::StatementEnvironment;
use crate::session::State;
use crate::sources::{SecretType, addresses, is_named, load_options, serves_paths, store_options};

pub(super) async fn create(
    session: &State,
    environment: &StatementEnvironment,
    create: &CreateSecret,
) -> Result<()> {
    may_manage(session, environment)?;
    environment.require_private_connection()?;
    let kind = SecretType::named(&create.secret_type)?;
    let values = kind.check(&create.values)?;
    let (name, when_taken, rights) =
        (create.name.text.clone(), create.when_taken, environment.home.rights.clone());
    let put = move |store: &Metastore| {
        let old = store.secret(&name)?.filter(|old| old.owner.is_some() && old.kind == kind.keyword);
        let takes_effect = old.is_none() || when_taken == WhenTaken::Redefine;
        let owner = old.as_ref().and_then(|old| old.owner.as_deref());
        let has_scope = values.given().any(|(key, _)| key.name == "scope");
        let serves_paths = has_scope && owner.is_some_and(|owner| serves_paths(store, owner));
        let old = old.map(|old| load_options(kind.keys, &old.values)).transpose()?;
        // Whatever names it would dial the new address.
        if takes_effect
            && old.as_ref().map(addresses).unwrap_or_default() != addresses(&values)
            && (serves_paths || is_named(store, &name)?)
        {
            rights.require(Privilege::SourceAdmin, &Object::SERVER).map_err(|error| {
                error.context(format!(
                    "permission denied to change the address of secret {name:?}, which is in use"
                ))
            })?;
        }
        let (replaces, now) = (when_taken == WhenTaken::Redefine, Utc::now().timestamp_micros());
        store.put_secret(&name, &rights.user, kind.keyword, &store_options(&values), replaces, now)
    };
    let version = environment.store(put).await?;
    environment.audit("secret_stored", format_args!("secret {:?}, version {version}", create.name.text));
    Ok(())
}

pub(super) async fn drop(session: &State, environment: &StatementEnvironment, name: &Name) -> Result<()> {
    may_manage(session, environment)?;
    let object = find(environment, name).await?;
    let name = object.name.clone();
    environment.store(move |store| store.drop_secret(&name, Utc::now().timestamp_micros())).await?;
    environment.audit("secret_dropped", object);
    Ok(())
}

/// For a caller who may see every secret.
pub(super) async fn find(environment: &StatementEnvironment, name: &Name) -> Result<Object> {
    let secrets = environment.store(Metastore::secrets).await?.into_iter();
    let names: Vec<String> =
        secrets.filter(|secret| secret.owner.is_some()).map(|secret| secret.name).collect();
    let missing =
        || Error::not_found(format!("secret {:?} does not exist", name.text)).suggest(&name.text, &names);
    pick("secret", name, &names, |name| name)?.map(|name| Object::secret(name)).ok_or_else(missing)
}

fn may_manage(session: &State, environment: &StatementEnvironment) -> Result<()> {
    environment.rights().require(Privilege::SecretAdmin, &Object::SERVER)?;
    if session.is_in_transaction.load(Ordering::Relaxed) {
        return Err(Error::conflict("secrets cannot be changed after BEGIN").with_hint("COMMIT first."));
    }
    Ok(())
}
