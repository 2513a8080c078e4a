//! Fixing one version of each table that a plan reads.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::logical_expr::{LogicalPlan, TableScan, TableSource};
use futures::future::try_join_all;
use skein_api::{PinnedTable, Result, from_datafusion};

use crate::push_down::PinnedSource;
use crate::resolve::OpenTable;

/// A table in a bound plan. Every mention of one table holds the same [`OpenTable`].
pub(crate) struct BoundSource(pub(crate) Arc<OpenTable>);

impl TableSource for BoundSource {
    fn schema(&self) -> SchemaRef {
        self.0.table.schema()
    }
}

pub(crate) struct Pin {
    pub(crate) table: Arc<OpenTable>,
    pub(crate) pinned: Arc<dyn PinnedTable>,
}

#[derive(Clone)]
pub(crate) struct Pins(Vec<Arc<Pin>>);

impl Pins {
    /// Pins each table once, and all at the same time.
    pub(crate) async fn take(plan: &LogicalPlan) -> Result<Self> {
        let mut tables: Vec<Arc<OpenTable>> = Vec::new();
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node
                && let Some(table) = bound_table(scan)
                && !tables.iter().any(|seen| Arc::ptr_eq(seen, table))
            {
                tables.push(Arc::clone(table));
            }
            Ok(TreeNodeRecursion::Continue)
        })
        .map_err(from_datafusion)?;

        let pin = async |table: Arc<OpenTable>| Ok(Arc::new(Pin { pinned: table.table.pin().await?, table }));
        try_join_all(tables.into_iter().map(pin)).await.map(Self)
    }

    /// Has each scan of the plan read its table's pin.
    pub(crate) fn attach(&self, plan: LogicalPlan, pushdown: bool) -> Result<LogicalPlan> {
        let attached = plan.transform_up_with_subqueries(|node| {
            let LogicalPlan::TableScan(scan) = node else { return Ok(Transformed::no(node)) };
            let pin =
                bound_table(&scan).and_then(|table| self.iter().find(|pin| Arc::ptr_eq(&pin.table, table)));
            Ok(match pin {
                Some(pin) => {
                    let source = Arc::new(PinnedSource::new(Arc::clone(pin), pushdown));
                    Transformed::yes(LogicalPlan::TableScan(TableScan { source, ..scan }))
                }
                None => Transformed::no(LogicalPlan::TableScan(scan)),
            })
        });
        attached.map(|plan| plan.data).map_err(from_datafusion)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Pin>> {
        self.0.iter()
    }
}

pub(crate) fn bound_table(scan: &TableScan) -> Option<&Arc<OpenTable>> {
    scan.source.downcast_ref::<BoundSource>().map(|source| &source.0)
}
