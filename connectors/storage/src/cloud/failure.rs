//! Words what a store answered. Only the status and the error code are repeated: the rest of an error
//! body can hold the access key and the session token.

use object_store::Error as StoreError;
use object_store::client::HttpError;
use skein_api::{Error, ErrorKind};

use super::bucket::{Bounds, Bucket, Keys};

pub(super) const IDENTITY_HINT: &str = "Check the storage's credentials.";
const LOGIN_SERVICE_HINT: &str = "Check that the server can reach its cloud's identity provider.";
const POLICY_HINT: &str = "Check the storage's keys, and that their policy covers this object.";
const VENDED_HINT: &str = "The catalog vended these keys. They may have expired, or not cover this object.";

/// Whether logging in failed, as against what was then asked for.
pub(super) fn refuses_identity(error: &Error) -> bool {
    let is_denial = error.kind() == ErrorKind::PermissionDenied;
    error.hint().is_some_and(|hint| hint == LOGIN_SERVICE_HINT || is_denial && hint != POLICY_HINT)
}

pub(super) fn no_keys(bucket: &Bucket, object: &str) -> Error {
    Error::permission_denied(format!("storage {:?} has no keys for object {object:?}", bucket.bounds.storage))
        .with_detail("Its option vended_only is true, and no catalog vended any for that location.")
        .with_hint("Check that the catalog vends credentials, or give the storage keys of its own.")
}

pub(super) fn expired(object: &str) -> Error {
    Error::permission_denied(format!("the credentials that the catalog vended for {object:?} have expired"))
        .with_hint("Run the statement again, which asks for new ones.")
}

pub(super) fn explain(failure: &StoreError, bucket: &Bucket, object: &str) -> Error {
    let Bounds { storage, endpoint, .. } = bucket.bounds.as_ref();
    if let Some(ours) = Error::find_in(failure) {
        return ours.clone().context(format!("could not use storage {storage:?}"));
    }
    // The client keeps its error types private, so they are read from their text.
    let text = failure.to_string();
    let is_login = text.contains("token request");
    let causes = || std::iter::successors(Some(failure as &dyn std::error::Error), |error| error.source());
    if causes().any(|cause| cause.is::<HttpError>()) {
        let root_cause = causes().last().unwrap_or(failure);
        if is_login {
            return Error::unavailable(format!("could not reach the login service of storage {storage:?}"))
                .with_detail(format!("The request failed: {root_cause}."))
                .with_hint(LOGIN_SERVICE_HINT);
        }
        return Error::unavailable(format!("could not reach storage {storage:?} at {endpoint}"))
            .with_detail(format!("The request for {object:?} failed: {root_cause}."))
            .with_hint(
                "Check that the store is running, and the scheme and address of the storage's endpoint.",
            );
    }

    let status = word_after(&text, "status code: ").and_then(|status| status.parse::<u16>().ok());
    let code = word_after(&text, "<Code>").or_else(|| word_after(&text, "(code: "));
    let answer = match (status, code) {
        (Some(status), Some(code)) => format!("The store answered {code} (HTTP {status})."),
        (Some(status), None) => format!("The store answered HTTP {status}."),
        (None, Some(code)) => format!("The store answered {code}."),
        (None, None) => "The store's answer was not what was asked for.".to_owned(),
    };
    let failed = |kind| {
        Error::new(kind, format!("could not access object {object:?} of storage {storage:?}"))
            .with_detail(&answer)
    };
    let is_vended = matches!(bucket.keys, Keys::Vended { .. });
    let denied = |hint| {
        let hint = if is_vended { VENDED_HINT } else { hint };
        Error::permission_denied(format!("storage {storage:?} was denied access to object {object:?}"))
            .with_detail(&answer)
            .with_hint(hint)
    };
    let wrong_region = || failed(ErrorKind::Invalid).with_hint("Check the storage's region and endpoint.");

    match (status, code.unwrap_or_default()) {
        (_, "ExpiredToken" | "TokenRefreshRequired") if is_vended => expired(object).with_detail(&answer),
        (_, "InvalidAccessKeyId") => denied("Check the storage's access_key_id."),
        (_, "SignatureDoesNotMatch") => denied("Check the storage's secret_access_key."),
        (_, "ExpiredToken" | "InvalidToken" | "InvalidTokenId" | "TokenRefreshRequired") => {
            denied("Give the storage a current session_token and its keys.")
        }
        (_, "RequestTimeTooSkewed") => denied("Correct the server's clock."),
        (Some(401), _) | (_, "AuthenticationFailed" | "InvalidAuthenticationInfo") => denied(IDENTITY_HINT),
        (Some(400..=499), _) if is_login => denied(IDENTITY_HINT),
        (Some(403), _) | (_, "AccessDenied") => denied(POLICY_HINT),
        (_, "NoSuchBucket" | "ContainerNotFound") => {
            Error::not_found(format!("bucket {:?} of storage {storage:?} does not exist", bucket.name))
                .with_detail(format!("It was to hold {object:?}."))
        }
        // The last request of an upload meets this if it is repeated after its answer was lost.
        (_, "NoSuchUpload") => failed(ErrorKind::Unavailable)
            .with_hint("The upload was ended or given up. Look whether the object was written."),
        (Some(404), _) => {
            Error::not_found(format!("object {object:?} of storage {storage:?} does not exist"))
        }
        _ if matches!(failure, StoreError::AlreadyExists { .. }) => {
            Error::already_exists(format!("object {object:?} of storage {storage:?} already exists"))
        }
        (Some(304 | 409 | 412), _) => failed(ErrorKind::Conflict),
        (Some(300..=399), _) | (_, "AuthorizationHeaderMalformed") => wrong_region(),
        (None, _) if text.contains("Received redirect") => {
            wrong_region().with_detail("The store redirected the request.")
        }
        (Some(416), _) => failed(ErrorKind::BadData),
        (Some(408 | 429 | 500..), _) | (_, "InternalError" | "SlowDown") => failed(ErrorKind::Unavailable),
        (Some(_), _) => failed(ErrorKind::Invalid),
        _ if matches!(failure, StoreError::NotSupported { .. } | StoreError::NotImplemented { .. }) => {
            failed(ErrorKind::Unsupported).with_detail(format!("{failure}."))
        }
        (None, _) => failed(ErrorKind::BadData),
    }
}

fn word_after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(marker)?;
    rest.split(|c: char| !c.is_ascii_alphanumeric()).next().filter(|word| (1..=64).contains(&word.len()))
}
