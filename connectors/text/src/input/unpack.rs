//! Telling from a file's first bytes whether it is compressed, or is not text at all.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_compression::tokio::bufread::{GzipDecoder, ZstdDecoder};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};
use skein_error::{Error, Result};
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use super::peek;
use crate::ByteStream;

/// Past this size, a file that inflates by more than [`MAX_RATIO`] is taken for a compression bomb.
const FREELY_INFLATED_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 500;
/// The decoder is fed so much at a time, so that what it has taken is known closely.
const STEP_BYTES: usize = 64 << 10;

pub(super) async fn decompress(name: &str, stored: ByteStream) -> Result<ByteStream> {
    let (head, stored) = peek(stored).await?;
    let taken = Arc::new(AtomicU64::new(0));
    let reader = |stored| StreamReader::new(counted(stored, Arc::clone(&taken)).map_err(io::Error::other));
    Ok(match head.as_slice() {
        [0x1f, 0x8b, ..] => {
            let mut decoder = GzipDecoder::new(reader(stored));
            decoder.multiple_members(true);
            within_ratio(name, pieces(name, "gzip", decoder), taken)
        }
        // The second is a skippable frame, with which parallel compressors begin.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = ZstdDecoder::new(reader(stored));
            decoder.multiple_members(true);
            within_ratio(name, pieces(name, "zstd", decoder), taken)
        }
        _ => stored,
    })
}

fn counted(stored: ByteStream, taken: Arc<AtomicU64>) -> ByteStream {
    let steps = |piece: Bytes| {
        let starts = (0..piece.len()).step_by(STEP_BYTES);
        stream::iter(starts.map(move |start| Ok(piece.slice(start..piece.len().min(start + STEP_BYTES)))))
    };
    let count = move |step: &Bytes| {
        taken.fetch_add(step.len() as u64, Ordering::Relaxed);
    };
    stored.map_ok(steps).try_flatten().inspect_ok(count).boxed()
}

fn within_ratio(name: &str, inflated: ByteStream, taken: Arc<AtomicU64>) -> ByteStream {
    let refusal =
        Error::limit_exceeded(format!("file {name:?} inflates to more than {MAX_RATIO} times its size"))
            .with_hint("If that is as it should be, decompress it first.");
    let mut given = 0;
    let check = move |piece: Bytes| {
        given += piece.len() as u64;
        let limit = FREELY_INFLATED_BYTES.max(MAX_RATIO * taken.load(Ordering::Relaxed));
        future::ready(if given > limit { Err(refusal.clone()) } else { Ok(piece) })
    };
    inflated.and_then(check).boxed()
}

fn pieces(name: &str, codec: &'static str, decoder: impl AsyncRead + Send + 'static) -> ByteStream {
    let message = format!("could not decompress file {name:?}");
    let explain = move |error: io::Error| {
        // The store's own errors pass through the decoder.
        error.downcast::<Error>().unwrap_or_else(|error| {
            Error::bad_data(&message)
                .with_detail(format!("Its {codec} data is cut short or damaged: {error}."))
                .with_hint("Copy or export the file again.")
        })
    };
    ReaderStream::with_capacity(decoder, 256 << 10).map_err(explain).boxed()
}

pub(super) fn refuse_binary(name: &str, head: &[u8]) -> Result<()> {
    const RECOMPRESS: &str = "Decompress it, or compress it with gzip or zstd.";
    // Some signatures are also how a word may begin, such as ORCID.
    let has_control = head.iter().take(16).any(|byte| matches!(byte, 0..=0x08 | 0x0e..=0x1a));
    let (kind, hint) = match head {
        [b'P', b'K', 3, 4, ..] => {
            ("a zip archive or an xlsx workbook", "Unpack it, or save the sheet as CSV.")
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an xls workbook", "Save the sheet as CSV."),
        [b'P', b'A', b'R', b'1', ..] if has_control => ("a Parquet file", "Read it as Parquet."),
        [b'O', b'R', b'C', ..] if has_control => ("an ORC file", "Read it as ORC."),
        [b'O', b'b', b'j', 1, ..] => ("an Avro file", "Convert it to Parquet."),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => ("an Arrow file", "Convert it to Parquet."),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => ("compressed with bzip2", RECOMPRESS),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("compressed with xz", RECOMPRESS),
        [0x04, 0x22, 0x4d, 0x18, ..] => ("compressed with LZ4", RECOMPRESS),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => ("in UTF-32", "Save it as UTF-8."),
        _ => return Ok(()),
    };
    Err(Error::bad_data(format!("file {name:?} cannot be read as text: it is {kind}")).with_hint(hint))
}
