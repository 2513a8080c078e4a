//! The rules on credentials that every provider follows.

use secrecy::ExposeSecret;
use skein_api::{Error, Options, Result};

use super::given;
use crate::Policy;

/// A credential that will travel in a header or a URL. An empty one counts as absent.
pub(super) fn key<'a>(options: &'a Options, name: &str) -> Result<Option<&'a str>> {
    let value = options.secret(name).map(|value| value.expose_secret().trim());
    match value.filter(|value| !value.is_empty()) {
        Some(value) if !value.chars().all(|c| c == ' ' || c.is_ascii_graphic()) => {
            Err(Error::invalid(format!("option {name:?} holds a character that no key has")))
        }
        value => Ok(value),
    }
}

/// A client with no keys asks the instance metadata service, so none is built unless this passes.
/// `needed` completes "needs ...".
pub(super) fn allow_ambient(subject: &str, needed: &str, options: &Options, policy: &Policy) -> Result<()> {
    let using = format!("{subject} that uses the server's own credentials");
    if !policy.ambient_credentials {
        Err(Error::invalid(format!("{subject} needs {needed}")).with_hint(
            "Give credentials or a secret, or start the server with --ambient-credentials to use its own.",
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
