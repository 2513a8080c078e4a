//! The crate through its public interface. No test needs a service.

// Clippy exempts test functions, but not the helpers that they share.
#![allow(clippy::unwrap_used, clippy::panic)]

mod avro_mapping;
mod avro_random;
mod avro_resolution;
mod decoder;
mod json;
mod json_random;
mod registry;
mod support;
