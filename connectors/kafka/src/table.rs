//! A topic as a table, and as of pinned offsets.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;
use prost::Message;
use skein_api::{FilterSupport, PinnedTable, Predicate, Result, Scan, ScanRequest, Shape, Split, Table};
use skein_proto::kafka::{OffsetRange, Recipe};

use crate::catalog::Services;
use crate::metadata;
use crate::options::{TableOptions, ValueMode};
use crate::scan::ranges::{can_narrow, cut, narrow, span, total_span};
use crate::shape::TopicShape;

/// How many partitions EXPLAIN shows the offsets of.
const PARTITIONS_SHOWN: usize = 8;

pub(crate) struct TopicTable {
    services: Arc<Services>,
    schema: SchemaRef,
    recipe: Recipe,
}

impl TopicTable {
    pub(crate) fn new(services: Arc<Services>, options: TableOptions, shape: Shape) -> Result<Self> {
        let mut fields = TopicShape::decode(&shape.0)?.value.columns()?.fields().to_vec();
        fields.extend(metadata::columns(options.key_type, options.header_value_type).map(Arc::new));
        let recipe = Recipe {
            topic: options.topic,
            shape: shape.0.into(),
            error_policy: options.error_policy.into(),
            prefixed: matches!(options.values, ValueMode::Schema { prefixed: true, .. }),
        };
        Ok(Self { services, schema: Arc::new(Schema::new(fields)), recipe })
    }
}

#[async_trait]
impl Table for TopicTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn is_hidden(&self, column: &str) -> bool {
        metadata::is_metadata(column)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        let partitions = self.services.cluster.committed_ranges(&self.recipe.topic).await?;
        Ok(Arc::new(PinnedTopic { recipe: self.recipe.clone(), partitions }))
    }
}

struct PinnedTopic {
    recipe: Recipe,
    /// From each log start to its last stable offset.
    partitions: Vec<OffsetRange>,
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
        match Predicate::of(filter) {
            Some(predicate) if can_narrow(&predicate) => FilterSupport::Superset,
            _ => FilterSupport::NotTaken,
        }
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let predicates: Vec<_> = request.filters.iter().filter_map(Predicate::of).collect();
        let ranges: Vec<_> =
            self.partitions.iter().flat_map(|&retained| narrow(retained, &predicates)).collect();
        // Each reader would fetch the whole limit, so more of them is only more work.
        let limited = request.limit.is_some_and(|limit| (limit as u64) < total_span(&ranges));
        let pieces = cut(&ranges, if limited { 1 } else { request.parallelism });
        let partitions = ranges.chunk_by(|a, b| a.partition == b.partition).count();
        Ok(Scan {
            recipe: self.recipe.encode_to_vec().into(),
            splits: pieces
                .iter()
                .map(|range| Split { body: range.encode_to_vec().into(), weight: span(range) })
                .collect(),
            statistics: Statistics::new_unknown(&request.schema).with_num_rows(estimate_rows(&ranges)),
            notes: vec![
                ("partitions", format!("{partitions}/{}", self.partitions.len())),
                ("offsets", format!("{}/{}", total_span(&ranges), total_span(&self.partitions))),
            ],
        })
    }
}

/// Never exact: markers, aborted, compacted and dropped records all take an offset but give no row.
fn estimate_rows(ranges: &[OffsetRange]) -> Precision<usize> {
    Precision::Inexact(usize::try_from(total_span(ranges)).unwrap_or(usize::MAX))
}
