//! Prepared statements.
//!
//! Preparing describes a statement and changes nothing. GetFlightInfo executes it: a write happens
//! there, once, since a client may never fetch; a query is pinned there, so that a dead source fails
//! the client's `execute`. DoGet reads the rows, because dropping that call is how clients cancel.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use arrow_flight::sql::{ActionCreatePreparedStatementResult, Any, ProstMessageExt};
use futures::TryStreamExt;
use parking_lot::Mutex;
use prost::Message;
use skein_api::Result;
use skein_proto::flight::StatementHandle;
use skein_proto::protocol::PreparedStatement;
use skein_runtime::{Outcome, Prepared};

use super::caller::Caller;
use super::commands::decode;
use super::encode::schema_message;
use super::handles::Handles;
use super::upload::Values;
use super::wire_types::parameter_type;
use crate::logins::LoginId;

pub(super) struct Statements(Handles<Arc<Statement>>);

struct Statement {
    prepared: Prepared,
    /// The values last bound.
    values: Mutex<Option<Values>>,
}

impl Statements {
    pub(super) fn new() -> Self {
        Self(Handles::new("prepared statement", None))
    }

    pub(super) async fn prepare(&self, caller: &Caller, sql: String) -> Result<Any> {
        let prepared = caller.session().prepare(sql).await?;
        let mut reply = PreparedStatement {
            dataset_schema: schema_message(&dataset_schema(caller, &prepared))?,
            parameter_schema: schema_message(&parameter_schema(prepared.parameter_types()))?,
            is_update: Some(prepared.schema().is_none()),
            ..PreparedStatement::default()
        };
        let statement = self.0.insert(caller, Arc::new(Statement { prepared, values: Mutex::default() }))?;
        reply.handle = StatementHandle { statement }.encode_to_vec().into();
        Ok(Any {
            type_url: ActionCreatePreparedStatementResult::type_url().to_owned(),
            value: reply.encode_to_vec().into(),
        })
    }

    pub(super) fn schema(&self, caller: &Caller, handle: &[u8]) -> Result<Schema> {
        Ok(dataset_schema(caller, &self.statement(caller, handle)?.prepared))
    }

    /// The handle stays the same, which suits both JDBC, that goes on using the first, and ADBC,
    /// that goes on using the last.
    pub(super) fn bind(&self, caller: &Caller, handle: &[u8], values: Option<Values>) -> Result<()> {
        *self.statement(caller, handle)?.values.lock() = values;
        Ok(())
    }

    /// Runs with `values`, or else with those last bound.
    pub(super) async fn execute(
        &self,
        caller: &Caller,
        handle: &[u8],
        values: Option<Values>,
    ) -> Result<Outcome> {
        let statement = self.statement(caller, handle)?;
        let values = values.or_else(|| statement.values.lock().clone());
        caller.session().execute(&statement.prepared, values.as_ref().map(|values| &values.rows)).await
    }

    /// Closing twice is no error.
    pub(super) fn close(&self, caller: &Caller, handle: &[u8]) -> Result<()> {
        drop(self.0.take(caller, decode::<StatementHandle>(handle)?.statement));
        Ok(())
    }

    pub(super) fn expire(&self, has_ended: impl Fn(LoginId) -> bool) {
        self.0.expire(has_ended);
    }

    fn statement(&self, caller: &Caller, handle: &[u8]) -> Result<Arc<Statement>> {
        self.0.get(caller, decode::<StatementHandle>(handle)?.statement)
    }
}

/// Older JDBC drivers tell a query from an update by whether this has any field.
pub(super) fn dataset_schema(caller: &Caller, prepared: &Prepared) -> Schema {
    prepared.schema().map_or_else(Schema::empty, |schema| caller.wire_types.schema(schema))
}

/// The count for a statement that was sent as an update. A query is run to its end, and counts 0.
pub(super) async fn rows_written(outcome: Outcome) -> Result<i64> {
    match outcome {
        Outcome::Done(written) => Ok(update_count(written)),
        Outcome::Rows(rows) => rows.batches.try_for_each(async |_| Ok(())).await.map(|()| 0),
    }
}

/// Never -1, which JDBC answers by sending the statement again.
pub(super) fn update_count(written: u64) -> i64 {
    i64::try_from(written).unwrap_or(i64::MAX)
}

fn parameter_schema(types: &[Option<DataType>]) -> Schema {
    let field = |(index, inferred): (usize, &Option<DataType>)| {
        Field::new(format!("${}", index + 1), parameter_type(inferred.as_ref()), true)
    };
    Schema::new(types.iter().enumerate().map(field).collect::<Vec<_>>())
}
