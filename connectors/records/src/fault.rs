//! Why one record could not be decoded.

use std::borrow::Cow;
use std::fmt::Write;

use skein_error::{Error, ErrorKind};

/// The path into a recursive record can be far longer than anyone would read.
const MAX_STEPS_SHOWN: usize = 16;

/// One word wide, so that success is cheap to return.
pub(crate) type Decoded<T = ()> = Result<T, Fault>;

/// A problem, and the path to it, which is gathered as the decoder unwinds.
pub struct Fault(Box<Report>);

struct Report {
    kind: ErrorKind,
    problem: Cow<'static, str>,
    /// Innermost first.
    path: Vec<Step>,
}

enum Step {
    Field(String),
    Item(usize),
}

impl Fault {
    /// `problem` must read well before "in field ...", and must not quote the record.
    #[cold]
    pub(crate) fn new(problem: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Report { kind: ErrorKind::BadData, problem: problem.into(), path: Vec::new() }))
    }

    #[cold]
    pub(crate) fn cut_short() -> Self {
        Self::new("unexpected end of record")
    }

    /// Arrow's 32-bit offsets have run out. That depends on the batch, so the record is not bad.
    #[cold]
    pub(crate) fn batch_overflow() -> Self {
        let mut fault = Self::new("one batch cannot hold more than 2 GiB");
        fault.0.kind = ErrorKind::LimitExceeded;
        fault
    }

    /// A mistake of ours, so the record is not bad.
    #[cold]
    pub(crate) fn internal(problem: &'static str) -> Self {
        let mut fault = Self::new(problem);
        fault.0.kind = ErrorKind::Internal;
        fault
    }

    #[cold]
    pub(crate) fn in_field(mut self, name: &str) -> Self {
        self.0.path.push(Step::Field(name.to_owned()));
        self
    }

    #[cold]
    pub(crate) fn in_item(mut self, index: usize) -> Self {
        self.0.path.push(Step::Item(index));
        self
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let Report { kind, problem, path } = *fault.0;
        let mut place = String::new();
        for step in path.iter().rev().take(MAX_STEPS_SHOWN) {
            let _infallible = match step {
                Step::Field(name) if place.is_empty() => place.write_str(name),
                Step::Field(name) => write!(place, ".{name}"),
                // SQL counts from one.
                Step::Item(index) => write!(place, "[{}]", index + 1),
            };
        }
        if path.len() > MAX_STEPS_SHOWN {
            place.push_str("...");
        }
        if path.is_empty() {
            Error::new(kind, problem)
        } else {
            Error::new(kind, format!("{problem} in field {place:?}"))
        }
    }
}
