//! The driver's failures as ours. PostgreSQL's own words about a login name the user and the database.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use rustls::CertificateError;
use skein_api::{Error, ErrorKind, root_cause};
use tokio_postgres::error::SqlState;

use crate::deadlines;

pub(crate) fn late(deadline: Duration) -> Error {
    deadlines::missed("PostgreSQL", deadline)
}

pub(crate) fn of_login(error: tokio_postgres::Error) -> Error {
    let refused = Error::permission_denied("PostgreSQL refused the login");
    match error.code() {
        Some(&SqlState::INVALID_PASSWORD) => refused.with_hint("Check the user name and the password."),
        Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => refused
            .with_hint("Check that the user exists, and that pg_hba.conf admits it with this TLS mode."),
        Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            refused.with_hint("Grant the user CONNECT on the database.")
        }
        Some(&SqlState::INVALID_CATALOG_NAME) => {
            refused.with_detail("The database does not exist.").with_hint("Check its name.")
        }
        Some(&SqlState::TOO_MANY_CONNECTIONS) => Error::unavailable("PostgreSQL has too many connections"),
        Some(&SqlState::CANNOT_CONNECT_NOW) => Error::unavailable("PostgreSQL is starting or shutting down"),
        Some(code) => Error::unavailable(format!("PostgreSQL ended the login with SQLSTATE {}", code.code()))
            .with_hint("Its log has the cause."),
        None => match (tls_cause(&error), root_cause(&error).to_string().as_str()) {
            (Some(cause), _) => tls_failure("PostgreSQL", cause),
            (None, "password missing") => refused.with_detail("It wants a password, and none is given."),
            (None, "server does not support TLS") => Error::unavailable("PostgreSQL does not offer TLS")
                .with_hint("Turn on its setting ssl. On a network that you trust, use TLS mode DISABLE."),
            (None, cause) => Error::unavailable("could not connect to PostgreSQL")
                .with_detail(format_args!("The cause: {cause}."))
                .with_hint("Check the host and the port."),
        },
    }
}

fn tls_cause(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    error.source()?.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
}

pub fn tls_failure(server: &str, cause: &rustls::Error) -> Error {
    use CertificateError::{BadSignature, NotValidForName, NotValidForNameContext, UnknownIssuer};
    match cause {
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => Error::unavailable(format!(
            "the TLS certificate of {server} is not signed by a trusted authority"
        ))
        .with_hint("Keep its authority in a secret of type CA, and name that in CA_REFERENCE."),
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            Error::unavailable(format!("the TLS certificate of {server} is for another host"))
                .with_hint("Give the host as the certificate names it, or use TLS mode VERIFY_CA.")
        }
        _ => Error::unavailable(format!("the TLS handshake with {server} failed"))
            .with_detail(format_args!("The cause: {cause}.")),
    }
}

pub fn query_failure(error: tokio_postgres::Error) -> Error {
    let Some(refusal) = error.as_db_error() else {
        return Error::unavailable("the connection to PostgreSQL was lost")
            .with_detail(format_args!("The cause: {}.", root_cause(&error)));
    };
    let kind = match refusal.code().code() {
        "42501" => ErrorKind::PermissionDenied,
        // The classes of lost connections, conflicts, exhausted resources, locks and shutdowns.
        code if ["08", "40", "53", "55", "57"].iter().any(|class| code.starts_with(class)) => {
            ErrorKind::Unavailable
        }
        _ => ErrorKind::BadData,
    };
    Error::new(kind, format!("PostgreSQL answered: {}", refusal.message()))
}
