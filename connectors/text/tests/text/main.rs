//! The reader and the writer, through the public API.

#![cfg(test)]

mod bytes;
mod chunks;
mod json;
mod layout;
mod matching;
mod round_trip;
mod support;
mod values;
mod writing;
