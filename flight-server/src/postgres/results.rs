//! A result on its way to the client, row by row.

use arrow::array::{Array, LargeBinaryArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use bytes::{BufMut, BytesMut};
use futures::{StreamExt, TryStreamExt};
use pgwire::messages::data::{DataRow, FieldDescription, RowDescription};
use pgwire::messages::extendedquery::PortalSuspended;
use skein_api::{BatchStream, Error};
use skein_runtime::{PgType, Rows};
use tokio_util::sync::CancellationToken;

use super::cells::{Format, cells};
use super::connection::Connection;
use super::failure::Answer;
use super::wire::without_nul;
use crate::values::{in_slices, unprintable};

#[derive(Clone)]
pub(super) struct Columns(pub(super) SchemaRef);

impl Columns {
    pub(super) fn description(&self, formats: &[Format]) -> Answer<RowDescription> {
        let formats = Format::for_each(formats, self.count()? as usize)?;
        let fields = self.0.fields().iter().zip(self.types()).zip(formats).map(|((field, of), format)| {
            FieldDescription::new(
                without_nul(field.name()),
                0,
                0,
                of.oid(),
                of.size(),
                of.modifier,
                format as i16,
            )
        });
        Ok(RowDescription::new(fields.collect()))
    }

    pub(super) fn have_same_types(&self, others: &Self) -> bool {
        self.types().map(PgType::oid).eq(others.types().map(PgType::oid))
    }

    fn types(&self) -> impl Iterator<Item = PgType> {
        self.0.fields().iter().map(|field| PgType::of(field.data_type()))
    }

    fn count(&self) -> Answer<i16> {
        column_count(self.0.fields().len())
    }
}

pub(super) fn column_count(count: usize) -> Answer<i16> {
    let too_many =
        |_| Error::limit_exceeded(format!("PostgreSQL's protocol takes at most {} columns", i16::MAX));
    Ok(i16::try_from(count).map_err(too_many)?)
}

/// Dropping it cancels the query.
pub(super) struct Cursor {
    pub(super) columns: Columns,
    batches: BatchStream,
    /// What the last fetch had no room for.
    rest: Option<RecordBatch>,
    stop: CancellationToken,
    zone: String,
}

impl Cursor {
    pub(super) fn new(rows: Rows, stop: CancellationToken, zone: String) -> Self {
        Self {
            columns: Columns(rows.schema),
            batches: in_slices(rows.batches).fuse().boxed(),
            rest: None,
            stop,
            zone,
        }
    }
}

impl Connection<'_> {
    /// Sends all that is left, or `most`, and says which.
    pub(super) async fn send_rows(
        &mut self,
        cursor: &mut Cursor,
        formats: &[Format],
        most: Option<usize>,
    ) -> Answer<()> {
        let count = cursor.columns.count()?;
        let formats = Format::for_each(formats, count as usize)?;
        let (mut sent, mut row) = (0, DataRow::new(BytesMut::new(), count));
        while Some(sent) != most {
            let next = match cursor.rest.take() {
                Some(rest) => Some(rest),
                None => self.attend(cursor.batches.try_next(), &cursor.stop).await?,
            };
            let Some(batch) = next else { return self.complete("SELECT", sent as u64) };
            let rows = batch.num_rows().min(most.map_or(usize::MAX, |most| most - sent));
            cursor.rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));

            let columns = batch.columns().iter().zip(&formats);
            let columns =
                columns.map(|(column, format)| cells(&column.slice(0, rows), *format, &cursor.zone));
            let columns = columns.collect::<Result<Vec<_>, _>>().map_err(unprintable)?;
            for index in 0..rows {
                row.data.clear();
                columns.iter().for_each(|column| put_value(column, index, &mut row.data));
                self.wire.send(&row)?;
                self.wire.flush_if_full().await?;
            }
            sent += rows;
        }
        self.wire.send(&PortalSuspended::new())
    }
}

/// After its length. One too long for that makes its message too long as well.
pub(super) fn put_value(values: &LargeBinaryArray, index: usize, out: &mut impl BufMut) {
    if values.is_null(index) {
        out.put_i32(-1);
    } else {
        out.put_i32(values.value_length(index) as i32);
        out.put_slice(values.value(index));
    }
}
