//! `CREATE`, `ALTER` and `DROP` of users and roles.

use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result};
use skein_dialect::{Name, Privilege, UserAttributes, WhenTaken};
use skein_metastore::{Metastore, User, Verifier};

use crate::access::LONGEST_NAME;
use crate::access::{ADMIN, Credential, forget_first_password};
use crate::environment::StatementEnvironment;
use crate::session::State;

pub(super) async fn create(
    session: &State,
    environment: &StatementEnvironment,
    name: &Name,
    when_taken: WhenTaken,
    attributes: &UserAttributes,
) -> Result<()> {
    environment.rights().require_superuser("create a user")?;
    check_name(&name.text)?;
    let text = name.text.clone();
    if when_taken == WhenTaken::Redefine
        && let Some(old) = environment.store(move |store| store.user(&text)).await?
    {
        if old.verifier.is_some() && attributes.password.is_none() {
            return Err(Error::invalid(format!(
                "user {:?} has a password, and cannot become a group",
                old.name
            )));
        }
        let whole = UserAttributes {
            superuser: attributes.superuser.or(Some(old.name == ADMIN)),
            ..attributes.clone()
        };
        return alter(session, environment, Some(&Name::exact(old.name)), &whole).await;
    }
    let (password, superuser) = (password(environment, attributes)?, attributes.superuser.unwrap_or(false));
    let (detail, name) = (describe(&name.text, attributes), name.text.clone());
    let create = move |store: &Metastore| {
        let verifier = password.map(|password| Verifier::new(password.expose_secret())).transpose()?;
        store.create_user(&User { name, superuser, verifier })
    };
    environment.store(create).await.map(|()| environment.audit("user_created", detail))
}

/// With no name, the caller.
pub(super) async fn alter(
    session: &State,
    environment: &StatementEnvironment,
    name: Option<&Name>,
    attributes: &UserAttributes,
) -> Result<()> {
    let rights = environment.rights();
    let name = match name.filter(|name| name.text != rights.user) {
        Some(other) => {
            rights.require_superuser("alter another user")?;
            environment.user_named(other).await?
        }
        None => rights.user.clone(),
    };
    let is_oneself = name == rights.user;
    let has_password_session = matches!(session.login.lock().credential, Credential::Password(_));
    if is_oneself && attributes.superuser.is_some_and(|superuser| superuser != rights.superuser) {
        return Err(Error::permission_denied("permission denied to change one's own SUPERUSER"));
    }
    if name == ADMIN && attributes.superuser == Some(false) {
        return Err(Error::invalid(format!("user {ADMIN:?} is always a superuser")));
    }
    // A token would otherwise outlive its end, and anyone could take the anonymous user over.
    if !rights.superuser && !has_password_session {
        return Err(Error::permission_denied(
            "permission denied to change a password without having logged in with it",
        ));
    }

    let (password, superuser, detail) =
        (password(environment, attributes)?, attributes.superuser, describe(&name, attributes));
    let data_dir = environment.engine().data_dir.clone();
    let alter = move |store: &Metastore| {
        // The same password again ends no session.
        let old = store.user(&name)?.and_then(|user| user.verifier);
        let password =
            password.filter(|password| !old.is_some_and(|old| old.matches(password.expose_secret())));
        let verifier =
            password.map(|password| store.new_verifier(&name, password.expose_secret())).transpose()?;
        store.alter_user(&name, verifier.clone(), superuser)?;
        if name == ADMIN && verifier.is_some() {
            forget_first_password(&data_dir);
        }
        Ok(verifier)
    };
    if let Some(verifier) = environment.store(alter).await?.filter(|_| is_oneself && has_password_session) {
        session.login.lock().credential = Credential::Password(verifier);
    }
    environment.audit("user_altered", detail);
    Ok(())
}

pub(super) async fn drop(environment: &StatementEnvironment, name: &Name) -> Result<()> {
    environment.rights().require_superuser("drop a user")?;
    let name = environment.user_named(name).await?;
    if name == ADMIN || name == environment.rights().user {
        return Err(Error::invalid(format!("user {name:?} cannot be dropped"))
            .with_detail("Nobody can drop themselves, or the built-in superuser."));
    }
    let detail = format!("user {name:?}");
    environment
        .store(move |store| store.drop_user(&name))
        .await
        .map(|()| environment.audit("user_dropped", detail))
}

fn password(environment: &StatementEnvironment, attributes: &UserAttributes) -> Result<Option<SecretString>> {
    attributes
        .password
        .clone()
        .map(|password| environment.require_private_connection().map(|()| password))
        .transpose()
}

fn check_name(name: &str) -> Result<()> {
    // GRANT would take these for its own words.
    let reserved = ["public", "all", "current_user", "current_role", "session_user"];
    if reserved
        .into_iter()
        .chain(Privilege::ALL.map(Privilege::keyword))
        .any(|word| word.eq_ignore_ascii_case(name))
    {
        return Err(Error::invalid(format!("user name {name:?} is reserved")));
    }
    // A login header ends the name at its first colon.
    if name.chars().count() > LONGEST_NAME || name.contains(|c: char| c == ':' || c.is_control()) {
        return Err(Error::invalid(format!(
            "a user name has at most {LONGEST_NAME} characters, and no colon or control character"
        )));
    }
    Ok(())
}

fn describe(name: &str, attributes: &UserAttributes) -> String {
    let password = if attributes.password.is_some() { " PASSWORD" } else { "" };
    let superuser =
        attributes.superuser.map_or("", |superuser| if superuser { " SUPERUSER" } else { " NOSUPERUSER" });
    format!("user {name:?}{password}{superuser}")
}
