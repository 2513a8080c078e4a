//! A topic's id, which the `rdkafka` crate does not offer.

use std::ffi::{CString, c_int};
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::client::Client;
use super::cluster::code;

/// Frees one of librdkafka's objects.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: The object is ours, and this is its destructor.
            unsafe { (self.1)(self.0) }
        }
    }
}

/// `None` where the brokers are too old to have ids. It blocks.
pub(super) fn topic_id(client: &Client, topic: &str, timeout: Duration) -> Result<Option<String>, Code> {
    let name = CString::new(topic).map_err(|_| Code::InvalidTopic)?;
    // librdkafka would ask the controller, which some brokers do not name.
    let metadata = client.fetch_metadata(Some(topic), timeout).map_err(code)?;
    let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
    let leaders = partitions.map(|partition| partition.leader()).filter(|leader| *leader >= 0);
    let broker = leaders.chain(metadata.brokers().iter().map(|broker| broker.id())).next();
    let broker = broker.ok_or(Code::LeaderNotAvailable)?;
    let (handle, milliseconds) =
        (client.client().native_ptr(), c_int::try_from(timeout.as_millis()).unwrap_or(c_int::MAX));
    // SAFETY: The handle is live. The request copies its topics and options, and every request gives its
    // queue exactly one event, by its timeout at the latest. All that is read belongs to that event.
    unsafe {
        let queue = Owned(sys::rd_kafka_queue_new(handle), sys::rd_kafka_queue_destroy);
        let topics = sys::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let topics = Owned(topics, sys::rd_kafka_TopicCollection_destroy);
        let options = sys::rd_kafka_AdminOptions_new(
            handle,
            sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
        );
        let options = Owned(options, sys::rd_kafka_AdminOptions_destroy);
        sys::rd_kafka_AdminOptions_set_request_timeout(options.0, milliseconds.max(1), ptr::null_mut(), 0);
        sys::rd_kafka_AdminOptions_set_broker(options.0, broker, ptr::null_mut(), 0);
        sys::rd_kafka_DescribeTopics(handle, topics.0, options.0, queue.0);

        let event = Owned(
            sys::rd_kafka_queue_poll(queue.0, milliseconds.saturating_mul(2)),
            sys::rd_kafka_event_destroy,
        );
        if event.0.is_null() {
            return Err(Code::OperationTimedOut);
        }
        succeeded(sys::rd_kafka_event_error(event.0))?;
        let (result, mut count) = (sys::rd_kafka_event_DescribeTopics_result(event.0), 0);
        let described = if result.is_null() {
            ptr::null_mut()
        } else {
            sys::rd_kafka_DescribeTopics_result_topics(result, &mut count)
        };
        if count == 0 {
            return Err(Code::UnknownTopic);
        }
        succeeded(sys::rd_kafka_error_code(sys::rd_kafka_TopicDescription_error(*described)))?;
        let id = sys::rd_kafka_TopicDescription_topic_id(*described);
        let (high, low) =
            (sys::rd_kafka_Uuid_most_significant_bits(id), sys::rd_kafka_Uuid_least_significant_bits(id));
        Ok(((high, low) != (0, 0)).then(|| format!("{high:016x}{low:016x}")))
    }
}

fn succeeded(code: sys::rd_kafka_resp_err_t) -> Result<(), Code> {
    match code.into() {
        Code::NoError => Ok(()),
        Code::UnknownTopicOrPartition => Err(Code::UnknownTopic),
        code => Err(code),
    }
}
