//! The option `url`. No error quotes it: a misspelt one may still hold its password.

use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use skein_api::{Error, Options, Result};
use skein_postgres::options::{DATABASE, HOST, PORT, TLS_MODE, USERNAME};
use url::Url;

pub(crate) const URL: &str = "url";

/// The options, with each part of the URL among them. The engine has taken its password out.
pub(crate) fn login(options: &Options) -> Result<Options> {
    let mut pairs = Vec::from_iter(options.given().map(|(spec, value)| (spec.name, value.expose_secret())));
    let parts = options.text(URL).map(parts).transpose()?.unwrap_or_default();
    for (name, value) in &parts {
        match pairs.iter().find(|(given, _)| given == name) {
            None => pairs.push((name, value)),
            Some((_, given)) if given == value => {}
            Some(_) => {
                return Err(Error::invalid(format!("option {name:?} differs from that in the url"))
                    .with_hint("Give it once: in the url, as an option, or in the secret."));
            }
        }
    }
    if let Some(missing) = [HOST, USERNAME].iter().find(|spec| pairs.iter().all(|pair| pair.0 != spec.name)) {
        return Err(Error::invalid(format!("option {:?} is required", missing.name))
            .with_hint("Give a url with a user and a host, or name a secret."));
    }
    Options::check(options.specs(), "a database", pairs)
}

fn parts(text: &str) -> Result<Vec<(&'static str, String)>> {
    let invalid = || {
        Error::invalid("the url is not valid").with_hint(
            "Write scheme://user:password@host:port/database. In a name or a password, \
             write @ / ? # and % as %40 %2F %3F %23 and %25.",
        )
    };
    let url = Url::parse(text).map_err(|_| invalid())?;
    // A password with a bare / or ? in it would be taken for a part that is shown.
    let is_cut_short = url.path().contains('@') || url.query().is_some_and(|query| query.contains('@'));
    if is_cut_short || url.fragment().is_some() || url.password().is_some() {
        return Err(invalid());
    }
    let port = url.port().map(|port| port.to_string()).unwrap_or_default();
    let written = [
        (HOST.name, url.host_str().unwrap_or_default()),
        (PORT.name, &port),
        (USERNAME.name, url.username()),
        (DATABASE.name, url.path().trim_start_matches('/')),
    ];
    let mut parts = Vec::new();
    for (name, value) in written.into_iter().filter(|(_, value)| !value.is_empty()) {
        parts.push((name, percent_decode_str(value).decode_utf8().map_err(|_| invalid())?.into_owned()));
    }
    for (key, value) in url.query_pairs() {
        if !["sslmode", "ssl-mode"].contains(&key.to_ascii_lowercase().as_str()) {
            return Err(Error::unsupported(format!("parameter {key:?} of the url is not supported"))
                .with_hint("The only one is sslmode."));
        }
        parts.extend(tls_mode(&value)?.map(|mode| (TLS_MODE.name, mode.to_owned())));
    }
    Ok(parts)
}

/// `None` for the modes that would fall back to plain text, in whose place the default serves.
fn tls_mode(sslmode: &str) -> Result<Option<&'static str>> {
    Ok(match sslmode.to_ascii_lowercase().replace('_', "-").as_str() {
        "disable" | "disabled" => Some("DISABLE"),
        "allow" | "prefer" | "preferred" => None,
        "require" | "required" => Some("REQUIRE"),
        "verify-ca" => Some("VERIFY_CA"),
        "verify-full" | "verify-identity" => Some("VERIFY_FULL"),
        _ => {
            return Err(Error::invalid("invalid value for sslmode in the url")
                .with_hint("Use disable, require, verify-ca or verify-full."));
        }
    })
}

/// The file of `sqlite://path`, taken as it is written.
pub(crate) fn path(options: &Options) -> Result<&str> {
    let path = options.require(URL)?.split_once("://").map(|(_, path)| path).filter(|path| !path.is_empty());
    path.ok_or_else(|| Error::invalid("the url names no file").with_hint("Write sqlite://path."))
}
