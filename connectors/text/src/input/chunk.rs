//! A run of whole records, which knows its place in the file.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use encoding_rs::Encoding;
use memchr::{memchr_iter, memrchr2};
use skein_error::Result;

use crate::fault::{Fault, Parsed, excerpt};

pub(super) struct Origin {
    pub(super) name: String,
    pub(super) encoding: &'static Encoding,
}

pub(crate) struct Chunk {
    pub(super) origin: Arc<Origin>,
    /// Not yet checked to be UTF-8, since chunks can do that in parallel.
    pub(super) bytes: Bytes,
    pub(super) line: u64,
    pub(crate) is_first: bool,
    pub(crate) is_last: bool,
}

impl Chunk {
    /// Hands the text to `read`, and gives any fault its file and line.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&str) -> Parsed<T>) -> Result<T> {
        let text = str::from_utf8(&self.bytes).map_err(|error| self.misencoded(error.valid_up_to()));
        text.and_then(read).map_err(|fault| {
            let before = self.bytes.get(..fault.offset()).unwrap_or(&self.bytes);
            fault.into_error(&self.origin.name, self.line + count_lines(before))
        })
    }

    /// Drops what comes before the first row.
    pub(crate) fn skip(&mut self, length: usize) {
        self.line += count_lines(&self.bytes[..length]);
        self.bytes.advance(length);
    }

    fn misencoded(&self, offset: usize) -> Fault {
        let line_start = memrchr2(b'\n', b'\r', &self.bytes[..offset]).map_or(0, |end| end + 1);
        let nearby =
            &self.bytes[line_start.max(offset.saturating_sub(20))..self.bytes.len().min(offset + 20)];
        let nearby = String::from_utf8_lossy(nearby);
        let nearby = excerpt(nearby.split(['\n', '\r']).next().unwrap_or_default());
        Fault::new(format!("The text {nearby} is not valid {}.", self.origin.encoding.name()))
            .with_hint(
                "Set option encoding to that of the file, such as 'windows-1252', or save it as UTF-8.",
            )
            .at(offset)
    }
}

/// How many lines end in `text`: with LF, CRLF or a lone CR.
pub(super) fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|&index| text.get(index + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}
