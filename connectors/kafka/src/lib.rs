//! Kafka topics as tables.
//!
//! ```text
//! catalog   options --learn--> shape (how values and keys are encoded)
//! table     a statement: pin each partition's offsets -> narrow them -> splits
//! scan      a thread for each reader: splits -> borrowed records -> Arrow batches
//! history   in a linked catalog: the topic's Iceberg table, and then the records past it
//! archive   copying records into that table
//! external  ENGINE = KAFKA: one partition, read on from a position
//! broker    all that talks to brokers
//! ```
//!
//! A scan reads committed records up to the pinned offsets, or fails. It never creates a topic or
//! joins a consumer group, and only an external table commits to one.

mod archive;
mod broker;
mod catalog;
mod connector;
mod embedded;
mod external;
mod history;
mod learn;
mod metadata;
mod narrow;
mod options;
mod sample;
mod scan;
mod shape;
mod table;

pub use connector::KafkaConnector;
pub use embedded::EmbeddedBroker;
