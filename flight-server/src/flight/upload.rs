//! What a client sends in DoPut: parameter values, rows to ingest, or the text for `COPY ... FROM STDIN`.

use std::future::ready;
use std::pin::Pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use arrow_flight::sql::{CommandStatementIngest, TableExistsOption, TableNotExistOption};
use arrow_flight::{FlightData, FlightDescriptor};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{BatchStream, Error, Result};
use skein_runtime::{Held, IfExists, Ingest, Rows, Session, bytes_of};
use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use super::commands::malformed;
use super::inflated::Meter;
use super::status::{from_status, to_status};

/// The `app_metadata` of the first message of an update that comes with STDIN. That of each later
/// message is a piece of it, and an empty one is its end.
pub(crate) const STDIN_FOLLOWS: &[u8] = b"skein.stdin";

/// A row for each run of a prepared statement.
#[derive(Clone)]
pub(super) struct Values {
    pub(super) rows: RecordBatch,
    _memory: Arc<[Held]>,
}

/// Must be read by the call's own task: see [`Upload::open`].
pub(super) struct Upload {
    pub(super) descriptor: FlightDescriptor,
    pub(super) is_stdin: bool,
    messages: BoxStream<'static, Result<FlightData, Status>>,
}

impl Upload {
    pub(super) async fn open(session: &Session, mut messages: Streaming<FlightData>) -> Result<Self> {
        let first =
            session.wait_for_client(messages.message()).await?.map_err(from_status)?.ok_or_else(|| {
                malformed("The upload is empty.")
                    .with_hint("ADBC sends nothing for a table with no rows. Use CREATE TABLE.")
            })?;
        let descriptor =
            first.flight_descriptor.clone().ok_or_else(|| malformed("The upload has no descriptor."))?;
        let is_stdin = first.app_metadata == STDIN_FOLLOWS;
        // tonic shows a cancelled upload as one that has ended, which would commit half of it. But
        // hyper drops a cancelled call as soon as the call waits, so we wait once before believing.
        let unless_cancelled = stream::once(tokio::task::yield_now()).filter_map(|()| ready(None));
        let messages = stream::iter([Ok(first)]).chain(messages).chain(unless_cancelled);
        Ok(Self { descriptor, is_stdin, messages: messages.boxed() })
    }

    /// Every row in one batch, or `None` if there was nothing but the descriptor.
    pub(super) async fn values(self, session: &Session) -> Result<Option<Values>> {
        let Some((schema, mut batches)) = self.decode(session).await? else { return Ok(None) };
        let (mut all, mut memory) = (Vec::new(), Vec::new());
        while let Some(batch) = session.wait_for_client(batches.try_next()).await?? {
            memory.push(session.hold("parameter values", bytes_of(&batch))?);
            all.push(batch);
        }
        Ok(Some(Values { rows: concat_batches(&schema, &all).map_err(malformed)?, _memory: memory.into() }))
    }

    pub(super) async fn ingest(self, session: &Session, command: CommandStatementIngest) -> Result<u64> {
        let ingest = ingest_request(command)?;
        let (schema, batches) =
            self.decode(session).await?.ok_or_else(|| malformed("The upload has no schema."))?;
        relay(batches, |batches| session.ingest(ingest, Rows { schema, batches })).await
    }

    pub(super) async fn copy_in(self, session: &Session, sql: String) -> Result<u64> {
        let next = async |mut messages: BoxStream<'static, Result<FlightData, Status>>| {
            let piece = messages.try_next().await.map_err(from_status)?.ok_or_else(cut_short)?.app_metadata;
            Ok((!piece.is_empty()).then_some((piece, messages)))
        };
        let pieces = stream::try_unfold(self.messages.skip(1).boxed(), next);
        relay(pieces.boxed(), |pieces| session.copy_in(sql, pieces)).await
    }

    async fn decode(self, session: &Session) -> Result<Option<(SchemaRef, BatchStream)>> {
        let mut meter = Meter::new(session.clone());
        let count = move |message: Result<FlightData, Status>| {
            message.and_then(|message| meter.admit(&message).map(|()| message).map_err(to_status))
        };
        let mut messages =
            self.messages.try_filter(|message| ready(!message.data_header.is_empty())).map(count).peekable();
        let schema = match session.wait_for_client(Pin::new(&mut messages).peek()).await? {
            Some(Ok(first)) => Arc::new(Schema::try_from(first).map_err(malformed)?),
            Some(Err(status)) => return Err(from_status(status.clone())),
            None => return Ok(None),
        };
        let batches = FlightRecordBatchStream::new_from_flight_data(messages.map_err(FlightError::from));
        let batches = batches.map_err(|error| match error {
            FlightError::Tonic(status) => from_status(*status),
            other => malformed(other),
        });
        Ok(Some((schema, batches.boxed())))
    }
}

/// Streams `items` to a write in the engine, which commits only once it is told that they are all there.
async fn relay<T: Send + 'static, Write: Future<Output = Result<u64>>>(
    mut items: BoxStream<'static, Result<T>>,
    write: impl FnOnce(BoxStream<'static, Result<T>>) -> Write,
) -> Result<u64> {
    let (sender, receiver) = mpsc::channel(1);
    let forward = async move {
        loop {
            let item = items.try_next().await?;
            let is_last = item.is_none();
            // If the engine has stopped listening, it has an error to tell.
            if sender.send(item).await.is_err() || is_last {
                return Ok(());
            }
        }
    };
    let forwarded = stream::try_unfold(receiver, async |mut receiver: mpsc::Receiver<Option<T>>| {
        let item = receiver.recv().await.ok_or_else(cut_short)?;
        Ok(item.map(|item| (item, receiver)))
    });
    let ((), written) = tokio::try_join!(biased; forward, write(forwarded.boxed()))?;
    Ok(written)
}

fn cut_short() -> Error {
    Error::cancelled("the upload was cut short")
}

fn ingest_request(command: CommandStatementIngest) -> Result<Ingest> {
    let CommandStatementIngest {
        table_definition_options,
        table,
        schema,
        catalog,
        temporary,
        transaction_id,
        options,
    } = command;
    if transaction_id.is_some_and(|id| !id.is_empty()) {
        return Err(Error::unsupported("an ingest cannot be part of a transaction"));
    }
    if let Some(option) = options.keys().next() {
        return Err(Error::unsupported(format!("ingest option {option:?} is not supported")));
    }
    let mode = table_definition_options.unwrap_or_default();
    let unspecified =
        || malformed("An ingest must say what to do if the table exists, and what if it does not.");
    let creates = match mode.if_not_exist() {
        TableNotExistOption::Create => true,
        TableNotExistOption::Fail => false,
        TableNotExistOption::Unspecified => return Err(unspecified()),
    };
    let if_exists = match mode.if_exists() {
        TableExistsOption::Fail => IfExists::Fail,
        TableExistsOption::Append => IfExists::Append,
        TableExistsOption::Replace => IfExists::Replace,
        TableExistsOption::Unspecified => return Err(unspecified()),
    };
    Ok(Ingest { catalog, schema, table, temporary, creates, if_exists })
}
