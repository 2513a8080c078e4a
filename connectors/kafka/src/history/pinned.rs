//! Planning a scan of both sides.

use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::Schema;
use async_trait::async_trait;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;
use prost::Message;
use skein_api::{Archive, Error, FilterSupport, PinnedTable, Result, Scan, ScanRequest, Split, Table};
use skein_proto::kafka::{self as proto, OffsetRange, Ranges, Recipe, SidedSplit};

use super::filters::Restated;
use super::offsets::{floor_of_newest, from_offset, use_coordinates};
use super::{Conversion, Layout, Link, OnGap, Seam};
use crate::narrow::{Coordinate, narrow};
use crate::table::{PinnedTopic, TopicTable};

/// About how many rows are read from Parquet in the time of one record.
const ROWS_PER_RECORD: u64 = 10;

pub(crate) async fn pin(table: &TopicTable, link: &Link) -> Result<Arc<dyn PinnedTable>> {
    let seam = Seam::pin(link, &table.name, OnGap::Fail).await?;
    match PinnedWithHistory::at(table, link, &seam)? {
        None => Ok(live_only(table, &seam)),
        Some(pinned) if !pinned.names_symbols() => Ok(Arc::new(pinned)),
        // The number of a symbol is the one that it had in the version that wrote it.
        Some(pinned) => {
            let informed = PinnedWithHistory::at(&table.with_every_version().await?, link, &seam)?;
            Ok(Arc::new(informed.unwrap_or(pinned)))
        }
    }
}

/// `None` also where it takes a pin of its own to go on, or to say why not.
pub(crate) fn pin_like(
    table: &TopicTable,
    link: &Link,
    other: &dyn PinnedTable,
) -> Option<Arc<dyn PinnedTable>> {
    let other = (other as &dyn Any).downcast_ref::<PinnedWithHistory>()?;
    let pinned = PinnedWithHistory::at(table, link, &other.seam).ok()??;
    (!pinned.names_symbols()).then(|| Arc::new(pinned) as _)
}

fn live_only(table: &TopicTable, seam: &Seam) -> Arc<dyn PinnedTable> {
    Arc::new(PinnedTopic { table: table.clone(), partitions: seam.live.clone() })
}

struct PinnedWithHistory {
    link: Link,
    seam: Seam,
    live: PinnedTopic,
    stored: Arc<dyn Archive>,
    layout: Layout,
}

impl PinnedWithHistory {
    /// `None` if there is no history yet.
    fn at(table: &TopicTable, link: &Link, seam: &Seam) -> Result<Option<Self>> {
        let history = &seam.history;
        let Some(stored) = history.table.clone().filter(|its| its.snapshot().is_some()) else {
            return Ok(None);
        };
        link.require_structs(table.has_json_structs)?;
        let layout = history
            .require_same_kind(&table.shape.value)
            .and_then(|()| Layout::new(stored.schema(), &table.schema(), &table.shape, history.is_bookmarked))
            .map_err(|error| link.unreadable(error))?;
        let live = PinnedTopic { table: table.clone(), partitions: seam.live.clone() };
        Ok(Some(Self { link: link.clone(), seam: seam.clone(), live, stored, layout }))
    }

    fn names_symbols(&self) -> bool {
        self.layout.row.has(|its| matches!(its, Conversion::Symbol(_)))
    }

    /// `None` if none of its rows can match.
    async fn plan_history(&self, request: &ScanRequest) -> Result<Option<(Scan, proto::History)>> {
        let (table, history) = (&self.live.table, &self.seam.history);
        let conditions: Vec<_> = request.filters.iter().map(|filter| table.condition(filter)).collect();
        let extent = history.boundary.extent();
        let mut kept: Vec<_> = extent.iter().flat_map(|&range| narrow(range, &conditions)).collect();
        let mut filters = Vec::new();
        for filter in &request.filters {
            match self.layout.restate(filter) {
                Restated::None => return Ok(None),
                Restated::Those(filter) => filters.push(*filter),
                Restated::Any => {}
            }
        }
        if let Some(top) =
            request.top.as_ref().filter(|top| table.coordinate(&top.field) == Some(Coordinate::Offset))
        {
            let floor = floor_of_newest(&self.link, &*self.stored, &kept, top.rows).await?;
            kept = kept
                .into_iter()
                .map(|range| OffsetRange { start: range.start.max(floor), ..range })
                .collect();
            kept.retain(|range| range.start < range.end);
            filters.push(from_offset(floor));
        }
        if kept.is_empty() {
            return Ok(None);
        }
        filters.retain(|filter| self.stored.filter_support(filter) != FilterSupport::NotTaken);

        let kept = (history.may_overrun || kept != extent).then_some(Ranges { ranges: kept });
        let mut used = self.layout.used_by(&request.schema)?;
        if kept.is_some() {
            use_coordinates(&mut used);
        }
        let limit = request.limit.filter(|_| kept.is_none() && filters.is_empty());
        let (schema, parallelism) = (used.of(&self.layout.stored), request.parallelism);
        let mut scan =
            self.stored.plan_scan(&ScanRequest { schema, filters, limit, top: None, parallelism }).await?;
        if kept.is_some() {
            scan.statistics = scan.statistics.to_inexact();
        }
        let recipe = proto::History {
            recipe: scan.recipe.clone(),
            stored_schema: encode(&self.layout.stored)?.into(),
            topic_schema: encode(&table.schema())?.into(),
            is_archived: history.is_bookmarked,
            kept,
        };
        Ok(Some((scan, recipe)))
    }
}

#[async_trait]
impl PinnedTable for PinnedWithHistory {
    fn version(&self) -> String {
        format!("{} + {}", self.stored.version(), self.live.version())
    }

    fn row_count(&self) -> Precision<usize> {
        self.stored.row_count().add(&self.live.row_count())
    }

    /// The history is read within the same ranges of offsets as the topic, so what is exact for one is for both.
    fn filter_support(&self, filter: &Expr) -> FilterSupport {
        match (self.live.filter_support(filter), self.layout.restate(filter)) {
            (FilterSupport::NotTaken, Restated::None | Restated::Those(_)) => FilterSupport::Superset,
            (support, _) => support,
        }
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let history = async { self.plan_history(request).await.map_err(|error| self.link.unreadable(error)) };
        let (history, mut live) = tokio::try_join!(history, self.live.plan_scan(request))?;
        let Some((mut scan, recipe)) = history else {
            live.notes.insert(0, ("files", "none".to_owned()));
            return Ok(live);
        };
        // The live side may hold fewer rows than it has offsets, but with no offsets it holds none.
        let live_rows = if live.splits.is_empty() { Precision::Exact(0) } else { live.statistics.num_rows };
        let (rows, bytes) = (
            scan.statistics.num_rows,
            scan.splits.iter().map(|split| u128::from(split.weight)).sum::<u128>(),
        );
        let weight_of = |split: &Split| match rows.get_value() {
            Some(&rows) => (u128::from(split.weight) * rows as u128 / bytes.max(1)) as u64 / ROWS_PER_RECORD,
            None => split.weight,
        };
        let sided = |is_history, split: &Split, weight| Split {
            body: SidedSplit { is_history, body: split.body.clone() }.encode_to_vec().into(),
            weight,
        };
        let splits = scan.splits.iter().map(|split| sided(true, split, weight_of(split)));
        let splits =
            splits.chain(live.splits.iter().map(|split| sided(false, split, split.weight))).collect();
        let of_live = Recipe::decode(live.recipe).map_err(|error| Error::internal(error.to_string()))?;
        scan.notes.extend(live.notes);
        Ok(Scan {
            recipe: Recipe { history: Some(recipe), ..of_live }.encode_to_vec().into(),
            splits,
            statistics: Statistics::new_unknown(&request.schema).with_num_rows(rows.add(&live_rows)),
            ..scan
        })
    }
}

fn encode(schema: &Schema) -> Result<Vec<u8>> {
    serde_json::to_vec(schema)
        .map_err(|error| Error::internal("could not encode a schema").with_detail(error))
}
