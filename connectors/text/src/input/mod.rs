//! From the bytes that are stored to UTF-8, in chunks of whole records.

mod chunk;
mod transcode;
mod unpack;

use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use futures::stream::{self, Fuse};
use futures::{StreamExt, TryStreamExt};
use memchr::memchr2;
use skein_error::{Error, Result};

pub(crate) use self::chunk::Chunk;
use self::chunk::{Origin, count_lines};
use crate::fault::Fault;
use crate::{ByteStream, TextOptions};

/// Also the size of the sample.
const CHUNK_BYTES: usize = 1 << 20;
const MAX_RECORD_BYTES: usize = 64 << 20;

/// Knows where the records of one syntax end.
pub(crate) trait Framing: Sync {
    /// Where to cut text that begins with a record and breaks off anywhere. Never zero, and `None`
    /// if the first record has not ended.
    fn last_boundary(&self, text: &[u8]) -> Option<usize>;
}

/// Where it cuts depends on the text alone, and not on the pieces that it arrives in.
pub(crate) struct Input {
    origin: Arc<Origin>,
    pieces: Fuse<ByteStream>,
    buffer: BytesMut,
    /// Of the start of the buffer.
    line: u64,
    has_byte_order_mark: bool,
}

impl Input {
    /// Passes the byte order mark, and the lines that are to be skipped.
    pub(crate) async fn open(name: String, stored: ByteStream, options: &TextOptions) -> Result<Self> {
        let (head, bytes) = peek(unpack::decompress(&name, stored).await?).await?;
        unpack::refuse_binary(&name, &head)?;
        let (encoding, has_byte_order_mark) = transcode::detect(&head, options.known_encoding()?);
        let mut input = Self {
            origin: Arc::new(Origin { name, encoding }),
            pieces: transcode::to_utf8(bytes, encoding).fuse(),
            buffer: BytesMut::new(),
            line: 1,
            has_byte_order_mark,
        };
        let mark = "\u{feff}".as_bytes();
        if input.window(0, mark.len()).await? == mark {
            input.skip(mark.len());
        }
        for _ in 0..options.skip.unwrap_or(0) {
            if !input.skip_line().await? {
                break;
            }
        }
        Ok(input)
    }

    pub(crate) fn has_byte_order_mark(&self) -> bool {
        self.has_byte_order_mark
    }

    /// The start of the text that is left, and whether that is all of it.
    pub(crate) async fn head(&mut self) -> Result<(&[u8], bool)> {
        let length = self.window(0, CHUNK_BYTES).await?.len();
        Ok((&self.buffer[..length], length == self.buffer.len()))
    }

    /// Lays a fault at the next line.
    pub(crate) fn error_here(&self, fault: Fault) -> Error {
        fault.into_error(&self.origin.name, self.line)
    }

    /// Passes some of the [head](Self::head).
    pub(crate) fn skip(&mut self, length: usize) {
        self.line += count_lines(&self.buffer[..length]);
        self.buffer.advance(length);
    }

    /// False at the end of the file.
    pub(crate) async fn skip_line(&mut self) -> Result<bool> {
        loop {
            let window = self.window(0, CHUNK_BYTES).await?;
            let (length, end) = (window.len(), memchr2(b'\n', b'\r', window));
            match end {
                Some(end) => {
                    self.skip(end + 1 + usize::from(self.buffer[end..].starts_with(b"\r\n")));
                    return Ok(true);
                }
                None if length == 0 => return Ok(false),
                None => self.skip(length),
            }
        }
    }

    /// The first chunk.
    pub(crate) async fn sample(&mut self, framing: &impl Framing) -> Result<Chunk> {
        let mut end = self.boundary(0, framing).await?;
        // A long record comes next. Without it, the sample might be a header alone.
        if end < CHUNK_BYTES / 2 {
            end = self.boundary(end, framing).await?;
        }
        Ok(self.take(end, true))
    }

    /// To be called until a chunk says that it is the last.
    pub(crate) async fn next_chunk(&mut self, framing: &impl Framing) -> Result<Chunk> {
        let end = self.boundary(0, framing).await?;
        Ok(self.take(end, false))
    }

    async fn boundary(&mut self, start: usize, framing: &impl Framing) -> Result<usize> {
        let mut size = CHUNK_BYTES;
        while size <= MAX_RECORD_BYTES {
            let end = start + self.window(start, size).await?.len();
            if end == self.buffer.len() {
                return Ok(end);
            }
            if let Some(length) = framing.last_boundary(&self.buffer[start..end]) {
                return Ok(start + length);
            }
            size *= 2;
        }
        let blank = self.buffer[start..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
        let (file, line) = (&self.origin.name, self.line + count_lines(&self.buffer[..start + blank]));
        Err(Error::limit_exceeded(format!("could not read line {line} of file {file:?}"))
            .with_detail(format!(
                "The record that begins there is longer than {} MiB.",
                MAX_RECORD_BYTES >> 20
            ))
            .with_hint("Look for a quote or a bracket that is never closed."))
    }

    /// Up to `size` bytes from `start`. The buffer goes on beyond them unless the file does not.
    async fn window(&mut self, start: usize, size: usize) -> Result<&[u8]> {
        while self.buffer.len() <= start + size
            && let Some(piece) = self.pieces.try_next().await?
        {
            self.buffer.extend_from_slice(&piece);
        }
        Ok(&self.buffer[start..self.buffer.len().min(start + size)])
    }

    fn take(&mut self, length: usize, is_first: bool) -> Chunk {
        let (bytes, line) = (self.buffer.split_to(length).freeze(), self.line);
        self.line += count_lines(&bytes);
        Chunk { origin: Arc::clone(&self.origin), bytes, line, is_first, is_last: self.buffer.is_empty() }
    }
}

/// The first few bytes of a stream, and the whole of it again.
async fn peek(bytes: ByteStream) -> Result<(Vec<u8>, ByteStream)> {
    const LENGTH: usize = 1024;
    let (mut head, mut seen, mut rest) = (Vec::new(), Vec::<Result<Bytes>>::new(), bytes.fuse());
    while head.len() < LENGTH
        && let Some(piece) = rest.try_next().await?
    {
        head.extend(piece.iter().take(LENGTH - head.len()));
        seen.push(Ok(piece));
    }
    Ok((head, stream::iter(seen).chain(rest).boxed()))
}
