//! Our errors as gRPC statuses, and back. Drivers choose their exception by the code.

use skein_api::{Error, ErrorKind};
use tonic::{Code, Status};

use crate::server::log_if_internal;

/// A status travels in a header, and clients drop a reply whose headers pass 8 KiB. Encoding can
/// triple this.
const MAX_MESSAGE_BYTES: usize = 2_000;

pub(crate) fn to_status(error: Error) -> Status {
    let code = match error.kind() {
        // Not UNIMPLEMENTED: ADBC takes that to mean that the server cannot prepare, and goes on.
        ErrorKind::Syntax | ErrorKind::Invalid | ErrorKind::Unsupported => Code::InvalidArgument,
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::AlreadyExists => Code::AlreadyExists,
        ErrorKind::Conflict => Code::FailedPrecondition,
        // Only for our own login, since a client may answer it by asking for the password again.
        ErrorKind::Unauthenticated => Code::Unauthenticated,
        ErrorKind::PermissionDenied => Code::PermissionDenied,
        ErrorKind::Unavailable => Code::Unavailable,
        ErrorKind::BadData => Code::DataLoss,
        ErrorKind::LimitExceeded => Code::ResourceExhausted,
        ErrorKind::Cancelled => Code::Cancelled,
        ErrorKind::Internal => Code::Internal,
    };
    log_if_internal(&error);
    let mut message = error.to_string();
    if message.len() > MAX_MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message.push_str("...");
    }
    Status::new(code, message)
}

pub(crate) fn from_status(status: Status) -> Error {
    let kind = match status.code() {
        Code::InvalidArgument | Code::OutOfRange => ErrorKind::Invalid,
        Code::Unimplemented => ErrorKind::Unsupported,
        Code::NotFound => ErrorKind::NotFound,
        Code::AlreadyExists => ErrorKind::AlreadyExists,
        Code::FailedPrecondition | Code::Aborted => ErrorKind::Conflict,
        Code::Unauthenticated => ErrorKind::Unauthenticated,
        Code::PermissionDenied => ErrorKind::PermissionDenied,
        Code::Unavailable | Code::Unknown => ErrorKind::Unavailable,
        Code::DataLoss => ErrorKind::BadData,
        Code::ResourceExhausted => ErrorKind::LimitExceeded,
        Code::Cancelled | Code::DeadlineExceeded => ErrorKind::Cancelled,
        Code::Internal | Code::Ok => ErrorKind::Internal,
    };
    Error::new(kind, status.message())
}
