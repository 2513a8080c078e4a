//! A topic as a table, and as of pinned offsets.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;
use prost::Message;
use skein_api::{
    Declaration, FieldPath, FilterSupport, PinnedTable, Predicate, Result, Scan, ScanRequest, Table, Top,
};
use skein_proto::kafka::{Newest, OffsetRange, Recipe};
use skein_records::{Format, Lookup, VALUE_COLUMN};

use crate::connector::Services;
use crate::history::{self, Link};
use crate::metadata;
use crate::narrow::{
    Condition, Coordinate, TimeSpan, are_timed_by_broker, cut, narrow, narrow_by_time, span, total_span,
};
use crate::options::{Decoding, TableOptions};
use crate::scan::{Plan, encode_split};
use crate::shape::TopicShape;

/// How many partitions EXPLAIN shows the offsets of.
const PARTITIONS_SHOWN: usize = 8;

#[derive(Clone)]
pub(crate) struct TopicTable {
    services: Arc<Services>,
    pub(crate) name: String,
    pub(crate) shape: Arc<TopicShape>,
    pub(crate) has_json_structs: bool,
    link: Option<Link>,
    /// That of values.
    subject: Option<String>,
    schema: SchemaRef,
    /// The first columns of `schema`.
    of_values: Fields,
    sql_types: HashMap<String, &'static str>,
    is_discovered: bool,
    max_time_disorder: Option<i64>,
    recipe: Recipe,
}

impl TopicTable {
    pub(crate) fn new(
        services: Arc<Services>,
        name: String,
        options: &TableOptions,
        shape: TopicShape,
        link: Option<Link>,
    ) -> Result<Self> {
        let of_values = shape.value.columns()?.fields;
        let is_free = |name: &str| of_values.find(name).is_none();
        let others = metadata::columns(&shape.key, options.header_value_type.clone())?;
        let others = others.into_iter().filter(|column| is_free(column.name())).map(Arc::new);
        let schema = Arc::new(Schema::new(of_values.iter().cloned().chain(others).collect::<Fields>()));
        let mut sql_types = shape.value.sql_types()?;
        if is_free(metadata::KEY) && shape.key.is_scalar()? {
            sql_types.extend(
                shape.key.sql_types()?.remove(VALUE_COLUMN).map(|its| (metadata::KEY.to_owned(), its)),
            );
        }
        let keys_are_guessed =
            matches!(options.key, Decoding::Detected(_)) && !matches!(shape.key, Format::Registered(_));
        let recipe = Recipe {
            topic: options.topic.clone(),
            shape: shape.encode()?.into(),
            error_policy: options.error_policy.into(),
            keys_are_guessed,
            ..Recipe::default()
        };
        Ok(Self {
            services,
            name,
            shape: Arc::new(shape),
            has_json_structs: options.has_json_structs(),
            link,
            subject: match &options.value {
                Decoding::Subject(choice) | Decoding::Detected(choice) => Some(choice.name.clone()),
                _ => None,
            },
            schema,
            of_values,
            sql_types,
            is_discovered: options.is_discovered,
            max_time_disorder: options.max_time_disorder,
            recipe,
        })
    }

    /// The same table, knowing also the versions of its subject that do not shape it.
    pub(crate) async fn with_every_version(&self) -> Result<Self> {
        let (mut table, mut shape) = (self.clone(), TopicShape::clone(&self.shape));
        if let (Format::Registered(subject), Some(name)) = (&mut shape.value, &self.subject)
            && subject.lookup == Lookup::Latest
        {
            let others = self.services.registry()?.versions(name).await?;
            subject.versions.splice(..0, others);
        }
        table.recipe.shape = shape.encode()?.into();
        table.shape = Arc::new(shape);
        Ok(table)
    }

    pub(crate) fn plan(&self) -> Result<Plan> {
        Plan::new(Arc::clone(&self.services), &self.recipe)
    }

    fn is_of_values(&self, column: &str) -> bool {
        self.of_values.find(column).is_some()
    }

    pub(crate) fn coordinate(&self, path: &FieldPath) -> Option<Coordinate> {
        metadata::coordinate(path).filter(|_| !path.0.first().is_some_and(|column| self.is_of_values(column)))
    }

    pub(crate) fn condition(&self, filter: &Expr) -> Condition {
        let read = |predicate| Condition::of(&predicate, &|path| self.coordinate(path));
        Predicate::of(filter).map_or(Condition::Unknown, read)
    }

    /// How to find the top rows from the ends of `ranges`, if they lie there and that saves anything.
    async fn newest(&self, top: Option<&Top>, ranges: &[OffsetRange]) -> Result<Option<Newest>> {
        let Some((field, rows)) = top.map(|top| (&top.field, top.rows as u64)) else { return Ok(None) };
        let has_each_partition_once = ranges.is_sorted_by(|a, b| a.partition < b.partition);
        if !has_each_partition_once || ranges.iter().all(|range| span(range) <= rows) {
            return Ok(None);
        }
        let (cluster, topic) = (&self.services.cluster, &self.recipe.topic);
        Ok(match self.coordinate(field) {
            Some(Coordinate::Offset) => Some(Newest { rows, by_time: false }),
            Some(Coordinate::Time) => {
                let is_ordered =
                    self.max_time_disorder.is_some() || are_timed_by_broker(cluster, topic, ranges).await?;
                is_ordered.then_some(Newest { rows, by_time: true })
            }
            Some(Coordinate::Partition) | None => None,
        })
    }
}

#[async_trait]
impl Table for TopicTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn is_hidden(&self, column: &str) -> bool {
        metadata::is_reserved(column) || !(self.is_discovered || self.is_of_values(column))
    }

    fn declaration(&self, column: &str) -> Declaration {
        Declaration { sql_type: self.sql_types.get(column).map(|name| (*name).to_owned()), default: None }
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        if let Some(link) = &self.link {
            return history::pin(self, link).await;
        }
        let partitions = self.services.cluster.committed_ranges(&self.recipe.topic).await?;
        Ok(Arc::new(PinnedTopic { table: self.clone(), partitions }))
    }

    fn pin_like(&self, other: &dyn PinnedTable) -> Option<Arc<dyn PinnedTable>> {
        let Some(other) = (other as &dyn Any).downcast_ref::<PinnedTopic>() else {
            return history::pin_like(self, self.link.as_ref()?, other);
        };
        let partitions = (other.table.recipe.topic == self.recipe.topic).then(|| other.partitions.clone())?;
        Some(Arc::new(PinnedTopic { table: self.clone(), partitions }))
    }
}

pub(crate) struct PinnedTopic {
    pub(crate) table: TopicTable,
    /// From each log start, or the end of its history, to its last stable offset.
    pub(crate) partitions: Vec<OffsetRange>,
}

#[async_trait]
impl PinnedTable for PinnedTopic {
    fn version(&self) -> String {
        let shown = self.partitions.iter().take(PARTITIONS_SHOWN);
        let shown: Vec<_> =
            shown.map(|range| format!("{}:{}..{}", range.partition, range.start, range.end)).collect();
        match self.partitions.len() - shown.len() {
            0 => format!("offsets {}", shown.join(", ")),
            more => format!("offsets {} and {more} more", shown.join(", ")),
        }
    }

    fn row_count(&self) -> Precision<usize> {
        estimate_rows(&self.partitions)
    }

    fn filter_support(&self, filter: &Expr) -> FilterSupport {
        match self.table.condition(filter) {
            condition if condition.is_exact() => FilterSupport::Exact,
            condition if condition.can_narrow() => FilterSupport::Superset,
            _ => FilterSupport::NotTaken,
        }
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let table = &self.table;
        let conditions: Vec<_> = request.filters.iter().map(|filter| table.condition(filter)).collect();
        let ranges = self.partitions.iter().flat_map(|&retained| narrow(retained, &conditions)).collect();
        let (cluster, topic, times) =
            (&table.services.cluster, &table.recipe.topic, TimeSpan::of(&conditions));
        let ranges = narrow_by_time(cluster, topic, ranges, times, table.max_time_disorder).await?;

        let newest = table.newest(request.top.as_ref(), &ranges).await?;
        let splits = match request.limit {
            _ if newest.is_some() => ranges.chunks(1).map(encode_split).collect(),
            // Each reader would fetch the whole limit, so more of them is only more work.
            Some(limit) if (limit as u64) < total_span(&ranges) => vec![encode_split(&ranges)],
            _ => cut(&ranges, request.parallelism).chunks(1).map(encode_split).collect(),
        };
        let partitions = ranges.chunk_by(|a, b| a.partition == b.partition).count();
        let mut notes = vec![
            ("partitions", format!("{partitions}/{}", self.partitions.len())),
            ("offsets", format!("{}/{}", total_span(&ranges), total_span(&self.partitions))),
        ];
        notes.extend(newest.map(|newest| ("newest", newest.rows.to_string())));
        Ok(Scan {
            counts: Vec::new(),
            recipe: Recipe { newest, ..table.recipe.clone() }.encode_to_vec().into(),
            splits,
            statistics: Statistics::new_unknown(&request.schema).with_num_rows(estimate_rows(&ranges)),
            notes,
        })
    }
}

/// Never exact: markers, aborted, compacted and dropped records all take an offset but give no row.
pub(crate) fn estimate_rows(ranges: &[OffsetRange]) -> Precision<usize> {
    Precision::Inexact(usize::try_from(total_span(ranges)).unwrap_or(usize::MAX))
}
