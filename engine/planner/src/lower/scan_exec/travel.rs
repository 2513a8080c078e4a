//! Sharing a scan out among workers, and putting a share together again on one.

use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, Metric};
use datafusion::physical_plan::{ExecutionPlan, displayable};
use skein_api::{Passport, ScanRequest, Split, SplitReader, TablePath};

use super::{ScanExec, deal, properties};
use crate::TableId;
use crate::operators::Plan;

/// All of a scan but its reader.
pub struct ScanShare {
    /// The same for each share of one scan.
    pub id: u64,
    pub catalog: String,
    /// Its line in EXPLAIN.
    pub text: String,
    pub request: ScanRequest,
    pub takes_hints: bool,
    pub partitions: Vec<Vec<Split>>,
}

impl ScanExec {
    pub fn all_in(plan: &Plan) -> Vec<&Self> {
        plan.downcast_ref().into_iter().chain(plan.children().into_iter().flat_map(Self::all_in)).collect()
    }

    /// The same plan, for as many threads.
    pub(crate) fn redeal_all(plan: Plan, threads: usize) -> Result<Plan> {
        let redeal = |node: Plan| {
            let redealt = node
                .downcast_ref::<Self>()
                .map(|scan| scan.with_partitions(deal(scan.splits.to_vec(), threads)));
            Ok(redealt.map_or(Transformed::no(node), |scan| Transformed::yes(Arc::new(scan))))
        };
        plan.transform_up(redeal).data()
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn split_count(&self) -> usize {
        self.splits.len()
    }

    pub(crate) fn rows_to_read(&self, row_bytes: u64) -> usize {
        let weight = self.splits.iter().map(|split| split.weight).fold(0, u64::saturating_add);
        let rows = self.rows().unwrap_or((weight / row_bytes) as usize);
        self.request.limit.map_or(rows, |limit| rows.min(limit))
    }

    pub(crate) fn passport(&self) -> Option<Passport> {
        self.pins.first()?.table.catalog.passport(&self.recipe)
    }

    /// Its passport, good for as long as the scan is kept.
    pub async fn lend(&self) -> skein_api::Result<Option<Passport>> {
        let Some(passport) = self.passport() else { return Ok(None) };
        Ok(self.reader.lend(passport.recipe.clone()).await?.map(|recipe| Passport { recipe, ..passport }))
    }

    /// One scan for each task, with as many partitions as this has. Together they read each split once.
    pub fn share_out(&self, tasks: usize) -> Vec<Plan> {
        let padded = |mut hands: Vec<Vec<Split>>, count| {
            hands.resize(count, Vec::new());
            hands
        };
        let count = self.partitions.len();
        let shares = padded(deal(self.splits.to_vec(), tasks), tasks).into_iter();
        shares.map(|share| Arc::new(self.with_partitions(padded(deal(share, count), count))) as _).collect()
    }

    pub fn to_share(&self) -> ScanShare {
        ScanShare {
            id: self.id,
            catalog: self.table.catalog.clone(),
            text: displayable(self).one_line().to_string().trim_end().to_owned(),
            request: ScanRequest::clone(&self.request),
            takes_hints: self.takes_hints,
            partitions: self.partitions.to_vec(),
        }
    }

    pub fn from_share(share: ScanShare, reader: Arc<dyn SplitReader>) -> Self {
        let ScanShare { id, catalog, text, request, takes_hints, partitions } = share;
        Self {
            id,
            table: TableId { catalog, path: TablePath { namespace: Vec::new(), name: String::new() } },
            pins: Arc::default(),
            text: Some(text.into()),
            recipe: Default::default(),
            reader,
            splits: partitions.concat().into(),
            statistics: Arc::new(Statistics::new_unknown(&request.schema)),
            notes: Arc::default(),
            takes_hints,
            hints: Vec::new(),
            properties: properties(Arc::clone(&request.schema), partitions.len()),
            partitions: partitions.into(),
            metrics: ExecutionPlanMetricsSet::new(),
            request: Arc::new(request),
        }
    }

    /// Counts what a worker's share did.
    pub fn credit(&self, metric: Arc<Metric>) {
        self.metrics.register(metric);
    }

    pub(super) fn with_partitions(&self, partitions: Vec<Vec<Split>>) -> Self {
        Self {
            properties: properties(self.schema(), partitions.len().max(1)),
            partitions: partitions.into(),
            ..self.clone()
        }
    }
}
