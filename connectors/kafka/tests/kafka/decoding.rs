//! What records become: columns, metadata, and the error policies.

use std::time::Duration;

use arrow::datatypes::{DataType, Field, Schema};
use rdkafka::ClientConfig;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use skein_api::ErrorKind;
use skein_kafka::EmbeddedBroker;

use crate::harness::{Bus, Reader, broker_with, on_both_readers};
use crate::registry::RegistryDouble;

/// Avro behind the prefix of schemas 1 and 2 of the registry, and of one that it lacks.
const OLD_ORDER: &[u8] = b"\0\0\0\0\x01\x02";
const NEW_ORDER: &[u8] = b"\0\0\0\0\x02\x04\x04hi";
const STRANGE_ORDER: &[u8] = b"\0\0\0\0\x29\x02";

fn with_registry(reader: Reader, broker: &EmbeddedBroker, registry: &RegistryDouble) -> Bus {
    reader.open(&[("initial_brokers", broker.brokers()), ("schema_registry_url", &registry.url)]).unwrap()
}

async fn metadata_has_the_fields_asked_for(reader: Reader) {
    let broker = broker_with(["plain"]);
    let producer: BaseProducer =
        ClientConfig::new().set("bootstrap.servers", broker.brokers()).create().unwrap();
    let headers = OwnedHeaders::new()
        .insert(Header { key: "via", value: Some(b"a\xff") })
        .insert(Header { key: "via", value: None::<&[u8]> });
    producer
        .send(BaseRecord::to("orders").key(b"k\xff").payload("").headers(headers).timestamp(1_500))
        .unwrap();
    producer.flush(Duration::from_secs(30)).unwrap();
    let bus = reader.on(&broker);

    let table = bus.create(&[("value_decode_mode", "binary")]).await;
    assert_eq!(
        bus.select(&*table, &["value", "redpanda"]).await.unwrap()[1],
        "|{partition: 0, offset: 1, timestamp: 1970-01-01T00:00:01.500Z, \
         headers: [{key: via, value: 61ff}, {key: via, value: NULL}], key: 6bff, timestamp_type: 0}"
    );

    let text =
        [("value_decode_mode", "string"), ("key_decode_mode", "string"), ("header_value_type", "string")];
    let table = bus.create(&text).await;
    assert_eq!(
        bus.select(&*table, &["redpanda.key,headers", "value"]).await.unwrap(),
        [
            "{key: NULL, headers: []}|plain",
            "{key: k\u{fffd}, headers: [{key: via, value: a\u{fffd}}, {key: via, value: NULL}]}|"
        ]
    );
    assert_eq!(bus.select(&*table, &["redpanda.", "redpanda_raw."]).await.unwrap(), ["{}|NULL", "{}|NULL"]);
}

async fn each_policy_treats_bad_records_its_own_way_whatever_is_selected(reader: Reader) {
    let broker = broker_with([r#"{"id": 1}"#]);
    broker.produce("orders", Some(b"k"), Some(b"{")).unwrap();
    broker.produce("orders", Some(b"tombstone"), None).unwrap();
    broker.flush().unwrap();
    let bus = reader.on(&broker);
    let select = async |policy, columns: &[&str]| {
        let declared = Schema::new(vec![Field::new("id", DataType::Int32, true)]);
        let options = [("value_decode_mode", "json"), ("error_handling_policy", policy)];
        let table = bus.table(bus.register(Some(declared), &options).await.unwrap()).await;
        bus.select(&*table, columns).await
    };
    let columns = ["redpanda_raw", "id", "redpanda.offset"];

    assert_eq!(
        select("FILL_NULL", &columns).await.unwrap(),
        ["NULL|1|{offset: 0}", "{key: 6b, value: 7b}|NULL|{offset: 1}", "NULL|NULL|{offset: 2}"]
    );
    assert_eq!(select("FILL_NULL", &[]).await.unwrap().len(), 3);

    assert_eq!(
        select("DROP_RECORD", &columns).await.unwrap(),
        ["NULL|1|{offset: 0}", "NULL|NULL|{offset: 2}"]
    );
    assert_eq!(select("DROP_RECORD", &[]).await.unwrap().len(), 2);

    let error = select("FAIL", &columns).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadData);
    assert_eq!(error.message(), "could not decode record at offset 1 of topic \"orders\", partition 0");
    assert_eq!(select("FAIL", &[]).await, Err(error));
}

async fn avro_of_any_version_is_read_as_the_latest(reader: Reader) {
    let (broker, registry) = (broker_with([OLD_ORDER, NEW_ORDER, OLD_ORDER]), RegistryDouble::start().await);
    let bus = with_registry(reader, &broker, &registry);
    let table = bus.create(&[]).await;
    assert_eq!(bus.select(&*table, &["id", "note"]).await.unwrap(), ["1|none", "2|hi", "1|none"]);

    let error = bus.register(None, &[("schema_subject", "other")]).await.unwrap_err();
    assert_eq!(error.message(), "subject \"other\" was not found in the registry");
}

async fn avro_may_come_without_its_prefix(reader: Reader) {
    let (broker, registry) = (broker_with([&NEW_ORDER[5..]]), RegistryDouble::start().await);
    let bus = with_registry(reader, &broker, &registry);
    let bare = bus.create(&[("confluent_wire_protocol", "false")]).await;
    assert_eq!(bus.select(&*bare, &["id", "note"]).await.unwrap(), ["2|hi"]);

    let error = bus.select(&*bus.create(&[]).await, &["id"]).await.unwrap_err();
    assert!(error.hint().unwrap().contains("confluent_wire_protocol"), "{error}");
}

async fn an_unknown_schema_is_a_bad_record_but_a_registry_outage_is_not(reader: Reader) {
    let (broker, registry) = (broker_with([NEW_ORDER, STRANGE_ORDER]), RegistryDouble::start().await);
    let bus = with_registry(reader, &broker, &registry);
    let failing = bus.create(&[]).await;
    let filling = bus.create(&[("error_handling_policy", "FILL_NULL")]).await;
    let dropping = bus.create(&[("error_handling_policy", "DROP_RECORD")]).await;

    let error = bus.select(&*failing, &["id"]).await.unwrap_err();
    assert_eq!(error.detail(), Some("Schema 41 was not found in the registry."));
    assert_eq!(bus.select(&*filling, &["id"]).await.unwrap(), ["2", "NULL"]);
    assert_eq!(bus.select(&*dropping, &["id"]).await.unwrap(), ["2"]);

    registry.stop().await;
    for table in [failing, filling, dropping] {
        assert_eq!(bus.select(&*table, &[]).await.unwrap_err().kind(), ErrorKind::Unavailable);
    }
}

on_both_readers!(
    metadata_has_the_fields_asked_for,
    each_policy_treats_bad_records_its_own_way_whatever_is_selected,
    avro_of_any_version_is_read_as_the_latest,
    avro_may_come_without_its_prefix,
    an_unknown_schema_is_a_bad_record_but_a_registry_outage_is_not,
);
