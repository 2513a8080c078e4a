//! Schemas and batches as Flight messages. Nothing is compressed, which JDBC could not read.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::writer::{IpcWriteOptions, StreamEncoder};
use arrow_flight::{
    FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, IpcMessage, SchemaAsIpc, Ticket,
};
use bytes::{Buf, Bytes, BytesMut};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Error, Result};
use skein_runtime::Rows;

use super::frames::Message;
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
pub(super) fn messages(wire_schema: SchemaRef, rows: Rows) -> Result<BoxStream<'static, Result<Message>>> {
    let schema = FlightData::from(SchemaAsIpc::new(&wire_schema, &IpcWriteOptions::default()));
    let mut encoder = Encoder::new(wire_schema).map_err(unsendable)?;
    let batches = rows.batches.map(move |batch| {
        let mut messages = Vec::new();
        encoder.encode(&batch?, &mut messages).map_err(unsendable)?;
        Ok::<_, Error>(stream::iter(messages).map(Ok))
    });
    let schema = Message { header: schema.data_header, body: Vec::new() };
    Ok(stream::iter([Ok(schema)]).chain(batches.try_flatten()).boxed())
}

struct Encoder {
    schema: SchemaRef,
    stream: StreamEncoder,
}

impl Encoder {
    fn new(schema: SchemaRef) -> Result<Self, ArrowError> {
        let mut stream = StreamEncoder::try_new(&schema)?;
        // It puts the schema before its first batch.
        stream.encode(&RecordBatch::new_empty(Arc::clone(&schema)))?;
        Ok(Self { schema, stream })
    }

    /// Rows are uneven, so only the size of the encoded message can be trusted. Only a single row
    /// may pass the limit.
    fn encode(&mut self, batch: &RecordBatch, messages: &mut Vec<Message>) -> Result<(), ArrowError> {
        let rows = batch.num_rows();
        if rows == 0 {
            return Ok(());
        }
        let mut size = viewed_bytes(batch);
        if size <= MAX_MESSAGE_BYTES || rows == 1 {
            let encoded = self.stream.encode(&convert_batch(batch, &self.schema)?)?;
            let message = unframed(encoded.into_iter().map(Piece).map(Bytes::from_owner).collect())
                .ok_or_else(|| ArrowError::IpcError("a message is cut short".to_owned()))?;
            size = message.len();
            if size <= MAX_MESSAGE_BYTES || rows == 1 {
                messages.push(message);
                return Ok(());
            }
        }
        let rows_per_part = rows.div_ceil(size.div_ceil(MAX_MESSAGE_BYTES * 3 / 4));
        (0..rows)
            .step_by(rows_per_part)
            .try_for_each(|start| self.encode(&batch.slice(start, rows_per_part.min(rows - start)), messages))
    }
}

struct Piece(Buffer);

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// In a stream, the header of a message follows a marker and its own length.
fn unframed(mut pieces: VecDeque<Bytes>) -> Option<Message> {
    let mut take = |length: usize| {
        let mut taken = BytesMut::with_capacity(length);
        while taken.len() < length {
            let piece = pieces.front_mut()?;
            taken.extend_from_slice(&piece.split_to(piece.len().min(length - taken.len())));
            pieces.pop_front_if(|piece| piece.is_empty());
        }
        Some(taken.freeze())
    };
    let length = take(8)?.split_off(4).get_u32_le();
    Some(Message { header: take(length as usize)?, body: pieces.into() })
}

/// The text and bytes that a batch's views point at, which may be more than one plain array holds.
fn viewed_bytes(batch: &RecordBatch) -> usize {
    let viewed = |column: &dyn Array| match (column.as_string_view_opt(), column.as_binary_view_opt()) {
        (Some(text), _) if !text.data_buffers().is_empty() => text.total_buffer_bytes_used(),
        (_, Some(bytes)) => bytes.total_buffer_bytes_used(),
        _ => 0,
    };
    batch.columns().iter().map(|column| viewed(column)).sum()
}

fn unsendable(error: ArrowError) -> Error {
    Error::invalid("could not send the result").with_detail(error)
}
