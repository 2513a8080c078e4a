//! The counters of a scan, for EXPLAIN ANALYZE.

use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricValue};
use skein_api::ReadContext;
use skein_proto::files as proto;

/// DataFusion keeps some thirty metrics for every file, rows among them. We keep a few sums.
#[derive(Clone, Debug)]
pub(super) struct Metrics {
    files_read: Count,
    splits_opened: Count,
    pub(super) bytes_fetched: Count,
    /// In the splits opened, before pruning.
    pub(super) row_groups: Count,
    /// Columns of row groups that came from the cache.
    pub(super) chunks_cached: Count,
    /// From the pages of flat columns.
    pub(super) values_decoded: Count,
    row_groups_pruned: Count,
    rows_pruned_by_page: Count,
}

impl Metrics {
    pub(super) fn register(context: &ReadContext) -> Self {
        let counter = |name| context.counter(name);
        Self {
            files_read: counter("files_read"),
            splits_opened: counter("splits_opened"),
            bytes_fetched: counter("bytes_fetched"),
            row_groups: counter("row_groups"),
            chunks_cached: counter("chunks_cached"),
            values_decoded: counter("values_decoded"),
            row_groups_pruned: counter("row_groups_pruned"),
            rows_pruned_by_page: counter("rows_pruned_by_page"),
        }
    }

    pub(super) fn count_opening(&self, split: &proto::Split) {
        self.splits_opened.add(1);
        self.files_read.add(usize::from(split.start == 0));
    }

    /// Adds what DataFusion counted in one file.
    pub(super) fn absorb(&self, file: &ExecutionPlanMetricsSet) {
        for metric in file.clone_inner().iter() {
            let count = match metric.value() {
                MetricValue::PruningMetrics { pruning_metrics, .. } => pruning_metrics.pruned(),
                MetricValue::Count { count, .. } => count.value(),
                _ => continue,
            };
            match metric.value().name() {
                name if name.starts_with("row_groups_pruned_") => self.row_groups_pruned.add(count),
                "page_index_rows_pruned" => self.rows_pruned_by_page.add(count),
                _ => {}
            }
        }
    }
}
