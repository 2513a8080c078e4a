//! The driver's failures as ours. MySQL's own words about a login name the user and the database.

use mysql_async::{DriverError, Error as Failure, IoError, TlsError};
use skein_api::{Error, ErrorKind, root_cause};
use skein_postgres::tls_failure;

pub(super) fn of_login(failure: Failure) -> Error {
    let refused = Error::permission_denied("MySQL refused the login");
    match (&failure, tls_cause(&failure)) {
        (_, Some(cause)) => tls_failure("MySQL", cause),
        (Failure::Server(refusal), _) => match refusal.code {
            1045 | 1698 => {
                refused.with_hint("Check the user name, the password, and whether the user needs TLS.")
            }
            1044 => refused.with_hint("Check the name of the database, and grant the user SELECT on it."),
            1049 => refused.with_detail("The database does not exist.").with_hint("Check its name."),
            1130 => refused.with_detail("No user may connect from this host."),
            3159 => refused.with_detail("It requires TLS.").with_hint("Set the TLS mode."),
            1040 | 1203 | 1226 => Error::unavailable("MySQL has too many connections"),
            code => Error::unavailable(format!("MySQL ended the login with error {code}"))
                .with_hint("Its log has the cause."),
        },
        (Failure::Driver(DriverError::NoClientSslFlagFromServer), _) => {
            Error::unavailable("MySQL does not offer TLS")
                .with_hint("Give it a certificate. On a network that you trust, use TLS mode DISABLE.")
        }
        _ => Error::unavailable("could not connect to MySQL")
            .with_detail(format_args!("The cause: {}.", root_cause(&failure)))
            .with_hint("Check the host and the port."),
    }
}

pub(super) fn tls_cause(failure: &Failure) -> Option<&rustls::Error> {
    match failure {
        Failure::Io(IoError::Io(cause)) => cause.get_ref()?.downcast_ref(),
        Failure::Io(IoError::Tls(TlsError::Tls(cause))) => Some(cause),
        _ => None,
    }
}

pub(super) fn of_query(failure: Failure) -> Error {
    let Failure::Server(refusal) = &failure else {
        return Error::unavailable("the connection to MySQL was lost")
            .with_detail(format_args!("The cause: {}.", root_cause(&failure)));
    };
    let kind = match (refusal.code, refusal.state.as_str()) {
        (1044 | 1142 | 1143 | 1227, _) => ErrorKind::PermissionDenied,
        // A table was truncated or altered after the transaction began.
        (1412, _) => ErrorKind::Conflict,
        // Lost connections, deadlocks, kills, and timeouts.
        (_, "08S01" | "40001" | "70100") | (1205 | 3024, _) => ErrorKind::Unavailable,
        _ => ErrorKind::BadData,
    };
    Error::new(kind, format!("MySQL answered: {}", refusal.message))
}
