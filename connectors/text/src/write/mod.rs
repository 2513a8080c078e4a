//! Batches to text that reads back as the same rows.

mod scalar;
mod speller;

use std::collections::HashSet;
use std::fmt;

use arrow::array::{RecordBatch, new_empty_array};
use arrow::datatypes::{Field, Schema};
use skein_error::{Error, Result};

pub use self::scalar::spell_interval;
use self::speller::{Object, Speller};
use crate::csv::Dialect;
use crate::{Syntax, TextOptions};

/// Holds no state between batches, so several can be encoded at once.
pub struct TextEncoder {
    schema: Schema,
    /// `None` for JSON.
    csv: Option<CsvWriter>,
    has_header: bool,
}

impl TextEncoder {
    pub fn new(syntax: Syntax, options: &TextOptions, schema: &Schema) -> Result<Self> {
        options.check_for_writing(syntax)?;
        for field in schema.fields() {
            Speller::new(&new_empty_array(field.data_type())).ok_or_else(|| cannot_write(field))?;
        }
        let mut names = HashSet::new();
        let repeated = schema.fields().iter().map(|field| field.name()).find(|&name| !names.insert(name));
        match (syntax, repeated) {
            (Syntax::Json, Some(name)) => {
                Err(Error::invalid(format!("column {name:?} occurs twice, which a JSON key cannot"))
                    .with_hint("Rename one of them with AS."))
            }
            (Syntax::Csv, _) if schema.fields().is_empty() => {
                Err(Error::invalid("CSV must have at least one column"))
            }
            _ => Ok(Self {
                schema: schema.clone(),
                csv: (syntax == Syntax::Csv).then(|| CsvWriter::new(options)),
                has_header: options.header == Some(true),
            }),
        }
    }

    /// Empty unless the options ask for one.
    pub fn header(&self) -> Vec<u8> {
        let mut out = String::new();
        if let Some(csv) = self.csv.as_ref().filter(|_| self.has_header) {
            for (index, field) in self.schema.fields().iter().enumerate() {
                let start = csv.begin_field(index, &mut out);
                out.push_str(field.name());
                csv.end_field(start, &mut out);
            }
            out.push('\n');
        }
        out.into_bytes()
    }

    /// Whole lines of UTF-8.
    pub fn encode(&self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let fields = self.schema.fields();
        if batch.num_columns() != fields.len() {
            return Err(Error::internal(
                "a batch does not have the columns of the file that it is written to",
            ));
        }
        let columns = batch
            .columns()
            .iter()
            .zip(fields)
            .map(|(array, field)| Speller::new(array).ok_or_else(|| cannot_write(field)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let (mut rows, mut out) = (0..batch.num_rows(), String::new());
        let written = match &self.csv {
            Some(csv) => rows.try_for_each(|row| csv.write_row(&columns, row, &mut out)),
            None => Object::new(fields, columns).and_then(|object| {
                rows.try_for_each(|row| object.write(row, &mut out).map(|()| out.push('\n')))
            }),
        };
        written.map_err(|fmt::Error| Error::internal("could not write a value as text"))?;
        Ok(out.into_bytes())
    }
}

fn cannot_write(field: &Field) -> Error {
    let (name, data_type) = (field.name(), field.data_type());
    Error::unsupported(format!("column {name:?} of type {data_type} cannot be written as text"))
        .with_hint("Cast it to TEXT.")
}

struct CsvWriter {
    dialect: Dialect,
    null: String,
    /// By byte. Every delimiter that a reader might detect is among them, so that it detects ours.
    needs_quotes: [bool; 256],
}

impl CsvWriter {
    fn new(options: &TextOptions) -> Self {
        let dialect = Dialect::new(options.delimiter.unwrap_or(','), options);
        let lead = dialect.delimiter.bytes().next();
        let needs_quotes = std::array::from_fn(|byte| {
            let byte = byte as u8;
            matches!(byte, 0..b' ' | b',' | b';' | b'|') || byte == dialect.quote || Some(byte) == lead
        });
        Self { dialect, null: options.null.clone().unwrap_or_default(), needs_quotes }
    }

    fn write_row(&self, columns: &[Speller], row: usize, out: &mut String) -> fmt::Result {
        for (index, column) in columns.iter().enumerate() {
            let start = self.begin_field(index, out);
            if column.is_null(row) {
                out.push_str(&self.null);
            } else {
                column.write_text(row, out)?;
                self.end_field(start, out);
            }
        }
        out.push('\n');
        Ok(())
    }

    fn begin_field(&self, index: usize, out: &mut String) -> usize {
        if index > 0 {
            out.push_str(&self.dialect.delimiter);
        }
        out.len()
    }

    /// Quotes what has been written since `start`, if it could be taken for anything else.
    fn end_field(&self, start: usize, out: &mut String) {
        let text = &out[start..];
        let is_plain = !text.is_empty()
            && text != self.null
            && !text.bytes().any(|byte| self.needs_quotes[usize::from(byte)])
            // A comment, a byte order mark, Excel's delimiter, and PostgreSQL's end of data.
            && !text.starts_with(['#', '\u{feff}', ' '])
            && !text.starts_with("sep=")
            && text != "\\.";
        if is_plain {
            return;
        }
        let text = out.split_off(start);
        out.push(self.dialect.quote.into());
        for character in text.chars() {
            if u8::try_from(character).is_ok_and(|byte| self.dialect.is_special(byte)) {
                out.push(self.dialect.escape.into());
            }
            out.push(character);
        }
        out.push(self.dialect.quote.into());
    }
}
