//! Our errors as PostgreSQL's, with their SQLSTATE codes. Drivers choose their exception by the code.

use pgwire::error::ErrorInfo;
use pgwire::messages::response::ErrorResponse;
use skein_api::{Error, ErrorKind};

use super::wire::without_nul;
use crate::server::log_if_internal;

pub(super) type Answer<T> = Result<T, Failure>;

/// The codes that are finer than a kind, by the words of a message, with what it quotes left out.
/// The first that fits is taken.
const CODES: &[(&str, &str)] = &[
    (r#"column "" does not exist"#, "42703"),
    (r#"column "" of table "" does not exist"#, "42703"),
    (r#"column "" of table "" cannot be NULL"#, "23502"),
    (r#"column "" already exists"#, "42701"),
    (r#"column "" appears more than once"#, "42701"),
    (r#"column "" is given more than once"#, "42701"),
    (r#"column "" is of type"#, "42804"),
    (r#"table "" does not exist"#, "42P01"),
    (r#"view "" does not exist"#, "42P01"),
    (r#"topic "" does not exist"#, "42P01"),
    (r#"table "" already exists"#, "42P07"),
    (r#"view "" already exists"#, "42P07"),
    (r#"schema "" does not exist"#, "3F000"),
    (r#"namespace "" does not exist"#, "3F000"),
    (r#"schema "" already exists"#, "42P06"),
    (r#"catalog "" does not exist"#, "3D000"),
    (r#"setting "" does not exist"#, "42704"),
    (r#"function "" does not exist"#, "42883"),
    (r#"table name "" is used more than once"#, "42712"),
    (") does not exist", "42883"),
    ("operator does not exist", "42883"),
    ("is ambiguous", "42702"),
    ("must appear in the GROUP BY", "42803"),
    (", not a view", "42809"),
    (", not a table", "42809"),
    ("cannot drop schema", "2BP01"),
    ("cannot drop role", "2BP01"),
    ("more than one row", "21000"),
    ("division by zero", "22012"),
    ("out of range", "22003"),
    ("Can't cast value", "22003"),
    ("is longer than", "22001"),
    ("Cannot cast string", "22P02"),
    ("invalid value for setting", "22023"),
    ("invalid value for", "22P02"),
    ("password authentication failed", "28P01"),
    (" sessions", "53300"),
    ("memory", "53200"),
];

pub(super) struct Failure {
    code: &'static str,
    error: Error,
    /// In characters of the statement, from 1.
    offset: Option<usize>,
    /// Whether it ends the connection.
    pub(super) is_fatal: bool,
}

impl Failure {
    pub(super) fn new(code: &'static str, error: Error) -> Self {
        Self { code, error, offset: None, is_fatal: false }
    }

    pub(super) fn violation(message: impl Into<String>) -> Self {
        Self::new("08P01", Error::invalid(message)).fatal()
    }

    pub(super) fn gone() -> Self {
        Self::new("08006", Error::cancelled("the client has gone")).fatal()
    }

    pub(super) fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    pub(super) fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        Self { error: change(self.error), ..self }
    }

    /// Lets psql point at the fault.
    pub(super) fn within(self, sql: &str) -> Self {
        let offset = self.error.position().map(|at| {
            let earlier = sql.split_inclusive('\n').take(at.line.saturating_sub(1) as usize);
            earlier.map(|line| line.chars().count()).sum::<usize>() + at.column as usize
        });
        Self { offset, ..self }
    }

    pub(super) fn response(&self) -> ErrorResponse {
        log_if_internal(&self.error);
        let severity = if self.is_fatal { "FATAL" } else { "ERROR" };
        let mut info =
            ErrorInfo::new(severity.to_owned(), self.code.to_owned(), without_nul(self.error.message()));
        info.severity_nonlocalized = Some(severity.to_owned());
        info.detail = self.error.detail().map(without_nul);
        info.hint = self.error.hint().map(without_nul);
        info.position = self.offset.map(|offset| offset.to_string());
        info.into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (general, has_finer) = match error.kind() {
            ErrorKind::Syntax => ("42601", false),
            ErrorKind::Invalid => ("42000", true),
            ErrorKind::Unsupported => ("0A000", false),
            ErrorKind::NotFound => ("42704", true),
            ErrorKind::AlreadyExists => ("42710", true),
            ErrorKind::Conflict => ("55000", true),
            ErrorKind::Unauthenticated => ("28000", true),
            ErrorKind::PermissionDenied => ("42501", false),
            // Not class 08, which a pool takes to mean that this connection is broken.
            ErrorKind::Unavailable => ("58000", false),
            ErrorKind::BadData => ("22000", false),
            ErrorKind::LimitExceeded => ("54000", true),
            ErrorKind::Cancelled => ("57014", false),
            ErrorKind::Internal => ("XX000", false),
        };
        let words = without_quoted(error.message());
        let finer = CODES.iter().find(|(phrase, _)| has_finer && words.contains(phrase));
        let is_fatal = error.kind() == ErrorKind::Unauthenticated;
        Self { is_fatal, ..Self::new(finer.map_or(general, |(_, code)| code), error) }
    }
}

fn without_quoted(message: &str) -> String {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_kept = |character: &char| {
        let is_quote = *character == '"' && !is_escaped;
        is_escaped = is_quoted && *character == '\\' && !is_escaped;
        is_quoted ^= is_quote;
        is_quote || !is_quoted
    };
    message.chars().filter(is_kept).collect()
}
