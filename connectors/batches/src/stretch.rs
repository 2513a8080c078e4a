//! The piece of a partition's log that one answer holds, and the committed records in it.

use std::collections::BTreeSet;

use bytes::{Buf, Bytes};
use skein_error::{Error, Result};
use skein_proto::kafka::OffsetRange;

use crate::batch::{Batch, LogRecord};
use crate::codec::Inflater;
use crate::record::Record;

/// The key of a marker is a version and then a type, of which this is one.
const ABORT: [u8; 2] = [0, 0];

/// A transaction that a broker lists beside the batches. It lasts until its producer's abort marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Aborted {
    pub first_offset: i64,
    pub producer: i64,
}

pub struct Stretch {
    /// What was asked for, less what has been read since.
    pub unread: OffsetRange,
    /// Where the next fetch is to start.
    pub end: i64,
    /// How many records came from the first offset asked for on, wanted or not.
    pub records: usize,
    /// The whole batches that are needed and not yet read.
    log: Bytes,
    /// Those that have not begun, the earliest last.
    aborted: Vec<Aborted>,
    /// The producers that are in the middle of one.
    aborting: BTreeSet<i64>,
}

impl Stretch {
    /// Looks only at the batches' headers, which `read_batch` verifies later.
    pub fn survey(unread: OffsetRange, mut log: Bytes, mut aborted: Vec<Aborted>) -> Result<Self> {
        let (mut rest, mut end, mut needed, mut records) = (&log[..], unread.start, 0, 0);
        loop {
            let batch = match Batch::take(&mut rest) {
                Ok(Some(batch)) => batch,
                Err(error) if end < unread.end => return Err(error),
                Ok(None) | Err(_) => break,
            };
            if !batch.is_control() {
                records += batch.end.saturating_sub(unread.start).clamp(0, batch.count.into()) as usize;
            }
            if end < unread.end {
                (end, needed) = (end.max(batch.end), log.len() - rest.len());
            }
        }
        log.truncate(needed);
        aborted.sort_unstable_by(|a, b| b.cmp(a));
        Ok(Self { unread, end, records, log, aborted, aborting: BTreeSet::new() })
    }

    pub fn is_read(&self) -> bool {
        self.log.is_empty()
    }

    /// Shows `visit` the wanted records of the next batch, and returns how many the batch has.
    /// An error of `visit` is returned as it is, and any other goes through `explain`.
    #[inline]
    pub fn read_batch(
        &mut self,
        inflater: &mut Inflater,
        explain: impl Fn(Error, &OffsetRange) -> Error,
        mut visit: impl FnMut(&LogRecord<'_>) -> Result<()>,
    ) -> Result<usize> {
        let (log, mut is_visitors) = (self.log.clone(), false);
        let mut rest = &log[..];
        let mut read = || {
            let batch = Batch::take(&mut rest)?.ok_or_else(|| Error::internal("no batch is left"))?;
            batch.verify()?;
            if self.is_committed(&batch, inflater)? {
                let unread = &mut self.unread;
                batch.for_each(unread.partition, inflater, |record| {
                    if (unread.start..unread.end).contains(&record.offset()) {
                        visit(record).inspect_err(|_| is_visitors = true)?;
                        unread.start = record.offset() + 1;
                    }
                    Ok(())
                })?;
            }
            Ok(batch.count as usize)
        };
        let count = read().map_err(|error| if is_visitors { error } else { explain(error, &self.unread) })?;
        self.log.advance(log.len() - rest.len());
        Ok(count)
    }

    /// Must see every batch, in order.
    fn is_committed(&mut self, batch: &Batch<'_>, inflater: &mut Inflater) -> Result<bool> {
        while let Some(begun) = self.aborted.pop_if(|next| next.first_offset < batch.end) {
            self.aborting.insert(begun.producer);
        }
        if !batch.is_control() {
            return Ok(!(batch.is_transactional() && self.aborting.contains(&batch.producer)));
        }
        batch.for_each(self.unread.partition, inflater, |marker| {
            if marker.key().and_then(|key| key.get(2..4)) == Some(&ABORT) {
                self.aborting.remove(&batch.producer);
            }
            Ok(())
        })?;
        Ok(false)
    }
}
