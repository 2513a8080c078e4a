//! Scans of a cluster of several brokers, which change places and refuse requests.

use std::time::Duration;

use futures::TryStreamExt;
use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use skein_api::{ErrorKind, Result};

use crate::harness::{Reader, lines, on_both_readers, request};
use crate::scans::{STRINGS, numbers, task};

const RECORDS: usize = 600;

struct Brokers(MockCluster<'static, DefaultProducerContext>);

impl Brokers {
    /// Broker 1 leads partition 0 of `orders`, and 2 leads 1. An answer has one batch, of ten records.
    fn start() -> Self {
        let cluster = MockCluster::new(3).unwrap();
        cluster.create_topic("orders", 2, 3).unwrap();
        cluster.partition_leader("orders", 0, Some(1)).unwrap();
        cluster.partition_leader("orders", 1, Some(2)).unwrap();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", cluster.bootstrap_servers()).set("batch.num.messages", "10");
        let producer: BaseProducer = config.create().unwrap();
        for (partition, value) in [0, 1].into_iter().cycle().zip(numbers(0..RECORDS)) {
            producer.send(BaseRecord::<(), _>::to("orders").partition(partition).payload(&value)).unwrap();
        }
        producer.flush(Duration::from_secs(30)).unwrap();
        Self(cluster)
    }

    /// Every value, in order, from a scan that is paused for `upset` after its first rows.
    async fn scan(&self, reader: Reader, timeout: &str, upset: impl FnOnce()) -> Result<Vec<String>> {
        let bus = reader
            .open(&[("initial_brokers", &self.0.bootstrap_servers()), ("connection_timeout", timeout)])?;
        let table = bus.create(STRINGS).await;
        let (pinned, request) = (table.pin().await?, request(&*table, &["value"]));
        let mut batches = bus.read(&*pinned, &request, task(5, 1 << 30).0).await;
        let mut values = lines(&batches.try_next().await?.unwrap());
        upset();
        while let Some(batch) = batches.try_next().await? {
            values.extend(lines(&batch));
        }
        values.sort_by_key(|value| value.parse::<usize>().unwrap());
        Ok(values)
    }
}

async fn a_scan_follows_leaders_that_change_places(reader: Reader) {
    let brokers = Brokers::start();
    let swap = || {
        brokers.0.partition_leader("orders", 0, Some(2)).unwrap();
        brokers.0.partition_leader("orders", 1, Some(1)).unwrap();
    };
    assert_eq!(brokers.scan(reader, "30000", swap).await.unwrap(), numbers(0..RECORDS));
}

async fn a_scan_outlives_a_leader(reader: Reader) {
    let brokers = Brokers::start();
    let fail_over = || {
        brokers.0.broker_down(1).unwrap();
        brokers.0.partition_leader("orders", 0, Some(3)).unwrap();
    };
    assert_eq!(brokers.scan(reader, "30000", fail_over).await.unwrap(), numbers(0..RECORDS));
}

async fn passing_errors_are_retried(reader: Reader) {
    let brokers = Brokers::start();
    let errors = [
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION,
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR,
        RDKafkaRespErr::RD_KAFKA_RESP_ERR__TRANSPORT,
    ];
    brokers.0.request_errors(RDKafkaApiKey::Fetch, &errors);
    assert_eq!(brokers.scan(reader, "30000", || {}).await.unwrap(), numbers(0..RECORDS));
}

async fn a_fetch_that_is_denied_fails_the_scan(reader: Reader) {
    let brokers = Brokers::start();
    let denied = RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    brokers.0.request_errors(RDKafkaApiKey::Fetch, &[denied; 2]);
    assert_eq!(brokers.scan(reader, "30000", || {}).await.unwrap_err().kind(), ErrorKind::PermissionDenied);
}

on_both_readers!(
    a_scan_follows_leaders_that_change_places,
    a_scan_outlives_a_leader,
    passing_errors_are_retried,
    a_fetch_that_is_denied_fails_the_scan,
);

#[tokio::test]
async fn a_partition_that_stays_without_a_leader_fails_the_scan() {
    let brokers = Brokers::start();
    let depose = || brokers.0.partition_leader("orders", 1, None).unwrap();

    let error = brokers.scan(Reader("direct"), "1500", depose).await.unwrap_err();

    assert!(error.message().ends_with("of topic \"orders\", partition 1"), "{error}");
    assert_eq!(error.detail(), Some("The partition has no leader."));
}

#[tokio::test]
async fn the_version_of_fetch_is_one_that_the_broker_knows() {
    let brokers = Brokers::start();
    let scan = async |oldest, newest| {
        brokers.0.apiversion(RDKafkaApiKey::Fetch, Some(oldest), Some(newest)).unwrap();
        brokers.scan(Reader("direct"), "30000", || {}).await
    };
    for newest in [4, 5, 7, 9] {
        assert_eq!(scan(0, newest).await.unwrap(), numbers(0..RECORDS), "{newest}");
    }
    let error = scan(0, 3).await.unwrap_err();
    assert_eq!(error.detail(), Some("The broker knows no version of Fetch from 4 to 10."));
    assert!(error.hint().unwrap().contains("record_reader = 'librdkafka'"));
}
