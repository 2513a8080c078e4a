//! The bytes of one stream, decompressed a chunk at a time.

use bytes::Bytes;
use prost::Message;
use skein_error::{Error, Result};

use super::budget::Budget;
use super::compression::Codec;
use super::corrupt;

/// The most that a footer may expand to. Parsed, it can take fifty times as much.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub(super) struct Input {
    codec: Option<Codec>,
    budget: Budget,
    /// What follows the current chunk, as it is in the file.
    rest: Bytes,
    chunk: Bytes,
    position: usize,
}

impl Input {
    pub(super) fn new(stream: Bytes, codec: Option<Codec>, budget: Budget) -> Self {
        Self { codec, budget, rest: stream, chunk: Bytes::new(), position: 0 }
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Result<u8> {
        while self.position == self.chunk.len() {
            self.next_chunk()?;
        }
        self.position += 1;
        Ok(self.chunk[self.position - 1])
    }

    /// Appends exactly `count` bytes.
    pub(super) fn copy(&mut self, mut count: usize, output: &mut Vec<u8>) -> Result<()> {
        loop {
            let step = count.min(self.chunk.len() - self.position);
            output.extend_from_slice(&self.chunk[self.position..][..step]);
            self.position += step;
            count -= step;
            if count == 0 {
                return Ok(());
            }
            self.next_chunk()?;
        }
    }

    #[inline]
    pub(super) fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(corrupt("An integer has more than 64 bits."))
    }

    /// The digits of a decimal, which are a signed varint of any length.
    pub(super) fn decimal(&mut self) -> Result<i128> {
        let mut zigzag = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = self.byte()?;
            let bits = u128::from(byte & 0x7f);
            if bits.leading_zeros() < shift {
                break;
            }
            zigzag |= bits << shift;
            if byte < 0x80 {
                return Ok((zigzag >> 1) as i128 ^ -((zigzag & 1) as i128));
            }
        }
        Err(Error::unsupported("ORC decimals of more than 38 digits are not supported"))
    }

    /// A whole stream, as a footer.
    pub(super) fn message<T: Message + Default>(stream: Bytes, codec: Option<Codec>) -> Result<T> {
        let (mut input, mut bytes) = (Self::new(stream, codec, Budget::for_stored(0)), Vec::new());
        while !input.rest.is_empty() {
            input.next_chunk()?;
            if bytes.len() + input.chunk.len() > MAX_MESSAGE_BYTES {
                let limit = MAX_MESSAGE_BYTES >> 20;
                return Err(Error::limit_exceeded(format!("ORC footer is larger than {limit} MiB")));
            }
            bytes.extend_from_slice(&input.chunk);
        }
        T::decode(&bytes[..]).map_err(|_| corrupt("A footer could not be parsed."))
    }

    #[cold]
    fn next_chunk(&mut self) -> Result<()> {
        if self.rest.is_empty() {
            return Err(corrupt("A stream ends before its last value."));
        }
        self.chunk = match self.codec {
            Some(codec) => codec.take_chunk(&mut self.rest)?,
            None => std::mem::take(&mut self.rest),
        };
        self.position = 0;
        self.budget.spend(self.chunk.len())
    }
}
