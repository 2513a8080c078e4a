//! Schemas and batches as Flight messages. Nothing is compressed, which JDBC could not read.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions};
use arrow_flight::{
    FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, IpcMessage, SchemaAsIpc, Ticket,
};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Error, Result};
use skein_runtime::Rows;

use super::wire_types::convert_batch;

/// A little under the 4 MiB that gRPC clients accept by default. ADBC accepts 16.
const MAX_MESSAGE_BYTES: usize = 4_000_000;

/// One endpoint, since JDBC reads several in any order, and no location, so that the client stays
/// on the connection that it has.
pub(super) fn flight_info(schema: &Schema, ticket: Ticket) -> Result<FlightInfo> {
    // The C++ client insists on a descriptor. The one that was sent may hold a credential.
    let descriptor = FlightDescriptor::new_cmd(ticket.ticket.clone());
    let info = FlightInfo { schema: schema_message(schema)?, ..FlightInfo::new() };
    Ok(info.with_descriptor(descriptor).with_endpoint(FlightEndpoint::new().with_ticket(ticket)))
}

pub(super) fn schema_message(schema: &Schema) -> Result<Bytes> {
    IpcMessage::try_from(SchemaAsIpc::new(schema, &IpcWriteOptions::default()))
        .map(|message| message.0)
        .map_err(unsendable)
}

/// The schema, even if no rows follow, and then each batch in that schema as it arrives.
pub(super) fn messages(wire_schema: SchemaRef, rows: Rows) -> BoxStream<'static, Result<FlightData>> {
    let mut encoder = Encoder {
        schema: wire_schema,
        options: IpcWriteOptions::default(),
        context: IpcWriteContext::default(),
    };
    let schema = FlightData::from(SchemaAsIpc::new(&encoder.schema, &encoder.options));
    let batches = rows.batches.map(move |batch| {
        let mut messages = Vec::new();
        encoder.encode(&batch?, &mut messages).map_err(unsendable)?;
        Ok::<_, Error>(stream::iter(messages).map(Ok))
    });
    stream::iter([Ok(schema)]).chain(batches.try_flatten()).boxed()
}

struct Encoder {
    schema: SchemaRef,
    options: IpcWriteOptions,
    context: IpcWriteContext,
}

impl Encoder {
    /// Rows are uneven, so only the size of the encoded message can be trusted. Only a single row
    /// may pass the limit.
    fn encode(&mut self, batch: &RecordBatch, messages: &mut Vec<FlightData>) -> Result<(), ArrowError> {
        let rows = batch.num_rows();
        if rows == 0 {
            return Ok(());
        }
        let mut size = viewed_bytes(batch);
        if size <= MAX_MESSAGE_BYTES || rows == 1 {
            let plain = convert_batch(batch, &self.schema)?;
            let mut no_dictionaries = DictionaryTracker::new(false);
            let (_, encoded) = IpcDataGenerator::default().encode(
                &plain,
                &mut no_dictionaries,
                &self.options,
                &mut self.context,
            )?;
            size = encoded.ipc_message.len() + encoded.arrow_data.len();
            if size <= MAX_MESSAGE_BYTES || rows == 1 {
                messages.push(encoded.into());
                return Ok(());
            }
        }
        let rows_per_part = rows.div_ceil(size.div_ceil(MAX_MESSAGE_BYTES * 3 / 4));
        (0..rows)
            .step_by(rows_per_part)
            .try_for_each(|start| self.encode(&batch.slice(start, rows_per_part.min(rows - start)), messages))
    }
}

/// The text and bytes that a batch's views point at, which may be more than one plain array holds.
fn viewed_bytes(batch: &RecordBatch) -> usize {
    let viewed = |column: &dyn Array| {
        let text = column.as_string_view_opt().map(|views| views.total_buffer_bytes_used());
        text.or_else(|| column.as_binary_view_opt().map(|views| views.total_buffer_bytes_used())).unwrap_or(0)
    };
    batch.columns().iter().map(|column| viewed(column)).sum()
}

fn unsendable(error: ArrowError) -> Error {
    Error::invalid("could not send the result").with_detail(error)
}
