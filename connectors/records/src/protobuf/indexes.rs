//! Confluent's message indexes: the path, within the writer's file, to the message that follows.

use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::wire::{Span, Wire, unzigzag};
use crate::fault::{Decoded, Fault};

/// Deeper than any schema that compiles.
const MAX_INDEXES: usize = 128;

/// Fills `path`, and returns the rest of the payload.
#[inline]
pub(super) fn read(payload: &[u8], path: &mut Vec<usize>) -> Decoded<Span> {
    let mut wire = Wire::new(payload, Span::whole(payload)?);
    let mut number = || {
        let number = wire.varint().ok().and_then(|zigzag| usize::try_from(unzigzag(zigzag)).ok());
        number.ok_or_else(invalid)
    };
    path.clear();
    match number()? {
        // The short form of the first message.
        0 => path.push(0),
        count @ ..=MAX_INDEXES => (0..count).try_for_each(|_| number().map(|index| path.push(index)))?,
        _ => return Err(invalid()),
    }
    Ok(wire.rest())
}

#[cold]
fn invalid() -> Fault {
    Fault::new("invalid Protobuf message indexes after the schema id")
}

/// The message at a path. Serializers differ on whether the entry type that each map field implies
/// counts among the nested messages, so there are two readings. Java's, where it does not, is first.
pub(super) fn messages_at(file: &FileDescriptor, path: &[usize]) -> impl Iterator<Item = MessageDescriptor> {
    [false, true].into_iter().filter_map(move |counts_entries| {
        let (first, nested) = path.split_first()?;
        let message = nested.iter().try_fold(file.messages().nth(*first)?, |parent, &index| {
            parent.child_messages().filter(|child| counts_entries || !child.is_map_entry()).nth(index)
        });
        message.filter(|message| !message.is_map_entry())
    })
}

/// Checks that each record is of the table's message.
pub(super) struct Guard {
    /// The writer's.
    file: FileDescriptor,
    expected: String,
    path: Vec<usize>,
    /// The path of the last record that passed. It is never empty once set.
    passed: Vec<usize>,
}

impl Guard {
    pub(super) fn new(file: FileDescriptor, expected: &str) -> Self {
        Self { file, expected: expected.to_owned(), path: Vec::new(), passed: Vec::new() }
    }

    /// The message that follows the indexes.
    #[inline]
    pub(super) fn admit(&mut self, payload: &[u8]) -> Decoded<Span> {
        let message = read(payload, &mut self.path)?;
        if self.path != self.passed {
            self.check()?;
        }
        Ok(message)
    }

    fn check(&mut self) -> Decoded {
        let named: Vec<_> = messages_at(&self.file, &self.path).collect();
        if named.iter().any(|message| message.full_name() == self.expected) {
            self.passed.clone_from(&self.path);
            return Ok(());
        }
        Err(Fault::new(match named.first() {
            Some(other) => format!("record is of message {:?}, not {:?}", other.full_name(), self.expected),
            None => format!("writer's schema has no message at indexes {:?}", self.path),
        }))
    }
}
