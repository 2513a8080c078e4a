//! Telling from a file's first bytes whether it is compressed, or is not text at all.

use std::io;

use async_compression::tokio::bufread::{GzipDecoder, ZstdDecoder};
use futures::{StreamExt, TryStreamExt};
use skein_error::{Error, Result};
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use super::peek;
use crate::ByteStream;

pub(super) async fn decompress(name: &str, stored: ByteStream) -> Result<ByteStream> {
    let (head, stored) = peek(stored).await?;
    let reader = |stored: ByteStream| StreamReader::new(stored.map_err(io::Error::other));
    Ok(match head.as_slice() {
        [0x1f, 0x8b, ..] => {
            let mut decoder = GzipDecoder::new(reader(stored));
            decoder.multiple_members(true);
            pieces(name, "gzip", decoder)
        }
        // The second is a skippable frame, with which parallel compressors begin.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = ZstdDecoder::new(reader(stored));
            decoder.multiple_members(true);
            pieces(name, "zstd", decoder)
        }
        _ => stored,
    })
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
