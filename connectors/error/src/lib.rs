//! The one error type of the workspace.
//!
//! Errors read as PostgreSQL's do: a short lower-case message that names objects by kind and in
//! double quotes, then optionally a detail and a hint, each in whole sentences.
//!
//! ```
//! use skein_error::Error;
//!
//! let error = Error::not_found(r#"topic "ordres" does not exist"#).suggest("ordres", ["orders"]);
//! assert_eq!(error.to_string(), "topic \"ordres\" does not exist\nHINT: Did you mean \"orders\"?");
//! ```

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an error. Each protocol maps these to its own codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not a statement.
    Syntax,
    /// The request is wrong whatever state the server is in.
    Invalid,
    /// The request is meaningful, but needs a feature that Skein lacks.
    Unsupported,
    NotFound,
    AlreadyExists,
    /// The state of an object forbids the request, or changed under it.
    Conflict,
    /// The caller has not logged in to Skein. A source refusing *our* login is `PermissionDenied`.
    Unauthenticated,
    PermissionDenied,
    /// A source could not be reached. Trying again may work.
    Unavailable,
    /// A source holds bytes that cannot be read, or no longer holds what was pinned.
    BadData,
    /// A stated limit, memory or disk space was exceeded.
    LimitExceeded,
    Cancelled,
    /// A fault in Skein or its data directory.
    Internal,
}

impl ErrorKind {
    /// Every kind. Between processes, one travels as its position here.
    pub const ALL: [Self; 13] = [
        Self::Internal,
        Self::Syntax,
        Self::Invalid,
        Self::Unsupported,
        Self::NotFound,
        Self::AlreadyExists,
        Self::Conflict,
        Self::Unauthenticated,
        Self::PermissionDenied,
        Self::Unavailable,
        Self::BadData,
        Self::LimitExceeded,
        Self::Cancelled,
    ];
}

/// An error for a person to read. It must never hold a credential.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Report {
    kind: ErrorKind,
    message: String,
    detail: Option<String>,
    hint: Option<String>,
    position: Option<Position>,
}

/// A place in a statement's text, counted from 1 in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

macro_rules! constructors {
    ($($name:ident => $kind:ident),* $(,)?) => {$(
        #[doc = concat!("An error of kind [`ErrorKind::", stringify!($kind), "`].")]
        pub fn $name(message: impl Into<String>) -> Self {
            Self::new(ErrorKind::$kind, message)
        }
    )*};
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Report { kind, message: message.into(), detail: None, hint: None, position: None }))
    }

    constructors! {
        syntax => Syntax,
        invalid => Invalid,
        unsupported => Unsupported,
        not_found => NotFound,
        already_exists => AlreadyExists,
        conflict => Conflict,
        unauthenticated => Unauthenticated,
        permission_denied => PermissionDenied,
        unavailable => Unavailable,
        bad_data => BadData,
        limit_exceeded => LimitExceeded,
        cancelled => Cancelled,
        internal => Internal,
    }

    /// For work that sees its statement stop, and does not know why.
    pub fn statement_cancelled() -> Self {
        Self::cancelled("the statement was cancelled")
    }

    #[must_use]
    pub fn with_detail(mut self, detail: impl fmt::Display) -> Self {
        self.0.detail = Some(detail.to_string());
        self
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Says where in the statement the fault lies, unless that is known already.
    #[must_use]
    pub fn at(mut self, line: u64, column: u64) -> Self {
        self.0.position.get_or_insert(Position { line, column });
        self
    }

    /// For a fault that lies in other text than the statement's, such as a view's.
    #[must_use]
    pub fn without_position(mut self) -> Self {
        self.0.position = None;
        self
    }

    /// The message, detail and hint as one paragraph.
    pub fn paragraph(&self) -> String {
        let parts = [Some(self.message()), self.detail(), self.hint()];
        parts.into_iter().flatten().map(sentence).collect::<Vec<_>>().join(" ")
    }

    /// Says what was being attempted. The old message moves to the front of the detail.
    #[must_use]
    pub fn context(mut self, message: impl Into<String>) -> Self {
        let cause = sentence(&std::mem::replace(&mut self.0.message, message.into()));
        self.0.detail = Some(match self.0.detail.take() {
            Some(detail) => format!("{cause} {detail}"),
            None => cause,
        });
        self
    }

    /// Hints at the candidate nearest to a name that was not found, if one is near enough.
    #[must_use]
    pub fn suggest(self, name: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let name = name.to_lowercase();
        let tolerance = (name.chars().count() / 3).clamp(1, 3);
        let nearest = candidates
            .into_iter()
            .filter(|candidate| candidate.as_ref().len().abs_diff(name.len()) <= 4 * tolerance)
            .map(|candidate| (strsim::osa_distance(&name, &candidate.as_ref().to_lowercase()), candidate))
            .min_by_key(|(distance, _)| *distance);
        match nearest {
            Some((distance, candidate)) if distance <= tolerance => {
                self.with_hint(format!("Did you mean {:?}?", candidate.as_ref()))
            }
            _ => self,
        }
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn detail(&self) -> Option<&str> {
        self.0.detail.as_deref()
    }

    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// Finds one of our errors that a library has wrapped in its own.
    pub fn find_in<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Self> {
        std::iter::successors(Some(error), |error| error.source()).find_map(|error| error.downcast_ref())
    }
}

/// The error at the bottom of a chain, which is usually the one that says what happened.
pub fn root_cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a (dyn std::error::Error + 'static) {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error)
}

fn sentence(message: &str) -> String {
    let mut characters = message.chars();
    let mut sentence: String = characters.next().into_iter().flat_map(char::to_uppercase).collect();
    sentence.push_str(characters.as_str());
    if !sentence.ends_with(['.', '?', '!']) {
        sentence.push('.');
    }
    sentence
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        if let Some(Position { line, column }) = self.position() {
            write!(f, " at line {line}, column {column}")?;
        }
        if let Some(detail) = self.detail() {
            write!(f, "\nDETAIL: {detail}")?;
        }
        if let Some(hint) = self.hint() {
            write!(f, "\nHINT: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_keeps_the_kind_the_cause_and_the_hint() {
        let error = Error::bad_data("schema 41 was not found in the registry")
            .with_hint("Check the registry's address.")
            .context("could not decode record");
        assert_eq!(error.kind(), ErrorKind::BadData);
        assert_eq!(
            error.to_string(),
            "could not decode record\nDETAIL: Schema 41 was not found in the registry.\nHINT: Check the registry's address."
        );
    }

    #[test]
    fn a_distant_name_is_not_suggested() {
        assert_eq!(Error::not_found("no").suggest("orders", ["customers"]).hint(), None);
    }
}
