//! Compresses a stream in chunks that each stand alone.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use skein_error::{Error, Result};

use crate::proto::CompressionKind;

/// The most that one chunk holds, before compression.
pub(super) const BLOCK_SIZE: usize = 256 << 10;

/// Lower than the default of 6, since an export waits on its compression.
const ZLIB_LEVEL: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Zlib,
    Snappy,
    Zstd,
}

pub(super) enum Compressor {
    None,
    Zlib(Box<DeflateEncoder<Vec<u8>>>),
    Snappy(Box<snap::raw::Encoder>),
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Compressor {
    pub(super) fn new(compression: Compression) -> Result<Self> {
        Ok(match compression {
            Compression::None => Self::None,
            Compression::Zlib => {
                Self::Zlib(Box::new(DeflateEncoder::new(Vec::new(), flate2::Compression::new(ZLIB_LEVEL))))
            }
            Compression::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Compression::Zstd => {
                Self::Zstd(zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL).map_err(failure)?)
            }
        })
    }

    pub(super) fn kind(&self) -> CompressionKind {
        match self {
            Self::None => CompressionKind::None,
            Self::Zlib(_) => CompressionKind::Zlib,
            Self::Snappy(_) => CompressionKind::Snappy,
            Self::Zstd(_) => CompressionKind::Zstd,
        }
    }

    /// Returns how many bytes the stream takes in the file.
    pub(super) fn append(&mut self, stream: &[u8], output: &mut Vec<u8>) -> Result<u64> {
        let start = output.len();
        for block in stream.chunks(BLOCK_SIZE) {
            let Some(compressed) = self.compress(block).map_err(failure)? else {
                output.extend_from_slice(block);
                continue;
            };
            let original = compressed.len() >= block.len();
            let chunk = if original { block } else { &compressed };
            output.extend(header(chunk.len(), original));
            output.extend_from_slice(chunk);
        }
        Ok((output.len() - start) as u64)
    }

    /// Nothing for an uncompressed file, whose streams have no chunks.
    fn compress(&mut self, block: &[u8]) -> io::Result<Option<Vec<u8>>> {
        Ok(Some(match self {
            Self::None => return Ok(None),
            Self::Zlib(encoder) => {
                encoder.write_all(block)?;
                encoder.reset(Vec::new())?
            }
            Self::Snappy(encoder) => encoder.compress_vec(block)?,
            Self::Zstd(encoder) => encoder.compress(block)?,
        }))
    }
}

fn header(length: usize, original: bool) -> [u8; 3] {
    let [low, middle, high, ..] = (length << 1 | usize::from(original)).to_le_bytes();
    [low, middle, high]
}

fn failure(error: io::Error) -> Error {
    Error::internal(error.to_string()).context("could not compress an ORC stream")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_match_the_specification() {
        assert_eq!(header(100_000, false), [0x40, 0x0d, 0x03]);
        assert_eq!(header(5, true), [0x0b, 0x00, 0x00]);
    }

    #[test]
    fn a_block_that_would_grow_is_kept_as_it_is() {
        let mut output = Vec::new();
        Compressor::new(Compression::Zstd).unwrap().append(b"hello", &mut output).unwrap();
        assert_eq!(output, b"\x0b\0\0hello");
    }
}
