//! A topic's partitions, and the brokers that lead them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;

use super::client::Client;
use super::cluster::code;

/// Where a broker says that it can be reached.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub(super) host: String,
    pub(super) port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

/// For each partition, its leader if it has one.
pub(super) type Leaders = BTreeMap<i32, Option<Address>>;

/// It blocks, and fails with `UnknownTopic` if a broker says that the topic does not exist.
pub(super) fn leaders(client: &Client, topic: &str, timeout: Duration) -> Result<Leaders, RDKafkaErrorCode> {
    let metadata = client.fetch_metadata(Some(topic), timeout).map_err(code)?;
    let topic = metadata.topics().first().ok_or(RDKafkaErrorCode::UnknownTopic)?;
    match topic.error().map(RDKafkaErrorCode::from) {
        // In answer to anything but metadata, this code may mean only that a broker lags.
        Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Err(RDKafkaErrorCode::UnknownTopic),
        Some(code) => Err(code),
        None if topic.partitions().is_empty() => Err(RDKafkaErrorCode::LeaderNotAvailable),
        None => {
            let address = |id| {
                let broker = metadata.brokers().iter().find(|broker| broker.id() == id)?;
                Some(Address { host: broker.host().to_owned(), port: broker.port().try_into().ok()? })
            };
            Ok(topic
                .partitions()
                .iter()
                .map(|partition| (partition.id(), address(partition.leader())))
                .collect())
        }
    }
}
