//! Why part of a chunk could not be read.

use std::fmt::Write;

use skein_error::Error;

/// One word wide, so that success is cheap to return.
pub(crate) type Parsed<T = ()> = Result<T, Fault>;

/// A problem, and its place, which is gathered as the decoder unwinds. Lines are counted only when
/// it becomes an [`Error`].
pub(crate) struct Fault(Box<Report>);

struct Report {
    problem: String,
    hint: Option<String>,
    /// Such as `.lines[2].sku`.
    path: String,
    /// In the chunk.
    offset: usize,
}

impl Fault {
    /// `problem` is a whole sentence.
    #[cold]
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self(Box::new(Report { problem: problem.into(), hint: None, path: String::new(), offset: 0 }))
    }

    #[cold]
    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Gives a hint, unless there is one that is more to the point.
    #[cold]
    pub(crate) fn or_hint(self, hint: &str) -> Self {
        if self.0.hint.is_some() { self } else { self.with_hint(hint) }
    }

    #[cold]
    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.0.offset = offset;
        self
    }

    #[cold]
    pub(crate) fn in_field(mut self, name: &str) -> Self {
        self.0.path.insert_str(0, &format!(".{name}"));
        self
    }

    #[cold]
    pub(crate) fn in_item(mut self, index: usize) -> Self {
        // SQL counts from one.
        self.0.path.insert_str(0, &format!("[{}]", index + 1));
        self
    }

    pub(crate) fn offset(&self) -> usize {
        self.0.offset
    }

    pub(crate) fn into_error(self, file: &str, line: u64) -> Error {
        let Report { problem, hint, path, .. } = *self.0;
        let mut message = String::from("could not read ");
        if let Some(column) = path.strip_prefix('.') {
            let _infallible = write!(message, "column {column:?} on ");
        }
        let error = Error::bad_data(format!("{message}line {line} of file {file:?}")).with_detail(problem);
        match hint {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    }
}

impl From<skein_records::Fault> for Fault {
    #[cold]
    fn from(syntax: skein_records::Fault) -> Self {
        Self::new(Error::from(syntax).paragraph()).with_hint("Correct the JSON.")
    }
}

/// A value in double quotes, cut short if it is long.
pub(crate) fn excerpt(text: &str) -> String {
    const CHARACTERS: usize = 60;
    let mut shown: String = text.chars().take(CHARACTERS).collect();
    if shown.len() < text.len() {
        shown.push_str("...");
    }
    format!("{shown:?}")
}
