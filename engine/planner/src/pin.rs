//! Fixing one version of each table that a plan reads.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::logical_expr::{LogicalPlan, TableScan, TableSource};
use futures::future::try_join_all;
use skein_api::{PinnedTable, Result, from_datafusion, metrics};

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

        let mut groups: Vec<(Arc<OpenTable>, Vec<Arc<OpenTable>>)> = Vec::new();
        for table in tables {
            let is_same = |first: &OpenTable| {
                first.id == table.id
                    && first.reading.version == table.reading.version
                    && first.reading != table.reading
            };
            match groups.iter_mut().find(|(first, _)| is_same(first)) {
                Some((_, others)) => others.push(table),
                None => groups.push((table, Vec::new())),
            }
        }
        let pins = try_join_all(groups.into_iter().map(|(first, others)| pin_alike(first, others))).await?;
        Ok(Self(pins.concat()))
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

/// `others` are the same table as `first`, with other options.
async fn pin_alike(first: Arc<OpenTable>, others: Vec<Arc<OpenTable>>) -> Result<Vec<Arc<Pin>>> {
    let version = metrics::asking(first.id.source(), "pin", first.table.pin()).await?;
    let mut pins = vec![Arc::new(Pin { pinned: Arc::clone(&version), table: first })];
    for table in others {
        let pinned = match table.table.pin_like(version.as_ref()) {
            Some(pinned) => pinned,
            None => table.table.pin().await?,
        };
        pins.push(Arc::new(Pin { pinned, table }));
    }
    Ok(pins)
}

pub(crate) fn bound_table(scan: &TableScan) -> Option<&Arc<OpenTable>> {
    scan.source.downcast_ref::<BoundSource>().map(|source| &source.0)
}
