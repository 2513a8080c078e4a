//! Message bytes to Arrow, and the Schema Registry client.
//!
//! A [`Format`] says how a topic's messages are encoded and which columns they have. A [`Decoder`]
//! is compiled from a format and the columns that a statement wants, and writes each message
//! straight into Arrow buffers.
//!
//! ```
//! use skein_records::{Decoder, Format, Lookup, RegisteredSchema, SchemaKind, StructPolicy, Subject, split_prefix};
//!
//! let text = r#"{"type": "record", "name": "order", "fields": [
//!     {"name": "id", "type": "long"}, {"name": "note", "type": "string"}]}"#;
//! let schema = RegisteredSchema { id: 7, kind: SchemaKind::Avro, text: text.into(), references: vec![] };
//! let format = Format::Registered(Subject {
//!     versions: vec![schema],
//!     lookup: Lookup::Latest,
//!     structs: StructPolicy::Compound,
//!     message: None,
//!     prefixed: true,
//! });
//! let mut decoder = Decoder::new(&format, format.columns()?.project(&[0]).unwrap().into())?;
//!
//! let (id, payload) = split_prefix(b"\x00\x00\x00\x00\x07\x54\x04hi")?;
//! // For an id that is new, fetch `Registry::by_id` and call `Decoder::add_writer`.
//! let writer = decoder.writer(id).unwrap();
//! decoder.decode(writer, payload)?;
//! assert_eq!(decoder.finish()?.num_rows(), 1);
//! # Ok::<(), skein_error::Error>(())
//! ```

mod avro;
mod columns;
mod csv;
mod decoder;
mod fault;
mod format;
mod http;
mod json;
mod meaning;
mod protobuf;
mod raw;
mod registry;
mod shape;
mod subject;
mod value;
mod varint;

pub use decoder::{Decoder, Writer};
pub use fault::Fault;
pub use format::{Format, SQL_TYPE_KEY, VALUE_COLUMN, split_prefix};
pub use http::{BasicLogin, Endpoint, EndpointConfig, percent_encoded};
pub use json::{JsonInference, Quoted as JsonString, Scanner as JsonScanner};
pub use meaning::{Meaning, Plain, Symbols};
pub use registry::{Reference, RegisteredSchema, Registry, SchemaKind};
pub use subject::{Lookup, StructPolicy, Subject};
