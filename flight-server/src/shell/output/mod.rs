//! Results on standard output, written as they arrive.

mod layout;
mod lines;
mod progress;
mod table;

use std::io::ErrorKind;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use console::Term;
use futures::TryStreamExt;
use skein_api::{Error, Result};
use skein_runtime::{Outcome, Rows};
use tokio::io::{AsyncWriteExt, Stdout};

use self::lines::{Csv, JsonLines, Plan, Verbatim};
use self::progress::Progress;
use self::table::Table;

/// Few enough that Ctrl-C is felt at once on a slow terminal.
const ROWS_PER_WRITE: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Fitted to the terminal, if there is one.
    #[default]
    Table,
    /// With a header line.
    Csv,
    /// One object a line.
    Json,
}

impl Format {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Csv => "csv",
            Self::Json => "json",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Rows(Format),
    /// The lines of `EXPLAIN`, whose ends matter too much to cut.
    Plan,
    /// The text of `COPY ... TO STDOUT`.
    Verbatim,
}

/// Turns one result into text, a part at a time.
trait Renderer {
    fn rows(&mut self, batch: &RecordBatch, out: &mut String) -> Result<()>;

    fn finish(&mut self, _out: &mut String) {}
}

fn renderer(style: Style, schema: &Schema) -> Box<dyn Renderer> {
    match style {
        Style::Rows(Format::Table) => {
            let width = Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
            Box::new(Table::new(schema, width))
        }
        Style::Rows(Format::Csv) => Box::new(Csv::new(schema)),
        Style::Rows(Format::Json) => Box::new(JsonLines),
        Style::Plan => Box::new(Plan),
        Style::Verbatim => Box::new(Verbatim),
    }
}

pub(super) struct Printer {
    /// Written from another thread, so that a reader who has stopped cannot hold up Ctrl-C.
    stdout: Stdout,
    is_closed: bool,
    pub(super) progress: Progress,
}

impl Printer {
    pub(super) fn new() -> Self {
        Self { stdout: tokio::io::stdout(), is_closed: false, progress: Progress::new() }
    }

    /// Whether the reader has gone, as `head` does. That is no error.
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Only a table tells of statements that return no rows, so that the other formats can be piped.
    pub(super) async fn print(&mut self, outcome: Outcome, style: Style) -> Result<()> {
        match outcome {
            Outcome::Rows(rows) => self.print_rows(rows, style).await,
            Outcome::Done(_) if style != Style::Rows(Format::Table) => Ok(()),
            Outcome::Done(0) => self.write("OK\n").await,
            Outcome::Done(rows) => self.write(&format!("OK, {}\n", row_count(rows))).await,
        }
    }

    async fn print_rows(&mut self, mut rows: Rows, style: Style) -> Result<()> {
        let mut renderer = renderer(style, &rows.schema);
        let mut text = String::new();
        while let Some(batch) = self.progress.during(rows.batches.try_next()).await? {
            self.progress.count(batch.num_rows());
            for start in (0..batch.num_rows()).step_by(ROWS_PER_WRITE) {
                renderer
                    .rows(&batch.slice(start, ROWS_PER_WRITE.min(batch.num_rows() - start)), &mut text)?;
                self.write(&text).await?;
                text.clear();
                if self.is_closed {
                    return Ok(());
                }
            }
        }
        renderer.finish(&mut text);
        self.write(&text).await
    }

    pub(super) async fn write(&mut self, text: &str) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.progress.make_way();
        let writing = async {
            self.stdout.write_all(text.as_bytes()).await?;
            self.stdout.flush().await
        };
        match writing.await {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.is_closed = true,
            Err(error) => return Err(Error::invalid("could not write the result").with_detail(error)),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Waits for a write that a cancelled statement left under way.
    pub(super) async fn settle(&mut self) {
        // A lasting failure shows at the next write.
        let _ = self.stdout.flush().await;
    }
}

fn row_count(rows: u64) -> String {
    if rows == 1 { "1 row".to_owned() } else { format!("{rows} rows") }
}
