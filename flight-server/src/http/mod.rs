//! The HTTP door: `POST /q` takes a statement, and answers with a line of JSON for each row.

mod cut;
mod query;
mod status;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use skein_runtime::Origin;
use tokio::io::{AsyncRead, AsyncWrite};

use self::cut::Cutter;
use crate::listen::{Door, Protocol};
use crate::server::House;

pub(crate) const PROTOCOL: Protocol =
    Protocol { flag: "--http-listen", alpn: "http/1.1", scheme: "http", tls_scheme: "https" };

pub(crate) async fn serve(door: Door, house: &Arc<House>) {
    door.serve_each(&house.closing, |connection, tls, origin| {
        let house = Arc::clone(house);
        async move {
            match tls {
                Some(tls) => converse(tls.handshake(connection).await.ok()?, &house, origin).await.ok(),
                None => converse(connection, &house, origin).await.ok(),
            }
        }
    })
    .await;
}

/// A request is dropped when its client hangs up, which cancels its statement.
async fn converse(
    connection: impl AsyncRead + AsyncWrite + Unpin,
    house: &Arc<House>,
    origin: Origin,
) -> hyper::Result<()> {
    let cutter = Cutter::default();
    let connection = TokioIo::new(cutter.attach(connection));
    let service = service_fn(|request| {
        let (house, cutter) = (Arc::clone(house), cutter.clone());
        async move { Ok::<_, Infallible>(query::answer(request, &house.logins, origin, cutter).await) }
    });
    // With a timer, a client has 30 seconds to send each request's headers.
    let mut conversation =
        pin!(http1::Builder::new().timer(TokioTimer::new()).serve_connection(connection, service));
    if let Some(outcome) = house.closing.run_until_cancelled(conversation.as_mut()).await {
        return outcome;
    }
    conversation.as_mut().graceful_shutdown();
    conversation.await
}
