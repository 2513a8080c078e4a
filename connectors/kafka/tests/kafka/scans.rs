//! Which records a scan returns, and how it ends.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::stats::Precision;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::functions::core::expr_ext::FieldAccessor;
use datafusion::prelude::{SessionConfig, col, lit};
use futures::{StreamExt, TryStreamExt};
use skein_api::{ErrorKind, FilterSupport, ScanRequest};
use skein_kafka::EmbeddedBroker;

use crate::harness::{Pairs, Reader, broker_with, context, lines, on_both_readers, produce, request};

pub(crate) const STRINGS: Pairs = &[("value_decode_mode", "string")];

pub(crate) fn numbers(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

pub(crate) fn task(batch_size: usize, memory: usize) -> (TaskContext, Arc<dyn MemoryPool>) {
    let pool: Arc<dyn MemoryPool> = Arc::new(GreedyMemoryPool::new(memory));
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::clone(&pool)).build_arc().unwrap();
    let config = SessionConfig::new().with_batch_size(batch_size);
    (TaskContext::default().with_session_config(config).with_runtime(runtime), pool)
}

async fn every_partition_is_read_and_empty_ones_give_no_split(reader: Reader) {
    let broker = EmbeddedBroker::start().unwrap();
    broker.create_topic("orders", 12).unwrap();
    for (number, key) in numbers(0..3000).iter().zip([b"a", b"b", b"c"].iter().cycle()) {
        broker.produce("orders", Some(*key), Some(number.as_bytes())).unwrap();
    }
    broker.flush().unwrap();
    let bus = reader.on(&broker);
    let table = bus.create(STRINGS).await;
    let pinned = table.pin().await.unwrap();

    assert_eq!(
        pinned.version(),
        "offsets 0:0..0, 1:0..0, 2:0..0, 3:0..2000, 4:0..0, 5:0..1000, 6:0..0, 7:0..0 and 4 more"
    );
    assert_eq!(pinned.row_count(), Precision::Inexact(3000));
    let request = request(&*table, &["value"]);
    assert_eq!(pinned.plan_scan(&request).await.unwrap().splits.len(), 2);
    let mut values = bus.scan(&*pinned, &request).await.unwrap();
    values.sort_by_key(|value| value.parse::<usize>().unwrap());
    assert_eq!(values, numbers(0..3000));
}

async fn a_pin_does_not_see_later_records(reader: Reader) {
    let broker = broker_with(numbers(0..10));
    let bus = reader.on(&broker);
    let table = bus.create(STRINGS).await;
    let pinned = table.pin().await.unwrap();
    produce(&broker, numbers(10..20));

    assert_eq!(bus.scan(&*pinned, &request(&*table, &["value"])).await.unwrap(), numbers(0..10));
    assert_eq!(bus.select(&*table, &["value"]).await.unwrap(), numbers(0..20));
}

async fn filters_narrow_what_is_read(reader: Reader) {
    let broker = broker_with(numbers(0..30_000));
    let bus = reader.on(&broker);
    let table = bus.create(STRINGS).await;
    let pinned = table.pin().await.unwrap();
    let filtered = |filter| ScanRequest { filters: vec![filter], ..request(&*table, &["value"]) };

    let scattered = col("redpanda").field("offset").in_list([29_999_i64, 7, 15_000].map(lit).to_vec(), false);
    assert_eq!(pinned.filter_support(&scattered), FilterSupport::Superset);
    assert_eq!(bus.scan(&*pinned, &filtered(scattered)).await.unwrap(), ["7", "15000", "29999"]);

    let elsewhere = pinned.plan_scan(&filtered(col("redpanda").field("partition").eq(lit(1)))).await.unwrap();
    assert!(elsewhere.splits.is_empty());
    assert_eq!(elsewhere.notes, [("partitions", "0/1".to_owned()), ("offsets", "0/30000".to_owned())]);
    assert_eq!(pinned.filter_support(&col("value").eq(lit("7"))), FilterSupport::NotTaken);
}

async fn a_large_partition_is_cut_into_splits_that_can_be_shared_out_in_any_way(reader: Reader) {
    let broker = broker_with(numbers(0..150_000));
    let bus = reader.on(&broker);
    let table = bus.create(STRINGS).await;
    let request = ScanRequest { parallelism: 3, ..request(&*table, &["value"]) };
    let scan = table.pin().await.unwrap().plan_scan(&request).await.unwrap();
    let reader = bus.0.reader(&scan.recipe).unwrap();
    let read = async |indexes: &[usize]| {
        let splits = indexes.iter().map(|&index| scan.splits[index].clone()).collect();
        let batches = reader.read(splits, context(&request, TaskContext::default())).unwrap();
        batches.map_ok(|batch| lines(&batch)).try_concat().await.unwrap()
    };

    assert_eq!(scan.splits.len(), 3);
    assert_eq!(read(&[1]).await, numbers(50_000..100_000));
    assert_eq!(read(&[2, 0]).await, [numbers(0..50_000), numbers(100_000..150_000)].concat());
    assert_eq!(read(&[2, 1, 0]).await, numbers(0..150_000));
}

async fn a_limit_ends_the_scan(reader: Reader) {
    let broker = broker_with(numbers(0..1000));
    let bus = reader.on(&broker);
    let table = bus.create(STRINGS).await;
    let request = ScanRequest { limit: Some(3), ..request(&*table, &["value"]) };
    assert_eq!(bus.scan(&*table.pin().await.unwrap(), &request).await.unwrap(), numbers(0..3));
}

async fn a_slow_reader_is_not_a_silent_broker(reader: Reader) {
    let broker = broker_with(numbers(0..1000));
    let bus = reader.open(&[("initial_brokers", broker.brokers()), ("connection_timeout", "1500")]).unwrap();
    let table = bus.create(STRINGS).await;
    let pinned = table.pin().await.unwrap();
    let mut batches = bus.read(&*pinned, &request(&*table, &[]), task(10, 1 << 30).0).await;

    let mut sizes = vec![batches.try_next().await.unwrap().unwrap().num_rows()];
    tokio::time::sleep(Duration::from_secs(2)).await;
    sizes.extend(batches.map_ok(|batch| batch.num_rows()).try_collect::<Vec<_>>().await.unwrap());
    assert_eq!(sizes.iter().sum::<usize>(), 1000);
    assert_eq!(sizes.iter().max(), Some(&10));
}

async fn memory_is_held_from_the_first_poll_until_the_stream_is_dropped(reader: Reader) {
    let broker = broker_with(numbers(0..1000));
    let bus = reader.on(&broker);
    let table = bus.create(STRINGS).await;
    let (pinned, request) = (table.pin().await.unwrap(), request(&*table, &["value"]));

    let (roomy, pool) = task(10, 1 << 30);
    let mut batches = bus.read(&*pinned, &request, roomy).await;
    assert_eq!(pool.reserved(), 0);
    batches.try_next().await.unwrap();
    assert!(pool.reserved() > 0);
    drop(batches);
    let released = async {
        while pool.reserved() > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(20), released).await.unwrap();

    let refused = bus.read(&*pinned, &request, task(10, 1 << 10).0).await.next().await.unwrap();
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::LimitExceeded);
}

async fn retention_overtaking_a_pin_fails_its_scans_but_not_later_ones(reader: Reader) {
    let broker = broker_with(["first"]);
    let bus = reader.on(&broker);
    let table = bus.create(STRINGS).await;
    let pinned = table.pin().await.unwrap();
    // More than the embedded broker keeps.
    produce(&broker, vec![vec![b'x'; 600_000]; 12]);

    let error = bus.scan(&*pinned, &request(&*table, &[])).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadData);
    assert_eq!(error.message(), "could not read offsets 0 to 0 of topic \"orders\", partition 0");
    assert_eq!(bus.select(&*table, &["redpanda.offset"]).await.unwrap().last().unwrap(), "{offset: 12}");
}

async fn a_partition_that_ends_before_its_pin_is_an_error(reader: Reader) {
    let (long, short) = (broker_with(numbers(0..10)), broker_with(numbers(0..4)));
    let table = reader.on(&long).create(STRINGS).await;
    let pinned = table.pin().await.unwrap();

    let error = reader.on(&short).scan(&*pinned, &request(&*table, &[])).await.unwrap_err();
    assert_eq!(error.message(), "could not read offsets 4 to 9 of topic \"orders\", partition 0");
    assert!(error.detail().unwrap().contains("truncated or re-created"), "{error}");
}

async fn a_broker_that_stops_after_the_pin_is_an_error(reader: Reader) {
    let broker = broker_with(numbers(0..10));
    let table = reader.on(&broker).create(STRINGS).await;
    let pinned = table.pin().await.unwrap();
    let bus = reader.open(&[("initial_brokers", broker.brokers()), ("connection_timeout", "500")]).unwrap();
    drop(broker);

    let error = bus.scan(&*pinned, &request(&*table, &[])).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.detail().unwrap().starts_with("Could not reach Kafka at"), "{error}");
}

async fn a_topic_that_is_gone_is_not_blamed_on_the_broker(reader: Reader) {
    let (before, after) = (broker_with(numbers(0..10)), EmbeddedBroker::start().unwrap());
    let table = reader.on(&before).create(STRINGS).await;
    let pinned = table.pin().await.unwrap();
    let bus = reader.open(&[("initial_brokers", after.brokers()), ("connection_timeout", "3000")]).unwrap();

    let error = bus.scan(&*pinned, &request(&*table, &[])).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadData);
    assert!(error.detail().unwrap().contains("was deleted"), "{error}");
}

on_both_readers!(
    every_partition_is_read_and_empty_ones_give_no_split,
    a_pin_does_not_see_later_records,
    filters_narrow_what_is_read,
    a_large_partition_is_cut_into_splits_that_can_be_shared_out_in_any_way,
    a_limit_ends_the_scan,
    a_slow_reader_is_not_a_silent_broker,
    memory_is_held_from_the_first_poll_until_the_stream_is_dropped,
    retention_overtaking_a_pin_fails_its_scans_but_not_later_ones,
    a_partition_that_ends_before_its_pin_is_an_error,
    a_broker_that_stops_after_the_pin_is_an_error,
    a_topic_that_is_gone_is_not_blamed_on_the_broker,
);

#[tokio::test]
async fn the_direct_reader_gives_no_row_of_a_log_that_ends_before_its_pin() {
    let (long, short) = (broker_with(numbers(0..10)), broker_with(numbers(0..4)));
    let table = Reader("direct").on(&long).create(STRINGS).await;
    let (pinned, request) = (table.pin().await.unwrap(), request(&*table, &["value"]));

    let mut batches = Reader("direct").on(&short).read(&*pinned, &request, task(1, 1 << 30).0).await;

    let error = batches.try_next().await.unwrap_err();
    assert_eq!(error.message(), "could not read offsets 4 to 9 of topic \"orders\", partition 0");
}
