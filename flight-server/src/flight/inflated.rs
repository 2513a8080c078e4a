//! How large an uploaded batch will be, found before it is decoded.
//!
//! Arrow's reader allocates whatever a compressed buffer claims, and reads LZ4 to its end whatever it claimed.

use std::collections::HashMap;
use std::io::{self, Read};

use arrow::ipc::{CompressionType, Message, root_as_message};
use arrow_flight::FlightData;
use lz4_flex::frame::FrameDecoder;
use skein_api::{Error, Result};
use skein_runtime::{Held, Session};

use super::commands::malformed;

const MAX_BATCH_BYTES: u64 = 1 << 30;
/// Some layouts take no bytes at all for a row.
const MAX_BATCH_ROWS: i64 = 1 << 28;

/// Counts an upload against the memory limit.
pub(super) struct Meter {
    session: Session,
    /// By the id of a dictionary, which the reader keeps until it is replaced. The last batch is under `None`.
    held: HashMap<Option<i64>, Vec<Held>>,
}

impl Meter {
    pub(super) fn new(session: Session) -> Self {
        Self { session, held: HashMap::new() }
    }

    pub(super) fn admit(&mut self, message: &FlightData) -> Result<()> {
        let header = root_as_message(&message.data_header).map_err(malformed)?;
        let dictionary = header.header_as_dictionary_batch();
        let held = self.held.entry(dictionary.map(|it| it.id())).or_default();
        if !dictionary.is_some_and(|it| it.isDelta()) {
            held.clear();
        }
        held.push(self.session.hold("an uploaded batch", size(header, message)?)?);
        Ok(())
    }
}

fn size(header: Message<'_>, message: &FlightData) -> Result<usize> {
    let batch = header.header_as_record_batch().or_else(|| header.header_as_dictionary_batch()?.data());
    let Some(batch) = batch else { return Ok(0) };
    let mut lengths = batch.nodes().into_iter().flatten().map(|node| node.length()).chain([batch.length()]);
    if lengths.any(|length| !(0..=MAX_BATCH_ROWS).contains(&length)) {
        return Err(too_large(format!("an uploaded batch can have at most {MAX_BATCH_ROWS} rows")));
    }

    let mut total = 0_u64;
    for buffer in batch.buffers().into_iter().flatten() {
        let (start, length) = (usize::try_from(buffer.offset()).ok(), usize::try_from(buffer.length()).ok());
        let bytes =
            start.zip(length).and_then(|(start, length)| message.data_body.get(start..)?.get(..length));
        let bytes = bytes.ok_or_else(|| malformed("A buffer lies outside its message."))?;
        // A claim below zero marks a buffer that was left as it is.
        let compressed = batch.compression().zip(bytes.split_first_chunk());
        let compressed = compressed.and_then(|(how, (claim, rest))| {
            Some((how.codec(), u64::try_from(i64::from_le_bytes(*claim)).ok()?, rest))
        });
        total = total.saturating_add(compressed.map_or(bytes.len() as u64, |(_, claim, _)| claim));
        if total > MAX_BATCH_BYTES {
            return Err(too_large(
                "an uploaded batch can have at most 1 GiB once it is decompressed".to_owned(),
            ));
        }
        if let Some((CompressionType::LZ4_FRAME, claim @ 1.., rest)) = compressed
            && io::copy(&mut FrameDecoder::new(rest).take(claim + 1), &mut io::sink()).ok() != Some(claim)
        {
            return Err(malformed("A compressed buffer is not of the size that it claims."));
        }
    }
    Ok(total as usize)
}

fn too_large(message: String) -> Error {
    Error::limit_exceeded(message).with_hint("Send the rows in smaller batches.")
}
