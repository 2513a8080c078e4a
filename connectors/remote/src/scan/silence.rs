//! Tells a database that is thinking from a link that is dead.

use std::time::Duration;

use skein_api::{Error, source_timeout};
use skein_postgres::deadlines::prompt;
use tokio::time::{Instant, sleep, timeout};

use super::sink::Outlet;
use crate::driver::Lookout;
use crate::pool::Pool;

const TICK: Duration = Duration::from_secs(1);

/// Completes, with the error to report, once a query has sent no row for too long.
pub(super) async fn silence(pool: &Pool, outlet: &Outlet, lookout: Option<Lookout>) -> Error {
    let mut quiet = Duration::ZERO;
    let mut next_look = source_timeout();
    // One look may fall just between the end of a query and the coming of its rows.
    let mut is_suspect = false;
    loop {
        sleep(TICK).await;
        if !outlet.was_silent() {
            (quiet, next_look, is_suspect) = (Duration::ZERO, source_timeout(), false);
            continue;
        }
        quiet += TICK;
        if quiet >= pool.read_timeout {
            let hint = "If the query needs longer, raise the option read_timeout.";
            return pool.late(pool.read_timeout).with_hint(hint);
        }
        let Some(lookout) = lookout.as_ref().filter(|_| quiet >= next_look) else { continue };
        let asked = Instant::now();
        let evidence = match timeout(prompt(), lookout()).await {
            Ok(Ok(true)) => "The server is no longer working on the query, but its rows have not come.",
            // A login has the same deadline, and may be the first to notice.
            Err(_) | Ok(Err(_)) if asked.elapsed() >= prompt() => "A second connection got no answer either.",
            // A server that is too full to be asked may well be working.
            _ => {
                (next_look, is_suspect) = (quiet + source_timeout(), false);
                continue;
            }
        };
        if is_suspect && outlet.was_silent() {
            let hint = "Check the network between this server and the database.";
            return pool.late(source_timeout()).with_detail(evidence).with_hint(hint);
        }
        is_suspect = !is_suspect;
    }
}
