//! Results as a table, as CSV or as JSON lines.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::json::writer::LineDelimited;
use arrow::util::display::FormatOptions;
use arrow::util::pretty::pretty_format_batches_with_options;
use futures::TryStreamExt;
use skein_api::{Error, Result};
use skein_runtime::{Outcome, Rows};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    /// With a header line.
    Csv,
    /// One object a line.
    Json,
}

/// Only a table tells of statements that return no rows, so that the other formats can be piped.
pub(crate) async fn print(outcome: Outcome, format: Format, out: &mut impl Write) -> Result<()> {
    match (outcome, format) {
        (Outcome::Rows(rows), Format::Table) => table(rows, out).await?,
        (Outcome::Rows(rows), Format::Csv) => csv(rows, out).await?,
        (Outcome::Rows(rows), Format::Json) => json(rows, out).await?,
        (Outcome::Done(0), Format::Table) => writeln!(out, "OK").map_err(unwritten)?,
        (Outcome::Done(rows), Format::Table) => {
            writeln!(out, "OK, {}", row_count(rows)).map_err(unwritten)?
        }
        (Outcome::Done(_), _) => {}
    }
    out.flush().map_err(unwritten)
}

async fn table(rows: Rows, out: &mut impl Write) -> Result<()> {
    let mut batches: Vec<RecordBatch> = rows.batches.try_collect().await?;
    batches.push(RecordBatch::new_empty(rows.schema));
    let table = pretty_format_batches_with_options(&batches, &FormatOptions::new().with_null("NULL"))
        .map_err(unformatted)?;
    let count = batches.iter().map(|batch| batch.num_rows() as u64).sum();
    writeln!(out, "{table}\n({})", row_count(count)).map_err(unwritten)
}

async fn csv(mut rows: Rows, out: &mut impl Write) -> Result<()> {
    let mut writer = arrow::csv::Writer::new(out);
    writer.write(&RecordBatch::new_empty(rows.schema)).map_err(unformatted)?;
    while let Some(batch) = rows.batches.try_next().await? {
        writer.write(&batch).map_err(unformatted)?;
    }
    Ok(())
}

async fn json(mut rows: Rows, out: &mut impl Write) -> Result<()> {
    let mut writer =
        arrow::json::WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(out);
    while let Some(batch) = rows.batches.try_next().await? {
        writer.write(&batch).map_err(unformatted)?;
    }
    writer.finish().map_err(unformatted)
}

fn row_count(rows: u64) -> String {
    if rows == 1 { "1 row".to_owned() } else { format!("{rows} rows") }
}

fn unformatted(error: ArrowError) -> Error {
    Error::invalid("could not print the result").with_detail(error)
}

fn unwritten(error: io::Error) -> Error {
    Error::cancelled("could not write the result").with_detail(error)
}
