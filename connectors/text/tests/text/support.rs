//! Text in, and text out: rows are shown by Arrow, as `1|Ann / 2|NULL`.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use skein_error::Result;
use skein_text::{Matching, Syntax, TextFile, TextOptions};

pub(crate) const STRICT: Matching = Matching::Name { allows_missing: false, allows_extra: false };
pub(crate) const LENIENT: Matching = Matching::Name { allows_missing: true, allows_extra: true };

#[derive(Clone)]
pub(crate) struct File {
    pub(crate) syntax: Syntax,
    pub(crate) bytes: Bytes,
    pub(crate) options: TextOptions,
    /// How many bytes arrive at a time.
    pub(crate) piece: usize,
}

pub(crate) fn csv(bytes: impl AsRef<[u8]>) -> File {
    let bytes = Bytes::copy_from_slice(bytes.as_ref());
    // Small files come a byte at a time, so every test is also one of boundaries.
    let piece = if bytes.len() < 1000 { 1 } else { 70_001 };
    File { syntax: Syntax::Csv, bytes, options: TextOptions::default(), piece }
}

pub(crate) fn json(bytes: impl AsRef<[u8]>) -> File {
    File { syntax: Syntax::Json, ..csv(bytes) }
}

impl File {
    pub(crate) fn with(mut self, set: impl FnOnce(&mut TextOptions)) -> Self {
        set(&mut self.options);
        self
    }

    pub(crate) fn open(&self) -> TextFile {
        let pieces: Vec<_> =
            self.bytes.chunks(self.piece).map(|piece| Ok(self.bytes.slice_ref(piece))).collect();
        TextFile {
            name: "f".into(),
            syntax: self.syntax,
            options: self.options.clone(),
            bytes: stream::iter(pieces).boxed(),
        }
    }

    pub(crate) fn infer(&self) -> Result<Schema> {
        run(self.open().infer(&Fields::empty())).map(|columns| Schema::new(columns.fields()))
    }

    pub(crate) fn decode(&self, columns: &Schema, matching: Matching) -> Result<Vec<RecordBatch>> {
        let all = (0..columns.fields().len()).collect();
        run(self.open().decode(Arc::new(columns.clone()), matching, all, 3).try_collect())
    }

    /// The inferred columns and their rows, or the error.
    pub(crate) fn read(&self) -> String {
        let read = |columns: Schema| {
            let fields =
                columns.fields().iter().map(|field| format!("{} {}", field.name(), field.data_type()));
            format!("{}: {}", fields.collect::<Vec<_>>().join(", "), self.load(&columns, STRICT))
        };
        self.infer().map_or_else(|error| error.paragraph(), read)
    }

    /// The rows, or the error.
    pub(crate) fn load(&self, columns: &Schema, matching: Matching) -> String {
        self.decode(columns, matching).map_or_else(|error| error.paragraph(), |batches| show(&batches))
    }
}

pub(crate) fn run<T>(future: impl Future<Output = T> + Send) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

/// From `id Int32; name Utf8`.
pub(crate) fn columns(text: &str) -> Schema {
    let field = |column: &str| {
        let (name, data_type) = column.split_once(' ').unwrap();
        Field::new(name, data_type.parse::<DataType>().unwrap(), true)
    };
    Schema::new(text.split("; ").map(field).collect::<Fields>())
}

pub(crate) fn show(batches: &[RecordBatch]) -> String {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let columns: Vec<_> =
            batch.columns().iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect();
        let row =
            |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows.join(" / ")
}

/// An expectation that begins with `!` lists parts of an error, separated by ` & `.
#[track_caller]
pub(crate) fn check(found: &str, expected: &str) {
    match expected.strip_prefix('!') {
        Some(parts) => {
            parts.split(" & ").for_each(|part| assert!(found.contains(part), "{found:?} lacks {part:?}"))
        }
        None => assert_eq!(found, expected),
    }
}
