//! One login, as `sqllogictest` wants to see it.

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use async_trait::async_trait;
use futures::TryStreamExt;
use skein::Client;
use skein_api::{Error, Result};
use skein_runtime::{ADMIN, Outcome};
use sqllogictest::{AsyncDB, ColumnType, DBOutput};

use crate::server::{PASSWORD, Server};

pub(crate) struct Session(Client);

impl Session {
    pub(crate) async fn open(server: &Server) -> Result<Self> {
        let mut client = Client::connect(&server.url).await?;
        client.log_in(ADMIN, &PASSWORD.into()).await?;
        Ok(Self(client))
    }
}

#[async_trait]
impl AsyncDB for Session {
    type Error = Error;
    type ColumnType = Letter;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<Letter>> {
        let rows = match self.0.run(sql).await? {
            Outcome::Done(written) => return Ok(DBOutput::StatementComplete(written)),
            Outcome::Rows(rows) => rows,
        };
        let types = rows.schema.fields().iter().map(|field| Letter::of(field.data_type())).collect();
        let batches: Vec<RecordBatch> = rows.batches.try_collect().await?;
        let rows: Result<Vec<_>, _> = batches.iter().map(cells).collect();
        Ok(DBOutput::Rows { types, rows: rows.map_err(|error| Error::internal(error.to_string()))?.concat() })
    }

    async fn shutdown(&mut self) {}
}

fn cells(batch: &RecordBatch) -> Result<Vec<Vec<String>>, ArrowError> {
    let options = FormatOptions::new().with_null("NULL");
    let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    let cell = |text: String| if text.is_empty() { "(empty)".to_owned() } else { text };
    let row = |row| columns.iter().map(|column| column.value(row).try_to_string().map(cell)).collect();
    (0..batch.num_rows()).map(row).collect()
}

/// A column's type in a `query` line: Boolean, Integer, Numeric, Real, Text, Date or time, or `?`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Letter(char);

impl Letter {
    fn of(data_type: &DataType) -> Self {
        Self(match data_type {
            DataType::Boolean => 'B',
            DataType::Decimal128(..) | DataType::Decimal256(..) => 'N',
            DataType::Utf8 => 'T',
            _ if data_type.is_integer() => 'I',
            _ if data_type.is_floating() => 'R',
            _ if data_type.is_temporal() => 'D',
            _ => '?',
        })
    }
}

impl ColumnType for Letter {
    fn from_char(letter: char) -> Option<Self> {
        "BINRTD?".contains(letter).then_some(Self(letter))
    }

    fn to_char(&self) -> char {
        self.0
    }
}
