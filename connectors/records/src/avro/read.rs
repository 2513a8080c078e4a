//! The compiled decoder. Every decision that the schemas settle has been made already.

use uuid::Uuid;

use super::input::Input;
use super::logical;
use crate::columns::{Discard, Sink};
use crate::fault::{Decoded, Fault};

/// Reads one value as the writer wrote it, and pushes it as the reader wants it.
// An explicit tag makes the dispatch one load and one jump.
#[repr(u8)]
pub(super) enum Node {
    Null,
    Boolean,
    Int,
    IntAsLong,
    Long,
    Float,
    Double,
    IntegerAsFloat,
    IntegerAsDouble,
    FloatAsDouble,
    Bytes,
    Text,
    Fixed {
        size: usize,
    },
    Time {
        factor: i64,
    },
    Timestamp {
        factor: i64,
    },
    /// On a fixed if it has a size, and on bytes if not.
    Decimal {
        size: Option<usize>,
        precision: u8,
    },
    BigDecimal,
    TextUuid,
    FixedUuid,
    Duration,
    /// For each of the writer's symbols, the reader's, or else why it has none.
    Enum(Box<[Result<Box<str>, Box<str>>]>),
    /// A node for each of the writer's branches.
    Union(Box<[Node]>),
    Record(Box<Record>),
    /// A struct in which one field has a value: a union of several types, as the reader has it.
    OneOf(Box<Member>),
    /// An array, or a map as an array of records of a key and a value.
    List {
        item: Box<Node>,
        footprint: usize,
    },
    /// A value that the reader's schema has no place for. Only a record that holds one is bad.
    Refuse(Box<str>),
}

pub(super) struct Record {
    /// In the writer's order.
    pub(super) written: Vec<Member>,
    /// The reader's other fields, each with its default in the binary encoding.
    pub(super) defaulted: Vec<(Member, Vec<u8>)>,
}

pub(super) struct Member {
    pub(super) node: Node,
    /// `None` if it is not wanted.
    pub(super) slot: Option<usize>,
    pub(super) name: Box<str>,
}

impl Node {
    /// Inlined into the loops over fields and items, so that a scalar costs no call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn read(&self, input: &mut Input, sink: &mut impl Sink) -> Decoded {
        // Unions do not nest, so one step finds the value.
        let node = match self {
            Self::Union(branches) => input.choose(branches, "union branch out of range")?,
            node => node,
        };
        match node {
            Self::Null => sink.push_null(),
            Self::Boolean => sink.push_boolean(input.boolean()?),
            Self::Int => sink.push(input.int()?),
            Self::IntAsLong => sink.push(i64::from(input.int()?)),
            Self::Long => sink.push(input.long()?),
            Self::Float => sink.push(f32::from_le_bytes(input.array()?)),
            Self::Double => sink.push(f64::from_le_bytes(input.array()?)),
            Self::IntegerAsFloat => sink.push(input.long()? as f32),
            Self::IntegerAsDouble => sink.push(input.long()? as f64),
            Self::FloatAsDouble => sink.push(f64::from(f32::from_le_bytes(input.array()?))),
            Self::Bytes => sink.push_bytes(input.bytes()?)?,
            Self::Text => sink.push_bytes(input.text()?)?,
            Self::Fixed { size } => sink.push_bytes(input.take(*size)?)?,
            Self::Time { factor } => sink.push(logical::time(input.long()?, *factor)?),
            Self::Timestamp { factor } => sink.push(logical::timestamp(input.long()?, *factor)?),
            Self::Decimal { size: None, precision } => {
                logical::push_decimal(input.bytes()?, *precision, sink)?
            }
            Self::Decimal { size: Some(size), precision } => {
                logical::push_decimal(input.take(*size)?, *precision, sink)?;
            }
            Self::BigDecimal => logical::push_big_decimal(input.bytes()?, sink)?,
            Self::TextUuid => logical::push_uuid(Uuid::try_parse_ascii(input.bytes()?), sink)?,
            Self::FixedUuid => logical::push_uuid(Ok(Uuid::from_bytes(input.array()?)), sink)?,
            Self::Duration => sink.push(logical::duration(input)?),
            Self::Enum(symbols) => match input.choose(symbols, "enum symbol out of range")? {
                Ok(symbol) => sink.push_bytes(symbol.as_bytes())?,
                Err(problem) => return Err(refusal(problem)),
            },
            Self::Record(record) => record.read(input, sink)?,
            Self::OneOf(member) => read_one_of(member, input, sink)?,
            Self::List { item, footprint } => read_list(item, *footprint, input, sink)?,
            Self::Refuse(problem) => return Err(refusal(problem)),
            Self::Union(_) => return Err(refusal("union within a union")),
        }
        Ok(())
    }
}

impl Member {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(&self, input: &mut Input, parent: &mut impl Sink) -> Decoded {
        match parent.field(self.slot) {
            Some(column) => self.node.read(input, column),
            None => self.node.read(input, &mut Discard),
        }
        .map_err(|fault| fault.in_field(&self.name))
    }
}

impl Record {
    #[inline(never)]
    fn read(&self, input: &mut Input, sink: &mut impl Sink) -> Decoded {
        for member in &self.written {
            member.read(input, sink)?;
        }
        if !self.defaulted.is_empty() {
            self.read_defaults(input, sink)?;
        }
        sink.end_struct();
        Ok(())
    }

    #[inline(never)]
    fn read_defaults(&self, input: &mut Input, sink: &mut impl Sink) -> Decoded {
        for (member, default) in &self.defaulted {
            input.stand_in(default, |default| member.read(default, sink))?;
        }
        Ok(())
    }
}

#[inline(never)]
fn read_one_of(member: &Member, input: &mut Input, sink: &mut impl Sink) -> Decoded {
    member.read(input, sink)?;
    sink.end_sparse_struct();
    Ok(())
}

#[inline(never)]
fn read_list(item: &Node, footprint: usize, input: &mut Input, sink: &mut impl Sink) -> Decoded {
    match sink.field(Some(0)) {
        Some(items) => read_items(item, footprint, input, items)?,
        None => read_items(item, footprint, input, &mut Discard)?,
    }
    sink.end_list()
}

fn read_items(item: &Node, footprint: usize, input: &mut Input, items: &mut impl Sink) -> Decoded {
    let mut done = 0;
    while let Some(block) = input.block(footprint)? {
        for index in done..done + block.count {
            item.read(input, items).map_err(|fault| fault.in_item(index))?;
        }
        done += block.count;
        input.end_block(block)?;
    }
    Ok(())
}

#[cold]
fn refusal(problem: &str) -> Fault {
    Fault::new(problem.to_owned())
}
