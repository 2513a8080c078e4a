//! CSV and JSON lines, to Arrow and back.
//!
//! A file as a person saved it gives the same rows as a clean one, or an error that names the file,
//! the line, the column and the cause. What cannot be told from the file is never guessed.
//! `docs/text-files.md` has the rules.
//!
//! ```text
//! bytes --input--> UTF-8 in chunks of whole records --csv, json--> values --column--> batches
//!                            |                                               ^
//!                            +-- the first is the sample: layout, types, spellings
//! ```
//!
//! All that is detected is fixed by the sample, so chunks can be decoded in any order, and
//! [`TextFile::infer`] and [`TextFile::decode`] always see a file alike.

mod column;
mod compression;
mod csv;
mod decoder;
mod fault;
mod file;
mod inferred;
mod input;
mod json;
mod names;
mod options;
mod value;
mod write;

pub use compression::Compression;
pub use file::{ByteStream, Matching, TextFile};
pub use inferred::Inferred;
pub use options::{Syntax, TextOptions};
pub use value::interval::parse_interval;
pub use value::literal::{split_array_literal, split_row_literal};
pub use write::{TextEncoder, spell_interval};
