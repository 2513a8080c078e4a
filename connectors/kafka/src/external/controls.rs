//! Read controls: where a read starts, and what ends it.

use std::ops::RangeInclusive;

use skein_api::{Error, Result};
use skein_proto::kafka::OffsetRange;

pub(super) const START_ID: &str = "__mo_read_start_id";
pub(super) const SIZE: &str = "__mo_read_size";
pub(super) const TIMEOUT: &str = "__mo_read_timeout";

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Controls {
    /// The last offset already consumed.
    pub(super) start_id: Option<i64>,
    /// The most messages to read, or 0 for all.
    pub(super) size: i64,
    /// The seconds of silence that end the read, or 0 to wait forever. `None` ends it at the pin.
    pub(super) timeout: Option<i64>,
}

impl Controls {
    pub(super) fn of(set: &[(String, i128)], autocommit: bool) -> Result<Self> {
        let controls = Self {
            start_id: value(set, START_ID, -1..=1 << 62)?,
            size: value(set, SIZE, 0..=1 << 62)?.unwrap_or(0),
            timeout: value(set, TIMEOUT, 0..=1 << 31)?,
        };
        if controls.start_id.is_none() && !autocommit {
            return Err(Error::invalid(format!("{START_ID} must be set when autocommit is false"))
                .with_hint(format!(
                    "Add WHERE {START_ID} = COALESCE(LAST_KAFKA_MESSAGE_ID(), -1), where -1 is the beginning."
                )));
        }
        Ok(controls)
    }

    /// The first offset to read, which must be one that the partition holds or is about to.
    pub(super) fn first_offset(&self, retained: &OffsetRange, autocommit: bool) -> Result<i64> {
        let id = match (self.start_id, autocommit) {
            (None, _) | (Some(-1), false) | (Some(0), true) => return Ok(retained.start),
            (Some(-1), true) => return Ok(retained.end),
            (Some(id), _) => id,
        };
        let (OffsetRange { start, end, .. }, first) = (*retained, id + 1);
        let problem = if first < start {
            format!(
                "{START_ID} = {id} is before the log's start: offsets {first} to {} have been deleted",
                start - 1
            )
        } else if first > end {
            format!("{START_ID} = {id} is beyond the log's end: the next offset to be read is {end}")
        } else {
            return Ok(first);
        };
        Err(Error::invalid(problem).with_hint(format!("Use a start id from {} to {}.", start - 1, end - 1)))
    }
}

fn value(set: &[(String, i128)], control: &str, allowed: RangeInclusive<i64>) -> Result<Option<i64>> {
    let mut values = set.iter().filter(|(name, _)| name == control).map(|&(_, value)| value);
    let Some(first) = values.next() else { return Ok(None) };
    if let Some(other) = values.find(|&other| other != first) {
        return Err(Error::invalid(format!("{control} is set to both {first} and {other}")));
    }
    let (least, most) = (allowed.start(), allowed.end());
    let out_of_range = || {
        Error::invalid(format!("{control} = {first} is out of range"))
            .with_hint(format!("Use a number from {least} to {most}."))
    };
    i64::try_from(first).ok().filter(|value| allowed.contains(value)).map(Some).ok_or_else(out_of_range)
}
