//! Results between GetFlightInfo and the end of their DoGet.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow_flight::sql::{Command, ProstMessageExt, TicketStatementQuery};
use arrow_flight::{CancelStatus, FlightInfo, Ticket};
use futures::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use prost::Message;
use skein_api::{BatchStream, Error, Result};
use skein_proto::flight::ResultHandle;
use skein_runtime::{Held, Outcome, Rows};

use super::caller::Caller;
use super::commands::{command, decode};
use super::encode::flight_info;
use super::handles::Handles;
use super::statements::update_count;
use crate::logins::LoginId;

/// Drivers fetch at once. An unfetched result holds pins, and so keeps dead files on disk.
const TICKET_LIFETIME: Duration = Duration::from_secs(10 * 60);
/// About what the plan of a small query takes.
const PLAN_BYTES: usize = 64 << 10;

pub(super) struct Results {
    unfetched: Handles<(Rows, Held)>,
    streaming: Arc<Handles<Arc<Mutex<Flow>>>>,
}

impl Results {
    pub(super) fn new() -> Self {
        Self {
            unfetched: Handles::new("result", Some(TICKET_LIFETIME)),
            streaming: Arc::new(Handles::new("result", None)),
        }
    }

    /// Holds an outcome until its ticket is redeemed.
    pub(super) fn offer(&self, caller: &Caller, outcome: Outcome) -> Result<FlightInfo> {
        let (schema, rows, total_records) = match outcome {
            Outcome::Rows(rows) => {
                let memory = caller.session().hold("a result that waits to be fetched", PLAN_BYTES)?;
                (
                    caller.wire_types.schema(&rows.schema),
                    Some(self.unfetched.insert(caller, (rows, memory))?),
                    -1,
                )
            }
            Outcome::Done(written) => (Schema::empty(), None, update_count(written)),
        };
        let ticket = TicketStatementQuery { statement_handle: ResultHandle { rows }.encode_to_vec().into() };
        Ok(flight_info(&schema, Ticket::new(ticket.as_any().encode_to_vec()))?
            .with_total_records(total_records))
    }

    /// A query's ticket works once. A write's gives no rows, as often as it is asked.
    pub(super) fn redeem(&self, caller: &Caller, ticket: &TicketStatementQuery) -> Result<Rows> {
        let Some(id) = decode::<ResultHandle>(&ticket.statement_handle)?.rows else {
            return Ok(Rows { schema: Arc::new(Schema::empty()), batches: stream::empty().boxed() });
        };
        let (Rows { schema, batches }, _) = self.unfetched.take(caller, id)?;
        let flow = Arc::new(Mutex::new(Flow { batches: Some(batches), reader: None }));
        self.streaming.insert_as(caller, id, Arc::clone(&flow));
        Ok(Rows { schema, batches: Cancellable { id, flow, streaming: Arc::clone(&self.streaming) }.boxed() })
    }

    pub(super) fn cancel(&self, caller: &Caller, info: &FlightInfo) -> Result<CancelStatus> {
        let ticket = info.endpoint.first().and_then(|endpoint| endpoint.ticket.as_ref());
        let id = match ticket.map(|ticket| command(&ticket.ticket)).transpose()? {
            Some(Command::TicketStatementQuery(ticket)) => {
                decode::<ResultHandle>(&ticket.statement_handle)?.rows
            }
            _ => None,
        };
        // A write has happened already, and a listing has not begun.
        let Some(id) = id else { return Ok(CancelStatus::NotCancellable) };
        if self.unfetched.take(caller, id).is_err() {
            let flow = self.streaming.take(caller, id)?;
            let Flow { batches, reader } = std::mem::take(&mut *flow.lock());
            drop(batches);
            reader.into_iter().for_each(Waker::wake);
        }
        Ok(CancelStatus::Cancelled)
    }

    pub(super) fn expire(&self, has_ended: impl Fn(LoginId) -> bool) {
        self.unfetched.expire(has_ended);
    }
}

/// Shared, so that another call can drop the batches even while their reader has stalled.
#[derive(Default)]
struct Flow {
    batches: Option<BatchStream>,
    reader: Option<Waker>,
}

struct Cancellable {
    id: u64,
    flow: Arc<Mutex<Flow>>,
    streaming: Arc<Handles<Arc<Mutex<Flow>>>>,
}

impl Stream for Cancellable {
    type Item = Result<RecordBatch>;

    fn poll_next(self: std::pin::Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut flow = self.flow.lock();
        flow.reader = Some(context.waker().clone());
        match &mut flow.batches {
            Some(batches) => batches.poll_next_unpin(context),
            None => Poll::Ready(Some(Err(Error::statement_cancelled()))),
        }
    }
}

impl Drop for Cancellable {
    fn drop(&mut self) {
        self.streaming.remove(self.id);
    }
}
