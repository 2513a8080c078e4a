//! Reading one file.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt, future};
use skein_error::{Error, Result};
use tokio_util::task::AbortOnDropHandle;

use crate::decoder::{Decoder, Layout, Source};
use crate::inferred::{Inferred, Shape};
use crate::input::{Chunk, Input};
use crate::names::Names;
use crate::value::{Calendar, Guesser};
use crate::{Syntax, TextOptions, csv, json};

pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// How the columns of a file are paired with those that are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    /// CSV only.
    Position,
    Name {
        allows_missing: bool,
        allows_extra: bool,
    },
}

pub struct TextFile {
    /// For errors.
    pub name: String,
    pub syntax: Syntax,
    pub options: TextOptions,
    /// As stored: perhaps compressed, and in any encoding.
    pub bytes: ByteStream,
}

impl TextFile {
    /// Its columns, from a bounded sample. Those named in `given` take the type there.
    ///
    /// A name in `given` that the file lacks is ignored, since another file may have it.
    pub async fn infer(self, given: &Fields) -> Result<Inferred> {
        let all_varchar = self.options.all_varchar;
        let (source, sample, _) = self.open(None).await?;
        let mut columns = guess_columns(&source, &sample)?;
        let names: Vec<&str> = columns.members.iter().map(|(name, _)| name.as_str()).collect();
        let overrides = Names::of(given.iter().map(|field| field.name().as_str())).pair(&names);
        for ((_, shape), given_index) in columns.members.iter_mut().zip(&overrides) {
            match given_index {
                Some(index) => *shape = Shape::Given(given[*index].data_type().clone()),
                None if all_varchar => *shape = Shape::Given(DataType::Utf8),
                None => {}
            }
        }

        // What is ambiguous, such as 01/02/2024, is refused now, and in the words of the decoder.
        let inferred = (0..overrides.len()).filter(|&index| overrides[index].is_none()).collect();
        let matching = Matching::Name { allows_missing: false, allows_extra: true };
        Decoder::new(source, &sample, &Schema::new(columns.fields()), matching, inferred)?.decode(&sample)?;
        Ok(columns)
    }

    /// The names of the columns in the same sample, whatever their values.
    pub async fn column_names(self) -> Result<Vec<String>> {
        let (source, sample, _) = self.open(None).await?;
        match source.layout {
            Layout::Csv(layout) => Ok(layout.names),
            Layout::Json(_) => {
                Ok(guess_columns(&source, &sample)?.members.into_iter().map(|(name, _)| name).collect())
            }
        }
    }

    /// Its rows in order, as batches of exactly `columns.project(projection)`. An error is the last item.
    ///
    /// Up to `parallelism` chunks are decoded at once, by tasks that end when the stream is dropped.
    pub fn decode(
        self,
        columns: SchemaRef,
        matching: Matching,
        projection: Vec<usize>,
        parallelism: usize,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let start = async move {
            if (self.syntax, matching) == (Syntax::Json, Matching::Position) {
                return Err(Error::invalid("JSON has no order of columns, so they must be matched by name"));
            }
            let (source, sample, input) =
                self.open((matching == Matching::Position).then_some(columns.fields())).await?;
            let decoder = Arc::new(Decoder::new(source, &sample, &columns, matching, projection)?);
            let chunks = chunks(sample, input, Arc::clone(&decoder));
            Ok(chunks
                .map(move |chunk| decode_in_task(Arc::clone(&decoder), chunk))
                .buffered(parallelism.max(1)))
        };
        let decoded = stream::once(start).try_flatten();
        let batches = decoded.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten();
        let until_error = |has_failed: &mut bool, batch: Result<RecordBatch>| {
            future::ready((!std::mem::replace(has_failed, batch.is_err())).then_some(batch))
        };
        batches.scan(false, until_error).fuse().boxed()
    }

    async fn open(self, positional: Option<&Fields>) -> Result<(Source, Chunk, Input)> {
        let Self { name, syntax, options, bytes } = self;
        options.check(syntax)?;
        let (calendar, decimal_separator) = (Arc::new(Calendar::new(&options)?), options.decimal_separator);
        let mut input = Input::open(name.clone(), bytes, &options).await?;
        let (layout, sample) = match syntax {
            Syntax::Csv => {
                let guesser = Guesser { calendar: &calendar, decimal_separator };
                let (layout, sample) = csv::Layout::detect(&mut input, &options, guesser, positional).await?;
                (Layout::Csv(layout), sample)
            }
            Syntax::Json => {
                let (layout, sample) = json::Layout::detect(&mut input).await?;
                (Layout::Json(layout), sample)
            }
        };
        Ok((Source { name, layout, calendar, decimal_separator }, sample, input))
    }
}

fn guess_columns(source: &Source, sample: &Chunk) -> Result<Inferred> {
    let guesser = Guesser { calendar: &source.calendar, decimal_separator: source.decimal_separator };
    match &source.layout {
        Layout::Csv(layout) => layout.infer(sample, guesser),
        Layout::Json(layout) => json::infer(*layout, sample, guesser),
    }
}

fn chunks(sample: Chunk, input: Input, decoder: Arc<Decoder>) -> impl Stream<Item = Result<Chunk>> {
    let rest = stream::try_unfold((!sample.is_last).then_some((input, decoder)), |state| async move {
        let Some((mut input, decoder)) = state else {
            return Ok(None);
        };
        let chunk = input.next_chunk(&*decoder).await?;
        let state = (!chunk.is_last).then_some((input, decoder));
        Ok(Some((chunk, state)))
    });
    stream::iter([Ok(sample)]).chain(rest)
}

/// Takes the input's errors as well, so that they keep their place after earlier chunks' own.
async fn decode_in_task(decoder: Arc<Decoder>, chunk: Result<Chunk>) -> Result<Vec<RecordBatch>> {
    let chunk = chunk?;
    let task = AbortOnDropHandle::new(tokio::spawn(async move { decoder.decode(&chunk) }));
    task.await.map_err(|error| Error::internal("could not decode text").with_detail(error))?
}
