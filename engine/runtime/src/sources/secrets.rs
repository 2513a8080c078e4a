//! Filling a definition's options in from the secret that it names.

use secrecy::ExposeSecret;
use skein_api::{Error, OptionKind, Options, Result};
use skein_dialect::Privilege;
use skein_metastore::{Metastore, Object, Secret, StoredOption};

use crate::access::Rights;

const SCOPE: &str = "scope";
const CA_REFERENCE: &str = "ca_reference";

/// The name and version of each secret that was used.
pub(super) type UsedSecrets = Vec<(String, i64)>;

pub(super) struct Completed {
    pub(super) options: Options,
    pub(super) secrets: UsedSecrets,
    /// The same options with the secret's SCOPE for their `url`, if they have one of their own.
    pub(super) whole_scope: Option<Options>,
}

pub(super) fn complete(store: &Metastore, options: Options, owner: &Rights) -> Result<Completed> {
    let named = options.given().find_map(|(spec, name)| match spec.kind {
        OptionKind::SecretName(secret_type) => Some((spec.name, secret_type, name.expose_secret())),
        _ => None,
    });
    let Some((option, secret_type, name)) = named else {
        return Ok(Completed { options, secrets: Vec::new(), whole_scope: None });
    };
    if let Some((inline, _)) = options.given().find(|(spec, _)| spec.sensitive) {
        return Err(Error::invalid(format!("options {option:?} and {:?} cannot both be given", inline.name))
            .with_hint("Keep the credentials in one place. In an ALTER, set the others to NULL."));
    }
    let secret = usable(store, option, name, secret_type, owner)?;
    let authority = ca_reference(&secret).map(|name| usable(store, CA_REFERENCE, name, "CA", owner));
    let authority = authority.transpose()?;
    let used = || [&secret].into_iter().chain(&authority);

    let mut pairs: Vec<(&str, &str)> =
        options.given().map(|(spec, value)| (spec.name, value.expose_secret())).collect();
    let mut scope = None;
    for StoredOption { key, value, .. } in used().flat_map(|secret| &secret.values) {
        let Some(spec) = options.specs().iter().find(|spec| spec.secret_key == Some(key)) else { continue };
        let supplied = (spec.name, value.expose_secret());
        if !options.is_given(spec.name) {
            pairs.push(supplied);
        } else if key == SCOPE {
            scope = Some(supplied);
        } else if spec.is_address && !pairs.contains(&supplied) {
            return Err(Error::invalid(format!(
                "option {:?} differs from that of secret {:?}",
                spec.name, secret.name
            ))
            .with_hint("Leave the option out. The secret's credentials go only to its own address."));
        }
    }
    let check = |pairs| Options::check(options.specs(), "a definition with a secret", pairs);
    let with_scope = |scope: (_, _)| {
        check(pairs.iter().copied().filter(|pair| pair.0 != scope.0).chain([scope]).collect::<Vec<_>>())
    };
    let whole_scope = scope.map(with_scope).transpose()?;
    let secrets = used().map(|secret| (secret.name.clone(), secret.version)).collect();
    Ok(Completed { options: check(pairs)?, whole_scope, secrets })
}

fn ca_reference(secret: &Secret) -> Option<&str> {
    secret.values.iter().find(|value| value.key == CA_REFERENCE).map(|name| name.value.expose_secret())
}

/// Whether this user's secrets are used for the paths in their SCOPE without being named, which
/// makes the server dial their endpoints.
pub(crate) fn serves_paths(store: &Metastore, owner: &str) -> bool {
    Rights::of(store, owner).is_ok_and(|owner| owner.holds(Privilege::SourceAdmin, &Object::SERVER))
}

/// Whether any storage, catalog, external table or other secret names a secret.
pub(crate) fn is_named(store: &Metastore, secret: &str) -> Result<bool> {
    let of_storages = store.storages()?.into_iter().flat_map(|storage| storage.definition.options);
    let of_catalogs = store.catalogs()?.into_iter().flat_map(|catalog| catalog.definition.options);
    let names_it = |option: StoredOption| {
        // As `secret` and `metadata_secret` do. An option such as `client_secret` is the credential itself.
        let holds_name = option.key.ends_with("secret") && !option.sensitive;
        holds_name && option.value.expose_secret().eq_ignore_ascii_case(secret)
    };
    Ok(of_storages.chain(of_catalogs).chain(store.all_external_options()?).any(names_it)
        || store.secrets()?.iter().filter_map(ca_reference).any(|name| name.eq_ignore_ascii_case(secret)))
}

fn usable(store: &Metastore, option: &str, name: &str, secret_type: &str, owner: &Rights) -> Result<Secret> {
    // An unquoted name was folded when the secret was made, and a string is not.
    let found = match store.secret(name)? {
        None => store.secret(&name.to_ascii_lowercase())?,
        exact => exact,
    };
    let object = Object::secret(found.as_ref().map_or(name, |secret| &secret.name));
    owner
        .require(Privilege::Usage, &object)
        .map_err(|error| error.with_hint("Check that it exists, and has been granted."))?;
    match found {
        Some(Secret { owner: None, .. }) => {
            Err(Error::permission_denied(format!("secret {name:?} was dropped"))
                .with_hint("Create it again, or ALTER whatever names it."))
        }
        Some(secret) if secret.kind == secret_type => Ok(secret),
        Some(secret) => {
            Err(Error::invalid(format!("secret {name:?} is of type {}, not {secret_type}", secret.kind)))
        }
        // The name is not repeated: someone may have taken the option for the credential itself.
        None => Err(Error::invalid(format!("option {option:?} is not the name of a secret"))
            .with_hint("Make one with CREATE PERSISTENT SECRET. SHOW SECRETS lists them.")),
    }
}
