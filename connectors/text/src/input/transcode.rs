//! From any encoding to UTF-8.

use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use futures::{StreamExt, TryStreamExt, stream};

use crate::ByteStream;

/// The encoding, and whether a byte order mark told it. A mark outranks what the user says.
pub(super) fn detect(head: &[u8], stated: Option<&'static Encoding>) -> (&'static Encoding, bool) {
    match Encoding::for_bom(head) {
        Some((encoding, _)) => (encoding, true),
        None => (stated.or_else(|| unmarked_utf16(head)).unwrap_or(UTF_8), false),
    }
}

/// In UTF-16 every delimiter, digit and line end has a zero byte, always on the same side.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let (units, _) = head.as_chunks::<2>();
    let zeros = |side: usize| units.iter().filter(|unit| unit[side] == 0).count();
    let fits = |side: usize, line_feed: [u8; 2]| {
        zeros(side) > (units.len() / 8).max(4 * zeros(1 - side))
            && (units.contains(&line_feed) || !head.contains(&b'\n'))
    };
    fits(1, [b'\n', 0]).then_some(UTF_16LE).or_else(|| fits(0, [0, b'\n']).then_some(UTF_16BE))
}

pub(super) fn to_utf8(bytes: ByteStream, encoding: &'static Encoding) -> ByteStream {
    if encoding == UTF_8 {
        return bytes;
    }
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let pieces = bytes.map_ok(|piece| (piece, false)).chain(stream::iter([Ok((Bytes::new(), true))]));
    pieces.map_ok(move |(piece, is_last)| decode(&mut decoder, &piece, is_last)).boxed()
}

/// What is malformed becomes a byte that UTF-8 never has, so that the chunk reports it with its line.
fn decode(decoder: &mut Decoder, mut piece: &[u8], is_last: bool) -> Bytes {
    let (mut text, mut block) = (Vec::with_capacity(piece.len()), [0; 4096]);
    loop {
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(piece, &mut block, is_last);
        text.extend_from_slice(&block[..written]);
        piece = &piece[read..];
        match result {
            DecoderResult::InputEmpty => return text.into(),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => text.push(0xff),
        }
    }
}
