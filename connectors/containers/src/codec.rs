//! Decompressing a block.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::DeflateDecoder;
use skein_error::{Error, Result};

use crate::malformed;

#[derive(Clone, Copy)]
pub(crate) enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstd,
}

impl Codec {
    pub(crate) fn named(name: &[u8]) -> Result<Self> {
        Ok(match String::from_utf8_lossy(name).as_ref() {
            "null" => Self::Null,
            "deflate" => Self::Deflate,
            "snappy" => Self::Snappy,
            "zstandard" => Self::Zstd,
            other => return Err(Error::unsupported(format!("Avro compression {other:?} is not supported"))),
        })
    }

    /// `None` if it takes more than `room` bytes.
    pub(crate) fn inflate(self, packed: &[u8], room: usize) -> Result<Option<Cow<'_, [u8]>>> {
        let read = |decoder: &mut dyn Read| {
            let mut block = Vec::new();
            decoder.take(room as u64 + 1).read_to_end(&mut block).map(|_| block).map_err(malformed)
        };
        let block = match self {
            Self::Null => Cow::Borrowed(packed),
            Self::Deflate => read(&mut DeflateDecoder::new(packed))?.into(),
            Self::Zstd => read(&mut zstd::Decoder::with_buffer(packed).map_err(malformed)?)?.into(),
            Self::Snappy if snap::raw::decompress_len(packed).map_err(malformed)? > room => return Ok(None),
            Self::Snappy => snappy(packed)?.into(),
        };
        Ok((block.len() <= room).then_some(block))
    }
}

/// The checksum of the inflated bytes follows the compressed ones.
fn snappy(packed: &[u8]) -> Result<Vec<u8>> {
    let (packed, crc) = packed.split_last_chunk().ok_or_else(|| malformed("a block is cut short"))?;
    let block = snap::raw::Decoder::new().decompress_vec(packed).map_err(malformed)?;
    let is_intact = crc32fast::hash(&block) == u32::from_be_bytes(*crc);
    is_intact.then_some(block).ok_or_else(|| malformed("a block failed its CRC32 check"))
}
