//! Decompresses the chunks of a stream.

use std::io::{self, Read};
use std::panic::catch_unwind;

use bytes::Bytes;
use flate2::bufread::DeflateDecoder;
use orc_rust::compression::{Compression, Decompressor};
use prost::Message;
use skein_error::{Error, Result};

use super::corrupt;
use crate::proto::{CompressionKind, Footer, PostScript, Type, TypeKind};

const HEADER_BYTES: usize = 3;
const DEFAULT_BLOCK_SIZE: u64 = 256 << 10;

/// A chunk's header has 23 bits for its length, and a block that does not shrink must fit in them.
const MAX_BLOCK_SIZE: u64 = 1 << 23;

#[derive(Clone, Copy)]
pub(super) struct Codec {
    algorithm: Algorithm,
    /// The most that a chunk may expand to.
    block_size: usize,
}

#[derive(Clone, Copy)]
enum Algorithm {
    Zlib,
    Snappy,
    Zstd,
    /// LZO or LZ4. `orc-rust` has the others too, but there it sets no limit on a chunk's size.
    OrcRust(Compression),
}

impl Codec {
    /// Nothing for an uncompressed file, whose streams have no chunks.
    pub(super) fn of(postscript: &PostScript) -> Result<Option<Self>> {
        let unsupported = |name| Error::unsupported(format!("ORC compression {name} is not supported"));
        let block_size = postscript.compression_block_size.unwrap_or(DEFAULT_BLOCK_SIZE).min(MAX_BLOCK_SIZE);
        let algorithm = match CompressionKind::try_from(postscript.compression.unwrap_or_default()) {
            Ok(CompressionKind::None) => return Ok(None),
            Ok(CompressionKind::Zlib) => Algorithm::Zlib,
            Ok(CompressionKind::Snappy) => Algorithm::Snappy,
            Ok(CompressionKind::Zstd) => Algorithm::Zstd,
            Ok(kind @ (CompressionKind::Lzo | CompressionKind::Lz4)) => Algorithm::OrcRust(
                orc_rust_codec(kind, block_size).ok_or_else(|| unsupported(format!("{kind:?}")))?,
            ),
            Ok(CompressionKind::Brotli) => return Err(unsupported("Brotli".into())),
            Err(unknown) => return Err(unsupported(format!("number {}", unknown.0))),
        };
        Ok(Some(Self { algorithm, block_size: block_size as usize }))
    }

    /// Takes the first chunk off a stream, and returns its contents.
    pub(super) fn take_chunk(self, stream: &mut Bytes) -> Result<Bytes> {
        let cut_short = || corrupt("A compressed chunk is cut short.");
        let &[low, middle, high] = stream.first_chunk().ok_or_else(cut_short)?;
        let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let (length, original) = (HEADER_BYTES + (header >> 1), header & 1 == 1);
        if length > stream.len() {
            return Err(cut_short());
        }
        let chunk = stream.split_to(length);
        if original {
            return Ok(chunk.slice(HEADER_BYTES..));
        }
        match self.decompress(chunk) {
            Ok(block) if block.len() <= self.block_size => Ok(block.into()),
            _ => Err(corrupt("A chunk could not be decompressed.")),
        }
    }

    fn decompress(self, chunk: Bytes) -> io::Result<Vec<u8>> {
        let body = &chunk[HEADER_BYTES..];
        let read = |decoder: &mut dyn Read| {
            let mut block = Vec::new();
            decoder.take(self.block_size as u64 + 1).read_to_end(&mut block).map(|_| block)
        };
        match self.algorithm {
            Algorithm::Zlib => read(&mut DeflateDecoder::new(body)),
            Algorithm::Zstd => zstd::bulk::decompress(body, self.block_size),
            Algorithm::Snappy if snap::raw::decompress_len(body)? > self.block_size => {
                Err(io::ErrorKind::InvalidData.into())
            }
            Algorithm::Snappy => Ok(snap::raw::Decoder::new().decompress_vec(body)?),
            // It reports a damaged chunk by panicking.
            Algorithm::OrcRust(codec) => {
                catch_unwind(move || read(&mut Decompressor::new(chunk, Some(codec), Vec::new())))
                    .unwrap_or_else(|_| Err(io::ErrorKind::InvalidData.into()))
            }
        }
    }
}

/// `orc-rust` makes a codec only from a file's tail. It gets that of an empty file, as it trusts what it reads.
fn orc_rust_codec(kind: CompressionKind, block_size: u64) -> Option<Compression> {
    let root = Type { kind: Some(TypeKind::Struct.into()), ..Type::default() };
    let footer = Footer { types: vec![root], ..Footer::default() }.encode_to_vec();
    let original_chunk = [(footer.len() as u8) << 1 | 1, 0, 0];
    let postscript = PostScript {
        footer_length: Some((HEADER_BYTES + footer.len()) as u64),
        compression: Some(kind.into()),
        compression_block_size: Some(block_size),
        metadata_length: Some(0),
        ..PostScript::default()
    }
    .encode_to_vec();
    let tail = [&original_chunk[..], &footer, &postscript, &[postscript.len() as u8]].concat();
    orc_rust::reader::metadata::read_metadata(&mut Bytes::from(tail)).ok()?.compression()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lz4_and_lzo_chunks_are_read_and_damaged_ones_refused() {
        // Each block is five literals, which LZO follows with its end marker.
        let blocks: [(_, &[u8]); 2] =
            [(CompressionKind::Lz4, b"\x50hello"), (CompressionKind::Lzo, b"\x16hello\x11\0\0")];
        for (kind, block) in blocks {
            let postscript = PostScript { compression: Some(kind.into()), ..PostScript::default() };
            let codec = Codec::of(&postscript).unwrap().unwrap();
            let read =
                |block: &[u8]| codec.take_chunk(&mut [&[block.len() as u8 * 2, 0, 0], block].concat().into());
            assert_eq!(read(block).unwrap(), "hello");
            assert_eq!(read(&block[..3]).unwrap_err().message(), "ORC file is corrupt");
        }
    }
}
