//! The connector, through the contract, against the embedded broker.
//!
//! That broker ignores transactions and cannot delete or compact records. The end-to-end tests cover
//! those against Apache Kafka.

#![cfg(test)]

mod decoding;
mod definitions;
mod harness;
mod leaders;
mod registry;
mod scans;
