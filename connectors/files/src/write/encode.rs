//! Rows to the bytes of a plain file, in types that other readers know.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use parquet::basic::{self, GzipLevel, ZstdLevel};
use skein_api::{BatchStream, Error, Result, from_datafusion};
use skein_orc::OrcEncoder;
use skein_text::{ByteStream, Compression, Syntax, TextEncoder};
use tokio_util::task::AbortOnDropHandle;

use super::parquet::{ParquetEncoder, steps};
use super::upload::interrupted;
use crate::intervals::Intervals;
use crate::options::extensions;
use crate::types::{Exceptions, plain_fields, plain_type};
use crate::{FileOptions, Format};

const TEXT_ENCODERS: usize = 4;

/// Extensions that promise what we do not write.
const OTHER_FORMATS: [&str; 12] =
    ["7z", "arrow", "avro", "br", "bz2", "feather", "lz4", "tar", "xls", "xlsx", "xz", "zip"];

/// A format and its compression.
#[derive(Clone)]
enum Codec {
    Text(Arc<TextEncoder>, Compression),
    Parquet(basic::Compression),
    Orc(skein_orc::Compression),
}

#[derive(Clone)]
pub(super) struct Encoding {
    codec: Codec,
    /// What the rows are cast to, in turn. The last is what is stored.
    plain: SchemaRef,
    stored: SchemaRef,
    /// For a file that we name: `csv.gz`.
    pub(super) extension: String,
}

impl Encoding {
    /// What `options` leave open, the extensions of `location` decide.
    pub(super) fn new(columns: &Schema, options: &FileOptions, location: &str) -> Result<Self> {
        let is_other = |last: &&str| OTHER_FORMATS.iter().any(|other| other.eq_ignore_ascii_case(last));
        if let Some(other) =
            extensions(location).next().filter(is_other).filter(|_| options.format().is_none())
        {
            return Err(Error::unsupported(format!("cannot write a .{other} file")).with_hint(
                "End the name in .csv, .json, .parquet or .orc, and for text perhaps .gz or .zst.",
            ));
        }
        let format = options.format().or_else(|| Format::of_file(location)).unwrap_or(Format::Csv);
        options.suit(format)?;
        if format != Format::Csv {
            // The others tell columns apart by name.
            plain_fields(columns.fields(), "", |_| None)?;
        }
        let plain = retyped(columns, if format.syntax().is_some() { keep_zones } else { |_| None })?;
        let stored = match format {
            Format::Csv | Format::Json => Arc::clone(&plain),
            Format::Parquet => retyped(&plain, not_in_parquet)?,
            Format::Orc => retyped(&plain, not_in_orc)?,
        };
        let compression = options.given.text("compression");
        let codec = match format.syntax() {
            Some(syntax) => text_codec(syntax, &stored, options, location)?,
            None if format == Format::Parquet => Codec::Parquet(match compression {
                Some("NONE") => basic::Compression::UNCOMPRESSED,
                Some("GZIP") => basic::Compression::GZIP(GzipLevel::default()),
                Some("SNAPPY") => basic::Compression::SNAPPY,
                _ => basic::Compression::ZSTD(ZstdLevel::default()),
            }),
            None => Codec::Orc(match compression {
                Some("NONE") => skein_orc::Compression::None,
                Some("GZIP") => skein_orc::Compression::Zlib,
                Some("SNAPPY") => skein_orc::Compression::Snappy,
                _ => skein_orc::Compression::Zstd,
            }),
        };
        let suffix = match codec {
            Codec::Text(_, Compression::Gzip) => ".gz",
            Codec::Text(_, Compression::Zstd) => ".zst",
            _ => "",
        };
        Ok(Self { codec, plain, stored, extension: format!("{format}{suffix}").to_lowercase() })
    }

    /// A batch in the types that are stored.
    pub(super) fn prepare(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let prepare = |(position, column): (usize, &ArrayRef)| {
            let mut column = cast_with_options(column, self.plain.field(position).data_type(), &strict)?;
            if !matches!(self.codec, Codec::Text(..)) {
                column = Intervals::AsText.encode(&column)?;
            }
            cast_with_options(&column, self.stored.field(position).data_type(), &strict)
        };
        let columns: Result<Vec<_>, _> = batch.columns().iter().enumerate().map(prepare).collect();
        let batch = columns.and_then(|columns| RecordBatch::try_new(Arc::clone(&self.stored), columns));
        batch.map_err(|error| from_datafusion(error.into()))
    }

    /// One whole file, of rows that have been through [`Encoding::prepare`].
    pub(super) fn encode(&self, rows: BatchStream) -> Result<ByteStream> {
        let rows = rows.map_ok(|batch| stream::iter(steps(&batch)).map(Ok)).try_flatten().boxed();
        Ok(match self.codec.clone() {
            Codec::Text(encoder, compression) => {
                let header = compression.compress(encoder.header())?;
                let lines = rows.map_ok(move |batch| {
                    let encoder = Arc::clone(&encoder);
                    let work = tokio::spawn(async move { compression.compress(encoder.encode(&batch)?) });
                    let work = AbortOnDropHandle::new(work);
                    async { work.await.map_err(interrupted)? }
                });
                stream::iter([Ok(header)]).chain(lines.try_buffered(TEXT_ENCODERS)).map_ok(Into::into).boxed()
            }
            Codec::Parquet(compression) => {
                Binary::Parquet(Box::new(ParquetEncoder::new(&self.stored, compression)?)).encode(rows)
            }
            Codec::Orc(compression) => {
                Binary::Orc(Box::new(OrcEncoder::new(&self.stored, compression)?)).encode(rows)
            }
        })
    }
}

enum Binary {
    Parquet(Box<ParquetEncoder>),
    Orc(Box<OrcEncoder>),
}

impl Binary {
    fn encode(self, rows: BatchStream) -> ByteStream {
        let next = async |state: Option<(Self, BatchStream)>| {
            let Some((mut encoder, mut rows)) = state else { return Ok(None) };
            Ok(Some(match rows.try_next().await? {
                Some(batch) => (encoder.write(&batch).await?.into(), Some((encoder, rows))),
                None => (encoder.finish()?.into(), None),
            }))
        };
        stream::try_unfold(Some((self, rows)), next).boxed()
    }

    async fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        match self {
            Self::Parquet(encoder) => encoder.write(batch).await,
            Self::Orc(encoder) => encoder.write(batch),
        }
    }

    fn finish(self) -> Result<Vec<u8>> {
        match self {
            Self::Parquet(mut encoder) => Ok(encoder.finish()?.0),
            Self::Orc(encoder) => encoder.finish(),
        }
    }
}

fn text_codec(syntax: Syntax, columns: &Schema, options: &FileOptions, location: &str) -> Result<Codec> {
    let has_extension =
        |wanted: &str| extensions(location).take(2).any(|found| found.eq_ignore_ascii_case(wanted));
    let compression = match options.given.text("compression") {
        Some("GZIP") => Compression::Gzip,
        Some("ZSTD") => Compression::Zstd,
        Some("NONE") => Compression::None,
        Some(other) => {
            return Err(Error::invalid(format!("text cannot be compressed with {other}"))
                .with_hint("Use GZIP or ZSTD."));
        }
        None if has_extension("gz") => Compression::Gzip,
        None if has_extension("zst") || has_extension("zstd") => Compression::Zstd,
        None => Compression::None,
    };
    let mut text = options.text()?;
    text.delimiter = text.delimiter.or((syntax == Syntax::Csv && has_extension("tsv")).then_some('\t'));
    // Each column is labelled with the zone to show it in.
    text.time_zone = None;
    Ok(Codec::Text(Arc::new(TextEncoder::new(syntax, &text, columns)?), compression))
}

fn keep_zones(of: &DataType) -> Option<DataType> {
    matches!(of, DataType::Timestamp(..)).then(|| of.clone())
}

fn not_in_parquet(of: &DataType) -> Option<DataType> {
    matches!(of, DataType::Interval(_)).then_some(DataType::Utf8)
}

fn not_in_orc(of: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match of {
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Decimal256(..) | Interval(_) | Time64(_) => Utf8,
        _ => return None,
    })
}

fn retyped(columns: &Schema, exceptions: Exceptions) -> Result<SchemaRef> {
    let retype = |column: &FieldRef| {
        Ok(Field::new(column.name(), plain_type(column.data_type(), column.name(), exceptions)?, true))
    };
    Ok(Arc::new(Schema::new(columns.fields().iter().map(retype).collect::<Result<Fields>>()?)))
}
