//! Reads a file one stripe at a time.
//!
//! No count or length in a file is trusted. Buffers grow only as values are decoded, so a damaged length
//! ends in an error when its stream runs out, or at the limit in `budget`.

mod budget;
mod calendar;
mod column;
mod compression;
mod input;
mod integers;
mod runs;
mod schema;
mod stripe;
mod tail;
mod timestamp;
mod values;

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use skein_error::{Error, Result};

use self::schema::Column;
use self::stripe::{Batches, Stripe};
use self::tail::Tail;

/// The bytes of one file.
#[async_trait]
pub trait Fetch: Send + Sync {
    /// All of a range that lies within the file. An error reaches the reader's caller unchanged.
    async fn range(&self, range: Range<u64>) -> Result<Bytes>;
}

/// A file whose footer has been read.
pub struct OrcFile {
    bytes: Arc<dyn Fetch>,
    tail: Tail,
    columns: Vec<Column>,
    schema: SchemaRef,
}

impl OrcFile {
    pub async fn open(bytes: Arc<dyn Fetch>, size: u64) -> Result<Self> {
        let tail = Tail::read(&*bytes, size).await?;
        let columns = schema::columns(&tail.footer)?;
        let schema = Arc::new(Schema::new(schema::fields(&columns)));
        Ok(Self { bytes, tail, columns, schema })
    }

    /// Every field is nullable, except a map's keys. A file whose rows are not structs has one, `value`.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The rows of the stripes that start within `part`, with the `columns` of [`OrcFile::schema`],
    /// which ascend. With no column, batches still count the rows.
    pub fn read(
        self,
        part: Range<u64>,
        columns: Vec<usize>,
        batch_size: usize,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let stripes = self.tail.stripes.iter().filter(|stripe| stripe.rows > 0);
        let stripes: Vec<_> =
            stripes.filter(|stripe| part.contains(&stripe.streams.start)).cloned().collect();
        let scan = Arc::new((self, columns));
        stream::iter(stripes)
            .then(move |location| {
                let scan = scan.clone();
                async move {
                    let (file, columns) = &*scan;
                    let columns = file.project(columns)?;
                    let stripe = Stripe::fetch(&*file.bytes, &file.tail, &location, &columns).await?;
                    Batches::new(&stripe, &columns, location.rows, batch_size).map(stream::iter)
                }
            })
            .try_flatten()
            .boxed()
    }

    fn project(&self, columns: &[usize]) -> Result<Vec<&Column>> {
        let missing = |index| Error::internal(format!("ORC file has no column {index}"));
        columns.iter().map(|&index| self.columns.get(index).ok_or_else(|| missing(index))).collect()
    }
}

/// A range in full, so that it can be sliced. An empty one costs no request.
async fn fetch(bytes: &dyn Fetch, range: Range<u64>) -> Result<Bytes> {
    if range.is_empty() {
        return Ok(Bytes::new());
    }
    let fetched = bytes.range(range.clone()).await?;
    if fetched.len() as u64 != range.end - range.start {
        return Err(corrupt("It is not of the size that was listed."));
    }
    Ok(fetched)
}

#[cold]
fn corrupt(detail: impl Display) -> Error {
    Error::bad_data("ORC file is corrupt").with_detail(detail)
}
