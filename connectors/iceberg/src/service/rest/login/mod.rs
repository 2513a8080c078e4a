//! The ways to log in to a REST catalog, and the rules on their options.

mod oauth2;
mod sigv4;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use secrecy::ExposeSecret;
use skein_api::{Error, Options, Result};
use skein_storage::GoogleIdentity;

use self::oauth2::OAuth2;
use self::sigv4::SigV4;
use super::client::Catalog;
use super::http::Request;

/// For each `auth_type`, how the names of its options start.
const OPTIONS_BY_TYPE: [(&str, &[&str]); 5] = [
    ("oauth2", &["oauth2_", "secret"]),
    ("bearer", &["bearer_", "secret"]),
    ("basic", &["username", "password"]),
    ("aws_sigv4", &["aws_"]),
    ("gcp", &["gcp_"]),
];

pub(super) enum Login {
    Anonymous,
    /// A bearer token, or a user and a password.
    Fixed(HeaderValue),
    OAuth2(Box<OAuth2>),
    SigV4(Box<SigV4>),
    Google {
        identity: GoogleIdentity,
        project: HeaderValue,
    },
}

impl Login {
    pub(super) fn of(options: &Options, allows_ambient: bool, catalog: &Catalog) -> Result<Self> {
        refuse_strays(options)?;
        Ok(match options.text("auth_type") {
            None => Self::Anonymous,
            Some("oauth2") => Self::OAuth2(Box::new(OAuth2::of(options, catalog)?)),
            Some("bearer") => Self::Fixed(bearer(required(options, "bearer_token")?.trim())?),
            Some("basic") => {
                Self::Fixed(basic(required(options, "username")?, required(options, "password")?)?)
            }
            Some("aws_sigv4") => Self::SigV4(Box::new(SigV4::of(options, allows_ambient)?)),
            Some(_gcp) => {
                let project = HeaderValue::from_str(required(options, "gcp_project_id")?.trim())
                    .map_err(|_| Error::invalid(r#"invalid value for option "gcp_project_id""#))?;
                check_ambient("auth_type = 'gcp'", allows_ambient)?;
                Self::Google { identity: GoogleIdentity::new()?, project }
            }
        })
    }

    /// Must be the last change to a request, since a signature covers all of it.
    pub(super) async fn apply(&self, mut request: Request) -> Result<Request> {
        let authorization = match self {
            Self::Anonymous => return Ok(request),
            Self::SigV4(signer) => return signer.sign(request).await,
            Self::Fixed(value) => value.clone(),
            Self::OAuth2(tokens) => tokens.current().await?,
            Self::Google { identity, project } => {
                request.headers_mut().insert("x-goog-user-project", project.clone());
                bearer(identity.token().await?.expose_secret())?
            }
        };
        request.headers_mut().insert(AUTHORIZATION, authorization);
        Ok(request)
    }

    /// Gives up the token of a request that was refused. False if no other can be had.
    pub(super) async fn discard(&self, refused: &Request) -> bool {
        let (Self::OAuth2(tokens), Some(token)) = (self, refused.headers().get(AUTHORIZATION)) else {
            return false;
        };
        tokens.discard(token).await;
        true
    }

    /// The hint for a denial.
    pub(super) fn advice(&self, refuses_login: bool) -> &'static str {
        match self {
            Self::Anonymous => "Give the catalog an auth_type, and the options that go with it.",
            _ if refuses_login => "The login is wrong, or has expired. Check the catalog's options.",
            _ => "Check the catalog's login, and what the service allows it.",
        }
    }
}

fn refuse_strays(options: &Options) -> Result<()> {
    let chosen = options.text("auth_type");
    for (option, _) in options.given() {
        let takes_it = |(_, starts): &(_, &[&str])| starts.iter().any(|start| option.name.starts_with(start));
        let types: Vec<_> = OPTIONS_BY_TYPE.into_iter().filter(takes_it).map(|(name, _)| name).collect();
        if !types.is_empty() && !chosen.is_some_and(|chosen| types.contains(&chosen)) {
            let types = types.join("' or '");
            return Err(Error::invalid(format!("option {:?} needs auth_type = '{types}'", option.name)));
        }
    }
    Ok(())
}

/// The value or default of any option, sensitive or not. A blank one counts as absent.
fn optional<'a>(options: &'a Options, name: &str) -> Option<&'a str> {
    let value = options.secret(name).map(ExposeSecret::expose_secret).or(options.text(name));
    value.filter(|value| !value.trim().is_empty())
}

fn required<'a>(options: &'a Options, name: &str) -> Result<&'a str> {
    optional(options, name).ok_or_else(|| {
        let chosen = options.text("auth_type").unwrap_or_default();
        Error::invalid(format!("option {name:?} is required for auth_type = '{chosen}'"))
    })
}

fn check_ambient(subject: &str, is_allowed: bool) -> Result<()> {
    if is_allowed {
        return Ok(());
    }
    Err(Error::permission_denied(format!("{subject} would use the server's own credentials")).with_hint(
        "That needs a server started with --ambient-credentials, and a catalog that a superuser owns.",
    ))
}

fn basic(user: &str, password: &str) -> Result<HeaderValue> {
    if user.contains(':') {
        return Err(Error::invalid(r#"option "username" cannot hold a colon"#));
    }
    authorization("Basic", &BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn bearer(token: &str) -> Result<HeaderValue> {
    authorization("Bearer", token)
}

fn authorization(scheme: &str, credential: &str) -> Result<HeaderValue> {
    let value = HeaderValue::from_str(&format!("{scheme} {credential}")).ok();
    let mut value = (value.filter(|_| credential.bytes().all(|byte| byte.is_ascii_graphic())))
        .ok_or_else(|| Error::invalid("the catalog's token holds a character that no token has"))?;
    value.set_sensitive(true);
    Ok(value)
}
