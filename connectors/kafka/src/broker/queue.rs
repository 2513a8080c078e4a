//! A safe face on librdkafka's partition consumer, which the `rdkafka` crate does not wrap.
//!
//! The wrapped consumer demands a group and looks up its coordinator. For each message it also
//! reads the clock, allocates an `Arc` and takes the partition's lock, and it reports the end of a
//! partition without the offset. This one needs no group and hands over messages by the hundred.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;
use skein_api::{Error, Result};

use super::client::Client;
use super::source::{Record, Timestamp};

/// Few enough that messages are still in the processor's cache when they are read and freed.
const MESSAGES_PER_TAKE: usize = 256;

/// The messages fetched from the started partitions of one topic.
pub(super) struct Queue {
    topic: NonNull<sys::rd_kafka_topic_t>,
    queue: NonNull<sys::rd_kafka_queue_t>,
    started: Vec<i32>,
    taken: Vec<Message>,
    /// How many messages have been taken or discarded.
    gone: usize,
    /// Outlives all of the above, as librdkafka requires.
    _client: Arc<Client>,
}

impl Queue {
    pub(super) fn new(client: Arc<Client>, topic: &str) -> Result<Self> {
        let refused = || Error::invalid(format!("invalid topic name {topic:?}"));
        let name = CString::new(topic).map_err(|_| refused())?;
        let handle = client.client().native_ptr();
        // SAFETY: The handle is live, the name is copied, and a null configuration is the default one.
        let topic = unsafe { sys::rd_kafka_topic_new(handle, name.as_ptr(), ptr::null_mut()) };
        let topic = NonNull::new(topic).ok_or_else(refused)?;
        // SAFETY: The handle is live. librdkafka aborts rather than return null.
        let queue = unsafe { NonNull::new_unchecked(sys::rd_kafka_queue_new(handle)) };
        Ok(Self {
            topic,
            queue,
            started: Vec::new(),
            taken: Vec::with_capacity(MESSAGES_PER_TAKE),
            gone: 0,
            _client: client,
        })
    }

    /// Fetches a partition from `offset` on. Whatever was queued for it before is discarded.
    pub(super) fn start(&mut self, partition: i32, offset: i64) -> Result<()> {
        self.stop(partition);
        // SAFETY: Both pointers are live, and the partition is not started.
        let status = unsafe {
            sys::rd_kafka_consume_start_queue(self.topic.as_ptr(), partition, offset, self.queue.as_ptr())
        };
        if status != 0 {
            return Err(Error::internal(format!(
                "could not fetch partition {partition} from offset {offset}"
            )));
        }
        self.started.push(partition);
        Ok(())
    }

    /// Stops fetching a partition, and discards what is queued for it. Needs no broker.
    pub(super) fn stop(&mut self, partition: i32) {
        if let Some(index) = self.started.iter().position(|&started| started == partition) {
            self.started.swap_remove(index);
            // SAFETY: The topic is live, and the partition is started. It fails only if the
            // partition is gone, and then nothing is being fetched.
            unsafe { sys::rd_kafka_consume_stop(self.topic.as_ptr(), partition) };
        }
    }

    /// How many messages have arrived in all.
    pub(super) fn received(&self) -> usize {
        self.gone + self.len()
    }

    fn len(&self) -> usize {
        // SAFETY: The queue is live.
        unsafe { sys::rd_kafka_queue_length(self.queue.as_ptr()) }
    }

    /// Frees the messages last taken and takes more, waiting only if there are none.
    pub(super) fn take(&mut self, wait: Duration) -> &[Message] {
        // What was queued for a stopped partition is dropped on the way, and only the length shows it.
        let queued = self.len();
        self.refill(MESSAGES_PER_TAKE, 0);
        self.gone += queued.saturating_sub(self.taken.len() + self.len());
        if self.taken.is_empty() {
            // librdkafka waits for as many as it is asked for.
            self.refill(1, c_int::try_from(wait.as_millis()).unwrap_or(c_int::MAX));
        }
        self.gone += self.taken.len();
        &self.taken
    }

    fn refill(&mut self, most: usize, wait_ms: c_int) {
        self.taken.clear();
        self.taken.reserve(most);
        // SAFETY: There is room for `most` messages, each of which is laid out as a pointer.
        // librdkafka writes the number that it returns, none null, and gives up their ownership.
        unsafe {
            let slots = self.taken.as_mut_ptr().cast();
            let count = sys::rd_kafka_consume_batch_queue(self.queue.as_ptr(), wait_ms, slots, most);
            self.taken.set_len(usize::try_from(count).unwrap_or(0));
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.taken.clear();
        while let Some(&partition) = self.started.first() {
            self.stop(partition);
        }
        // SAFETY: Both are ours and are not used again. No message or fetcher refers to them.
        unsafe {
            sys::rd_kafka_queue_destroy(self.queue.as_ptr());
            sys::rd_kafka_topic_destroy(self.topic.as_ptr());
        }
    }
}

/// A record, or else a notice about its partition. Only ever lent out by its [`Queue`].
#[repr(transparent)]
pub(crate) struct Message(NonNull<sys::rd_kafka_message_t>);

impl Message {
    /// The code of a notice, whose text is its value.
    pub(super) fn notice(&self) -> Option<RDKafkaErrorCode> {
        let code = self.fields().err;
        (code != sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR).then(|| code.into())
    }

    fn fields(&self) -> &sys::rd_kafka_message_t {
        // SAFETY: We own the message, and librdkafka no longer writes these fields.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// `start` is null, or points to `length` bytes that live as long as the message.
    unsafe fn bytes(&self, start: *const c_void, length: usize) -> Option<&[u8]> {
        // SAFETY: As the caller promises.
        (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
    }
}

impl Record for Message {
    fn partition(&self) -> i32 {
        self.fields().partition
    }

    fn offset(&self) -> i64 {
        self.fields().offset
    }

    fn timestamp(&self) -> Option<Timestamp> {
        use sys::rd_kafka_timestamp_type_t::{
            RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME, RD_KAFKA_TIMESTAMP_NOT_AVAILABLE,
        };
        let mut kind = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
        // SAFETY: The message is live.
        let milliseconds = unsafe { sys::rd_kafka_message_timestamp(self.0.as_ptr(), &mut kind) };
        // A producer that gives no time writes -1.
        (kind != RD_KAFKA_TIMESTAMP_NOT_AVAILABLE && milliseconds != -1).then_some(Timestamp {
            milliseconds,
            is_log_append_time: kind == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME,
        })
    }

    fn key(&self) -> Option<&[u8]> {
        // SAFETY: The message holds a reference to the buffer that its key lies in.
        unsafe { self.bytes(self.fields().key, self.fields().key_len) }
    }

    fn value(&self) -> Option<&[u8]> {
        // SAFETY: Likewise its value. A notice owns its text.
        unsafe { self.bytes(self.fields().payload, self.fields().len) }
    }

    fn headers(&self, mut visit: impl FnMut(&[u8], Option<&[u8]>)) -> Result<()> {
        // A notice has no room for headers, and librdkafka does not check.
        if self.notice().is_some() {
            return Ok(());
        }
        let mut headers = ptr::null_mut();
        // SAFETY: The message is a live record, and is not `Sync`, so parsing into it cannot race.
        match unsafe { sys::rd_kafka_message_headers(self.0.as_ptr(), &mut headers) }.into() {
            RDKafkaErrorCode::NoError => {}
            RDKafkaErrorCode::NoEnt => return Ok(()),
            _ => return Err(Error::bad_data("its headers are malformed")),
        }
        for index in 0.. {
            let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
            // SAFETY: The message owns its headers. On success, `name` is a C string and `value`
            // is null or has `length` bytes.
            unsafe {
                let status = sys::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut length);
                if RDKafkaErrorCode::from(status) != RDKafkaErrorCode::NoError {
                    break;
                }
                visit(CStr::from_ptr(name).to_bytes(), self.bytes(value, length));
            }
        }
        Ok(())
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: We own the message, and its queue keeps the client alive.
        unsafe { sys::rd_kafka_message_destroy(self.0.as_ptr()) };
    }
}
