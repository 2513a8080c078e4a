//! `POST /q`

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, ORIGIN, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, Request, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future, stream};
use http_body::Body as _;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use secrecy::ExposeSecret;
use serde::Deserialize;
use skein_api::{Error, Result};
use skein_runtime::{Origin, Outcome, Rows, Session, unless_it_panics};

use super::cut::Cutter;
use super::status::{Refusal, report};
use crate::logins::{Habits, Logins, Visit};
use crate::values::{in_slices, write_json_lines};

const MAX_BODY_BYTES: usize = 17 << 20;
const COOKIE: &str = "skein_session=";
const USAGE: &str = r#"POST {"query": "SELECT ..."} to /q."#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct Question {
    query: String,
}

pub(super) async fn answer(
    request: Request<Incoming>,
    logins: &Logins,
    origin: Origin,
    cutter: Cutter,
) -> Response {
    let (head, body) = request.into_parts();
    let identify = async {
        check(&head)?;
        let habits = Habits { cookie: COOKIE, unclaimed_grace: Duration::ZERO, needs_stable_order: false };
        Ok::<_, Refusal>(logins.identify(&head.headers, origin, habits).await?)
    };
    let visit = match identify.await {
        Ok(visit) => visit,
        Err(refusal) => return refusal.into_response(),
    };
    let cookie = cookie(&visit, origin);
    let run = async {
        let sql = statement(visit.session(), body).await?;
        Ok::<_, Refusal>(unless_it_panics(respond(visit, sql, cutter)).await?)
    };
    let mut response = run.await.into_response();
    response.headers_mut().extend(cookie.map(|cookie| (SET_COOKIE, cookie)));
    response
}

fn check(head: &Parts) -> Result<(), Refusal> {
    let refuse =
        |status, message: &str, hint: &str| Err(Refusal(status, Error::invalid(message).with_hint(hint)));
    if head.uri.path() != "/q" {
        return refuse(StatusCode::NOT_FOUND, "there is nothing at this path", USAGE);
    }
    if head.method != Method::POST {
        return refuse(StatusCode::METHOD_NOT_ALLOWED, "only POST is allowed", USAGE);
    }
    if head.version < Version::HTTP_11 {
        let hint = "Use HTTP/1.1. In nginx, set proxy_http_version 1.1.";
        return refuse(
            StatusCode::HTTP_VERSION_NOT_SUPPORTED,
            "HTTP/1.0 cannot tell a whole result from a part of one",
            hint,
        );
    }
    // Any site can have a browser post a form, with whatever login it remembers. It cannot post JSON so.
    let is_json =
        head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"application/json"));
    if head.headers.contains_key(ORIGIN) && !is_json {
        let hint = "Send Content-Type: application/json.";
        return refuse(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "a browser's request must say that it is JSON",
            hint,
        );
    }
    Ok(())
}

fn cookie(visit: &Visit, origin: Origin) -> Option<HeaderValue> {
    let (token, secure) =
        (visit.token_to_tell()?.expose_secret(), if origin.is_encrypted { "; Secure" } else { "" });
    let mut cookie =
        HeaderValue::try_from(format!("{COOKIE}{token}; HttpOnly; SameSite=Strict{secure}")).ok()?;
    cookie.set_sensitive(true);
    Some(cookie)
}

async fn statement(session: &Session, body: Incoming) -> Result<String, Refusal> {
    let too_long = || {
        let error = Error::limit_exceeded("the request is too long").with_detail("The limit is 17 MiB.");
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, error.with_hint("Load many rows by COPY."))
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_long());
    }
    let body = match session.wait_for_client(Limited::new(body, MAX_BODY_BYTES).collect()).await? {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_long()),
        Err(error) => return Err(Error::invalid("could not read the request").with_detail(error).into()),
    };
    // Windows' editors and shells put a byte order mark first.
    let question = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body));
    let Question { query } = question.map_err(|error| {
        Error::invalid("the request is not a query in JSON").with_detail(error).with_hint(USAGE)
    })?;
    Ok(query)
}

async fn respond(visit: Visit, sql: String, cutter: Cutter) -> Result<Response> {
    let json_lines = [(CONTENT_TYPE, "application/x-ndjson")];
    let mut pieces = match visit.session().run(sql).await? {
        Outcome::Done(rows) => {
            return Ok(
                (json_lines, [("skein-rows-written", rows.to_string())], Body::empty()).into_response()
            );
        }
        Outcome::Rows(rows) => lines(rows),
    };
    // Until there are rows to send, a failure can still have its status.
    let first = pieces.try_next().await?;
    let Some(first) = first else { return Ok((json_lines, Body::empty()).into_response()) };

    // Two signs of a later failure: a last line that is not JSON, and a body that never ends.
    let pieces = stream::iter([Ok(first)]).chain(pieces).flat_map(move |piece| {
        let _not_idle_while_it_streams = &visit;
        match piece {
            Ok(lines) => stream::iter([lines]).left_stream(),
            Err(error) => {
                stream::iter([report(&error)]).chain(stream::once(cutter.clone().cut())).right_stream()
            }
        }
    });
    Ok((json_lines, Body::from_stream(pieces.map(Ok::<_, Infallible>))).into_response())
}

fn lines(rows: Rows) -> BoxStream<'static, Result<String>> {
    let encode = |batch| {
        let mut lines = String::new();
        future::ready(write_json_lines(&batch, &mut lines).map(|()| lines))
    };
    in_slices(rows.batches).and_then(encode).boxed()
}
