//! The door that speaks PostgreSQL's protocol, version 3.0.
//!
//! ```text
//! startup, scram          from the first byte to a session
//! connection              each message in turn, and the simple query
//!   extended, parameters  prepared statements and portals
//!   copy                  STDIN and STDOUT
//!   results, cells        batches as rows, in text or binary
//! wire, failure, cancel   framing; SQLSTATE codes; requests to cancel
//! ```

mod cancel;
mod cells;
mod connection;
mod copy;
mod extended;
mod failure;
mod numbers;
mod parameters;
mod results;
mod scram;
mod startup;
mod times;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use skein_runtime::Origin;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use self::cancel::Keys;
use self::connection::Connection;
use self::failure::Failure;
use crate::listen::{Door, Protocol};
use crate::server::House;
use crate::tls::Tls;

pub(crate) const PROTOCOL: Protocol = Protocol {
    flag: "--postgres-listen",
    alpn: "postgresql",
    scheme: "postgresql",
    tls_scheme: "postgresql",
};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) async fn serve(door: Door, house: &Arc<House>) {
    let keys = Arc::<Keys>::default();
    let converse = |socket, tls, origin| converse(socket, tls, origin, Arc::clone(house), Arc::clone(&keys));
    door.serve_each(&house.closing, converse).await;
}

/// `None` if the client did not get as far as a session.
async fn converse(
    socket: TcpStream,
    tls: Option<Arc<Tls>>,
    origin: Origin,
    house: Arc<House>,
    keys: Arc<Keys>,
) -> Option<()> {
    let deadline = Instant::now() + LOGIN_TIMEOUT;
    let greeting = timeout_at(deadline, startup::greet(socket, tls, &keys));
    let (mut wire, request) = house.closing.run_until_cancelled(greeting).await?.ok()??;
    let login = timeout_at(deadline, startup::log_in(&mut wire, request, &house.logins, origin));
    let ending = match house.closing.run_until_cancelled(login).await?.ok()? {
        Ok(visit) => {
            let mut connection = Connection::new(&mut wire, visit.session(), keys.issue());
            let outcome = skein_runtime::unless_it_panics(async { Ok(connection.serve(&house).await) }).await;
            house.logins.close(&visit);
            outcome.unwrap_or_else(|panic| Err(Failure::from(panic)))
        }
        Err(refusal) => Err(refusal),
    };
    wire.close(ending.err()).await;
    Some(())
}
