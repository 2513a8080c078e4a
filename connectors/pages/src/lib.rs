//! Decodes chosen rows of a flat Parquet column, and no others.
//!
//! The `parquet` crate decodes a column from start to end, and skipping scattered rows costs it more
//! than reading them. Plain and dictionary pages allow better: any value can be found from its
//! position. So here a page is decompressed only if one of its rows is asked for, and only those
//! rows become Arrow. Page headers, checksums and codecs are still the crate's.
//!
//! ```text
//! chunk      a column of a row group, as pages, cut into slices
//! page       which of its rows are NULL, and where the others' values are
//! runs       the encoding of levels and of dictionary codes
//! values     from the bytes of values to an array
//! ```
//!
//! [`check_footer`] and [`check_pages`] refuse what the crate could not survive reading.

mod chunk;
mod footer;
mod page;
mod positions;
mod runs;
mod sizes;
mod thrift;
mod validity;
mod values;

use skein_error::Error;

pub use self::chunk::{Chunk, Slice};
pub use self::footer::check_footer;
pub use self::sizes::check_pages;
pub use self::values::Decoding;

fn cut_short() -> Error {
    Error::bad_data("a page has fewer values than it says")
}

fn malformed(cause: impl std::error::Error + 'static) -> Error {
    Error::bad_data(skein_error::root_cause(&cause).to_string())
}
