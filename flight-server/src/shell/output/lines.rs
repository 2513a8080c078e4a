//! The formats that give each row a line, and never cut one.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;
use skein_api::Result;

use super::Renderer;
use crate::shell::text::printable;
use crate::values::{as_text, write_json_lines};

/// As PostgreSQL writes it: NULL is nothing at all, and empty text is `""`.
pub(super) struct Csv {
    /// Until it is written, which waits for the first rows so that a failed query prints nothing.
    header: Option<String>,
}

impl Csv {
    pub(super) fn new(schema: &Schema) -> Self {
        let mut header = String::new();
        record(schema.fields().iter().map(|field| Some(field.name().as_str())), &mut header);
        Self { header: Some(header) }
    }
}

impl Renderer for Csv {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<()> {
        out.extend(self.header.take());
        let columns = as_text(batch)?;
        for row in 0..batch.num_rows() {
            record(columns.iter().map(|column| column.is_valid(row).then(|| column.value(row))), out);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut String) {
        out.extend(self.header.take());
    }
}

fn record<'a>(fields: impl Iterator<Item = Option<&'a str>>, out: &mut String) {
    for (index, field) in fields.enumerate() {
        if index > 0 {
            out.push(',');
        }
        match field {
            Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
                out.extend(["\"", &text.replace('"', "\"\""), "\""]);
            }
            other => out.extend(other),
        }
    }
    out.push('\n');
}

pub(super) struct JsonLines;

impl Renderer for JsonLines {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<()> {
        write_json_lines(batch, out)
    }
}

pub(super) struct Plan;

impl Renderer for Plan {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<()> {
        for line in as_text(batch)?.iter().flatten().flatten() {
            out.extend([&printable(line), "\n"]);
        }
        Ok(())
    }
}

pub(super) struct Verbatim;

impl Renderer for Verbatim {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<()> {
        out.extend(as_text(batch)?.iter().flatten().flatten());
        Ok(())
    }
}
