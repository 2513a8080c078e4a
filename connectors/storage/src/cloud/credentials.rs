//! The rules on credentials that every provider follows.

use secrecy::{ExposeSecret, SecretString};
use skein_api::{CloudCredential, Error, OptionSpec, Options, Result};

use super::given;
use crate::Policy;

pub(super) const VENDED_ONLY: OptionSpec =
    OptionSpec::flag("vended_only", "Whether it has no keys but those that an Iceberg catalog vends.")
        .default("false");

pub(super) fn is_vended_only(options: &Options) -> Result<bool> {
    let is_on = options.flag(VENDED_ONLY.name);
    match options.given().find(|(spec, _)| is_on && (spec.sensitive || spec.name == "role_arn")) {
        Some((own, _)) => Err(Error::invalid(format!(
            "options {:?} and {:?} cannot both be given",
            VENDED_ONLY.name, own.name
        ))),
        None => Ok(is_on),
    }
}

pub(super) fn is_well_formed(vended: &CloudCredential) -> bool {
    let fits = |part: &SecretString| fits_a_header(part.expose_secret());
    match vended {
        CloudCredential::S3 { id, secret, token } => [id, secret].into_iter().chain(token).all(fits),
        CloudCredential::Gcs { token } | CloudCredential::Azure { sas_token: token, .. } => fits(token),
    }
}

/// `object_store` panics on a key that does not.
fn fits_a_header(key: &str) -> bool {
    key.chars().all(|c| c == ' ' || c.is_ascii_graphic())
}

/// A credential that will travel in a header or a URL. An empty one counts as absent.
pub(super) fn key<'a>(options: &'a Options, name: &str) -> Result<Option<&'a str>> {
    let value = options.secret(name).map(|value| value.expose_secret().trim());
    match value.filter(|value| !value.is_empty()) {
        Some(value) if !fits_a_header(value) => {
            Err(Error::invalid(format!("option {name:?} holds a character that no key has")))
        }
        value => Ok(value),
    }
}

/// A client with no keys asks the instance metadata service, so none is built unless this passes.
/// `needed` completes "needs ...".
pub(super) fn allow_ambient(subject: &str, needed: &str, options: &Options, policy: &Policy) -> Result<()> {
    let using = format!("{subject} that uses the server's own credentials");
    if options.flag(VENDED_ONLY.name) {
        // No client is built without a vended key.
        Ok(())
    } else if !policy.ambient_credentials {
        Err(Error::invalid(format!("{subject} needs {needed}")).with_hint(
            "Give credentials or a secret, set vended_only if a catalog vends them, or start the server \
             with --ambient-credentials to use its own.",
        ))
    } else if !options.is_given("url") {
        Err(Error::invalid(format!("{using} needs option \"url\""))
            .with_hint("Set it to the bucket and prefix that the storage may reach."))
    } else if given(options, "endpoint").is_some() && !policy.trusts_endpoint {
        Err(Error::permission_denied(format!("{using} cannot have an endpoint unless a superuser owns it"))
            .with_detail("They would be sent to that address."))
    } else {
        Ok(())
    }
}
