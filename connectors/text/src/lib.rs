//! CSV and JSON lines, to Arrow and back.
#![allow(unused_variables, clippy::todo)]

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use bytes::Bytes;
use futures::stream::BoxStream;
use skein_error::Result;

pub type ByteStream = BoxStream<'static, Result<Bytes>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Csv,
    Json,
}

/// What is `None` is detected when reading, and is the usual choice when writing.
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    pub delimiter: Option<char>,
    pub quote: Option<char>,
    pub escape: Option<char>,
    pub header: Option<bool>,
    /// The unquoted text that stands for NULL.
    pub null: Option<String>,
    /// How many lines come before the header, or the first row.
    pub skip: Option<usize>,
    /// A WHATWG label, such as `latin1`.
    pub encoding: Option<String>,
    /// As `strftime` takes it.
    pub date_format: Option<String>,
    pub timestamp_format: Option<String>,
    pub decimal_separator: Option<char>,
    /// Infer every column as text.
    pub all_varchar: bool,
    /// For a `TIMESTAMPTZ` that is written with no offset: `Asia/Tokyo` or `+09:00`. UTC by default.
    pub time_zone: Option<String>,
}

impl TextOptions {
    /// Refuses values that are invalid, that clash, or that mean nothing in `syntax`.
    pub fn check(&self, syntax: Syntax) -> Result<()> {
        todo!()
    }
}

/// How the columns of a file are paired with those that are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    /// CSV only.
    Position,
    Name { allows_missing: bool, allows_extra: bool },
}

pub struct TextFile {
    /// For errors.
    pub name: String,
    pub syntax: Syntax,
    pub options: TextOptions,
    /// As stored: perhaps compressed, and in any encoding.
    pub bytes: ByteStream,
}

impl TextFile {
    /// Its columns, from a bounded sample. Those named in `given` take the type there.
    pub async fn infer(self, given: &Fields) -> Result<Schema> {
        todo!()
    }

    /// The names of the columns in the same sample, whatever their values.
    pub async fn column_names(self) -> Result<Vec<String>> {
        todo!()
    }

    /// Its rows in order, as batches of exactly `columns.project(projection)`.
    pub fn decode(
        self,
        columns: SchemaRef,
        matching: Matching,
        projection: Vec<usize>,
        parallelism: usize,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        todo!()
    }
}

/// Holds no state between batches, so several can be encoded at once.
pub struct TextEncoder;

impl TextEncoder {
    pub fn new(syntax: Syntax, options: &TextOptions, schema: &Schema) -> Result<Self> {
        todo!()
    }

    /// Empty unless the options ask for one.
    pub fn header(&self) -> Vec<u8> {
        todo!()
    }

    /// Whole lines of UTF-8.
    pub fn encode(&self, batch: &RecordBatch) -> Result<Vec<u8>> {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// One gzip member or zstd frame. Any number of them, end to end, are a valid file.
    pub fn compress(self, text: Vec<u8>) -> Result<Vec<u8>> {
        todo!()
    }
}

/// The elements of PostgreSQL's `{1,"a b",NULL,{2}}`, one level deep. `None` if it is not of that form.
pub fn split_array_literal(text: &str) -> Option<Vec<Option<String>>> {
    todo!()
}

/// The fields of PostgreSQL's `(1,"a b",)`. `None` if it is not of that form.
pub fn split_row_literal(text: &str) -> Option<Vec<Option<String>>> {
    todo!()
}
