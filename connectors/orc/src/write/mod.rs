//! Lays out a file: the magic, the stripes, their statistics, the footer and the postscript.
//!
//! Every column has the DIRECT encoding, which every reader takes. There is no row index.

mod column;
mod compression;
mod runs;
mod statistics;
mod timestamp;
mod types;

use arrow::array::{Array, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Schema};
use prost::Message;
use skein_error::Result;

use self::column::{ColumnEncoder, StripeColumn};
pub use self::compression::Compression;
use self::compression::{BLOCK_SIZE, Compressor};
use self::statistics::Statistics;
use crate::MAGIC;
use crate::proto::{self, Calendar, EncodingKind};

/// A stripe ends once its streams hold this much, before compression.
const STRIPE_BYTES: usize = 64 << 20;

/// Batches are taken this many rows at a time, so that a large one cannot make a large stripe.
const STEP_ROWS: usize = 2048;

/// Apache assigns the writers' ids, and its readers take any other for an unknown writer.
const UNREGISTERED_WRITER: u32 = u32::MAX;

/// Readers distrust the statistics of earlier versions, for bugs that Java's writer had.
const WRITER_VERSION: u32 = 6;

/// Turns batches into the bytes of one file. No I/O.
pub struct OrcEncoder {
    root: ColumnEncoder,
    types: Vec<proto::Type>,
    compressor: Compressor,
    stripe_bytes: usize,
    /// Rows in the open stripe.
    rows: u64,
    /// Bytes not yet handed to the caller.
    output: Vec<u8>,
    /// Where the next stripe starts.
    offset: u64,
    stripes: Vec<proto::StripeInformation>,
    metadata: proto::Metadata,
    /// Of the closed stripes, for each column.
    totals: Vec<Statistics>,
}

impl OrcEncoder {
    /// Refuses a schema with a type that the [crate's table](crate) does not list as written.
    pub fn new(schema: &Schema, compression: Compression) -> Result<Self> {
        let types = types::flatten(schema)?;
        Ok(Self {
            root: ColumnEncoder::new(&DataType::Struct(schema.fields().clone()), None),
            totals: vec![Statistics::default(); types.len()],
            types,
            compressor: Compressor::new(compression)?,
            stripe_bytes: STRIPE_BYTES,
            rows: 0,
            output: MAGIC.into(),
            offset: MAGIC.len() as u64,
            stripes: Vec::new(),
            metadata: proto::Metadata::default(),
        })
    }

    /// Ends each stripe at about this size before compression, rather than at 64 MiB.
    #[must_use]
    pub fn with_stripe_bytes(self, stripe_bytes: usize) -> Self {
        Self { stripe_bytes, ..self }
    }

    /// Returns the next bytes of the file, which are none until a stripe is full.
    ///
    /// After an error some columns hold rows that others lack, and the file must be abandoned.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let stripes_before = self.stripes.len();
        let rows = StructArray::from(batch.clone());
        for start in (0..rows.len()).step_by(STEP_ROWS) {
            let step = rows.slice(start, STEP_ROWS.min(rows.len() - start));
            self.root.write(&step)?;
            self.rows += step.len() as u64;
            if self.root.buffered_bytes() >= self.stripe_bytes {
                self.close_stripe()?;
            }
        }
        Ok(if self.stripes.len() > stripes_before { std::mem::take(&mut self.output) } else { Vec::new() })
    }

    /// Returns the last bytes of the file.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        if self.rows > 0 {
            self.close_stripe()?;
        }
        let footer = proto::Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(self.offset),
            number_of_rows: Some(self.stripes.iter().map(|stripe| stripe.number_of_rows()).sum()),
            stripes: self.stripes,
            statistics: self.totals.iter().zip(&self.types).map(|(total, of)| total.to_proto(of)).collect(),
            types: self.types,
            row_index_stride: Some(0),
            writer: Some(UNREGISTERED_WRITER),
            encryption: None,
            calendar: Some(Calendar::ProlepticGregorian.into()),
            software_version: Some(concat!("Skein ", env!("CARGO_PKG_VERSION")).into()),
        };
        let metadata_length = self.compressor.append(&self.metadata.encode_to_vec(), &mut self.output)?;
        let footer_length = self.compressor.append(&footer.encode_to_vec(), &mut self.output)?;
        let postscript = proto::PostScript {
            footer_length: Some(footer_length),
            compression: Some(self.compressor.kind().into()),
            compression_block_size: Some(BLOCK_SIZE as u64),
            version: vec![0, 12],
            metadata_length: Some(metadata_length),
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.into()),
        }
        .encode_to_vec();
        self.output.extend_from_slice(&postscript);
        self.output.push(postscript.len() as u8);
        Ok(self.output)
    }

    fn close_stripe(&mut self) -> Result<()> {
        let mut columns = Vec::new();
        self.root.take_stripe(&mut columns);

        let direct = proto::ColumnEncoding { kind: Some(EncodingKind::Direct.into()), dictionary_size: None };
        let mut footer = proto::StripeFooter {
            streams: Vec::new(),
            columns: vec![direct; columns.len()],
            writer_timezone: Some("GMT".into()),
        };
        let mut stripe_statistics = proto::StripeStatistics::default();
        for (id, StripeColumn { streams, statistics }) in columns.into_iter().enumerate() {
            for (kind, bytes) in streams {
                let length = Some(self.compressor.append(&bytes, &mut self.output)?);
                footer.streams.push(proto::Stream {
                    kind: Some(kind.into()),
                    column: Some(id as u32),
                    length,
                });
            }
            stripe_statistics.columns.push(statistics.to_proto(&self.types[id]));
            self.totals[id].merge(statistics);
        }
        self.metadata.stripes.push(stripe_statistics);

        let data_length = footer.streams.iter().map(proto::Stream::length).sum();
        let footer_length = self.compressor.append(&footer.encode_to_vec(), &mut self.output)?;
        self.stripes.push(proto::StripeInformation {
            offset: Some(self.offset),
            index_length: Some(0),
            data_length: Some(data_length),
            footer_length: Some(footer_length),
            number_of_rows: Some(std::mem::take(&mut self.rows)),
        });
        self.offset += data_length + footer_length;
        Ok(())
    }
}
