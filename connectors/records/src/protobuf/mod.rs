//! Protobuf's wire format.
//!
//! ```text
//! text --compile--> descriptors --> Model --+--> Node --read--> columns
//!                         the table's row --+            ^
//!                                          bytes --gather
//! ```

mod builtin;
mod compile;
mod gather;
mod indexes;
mod known;
mod mapping;
mod model;
mod nesting;
mod read;
mod render;
mod scalar;
mod wire;

use prost_reflect::{FileDescriptor, MessageDescriptor};
use skein_error::{Error, Result};

use self::compile::compile;
use self::gather::{Item, Occurrences, Reader};
use self::indexes::Guard;
use self::model::Model;
use self::read::Node;
use self::wire::{Raw, Span};
use crate::columns::{Column, Sink, with_field};
use crate::fault::Decoded;
use crate::shape::{Row, Target};
use crate::value::JsonText;
use crate::{Lookup, Meaning, RegisteredSchema, Subject, VALUE_COLUMN};

pub(crate) fn message_names(schema: &RegisteredSchema) -> Result<Vec<String>> {
    Ok(compile(schema)?.messages().map(|message| message.full_name().to_owned()).collect())
}

pub(crate) fn message_name(schema: &RegisteredSchema, payload: &[u8]) -> Option<String> {
    let mut path = Vec::new();
    indexes::read(payload, &mut path).ok()?;
    let file = compile(schema).ok()?;
    indexes::messages_at(&file, &path).next().map(|message| message.full_name().to_owned())
}

/// `None` if this version does not have the table's message.
pub(crate) fn row(version: &RegisteredSchema, subject: &Subject) -> Result<Option<Row>> {
    let message = counterpart(&compile(version)?, &table_message(subject)?, subject);
    message.map(|message| mapping::row(&Model::of(&message), subject.structs)).transpose()
}

pub(crate) fn complete(version: &RegisteredSchema, subject: &Subject, meaning: &mut Meaning) -> Result<()> {
    if let Some(message) = counterpart(&compile(version)?, &table_message(subject)?, subject) {
        let model = Model::of(&message);
        mapping::complete(&model, model.root, meaning);
    }
    Ok(())
}

/// The message to read, as the newest version that has it defines it.
fn table_message(subject: &Subject) -> Result<MessageDescriptor> {
    let newest = compile(subject.newest()?)?;
    let Some(name) = &subject.message else {
        return newest.messages().next().ok_or_else(|| Error::invalid("Protobuf schema defines no message"));
    };
    let name = name.trim_start_matches('.');
    for version in subject.shaping_versions().iter().rev() {
        if let Some(message) = compile(version)?.parent_pool().get_message_by_name(name) {
            return Ok(message);
        }
    }
    let defined: Vec<_> = newest.messages().map(|message| message.full_name().to_owned()).collect();
    Err(Error::not_found(format!("message {name:?} is not defined in the Protobuf schema"))
        .with_detail(format!("Its top-level messages are: {}.", defined.join(", ")))
        .with_hint("Give the message's full name, with its package."))
}

/// The table's message in another version. One that the table did not name may have been renamed.
fn counterpart(
    file: &FileDescriptor,
    table: &MessageDescriptor,
    subject: &Subject,
) -> Option<MessageDescriptor> {
    let renamed = || {
        let first = file.messages().next().filter(|_| subject.message.is_none());
        first.filter(|first| table.parent_pool().get_message_by_name(first.full_name()).is_none())
    };
    file.parent_pool().get_message_by_name(table.full_name()).or_else(renamed)
}

/// A decoder for one writer schema and projection.
pub(crate) struct Plan {
    model: Model,
    message: Node,
    /// The slot of the only column, if a message is no more than that.
    value_slot: Option<Option<usize>>,
    guard: Option<Guard>,
    occurrences: Occurrences,
    json: JsonText,
}

impl Plan {
    pub(crate) fn compile(writer: &RegisteredSchema, subject: &Subject, target: Target) -> Result<Self> {
        let (file, table) = (compile(writer)?, table_message(subject)?);
        // If the writer lacks the message, the guard lets no record through, and says what each is.
        let written = counterpart(&file, &table, subject).unwrap_or_else(|| table.clone());
        let model = Model::of(if subject.lookup == Lookup::Latest { &table } else { &written });
        Ok(Self {
            message: Node::compile(&model, model.root, target.message),
            model,
            value_slot: target.is_scalar.then_some(target.message.slot),
            guard: subject.prefixed.then(|| Guard::new(file, written.full_name())),
            occurrences: Occurrences::default(),
            json: JsonText::default(),
        })
    }

    pub(crate) fn decode(&mut self, payload: &[u8], row: &mut Column) -> Decoded {
        let span = match &mut self.guard {
            Some(guard) => guard.admit(payload)?,
            None => Span::whole(payload)?,
        };
        let reader = &mut Reader::new(&self.model, payload, &mut self.occurrences);
        let message = (self.model.root, Item::Raw(Raw::Span(span)));
        self.json.start_record();
        let Some(slot) = self.value_slot else {
            return self.message.read(reader, message, &mut self.json, row);
        };
        with_field!(row, slot, |value| self.message.read(reader, message, &mut self.json, value))
            .map_err(|fault| fault.in_field(VALUE_COLUMN))?;
        row.end_struct();
        Ok(())
    }
}
