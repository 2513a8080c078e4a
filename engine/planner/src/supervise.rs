//! How the engine gets to queue a query, and to watch what it reads.

use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::unnest::UnnestExec;
use skein_api::BatchStream;
use skein_api::metrics::Scanned;

use crate::TableId;
use crate::lower::ScanExec;
use crate::operators::Plan;
use crate::spill::is_join;
use crate::spread::FragmentExec;

pub trait Supervisor: Send + Sync {
    /// Given each query of a statement, before any of its work begins. Polling `rows` begins it.
    fn supervise(&self, work: Work, rows: BatchStream) -> BatchStream;
}

#[derive(Default)]
pub struct Work {
    pub scans: Vec<WatchedScan>,
    /// Whether it can make more rows than its scans and its text hold.
    pub multiplies_rows: bool,
    /// Whether it may wait for records that have yet to be written.
    pub has_cursor: bool,
}

pub struct WatchedScan {
    pub table: TableId,
    pub(crate) metrics: ExecutionPlanMetricsSet,
}

impl WatchedScan {
    pub fn so_far(&self) -> Scanned {
        let metrics = self.metrics.clone_inner();
        let sum = |name| metrics.sum_by_name(name).map_or(0, |sum| sum.as_usize() as u64);
        let rows = metrics.output_rows().unwrap_or(0) as u64;
        Scanned {
            rows,
            bytes: sum("bytes_fetched") + sum("bytes_read"),
            files: sum("files_read"),
            cache_hits: sum("chunks_cached"),
        }
    }
}

impl Work {
    pub(crate) fn add(&mut self, node: &Plan) {
        if let Some(scan) = node.downcast_ref::<ScanExec>() {
            return self.scans.push(scan.watch());
        }
        if let Some(fragment) = node.downcast_ref::<FragmentExec>() {
            return self.add(&fragment.plan);
        }
        let is_written =
            node.is::<PlaceholderRowExec>() || node.is::<EmptyExec>() || node.is::<DataSourceExec>();
        let is_generated = node.children().is_empty() && !is_written;
        self.multiplies_rows |= is_generated || is_join(node) || node.is::<UnnestExec>();
        node.children().into_iter().for_each(|input| self.add(input));
    }
}
