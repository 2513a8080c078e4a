//! What must hold of a page before the `parquet` crate decompresses it. That reserves whatever the
//! header claims, and with some codecs goes on past the claim for as long as the data does.

use std::io::{self, Read};

use parquet::basic::Compression;
use skein_error::{Error, Result};

use crate::thrift::Expected::{self, Flag, Integer, Struct};
use crate::thrift::{STRUCT, Thrift};

/// Some writers put a thousand values in a page however long they are, so a larger page is refused
/// only if it also inflates by more than [`MAX_RATIO`].
const MAX_PAGE_BYTES: usize = 512 << 20;
const MAX_RATIO: usize = 32;

/// A trial doubles the work, so it is left out if the codec could not make more than this of the page.
const UNTRIED_BYTES: usize = 1 << 30;
const GZIP_RATIO: usize = 1032;
const LZ4_RATIO: usize = 255;

const HEADER: Expected = Struct(&[
    Integer,
    Integer,
    Integer,
    Integer,
    Struct(&[Integer; 4]),
    Struct(&[]),
    Struct(&[Integer, Integer, Flag]),
    Struct(&[Integer, Integer, Integer, Integer, Integer, Integer, Flag]),
]);

/// What a header claims.
#[derive(Default)]
struct Sizes {
    inflated: usize,
    stored: usize,
    dictionary_values: usize,
    /// A page of version 2 begins with its two kinds of levels, which are not compressed.
    levels: [usize; 2],
}

/// `pages` are whole pages of one column, with their headers.
pub fn check_pages(mut pages: &[u8], compression: Compression) -> Result<()> {
    while !pages.is_empty() {
        let (sizes, data) =
            take_page(&mut pages).ok_or_else(|| Error::bad_data("a page's header is malformed"))?;
        if sizes.inflated > MAX_PAGE_BYTES.max(MAX_RATIO * sizes.stored) {
            let (inflated, limit) = (sizes.inflated >> 20, MAX_PAGE_BYTES >> 20);
            return Err(Error::limit_exceeded(format!("a page inflates to {inflated} MiB"))
                .with_detail(format!("The limit is {limit} MiB, or {MAX_RATIO} times its stored size."))
                .with_hint("Write the file again with smaller pages."));
        }
        if sizes.dictionary_values > sizes.inflated.max(sizes.stored).max(1) * 8 {
            return Err(crate::cut_short());
        }
        if overflows(data, compression, sizes.inflated as u64) {
            return Err(Error::bad_data("a page inflates to more than its header says"));
        }
    }
    Ok(())
}

/// The crate's own parser may spend minutes on a header that is not.
pub(crate) fn are_well_formed(mut pages: &[u8]) -> bool {
    while !pages.is_empty() {
        if take_page(&mut pages).is_none() {
            return false;
        }
    }
    true
}

/// With the part of it that may be compressed.
fn take_page<'a>(pages: &mut &'a [u8]) -> Option<(Sizes, &'a [u8])> {
    let (mut header, mut sizes, mut is_negative) = (Thrift(pages), Sizes::default(), false);
    header.pass(STRUCT, HEADER, &mut |path, number| {
        let size = match path {
            [2] => &mut sizes.inflated,
            [3] => &mut sizes.stored,
            [7, 1] => &mut sizes.dictionary_values,
            [8, 5] => &mut sizes.levels[0],
            [8, 6] => &mut sizes.levels[1],
            _ => return,
        };
        is_negative |= number < 0;
        *size = number.unsigned_abs() as usize;
    })?;
    *pages = header.0;
    let data = pages.split_off(..sizes.stored)?.get(sizes.levels.iter().sum()..)?;
    (!is_negative).then_some((sizes, data))
}

/// Any other fault in the data is left for the crate to report.
fn overflows(data: &[u8], compression: Compression, claimed: u64) -> bool {
    let trial = |decoder: &mut dyn Read| {
        io::copy(&mut decoder.take(claimed + 1), &mut io::sink()).is_ok_and(|bytes| bytes > claimed)
    };
    match compression {
        Compression::GZIP(_) if data.len() > UNTRIED_BYTES / GZIP_RATIO => {
            trial(&mut flate2::bufread::MultiGzDecoder::new(data))
        }
        Compression::LZ4 if data.len() > UNTRIED_BYTES / LZ4_RATIO => {
            trial(&mut lz4_flex::frame::FrameDecoder::new(data))
        }
        Compression::BROTLI(_) => trial(&mut brotli::Decompressor::new(data, 4096)),
        _ => false,
    }
}
