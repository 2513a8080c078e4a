//! What `CREATE TABLE` and `REFRESH` learn of a topic, and how it is stored.

use arrow::datatypes::{Fields, Schema};
use serde::{Deserialize, Serialize};
use skein_api::{Error, ErrorKind, Result, Shape};
use skein_proto::kafka::OffsetRange;
use skein_records::{Format, JsonInference, RegisteredSchema};

use crate::broker::{Connection, Consumer, Prefetch, Record, RecordSource, unblock};
use crate::catalog::Services;
use crate::metadata::is_metadata;
use crate::options::{TableOptions, ValueMode};

const VERSION: u32 = 1;

/// How many of a topic's newest offsets JSON columns are inferred from. The wider sample is for
/// when the first holds only tombstones, or aborted records.
const SAMPLE_OFFSETS: [usize; 2] = [1_000, 100_000];
const SAMPLE_BYTES: usize = 16 << 20;

/// Stored as JSON. A field that is added needs a default; any other change, a new version.
#[derive(Serialize, Deserialize)]
pub(crate) struct TopicShape {
    version: u32,
    pub(crate) value: Format,
}

impl TopicShape {
    pub(crate) async fn discover(
        services: &Services,
        options: &TableOptions,
        declared: Option<&Schema>,
    ) -> Result<Self> {
        let topic = &options.topic;
        // A mistyped topic would otherwise be reported as a missing subject.
        services.cluster.check_exists(topic).await?;
        let value = match (&options.values, declared) {
            (ValueMode::Schema { subject, .. }, _) => {
                Format::Registered(latest_schema(services, subject).await?)
            }
            (ValueMode::Json, Some(declared)) => Format::Json(declared.fields().clone()),
            (ValueMode::Json, None) => Format::Json(infer_columns(services, topic).await?),
            (ValueMode::Binary, _) => Format::Binary,
            (ValueMode::String, _) => Format::String,
        };
        if let Some(field) = value.columns()?.fields().iter().find(|field| is_metadata(field.name())) {
            return Err(Error::invalid(format!(
                "values of topic {topic:?} have a field named {:?}",
                field.name()
            ))
            .with_detail("That name belongs to a metadata column of every topic table."));
        }
        Ok(Self { version: VERSION, value })
    }

    pub(crate) fn encode(&self) -> Result<Shape> {
        let json = serde_json::to_vec(self);
        json.map(Shape)
            .map_err(|error| Error::internal("could not store the table's shape").with_detail(error))
    }

    pub(crate) fn decode(json: &[u8]) -> Result<Self> {
        let unreadable = || {
            Error::internal("could not read the table's stored shape").with_hint("Run REFRESH on the table.")
        };
        match serde_json::from_slice::<Self>(json) {
            Ok(shape) if shape.version == VERSION => Ok(shape),
            Ok(shape) => {
                Err(unreadable().with_detail(format!("Its version, {}, is unknown.", shape.version)))
            }
            Err(error) => Err(unreadable().with_detail(error)),
        }
    }
}

async fn latest_schema(services: &Services, subject: &str) -> Result<RegisteredSchema> {
    services.registry()?.latest(subject).await.map_err(|error| match error.kind() {
        ErrorKind::NotFound => error.with_hint(
            "Name the subject with schema_subject or, if the topic has no schema, set value_decode_mode to \
             'json', 'string' or 'binary'.",
        ),
        _ => error,
    })
}

async fn infer_columns(services: &Services, topic: &str) -> Result<Fields> {
    let retained = services.cluster.committed_ranges(topic).await?;
    for offsets in SAMPLE_OFFSETS {
        let (connection, topic) = (services.cluster.connection().clone(), topic.to_owned());
        let newest = newest(&retained, offsets);
        let columns = unblock(move || sample(&connection, &topic, &newest, offsets)).await?;
        if !columns.is_empty() {
            return Ok(columns);
        }
    }
    Err(Error::invalid(format!("could not infer columns for topic {topic:?}"))
        .with_detail("None of its newest records is a JSON object with a key.")
        .with_hint("Declare the columns after the table's name, or set value_decode_mode = 'string'."))
}

/// About so many offsets in all, taken evenly from the ends of the partitions that have any.
fn newest(retained: &[OffsetRange], offsets: usize) -> Vec<OffsetRange> {
    let filled = || retained.iter().filter(|range| range.start < range.end);
    let each = offsets.div_ceil(filled().count().max(1)) as u64;
    filled()
        .map(|range| OffsetRange {
            start: range.start.max(range.end.saturating_sub_unsigned(each)),
            ..*range
        })
        .collect()
}

fn sample(connection: &Connection, topic: &str, ranges: &[OffsetRange], records: usize) -> Result<Fields> {
    let mut source = Consumer::open(connection, topic, ranges, Prefetch { bytes: SAMPLE_BYTES, records })?;
    let mut inference = JsonInference::default();
    let mut bytes = 0;
    while !source.is_finished() && bytes < SAMPLE_BYTES {
        source.poll(|record| {
            if let Some(value) = record.value().filter(|_| bytes < SAMPLE_BYTES) {
                inference.observe(value);
                bytes += value.len();
            }
            Ok(())
        })?;
    }
    Ok(inference.columns())
}
