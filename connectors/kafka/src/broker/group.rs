//! Writing an offset for a consumer group, which is never joined.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};
use skein_api::{Error, Result, source_timeout};

use super::client::{Client, Connection};
use super::cluster::code;
use super::{back_off, unblock};

/// A cluster's first commit waits for it to create the topic that holds them, so `connection_timeout`
/// is too short. The bounds are librdkafka's.
fn patience() -> Duration {
    (source_timeout() / 2).clamp(Duration::from_millis(1), Duration::from_secs(3600))
}

/// Records that `group` is to read `offset` next.
pub(crate) async fn commit(
    connection: &Connection,
    group: &str,
    topic: &str,
    partition: i32,
    offset: i64,
) -> Result<()> {
    let began = Instant::now();
    let mut config = connection.config();
    config
        .set("group.id", group)
        .set("enable.auto.commit", "false")
        // How long a commit waits for the group's coordinator to be found.
        .set("session.timeout.ms", patience().as_millis().to_string())
        .set("max.poll.interval.ms", patience().as_millis().to_string());
    let committed = async {
        let opened = connection.clone();
        let client = unblock(move || opened.connect(&config)).await?;
        let (sender, topic) = (Arc::clone(&client), topic.to_owned());
        let send = unblock(move || send(&sender, &topic, partition, offset, began).map_err(refused));
        tokio::select! {
            sent = send => sent,
            refusal = connection.refusal(&client) => Err(refusal),
            () = tokio::time::sleep(patience()) => Err(connection.unreachable(&client)),
        }
    };
    committed
        .await
        .map_err(|error| error.context(format!("could not commit offset {offset} for group {group:?}")))
}

fn send(client: &Client, topic: &str, partition: i32, offset: i64, began: Instant) -> Result<(), Code> {
    let mut offsets = TopicPartitionList::with_capacity(1);
    offsets.add_partition_offset(topic, partition, Offset::Offset(offset)).map_err(code)?;
    loop {
        match client.commit(&offsets, CommitMode::Sync).map_err(code) {
            Err(Code::NotCoordinator | Code::CoordinatorNotAvailable | Code::CoordinatorLoadInProgress)
                if began.elapsed() < patience() =>
            {
                std::thread::sleep(back_off(began.elapsed()));
            }
            outcome => return outcome,
        }
    }
}

fn refused(code: Code) -> Error {
    match code {
        Code::UnknownMemberId | Code::IllegalGeneration | Code::RebalanceInProgress => {
            Error::conflict("the group has consumers running").with_hint("Give the table a group of its own.")
        }
        Code::GroupAuthorizationFailed | Code::TopicAuthorizationFailed => {
            Error::permission_denied("Kafka denied it")
                .with_hint("The login needs the Read operation on the group and on the topic.")
        }
        other => Error::unavailable(format!("Kafka answered: {other}")),
    }
}
