//! Admitting a call, and passing it to its job.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use http_body_util::BodyExt;
use prost::Message;
use ring::digest::{SHA256, digest};
use skein_proto::cluster as proto;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tonic::codegen::Service;

use super::Worker;
use crate::link::{JOB_HEADER, PEER_HEADER, SHUFFLE_HEADER, STATUS_PATH, VERSION, VERSION_HEADER, bearer};

const TASK_PATH_END: &str = "/CoordinatorChannel";

pub(super) async fn serve(State(worker): State<Arc<Worker>>, request: Request) -> Response {
    let reply = match admit(&worker, request.headers()) {
        Err(refusal) => Err(refusal),
        Ok(()) if request.uri().path() == STATUS_PATH => Ok(worker.status().encode_to_vec().into_response()),
        Ok(()) => pass_on(worker, request).await,
    };
    let mut reply = reply.unwrap_or_else(Status::into_http);
    reply.headers_mut().insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
    reply
}

fn admit(worker: &Worker, headers: &HeaderMap) -> Result<(), Status> {
    if let Some(token) = &worker.setup.links.token {
        // The time taken to compare two digests says nothing of the token.
        let given = headers.get(AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        if digest(&SHA256, given).as_ref() != digest(&SHA256, bearer(token).as_bytes()).as_ref() {
            tracing::warn!("refused a caller that lacks the cluster's token");
            return Err(Status::unauthenticated("the worker has another SKEIN_CLUSTER_TOKEN"));
        }
    }
    match text(headers, VERSION_HEADER) {
        Some(version) if version == VERSION => Ok(()),
        other => Err(Status::failed_precondition(format!(
            "the worker runs {VERSION:?} and its caller {:?}, but they must run the same version",
            other.unwrap_or_default()
        ))),
    }
}

async fn pass_on(worker: Arc<Worker>, request: Request) -> Result<Response, Status> {
    let headers = request.headers();
    let description = text(headers, JOB_HEADER).and_then(|text| BASE64_STANDARD.decode(text).ok());
    let description = description.and_then(|bytes| proto::Job::decode(bytes.as_slice()).ok());
    let description = description.ok_or_else(|| Status::invalid_argument("the call names no job"))?;
    let job = worker.job(description, text(headers, PEER_HEADER).unwrap_or_default());
    let is_shuffle = headers.contains_key(SHUFFLE_HEADER);
    let claim = request.uri().path().ends_with(TASK_PATH_END).then(|| job.claim());

    // Whatever the call starts stays on the threads that it is made on.
    let call = worker.setup.queries.spawn(job.tasks.clone().into_worker_server().call(request));
    let Ok(reply) =
        AbortOnDropHandle::new(call).await.map_err(|_| Status::internal("a task hit a fault in Skein"))?;

    Ok(reply.map(|body| {
        Body::new(body.map_frame(move |frame| {
            let (_held_until_the_call_ends, totals) = ((&job, &claim), &worker.totals);
            let total = if is_shuffle { &totals.bytes_to_workers } else { &totals.bytes_to_coordinator };
            total.fetch_add(frame.data_ref().map_or(0, |data| data.len() as u64), Ordering::Relaxed);
            frame
        }))
    }))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
