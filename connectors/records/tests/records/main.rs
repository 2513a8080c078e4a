//! The crate through its public interface. No test needs a service.

// Clippy exempts test functions, but not the helpers that they share.
#![allow(clippy::unwrap_used, clippy::panic)]

mod allocations;
mod avro_json;
mod avro_mapping;
mod avro_random;
mod avro_resolution;
mod connect;
mod declared;
mod decoder;
mod evolution;
mod json;
mod json_random;
mod json_schema;
mod protobuf;
mod protobuf_random;
mod protobuf_schemas;
mod random;
mod registry;
mod support;
