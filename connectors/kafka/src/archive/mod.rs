//! `ARCHIVE`: copying the records past a topic's boundary into its Iceberg table, each once.
//!
//! ```text
//! pin the seam --> widen the shape --> create or widen the table --> rows + new boundary, in one snapshot
//!      ^                                          |                          |
//!      +------------------------------------------+--------------------------+  if the table has changed
//! ```

mod columns;
mod rows;
mod shape;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::Fields;
use futures::FutureExt;
use skein_api::{
    Archive, ArchiveRequest, Error, ErrorKind, NewTable, PartitionTerm, Result, Shape, Table, Transform,
};
use skein_proto::kafka::OffsetRange;

use self::rows::Progress;
use self::stored::Stored;
use crate::catalog::KafkaCatalog;
use crate::history::{Boundary, Layout, Link, OnGap, Seam};
use crate::metadata::METADATA;
use crate::narrow::total_span;
use crate::options::TableOptions;
use crate::shape::TopicShape;
use crate::table::TopicTable;

/// Each but the last has changed the table's schema, or has lost to a writer that made progress.
const MOST_ATTEMPTS: usize = 12;

struct Run<'a> {
    link: &'a Link,
    request: &'a ArchiveRequest,
    options: TableOptions,
    topic_id: Option<String>,
    /// Whether the table must say of each row whether it is a tombstone.
    marks_tombstones: bool,
}

pub(crate) async fn archive(
    catalog: &KafkaCatalog,
    link: &Link,
    options: TableOptions,
    request: &ArchiveRequest,
) -> Result<u64> {
    if link.services.lake.proxy.is_some() {
        return Err(Error::invalid(format!("catalog {:?} has a pandaproxy_url", link.services.name))
            .with_detail("Redpanda writes its Iceberg tables, and ARCHIVE would add their rows again."));
    }
    link.require_structs(options.has_json_structs())?;
    let (name, on_gap) =
        (&request.table.path.name, if request.skips_missing { OnGap::Skip } else { OnGap::Fail });
    let topic_id = link.services.cluster.topic_id(&link.topic).await?;
    let mut seam = Seam::pin(link, name, on_gap).await?;
    // Records that come later are left for the next run: the shape is learnt from these.
    let goal = seam.live.clone();
    let Some(mut shape) = shape::widened(catalog, link, &options, request, &seam).await? else {
        return Ok(0);
    };
    shape::refuse_wider_sibling(catalog, link, request, &shape.value)?;

    let mut run = Run { link, request, options, topic_id, marks_tombstones: false };
    for _ in 0..MOST_ATTEMPTS {
        if let Some(rows) = run.attempt(&shape, &seam).await? {
            return Ok(rows);
        }
        seam = Seam::pin(link, name, on_gap).await?;
        for range in &mut seam.live {
            let end = goal.iter().find(|its| its.partition == range.partition).map_or(0, |its| its.end);
            range.end = end.clamp(range.start, range.end);
        }
        if shape::is_behind(&shape.value, &seam) {
            shape = shape::widened(catalog, link, &run.options, request, &seam).await?.unwrap_or(shape);
        }
    }
    Err(Error::conflict(format!("could not archive topic {:?}", link.topic))
        .with_detail("Other writers kept changing its Iceberg table. No rows were added.")
        .with_hint("Run the statement again."))
}

impl Run<'_> {
    /// `None` if the table is no longer as it was pinned.
    async fn attempt(&mut self, shape: &TopicShape, seam: &Seam) -> Result<Option<u64>> {
        let (link, history) = (self.link, &seam.history);
        let topic =
            TopicTable::new(Arc::clone(&link.services), String::new(), &self.options, shape.clone(), None)?;
        let stored = Stored::of(&topic, self.marks_tombstones)?;
        let Some(table) = &history.table else {
            let by_hour = PartitionTerm {
                source: vec![METADATA.into(), "timestamp".into()],
                transform: Transform::Hour,
            };
            let (path, properties) =
                (link.path.clone(), BTreeMap::from([("format-version".into(), "2".into())]));
            let table = NewTable {
                path,
                schema: stored.columns(&Fields::empty()).into(),
                partition_by: vec![by_hour],
                properties,
            };
            self.keep(shape).await?;
            return link.archives.create(table).await.map(|()| None).map_err(|error| self.failed(error));
        };
        table.check_writable()?;
        history.require_same_kind(&shape.value).map_err(|error| self.failed(error))?;
        let boundary = Boundary {
            topic: link.topic.clone(),
            has_whole_values: shape.value.is_undecoded(),
            topic_id: self.topic_id.clone(),
            next: seam.live.iter().map(|range| (range.partition, range.end)).collect(),
            highest: history.boundary.highest.clone(),
        };
        if history.is_bookmarked && boundary == history.boundary && total_span(&seam.live) == 0 {
            return Ok(Some(0));
        }
        let existing = table.schema();
        Layout::new(Arc::clone(&existing), &topic.schema(), shape, true)
            .map_err(|error| self.failed(error))?;
        history.refuse_overrun(link).await?;
        stored.check_layout(existing.fields()).map_err(|error| self.failed(error))?;
        self.keep(shape).await?;
        if table.widen(&stored.columns(existing.fields())).await.map_err(|error| self.failed(error))? {
            return Ok(None);
        }
        self.copy(&topic, &stored, &**table, &seam.live, boundary).await
    }

    async fn copy(
        &mut self,
        topic: &TopicTable,
        stored: &Stored,
        table: &dyn Archive,
        ranges: &[OffsetRange],
        boundary: Boundary,
    ) -> Result<Option<u64>> {
        let progress = Arc::new(Progress::new(boundary.highest.clone()));
        let rows = rows::read(topic, stored, table.schema(), ranges, &self.request.task, &progress)?;
        let (link, copied) = (self.link.clone(), Arc::clone(&progress));
        let bookmark = async move {
            if link.services.cluster.topic_id(&link.topic).await? != boundary.topic_id {
                return Err(Error::bad_data(format!(
                    "topic {:?} was created again while it was being archived",
                    link.topic
                ))
                .with_hint("Run the statement again."));
            }
            Boundary { highest: copied.highest(), ..boundary }.encode()
        };
        match table.extend(rows, bookmark.boxed()).await {
            Ok(rows) => Ok(Some(rows)),
            Err(_) if progress.needs_tombstone_marks() && !self.marks_tombstones => {
                self.marks_tombstones = true;
                Ok(None)
            }
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(None),
            Err(error) => Err(with_warning(error)),
        }
    }

    async fn keep(&self, shape: &TopicShape) -> Result<()> {
        match &self.request.shapes {
            Some(shapes) => shapes.replace(Shape(shape.encode()?)).await,
            None => Ok(()),
        }
    }

    fn failed(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::PermissionDenied {
            return error;
        }
        error.context(format!(
            "could not archive topic {:?} into table {:?}",
            self.link.topic,
            self.link.path.to_string()
        ))
    }
}

/// The usual way past a bad record costs more here.
fn with_warning(error: Error) -> Error {
    let Some(hint) = error.hint().filter(|hint| hint.contains("error_handling_policy")) else { return error };
    let hint = format!("{hint} That takes a defined table, and their bytes are then not archived.");
    error.with_hint(hint)
}
