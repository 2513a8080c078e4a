//! The text that a client sends to `COPY FROM STDIN`, and gets from `COPY TO STDOUT`.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, future};
use secrecy::ExposeSecret;
use skein_api::{BatchStream, Error, Result, from_datafusion};
use skein_dialect::{CopyFrom, CopyTo, Statement, WithOption};
use skein_files::{ByteStream, Export, FileOptions, load_stream};

use super::Clauses;
use super::text_format::{self, TextFormat};
use crate::outcome::{Rows, text_schema};

/// The one column of `COPY ... TO STDOUT`. Each value is a line, with its end.
pub(crate) const STDOUT_COLUMN: &str = "stdout";

/// What the lines of a `COPY ... TO STDOUT` hold.
pub struct CopyLayout {
    pub columns: usize,
    /// Whether the first is no row.
    pub has_header: bool,
}

impl CopyLayout {
    /// `None` for the result of any other statement.
    pub fn of(result: &Schema) -> Option<Self> {
        let columns = result.metadata().get("copied_columns")?.parse().ok()?;
        Some(Self { columns, has_header: result.metadata().get("has_header")?.parse().ok()? })
    }

    fn schema(&self) -> SchemaRef {
        let entries =
            [("copied_columns", self.columns.to_string()), ("has_header", self.has_header.to_string())];
        let metadata = HashMap::from(entries.map(|(key, value)| (key.to_owned(), value)));
        Arc::new(Schema::new_with_metadata(text_schema(STDOUT_COLUMN).fields().clone(), metadata))
    }
}

/// What a client may be sending if its statement names no format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Plain {
    Csv,
    CsvOrText,
}

pub(crate) struct Stdin {
    pub(crate) plain: Plain,
    /// Is told the number of columns.
    pub(crate) open: Box<dyn FnOnce(usize) -> ByteStream + Send>,
}

impl Stdin {
    pub(super) async fn read(
        self,
        clauses: &Clauses,
        columns: &SchemaRef,
        zone: &str,
    ) -> Result<skein_files::Rows> {
        let (given, count) = (options(clauses)?, columns.fields().len());
        let from_text = |format: TextFormat, text| {
            let options = FileOptions::for_reading(format.csv_options(), zone)?;
            load_stream(format.to_csv(text), &options, columns)
        };
        if let Some(format) = TextFormat::named_in(&given)? {
            return from_text(format, (self.open)(count));
        }
        let as_csv = FileOptions::for_reading(given.iter().copied(), zone)?;
        let bytes = (self.open)(count);
        if self.plain == Plain::Csv || !text_format::has_only_shared_options(&given) {
            return load_stream(bytes, &as_csv, columns);
        }
        // With one column, or a delimiter that both formats could have, nothing tells them apart.
        if count == 1 || given.iter().any(|(key, _)| *key == "delimiter") {
            return load_stream(text_format::unless_ambiguous(bytes, count), &as_csv, columns);
        }
        match text_format::tabs_in_first_line(bytes).await? {
            (tabs, bytes) if tabs + 1 == count => from_text(TextFormat::new(&given)?, bytes),
            (_, bytes) => load_stream(bytes, &as_csv, columns),
        }
    }
}

/// Adds `FORMAT TEXT` to a COPY that PostgreSQL's drivers mean so, and that says as much by its options.
pub(crate) fn name_text_format(statement: &mut Statement) {
    let (Statement::CopyFrom(CopyFrom { path: None, options, .. })
    | Statement::CopyTo(CopyTo { path: None, options, .. })) = statement
    else {
        return;
    };
    let given = Vec::from_iter(options.pairs.iter().map(|it| (it.key.as_str(), it.value.expose_secret())));
    let has_its_defaults = given.iter().any(|pair| matches!(pair, ("delimiter", "\t") | ("null", "\\N")));
    if has_its_defaults && text_format::has_only_shared_options(&given) {
        options.pairs.push(WithOption { key: "format".to_owned(), value: "text".into() });
    }
}

pub(super) struct Stdout {
    csv: FileOptions,
    /// What the CSV is turned into.
    format: Option<TextFormat>,
}

impl Stdout {
    pub(super) fn new(clauses: &Clauses, zone: &str) -> Result<Self> {
        let given = options(clauses)?;
        let format = TextFormat::named_in(&given)?;
        let csv = FileOptions::for_writing(format.as_ref().map_or(given, TextFormat::csv_options), zone)?;
        Ok(Self { csv, format })
    }

    pub(super) fn write(self, columns: &Schema, rows: BatchStream) -> Result<Rows> {
        let text = self.csv.text()?;
        let quote = text.quote.unwrap_or('"');
        let escape = text.escape.unwrap_or(quote);
        let schema =
            CopyLayout { columns: columns.fields().len(), has_header: text.header == Some(true) }.schema();
        let (pieces, result) = (Export::stream(&self.csv, columns, rows)?, Arc::clone(&schema));
        let batches = pieces.try_filter(|piece| future::ready(!piece.is_empty())).map(move |piece| {
            let piece = piece?;
            let csv = String::from_utf8_lossy(&piece);
            let records = records(&csv, quote, escape);
            let lines = match &self.format {
                Some(format) => StringArray::from_iter(records.map(|record| Some(format.line_of(record)))),
                None => StringArray::from_iter(records.map(Some)),
            };
            RecordBatch::try_new(Arc::clone(&result), vec![Arc::new(lines)])
                .map_err(|error| from_datafusion(error.into()))
        });
        Ok(Rows { schema, batches: batches.boxed() })
    }
}

fn options(clauses: &Clauses) -> Result<Vec<(&str, &str)>> {
    if !clauses.access.pairs.is_empty() {
        return Err(Error::invalid("STDIN and STDOUT take neither a storage nor credentials"));
    }
    if clauses.format_options().any(|(key, value)| key == "format" && value.eq_ignore_ascii_case("binary")) {
        return Err(Error::unsupported("COPY's binary format is not supported").with_hint("Use CSV or TEXT."));
    }
    Ok(clauses.format_options().collect())
}

/// Of CSV that we wrote, each with its line break.
fn records(csv: &str, quote: char, escape: char) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    csv.split_inclusive(move |character| {
        match character {
            _ if is_escaped => is_escaped = false,
            _ if character == quote => is_quoted = !is_quoted,
            _ => is_escaped = is_quoted && character == escape,
        }
        character == '\n' && !is_quoted
    })
}
