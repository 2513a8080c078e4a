//! Runs one query to its end, or interrupts it. It is a task of its own, so that a dropped stream
//! never leaves a connection halfway through a message.

use std::sync::Arc;
use std::time::Duration;

use skein_api::Result;
use skein_postgres::deadlines::prompt;
use tokio::time::timeout;

use super::Sink;
use super::silence::silence;
use super::sink::Outlet;
use crate::driver::Query;
use crate::pool::{Pool, Transaction};
use crate::session::Session;

/// A query that is nearly done is cheaper to finish than to cancel.
const GRACE: Duration = Duration::from_millis(50);
const TICK: Duration = Duration::from_secs(1);

pub(super) async fn run(session: Arc<Session>, query: Query, sink: Sink, outlet: Outlet) {
    let turn = tokio::select! {
        turn = session.turn() => turn,
        () = outlet.closed() => return,
    };
    let outcome = match turn {
        Ok(mut turn) => read(&session.pool, &mut turn, &query, sink, &outlet)
            .await
            .map_err(|error| session.pool.blame(error)),
        Err(error) => Err(error),
    };
    outlet.end(outcome);
}

async fn read(
    pool: &Pool,
    transaction: &mut Transaction,
    query: &Query,
    sink: Sink,
    outlet: &Outlet,
) -> Result<()> {
    let connection = transaction.engage()?;
    let (interrupt, lookout) = (connection.interrupter(), connection.lookout());
    let mut reading = connection.read(query, sink);
    tokio::select! {
        outcome = &mut reading => {
            drop(reading);
            return outcome.map(|()| transaction.release());
        }
        () = outlet.closed() => {}
        error = silence(pool, outlet, lookout) => outlet.end(Err(pool.blame(error))),
    }

    if let Ok(outcome) = timeout(GRACE, &mut reading).await {
        drop(reading);
        return outcome.map(|()| transaction.release());
    }
    // An interruption is lost if it comes just before the query starts.
    let stop = async move {
        interrupt().await;
        while timeout(TICK, &mut reading).await.is_err() {
            interrupt().await;
        }
    };
    timeout(prompt(), stop).await.map_err(|_| pool.late(prompt()))?;
    // Other scans of the statement may still need the transaction.
    pool.within(prompt(), connection.recover()).await.map(|()| transaction.release())
}
