//! One record of a topic, whichever client fetched it.

use skein_error::Result;

/// A record, borrowed from the buffer that it was fetched into. Only what is asked for is parsed.
pub trait Record {
    fn partition(&self) -> i32;
    fn offset(&self) -> i64;
    fn timestamp(&self) -> Option<Timestamp>;
    fn key(&self) -> Option<&[u8]>;

    /// `None` is a tombstone.
    fn value(&self) -> Option<&[u8]>;

    /// The bytes of its key and value.
    fn size(&self) -> usize {
        self.key().map_or(0, <[u8]>::len) + self.value().map_or(0, <[u8]>::len)
    }

    /// Shows `visit` the name and value of each header, in order, repeated names included.
    fn headers(&self, visit: impl FnMut(&[u8], Option<&[u8]>)) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    pub milliseconds: i64,
    /// Whether the broker set it, rather than the producer.
    pub is_log_append_time: bool,
}
