//! Errors between processes. DataFusion's cross whole, but ours would arrive as bare text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::error::DataFusionError;
use prost::Message;
use skein_api::{Error, ErrorKind, from_datafusion, root_cause, to_datafusion};
use skein_proto::cluster as proto;

const MARK: &str = "skein failure ";
/// It travels in a header, and may quote a value of any size.
const LONGEST_TEXT: usize = 1000;

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) error: Error,
    /// Empty for the coordinator.
    pub(crate) worker: String,
    pub(crate) is_lost: bool,
}

impl Failure {
    pub(crate) fn lost(worker: &str, cause: impl ToString) -> Self {
        let error = Error::unavailable(cause.to_string())
            .context(format!("lost worker {worker}"))
            .with_hint("Run the statement again. It will use the workers that are left.");
        Self { error, worker: worker.to_owned(), is_lost: true }
    }

    /// `worker` is where the error came from, unless it already says.
    pub(crate) fn of(error: DataFusionError, worker: &str) -> Self {
        let known = match error.find_root() {
            DataFusionError::Execution(text) => Self::decode(text),
            DataFusionError::External(cause) => {
                cause.downcast_ref().map(|status| Self::lost(worker, reason(status)))
            }
            _ => None,
        };
        known.unwrap_or_else(|| Self {
            error: from_datafusion(error),
            worker: worker.to_owned(),
            is_lost: false,
        })
    }

    /// As [`Failure::of`] will know it again, in any process.
    pub(crate) fn pack(self) -> DataFusionError {
        let Self { error, worker, is_lost } = self;
        let short = |text: &str| text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned();
        let failure = proto::Failure {
            kind: ErrorKind::ALL.iter().position(|kind| *kind == error.kind()).unwrap_or(0) as u32,
            message: short(error.message()),
            detail: error.detail().map(short),
            hint: error.hint().map(short),
            worker,
            is_lost,
        };
        DataFusionError::Execution(format!("{MARK}{}", BASE64_STANDARD.encode(failure.encode_to_vec())))
    }

    fn decode(text: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(text.strip_prefix(MARK)?).ok()?;
        let proto::Failure { kind, message, detail, hint, worker, is_lost } =
            Message::decode(bytes.as_slice()).ok()?;
        let error = Error::new(*ErrorKind::ALL.get(kind as usize)?, message);
        let error =
            hint.into_iter().fold(detail.into_iter().fold(error, Error::with_detail), Error::with_hint);
        Some(Self { error, worker, is_lost })
    }
}

impl From<Failure> for Error {
    /// Names the worker wherever the fault may be that machine's.
    fn from(Failure { error, worker, is_lost }: Failure) -> Self {
        use ErrorKind::{Internal, LimitExceeded, PermissionDenied, Unavailable};
        if is_lost
            || worker.is_empty()
            || !matches!(error.kind(), Internal | LimitExceeded | PermissionDenied | Unavailable)
        {
            return error;
        }
        let detail = error.detail().map(|detail| format!("{detail} ")).unwrap_or_default();
        error.with_detail(format_args!("{detail}This was on worker {worker}."))
    }
}

pub(crate) fn cancelled() -> DataFusionError {
    to_datafusion(Error::statement_cancelled())
}

fn reason(status: &tonic::Status) -> String {
    std::error::Error::source(status)
        .map_or_else(|| status.message().to_owned(), |cause| root_cause(cause).to_string())
}
