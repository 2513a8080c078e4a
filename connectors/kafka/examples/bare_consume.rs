//! The peer of the topic benchmark: a tuned librdkafka poll loop that decodes nothing.
//!
//! `bare_consume BROKERS TOPIC` reads every partition from start to end, and prints
//! `{"records": N, "seconds": S}`. The time includes connecting, as a query's does, but not closing.

use std::collections::HashSet;
use std::error::Error;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

const TIMEOUT: Duration = Duration::from_secs(10);

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic] = arguments.as_slice() else {
        return Err("usage: bare_consume BROKERS TOPIC".into());
    };

    let started = Instant::now();
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        // `assign` demands a group, though it never joins it.
        .set("group.id", "bare_consume")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("enable.partition.eof", "true")
        .set("fetch.queue.backoff.ms", "1")
        .set("fetch.wait.max.ms", "10")
        .set("queued.min.messages", "500000")
        .create()?;

    let metadata = consumer.fetch_metadata(Some(topic), TIMEOUT)?;
    let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
    let mut unfinished: HashSet<i32> = partitions.map(|partition| partition.id()).collect();
    if unfinished.is_empty() {
        return Err(format!("topic {topic} does not exist").into());
    }
    // Asking for `Offset::Beginning` instead can idle for half a second before the first fetch.
    let mut assignment = TopicPartitionList::new();
    for &partition in &unfinished {
        assignment.add_partition_offset(topic, partition, Offset::Beginning)?;
    }
    consumer.assign(&consumer.offsets_for_times(assignment, TIMEOUT)?)?;

    let mut records = 0_u64;
    while !unfinished.is_empty() {
        match consumer.poll(TIMEOUT).ok_or("the broker fell silent")? {
            Ok(_) => records += 1,
            Err(KafkaError::PartitionEOF(partition)) => {
                unfinished.remove(&partition);
            }
            Err(error) => return Err(error.into()),
        }
    }
    println!(r#"{{"records": {records}, "seconds": {:.6}}}"#, started.elapsed().as_secs_f64());
    Ok(())
}
