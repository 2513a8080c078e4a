//! Kafka topics as tables.
//!
//! ```text
//! catalog   CREATE and REFRESH: options -> shape (how values are encoded)
//! table     a statement: pin each partition's offsets -> narrow them -> splits
//! scan      a thread for each reader: splits -> borrowed records -> Arrow batches
//! broker    all that talks to brokers
//! ```
//!
//! A scan reads committed records up to the pinned offsets, or fails. It never creates a topic, and
//! never joins or commits to a consumer group.

mod broker;
mod catalog;
mod embedded;
mod metadata;
mod options;
mod scan;
mod shape;
mod table;

pub use catalog::KafkaConnector;
pub use embedded::EmbeddedBroker;
