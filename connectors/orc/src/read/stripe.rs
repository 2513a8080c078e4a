//! Fetches the streams that some columns have in one stripe, and turns them into batches.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use skein_error::{Error, Result};

use super::budget::Budget;
use super::calendar::Conventions;
use super::column::{ColumnDecoder, Presence};
use super::compression::Codec;
use super::input::Input;
use super::integers::{IntegerRuns, Sign, Version};
use super::schema::{self, Column};
use super::tail::{StripeLocation, Tail};
use super::{Fetch, corrupt, fetch};
use crate::proto::{EncodingKind, StreamKind, StripeFooter};

/// Fetching a gap of this size costs less than another request.
const MAX_GAP_BYTES: u64 = 256 << 10;
const CONCURRENT_REQUESTS: usize = 8;

const ROOT: usize = 0;

/// A column's id, and which of its streams.
type StreamId = (usize, StreamKind);

pub(super) struct Stripe {
    pub(super) footer: StripeFooter,
    pub(super) conventions: Conventions,
    pub(super) budget: Budget,
    codec: Option<Codec>,
    streams: HashMap<StreamId, Bytes>,
}

impl Stripe {
    pub(super) async fn fetch(
        bytes: &dyn Fetch,
        tail: &Tail,
        location: &StripeLocation,
        columns: &[&Column],
    ) -> Result<Self> {
        let mut wanted = vec![false; tail.footer.types.len()];
        for column in columns {
            refuse_encrypted(tail, column)?;
            wanted[ROOT] = true;
            wanted[column.ids.clone()].fill(true);
        }
        let footer = match columns {
            [] => StripeFooter::default(),
            _ => Input::message(fetch(bytes, location.footer.clone()).await?, tail.codec)?,
        };
        let streams = fetch_streams(bytes, locate_streams(&footer, location, &wanted)?).await?;
        let budget = Budget::for_stored(streams.values().map(Bytes::len).sum());
        Ok(Self { footer, conventions: Conventions::of(&tail.footer), budget, codec: tail.codec, streams })
    }

    pub(super) fn has(&self, column: usize, kind: StreamKind) -> bool {
        self.streams.contains_key(&(column, kind))
    }

    /// A writer may leave out a stream that has no values.
    pub(super) fn input(&self, column: usize, kind: StreamKind) -> Input {
        Input::new(
            self.streams.get(&(column, kind)).cloned().unwrap_or_default(),
            self.codec,
            self.budget.clone(),
        )
    }

    pub(super) fn integers(&self, column: usize, kind: StreamKind, sign: Sign) -> Result<IntegerRuns> {
        let version = match self.encoding(column)? {
            EncodingKind::Direct | EncodingKind::Dictionary => Version::One,
            EncodingKind::DirectV2 | EncodingKind::DictionaryV2 => Version::Two,
        };
        Ok(IntegerRuns::new(self.input(column, kind), version, sign))
    }

    /// Nothing if the column has no dictionary in this stripe.
    pub(super) fn dictionary_size(&self, column: usize) -> Result<Option<usize>> {
        let has_one = matches!(self.encoding(column)?, EncodingKind::Dictionary | EncodingKind::DictionaryV2);
        Ok(has_one.then(|| self.footer.columns[column].dictionary_size() as usize))
    }

    fn encoding(&self, column: usize) -> Result<EncodingKind> {
        let encoding = self.footer.columns.get(column).ok_or_else(|| corrupt("A column has no encoding."))?;
        EncodingKind::try_from(encoding.kind.unwrap_or_default()).map_err(|unknown| {
            Error::unsupported(format!("ORC encoding number {} is not supported", unknown.0))
        })
    }
}

/// An encrypted column has ordinary streams too, but they hold masked values.
fn refuse_encrypted(tail: &Tail, column: &Column) -> Result<()> {
    let mut variants = tail.footer.encryption.iter().flat_map(|encryption| &encryption.variants);
    if variants
        .any(|variant| variant.root() as usize == ROOT || column.ids.contains(&(variant.root() as usize)))
    {
        return Err(Error::unsupported("ORC column encryption is not supported")
            .with_detail(format!("Column {:?} is encrypted.", column.field.name()))
            .with_hint("Select only the other columns."));
    }
    Ok(())
}

/// Streams lie end to end, in the order of the footer's list.
fn locate_streams(
    footer: &StripeFooter,
    location: &StripeLocation,
    wanted: &[bool],
) -> Result<Vec<(StreamId, Range<u64>)>> {
    let mut located = Vec::new();
    let mut start = location.streams.start;
    for stream in &footer.streams {
        let end = (start.checked_add(stream.length()).filter(|&end| end <= location.streams.end))
            .ok_or_else(|| corrupt("A stream lies outside its stripe."))?;
        let column = stream.column() as usize;
        if let Ok(kind) = StreamKind::try_from(stream.kind.unwrap_or_default())
            && wanted.get(column) == Some(&true)
            && start < end
        {
            located.push(((column, kind), start..end));
        }
        start = end;
    }
    Ok(located)
}

async fn fetch_streams(
    bytes: &dyn Fetch,
    streams: Vec<(StreamId, Range<u64>)>,
) -> Result<HashMap<StreamId, Bytes>> {
    let neighbours = streams.chunk_by(|(_, left), (_, right)| right.start - left.end <= MAX_GAP_BYTES);
    let requests: Vec<_> = neighbours.map(|neighbours| fetch_together(bytes, neighbours)).collect();
    let fetched = stream::iter(requests).buffer_unordered(CONCURRENT_REQUESTS);
    Ok(fetched.try_concat().await?.into_iter().collect())
}

async fn fetch_together(
    bytes: &dyn Fetch,
    streams: &[(StreamId, Range<u64>)],
) -> Result<Vec<(StreamId, Bytes)>> {
    let (start, end) = (streams[0].1.start, streams[streams.len() - 1].1.end);
    let span = fetch(bytes, start..end).await?;
    let cut = |range: &Range<u64>| span.slice((range.start - start) as usize..(range.end - start) as usize);
    Ok(streams.iter().map(|(id, range)| (*id, cut(range))).collect())
}

/// The rows of one stripe. An error is the last item.
pub(super) struct Batches {
    schema: SchemaRef,
    /// A whole row may be NULL, which reads as a NULL in each column.
    rows_present: Presence,
    decoders: Vec<ColumnDecoder>,
    budget: Budget,
    rows_left: u64,
    batch_size: usize,
}

impl Batches {
    pub(super) fn new(stripe: &Stripe, columns: &[&Column], rows: u64, batch_size: usize) -> Result<Self> {
        let decoder = |column: &&Column| {
            ColumnDecoder::new(stripe, column).map_err(|error| in_column(error, column.field.name()))
        };
        let root_is_the_column = columns.iter().any(|column| column.ids.start == ROOT);
        Ok(Self {
            schema: Arc::new(Schema::new(schema::fields(columns.iter().copied()))),
            rows_present: if root_is_the_column { Presence::default() } else { Presence::new(stripe, ROOT) },
            decoders: columns.iter().map(decoder).collect::<Result<_>>()?,
            budget: stripe.budget.clone(),
            rows_left: rows,
            batch_size: batch_size.max(1),
        })
    }

    fn decode(&mut self, rows: usize) -> Result<RecordBatch> {
        self.budget.start_batch();
        let nulls = self.rows_present.take(rows, None)?;
        let arrays = self.decoders.iter_mut().zip(self.schema.fields()).map(|(decoder, field)| {
            decoder.take(rows, nulls.as_ref()).map_err(|error| in_column(error, field.name()))
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays.collect::<Result<_>>()?, &options)
            .map_err(corrupt)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let rows = self.rows_left.min(self.batch_size as u64);
        if rows == 0 {
            return None;
        }
        let batch = self.decode(rows as usize);
        self.rows_left = if batch.is_ok() { self.rows_left - rows } else { 0 };
        Some(batch)
    }
}

fn in_column(error: Error, name: &str) -> Error {
    error.context(format!("could not read column {name:?}"))
}
