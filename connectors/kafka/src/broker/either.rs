//! Whichever source the option `record_reader` names.

use std::time::Duration;

use skein_api::{Error, Result};
use skein_proto::kafka::OffsetRange;
use tokio::runtime::Handle;

use super::cluster::Cluster;
use super::consumer::Consumer;
use super::direct::{DirectSource, LogRecord};
use super::queue::Message;
use super::source::{Prefetch, Record, RecordSource, Timestamp};

#[derive(Clone, Copy)]
pub(crate) enum Reader {
    Direct,
    Librdkafka,
}

pub(crate) enum Either<D, L> {
    Direct(D),
    Librdkafka(L),
}

pub(crate) type Source = Either<DirectSource, Consumer>;

macro_rules! either {
    ($which:expr, $it:ident => $action:expr) => {
        match $which {
            Either::Direct($it) => $action,
            Either::Librdkafka($it) => $action,
        }
    };
}

impl Source {
    /// Gives the way to open a source on the thread that will use it, since opening blocks.
    pub(crate) fn opener(
        cluster: &Cluster,
        topic: &str,
        prefetch: Prefetch,
    ) -> Result<impl FnOnce() -> Result<Self> + Send + use<>> {
        let runtime = Handle::try_current().map_err(|error| Error::internal(error.to_string()))?;
        let (cluster, topic) = (cluster.clone(), topic.to_owned());
        Ok(move || match cluster.connection().reader {
            Reader::Direct => DirectSource::open(cluster, topic, prefetch, runtime).map(Self::Direct),
            Reader::Librdkafka => {
                Consumer::open(cluster.connection(), &topic, prefetch).map(Self::Librdkafka)
            }
        })
    }
}

impl RecordSource for Source {
    type Record<'a> = Either<&'a LogRecord<'a>, &'a Message>;

    fn start(&mut self, ranges: &[OffsetRange]) -> Result<()> {
        either!(self, source => source.start(ranges))
    }

    fn poll(&mut self, mut visit: impl FnMut(&Self::Record<'_>) -> Result<()>) -> Result<()> {
        match self {
            Self::Direct(source) => source.poll(|record| visit(&Either::Direct(record))),
            Self::Librdkafka(source) => source.poll(|record| visit(&Either::Librdkafka(record))),
        }
    }

    fn is_finished(&self) -> bool {
        either!(self, source => source.is_finished())
    }

    fn has_been_idle(&self, time: Duration) -> Result<bool> {
        either!(self, source => source.has_been_idle(time))
    }

    fn fetched(&self) -> usize {
        either!(self, source => source.fetched())
    }
}

impl<D: Record, L: Record> Record for Either<&D, &L> {
    fn partition(&self) -> i32 {
        either!(self, record => record.partition())
    }

    fn offset(&self) -> i64 {
        either!(self, record => record.offset())
    }

    fn timestamp(&self) -> Option<Timestamp> {
        either!(self, record => record.timestamp())
    }

    fn key(&self) -> Option<&[u8]> {
        either!(self, record => record.key())
    }

    fn value(&self) -> Option<&[u8]> {
        either!(self, record => record.value())
    }

    fn headers(&self, visit: impl FnMut(&[u8], Option<&[u8]>)) -> Result<()> {
        either!(self, record => record.headers(visit))
    }
}
