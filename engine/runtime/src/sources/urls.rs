//! Keeps the password of a database's URL apart, so that the rest can be shown.

use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use skein_api::{Error, OptionSpec, Result};
use skein_dialect::WithOption;

const PASSWORD: &str = "password";

/// The same options, with the password in a URL among them as one of its own.
pub(crate) fn part_password(specs: &[OptionSpec], written: &[WithOption]) -> Result<Vec<WithOption>> {
    let mut options = written.to_vec();
    let is_url = |option: &&mut WithOption| {
        let url = option.value.expose_secret();
        specs.iter().any(|spec| spec.name.eq_ignore_ascii_case(&option.key) && spec.kind.takes_url(url))
    };
    let takes_password = specs.iter().any(|spec| spec.name == PASSWORD);
    let Some(url) = options.iter_mut().find(is_url).filter(|_| takes_password) else { return Ok(options) };
    let Some((shown, encoded)) = split(url.value.expose_secret()) else { return Ok(options) };
    if encoded.contains(['/', '?', '#']) {
        // Either the password or the host may be what was meant, and a wrong guess would show or send it.
        return Err(Error::invalid("the url is not valid")
            .with_hint("In a name or a password, write @ / ? # and % as %40 %2F %3F %23 and %25."));
    }
    let password = percent_decode_str(encoded).decode_utf8();
    let password =
        password.map_err(|_| Error::invalid("the password in the url is not valid UTF-8"))?.into_owned();
    url.value = shown.into();
    match options.iter().find(|option| option.key.eq_ignore_ascii_case(PASSWORD)) {
        None => options.push(WithOption { key: PASSWORD.to_owned(), value: password.into() }),
        Some(given) if given.value.expose_secret() == password => {}
        Some(_) => return Err(Error::invalid(format!("option {PASSWORD:?} differs from that in the url"))),
    }
    Ok(options)
}

/// The last `@` ends the password, even one that should have had its own escaped.
fn split(url: &str) -> Option<(String, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let (login, place) = rest.rsplit_once('@')?;
    let (user, password) = login.split_once(':')?;
    Some((format!("{scheme}://{user}@{place}"), password))
}
