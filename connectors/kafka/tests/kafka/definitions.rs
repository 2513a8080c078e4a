//! Defining catalogs and tables, and each way of getting that wrong.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use arrow::datatypes::{DataType, Field, Schema};
use skein_api::{Error, ErrorKind, Shape, TableRequest, VersionSelector};

use crate::harness::{Bus, Pairs, Reader, broker_with, on_both_readers, path};

const STRING: (&str, &str) = ("value_decode_mode", "string");
const JSON: (&str, &str) = ("value_decode_mode", "json");

async fn refusal(bus: &Bus, options: Pairs<'_>) -> Error {
    bus.register(None, options).await.unwrap_err()
}

#[test]
fn broker_addresses_are_checked() {
    let open = |brokers| Bus::open(&[("initial_brokers", brokers)]).map(drop);
    assert_eq!(open("kafka-1.example:9092, [::1]:9093,127.0.0.1:1"), Ok(()));
    for brokers in
        ["kafka", "kafka:", ":9092", "kafka:0", "kafka:70000", "a:1,,b:2", "ssl://a:1", "a b:1", "::1:9092"]
    {
        assert_eq!(open(brokers).unwrap_err().kind(), ErrorKind::Invalid, "{brokers}");
    }
    assert!(!open("me:hunter2@kafka:9092").unwrap_err().to_string().contains("hunter2"));
}

#[tokio::test]
async fn a_missing_topic_is_named_and_not_created() {
    let broker = broker_with(["a"]);
    let bus = Bus::on(&broker);
    for _ in 0..2 {
        let error = refusal(&bus, &[("topic", "ordres")]).await;
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert_eq!(error.to_string(), "topic \"ordres\" does not exist\nHINT: Did you mean \"orders\"?");
    }
    broker.create_topic("ordres", 1).unwrap();
    let table = bus.create(&[("topic", "ordres"), STRING]).await;
    assert_eq!(table.pin().await.unwrap().version(), "offsets 0:0..0");
}

#[tokio::test]
async fn a_broker_that_has_stopped_is_reported_well_before_the_timeout() {
    let broker = broker_with(["a"]);
    let address = broker.brokers().to_owned();
    let bus = Bus::open(&[("initial_brokers", &address), ("connection_timeout", "60000")]).unwrap();
    let table = bus.create(&[STRING]).await;
    drop(broker);

    // First over the connection that was kept, then over new ones.
    for attempt in 0..3 {
        let started = Instant::now();
        let error = table.pin().await.map(drop).unwrap_err();
        assert!(started.elapsed() < Duration::from_secs(20));
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_eq!(error.message(), format!("could not reach Kafka at \"{address}\""));
        assert!(attempt == 0 || error.detail().unwrap().contains("Connection refused"), "{error}");
    }
}

async fn one_live_broker_among_dead_ones_is_enough(reader: Reader) {
    let (live, dead) = (broker_with(["a"]), broker_with(["b"]));
    let addresses = format!("{},{}", dead.brokers(), live.brokers().replace("127.0.0.1", "localhost"));
    drop(dead);
    for _ in 0..5 {
        let bus = reader.open(&[("initial_brokers", &addresses)]).unwrap();
        assert_eq!(bus.select(&*bus.create(&[STRING]).await, &["value"]).await.unwrap(), ["a"]);
    }
}

#[tokio::test]
async fn a_broker_that_never_answers_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let bus = Bus::open(&[("initial_brokers", &address), ("connection_timeout", "300")]).unwrap();
    let error = refusal(&bus, &[STRING]).await;
    assert_eq!((error.kind(), error.detail()), (ErrorKind::Unavailable, Some("No answer came in 300 ms.")));
}

#[tokio::test]
async fn options_that_cannot_be_honoured_are_refused_by_name() {
    let broker = broker_with(["a"]);
    let bus = Bus::on(&broker);
    for (name, value) in [("struct_mapping_policy", "FLATTEN"), ("struct_mapping_policy", "VARIANT")] {
        let error = refusal(&bus, &[(name, value)]).await;
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert_eq!(error.message(), format!("{name} = '{value}' is not supported"));
    }
    assert_eq!(refusal(&bus, &[]).await.message(), "catalog \"bus\" has no schema registry");
    assert_eq!(refusal(&bus, &[("topic", "a b")]).await.message(), "invalid topic name \"a b\"");
    assert_eq!(
        refusal(&bus, &[JSON, ("schema_subject", "s")]).await.message(),
        "option \"schema_subject\" does not apply when value_decode_mode is 'json'"
    );
    let columns = Schema::new(vec![Field::new("a", DataType::Int32, true)]);
    assert_eq!(
        bus.register(Some(columns), &[STRING]).await.unwrap_err().message(),
        "only a topic of plain JSON can have its columns declared"
    );
}

async fn json_columns_are_inferred_from_the_newest_records(reader: Reader) {
    let newest = std::iter::repeat_n(r#"{"id": 1, "note": "a"}"#, 1000);
    let broker = broker_with([r#"{"retired": true}"#].into_iter().chain(newest));
    let table = reader.on(&broker).create(&[JSON]).await;
    let schema = table.schema();
    let shown = schema.fields().iter().map(|field| field.name()).filter(|name| !table.is_hidden(name));
    assert_eq!(shown.collect::<Vec<_>>(), ["id", "note"]);
}

async fn json_that_gives_no_usable_columns_is_refused(reader: Reader) {
    let message = async |values: &[&str]| {
        let broker = broker_with(values);
        refusal(&reader.on(&broker), &[JSON]).await.message().to_owned()
    };
    assert_eq!(message(&[]).await, "could not infer columns for topic \"orders\"");
    assert_eq!(message(&["[1]"]).await, "could not infer columns for topic \"orders\"");
    assert_eq!(
        message(&[r#"{"redpanda": 1}"#]).await,
        "values of topic \"orders\" have a field named \"redpanda\""
    );
}

#[tokio::test]
async fn only_the_present_version_of_a_registered_table_opens() {
    let broker = broker_with(["a"]);
    let bus = Bus::open(&[("initial_brokers", broker.brokers()), ("discover_topics", "false")]).unwrap();
    let open = async |name, registered, version| {
        bus.0.open_table(TableRequest { registered, version, ..TableRequest::of(path(name)) }).await.map(drop)
    };
    let error = open("van.pings", None, None).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(
        error.hint(),
        Some("To read a topic, run CREATE TABLE bus=>\"van.pings\" WITH (topic = 'van.pings').")
    );

    let mut registered = bus.register(None, &[STRING]).await.unwrap();
    let past = open("orders", Some(registered.clone()), Some(VersionSelector::Timestamp(0))).await;
    assert_eq!(past.unwrap_err().kind(), ErrorKind::Unsupported);

    // Data directories hold this text, so every release must go on reading it.
    assert_eq!(registered.shape.0, br#"{"version":1,"value":"string"}"#);
    registered.shape = Shape(br#"{"version":2,"value":"string"}"#.to_vec());
    assert_eq!(
        open("orders", Some(registered), None).await.unwrap_err().hint(),
        Some("Run REFRESH on the table.")
    );
}

#[test]
fn the_embedded_broker_reports_records_that_it_could_not_store() {
    fn shared<T: Send + Sync>(value: T) -> T {
        value
    }
    let broker = shared(broker_with(["a"]));
    let outcome = broker.produce("missing", None, Some(b"a")).and_then(|()| broker.flush());
    assert!(outcome.unwrap_err().detail().unwrap().contains("Unknown topic"));
}

on_both_readers!(
    one_live_broker_among_dead_ones_is_enough,
    json_columns_are_inferred_from_the_newest_records,
    json_that_gives_no_usable_columns_is_refused,
);
