//! An external table as one statement has it: its catalog, table, cursor and reader in one.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::common::Statistics;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{
    BatchStream, Catalog, Cursor, Declaration, Error, ExternalConfig, PinnedTable, ReadContext, Result, Scan,
    ScanRequest, Split, SplitReader, Table, TableRequest, TableWriter,
};
use skein_proto::kafka::{ErrorPolicy, OffsetRange};
use skein_records::Format;

use super::columns::{asks_for_errors, hidden};
use super::controls::{Controls, SIZE, START_ID, TIMEOUT};
use super::options::format;
use crate::broker::{Cluster, NO_END, Record, RecordSource, commit};
use crate::connector::Services;
use crate::narrow::span;
use crate::options::{connection, declared_fields};
use crate::scan::{self, Plan, Worker, decode_splits, encode_split};
use crate::shape::TopicShape;
use crate::table::estimate_rows;

pub(crate) fn open(config: &ExternalConfig) -> Result<Arc<dyn Catalog>> {
    let options = &config.options;
    let format = format(options, declared_fields(&config.columns))?;
    let declared = format.columns()?.fields;
    let hidden = hidden(Controls::default()).map(|(field, _)| Arc::new(field));
    let cluster = Cluster::new(connection(options, "brokers", config.allows_ambient_credentials)?);
    let topic = options.require("topic")?.to_owned();
    Ok(Arc::new(ExternalTable(Arc::new(Reading {
        services: Arc::new(Services {
            name: topic.clone(),
            cluster,
            registry: None,
            lake: Default::default(),
        }),
        topic,
        partition: options.integer("partition").and_then(|number| number.try_into().ok()).unwrap_or_default(),
        group: options.require("group")?.to_owned(),
        autocommit: options.flag("autocommit"),
        schema: Arc::new(Schema::new(declared.iter().cloned().chain(hidden).collect::<Fields>())),
        declared,
        sql_types: format.sql_types()?,
        format,
        controls: OnceLock::new(),
        is_started: AtomicBool::new(false),
        reached: OnceLock::new(),
    }))))
}

#[derive(Clone)]
struct ExternalTable(Arc<Reading>);

struct Reading {
    services: Arc<Services>,
    topic: String,
    partition: i32,
    group: String,
    autocommit: bool,
    format: Format,
    declared: Fields,
    sql_types: HashMap<String, &'static str>,
    schema: SchemaRef,
    controls: OnceLock<Controls>,
    is_started: AtomicBool,
    reached: OnceLock<i64>,
}

impl Reading {
    fn controls(&self) -> Result<Controls> {
        self.controls.get().copied().map_or_else(|| Controls::of(&[], self.autocommit), Ok)
    }

    async fn commit(&self, next: i64) -> Result<()> {
        commit(self.services.cluster.connection(), &self.group, &self.topic, self.partition, next).await
    }

    async fn rows(self: Arc<Self>, range: OffsetRange, context: ReadContext) -> Result<BatchStream> {
        if !self.autocommit {
            self.commit(range.start).await?;
        }
        let controls = self.controls()?;
        let parts = hidden(controls);
        let plan = Plan {
            services: Arc::clone(&self.services),
            topic: self.topic.clone(),
            shape: TopicShape::new(self.format.clone(), Format::String),
            error_policy: if asks_for_errors(&context.schema) {
                ErrorPolicy::FillNull
            } else {
                ErrorPolicy::Fail
            },
            keys_are_guessed: false,
            parts: Box::new(move |path| {
                Some(parts.iter().find(|(field, _)| path == [field.name().as_str()])?.1)
            }),
        };
        // A LIMIT above stops the stream by dropping it. To end early would claim that all was read.
        let context =
            ReadContext { limit: usize::try_from(controls.size).ok().filter(|&size| size > 0), ..context };
        let last = Arc::new(OnceLock::new());
        let noted = Arc::clone(&last);
        let batches = scan::start(Arc::new(plan), span(&range), &context, move |worker, source| {
            if let Some(offset) = read(worker, source, range, controls)? {
                noted.get_or_init(|| offset);
            }
            Ok(())
        })?;
        let advance = stream::try_unfold(batches, move |mut batches| {
            let (reading, last) = (Arc::clone(&self), Arc::clone(&last));
            async move {
                let batch = batches.try_next().await?;
                if let (None, Some(&last)) = (&batch, last.get()) {
                    reading.reached.get_or_init(|| last);
                }
                Ok(batch.map(|batch| (batch, batches)))
            }
        });
        Ok(advance.boxed())
    }
}

/// Returns the offset of the last message read.
fn read(
    worker: &mut Worker,
    source: &mut impl RecordSource,
    range: OffsetRange,
    controls: Controls,
) -> Result<Option<i64>> {
    let patience = controls
        .timeout
        .filter(|&seconds| seconds > 0)
        .map(|seconds| Duration::from_secs(seconds.unsigned_abs()));
    let mut last = None;
    source.start(&[range])?;
    while !source.is_finished() && worker.rows_wanted() > 0 {
        worker.poll(source, |record| last = Some(record.offset()))?;
        if let Some(patience) = patience
            && source.has_been_idle(patience)?
        {
            break;
        }
    }
    Ok(last)
}

#[async_trait]
impl Catalog for ExternalTable {
    async fn list_tables(&self, _namespace: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        if request.version.is_some() {
            return Err(Error::unsupported(format!(
                "table \"{}\" is a topic, and has no past versions",
                request.path
            )));
        }
        Ok(Arc::new(self.clone()))
    }

    fn reader(&self, _recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Table for ExternalTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.0.schema)
    }

    fn is_hidden(&self, column: &str) -> bool {
        self.0.declared.find(column).is_none()
    }

    fn declaration(&self, column: &str) -> Declaration {
        Declaration { sql_type: self.0.sql_types.get(column).map(|name| (*name).to_owned()), default: None }
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        let (Reading { services, topic, partition, autocommit, .. }, controls) =
            (&*self.0, self.0.controls()?);
        let partitions = services.cluster.committed_ranges(topic).await?;
        let retained = partitions.iter().find(|range| range.partition == *partition).ok_or_else(|| {
            Error::not_found(format!("topic {topic:?} has no partition {partition}"))
                .with_detail(format!("It has {}, numbered from 0.", partitions.len()))
        })?;
        let start = controls.first_offset(retained, *autocommit)?;
        Ok(Arc::new(Position {
            unread: OffsetRange { start, ..*retained },
            follows: controls.timeout.is_some(),
        }))
    }

    fn cursor(&self) -> Option<Arc<dyn Cursor>> {
        Some(Arc::new(self.clone()))
    }

    fn writer(&self) -> Result<Arc<dyn TableWriter>> {
        Err(Error::unsupported("a Kafka external table is read-only"))
    }
}

#[async_trait]
impl Cursor for ExternalTable {
    fn is_control(&self, column: &str) -> bool {
        [START_ID, SIZE, TIMEOUT].contains(&column)
    }

    fn set_controls(&self, controls: &[(String, i128)]) -> Result<()> {
        let controls = Controls::of(controls, self.0.autocommit)?;
        self.0.controls.set(controls).map_err(|_| scanned_twice())
    }

    fn reached(&self) -> Option<i64> {
        self.0.reached.get().copied()
    }

    async fn acknowledge(&self) {
        if let Some(last) = self.reached().filter(|_| self.0.autocommit)
            && let Err(error) = self.0.commit(last + 1).await
        {
            tracing::warn!(error = ?error.paragraph(), "a group's offset was not committed");
        }
    }
}

impl SplitReader for ExternalTable {
    fn read(&self, splits: Vec<Split>, context: ReadContext) -> Result<BatchStream> {
        let Some(range) = decode_splits(splits)?.pop() else { return Ok(stream::empty().boxed()) };
        if self.0.is_started.swap(true, Ordering::Relaxed) {
            return Err(scanned_twice());
        }
        Ok(stream::once(Arc::clone(&self.0).rows(range, context)).try_flatten().boxed())
    }
}

fn scanned_twice() -> Error {
    Error::unsupported("a statement can scan a Kafka external table only once")
        .with_hint("Insert its rows into a table first.")
}

/// Where a read starts, and how far the partition went when it was planned.
struct Position {
    unread: OffsetRange,
    /// Whether the read goes on past there.
    follows: bool,
}

#[async_trait]
impl PinnedTable for Position {
    fn version(&self) -> String {
        let OffsetRange { partition, start, end } = self.unread;
        format!("offsets {partition}:{start}..{}", if self.follows { String::new() } else { end.to_string() })
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let end = if self.follows { NO_END } else { self.unread.end };
        Ok(Scan {
            counts: Vec::new(),
            recipe: Vec::new().into(),
            splits: vec![encode_split(&[OffsetRange { end, ..self.unread }])],
            statistics: Statistics::new_unknown(&request.schema).with_num_rows(estimate_rows(&[self.unread])),
            notes: Vec::new(),
        })
    }
}
