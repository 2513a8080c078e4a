//! The life of a statement over Flight SQL.
//!
//! Preparing describes it and changes nothing. GetFlightInfo executes it: a write happens there,
//! once, since a client may never fetch; a query is pinned there, so that a dead source fails the
//! client's `execute`. DoGet reads the rows, because dropping that call is how clients cancel.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use arrow_flight::sql::{ActionCreatePreparedStatementResult, ProstMessageExt, TicketStatementQuery};
use arrow_flight::{FlightInfo, Ticket};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use prost::Message;
use skein_api::{Error, Result};
use skein_proto::flight::{ResultHandle, StatementHandle};
use skein_runtime::{Outcome, Prepared, Rows};

use super::encode::{flight_info, schema_message};
use super::handles::Handles;
use super::login::{Caller, LoginId};
use super::wire_types::parameter_type;

/// Drivers fetch at once. An unfetched result holds pins, and so keeps dead files on disk.
const TICKET_LIFETIME: Duration = Duration::from_secs(10 * 60);

pub(super) struct Statements {
    prepared: Handles<Arc<Statement>>,
    results: Handles<Rows>,
}

struct Statement {
    prepared: Prepared,
    /// The values last bound.
    values: Mutex<Option<RecordBatch>>,
}

impl Statements {
    pub(super) fn new() -> Self {
        Self {
            prepared: Handles::new("prepared statement", None),
            results: Handles::new("result", Some(TICKET_LIFETIME)),
        }
    }

    pub(super) async fn prepare(
        &self,
        caller: &Caller,
        sql: String,
    ) -> Result<ActionCreatePreparedStatementResult> {
        let prepared = caller.session().prepare(sql).await?;
        // JDBC tells a query from an update by whether this has any field.
        let dataset = prepared.schema().map_or_else(Schema::empty, |schema| caller.wire_types.schema(schema));
        let dataset_schema = schema_message(&dataset)?;
        let parameter_schema = schema_message(&parameter_schema(prepared.parameter_types()))?;
        let statement =
            self.prepared.insert(caller, Arc::new(Statement { prepared, values: Mutex::default() }));
        let prepared_statement_handle = StatementHandle { statement }.encode_to_vec().into();
        Ok(ActionCreatePreparedStatementResult {
            prepared_statement_handle,
            dataset_schema,
            parameter_schema,
        })
    }

    /// The handle stays the same, which suits both JDBC, that goes on using the first, and ADBC,
    /// that goes on using the last.
    pub(super) fn bind(&self, caller: &Caller, handle: &[u8], values: Option<RecordBatch>) -> Result<()> {
        *self.statement(caller, handle)?.values.lock() = values;
        Ok(())
    }

    /// Runs with `values`, or else with those last bound.
    pub(super) async fn execute(
        &self,
        caller: &Caller,
        handle: &[u8],
        values: Option<RecordBatch>,
    ) -> Result<Outcome> {
        let statement = self.statement(caller, handle)?;
        let values = values.or_else(|| statement.values.lock().clone());
        caller.session().execute(&statement.prepared, values.as_ref()).await
    }

    /// Closing twice is no error.
    pub(super) fn close(&self, caller: &Caller, handle: &[u8]) -> Result<()> {
        drop(self.prepared.take(caller, decode::<StatementHandle>(handle)?.statement));
        Ok(())
    }

    /// Holds an outcome until its ticket is redeemed.
    pub(super) fn offer(&self, caller: &Caller, outcome: Outcome) -> Result<FlightInfo> {
        let (schema, rows, total_records) = match outcome {
            Outcome::Rows(rows) => {
                (caller.wire_types.schema(&rows.schema), Some(self.results.insert(caller, rows)), -1)
            }
            Outcome::Done(written) => (Schema::empty(), None, update_count(written)),
        };
        let ticket = TicketStatementQuery { statement_handle: ResultHandle { rows }.encode_to_vec().into() };
        Ok(flight_info(&schema, Ticket::new(ticket.as_any().encode_to_vec()))?
            .with_total_records(total_records))
    }

    pub(super) fn redeem(&self, caller: &Caller, ticket: &TicketStatementQuery) -> Result<Rows> {
        match decode::<ResultHandle>(&ticket.statement_handle)?.rows {
            Some(rows) => self.results.take(caller, rows),
            None => Ok(Rows { schema: Arc::new(Schema::empty()), batches: stream::empty().boxed() }),
        }
    }

    pub(super) fn expire(&self, has_ended: impl Fn(LoginId) -> bool) {
        self.prepared.expire(&has_ended);
        self.results.expire(&has_ended);
    }

    fn statement(&self, caller: &Caller, handle: &[u8]) -> Result<Arc<Statement>> {
        self.prepared.get(caller, decode::<StatementHandle>(handle)?.statement)
    }
}

/// The count for a statement that was sent as an update. A query is run to its end, and counts 0.
pub(super) async fn rows_written(outcome: Outcome) -> Result<i64> {
    match outcome {
        Outcome::Done(written) => Ok(update_count(written)),
        Outcome::Rows(rows) => rows.batches.try_for_each(async |_| Ok(())).await.map(|()| 0),
    }
}

/// Never -1, which JDBC answers by sending the statement again.
fn update_count(written: u64) -> i64 {
    i64::try_from(written).unwrap_or(i64::MAX)
}

fn parameter_schema(types: &[Option<DataType>]) -> Schema {
    let field = |(index, inferred): (usize, &Option<DataType>)| {
        Field::new(format!("${}", index + 1), parameter_type(inferred.as_ref()), true)
    };
    Schema::new(types.iter().enumerate().map(field).collect::<Vec<_>>())
}

pub(super) fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(malformed)
}

pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::invalid("the request is not valid Flight SQL").with_detail(cause)
}
