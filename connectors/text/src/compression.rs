//! Compressing what is written.

use std::io::Write;

use flate2::write::GzEncoder;
use skein_error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// One gzip member or zstd frame. Any number of them, end to end, are a valid file.
    pub fn compress(self, text: Vec<u8>) -> Result<Vec<u8>> {
        let compressed = match self {
            Self::None => Ok(text),
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(&text).and_then(|()| encoder.finish())
            }
            Self::Zstd => zstd::bulk::compress(&text, zstd::DEFAULT_COMPRESSION_LEVEL),
        };
        compressed.map_err(|error| Error::internal("could not compress text").with_detail(error))
    }
}
