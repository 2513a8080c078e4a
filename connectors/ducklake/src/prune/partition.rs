//! What a file's partition values say of a column.
//!
//! Unlike Iceberg's, `year`, `month`, `day` and `hour` are parts of a date: a month is 1 to 12. Those
//! of a `timestamptz` are in the time zone of whoever wrote the file, which nothing records.

use std::collections::BTreeMap;

use arrow::datatypes::DataType;
use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta, Timelike};
use datafusion::common::ScalarValue;
use skein_api::{FieldPath, Result};
use skein_files::Bounds;

use super::{Evidence, bucket};
use crate::database::Transaction;
use crate::schema::Column;
use crate::table::DuckLakeTable;
use crate::text;

/// More than any zone has ever been from UTC.
const WIDEST_OFFSET: TimeDelta = TimeDelta::hours(16);

/// The values of one column's transforms.
#[derive(Default)]
pub(super) struct Partition {
    identity: Option<ScalarValue>,
    /// The year, month, day and hour.
    parts: [Option<i64>; 4],
    /// How many buckets there are, and which this is.
    buckets: Vec<(u32, u32)>,
}

pub(super) async fn load(
    transaction: &dyn Transaction,
    table: &DuckLakeTable,
    columns: &BTreeMap<FieldPath, &Column>,
    ids: &str,
) -> Result<Evidence<Partition>> {
    let sql = format!(
        "SELECT f.data_file_id, c.column_id, c.transform, v.partition_value, f.mapping_id IS NOT NULL \
         FROM ducklake_partition_column c \
         JOIN ducklake_data_file f ON f.table_id = c.table_id AND f.partition_id = c.partition_id \
         JOIN ducklake_file_partition_value v \
         ON v.data_file_id = f.data_file_id AND v.partition_key_index = c.partition_key_index \
         WHERE c.table_id = {} AND c.column_id IN ({ids}) AND {}",
        table.entry.id,
        table.snapshot.sees("f")
    );
    let rows: Vec<(i64, i32, String, Option<String>, bool)> = transaction.select(&sql, &[]).await?;
    let mut partitions = Evidence::<Partition>::new();
    for (file, id, transform, value, was_added) in rows {
        let Some(column) = columns.values().find(|column| column.id == id) else { continue };
        let partition = partitions.entry((file, id)).or_default();
        if let Some(position) = ["year", "month", "day", "hour"].iter().position(|part| *part == transform) {
            partition.parts[position] = value.and_then(|value| value.parse().ok());
        } else if transform == "identity" && !was_added {
            // That of an added file is a folder's name as it stands, and `added` has read it already.
            partition.identity = value.map_or(Some(ScalarValue::Null), |value| text::parse(&value, column));
        } else if !table.columns.was_promoted(column) {
            let count =
                transform.strip_prefix("bucket(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
            partition.buckets.extend(count.zip(value.and_then(|value| value.parse().ok())));
        }
    }
    Ok(partitions)
}

impl Partition {
    pub(super) fn bounds(&self, column: &Column) -> Option<Bounds> {
        if let Some(value) = &self.identity {
            return Some(Bounds::of_constant(value));
        }
        let (start, end) = self.period()?;
        let slack = if is_zoned(column) { WIDEST_OFFSET } else { TimeDelta::zero() };
        let (first, end) = (start.checked_sub_signed(slack)?, end.checked_add_signed(slack)?);
        let bound = |moment: NaiveDateTime, before: i64| match column.data_type() {
            DataType::Date32 => {
                let days = (moment.and_utc().timestamp() - before).div_euclid(86_400);
                Some(ScalarValue::Date32(Some(days.try_into().ok()?)))
            }
            DataType::Timestamp(_, zone) if column.declared == "timestamp_ns" => {
                let nanos = moment.and_utc().timestamp_nanos_opt()? - before;
                Some(ScalarValue::TimestampNanosecond(Some(nanos), zone.clone()))
            }
            DataType::Timestamp(_, zone) => Some(ScalarValue::TimestampMicrosecond(
                Some(moment.and_utc().timestamp_micros() - before),
                zone.clone(),
            )),
            _ => None,
        };
        let (lower, upper) = (bound(first, 0), bound(end, 1));
        Some(Bounds { may_have_null: false, may_have_value: true, may_have_nan: false, lower, upper })
    }

    /// When it starts and ends, going by the year and as many of the finer parts as follow unbroken.
    fn period(&self) -> Option<(NaiveDateTime, NaiveDateTime)> {
        let known = self.parts.iter().map_while(|part| u32::try_from((*part)?).ok());
        let start = |year: u32, month, day, hour| {
            NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day)?.and_hms_opt(hour, 0, 0)
        };
        let months =
            |start: NaiveDateTime, count| Some((start, start.checked_add_months(Months::new(count))?));
        let hours =
            |start: NaiveDateTime, count| Some((start, start.checked_add_signed(TimeDelta::hours(count))?));
        match *Vec::from_iter(known) {
            [year] => months(start(year, 1, 1, 0)?, 12),
            [year, month] => months(start(year, month, 1, 0)?, 1),
            [year, month, day] => hours(start(year, month, day, 0)?, 24),
            [year, month, day, hour] => hours(start(year, month, day, hour)?, 1),
            _ => None,
        }
    }

    /// By the transforms that keep no order.
    pub(super) fn may_hold(&self, column: &Column, value: &ScalarValue) -> bool {
        let is_in_buckets = bucket::hash(column, value).is_none_or(|hash| {
            self.buckets
                .iter()
                .all(|&(count, bucket)| hash.checked_rem(count).is_none_or(|its| its == bucket))
        });
        let has_parts = moment(value).filter(|_| !is_zoned(column)).is_none_or(|at| {
            let its = [at.year().into(), at.month().into(), at.day().into(), i64::from(at.hour())];
            self.parts.iter().zip(its).all(|(part, its)| part.is_none_or(|part| part == its))
        });
        is_in_buckets && has_parts
    }
}

fn is_zoned(column: &Column) -> bool {
    matches!(column.data_type(), DataType::Timestamp(_, Some(_)))
}

fn moment(value: &ScalarValue) -> Option<DateTime<chrono::Utc>> {
    match *value {
        ScalarValue::Date32(Some(days)) => DateTime::from_timestamp(i64::from(days) * 86_400, 0),
        ScalarValue::TimestampMicrosecond(Some(micros), _) => DateTime::from_timestamp_micros(micros),
        ScalarValue::TimestampNanosecond(Some(nanos), _) => Some(DateTime::from_timestamp_nanos(nanos)),
        _ => None,
    }
}
