//! Where a topic's history ends: as the proxy reports, a bookmark records, or its rows show.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skein_api::{Archive, Error, Result, Standing, TablePath};
use skein_proto::kafka::OffsetRange;
use skein_proto::translation::TopicState;
use skein_records::Format;

use super::matching::UNLINKED;
use super::offsets::{Highest, highest};
use super::{Link, Proxy};

const BOOKMARK_VERSION: u32 = 1;

/// As a bookmark it is JSON, kept in the lake. A field that is added needs a default; any other
/// change, a new version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Boundary {
    /// Empty unless it is a bookmark's.
    pub(crate) topic: String,
    /// Tells the topic from a later one of its name, where brokers have ids.
    pub(crate) topic_id: Option<String>,
    /// The first offset of each partition that is the topic's to give.
    pub(crate) next: BTreeMap<i32, i64>,
    /// The last offset of each that is the table's. It is short of `next` after a transaction's marker,
    /// and may be past it if the table also has the rows of an earlier topic.
    pub(crate) highest: Highest,
    /// Whether the column `value` has the bytes of each value, and is not a field of that name.
    pub(crate) has_whole_values: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    boundary: T,
}

/// One version of a topic's table, and where it ends.
#[derive(Clone)]
pub(crate) struct History {
    pub(crate) path: TablePath,
    /// `None` if there is none yet.
    pub(crate) table: Option<Arc<dyn Archive>>,
    pub(crate) boundary: Boundary,
    /// Whether the boundary is a bookmark's, and so has every partition that the topic had then.
    pub(crate) is_bookmarked: bool,
    /// Whether the table may have rows past the boundary, which are not to be read.
    pub(crate) may_overrun: bool,
}

impl Boundary {
    fn after(highest: Highest) -> Self {
        let next = highest.iter().map(|(&partition, offset)| (partition, offset.saturating_add(1))).collect();
        Self { next, highest, ..Self::default() }
    }

    pub(crate) fn encode(&self) -> Result<String> {
        serde_json::to_string(&Versioned { version: BOOKMARK_VERSION, boundary: self })
            .map_err(|error| Error::internal("could not store the boundary").with_detail(error))
    }

    pub(super) fn decode(path: &TablePath, text: &str) -> Result<Self> {
        let name = path.to_string();
        let damaged = |error| {
            Error::bad_data(format!("the bookmark of table {name:?} is not valid")).with_detail(error)
        };
        let Versioned::<serde_json::Value> { version, boundary } =
            serde_json::from_str(text).map_err(damaged)?;
        if version != BOOKMARK_VERSION {
            return Err(Error::unsupported(format!("the bookmark of table {name:?} has version {version}"))
                .with_hint("Run the newer release of Skein that wrote it."));
        }
        serde_json::from_value(boundary).map_err(damaged)
    }

    /// A rollback takes rows away, and the boundary with them.
    fn cut_back_to(&mut self, found: &Highest) {
        for (partition, recorded) in std::mem::take(&mut self.highest) {
            let found = found.get(&partition).map(|&found| found.min(recorded));
            self.highest.extend(found.map(|offset| (partition, offset)));
            if let Some(next) = self.next.get_mut(&partition).filter(|_| found != Some(recorded)) {
                *next = found.map_or(0, |offset| offset + 1).min(*next);
            }
        }
    }

    /// The offsets that the table's rows lie within.
    pub(crate) fn extent(&self) -> Vec<OffsetRange> {
        let range = |(&partition, offset): (_, &i64)| OffsetRange {
            partition,
            start: 0,
            end: offset.saturating_add(1),
        };
        self.highest.iter().map(range).collect()
    }
}

impl History {
    pub(super) async fn find(link: &Link) -> Result<Self> {
        let found = match &link.services.lake.proxy {
            Some(proxy) => Self::as_reported(link, proxy).await,
            None => Self::as_stored(link).await,
        };
        found.map_err(|error| link.unreadable(error))
    }

    fn new(path: TablePath, table: Option<Arc<dyn Archive>>, boundary: Boundary) -> Self {
        Self { path, table, boundary, is_bookmarked: false, may_overrun: false }
    }

    async fn as_stored(link: &Link) -> Result<Self> {
        let path = link.path.clone();
        let Some(table) = link.archives.open(&path, None).await? else {
            return Ok(Self::new(path, None, Boundary::default()));
        };
        let Some(bookmark) = table.bookmark() else {
            let boundary = Boundary::after(highest(link, &*table).await?);
            return Ok(Self::new(path, Some(table), boundary));
        };
        let mut boundary = Boundary::decode(&path, &bookmark.text)?;
        if boundary.topic != link.topic {
            return Err(Error::invalid(format!(
                "table {:?} is the history of topic {:?}",
                path.to_string(),
                boundary.topic
            ))
            .with_hint("Name another with the option iceberg_table."));
        }
        if bookmark.standing == Standing::Orphaned {
            boundary.cut_back_to(&highest(link, &*table).await?);
        }
        let may_overrun = bookmark.standing != Standing::Current;
        Ok(Self { is_bookmarked: true, may_overrun, ..Self::new(path, Some(table), boundary) })
    }

    async fn as_reported(link: &Link, proxy: &Proxy) -> Result<Self> {
        let state = match proxy.state(&link.topic).await? {
            Some(state) => state,
            None if !has_rows(link).await? => TopicState::default(),
            // The first commit may have come between the two questions.
            None => proxy.state(&link.topic).await?.ok_or_else(|| unreported(link))?,
        };
        let committed = state.partition_states.iter().filter_map(|(&partition, its)| {
            Some((partition, its.last_catalog_committed_offset.filter(|offset| *offset >= 0)?))
        });
        let boundary = Boundary::after(committed.collect());
        if boundary.next.is_empty() {
            return Ok(Self::new(link.path.clone(), None, boundary));
        }
        let snapshot = state.last_committed_snapshot_id.map(u64::cast_signed);
        let path = match state {
            TopicState { namespace_name, table_name, .. }
                if !namespace_name.is_empty() && !table_name.is_empty() =>
            {
                TablePath { namespace: namespace_name, name: table_name }
            }
            _ => link.path.clone(),
        };
        // With no snapshot, every record so far may have gone to the dead-letter table.
        let table = link.archives.open(&path, snapshot).await?;
        if let (None, Some(snapshot)) = (&table, snapshot) {
            return Err(Error::bad_data(format!("Iceberg table {:?} does not exist", path.to_string()))
                .with_detail(format!("Redpanda reports that it committed snapshot {snapshot} to it."))
                .with_hint("Link the Iceberg catalog that Redpanda writes to."));
        }
        Ok(Self { may_overrun: true, ..Self::new(path, table, boundary) })
    }

    /// A field can be called `value` too, so names cannot tell whether a history has whole values.
    pub(crate) fn require_same_kind(&self, format: &Format) -> Result<()> {
        match (self.boundary.has_whole_values, format.is_undecoded()) {
            (true, false) => {
                Err(Error::invalid("its Iceberg table has whole values, in the column \"value\"")
                    .with_hint(format!("Set value_decode_mode = 'binary' or 'string'. {UNLINKED}")))
            }
            (false, true) if self.is_bookmarked => {
                Err(Error::invalid("its Iceberg table has the fields of values, and not their bytes")
                    .with_hint(UNLINKED))
            }
            _ => Ok(()),
        }
    }

    /// Rows past the boundary would be there twice once the topic's were added.
    pub(crate) async fn refuse_overrun(&self, link: &Link) -> Result<()> {
        let Some(table) = self.table.as_ref().filter(|_| self.may_overrun) else { return Ok(()) };
        for (partition, offset) in highest(link, &**table).await? {
            if self.boundary.highest.get(&partition).is_none_or(|archived| offset > *archived) {
                return Err(Error::invalid(format!(
                    "table {:?} has rows that were not archived from topic {:?}",
                    self.path.to_string(),
                    link.topic
                ))
                .with_detail(format!("Another writer added offset {offset} of partition {partition}."))
                .with_hint("Delete those rows, or roll the table back."));
            }
        }
        Ok(())
    }
}

async fn has_rows(link: &Link) -> Result<bool> {
    Ok(link.archives.open(&link.path, None).await?.is_some_and(|table| table.snapshot().is_some()))
}

fn unreported(link: &Link) -> Error {
    Error::bad_data(format!(
        "Redpanda's HTTP Proxy does not say where table {:?} ends",
        link.path.to_string()
    ))
    .with_detail("The topic was deleted and created again, or the login may not describe it.")
    .with_hint("Let the login describe the topic, or drop or rename the table of the earlier one.")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path() -> TablePath {
        TablePath { namespace: vec!["redpanda".into()], name: "orders".into() }
    }

    const STORED: &str = concat!(
        r#"{"version":1,"boundary":{"topic":"orders","topic_id":"ab","next":{"0":12,"1":7,"2":4},"#,
        r#""highest":{"0":10,"1":6,"2":3},"has_whole_values":false}}"#
    );

    #[test]
    fn a_stored_bookmark_stays_readable() {
        let boundary = Boundary::decode(&path(), STORED).unwrap();
        assert_eq!((boundary.next[&0], boundary.highest[&0]), (12, 10));
        assert_eq!(boundary.encode().unwrap(), STORED);
        let newer = Boundary::decode(&path(), r#"{"version":2,"boundary":[]}"#).unwrap_err();
        assert!(newer.message().ends_with("has version 2"));
    }

    #[test]
    fn only_partitions_that_lost_rows_are_cut_back() {
        let mut boundary = Boundary::decode(&path(), STORED).unwrap();
        boundary.cut_back_to(&[(0, 10), (1, 2)].into());
        assert_eq!(boundary.next, [(0, 12), (1, 3), (2, 0)].into());
        assert_eq!(boundary.highest, [(0, 10), (1, 2)].into());
    }
}
