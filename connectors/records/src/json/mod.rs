//! JSON messages: plain, in Kafka Connect's wrapper, or described by a JSON Schema.

mod connect;
mod infer;
mod object;
mod scanner;
pub(crate) mod schema;
mod value;

use arrow::datatypes::DataType;

use self::connect::Wrappers;
pub use self::infer::JsonInference;
pub use self::scanner::{Quoted, Scanner};
pub(crate) use self::value::Node;
use crate::VALUE_COLUMN;
use crate::columns::{Column, ItemBudget, Sink, with_field};
use crate::fault::{Decoded, Fault};
use crate::shape::{Row, Target};
use crate::value::text;

/// How keys are matched to fields, and values to types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rules {
    /// A key may differ from its field in case.
    Plain,
    /// As `Plain`, but every column needs a key, and a number or a boolean may be in a string.
    Strict,
    /// A key is spelt as its field is.
    Schema,
    /// As `Schema`, but a field that the writer's schema lacks is NULL, whatever the message holds.
    WriterSchema,
}

/// A decoder for one writer schema and projection.
pub(crate) struct Plan {
    message: Message,
    rules: Rules,
    wrappers: Option<Wrappers>,
    scratch: Scratch,
}

/// Reads a whole message, or the payload of a wrapper.
struct Message {
    node: Node,
    /// The slot of the only column, if a message is no more than that.
    value_slot: Option<Option<usize>>,
}

/// What reading a record needs besides its text. The buffers are kept so that no record allocates.
#[derive(Default)]
pub(crate) struct Scratch {
    budget: ItemBudget,
    text: String,
    bytes: Vec<u8>,
}

impl Scratch {
    pub(crate) fn start_record(&mut self) {
        self.budget = ItemBudget::default();
    }
}

impl Plan {
    pub(crate) fn compile(target: Target, written: Option<&Row>, rules: Rules) -> Self {
        Self {
            message: Message::compile(target, written, rules),
            rules,
            wrappers: None,
            scratch: Scratch::default(),
        }
    }

    /// For plain JSON, any message of which may be in Connect's wrapper.
    pub(crate) fn unwrapping(row: &Row, wanted: &DataType) -> Self {
        let wrappers = Some(Wrappers::new(row.clone(), wanted.clone()));
        Self { wrappers, ..Self::compile(row.target(wanted), None, Rules::Plain) }
    }

    pub(crate) fn decode(&mut self, message: &[u8], row: &mut Column) -> Decoded {
        let text = text(message)?;
        self.scratch.start_record();
        if let Some((reader, mut payload)) = self.wrappers.as_mut().and_then(|wrappers| wrappers.open(text)) {
            return reader.read(&mut payload, &mut self.scratch, row);
        }
        let mut scanner = Scanner::new(text);
        if scanner.peek().is_none() {
            return Err(Fault::new("empty message"));
        }
        match &mut self.message {
            // Only a schema can allow a whole message to be null.
            Message { node: Node::Struct(object), value_slot: None }
                if matches!(self.rules, Rules::Plain | Rules::Strict) =>
            {
                object.read(&mut scanner, &mut self.scratch, row)?;
            }
            message => message.read(&mut scanner, &mut self.scratch, row)?,
        }
        scanner.end()
    }
}

impl Message {
    fn compile(target: Target, written: Option<&Row>, rules: Rules) -> Self {
        let mut node = Node::compile(target.message, written.map(Row::message), rules);
        if let (Node::Struct(row), Rules::Strict) = (&mut node, rules) {
            row.require_every_key();
        }
        Self { node, value_slot: target.is_scalar.then_some(target.message.slot) }
    }

    fn read(&mut self, scanner: &mut Scanner, scratch: &mut Scratch, row: &mut Column) -> Decoded {
        let Some(slot) = self.value_slot else { return self.node.read(scanner, scratch, row) };
        with_field!(row, slot, |value| self.node.read(scanner, scratch, value))
            .map_err(|fault| fault.in_field(VALUE_COLUMN))?;
        row.end_struct();
        Ok(())
    }
}
