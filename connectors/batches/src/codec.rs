//! Decompressing the records of a batch.

use std::fmt::Display;
use std::io::Read;

use bytes::Buf;
use flate2::bufread::MultiGzDecoder;
use lz4_flex::frame::FrameDecoder;
use skein_error::{Error, Result};
use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode;
use zstd::zstd_safe::{DCtx, get_error_name};

use crate::{MIB, or_use_librdkafka};

const LARGEST_BATCH: usize = 256 << 20;

/// Java's producer cuts Snappy into blocks, after this and two version numbers. Others write one bare block.
const XERIAL: &[u8] = b"\x82SNAPPY\0";

/// zstd returns its error codes negated.
const NO_ROOM: usize = (ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall as usize).wrapping_neg();

/// Keeps its buffer from one batch to the next.
pub struct Inflater {
    plain: Vec<u8>,
    zstd: Option<DCtx<'static>>,
    limit: usize,
}

impl Default for Inflater {
    fn default() -> Self {
        Self::with_limit(LARGEST_BATCH)
    }
}

impl Inflater {
    pub fn with_limit(limit: usize) -> Self {
        Self { plain: Vec::new(), zstd: None, limit }
    }

    /// `codec` is as a batch's attributes number it.
    pub fn inflate<'a>(&'a mut self, codec: i16, packed: &'a [u8]) -> Result<&'a [u8]> {
        self.plain.clear();
        match codec {
            0 => return Ok(packed),
            1 => self.stream(MultiGzDecoder::new(packed))?,
            2 => self.snappy(packed)?,
            3 => self.stream(FrameDecoder::new(packed))?,
            4 => self.zstd(packed)?,
            _ => return Err(Error::unsupported(format!("compression type {codec} is unknown"))),
        }
        self.check_size(self.plain.len())?;
        Ok(&self.plain)
    }

    /// Gives back what an unusually large batch took.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.plain.clear();
        self.plain.shrink_to(bytes);
    }

    fn stream(&mut self, decoder: impl Read) -> Result<()> {
        decoder.take(self.limit as u64 + 1).read_to_end(&mut self.plain).map(drop).map_err(damaged)
    }

    fn snappy(&mut self, packed: &[u8]) -> Result<()> {
        let Some(framed) = packed.strip_prefix(XERIAL) else { return self.snappy_block(packed) };
        let cut_short = || damaged("a block is cut short");
        let mut blocks = framed.get(2 * size_of::<i32>()..).ok_or_else(cut_short)?;
        while !blocks.is_empty() {
            let block = blocks.try_get_u32().ok().and_then(|length| blocks.split_off(..length as usize));
            self.snappy_block(block.ok_or_else(cut_short)?)?;
        }
        Ok(())
    }

    fn snappy_block(&mut self, block: &[u8]) -> Result<()> {
        let start = self.plain.len();
        let end = start.saturating_add(snap::raw::decompress_len(block).map_err(damaged)?);
        self.check_size(end)?;
        self.plain.resize(end, 0);
        snap::raw::Decoder::new().decompress(block, &mut self.plain[start..]).map(drop).map_err(damaged)
    }

    /// A frame need not state its size. Starting again with more room is rare, since the room is
    /// kept, whereas streaming would copy every byte out of a window.
    fn zstd(&mut self, packed: &[u8]) -> Result<()> {
        loop {
            self.zstd = self.zstd.take().or_else(DCtx::try_create);
            let context = self.zstd.as_mut().ok_or_else(|| Error::limit_exceeded("out of memory"))?;
            match context.decompress(&mut self.plain, packed) {
                Ok(_) => return Ok(()),
                Err(NO_ROOM) => {
                    let room = self.plain.capacity();
                    self.check_size(room + 1)?;
                    self.plain = Vec::with_capacity((room.max(packed.len()) * 4 + 1).min(self.limit));
                }
                Err(code) => return Err(damaged(get_error_name(code))),
            }
        }
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes <= self.limit {
            return Ok(());
        }
        let message = format!("its records take more than {} MiB", self.limit / MIB);
        Err(or_use_librdkafka(Error::limit_exceeded(message)))
    }
}

fn damaged(cause: impl Display) -> Error {
    Error::bad_data(cause.to_string())
}
